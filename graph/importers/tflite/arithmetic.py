"""TFLite's activations, elementwise operators, reductions and normalisations."""

from functools import partial, reduce

from weftcl.core.activation_info import ActivationFunction, ActivationLayerInfo
from weftcl.core.arguments import axis_index
from weftcl.core.layer_info import PoolingLayerInfo, PoolingType
from weftcl.core.operation_info import ElementwiseOperation, ReductionOperation
from weftcl.graph.importers.site import UnsupportedError
from weftcl.graph.importers.tflite.site import Site, Translator
from weftcl.graph.operators.elementwise import Activation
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
_SHORTEST_NORM = 1e-6


def activated(site: Site, value: str, name: str) -> str:
    return site.add(Activation(activations=(ACTIVATIONS[name],)), value)


def _leaky_relu(site: Site) -> str:
    return site.activate(site[0], ActivationFunction.LEAKY_RELU, alpha=site.option("Alpha"))


def _gelu(site: Site) -> str:
    function = ActivationFunction["GELU_TANH" if site.option("Approximate") else "GELU"]
    return site.activate(site[0], function)


def _select(site: Site) -> str:
    """Its condition may choose along the first axis, where NumPy would take the last."""
    shape = site.shape(site[0])
    condition = site.reshape(site[0], (*shape, *[1] * (len(site.shape(site[1])) - len(shape))))
    return site.apply(ElementwiseOperation.SELECT, condition, site[1], site[2])


def _cast(site: Site) -> str:
    value, result = site[0], site.node.outputs[0]
    if any(tensor and tensor.is_quantized for tensor in (*site.node.inputs, result)):
        raise UnsupportedError("it reads or writes the stored integers of a quantised tensor")
    return site.cast(value, result.computed_type)


def _reduction(site: Site) -> str:
    x, shape, operation = site[0], site.shape(site[0]), _REDUCTIONS[site.node.kind]
    axes = tuple(sorted({axis_index(axis, shape) for axis in site.integers(1)}))
    keeps_axes = bool(site.option("KeepDims"))
    is_global_pool = (operation, len(shape), axes) == (ReductionOperation.MEAN, 4, (1, 2))
    if is_global_pool and site.type(x).is_float:
        pooled = site.add(Pooling(PoolingLayerInfo(PoolingType.AVG)), x)
        return pooled if keeps_axes else site.reshape(pooled, (shape[0], shape[3]))
    return site.add(Reduction(operation, axes, keeps_axes), x)


def _search(operation: ReductionOperation, site: Site) -> str:
    indices = site.add(Reduction(operation, site.integers(1, count=1), keep_dims=False), site[0])
    return site.cast(indices, site.node.outputs[0].computed_type)


def _softmax(site: Site) -> str:
    value, beta = site[0], site.option("Beta", 1.0)
    if beta != 1:
        value = site.activate(value, ActivationFunction.LINEAR, alpha=beta)
    return site.add(Softmax(), value)


def _l2_normalization(site: Site) -> str:
    norm = site.add(Reduction(ReductionOperation.L2, (-1,)), site[0])
    divisor = site.activate(norm, ActivationFunction.CLAMP, lower=_SHORTEST_NORM)
    return site.apply(ElementwiseOperation.DIV, site[0], divisor)


def _response_normalization(site: Site) -> str:
    """TFLite's alpha scales the sum of squares, not their mean."""
    size = 2 * site.option("Radius") + 1
    alpha, beta, kappa = map(site.option, ("Alpha", "Beta", "Bias"))
    return site.add(ResponseNormalization(size, alpha * size, beta, kappa), site[0])


TRANSLATORS: dict[str, Translator] = {
    **dict.fromkeys(ACTIVATIONS, lambda site: activated(site, site[0], site.node.kind)),
    **dict.fromkeys(
        _OPERATIONS, lambda site: site.apply(_OPERATIONS[site.node.kind], *site.operands)
    ),
    **dict.fromkeys(_REDUCTIONS, _reduction),
    "ADD_N": lambda site: reduce(partial(site.apply, ElementwiseOperation.ADD), site.operands),
    "ARG_MAX": partial(_search, ReductionOperation.ARG_MAX),
    "ARG_MIN": partial(_search, ReductionOperation.ARG_MIN),
    "CAST": _cast,
    "DEQUANTIZE": lambda site: site[0],
    "GELU": _gelu,
    "L2_NORMALIZATION": _l2_normalization,
    "LEAKY_RELU": _leaky_relu,
    "LOCAL_RESPONSE_NORMALIZATION": _response_normalization,
    "LOG_SOFTMAX": lambda site: site.add(Softmax(log=True), site[0]),
    "QUANTIZE": lambda site: site[0],
    "SELECT": _select,
    "SOFTMAX": _softmax,
}
