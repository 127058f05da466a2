"""`python -m tailrace.sandbox.bigquery`: the same server as `tailrace local-bigquery`."""

import argparse
import sys
from pathlib import Path

from tailrace.sandbox.bigquery.server import serve
from tailrace.sandbox.errors import StartError


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tailrace.sandbox.bigquery", description="A local BigQuery.")
    parser.add_argument("--host", default="127.0.0.1", help="address to listen on")
    parser.add_argument("--port", type=int, default=9050, help="port of the REST API")
    parser.add_argument("--grpc-port", type=int, default=9060, help="port of the Storage Write API")
    parser.add_argument("--data-dir", type=Path, required=True, help="folder that keeps the data")
    arguments = parser.parse_args()
    try:
        serve(arguments.host, arguments.port, arguments.grpc_port, arguments.data_dir)
    except StartError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
