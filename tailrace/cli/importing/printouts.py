"""Reads what `gcloud datastream … describe` and `list` print."""

import json
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from tailrace.api.datastream.translation.messages import camel_case
from tailrace.api.datastream.translation.names import PROFILES, STREAMS, ResourceName, parse_name
from tailrace.cli.remote.errors import CommandError, local_error
from tailrace.core.schema import Json

_PRINT_IT = (
    "Give it the output of `gcloud datastream streams list --location=LOCATION --format=json`, or of `describe`."
)
_OF_A_PAGE = {PROFILES, STREAMS, "nextPageToken", "unreachable"}


@dataclass
class Printouts:
    profiles: dict[ResourceName, Json] = field(default_factory=dict)
    streams: dict[ResourceName, Json] = field(default_factory=dict)


def read(paths: list[str]) -> Printouts:
    printouts = Printouts()
    for path in paths:
        file = "standard input" if path == "-" else path
        for resource in _resources(file, _documents(file, _content(path))):
            name = parse_name(str(resource.get("name")))
            if name is None or name.collection not in (PROFILES, STREAMS):
                raise _invalid(f"{file} has something whose `name` is not a stream's or a connection profile's.")
            kept = printouts.profiles if name.collection == PROFILES else printouts.streams
            # Tailrace's names span all projects and locations.
            if other := next((each for each in kept if each.id == name.id and each != name), None):
                raise _invalid(f"{other} and {name} have one id.", "Import them apart, and rename one in its output.")
            if kept.setdefault(name, resource) != resource:
                raise _invalid(f"{name} is given twice, and not alike.", "Leave the older one out.")
    if not (printouts.profiles or printouts.streams):
        raise _invalid(f"{', '.join(paths)} has no stream and no connection profile.")
    return printouts


def _content(path: str) -> bytes:
    try:
        return sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes()
    except OSError as error:
        raise local_error("file_unreadable", f"Cannot read {path}: {error.strerror}.", "Check the path.") from None


def _documents(file: str, content: bytes) -> list[object]:
    """An error never quotes the file, which may hold a password."""
    try:
        text = content.decode(json.detect_encoding(content)).strip()
        if text.startswith(("{", "[")):
            return list(_json_documents(text))
        # Every value stays text, or a table called `on` or `2024` would not.
        return list(yaml.load_all(text, _TextLoader))
    except json.JSONDecodeError as error:
        raise _invalid(f"{file}, line {error.lineno}: this is not JSON: {error.msg}.") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else "?"
        raise _invalid(f"{file}, line {line}: this is neither JSON nor YAML.") from None
    except (UnicodeError, yaml.YAMLError):
        raise _invalid(f"{file} is not UTF-8 text, or has a control character.", "Save it as UTF-8.") from None
    except (RecursionError, ValueError):
        raise _invalid(f"{file} nests too deeply, or has too long a number.") from None


def _json_documents(text: str) -> Iterator[object]:
    """Several commands' output may follow one another."""
    decoder, place = json.JSONDecoder(object_pairs_hook=_without_repeats), 0
    while place < len(text):
        document, place = decoder.raw_decode(text, place)
        yield document
        place = len(text) - len(text[place:].lstrip())


def _without_repeats(pairs: list[tuple[str, object]]) -> Json:
    names = [name for name, _ in pairs]
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        fix = "Remove one. If YAML of several `describe`s was joined, put a line of --- between them."
        raise _invalid(f"A resource has the field {twice[:100]!r} twice.", fix)
    return dict(pairs)


class _TextLoader(yaml.BaseLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Json:  # type: ignore[override]
        return _without_repeats([(str(name), value) for name, value in self.construct_pairs(node, deep)])

    def construct_scalar(self, node: yaml.ScalarNode) -> str | None:  # type: ignore[override]
        return None if node.style is None and node.value in ("", "null") else str(node.value)


def _resources(file: str, found: object) -> Iterator[Json]:
    if isinstance(found, list):
        for each in found:
            yield from _resources(file, each)
    elif isinstance(found, dict) and {camel_case(name) for name in found} <= _OF_A_PAGE:
        page = {camel_case(name): value for name, value in found.items()}
        if page.get("nextPageToken"):
            raise _invalid(f"{file} is one page of a longer list.")
        yield from _resources(file, [page.get(PROFILES), page.get(STREAMS)])
    elif isinstance(found, dict):
        yield found
    elif found is not None:
        raise _invalid(f"{file} holds plain text, such as a table, where a resource should be.")


def _invalid(cause: str, fix: str = _PRINT_IT) -> CommandError:
    return local_error("invalid_file", cause, fix)
