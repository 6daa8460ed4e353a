"""Timing calls on the host's clock."""

import statistics
import time
from collections.abc import Callable, Sequence

MIN_RUNS = 3


def median_milliseconds(
    calls: Sequence[Callable[[], object]], seconds: float
) -> tuple[list[float], int]:
    """Each call's median, and how often each ran. They take turns, so they meet the same load."""
    rounds: list[list[float]] = []
    deadline = time.perf_counter() + seconds
    while len(rounds) < MIN_RUNS or time.perf_counter() < deadline:
        rounds.append([_milliseconds(call) for call in calls])
    return [statistics.median(times) for times in zip(*rounds, strict=True)], len(rounds)


def _milliseconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return (time.perf_counter() - start) * 1e3
