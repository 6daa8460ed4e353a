"""What an imported model costs in launches. ONNX Runtime gives the numbers."""

import warnings

import numpy as np
import pytest
import torch
import transformers
from onnx_models.builder import parse

import weftcl
from weftcl.graph.passes import optimize
from weftcl.graph.planning.lowering import Lowered
from weftcl.validation.check import check_model

IMAGE = "(float[2,8,5,6] x) => (float[2,8,5,6] y)"
MATRIX = "(float[3,8] x) => (float[3,8] y)"
POINTWISE = (8, 8, 1, 1)
TANH_GELU = """k = Mul(c, small) s = Add(h, k) u = Mul(s, slope) t = Tanh(u) a = Add(t, one)
    m = Mul(h, a) y = Mul(m, half)"""


@pytest.fixture(autouse=True)
def without_expressions(monkeypatch):
    """The last pass would make one launch of whatever the earlier ones leave apart."""
    monkeypatch.setattr("weftcl.graph.calls.plans.fuse_expressions", lambda graph: graph)


@pytest.mark.parametrize("target", ["cpu", "nvidia"])
@pytest.mark.parametrize("version", [1, 2])
def test_an_nchw_mobilenet_costs_at_most_one_more_launch_than_the_built_in_one(
    version, target, tmp_path
):
    kind = getattr(transformers, f"MobileNetV{version}ForImageClassification")
    network = torch.nn.Sequential(kind(kind.config_class(num_labels=1001, return_dict=False)))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            network.eval(), torch.zeros(1, 3, 224, 224), tmp_path / "m.onnx", dynamo=False
        )

    def launches(name):
        model = weftcl.load(name, target=target)
        graph = model.optimized(model.graph())
        kernels = [kernel.name for kernel in Lowered(graph, model.scheduler).kernels]
        return [kernel for kernel in kernels if kernel != "softmax"]

    assert len(launches(tmp_path / "m.onnx")) <= len(launches(f"mobilenet_v{version}")) + 1


@pytest.mark.parametrize(
    "pieces",
    [
        "s = Sigmoid(h) y = Mul(h, s)",
        "a = Mul(h, root2) s = Sigmoid(a) y = Mul(s, h)",
        "s = HardSigmoid<alpha=0.16666667>(h) y = Mul(h, s)",
        "a = Add(h, three) c = Clip(a, zero, six) m = Mul(h, c) y = Div(m, six)",
        "a = Add(h, three) c = Clip(a, zero, six) d = Div(c, six) y = Mul(h, d)",
        "d = Div(h, root2) e = Erf(d) a = Add(e, one) m = Mul(h, a) y = Mul(m, half)",
        "d = Div(h, root2) e = Erf(d) a = Add(one, e) m = Mul(half, h) y = Mul(m, a)",
        f"c = Pow(h, three) {TANH_GELU}",
        f"q = Mul(h, h) c = Mul(h, q) {TANH_GELU}",
        "a = Sub(three, h) m = Max(a, zero) y = Sqrt(m)",
        "a = Sub(v, h) d = Div(a, v) m = Mul(v, d) y = Add(m, v)",
    ],
)
def test_a_chain_of_elementwise_pieces_joins_its_product(pieces, launched):
    scalars = {"zero": 0.0, "half": 0.5, "one": 1.0, "root2": 2**0.5, "three": 3.0, "six": 6.0}
    scalars |= {"small": 0.044715, "slope": (2 / np.pi) ** 0.5}
    model = parse(
        f"{MATRIX} {{ p = MatMul(x, w) h = Add(p, v) {pieces} }}", w=(8, 8), v=(8,), **scalars
    )
    assert launched(model) == ["gemm"]


@pytest.mark.parametrize(
    "pieces",
    [
        "s = HardSigmoid<beta=0.4>(x) y = Mul(x, s)",
        "a = Add(x, two) s = Sigmoid(a) y = Mul(x, s)",
        "e = Erf(x) a = Add(e, two) y = Mul(x, a)",
        "t = Tanh(x) s = Sigmoid(t) y = Mul(x, s)",
    ],
)
def test_a_gate_that_is_no_known_activation_stays(pieces, launched):
    assert launched(parse(f"{MATRIX} {{ {pieces} }}", two=2.0)) == ["activation", "mul"]


def test_a_chain_too_long_for_one_expression_is_cut(launched):
    body = " ".join(f"v{index + 1} = Neg(v{index})" for index in range(320))
    model = parse(f"(float[5] v0) => (float[5] v320) {{ {body} }}")
    assert launched(model) == ["activation"] * 10


def test_a_division_that_is_rounded_stays_a_division(launched):
    model = parse(f"{MATRIX} {{ d = Div(x, c) y = Floor(d) }}", c=0.07)
    assert launched(model) == ["div"]


def test_scales_without_weights_before_them_become_one_launch(launched):
    body = "n = BatchNormalization(x, a, b, b, var) m = Mul(n, b) s = Add(m, a) y = Relu(s)"
    model = parse(f"{MATRIX} {{ {body} }}", a=(8,), b=(8,), var=np.arange(1, 9, dtype=np.float32))
    assert launched(model) == ["mul_add"]


def test_a_scale_of_each_row_stays_out_of_the_weights(launched):
    model = parse(
        "(float[8,8] x) => (float[8,8] y) { p = MatMul(x, w) y = Mul(p, r) }", w=(8, 8), r=(8, 1)
    )
    assert launched(model) == ["gemm", "mul"]


def test_a_layer_normalisation_in_pieces_is_put_together(launched):
    body = """m = ReduceMean(x, last) c = Sub(x, m) s = Pow(c, two) v = ReduceMean(s, last)
        g = Add(v, guard) d = Sqrt(g) n = Div(c, d) a = Mul(n, gamma) y = Add(a, beta)"""
    model = parse(f"{MATRIX} {{ {body} }}", last=[-1], two=2.0, guard=0.1, gamma=(8,), beta=(8,))
    assert launched(model) == ["normalize_rows"]


def test_a_softmax_in_pieces_needs_one_axis_throughout(launched):
    body = "m = ReduceMax(x, a) c = Sub(x, m) e = Exp(c) s = ReduceSum(e, b) y = Div(e, s)"
    assert launched(parse(f"{MATRIX} {{ {body} }}", a=[1], b=[1])) == ["softmax"]
    assert "softmax" not in launched(parse(f"{MATRIX} {{ {body} }}", a=[0], b=[1]))


@pytest.mark.parametrize(
    ("between", "kernels"),
    [
        ("b = Softmax<axis=1>(a)", ["softmax"]),
        ("b = PRelu(a, slope)", ["prelu"]),
        ('p = Pad<mode="edge">(a, pads) b = Slice(p, one, six, two)', ["gather", "copy"]),
        ("m = ReduceMax(a, one) b = Sub(a, m)", ["reduction", "sub"]),
        (
            "t = Transpose<perm=[0,2,3,1]>(a) m = Softmax(t) b = Transpose<perm=[0,3,1,2]>(m)",
            ["softmax"],
        ),
        (
            "g = Reshape(a, groups) t = Transpose<perm=[0,2,1,3,4]>(g) "
            "s = Shape(a) b = Reshape(t, s)",
            ["transpose"],
        ),
    ],
)
def test_images_stay_in_nhwc_between_convolutions(between, kernels, launched):
    constants = {"pads": [0, 0, 2, 0, 0, 0, 0, 0], "groups": [2, 2, 4, 5, 6], "slope": (8, 1, 1)}
    body = f"a = Conv(x, w) {between} y = Conv(b, w)"
    model = parse(f"{IMAGE} {{ {body} }}", w=POINTWISE, one=[1], two=[2], six=[6], **constants)
    assert launched(model) == ["transpose", "gemm", *kernels, "gemm", "transpose"]


def test_a_model_that_takes_nhwc_needs_no_transpose(launched):
    body = "t = Transpose<perm=[0,3,1,2]>(x) c = Conv(t, w) y = Transpose<perm=[0,2,3,1]>(c)"
    assert launched(
        parse(f"(float[2,5,6,8] x) => (float[2,5,6,8] y) {{ {body} }}", w=POINTWISE)
    ) == ["gemm"]


def test_convolutions_of_one_axis_fuse_as_images_do(launched):
    body = "a = Conv<pads=[1,1]>(x, w) r = Relu(a) b = Conv<pads=[2,0]>(r, w) y = Tanh(b)"
    model = parse(f"(float[2,4,9] x) => (float[2,4,9] y) {{ {body} }}", w=(4, 4, 3))
    assert launched(model) == ["transpose", "gemm", "gemm", "transpose"]


@pytest.mark.parametrize("target", ["cpu", "midgard", "generic"])
def test_channels_are_joined_and_split_without_copies(target, launched):
    body = """a = Conv(x, w5) b = Conv<group=5, pads=[1,1,1,1]>(a, each) ab = Concat<axis=1>(a, b)
        c = Conv(ab, w3) abc = Concat<axis=1>(a, b, c) left, right = Split<axis=1>(abc, sizes)
        d = Conv(right, w8) all = Concat<axis=1>(d, abc) e = Conv(all, w21) y = Mul(e, left)"""
    weights = {"w5": (5, 8, 1, 1), "w3": (3, 10, 1, 1), "w8": (8, 5, 1, 1), "w21": (8, 21, 1, 1)}
    model = parse(f"{IMAGE} {{ {body} }}", each=(5, 1, 3, 3), sizes=[8, 5], **weights)
    assert "copy" not in launched(model, target=target)
    x = np.random.default_rng(0).standard_normal((2, 8, 5, 6), np.float32)
    assert check_model(weftcl.load(model, target=target), {"x": x}).message == ""


def test_a_value_that_cannot_lie_in_a_concatenation_is_copied(launched):
    body = "y = Neg(x) r = Relu(x) z = Concat<axis=-1>(x, r, y, r)"
    model = parse(f"(float[3,5] x) => (float[3,5] y, float[3,20] z) {{ {body} }}")
    assert launched(model) == ["activation", "activation", "copy", "copy", "copy"]


@pytest.mark.parametrize(
    "pool",
    ["GlobalAveragePool(a)", "ReduceMean<keepdims=0>(a, hw)", "AveragePool<kernel_shape=[5,6]>(a)"],
)
def test_a_head_has_the_layers_of_the_built_in_networks(pool):
    body = f"a = Conv<group=8>(x, each) p = {pool} f = Flatten(p) y = Gemm<transB=1>(f, w, b)"
    text = f"(float[2,8,5,6] x) => (float[2,3] y) {{ {body} }}"
    graph = optimize(
        weftcl.load(parse(text, each=(8, 1, 1, 1), hw=[2, 3], w=(3, 8), b=(3,))).graph(), None
    )
    kinds = [type(node.operator).__name__ for node in graph.nodes]
    assert kinds == ["Permute", "DepthwiseConvolution", "Pooling", "Reshape", "FullyConnected"]
    assert graph.nodes[2].operator.pool_info.pool_size is None


def test_shape_arithmetic_and_dead_nodes_cost_nothing(launched):
    body = """s = Shape(x) n = Gather(s, zero) u = Unsqueeze(n, axes) t = Concat<axis=0>(u, rest)
        r = Reshape(x, t) unused = Exp(r) y = Relu(r)"""
    model = parse(f"(float[N,3,4] x) => (float[N,12] y) {{ {body} }}", zero=0, axes=[0], rest=[-1])
    assert launched(model) == ["activation"]
