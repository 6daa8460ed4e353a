"""Checking a whole model on its device, which is what `weftcl run --check` does."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from weftcl.core import DataType
from weftcl.core.device_info import TF32
from weftcl.graph import Model
from weftcl.graph.ir.graph import Graph
from weftcl.runtime.memory.host_arrays import conformed
from weftcl.validation import guard
from weftcl.validation.interpreter import evaluate, interpret
from weftcl.validation.reference.result import Array
from weftcl.validation.source_comparison import SourceComparison, relative_error
from weftcl.validation.tolerance import LOGIT_TOLERANCES, mismatch


@dataclass(frozen=True)
class CheckReport:
    passed: bool
    layers: int
    """How many layers were checked."""
    relative_error: float | None
    """The logits' largest error, as a share of their largest magnitude; None if not compared."""
    tolerance: float
    message: str
    """What differs first; empty if nothing does."""


def check_model(model: Model, inputs: Mapping[str, Array]) -> CheckReport:
    """Each planned layer is checked from the device's own input, so that a fault is found where
    it arises. The source's graph then checks the passes, and the model's own plan the reuse of
    buffers."""
    outputs = model.run(inputs)
    source = model.graph({name: np.shape(array) for name, array in inputs.items()})
    arrays = {name: conformed(inputs[name], source.infos[name]) for name in source.inputs}
    planned = model.optimized(source)
    actual = _device_values(model, planned, arrays)
    device = replace(model.scheduler.device_info, tf32=planned.tf32)
    dtype = DataType.F32 if model.dtype == "tf32" else model.dtype
    comparison = SourceComparison(source, planned, actual, dtype, device)
    errors = comparison.result_errors()

    def faults() -> Iterator[str]:
        for node in planned.nodes:
            for name, result in evaluate(planned, node, actual).items():
                rounds = device.multiplied_as(planned.infos[name].data_type) == TF32
                if fault := mismatch(actual[name], result.in_tf32() if rounds else result):
                    yield f"layer {node.name!r} ({type(node.operator).__name__}) differs: {fault}"
        for fault in chain(comparison.result_faults(errors), comparison.local_faults()):
            yield f"every layer agrees with its own input, but {fault}"
        yield from _batch_faults(model, source, arrays)
        for name, value in planned.outputs.items():
            if outputs[name].tobytes() != actual[value].tobytes():
                yield f"output {name!r} changes when the plan reuses buffers"

    message, error = next(faults(), ""), max(errors.values(), default=None)
    return CheckReport(not message, len(planned.nodes), error, comparison.tolerance, message)


def _batch_faults(model: Model, source: Graph, inputs: Mapping[str, Array]) -> Iterator[str]:
    """A file made for one item must give the last of several what it gives that item alone."""
    batches = model.source.batches
    counts = {len(inputs[name]) for name, own in batches.items() if own == 1} - {0, 1}
    for count in counts:
        last = {
            n: x[-1:] if n in batches and len(x) == count and batches[n] in (1, None) else x
            for n, x in inputs.items()
        }
        alone = model.graph({name: array.shape for name, array in last.items()})
        together, expected = interpret(source, inputs), interpret(alone, last)
        for name, value in alone.outputs.items():
            own, whole = (
                np.atleast_1d(expected[value]),
                np.atleast_1d(together[source.outputs[name]]),
            )
            part = whole[
                tuple(
                    slice(n - extent, n) for n, extent in zip(whole.shape, own.shape, strict=True)
                )
            ]
            if relative_error(part, own) > LOGIT_TOLERANCES[DataType.F32]:
                yield f"the last item's {name!r} depends on the other items of the batch"


def _device_values(model: Model, graph: Graph, inputs: Mapping[str, Array]) -> dict[str, Array]:
    """Every value of `graph`, from a plan that reuses no buffer and starts from NaN."""
    plan, rng = model.plan_graph(graph, keep_values=True), np.random.default_rng(0)
    for kernel in plan.kernels:
        for output in kernel.tensors_written:
            guard.poison(plan.lowered.tensor_of(output), rng)
    for name, array in inputs.items():
        plan.inputs[name].write(array)
    plan.run()
    computed = {name: plan.lowered.tensors[name].numpy() for name in graph.producers()}
    return {**graph.constants, **inputs, **computed}
