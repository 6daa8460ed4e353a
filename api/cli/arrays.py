"""Reading a model's inputs from, and writing its outputs to, .npy and .npz files."""

import zlib
from collections.abc import Collection, Mapping
from pathlib import Path
from tokenize import TokenError
from zipfile import BadZipFile, ZipFile

import numpy as np

from weftcl.core.data_types import Array
from weftcl.core.errors import WeftError
from weftcl.runtime.files import replacing


def read_arrays(path: Path, names: Collection[str]) -> dict[str, Array]:
    """The arrays by name; a lone array is a lone input, whatever it is called."""
    try:
        with path.open("rb") as file:
            stored = np.load(file, allow_pickle=False)
            arrays = {path.stem: stored} if isinstance(stored, np.ndarray) else dict(stored)
    except (BadZipFile, EOFError, TokenError, ValueError, zlib.error):
        raise WeftError(
            f"{path} is not a complete .npy or .npz file of numbers: "
            "write it with numpy.save or numpy.savez, without objects"
        ) from None
    if len(arrays) == len(names) == 1:
        arrays = dict(zip(names, arrays.values(), strict=True))
    if arrays.keys() != set(names):
        raise WeftError(
            f"{path} holds {list(arrays)}, but the model's inputs are {list(names)}: "
            "give an .npz file with those names"
        )
    return {name: np.asarray(array) for name, array in arrays.items()}


def check_destination(path: Path, names: Collection[str]) -> None:
    """Refuse, before any work, what `write_arrays` could not do."""
    if path.suffix.lower() not in (".npy", ".npz"):
        raise WeftError(f"the output {path} must end in .npy or .npz")
    if path.suffix.lower() == ".npy" and len(names) > 1:
        raise WeftError(f"{path} holds one array, but the outputs are {list(names)}: use .npz")
    if not path.parent.is_dir():
        raise WeftError(f"there is no folder {path.parent} for the output: create it")


def write_arrays(path: Path, arrays: Mapping[str, Array]) -> None:
    """`path` is replaced whole, or not at all."""
    with replacing(path) as draft:
        _save(draft, arrays)


def _save(path: Path, arrays: Mapping[str, Array]) -> None:
    if path.suffix == ".npy":
        (array,) = arrays.values()
        np.save(path, array)
        return
    # numpy.savez would take an output called "file" for its own argument.
    with ZipFile(path, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array)
