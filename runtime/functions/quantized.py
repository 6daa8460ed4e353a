"""Adding the 8-bit forms of the product and of depthwise convolution to a chain."""

from dataclasses import replace

from weftcl.core.data_types import DataLayout, DataType, Shape
from weftcl.core.errors import ConfigurationError
from weftcl.core.kernels.convolution.depthwise import DepthwiseKernel
from weftcl.core.kernels.elementwise.expression import ElementwiseKernel, Operand
from weftcl.core.kernels.gemm.epilogue import Epilogue
from weftcl.core.kernels.gemm.loaders import Loader
from weftcl.core.kernels.gemm.lowp import LowpGEMMKernel, LowpTile, PackQuadsKernel
from weftcl.core.kernels.gemm.multiply import Operands
from weftcl.core.kernels.gemm.right_side import Panels, RightSide
from weftcl.core.kernels.gemm.tiles import Product
from weftcl.core.layer_info import GEMMVariant
from weftcl.core.quantization import MAX_DIRECT_TAPS, quantization_of, requantization
from weftcl.core.shapes import SlidingWindow
from weftcl.core.tensor_info import TensorInfo
from weftcl.runtime.functions.chain import Chain


def add_lowp_product(
    chain: Chain,
    product: Product,
    lhs: Loader,
    rhs: RightSide,
    batch_shape: Shape,
    epilogue: Epilogue,
    variant: GEMMVariant | None,
) -> None:
    if epilogue.alpha != 1 or (epilogue.addend and epilogue.beta):
        raise ConfigurationError("a quantised layer takes no alpha, beta or residual")
    tile = LowpTile.choose(chain.device, product, lhs, variant)
    packing = PackQuadsKernel(
        chain.device,
        lhs.info,
        rhs,
        epilogue.bias,
        width=tile.columns,
        dot=tile.dot,
        depth=tile.depth,
        runs=tile.runs,
        grouped=epilogue.grouped,
    )
    packed = chain.add_packing(packing) if rhs.constant else chain.add(packing)
    channels = product.n * (product.batches if epilogue.grouped else 1)
    epilogue = _requantizing(chain, lhs.info, rhs.info, channels, replace(epilogue, bias=None))
    panels = Panels(packed, packed.shape[1], rhs.batch_shape, batch_shape)
    operands = Operands(product, lhs, panels, epilogue)
    chain.add(LowpGEMMKernel(chain.device, operands, tile, packing.zeros[1]))


def direct_obstacle(geometry: SlidingWindow, bias: TensorInfo | None, dst: TensorInfo) -> str:
    """What keeps `lowp_depthwise` from a layer; empty if nothing does."""
    if dst.data_layout is DataLayout.NCHW:
        return "NCHW"
    if geometry.taps > MAX_DIRECT_TAPS:
        return f"a filter of over {MAX_DIRECT_TAPS} taps"
    return "biases with an S32 dst" if bias and dst.data_type is DataType.S32 else ""


def lowp_depthwise(
    chain: Chain, src: TensorInfo, weights: TensorInfo, geometry: SlidingWindow, epilogue: Epilogue
) -> DepthwiseKernel:
    """Nothing is summed across channels, so no dot product applies. The ordinary kernel sums
    whole numbers on the float units instead, which are the widest, from weights widened once."""
    if obstacle := direct_obstacle(geometry, epilogue.bias, epilogue.dst):
        raise ConfigurationError(f"method DIRECT does not apply to {obstacle} in 8 bits: use GEMM")

    def widened(info: TensorInfo) -> TensorInfo:
        levels = f"x0 - (real){quantization_of(info).offset}"
        result = Operand(info.like(data_type=DataType.F32))
        return chain.add_packing(
            ElementwiseKernel(chain.device, "widen", levels, [Operand(info)], result)
        )

    stage = _requantizing(chain, src, weights, weights.shape[-1], epilogue)
    return DepthwiseKernel(
        chain.device,
        src,
        widened(weights),
        stage.bias and widened(stage.bias),
        stage.dst,
        geometry,
        stage.act_info,
        DataType.F32,
        stage.scales,
    )


def _requantizing(
    chain: Chain, src: TensorInfo, weights: TensorInfo, channels: int, epilogue: Epilogue
) -> Epilogue:
    factors, links = requantization(src, weights, epilogue.dst, channels, epilogue.act_info)
    scales = None if factors is None else chain.add_table(factors)
    return replace(epilogue, scales=scales, act_info=links)
