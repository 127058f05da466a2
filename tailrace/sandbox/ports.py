import os
import random
import socket

# Below the range that the kernel hands to outgoing connections, which could take a port before its server.
_PORTS = range(20_000, 32_000)
_handed_out: set[int] = set()


def is_free(port: int) -> bool:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("127.0.0.1", port))
        except OSError:
            return False
    return True


def free_port() -> int:
    for port in random.Random(os.urandom(8)).sample(_PORTS, 200):
        if port not in _handed_out and is_free(port):
            _handed_out.add(port)
            return port
    raise OSError("No free port was found on 127.0.0.1.")
