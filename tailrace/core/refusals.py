"""Why a user's request is not carried out."""

from collections.abc import Sequence

from tailrace.core.errors import Problem, TailraceError


class RefusedError(TailraceError):
    def __init__(self, code: str, message: str, fix: str, problems: Sequence[Problem] = ()) -> None:
        super().__init__(Problem(code=code, message=message, fix=fix))
        self.problems = problems


class NotFoundError(RefusedError):
    pass


class InvalidError(RefusedError):
    """The request is wrong in itself, or for the source and destination that it names."""


class ConflictError(RefusedError):
    """The request does not fit the present state."""


class UnavailableError(RefusedError):
    """The same request may succeed later."""


class UnauthenticatedError(RefusedError):
    """It is not known who is asking."""


class ForbiddenError(RefusedError):
    """Whoever is asking may not do this."""


class StaleError(RefusedError):
    """The request was made for a version that someone has changed since."""


class ThrottledError(RefusedError):
    def __init__(self, code: str, message: str, seconds: int) -> None:
        super().__init__(code, message, f"Try again in {seconds} s.")
        self.seconds = seconds
