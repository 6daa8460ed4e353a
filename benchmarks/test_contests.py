"""The contests as pytest-benchmark suites. The peers' times, from the same alternating rounds, are
in each result's `extra_info` and in the summary that `-rP` prints."""

import pytest

from benchmarks import cpu
from benchmarks.contest import OURS, Outcome
from benchmarks.timing import race

SUITES = {"networks": cpu.NETWORKS, "gemm": cpu.GEMMS, "depthwise": cpu.DEPTHWISE}


@pytest.mark.parametrize(
    "contest",
    [
        pytest.param(contest, id=contest.name, marks=pytest.mark.benchmark(group=group))
        for group, contests in SUITES.items()
        for contest in contests
    ],
)
def test_agrees_with_its_peers_and_is_timed_beside_them(contest, benchmark):
    runs = contest.checked_runs()
    outcome = Outcome(contest.name, race(runs))
    benchmark.extra_info.update(outcome.seconds, ratio=outcome.ratio)
    print(f"{outcome.peer}'s time over weftcl's: {outcome.ratio:.2f}")
    benchmark(runs[OURS])
