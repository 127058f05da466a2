import time


def eventually(observe, holds=bool, seconds=60):
    """Polls until `holds` is true of what `observe` returns, and returns that."""
    deadline = time.monotonic() + seconds
    while not holds(seen := observe()):
        assert time.monotonic() < deadline, f"after {seconds} s, still: {seen!r}"
        time.sleep(0.02)
    return seen
