import numpy as np
import onnx
import onnxruntime
import pytest

import weftcl


@pytest.fixture
def parse():
    """A model from ONNX's text form. A keyword adds a constant: an array, or a shape to fill."""

    def parse(text, opset=18, **constants):
        header = f'<ir_version: 9, opset_import: ["" : {opset}, "custom" : 1]> model '
        model, rng = onnx.parser.parse_model(header + text), np.random.default_rng(0)
        for name, given in constants.items():
            array = rng.standard_normal(given, np.float32) if isinstance(given, tuple) else given
            array = np.float32(array) if isinstance(array, float) else np.asarray(array)
            model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
        return model

    return parse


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
