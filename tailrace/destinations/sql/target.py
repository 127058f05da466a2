"""A stream's `target`. A connection can hold defaults for it, and a table can override most of it."""

import re
from typing import Annotated, ClassVar, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from tailrace.core.config import Config, Text, all_optional
from tailrace.core.forms import Section, explained


def _fills_in(template: str) -> str:
    if not re.fullmatch(r"([^{}]|\{schema\}|\{table\})+", template):
        raise ValueError("may hold only the placeholders {schema} and {table}")
    return template


Template = Annotated[Text, AfterValidator(_fills_in)]


class SqlTableTarget(Config):
    """All that can differ from table to table."""

    fixed_once_started = ("namespace", "table", "write_mode")
    sections: ClassVar[tuple[Section, ...]] = (
        Section(title="Existing tables", fields=["table_policy", "existing_rows"], is_advanced=True),
        Section(title="Bad rows", fields=["on_bad_row", "max_dead_letters"], is_advanced=True),
    )

    namespace: Template = Field(
        "{schema}",
        title="Schema or database",
        description="PostgreSQL's schema, or MySQL's database. Created if it is missing. {schema} is the source's.",
    )
    table: Template = Field("{table}", title="Table names", description="Each table's name, from {schema} and {table}.")
    write_mode: Literal["merge", "append"] = Field(
        "merge",
        json_schema_extra=explained(
            merge="Each table mirrors its source. A table with no key is appended to.",
            append="Each change becomes one row, exactly once.",
        ),
    )
    table_policy: Literal["create_if_missing", "recreate", "must_exist", "never_alter"] = Field(
        "create_if_missing",
        json_schema_extra=explained(
            create_if_missing="A table that exists is used, and gets the columns that it lacks.",
            recreate="A table that exists is dropped and made afresh, once.",
            must_exist="You create the table. It gets the columns that it lacks.",
            never_alter="You create the table and keep its columns up to date.",
        ),
    )
    existing_rows: Literal["fail", "keep", "drop"] = Field(
        "fail",
        json_schema_extra=explained(
            fail="A backfill needs an empty table.",
            keep="They stay, even if they are gone from the source.",
            drop="The table is truncated, once.",
        ),
    )
    on_bad_row: Literal["dead_letter", "fail"] = Field(
        "dead_letter",
        json_schema_extra=explained(
            dead_letter="It is stored with its reason, and the rest go on.", fail="Its table stops."
        ),
    )
    max_dead_letters: int = Field(1000, ge=1, le=100_000, description="A table with more stops. Up to 100,000.")

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if (self.table_policy, self.existing_rows) == ("recreate", "keep"):
            raise ValueError("table_policy: recreate drops the rows that existing_rows: keep would keep; choose one")
        return self

    @property
    def creates_table(self) -> bool:
        return self.table_policy in ("create_if_missing", "recreate")

    @property
    def alters_table(self) -> bool:
        return self.table_policy != "never_alter"

    @property
    def most_dead_letters(self) -> int:
        return self.max_dead_letters if self.on_bad_row == "dead_letter" else 0


class SqlTarget(SqlTableTarget):
    """What a stream leaves out comes from its destination connection's `defaults`, or else is as shown."""

    sections = (
        *SqlTableTarget.sections,
        Section(
            title="Transactions",
            fields=["flush_seconds", "timeout_seconds", "retry_seconds", "max_connections"],
            is_advanced=True,
        ),
    )

    flush_seconds: float = Field(0, ge=0, le=60, description="How long changes gather before they are sent, up to 60.")
    timeout_seconds: float = Field(60, ge=1, le=600, description="For each transaction, from 1 to 600.")
    retry_seconds: float = Field(
        900, ge=1, le=21_600, description="How long a write is retried before its task starts again, up to 21,600."
    )
    max_connections: int = Field(
        4, ge=1, le=64, description="How many tables each of the stream's tasks writes at once, up to 64."
    )


TableOverrides = all_optional(SqlTableTarget, "SqlTableOverrides")
TargetDefaults = all_optional(SqlTarget, "SqlDefaults")
