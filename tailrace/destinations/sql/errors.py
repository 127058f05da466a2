"""The errors of a statement, sorted by what the destination does about them."""

from tailrace.core.destination import TABLE_DELETED
from tailrace.core.errors import COPY_AGAIN, NeedsPersonError, ObjectError, Problem, TransientError
from tailrace.network.ends import unavailable


class StatementError(ObjectError):
    """The server refuses a statement, and would again."""

    def __init__(self, message: str, code: object) -> None:
        fix = f"Look up error {code}, and see to the destination table. Then resume the object."
        super().__init__(Problem(code="destination_error", message=message, fix=fix))


class RefusedRowError(StatementError):
    """Because of some of its rows."""


class StartAgainError(TransientError):
    """Sending the same rows again would not help, but going on from what is stored will."""


def denied(message: str) -> NeedsPersonError:
    fix = "Grant the destination's user what it lacks; docs/sql.md lists what it needs."
    return NeedsPersonError(Problem(code="destination_permission_denied", message=message, fix=fix))


def in_use(message: str) -> ObjectError:
    fix = "Drop that in the destination, and resume the object. Then make it again."
    return ObjectError(Problem(code="destination_has_dependents", message=message, fix=fix))


def read_only(message: str) -> TransientError:
    fix = "This is retried, in case of a failover. If it lasts, point the connection at a server that takes writes."
    return unavailable("destination", message, fix)


def start_again(message: str) -> StartAgainError:
    return StartAgainError(Problem(code="destination_changed", message=message, fix="This is retried."))


def table_missing(name: str) -> ObjectError:
    return ObjectError(Problem(code=TABLE_DELETED, message=f"{name} was dropped or renamed.", fix=COPY_AGAIN))


def table_replaced(name: str) -> ObjectError:
    message = f"{name} was replaced, or is no longer this stream's."
    return ObjectError(Problem(code="destination_table_replaced", message=message, fix=COPY_AGAIN))
