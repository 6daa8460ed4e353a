"""Finding out what a user means by a model, and opening it."""

import os
from pathlib import Path

from weftcl.core.data_types import DataType
from weftcl.core.device_info import GPUTarget
from weftcl.core.errors import ModelError
from weftcl.graph.importers.huggingface import read_folder, read_hub
from weftcl.graph.importers.tflite import read_tflite
from weftcl.graph.model import Model
from weftcl.graph.networks import NETWORKS
from weftcl.graph.source import Source
from weftcl.runtime.devices import DeviceChoice
from weftcl.runtime.scheduler import CLScheduler

ModelName = str | os.PathLike[str]


def load(
    model: ModelName,
    *,
    device: DeviceChoice = None,
    target: GPUTarget | str | None = None,
    dtype: DataType | str | None = None,
) -> Model:
    """Open a .tflite file, a Hugging Face folder, `hf:owner/name` or a built-in network.

    `device` and `target` are those of `CLScheduler`. `dtype` is "f32" or "f16", the type of the
    values inside the network; None keeps the source's. Inputs and outputs never change type.
    """
    return Model(open_source(model), CLScheduler.shared(device, target), dtype)


def open_source(model: ModelName) -> Source:
    if not isinstance(model, str | os.PathLike):
        raise ModelError(f"model is of type {type(model).__name__}, but must be a path or a name")
    if isinstance(model, str) and model.startswith("hf:"):
        return read_hub(model.removeprefix("hf:"))
    path = Path(model).expanduser()
    if path.is_file():
        return read_tflite(path)
    network = NETWORKS.get(str(model).lower())
    if network and not (path / "config.json").is_file():
        return network().source()
    if path.is_dir():
        return read_folder(path)
    raise ModelError(
        f"there is no file {path}: give the path of a .tflite file or a Hugging Face folder, "
        f"hf:owner/name, or the name of a built-in network ({', '.join(NETWORKS)})"
    )
