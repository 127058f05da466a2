"""`tailrace recover`."""

from enum import StrEnum
from operator import itemgetter
from typing import Annotated

import typer
from typer import Option

from tailrace.cli.failure import Exit
from tailrace.cli.remote import fields
from tailrace.cli.remote.client import path
from tailrace.cli.remote.command import Remote, Stream, Yes
from tailrace.cli.remote.errors import local_error
from tailrace.cli.remote.output import Json, table


class Start(StrEnum):
    CHECKPOINT = "checkpoint"
    NEXT_AVAILABLE = "next-available"
    LATEST = "latest"


def recover(
    remote: Remote,
    stream: Stream,
    start: Annotated[
        Start | None,
        Option(
            "--from",
            metavar="START",
            help="Where to go on from: checkpoint, next-available or latest.",
            show_default=Start.NEXT_AVAILABLE.value,
        ),
    ] = None,
    position: Annotated[str | None, Option(help="In place of --from, as the source's own tools print it.")] = None,
    no_backfill: Annotated[bool, Option("--no-backfill", help="Do not make up for missing changes.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Show where it could go on from, and change nothing.")] = False,
    yes: Yes = False,
) -> None:
    """Have a stream go on after a lost slot, a purged log or a failover."""
    if start and position is not None:
        raise local_error("invalid_request", "--from and --position both say where to go on from.", "Give one.")
    if dry_run:
        _print_choices(remote, stream, _choices(remote, stream, position))
        return
    if not yes and (start is Start.LATEST or position):
        _confirm_skipping(remote, stream, position, backfills=not no_backfill)
    options = fields.given(start=start and start.name.lower(), position=position, backfill=not no_backfill)
    _report(remote, remote.api.call("POST", path("streams", stream, "recover"), options))


def _choices(remote: Remote, stream: str, position: str | None) -> Json:
    options = None if position is None else {"position": position}
    return dict(remote.api.call("POST", path("streams", stream, "recovery-choices"), options))


def _confirm_skipping(remote: Remote, stream: str, position: str | None, *, backfills: bool) -> None:
    """It asks even at the checkpoint's own position, since a running stream may be elsewhere by now."""
    if (choices := _choices(remote, stream, position))["gap"] is None:
        remedy = "and backfill every object" if backfills else "with no backfill to make up for them"
        skipped = f"the changes from {choices['checkpoint']} to {position or 'now'}"
        remote.confirm(f"Stream {stream} can go on from its checkpoint. Skip {skipped}, {remedy}?", yes=False)


def _print_choices(remote: Remote, stream: str, choices: Json) -> None:
    if remote.as_json:
        remote.json(choices)
        return
    checkpoint, following, gap = choices["checkpoint"], choices["next_available"], choices["gap"]
    remote.say(gap["message"] if gap else f"Stream {stream} can go on from its checkpoint, and needs no recovery.")
    if choices["holds_checkpoint"]:
        at_checkpoint = "Nothing is skipped, if this is the same log. Every object is verified." if gap else ""
    else:
        at_checkpoint = "Refused: the source no longer offers the log from there."
    skips = f"Any changes since {checkpoint} are skipped, and every object is backfilled."
    rows = [
        (Start.CHECKPOINT, checkpoint, at_checkpoint or "Nothing is skipped."),
        (Start.NEXT_AVAILABLE, following or choices["latest"], skips if gap else "Nothing is skipped."),
        (Start.LATEST, choices["latest"], skips),
    ]
    columns = ("--from", "Position", "Outcome")
    items = [dict(zip(columns, row, strict=True)) for row in rows]
    remote.print_table(table(items, {column: itemgetter(column) for column in columns}))
    remote.say("A backfill appends all rows of an appended table again, and so doubles those of a table with no key.")
    remote.problems(filter(None, [choices["obstacle"]]))


def _report(remote: Remote, stream: Json) -> None:
    name, has_stopped = stream["name"], stream["state"] == "failed_permanently"
    # Until it is done, `last_recovery` is an earlier one.
    if is_done := not stream["is_recovering"] and stream["last_recovery"]:
        _print_recovery(remote, name, stream["last_recovery"])
    remote.problems(filter(None, [stream["error"]]))
    pending = (
        "" if is_done else " It has not recovered." if has_stopped else " It has yet to recover, and keeps trying."
    )
    remote.done(stream, f"Stream {name} is {stream['state']}.{pending} {stream['holdup'] or ''}".strip())
    if has_stopped or not is_done:
        raise typer.Exit(Exit.NEEDS_PERSON if has_stopped else Exit.TIMED_OUT)


def _print_recovery(remote: Remote, name: str, document: Json) -> None:
    from tailrace.core.recovery import Recovery

    recovery = Recovery.model_validate(document)
    if recovery.cause:
        remote.say(recovery.cause.message)
    remote.say(recovery.summary, "yellow" if recovery.missing else "")
    if recovery.backfills:
        remote.say(f"Follow the backfills: tailrace wait {name}")
    elif recovery.missing:
        remote.say(f"The copy lacks those changes until you backfill it, or run: tailrace verify {name} --repair")
    elif recovery.verifies:
        remote.say(f"Follow that: tailrace verifications list {name}")
