"""The definitions of new datasets, tables and views."""

import re

from google.cloud import bigquery
from google.cloud.bigquery.table import PrimaryKey, TableConstraints

from tailrace.core.schema import Json
from tailrace.core.sequence import sequence_text
from tailrace.destinations.bigquery.cost import staleness_seconds
from tailrace.destinations.bigquery.layout import Layout
from tailrace.destinations.bigquery.names import METADATA_COLUMN, quoted
from tailrace.destinations.bigquery.ownership import CREATED_LABEL, CURRENT_LABEL
from tailrace.destinations.bigquery.target import TableTarget

_LONGEST_DESCRIPTION = 16_384


def reference(placement: Json) -> bigquery.TableReference:
    return bigquery.DatasetReference(placement["project"], placement["dataset"]).table(placement["table"])


def interval(seconds: int) -> str:
    return f"0-0 0 {seconds // 3600}:{seconds // 60 % 60}:{seconds % 60}"


def staleness_of(existing: bigquery.Table) -> float:
    years, months, days, hours, minutes, seconds = map(
        float, re.findall(r"[\d.]+", existing.max_staleness or interval(0))
    )
    return ((years * 366 + months * 31 + days) * 24 + hours) * 3600 + minutes * 60 + seconds


def shape_of(target: TableTarget) -> Json:
    """The settings that only a new table can take on."""
    return target.model_dump(
        mode="json", include={"partition": {"by", "column", "start", "end", "interval"}, "cluster_by": True}
    )


def description_of(layout: Layout) -> str | None:
    comment = layout.table.comment
    return comment[:_LONGEST_DESCRIPTION] if comment and layout.target.descriptions else None


def new_dataset(layout: Layout) -> bigquery.Dataset:
    dataset = bigquery.Dataset(bigquery.DatasetReference(layout.placement["project"], layout.placement["dataset"]))
    dataset.location = layout.target.location
    if key := layout.target.kms_key:
        dataset.default_encryption_configuration = bigquery.EncryptionConfiguration(key)
    return dataset


def new_table(layout: Layout, size_bytes: int) -> bigquery.Table:
    target, partition = layout.target, layout.target.partition
    table = bigquery.Table(reference(layout.placement), list(map(layout.field, layout.slots)))
    table.labels = {CREATED_LABEL: "true"}
    if description := description_of(layout):
        table.description = description
    if clustering := layout.clustering():
        table.clustering_fields = clustering
    if target.kms_key:
        table.encryption_configuration = bigquery.EncryptionConfiguration(target.kms_key)
    if layout.primary_key:
        table.table_constraints = TableConstraints(PrimaryKey(layout.primary_key), None)
        if seconds := staleness_seconds(target, size_bytes):
            table.max_staleness = interval(seconds)
    column = slot.name if partition.column and (slot := layout.slot(partition.column)) else None
    if partition.by == "range":
        bounds = bigquery.PartitionRange(partition.start, partition.end, partition.interval)
        table.range_partitioning = bigquery.RangePartitioning(bounds, column)
    elif partition.by != "none":
        table.time_partitioning = bigquery.TimePartitioning(partition.by.upper(), column)
    return table


def view_placement(placement: Json) -> Json:
    return placement | {"table": placement["view"]}


def latest_rows(layout: Layout, existing: bigquery.Table) -> str:
    """An appended table's last row for each key that the source still has."""
    table, key = quoted(layout.placement), [f"`{name}`" for name in layout.key]
    sequence, op = f"`{METADATA_COLUMN}`.sequence", f"`{METADATA_COLUMN}`.op"
    tests = [f"{sequence} > (SELECT IFNULL(MAX({sequence}), '') FROM {table} WHERE {op} = 'truncate')"]
    if (generation := existing.labels.get(CURRENT_LABEL, "")).isdecimal():
        tests.append(f"{sequence} > '{sequence_text((int(generation), 0, 0, 0))}'")
    tests += [f"{name} IS NOT NULL" for name in key]
    rank = f"ROW_NUMBER() OVER (PARTITION BY {', '.join(key)} ORDER BY {sequence} DESC)"
    return (
        f"SELECT * FROM (SELECT * FROM {table} WHERE {' AND '.join(tests)} QUALIFY {rank} = 1) WHERE {op} != 'delete'"
    )


def latest_view(layout: Layout, existing: bigquery.Table) -> bigquery.Table:
    view = bigquery.Table(reference(view_placement(layout.placement)))
    view.view_query = latest_rows(layout, existing)
    view.labels = {CREATED_LABEL: "true"}
    return view
