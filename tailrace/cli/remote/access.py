"""`tailrace users`, `tailrace tokens` and `tailrace audit`."""

from typing import Annotated

from typer import Option

from tailrace.cli.remote import fields
from tailrace.cli.remote.client import path
from tailrace.cli.remote.command import Group, Limit, Remote, Search, Yes
from tailrace.cli.remote.output import moment, state
from tailrace.core.roles import Role

users = Group("users", "Who can sign in.")
tokens = Group("tokens", "API tokens, for scripts.")


@users.verb("list")
def list_users(remote: Remote, search: Search = None) -> None:
    """List them."""
    columns = {
        "Name": lambda each: each["name"],
        "Role": lambda each: each["role"],
        "Disabled": lambda each: each["disabled"],
        "Last login": lambda each: moment(each["last_login_at"]),
    }
    remote.listing(remote.api.items("/users", q=search), columns, "No users. `tailrace users create` makes one.")


@users.verb("create")
def create_user(remote: Remote, name: str, role: Role = Role.VIEWER) -> None:
    """Create one. The password is asked for, or read from standard input."""
    body = {"name": name, "role": role, "password": remote.secret("Password", is_new=True)}
    remote.done(remote.api.call("POST", "/users", body), f"Created user {name} ({role}).")


@users.verb("update")
def update_user(
    remote: Remote,
    name: str,
    role: Role | None = None,
    disabled: Annotated[bool | None, Option("--disable/--enable", show_default=False)] = None,
    ask_password: Annotated[bool, Option("--ask-password", help="Set a new one.")] = False,
) -> None:
    """Change one's role or password, or shut them out."""
    password = remote.secret("Password", is_new=True) if ask_password else None
    changes = fields.given(role=role, disabled=disabled, password=password)
    remote.done(remote.api.call("PATCH", path("users", name), changes), f"Updated user {name}.")


@users.verb("link")
def link(remote: Remote, name: str) -> None:
    """Print a link that signs a browser in as them, once, within a day."""
    issued = remote.api.call("POST", path("users", name, "sign-in-link"))
    remote.done(issued, issued["url"])


@users.verb("delete")
def delete_user(remote: Remote, name: str, yes: Yes = False) -> None:
    """Delete one, with their tokens."""
    question = f"Delete user {name}, and revoke their tokens?"
    remote.delete(path("users", name), question, f"Deleted user {name}.", yes=yes)


@tokens.verb("list")
def list_tokens(remote: Remote, search: Search = None) -> None:
    """List yours, or as an admin everyone's."""
    columns = {
        "Id": lambda each: each["id"],
        "Name": lambda each: each["name"],
        "User": lambda each: each["user"],
        "Role": lambda each: each["role"],
        "Last used": lambda each: moment(each["last_used_at"]),
        "Expires": lambda each: moment(each["expires_at"]),
    }
    remote.listing(remote.api.items("/tokens", q=search), columns, "No tokens. `tailrace tokens create` makes one.")


@tokens.verb("create")
def create_token(
    remote: Remote,
    name: str,
    role: Annotated[Role | None, Option(show_default="your own")] = None,
    expires_in_days: Annotated[float | None, Option(show_default="never")] = None,
) -> None:
    """Print a new one. It cannot be shown again."""
    token = remote.api.call("POST", "/tokens", fields.given(name=name, role=role, expires_in_days=expires_in_days))
    remote.done(token, token["token"])


@tokens.verb("revoke")
def revoke_token(remote: Remote, id: str) -> None:
    """End one at once."""
    remote.api.call("DELETE", path("tokens", id))
    remote.done({"deleted": True}, f"Revoked token {id}.")


def audit(
    remote: Remote,
    actor: Annotated[str | None, Option(help="A user's name.")] = None,
    action: Annotated[str | None, Option(help="Such as delete_stream.")] = None,
    since: Annotated[str | None, Option(help="A date or a time, in UTC unless it says otherwise.")] = None,
    limit: Limit = 50,
) -> None:
    """Show who did what."""
    columns = {
        "At": lambda each: moment(each["at"]),
        "Actor": lambda each: each["actor"],
        "From": lambda each: each["address"],
        "Action": lambda each: each["action"],
        "Outcome": lambda each: state(each["outcome"]),
        "Details": lambda each: " ".join(each["details"]) or each["path"],
    }
    found = remote.api.items("/audit-log", limit, actor=actor, action=action, since=since)
    remote.listing(found[::-1], columns, "No entries.")
