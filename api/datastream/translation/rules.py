"""Rule sets as the partitioning and clustering in each table's own `target`, and back."""

from tailrace.api.datastream.translation.identifiers import IDENTIFIER, identified, identifier_of
from tailrace.api.datastream.translation.kinds import SourceKind
from tailrace.api.datastream.translation.messages import Message, listed, one_of, present, refused
from tailrace.api.datastream.translation.objections import Objections
from tailrace.api.datastream.translation.scalars import Enum, int64, text
from tailrace.core.schema import Json

_PARTITIONING, _CLUSTERING = "bigqueryPartitioning", "bigqueryClustering"
_RANGE, _BY_COLUMN, _BY_INGESTION = "integerRangePartition", "timeUnitPartition", "ingestionTimePartition"
_BOUNDS = ("start", "end", "interval")
_UNIT, _UNIT_PREFIX = "partitioningTimeGranularity", "PARTITIONING_TIME_GRANULARITY_"
_UNITS = Enum(*(_UNIT_PREFIX + unit for unit in ("UNSPECIFIED", "HOUR", "DAY", "MONTH", "YEAR")))
_PARTITIONS = {
    _RANGE: Message(column=text, **dict.fromkeys(_BOUNDS, int64)),
    _BY_COLUMN: Message(column=text, partitioningTimeGranularity=_UNITS),
    _BY_INGESTION: Message(partitioningTimeGranularity=_UNITS),
}
_RULES = {
    _PARTITIONING: Message(
        **one_of("by", _PARTITIONS),
        requirePartitionFilter=refused("Tailrace's sweeps and verifications query whole tables.", "Leave it out."),
    ),
    _CLUSTERING: Message(columns=listed(text)),
}
RULE_SET = Message(
    customizationRules=listed(Message(**one_of("rule", _RULES))),
    objectFilter=Message(sourceObjectIdentifier=IDENTIFIER),
)


def table_targets(rule_sets: list[Json], source: SourceKind, objections: Objections) -> dict[str, Json]:
    """By object name."""
    found: dict[str, Json] = {}
    for index, rule_set in enumerate(rule_sets):
        identifier = rule_set.get("objectFilter", {}).get("sourceObjectIdentifier", {})
        name = identified(identifier, source, objections, f"ruleSets[{index}].objectFilter.sourceObjectIdentifier")
        for number, rule in enumerate(rule_set.get("customizationRules", ()) if name else ()):
            path, target = f"ruleSets[{index}].customizationRules[{number}]", found.setdefault(str(name), {})
            if (setting := _setting(rule, objections, path)).keys() & target.keys():
                objections.invalid(path, f"{name} has a rule of this kind already.", "Keep one.")
            target |= setting
    return found


def rule_sets_of(tables: Json, source: SourceKind) -> list[Json]:
    return [
        {"customizationRules": rules, "objectFilter": {"sourceObjectIdentifier": identifier_of(name, source)}}
        for name, options in tables.items()
        if (rules := rules_of(options))
    ]


def rules_of(table_options: Json) -> list[Json]:
    target, rules = table_options.get("target", {}), []
    if (partition := target.get("partition")) and partition["by"] != "none":
        rules.append({_PARTITIONING: _partitioning_of(partition)})
    if "cluster_by" in target:
        rules.append({_CLUSTERING: present({"columns": target["cluster_by"]})})
    return rules


def _setting(rule: Json, objections: Objections, path: str) -> Json:
    if _CLUSTERING in rule:
        return {"cluster_by": rule[_CLUSTERING].get("columns", [])}
    if not rule.get(_PARTITIONING):
        objections.invalid(path, "has no rule.", f"Give {_CLUSTERING}, or {_PARTITIONING} with a kind of partition.")
        return {}
    by, given = next(iter(rule[_PARTITIONING].items()))
    if by != _BY_INGESTION and not given.get("column"):
        objections.invalid(f"{path}.{_PARTITIONING}.{by}.column", "is missing.", "Add it.")
    if by == _RANGE:
        sizes = {"by": "range", **{bound: int(given.get(bound, 0)) for bound in _BOUNDS}}
    else:
        sizes = {"by": given.get(_UNIT, "DAY").removeprefix(_UNIT_PREFIX).lower()}
    return {"partition": sizes | present({"column": given.get("column")})}


def _partitioning_of(partition: Json) -> Json:
    if partition["by"] == "range":
        return {_RANGE: {"column": partition["column"], **{bound: str(partition[bound]) for bound in _BOUNDS}}}
    unit = {_UNIT: _UNIT_PREFIX + partition["by"].upper()}
    return {_BY_COLUMN: {"column": partition["column"], **unit}} if partition["column"] else {_BY_INGESTION: unit}
