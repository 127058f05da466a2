"""In place of the log reader, for a stream that only backfills: starts its objects, and ends it once they are done."""

import time

from tailrace.core.destination import Destination
from tailrace.core.selection import Selection
from tailrace.core.source import Source
from tailrace.core.state import StateStore
from tailrace.engine.roster import Roster

_POLL_SECONDS = 0.1


def copy_once(source: Source, destination: Destination, store: StateStore, selection: Selection) -> None:
    roster = Roster(source, destination, store, selection, follows_log=False)
    served = None
    while not (signals := store.signals()).stop:
        if signals.requests != served:
            served = signals.requests
            # With no log there is no barrier to pass first.
            store.save_switches(roster.due(roster.refresh()), served)
        store.complete_if_done()
        time.sleep(_POLL_SECONDS)
