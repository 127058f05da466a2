"""The ways in which an object's copy is known to differ from its source, though it flows."""

from tailrace.core.errors import Problem
from tailrace.models.tables import StreamObject

ROWS_KEPT, HISTORY_GAP, TABLE_GONE, IN_DOUBT = "rows_kept", "history_gap", "table_gone", "rows_in_doubt"
_OUTLAST_A_BACKFILL = (ROWS_KEPT, HISTORY_GAP, IN_DOUBT, "history_as_it_was", "rows_repeated", "dead_letters_discarded")
_MOST_OF_A_KIND = 5


def add(item: StreamObject, problem: Problem) -> bool:
    """Returns whether it is news."""
    notice, before = problem.about(item.name).as_warning().model_dump(), item.notices or []
    if notice not in before:
        outdated = [each for each in before if each["code"] == problem.code][: 1 - _MOST_OF_A_KIND]
        item.notices = [*(each for each in before if each not in outdated), notice]
    return notice not in before


def remove(item: StreamObject, *codes: str) -> None:
    item.notices = [notice for notice in item.notices or () if notice["code"] not in codes] or None


def clear_for_backfill(item: StreamObject, *, is_empty: bool) -> None:
    lasting = () if is_empty else _OUTLAST_A_BACKFILL
    item.notices = [notice for notice in item.notices or () if notice["code"] in lasting] or None


def clear_for_equality(item: StreamObject) -> None:
    """A verification has shown that none of the others holds any longer."""
    clear_for_backfill(item, is_empty=False)
    if item.is_merged:
        remove(item, "dead_letters_discarded")
