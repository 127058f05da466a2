from tempfile import SpooledTemporaryFile
from typing import IO

_MOST_IN_MEMORY = 128 << 10


def scratch_file() -> IO[bytes]:
    """It has no name, so a killed worker leaves nothing behind."""
    return SpooledTemporaryFile(_MOST_IN_MEMORY)
