"""What a worker reports about a connection or a stream without changing anything."""

from collections.abc import Iterable
from typing import Self

from pydantic import BaseModel, Field

from tailrace.core.errors import Problem
from tailrace.core.schema import Kind, SourceTable

_LONGEST_VALUE = 500


class CheckReport(BaseModel):
    valid: bool
    """False if any problem is an error. Warnings do not count."""
    problems: list[Problem]

    @classmethod
    def of(cls, problems: Iterable[Problem], **fields: object) -> Self:
        distinct = sorted(dict.fromkeys(problems), key=lambda problem: problem.severity != "error")
        return cls(valid=all(problem.severity != "error" for problem in distinct), problems=distinct, **fields)


class CostEstimate(BaseModel):
    """At the destination's list prices, before any free allowance."""

    daily_usd: float = Field(description="For a table that changes all day.")
    backfill_usd: float
    basis: str
    advice: str | None = Field(description="How to lower it.")


class PlannedObject(BaseModel):
    name: str
    destination_table: str | None
    """None for a table that is left out."""
    key: list[str]
    estimated_rows: int | None
    size_bytes: int | None = None
    cost: CostEstimate | None = Field(None, description="Null if its size is not known.")


class Validation(CheckReport):
    objects: list[PlannedObject] = []
    daily_usd: float = Field(0, description="The sum of its objects' costs.")


class DiscoveredColumn(BaseModel):
    name: str
    source_type: str
    kind: Kind
    is_nullable: bool


class DiscoveredTable(BaseModel):
    name: str
    namespace: str
    table: str
    columns: list[DiscoveredColumn]
    key: list[str]
    estimated_rows: int | None
    size_bytes: int | None
    problem: Problem | None
    """Why a stream would leave it out."""
    warnings: list[Problem]

    @classmethod
    def of(cls, found: SourceTable) -> Self:
        table, required = found.definition, set(found.required_columns)
        return cls(
            name=table.name,
            namespace=table.namespace,
            table=table.table,
            columns=[
                DiscoveredColumn(
                    name=c.name, source_type=c.source_type, kind=c.kind, is_nullable=c.name not in required
                )
                for c in table.columns
            ],
            key=list(table.key),
            estimated_rows=found.estimated_rows,
            size_bytes=found.size_bytes,
            problem=found.problem or found.blocker,
            warnings=found.warnings,
        )


class Discovery(BaseModel):
    items: list[DiscoveredTable]


class Preview(BaseModel):
    """Some of a destination table's rows, in no order."""

    columns: list[str]
    rows: list[list[str | None]] = Field(description=f"As text. A value is cut after {_LONGEST_VALUE} characters.")
    note: str | None = Field(description="Why they may not be what a query would give.")

    @classmethod
    def of(cls, columns: list[str], rows: Iterable[list[str | None]], note: str | None) -> Self:
        def shortened(text: str | None) -> str | None:
            return f"{text[:_LONGEST_VALUE]}…" if text and len(text) > _LONGEST_VALUE else text

        return cls(columns=columns, rows=[list(map(shortened, row)) for row in rows], note=note)
