"""Convolution: its arguments and their checks."""

from dataclasses import replace

from weftcl.core.activation_info import Activations
from weftcl.core.arguments import Size, real_number
from weftcl.core.data_types import DataType
from weftcl.core.errors import ConfigurationError
from weftcl.core.kernels.elementwise.expression import Operand
from weftcl.core.kernels.gemm.epilogue import Epilogue
from weftcl.core.kernels.gemm.right_side import RightSide
from weftcl.core.layer_info import ConvolutionMethod, PadStrideInfo
from weftcl.core.quantization import product_type, stored_as
from weftcl.core.rules.convolution import check_residual, convolved
from weftcl.core.tensor_info import TensorInfo
from weftcl.core.type_rules import accumulator_type
from weftcl.runtime.functions.chain import Chain
from weftcl.runtime.functions.convolution.choice import ConvolutionFunction, convolution_facts
from weftcl.runtime.functions.convolution.methods import add_convolution
from weftcl.runtime.functions.function import info_of
from weftcl.runtime.memory.tensor import CLTensor


class CLConvolutionLayer(ConvolutionFunction):
    """dst = act(alpha * conv(src, weights) + biases + beta * dst + residual).

    Weights are OHWI for an NHWC `src` and OIHW for NCHW, with I = channels / num_groups.
    With five axes it is a 3-D convolution, and depth comes before height.
    """

    def _as_read(self, src: TensorInfo) -> TensorInfo:
        return src

    def configure(
        self,
        src: CLTensor,
        weights: CLTensor,
        biases: CLTensor | None,
        dst: CLTensor,
        conv_info: PadStrideInfo,
        *,
        dilation: Size = 1,
        act_info: Activations = None,
        num_groups: int = 1,
        method: ConvolutionMethod | None = None,
        workspace_limit: int | None = None,
        accumulate: DataType | None = None,
        alpha: float = 1,
        beta: float = 0,
        residual: CLTensor | None = None,
    ) -> None:
        chain, read, bias = self.chain, self._as_read(src.info), info_of(biases)
        data_type = product_type(
            src=read, weights=weights.info, biases=bias, residual=info_of(residual)
        )
        geometry, result = convolved(read, weights.info, bias, conv_info, dilation, num_groups)
        dst.info.expect(stored_as(dst.info, result, or_accumulators=True))

        epilogue = Epilogue(
            dst.info,
            alpha=real_number("alpha", alpha),
            bias=bias,
            addend=Operand(dst.info),
            beta=real_number("beta", beta),
            act_info=act_info,
        )
        epilogue = with_residual(epilogue, info_of(residual))
        acc_type = accumulator_type(chain.device, data_type, accumulate)
        rhs = RightSide.filters(weights.info, num_groups)

        def add(chain: Chain, method: ConvolutionMethod) -> None:
            add_convolution(chain, src.info, geometry, rhs, epilogue, acc_type, method)

        device, outputs = self.chain.device, weights.info.shape[0]
        facts = convolution_facts(device, "forward", dst.info, geometry, outputs, num_groups)
        self._add_best(add, facts, method, workspace_limit)


class CLRoundingConvolution(CLConvolutionLayer):
    """An F16 convolution of an F32 `src`, which its loader rounds: a network's first layer."""

    def _as_read(self, src: TensorInfo) -> TensorInfo:
        return src.like(data_type=DataType.F16)


def with_residual(epilogue: Epilogue, residual: TensorInfo | None) -> Epilogue:
    if residual is None:
        return epilogue
    if epilogue.addend is not None and epilogue.beta != 0:
        raise ConfigurationError("beta and residual cannot be given together: leave beta at 0")
    check_residual(residual, epilogue.dst)
    return replace(epilogue, addend=Operand(residual), beta=1.0)
