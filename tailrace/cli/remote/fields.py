"""Settings as they are typed on a command line: FIELD=VALUE, and pasted connection URLs."""

import csv
import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from tailrace.cli.remote.errors import local_error
from tailrace.cli.remote.output import Json

Sets = Annotated[
    list[str] | None, Option("--set", metavar="FIELD=VALUE", help="Any field, such as a.b=2. A list, or null, is JSON.")
]
SetFiles = Annotated[
    list[str] | None, Option("--set-file", metavar="FIELD=PATH", help="A field whose value is a local file's text.")
]
Unsets = Annotated[list[str] | None, Option("--unset", metavar="FIELD", help="Remove a field, or restore its default.")]


def with_fields(
    document: Json, sets: Sequence[str] | None, files: Sequence[str] | None = None, unsets: Sequence[str] | None = None
) -> Json:
    for field, text in map(_pair, sets or ()):
        put(document, field, _value(text))
    for field, path in map(_pair, files or ()):
        put(document, field, file_text(field, path))
    for field in unsets or ():
        put(document, field, None)
    return document


def put(document: Json, field: str, value: object) -> None:
    """A part of the field's name that has dots of its own goes in double quotes."""
    *parents, name = next(csv.reader([field], delimiter="."), None) or [""]
    for parent in parents:
        if not isinstance(document.get(parent), dict):
            document[parent] = {}
        document = document[parent]
    document[name] = value


def given(**fields: object) -> Json:
    return {name: value for name, value in fields.items() if value is not None}


def file_text(field: str, path: str) -> str:
    try:
        return Path(path).expanduser().read_text(encoding="utf-8-sig").rstrip("\r\n")
    except (OSError, UnicodeError, RuntimeError) as error:
        cause = getattr(error, "strerror", "it is not UTF-8 text")
        raise local_error("file_unreadable", f"{field}: cannot read {path}: {cause}.", "Check the file.") from None


def from_url(pasted: str, note: Callable[[str], None], asked_type: str | None = None) -> Json:
    from tailrace.core.refusals import InvalidError
    from tailrace.services.pasting import read_url

    try:
        type_name, found = read_url(pasted, asked_type)
    except InvalidError as error:
        raise local_error(error.problem.code, error.problem.message, error.problem.fix) from None
    if found.ignored:
        note(f"Not used from the URL: {', '.join(found.ignored)}.")
    return {"type": type_name, **found.fields, **{field: file_text(field, path) for field, path in found.files.items()}}


def _pair(text: str) -> tuple[str, str]:
    field, equals, value = text.partition("=")
    if not (field and equals):
        raise local_error("invalid_request", "A --set or --set-file has no field and = sign.", "Write port=5432.")
    return field, value


def _value(text: str) -> Any:
    """The server makes numbers and booleans of text, and knows which fields are such."""
    with suppress(ValueError, RecursionError):
        if text.startswith(("[", "{")) or text == "null":
            return json.loads(text)
    return text
