"""`tailrace users`, `tailrace tokens` and `tailrace audit`."""

from typing import Annotated

from typer import Argument, Option

from tailrace.cli.remote import fields
from tailrace.cli.remote.client import path
from tailrace.cli.remote.command import Group, Limit, Remote, Search, Yes
from tailrace.cli.remote.output import moment, state
from tailrace.core.roles import Role

users = Group("users", "Who can sign in.")
tokens = Group("tokens", "API tokens, for scripts.")

User = Annotated[str, Argument(metavar="USER", help="The name that they sign in with.")]
_ROLES = "viewer (reads), operator (also runs streams) or admin (also manages users)."


@users.verb("list")
def list_users(remote: Remote, search: Search = None) -> None:
    """List the users, with their roles."""
    columns = {
        "Name": lambda each: each["name"],
        "Role": lambda each: each["role"],
        "Disabled": lambda each: each["disabled"],
        "Last login": lambda each: moment(each["last_login_at"]),
    }
    remote.listing(remote.api.items("/users", q=search), columns, "No users. `tailrace users create` makes one.")


@users.verb("create")
def create_user(
    remote: Remote, name: User, role: Annotated[Role, Option(help=_ROLES, show_default="viewer")] = Role.VIEWER
) -> None:
    """Create a user. The password is asked for, or read from standard input."""
    body = {"name": name, "role": role, "password": remote.secret("Password", is_new=True)}
    remote.done(remote.api.call("POST", "/users", body), f"Created user {name} ({role}).")


@users.verb("update")
def update_user(
    remote: Remote,
    name: User,
    role: Annotated[Role | None, Option(help=_ROLES)] = None,
    disabled: Annotated[
        bool | None, Option("--disable/--enable", help="Shut them and their tokens out, or let them back in.")
    ] = None,
    ask_password: Annotated[bool, Option("--ask-password", help="Set a new password, which is asked for.")] = False,
) -> None:
    """Change a user's role or password, or shut them out."""
    password = remote.secret("Password", is_new=True) if ask_password else None
    changes = fields.given(role=role, disabled=disabled, password=password)
    remote.done(remote.api.call("PATCH", path("users", name), changes), f"Updated user {name}.")


@users.verb("link")
def link(remote: Remote, name: User) -> None:
    """Print a link that signs a browser in as a user, once, within a day."""
    issued = remote.api.call("POST", path("users", name, "sign-in-link"))
    remote.done(issued, issued["url"])


@users.verb("delete")
def delete_user(remote: Remote, name: User, yes: Yes = False) -> None:
    """Delete a user, with their tokens."""
    question = f"Delete user {name}, and revoke their tokens?"
    remote.delete(path("users", name), question, f"Deleted user {name}.", yes=yes)


@tokens.verb("list")
def list_tokens(remote: Remote, search: Search = None) -> None:
    """List your tokens, or as an admin everyone's."""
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
    name: Annotated[str, Argument(help="What it is for, such as prometheus.")],
    role: Annotated[
        Role | None, Option(help="viewer, operator or admin, up to your own.", show_default="your own")
    ] = None,
    expires_in_days: Annotated[float | None, Option(help="When it stops working.", show_default="never")] = None,
) -> None:
    """Create a token, and print it. It cannot be shown again."""
    token = remote.api.call("POST", "/tokens", fields.given(name=name, role=role, expires_in_days=expires_in_days))
    remote.done(token, token["token"])


@tokens.verb("revoke")
def revoke_token(remote: Remote, id: Annotated[str, Argument(help="As `tailrace tokens list` shows it.")]) -> None:
    """Revoke a token, which stops working at once."""
    remote.api.call("DELETE", path("tokens", id))
    remote.done({"deleted": True}, f"Revoked token {id}.")


def audit(
    remote: Remote,
    actor: Annotated[str | None, Option(metavar="USER", help="Only what this user did.")] = None,
    action: Annotated[str | None, Option(help="Only this action, such as delete_stream.")] = None,
    since: Annotated[
        str | None, Option(metavar="TIME", help="A date or a time, in UTC unless it says otherwise.")
    ] = None,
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
