"""Squeeze-and-excite becomes two kernels on a GPU, and what only resembles it does not."""

import numpy as np
import pytest
from onnx_models.peer import model_of, normal, run_peer

import weftcl

X = normal(2, 16, 4, 16) + normal(2, 16, 1, 1, seed=1)
CONSTANTS = {
    "w1": normal(6, 16, 1, 1, seed=2) / 4,
    "w2": normal(16, 6, 1, 1, seed=3) / 2,
    "m1": normal(6, 16, seed=4) / 4,
    "m2": normal(16, 6, seed=5) / 2,
    "b1": (6,),
    "b2": (16,),
    "mix": normal(16, 16, 1, 1, seed=6) / 4,
    "halves": (6, 8, 1, 1),
    "wide": (6, 16, 3, 3),
    "one": (1, 6, 1, 1),
    "axes": [2, 3],
    "lines": [2],
    "by_channel": [-1, 16, 1, 1],
    "by_column": [-1, 1, 1, 16],
}
PARTS = {
    "source": "i = Conv(x, mix)",
    "mean": "m = GlobalAveragePool(i)",
    "hidden": "a = Conv(m, w1, b1) h = Relu(a)",
    "gate": "c = Conv(h, w2, b2) g = Sigmoid(c)",
    "scale": "y = Mul(i, g)",
}
MATRICES = {
    "mean": "m = ReduceMean<keepdims=0>(i, axes)",
    "hidden": "a = Gemm<transB=1>(m, m1) h = Relu(a)",
    "gate": "c = Gemm<transB=1>(h, m2, b2) s = Sigmoid(c) g = Reshape(s, by_channel)",
}
BLOCKS = {
    "convolutions": {},
    "matrices": MATRICES,
    "swish": {"hidden": "a = Conv(m, w1, b1) s = Sigmoid(a) h = Mul(a, s)"},
    "hard gate": {"gate": "c = Conv(h, w2) g = HardSigmoid(c)", "scale": "y = Mul(g, i)"},
    "a window of the whole image": {"mean": "m = AveragePool<kernel_shape=[4,16]>(i)"},
    "residual": {"scale": "p = Mul(i, g) q = Add(x, p) y = Relu(q)"},
    "residual after an activation": {"scale": "p = Mul(i, g) q = Relu(p) y = Add(x, q)"},
    "its own residual": {"scale": "p = Mul(i, g) y = Add(i, p)"},
}
NEAR_MISSES = {
    "maximum": {"mean": "m = GlobalMaxPool(i)"},
    "mean of another image": {"mean": "m = GlobalAveragePool(x)"},
    "mean of each column": {"mean": "m = ReduceMean(i, lines)"},
    "a smaller window": {"mean": "m = AveragePool<kernel_shape=[3,16], strides=[4,1]>(i)"},
    "a shifted window": {
        "mean": "m = AveragePool<kernel_shape=[4,16], strides=[4,1], pads=[1,0,0,0]>(i)"
    },
    "activated mean": {"mean": "p = GlobalAveragePool(i) m = Relu(p)"},
    "groups": {"hidden": "h = Conv<group=2>(m, halves)"},
    "a padded filter": {"hidden": "h = Conv<pads=[1,1,1,1]>(m, wide)"},
    "one gate": {"gate": "c = Conv(h, one) g = Sigmoid(c)"},
    "gates of columns": MATRICES | {"gate": MATRICES["gate"].replace("by_channel", "by_column")},
    "a residual in a layer": {"gate": "c = Conv(h, w2, b2) d = Add(c, m) g = Sigmoid(d)"},
    "gates read twice": {"scale": "p = Mul(i, g) y = Add(p, g)"},
    "a sum": {"scale": "y = Add(i, g)"},
}


def block(parts):
    body = " ".join((PARTS | parts).values())
    words = body.replace(",", " ").replace(")", " ").split()
    return model_of(body, {"x": X}, **{k: v for k, v in CONSTANTS.items() if k in words})


def kernels_of(proto, tolerance=1e-5, **options):
    """Once the model has agreed with ONNX Runtime."""
    model, (expected,) = weftcl.load(proto, **options), run_peer(proto, {"x": X})
    limit = tolerance * np.abs(expected).max()
    np.testing.assert_allclose(model(X), expected, rtol=0, atol=limit, strict=True)
    return [launch.kernel for launch in model.plan().launches]


@pytest.mark.parametrize("name", BLOCKS)
def test_a_block_is_two_kernels(name):
    kernels = kernels_of(block(BLOCKS[name]), target="nvidia")
    assert kernels[2:4] == ["squeeze", "excite"]
    assert ("add" in kernels) == (name == "residual after an activation")


def test_a_block_in_half_is_two_kernels():
    proto = block({"scale": "p = Mul(i, g) y = Conv(p, mix)"})
    assert kernels_of(proto, 5e-3, target="nvidia", dtype="f16")[2:4] == ["squeeze", "excite"]


@pytest.mark.parametrize("name", NEAR_MISSES)
def test_a_near_miss_is_left_alone(name):
    assert "excite" not in kernels_of(block(NEAR_MISSES[name]), target="nvidia")


@pytest.mark.parametrize("target", ["cpu", "midgard", "valhall", "adreno"])
def test_a_target_without_fast_local_memory_keeps_the_layers(target):
    model = weftcl.load(block({}), target=target)
    nodes = model.optimized(model.graph({})).nodes
    assert "SqueezeExcite" not in {type(node.operator).__name__ for node in nodes}


def test_a_template_serves_other_batches_and_images():
    proto = block({})
    for axis in (0, 2, 3):
        proto.graph.input[0].type.tensor_type.shape.dim[axis].dim_param = f"axis{axis}"
    model = weftcl.load(proto, target="nvidia")
    for batch, height, width in [(2, 9, 9), (3, 10, 12), (2, 12, 11), (4, 40, 50), (0, 4, 4)]:
        x = normal(batch, 16, height, width) + normal(batch, 16, 1, 1)
        expected = run_peer(proto, {"x": x})[0] if batch else x
        np.testing.assert_allclose(model(x), expected, rtol=1e-4, atol=1e-5, strict=True)
