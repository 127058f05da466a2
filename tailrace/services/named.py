"""What all the things that users name and edit have in common."""

from difflib import get_close_matches
from typing import TypeVar

from sqlalchemy import select
from sqlalchemy.orm import Session

from tailrace.core.refusals import ConflictError, NotFoundError
from tailrace.models.database import now
from tailrace.models.tables import Revised
from tailrace.services.access import audit
from tailrace.services.documents import Difference, fields_of

Resource = TypeVar("Resource", bound=Revised)


def find(session: Session, kind: type[Resource], name: str) -> Resource | None:
    return session.scalar(select(kind).where(kind.name == name))


def get(session: Session, kind: type[Resource], name: str) -> Resource:
    if found := find(session, kind, name):
        return found
    nearest = get_close_matches(name[:100], list(session.scalars(select(kind.name).limit(1000))), n=1, cutoff=0.8)
    fix = f"Did you mean {nearest[0]}?" if nearest else f"List the {kind.noun}s."
    raise NotFoundError(f"{kind.noun.replace(' ', '_')}_not_found", f"No {kind.noun} is named {name[:100]}.", fix)


def require_free(session: Session, kind: type[Revised], name: str) -> None:
    if find(session, kind, name):
        raise ConflictError("name_taken", f"Another {kind.noun} is already named {name}.", "Choose another name.")


def add(session: Session, resource: Resource) -> Resource:
    resource.created_at = resource.updated_at = now(session)
    session.add(resource)
    session.flush()
    audit.note(session, f"Created {resource.noun} {resource.name}.")
    return resource


def revise(session: Session, resource: Revised, changed: list[Difference]) -> None:
    resource.revision += 1
    resource.updated_at = now(session)
    audit.note(session, f"Changed {resource.noun} {resource.name}: {fields_of(changed)}.")


def remove(session: Session, resource: Revised) -> None:
    session.delete(resource)
    audit.note(session, f"Deleted {resource.noun} {resource.name}.")
