"""Waits for verifications to end."""

import time
from functools import partial
from itertools import takewhile

from rich.console import Group, RenderableType

from tailrace.cli.failure import Exit
from tailrace.cli.remote.client import Client, path
from tailrace.cli.remote.command import Remote
from tailrace.cli.remote.errors import CommandError, local_error
from tailrace.cli.remote.output import Json, number, plain, state, table
from tailrace.cli.remote.patience import Deadline, insisting, with_progress

UNFINISHED = ("pending", "running", "repairing")

# The API's own wait does not end when the stream stops, so the stream is looked at this often.
_LOOK_SECONDS = 2
_LONGEST_FAILURE_SECONDS = 120
_MOST_SHOWN = 10


def outcomes(
    remote: Remote, stream: str, started: list[Json], timeout: float | None
) -> tuple[list[Json], CommandError | None]:
    """The verifications as they then stand, and why they were not waited for to the end, if they were not."""
    ids, deadline = {each["id"] for each in started}, Deadline(timeout)
    obstacle = with_progress(
        remote, lambda: _wait(remote.api, stream, ids, deadline), lambda: _progress(remote, stream, ids)
    )
    found = insisting(lambda: _as_they_stand(remote.api, stream, ids), deadline)
    latest = [found.get(each["id"]) or _gone(each) for each in started]
    return latest, obstacle if any(each["state"] in UNFINISHED for each in latest) else None


def _wait(api: Client, name: str, ids: set[int], deadline: Deadline) -> CommandError | None:
    failing_seconds, before, obstacle = 0.0, None, None
    while True:
        looked_at = time.monotonic()
        stream, awaited = insisting(partial(_look, api, name, ids, deadline), deadline)
        if awaited is None:
            return obstacle
        if held := insisting(partial(_held_back, api, name, awaited), deadline):
            ids, obstacle = ids - {awaited["id"]}, held
            continue
        # A failed stream retries, and may run for a moment each time, so only progress shows that it is over.
        failing_seconds = failing_seconds if awaited == before else 0
        failing_seconds += time.monotonic() - looked_at if stream["state"] == "failed" else 0
        before = awaited
        if stream["state"] not in ("starting", "running", "failed") or failing_seconds > _LONGEST_FAILURE_SECONDS:
            return _stopped(stream)
        if not deadline.seconds:
            holdup = awaited["holdup"] or stream["holdup"] or (stream["error"] or {}).get("message", "")
            message = f"The time is up, and {awaited['object']} is not done. {holdup}".strip()
            fix = f"Verifying goes on: see `tailrace verifications list {name}`."
            return local_error("wait_timed_out", message, fix, Exit.TIMED_OUT)


def _look(api: Client, name: str, ids: set[int], deadline: Deadline) -> tuple[Json, Json | None]:
    """The stream, and one verification that is unfinished. The latest is waited for, as it tends to end last."""
    route = path("streams", name, "verifications")
    while True:
        stream = api.get(path("streams", name))
        awaited = next((each for each in api.each(route, state=UNFINISHED) if each["id"] in ids), None)
        if awaited is None:
            return stream, None
        try:
            awaited = api.get(f"{route}/{awaited['id']}", timeout=min(_LOOK_SECONDS, deadline.seconds))
        except CommandError as error:
            if error.document["code"] != "verification_not_found":
                raise
        else:
            if awaited["state"] in UNFINISHED:
                return stream, awaited


def _held_back(api: Client, name: str, verification: Json) -> CommandError | None:
    """It begins only after its object's backfill and sweeps, which may be waiting for a person."""
    if verification["state"] != "pending":
        return None
    try:
        item = api.get(path("streams", name, "objects", verification["object"]))
    except CommandError as error:
        if error.document["code"] != "object_not_found":
            raise
        return None
    waits = f"Verifying {item['name']} waits for"
    if cause := item["sweep_error"]:
        return local_error(cause["code"], f"{waits} a sweep. {cause['message']}", cause["fix"], Exit.NEEDS_PERSON)
    if (number := item["approval_id"]) and (item["is_sweeping"] or item["backfill"]["state"] in ("pending", "active")):
        fix = f"Approve it or decline it, and verify again: see `tailrace approvals show {number}`."
        return local_error("approval_needed", f"{waits} approval {number}.", fix, Exit.NEEDS_PERSON)
    return None


def _stopped(stream: Json) -> CommandError:
    if stream["state"].startswith("failed") and (cause := stream["error"]):
        message = f"Stream {stream['name']} has failed, and verifying waits for it. {cause['message']}"
        return local_error("stream_failed", message, cause["fix"], Exit.NEEDS_PERSON)
    message = f"Stream {stream['name']} is {stream['state']}, and verifying waits for it."
    return local_error("stream_paused", message, "Resume it.", Exit.NEEDS_PERSON)


def _as_they_stand(api: Client, name: str, ids: set[int]) -> dict[int, Json]:
    first = min(ids)
    since = takewhile(lambda each: each["id"] >= first, api.each(path("streams", name, "verifications")))
    return {each["id"]: each for each in since}


def _gone(verification: Json) -> Json:
    cause = {"code": "object_removed", "severity": "error", "object": verification["object"], "sql": None}
    cause |= {"message": "It was removed from the stream meanwhile.", "fix": "Verify the objects that are left."}
    return verification | {"state": "cancelled", "error": cause}


def _progress(remote: Remote, name: str, ids: set[int]) -> RenderableType:
    found = remote.api.items(path("streams", name, "verifications"), state=UNFINISHED, sort="id")
    unfinished = sorted((each for each in found if each["id"] in ids), key=lambda each: each["state"] == "pending")
    columns = {
        "Object": lambda each: each["object"],
        "State": lambda each: state(each["state"]),
        "Progress": lambda each: remote.bar(each["source_rows"] + each["destination_rows"], 2 * each["estimated_rows"]),
        "Source": lambda each: number(each["source_rows"]),
        "Destination": lambda each: number(each["destination_rows"]),
    }
    stream = remote.api.get(path("streams", name))
    holdups = ((stream["error"] or {}).get("message"), stream["holdup"], *(each["holdup"] for each in unfinished))
    line = plain(f"Verifications to go: {len(unfinished):,}. {next(filter(None, holdups), '')}")
    return Group(table(unfinished[:_MOST_SHOWN], columns), line) if unfinished else line
