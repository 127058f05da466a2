"""`tailrace apply` and `tailrace export`."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from tailrace.cli.failure import Exit
from tailrace.cli.remote import fields
from tailrace.cli.remote.client import path
from tailrace.cli.remote.command import Remote
from tailrace.cli.remote.errors import CommandError, local_error
from tailrace.cli.remote.output import Json

_MARKS = {"create": ("+", "green"), "update": ("~", "yellow")}
_LONGEST_VALUE = 200


def apply(
    remote: Remote,
    files: Annotated[list[str], Option("--file", "-f", help="A YAML file, or - for standard input.")],
    dry_run: Annotated[bool, Option("--dry-run", help="Show the difference, and change nothing.")] = False,
    exit_code: Annotated[bool, Option("--exit-code", help="Exit with 9 if there is a difference.")] = False,
    start: Annotated[bool, Option("--start", help="Start its streams that have never been started.")] = False,
) -> None:
    """Make connections and streams as a file describes them: all of them, or none. It deletes nothing."""
    from tailrace.cli.remote import manifest_file

    manifest = manifest_file.read(files)
    for entry in manifest.document["connections"]:
        if isinstance(entry, dict) and isinstance(entry.get("url"), str):
            entry.update(fields.from_url(entry.pop("url"), remote.note, entry.get("type")) | entry)
    try:
        applied = remote.api.call("POST", "/apply", manifest.document, dry_run=dry_run)
    except CommandError as error:
        for cause in error.document["problems"]:
            if place := manifest.place_of(cause["field"] or ""):
                cause["message"] = f"{place}: {cause['message']}"
        raise
    _print_changes(remote, applied["changes"], dry_run=dry_run)
    new = _never_started(remote, applied["changes"]) if start else []
    refusals = {name: refusal for name in new if (refusal := _start(remote, name, dry_run=dry_run))}
    if remote.as_json:
        started = [name for name in new if name not in refusals]
        remote.json(applied | {"started": started, "not_started": {n: e.document for n, e in refusals.items()}})
    if refusals:
        raise typer.Exit(next(iter(refusals.values())).exit)
    if exit_code and any(change["action"] != "none" for change in applied["changes"]):
        raise typer.Exit(Exit.DIFFERS)


def export(
    remote: Remote,
    file: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Write here, in place of standard output.")
    ] = None,
) -> None:
    """Print every connection and stream as `apply` takes them, with no secrets."""
    from tailrace.cli.remote import manifest_file

    document = remote.api.get("/export")
    if remote.as_json:
        text = json.dumps(manifest_file.escaped(document), indent=2, ensure_ascii=False) + "\n"
    else:
        secrets = {each["name"]: each["secrets"] for each in remote.api.items("/connections")}
        text = manifest_file.text_of(document, secrets)
    write(text, file)


def write(text: str, file: Path | None) -> None:
    try:
        file.write_bytes(text.encode()) if file else sys.stdout.buffer.write(text.encode())
    except OSError as error:
        raise local_error("file_unwritable", f"Cannot write {file}: {error.strerror}.", "Check the path.") from None


def _print_changes(remote: Remote, changes: list[Json], *, dry_run: bool) -> None:
    for change in (change for change in changes if change["action"] != "none"):
        mark, style = _MARKS[change["action"]]
        remote.say(f"{mark} {change['kind']} {change['name']}", style)
        for difference in change["differences"]:
            remote.say(f"    {difference['field']}: {_described(difference, is_new=change['action'] == 'create')}")
        for note in change["notes"]:
            remote.say(f"    ! {note}", "yellow")
    created, updated, unchanged = (sum(each["action"] == kind for each in changes) for kind in (*_MARKS, "none"))
    if not (created or updated):
        remote.say(f"No changes: {unchanged} unchanged.")
    elif dry_run:
        remote.say(f"Dry run: {created} to create, {updated} to update, {unchanged} unchanged.")
    else:
        remote.say(f"Applied: {created} created, {updated} updated, {unchanged} unchanged.")


def _described(difference: Json, *, is_new: bool) -> str:
    if difference["is_secret"]:
        return "(a new secret)" if difference["after"] else "(the secret is removed)"
    before, after = (_brief(difference[when]) for when in ("before", "after"))
    return after if is_new else f"{before} -> {after}"


def _brief(value: object) -> str:
    if value is None:
        return "(none)"
    text = json.dumps(value, ensure_ascii=False)
    return f"{text[:_LONGEST_VALUE]}..." if isinstance(value, str) and len(text) > _LONGEST_VALUE else text


def _never_started(remote: Remote, changes: list[Json]) -> list[str]:
    states = {each["name"]: each["state"] for each in remote.api.items("/streams")}
    names = [change["name"] for change in changes if change["kind"] == "stream"]
    return [name for name in names if states.get(name, "not_started") == "not_started"]


def _start(remote: Remote, name: str, *, dry_run: bool) -> CommandError | None:
    """One stream's refusal must not keep the others from starting."""
    if dry_run:
        remote.say(f"Stream {name} would be started.")
        return None
    try:
        started = remote.api.call("POST", path("streams", name, "start"))
        remote.problems(started["warnings"], remote.err)
        remote.say(f"Stream {name} is {started['state']}.")
    except CommandError as error:
        remote.note(f"Stream {name} was applied, but not started.")
        if not remote.as_json:
            remote.report(error)
        return error
    return None
