"""A stream's trees of included and excluded objects, as patterns and excluded columns."""

from dataclasses import dataclass, field

from tailrace.api.datastream.translation.kinds import SourceKind
from tailrace.api.datastream.translation.objections import Objections
from tailrace.api.datastream.translation.trees import Branch
from tailrace.core.schema import Json, object_name
from tailrace.core.selection import TablePattern

EVERYTHING = ["*.*"]


@dataclass
class Chosen:
    include: list[str] = field(default_factory=list)
    exclude: list[str] = field(default_factory=list)
    excluded_columns: dict[str, list[str]] = field(default_factory=dict)
    """By object name."""


def chosen_by(config: Json, source: SourceKind, objections: Objections) -> Chosen:
    """A table whose choice of columns cannot be honoured is excluded, so that no private column is ever copied."""
    path, tree, chosen = f"sourceConfig.{source.config_field}", source.tree, Chosen()

    def withhold(branch: Branch, cause: str, fix: str) -> None:
        objections.unsupported(f"{branch.path}.{tree.columns}", cause, fix, withheld=branch.pattern)
        chosen.exclude.append(branch.pattern)

    for branch in tree.branches(config.get("includeObjects", {}), objections, f"{path}.includeObjects"):
        chosen.include.append(branch.pattern)
        if branch.columns:
            cause = f"Tailrace chooses the columns of {branch.pattern} only by those to leave out."
            withhold(branch, cause, "List those in excludeObjects.")
    for branch in tree.branches(config.get("excludeObjects", {}), objections, f"{path}.excludeObjects"):
        literal = TablePattern(branch.pattern).literal
        if not branch.columns:
            chosen.exclude.append(branch.pattern)
        elif literal and not any("*" in column for column in branch.columns):
            chosen.excluded_columns.setdefault(object_name(*literal), []).extend(branch.columns)
        else:
            cause = f"Tailrace leaves columns out by their names and their table's, with no *, as in {branch.pattern}."
            withhold(branch, cause, "Name each table and column.")
    chosen.include = chosen.include or EVERYTHING
    return chosen


def not_backfilled(backfill_all: Json, source: SourceKind, objections: Objections) -> list[str]:
    for other in backfill_all.keys() - {source.excluded_field}:
        objections.invalid(f"backfillAll.{other}", "is not of the stream's source.", f"Use {source.excluded_field}.")
    patterns, path = [], f"backfillAll.{source.excluded_field}"
    for branch in source.tree.branches(backfill_all.get(source.excluded_field, {}), objections, path):
        if branch.columns:
            fix = "Leave the whole table out of the backfill, or the column out of the stream."
            objections.unsupported(f"{branch.path}.{source.tree.columns}", "a backfill copies whole rows.", fix)
        else:
            patterns.append(branch.pattern)
    return patterns


def trees_of(settings: Json, source: SourceKind) -> Json:
    tables = settings["tables"].items()
    columns = {name: options["exclude_columns"] for name, options in tables if options["exclude_columns"]}
    include = [] if settings["include"] == EVERYTHING else settings["include"]
    return {"includeObjects": source.tree.of(include), "excludeObjects": source.tree.of(settings["exclude"], columns)}
