"""A TFLite flatbuffer as plain values, so that a damaged file fails here and nowhere later."""

import struct
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import tflite

from weftcl.core.data_types import Array, DataType, Shape
from weftcl.core.errors import ConfigurationError, ModelError


@dataclass(frozen=True)
class FileTensor:
    name: str
    shape: Shape
    signature: tuple[int | None, ...]
    """The shape, with None where the file leaves it open."""
    dtype: np.dtype[Any]
    data: Array | None
    scales: Array
    """Empty unless the tensor is quantised; one value, or one for each index of `scaled_axis`."""
    zero_points: Array
    scaled_axis: int

    @property
    def is_quantized(self) -> bool:
        return self.dtype.kind in "iu" and bool(self.scales.any())

    @property
    def computed_type(self) -> DataType:
        """Whatever stands for real numbers is computed in F32."""
        is_real = self.is_quantized or self.dtype.kind == "f"
        return DataType.F32 if is_real else DataType.of(np.empty(0, self.dtype))

    def values(self) -> Array:
        """The constant's values in its computed type."""
        if self.data is None:
            raise ConfigurationError(f"tensor {self.name!r} is read before any operator writes it")
        if not self.is_quantized:
            return self.data.astype(self.computed_type.numpy, copy=False)
        # Some converters give a bias its weights' axis, though it has only one.
        axis = min(self.scaled_axis, self.data.ndim - 1)
        along = [-1 if index == axis else 1 for index in range(self.data.ndim)]
        steps = self.data - self.zero_points.reshape(along)
        return np.asarray(steps * self.scales.reshape(along), np.float32)


@dataclass(frozen=True)
class FileOperator:
    kind: str
    inputs: tuple[FileTensor | None, ...]
    outputs: tuple[FileTensor, ...]
    options: Mapping[str, Any]
    """By the schema's names, such as StrideW."""


@dataclass(frozen=True)
class File:
    inputs: tuple[FileTensor, ...]
    outputs: tuple[FileTensor, ...]
    operators: tuple[FileOperator, ...]


def enum_names(schema_enum: type) -> dict[int, str]:
    return {code: name for name, code in vars(schema_enum).items() if not name.startswith("_")}


def parse_file(path: Path) -> File:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise ModelError(f"cannot read {path}: {error.strerror}") from None
    if data[4:8] != b"TFL3":
        raise ModelError(f"{path} is not a TFLite model: it lacks the TFL3 mark")
    try:
        return _parse(data)
    except (
        struct.error,
        ArithmeticError,
        AttributeError,
        LookupError,
        TypeError,
        ValueError,
    ) as error:
        raise ModelError(f"{path} is truncated or damaged ({error}): fetch it again") from None


def _parse(data: bytes) -> File:
    model = tflite.Model.GetRootAs(data)
    graph = model.Subgraphs(0)
    names: set[str] = set()
    tensors = []
    for index in range(graph.TensorsLength()):
        stored = graph.Tensors(index)
        name = (stored.Name() or b"tensor").decode(errors="replace")
        name = f"{name}:{index}" if name in names else name
        names.add(name)
        tensors.append(_tensor(name, stored, _contents(model.Buffers(stored.Buffer()), data)))

    def each(indices: Any) -> tuple[FileTensor, ...]:
        return tuple(tensors[index] for index in _vector(indices))

    operators = []
    for stored in map(graph.Operators, range(graph.OperatorsLength())):
        inputs = tuple(None if i < 0 else tensors[i] for i in _vector(stored.InputsAsNumpy()))
        kind = _kind(model.OperatorCodes(stored.OpcodeIndex()))
        operators.append(
            FileOperator(kind, inputs, each(stored.OutputsAsNumpy()), _options(stored))
        )
    return File(each(graph.InputsAsNumpy()), each(graph.OutputsAsNumpy()), tuple(operators))


def _vector(values: Any) -> Array:
    """The generated readers give 0 for a vector that is absent."""
    return values if isinstance(values, np.ndarray) else np.empty(0, np.uint8)


def _contents(buffer: Any, data: bytes) -> Array:
    if buffer.Offset() > 1:  # Large models keep their weights after the flatbuffer.
        return np.frombuffer(data, np.uint8, buffer.Size(), buffer.Offset())
    return _vector(buffer.DataAsNumpy())


def _tensor(name: str, stored: Any, contents: Array) -> FileTensor:
    type_name = enum_names(tflite.TensorType)[stored.Type()]
    if type_name.lower() not in np.sctypeDict or stored.Sparsity() is not None:
        raise ModelError(f"tensor {name!r} is sparse or of type {type_name}, which is unsupported")
    dtype, shape = np.dtype(type_name.lower()), tuple(map(int, _vector(stored.ShapeAsNumpy())))
    data = contents.view(dtype).reshape(shape) if contents.size or 0 in shape else None
    quantization = stored.Quantization()
    scales = _vector(quantization and quantization.ScaleAsNumpy())
    zero_points = _vector(quantization and quantization.ZeroPointAsNumpy())
    if scales.size != zero_points.size:
        zero_points = np.zeros(scales.size, np.int64)
    axis = quantization.QuantizedDimension() if quantization else 0
    if scales.size > 1 and scales.size != shape[min(axis, len(shape) - 1)]:
        raise ValueError(f"tensor {name!r} has {scales.size} scales")
    signature = tuple(None if n < 0 else int(n) for n in _vector(stored.ShapeSignatureAsNumpy()))
    return FileTensor(name, shape, signature or shape, dtype, data, scales, zero_points, axis)


def _kind(code: Any) -> str:
    number = max(code.BuiltinCode(), code.DeprecatedBuiltinCode())
    name = enum_names(tflite.BuiltinOperator).get(number, f"operator {number}")
    return f"custom {code.CustomCode().decode(errors='replace')}" if name == "CUSTOM" else name


def _options(stored: Any) -> dict[str, Any]:
    table, name = (
        stored.BuiltinOptions(),
        enum_names(tflite.BuiltinOptions).get(stored.BuiltinOptionsType()),
    )
    if table is None or name in (None, "NONE"):
        return {}
    options = getattr(tflite, str(name))()
    options.Init(table.Bytes, table.Pos)
    # A scalar field's reader takes no argument; a vector's whole reader ends in AsNumpy.
    readers = {
        field.removesuffix("AsNumpy"): reader
        for field, reader in vars(type(options)).items()
        if getattr(getattr(reader, "__code__", None), "co_argcount", 0) == 1
    }
    vectors = {field for field in readers if f"{field}AsNumpy" in vars(type(options))}
    return {
        field: _vector(reader(options)).tolist() if field in vectors else reader(options)
        for field, reader in readers.items()
    }
