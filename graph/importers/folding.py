"""Working out nodes that read only constants: shape arithmetic, and rearranged weights."""

from collections.abc import Callable, Sequence

import numpy as np

from weftcl.core.activation_info import ActivationFunction as Unary
from weftcl.core.data_types import Array
from weftcl.core.operation_info import ElementwiseOperation as Binary
from weftcl.core.operation_info import ReductionOperation
from weftcl.graph.graph import Graph
from weftcl.graph.operators import Operator, copies
from weftcl.graph.operators.elementwise import Activation, Elementwise
from weftcl.graph.operators.reductions import Reduction

# A result that outgrows both this and its inputs is left to the device, whose memory is checked.
_SMALL = 2**20


def _divide(a: Array, b: Array) -> Array:
    return np.asarray(a / b if a.dtype.kind == "f" else (a - np.fmod(a, b)) // b)


_FUNCTIONS: dict[Unary | Binary | ReductionOperation, Callable[..., Array]] = {
    Unary.ABS: np.abs,
    Unary.CEIL: np.ceil,
    Unary.EXP: np.exp,
    Unary.FLOOR: np.floor,
    Unary.LOG: np.log,
    Unary.NEG: np.negative,
    Unary.RECIPROCAL: np.reciprocal,
    Unary.SQRT: np.sqrt,
    Binary.ADD: np.add,
    Binary.SUB: np.subtract,
    Binary.MUL: np.multiply,
    Binary.DIV: _divide,
    Binary.POW: np.power,
    Binary.MIN: np.minimum,
    Binary.MAX: np.maximum,
    Binary.EQUAL: np.equal,
    Binary.LESS: np.less,
    Binary.GREATER: np.greater,
    Binary.SELECT: np.where,
    ReductionOperation.SUM: np.sum,
    ReductionOperation.MAX: np.max,
    ReductionOperation.MIN: np.min,
}


def fold_last_node(graph: Graph) -> None:
    """Make the newest node's output a constant, if it can be one."""
    node = graph.nodes[-1]
    if not all(value in graph.constants for value in node.inputs):
        return
    arrays, info = [graph.constants[value or ""] for value in node.inputs], graph.infos[node.output]
    if info.size > max(_SMALL, sum(array.size for array in arrays)):
        return
    with np.errstate(all="ignore"):
        result = _folded(node.operator, arrays)
        if result is not None:
            graph.constants[node.output] = np.asarray(result, info.data_type.numpy).reshape(
                info.shape
            )
            graph.nodes.pop()


def _folded(operator: Operator, arrays: Sequence[Array]) -> Array | None:
    """The result's elements, in any shape and type."""
    x = arrays[0]
    match operator:
        case copies.Reshape() | copies.Cast():
            return x
        case copies.Permute(order):
            return x.transpose(order)
        case copies.Slice(slices):
            return x[slices]
        case copies.Concatenate(axis):
            return np.concatenate(arrays, axis)
        case copies.Tile(multiples):
            return np.tile(x, multiples)
        case copies.Gather(axis):
            return x.take(arrays[1], axis)
        case Elementwise(operation) if operation in _FUNCTIONS:
            return _FUNCTIONS[operation](*arrays)
        case Activation(activations=(link,)) if link.function in _FUNCTIONS:
            return _FUNCTIONS[link.function](x)
        case Activation(activations=(link,)) if link.function is Unary.CLAMP:
            return np.asarray(np.clip(x, link.lower, link.upper))
        case Reduction(reduction, axes) if reduction in _FUNCTIONS and x.size:
            return _FUNCTIONS[reduction](x, axes)
    return None
