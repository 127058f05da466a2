"""Signing in from a terminal, which makes an API token and saves it."""

import re
import socket
from contextlib import suppress
from typing import Annotated

import typer
from typer import Argument, Option

from tailrace.cli.remote import credentials
from tailrace.cli.remote.client import Client, path
from tailrace.cli.remote.command import Remote
from tailrace.cli.remote.errors import CommandError, local_error
from tailrace.cli.remote.output import Json

UserName = Annotated[str | None, Option("--name", help="The user's name. It is asked for if it is left out.")]


def login(
    remote: Remote, server: Annotated[str | None, Argument(help="The server's URL.")] = None, name: UserName = None
) -> None:
    """Sign in with a password. Later commands go to this server."""
    api = Client(credentials.server_url(server) if server else remote.api.url, None)
    body = {"name": name or typer.prompt("Name", err=True), "password": remote.secret("Password")}
    _keep_token(remote, api, api.call("POST", "/session", body))


def setup(
    remote: Remote, link: Annotated[str, Argument(help="As the server printed it.")], name: UserName = None
) -> None:
    """Make the first admin with the server's one-time link, and sign in."""
    server, found, secret = link.strip().partition("/setup#")
    if not found:
        raise local_error("invalid_url", "This is not a set-up link.", "Copy all of it, from the server's output.")
    api = Client(credentials.server_url(server), None)
    body = {"name": name or typer.prompt("Name", err=True), "password": remote.secret("Password", is_new=True)}
    _keep_token(remote, api, api.call("POST", "/setup", body | {"secret": secret}))


def logout(remote: Remote) -> None:
    """Revoke and forget the token that `login` saved."""
    url = remote.api.url
    if url not in credentials.saved_logins():
        raise local_error("not_logged_in", f"No login to {url} is saved.", "Name the server with --url.")
    try:
        _revoke_saved(url)
    except CommandError as error:
        if error.document["code"] != "unauthorized":
            raise
    finally:
        credentials.save_login(url, None)
    remote.done({"url": url}, f"Signed out of {url}.")


def whoami(remote: Remote) -> None:
    """Show who you are, and to which server."""
    me = remote.api.get("/session")
    remote.done(me | {"url": remote.api.url}, f"{me['name']} ({me['role']}) at {remote.api.url}")


def password(remote: Remote) -> None:
    """Change your own password."""
    current, new = remote.secret("Current password"), remote.secret("New password", is_new=True)
    remote.api.call("POST", "/session/password", {"current_password": current, "new_password": new})
    remote.done({"changed": True}, "Your password has been changed.")


def _keep_token(remote: Remote, api: Client, session: Json) -> None:
    # By hand, since a cookie for the server's public https address would not be sent to its local one.
    api.http.headers["Cookie"] = "; ".join(f"{cookie.name}={cookie.value}" for cookie in api.http.cookies.jar)
    api.http.headers["X-CSRF-Token"] = session["csrf_token"]
    token = api.call("POST", "/tokens", {"name": "cli-" + re.sub(r"[^A-Za-z0-9]+", "-", socket.gethostname())[:50]})
    api.call("DELETE", "/session")
    with suppress(CommandError):
        _revoke_saved(api.url)
    credentials.save_login(api.url, token["token"])
    me = {"name": session["name"], "role": session["role"], "url": api.url}
    remote.done(me, "Signed in to {url} as {name} ({role}).".format(**me))


def _revoke_saved(url: str) -> None:
    if token := credentials.saved_logins().get(url):
        api = Client(url, token)
        api.call("DELETE", path("tokens", api.get("/session")["token_id"]))
