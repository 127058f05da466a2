"""A folder on the workers."""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import IO

from tailrace.core.errors import NeedsPersonError, Problem, TransientError
from tailrace.core.failpoints import Failpoint, failpoint

_PIECE_BYTES = 1 << 20
_LASTING = (errno.EACCES, errno.EPERM, errno.EROFS, errno.ENOTDIR, errno.EEXIST, errno.ENAMETOOLONG)
_OPEN_FILES = Path("/proc/self/fd")


class Folder:
    def __init__(self, root: str) -> None:
        self._root = Path(root)

    def check(self) -> list[Problem]:
        with self._classified():
            if not os.access(self._existing_root(), os.W_OK | os.X_OK):
                raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
        return []

    def put(self, name: str, file: IO[bytes], media_type: str) -> None:
        with self._classified(), ExitStack() as stack:
            path = self._existing_root() / name
            self._make(path.parent)
            folder = stack.enter_context(_opened(path.parent))
            nameless = _nameless(folder)
            hidden = f".{path.name}.partial"
            flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC
            with open(nameless or os.open(hidden, flags, 0o666, dir_fd=folder), "wb") as copy:
                file.seek(0)
                shutil.copyfileobj(file, copy, _PIECE_BYTES)
                failpoint(Failpoint.DURING_UPLOAD)
                copy.flush()
                os.fsync(copy.fileno())
                if nameless:
                    with suppress(FileExistsError):
                        os.link(_OPEN_FILES / str(nameless), path.name, dst_dir_fd=folder)
                else:
                    os.replace(hidden, path.name, src_dir_fd=folder, dst_dir_fd=folder)
            os.fsync(folder)

    def children(self, folder: str, most: int) -> list[str]:
        with self._classified(), suppress(FileNotFoundError), os.scandir(self._root / folder) as entries:
            return list(islice((f"{folder}/{each.name}" for each in entries if each.name[0] != "."), most))
        return []

    def open(self, name: str) -> IO[bytes]:
        with self._classified():
            return (self._root / name).open("rb")

    def close(self) -> None:
        """It holds nothing open."""

    def _existing_root(self) -> Path:
        """It is never made: it may be a volume that is not mounted."""
        if not self._root.is_dir():
            message, fix = f"The worker has no folder {self._root}.", "Create it, or mount it, on every worker."
            raise NeedsPersonError(Problem(code="destination_missing", message=message, fix=fix))
        return self._root

    def _make(self, folder: Path) -> None:
        if folder != self._root:
            self._make(folder.parent)
            folder.mkdir(exist_ok=True)
            # Even if it was there: whoever made it may not have come this far.
            with _opened(folder.parent) as parent:
                os.fsync(parent)

    @contextmanager
    def _classified(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            message = f"{error.filename or self._root} cannot be written: {error.strerror}."
            if error.errno in _LASTING:
                fix = "Let the workers' user write there, and move any file that is in a folder's way."
                raise NeedsPersonError(
                    Problem(code="destination_permission_denied", message=message, fix=fix)
                ) from None
            fix = "This is retried. If it lasts, check the disk's space and its mount."
            raise TransientError(Problem(code="destination_unavailable", message=message, fix=fix)) from None


@contextmanager
def _opened(folder: Path) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _nameless(folder: int) -> int | None:
    """A file that nobody sees until it is linked, and that a crash removes. NFS and macOS have none."""
    with suppress(OSError, AttributeError):
        return os.open(".", os.O_TMPFILE | os.O_WRONLY, 0o666, dir_fd=folder) if _OPEN_FILES.is_dir() else None
    return None
