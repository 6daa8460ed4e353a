"""Times each method of convolution in each direction, in F32, beside PyTorch on the same device.

    python -m benchmarks.convolutions --device gpu

Workers compile in parallel, and then take turns to time their layers on a quiet machine.
"""

import json
import multiprocessing
import statistics
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from threading import Barrier, Lock
from timeit import timeit
from typing import TextIO

import click
import numpy as np
import pyopencl as cl

from benchmarks.layers import SUITES, Layer
from benchmarks.timing import check_agreement, race
from weftcl.core import ConvolutionMethod, PadStrideInfo
from weftcl.runtime import (
    CLConvolutionBackwardData,
    CLConvolutionBackwardWeights,
    CLConvolutionLayer,
    CLScheduler,
    CLTensor,
    Function,
)

DIRECTIONS = ("forward", "data", "weights")
Job = tuple[Layer, str]
Contender = tuple[Callable[[], object], Callable[[], np.ndarray]]
"""Runs a number of calls to their end, and reads the result."""
Timings = dict[str, tuple[float, np.ndarray]]
"""Each contender's seconds a call and a sample of its result."""


def _calls(scheduler: CLScheduler) -> int:
    """How many calls go between two waits, so that a GPU's queue stays full."""
    return 10 if scheduler.device.type & cl.device_type.GPU else 1


def contenders(job: Job, scheduler: CLScheduler, methods: Sequence[str]) -> dict[str, Contender]:
    """The default method, and after it each of `methods` that applies."""
    layer, direction = job
    src, weights, dst = (CLTensor.from_numpy(a, scheduler=scheduler) for a in layer.arrays())
    kind, arguments, result = {
        "forward": (CLConvolutionLayer, (src, weights, None, dst), dst),
        "data": (CLConvolutionBackwardData, (dst, weights, src), src),
        "weights": (CLConvolutionBackwardWeights, (src, dst, weights, None), weights),
    }[direction]
    pads = dict.fromkeys(("pad_left", "pad_right", "pad_top", "pad_bottom"), layer.filter // 2)
    info = PadStrideInfo(stride_x=layer.stride, stride_y=layer.stride, **pads)
    listed = kind.methods(
        *arguments, info, num_groups=layer.groups, device_info=scheduler.device_info
    )
    functions = {m.name: kind() for m, _ in listed if m is listed[0].method or m.name in methods}
    for method, function in functions.items():
        function.configure(*arguments, info, num_groups=layer.groups, method=method)
    scheduler.prepare(*functions.values())

    def run(function: Function) -> None:
        for _ in range(_calls(scheduler)):
            # Training changes the weights at each step, so their packing counts.
            weights.memory.version += direction == "data"
            function.run()
        scheduler.sync()

    if _calls(scheduler) == 1:  # A CPU's runtime finishes compiling at the first launch.
        for function in functions.values():
            run(function)
    return {name: (partial(run, function), result.numpy) for name, function in functions.items()}


def timed(entrants: dict[str, Contender], calls: int) -> Timings:
    """Those that are hopelessly slow in a first run keep that time."""
    first, samples = {}, {}
    for name, (run, read) in entrants.items():
        first[name] = timeit(run, number=1)
        result = read()
        samples[name] = result.flat[:: result.size // 1000 | 1]
    hopeless = max(4 * min(first.values()), 0.005)
    close = {name: run for name, (run, _) in entrants.items() if first[name] < hopeless}
    seconds = first | race(close, rounds=3, seconds=0.002, rest=0)
    return {name: (seconds[name] / calls, samples[name]) for name in entrants}


def _work(
    jobs: Sequence[Job], device: str, methods: Sequence[str], ready: Barrier, turn: Lock
) -> list[Timings]:
    try:
        scheduler = CLScheduler(device)
        prepared = [contenders(job, scheduler, methods) for job in jobs]
    finally:
        ready.wait()
    with turn:
        return [timed(entrants, _calls(scheduler)) for entrants in prepared]


def measure(
    jobs: Sequence[Job], scheduler: CLScheduler, device: str, methods: Sequence[str], workers: int
) -> Iterator[tuple[Job, dict[str, float]]]:
    """The default method's seconds come first, and the peer's, in its faster layout, last."""
    context, calls = multiprocessing.get_context("spawn"), _calls(scheduler)
    with context.Manager() as manager, ProcessPoolExecutor(workers, context) as pool:
        ready, turn = manager.Barrier(workers + 1), manager.Lock()
        shares = [jobs[index::workers] for index in range(workers)]
        with turn:
            futures = [pool.submit(_work, share, device, methods, ready, turn) for share in shares]
            try:
                from benchmarks.peers import pytorch_layers

                prepared = [pytorch_layers.contenders(*job, calls) for job in jobs]
            finally:
                ready.wait()
            peers = [timed(entrants, calls) for entrants in prepared]
        for index, (job, peer) in enumerate(zip(jobs, peers, strict=True)):
            own = futures[index % workers].result()[index // workers]
            check_agreement({name: sample for name, (_, sample) in (peer | own).items()}, 1e-3)
            seconds = {name: time for name, (time, _) in own.items()}
            yield job, seconds | {"PyTorch": min(time for time, _ in peer.values())}


@click.command(help=__doc__)
@click.option("--device", default="gpu")
@click.option("--suite", type=click.Choice(list(SUITES)), default="networks")
@click.option("--direction", "directions", type=click.Choice(DIRECTIONS), multiple=True)
@click.option("--skip", multiple=True, help="A method to time only where it is the default.")
@click.option("--jobs", "workers", default=multiprocessing.cpu_count())
@click.option("--json", "file", type=click.File("w"), help="Where to save every time.")
def main(
    device: str,
    suite: str,
    directions: Sequence[str],
    skip: Sequence[str],
    workers: int,
    file: TextIO | None,
) -> None:
    scheduler, directions = CLScheduler(device), directions or DIRECTIONS
    methods = [method.name for method in ConvolutionMethod if method.name.lower() not in skip]
    jobs = [(layer, direction) for direction in directions for layer in SUITES[suite]]
    results = dict(measure(jobs, scheduler, device, methods, workers))
    print(f"{scheduler.device_info.name}; microseconds, with the default method first")
    for (layer, direction), seconds in results.items():
        print(direction, layer, *(f"{name} {time * 1e6:.0f}" for name, time in seconds.items()))
    for direction in directions:
        rows = [list(seconds.values()) for job, seconds in results.items() if job[1] == direction]
        speed = statistics.geometric_mean(row[-1] / row[0] for row in rows)
        near = sum(row[0] <= 1.1 * min(row[:-1]) for row in rows)
        print(
            f"{direction}: {speed:.2f} times PyTorch's speed; "
            f"the default is within 10% of the best method on {near} of {len(rows)} layers"
        )
    if file:
        json.dump({f"{job[1]} {job[0]}": seconds for job, seconds in results.items()}, file)


if __name__ == "__main__":
    main()
