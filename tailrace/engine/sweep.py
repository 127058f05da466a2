"""Deletes the rows that were stored below some sequence, and ends a rebuild.

A sweep finds its rows by a query, so its last pass begins only when nothing older can still arrive, and queries see
all that has. Its deletes carry that sequence: any later change of a key outranks them, so they are safe at any time.
"""

from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa

from tailrace.core.batch import ChangeBatch, LogOrigin, Op
from tailrace.core.chunks import ChunkKind
from tailrace.core.destination import ResultsGoneError, StaleRows, StoredRows
from tailrace.core.failpoints import Failpoint, failpoint
from tailrace.core.healing import ApprovalKind, Question
from tailrace.core.phrases import counted, duration
from tailrace.core.sequence import sequence_text
from tailrace.engine.attempt import Attempt

_RECHECK_SECONDS = 0.5
_ROWS_AT_ONCE = 200_000
_HIDE_KEPT_ROWS = Question(
    ApprovalKind.SWEEP,
    "Its latest rows would be those of this backfill, without those that Tailrace was told to keep. None is deleted.",
)


def sweep(attempt: Attempt) -> None:
    chunk, state = attempt.chunk, attempt.state
    if not chunk.table.is_merged:
        _supersede(attempt)
    elif "results" in state:
        _delete(attempt)
    elif state.get("is_last"):
        _find(attempt, attempt.stored_rows(), is_last=True)
    # Until a truncate is visible, a chunk can still read the rows from before.
    elif state.get("is_fenced") or chunk.kind is ChunkKind.SWEEP or attempt.pass_fence():
        _settle(attempt)


def swap(attempt: Attempt) -> None:
    chunk, destination = attempt.chunk, attempt.destination
    if not attempt.state.get("is_visible") and (seconds := destination.staleness_seconds(chunk.placement)):
        holdup = f"Waiting {duration(seconds)}, until queries see all of the new table's rows."
        attempt.store.postpone(chunk, {"is_visible": True}, seconds, holdup)
    else:
        attempt.store.finish_swap(chunk, destination.finish_rebuild(chunk.placement))


def _supersede(attempt: Attempt) -> None:
    """An appended table loses no row. The older ones only stop counting as their keys' latest."""
    chunk, below = attempt.chunk, attempt.state["below"]
    keeps_rows = chunk.keeps_rows and not (chunk.kind is ChunkKind.SWEEP and chunk.table.key)
    if chunk.keeps_rows and not (keeps_rows or chunk.is_approved) and attempt.settings.limits.kept_rows:
        attempt.store.ask(chunk, _HIDE_KEPT_ROWS)
        return
    # In a replay, a truncate's own event says all that there is to say.
    if not keeps_rows and not (
        chunk.kind is ChunkKind.TRUNCATE and attempt.destination.policy(chunk.table.name).is_replayed
    ):
        attempt.destination.supersede(chunk.table, chunk.placement, below[0])
    attempt.store.finish_sweep(chunk, sequence_text(below))


def _settle(attempt: Attempt) -> None:
    chunk, store, rows = attempt.chunk, attempt.store, attempt.stored_rows()
    attempt.state = state = attempt.state | {"is_fenced": True}
    quiet_for = store.seconds_since_unanswered(chunk)
    seconds = rows.staleness_seconds + max(0, attempt.destination.longest_send_seconds - (quiet_for or 0))
    if quiet_for is not None and not seconds:
        _find(attempt, rows, is_last=True)
    elif chunk.kind is ChunkKind.TRUNCATE and not state.get("has_begun"):
        _find(attempt, rows, is_last=False)
    elif quiet_for is None:
        store.postpone(chunk, state, _RECHECK_SECONDS, "Its sweep waits for an earlier chunk to end.")
    else:
        holdup = f"Its sweep waits {duration(seconds)}, until queries see every earlier write."
        store.postpone(chunk, state | {"is_last": True}, seconds, holdup)


def _find(attempt: Attempt, rows: StoredRows, *, is_last: bool) -> None:
    chunk, store, below = attempt.chunk, attempt.store, sequence_text(attempt.state["below"])
    state = attempt.state | {"has_begun": True, "is_last": is_last}
    found = rows.count_stale(below)
    question = None if chunk.is_approved or not found.stale else _question(attempt, found)
    if found.stale and not question:
        results = rows.query_stale(below, whole=_keeps_values(attempt))
        store.postpone(chunk, state | {"results": results, "offset": 0})
    elif not is_last:
        store.postpone(chunk, state)
    elif question:
        store.ask(chunk, question)
    else:
        store.finish_sweep(chunk, below)


def _question(attempt: Attempt, found: StaleRows) -> Question | None:
    limits, chunk, doubts = attempt.settings.limits, attempt.chunk, []
    is_truncate = chunk.kind is ChunkKind.TRUNCATE and not attempt.state.get("is_drop")
    if not is_truncate and found.stale > max(limits.sweep_rows, limits.sweep_share * found.total):
        doubts.append("That is much of the table, so the source may not be what it should be.")
    if limits.kept_rows and found.foreign:
        doubts.append(f"Tailrace did not write {found.foreign:,} of them.")
    elif limits.kept_rows and chunk.keeps_rows:
        doubts.append("Tailrace was told to keep rows of this table, and these may be those.")
    lead = f"A sweep would delete {found.stale:,} of its {counted(found.total, 'row')}, which the source does not have."
    return Question(ApprovalKind.SWEEP, " ".join([lead, *doubts]), found.stale) if doubts else None


def _keeps_values(attempt: Attempt) -> bool:
    """A backfill cannot tell a row that is gone from one outside the filter, which not even a soft delete keeps."""
    chunk = attempt.chunk
    may_be_outside = chunk.kind is ChunkKind.SWEEP and chunk.table.filter is not None
    return attempt.destination.policy(chunk.table.name).has_soft_deletes and not may_be_outside


def _delete(attempt: Attempt) -> None:
    chunk, state, rows = attempt.chunk, dict(attempt.state), attempt.stored_rows()
    results, first = state.pop("results"), state.pop("offset")
    end = min(results[0]["rows"], first + _ROWS_AT_ONCE)
    try:
        for batch in rows.read(results[0], first, end):
            attempt.write(rows.placement, _as_deletes(attempt, batch), state["below"][0])
            failpoint(Failpoint.SWEEP_AFTER_WRITE)
    except ResultsGoneError:
        attempt.store.save_deleted(chunk, state, attempt.done, attempt.outcome())
        return
    outcome = attempt.outcome()
    if end < results[0]["rows"]:
        state |= {"results": results, "offset": end}
    elif results[1:]:
        state |= {"results": results[1:], "offset": 0}
    is_done = state["is_last"] and "results" not in state
    attempt.store.save_deleted(chunk, None if is_done else state, attempt.done, outcome)
    if is_done:
        attempt.store.finish_sweep(chunk, sequence_text(state["below"]))


def _as_deletes(attempt: Attempt, batch: ChangeBatch) -> ChangeBatch:
    count, now = len(batch), datetime.now(UTC)
    high, low, ordinal = (np.full(count, section, np.uint64) for section in attempt.state["below"][1:])
    origin = LogOrigin(high, low, ordinal, pa.repeat(pa.scalar(now, pa.timestamp("us", "UTC")), count))
    filtered = np.full(count, not _keeps_values(attempt))
    return replace(batch, ops=np.full(count, Op.DELETE, np.uint8), origin=origin, filtered=filtered)
