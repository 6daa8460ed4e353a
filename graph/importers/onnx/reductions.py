"""ONNX's reductions, softmax and normalisations."""

from functools import partial

from weftcl.core.activation_info import ActivationFunction
from weftcl.core.arguments import axis_index
from weftcl.core.data_types import DataType
from weftcl.core.operation_info import ElementwiseOperation, ReductionOperation
from weftcl.graph.importers.onnx.movement import flattened
from weftcl.graph.importers.onnx.site import Site, translates
from weftcl.graph.operators import Operator
from weftcl.graph.operators.copies import Tile
from weftcl.graph.operators.elementwise import BatchNormalization
from weftcl.graph.operators.normalization import (
    GroupNormalization,
    LayerNormalization,
    ResponseNormalization,
)
from weftcl.graph.operators.reductions import Reduction, Softmax, TopK

_OPERATIONS = {
    "ArgMax": ReductionOperation.ARG_MAX,
    "ArgMin": ReductionOperation.ARG_MIN,
    "GlobalAveragePool": ReductionOperation.MEAN,
    "GlobalMaxPool": ReductionOperation.MAX,
    "ReduceL2": ReductionOperation.L2,
    "ReduceMax": ReductionOperation.MAX,
    "ReduceMean": ReductionOperation.MEAN,
    "ReduceMin": ReductionOperation.MIN,
    "ReduceSum": ReductionOperation.SUM,
    "ReduceSumSquare": ReductionOperation.SUM_SQUARE,
}
_EPSILON = 1e-5
_FLOAT = 1


@translates(*(kind for kind in _OPERATIONS if kind.startswith("Reduce")), known=[1])
def _reduce(site: Site) -> str:
    every = () if site.attribute("noop_with_empty_axes") else range(len(site.shape(site[0])))
    axes, keeps = site.integers(1, "axes", default=every), bool(site.attribute("keepdims", 1))
    return site.add(Reduction(_OPERATIONS[site.node.kind], axes, keeps), site[0])


@translates("ArgMax", "ArgMin")
def _arg(site: Site) -> str:
    keeps, last = bool(site.attribute("keepdims", 1)), bool(site.attribute("select_last_index"))
    operator = Reduction(_OPERATIONS[site.node.kind], (site.attribute("axis", 0),), keeps, last)
    return site.add(operator, site[0])


@translates("TopK", known=[1])
def _top_k(site: Site) -> list[str]:
    (k,), largest = site.integers(1, "k", count=1), bool(site.attribute("largest", 1))
    operator = partial(TopK, k, site.attribute("axis", -1), largest)
    return [site.add(operator(gives_indices=indices), site[0]) for indices in (False, True)]


@translates("GlobalAveragePool", "GlobalMaxPool")
def _global_pool(site: Site) -> str:
    axes = tuple(range(2, len(site.shape(site[0]))))
    return site.add(Reduction(_OPERATIONS[site.node.kind], axes), site[0])


@translates("Softmax", "LogSoftmax")
def _softmax(site: Site) -> str:
    log = site.node.kind == "LogSoftmax"
    if site.opset >= 13:
        return site.add(Softmax(site.attribute("axis", -1), log), site[0])
    rows = site.add(Softmax(-1, log), flattened(site, site.attribute("axis", 1)))
    return site.reshape(rows, site.shape(site[0]))


def _per_channel(site: Site, operator: Operator, *vectors: str) -> str:
    parameters = (site.cast(vector, site.type(site[0])) for vector in vectors)
    return site.channels_first(site.add(operator, site.channels_last(site[0]), *parameters))


@translates("BatchNormalization", allowed={"training_mode": (0,), "spatial": (1,)}, outputs=1)
def _batch_normalization(site: Site) -> str:
    _, gamma, beta, mean, var = site.operands
    operator = BatchNormalization(site.attribute("epsilon", _EPSILON))
    return _per_channel(site, operator, mean, var, gamma, beta)


@translates("InstanceNormalization", "GroupNormalization")
def _group_normalization(site: Site) -> str:
    groups, vectors = site.attribute("num_groups"), site.operands[1:]
    if groups and site.opset < 21:  # Until then, gamma and beta had one value for each group.
        shape = site.shape(site[0])
        spread = Tile((1, shape[axis_index(1, shape)] // groups))
        vectors = [site.reshape(site.add(spread, site.reshape(v, (-1, 1))), [-1]) for v in vectors]
    operator = GroupNormalization(groups, site.attribute("epsilon", _EPSILON))
    return _per_channel(site, operator, *vectors)


@translates("LRN")
def _local_response(site: Site) -> str:
    names = {"size": "size", "alpha": "alpha", "beta": "beta", "bias": "kappa"}
    options = {names[name]: value for name, value in site.node.attributes.items()}
    return _per_channel(site, ResponseNormalization(**options))


@translates("LayerNormalization", allowed={"stash_type": (_FLOAT,)})
def _layer_normalization(site: Site) -> list[str]:
    shape, epsilon = site.shape(site[0]), site.attribute("epsilon", _EPSILON)
    axes = tuple(range(axis_index(site.attribute("axis", -1), shape), len(shape)))
    result = site.add(LayerNormalization(axes, epsilon), site[0], site[1], site.optional(2))
    if not any(site.node.outputs[1:]):
        return [result]
    x, average = site.cast(site[0], DataType.F32), Reduction(ReductionOperation.MEAN, axes)
    mean = site.add(average, x)
    variance = site.add(average, site.apply(ElementwiseOperation.SQUARED_DIFF, x, mean))
    guarded = site.activate(variance, ActivationFunction.LINEAR, beta=epsilon)
    return [result, mean, site.activate(guarded, ActivationFunction.RSQRT)]
