"""TFLite's activations, elementwise operators, reductions and normalisations."""

from functools import partial, reduce

from weftcl.core.activation_info import ActivationFunction, ActivationLayerInfo
from weftcl.core.data_types import DataType
from weftcl.core.errors import ModelError
from weftcl.core.layer_info import PoolingLayerInfo, PoolingType
from weftcl.core.operation_info import ElementwiseOperation, ReductionOperation
from weftcl.graph.importers.tflite.site import Site, Translator
from weftcl.graph.operators.copies import Cast
from weftcl.graph.operators.elementwise import Elementwise
from weftcl.graph.operators.normalization import ResponseNormalization
from weftcl.graph.operators.reductions import Pooling, Reduction, Softmax

_SAME_NAME = (
    "ABS",
    "CEIL",
    "ELU",
    "EXP",
    "FLOOR",
    "HARD_SWISH",
    "LOG",
    "NEG",
    "RELU",
    "RSQRT",
    "SQRT",
    "SQUARE",
    "TANH",
)
ACTIVATIONS = {
    **{name: ActivationLayerInfo(ActivationFunction[name]) for name in _SAME_NAME},
    "LOGISTIC": ActivationLayerInfo(ActivationFunction.SIGMOID),
    "RELU6": ActivationLayerInfo(ActivationFunction.CLAMP, lower=0, upper=6),
    "RELU_0_TO_1": ActivationLayerInfo(ActivationFunction.CLAMP, lower=0, upper=1),
    "RELU_N1_TO_1": ActivationLayerInfo(ActivationFunction.CLAMP, lower=-1, upper=1),
}
_OPERATIONS = {
    **{
        name: ElementwiseOperation[name]
        for name in ("ADD", "DIV", "EQUAL", "GREATER", "LESS", "MUL", "POW", "PRELU", "SUB")
    },
    "MAXIMUM": ElementwiseOperation.MAX,
    "MINIMUM": ElementwiseOperation.MIN,
    "SELECT_V2": ElementwiseOperation.SELECT,
    "SQUARED_DIFFERENCE": ElementwiseOperation.SQUARED_DIFF,
}
_REDUCTIONS = {
    "MEAN": ReductionOperation.MEAN,
    "REDUCE_MAX": ReductionOperation.MAX,
    "REDUCE_MIN": ReductionOperation.MIN,
    "SUM": ReductionOperation.SUM,
}
_SHORTEST_NORM = ActivationLayerInfo(ActivationFunction.CLAMP, lower=1e-6)


def _activation(site: Site) -> str:
    return site.activate(site.value(), ACTIVATIONS[site.operator.kind])


def _leaky_relu(site: Site) -> str:
    info = ActivationLayerInfo(ActivationFunction.LEAKY_RELU, alpha=site.option("Alpha"))
    return site.activate(site.value(), info)


def _gelu(site: Site) -> str:
    function = ActivationFunction["GELU_TANH" if site.option("Approximate") else "GELU"]
    return site.activate(site.value(), ActivationLayerInfo(function))


def _elementwise(site: Site) -> str:
    return site.add(Elementwise(_OPERATIONS[site.operator.kind]), *site.values())


def _select(site: Site) -> str:
    """Its condition may choose along the first axis, where NumPy would take the last."""
    ones = (1,) * (len(site.shape(1)) - len(site.shape(0)))
    condition = site.reshape(site.value(0), (*site.shape(0), *ones))
    return site.add(Elementwise(ElementwiseOperation.SELECT), condition, *site.values()[1:])


def _cast(site: Site) -> str:
    result = site.operator.outputs[0]
    if site.tensor(0).is_quantized or result.is_quantized:
        raise ModelError("it reads or writes the stored integers of a quantised tensor")
    return site.add(Cast(result.computed_type), site.value())


def _reduction(site: Site) -> str:
    shape, operation = site.shape(), _REDUCTIONS[site.operator.kind]
    axes = tuple(sorted({range(len(shape))[axis] for axis in site.integers(1)}))
    keeps_axes = bool(site.option("KeepDims"))
    is_float = site.graph.infos[site.value()].data_type.is_float
    if (operation, len(shape), axes) == (ReductionOperation.MEAN, 4, (1, 2)) and is_float:
        pooled = site.add(Pooling(PoolingLayerInfo(PoolingType.AVG)), site.value())
        return pooled if keeps_axes else site.reshape(pooled, (shape[0], shape[3]))
    return site.add(Reduction(operation, axes, keeps_axes), site.value())


def _search(operation: ReductionOperation, site: Site) -> str:
    indices = site.add(Reduction(operation, site.integers(1), keep_dims=False), site.value())
    data_type = site.operator.outputs[0].computed_type
    return indices if data_type is DataType.S64 else site.add(Cast(data_type), indices)


def _softmax(site: Site) -> str:
    value, beta = site.value(), site.option("Beta", 1.0)
    if beta != 1:
        value = site.activate(value, ActivationLayerInfo(ActivationFunction.LINEAR, alpha=beta))
    return site.add(Softmax(), value)


def _l2_normalization(site: Site) -> str:
    norm = site.add(Reduction(ReductionOperation.L2, (-1,)), site.value())
    divisor = site.activate(norm, _SHORTEST_NORM)
    return site.add(Elementwise(ElementwiseOperation.DIV), site.value(), divisor)


def _response_normalization(site: Site) -> str:
    """TFLite's alpha scales the sum of squares, not their mean."""
    size = 2 * site.option("Radius") + 1
    alpha, beta, kappa = map(site.option, ("Alpha", "Beta", "Bias"))
    return site.add(ResponseNormalization(size, alpha * size, beta, kappa), site.value())


TRANSLATORS: dict[str, Translator] = {
    **dict.fromkeys(ACTIVATIONS, _activation),
    **dict.fromkeys(_OPERATIONS, _elementwise),
    **dict.fromkeys(_REDUCTIONS, _reduction),
    "ADD_N": lambda site: reduce(partial(site.add, Elementwise()), site.values()),
    "ARG_MAX": partial(_search, ReductionOperation.ARG_MAX),
    "ARG_MIN": partial(_search, ReductionOperation.ARG_MIN),
    "CAST": _cast,
    "DEQUANTIZE": Site.value,
    "GELU": _gelu,
    "L2_NORMALIZATION": _l2_normalization,
    "LEAKY_RELU": _leaky_relu,
    "LOCAL_RESPONSE_NORMALIZATION": _response_normalization,
    "LOG_SOFTMAX": lambda site: site.add(Softmax(log=True), site.value()),
    "QUANTIZE": Site.value,
    "SELECT": _select,
    "SOFTMAX": _softmax,
}
