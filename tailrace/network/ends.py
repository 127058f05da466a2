"""A database is reached in the same way whichever end of a stream it is."""

from typing import Literal
from weakref import WeakKeyDictionary

from tailrace.core.errors import NeedsPersonError, Problem, TransientError

End = Literal["source", "destination"]

REACH_IT = "Check that the server is up and reachable at the connection's host and port."
RETRIED = "This is retried. If it lasts, look at the server's load, locks and log."

read_databases: WeakKeyDictionary[object, str] = WeakKeyDictionary()
"""The identity of each database that this process has a source in. Addresses cannot tell: one server has many."""


def refused(end: End, message: str, fix: str) -> NeedsPersonError:
    return NeedsPersonError(Problem(code=f"{end}_refused", message=message, fix=fix))


def unavailable(end: End, message: str, fix: str = REACH_IT) -> TransientError:
    return TransientError(Problem(code=f"{end}_unavailable", message=message, fix=fix))
