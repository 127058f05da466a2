"""Compares an object with its source while writes go on.

It begins with a switch and a fence, from which on the reader notes every key that the log changes. A key that it does
not note has stood still, so its row must be the same on both sides, whenever each was read. Each later stage begins
only after a barrier, so lag is never taken for drift.

1. `source` and `destination` read ranges, and store digests. The destination is scanned by one query.
2. `compare` finds the digests that one side lacks.
3. `locate` reads the ranges that hold those again, for their keys.
4. `recheck` compares those rows column by column, and `conclude` leaves out the keys that have changed meanwhile.
5. `repair` mends them if it is asked to, and they are checked once more.
"""

from collections.abc import Callable, Iterator
from contextlib import closing
from math import ceil

import numpy as np

from tailrace.core.batch import ChangeBatch
from tailrace.core.destination import StoredRows
from tailrace.core.failpoints import Failpoint, failpoint
from tailrace.core.phrases import duration
from tailrace.core.schema import Json
from tailrace.core.verification import MOST_DIFFERENCES, Digests, Findings, Side, Suspect
from tailrace.engine.attempt import Attempt
from tailrace.engine.verify import digests
from tailrace.engine.verify.suspects import conclude, recheck, repair, suspects_in
from tailrace.engine.verify.touched import stored_keys

_ROWS_PER_PARTITION = 500_000
_MOST_PARTITIONS = 256
_LARGEST_RANGE = 250_000


def verify(attempt: Attempt) -> None:
    if (findings := _STEPS[attempt.state["step"]](attempt)) is not None:
        outcome = attempt.outcome()
        attempt.store.finish_step(attempt.chunk, findings, attempt.done, outcome)


def _begin(attempt: Attempt) -> None:
    plan = attempt.source.plan_backfill(attempt.chunk.table, chunked=False)
    rows = max(plan.estimated_rows, attempt.stored_rows().estimated_rows, 1)
    partitions = min(_MOST_PARTITIONS, ceil(rows / _ROWS_PER_PARTITION))
    attempt.store.begin_verification(attempt.chunk, partitions, {"step": "plan"})


def _plan(attempt: Attempt) -> Findings | None:
    if not attempt.pass_fence():
        return None
    plan = attempt.source.plan_backfill(attempt.chunk.table, chunked=True)
    ranges = [] if plan.bounds is None else [{"step": "source", "splits": True, "bounds": plan.bounds}]
    partitions = range(attempt.store.verification(attempt.chunk).watch.partitions)
    return Findings(
        counts={"estimated_rows": plan.estimated_rows},
        steps=[{"step": "settle", "then": "query"}, *ranges],
        later_steps=[{"step": "compare", "partition": number} for number in partitions],
    )


def _settle(attempt: Attempt) -> None:
    seconds = attempt.destination.staleness_seconds(attempt.chunk.placement)
    holdup = f"Waiting {duration(seconds)}, until queries see every earlier write." if seconds else None
    attempt.store.postpone(attempt.chunk, {"step": attempt.state["then"]}, seconds, holdup)


def _query(attempt: Attempt) -> Findings:
    results = [each for each in attempt.stored_rows().query_current() if each["rows"]]
    ranges = [{"result": each, "first": 0, "end": each["rows"]} for each in results]
    return Findings(steps=[{"step": "destination", "splits": True, **each} for each in ranges])


def _source(attempt: Attempt) -> Findings:
    chunk, state, rows = attempt.chunk, attempt.state, attempt.stored_rows()
    attempt.begin_reading()
    if not chunk.is_split:
        bounds, rest = attempt.source.split_chunk(chunk.table, state["bounds"], _range_rows(attempt))
        attempt.store.save_split(chunk, state := state | {"bounds": bounds}, rest and state | {"bounds": rest})
    attempt.wait_for_allowance()
    failpoint(Failpoint.VERIFY_BEFORE_READ)
    with closing(attempt.read(chunk.table, state["bounds"])) as batches:
        return _digested(attempt, Side.SOURCE, map(rows.as_stored, filter(len, map(attempt.mappers.apply, batches))))


def _destination(attempt: Attempt) -> Findings:
    state = attempt.state
    if not attempt.chunk.is_split:
        cut = min(state["end"], state["first"] + _range_rows(attempt))
        rest = state | {"first": cut} if cut < state["end"] else None
        attempt.store.save_split(attempt.chunk, state := state | {"end": cut}, rest)
    return _digested(
        attempt, Side.DESTINATION, attempt.stored_rows().read(state["result"], state["first"], state["end"])
    )


def _range_rows(attempt: Attempt) -> int:
    return min(attempt.settings.chunk_rows, _LARGEST_RANGE)


def _digested(attempt: Attempt, side: Side, batches: Iterator[ChangeBatch]) -> Findings:
    facts, runs = attempt.store.verification(attempt.chunk), []
    for batch in batches:
        runs.append(digests.digests_of(batch, facts.generation))
        attempt.keep_house()
    found = list(digests.partitioned(facts.watch, side, runs, attempt.chunk.id))
    return Findings(counts={f"{side}_rows": sum(map(len, runs))}, digests=found)


def _compare(attempt: Attempt) -> Findings:
    chunk, store, partition = attempt.chunk, attempt.store, attempt.state["partition"]
    (ours, our_chunks), (theirs, their_chunks), (touched, _) = (
        digests.loaded(store.digests(chunk, side, partition)) for side in (Side.SOURCE, Side.DESTINATION, Side.TOUCHED)
    )
    only_ours, only_theirs = ~np.isin(ours, theirs), ~np.isin(theirs, ours)
    keys = digests.prefixes(np.concatenate([ours[only_ours], theirs[only_theirs]]))
    origins = np.concatenate([our_chunks[only_ours], their_chunks[only_theirs]])
    changing = np.intersect1d(keys, digests.prefixes(touched))
    in_source, in_copy = (np.setdiff1d(part, changing) for part in np.split(keys, [np.count_nonzero(only_ours)]))
    extra, facts = np.setdiff1d(in_copy, in_source), store.verification(chunk)
    suspects = in_source if facts.keeps_rows else np.union1d(in_source, in_copy)
    chosen = np.isin(keys, suspects[: max(0, MOST_DIFFERENCES - facts.suspects)])
    runs = [
        Digests(facts.watch.id, Side.SUSPECTS, partition, digests.stored(keys[chosen & (origins == origin)]), origin)
        for origin in np.unique(origins[chosen]).tolist()
    ]
    counts = {
        "changing_rows": len(changing),
        "suspects": len(suspects),
        "missing": len(np.setdiff1d(in_source, in_copy)),
        "different": len(in_copy) - len(extra),
        "kept_rows" if facts.keeps_rows else "extra": len(extra),
    }
    return Findings(counts, runs, later_steps=[] if partition else [{"step": "gather"}])


def _gather(attempt: Attempt) -> Findings | None:
    ranges = attempt.store.states_of(
        sorted({run.chunk or 0 for run in attempt.store.digests(attempt.chunk, Side.SUSPECTS)})
    )
    if not ranges:
        conclude(attempt)
        return None
    steps = [state | {"step": "locate", "splits": False, "range": number} for number, state in ranges.items()]
    return Findings(steps=steps, later_steps=[{"step": "recheck"}])


def _locate(attempt: Attempt) -> Findings:
    state, rows = attempt.state, attempt.stored_rows()
    wanted, _ = digests.loaded(attempt.store.digests(attempt.chunk, Side.SUSPECTS, origin=state["range"]))
    found: list[Suspect] = []
    for stored, raw in _keys_of_range(attempt, rows, state):
        places = np.flatnonzero(np.isin(digests.prefixes(digests.key_hashes(stored)), wanted))
        found += suspects_in(stored.take(places), raw and raw.take(places))
        attempt.keep_house()
    return Findings(suspects=found)


def _keys_of_range(attempt: Attempt, rows: StoredRows, state: Json) -> Iterator[tuple[ChangeBatch, ChangeBatch | None]]:
    """As they are stored, and as the source has them."""
    if "result" in state:
        yield from ((batch, None) for batch in rows.read(state["result"], state["first"], state["end"]))
        return
    table = attempt.chunk.table
    attempt.begin_reading()
    attempt.wait_for_allowance()
    with closing(attempt.read(table.model_copy(update={"columns": table.key_columns}), state["bounds"])) as batches:
        for batch in batches:
            keys = ChangeBatch(table, batch.columns, batch.ops, batch.origin)
            yield stored_keys(rows, attempt.mappers, keys), keys


_STEPS: dict[str, Callable[[Attempt], Findings | None]] = {
    "begin": _begin,
    "plan": _plan,
    "settle": _settle,
    "query": _query,
    "source": _source,
    "destination": _destination,
    "compare": _compare,
    "gather": _gather,
    "locate": _locate,
    "recheck": recheck,
    "conclude": conclude,
    "repair": repair,
}
