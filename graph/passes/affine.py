"""Folding a constant scale and shift of each channel into the node before it.

Only moderate constants are folded. A large shift would cancel against a product that has already
been rounded, or be a rounding that the source means, as in (x + 2^23) - 2^23.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from weftcl.core.data_types import Array, DataType
from weftcl.core.operation_info import ElementwiseOperation
from weftcl.graph.ir.digests import derived
from weftcl.graph.ir.graph import Graph, Node
from weftcl.graph.ir.operators import ActivatedOperator, Trait
from weftcl.graph.ir.operators.elementwise import Activation, BatchNormalization, Elementwise
from weftcl.graph.ir.ranges import Precision, is_moderate
from weftcl.graph.passes.activations import Chain, Line

# Half rounds a shift of this size by 4e-3, which is left over once the product has cancelled it.
_LARGEST_HALF_SHIFT = 16


@dataclass(frozen=True)
class _Affine:
    """activations((src - centre) * scale + shift). Each term is one value, or one a channel."""

    centre: Any = 0.0
    scale: Any = 1.0
    shift: Any = 0.0
    src: str = ""
    activations: Chain = ()

    def of(self, values: Any) -> Any:
        return (values - self.centre) * self.scale + self.shift


def fold_into_weights(graph: Graph, node: Node, consumer: Node) -> Node | None:
    operator = node.operator
    if not (
        isinstance(operator, ActivatedOperator)
        and Trait.WEIGHTED in operator.traits
        and not (operator.activations or any(node.inputs[3:]))
        and all(name is None or name in graph.constants for name in node.inputs[1:])
        and (affine := _affine_of(graph, consumer))
    ):
        return None
    channels = graph.infos[node.output].shape[-1]
    weights = graph.constants.get(node.inputs[1] or "", np.ones(channels))
    biases = graph.constants.get(node.inputs[2] or "", np.zeros(channels))
    if not _may_follow(biases, affine, consumer):
        return None
    only_shifts = np.all(affine.scale == 1)
    if not only_shifts:
        trailing = weights.ndim - 1 - (operator.weight_axis or 0) % max(weights.ndim, 1)
        # In float64, a network's weights would take twice the memory and several times as long.
        factors = np.reshape(affine.scale, (-1, *[1] * trailing))
        with np.errstate(over="ignore", invalid="ignore"):
            factors = factors.astype(np.result_type(weights, np.float32))
            weights = derived(weights * factors, "scaled", weights, factors)
    if not (constants := _add_constants(graph, node, weights=weights, biases=affine.of(biases))):
        return None
    if only_shifts:
        graph.stored_like(constants[0], node.inputs[1])
    operator = replace(operator, activations=affine.activations)
    return Node(node.name, operator, (node.src, *constants), consumer.outputs)


def merge_affines(graph: Graph, node: Node, consumer: Node) -> Node | None:
    """Such as a batch normalisation and a scale after it, with no weights to take them.

    The result still subtracts the first one's centre before it scales, so nothing new cancels.
    """
    first, second = _affine_of(graph, node), _affine_of(graph, consumer)
    if not (first and second) or first.activations or isinstance(consumer.operator, Activation):
        return None
    if np.all(first.scale == 1) and not np.any(first.centre):
        first = replace(first, centre=-first.shift, shift=0.0)
    info, scale = graph.infos[node.output], first.scale * second.scale
    if len(info.shape) < 2 or not (
        _may_follow(first.shift, second, consumer) and is_moderate(scale)
    ):
        return None
    terms = {"mean": first.centre, "var": 1, "gamma": scale, "beta": second.of(first.shift)}
    vectors = {role: np.full(info.shape[-1:], term, np.float64) for role, term in terms.items()}
    if not (constants := _add_constants(graph, node, **vectors)):
        return None
    precision = node.operator.precision.then(consumer.operator.precision)
    operator = BatchNormalization(0, activations=second.activations, precision=precision)
    return Node(node.name, operator, (first.src, *constants), consumer.outputs)


def as_multiply_add(graph: Graph, node: Node) -> Node | None:
    """A batch normalisation that no weights have taken, without its root and its quotient."""
    operator = node.operator
    if not (isinstance(operator, BatchNormalization) and operator.precision is Precision.BOUNDED):
        return None
    if not ((affine := _affine_of(graph, node)) and _may_follow(0.0, affine, node)):
        return None
    is_half = graph.infos[node.output].data_type is DataType.F16
    if is_half and np.any(np.abs(affine.centre * affine.scale) > _LARGEST_HALF_SHIFT):
        return None
    if not (constants := _add_constants(graph, node, gamma=affine.scale, beta=affine.of(0.0))):
        return None
    product = Elementwise(ElementwiseOperation.MUL_ADD, activations=affine.activations)
    return Node(node.name, product, (node.src, *constants), node.outputs)


def _may_follow(shift: Any, affine: _Affine, node: Node) -> bool:
    """Whether `affine`, which is `node`, may be distributed over a sum with `shift`.

    The scale of a batch normalisation is free: it brings its values to an ordinary size.
    """
    scale = 1 if isinstance(node.operator, BatchNormalization) else affine.scale
    return is_moderate(shift * affine.scale, affine.centre * affine.scale, affine.shift, scale)


def _add_constants(graph: Graph, node: Node, **arrays: Array) -> list[str]:
    """Their names; none if an array overflows or underflows in the node's type."""
    dtype = graph.infos[node.output].data_type.numpy
    with np.errstate(over="ignore"):
        rounded = {
            role: derived(x.astype(dtype, copy=False), "cast", x) for role, x in arrays.items()
        }
    sizes = {role: max(x.max(initial=0), -x.min(initial=0)) for role, x in rounded.items()}
    factor = sizes.get("weights", sizes.get("gamma"))
    if not (np.isfinite(list(sizes.values())).all() and factor >= np.finfo(dtype).smallest_normal):
        return []
    return [graph.add_constant(f"{node.name}/folded_{role}", x) for role, x in rounded.items()]


def _affine_of(graph: Graph, node: Node) -> _Affine | None:
    """The channels are the last axis, as they are once layouts are settled."""
    operator, info = node.operator, graph.infos[node.output]
    if not isinstance(operator, Activation | BatchNormalization | Elementwise):
        return None
    varying = [value for value in node.inputs if value and value not in graph.constants]
    arrays = {i: graph.constants[v] for i, v in enumerate(node.inputs) if v in graph.constants}
    if not (
        info.data_type.is_float
        and [graph.infos[value].shape for value in varying] == [info.shape]
        and all(array.size == (1, *array.shape)[-1] for array in arrays.values())
    ):
        return None
    with np.errstate(all="ignore"):
        vectors = {index: array.astype(np.float64).ravel() for index, array in arrays.items()}
        affine = _terms(operator, node.inputs.index(varying[0]), vectors)
    if not (
        affine and all(np.isfinite(x).all() for x in (affine.centre, affine.scale, affine.shift))
    ):
        return None
    rest = operator.activations[isinstance(operator, Activation) :]
    return replace(affine, src=varying[0], activations=rest)


def _terms(
    operator: Activation | BatchNormalization | Elementwise, varying: int, given: dict[int, Array]
) -> _Affine | None:
    """`given` has the constant operands by their places, and `varying` is the other's place."""
    if isinstance(operator, Activation):
        line = Line.of(operator.activations[0]) if operator.activations else None
        return _Affine(scale=line.scale, shift=line.shift) if line else None
    if isinstance(operator, BatchNormalization):
        if varying:
            return None
        scale = given.get(3, 1) / np.sqrt(given[2] + operator.epsilon)
        return _Affine(given[1], scale, given.get(4, 0.0))
    c = next(iter(given.values()))
    match operator.operation.name, varying:
        case "ADD", _:
            return _Affine(shift=c)
        case "MUL", _:
            return _Affine(scale=c)
        case "SUB", _:
            return _Affine(centre=c, scale=-1.0 if varying else 1.0)
        case "DIV", 0:
            return _Affine(scale=1 / c)
        case "MUL_ADD", 0 | 1:
            return _Affine(scale=c, shift=given[2])
    return None
