from typing import Any

from tailrace.cli.failure import Exit

_BY_CODE = {
    "validation_failed": Exit.CHECK_FAILED,
    "wait_timed_out": Exit.TIMED_OUT,
    "objects_behind": Exit.NEEDS_PERSON,
    "stream_failed": Exit.NEEDS_PERSON,
    "stream_paused": Exit.NEEDS_PERSON,
    "stream_not_started": Exit.NEEDS_PERSON,
    "source_unavailable": Exit.CHECK_FAILED,
    "source_refused": Exit.CHECK_FAILED,
}
_BY_STATUS = {
    **dict.fromkeys((400, 413, 422), Exit.BAD_INPUT),
    **dict.fromkeys((401, 403, 429), Exit.NOT_ALLOWED),
    404: Exit.NOT_FOUND,
    **dict.fromkeys((502, 503, 504), Exit.UNAVAILABLE),
}


class CommandError(Exception):
    """In the form of the API's errors, whether it came from there or not."""

    def __init__(self, document: dict[str, Any], status: Exit | None = None) -> None:
        super().__init__(document["detail"])
        self.document = {"problems": [], **document}
        self.exit = status or _BY_CODE.get(document["code"]) or _BY_STATUS.get(document["status"], Exit.REFUSED)


def local_error(code: str, detail: str, fix: str, status: Exit = Exit.BAD_INPUT) -> CommandError:
    return CommandError({"code": code, "detail": detail, "fix": fix}, status)
