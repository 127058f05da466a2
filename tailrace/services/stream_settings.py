"""What a user says about a stream."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, ByteSize, Field, WithJsonSchema, model_validator

from tailrace.core.config import Config, Name, Text
from tailrace.core.mapping import TableMapping
from tailrace.core.policies import ApprovalLimits, Policies, RecoveryPolicy, Size, VerifySchedule
from tailrace.core.schema import Json
from tailrace.core.selection import Selection, TablePattern
from tailrace.registry import DESTINATIONS, SOURCES

Pattern = Annotated[Text, AfterValidator(lambda text: TablePattern(text).text)]
_YEAR_SECONDS = 366 * 86_400


def _any_of(models: Iterable[type[Config]]) -> WithJsonSchema:
    """They are checked once the stream's connections, and so their defaults, are known."""
    schemas = [model.model_json_schema() for model in models]
    return WithJsonSchema({"anyOf": [_inlined(each | {"required": []}, each.get("$defs", {})) for each in schemas]})


def _inlined(schema: Any, definitions: Json) -> Any:
    if isinstance(schema, list):
        return [_inlined(each, definitions) for each in schema]
    if not isinstance(schema, dict):
        return schema
    named = definitions.get(schema.get("$ref", "").rpartition("/")[2], {})
    return {key: _inlined(value, definitions) for key, value in (named | schema).items() if not key.startswith("$")}


Target = Annotated[Json, _any_of(each.stream_settings for each in DESTINATIONS.values())]
TableTarget = Annotated[Json, _any_of(each.table_settings for each in DESTINATIONS.values())]
SourceOptions = Annotated[Json, _any_of(each.stream_settings for each in SOURCES.values())]


class BackfillOptions(Config):
    fixed_once_started = ("only",)

    auto: bool = Field(True, description="Whether each new object is backfilled without being asked.")
    exclude: list[Pattern] = Field([], description="Objects that join with no backfill, though `auto` is on.")
    only: bool = Field(False, description="Copy the tables once and end, with no log and nothing made at the source.")
    method: Literal["incremental", "full_dump"] = "incremental"
    chunk_rows: int = Field(100_000, ge=1, le=1_000_000_000)
    max_tasks: int = Field(4, ge=1, le=64, description="How many chunks are read at once.")
    max_rows_per_second: int | None = Field(None, ge=1, le=1_000_000_000, description="Over all of its tasks.")

    @model_validator(mode="after")
    def _copies_something(self) -> Self:
        if self.only and not self.auto:
            raise ValueError("a stream that only backfills needs `auto`, or it would copy nothing")
        if self.only and self.exclude:
            raise ValueError("a stream that only backfills would copy nothing of these; use the stream's own `exclude`")
        return self

    @property
    def paced_chunk_rows(self) -> int:
        """Under a limit, all tasks together read about a second's rows at a time."""
        limit = self.max_rows_per_second
        return self.chunk_rows if limit is None else max(1, min(self.chunk_rows, limit // self.max_tasks))


class AlertLimits(Config):
    """0 turns an alert off."""

    lag_seconds: int = Field(300, ge=0, le=_YEAR_SECONDS, description="The freshness past which it is lagging.")
    retained_log_bytes: Size = Field(
        ByteSize(10 << 30), description="The log that the source may keep for it. Also as text, such as 50GB."
    )
    failing_seconds: int = Field(60, ge=0, le=_YEAR_SECONDS, description="How long it may retry by itself.")


class TableOptions(TableMapping):
    target: TableTarget = Field({}, description="Each replaces that setting of the stream's `target`.")


class TableChoice(Config):
    include: list[Pattern] = Field(["*.*"], min_length=1, description="schema.table, where * matches anything.")
    exclude: list[Pattern] = []


class StreamSettings(TableChoice):
    target: Target = Field({}, description="Where rows go, by the destination's type.")
    source_options: SourceOptions = Field({}, description="By the source's type.")
    backfill: BackfillOptions = BackfillOptions()
    tables: dict[Pattern, TableOptions] = Field({}, description="By object name.")
    policies: Policies = Policies()
    recovery: RecoveryPolicy = RecoveryPolicy()
    verify: VerifySchedule = VerifySchedule()
    approvals: ApprovalLimits = ApprovalLimits()
    alerts: AlertLimits = AlertLimits()

    def selection(self) -> Selection:
        return Selection(self.include, self.exclude, self.tables)

    @property
    def hashes_values(self) -> bool:
        return any(column.mask == "hash" for options in self.tables.values() for column in options.columns.values())


class NewStream(StreamSettings):
    name: Name
    source: Name = Field(description="A connection's name.")
    destination: Name = Field(description="A connection's name.")


class StartOptions(Config):
    """For a stream's first start."""

    backfill: bool = Field(True, description="False copies only changes, for the tables that are there at the start.")
    position: Text | None = Field(None, description="Read the log from here, as the source's own tools print it.")
