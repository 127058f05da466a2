"""Creating, updating and deleting connection profiles."""

import json

from tailrace.api.datastream import homes, pools, profile_views
from tailrace.api.datastream.orders import NOTHING, Check, Desk, Effect, Order, typed
from tailrace.api.datastream.translation import profiles, records
from tailrace.api.datastream.translation.connectors import KINDS
from tailrace.api.datastream.translation.masks import masked
from tailrace.api.datastream.translation.names import ResourceName, parse_name
from tailrace.api.datastream.translation.objections import invalid
from tailrace.api.datastream.translation.profiles import PROFILE
from tailrace.api.datastream.translation.wording import in_googles_words
from tailrace.core.refusals import NotFoundError
from tailrace.core.schema import Json
from tailrace.models.tables import Connection, JobKind
from tailrace.services import connections
from tailrace.services.documents import merge_patch


def create(desk: Desk, order: Order) -> Effect:
    homes.require_free(desk.session, Connection, order.name)
    connection = add(desk, order.name, order.body)
    _keep(desk, connection, order.name.parent, order.body)
    return _effect(desk, order, connection, is_checked=True)


def add(desk: Desk, name: ResourceName, profile: Json) -> Connection:
    if (kind := profiles.kind_of(profile)) is None:
        choices = ", ".join(kind.profile_field for kind in KINDS.values())
        raise invalid("connectionProfile", "has no profile.", f"Give one of {choices}.")
    with in_googles_words(profiles.field_names(kind)):
        desk.editor.create(name.id, kind.type, merge_patch({}, _settings(desk, name, profile)))
    return connections.get(desk.session, name.id)


def update(desk: Desk, order: Order) -> Effect:
    connection, editor = homes.get(desk.session, Connection, order.name), desk.editor
    editor.require_role_for(editor.config_of(connection))
    before = PROFILE.without("output", profile_views.document_of(connection, desk.control.vault))
    after = masked(PROFILE, before, order.body, order.mask)
    if (kind := profiles.kind_of(before)) is not (wanted := profiles.kind_of(after)):
        field = (wanted or kind).profile_field  # type: ignore[union-attr]
        raise invalid(field, "a profile's kind cannot be changed.", "Leave it as it is, or create another profile.")
    settings = _settings(desk, order.name, after)
    patch = records.patch_between(profiles.connection_of(before, desk.scene(order.name)), settings)
    # After a change of host a named secret must be given again, as any other, even if it is the same.
    if patch and "secretManagerStored" in json.dumps(masked(PROFILE, {}, order.body, order.mask)):
        patch |= {name: value for name, value in settings.items() if name.endswith("_from")}
    with in_googles_words(profiles.field_names(kind)):
        changed = editor.patch(connection, patch)
    if not changed:
        homes.note_rewriting(desk.session, connection, before, PROFILE.without("input", after))
    _keep(desk, connection, records.home_of(connection.datastream), after)
    return _effect(desk, order, connection, is_checked=bool(changed) or order.validate_only)


def delete(desk: Desk, order: Order) -> Effect:
    desk.editor.delete(homes.get(desk.session, Connection, order.name))
    return Effect(NOTHING)


def draft_of(connection: Connection) -> Json:
    """For a job on a connection that is not stored as such. Its secrets stay sealed."""
    return {"draft": {name: getattr(connection, name) for name in ("name", "type", "config", "encrypted_secrets")}}


def _settings(desk: Desk, name: ResourceName, profile: Json) -> Json:
    settings = profiles.connection_of(profile, scene := desk.scene(name))
    scene.objections.raise_any()
    if pool := parse_name(profile.get(profiles.PRIVATE, {}).get("privateConnection", "")):
        try:
            pools.stored(desk.session, pool)
        except NotFoundError as error:
            raise invalid(f"{profiles.PRIVATE}.privateConnection", error.problem.message, error.problem.fix) from None
    return settings


def _keep(desk: Desk, connection: Connection, home: str | None, written: Json) -> None:
    derived = profile_views.derived_from(connection, desk.control.vault)
    connection.datastream = records.record_of(PROFILE, home, written, derived)


def _effect(desk: Desk, order: Order, connection: Connection, *, is_checked: bool) -> Effect:
    view = profile_views.view_of(desk.session, connection, desk.control.vault, order.name.parent)
    check = Check(JobKind.TEST, draft_of(connection), connection.pools) if is_checked else None
    return Effect(typed("ConnectionProfile", view), check)
