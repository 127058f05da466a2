"""A database URL, taken apart into user, password, host, port, dbname and its options."""

import re
from urllib.parse import unquote

# A password that was never escaped may hold any of these marks, so the last @ before the options ends it.
_URL = re.compile(
    r"(?:(?P<user>[^:/?]*)(?::(?P<password>.*))?@)?(?P<host>\[[^\]]*\]|[^:/?@]*)(?::(?P<port>\d+))?"
    r"(?:/(?P<dbname>[^?@]*?)/?)?(?:\?(?P<options>[^?]*))?",
    re.DOTALL,
)
_WITH_OPTIONS = re.compile(r"(?P<base>[^?]*)\?(?P<options>\w+=[^&]*(?:&\w+=[^&]*)*)")


def url_keywords(rest: str, example: str, *, plus_is_space: bool) -> dict[str, str]:
    """`rest` follows the scheme. An error never quotes it, since it may hold a password."""
    parts, options = _URL.fullmatch(rest), None
    split = _WITH_OPTIONS.fullmatch(rest)
    if split and "@" in split["options"] and (before_options := _URL.fullmatch(split["base"])):
        # The @ is an option's, or else it ends a password. A wrong guess would send the password to another host.
        is_jdbc_form = not re.search(r"(^|&)(?!user=|password=)[^&]*@", split["options"])
        if not (before_options["user"] or is_jdbc_form):
            raise ValueError("an @ after its ? could belong to an option or end the password")
        parts, options = before_options, split["options"]
    if parts is None or "," in parts["host"]:
        raise ValueError(f"it is not of the form {example}, with one host")
    found = parts.groupdict()
    pairs = (pair.partition("=") for pair in (found.pop("options") or options or "").split("&"))
    found |= {name.lower(): value.replace("+", " ") if plus_is_space else value for name, _, value in pairs}
    return {name: _unescaped(value) for name, value in found.items() if value}


def _unescaped(text: str) -> str:
    try:
        return text if re.search(r"%(?![0-9A-Fa-f]{2})", text) else unquote(text, errors="strict")
    except UnicodeDecodeError:
        return text
