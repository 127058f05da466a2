"""`tailrace approvals`."""

from typing import Annotated

from typer import Argument, Option

from tailrace.cli.remote.client import path
from tailrace.cli.remote.command import Group, OfStream, Remote, Yes
from tailrace.cli.remote.output import Json, moment, number, size, state
from tailrace.core.phrases import counted

app = Group("approvals", "Work that would destroy or spend much, and waits for a person.")

Id = Annotated[int, Argument(help="As `tailrace approvals list` shows it.")]


@app.verb("list")
def list_approvals(
    remote: Remote,
    stream: OfStream = None,
    everything: Annotated[bool, Option("--all", help="Also those that are decided or withdrawn.")] = False,
) -> None:
    """List the approvals that are pending, the latest first."""
    columns = {
        "Id": lambda each: each["id"],
        "Stream": lambda each: each["stream"],
        "Object": lambda each: each["object"],
        "Kind": lambda each: each["kind"],
        "State": lambda each: state(each["state"]),
        "Size": lambda each: size(each["size_bytes"]),
        "Rows": lambda each: number(each["rows"]),
        "Asked": lambda each: moment(each["created_at"]),
        **({"By": lambda each: each["decided_by"]} if everything else {}),
        "Message": lambda each: each["message"],
    }
    found = remote.api.items("/approvals", stream=stream, state=None if everything else "pending")
    remote.listing(found, columns, "No approvals." if everything else "Nothing waits for approval.")


@app.verb("show")
def show(remote: Remote, id: Id) -> None:
    """Show the work that an approval is for, with its size."""
    remote.details(remote.api.get(path("approvals", str(id))))


@app.verb("approve")
def approve(remote: Remote, id: Id, yes: Yes = False) -> None:
    """Let the work go ahead. It shows what that is, and asks first."""
    found = remote.api.get(path("approvals", str(id)))
    # One that was declined can be approved if it is about a schedule. The server refuses the others.
    if found["state"] == "pending" or (found["state"], found["kind"]) == ("declined", "verify"):
        if not (yes and remote.as_json):
            remote.note(f"{found['object']}: {found['message']}{_extent(found)}")
        remote.confirm(f"Approve {_work(found)}?", yes=yes)
    remote.done(remote.api.call("POST", path("approvals", str(id), "approve")), f"Approved {_work(found)}.")


@app.verb("decline")
def decline(remote: Remote, id: Id) -> None:
    """Drop the work. The table keeps a warning that says what it lacks, or is parked if it cannot go on."""
    found = remote.api.call("POST", path("approvals", str(id), "decline"))
    remote.done(found, f"Declined {_work(found)}. See where that leaves it: tailrace objects list {found['stream']}")


def as_problem(approval: Json) -> Json:
    fix = f"Run `tailrace approvals approve {approval['id']}`, or `tailrace approvals decline {approval['id']}`."
    message = f"Its {_noun(approval)} waits for approval. {approval['message']}"
    return {"severity": "warning", "object": approval["object"], "message": message, "fix": fix, "sql": None}


def _noun(approval: Json) -> str:
    return "verification" if approval["kind"] == "verify" else str(approval["kind"])


def _work(approval: Json) -> str:
    return f"the {_noun(approval)} of {approval['object']} in stream {approval['stream']}"


def _extent(approval: Json) -> str:
    lines = [] if approval["size_bytes"] is None else [f"Size at the source: {size(approval['size_bytes'])}."]
    if approval["rows"] is not None:
        lead = "To be deleted:" if approval["kind"] == "sweep" else "It has about"
        lines.append(f"{lead} {counted(approval['rows'], 'row')}.")
    return f"\n{' '.join(lines)}" if lines else ""
