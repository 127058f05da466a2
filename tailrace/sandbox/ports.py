import fcntl
import os
import random
import socket
from functools import cache

from tailrace.sandbox.packages import cache_dir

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
    """No other caller gets it while this process lives, so its server can start late, or stop and start again."""
    for port in random.Random(os.urandom(8)).sample(_PORTS, 200):
        if port not in _handed_out and is_free(port) and _claim(port):
            _handed_out.add(port)
            return port
    raise OSError("No free port was found on 127.0.0.1.")


def _claim(port: int) -> bool:
    """Locks that byte of a file that all processes share."""
    try:
        claims = _claims_file()
    except OSError:
        # Without a cache there are no servers either, and installing one says how to mend that.
        return True
    try:
        fcntl.lockf(claims, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, port)
    except OSError:
        return False
    return True


@cache
def _claims_file() -> int:
    cache_dir().mkdir(parents=True, exist_ok=True)
    return os.open(cache_dir() / "ports.lock", os.O_WRONLY | os.O_CREAT, 0o644)
