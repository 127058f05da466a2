"""What can go wrong, sorted by what should happen next. Connectors classify their drivers' errors."""

from typing import Literal

from pydantic import BaseModel, ConfigDict


class Problem(BaseModel):
    """A cause and its fix. `code` is stable; the sentences are for people."""

    model_config = ConfigDict(frozen=True)

    code: str
    message: str
    fix: str
    sql: str | None = None
    severity: Literal["error", "warning"] = "error"
    object: str | None = None
    field: str | None = None
    suggested_value: str | None = None
    """For `field`, once a person has confirmed it."""
    restarts_server: bool = False

    def about(self, name: str) -> "Problem":
        return self.model_copy(update={"object": name})

    def then(self, next_step: str) -> "Problem":
        return self.model_copy(update={"fix": f"{self.fix} Then {_uncapitalized(next_step)}"})

    def advises(self, step: str) -> bool:
        return step.lower() in self.fix.lower()

    def with_step(self, step: str, *, instead_of: str) -> "Problem":
        fix = self.fix.replace(instead_of, step).replace(_uncapitalized(instead_of), _uncapitalized(step))
        return self.model_copy(update={"fix": fix})

    def as_warning(self) -> "Problem":
        return self.model_copy(update={"severity": "warning"})


def _uncapitalized(sentence: str) -> str:
    return sentence[0].lower() + sentence[1:]


class TailraceError(Exception):
    def __init__(self, problem: Problem) -> None:
        super().__init__(problem.message)
        self.problem = problem


class TransientError(TailraceError):
    """May pass by itself, so the work is retried with back-off."""


class NeedsPersonError(TailraceError):
    """Will not pass until someone applies the fix."""


class ObjectError(NeedsPersonError):
    """Concerns one table only, so the others can go on."""


class RowError(ObjectError):
    """Rows that the destination cannot hold, and that may not become dead letters."""


class NotCompletableError(ObjectError):
    """Values that the log left out can no longer be looked up. A backfill makes up for them."""


class GapError(NeedsPersonError):
    """The log cannot be read on from the checkpoint."""

    def __init__(self, problem: Problem, *, is_lasting: bool = False, is_other_server: bool = False) -> None:
        super().__init__(problem)
        self.is_lasting = is_lasting
        """It must be remembered, since a later look at the source might not show it."""
        self.is_other_server = is_other_server
        """Perhaps by mistake, so only a person may recover from it."""


class SchemaMovedError(TransientError):
    """The table is no longer as the work was told. It is tried again once the catalogue has been read."""


class RowsMovedError(Exception):
    """Rows have moved with no trace in the log, so a backfill's chunks may miss some."""


class LeaseLostError(Exception):
    """Another worker may own this work now: stop without writing anything."""


class ControlUnavailableError(LeaseLostError):
    """The control database is away, so a task can neither store its progress nor show that its lease holds."""


# The way back for a table whose copy can no longer be kept equal by following the log.
COPY_AGAIN = "Resume this object, which copies it again, or remove it from the stream."
RECOVER = "Recover the stream, which goes on from the next position and backfills."


def problem_of(error: Exception) -> Problem:
    if isinstance(error, TailraceError):
        return error.problem
    # An unclassified error's text may quote a secret or a row, so only its type is passed on.
    return Problem(
        code="internal_error",
        message=f"Tailrace failed unexpectedly ({type(error).__name__}).",
        fix="The server's log has the traceback; please report it.",
    )
