"""A quicker start for the processes that import large libraries."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def loading() -> Iterator[None]:
    """What is imported stays for good, so the collector need not walk it: not meanwhile, later or at exit."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
