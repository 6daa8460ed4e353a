"""On a GPU, upsampling takes one launch before a concatenation, and at best none before a sum."""

import numpy as np
import pytest
from onnx_models.peer import model_of, normal, run_peer

import weftcl

X = normal(2, 16, 8, 6)
RESIZES = {
    "repeats": 'mode="nearest", nearest_mode="floor", coordinate_transformation_mode="asymmetric"',
    "shifts": 'mode="nearest", nearest_mode="ceil", coordinate_transformation_mode="asymmetric"',
    "blends": 'mode="linear"',
}
JOINS = {"concatenation": "j = Concat<axis=1>(u, a)", "addition": "s = Add(a, u) j = Relu(s)"}


def neck(resize, join):
    body = f"""c = Conv(x, w) a = Relu(c) d = Conv<strides=[2,2]>(a, w)
        u = Resize<{RESIZES[resize]}>(d, , scales) {JOINS[join]} y = Conv(j, last)"""
    last = (4, 16 if join == "addition" else 32, 1, 1)
    return model_of(body, {"x": X}, w=(16, 16, 1, 1), last=last, scales=np.float32([1, 1, 2, 2]))


@pytest.mark.parametrize("join", JOINS)
@pytest.mark.parametrize("resize", RESIZES)
def test_upsampling_and_joining_take_few_launches(resize, join):
    proto = neck(resize, join)
    model, (expected,) = weftcl.load(proto, target="nvidia"), run_peer(proto, {"x": X})
    np.testing.assert_allclose(model(X), expected, atol=1e-5 * expected.max(), strict=True)
    kernels = [launch.kernel for launch in model.plan().launches]
    between = [name for name in kernels if not name.startswith(("gemm", "transpose"))]
    assert len(between) == 1 + (join == "addition" and resize != "repeats"), kernels


@pytest.mark.parametrize("resize", RESIZES)
def test_a_template_serves_other_images(resize):
    proto = neck(resize, "addition")
    for axis in (0, 2, 3):
        proto.graph.input[0].type.tensor_type.shape.dim[axis].dim_param = f"axis{axis}"
    model = weftcl.load(proto, target="nvidia")
    for batch, height, width in [(2, 8, 6), (3, 10, 12), (2, 12, 14), (1, 2, 2)]:
        x = normal(batch, 16, height, width)
        (expected,) = run_peer(proto, {"x": x})
        np.testing.assert_allclose(model(x), expected, atol=1e-5 * expected.max(), strict=True)
