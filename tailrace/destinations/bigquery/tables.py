"""Makes, claims and widens tables, through the REST API. Each step is one update, since a table takes few."""

from collections.abc import Callable, Mapping, Sequence

from google.api_core import exceptions
from google.cloud import bigquery

from tailrace.core.errors import ObjectError, Problem
from tailrace.core.failpoints import Failpoint, failpoint
from tailrace.core.identity import StreamIdentity
from tailrace.core.schema import Json
from tailrace.core.sequence import next_generation
from tailrace.destinations.bigquery import creation, ownership
from tailrace.destinations.bigquery.clients import Clients
from tailrace.destinations.bigquery.errors import classified, table_missing, unavailable
from tailrace.destinations.bigquery.existing import missing_slots, problem_with, widened
from tailrace.destinations.bigquery.layout import Layout
from tailrace.destinations.bigquery.names import alias_of, full_name

_UPDATE_ATTEMPTS = 8


class Tables:
    def __init__(self, clients: Clients, stream: StreamIdentity) -> None:
        self._clients = clients
        self._stream = stream

    def find(self, placement: Json) -> bigquery.Table | None:
        with classified():
            try:
                return self._clients.rest.get_table(creation.reference(placement), **self._clients.call_options)
            except exceptions.NotFound:
                return None

    def get(self, placement: Json) -> bigquery.Table:
        if (existing := self.find(placement)) is None:
            raise table_missing(full_name(placement))
        return existing

    def problem(self, existing: bigquery.Table | None, layout: Layout) -> Problem | None:
        if mistake := layout.mistake(is_new=existing is None and layout.target.creates_table):
            return mistake
        if existing is not None:
            return ownership.taken(existing, self._stream, layout.placement) or problem_with(existing, layout)
        if layout.target.creates_table:
            return None
        message = f"{full_name(layout.placement)} does not exist, and table_policy is {layout.target.table_policy}."
        return Problem(code="destination_table_missing", message=message, fix="Create it, or change the policy.")

    def view_problem(self, placement: Json) -> Problem | None:
        existing = self.find(view := creation.view_placement(placement))
        if existing is None or (existing.table_type == "VIEW" and ownership.CREATED_LABEL in existing.labels):
            return None
        message = f"latest_view needs the name {full_name(view)}, which something else has."
        return Problem(code="destination_table_unfit", message=message, fix="Delete that, or choose another table.")

    def claim(self, layout: Layout, size_bytes: int, above: int | None) -> tuple[int, bigquery.Table]:
        placement, generation = layout.placement, next_generation(above)

        def take(existing: bigquery.Table) -> list[str]:
            nonlocal generation
            changed = [*self._widen(existing, layout), *_set_staleness(existing, layout)]
            generation = next_generation(above, ownership.last_generation(existing))
            if not ownership.is_labelled(placement):
                return changed
            existing.labels = ownership.labels(self._stream, generation)
            return [*changed, "labels"]

        created = (
            None
            if self.find(placement)
            else self.create(layout, size_bytes, ownership.labels(self._stream, generation))
        )
        table = created or self._update(placement, take)
        self._make_view(layout, table)
        return generation, table

    def next_generation(self, placement: Json, above: int) -> int:
        generation = next_generation(above)

        def relabel(existing: bigquery.Table) -> list[str]:
            nonlocal generation
            ownership.require_ours(existing, self._stream, placement)
            generation = next_generation(above, ownership.last_generation(existing))
            existing.labels = ownership.labels(self._stream, generation)
            return ["labels"] if ownership.is_labelled(placement) else []

        self._update(placement, relabel)
        return generation

    def make_ready(self, layout: Layout, note_lost: Callable[[Sequence[str]], None]) -> bigquery.Table:
        """Makes sure that the table is still ours, and puts back the columns that someone has dropped."""

        def restore(existing: bigquery.Table) -> list[str]:
            ownership.require_ours(existing, self._stream, layout.placement)
            if lost := [slot.name for slot in missing_slots(existing, layout)]:
                note_lost(lost)
            return self._widen(existing, layout)

        return self._update(layout.placement, restore)

    def alter(self, before: Layout, after: Layout) -> None:
        """A column that was dropped by hand is left for `make_ready`, which says so."""

        def change(existing: bigquery.Table) -> list[str]:
            ownership.require_ours(existing, self._stream, after.placement)
            lost = {slot.name for slot in missing_slots(existing, before)}
            changed = [*self._widen(existing, after), *_set_staleness(existing, after)]
            existing.schema = [field for field in existing.schema if field.name not in lost]
            return [*changed, *_follow_comments(existing, before, after)]

        self._make_view(after, self._update(after.placement, change))

    def supersede(self, layout: Layout, generation: int) -> None:
        def relabel(existing: bigquery.Table) -> list[str]:
            existing.labels = {ownership.CURRENT_LABEL: str(generation)}
            return ["labels"] if ownership.is_labelled(layout.placement) else []

        self._make_view(layout, self._update(layout.placement, relabel))

    def require_ours(self, placement: Json) -> None:
        ownership.require_ours(self.get(placement), self._stream, placement)

    def release(self, placement: Json) -> None:
        def unlabel(existing: bigquery.Table) -> list[str]:
            if existing.labels.get(ownership.WRITER_LABEL) != self._stream.id:
                return []
            existing.labels = {ownership.STREAM_LABEL: None, ownership.WRITER_LABEL: None}
            return ["labels"]

        for each in [placement, *([alias_of(placement)] if "alias" in placement else [])]:
            if ownership.is_labelled(each) and self.find(each) is not None:
                self._update(each, unlabel)

    def delete(self, placement: Json) -> None:
        with classified():
            rest = self._clients.rest
            rest.delete_table(creation.reference(placement), not_found_ok=True, **self._clients.call_options)

    def create(
        self,
        layout: Layout,
        size_bytes: int,
        labels: dict[str, str],
        tags: Mapping[str, bigquery.PolicyTagList] | None = None,
    ) -> bigquery.Table | None:
        """None if someone else made it first. `tags` are by folded column name."""
        if problem := self.problem(None, layout):
            raise ObjectError(problem)
        new = creation.new_table(layout, size_bytes)
        new.labels |= labels
        if tags:
            tagged = {name: {"policyTags": each.to_api_repr()} for name, each in tags.items()}
            new.schema = [field.to_api_repr() | tagged.get(field.name.casefold(), {}) for field in new.schema]
        rest, options = self._clients.rest, self._clients.call_options
        with classified():
            try:
                try:
                    return rest.create_table(new, **options)
                except exceptions.NotFound:
                    rest.create_dataset(creation.new_dataset(layout), exists_ok=True, **options)
                    return rest.create_table(new, **options)
            except exceptions.Conflict:
                return None

    def put_view(self, view: bigquery.Table) -> None:
        rest, options = self._clients.rest, self._clients.call_options
        with classified():
            if rest.create_table(view, exists_ok=True, **options).view_query != view.view_query:
                rest.update_table(view, ["view_query"], **options)

    def _make_view(self, layout: Layout, table: bigquery.Table) -> None:
        if not (layout.target.latest_view and "view" in layout.placement and layout.key):
            return
        if problem := self.view_problem(layout.placement):
            raise ObjectError(problem)
        self.put_view(creation.latest_view(layout, table))

    def _widen(self, existing: bigquery.Table, layout: Layout) -> list[str]:
        if problem := self.problem(existing, layout):
            raise ObjectError(problem)
        if (schema := widened(existing, layout)) is None:
            return []
        existing.schema = schema
        return ["schema"]

    def _update(self, placement: Json, change: Callable[[bigquery.Table], list[str]]) -> bigquery.Table:
        """`change` edits the table and names what it edited. It runs again if another update came between."""
        for _ in range(_UPDATE_ATTEMPTS):
            changed = sorted(set(change(existing := self.get(placement))))
            if changed:
                failpoint(Failpoint.BEFORE_TABLE_UPDATE)
            with classified():
                try:
                    rest, options = self._clients.rest, self._clients.call_options
                    return rest.update_table(existing, changed, **options) if changed else existing
                except exceptions.PreconditionFailed:
                    continue
        raise unavailable(f"{full_name(placement)} keeps being changed by someone else.")


def _set_staleness(existing: bigquery.Table, layout: Layout) -> list[str]:
    seconds = layout.target.max_staleness_seconds
    if seconds is None or not layout.primary_key:
        return []
    wanted = creation.interval(seconds) if seconds else None
    if existing.max_staleness == wanted:
        return []
    existing.max_staleness = wanted
    return ["max_staleness"]


def _follow_comments(existing: bigquery.Table, before: Layout, after: Layout) -> list[str]:
    """A description that someone has rewritten in BigQuery stays."""
    if after.target.table_policy == "never_alter" or not ownership.is_labelled(after.placement):
        return []
    changed = []
    if (existing.description or None) == creation.description_of(before) != creation.description_of(after):
        existing.description = creation.description_of(after)
        changed.append("description")
    old, new = (
        {slot.name.casefold(): each.description(slot.column) for slot in each.slots} for each in (before, after)
    )
    fields = [field.to_api_repr() for field in existing.schema]
    for field in fields:
        name = field["name"].casefold()
        if name in old and (field.get("description") or None) == old[name] != new.get(name):
            field["description"] = new.get(name) or ""
            changed.append("schema")
    existing.schema = fields
    return changed
