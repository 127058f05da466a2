"""Replaces a table that cannot be changed in place: TABLE__v2 is filled beside it, and then takes its name.

Writers find their table by its marker, so they go on through the exchange.
"""

from itertools import count

from tailrace.core.errors import ObjectError, Problem
from tailrace.core.failpoints import Failpoint, failpoint
from tailrace.core.schema import Json
from tailrace.destinations.sql.catalog import Description
from tailrace.destinations.sql.layout import Layout
from tailrace.destinations.sql.names import OWN_PREFIX, SEQUENCE, full_name
from tailrace.destinations.sql.tables import OLD_ROWS_SECONDS, Tables

_THEN = "Then start this object's backfill."


def protections(tables: Tables, placement: Json) -> list[str]:
    if (found := tables.named(placement, ())) is None:
        return []
    has_indexes = any(list(columns[-1:]) != [SEQUENCE] for columns in found.described.indexes)
    fold, renamed = found.described.fold, placement.get("renaming", ())
    ours = set(map(fold, [*placement["columns"].values(), *placement.get("retired", ()), *renamed]))
    has_others = any(not (name in ours or name.startswith(OWN_PREFIX)) for name in found.described.by_name())
    return ["columns of its own"] * has_others + ["indexes"] * has_indexes + tables.session.additions(found.described)


def begin(tables: Tables, layout: Layout) -> Json:
    """`layout` has the old table's name, and the new one's columns."""
    placement = layout.placement
    if mistake := layout.mistake():
        raise ObjectError(mistake)
    with tables.session.defining(placement["schema"]):
        tables.records(placement).make_tables()
        record = tables.create(layout, 0, _free_name(tables, placement, "__v"))
    return placement | {"id": record.id}


def finish(tables: Tables, placement: Json) -> str | None:
    session, schema, records = tables.session, placement["schema"], tables.records(placement)
    with session.defining(schema):
        new, record = tables.get(placement)
        if new.name != placement["table"]:
            _exchange(tables, placement, new)
        failpoint(Failpoint.REBUILD_AFTER_DROP)
        records.expire_others(record, OLD_ROWS_SECONDS)
        records.update(record.id, other_name=None)
        replaced = [each for each in records.named(record.table_name) if "__before_v" in (each.other_name or "")]
    last = max(replaced, key=lambda each: each.generation, default=None)
    return f"{schema}.{last.other_name}" if last else None


def _exchange(tables: Tables, placement: Json, new: Description) -> None:
    session, records, renames = tables.session, tables.records(placement), [(new.name, placement["table"])]
    if old := tables.named(placement, records.named(placement["table"])):
        name = full_name(placement)
        if not (old.record and old.record.is_created and old.record.stream_id == tables.stream.id):
            message = f"{name} is no longer Tailrace's own, so the rebuilt table cannot take its name."
            fix = f"Drop it, or move it away. {_THEN}"
            raise ObjectError(Problem(code="destination_table_replaced", message=message, fix=fix))
        session.copy_grants(old.described, new)
        if dependents := session.dependents(old.described):
            message = f"These would go on using the old {name} after its rebuild: {', '.join(dependents)}."
            fix = f"Drop them, and make them again once the new table has the name. {_THEN}"
            raise ObjectError(Problem(code="destination_has_dependents", message=message, fix=fix))
        aside = _free_name(tables, placement, "__before_v")
        records.update(old.record.id, other_name=aside)
        renames.insert(0, (old.described.name, aside))
    failpoint(Failpoint.REBUILD_AFTER_COPY)
    session.rows(*session.dialect.rename_tables(new.schema, renames))


def _free_name(tables: Tables, placement: Json, infix: str) -> str:
    session = tables.session
    names = (session.dialect.naming.shortened(placement["table"], f"{infix}{number}") for number in count(2))
    return next(name for name in names if not session.markers(placement["schema"], [name]))
