"""Sorts BigQuery's errors into Tailrace's kinds."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from google.api_core import exceptions
from google.auth.exceptions import GoogleAuthError, RefreshError
from grpc import StatusCode

from tailrace.core.errors import COPY_AGAIN, NeedsPersonError, ObjectError, Problem, TailraceError, TransientError

_BUSY_REASONS = {"rateLimitExceeded", "backendError", "internalError", "jobRateLimitExceeded"}
_PASSING_CODES = {
    StatusCode.UNAVAILABLE,
    StatusCode.INTERNAL,
    StatusCode.ABORTED,
    StatusCode.CANCELLED,
    StatusCode.DEADLINE_EXCEEDED,
    StatusCode.RESOURCE_EXHAUSTED,
    StatusCode.UNKNOWN,
}
# The write path learns of new columns and new tables minutes after the REST API does.
_WRITE_PATH_LAG = re.compile(r"SCHEMA_MISMATCH_EXTRA_FIELDS|more fields than|extra (proto )?fields|re-created", re.I)
_GRANT = "Give the identity BigQuery Data Editor on the project or dataset, and BigQuery Job User on the project."


@dataclass(frozen=True)
class AppendFailure:
    code: StatusCode
    message: str


def is_busy(error: Exception) -> bool:
    """Whether a REST call is worth repeating at once."""
    if not isinstance(error, exceptions.GoogleAPICallError):
        return False
    reasons = {detail.get("reason") for detail in error.errors if isinstance(detail, dict)}
    return bool(reasons & _BUSY_REASONS) or isinstance(error, exceptions.ServerError | exceptions.TooManyRequests)


def unavailable(cause: str) -> TransientError:
    fix = "This is retried. If it lasts, check the network path to BigQuery and the project's quotas."
    return TransientError(Problem(code="destination_unavailable", message=f"BigQuery: {cause}", fix=fix))


def table_missing(table: str, cause: str = "was deleted") -> ObjectError:
    return ObjectError(Problem(code="destination_table_missing", message=f"{table} {cause}.", fix=COPY_AGAIN))


def _denied(cause: str) -> NeedsPersonError:
    return NeedsPersonError(Problem(code="destination_permission_denied", message=f"BigQuery: {cause}", fix=_GRANT))


def _refused(cause: str) -> NeedsPersonError:
    fix = "Correct what BigQuery names, then try again."
    return NeedsPersonError(Problem(code="destination_error", message=f"BigQuery: {cause}", fix=fix))


@contextmanager
def classified() -> Iterator[None]:
    """For calls of the REST API."""
    try:
        yield
    except exceptions.RetryError as error:
        raise unavailable(getattr(error.cause, "message", "it stayed busy")) from None
    except exceptions.GoogleAPICallError as error:
        if is_busy(error) or "quota" in error.message.lower():
            raise unavailable(error.message) from None
        is_denial = isinstance(error, exceptions.Forbidden | exceptions.Unauthorized)
        raise (_denied if is_denial else _refused)(error.message) from None
    except (GoogleAuthError, OSError) as error:
        if isinstance(error, RefreshError) and not error.retryable:
            problem = Problem(
                code="destination_credentials",
                message="Google refused the connection's credentials.",
                fix="Give the connection a current key of an enabled service account.",
            )
            raise NeedsPersonError(problem) from None
        raise unavailable(f"cannot be reached ({type(error).__name__}).") from None


def judge_append(failure: AppendFailure, table: str, check_table: Callable[[], None]) -> TailraceError:
    """A TransientError means that the same rows should be sent again."""
    cause = f"{failure.code.name} on {table}: {failure.message}"
    if failure.code in (StatusCode.NOT_FOUND, StatusCode.PERMISSION_DENIED):
        try:
            check_table()
        except TailraceError as error:
            return error
    if failure.code in (StatusCode.PERMISSION_DENIED, StatusCode.UNAUTHENTICATED):
        return _denied(cause)
    if failure.code in _PASSING_CODES or failure.code is StatusCode.NOT_FOUND or _WRITE_PATH_LAG.search(cause):
        return unavailable(cause)
    return _refused(cause)
