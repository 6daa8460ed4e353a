"""Writing small ONNX models in ONNX's text form."""

import numpy as np
import onnx


def parse(text, opset=18, **constants):
    """A keyword adds a constant: an array, or a shape to fill."""
    imports = f'["" : {opset}, "custom" : 1, "com.microsoft" : 1]'
    model = onnx.parser.parse_model(f"<ir_version: 9, opset_import: {imports}> model {text}")
    rng = np.random.default_rng(0)
    for name, given in constants.items():
        array = rng.standard_normal(given, np.float32) if isinstance(given, tuple) else given
        array = np.float32(array) if isinstance(array, float) else np.asarray(array)
        model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    return model
