"""Sorts the errors of reaching and using a server, which mean the same whatever the statement was."""

import psycopg

from tailrace.core.errors import TailraceError
from tailrace.network.ends import RETRIED, End, refused, unavailable

# Connection trouble, rollbacks, resources, operator action, a lock or slot in use.
_TRANSIENT_STATES = ("08", "40", "53", "57", "55P03", "55006")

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


def message_of(error: psycopg.Error) -> str:
    return f"PostgreSQL: {error.diag.message_primary or ' '.join(str(error).split())}"


def server_trouble(error: psycopg.Error, end: End) -> TailraceError | None:
    message = message_of(error)
    if error.sqlstate:
        return unavailable(end, message, RETRIED) if error.sqlstate.startswith(_TRANSIENT_STATES) else None
    fix = next((fix for sentence, fix in _REFUSALS.items() if sentence in message), None)
    return refused(end, message, fix) if fix else unavailable(end, message)
