"""`python -m benchmarks.startup`: what a new process pays for MobileNet v1's first result, and how
time and memory grow with the work."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import weftcl
from benchmarks.contest import random_array
from benchmarks.peers import folded_graph
from benchmarks.peers.onnx_model import to_onnx
from benchmarks.timing import race
from weftcl.core import ActivationLayerInfo, TensorInfo
from weftcl.graph import ActivationLayer, ConvolutionLayer, InputLayer, OutputLayer, Stream

_PROGRAMS = {
    "ONNX Runtime": "import onnxruntime; "
    "onnxruntime.InferenceSession(sys.argv[1]).run(None, {'image': ones(1, 3, 224, 224)})",
    "built in": "import weftcl; weftcl.load('mobilenet_v1', device='cpu')(ones(1, 224, 224, 3))",
    "from ONNX": "import weftcl; weftcl.load(sys.argv[1], device='cpu')(ones(1, 3, 224, 224))",
}
_PROLOGUE = "import sys, numpy; ones = lambda *shape: numpy.ones(shape, 'float32'); "
# The rusage of a child would also count the pages of the parent that it was forked from.
_EPILOGUE = "; print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"


def _process(program: str, model: Path, cache: str) -> tuple[float, float]:
    """The seconds and peak megabytes of a whole process."""
    command = [sys.executable, "-c", _PROLOGUE + program + _EPILOGUE, str(model)]
    environment = os.environ | {"POCL_CACHE_DIR": cache, "XDG_CACHE_HOME": cache}
    start = time.perf_counter()
    kibibytes = subprocess.run(command, env=environment, capture_output=True, check=True).stdout
    return time.perf_counter() - start, int(kibibytes) * 1024 / 1e6


def start_up() -> None:
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "model.onnx")
        model.write_bytes(to_onnx(folded_graph(weftcl.load("mobilenet_v1"))).SerializeToString())
        caches = {name: str(Path(folder, str(index))) for index, name in enumerate(_PROGRAMS)}
        cold, *warm = (
            {name: _process(program, model, caches[name]) for name, program in _PROGRAMS.items()}
            for _ in range(8)
        )
    for name in _PROGRAMS:
        seconds, megabytes = map(statistics.median, zip(*(run[name] for run in warm), strict=True))
        print(f"{name}: cold {cold[name][0]:.2f} s, warm {seconds:.2f} s and {megabytes:.0f} MB")


def growth() -> None:
    model = weftcl.load("mobilenet_v1", device="cpu")
    shapes = [(1, 224, 224, 3), (10, 224, 224, 3), (1, 448, 1120, 3)]
    images = {str(shape): random_array(shape) for shape in shapes}
    times = race({name: lambda x=x: model(x) for name, x in images.items()}, rounds=3)
    for name, x in images.items():
        memory = model.plan({"image": x.shape}).memory_bytes
        print(f"{name}: {times[name] * 1e3:.1f} ms, {memory / 1e6:.1f} MB")


def planning() -> None:
    def seconds(nodes: int) -> float:
        start, stream = time.perf_counter(), Stream() << InputLayer(TensorInfo((1, 8, 8, 8)))
        for _ in range(nodes // 2):
            stream << ConvolutionLayer(random_array((8, 1, 1, 8)))
            stream << ActivationLayer(ActivationLayerInfo("relu"))
        (stream << OutputLayer()).finalize().plan()
        return time.perf_counter() - start

    seconds(2)
    for nodes in (500, 5000):
        print(f"building and planning {nodes} nodes: {seconds(nodes):.2f} s")


if __name__ == "__main__":
    start_up()
    growth()
    planning()
