"""The tasks. Each takes its lease, hands the work to the engine, and stores how it ended."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

import structlog
from celery import Celery

from tailrace.core.errors import LeaseLostError, NeedsPersonError, Problem, TailraceError, problem_of
from tailrace.engine.backfill import BackfillSettings, backfill
from tailrace.engine.capture import capture
from tailrace.engine.roster import let_go
from tailrace.models import stream_states
from tailrace.models.database import Database, now
from tailrace.models.tables import Job
from tailrace.services.control import Control
from tailrace.services.settings import Settings
from tailrace.workers.backfill_store import BackfillStore
from tailrace.workers.jobs import JOBS
from tailrace.workers.pipeline import Pipeline
from tailrace.workers.reader_store import ReaderStore
from tailrace.workers.tenure import Tenure

logger = structlog.get_logger()


def register_tasks(app: Celery, settings: Settings) -> None:
    for name, work in {"reader": _read, "backfill": _backfill, "clean_up": _clean_up, "job": _run_job}.items():
        app.task(name=name, shared=False)(_under_lease(settings, work))


def _under_lease(settings: Settings, work: Callable[[Tenure], None]) -> Callable[[str], None]:
    def task(lease: str) -> None:
        control = Control(settings, Database(settings.database_path))
        if tenure := Tenure.begin(control, lease):
            with closing(tenure):
                try:
                    work(tenure)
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
    except Exception as error:
        problem, transient = _logged("stream failed", error), not isinstance(error, NeedsPersonError)
        with tenure.write() as session:
            stream_states.failed(session, pipeline.stream(session), pipeline.run, problem, transient=transient)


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
            capture(source, destination, store, pipeline.settings.selection())
            logger.info("reader stopped")


def _backfill(tenure: Tenure) -> None:
    with _for_stream(tenure) as pipeline, pipeline.open() as (source, destination):
        options = pipeline.settings.backfill
        settings = BackfillSettings(chunked=options.method == "incremental", chunk_rows=options.chunk_rows)
        backfill(source, destination, BackfillStore(tenure, pipeline), settings)


def _clean_up(tenure: Tenure) -> None:
    with _for_stream(tenure) as pipeline, pipeline.open() as (source, destination):
        source.clean_up()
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
    except Exception as error:
        problem = _logged("job failed", error).model_dump()
    with tenure.write() as session:
        stored = session.get_one(Job, job.id)
        stored.result, stored.error, stored.finished_at = result, problem, now(session)
