"""One piece of work, done by weftcl and by its peers."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from benchmarks.timing import check_agreement, race
from weftcl.runtime import CLScheduler, Function

OURS = "weftcl"
TOLERANCES = {"f32": 1e-4, "f16": 2e-2, "tf32": 2e-2}


@dataclass(frozen=True)
class Contender:
    run: Callable[[], object]
    """Returns once the work is complete."""
    result: Callable[[], np.ndarray]

    @classmethod
    def of_call(cls, call: Callable[[], np.ndarray]) -> "Contender":
        return cls(call, call)

    @classmethod
    def on_device(
        cls, enqueue: Callable[[], object], scheduler: CLScheduler, result: Callable[[], np.ndarray]
    ) -> "Contender":
        def run() -> None:
            enqueue()
            scheduler.sync()

        return cls(run, result)

    @classmethod
    def of_function(cls, function: Function) -> "Contender":
        dst = function.chain.arguments["dst"]
        dst.allocate()
        return cls.on_device(function.run, dst.scheduler, dst.numpy)


@dataclass(frozen=True)
class Outcome:
    name: str
    seconds: Mapping[str, float]
    group: str = ""

    @property
    def peer(self) -> str:
        """The quickest contender but ours."""
        return min((name for name in self.seconds if name != OURS), key=self.seconds.__getitem__)

    @property
    def ratio(self) -> float:
        return self.seconds[self.peer] / self.seconds[OURS]


@dataclass(frozen=True)
class Contest:
    name: str
    contenders: Callable[[], Mapping[str, Contender]]
    """Builds them, which may take a while."""
    dtype: str = "f32"
    group: str = ""
    """The name of those whose ratios make one geometric mean, if any."""

    def checked_runs(self) -> dict[str, Callable[[], object]]:
        """The contenders' runs, once their results are known to agree."""
        contenders = self.contenders()
        for contender in contenders.values():
            contender.run()
        results = {name: contender.result() for name, contender in contenders.items()}
        check_agreement(results, TOLERANCES[self.dtype])
        return {name: contender.run for name, contender in contenders.items()}

    def hold(self, **pace: float) -> Outcome:
        return Outcome(self.name, race(self.checked_runs(), **pace), self.group)


def random_array(shape: tuple[int, ...], dtype: str = "f32") -> np.ndarray:
    values = np.random.default_rng(shape).uniform(-1, 1, shape)
    return values.astype(np.float16 if dtype == "f16" else np.float32)
