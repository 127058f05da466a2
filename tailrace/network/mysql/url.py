"""Connection URLs, as hosting consoles, frameworks and JDBC write them."""

import re

from tailrace.core.connector import PastedConnection
from tailrace.network.urls import url_keywords

_SCHEME = re.compile(r"(jdbc:)?(mysql2?|mariadb)(\+\w+)?://", re.IGNORECASE)
_FIELDS = {"host": "host", "port": "port", "user": "username", "password": "password", "sslmode": "ssl_mode"}
_FILES = {"sslca": "ssl_ca", "sslcert": "ssl_client_certificate", "sslkey": "ssl_client_key"}
_MODES = {
    **dict.fromkeys(("disabled", "false", "0"), "disable"),
    **dict.fromkeys(("required", "true", "1", "trust"), "require"),
    "preferred": "prefer",
    "verify-identity": "verify-full",
}


def read_url(text: str, databases_setting: str) -> PastedConnection | None:
    """None if the text is not MySQL's."""
    if not (scheme := _SCHEME.match(text)):
        return None
    found = url_keywords(text[scheme.end() :], "mysql://user:password@host:port", plus_is_space=bool(scheme[1]))
    keywords = {re.sub("[-_]", "", name): value for name, value in found.items()}
    database = (
        [f"the database (a stream's `{databases_setting}` chooses those)"] if keywords.pop("dbname", None) else []
    )
    modes = [keywords.pop(name) for name in ("sslmode", "usessl", "ssl") if name in keywords]
    if modes or "sslca" in keywords:
        mode = (modes[0] if modes else "require").lower().replace("_", "-")
        mode = _MODES.get(mode, mode)
        keywords["sslmode"] = "verify-ca" if mode == "require" and "sslca" in keywords else mode
    return PastedConnection(
        fields={field: keywords[name] for name, field in _FIELDS.items() if name in keywords},
        files={field: keywords[name] for name, field in _FILES.items() if name in keywords},
        ignored=sorted([*database, *(keywords.keys() - _FIELDS.keys() - _FILES.keys())]),
    )
