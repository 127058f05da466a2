"""What an edit of a started stream may do to its objects."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from tailrace.core.errors import Problem
from tailrace.core.mapping import TableMapping
from tailrace.core.refusals import ConflictError
from tailrace.core.schema import TableSchema
from tailrace.core.selection import Selection
from tailrace.models import object_states
from tailrace.models.tables import Stream, StreamObject
from tailrace.services import targets
from tailrace.services.stream_settings import StreamSettings, TableOptions

_START_AFRESH = "Remove the object, delete its destination table, and add it again with the new settings."


def reselect(session: Session, stream: Stream, new: StreamSettings) -> None:
    old, selection = StreamSettings.model_validate(stream.settings), new.selection()
    items = session.scalars(select(StreamObject).where(StreamObject.stream_id == stream.id)).all()
    copied = [item.name for item in items if item.generation is not None and not item.deselected]
    if copied and not any(map(Selection(new.include).has_object, copied)):
        message = f"include selects none of the tables that the stream copies, such as {copied[0]}."
        fix = "Check its spelling. If they are all to go, first put them in `exclude`."
        raise ConflictError("would_remove_every_object", message, fix)
    plain = TableOptions()
    for item in items:
        # For good: a table that is added again comes back as a new object.
        item.deselected |= not selection.has_object(item.name)
        before, after = old.tables.get(item.name, plain), new.tables.get(item.name, plain)
        if before == after or item.generation is None or item.deselected:
            continue
        was = targets.of_table(stream.destination, old.target, item.name, before.target)
        will_be = targets.of_table(stream.destination, new.target, item.name, after.target)
        for field in was.fixed_once_started:
            if getattr(was, field) != getattr(will_be, field):
                message = f"target.{field} of {item.name} cannot be changed, because its table was made with it."
                raise _refusal("field_is_fixed", message, _START_AFRESH, item, f"target.{field}")
        if item.flowing and not object_states.holds_stream(stream, item):
            _refuse_slips(item, before, after)


def _refusal(code: str, message: str, fix: str, item: StreamObject, field: str) -> ConflictError:
    cause = Problem(code=code, message=message, fix=fix, object=item.name, field=f"tables.{item.name}.{field}")
    return ConflictError(code, message, fix, [cause])


def _refuse_slips(item: StreamObject, before: TableMapping, after: TableMapping) -> None:
    """They would park the table, or copy a private column. Columns that are yet to come can be given any settings."""
    present = set(TableSchema.model_validate(item.definition).names_by_number.values())
    named = {
        "filter": after.filtered_columns - before.filtered_columns,
        "key": set(after.source_key) - set(before.source_key),
        "exclude_columns": set(after.exclude_columns) - set(before.exclude_columns),
        "include_columns": set(after.include_columns or ()) - set(before.include_columns or ()),
        "columns": after.columns.keys() - before.columns.keys(),
    }
    for field, names in named.items():
        for name in sorted(names - present):
            if field in ("filter", "key") or name.casefold() in map(str.casefold, present):
                message = f"{field} names {name}, which {item.name} does not have."
                raise _refusal("unknown_column", message, "Correct the name; case matters.", item, field)
