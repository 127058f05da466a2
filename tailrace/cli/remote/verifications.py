"""`tailrace verify` and `tailrace verifications`."""

from typing import Annotated

import typer
from typer import Argument, Option

from tailrace.cli.failure import Exit
from tailrace.cli.remote import fields
from tailrace.cli.remote.client import path
from tailrace.cli.remote.command import Group, Limit, OfObject, Remote, Stream
from tailrace.cli.remote.errors import CommandError, local_error
from tailrace.cli.remote.objects import Patterns
from tailrace.cli.remote.output import Json, moment
from tailrace.cli.remote.patience import Timeout
from tailrace.cli.remote.verify_report import VERDICTS, difference_columns, notes_on, print_findings, tally
from tailrace.cli.remote.verify_waiting import UNFINISHED, outcomes

app = Group("verifications", "Comparisons of tables with their source, which `tailrace verify` starts.")

Id = Annotated[int, Argument(help="As `tailrace verifications list` shows it.")]
NoWait = Annotated[bool, Option("--no-wait", help="Start it, and do not wait for the outcome.")]


def verify(
    remote: Remote,
    stream: Stream,
    objects: Patterns = None,
    repair: Annotated[bool, Option("--repair", help="Mend the rows that differ.")] = False,
    timeout: Timeout = None,
    no_wait: NoWait = False,
) -> None:
    """Compare tables with their source, row by row, while writes go on. Exits with 9 if rows differ."""
    result = remote.api.call("POST", path("streams", stream, "verify"), fields.given(objects=objects, repair=repair))
    skipped = [each | {"severity": "warning", "message": f"Skipped. {each['message']}"} for each in result["skipped"]]
    remote.problems(skipped, remote.err)
    if not result["items"]:
        fix = f"`tailrace objects list {stream}` shows what it copies."
        raise _with(local_error("nothing_verified", "No object could be verified.", fix, Exit.REFUSED), result)
    if no_wait:
        remote.done(result, f"{tally(result['items'], skipped)} Follow them: tailrace verifications list {stream}")
        return
    result["items"], obstacle = outcomes(remote, stream, result["items"], timeout)
    print_findings(remote, stream, result["items"])
    if obstacle:
        raise _with(obstacle, result)
    remote.done(result, tally(result["items"], skipped))
    _exit_by(result["items"])


@app.verb("list")
def list_verifications(
    remote: Remote,
    stream: Stream,
    object: OfObject = None,
    states: Annotated[list[str] | None, Option("--state", help="Only those in this state, such as different.")] = None,
    limit: Limit = 50,
) -> None:
    """List a stream's verifications, the latest first."""
    columns = {
        **VERDICTS,
        "Cause": lambda each: each["cause"],
        "Finished": lambda each: moment(each["finished_at"]),
        "Notes": _note,
    }
    found = remote.api.items(path("streams", stream, "verifications"), limit, object=object, state=states)
    remote.listing(found, columns, "No verifications. `tailrace verify` starts them.")


@app.verb("show")
def show(remote: Remote, stream: Stream, id: Id) -> None:
    """Show a verification's progress, or what it has found."""
    remote.details(remote.api.get(_route(stream, id)))


@app.verb("differences")
def differences(
    remote: Remote,
    stream: Stream,
    id: Id,
    kind: Annotated[list[str] | None, Option(help="Only rows that are missing, extra or different.")] = None,
) -> None:
    """List the rows that a verification has found to differ, each with its key."""
    found = remote.api.get(_route(stream, id))
    when_empty = f"No differences are listed. The verification's state is {found['state']}."
    remote.listing(remote.api.items(f"{_route(stream, id)}/differences", kind=kind), difference_columns(), when_empty)
    for note in () if remote.as_json else notes_on(found):
        remote.note(note, "yellow")


@app.verb("repair")
def repair(remote: Remote, stream: Stream, id: Id, timeout: Timeout = None, no_wait: NoWait = False) -> None:
    """Mend the rows that a verification has found to differ, and check them again."""
    found = remote.api.call("POST", f"{_route(stream, id)}/repair")
    if no_wait and found["state"] in UNFINISHED:
        remote.done(found, f"{found['object']} is to be repaired. Follow it: tailrace verifications show {stream} {id}")
        return
    [found], obstacle = outcomes(remote, stream, [found], timeout)
    print_findings(remote, stream, [found])
    if obstacle:
        raise _with(obstacle, {"items": [found]})
    remote.done(found, tally([found], []))
    _exit_by([found])


@app.verb("cancel")
def cancel(remote: Remote, stream: Stream, id: Id) -> None:
    """Stop a verification that is under way."""
    found = remote.api.call("POST", f"{_route(stream, id)}/cancel")
    outcome = "is cancelled" if found["state"] == "cancelled" else f"had ended already, as {found['state']}"
    remote.done(found, f"Verification {id}, of {found['object']}, {outcome}.")


def _route(stream: str, id: int) -> str:
    return path("streams", stream, "verifications", str(id))


def _note(verification: Json) -> str | None:
    if verification["error"]:
        return str(verification["error"]["message"])
    return "outdated" if verification["is_outdated"] else verification["holdup"]


def _with(error: CommandError, found: Json) -> CommandError:
    """With --json only the error is printed, so it carries what is known."""
    return CommandError(error.document | found, error.exit)


def _exit_by(verifications: list[Json]) -> None:
    states = {each["state"] for each in verifications}
    if not states <= {"equal", "repaired"}:
        raise typer.Exit(Exit.DIFFERS if "different" in states else Exit.REFUSED)
