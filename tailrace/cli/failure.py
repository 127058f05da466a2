from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum
from typing import NoReturn

import typer


class Exit(IntEnum):
    REFUSED = 1
    BAD_INPUT = 2
    UNAVAILABLE = 3
    NOT_ALLOWED = 4
    NOT_FOUND = 5
    CHECK_FAILED = 6
    TIMED_OUT = 7
    NEEDS_PERSON = 8
    DIFFERS = 9


def fail(*sentences: str) -> NoReturn:
    typer.echo(" ".join(sentences), err=True)
    raise typer.Exit(Exit.REFUSED)


@contextmanager
def failing_plainly() -> Iterator[None]:
    from tailrace.core.errors import ControlUnavailableError, TailraceError

    try:
        yield
    except TailraceError as error:
        fail(error.problem.message, error.problem.fix)
    except ControlUnavailableError as error:
        fail(f"The control database cannot be reached: {error}")
