"""Errors of the REST API, each with BigQuery's HTTP status and `reason`."""

from collections.abc import Collection, Mapping
from typing import Any, ClassVar


class ApiError(Exception):
    http_status: ClassVar[int]
    reason: ClassVar[str]
    status: ClassVar[str]

    def detail(self) -> dict[str, str]:
        return {"reason": self.reason, "message": str(self), "domain": "global"}

    def body(self) -> dict[str, Any]:
        error = {"code": self.http_status, "message": str(self), "status": self.status}
        return {"error": {**error, "errors": [self.detail()]}}


class Invalid(ApiError):
    http_status, reason, status = 400, "invalid", "INVALID_ARGUMENT"


class InvalidQuery(ApiError):
    http_status, reason, status = 400, "invalidQuery", "INVALID_ARGUMENT"


class InUse(ApiError):
    http_status, reason, status = 400, "resourceInUse", "INVALID_ARGUMENT"


class OverBytesBilled(ApiError):
    http_status, reason, status = 400, "bytesBilledLimitExceeded", "INVALID_ARGUMENT"


class RateLimited(ApiError):
    http_status, reason, status = 403, "rateLimitExceeded", "PERMISSION_DENIED"


class AccessDenied(ApiError):
    http_status, reason, status = 403, "accessDenied", "PERMISSION_DENIED"

    def __init__(self, permission: str, resource: str) -> None:
        super().__init__(f"Access Denied: {resource}: Permission {permission} denied (or it may not exist).")
        self.permission = permission


class ResponseTooLarge(ApiError):
    http_status, reason, status = 403, "responseTooLarge", "PERMISSION_DENIED"

    def __init__(self) -> None:
        super().__init__(
            "Response too large to return. Consider specifying a destination table in your job configuration."
        )


class NotFound(ApiError):
    http_status, reason, status = 404, "notFound", "NOT_FOUND"

    def __init__(self, what: str) -> None:
        super().__init__(f"Not found: {what}")


class Duplicate(ApiError):
    http_status, reason, status = 409, "duplicate", "ALREADY_EXISTS"

    def __init__(self, what: str) -> None:
        super().__init__(f"Already Exists: {what}")


class Aborted(ApiError):
    http_status, reason, status = 409, "aborted", "ABORTED"


class PreconditionFailed(ApiError):
    http_status, reason, status = 412, "conditionNotMet", "FAILED_PRECONDITION"


class Unimplemented(ApiError):
    http_status, reason, status = 501, "notImplemented", "UNIMPLEMENTED"

    def __init__(self, what: str) -> None:
        super().__init__(f"The local BigQuery does not implement {what}")


def refuse_unknown(resource: Mapping[str, Any], known: Collection[str], where: str) -> None:
    """An option that was accepted and ignored would let a test pass for the wrong reason."""
    for key, value in resource.items():
        if key not in known and value is not None:
            raise Unimplemented(f"{key!r} in {where}")
