"""Has the services' refusals name Google's fields, where they would name Tailrace's own."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from tailrace.api.datastream.translation.objections import refusal_for
from tailrace.core.errors import Problem
from tailrace.core.refusals import InvalidError, RefusedError

_OF_RULES = re.compile(r"^tables\.(.+)\.target\.(partition|cluster_by)[\w.]*(?=:)")


@contextmanager
def in_googles_words(names: Mapping[str, str]) -> Iterator[None]:
    try:
        yield
    except RefusedError as error:
        error.problem = _reworded(error.problem, names)
        error.problems = problems = [_reworded(problem, names) for problem in error.problems]
        if isinstance(error, InvalidError) and problems:
            raise refusal_for(problems) from None
        raise


def _reworded(problem: Problem, names: Mapping[str, str]) -> Problem:
    """A plain word such as `host` is taken for a field only where it leads a sentence or a clause."""

    def renamed(found: re.Match[str]) -> str:
        is_field = not found[0].isalpha() or found.start() == 0 or message[: found.start()].endswith(": ")
        return names.get(found[0], found[0]) if is_field else found[0]

    message = _OF_RULES.sub(r"ruleSets, for \1", problem.message)
    field = "ruleSets" if message != problem.message else names.get(problem.field or "", problem.field)
    return problem.model_copy(update={"message": re.sub(r"\w+(\.\w+)*", renamed, message), "field": field})
