"""Ids are unique in an install. What was made here shows under its own project and location, and the rest under any."""

from typing import TypeVar

from sqlalchemy import Select, select
from sqlalchemy.orm import Session, undefer

from tailrace.api.datastream.translation.names import ANYWHERE, ResourceName, is_under
from tailrace.api.datastream.translation.records import home_of
from tailrace.api.datastream.translation.scalars import timestamp_of
from tailrace.core.refusals import ConflictError, NotFoundError
from tailrace.core.schema import Json
from tailrace.models.tables import Revised, Translated
from tailrace.services import named
from tailrace.services.documents import Difference

Resource = TypeVar("Resource", bound=Translated)

NO_LOCATION = "global"


def get(session: Session, kind: type[Resource], name: ResourceName) -> Resource:
    found = named.get(session, kind, name.id)
    require_under(home_of(found.datastream), name, kind.noun)
    return found


def require_under(home: str | None, name: ResourceName, noun: str) -> None:
    if not is_under(home, name.parent):
        code, message = f"{noun.replace(' ', '_')}_not_found", f"{name.parent} has no {noun} {name.id}."
        raise NotFoundError(code, message, f"The one with that id is in {home}.")


def require_free(session: Session, kind: type[Translated], name: ResourceName) -> None:
    if found := named.find(session, kind, name.id):
        raise taken(home_of(found.datastream), name)


def taken(home: str | None, name: ResourceName) -> ConflictError:
    if home == name.parent:
        return ConflictError("name_taken", f"{name} exists already.", "Choose another id.")
    message = f"The id {name.id} is taken {f'in {home}' if home else 'on the native API'}."
    return ConflictError("name_taken", message, "Choose another: Tailrace's ids span all projects and locations.")


def all_of(kind: type[Resource]) -> Select[Resource]:
    return select(kind).options(undefer(kind.datastream))


def under(session: Session, query: Select[Resource], parent: str) -> list[Resource]:
    return [each for each in session.scalars(query) if is_under(home_of(each.datastream), parent)]


def parent_for(home: str | None, asked: str) -> str:
    return home or (f"{asked.removesuffix(ANYWHERE)}{NO_LOCATION}" if asked.endswith(f"/{ANYWHERE}") else asked)


def heading(name: ResourceName, resource: Revised) -> Json:
    times = {"createTime": timestamp_of(resource.created_at), "updateTime": timestamp_of(resource.updated_at)}
    return {"name": str(name), **times}


def note_rewriting(session: Session, resource: Revised, before: Json, after: Json) -> None:
    """For an edit of what only Google's API shows, such as labels."""
    if fields := [name for name in {**before, **after} if before.get(name) != after.get(name)]:
        named.revise(session, resource, [Difference(field=name) for name in fields])
