"""What is wrong with a request, or cannot be honoured, gathered so that all of it is reported at once."""

from tailrace.core.errors import Problem
from tailrace.core.refusals import InvalidError

INVALID, UNKNOWN, UNSUPPORTED = "invalid_field", "unknown_field", "unsupported_field"
_MOST_REPORTED = 20


class Objections:
    def __init__(self) -> None:
        self.problems: list[Problem] = []

    def invalid(self, path: str, cause: str, fix: str = "Correct it.") -> None:
        self._add(INVALID, path, cause, fix)

    def unknown(self, path: str, advice: str) -> None:
        self._add(UNKNOWN, path, advice, "")

    def unsupported(self, path: str, cause: str, fix: str, *, withheld: str | None = None) -> None:
        """`withheld` has the tables that the translation leaves out because of it."""
        self._add(UNSUPPORTED, path, cause, fix)
        self.problems[-1] = self.problems[-1].model_copy(update={"object": withheld})

    def raise_any(self) -> None:
        if problems := self.problems[:_MOST_REPORTED]:
            raise refusal_for(problems)

    def _add(self, code: str, path: str, cause: str, fix: str) -> None:
        path = path.encode(errors="replace").decode()
        self.problems.append(Problem(code=code, message=f"{path or 'The body'}: {cause}", fix=fix, field=path))


def refusal_for(problems: list[Problem]) -> InvalidError:
    message = " ".join(f"{problem.message} {problem.fix}".strip() for problem in problems)
    return InvalidError(problems[0].code, message, "", problems)


def invalid(path: str, cause: str, fix: str = "Correct it.") -> InvalidError:
    (objections := Objections()).invalid(path, cause, fix)
    return refusal_for(objections.problems)
