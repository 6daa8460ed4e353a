"""Dynamic quantisation: a tensor's scale and zero point are worked out at each run."""

from dataclasses import replace

from weftcl.core.activation_info import Activations
from weftcl.core.addressing import StridedView
from weftcl.core.arguments import Size
from weftcl.core.data_types import DataType
from weftcl.core.kernels.elementwise.expression import (
    CopyKernel,
    ElementwiseKernel,
    Operand,
    QuantizeKernel,
)
from weftcl.core.kernels.gemm.epilogue import Epilogue
from weftcl.core.kernels.gemm.loaders import ImageLoader, Loader, MatrixLoader
from weftcl.core.kernels.gemm.lowp import LowpGEMMKernel, LowpTile, PackQuadsKernel
from weftcl.core.kernels.gemm.multiply import Operands
from weftcl.core.kernels.gemm.right_side import Panels, RightSide
from weftcl.core.kernels.reduction.reduce import ReductionKernel
from weftcl.core.layer_info import PadStrideInfo
from weftcl.core.operation_info import ReductionOperation
from weftcl.core.rules import integer_product as rules
from weftcl.core.tensor_info import TensorInfo
from weftcl.runtime.functions.function import Function, info_of
from weftcl.runtime.functions.gemm.product import product_of
from weftcl.runtime.memory.tensor import CLTensor

_LOW, _HIGH = "op_min(x0, (vec)0)", "op_max(x1, (vec)0)"


class CLDynamicQuantization(Function):
    """ONNX's DynamicQuantizeLinear: 256 levels over a range that holds all of `src`, and zero."""

    outputs = ("dst", "scale", "zero_point")

    def configure(
        self, src: CLTensor, dst: CLTensor, scale: CLTensor, zero_point: CLTensor
    ) -> None:
        chain, shape = self.chain, src.info.shape
        infos = dst.info, scale.info, zero_point.info
        results = rules.dynamically_quantized(src.info)
        for name, info, result in zip(self.outputs, infos, results, strict=True):
            info.expect(result, name)

        def extreme(operation: ReductionOperation) -> TensorInfo:
            terms = Operand(src.info, lambda v: v if shape else StridedView((1,), (1,), v.offset))
            result, axes = Operand(src.info.like(())), range(len(shape) or 1)
            return chain.add(ReductionKernel(chain.device, terms, result, axes, operation))

        def compute(label: str, expression: str, result: TensorInfo, *given: TensorInfo) -> None:
            operands = [*map(Operand, given)]
            chain.add(ElementwiseKernel(chain.device, label, expression, operands, Operand(result)))

        low, high = extreme(ReductionOperation.MIN), extreme(ReductionOperation.MAX)
        # As in ONNX Runtime, a tensor of zeros gets a scale of 1.
        step = f"{_HIGH} == {_LOW} ? (vec)1 : op_div({_HIGH} - {_LOW}, (vec)255)"
        compute("scale", step, scale.info, low, high)
        compute("zero_point", f"op_div(-{_LOW}, x1)", zero_point.info, low, scale.info)
        chain.add(QuantizeKernel(chain.device, (src.info, scale.info, zero_point.info), dst.info))


class CLIntegerProduct(Function):
    """dst = (src - zero_point) (weights - weights_zero), of U8 or S8, summed exactly in S32.

    It is a convolution of NHWC images, or without `conv_info`, a fully connected layer on the last
    axis. If it `is_scaled`, dst = act(scales * that + biases + residual), in F32.
    """

    def configure(
        self,
        src: CLTensor,
        weights: CLTensor,
        zero_point: CLTensor,
        dst: CLTensor,
        *,
        weights_zero: int = 0,
        conv_info: PadStrideInfo | None = None,
        dilation: Size = 1,
        num_groups: int = 1,
        is_scaled: bool = False,
        scales: CLTensor | None = None,
        biases: CLTensor | None = None,
        residual: CLTensor | None = None,
        act_info: Activations = None,
    ) -> None:
        chain, device = self.chain, self.chain.device
        geometry, result = rules.integer_product(
            src.info,
            weights.info,
            zero_point.info,
            weights_zero=weights_zero,
            conv_info=conv_info,
            dilation=dilation,
            num_groups=num_groups,
        )
        epilogue = Epilogue(dst.info, grouped=num_groups > 1)
        if is_scaled:
            result = rules.scaled(result, *map(info_of, (scales, biases, residual)))
            epilogue = replace(
                epilogue,
                scales=self._per_channel(scales.info, result) if scales else None,
                bias=self._per_channel(biases.info, result) if biases else None,
                addend=Operand(residual.info) if residual else None,
                act_info=act_info,
            )
        dst.info.expect(result)

        lhs: Loader = MatrixLoader(src.info, groups=num_groups)
        if geometry and not geometry.is_pointwise:
            lhs = ImageLoader(src.info, geometry, num_groups)
        rhs = RightSide.filters(weights.info, num_groups)
        tile = LowpTile.choose(device, product := product_of(lhs, rhs, DataType.S32), lhs, None)
        packing = PackQuadsKernel(
            device,
            None,
            rhs,
            None,
            width=tile.columns,
            dot=tile.dot,
            depth=tile.depth,
            runs=tile.runs,
            right_zero=weights_zero,
        )
        packed = chain.add_packing(packing)
        panels = Panels(packed, packed.shape[1], rhs.batch_shape, rhs.batch_shape)
        operands = Operands(product, lhs, panels, epilogue)
        chain.add(LowpGEMMKernel(device, operands, tile, packing.zeros[1], zero_point.info))

    def _per_channel(self, values: TensorInfo, result: TensorInfo) -> TensorInfo:
        if values.size == result.shape[-1]:
            return values
        row = result.like(result.shape[-1:])
        repeated = Operand(values, lambda view: StridedView(row.shape, (0,), view.offset))
        return self.chain.add(CopyKernel(self.chain.device, repeated, Operand(row)))
