"""`tailrace streams`."""

import shlex
import time
from typing import Annotated

import typer
from typer import Option

from tailrace.cli.failure import Exit
from tailrace.cli.remote import fields, recovery, waiting
from tailrace.cli.remote.client import path
from tailrace.cli.remote.command import Group, Limit, OfObject, Remote, Search, Sort, Stream, Yes
from tailrace.cli.remote.errors import CommandError
from tailrace.cli.remote.fields import Sets, Unsets
from tailrace.cli.remote.output import Columns, Json, duration, moment, number, size, state, table
from tailrace.core.phrases import counted, some_of

app = Group("streams", "What is copied, from where, to where.")
app.verb("wait")(waiting.wait)
app.verb("recover")(recovery.recover)

Include = Annotated[
    list[str] | None,
    Option(metavar="PATTERN", help="Tables to copy, as schema.table or database.table; * matches anything."),
]
Exclude = Annotated[list[str] | None, Option(metavar="PATTERN", help="Tables to leave out, written as for --include.")]
Position = Annotated[str | None, Option(help="Read the log from here. For the first start.")]
NoBackfill = Annotated[bool, Option("--no-backfill", help="Copy only changes. For the first start.")]

_POLL_SECONDS = 0.2
_MOST_NAMED = 20
_SCHEMA_EVENTS = ("schema_changed", "truncated", "healing", "swept", "rebuilt", "object_parked", "object_resumed")
_EVENT_COLUMNS: Columns = {
    "At": lambda each: moment(each["at"]),
    "Event": lambda each: state(each["kind"]),
    "Object": lambda each: each["object"],
    "By": lambda each: each["actor"],
    "Message": lambda each: each["message"],
}


@app.verb("list")
def list_streams(
    remote: Remote,
    search: Search = None,
    states: Annotated[
        list[str] | None, Option("--state", help="Only those in this state, such as running or paused.")
    ] = None,
    connection: Annotated[str | None, Option(help="Only those with this source or destination.")] = None,
    sort: Sort = None,
) -> None:
    """List the streams, with their states."""
    columns = {
        "Name": lambda each: each["name"],
        "State": lambda each: state("deleting" if each["deleting"] else each["state"]),
        "Source": lambda each: each["source"],
        "Destination": lambda each: each["destination"],
        "Freshness": lambda each: duration((each["checkpoint"] or {}).get("lag_seconds")),
        "Retained log": lambda each: size((each["checkpoint"] or {}).get("retained_log_bytes")),
        "Notes": _note,
    }
    found = remote.api.items("/streams", q=search, state=states, connection=connection, sort=sort)
    remote.listing(found, columns, "No streams. `tailrace streams create` makes one.")


@app.verb("overview")
def overview(remote: Remote, search: Search = None) -> None:
    """Show each stream's freshness, throughput, backfill and problems."""
    columns = {
        "Name": lambda each: each["name"],
        "State": lambda each: state("deleting" if each["deleting"] else each["state"]),
        "Freshness": lambda each: duration(each["freshness_seconds"]),
        "Rows/s": lambda each: number(next(reversed(each["recent_rows_per_second"]), None)),
        "Objects": lambda each: number(each["objects"]),
        "Backfill": lambda each: remote.bar(each["backfill"]["rows_done"], each["backfill"]["estimated_rows"]),
        "ETA": lambda each: duration(each["backfill"]["eta_seconds"]),
        "With problems": lambda each: number(each["objects_with_problems"] or None),
        "Dead letters": lambda each: number(each["dead_letters"] or None),
        "Alerts": lambda each: each["alerts"],
    }
    remote.listing(remote.api.items("/overview", q=search), columns, "No streams. `tailrace streams create` makes one.")


@app.verb("show")
def show(remote: Remote, name: Stream) -> None:
    """Show a stream's settings and state."""
    remote.details(remote.api.get(path("streams", name)))


@app.verb("create")
def create(
    remote: Remote,
    name: Stream,
    source: Annotated[str, Option(metavar="CONNECTION", help="The connection to read from.")],
    destination: Annotated[str, Option(metavar="CONNECTION", help="The connection to write to.")],
    dataset: Annotated[
        str | None, Option(help="Where rows go in BigQuery. Needed, unless the connection has a default.")
    ] = None,
    namespace: Annotated[str | None, Option(help="Where they go in a SQL database: a schema or database.")] = None,
    table: Annotated[
        str | None, Option(metavar="TEMPLATE", help="Each table's name there, from {schema} and {table}.")
    ] = None,
    write_mode: Annotated[
        str | None, Option(help="merge keeps the source's rows; append, a row for each change.", show_default="merge")
    ] = None,
    include: Include = None,
    exclude: Exclude = None,
    backfill_only: Annotated[bool, Option("--backfill-only", help="Copy the tables once, and end.")] = False,
    sets: Sets = None,
    then_start: Annotated[bool, Option("--start", help="Validate and start it, too.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Validate it, and store nothing.")] = False,
) -> None:
    """Create a stream from one connection to another. It copies every table, unless --include names some."""
    document = fields.given(name=name, source=source, destination=destination, include=include, exclude=exclude)
    target = fields.given(dataset=dataset, namespace=namespace, table=table, write_mode=write_mode)
    document |= {"target": target, "backfill": {"only": backfill_only}}
    document = fields.with_fields(document, sets)
    if dry_run:
        _report_validation(remote, name, remote.api.call("POST", "/drafts/validate-stream", document))
        return
    created = remote.api.call("POST", "/streams", document)
    if then_start:
        remote.say(f"Created stream {name}.")
        _start(remote, name)
    else:
        remote.done(created, f"Created stream {name}. Start it: tailrace streams start {name}")


@app.verb("update")
def update(
    remote: Remote,
    name: Stream,
    include: Include = None,
    exclude: Exclude = None,
    sets: Sets = None,
    unsets: Unsets = None,
) -> None:
    """Change a stream's settings, even while it runs. --include and --exclude replace their lists."""
    patch = fields.with_fields(fields.given(include=include, exclude=exclude), sets, unsets=unsets)
    route = path("streams", name, "objects")
    before = {each["name"] for each in remote.api.items(route)}
    remote.done(remote.api.call("PATCH", path("streams", name), patch), f"Updated stream {name}.")
    if leaving := sorted(before - {each["name"] for each in remote.api.items(route)}):
        remote.note(f"No longer copied: {some_of(leaving, _MOST_NAMED)}.", "yellow")


@app.verb("validate")
def validate(remote: Remote, name: Stream, no_backfill: NoBackfill = False, position: Position = None) -> None:
    """Show where each table would go, and every problem with its fix. It changes nothing."""
    report = remote.api.call("POST", path("streams", name, "validate"), _start_options(no_backfill, position))
    _report_validation(remote, name, report)


@app.verb("start")
def start(
    remote: Remote,
    name: Stream,
    no_backfill: NoBackfill = False,
    position: Position = None,
    force: Annotated[bool, Option("--force", help="Skip validation.")] = False,
) -> None:
    """Start a stream. Its first start validates it."""
    _start(remote, name, position, no_backfill=no_backfill, force=force)


@app.verb("pause")
def pause(remote: Remote, name: Stream) -> None:
    """Pause a stream, once it has stored its progress. Changes wait in the source's log."""
    stream = remote.api.call("POST", path("streams", name, "pause"))
    deadline = time.monotonic() + 60
    while stream["state"] == "draining" and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)
        stream = remote.api.get(path("streams", name))
    remote.done(stream, f"Stream {name} is {stream['state']}.")
    if stream["state"] == "draining":
        raise typer.Exit(Exit.TIMED_OUT)


@app.verb("resume")
def resume(remote: Remote, name: Stream) -> None:
    """Have a paused or stopped stream go on from its checkpoint."""
    report_state(remote, remote.api.call("POST", path("streams", name, "resume")))


@app.verb("delete")
def delete(
    remote: Remote,
    name: Stream,
    force: Annotated[bool, Option("--force", help="Leave what it made at the source, such as a slot.")] = False,
    yes: Yes = False,
) -> None:
    """Delete a stream, with what it made at the source. Destination tables stay."""
    if slot := remote.api.get(path("streams", name))["source_options"].get("slot"):
        remote.note(f"Slot {slot} is your own, so it stays, and holds the source's log until you drop it.", "yellow")
    what = "leaving any slot of its to fill the source's disk" if force else "with its place in the source's log"
    remote.confirm(f"Delete stream {name}, {what}?", yes=yes)
    if (left := remote.api.call("DELETE", path("streams", name), force=force)) is None:
        remote.done({"deleted": True}, f"Deleted stream {name}.")
        return
    remote.problems(filter(None, [left["error"]]))
    remote.done(left, f"Stream {name} is not deleted yet: Tailrace keeps trying to remove what it made.")


@app.verb("events")
def events(
    remote: Remote,
    name: Stream,
    kind: Annotated[list[str] | None, Option(help="Only events of this kind, such as failed or edited.")] = None,
    object: OfObject = None,
    limit: Limit = 50,
) -> None:
    """Show what has happened to a stream, and who asked for it."""
    found = remote.api.items(path("streams", name, "events"), limit, kind=kind, object=object)
    remote.listing(found[::-1], _EVENT_COLUMNS, "No events.")


@app.verb("schema-history")
def schema_history(remote: Remote, name: Stream, object: OfObject = None, limit: Limit = 50) -> None:
    """Show how a stream's tables were altered, truncated or dropped, and what was done about it."""
    found = remote.api.items(path("streams", name, "events"), limit, kind=_SCHEMA_EVENTS, object=object)
    if object and not found:
        # So that a slip in its name does not pass for a quiet history.
        remote.api.get(path("streams", name, "objects", object))
    columns = {title: cell for title, cell in _EVENT_COLUMNS.items() if title != "By"}
    remote.listing(found[::-1], columns, "No schema changes.")


@app.verb("history")
def history(
    remote: Remote, name: Stream, minutes: Annotated[float, Option(min=0.01, help="How far back to go.")] = 10
) -> None:
    """Show a stream's throughput, freshness and retained log over time."""
    columns = {
        "At": lambda each: moment(each["at"]),
        "Changes/s": lambda each: number(each["changes_per_second"]),
        "Backfill rows/s": lambda each: number(each["rows_backfilled_per_second"]),
        "Written/s": lambda each: size(each["bytes_per_second"]),
        "Freshness": lambda each: duration(each["freshness_seconds"]),
        "Latency": lambda each: duration(each["latency_seconds"]),
        "Retained log": lambda each: size(each["retained_log_bytes"]),
        "Errors": lambda each: each["errors"] or "",
    }
    found = remote.api.get(path("streams", name, "history"), seconds=minutes * 60)
    remote.listing(found["points"], columns, "No figures yet.")


def report_state(remote: Remote, stream: Json) -> None:
    remote.problems(filter(None, [stream["error"]]))
    remote.done(stream, f"Stream {stream['name']} is {stream['state']}. {stream['holdup'] or ''}".strip())
    if stream["state"] == "failed_permanently":
        raise typer.Exit(Exit.NEEDS_PERSON)


def _start(
    remote: Remote, name: str, position: str | None = None, *, no_backfill: bool = False, force: bool = False
) -> None:
    options = _start_options(no_backfill, position)
    try:
        started = remote.api.call("POST", path("streams", name, "start"), options, force=force)
    except CommandError as error:
        if remote.as_json or error.document["code"] != "validation_failed":
            raise
        remote.problems(error.document["problems"], remote.err)
        flags = ["--no-backfill"] * no_backfill + (["--position", position] if position else [])
        again = shlex.join(["tailrace", "streams", "start", name, *flags])
        remote.note(f"Stream {name} has not started. Once the errors are fixed: {again}")
        raise typer.Exit(error.exit) from None
    remote.problems(started["warnings"], remote.err)
    report_state(remote, started)


def _report_validation(remote: Remote, name: str, report: Json) -> None:
    columns = {
        "Table": lambda each: each["name"],
        "Goes to": lambda each: each["destination_table"] or state("left_out"),
        "Key": lambda each: each["key"],
        "Rows": lambda each: number(each["estimated_rows"]),
        "Size": lambda each: size(each["size_bytes"]),
    }
    # Only BigQuery has prices, and only for tables whose size the source has estimated.
    if has_costs := any(each["cost"] for each in report["objects"]):
        columns["Cost a day"] = lambda each: each["cost"] and _dollars(each["cost"]["daily_usd"])
    if report["objects"] and not remote.as_json:
        remote.print_table(table(report["objects"], columns))
        if has_costs:
            remote.say(_total_cost(report))
    remote.verdict(report, passed=f"Stream {name} is valid.", failed=f"Stream {name} is not valid.")


def _total_cost(report: Json) -> str:
    unknown = sum(bool(each["destination_table"]) and not each["cost"] for each in report["objects"])
    lacking = f" That leaves out {counted(unknown, 'table')} of unknown size." if unknown else ""
    return f"Keeping these tables current may cost {_dollars(report['daily_usd'])} a day, at list prices.{lacking}"


def _dollars(amount: float) -> str:
    return "under $0.01" if 0 < amount < 0.01 else f"${amount:,.2f}"


def _note(stream: Json) -> str | None:
    checkpoint = stream["checkpoint"] or {}
    problem = stream["error"] or checkpoint.get("gap") or checkpoint.get("log_error")
    return str(problem["message"]) if problem else stream["holdup"]


def _start_options(no_backfill: bool, position: str | None) -> Json:
    return fields.given(backfill=False if no_backfill else None, position=position)
