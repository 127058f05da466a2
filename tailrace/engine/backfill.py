"""A backfill task: claims a stream's chunks, of every kind, one after another, until none is left."""

import time

import structlog

from tailrace.core.chunks import ChunkKind, ChunkStore
from tailrace.core.destination import TABLE_DELETED, Destination, ResultsGoneError
from tailrace.core.errors import (
    LeaseLostError,
    NeedsPersonError,
    ObjectError,
    RowError,
    RowsMovedError,
    SchemaMovedError,
    TailraceError,
    problem_of,
)
from tailrace.core.source import Source
from tailrace.engine.attempt import POLL_SECONDS, Attempt, BackfillSettings, InterruptionError
from tailrace.engine.copy import copy
from tailrace.engine.mapping.mapper import Mappers
from tailrace.engine.sweep import swap, sweep
from tailrace.engine.verify.steps import verify

logger = structlog.get_logger()

_WORK = {
    ChunkKind.COPY: copy,
    ChunkKind.SWEEP: sweep,
    ChunkKind.TRUNCATE: sweep,
    ChunkKind.SWAP: swap,
    ChunkKind.VERIFY: verify,
}


def backfill(source: Source, destination: Destination, store: ChunkStore, settings: BackfillSettings) -> None:
    writer, mappers = destination.writer(store), Mappers(destination.mask_key)
    try:
        while not store.stopping():
            chunk = store.claim()
            if chunk is None:
                if not store.more_expected():
                    return
                time.sleep(POLL_SECONDS)
            elif not _succeeds(Attempt(source, destination, writer, mappers, store, settings, chunk)):
                # Drops what the failed attempt still had in flight.
                writer.close()
                writer = destination.writer(store)
    finally:
        writer.close()


def _succeeds(attempt: Attempt) -> bool:
    store, chunk = attempt.store, attempt.chunk
    try:
        _WORK[chunk.kind](attempt)
    except LeaseLostError:
        raise
    except InterruptionError:
        store.put_back(chunk)
    except (RowsMovedError, ResultsGoneError):
        store.start_over(chunk)
    except RowError as error:
        store.fail(chunk, error.problem.then("Start this object's backfill."), resumable=True)
    except (SchemaMovedError, NeedsPersonError) as error:
        is_for_reader = isinstance(error, SchemaMovedError) or error.problem.code == TABLE_DELETED
        if is_for_reader and attempt.settings.follows_log:
            store.await_catalog(chunk, error.problem)
        elif isinstance(error, SchemaMovedError):
            store.fail(chunk, error.problem.model_copy(update={"fix": "Start its backfill again."}), resumable=False)
        else:
            store.fail(
                chunk, error.problem, resumable=chunk.kind is ChunkKind.SWAP or not isinstance(error, ObjectError)
            )
    except Exception as error:
        problem = problem_of(error)
        unexpected = not isinstance(error, TailraceError)
        logger.warning("chunk failed", object=chunk.table.name, error=problem.message, exc_info=unexpected)
        store.retry_later(chunk, problem)
    else:
        return True
    return False
