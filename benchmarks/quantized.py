"""Times 8-bit TFLite models beside the same files in F32, and on a CPU beside LiteRT with XNNPACK.

    python -m benchmarks.quantized MODEL... --device cpu
    python -m benchmarks.quantized MODEL... --device gpu --batch 64 --beside mobilenet_v2

Beside LiteRT, a call takes arrays in and out. On other devices the data stays on the device.
"""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import click
import numpy as np
import pyopencl as cl

import weftcl
from benchmarks.timing import race
from weftcl.graph import Plan

Contender = Callable[[], object]


def litert(path: Path, image: np.ndarray, threads: int) -> Contender:
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(str(path), num_threads=threads)
    src, dst = interpreter.get_input_details()[0], interpreter.get_output_details()[0]
    interpreter.resize_tensor_input(src["index"], image.shape)
    interpreter.allocate_tensors()

    def run() -> np.ndarray:
        interpreter.set_tensor(src["index"], image)
        interpreter.invoke()
        return interpreter.get_tensor(dst["index"])

    return run


def loaded(model: weftcl.Model, batch: int) -> tuple[Plan, np.ndarray]:
    """A plan that holds random images, and those images."""
    ((name, spec),) = model.inputs.items()
    rng, shape = np.random.default_rng(0), (batch, *spec.shape[1:])
    image = rng.uniform(0, 1 if spec.data_type.is_float else 256, shape).astype(spec.dtype)
    plan = model.plan({name: shape})
    plan.inputs[name].write(image)
    return plan, image


def replay(plan: Plan) -> None:
    plan.run()
    plan.scheduler.sync()


@click.command(help=__doc__)
@click.argument("paths", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--device", default=None)
@click.option("--batch", default=1)
@click.option("--beside", multiple=True, help="Another model to time in F32.")
def main(paths: Sequence[Path], device: str | None, batch: int, beside: Sequence[str]) -> None:
    for path in paths:
        models = {
            "8-bit": weftcl.load(path, device=device),
            "F32": weftcl.load(path, device=device, dtype="f32"),
            **{f"{name} F32": weftcl.load(name, device=device, dtype="f32") for name in beside},
        }
        ready = {name: loaded(model, batch) for name, model in models.items()}
        (plan, image), scheduler = ready["8-bit"], models["8-bit"].scheduler
        contenders: dict[str, Contender] = {
            name: partial(replay, ready[name][0]) for name in models
        }
        if scheduler.device.type & cl.device_type.CPU:
            threads = scheduler.device_info.compute_units
            contenders = {name: partial(model, ready[name][1]) for name, model in models.items()}
            contenders[f"LiteRT on {threads} threads"] = litert(path, image, threads)
        print(f"{path.name}, batch {batch}, on {scheduler.device_info.name}")
        seconds = race(contenders)
        for name, time in seconds.items():
            print(f"  {name:24}{time * 1e3:8.3f} ms  {time / seconds['8-bit']:.2f} times 8-bit's")
        own, floats = plan.weight_bytes, ready["F32"][0].weight_bytes
        print(f"  weights: {own:,} bytes, {own / floats:.1%} of {floats:,} in F32")


if __name__ == "__main__":
    main()
