import time


def eventually(observe, holds=bool, seconds=60):
    """Polls until `holds` is true of what `observe` returns, and returns that."""
    began = time.monotonic()
    while not holds(seen := observe()):
        waited = time.monotonic() - began
        assert waited < seconds, f"after {seconds} s, still: {seen!r}"
        # Asking costs the server time, which the other tests need.
        time.sleep(min(0.25, 0.02 + waited / 20))
    return seen
