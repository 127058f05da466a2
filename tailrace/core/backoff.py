import random


def backoff_seconds(failures: int, *, first: float, longest: float) -> float:
    """Doubles with each failure. The jitter keeps workers that failed together from retrying together."""
    ceiling = min(longest, first * 2.0 ** min(failures - 1, 30))
    return random.uniform(ceiling / 2, ceiling)
