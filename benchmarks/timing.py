"""Timing contenders against each other, so that a noisy machine treats them all alike."""

import statistics
import time
from collections.abc import Callable, Mapping

import numpy as np

# Idle threads of some runtimes spin for a while, which would slow the next contender.
_REST_SECONDS = 0.25


def race(
    contenders: Mapping[str, Callable[[], object]],
    *,
    rounds: int = 7,
    seconds: float = 0.2,
    rest: float = _REST_SECONDS,
) -> dict[str, float]:
    """Each contender's median seconds a call. They take turns; a turn's first call only warms up.

    A contender must return only once its work is complete.
    """
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, run in contenders.items():
            time.sleep(rest)
            run()
            end = time.perf_counter() + seconds
            while (start := time.perf_counter()) < end:
                run()
                times[name].append(time.perf_counter() - start)
    return {name: statistics.median(samples) for name, samples in times.items()}


def check_agreement(results: Mapping[str, np.ndarray], tolerance: float) -> None:
    """Raise unless every result is within `tolerance` of the first one's largest magnitude."""
    (first, expected), *others = ((name, np.float64(r)) for name, r in results.items())
    for name, actual in others:
        error = np.abs(actual - expected).max() / np.abs(expected).max()
        if actual.shape != expected.shape or not error <= tolerance:
            raise AssertionError(f"{name} differs from {first} by {error:.2g} of the largest value")
