"""Comparing what a device computed with the model's graph as it was before any pass."""

from collections.abc import Iterator, Mapping

import numpy as np

from weftcl.core import DataType, DeviceInfo
from weftcl.core.device_info import TF32
from weftcl.graph.ir.graph import Graph, Node
from weftcl.graph.ir.operators import Trait, arranged
from weftcl.graph.ir.operators.copies import Reshape
from weftcl.graph.ir.operators.elementwise import Cast
from weftcl.graph.ir.operators.reductions import Softmax
from weftcl.graph.passes.precision import set_precision
from weftcl.graph.passes.quantization import use_floats
from weftcl.validation.interpreter import interpret
from weftcl.validation.reference.result import Array, Result
from weftcl.validation.tolerance import LOGIT_TOLERANCES

# The root of the mean square, in levels. Fused 8-bit layers differ by a level or two, at ties only.
_LEVELS = 0.5


class SourceComparison:
    """`actual` holds the device's values of `planned`, which the passes made of `source`."""

    def __init__(
        self,
        source: Graph,
        planned: Graph,
        actual: Mapping[str, Array],
        dtype: DataType | None,
        device: DeviceInfo,
    ) -> None:
        self._inputs = {name: actual[name] for name in source.inputs}
        # These two say what `dtype` means. Half is compared with the source's own types.
        source = source if dtype is None else use_floats(source)
        self._source = set_precision(source, dtype) if dtype is DataType.F32 else source
        self._producers = self._source.producers()
        self._actual = {name: x for name, x in actual.items() if name in self._producers}
        for name, (value, order) in planned.moved.items():
            if name in actual and value in self._producers:
                shape = arranged(source.infos[value].shape, order)
                self._actual[value] = actual[name].reshape(shape).transpose(np.argsort(order))
        self._actual |= {self._source.outputs[n]: actual[v] for n, v in planned.outputs.items()}
        read = {value for node in planned.nodes for value in node.inputs}
        types = {planned.infos[v].data_type for v in planned.producers() if v in read}
        types |= {DataType.F16} & {planned.infos[v].data_type for v in planned.producers()}
        ten_bits = DataType.F16 in types or device.multiplied_as(DataType.F32) == TF32
        self._local_tolerance = LOGIT_TOLERANCES[DataType.F16 if ten_bits else DataType.F32]
        # A layer with an 8-bit result may be a block, with further roundings inside.
        types |= {planned.infos[n.output].data_type for n in planned.nodes if n.inputs[1:]}
        rounds = any(data_type.is_quantized for data_type in types)
        self.tolerance = LOGIT_TOLERANCES[DataType.QASYMM8] if rounds else self._local_tolerance

    def result_errors(self) -> dict[str, float]:
        """Of each output's logits, from the inputs on. A comparison or a rounding to an integer may
        rightly go the other way by then, so those take the device's result."""

        def decided(name: str, expected: Array, _: Result) -> Array:
            is_step = Trait.DISCONTINUOUS in self._producers[name].operator.traits
            is_level = self._source.infos[name].data_type.is_quantized
            return self._actual.get(name, expected) if is_step and not is_level else expected

        logits = list(filter(None, map(self._logits, self._source.outputs.values())))
        expected = interpret(self._source, self._inputs, decided) if logits else {}
        return {
            n: relative_error(self._real(n, self._actual[n]), self._real(n, expected[n]))
            for n in logits
        }

    def result_faults(self, errors: Mapping[str, float]) -> Iterator[str]:
        return (_off(name, x, self.tolerance) for name, x in errors.items() if x > self.tolerance)

    def local_faults(self) -> list[str]:
        """Of each value that survives the passes, from the device's values of those before it."""
        faults = []

        def compared(name: str, expected: Array, result: Result) -> Array:
            if (actual := self._actual.get(name)) is None:
                return expected
            data_type = self._source.infos[name].data_type
            if data_type.is_quantized:
                squares = np.square(actual.astype(np.float64) - expected)
                if (
                    levels := np.sqrt(squares.sum() / max(squares.size, 1))
                ) > _LEVELS and squares.max() > 1:
                    faults.append(f"{name!r} is off by {levels:.2g} levels on average")
            elif not data_type.is_float:
                if wrong := np.count_nonzero(actual != expected):
                    faults.append(
                        f"{wrong:,} of the {actual.size:,} elements of {name!r} are wrong"
                    )
            elif (
                error := relative_error(actual, expected, result.magnitude)
            ) > self._local_tolerance:
                faults.append(_off(name, error, self._local_tolerance))
            return actual

        interpret(self._source, self._inputs, compared)
        return faults

    def _logits(self, output: str) -> str | None:
        """The value before the layers that squash, round or only reshape an output."""

        def is_real(value: str) -> bool:
            data_type = self._source.infos[value].data_type
            return data_type.is_float or data_type.is_quantized

        def is_trailing(node: Node) -> bool:
            return not is_real(node.output) or isinstance(node.operator, Softmax | Reshape | Cast)

        trail = [output]
        while (node := self._producers.get(trail[-1])) and is_trailing(node):
            trail.append(node.src)
        return next(
            (name for name in reversed(trail) if name in self._actual and is_real(name)), None
        )

    def _real(self, name: str, array: Array) -> Array:
        """But for its scale."""
        own = self._source.infos[name].quantization_info
        return array.astype(np.float64) - (own.offset if own else 0)


def relative_error(actual: Array, expected: Array, terms: Array | float = 0) -> float:
    """As a share of the largest result, or of the largest sum of `terms` if those cancel."""
    finite = np.isfinite(expected)
    if not np.array_equal(np.isfinite(actual), finite):
        return float("inf")
    wanted = expected[finite].astype(np.float64)
    error = np.abs(actual[finite] - wanted).max(initial=0)
    largest = np.maximum(np.abs(wanted), np.broadcast_to(terms, finite.shape)[finite]).max(
        initial=0
    )
    return float(error / largest if largest else error)


def _off(name: str, error: float, tolerance: float) -> str:
    return f"{name!r} is off by {error:.2g} of its largest magnitude, and {tolerance:g} is allowed"
