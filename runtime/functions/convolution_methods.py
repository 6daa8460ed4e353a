"""The kernels of each method of convolution. Each group of channels is a batch of a product."""

from dataclasses import dataclass, replace

from weftcl.core.addressing import Walk
from weftcl.core.data_types import DataLayout, DataType
from weftcl.core.kernels.gemm.epilogue import Epilogue
from weftcl.core.kernels.gemm.loaders import ImageLoader, Loader, MatrixLoader
from weftcl.core.kernels.gemm.right_side import RightSide
from weftcl.core.kernels.im2col import Im2ColKernel
from weftcl.core.kernels.winograd import (
    WinogradFiltersKernel,
    WinogradPatchesKernel,
    WinogradResultsKernel,
    WinogradTiling,
)
from weftcl.core.layer_info import ConvolutionMethod
from weftcl.core.shapes import SlidingWindow
from weftcl.core.tensor_info import TensorInfo
from weftcl.runtime.chain import Chain
from weftcl.runtime.functions.channels_last import channels_last, writing_channels_last
from weftcl.runtime.functions.convolution_choice import require
from weftcl.runtime.functions.product import add_product


def add_convolution(
    chain: Chain,
    src: TensorInfo,
    geometry: SlidingWindow,
    rhs: RightSide,
    epilogue: Epilogue,
    sums: DataType,
    method: ConvolutionMethod,
) -> None:
    """`rhs` has the axes (group, output), and then a filter's, in the layout of `src`."""
    im2col_reads_planes = method is ConvolutionMethod.GEMM and geometry.z is None
    if src.data_layout is DataLayout.NCHW and not im2col_reads_planes:
        src, rhs = channels_last(chain, src), rhs.rearranged(inputs_last)
    with writing_channels_last(chain, epilogue) as by_pixel:
        by_pixel = replace(by_pixel, grouped=rhs.batch_shape != (1,))
        _METHODS[method](_Convolution(chain, method, src, geometry, rhs, by_pixel, sums))


def inputs_last(filters: Walk) -> Walk:
    """From (group, output, input, taps...) to (group, output, taps..., input)."""
    return filters.permute((0, 1, *range(3, len(filters.shape)), 2))


@dataclass(frozen=True)
class _Convolution:
    chain: Chain
    method: ConvolutionMethod
    src: TensorInfo
    geometry: SlidingWindow
    filters: RightSide
    epilogue: Epilogue
    sums: DataType

    @property
    def groups(self) -> int:
        return self.filters.batch_shape[0]

    def add_gemm(self) -> None:
        chain, src, geometry, groups = self.chain, self.src, self.geometry, self.groups
        lhs: Loader
        if src.data_layout is DataLayout.NHWC and geometry.is_pointwise:
            lhs = MatrixLoader(src, groups=groups)
        elif self.method is ConvolutionMethod.IMPLICIT_GEMM:
            lhs = ImageLoader(src, geometry, groups)
        else:
            patches = chain.add(Im2ColKernel(chain.device, src, geometry, groups))
            lhs = MatrixLoader(patches, groups=groups)
        add_product(chain, lhs, self.filters, self.epilogue, self.sums)

    def add_winograd(self) -> None:
        chain, filters, sizes = self.chain, self.filters, self.geometry.size
        self._require_dense_plane()
        require(
            self.method,
            set(sizes) <= {1, 3, 5} and self.geometry.taps > 1,
            f"a filter with sides of 3 or 5, or one of them 1, but it is {sizes[0]}x{sizes[1]}",
        )
        tiling = WinogradTiling.choose(chain.device, self.geometry, self.groups, self.src.data_type)
        patches = chain.add(WinogradPatchesKernel(chain.device, tiling, self.src))
        batches, tiles, depth = patches.shape
        products = tiling.matrices(tiles, filters.n)
        add_product(
            chain,
            MatrixLoader(patches, 1, (batches,)),
            RightSide.matrices(tiling.matrices(depth, filters.n), transposed=False, constant=True),
            Epilogue(products),
            self.sums,
            pack=lambda device, _, width: WinogradFiltersKernel(device, tiling, filters, width),
        )
        chain.add(WinogradResultsKernel(chain.device, tiling, products, self.epilogue))

    def _require_dense_plane(self) -> None:
        """What the methods that transform the image have in common."""
        method, slides = self.method, self.geometry.slides
        require(method, len(slides) == 2, "2-D images, but these are 3-D")
        for name in ("stride", "dilation"):
            steps = tuple(getattr(slide, name) for slide in slides)
            require(method, steps == (1, 1), f"a {name} of 1, but it is {steps}")
        require(method, self.sums is not DataType.F16, "sums in F32, but accumulate is F16")
        self._require_one_type()

    def _require_one_type(self) -> None:
        same = self.src.data_type is self.filters.info.data_type
        require(self.method, same, "src and weights of one type")


_METHODS = {
    ConvolutionMethod.GEMM: _Convolution.add_gemm,
    ConvolutionMethod.IMPLICIT_GEMM: _Convolution.add_gemm,
    ConvolutionMethod.DIRECT: lambda c: require(c.method, False, "depthwise convolution"),
    ConvolutionMethod.WINOGRAD: _Convolution.add_winograd,
}
