"""Transposed convolution, as a matrix product and a sum of overlapping patches."""

from dataclasses import replace

from weftcl.core.activation_info import Activations
from weftcl.core.addressing import Walk
from weftcl.core.arguments import Size2D, instance, size_2d, whole_number, whole_numbers
from weftcl.core.data_types import DataLayout
from weftcl.core.errors import ConfigurationError
from weftcl.core.kernels.gemm.epilogue import Epilogue
from weftcl.core.kernels.gemm.loaders import MatrixLoader
from weftcl.core.kernels.gemm.right_side import RightSide
from weftcl.core.kernels.overlap_add import OverlapAddKernel
from weftcl.core.kernels.transpose import permuting_kernel
from weftcl.core.layer_info import PadStrideInfo
from weftcl.core.shapes import (
    Slide,
    arithmetic_type,
    check_vector,
    describe,
    float_type,
    image_shape,
)
from weftcl.core.tensor_info import TensorInfo
from weftcl.runtime.function import Function, info_of
from weftcl.runtime.functions.convolution import filter_shape
from weftcl.runtime.functions.product import add_product
from weftcl.runtime.tensor import CLTensor


class CLDeconvolutionLayer(Function):
    """Each pixel of `src` adds its filters, unflipped, to the output at `stride` times its place.

    Weights are as for `CLConvolutionLayer`, with O counting this layer's outputs. The pads of
    `conv_info` are cut off the result, and `output_padding` is added to its (height, width).
    """

    def configure(
        self,
        src: CLTensor,
        weights: CLTensor,
        biases: CLTensor | None,
        dst: CLTensor,
        conv_info: PadStrideInfo,
        *,
        dilation: Size2D = 1,
        output_padding: tuple[int, int] = (0, 0),
        num_groups: int = 1,
        act_info: Activations = None,
    ) -> None:
        chain, bias, layout = self.chain, info_of(biases), src.info.data_layout
        real = arithmetic_type(
            float_type(chain.device, src=src.info, weights=weights.info, biases=bias)
        )
        groups = whole_number("num_groups", num_groups, minimum=1)
        outputs, size = filter_shape(src.info, weights.info, groups)
        check_vector("biases", bias, outputs, "output channel")
        y, x = _slides(src.info, size, conv_info, dilation, output_padding)
        nhwc = image_shape("src", src.info)
        dst.info.expect(src.info.like(layout.from_nhwc((nhwc[0], y.extent, x.extent, outputs))))

        pixels, order = src.info, layout.to_nhwc((0, 1, 2, 3))
        if layout is not DataLayout.NHWC:
            pixels = TensorInfo(nhwc, src.info.data_type)
            chain.add(permuting_kernel(chain.device, src.info, pixels, order))

        def by_patch(walk: Walk) -> Walk:
            return walk.permute(order).split(0, groups).permute((0, 2, 3, 1, 4))

        patches = TensorInfo((*nhwc[:3], y.size * x.size * outputs), real)
        rhs = RightSide(weights.info, by_patch, batch_axes=1, column_axes=3)
        epilogue = Epilogue(patches, grouped=groups > 1)
        add_product(chain, MatrixLoader(pixels, groups=groups), rhs, epilogue, real)
        chain.add(OverlapAddKernel(chain.device, patches, bias, dst.info, (y, x), groups, act_info))


def _slides(
    src: TensorInfo,
    size: tuple[int, ...],
    info: PadStrideInfo,
    dilation: Size2D,
    output_padding: tuple[int, int],
) -> tuple[Slide, Slide]:
    """The filter's way over the output's height and width."""
    _, height, width, _ = image_shape("src", src)
    dy, dx = size_2d("dilation", dilation)
    extras = whole_numbers("output_padding", output_padding, minimum=0)
    if len(extras) != 2:
        raise ConfigurationError(f"output_padding is {output_padding}, but must be (height, width)")
    if instance("conv_info", info, PadStrideInfo).ceil_mode:
        raise ConfigurationError("ceil_mode does not apply to deconvolution: use output_padding")

    def transposed(slide: Slide, extra: int) -> Slide:
        whole = (slide.extent - 1) * slide.stride + slide.span + extra
        if whole <= slide.before + slide.after:
            raise ConfigurationError(
                f"src ({describe(src)}) spreads over {whole} pixels, "
                f"but {slide.before + slide.after} of convolution padding are cut off"
            )
        return replace(slide, extent=whole - slide.before - slide.after)

    y = Slide(height, size[0], info.stride_y, dy, info.pad_top, info.pad_bottom)
    x = Slide(width, size[1], info.stride_x, dx, info.pad_left, info.pad_right)
    return transposed(y, extras[0]), transposed(x, extras[1])
