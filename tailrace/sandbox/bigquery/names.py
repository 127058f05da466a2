"""What BigQuery accepts as the name of a dataset, table, column or label."""

import re
import unicodedata
from collections.abc import Mapping
from typing import NamedTuple

from tailrace.sandbox.bigquery.errors import Invalid

_RESERVED_COLUMN_PREFIXES = (
    "_TABLE_",
    "_FILE_",
    "_PARTITION",
    "_ROW_TIMESTAMP",
    "__ROOT__",
    "_COLIDENTIFIER",
    "_CHANGE_TYPE",
    "_CHANGE_SEQUENCE_NUMBER",
    "_CHANGE_TIMESTAMP",
)
_MAX_LABELS = 64


class DatasetId(NamedTuple):
    project: str
    dataset: str

    def __str__(self) -> str:
        return f"{self.project}:{self.dataset}"

    def reference(self) -> dict[str, str]:
        return {"projectId": self.project, "datasetId": self.dataset}


class TableId(NamedTuple):
    project: str
    dataset: str
    table: str

    def __str__(self) -> str:
        return f"{self.project}:{self.dataset}.{self.table}"

    @property
    def parent(self) -> DatasetId:
        return DatasetId(self.project, self.dataset)

    def reference(self) -> dict[str, str]:
        return {**self.parent.reference(), "tableId": self.table}


def check_dataset_name(name: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9_]{1,1024}", name):
        raise Invalid(
            f'Invalid dataset ID "{name}". Dataset IDs must be alphanumeric (plus underscores) '
            "and must be at most 1024 characters long."
        )


def check_table_name(name: str) -> None:
    if not 0 < len(name.encode()) <= 1024 or not all(map(_is_name_character, name)):
        raise Invalid(
            f'Invalid table ID "{name}". Table IDs hold at most 1024 bytes of letters, marks, digits, '
            "underscores, dashes and spaces."
        )


def check_column_name(name: str) -> None:
    if not 0 < len(name) <= 300 or not all(_is_name_character(c) or c in "&%=+:'<>#|" for c in name):
        raise Invalid(
            f'Invalid field name "{name}". Fields must contain the allowed characters, '
            "and be at most 300 characters long."
        )
    if name.upper().startswith(_RESERVED_COLUMN_PREFIXES):
        raise Invalid(
            f'Invalid field name "{name}". Field names are not allowed to start with the '
            f"(case-insensitive) prefixes {', '.join(_RESERVED_COLUMN_PREFIXES)}"
        )


def check_labels(labels: Mapping[str, str]) -> None:
    if len(labels) > _MAX_LABELS:
        raise Invalid(f"A resource can have at most {_MAX_LABELS} labels")
    for key, value in labels.items():
        if not key or not _is_label_text(key) or not key[0].isalpha():
            raise Invalid(f'Label key "{key}" has invalid characters, or is longer than 63 characters.')
        if not _is_label_text(value):
            raise Invalid(f'Label value "{value}" has invalid characters, or is longer than 63 characters.')


def _is_name_character(character: str) -> bool:
    category = unicodedata.category(character)
    return category[0] in "LMN" or category in ("Pc", "Pd", "Zs")


def _is_label_text(text: str) -> bool:
    return len(text) <= 63 and all(c in "_-" or unicodedata.category(c) in ("Ll", "Lo", "Nd", "Nl", "No") for c in text)
