"""Sorts psycopg's errors into Tailrace's kinds."""

from collections.abc import Iterator
from contextlib import contextmanager

import psycopg

from tailrace.core.errors import (
    NeedsPersonError,
    Problem,
    SchemaMovedError,
    TailraceError,
    TransientError,
)

# Connection trouble, rollbacks, resources, operator action, a lock or slot in use.
_TRANSIENT_STATES = ("08", "40", "53", "57", "55P03", "55006")
_MISSING_TABLE_OR_COLUMN = ("42P01", "42703", "3F000")
_PERMISSION_DENIED = "42501"
_NOT_UTF8 = ("22021", "22P05")

# libpq gives no SQLSTATE for a refused connection, only the server's sentence.
_CLIENT_CERTIFICATE = "Give the connection an ssl_client_certificate that the server trusts, and its ssl_client_key."
_REFUSALS = {
    "certificate verify failed": "Set ssl_ca to the authority that signed the certificate, and check its dates.",
    "does not match host name": "Use a host that the certificate names, or ssl_mode verify-ca.",
    "client certificate": _CLIENT_CERTIFICATE,
    "private key file": _CLIENT_CERTIFICATE,
    "certificate authentication failed": _CLIENT_CERTIFICATE,
    "alert unknown ca": _CLIENT_CERTIFICATE,
    "certificate expired": _CLIENT_CERTIFICATE,
    "authentication method requirement": "Let the role sign in with a password or a certificate, not with Kerberos.",
    "password authentication failed": "Correct the connection's username or password.",
    "no password supplied": "Give the connection a password.",
    "pg_hba.conf": "Allow this host and role in pg_hba.conf, then reload the server.",
    "does not exist": "Correct the connection's database or username.",
    "not permitted to log in": "Give the role LOGIN.",
    "permission denied": "Validate the stream to see which privilege the role lacks.",
    "replication role": "Validate the stream to see which privilege the role lacks.",
    "does not support SSL": "Turn TLS on at the server, or change the connection's ssl_mode.",
}


def _message_of(error: psycopg.Error) -> str:
    return error.diag.message_primary or " ".join(str(error).split())


def schema_moved(message: str) -> SchemaMovedError:
    return SchemaMovedError(Problem(code="schema_changed", message=message, fix="This is retried."))


def classify(error: psycopg.Error) -> TailraceError:
    state, message = error.sqlstate or "", f"PostgreSQL: {_message_of(error)}"
    if not state:
        for sentence, fix in _REFUSALS.items():
            if sentence in message:
                return NeedsPersonError(Problem(code="source_refused", message=message, fix=fix))
    if not state or state.startswith(_TRANSIENT_STATES):
        fix = "Check that the server is up and reachable at the connection's host and port."
        if state:
            fix = "This is retried. If it lasts, look at the server's load, locks and log."
        return TransientError(Problem(code="source_unavailable", message=message, fix=fix))
    if state in _MISSING_TABLE_OR_COLUMN:
        return schema_moved(message)
    if state == _PERMISSION_DENIED:
        fix = "Validate the stream to see which privilege the role lacks."
        return NeedsPersonError(Problem(code="source_permission_denied", message=message, fix=fix))
    if state in _NOT_UTF8:
        fix = "Correct the text at the source. If it is in the log already, recover from the latest position."
        return NeedsPersonError(Problem(code="source_text_invalid", message=message, fix=fix))
    fix = f"Look up SQLSTATE {state} and the server's log, then try again."
    return NeedsPersonError(Problem(code="source_error", message=message, fix=fix))


@contextmanager
def classified() -> Iterator[None]:
    try:
        yield
    except psycopg.Error as error:
        raise classify(error) from None
