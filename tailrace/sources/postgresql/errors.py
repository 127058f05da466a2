"""Sorts psycopg's errors into Tailrace's kinds."""

from collections.abc import Iterator
from contextlib import contextmanager

import psycopg

from tailrace.core.errors import NeedsPersonError, Problem, SchemaMovedError, TailraceError
from tailrace.network.postgresql.errors import message_of, server_trouble

_MISSING_TABLE_OR_COLUMN = ("42P01", "42703", "3F000")
_PERMISSION_DENIED = "42501"
_NOT_UTF8 = ("22021", "22P05")


def schema_moved(message: str) -> SchemaMovedError:
    return SchemaMovedError(Problem(code="schema_changed", message=message, fix="This is retried."))


def classify(error: psycopg.Error) -> TailraceError:
    if trouble := server_trouble(error, "source"):
        return trouble
    state, message = error.sqlstate, message_of(error)
    if state in _MISSING_TABLE_OR_COLUMN:
        return schema_moved(message)
    if state == _PERMISSION_DENIED:
        fix = "Validate the stream to see which privilege the role lacks."
        return NeedsPersonError(Problem(code="source_permission_denied", message=message, fix=fix))
    if state in _NOT_UTF8:
        fix = "Correct the text at the source. If it is in the log already, recover from the latest position."
        return NeedsPersonError(Problem(code="source_text_invalid", message=message, fix=fix))
    fix = f"Look up SQLSTATE {state} and the server's log, then try again."
    return NeedsPersonError(Problem(code="source_error", message=message, fix=fix))


@contextmanager
def classified() -> Iterator[None]:
    try:
        yield
    except psycopg.Error as error:
        raise classify(error) from None
