"""Finding out what a user means by a model, and opening it."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from weftcl.core.data_types import DataType
from weftcl.core.device_info import GPUTarget
from weftcl.core.errors import ConfigurationError, ModelError
from weftcl.core.image_info import ImageInput
from weftcl.graph.importers.onnx import read_onnx
from weftcl.graph.importers.tflite import read_tflite
from weftcl.graph.ir.registry import REGISTRY
from weftcl.graph.ir.source import Source
from weftcl.graph.model import Model
from weftcl.graph.networks import NETWORKS
from weftcl.runtime.devices.discovery import DeviceChoice
from weftcl.runtime.scheduler import CLScheduler

if TYPE_CHECKING:
    from onnx import ModelProto

ModelName: TypeAlias = "str | os.PathLike[str] | ModelProto"


def load(
    model: ModelName,
    *,
    device: DeviceChoice = None,
    target: GPUTarget | str | None = None,
    dtype: DataType | str | None = None,
    scheduler: CLScheduler | None = None,
    image: ImageInput | None = None,
    outputs: Sequence[str] | None = None,
    specialize: bool = False,
    signature: str | None = None,
) -> Model:
    """Open an .onnx or .tflite file, an `onnx.ModelProto`, a Hugging Face folder, `hf:owner/name`
    or a built-in network.

    `device` and `target` are those of `CLScheduler`; in their place, `scheduler` gives an existing
    one. `dtype` is "f32" or "f16", the type of the values inside the network; None keeps the
    source's. "tf32" is "f32", but tensor cores may round the factors of products. Inputs and
    outputs never change type. With `image`, the model takes a camera's frames in place of its input
    of images. `outputs` cuts the model at the values of these names, so that what lies beyond need
    not be supported.

    `signature` picks one of a TFLite file's, and gives its names to the inputs and outputs.

    With `specialize`, kernels are compiled for each exact shape of the inputs. They run a little
    faster, but every new shape costs a compilation.
    """
    source = open_source(model, outputs, signature)
    scheduler = CLScheduler.shared(device, target, scheduler)
    return Model(source, scheduler, dtype, image, specialize=specialize)


def open_source(
    model: ModelName, outputs: Sequence[str] | None = None, signature: str | None = None
) -> Source:
    is_tflite = isinstance(model, str | os.PathLike) and Path(model).suffix.lower() == ".tflite"
    if signature is not None and not (is_tflite and isinstance(signature, str)):
        raise ConfigurationError(f"signature is {signature!r}, but must be a TFLite file's key")
    if outputs is not None:
        is_list = isinstance(outputs, Sequence) and not isinstance(outputs, str)
        if not (is_list and outputs and all(isinstance(name, str) for name in outputs)):
            raise ConfigurationError(f"outputs is {outputs!r}, but must be a list of names")
        outputs = tuple(dict.fromkeys(outputs))
    if not isinstance(model, str | os.PathLike):
        # Whoever holds a ModelProto has imported onnx, which is slow to load.
        if "onnx" in sys.modules and isinstance(model, sys.modules["onnx"].ModelProto):
            return read_onnx(model, REGISTRY, outputs)
        raise ModelError(
            f"model is of type {type(model).__name__}, but must be a path or a name, "
            "or an onnx.ModelProto"
        )
    if isinstance(model, str) and model.startswith("hf:"):
        from weftcl.graph.importers.huggingface import read_hub

        return read_hub(model.removeprefix("hf:")).cut(outputs)
    path = Path(os.path.expanduser(model))  # noqa: PTH111  pathlib's raises for an unknown user.
    if os.path.isfile(path):  # noqa: PTH113  pathlib's raises for a name that is too long.
        return _read_file(path, outputs, signature)
    network = NETWORKS.get(str(model).lower())
    if network and not (path / "config.json").is_file():
        return network().source().cut(outputs)
    if os.path.isdir(path):  # noqa: PTH112
        from weftcl.graph.importers.huggingface import read_folder

        return read_folder(path).cut(outputs)
    raise ModelError(
        f"there is no file {path}: give the path of an .onnx or .tflite file "
        "or a Hugging Face folder, "
        f"hf:owner/name, or the name of a built-in network ({', '.join(NETWORKS)})"
    )


def _read_file(path: Path, outputs: Sequence[str] | None, signature: str | None) -> Source:
    match path.suffix.lower():
        case ".onnx":
            return read_onnx(path, REGISTRY, outputs)
        case ".tflite":
            return read_tflite(path, outputs, signature)
    raise ModelError(
        f"{path} is no model file that can be read: its name must end in .onnx or .tflite. "
        "Export a PyTorch or TensorFlow model first, or give a Hugging Face model's folder"
    )
