"""Where finished files go."""

from typing import IO, Protocol

from tailrace.core.errors import Problem


class Store(Protocol):
    """Names are paths from its root. Its errors are classified."""

    def check(self) -> list[Problem]: ...

    def put(self, name: str, file: IO[bytes], media_type: str) -> None:
        """It appears whole or not at all, and is durable on return. A name is only ever given one content."""

    def children(self, folder: str, most: int) -> list[str]:
        """The paths of files and folders. Raises NeedsPersonError if they may not be listed."""

    def open(self, name: str) -> IO[bytes]: ...

    def close(self) -> None: ...
