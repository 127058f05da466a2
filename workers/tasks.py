"""The tasks. Each takes its lease, hands the work to the engine, and stores how it ended."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

import structlog
from celery import Celery
from sqlalchemy.orm import Session

from tailrace.core.errors import (
    ControlUnavailableError,
    GapError,
    LeaseLostError,
    NeedsPersonError,
    Problem,
    TailraceError,
    problem_of,
)
from tailrace.core.recovery import RecoverOptions
from tailrace.engine.attempt import BackfillSettings
from tailrace.engine.backfill import backfill
from tailrace.engine.capture import capture
from tailrace.engine.flusher import flush_loose
from tailrace.engine.one_off import copy_once
from tailrace.engine.recovery import measure_retention
from tailrace.engine.roster import let_go
from tailrace.models import recoveries, stream_states
from tailrace.models.database import Database, now
from tailrace.models.tables import Job, StoredCheckpoint
from tailrace.services.control import Control
from tailrace.services.settings import Settings
from tailrace.workers.backfill_store import BackfillStore
from tailrace.workers.jobs import JOBS
from tailrace.workers.pipeline import Pipeline
from tailrace.workers.reader_store import ReaderStore
from tailrace.workers.tenure import Tenure

logger = structlog.get_logger()

_PROBE_PAUSE_SECONDS = 600


def register_tasks(app: Celery, settings: Settings, database: Database, worker_id: str) -> None:
    """The database must be closed whenever a task is forked, so that each makes its own connections."""
    tasks = {"reader": _read, "backfill": _backfill, "clean_up": _clean_up, "probe": _probe, "job": _run_job}
    for name, work in tasks.items():
        app.task(name=name, shared=False)(_under_lease(settings, database, worker_id, work))


def _under_lease(
    settings: Settings, database: Database, worker_id: str, work: Callable[[Tenure], None]
) -> Callable[[str], None]:
    def task(lease: str) -> None:
        try:
            with closing(database):
                if tenure := Tenure.begin(Control(settings, database), lease, worker_id):
                    with closing(tenure):
                        work(tenure)
        except ControlUnavailableError as error:
            logger.warning("stopped, since the control database is away", lease=lease, cause=str(error))
        except LeaseLostError:
            logger.warning("stopped, having lost the lease", lease=lease)

    return task


@contextmanager
def _for_stream(tenure: Tenure) -> Iterator[Pipeline]:
    pipeline = Pipeline(tenure.control, tenure.grant.subject_id)
    structlog.contextvars.bind_contextvars(stream=pipeline.identity.name)
    try:
        yield pipeline
    except LeaseLostError:
        raise
    except GapError as gap:
        _logged("the log has a gap", gap)
        with tenure.write() as session:
            _meet_gap(session, pipeline, gap)
    except Exception as error:
        problem, transient = _logged("stream failed", error), not isinstance(error, NeedsPersonError)
        with tenure.write() as session:
            stream_states.failed(session, pipeline.stream(session), pipeline.run, problem, transient=transient)


def _meet_gap(session: Session, pipeline: Pipeline, gap: GapError) -> None:
    stream = pipeline.stream(session)
    is_automatic = pipeline.settings.recovery.auto and not gap.is_other_server and stream.checkpoint is not None
    if stream.checkpoint and (gap.is_lasting or is_automatic):
        recoveries.remember(stream, gap)
    if not is_automatic:
        stream_states.failed(session, stream, pipeline.run, gap.problem, transient=False)
    elif stream.run == pipeline.run and stream.state in stream_states.ACTIVE:
        recoveries.request(stream, RecoverOptions(), is_automatic=True)


def _logged(event: str, error: Exception) -> Problem:
    problem = problem_of(error)
    logger.warning(event, code=problem.code, cause=problem.message, exc_info=not isinstance(error, TailraceError))
    return problem


def _read(tenure: Tenure) -> None:
    with _for_stream(tenure) as pipeline, pipeline.open() as (source, destination):
        store = ReaderStore(tenure, pipeline)
        if pipeline.state in stream_states.AT_REST:
            let_go(source, destination, store)
        elif not store.signals().stop:
            logger.info("reader started")
            if pipeline.settings.backfill.only:
                copy_once(source, destination, store, pipeline.rules)
            else:
                capture(source, destination, store, pipeline.rules, pipeline.start.position)
            logger.info("reader stopped")


def _backfill(tenure: Tenure) -> None:
    with _for_stream(tenure) as pipeline:
        options, store = pipeline.settings.backfill, BackfillStore(tenure, pipeline)
        settings = BackfillSettings(
            chunked=options.method == "incremental",
            chunk_rows=options.paced_chunk_rows,
            follows_log=not options.only,
            limits=pipeline.settings.approvals,
        )
        try:
            with pipeline.open() as (source, destination):
                backfill(source, destination, store, settings)
        except (LeaseLostError, NeedsPersonError):
            raise
        except Exception as error:
            # The reader may be well, so it is the chunk that backs off, and its object that says why.
            problem = _logged("a backfill task failed", error)
            if chunk := store.claim():
                store.retry_later(chunk, problem)


def _probe(tenure: Tenure) -> None:
    """Measures the log that is kept for a stream whose reader is not there to do it."""
    pipeline = Pipeline(tenure.control, tenure.grant.subject_id)
    try:
        with pipeline.open_source() as source:
            measure_retention(source, ReaderStore(tenure, pipeline), pipeline.settings.recovery.max_retained_log_bytes)
    except LeaseLostError:
        raise
    except GapError as gap:
        with tenure.write() as session:
            recoveries.remember(pipeline.stream(session), gap)
    except Exception as error:
        structlog.contextvars.bind_contextvars(stream=pipeline.identity.name)
        problem = _logged("the retained log cannot be measured", error)
        # A wrong password, tried over and over, can lock the account.
        pause = _PROBE_PAUSE_SECONDS if isinstance(error, NeedsPersonError) else 0
        with tenure.write() as session:
            stored = session.get_one(StoredCheckpoint, pipeline.identity.id)
            stored.log_probed_at, stored.log_error = now(session) + pause, problem.model_dump()


def _clean_up(tenure: Tenure) -> None:
    with _for_stream(tenure) as pipeline, pipeline.open_source() as source:
        source.clean_up((store := ReaderStore(tenure, pipeline)).position())
        with pipeline.open_destination(source) as destination:
            flush_loose(destination, store, lambda *_: None)
            for known in pipeline.objects().values():
                if known.placement:
                    destination.release(known.placement)
        with tenure.write() as session:
            session.delete(pipeline.stream(session))
        logger.info("stream deleted")


def _run_job(tenure: Tenure) -> None:
    with tenure.control.database.read() as session:
        job = session.get(Job, tenure.grant.subject_id)
    if job is None:
        return
    result = problem = None
    try:
        result = JOBS[job.kind](tenure.control, job.arguments).model_dump(mode="json")
    except LeaseLostError:
        raise
    except Exception as error:
        problem = _logged("job failed", error).model_dump()
    with tenure.write() as session:
        stored = session.get_one(Job, job.id)
        stored.result, stored.error, stored.finished_at = result, problem, now(session)
