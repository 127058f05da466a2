"""`tailrace connections`."""

from typing import Annotated

from typer import Argument, Option

from tailrace.cli.remote import fields
from tailrace.cli.remote.client import path, refuse_url_as_name
from tailrace.cli.remote.command import Group, Remote, Search, Sort, Yes
from tailrace.cli.remote.fields import SetFiles, Sets, Unsets
from tailrace.cli.remote.output import Json, number, size

app = Group("connections", "Sources and destinations.")

Connection = Annotated[str, Argument(metavar="CONNECTION", help="The connection's name.")]
Pasted = Annotated[
    str | None,
    Argument(metavar="URL", help="postgresql://, mysql://, JDBC, psql's keywords, bigquery://, gs://; - asks."),
]
AskPassword = Annotated[bool, Option("--ask-password", help="Ask for the password, or read it from standard input.")]
Pool = Annotated[str | None, Option("--pool", help="Only this pool's workers ever reach it.")]


@app.verb("list")
def list_connections(
    remote: Remote,
    search: Search = None,
    type: Annotated[list[str] | None, Option(help="Only those of this type, such as postgresql.")] = None,
    sort: Sort = None,
) -> None:
    """List the connections, and where each leads."""
    columns = {
        "Name": lambda each: each["name"],
        "Type": lambda each: each["type"],
        "Where": _where,
        "Pool": lambda each: each["worker_pool"],
        "Secrets": lambda each: each["secrets"],
    }
    found = remote.api.items("/connections", q=search, type=type, sort=sort)
    remote.listing(found, columns, "No connections. `tailrace connections create` makes one.")


@app.verb("types")
def types(remote: Remote) -> None:
    """List the types of connection, with their fields."""
    columns = {
        "Type": lambda each: each["type"],
        "Role": lambda each: each["role"] + " (preview)" * each["is_preview"],
        "URL": lambda each: each["url_example"],
        "Fields": lambda each: [field["name"] for field in each["form"]["fields"]],
    }
    remote.listing(remote.api.get("/connection-types")["items"], columns, "None.")


@app.verb("show")
def show(remote: Remote, name: Connection) -> None:
    """Show a connection's settings, less its secrets."""
    remote.details(remote.api.get(path("connections", name)))


@app.verb("create")
def create(
    remote: Remote,
    name: Connection,
    pasted: Pasted = None,
    type: Annotated[
        str | None,
        Option(help="One of `tailrace connections types`, if there is no URL or the database is a destination."),
    ] = None,
    ask_password: AskPassword = False,
    pool: Pool = None,
    sets: Sets = None,
    files: SetFiles = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Test it, and store nothing.")] = False,
) -> None:
    """Create a connection to a source or a destination, from a URL, from fields, or from both."""
    refuse_url_as_name(name)
    document = _typed(remote, pasted, type, pool, ask_password=ask_password) | fields.given(name=name, type=type)
    document = fields.with_fields(document, sets, files)
    if dry_run:
        report = remote.api.call("POST", "/drafts/test-connection", document)
        remote.verdict(report, passed=f"Connection {name} would work.", failed=f"Connection {name} is not ready.")
        return
    created = remote.api.call("POST", "/connections", document)
    remote.done(created, f"Created connection {name}, to {_where(created)}. Try it: tailrace connections test {name}")


@app.verb("update")
def update(
    remote: Remote,
    name: Connection,
    pasted: Pasted = None,
    ask_password: AskPassword = False,
    pool: Pool = None,
    sets: Sets = None,
    files: SetFiles = None,
    unsets: Unsets = None,
) -> None:
    """Change a connection's fields. A new host, tunnel or pool needs the secrets again."""
    its_type = remote.api.get(path("connections", name))["type"] if pasted else None
    typed = _typed(remote, pasted, its_type, pool, ask_password=ask_password)
    # A URL with no port means the usual one. It does not mean less TLS than there was.
    patch = fields.with_fields({"port": None} | typed if "host" in typed else typed, sets, files, unsets)
    updated = remote.api.call("PATCH", path("connections", name), patch)
    remote.done(updated, f"Updated connection {name}, to {_where(updated)}.")


@app.verb("test")
def test(remote: Remote, name: Connection) -> None:
    """Connect from a worker, and show every unmet need with its fix."""
    report = remote.api.call("POST", path("connections", name, "test"))
    remote.verdict(report, passed=f"Connection {name} works.", failed=f"Connection {name} is not ready.")


@app.verb("discover")
def discover(
    remote: Remote,
    name: Connection,
    include: Annotated[
        list[str] | None, Option(metavar="PATTERN", help="Only these tables, such as 'public.*'.")
    ] = None,
    exclude: Annotated[list[str] | None, Option(metavar="PATTERN", help="Not these tables.")] = None,
) -> None:
    """List a source's tables."""
    found = remote.api.call(
        "POST", path("connections", name, "discover"), fields.given(include=include, exclude=exclude)
    )
    columns = {
        "Table": lambda each: each["name"],
        "Key": lambda each: each["key"],
        "Columns": lambda each: len(each["columns"]),
        "Rows": lambda each: number(each["estimated_rows"]),
        "Size": lambda each: size(each["size_bytes"]),
        "Notes": lambda each: " ".join(p["message"] for p in (each["problem"], *each["warnings"]) if p),
    }
    remote.listing(found["items"], columns, "No table matches.")


@app.verb("delete")
def delete(remote: Remote, name: Connection, yes: Yes = False) -> None:
    """Delete a connection that no stream uses."""
    question = f"Delete connection {name} and its secrets?"
    remote.delete(path("connections", name), question, f"Deleted connection {name}.", yes=yes)


def _typed(remote: Remote, pasted: str | None, type: str | None, pool: str | None, *, ask_password: bool) -> Json:
    url = remote.secret("URL") if pasted == "-" else pasted
    document = fields.from_url(url, remote.note, type) if url else {}
    return document | fields.given(worker_pool=pool, password=remote.secret("Password") if ask_password else None)


def _where(connection: Json) -> str:
    if "root_path" in connection:
        return f"{connection['folder'] or 'gs://' + connection['bucket']}/{connection['root_path'].strip('/')}"
    through = f" through {connection['tunnel']['host']}" if connection.get("tunnel") else ""
    if "host" not in connection:
        return f"{connection.get('uri') or connection.get('project_id', '')}{through}"
    tls = f" (ssl_mode {connection['ssl_mode']})" if "ssl_mode" in connection else ""
    database = connection.get("database") or connection.get("service_name", "")
    return f"{connection['host']}:{connection['port']}{'/' if database else ''}{database}{tls}{through}"
