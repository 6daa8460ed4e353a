"""Convolution as a matrix product."""

from dataclasses import replace

from weftcl.core import configs
from weftcl.core.activation_info import Activations
from weftcl.core.arguments import Size2D, member, real_number, whole_number
from weftcl.core.data_types import DataLayout, DataType
from weftcl.core.errors import ConfigurationError
from weftcl.core.kernels.elementwise import Col2ImKernel, Operand
from weftcl.core.kernels.gemm.epilogue import Epilogue
from weftcl.core.kernels.gemm.loaders import ImageLoader, Loader, MatrixLoader
from weftcl.core.kernels.gemm.right_side import RightSide
from weftcl.core.kernels.im2col import Im2ColKernel
from weftcl.core.layer_info import ConvolutionMethod, PadStrideInfo
from weftcl.core.shapes import (
    SlidingWindow,
    check_vector,
    describe,
    float_type,
    image_shape,
    sum_type,
)
from weftcl.core.tensor_info import TensorInfo
from weftcl.runtime.chain import Chain
from weftcl.runtime.function import Function, info_of
from weftcl.runtime.functions.product import add_product
from weftcl.runtime.tensor import CLTensor


class CLConvolutionLayer(Function):
    """dst = act(alpha * conv(src, weights) + biases + beta * dst + residual).

    Weights are OHWI for an NHWC `src` and OIHW for NCHW, with I = channels / num_groups.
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
        dilation: Size2D = 1,
        act_info: Activations = None,
        num_groups: int = 1,
        method: ConvolutionMethod | None = None,
        workspace_limit: int | None = None,
        accumulate: DataType | None = None,
        alpha: float = 1,
        beta: float = 0,
        residual: CLTensor | None = None,
    ) -> None:
        chain, groups = self.chain, whole_number("num_groups", num_groups, minimum=1)
        data_type = float_type(
            chain.device,
            src=self._as_read(src.info),
            weights=weights.info,
            biases=info_of(biases),
            residual=info_of(residual),
        )
        outputs, size = filter_shape(src.info, weights.info, groups)
        check_vector("biases", info_of(biases), outputs, "output channel")
        geometry = SlidingWindow.over(src.info, size, conv_info, dilation)
        dst.info.expect(geometry.output_info(self._as_read(src.info), outputs))

        epilogue = Epilogue(
            dst.info,
            alpha=real_number("alpha", alpha),
            bias=info_of(biases),
            addend=Operand(dst.info),
            beta=real_number("beta", beta),
            act_info=act_info,
        )
        epilogue = with_residual(epilogue, info_of(residual))
        method = _choose_method(chain, src.info, geometry, method, workspace_limit)
        sums = sum_type(chain.device, data_type, accumulate)
        rhs = RightSide.filters(weights.info, groups)
        add_convolution(chain, src.info, geometry, rhs, epilogue, sums, method)
        _check_workspace(chain, method, workspace_limit)


class CLRoundingConvolution(CLConvolutionLayer):
    """An F16 convolution of an F32 `src`, which its loader rounds: a network's first layer."""

    def _as_read(self, src: TensorInfo) -> TensorInfo:
        return src.like(data_type=DataType.F16)


def add_convolution(
    chain: Chain,
    src: TensorInfo,
    geometry: SlidingWindow,
    rhs: RightSide,
    epilogue: Epilogue,
    sums: DataType,
    method: ConvolutionMethod,
) -> None:
    """Each group of channels is one batch of a product with a row for each output pixel."""
    (groups,), nhwc = rhs.batch_shape, src.data_layout is DataLayout.NHWC
    lhs: Loader
    if nhwc and geometry.is_pointwise:
        lhs = MatrixLoader(src, groups=groups)
    elif method is ConvolutionMethod.IMPLICIT_GEMM:
        lhs = ImageLoader(src, geometry, groups)
    else:
        patches = chain.add(Im2ColKernel(chain.device, src, geometry, groups))
        lhs = MatrixLoader(patches, groups=groups)
    epilogue = replace(epilogue, grouped=groups > 1)
    if nhwc:
        add_product(chain, lhs, rhs, epilogue, sums)
        return
    dst, addend = epilogue.dst, epilogue.addend
    columns = dst.like(geometry.output_nhwc(dst.shape[1]), data_layout=DataLayout.NHWC)
    by_pixel = addend and Operand(addend.info, lambda walk: walk.permute((0, 2, 3, 1)))
    add_product(chain, lhs, rhs, replace(epilogue, dst=columns, addend=by_pixel), sums)
    chain.add(Col2ImKernel(chain.device, columns, dst))


def filter_shape(src: TensorInfo, weights: TensorInfo, groups: int) -> tuple[int, tuple[int, int]]:
    """The output channels, and the filter's (height, width)."""
    channels = image_shape("src", src)[3]
    order = "OHWI" if src.data_layout is DataLayout.NHWC else "OIHW"
    if len(weights.shape) != 4:
        raise ConfigurationError(f"weights have shape {weights.shape}, but must be {order}")
    outputs, height, width, inputs = src.data_layout.to_nhwc(weights.shape)
    if inputs * groups != channels:
        each = f" in each of {groups} groups" if groups > 1 else ""
        raise ConfigurationError(
            f"weights have {inputs} input channels ({order} {weights.shape}){each}, "
            f"but src has {channels} ({describe(src)})"
        )
    if outputs % groups:
        raise ConfigurationError(
            f"weights have {outputs} output channels, which num_groups={groups} does not divide"
        )
    return outputs, (height, width)


def with_residual(epilogue: Epilogue, residual: TensorInfo | None) -> Epilogue:
    if residual is None:
        return epilogue
    if epilogue.addend is not None and epilogue.beta != 0:
        raise ConfigurationError("beta and residual cannot be given together: leave beta at 0")
    if residual.shape != epilogue.dst.shape:
        raise ConfigurationError(
            f"residual has shape {residual.shape}, but the result has {epilogue.dst.shape}"
        )
    return replace(epilogue, addend=Operand(residual), beta=1.0)


def _choose_method(
    chain: Chain,
    src: TensorInfo,
    geometry: SlidingWindow,
    method: ConvolutionMethod | None,
    workspace_limit: int | None,
) -> ConvolutionMethod:
    available = [ConvolutionMethod.GEMM]
    if src.data_layout is DataLayout.NHWC:
        available.append(ConvolutionMethod.IMPLICIT_GEMM)
    if method is None:
        if len(available) == 1 or workspace_limit is not None:
            return available[-1]
        facts = {"taps": geometry.taps, "channels": geometry.channels}
        method = configs.choose(chain.device, "convolution", **facts)["method"]
    method = member("method", method, ConvolutionMethod)
    if method not in available:
        raise ConfigurationError(
            f"method {method.name} does not apply to a convolution in {src.data_layout.name}: "
            f"use {' or '.join(choice.name for choice in available)}"
        )
    return method


def _check_workspace(chain: Chain, method: ConvolutionMethod, limit: int | None) -> None:
    needed = sum(tensor.info.total_bytes for tensor in chain.workspace)
    if limit is not None and needed > whole_number("workspace_limit", limit, minimum=0):
        raise ConfigurationError(
            f"method {method.name} needs {needed:,} bytes of workspace, "
            f"but workspace_limit is {limit:,}"
        )
