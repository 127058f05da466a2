"""Stores closed files on threads of its own, and retries what is transient."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from typing import IO

from tailrace.core.backoff import backoff_seconds
from tailrace.core.destination import Acknowledgement
from tailrace.core.errors import Problem, TransientError
from tailrace.core.failpoints import Failpoint, failpoint
from tailrace.destinations.files.open_file import OpenFile
from tailrace.destinations.files.stores.base import Store

_THREADS = 4
_MOST_WAITING_FILES, _MOST_WAITING_BYTES = 64, 256 << 20


class Uploads:
    def __init__(self, store: Store, check_lease: Callable[[], None]) -> None:
        self._store = store
        self._check_lease = check_lease
        self._threads = ThreadPoolExecutor(_THREADS, "upload")
        self._closed = threading.Event()
        self._files: list[OpenFile] = []
        self._holdups: dict[str, str] = {}

    def add(self, file: OpenFile) -> None:
        self._files.append(file)
        self._threads.submit(self._upload, file)

    def is_full(self) -> bool:
        self._files = [file for file in self._files if not file.acknowledgement.done()]
        return len(self._files) >= _MOST_WAITING_FILES or sum(file.size for file in self._files) >= _MOST_WAITING_BYTES

    def holdup(self) -> str | None:
        return next(iter(self._holdups.copy().values()), None)

    def close(self) -> None:
        self._closed.set()
        self._threads.shutdown(wait=False)

    def _upload(self, file: OpenFile) -> None:
        try:
            if not self._closed.is_set():
                file.store(self._put)
                failpoint(Failpoint.AFTER_UPLOAD)
                file.acknowledgement.set_result(Acknowledgement())
        except OSError as error:
            file.acknowledgement.set_exception(scratch_unusable(error))
        except Exception as error:
            file.acknowledgement.set_exception(error)
        finally:
            file.discard()

    def _put(self, name: str, file: IO[bytes], media_type: str) -> None:
        try:
            for failures in count(1):
                self._check_lease()
                try:
                    return self._store.put(name, file, media_type)
                except TransientError as error:
                    self._holdups[name] = f"Retrying: {error}"
                    if self._closed.wait(backoff_seconds(failures, first=0.2, longest=10)):
                        raise
        finally:
            self._holdups.pop(name, None)


def scratch_unusable(error: OSError) -> TransientError:
    message = f"Files gather in the worker's temporary folder, which cannot be written: {error.strerror}."
    fix = "This is retried. Free some space, set TMPDIR, or lower rotation_bytes."
    return TransientError(Problem(code="scratch_unusable", message=message, fix=fix))
