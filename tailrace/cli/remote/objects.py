"""`tailrace objects`."""

import shlex
from operator import itemgetter
from typing import Annotated

import typer
from typer import Argument, Option

from tailrace.cli.failure import Exit
from tailrace.cli.remote import approvals, fields
from tailrace.cli.remote.client import path
from tailrace.cli.remote.command import Group, Remote, Search, Sort, Stream, Yes
from tailrace.cli.remote.errors import CommandError, local_error
from tailrace.cli.remote.fields import Sets, Unsets
from tailrace.cli.remote.output import Columns, Json, Output, duration, moment, number, state
from tailrace.core.phrases import counted

app = Group("objects", "A stream's tables, and their backfills.")

Table = Annotated[str, Argument(metavar="TABLE", help="Its full name at the source, such as public.orders.")]
Patterns = Annotated[
    list[str] | None,
    Argument(metavar="TABLE", help="Tables' full names, where * matches anything.", show_default="all"),
]
BackfillStates = Annotated[
    list[str] | None, Option("--backfill-state", help="Only tables whose backfill is in this state, such as failed.")
]

_MOST_WARNINGS = 20


def backfill_columns(output: Output) -> Columns:
    def progress(backfill: Json) -> object:
        if backfill["state"] == "completed":
            return output.bar(1, 1)
        return output.bar(backfill["rows_done"], backfill["estimated_rows"])

    return {
        "Backfill": lambda each: state(each["backfill"]["state"]),
        "Progress": lambda each: progress(each["backfill"]),
        "Rows": lambda each: number(each["backfill"]["rows_done"]),
        "Rows/s": lambda each: number(each["backfill"]["rows_per_second"]),
        "ETA": lambda each: duration(each["backfill"]["eta_seconds"]),
    }


@app.verb("list")
def list_objects(
    remote: Remote,
    stream: Stream,
    search: Search = None,
    states: Annotated[
        list[str] | None, Option("--state", help="Only those in this state, such as parked or left_out.")
    ] = None,
    backfill_states: BackfillStates = None,
    problems: Annotated[bool, Option("--problems", help="Only those that need a person, or differ.")] = False,
    sort: Sort = None,
) -> None:
    """List a stream's tables, each with its backfill's progress."""
    route = path("streams", stream, "objects")
    found = remote.api.items(
        route, q=search, state=states, backfill_state=backfill_states, has_problem=problems or None, sort=sort
    )
    columns = {
        "Name": lambda each: each["name"],
        "State": lambda each: state(each["state"]),
        **backfill_columns(remote),
        "Changes": lambda each: number(each["changes"]),
        "Dead letters": lambda each: number(each["dead_letters"] or None),
        "Last equal": lambda each: moment(each["last_equal_at"]),
    }
    remote.listing(found, columns, "No objects. They appear once the stream has started.")
    if not remote.as_json:
        _print_troubles(remote, stream, found)


@app.verb("show")
def show(remote: Remote, stream: Stream, name: Table) -> None:
    """Show a table's state, backfill and errors in full."""
    remote.details(remote.api.get(path("streams", stream, "objects", name)))


@app.verb("chunks")
def chunks(remote: Remote, stream: Stream, name: Table) -> None:
    """List the parts of a table's backfill, and its sweeps."""
    columns = {
        "Id": lambda each: each["id"],
        "Kind": lambda each: each["kind"],
        "State": lambda each: state(each["state"]),
        "Rows": lambda each: number(each["rows"]),
        "Attempts": lambda each: each["attempts"],
        "Started": lambda each: moment(each["started_at"]),
        "Completed": lambda each: moment(each["completed_at"]),
    }
    remote.listing(remote.api.items(path("streams", stream, "objects", name, "backfill", "chunks")), columns, "None.")


@app.verb("columns")
def mapping(remote: Remote, stream: Stream, name: Table) -> None:
    """List a table's columns, with their names and types at both ends."""
    columns = {
        "Column": lambda each: each["name"],
        "Type": lambda each: each["source_type"],
        "Key": lambda each: each["is_key"] or None,
        "Goes to": lambda each: each["destination_name"] or state("left_out"),
        "As": lambda each: each["destination_type"],
        "Mask": lambda each: each["mask"],
    }
    found = remote.api.get(path("streams", stream, "objects", name, "destination", "columns"))
    remote.listing(found["items"], columns, "None yet: it has not started.")


@app.verb("preview")
def preview(
    remote: Remote,
    stream: Stream,
    name: Table,
    limit: Annotated[int, Option(metavar="N", help="How many rows, up to 100.")] = 20,
) -> None:
    """Show some of a table's rows, read from the destination."""
    found = remote.api.call("POST", path("streams", stream, "objects", name, "destination", "preview"), limit=limit)
    rows = [dict(zip(found["columns"], row, strict=True)) for row in found["rows"]]
    if found["note"]:
        remote.note(found["note"], "yellow")
    remote.listing(rows, {column: itemgetter(column) for column in found["columns"]}, "The table has no rows.")


@app.verb("start-backfill")
def start_backfill(
    remote: Remote,
    stream: Stream,
    names: Patterns = None,
    backfill_states: BackfillStates = None,
    where: Annotated[
        str | None, Option(metavar="CONDITION", help="Copy only one table's rows that meet this, and sweep nothing.")
    ] = None,
) -> None:
    """Start backfills. With no names, those that are not started, stopped or failed."""
    if where is None:
        _in_bulk(remote, stream, "start", fields.given(objects=names, backfill_states=backfill_states))
        return
    if not names or len(names) > 1 or backfill_states:
        raise local_error("invalid_request", "--where is for one table.", "Name just one, with no --backfill-state.")
    started = remote.api.call(
        "POST", path("streams", stream, "objects", names[0], "backfill", "start"), {"where": where}
    )
    remote.problems(started["warnings"], remote.err)
    remote.done(started, f"Started a backfill of the rows of {names[0]} where {where}.")


@app.verb("stop-backfill")
def stop_backfill(
    remote: Remote, stream: Stream, names: Patterns = None, backfill_states: BackfillStates = None
) -> None:
    """Stop backfills. Finished chunks are kept, and changes go on flowing."""
    _in_bulk(remote, stream, "stop", fields.given(objects=names, backfill_states=backfill_states))


@app.verb("pause")
def pause(
    remote: Remote,
    stream: Stream,
    name: Table,
    accept_gap: Annotated[
        bool, Option("--accept-gap", help="For an appended table, whose history gets a gap.")
    ] = False,
) -> None:
    """Skip a table's changes while the others flow. Resuming it takes a backfill."""
    try:
        paused = remote.api.call("POST", path("streams", stream, "objects", name, "pause"), {"accept_gap": accept_gap})
    except CommandError as error:
        error.document["fix"] = error.document["fix"].replace("set accept_gap", "add --accept-gap")
        raise
    remote.done(paused, f"{name} is paused. Its changes are skipped, and resuming it takes a backfill.")


@app.verb("resume")
def resume(remote: Remote, stream: Stream, name: Table) -> None:
    """Bring back a table that is paused or parked, or that has stopped its stream."""
    resumed = remote.api.call("POST", path("streams", stream, "objects", name, "resume"))
    remote.done(resumed, f"Resumed {name}. Follow it: tailrace wait {stream}")


@app.verb("rebuild")
def rebuild(remote: Remote, stream: Stream, name: Table) -> None:
    """Fill a new table, with today's partitioning, and put a view of it under the old name."""
    asked = remote.api.call("POST", path("streams", stream, "objects", name, "rebuild"))
    remote.done(asked, f"{name} is to be rebuilt in a new table. Follow it: tailrace wait {stream}")


@app.verb("update")
def update(remote: Remote, stream: Stream, name: Table, sets: Sets = None, unsets: Unsets = None) -> None:
    """Change a table's own settings, which are its entry in the stream's `tables`."""
    patch = fields.with_fields({}, sets, unsets=unsets)
    remote.done(remote.api.call("PATCH", path("streams", stream, "objects", name), patch), f"Updated {name}.")


@app.verb("remove")
def remove(remote: Remote, stream: Stream, name: Table, yes: Yes = False) -> None:
    """Stop copying a table, by adding it to the stream's `exclude`. Its destination table stays."""
    question = f"Stop copying {name}? To come back, it will need a new backfill."
    remote.delete(path("streams", stream, "objects", name), question, f"Removed {name} from stream {stream}.", yes=yes)


def _print_troubles(remote: Remote, stream: str, found: list[Json]) -> None:
    causes = [cause for each in found for cause in _errors_of(stream, each)]
    if waiting := {each["name"] for each in found if each["approval_id"]}:
        pending = remote.api.items("/approvals", stream=stream, state="pending", sort="id")
        causes += [approvals.as_problem(each) for each in pending if each["object"] in waiting]
    # Every table of a large stream may have the same warning, which must not push a dropped table's out of sight.
    warnings = [
        warning | {"object": each["name"]}
        for each in sorted(found, key=lambda each: each["state"] == "flowing")
        for warning in each["warnings"]
    ]
    remote.problems([*causes, *warnings[:_MOST_WARNINGS]], remote.err)
    if rest := len(warnings[_MOST_WARNINGS:]):
        remote.note(f"And {counted(rest, 'more warning')}. Narrow the list with --search, or see all with --json.")


def _errors_of(stream: str, item: Json) -> list[Json]:
    causes = [item["backfill"]["error"] or item["error"], item["sweep_error"]]
    if item["verification_state"] == "different":
        message = "Its last verification found rows that differ from the source."
        fix = f"Run `tailrace verify {stream} {shlex.quote(item['name'])} --repair`."
        causes.append({"severity": "error", "object": item["name"], "message": message, "fix": fix, "sql": None})
    return list(filter(None, causes))


def _in_bulk(remote: Remote, stream: str, action: str, choice: Json) -> None:
    result = remote.api.call("POST", path("streams", stream, "backfill", action), choice)
    remote.problems(result["refused"], remote.err)
    counts = ", ".join(f"{len(result[kind]):,} {kind}" for kind in ("unchanged", "refused") if result[kind])
    verb = "Started" if action == "start" else "Stopped"
    remote.done(result, f"{verb} backfills: {len(result['changed']):,}{f' ({counts})' if counts else ''}.")
    if result["refused"]:
        raise typer.Exit(Exit.REFUSED)
