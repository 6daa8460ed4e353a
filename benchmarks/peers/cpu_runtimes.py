"""An ONNX model in ONNX Runtime and in OpenVINO, on a given number of threads."""

from collections.abc import Callable

import numpy as np

Run = Callable[[], np.ndarray]


def onnx_runtime(model: bytes, x: np.ndarray, threads: int) -> Run:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    feed = {session.get_inputs()[0].name: x}
    return lambda: session.run(None, feed)[0]


def open_vino(model: bytes, x: np.ndarray, threads: int) -> Run:
    import openvino

    core = openvino.Core()
    network = core.read_model(model)
    network.reshape(list(x.shape))
    options = {
        "INFERENCE_NUM_THREADS": threads,
        "INFERENCE_PRECISION_HINT": "f32",
        "PERFORMANCE_HINT": "LATENCY",
    }
    request = core.compile_model(network, "CPU", options).create_infer_request()
    return lambda: request.infer([x], share_inputs=True)[0]
