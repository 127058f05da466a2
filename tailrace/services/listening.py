import errno
import socket

from tailrace.core.errors import NeedsPersonError, Problem


def listen(host: str, port: int, flag: str) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        reason = "the port is in use" if error.errno == errno.EADDRINUSE else error.strerror
        message, fix = f"Cannot listen on {host}:{port}: {reason}.", f"Choose another {flag} or --host."
        raise NeedsPersonError(Problem(code="cannot_listen", message=message, fix=fix)) from None
    # Accepted sockets inherit this. Without it a response can wait 40 ms for a delayed acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
