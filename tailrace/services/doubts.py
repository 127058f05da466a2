"""For someone who waits, rows that may have changed unlogged are verified and repaired at once."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from tailrace.models import verifications
from tailrace.models.database import Database
from tailrace.models.tables import Stream, StreamObject, Verification, VerificationCause, VerificationState
from tailrace.services.stream_settings import StreamSettings
from tailrace.services.verifications import CAN_BE_VERIFIED

_MENDED = (VerificationState.EQUAL, VerificationState.REPAIRED)


class Doubts:
    """Those that a stream has now. Each gets one verification, and what that leaves stays among its warnings."""

    def __init__(self, session: Session, stream_id: str) -> None:
        self._stream_id = stream_id
        self._in_doubt = select(StreamObject).where(
            StreamObject.stream_id == stream_id, StreamObject.doubted_under.is_not(None), CAN_BE_VERIFIED
        )
        settings = StreamSettings.model_validate(session.get_one(Stream, stream_id).settings)
        found = session.scalars(self._in_doubt) if settings.verify.in_doubt_seconds else ()
        self._generations = {item.id: item.doubted_under or 0 for item in found}
        self._most_bytes = settings.approvals.table_bytes
        self._asked: set[int] = set()

    def __bool__(self) -> bool:
        return bool(self._generations)

    def settle(self, database: Database) -> None:
        """Starts what is due, and forgets what need no longer be waited for."""
        with database.read() as session:
            due = self._due(session)
        if due:
            with database.write(self._stream_id) as session:
                for item in self._due(session):
                    verifications.start_unasked(item, VerificationCause.UNLOGGED_CHANGES, self._most_bytes, repair=True)
                    self._asked.add(item.id)

    def _due(self, session: Session) -> list[StreamObject]:
        """One that is under way may have begun too early, so it is waited out first."""
        due, left = [], {}
        for item in session.scalars(self._in_doubt):
            if (generation := self._generations.get(item.id)) is None:
                continue
            its = select(Verification.id).filter_by(object_id=item.id).limit(1)
            if session.scalar(its.where(Verification.state.in_(_MENDED), Verification.generation > generation)):
                continue
            if session.scalar(its.where(verifications.IS_UNFINISHED)):
                left[item.id] = generation
            elif item.id not in self._asked:
                left[item.id] = generation
                due.append(item)
        self._generations = left
        return due
