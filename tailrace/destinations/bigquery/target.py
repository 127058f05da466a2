"""A stream's `target`. A connection can hold defaults for it, and a table can override most of it."""

import re
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, ByteSize, Field, model_validator

from tailrace.core.config import Config, Storable, Text, WholeSize, all_optional, in_words
from tailrace.core.forms import Section, explained

PLACEHOLDER = re.compile(r"\{(schema|table)\}")
_MOST_PARTITIONS = 10_000
_YEAR_SECONDS = 366 * 86_400


def _known_placeholders(template: str) -> str:
    if re.search(r"[{}]", PLACEHOLDER.sub("", template)):
        raise ValueError("may hold only the placeholders {schema} and {table}")
    return template


Dataset = Annotated[
    str,
    Field(pattern=r"^([A-Za-z0-9_]|\{schema\})+$", max_length=1024),
    in_words("letters, digits, _ and {schema} only"),
]
ProjectId = Annotated[
    str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.:-]{0,127}$"), in_words("a project's ID, not its name")
]
Location = Annotated[str, Field(pattern=r"^[A-Za-z0-9-]{1,64}$"), in_words("a location, such as EU or us-east1")]
KmsKey = Annotated[
    str,
    Field(pattern=r"^projects/[\w.:-]+/locations/[\w-]+/keyRings/[\w-]+/cryptoKeys/[\w-]+$", max_length=1024),
    in_words("of the form projects/P/locations/L/keyRings/R/cryptoKeys/K"),
]
Integer = Annotated[int, Field(ge=-(2**63), lt=2**63)]


def key_fits_location(kms_key: str, location: str) -> bool:
    return kms_key.split("/")[3] == {"eu": "europe"}.get(location.lower(), location.lower())


class Partition(Config):
    by: Literal["none", "hour", "day", "month", "year", "range"] = Field("none", title="Partition by")
    column: Text | None = Field(
        None, title="Partition column", description="By the destination's name. With none, the time of writing."
    )
    start: Integer | None = Field(None, title="Range start")
    end: Integer | None = Field(None, title="Range end")
    interval: Annotated[Integer, Field(ge=1)] | None = Field(None, title="Range interval")
    force: bool = Field(False, description="Go on though rows fall outside the times that BigQuery streams to.")

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if self.by != "range":
            if (self.start, self.end, self.interval) != (None, None, None):
                raise ValueError("start, end and interval need by: range")
            if self.by == "none" and self.column:
                raise ValueError("column needs `by`: hour, day, month, year or range")
        elif self.column is None or self.start is None or self.end is None or self.interval is None:
            raise ValueError("by: range needs column, start, end and interval")
        elif not 0 < self.end - self.start <= _MOST_PARTITIONS * self.interval:
            raise ValueError(f"end must be above start, by {_MOST_PARTITIONS:,} intervals at most")
        return self


class TableTarget(Config):
    """All that can differ from table to table."""

    fixed_once_started: ClassVar[tuple[str, ...]] = (
        *("dataset", "table", "write_mode", "soft_deletes", "row_format", "raw_column", "metadata_column"),
        *("kms_key", "partition_decorator"),
    )
    sections: ClassVar[tuple[Section, ...]] = (
        Section(title="Changes", fields=["delivery", "latest_view", "soft_deletes"], is_advanced=True),
        Section(
            title="Existing tables",
            fields=["table_policy", "existing_rows", "existing_rows_sql", "extra_columns"],
            is_advanced=True,
        ),
        Section(
            title="Partitioning and cost",
            fields=["partition", "partition_decorator", "cluster_by", "max_staleness_seconds"],
            is_advanced=True,
        ),
        Section(
            title="Columns and encryption",
            fields=["row_format", "raw_column", "metadata_column", "descriptions", "kms_key"],
            is_advanced=True,
        ),
        Section(title="Bad rows", fields=["on_bad_row", "max_dead_letters"], is_advanced=True),
    )

    dataset: Dataset = Field(description="Created if it is missing. With {schema}, as in raw_{schema}, one a schema.")
    location: Location | None = Field(
        None, description="For a new dataset, such as EU. By default BigQuery chooses US."
    )
    table: Annotated[Text, AfterValidator(_known_placeholders)] = Field(
        "{schema}_{table}", title="Table names", description="Each table's name, from {schema} and {table}."
    )
    write_mode: Literal["merge", "append"] = Field(
        "merge",
        json_schema_extra=explained(
            merge="Each table mirrors its source: an update replaces its row, and a delete removes it. "
            "A table with no key is appended to.",
            append="Each change is a row of its own, so the table is its source's history.",
        ),
    )

    delivery: Literal["exactly_once", "at_least_once"] = Field(
        "exactly_once",
        description="For appended tables.",
        json_schema_extra=explained(
            exactly_once="Rows appear once their checkpoint is stored.",
            at_least_once="Rows appear at once, and can repeat after a failure.",
        ),
    )
    latest_view: bool = Field(False, description="In append mode, adds a view TABLE_latest of each key's last row.")
    soft_deletes: bool = Field(False, description="In merge mode, a deleted row stays, with _tailrace_deleted true.")

    table_policy: Literal["create_if_missing", "recreate", "must_exist", "never_alter"] = Field(
        "create_if_missing",
        json_schema_extra=explained(
            create_if_missing="A table that exists is used, and gets the columns that it lacks.",
            recreate="A table that exists is deleted and made afresh, once.",
            must_exist="You create the table. It gets the columns that it lacks.",
            never_alter="You create the table and keep its columns up to date.",
        ),
    )
    existing_rows: Literal["fail", "keep", "drop", "run_sql", "take_over"] = Field(
        "fail",
        json_schema_extra=explained(
            fail="A backfill needs an empty table.",
            keep="They stay, even if they are gone from the source.",
            drop="They are deleted, once.",
            run_sql="Your SQL runs once, before the first write. What it leaves is kept.",
            take_over="They are Datastream's, whose stream has been paused and has drained. For dialect: datastream.",
        ),
    )
    existing_rows_sql: Annotated[str, Field(min_length=1, max_length=65_536), Storable] | None = Field(
        None,
        title="SQL for existing rows",
        description="{table} stands for the table.",
        examples=["DELETE FROM {table} WHERE region = 'eu'"],
    )
    extra_columns: Literal["use_default", "use_null"] = Field(
        "use_default", description="What a row gets in the columns that only the destination has."
    )

    partition: Partition = Partition()
    partition_decorator: Literal["none", "change_time", "wall_clock"] = Field(
        "none",
        description="For append mode, at least once, into tables partitioned by day with no column.",
        json_schema_extra=explained(
            none="BigQuery chooses the partition.",
            change_time="A row goes to the day of its commit, in UTC.",
            wall_clock="A row goes to the day on which it is sent, in UTC.",
        ),
    )
    cluster_by: Annotated[list[Text], Field(max_length=4)] | None = Field(
        None, description="Up to four columns, by the destination's names. By default, the key."
    )
    max_staleness_seconds: Annotated[int, Field(ge=0, le=_YEAR_SECONDS)] | None = Field(
        None, description="How far queries of a merged table may lag, which lowers its cost. By default, by its size."
    )

    row_format: Literal["columns", "json", "string", "bytes"] = Field(
        "columns", description="Any but columns is raw: the key, and the whole row as JSON in one column of that type."
    )
    raw_column: Text = Field("data", description="That column's name.")
    metadata_column: bool = Field(True, description="Whether rows have _tailrace.")
    descriptions: bool = Field(True, description="Whether the source's comments become descriptions.")
    kms_key: KmsKey | None = Field(None, title="KMS key", description="Encrypts new datasets and tables.")

    on_bad_row: Literal["dead_letter", "fail"] = Field(
        "dead_letter",
        json_schema_extra=explained(
            dead_letter="It is stored with its reason, and the rest go on.", fail="Its table stops."
        ),
    )
    max_dead_letters: int = Field(1000, ge=1, le=100_000, description="A table with more stops. Up to 100,000.")

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if cause := self._mode_mistake() or self._ownership_mistake() or self._decorator_mistake():
            raise ValueError(cause)
        return self

    @classmethod
    def layered(cls, lower: dict[str, Any], upper: dict[str, Any]) -> dict[str, Any]:
        # The SQL goes with the choice that runs it.
        is_replaced = upper.get("existing_rows", "run_sql") != "run_sql"
        return lower | ({"existing_rows_sql": None} if is_replaced else {}) | upper

    @property
    def creates_table(self) -> bool:
        return self.table_policy in ("create_if_missing", "recreate")

    def _mode_mistake(self) -> str | None:
        if self.write_mode == "merge":
            return "latest_view needs write_mode: append; a merged table is that already" if self.latest_view else None
        if self.soft_deletes:
            return "soft_deletes needs write_mode: merge; append mode keeps every delete as a row"
        if not self.metadata_column:
            return "write_mode: append needs metadata_column, which orders the changes and tells them apart"
        if self.max_staleness_seconds:
            return "max_staleness_seconds needs write_mode: merge; an appended table has no changes to apply"
        return None

    def _ownership_mistake(self) -> str | None:
        if (self.existing_rows == "run_sql") != (self.existing_rows_sql is not None):
            return "existing_rows: run_sql and existing_rows_sql go together"
        if self.table_policy == "recreate" and self.existing_rows == "keep":
            return "table_policy: recreate deletes the rows that existing_rows: keep would keep; choose one"
        if self.table_policy == "recreate" and self.existing_rows == "take_over":
            return "table_policy: recreate deletes the table that existing_rows: take_over would go on with; choose one"
        if self.kms_key and self.location and not key_fits_location(self.kms_key, self.location):
            return f"kms_key must be in the dataset's location, {self.location}"
        return None

    def _decorator_mistake(self) -> str | None:
        if self.partition_decorator == "none":
            return None
        if self.write_mode != "append":
            return "partition_decorator needs write_mode: append"
        if self.delivery == "exactly_once":
            return "partition_decorator needs delivery: at_least_once, since only the default stream takes decorators"
        if self.creates_table and (self.partition.by, self.partition.column) != ("day", None):
            return "partition_decorator needs partition.by: day, with no partition.column"
        return None


_REQUEST_FIELDS = ["request_bytes", "request_rows", "flush_seconds", "timeout_seconds", "retry_seconds"]
_REQUEST_FIELDS += ["max_connections", "idle_seconds", "max_bytes_billed"]


class BigQueryTarget(TableTarget):
    """What a stream leaves out comes from its destination connection's `defaults`, or else is as shown."""

    fixed_once_started = (*TableTarget.fixed_once_started, "dialect", "project_id")
    sections = (
        Section(title="Project and dialect", fields=["project_id", "dialect", "quiet_seconds"], is_advanced=True),
        *TableTarget.sections,
        Section(title="Requests", fields=_REQUEST_FIELDS, is_advanced=True),
    )

    project_id: ProjectId | None = Field(
        None, title="Project ID", description="Of the datasets. By default the connection's, which pays for queries."
    )
    dialect: Literal["tailrace", "datastream"] = Field(
        "tailrace",
        json_schema_extra=explained(
            tailrace="Types that lose nothing.",
            datastream="Datastream's names and types, and its datastream_metadata column.",
        ),
    )
    quiet_seconds: int = Field(
        300, ge=1, le=86_400, description="How long a table must have gone unwritten before it is taken over."
    )

    request_bytes: Annotated[ByteSize, Field(ge=1 << 16, le=16 << 20), WholeSize] = Field(
        ByteSize(2 << 20), description="A request's size, from 64 KiB to 16 MiB. A larger row goes alone."
    )
    request_rows: int = Field(50_000, ge=1, le=1_000_000, description="The most rows in a request, up to 1,000,000.")
    flush_seconds: float = Field(0, ge=0, le=60, description="How long changes gather before they are sent, up to 60.")
    timeout_seconds: float = Field(60, ge=1, le=600, description="For each answer, from 1 to 600.")
    retry_seconds: float = Field(
        900, ge=1, le=21_600, description="How long a request is retried before its task starts again, up to 21,600."
    )
    max_connections: int = Field(32, ge=1, le=256, description="For each of the stream's tasks, up to 256.")
    idle_seconds: float = Field(300, ge=1, le=540, description="A connection unused for this long closes; up to 540.")
    max_bytes_billed: Annotated[ByteSize, Field(ge=10 << 20, le=1 << 50), WholeSize] = Field(
        ByteSize(10 << 30), description="The cap on each of Tailrace's queries, from 10 MiB."
    )

    @model_validator(mode="after")
    def _suits_dialect(self) -> Self:
        if self.dialect == "tailrace":
            if self.existing_rows == "take_over":
                raise ValueError("existing_rows: take_over needs dialect: datastream")
        elif self.soft_deletes or self.row_format != "columns":
            raise ValueError("dialect: datastream has neither soft_deletes nor a row_format other than columns")
        elif self.existing_rows == "take_over" and not self.metadata_column:
            raise ValueError("existing_rows: take_over needs metadata_column, which tells our rows from Datastream's")
        return self


TableOverrides = all_optional(TableTarget, "BigQueryTableOverrides")
TargetDefaults = all_optional(BigQueryTarget, "BigQueryDefaults")
