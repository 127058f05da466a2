"""Tailrace's problems, as Google's errors and validations."""

from collections.abc import Sequence
from uuid import NAMESPACE_URL, uuid5

from tailrace.api.datastream.translation.messages import present
from tailrace.api.datastream.translation.scalars import timestamp_of
from tailrace.core.errors import Problem
from tailrace.core.schema import Json

_ALL_MET = {"code": "TAILRACE_VALIDATE", "description": "Every check was made, and found nothing.", "state": "PASSED"}


def error_of(problem: Problem, resource: str, since: float | None = None) -> Json:
    """Its id stays the same for as long as the problem does."""
    return present(
        {
            "reason": problem.code.upper(),
            "errorUuid": str(uuid5(NAMESPACE_URL, f"{resource} {problem.code} {problem.message}")),
            "message": _sentences(problem),
            "errorTime": since and timestamp_of(since),
            "details": _facts(problem),
        }
    )


def validation_result(problems: Sequence[Problem]) -> Json:
    by_code: dict[str, list[Problem]] = {}
    for problem in problems:
        by_code.setdefault(problem.code.upper(), []).append(problem)
    validations = [
        {
            "code": code,
            "description": found[0].message,
            "state": "FAILED" if any(each.severity == "error" for each in found) else "WARNING",
            "message": [
                {"code": code, "message": _sentences(each), "level": each.severity.upper(), "metadata": _facts(each)}
                for each in found
            ],
        }
        for code, found in by_code.items()
    ]
    return {"validations": validations or [_ALL_MET]}


def _sentences(problem: Problem) -> str:
    return f"{f'{problem.object}: ' if problem.object else ''}{problem.message} {problem.fix}".strip()


def _facts(problem: Problem) -> Json:
    return present(problem.model_dump(include={"severity", "fix", "sql", "object", "suggested_value"}))
