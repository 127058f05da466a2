from collections.abc import Generator, Sequence
from contextlib import closing

from tailrace.core.batch import ChangeBatch
from tailrace.core.schema import Column
from tailrace.core.source import Source


def durably(source: Source, batches: Generator[ChangeBatch, None, None]) -> Generator[ChangeBatch, None, None]:
    """Passes on one snapshot's rows, once a crash of the source can no longer undo what that snapshot saw."""
    with closing(batches):
        first = next(batches, None)
        # Even with no rows: their absence may be an unflushed delete.
        source.barrier()
        if first is not None:
            yield first
            yield from batches


def current_rows(source: Source, changes: ChangeBatch, columns: Sequence[Column]) -> Generator[ChangeBatch, None, None]:
    if not changes.table.is_gone:
        yield from durably(source, source.look_up(changes, columns))
