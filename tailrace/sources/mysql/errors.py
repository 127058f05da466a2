"""Sorts PyMySQL's errors into Tailrace's kinds."""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager

import pymysql

from tailrace.core.errors import NeedsPersonError, Problem, SchemaMovedError, TailraceError, TransientError

LOCK_TIMEOUT, SYNTAX, UNKNOWN_VARIABLE, LOG_UNREADABLE = 1205, 1064, 1193, 1236
NO_SUCH_TABLE = (1049, 1146)
DENIED = (1044, 1142, 1143, 1227)
SIGN_IN_DENIED = 1045
TOO_SLOW = (1969, 3024)
# Too many connections, memory, shutdown, network, locks, being killed, time limits, another reader with our id.
_TRANSIENT = {1037, 1038, 1040, 1041, 1053, 1135, 1203, 1226, *range(1152, 1162), 1184, 1205, 1213, 1317, 1412, 1047}
_TRANSIENT |= {1927, 1969, 3024, 3032, 3169, 4031, 4052}
_FIRST_CLIENT_ERROR, _LAST_CLIENT_ERROR = 2000, 2999
_REFUSALS = {
    **dict.fromkeys(
        (SIGN_IN_DENIED, 1698), "Correct the connection's username or password, or give the TLS that the user requires."
    ),
    1129: "Flush the server's host cache, and find out why connections from here failed.",
    1130: "Create the user for the address that Tailrace's workers connect from.",
    **dict.fromkeys((1820, 1862), "Set a new password for the user, and give it to the connection."),
    **dict.fromkeys((3118, 4151), "Unlock the user's account."),
    3159: "Change the connection's ssl_mode to require or higher.",
    2026: "Turn TLS on at the server, or change the connection's ssl_mode.",
    2059: "Let the user sign in with a password, by one of the server's usual methods.",
}
_CLIENT_CERTIFICATE = "Give the connection an ssl_client_certificate that the server trusts, and its ssl_client_key."
_TLS_REFUSALS = {
    "mismatch": "Use a host that the certificate names, or ssl_mode verify-ca.",
    "certificate verify failed": "Set ssl_ca to the authority that signed the certificate, and check its dates.",
    "alert unknown ca": _CLIENT_CERTIFICATE,
    "alert certificate": _CLIENT_CERTIFICATE,
    "protocol": "Have the server offer TLS 1.2 or later, or set ssl_mode to disable.",
}


def number_of(error: pymysql.MySQLError) -> int:
    return error.args[0] if error.args and isinstance(error.args[0], int) else 0


def schema_moved(message: str) -> SchemaMovedError:
    return SchemaMovedError(Problem(code="schema_changed", message=message, fix="This is retried."))


def unavailable(message: str) -> TransientError:
    fix = "Check that the server is up and reachable at the connection's host and port."
    return TransientError(Problem(code="source_unavailable", message=message, fix=fix))


def refused(message: str, fix: str) -> NeedsPersonError:
    return NeedsPersonError(Problem(code="source_refused", message=message, fix=fix))


def classify(error: pymysql.MySQLError) -> TailraceError:
    number, text = number_of(error), str(error.args[-1] if error.args else "")
    message = f"MySQL: {' '.join(text.split()) or 'the connection is closed'}"
    if isinstance(getattr(error, "original_exception", None), ssl.SSLError) or "[SSL:" in text:
        for words, fix in _TLS_REFUSALS.items():
            if words in text and "EOF" not in text:
                return refused(message, fix)
    if number in _REFUSALS:
        return refused(message, _REFUSALS[number])
    if not number or _FIRST_CLIENT_ERROR <= number <= _LAST_CLIENT_ERROR:
        return unavailable(message)
    # Whether the binlog is gone for good shows when the reader starts again.
    if number in _TRANSIENT or number == LOG_UNREADABLE:
        fix = "This is retried. If it lasts, look at the server's load, locks and log."
        if "same server_" in text:
            fix = "Another reader has this one's id. Give each stream a source_options.server_id of its own, or none."
        return TransientError(Problem(code="source_unavailable", message=message, fix=fix))
    if number in (*NO_SUCH_TABLE, 1054):
        return schema_moved(message)
    if number in DENIED:
        fix = "Validate the stream to see which privilege the user lacks."
        return NeedsPersonError(Problem(code="source_permission_denied", message=message, fix=fix))
    fix = f"Look up error {number} and the server's log, then try again."
    return NeedsPersonError(Problem(code="source_error", message=message, fix=fix))


@contextmanager
def classified() -> Iterator[None]:
    try:
        yield
    except pymysql.MySQLError as error:
        raise classify(error) from None
    except OSError as error:
        raise unavailable(f"MySQL: {error}") from None


class DamagedLogError(NeedsPersonError):
    def __init__(self, cause: object, where: str) -> None:
        message = f"The binlog cannot be read past {where}: {cause}."
        fix = "Resume the stream, which reads it again. If that fails too, recover from the latest position."
        super().__init__(Problem(code="log_unreadable", message=message, fix=fix))


@contextmanager
def blaming_damage(where: str) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError:
        raise DamagedLogError("a name or a document is not UTF-8", where) from None
    except (IndexError, RecursionError):
        raise DamagedLogError("an event does not hold what it claims to", where) from None
    except ValueError as error:
        raise DamagedLogError(error, where) from None
