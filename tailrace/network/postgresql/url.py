"""Connection strings, as hosting consoles, frameworks and psql write them."""

import re
import shlex

from tailrace.core.connector import PastedConnection
from tailrace.network.urls import url_keywords

_SCHEME = re.compile(r"(jdbc:)?postgres(ql)?(\+\w+)?://", re.IGNORECASE)
_KEYWORD = re.compile(r"(^|\s)(host|dbname|user)\s*=")
_FIELDS = {
    "host": "host",
    "port": "port",
    "dbname": "database",
    "user": "username",
    "password": "password",
    "sslmode": "ssl_mode",
}
_SWITCHES = {"true": "require", "1": "require", "false": "disable", "0": "disable"}
_FILES = {"sslrootcert": "ssl_ca", "sslcert": "ssl_client_certificate", "sslkey": "ssl_client_key"}


def parse_url(text: str) -> PastedConnection | None:
    """None if the text is not PostgreSQL's. An error never quotes it, since it may hold a password."""
    if scheme := _SCHEME.match(text):
        keywords = url_keywords(
            text[scheme.end() :], "postgresql://user:password@host:port/database", plus_is_space=bool(scheme[1])
        )
    elif _KEYWORD.search(text) and "://" not in text.partition("=")[0]:
        keywords = _plain_keywords(text)
    else:
        return None
    if "ssl" in keywords:
        # A switch to JDBC and node-postgres, and the mode itself to asyncpg.
        ssl = keywords.pop("ssl").lower()
        keywords.setdefault("sslmode", _SWITCHES.get(ssl, ssl))
    if keywords.get("sslrootcert") == "system":
        del keywords["sslrootcert"]
        keywords["sslmode"] = "verify-full"
    if keywords.get("sslmode") == "require" and "sslrootcert" in keywords:
        keywords["sslmode"] = "verify-ca"
    if keywords.get("sslmode") == "allow":
        keywords["sslmode"] = "prefer"
    if "user" in keywords:
        keywords.setdefault("dbname", keywords["user"])
    return PastedConnection(
        fields={field: keywords[name] for name, field in _FIELDS.items() if name in keywords},
        files={field: keywords[name] for name, field in _FILES.items() if name in keywords},
        ignored=sorted(name for name in keywords.keys() - _FIELDS.keys() - _FILES.keys()),
    )


def _plain_keywords(text: str) -> dict[str, str]:
    lexer = shlex.shlex(re.sub(r"(^|\s)(\w+)\s+=\s*", r"\1\2=", text), posix=True)
    lexer.whitespace_split, lexer.commenters, lexer.quotes, lexer.escapedquotes = True, "", "'", "'"
    pairs = [word.partition("=") for word in lexer]
    if not all(equals for _, equals, _ in pairs):
        raise ValueError("it is not of the form `host=db dbname=shop user=me`; put a value with spaces in 'quotes'")
    return {name: value for name, _, value in pairs if value}
