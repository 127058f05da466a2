"""Connection strings, as hosting consoles, frameworks and psql write them."""

import re
import shlex
from urllib.parse import unquote

from tailrace.core.connector import PastedConnection

_SCHEME = re.compile(r"(jdbc:)?postgres(ql)?(\+\w+)?://", re.IGNORECASE)
_KEYWORD = re.compile(r"(^|\s)(host|dbname|user)\s*=")
# A password that was never escaped may hold any of these marks, so the last @ before the options ends it.
_URL = re.compile(
    r"(?:(?P<user>[^:/?]*)(?::(?P<password>.*))?@)?(?P<host>\[[^\]]*\]|[^:/?@]*)(?::(?P<port>\d+))?"
    r"(?:/(?P<dbname>[^?@]*?)/?)?(?:\?(?P<options>[^?]*))?",
    re.DOTALL,
)
_WITH_OPTIONS = re.compile(r"(?P<base>[^?]*)\?(?P<options>\w+=[^&]*(?:&\w+=[^&]*)*)")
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
        keywords = _url_keywords(text[scheme.end() :], plus_is_space=bool(scheme[1]))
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


def _url_keywords(rest: str, *, plus_is_space: bool) -> dict[str, str]:
    parts, options = _URL.fullmatch(rest), None
    split = _WITH_OPTIONS.fullmatch(rest)
    if split and "@" in split["options"] and (before_options := _URL.fullmatch(split["base"])):
        # The @ is an option's, or else it ends a password. A wrong guess would send the password to another host.
        is_jdbc_form = not re.search(r"(^|&)(?!user=|password=)[^&]*@", split["options"])
        if not (before_options["user"] or is_jdbc_form):
            raise ValueError("an @ after its ? could belong to an option or end the password")
        parts, options = before_options, split["options"]
    if parts is None or "," in parts["host"]:
        raise ValueError("it is not of the form postgresql://user:password@host:port/database, with one host")
    found = parts.groupdict()
    pairs = (pair.partition("=") for pair in (found.pop("options") or options or "").split("&"))
    found |= {name.lower(): value.replace("+", " ") if plus_is_space else value for name, _, value in pairs}
    return {name: _unescaped(value) for name, value in found.items() if value}


def _unescaped(text: str) -> str:
    try:
        return text if re.search(r"%(?![0-9A-Fa-f]{2})", text) else unquote(text, errors="strict")
    except UnicodeDecodeError:
        return text


def _plain_keywords(text: str) -> dict[str, str]:
    lexer = shlex.shlex(re.sub(r"(^|\s)(\w+)\s+=\s*", r"\1\2=", text), posix=True)
    lexer.whitespace_split, lexer.commenters, lexer.quotes, lexer.escapedquotes = True, "", "'", "'"
    pairs = [word.partition("=") for word in lexer]
    if not all(equals for _, equals, _ in pairs):
        raise ValueError("it is not of the form `host=db dbname=shop user=me`; put a value with spaces in 'quotes'")
    return {name: value for name, _, value in pairs if value}
