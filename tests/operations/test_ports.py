import subprocess
import sys

TAKE_PORTS = """
import sys
from tailrace.sandbox.ports import free_port
print(*(free_port() for _ in range(500)), flush=True)
sys.stdin.read()
"""


def test_two_processes_are_never_handed_the_same_port():
    command, pipes = [sys.executable, "-c", TAKE_PORTS], {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, **pipes) as first, subprocess.Popen(command, **pipes) as second:
        ports = first.stdout.readline().split() + second.stdout.readline().split()
    assert len(set(ports)) == 1000
