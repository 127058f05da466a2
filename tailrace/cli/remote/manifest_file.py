"""Reads and writes the YAML file of `apply` and `export`."""

import os
import re
import sys
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from tailrace.cli.remote.errors import CommandError, local_error
from tailrace.cli.remote.output import Json

KINDS = ("connections", "streams")
_LARGEST_BYTES = 1 << 20
_DEEPEST = 16
# A few aliases of aliases can stand for billions of values.
_MOST_VALUES = 200_000
_VARIABLE = re.compile(r"\$(\$?)\{(?:([A-Za-z_][A-Za-z0-9_]*)(?::-([^}]*))?\})?")
# With their entries commented out these mean what they would if absent. An empty `include` would mean every table.
_SECTIONS = ("backfill", "alerts", "source_options", "policies", "recovery", "verify", "approvals")
_MAY_BE_BLANK = {*KINDS, *_SECTIONS, "exclude", "exclude_columns", "tables"}
_NULL, _MERGE = "tag:yaml.org,2002:null", "tag:yaml.org,2002:merge"
_QUOTE_IT = 'Put a value that has any of * { } : # @ in quotes, as in "*.*" and "{table}". Indent with spaces.'
_FILL_IT = 'Give it one, or remove it. A value that begins with # or { goes in quotes, as in "{table}".'
# Web pages and word processors put these in. YAML takes them for part of a name.
_ODD_SPACE = re.compile(rb"^ *(?:- *)?(?:[\w.-]+:? *)?\xc2\xa0", re.MULTILINE)


@dataclass
class Manifest:
    document: Json = field(default_factory=lambda: {kind: [] for kind in KINDS})
    places: dict[str, str] = field(default_factory=dict)
    """By dotted path, the file and line of each value."""

    def place_of(self, dotted: str) -> str | None:
        while dotted and dotted not in self.places:
            dotted = dotted.rpartition(".")[0]
        return self.places.get(dotted)


def read(paths: list[str]) -> Manifest:
    manifest = Manifest()
    for path in paths:
        name = "standard input" if path == "-" else path
        reader = _Reader(name, manifest)
        for root in _documents(name, _content(path)):
            reader.add(root)
    if not any(manifest.document.values()):
        fix = "Give it `connections:` or `streams:`, as `tailrace export` does."
        raise local_error("invalid_file", f"{', '.join(paths)} has nothing to apply.", fix)
    return manifest


def _content(path: str) -> bytes:
    try:
        with nullcontext(sys.stdin.buffer) if path == "-" else Path(path).open("rb") as file:
            content = file.read(_LARGEST_BYTES + 1)
    except OSError as error:
        raise local_error("file_unreadable", f"Cannot read {path}: {error.strerror}.", "Check the path.") from None
    if len(content) > _LARGEST_BYTES:
        raise local_error("invalid_file", f"{path} is over 1 MiB.", "Split it, or select tables by pattern.")
    return content


def _documents(name: str, content: bytes) -> list[yaml.Node]:
    """An error never quotes the file, which may hold a password."""
    if odd := _ODD_SPACE.search(content):
        number = content.count(b"\n", 0, odd.end()) + 1
        raise local_error("invalid_file", f"{name}, line {number}: it has a non-breaking space.", "Type a plain one.")
    try:
        return list(yaml.compose_all(content, yaml.SafeLoader))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else "?"
        cause = re.sub(r"(alias|anchor|handle) '.*'", r"\1", error.problem or "").replace("'\\t'", "tab")
        fix = "Remove the ``` lines around it." if "'`'" in cause else _QUOTE_IT
        raise local_error("invalid_file", f"{name}, line {line}: this is not YAML: {cause}.", fix) from None
    except yaml.YAMLError:
        message = f"{name} is not UTF-8 text, or has a control character."
        raise local_error("invalid_file", message, "Save it as UTF-8.") from None
    except RecursionError:
        raise local_error("invalid_file", f"{name} nests over {_DEEPEST} levels.", "Use known fields.") from None


class _Reader:
    """Every value stays text, and the server makes numbers of those that are. YAML would turn 0123 into 83."""

    def __init__(self, name: str, manifest: Manifest) -> None:
        self._name = name
        self._manifest = manifest
        self._values = 0

    def add(self, root: yaml.Node) -> None:
        if root.tag == _NULL:
            return
        if not isinstance(root, yaml.MappingNode):
            raise self._error(root, "this is not a mapping.", "Begin with `connections:` or `streams:`.")
        for key, node in self._members(root, 0).items():
            # As in Compose files, these only hold what others refer to.
            if key.startswith("x-") or node.tag == _NULL:
                continue
            if key not in KINDS:
                from tailrace.core.config import advice_on

                raise self._error(node, f"{key[:100]}: {advice_on(key, KINDS)}", "")
            if not isinstance(node, yaml.SequenceNode):
                raise self._error(node, f"{key} is not a list.", "Begin each entry with `- name:`.")
            entries = self._manifest.document[key]
            for entry in node.value:
                entries.append(self._value(entry, (key, str(len(entries)))))

    def _value(self, node: yaml.Node, path: tuple[str, ...]) -> Any:
        self._count(node, values=1, depth=len(path))
        if not node.tag.startswith("tag:yaml.org,2002:"):
            raise self._error(node, "a value begins with !, which YAML takes for a tag.", "Put it in quotes.")
        self._manifest.places[".".join(path)] = self._place(node)
        if isinstance(node, yaml.SequenceNode):
            return [self._value(each, (*path, str(index))) for index, each in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            members = self._members(node, len(path)).items()
            kept = [(key, each) for key, each in members if not (key in _MAY_BE_BLANK and each.tag == _NULL)]
            return {key: self._value(each, (*path, key)) for key, each in kept}
        if node.tag == _NULL and not node.value:
            raise self._error(node, f"{'.'.join(path[2:])[:100] or 'an entry'} has no value.", _FILL_IT)
        return None if node.tag == _NULL else _VARIABLE.sub(lambda found: self._variable(node, found), node.value)

    def _members(self, node: yaml.MappingNode, depth: int) -> dict[str, yaml.Node]:
        self._count(node, values=len(node.value), depth=depth)
        inherited: dict[str, yaml.Node] = {}
        own: dict[str, yaml.Node] = {}
        for key, value in node.value:
            parents = value.value if isinstance(value, yaml.SequenceNode) else [value]
            if key.tag == _MERGE and all(isinstance(parent, yaml.MappingNode) for parent in parents):
                for parent in parents:
                    inherited = self._members(parent, depth + 1) | inherited
            elif not isinstance(key, yaml.ScalarNode):
                raise self._error(key, "a field's name is not plain text.", _QUOTE_IT)
            elif key.value in own:
                raise self._error(key, f"{key.value[:100]} is given twice.", "Remove one, or add a missing dash.")
            else:
                own[key.value] = value
        return inherited | own

    def _count(self, node: yaml.Node, *, values: int, depth: int) -> None:
        self._values += values
        if depth > _DEEPEST or self._values > _MOST_VALUES:
            raise self._error(node, "it nests too deeply, or its aliases stand for too much.", "Use known fields.")

    def _variable(self, node: yaml.Node, found: re.Match[str]) -> str:
        is_escaped, name, default = found.groups()
        if is_escaped:
            return found[0][1:]
        if name is None:
            raise self._error(node, "a ${ is not followed by a variable's name and }.", "Write $${ to mean ${ itself.")
        # CI systems give a secret that they do not have as an empty variable.
        if value := os.environ.get(name) or default:
            return value
        raise self._error(node, f"the variable {name} is not set, or is empty.", "Export it.")

    def _place(self, node: yaml.Node) -> str:
        return f"{self._name}, line {node.start_mark.line + 1}"

    def _error(self, node: yaml.Node, cause: str, fix: str) -> CommandError:
        return local_error("invalid_file", f"{self._place(node)}: {cause}", fix)


class Variable(str):
    """A `${NAME}` that is written as it is, for `apply` to fill in."""


class _Dumper(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        is_block = "\n" in data and all(line and line.isprintable() for line in data.removesuffix("\n").split("\n"))
        style = "|" if is_block else None if data.isprintable() else '"'
        return self.represent_scalar("tag:yaml.org,2002:str", data, style=style)


_Dumper.add_representer(str, _Dumper.represent_str)


def text_of(document: Json, secrets: dict[str, list[str]]) -> str:
    """`secrets` has each connection's secret fields, which are only named, in comments."""
    lines = []
    for kind in KINDS:
        lines.append(f"{kind}:" if document[kind] else f"{kind}: []")
        for entry in document[kind]:
            text = yaml.dump([escaped(entry)], Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=120)
            lines += [f"  {line}" if line else "" for line in text.rstrip("\n").split("\n")]
            for secret in secrets.get(entry["name"], ()) if kind == "connections" else ():
                variable = variable_for(entry["name"], secret)
                lines.append(f"    # Stored, and kept while it is left out: {secret}: {variable}")
    return "\n".join(lines) + "\n"


def variable_for(connection: str, field: str) -> Variable:
    # A variable's name cannot begin with a digit.
    name = re.sub(r"\W|^(?=\d)", "_", f"{connection}_{field}").upper()
    return Variable(f"${{{name}}}")


def escaped(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: escaped(inner) for name, inner in value.items()}
    if isinstance(value, Variable):
        return str(value)
    if isinstance(value, list):
        return list(map(escaped, value))
    return value.replace("${", "$${") if isinstance(value, str) else value
