"""Sorts BigQuery's errors into Tailrace's kinds."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

from google.api_core import exceptions
from google.auth.exceptions import GoogleAuthError, RefreshError
from google.cloud.bigquery_storage_v1 import types
from google.rpc.status_pb2 import Status
from grpc import StatusCode

from tailrace.core.destination import TABLE_DELETED
from tailrace.core.errors import COPY_AGAIN, NeedsPersonError, ObjectError, Problem, TailraceError, TransientError
from tailrace.network.google import credentials_refused

_BUSY_REASONS = {"rateLimitExceeded", "backendError", "internalError", "jobRateLimitExceeded"}
# These take a long wait, or a new job.
_PASSING_REASONS = {"quotaExceeded", "jobBackendError", "jobInternalError", "tableUnavailable"}
# They come as 403, and no role helps.
_NOT_ABOUT_ROLES = {"accessNotConfigured", "billingNotEnabled", "blocked", "policyViolation", "responseTooLarge"}
_PASSING_CODES = {
    StatusCode.UNAVAILABLE,
    StatusCode.INTERNAL,
    StatusCode.ABORTED,
    StatusCode.CANCELLED,
    StatusCode.DEADLINE_EXCEEDED,
    StatusCode.RESOURCE_EXHAUSTED,
    StatusCode.UNKNOWN,
}
# The write path learns of new tables, new columns and dropped requirements minutes after the REST API does.
_WRITE_PATH_LAG = re.compile(
    r"SCHEMA_MISMATCH_EXTRA_FIELDS|more fields than|extra (proto )?fields|missing in the proto message|re-created", re.I
)
FINALIZED = re.compile(r"\s(been|already|is) finalized\b|\(STREAM_FINALIZED\)")
_JOB_ID = re.compile(r"^Job ID: (\S+)$", re.M)
_GRANT = "Give the identity BigQuery Data Editor on the project or dataset, and BigQuery Job User on the project."
_GRANT_KEY = "Give BigQuery's encryption service account Cloud KMS CryptoKey Encrypter/Decrypter on the table's key."
_STATUS_CODES = {code.value[0]: code for code in StatusCode}


class TableBehindError(TransientError):
    """The write path does not know one table as it is yet. Other tables need not wait."""


class StartAgainError(TransientError):
    """Sending the same rows again would not help, but going on from what is stored will."""


@dataclass(frozen=True)
class WriteFailure:
    code: StatusCode
    message: str

    @classmethod
    def of(cls, error: Any) -> Self:
        trailer = dict(error.trailing_metadata() or ()).get("grpc-status-details-bin", b"")
        return cls(error.code(), (error.details() or "") + _storage_codes(Status.FromString(trailer)))

    @classmethod
    def of_status(cls, status: Any) -> Self:
        return cls(_STATUS_CODES.get(status.code, StatusCode.UNKNOWN), status.message + _storage_codes(status))

    @property
    def may_be_about_table(self) -> bool:
        """A missing table can also show as a denial."""
        is_missing = self.code in (StatusCode.NOT_FOUND, StatusCode.PERMISSION_DENIED)
        return is_missing or bool(_WRITE_PATH_LAG.search(self.message))


def _storage_codes(status: Any) -> str:
    found = types.StorageError.pb()()
    # Google may add codes that this client has no name for.
    names = {number: name for name, number in found.StorageErrorCode.items()}
    return "".join(f" ({names.get(found.code, found.code)})" for detail in status.details if detail.Unpack(found))


def _reasons(error: exceptions.GoogleAPICallError) -> set[str | None]:
    return {detail.get("reason") for detail in error.errors if isinstance(detail, dict)}


def is_busy(error: Exception) -> bool:
    """Whether a REST call is worth repeating at once."""
    if not isinstance(error, exceptions.GoogleAPICallError):
        return False
    if _reasons(error) & _BUSY_REASONS:
        return True
    # A failed job has no response, and the client calls it a 500 if it does not know the reason.
    if error.response is None or isinstance(error, exceptions.MethodNotImplemented):
        return False
    return isinstance(error, exceptions.ServerError | exceptions.TooManyRequests)


def unavailable(cause: str) -> TransientError:
    fix = "This is retried. If it lasts, check the network path to BigQuery and the project's quotas."
    return TransientError(Problem(code="destination_unavailable", message=f"BigQuery: {cause}", fix=fix))


def start_again(cause: str) -> StartAgainError:
    return StartAgainError(unavailable(cause).problem)


def table_missing(table: str) -> ObjectError:
    return ObjectError(Problem(code=TABLE_DELETED, message=f"{table} was deleted.", fix=COPY_AGAIN))


def table_replaced(table: str, cause: str) -> ObjectError:
    return ObjectError(Problem(code="destination_table_replaced", message=f"{table} {cause}.", fix=COPY_AGAIN))


def _denied(cause: str, fix: str = _GRANT) -> NeedsPersonError:
    return NeedsPersonError(Problem(code="destination_permission_denied", message=f"BigQuery: {cause}", fix=fix))


def _refused(cause: str) -> NeedsPersonError:
    fix = "Correct what BigQuery names, then try again."
    return NeedsPersonError(Problem(code="destination_error", message=f"BigQuery: {cause}", fix=fix))


@contextmanager
def classified() -> Iterator[None]:
    """For calls of the REST API."""
    try:
        yield
    except exceptions.RetryError as error:
        raise unavailable(getattr(error.cause, "message", _out_of_reach(error.cause))) from None
    except exceptions.GoogleAPICallError as error:
        if is_busy(error) or _reasons(error) & _PASSING_REASONS:
            raise unavailable(_words_of(error)) from None
        is_denial = isinstance(error, exceptions.Forbidden | exceptions.Unauthorized)
        kind = _denied if is_denial and not _reasons(error) & _NOT_ABOUT_ROLES else _refused
        raise kind(_words_of(error)) from None
    except (GoogleAuthError, OSError) as error:
        if isinstance(error, RefreshError) and not error.retryable:
            raise credentials_refused() from None
        raise unavailable(_out_of_reach(error)) from None


def _words_of(error: exceptions.GoogleAPICallError) -> str:
    """Without the request that the client puts around them, unless the answer is not BigQuery's own."""
    said = [detail["message"] for detail in error.errors if isinstance(detail, dict) and detail.get("message")]
    if not said:
        return str(error.message)
    job = _JOB_ID.search(error.message)
    return "; ".join(dict.fromkeys(said)) + (f" (job {job[1]})" if job else "")


def _out_of_reach(error: object) -> str:
    return f"cannot be reached ({type(error).__name__})."


def judge_write(failure: WriteFailure, table: str) -> TailraceError:
    """For a table that is known to be there. A TransientError means that the same call should be made again."""
    cause = f"{failure.code.name} on {table}: {failure.message}"
    if "(KMS_SERVICE_ERROR)" in cause:
        return unavailable(cause)
    if "(KMS_PERMISSION_DENIED)" in cause:
        return _denied(cause, _GRANT_KEY)
    if failure.code in (StatusCode.PERMISSION_DENIED, StatusCode.UNAUTHENTICATED):
        return _denied(cause)
    if failure.code is StatusCode.NOT_FOUND or _WRITE_PATH_LAG.search(cause):
        return TableBehindError(unavailable(cause).problem)
    return unavailable(cause) if failure.code in _PASSING_CODES else _refused(cause)
