"""ONNX's elementwise operators and matrix products."""

import math
from functools import partial, reduce

from weftcl.core.activation_info import ActivationFunction as Unary
from weftcl.core.data_types import DataType
from weftcl.core.errors import ConfigurationError
from weftcl.core.operation_info import ElementwiseOperation as Binary
from weftcl.core.shapes import broadcast_shape
from weftcl.graph.importers.copies import broadcast
from weftcl.graph.importers.onnx.file import DATA_TYPES
from weftcl.graph.importers.onnx.site import Site, translates
from weftcl.graph.operators.copies import Permute
from weftcl.graph.operators.filters import FullyConnected
from weftcl.graph.operators.products import MatMul

# Their attributes have the names and the defaults of the activations' parameters.
_UNARY = {
    "Abs": Unary.ABS,
    "Ceil": Unary.CEIL,
    "Elu": Unary.ELU,
    "Erf": Unary.ERF,
    "Exp": Unary.EXP,
    "Floor": Unary.FLOOR,
    "HardSigmoid": Unary.HARD_SIGMOID,
    "HardSwish": Unary.HARD_SWISH,
    "LeakyRelu": Unary.LEAKY_RELU,
    "Log": Unary.LOG,
    "Neg": Unary.NEG,
    "Reciprocal": Unary.RECIPROCAL,
    "Relu": Unary.RELU,
    "Sigmoid": Unary.SIGMOID,
    "Softplus": Unary.SOFTPLUS,
    "Sqrt": Unary.SQRT,
    "Tanh": Unary.TANH,
}
_BINARY = {
    "Add": Binary.ADD,
    "And": Binary.MIN,
    "Div": Binary.DIV,
    "Equal": Binary.EQUAL,
    "Greater": Binary.GREATER,
    "Less": Binary.LESS,
    "Max": Binary.MAX,
    "Min": Binary.MIN,
    "Mul": Binary.MUL,
    "Or": Binary.MAX,
    "PRelu": Binary.PRELU,
    "Sub": Binary.SUB,
    "Sum": Binary.ADD,
}


@translates(*_UNARY)
def _unary(site: Site) -> str:
    x, function = site[0], _UNARY[site.node.kind]
    if site.type(x).is_float or function not in (Unary.ABS, Unary.NEG, Unary.RELU):
        given = {name: site.attribute(name) for name in ("alpha", "beta")}
        return site.activate(x, function, **given)
    zero = site.constant(0, site.type(x))
    if function is Unary.RELU:
        return site.apply(Binary.MAX, x, zero)
    if function is Unary.NEG:
        return site.apply(Binary.SUB, zero, x)
    return site.apply(Binary.PRELU, x, site.apply(Binary.SUB, zero, site.constant(1, site.type(x))))


@translates("Gelu", allowed={"approximate": ("none", "tanh")})
def _gelu(site: Site) -> str:
    approximate = site.attribute("approximate") == "tanh"
    return site.activate(site[0], Unary.GELU_TANH if approximate else Unary.GELU)


@translates("Clip")
def _clip(site: Site) -> str:
    x = site[0]
    bounds = [
        site.constant(site.attribute(name), site.type(x))
        if name in site.node.attributes
        else site.optional(index)
        for index, name in ((1, "min"), (2, "max"))
    ]
    if site.type(x).is_float and all(b is None or b in site.graph.constants for b in bounds):
        (lower,) = site.numbers(1, "min", count=1, default=[-math.inf])
        (upper,) = site.numbers(2, "max", count=1, default=[math.inf])
        return site.activate(x, Unary.CLAMP, lower=min(lower, upper), upper=upper)
    for operation, bound in zip((Binary.MAX, Binary.MIN), bounds, strict=True):
        x = site.apply(operation, x, bound) if bound else x
    return x


@translates(*_BINARY)
def _binary(site: Site) -> str:
    return reduce(partial(site.apply, _BINARY[site.node.kind]), site.operands)


@translates("Pow")
def _pow(site: Site) -> str:
    own, exponent = site.type(site[0]), site.type(site[1])
    # An integer result is cut towards zero, so it needs more digits than F32 has.
    common = own if own.is_float or not exponent.is_float else DataType.F64
    return site.cast(site.apply(Binary.POW, *(site.cast(x, common) for x in site.operands)), own)


@translates("Mod")
def _mod(site: Site) -> str:
    """For the integers of shape arithmetic. Without `fmod`, the sign is the divisor's."""
    (a, b), own = site.operands, site.type(site[0])
    if own.is_float:
        raise ConfigurationError(f"its inputs are {own.name}, but only integers are supported")
    rest = site.apply(Binary.SUB, a, site.apply(Binary.MUL, site.apply(Binary.DIV, a, b), b))
    if site.attribute("fmod"):
        return rest
    zero = site.constant(0, own)
    signs_agree = site.apply(Binary.EQUAL, *(site.apply(Binary.LESS, x, zero) for x in (rest, b)))
    stands = site.apply(Binary.MAX, signs_agree, site.apply(Binary.EQUAL, rest, zero))
    return site.apply(Binary.SELECT, stands, rest, site.apply(Binary.ADD, rest, b))


@translates("GreaterOrEqual", "LessOrEqual")
def _or_equal(site: Site) -> str:
    strict = site.apply(_BINARY[site.node.kind.removesuffix("OrEqual")], *site.operands)
    return site.apply(Binary.MAX, strict, site.apply(Binary.EQUAL, *site.operands))


@translates("Not")
def _not(site: Site) -> str:
    return site.apply(Binary.EQUAL, site[0], site.constant(False))


@translates("Where")
def _where(site: Site) -> str:
    return site.apply(Binary.SELECT, *site.operands)


@translates("Cast", allowed={"to": tuple(DATA_TYPES)})
def _cast(site: Site) -> str:
    return site.cast(site[0], DATA_TYPES[site.attribute("to")])


@translates("CastLike")
def _cast_like(site: Site) -> str:
    return site.cast(site[0], site.type(site[1]))


@translates("MatMul")
def _matmul(site: Site) -> str:
    return _product(site, site[0], site[1], MatMul())


@translates("Gemm")
def _gemm(site: Site) -> str:
    operator = MatMul(
        transpose_a=bool(site.attribute("transA")) and len(site.shape(site[0])) > 1,
        transpose_b=bool(site.attribute("transB")),
        alpha=site.attribute("alpha", 1.0),
    )
    product, beta = _product(site, site[0], site[1], operator), site.attribute("beta", 1.0)
    if not site.optional(2) or beta == 0:
        return product
    c, shape = site[2], site.shape(product)
    if broadcast_shape(product=shape, C=site.shape(c)) != shape:
        raise ConfigurationError(f"C {site.shape(c)} does not broadcast to the product {shape}")
    if beta != 1:
        c = site.apply(Binary.MUL, c, site.constant(beta, site.type(c)))
    return site.apply(Binary.ADD, product, c)


def _product(site: Site, a: str, b: str, operator: MatMul) -> str:
    """As `numpy.matmul`. A constant matrix on the right makes a fully connected layer."""
    left, right = site.shape(a), site.shape(b)
    if not (left and right):
        raise ConfigurationError(f"the shapes {left} and {right} must each have an axis")
    rows = left[-1:] if operator.transpose_a else left[-2:-1]
    columns = right[-2:-1] if operator.transpose_b else right[1:][-1:]
    depth = left[-2 if operator.transpose_a else -1]
    if depth != right[-1 if operator.transpose_b or len(right) == 1 else -2]:
        raise ConfigurationError(f"the shapes {left} and {right} cannot be multiplied")
    shape = (*broadcast_shape(a=left[:-2], b=right[:-2]), *rows, *columns)
    if not depth or 0 in shape:
        return broadcast(site, site.constant(0, site.type(a)), shape)
    if b in site.graph.constants and len(right) == 2 and not operator.transpose_a:
        weights = b if operator.transpose_b else site.add(Permute((1, 0)), b)
        product = site.add(FullyConnected(), a, weights, None)
        if operator.alpha != 1:
            product = site.activate(product, Unary.LINEAR, alpha=operator.alpha)
    else:
        a, b = (
            site.reshape(a, left if rows else (1, depth)),
            site.reshape(b, right if columns else (depth, 1)),
        )
        product = site.add(operator, a, b)
    return site.reshape(product, shape)
