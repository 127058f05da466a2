"""The engine's StateStore, on the control database."""

from collections.abc import Collection, Sequence

import structlog
from sqlalchemy import select, update
from sqlalchemy.orm import Session

from tailrace.core.errors import Problem
from tailrace.core.position import Position
from tailrace.core.schema import Json, TableSchema
from tailrace.core.state import Checkpoint, Finding, Signals, StoredObject
from tailrace.models import object_states, stream_states
from tailrace.models.database import now
from tailrace.models.tables import BackfillState, StoredCheckpoint, StreamObject
from tailrace.workers.pipeline import Pipeline
from tailrace.workers.tenure import Tenure

logger = structlog.get_logger()


class ReaderStore:
    def __init__(self, tenure: Tenure, pipeline: Pipeline) -> None:
        self._tenure = tenure
        self._pipeline = pipeline
        self._stream_id = pipeline.identity.id
        self._of_stream = select(StreamObject).where(StreamObject.stream_id == self._stream_id)

    def check_lease(self) -> None:
        self._tenure.check()

    def signals(self) -> Signals:
        self._tenure.check()
        return Signals(*self._pipeline.signals())

    def position(self) -> Position | None:
        with self._tenure.control.database.read() as session:
            stored = session.get(StoredCheckpoint, self._stream_id)
            return None if stored is None else Position.model_validate(stored.position)

    def objects(self) -> dict[str, StoredObject]:
        return self._pipeline.objects()

    def save_findings(self, findings: Sequence[Finding]) -> None:
        settings = self._pipeline.settings
        with self._tenure.write() as session:
            known = {item.name: item for item in session.scalars(self._of_stream)}
            is_current = self._pipeline.stream(session).run == self._pipeline.run
            for finding in findings:
                item = known.get(finding.name)
                if item is None and not is_current:
                    continue
                if is_new := item is None:
                    item = StreamObject(
                        stream_id=self._stream_id, name=finding.name, backfill_state=BackfillState.NOT_STARTED
                    )
                    session.add(item)
                assert item is not None
                object_states.note_finding(item, finding, is_new=is_new, auto_backfill=settings.backfill.auto)

    def remove_objects(self, names: Collection[str]) -> None:
        with self._tenure.write() as session:
            for name in names:
                session.delete(self._object(session, name))

    def save_schema(self, table: TableSchema, placement: Json) -> None:
        with self._tenure.write() as session:
            item = self._object(session, table.name)
            item.definition, item.placement = table.model_dump(mode="json"), placement

    def park(self, name: str, problem: Problem) -> None:
        logger.warning("object parked", object=name, code=problem.code, cause=problem.message)
        with self._tenure.write() as session:
            object_states.park(session, self._object(session, name), problem)

    def refuse_backfill(self, name: str, problem: Problem) -> None:
        logger.warning("object cannot start", object=name, code=problem.code, cause=problem.message)
        with self._tenure.write() as session:
            object_states.refuse_backfill(self._object(session, name), problem)

    def save_checkpoint(self, checkpoint: Checkpoint) -> None:
        with self._tenure.write() as session:
            stream = self._pipeline.stream(session)
            stored = session.get(StoredCheckpoint, stream.id) or StoredCheckpoint(stream_id=stream.id)
            stored.position, stored.saved_at = checkpoint.position.model_dump(mode="json"), now(session)
            if checkpoint.source_time is not None:
                stored.source_time = checkpoint.source_time.timestamp()
            if checkpoint.retained_log_bytes is not None:
                stored.retained_log_bytes = checkpoint.retained_log_bytes
            session.add(stored)
            for name, tally in checkpoint.tallies.items():
                session.execute(
                    update(StreamObject)
                    .where(StreamObject.stream_id == stream.id, StreamObject.name == name)
                    .values(
                        changes=StreamObject.changes + tally.changes,
                        unconverted_values=StreamObject.unconverted_values + tally.unconverted_values,
                        last_change_at=now(session),
                    )
                )
            for switch in checkpoint.switches:
                object_states.switch(session, stream, self._object(session, switch.table.name), switch)
            stream_states.reading(stream, self._pipeline.run)
            # A reader of an earlier run does not know the tables that the stream has now.
            if checkpoint.requests_served is not None and stream.run == self._pipeline.run:
                stream_states.passed_barrier(stream, checkpoint.requests_served)

    def save_holdup(self, holdup: str | None) -> None:
        with self._tenure.write() as session:
            self._pipeline.stream(session).holdup = holdup

    def _object(self, session: Session, name: str) -> StreamObject:
        return session.scalars(self._of_stream.where(StreamObject.name == name)).one()
