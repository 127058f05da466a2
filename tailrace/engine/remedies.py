"""What each kind of change calls for."""

from collections.abc import Sequence
from functools import reduce

from tailrace.core.destination import TablePolicy
from tailrace.core.errors import Problem
from tailrace.core.healing import Change, Effect, Remedy
from tailrace.core.policies import Policies
from tailrace.core.schema import TableSchema
from tailrace.core.state import Healing

_HIDING = ("mask_changed", "column_excluded", "filter_changed")
_REBUILD = "For an exact copy, rebuild this object."


def healing_for(
    changes: Sequence[Change], table: TableSchema, policies: Policies, policy: TablePolicy, *, suspends: bool = False
) -> Healing:
    remedies, notices, needs_sweep, keeps_rows = [], [], suspends, False
    for change in changes:
        remedy = Remedy(code=change.code, reason=change.message, rebuilds=change.code == "ordering_changed")
        if change.code in _HIDING and (policy.has_soft_deletes or not table.is_merged):
            fix = (
                "To be rid of it, delete the older files, and rebuild this object." if policy.is_replayed else _REBUILD
            )
            notices.append(_notice(change, "history_as_it_was", "What was written before stays as it was.", fix))
        if is_kept(change, policies):
            keeps_rows = True
            fix = "To be rid of them, start this object's backfill and approve its sweep." if table.key else _REBUILD
            notices.append(_notice(change, "rows_kept", "The destination keeps those rows.", fix))
        elif change.effect is Effect.ROWS_ADDED:
            remedies.append(remedy.model_copy(update={"scopes": (change.scope,)}))
        elif change.effect is not Effect.NONE and not (table.key or suspends):
            cause = "With no key, a backfill would repeat every row, so those that were copied stay as they were."
            notices.append(_notice(change, "rows_outdated", cause, _REBUILD))
        elif change.effect is not Effect.NONE or suspends:
            remedies.append(remedy)
            needs_sweep |= change.effect is not Effect.VALUES_CHANGED or _decides_rows(table, change.column)
            if (suspends or change.effect is Effect.CHANGES_MISSED) and not table.is_merged:
                fix = "The backfill brings the rows as they are now."
                notices.append(_notice(change, "history_gap", "Its history may lack changes.", fix))
    remedy_for_all = reduce(Remedy.joined, remedies) if remedies else None
    return Healing(changes, remedy_for_all, needs_sweep, suspends, notices, keeps_rows)


def is_kept(change: Change, policies: Policies) -> bool:
    if change.effect is Effect.ROWS_DROPPED:
        return policies.on_drop == "keep_rows"
    return change.effect is Effect.ROWS_TRUNCATED and policies.on_truncate == "ignore"


def _decides_rows(table: TableSchema, number: int | None) -> bool:
    """Whether new values in this column can leave rows behind that the source no longer has."""
    name = table.names_by_number.get(number) if number is not None else None
    return name in table.key or (bool(table.filter) and (name is None or name in table.filtered_columns))


def _notice(change: Change, code: str, consequence: str, fix: str) -> Problem:
    return Problem(code=code, message=f"{change.message} {consequence}", fix=fix)
