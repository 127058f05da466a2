"""What a user says about one table's rows and columns."""

from collections.abc import Collection
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from tailrace.core.conditions import parse_condition
from tailrace.core.config import Config, Storable, Text
from tailrace.core.forms import explained
from tailrace.core.schema import Masking

_MOST_COLUMNS = 10_000
_MASKS = explained(
    hash="A keyed hash, so equal values stay equal. It needs the destination connection's mask_key.",
    nullify="Always NULL.",
    constant="Always `value`.",
)


def _readable(text: str) -> str:
    parse_condition(text)
    return text


ConditionText = Annotated[str, Field(min_length=1, max_length=8192), Storable, AfterValidator(_readable)]


class ColumnMapping(Config):
    name: Text | None = Field(None, description="Its name in the destination.")
    type: Text | None = Field(None, description="Its type in the destination, such as STRING or ARRAY<INT64>.")
    mask: Masking | None = Field(None, json_schema_extra=_MASKS, exclude_if=lambda mask: mask is None)
    value: Annotated[str, Field(max_length=1024, coerce_numbers_to_str=True), Storable] | None = Field(
        None, description="For the constant mask, as text of the column's type."
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_null_for_nullify(cls, given: object) -> object:
        # YAML's `mask: null` would otherwise copy the column as it is.
        if isinstance(given, dict) and given.get("mask", "") is None:
            raise ValueError("has a mask of null, which is no mask; to write NULL, use mask: nullify")
        return given

    @model_validator(mode="after")
    def _constant_has_value(self) -> Self:
        if (self.mask == "constant") != (self.value is not None):
            raise ValueError("mask: constant and `value` go together")
        return self


class TableMapping(Config):
    exclude_columns: list[Text] = Field([], description="They are never selected at the source.")
    include_columns: Annotated[list[Text], Field(min_length=1, max_length=_MOST_COLUMNS)] | None = Field(
        None, description="If it is set, any other column is excluded, also one that is added later."
    )
    columns: dict[Text, ColumnMapping] = Field({}, max_length=_MOST_COLUMNS, description="By the source's names.")
    key: Annotated[list[Text], Field(min_length=1, max_length=32)] | None = Field(
        None, description="In place of the primary key, by the destination's names."
    )
    filter: ConditionText | None = Field(
        None, description="Only rows that meet it are copied. By the source's names.", examples=["region = 'eu'"]
    )
    sequence_column: Text | None = Field(
        None, description="Orders a key's changes in place of the log. By the destination's name."
    )

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if cause := self._naming_mistake() or self._exclusion_mistake() or self._mask_mistake():
            raise ValueError(cause)
        return self

    def source_name(self, output_name: str) -> str:
        return next((name for name, column in self.columns.items() if column.name == output_name), output_name)

    @property
    def source_key(self) -> tuple[str, ...]:
        return tuple(map(self.source_name, self.key or ()))

    @property
    def listed_columns(self) -> set[str]:
        return {*self.exclude_columns, *(self.include_columns or ())}

    def excluded_among(self, names: Collection[str]) -> set[str]:
        return set(names).difference(set(self.include_columns or names).difference(self.exclude_columns))

    @property
    def private_columns(self) -> set[str]:
        return {*self.exclude_columns, *(name for name, column in self.columns.items() if column.mask)}

    @property
    def filtered_columns(self) -> set[str]:
        return {test.column for test in parse_condition(self.filter).tests()} if self.filter else set()

    def _naming_mistake(self) -> str | None:
        names = [column.name.casefold() for column in self.columns.values() if column.name]
        if len(set(names)) < len(names):
            return "two columns are given the same name"
        if self.key and len(set(self.key)) < len(self.key):
            return "key names a column twice"
        for name in [*(self.key or ()), *filter(None, [self.sequence_column])]:
            column = self.columns.get(self.source_name(name))
            if column and column.name not in (None, name):
                return f"key and sequence_column go by the new names, so write {column.name} for {name}"
        return None

    def _exclusion_mistake(self) -> str | None:
        uses: dict[str, Collection[str]] = {
            "columns": self.columns,
            "key": self.source_key,
            "filter": self.filtered_columns,
            "sequence_column": [self.source_name(self.sequence_column)] if self.sequence_column else [],
        }
        for setting, names in uses.items():
            if excluded := sorted(self.excluded_among(names)):
                return f"{setting} needs {excluded[0]}, which is excluded and so never read; mask it instead"
        return None

    def _mask_mistake(self) -> str | None:
        if self.sequence_column and self.source_name(self.sequence_column) in self.private_columns:
            return "sequence_column cannot be masked"
        return None
