"""What commands print. The result goes to standard output, and all else to standard error."""

import json
import re
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any

from rich.console import Console, RenderableType
from rich.progress_bar import ProgressBar
from rich.table import Column, Table
from rich.text import Text

from tailrace.core import phrases

Json = dict[str, Any]
Columns = Mapping[str, Callable[[Any], object]]

_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_STYLES = {
    **dict.fromkeys(("running", "flowing", "completed", "resolved", "ready", "done"), "green"),
    **dict.fromkeys(("starting", "draining", "paused", "stopped", "left_out", "unsupported", "warning"), "yellow"),
    **dict.fromkeys(("failed", "failed_permanently", "parked", "firing", "silent", "denied", "error"), "red"),
    **dict.fromkeys(("equal", "repaired", "approved", "recovered", "rebuilt"), "green"),
    **dict.fromkeys(("healing", "dropped", "repairing", "cancelled", "held", "declined", "approval_needed"), "yellow"),
    **dict.fromkeys(("different", "gap_found", "verification_failed"), "red"),
}
_UNWRAPPED = 100_000


def plain(value: object, style: str = "") -> Text:
    """A table's name can hold anything, so it is never markup, and never an escape for the terminal."""
    return Text(_UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], shown(value)), style)


def shown(value: object) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    return ", ".join(map(shown, value)) if isinstance(value, list) else str(value)


def state(word: str) -> Text:
    return plain(word, _STYLES.get(word, ""))


def number(value: float | None) -> str:
    return "" if value is None else f"{value:,.0f}"


def size(value: float | None) -> str:
    from rich.filesize import decimal

    return "" if value is None else decimal(int(value))


def duration(seconds: float | None) -> str:
    return "" if seconds is None else phrases.duration(seconds)


def moment(text: str | None) -> str:
    return f"{datetime.fromisoformat(text).astimezone():%Y-%m-%d %H:%M:%S}" if text else ""


class Output:
    def __init__(self, *, as_json: bool) -> None:
        self.as_json = as_json
        self.out, self.err = (_console(stderr=is_error) for is_error in (False, True))

    def json(self, document: object) -> None:
        sys.stdout.write(json.dumps(document, indent=2) + "\n")

    def say(self, sentence: str, style: str = "") -> None:
        """Left out of JSON output."""
        if not self.as_json:
            self.out.print(plain(sentence, style), soft_wrap=True)

    def note(self, sentence: str, style: str = "") -> None:
        self.err.print(plain(sentence, style), soft_wrap=True)

    def done(self, document: object, sentence: str) -> None:
        if self.as_json:
            self.json(document)
        self.say(sentence)

    def listing(self, items: Sequence[Json], columns: Columns, when_empty: str) -> None:
        if self.as_json:
            self.json({"items": items})
        elif items:
            self.print_table(table(items, columns))
        else:
            self.note(when_empty)

    def details(self, document: Json) -> None:
        if self.as_json:
            self.json(document)
            return
        grid = Table("", "", box=None, pad_edge=False, show_header=False)
        for field, value in _leaves(document, ""):
            grid.add_row(plain(field, "bold"), plain(value))
        self.print_table(grid)

    def print_table(self, grid: Table) -> None:
        for column in grid.columns:
            column.overflow = "fold"
        if self.out.is_terminal:
            self.out.print(grid)
            return
        with self.out.capture() as captured:
            self.out.print(grid)
        sys.stdout.writelines(line.rstrip() + "\n" for line in captured.get().splitlines())

    def bar(self, done: int, total: int | None) -> RenderableType:
        if self.out.is_terminal:
            return ProgressBar(max(1, total or 0), done, width=12, finished_style="green")
        return f"{min(1, done / total):.0%}" if total else ""

    def problems(self, problems: Iterable[Json], console: Console | None = None) -> None:
        for problem in () if self.as_json else problems:
            about = f"{problem['object']}: " if problem["object"] else ""
            lines = [f"  Fix: {problem['fix']}", *(f"    {line}" for line in (problem["sql"] or "").splitlines())]
            heading = Text.assemble(state(problem["severity"]), ": ", plain(about + problem["message"]))
            (console or self.out).print(heading, plain("\n".join(lines)), sep="\n", soft_wrap=True)


def table(items: Iterable[Json], columns: Columns) -> Table:
    grid = Table(*(Column(plain(title)) for title in columns), box=None, pad_edge=False)
    for item in items:
        cells = (cell(item) for cell in columns.values())
        grid.add_row(*(cell if isinstance(cell, Text | ProgressBar) else plain(cell) for cell in cells))
    return grid


def _console(*, stderr: bool) -> Console:
    console = Console(stderr=stderr, highlight=False, markup=False, emoji=False)
    if not console.is_terminal:
        console.width = _UNWRAPPED
    return console


def _leaves(value: object, field: str) -> Iterable[tuple[str, object]]:
    if isinstance(value, list) and any(isinstance(each, dict) for each in value):
        value = dict(enumerate(value))
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _leaves(inner, f"{field}.{name}" if field else name)
    elif value not in (None, []):
        yield field, value
