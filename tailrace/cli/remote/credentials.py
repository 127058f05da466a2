"""Which server the CLI talks to, and with which token."""

import json
import os
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from tailrace.cli.remote.errors import local_error

_DEFAULT_URL = "http://127.0.0.1:8080"


def server_url(given: str | None) -> str:
    url = given or os.environ.get("TAILRACE_URL") or next(reversed(saved_logins()), _DEFAULT_URL)
    with suppress(ValueError):
        parts = urlsplit(url if "://" in url else f"http://{url}")
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and parts.username is None:
            return f"{parts.scheme}://{parts.netloc}{parts.path.rstrip('/').removesuffix('/api/v1')}"
    raise local_error(
        "invalid_url", "The server's URL is not an http or https address.", f"Write it as {_DEFAULT_URL}."
    )


def is_loopback(url: str) -> bool:
    return urlsplit(url).hostname in ("127.0.0.1", "::1", "localhost")


def token_for(url: str) -> str | None:
    token = os.environ.get("TAILRACE_TOKEN") or os.environ.get("TAILRACE_ADMIN_TOKEN") or saved_logins().get(url)
    if token is None and is_loopback(url):
        with suppress(OSError, UnicodeError):
            token = Path(os.environ.get("TAILRACE_DATA_DIR") or "tailrace-data", "admin.token").read_text()
    return token and token.strip()


def saved_logins() -> dict[str, str]:
    """Tokens by server, the latest last."""
    try:
        return dict(json.loads(_logins_path().read_text()))
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, TypeError):
        raise local_error("logins_unreadable", f"{_logins_path()} cannot be read.", "Delete it, and log in.") from None


def save_login(url: str, token: str | None) -> None:
    logins = {other: kept for other, kept in saved_logins().items() if other != url} | ({url: token} if token else {})
    path = _logins_path()
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.touch(mode=0o600)
        path.write_text(json.dumps(logins, indent=2))
    except OSError as error:
        fix = "Set XDG_CONFIG_HOME to a folder of yours, or use TAILRACE_TOKEN."
        raise local_error("logins_unwritable", f"Cannot write {path}: {error.strerror}.", fix) from None


def _logins_path() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "tailrace", "logins.json")
