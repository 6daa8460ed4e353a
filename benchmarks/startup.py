"""What a new process pays for a model's first result, and what a new input shape costs.

With no SECTION, all run. P is the time of a new process that gets MobileNet v1's first result from
ONNX Runtime, in the same run.
"""

import gc
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import click
import numpy as np
import onnx

import weftcl
from benchmarks.contest import random_array
from benchmarks.peers import cpu_runtimes, folded_graph
from benchmarks.peers.onnx_model import to_onnx
from benchmarks.published import DETECTORS, MINILM
from benchmarks.timing import check_agreement, race
from weftcl.core import ActivationLayerInfo, TensorInfo
from weftcl.graph import ActivationLayer, ConvolutionLayer, InputLayer, OutputLayer, Stream

_NETWORKS = ("mobilenet_v1", "mobilenet_v2", "resnet50")
_SIDES = ((224, 224), (199, 199), (181, 263))
_WARM_RUNS = 3
_PEER = "import onnxruntime; onnxruntime.InferenceSession({path!r}).run(None, {{'image': x}})"
_OURS = "import weftcl; weftcl.load({path!r}, device={device!r})(x)"
# The rusage of a child would also count the pages of the parent that it was forked from.
_PROCESS = """import numpy; x = numpy.ones({shape}, 'float32'); {program}
print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"""


def _process(program: str, shape: tuple[int, ...], cache: Path) -> tuple[float, float]:
    """The seconds and peak megabytes of a whole process."""
    command = [sys.executable, "-c", _PROCESS.format(shape=shape, program=program)]
    variables = ("CUDA_CACHE_PATH", "POCL_CACHE_DIR", "WEFTCL_CACHE", "XDG_CACHE_HOME")
    environment = os.environ | {name: str(cache / name) for name in variables}
    start = time.perf_counter()
    child = subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True)
    return time.perf_counter() - start, int(child.stdout) * 1024 / 1e6


def _as_onnx(network: str) -> onnx.ModelProto:
    return to_onnx(folded_graph(weftcl.load(network, device="cpu")))


def _first_results(device: str, models: dict[str, tuple[Path | str | None, tuple]]) -> None:
    """A path of None stands for MobileNet v1 as an ONNX file. Each model has a cache of its own."""
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(_as_onnx("mobilenet_v1"), mobilenet := f"{folder}/model.onnx")
        peer = partial(_process, _PEER.format(path=mobilenet), (1, 3, 224, 224), Path(folder))
        peer()
        for index, (name, (path, shape)) in enumerate(models.items()):
            program = _OURS.format(path=str(path or mobilenet), device=device)
            ours = partial(_process, program, shape, Path(folder, str(index)))
            cold, _ = ours()
            rounds = [(*peer(), *ours()) for _ in range(_WARM_RUNS)]
            p, _, warm, megabytes = map(statistics.median, zip(*rounds, strict=True))
            print(
                f"{name}: cold {cold:.2f} s = {cold / p:.1f} P, warm {warm:.2f} s = "
                f"{warm / p:.1f} P and {megabytes:.0f} MB; P is {p:.2f} s"
            )


def mobilenet(device: str) -> None:
    """A new process, up to MobileNet v1's first result. Targets: 10 P cold, 2.5 P warm."""
    models = {"built in": ("mobilenet_v1", (1, 224, 224, 3)), "from ONNX": (None, (1, 3, 224, 224))}
    _first_results(device, models)


def published(device: str) -> None:
    """The same for published detectors and OCR models. Targets: 20 P cold, 5 P warm."""
    _first_results(device, {name: (x.path(), x.shape(0)) for name, x in DETECTORS.items()})


def _seconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def _first_call(name: str, model: weftcl.Model, shapes: list[tuple[int, ...]]) -> None:
    """At the last of `shapes`, which all its inputs have."""
    calls = [
        partial(model, *(np.ones(shape, spec.dtype) for spec in model.inputs.values()))
        for shape in shapes
    ]
    with model:
        _, second, _, first = map(_seconds, calls)
        steady = statistics.median(_seconds(calls[-1]) for _ in range(7))
    print(
        f"{name} at {shapes[-1]}: {first * 1e3:.1f} ms, against {steady * 1e3:.1f} ms steady and "
        f"a target of {steady * 1500 + 30:.1f}; the second size took {second:.2f} s"
    )


def unseen(device: str) -> None:
    """The first call at an unseen size, after three others. Target: 1.5 steady calls + 30 ms."""
    models = {"MiniLM": MINILM} | {name: x for name, x in DETECTORS.items() if "OCR" in name}
    for name, each in models.items():
        model = weftcl.load(each.path(), device=device)
        _first_call(name, model, [each.shape(size) for size in (0, 1, 3, 2)])


def seeded(device: str) -> None:
    """The same for networks with seeded weights, which need no download."""
    from benchmarks.architectures import ARCHITECTURES, exported

    bert = ARCHITECTURES["MiniLM-L6"]
    proto = exported(bert.build(), bert.example(1, 16), open_length=True)
    texts = [MINILM.shape(size) for size in (0, 1, 3, 2)]
    _first_call("MiniLM-L6", weftcl.load(proto, device=device), texts)
    images = [(1, *sides, 3) for sides in ((224, 224), (256, 240), (199, 199), (233, 263))]
    _first_call("mobilenet_v2", weftcl.load("mobilenet_v2", device=device), images)


def launches(device: str) -> None:
    """MobileNet v2's launches, which should not depend on the size of its image."""
    with weftcl.load("mobilenet_v2", device=device) as model:
        for side in (224, 256, 199):
            plan = model.plan({"image": (1, side, side, 3)}, specialize=False)
            print(f"{side} pixels: {len(plan.launches)}")


def general(device: str) -> None:
    """General kernels' steady time over specialised ones'. Targets: CPU 1.05, GPU 1.15."""
    x = random_array((1, 224, 224, 3))
    for network in _NETWORKS:
        load = partial(weftcl.load, network, device=device)
        with load() as plain, load(specialize=True) as specialized:
            calls = {"general": partial(plain, x), "specialised": partial(specialized, x)}
            check_agreement({name: call() for name, call in calls.items()}, 1e-4)
            times = race(calls, rest=0)
        print(f"{network}: {times['general'] / times['specialised']:.2f}")


def peers(_: str) -> None:
    """On the CPU, the quickest peer's time over that of a plain load. Target: 1.15."""
    for network in _NETWORKS:
        proto = _as_onnx(network)
        _, _, height, width = proto.graph.input[0].type.tensor_type.shape.dim
        height.dim_param, width.dim_param = "height", "width"
        with weftcl.load(proto, device="cpu") as model:
            threads, serialized = (
                model.scheduler.device_info.compute_units,
                proto.SerializeToString(),
            )
            for sides in _SIDES:
                x = random_array((1, 3, *sides))
                calls = {
                    "weftcl": partial(model, x),
                    "ONNX Runtime": cpu_runtimes.onnx_runtime(serialized, x, threads),
                    "OpenVINO": cpu_runtimes.open_vino(serialized, x, threads),
                }
                check_agreement({name: call() for name, call in calls.items()}, 1e-4)
                times = race(calls)
                ours, peer = times.pop("weftcl"), min(times, key=times.__getitem__)
                print(f"{network} at {sides}: {times[peer] / ours:.2f}, against {peer}")


def memory(device: str) -> None:
    """Memory as MiniLM runs on 1,000 different shapes. It should stay bounded."""
    shapes = [(batch, tokens) for batch in range(1, 11) for tokens in range(1, 101)]
    with weftcl.load(MINILM.path(), device=device) as model:
        for count, shape in enumerate(np.random.default_rng(0).permutation(shapes), 1):
            model(*(np.ones(shape, spec.dtype) for spec in model.inputs.values()))
            if count in (10, 100, 500, 1000):
                gc.collect()
                pages = int(Path("/proc/self/statm").read_text().split()[1])
                host, taken = pages * os.sysconf("SC_PAGE_SIZE"), model.scheduler.allocated_bytes
                print(
                    f"{count} shapes: {host / 1e6:.0f} MB resident, {taken / 1e6:.0f} on the device"
                )


def growth(device: str) -> None:
    """MobileNet v1's time and memory as its input grows."""
    model = weftcl.load("mobilenet_v1", device=device)
    shapes = [(1, 224, 224, 3), (10, 224, 224, 3), (1, 448, 1120, 3)]
    images = {str(shape): random_array(shape) for shape in shapes}
    times = race({name: lambda x=x: model(x) for name, x in images.items()}, rounds=3)
    for name, x in images.items():
        memory = model.plan({"image": x.shape}).memory_bytes
        print(f"{name}: {times[name] * 1e3:.1f} ms, {memory / 1e6:.1f} MB")


def planning(device: str) -> None:
    """The time to plan a long graph."""

    def seconds(nodes: int) -> float:
        start, stream = time.perf_counter(), Stream() << InputLayer(TensorInfo((1, 8, 8, 8)))
        for _ in range(nodes // 2):
            stream << ConvolutionLayer(random_array((8, 1, 1, 8)))
            stream << ActivationLayer(ActivationLayerInfo("relu"))
        (stream << OutputLayer()).finalize(device=device).plan()
        return time.perf_counter() - start

    seconds(2)
    for nodes in (500, 5000):
        print(f"building and planning {nodes} nodes: {seconds(nodes):.2f} s")


_STARTS, _SHAPES = (mobilenet, published), (unseen, seeded, launches, general, peers, memory)
_SECTIONS = {section.__name__: section for section in (*_STARTS, *_SHAPES, growth, planning)}


@click.command(help=__doc__)
@click.argument("sections", metavar="[SECTION]...", nargs=-1, type=click.Choice(list(_SECTIONS)))
@click.option("--device", default="cpu", show_default=True)
def main(sections: tuple[str, ...], device: str) -> None:
    for name in sections or _SECTIONS:
        print(f"\n{_SECTIONS[name].__doc__}")
        _SECTIONS[name](device)


if __name__ == "__main__":
    main()
