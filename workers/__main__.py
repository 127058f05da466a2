import sys

from tailrace.core.loading import loading

with loading():
    from tailrace.workers.consumer import main

main(sys.argv[1], int(sys.argv[2]))
