"""In place of the log reader, for a stream that only backfills: starts its objects, and ends it once they are done."""

import time
from collections.abc import Callable
from contextlib import suppress

from tailrace.core.destination import Destination
from tailrace.core.outcome import Outcome
from tailrace.core.source import Source
from tailrace.core.state import StateStore
from tailrace.engine.flusher import Flusher
from tailrace.engine.interval import Interval
from tailrace.engine.repair import Repairs
from tailrace.engine.roster import Roster, Rules

_POLL_SECONDS = 0.1
_FLUSH_SECONDS = 1.0


class _StoppedError(Exception):
    pass


def copy_once(source: Source, destination: Destination, store: StateStore, rules: Rules) -> None:
    roster = Roster(source, destination, store, rules)
    repairs, flusher = Repairs(source, destination, store, roster), Flusher(destination, store, roster.stop_object)
    served, flush_interval = None, Interval(_FLUSH_SECONDS)

    def wait_until(condition: Callable[[], bool]) -> None:
        while not condition():
            if store.signals().stop:
                raise _StoppedError
            time.sleep(_POLL_SECONDS / 10)

    def flush() -> bool:
        flusher.adopt_loose()
        store.save_outcome(Outcome(flushed=flusher.flush()))
        return flusher.is_done

    with suppress(_StoppedError):
        while not (signals := store.signals()).stop:
            if signals.requests != served:
                served = signals.requests
                # With no log there is no barrier to pass first.
                switches = roster.due(roster.refresh())
                if not flush():
                    wait_until(lambda: flush_interval.passed() and flush())
                store.save_switches(switches, served)
                roster.reload()
                repairs.run_due(wait_until)
            if flush_interval.passed():
                flush()
            store.complete_if_done()
            time.sleep(_POLL_SECONDS)
