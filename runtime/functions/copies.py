"""Functions that move or convert elements."""

from collections.abc import Sequence

from weftcl.core.arguments import member, whole_number
from weftcl.core.data_types import DataType, QuantizationInfo
from weftcl.core.errors import ConfigurationError
from weftcl.core.kernels.elementwise import CopyKernel, ElementwiseKernel, Operand
from weftcl.core.launch import real_literal
from weftcl.core.shapes import float_type, reshaped
from weftcl.core.tensor_info import TensorInfo
from weftcl.runtime.function import Function
from weftcl.runtime.tensor import CLTensor


class CLReshapeLayer(Function):
    """Copies the elements, in order, into another shape. One extent may be -1."""

    def configure(self, src: CLTensor, dst: CLTensor, shape: Sequence[int]) -> None:
        wanted = tuple(whole_number("an extent of the shape", extent) for extent in shape)
        dst.info.expect(src.info.like(reshaped(src.info.shape, wanted)))
        self.chain.add(CopyKernel(self.chain.device, Operand(src.info), Operand(dst.info)))


class CLPadLayer(Function):
    """Surrounds `src` with `value`: `padding` has a (before, after) for each axis."""

    def configure(
        self, src: CLTensor, dst: CLTensor, padding: Sequence[tuple[int, int]], *, value: float = 0
    ) -> None:
        device, shape = self.chain.device, src.info.shape
        data_type = float_type(device, src=src.info)
        if len(padding) != len(shape) or any(len(pair) != 2 for pair in padding):
            raise ConfigurationError(
                f"padding is {padding}, but src {shape} needs a (before, after) for each axis"
            )
        pads = [[whole_number("a pad", pad, minimum=0) for pad in pair] for pair in padding]
        dst.info.expect(src.info.like([n + sum(pair) for n, pair in zip(shape, pads, strict=True)]))
        fill = f"(vec){real_literal(value, data_type)}"
        self.chain.add(ElementwiseKernel(device, "fill", fill, [], Operand(dst.info)))
        interior = Operand(dst.info, lambda walk: walk.region([pair[0] for pair in pads], shape))
        self.chain.add(CopyKernel(device, Operand(src.info), interior))


class CLCast(Function):
    """Converts to `data_type`. Quantised types convert by the real numbers that they stand for."""

    def configure(
        self,
        src: CLTensor,
        dst: CLTensor,
        data_type: DataType,
        *,
        quantization_info: QuantizationInfo | None = None,
    ) -> None:
        data_type = member("data_type", data_type, DataType)
        shape, layout = src.info.shape, src.info.data_layout
        dst.info.expect(TensorInfo(shape, data_type, layout, quantization_info=quantization_info))
        value = "x0"
        if src.info.data_type.is_quantized and (stored := src.info.quantization_info):
            value = f"(x0 - (real){stored.offset}) * {real_literal(stored.scale, DataType.F32)}"
        if data_type.is_quantized and quantization_info:
            scale = real_literal(quantization_info.scale, DataType.F32)
            value = f"rint({value} / {scale}) + (real){quantization_info.offset}"
        sources, result = [Operand(src.info)], Operand(dst.info)
        self.chain.add(ElementwiseKernel(self.chain.device, "cast", value, sources, result))
