"""ONNX's quantised operators, in QDQ and QLinear form, as floating-point ones between casts.

ONNX types 8-bit values as plain integers, and each reader names their scale. Here they carry their
quantisation, until an operator that is not listed here needs the integers themselves.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from weftcl.core.activation_info import ActivationFunction
from weftcl.core.arguments import axis_index, instance
from weftcl.core.data_types import Array, DataType, QuantizationInfo
from weftcl.core.errors import ConfigurationError
from weftcl.core.operation_info import ElementwiseOperation
from weftcl.graph.importers.onnx.images import AUTO_PAD
from weftcl.graph.importers.onnx.site import TRANSLATORS, Site, translates
from weftcl.graph.operators.copies import Cast

_QUANTIZED = {DataType.U8: DataType.QASYMM8, DataType.S8: DataType.QASYMM8_SIGNED}
_PLAIN = {quantized: plain for plain, quantized in _QUANTIZED.items()}
_KEEP_QUANTIZATION = {
    *("Flatten", "Gather", "Identity", "MaxPool", "Reshape", "Slice", "Split"),
    *("Squeeze", "Transpose", "Unsqueeze"),
}
_PER_TENSOR_OR_AXIS = {"block_size": (0,), "precision": (0, 1)}
_MS = "com.microsoft."
# ONNX's checker does not know Microsoft's operators. Their other attributes are integers.
_MS_ATTRIBUTES = {
    **dict.fromkeys(("alpha", "beta"), float),
    **dict.fromkeys(("dilations", "kernel_shape", "pads", "strides"), list),
    "auto_pad": str,
}


def translate_node(site: Site) -> Sequence[str]:
    """The values of any node's outputs, whether or not its inputs are quantised."""
    kind, first = site.node.kind, site.optional(0)
    for name, value in site.node.attributes.items() if kind.startswith(_MS) else ():
        instance(f"its attribute {name!r}", value, _MS_ATTRIBUTES.get(name, int))
    if first and site.type(first).is_quantized and kind in _KEEP_QUANTIZATION:
        stored = Cast(site.type(first), site.graph.infos[first].quantization_info)
        reals = _delegate(site, kind, [site.cast(first, DataType.F32), *site.inputs[1:]])
        return [site.add(stored, real) for real in reals]
    if TRANSLATORS[kind].translate.__module__ == __name__:
        return _delegate(site, kind, site.inputs)
    return _delegate(site, kind, [value and _integers(site, value) for value in site.inputs])


def _delegate(site: Site, kind: str, inputs: Sequence[str | None]) -> Sequence[str]:
    values = TRANSLATORS[kind].translate(
        replace(site, node=replace(site.node, kind=kind), inputs=inputs)
    )
    return [values] if isinstance(values, str) else values


def _integers(site: Site, value: str) -> str:
    own = site.graph.infos[value].quantization_info
    if own is None:
        return value
    real = site.cast(value, DataType.F32)
    halves = site.activate(
        real, ActivationFunction.LINEAR, alpha=1 / own.step, beta=own.offset + 0.5
    )
    return site.cast(site.activate(halves, ActivationFunction.FLOOR), _PLAIN[site.type(value)])


def _parameters(site: Site, index: int, value: str, axis: int) -> tuple[Array, Array]:
    """The scales that are input `index` and the zero points after them, to broadcast on `value`."""
    shape = site.shape(value)

    def along_axis(name: str, array: Array) -> Array:
        along = [1] * len(shape)
        if array.size != 1:
            along[axis_index(axis, shape)] = array.size
            if not 0 < array.size == shape[axis]:
                raise ConfigurationError(
                    f"there are {array.size} {name}, but {shape} needs one, "
                    f"or one for each index of axis {axis}"
                )
        return array.reshape(along)

    scales = site.known(index)
    zeros = site.known(index + 1) if site.optional(index + 1) else np.zeros((), np.uint8)
    if scales.dtype.kind != "f" or not np.isfinite(scales).all() or zeros.dtype.kind not in "iu":
        raise ConfigurationError("its scales must be finite floats, and its zero points integers")
    return along_axis("scales", scales), along_axis("zero points", zeros)


def _real(site: Site, index: int, axis: int = 0) -> str:
    """The real numbers of input `index`, whose scale and zero point follow it."""
    value, graph = site[index], site.graph
    if site.type(value).numpy.kind not in "iu":
        raise ConfigurationError(f"input {index} is {site.type(value).name}, not of integers")
    scales, zeros = _parameters(site, index + 1, value, axis)
    if value in graph.constants:
        stored = graph.constants[value]
        with np.errstate(over="ignore"):
            real = site.constant((stored.astype(np.int64) - zeros) * scales, DataType.F32)
        graph.note_storage(real, stored.dtype, scales, zeros)
        return real
    own = QuantizationInfo(scales.item(), zeros.item()) if scales.size == zeros.size == 1 else None
    if own is None or own != graph.infos[value].quantization_info:
        integers = _integers(site, value)
        offsets, factors = (site.constant(array, DataType.F32) for array in (zeros, scales))
        steps = site.apply(ElementwiseOperation.SUB, site.cast(integers, DataType.F32), offsets)
        value = site.apply(ElementwiseOperation.MUL, steps, factors)
        if own and site.type(integers) in _QUANTIZED:
            value = site.add(Cast(_QUANTIZED[site.type(integers)], own), value)
    return site.cast(value, DataType.F32)


def _stored(site: Site, real: str, index: int, default: DataType = DataType.U8) -> str:
    """`real` in the scale that is input `index`, and the zero point and type of the next."""
    scales, zeros = _parameters(site, index, real, site.attribute("axis", 1))
    plain = DataType.of(zeros) if site.optional(index + 1) else _PLAIN.get(default, default)
    if real in site.graph.constants:
        with np.errstate(all="ignore"):
            return site.constant(np.rint(site.graph.constants[real] / scales) + zeros, plain)
    if scales.size > 1 or zeros.size > 1 or plain not in _QUANTIZED:
        raise ConfigurationError("a value that is no constant needs 8 bits and a single scale")
    return site.add(Cast(_QUANTIZED[plain], QuantizationInfo(scales.item(), zeros.item())), real)


def _bias(site: Site, index: int) -> str | None:
    """It counts in steps of the two sides' scales, which are inputs 1 and 4."""
    if (bias := site.optional(index)) is None:
        return None
    left, right = (site.reshape(site.cast(site[at], DataType.F32), [-1]) for at in (1, 4))
    step = site.apply(ElementwiseOperation.MUL, site.reshape(left, ()), right)
    return site.apply(ElementwiseOperation.MUL, site.cast(bias, DataType.F32), step)


@translates(
    "QuantizeLinear", known=(1, 2), allowed={**_PER_TENSOR_OR_AXIS, "output_dtype": (0, 2, 3)}
)
def _quantize(site: Site) -> str:
    is_signed = site.attribute("output_dtype") == 3
    return _stored(site, site[0], 1, DataType.S8 if is_signed else DataType.U8)


@translates("DequantizeLinear", known=(1, 2), allowed={**_PER_TENSOR_OR_AXIS, "output_dtype": (0,)})
def _dequantize(site: Site) -> str:
    return site.cast(_real(site, 0, site.attribute("axis", 1)), site.type(site[1]))


@translates("QLinearConv", known=(1, 2, 4, 5, 6, 7), allowed=AUTO_PAD)
def _conv(site: Site) -> str:
    (real,) = _delegate(site, "Conv", [_real(site, 0), _real(site, 3), _bias(site, 8)])
    return _stored(site, real, 6)


@translates("QLinearMatMul", f"{_MS}QLinearAdd", f"{_MS}QLinearMul", known=(1, 2, 4, 5, 6, 7))
def _binary(site: Site) -> str:
    (real,) = _delegate(site, _plain_kind(site), [_real(site, 0, -2), _real(site, 3, -1)])
    return _stored(site, real, 6, site.type(site[0]))


@translates(f"{_MS}QGemm", known=(1, 2, 4, 5, 7, 8), allowed={"alpha": (1.0,)})
def _gemm(site: Site) -> str:
    weights = _real(site, 3, 0 if site.attribute("transB") else 1)
    (real,) = _delegate(site, "Gemm", [_real(site, 0), weights, _bias(site, 6)])
    return _stored(site, real, 7) if site.optional(7) else real


@translates(
    *(f"{_MS}QLinear{kind}" for kind in ("AveragePool", "GlobalAveragePool")),
    *(f"{_MS}QLinear{kind}" for kind in ("LeakyRelu", "Sigmoid", "Softmax")),
    known=(1, 2, 3, 4),
    allowed={**AUTO_PAD, "channels_last": (0,)},
)
def _unary(site: Site) -> str:
    versioned = replace(site, opset=site.attribute("opset", site.opset))
    real, *_ = _delegate(versioned, _plain_kind(site), [_real(site, 0)])
    return _stored(site, real, 3, site.type(site[0]))


class _ConcatParameters:
    """All inputs but 2, 5, 8 and so on, which are the tensors to join."""

    def __contains__(self, index: object) -> bool:
        return isinstance(index, int) and index % 3 != 2


@translates(f"{_MS}QLinearConcat", known=_ConcatParameters())
def _concat(site: Site) -> str:
    parts = [_real(site, index) for index in range(2, len(site.inputs), 3)]
    (real,) = _delegate(site, "Concat", parts)
    return _stored(site, real, 0)


def _plain_kind(site: Site) -> str:
    return site.node.kind.partition("QLinear")[2]
