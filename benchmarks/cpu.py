"""The contests on a CPU: F32, array in to array out, everyone on the same number of threads."""

from functools import partial
from pathlib import Path

import numpy as np
import onnx
from threadpoolctl import threadpool_limits

import weftcl
from benchmarks.contest import OURS, Contender, Contest, random_array
from benchmarks.peers import cpu_runtimes, folded_graph
from benchmarks.peers.onnx_model import to_onnx
from weftcl.core import PadStrideInfo, TensorInfo
from weftcl.graph import DepthwiseConvolutionLayer, InputLayer, OutputLayer, Stream
from weftcl.runtime import CLGEMM, CLScheduler, CLTensor

DEVICE = "cpu"
_NETWORKS = [
    ("mobilenet_v1", 1),
    ("mobilenet_v1", 16),
    ("mobilenet_v2", 1),
    ("mobilenet_v2", 16),
    ("resnet50", 1),
]


def peers_on(model: onnx.ModelProto, x: np.ndarray, threads: int) -> dict[str, Contender]:
    runtimes = {"ONNX Runtime": cpu_runtimes.onnx_runtime, "OpenVINO": cpu_runtimes.open_vino}
    serialized = model.SerializeToString()
    return {
        name: Contender.of_call(open_(serialized, x, threads)) for name, open_ in runtimes.items()
    }


def _threads(model: weftcl.Model) -> int:
    return model.scheduler.device_info.compute_units


def _imported(proto: onnx.ModelProto, batch: int) -> dict[str, Contender]:
    model = weftcl.load(proto, device=DEVICE)
    (spec,) = model.inputs.values()
    x = random_array((batch, *spec.shape[1:]))
    first_output = Contender.of_call(
        lambda: next(iter(model.run(dict.fromkeys(model.inputs, x)).values()))
    )
    return {OURS: first_output, **peers_on(proto, x, _threads(model))}


def _network(name: str, batch: int) -> dict[str, Contender]:
    return _imported(to_onnx(folded_graph(weftcl.load(name, device=DEVICE))), batch)


def _file(path: Path) -> dict[str, Contender]:
    return _imported(onnx.load(path), 1)


def _built_in(name: str) -> dict[str, Contender]:
    """Each side gets the image in its own layout."""
    model, x = weftcl.load(name, device=DEVICE), random_array((1, 224, 224, 3))
    planar = np.ascontiguousarray(x.transpose(0, 3, 1, 2))
    peers = peers_on(to_onnx(folded_graph(model)), planar, _threads(model))
    return {OURS: Contender.of_call(lambda: model(x)), **peers}


def _gemm(size: int) -> dict[str, Contender]:
    """The right side is not constant, so its packing is timed too."""
    scheduler, (a, b) = CLScheduler(DEVICE), random_array((2, size, size))
    threadpool_limits(scheduler.device_info.compute_units)
    gemm, product = CLGEMM(), np.empty_like(a)
    tensors = (CLTensor.from_numpy(array, scheduler=scheduler) for array in (a, b))
    gemm.configure(*tensors, None, CLTensor(scheduler=scheduler))
    blas = Contender.of_call(lambda: np.matmul(a, b, out=product))
    return {OURS: Contender.of_function(gemm), "NumPy": blas}


def _depthwise(side: int, channels: int, stride: int) -> dict[str, Contender]:
    """One layer alone, so a peer's time includes the change to and from its own layout."""
    pads = dict.fromkeys(("pad_left", "pad_right", "pad_top", "pad_bottom"), 1)
    info = PadStrideInfo(stride_x=stride, stride_y=stride, **pads)
    layer = DepthwiseConvolutionLayer(
        random_array((3, 3, channels)), random_array((channels,)), info
    )
    x = random_array((1, side, side, channels))
    model = (Stream() << InputLayer(TensorInfo(x.shape)) << layer << OutputLayer()).finalize(
        device=DEVICE
    )
    planar = np.ascontiguousarray(x.transpose(0, 3, 1, 2))
    ours = Contender.of_call(lambda: model(x).transpose(0, 3, 1, 2))
    return {OURS: ours, **peers_on(to_onnx(folded_graph(model)), planar, _threads(model))}


NETWORKS = [
    Contest("mobilenet_v1, built in, batch 1", partial(_built_in, "mobilenet_v1")),
    *(Contest(f"{n}, from ONNX, batch {b}", partial(_network, n, b)) for n, b in _NETWORKS),
]
GEMMS = [Contest(f"GEMM {size}", partial(_gemm, size)) for size in (1024, 2048)]
DEPTHWISE = [
    Contest(f"depthwise 3x3, {side}x{side}x{c}, stride {s}", partial(_depthwise, side, c, s))
    for side, c, s in ((112, 32, 1), (112, 64, 2), (14, 512, 1))
]
CONTESTS = [*NETWORKS, *GEMMS, *DEPTHWISE]


def file_contests(paths: list[Path]) -> list[Contest]:
    """For ONNX files with one image input, of a fixed size."""
    return [Contest(path.stem, partial(_file, path), group="Batch 1") for path in paths]
