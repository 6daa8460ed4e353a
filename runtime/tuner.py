"""Searching for each layer's quickest settings on the device at hand."""

import statistics
import time
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np

from weftcl.core.arguments import real_number
from weftcl.core.configs import search_space
from weftcl.core.data_types import Array
from weftcl.core.errors import WeftError
from weftcl.core.tuning import Setting, Tuning
from weftcl.runtime.scheduler import CLScheduler
from weftcl.runtime.tuning_file import device_key, save_settings

_ROUNDS = 9
_SAMPLE_SECONDS = 1e-3
# A candidate must be this much quicker in three rounds of four, and is dropped early if far slower.
_WIN, _HOPELESS = 0.98, 1.25
# The error allowed against the default kernel, as a share of the largest result, by its bytes.
_TOLERANCES = {2: 1e-2, 4: 1e-4, 8: 1e-10}


class Runnable(Protocol):
    @property
    def signature(self) -> Hashable:
        """Equal for two that launch the same kernels alike."""

    def run(self) -> None: ...

    def results(self) -> list[Array]:
        """The outputs of a run that began with them poisoned."""


@dataclass(frozen=True)
class Workload:
    """A layer, how often its like occurs in the model, and how to build it on fixed data."""

    name: str
    count: int
    build: Callable[[CLScheduler], Runnable]


class Tunable(Protocol):
    scheduler: CLScheduler

    def workloads(self, shapes: Mapping[str, Sequence[int]] | None, /) -> list[Workload]: ...


@dataclass
class TunedLayer:
    """The seconds of one run of a layer, before and after."""

    name: str
    count: int
    before: float
    after: float
    candidates: int = 0


@dataclass
class _Entry:
    """A layer under search: its best form so far, and the choices that made it."""

    workload: Workload
    best: Runnable
    choices: list[Setting]
    expected: list[Array]
    result: TunedLayer
    tried: set[Hashable] = field(default_factory=set)


class CLTuner:
    """Tunes a model's layers, costliest first, one config field at a time.

    Each gain is saved to the tuning file at once, and applies to every later plan on the device.
    `progress` is called with the share of the budget spent, and the layer at hand.
    """

    def __init__(self, *, progress: Callable[[float, str], object] | None = None) -> None:
        self._progress = progress

    def tune(
        self,
        model: Tunable,
        *,
        budget: float = 60,
        shapes: Mapping[str, Sequence[int]] | None = None,
    ) -> list[TunedLayer]:
        """Search for about `budget` seconds; returns the layers that there was time to measure."""
        search = _Search(model.scheduler, real_number("budget", budget), self._progress)
        return search.run(model.workloads(shapes))


class _Search:
    def __init__(
        self, scheduler: CLScheduler, budget: float, progress: Callable[[float, str], object] | None
    ) -> None:
        self._scheduler, self._budget, self._progress = scheduler, budget, progress
        self._start = time.monotonic()

    def run(self, workloads: list[Workload]) -> list[TunedLayer]:
        entries = [self._enter(workload) for workload in workloads if self._goes_on(workload.name)]
        waiting = list(entries)
        while waiting:
            entry = max(waiting, key=lambda e: e.result.after * e.result.count)
            waiting.remove(entry)
            if gains := self._descend(entry):
                # What suits one layer usually suits its kind, at one candidate each.
                for other in waiting:
                    self._adopt(other, gains)
        return [entry.result for entry in entries]

    def _goes_on(self, name: str) -> bool:
        spent = time.monotonic() - self._start
        if self._progress and spent < self._budget:
            self._progress(spent / self._budget, name)
        return spent < self._budget

    def _enter(self, workload: Workload) -> _Entry:
        best, choices = self._build(workload, [])
        expected = best.results()
        seconds = min(self._seconds(best, 1) for _ in range(3))
        result = TunedLayer(workload.name, workload.count, seconds, seconds)
        return _Entry(workload, best, choices, expected, result, {best.signature})

    def _descend(self, entry: _Entry) -> list[Setting]:
        """Change one field at a time until none helps; returns the changes that did."""
        gains: list[Setting] = []
        while found := [change for change in self._changes(entry) if self._try(entry, [change])]:
            gains += found
        return gains

    def _changes(self, entry: _Entry) -> Iterator[Setting]:
        """Lazily, since a new method or variant brings other sections into play."""
        for section, fields in search_space().items():
            for name, values in fields.items():
                for choice in [c for c in entry.choices if c.section == section]:
                    others = (value for value in values if value != choice.fields[name])
                    yield from (Setting(section, choice.when, {name: value}) for value in others)

    def _adopt(self, entry: _Entry, gains: list[Setting]) -> None:
        for section in search_space():
            fields = {n: v for g in gains if g.section == section for n, v in g.fields.items()}
            own = [choice for choice in entry.choices if choice.section == section and fields]
            self._try(entry, [Setting(section, choice.when, fields) for choice in own])

    def _try(self, entry: _Entry, changes: list[Setting]) -> bool:
        if not (changes and self._goes_on(entry.workload.name)):
            return False
        try:
            candidate, choices = self._build(entry.workload, changes)
            if candidate.signature in entry.tried:
                return False
            entry.tried.add(candidate.signature)
            entry.result.candidates += 1
            if not all(map(_agrees, candidate.results(), entry.expected)):
                return False
            ratio = self._ratio(candidate, entry)
        except WeftError:  # It was refused, or did not build or launch.
            return False
        if ratio is None:
            return False
        device = self._scheduler.device_info
        save_settings(device_key(self._scheduler.device, device.target), changes)
        self._scheduler.device_info = replace(device, tuning=device.tuning.with_settings(changes))
        entry.best, entry.choices = candidate, choices
        entry.result.after *= ratio
        return True

    def _build(self, workload: Workload, changes: list[Setting]) -> tuple[Runnable, list[Setting]]:
        device, log = self._scheduler.device_info, list[Setting]()
        tuning = Tuning(device.tuning.with_settings(changes).settings, log)
        runnable = workload.build(self._scheduler.described_as(replace(device, tuning=tuning)))
        return runnable, list({(c.section, *c.when.items()): c for c in log}.values())

    def _ratio(self, candidate: Runnable, entry: _Entry) -> float | None:
        """The candidate's time over the best one's, or None unless it wins beyond the noise."""
        repeats, ratios = max(1, min(100, int(_SAMPLE_SECONDS / entry.result.after))), []
        for _ in range(_ROUNDS):
            ratios.append(self._seconds(candidate, repeats) / self._seconds(entry.best, repeats))
            if len(ratios) > 1 and min(ratios) > _HOPELESS:
                return None
        _, median, upper_quartile = statistics.quantiles(ratios, n=4)
        return median if upper_quartile < _WIN else None

    def _seconds(self, runnable: Runnable, repeats: int) -> float:
        start = time.perf_counter()
        for _ in range(repeats):
            runnable.run()
        self._scheduler.sync()
        return (time.perf_counter() - start) / repeats


def _agrees(actual: Array, expected: Array) -> bool:
    if expected.dtype.kind != "f":
        return bool(np.array_equal(actual, expected))
    largest = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    allowed = _TOLERANCES[expected.itemsize] * float(largest)
    return bool(np.allclose(actual, expected, rtol=0, atol=allowed, equal_nan=True))
