"""One case on one device: its tensors, made as awkward as a caller could, and its checks."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from weftcl.core import PaddingSize, TensorInfo
from weftcl.core.device_info import TF32
from weftcl.core.window import round_up
from weftcl.runtime import CLScheduler, CLTensor, Function
from weftcl.validation import guard
from weftcl.validation.adapter import Call, Input, Output, Slot, Value, results_of
from weftcl.validation.case import Case
from weftcl.validation.data import generate
from weftcl.validation.quantized import expected_in
from weftcl.validation.reference.result import Array, Result
from weftcl.validation.tolerance import mismatch

_WIDEST_VECTOR = 16


class Trial:
    """The constructor configures and allocates; `faults` runs."""

    def __init__(self, case: Case, calls: list[Call], scheduler: CLScheduler, seed: int) -> None:
        self._case, self._calls, self._scheduler = case, calls, scheduler
        self._rng = np.random.default_rng([seed, int(case.digest, 16)])
        self._names = {slot: name for call in calls for name, slot in call.slots()}
        self._tensors = {
            slot: CLTensor(slot.info(case), scheduler=scheduler) for slot in self._names
        }
        self._data = self._new_data()
        self.functions = self._configure()
        self._own = [tensor for function in self.functions for tensor in _own_tensors(function)]
        self._allocate()
        self._load()

    def faults(self) -> Iterator[str]:
        """Run, then run again with every input changed, weights included."""
        yield from self._run()
        self._data = self._new_data()
        self._load()
        yield from (f"on the second run, with new inputs: {fault}" for fault in self._run())

    def _configure(self) -> list[Function]:
        """Each tensor is padded before configure, after it, or is even allocated before it."""
        reused = {slot.reuses for slot in self._data}
        later = []
        for slot, tensor in self._tensors.items():
            moment = self._rng.choice(["before", "after", "allocated"], p=[0.4, 0.4, 0.2])
            if (allocated := self._case["allocated"]) is not None:
                moment = "allocated" if allocated else "before"
            if moment == "after":
                later.append(tensor)
                continue
            shares = slot in reused or (isinstance(slot, Input) and slot.reuses)
            if isinstance(slot, Output) and moment == "allocated" and not self._case["refused"]:
                tensor.info = self._expected_info(slot)
            if tensor.info.is_empty and self._case["tensor_padding"] == "aligned":
                later.append(tensor)
                continue
            self._pad(tensor.info)
            if moment == "allocated" and not (shares or tensor.info.is_empty):
                guard.allocate([tensor])
        functions = [call.function() for call in self._calls]
        for call, function in zip(self._calls, functions, strict=True):
            function.configure(**call.substituted(self._tensors.__getitem__))
        for tensor in later:
            self._pad(tensor.info)
        return functions

    def _allocate(self) -> None:
        for slot in self._data:
            if slot.reuses:
                guard.allocate([self._tensors[slot.reuses], self._tensors[slot]])
        for tensor in self._own:
            if self._rng.random() < 0.5:  # No caller can pad these, so both ways must be right.
                self._pad(tensor.info)
        for tensor in (*self._tensors.values(), *self._own):
            if not tensor.is_allocated:
                guard.allocate([tensor])
        for tensor in self._own:
            self._poison(tensor)
        for function in self.functions:
            function.chain.allocate()

    def _pad(self, info: TensorInfo) -> None:
        style = self._case["tensor_padding"]
        if style == "none" or not info.is_resizable:
            return
        top, right, bottom, left = (int(side) for side in self._rng.integers(1, 5, 4))
        if style == "aligned":  # Kernels take faster paths where rows start on vector boundaries.
            columns, left = info.matrix_shape[2], _WIDEST_VECTOR
            right = round_up(columns + info.padding.right + right, _WIDEST_VECTOR) - columns
        info.extend_padding(PaddingSize(top=top, right=right, bottom=bottom, left=left))

    def _new_data(self) -> dict[Input, Array]:
        return {
            slot: generate(self._rng, self._tensors[slot].info, self._kind_of(slot))
            for slot in self._names
            if isinstance(slot, Input)
        }

    def _kind_of(self, slot: Input) -> Any:
        return self._case["data"].get(self._names[slot], slot.data)

    def _poison(self, tensor: CLTensor) -> None:
        if not guard.is_simulated(self._scheduler):
            guard.poison(tensor, self._rng)

    def _load(self) -> None:
        for function in self.functions:
            for tensor in function.chain.workspace:
                self._poison(tensor)
        for slot, tensor in self._tensors.items():
            if isinstance(slot, Input):
                guard.poison(tensor, self._rng)
                guard.write(tensor, self._data[slot])
            else:
                self._poison(tensor)

    def _expected(self, call: Call) -> dict[Slot, Result]:
        def value_of(slot: Input) -> Value:
            return Value.of(self._data[slot], self._tensors[slot].info)

        outputs = [slot for name, slot in call.slots() if name in call.function.outputs]
        only_written = {name for name, slot in call.slots() if isinstance(slot, Output)}
        given = call.substituted(lambda slot: value_of(slot) if isinstance(slot, Input) else None)
        arguments = {name: value for name, value in given.items() if name not in only_written}
        stored = outputs[0].info(self._case, ())
        results = expected_in(stored, call.function, arguments)
        if self._scheduler.device_info.multiplied_as(stored.data_type) == TF32:
            results = [result.in_tf32() for result in results]
        return dict(zip(outputs, results, strict=False))

    def _expected_info(self, slot: Output) -> TensorInfo:
        call = next(call for call in self._calls for _, own in call.slots() if own is slot)
        return slot.info(self._case, self._expected(call)[slot].value.shape)

    def _run(self) -> Iterator[str]:
        for call, function in zip(self._calls, self.functions, strict=True):
            if len(self._calls) > 1:  # Another call may have used the buffer since.
                for _, slot in call.slots():
                    if isinstance(slot, Input):
                        guard.write(self._tensors[slot], self._data[slot])
            yield from _run_watched(function)
            for slot, expected in self._expected(call).items():
                actual, wanted = self._tensors[slot], slot.data_type or self._case.data_type
                if actual.info.data_type is not wanted:
                    yield f"{self._names[slot]} is {actual.info}, but should be {wanted.name}"
                elif fault := mismatch(actual.numpy(), expected):
                    yield f"{self._names[slot]}, {actual.info}: {fault}"


def _own_tensors(function: Function) -> list[CLTensor]:
    """The workspace and the packed weights."""
    chain = function.chain
    written = dict.fromkeys(chain.tensor_of(kernel.output) for kernel in chain.kernels)
    taken = {tensor.memory for tensor in chain.arguments.values()}
    return [tensor for tensor in written if tensor.memory not in taken]


def _run_watched(function: Function) -> Iterator[str]:
    """Run `function`, whose kernels may write only their outputs and the spill they asked for."""
    chain = function.chain
    names = dict.fromkeys(_own_tensors(function), "the workspace")
    names |= {tensor: name for name, tensor in chain.arguments.items()}
    before = {tensor: guard.snapshot(tensor) for tensor in names}
    function.run()
    for tensor, name in names.items():
        writable = np.zeros(tensor.info.padded_shape, bool)
        for kernel in chain.kernels:
            if tensor.memory in [
                chain.tensor_of(output).memory for output in kernel.tensors_written
            ]:
                own = kernel.output is tensor.info
                writable |= guard.region(tensor.info, kernel.spill if own else PaddingSize())
        if tensor in chain.arguments.values() and tensor not in results_of(function):
            writable &= ~guard.region(tensor.info)
        if fault := guard.stray_writes(tensor, before[tensor], writable):
            yield f"{name}, {tensor.info}: {fault}"
