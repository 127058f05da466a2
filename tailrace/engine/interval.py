import time


class Interval:
    """Paces work inside a loop."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self.restart()

    def restart(self) -> None:
        self._due_at = time.monotonic() + self._seconds

    def passed(self) -> bool:
        """True at most once each interval."""
        if time.monotonic() < self._due_at:
            return False
        self.restart()
        return True
