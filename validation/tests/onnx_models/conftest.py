import numpy as np
import onnxruntime
import pytest

import weftcl


@pytest.fixture
def launched():
    """The kernels of a model's plan, once its outputs have agreed with ONNX Runtime's."""

    def launched(proto, **options):
        model, rng = weftcl.load(proto, **options), np.random.default_rng(1)
        plan = model.plan()
        inputs = {
            name: rng.standard_normal(t.info.shape, np.float32) for name, t in plan.inputs.items()
        }
        expected = onnxruntime.InferenceSession(proto.SerializeToString()).run(None, inputs)
        for actual, wanted in zip(plan.evaluate(inputs).values(), expected, strict=True):
            limit = 1e-5 * np.abs(wanted).max()
            np.testing.assert_allclose(actual, wanted, rtol=0, atol=limit, strict=True)
        return ["gemm" if "gemm" in launch.kernel else launch.kernel for launch in plan.launches]

    return launched
