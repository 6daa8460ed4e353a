"""`python -m benchmarks SUITE`: weftcl and its peers, checked and timed in one run."""

import importlib
import importlib.metadata
from contextlib import suppress
from pathlib import Path

import click

from benchmarks import figures
from benchmarks.contest import Outcome
from weftcl.runtime import CLScheduler
from weftcl.runtime.tuning.profiler import Roofline

_CHARTED = ("cpu", "gpu", "imported")
_PEERS = {"cpu": ("onnxruntime", "openvino", "numpy"), "gpu": ("torch", "nvidia-cudnn-cu13")}


@click.command()
@click.argument(
    "suite", type=click.Choice([*_CHARTED, "attention", "transformers_cpu", "exported_gpu"])
)
@click.argument("files", nargs=-1, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--only", default="", help="Only the contests whose name holds this text.")
@click.option("--rounds", default=7, show_default=True, help="The turns that each contender gets.")
@click.option(
    "--docs",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="The folder whose table and chart to rewrite.",
)
def main(suite: str, files: tuple[Path], only: str, rounds: int, docs: Path | None) -> None:
    """The suite `imported` times the ONNX FILES on the CPU."""
    module = importlib.import_module(f"benchmarks.{'cpu' if suite == 'imported' else suite}")
    contests = module.file_contests(files) if suite == "imported" else module.CONTESTS
    # A GPU's peers leave no threads spinning, and a rest would let its clocks drop.
    pace = {"rest": 0, "seconds": 0.05} if module.DEVICE == "gpu" else {}
    outcomes = []
    for contest in (contest for contest in contests if only in contest.name):
        outcomes.append(outcome := contest.hold(rounds=rounds, **pace))
        times = ", ".join(f"{name} {time * 1e3:.4g} ms" for name, time in outcome.seconds.items())
        click.echo(f"{contest.name}: {times}; ratio {outcome.ratio:.2f}", err=True)
    if not outcomes:
        raise click.UsageError("there is nothing to time")

    report(suite, outcomes, module.DEVICE, docs)


def report(suite: str, outcomes: list[Outcome], device: str, docs: Path | None) -> None:
    scheduler = CLScheduler(device)
    text = f"{_setting(scheduler, _PEERS[device])}\n\n{figures.tables(outcomes)}"
    click.echo(text)
    if docs and suite in _CHARTED:
        figures.draw(outcomes, scheduler.device_info.name, docs / f"{suite}.svg")
    if docs:
        page = "attention.md" if suite in ("attention", "transformers_cpu") else "performance.md"
        figures.replace_section(docs / page, suite, text)


def _setting(scheduler: CLScheduler, peers: tuple[str, ...]) -> str:
    device, roofline = scheduler.device, Roofline.measure(scheduler)
    versions = [f"OpenCL driver {device.driver_version}"]
    for package in peers:
        with suppress(importlib.metadata.PackageNotFoundError):
            versions.append(f"{package} {importlib.metadata.version(package)}")
    return (
        f"{scheduler.device_info.name}, {device.max_compute_units} compute units, with a measured "
        f"F32 multiply-add peak of {roofline.flops / 1e9:,.0f} GFLOP/s; {', '.join(versions)}."
    )


if __name__ == "__main__":
    main()
