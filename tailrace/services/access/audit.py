"""The audit log. An entry is stored in the transaction that it describes, and holds no value of any field."""

from dataclasses import dataclass

from sqlalchemy.orm import Session

from tailrace.models.database import now
from tailrace.models.tables import AuditEntry, Outcome
from tailrace.services.access.actors import Actor

_NOTES = "audit notes"
_LONGEST_PATH = 500


@dataclass(frozen=True)
class Deed:
    action: str
    path: str | None = None
    address: str | None = None
    actor: Actor | None = None


def note(session: Session, detail: str) -> None:
    session.info.setdefault(_NOTES, []).append(detail)


def record(session: Session, deed: Deed, outcome: Outcome = Outcome.DONE) -> None:
    actor = deed.actor
    session.add(
        AuditEntry(
            at=now(session),
            actor=actor.name if actor else None,
            token=actor.token_name if actor else None,
            address=deed.address,
            action=deed.action,
            path=deed.path and deed.path[:_LONGEST_PATH],
            outcome=outcome,
            details=session.info.pop(_NOTES, []),
        )
    )
