"""Transposed convolution."""

from typing import Any

from weftcl.core import PadStrideInfo
from weftcl.core.activation_info import Activations
from weftcl.core.arguments import Size2D
from weftcl.runtime import CLDeconvolutionLayer
from weftcl.validation.adapter import Call, Input, Output, Value, operator, oracle
from weftcl.validation.adapters.options import (
    Geometry,
    act_info_of,
    activated,
    array_of,
    channels_last,
    image,
    in_layout,
    sliding_of,
)
from weftcl.validation.case import Case
from weftcl.validation.reference import convolution as reference
from weftcl.validation.reference.result import Result


@operator()
def deconvolution(
    case: Case,
    *,
    channels: int,
    outputs: int,
    groups: int = 1,
    bias: bool = False,
    act: Any = None,
    output_padding: tuple[int, int] = (0, 0),
    **sliding: Any,
) -> Call:
    """`channels` and `outputs` are those of one group."""
    geometry = Geometry(**sliding)
    return Call(
        CLDeconvolutionLayer,
        src=image(case, (geometry.batch, geometry.height, geometry.width, groups * channels)),
        weights=image(case, (groups * outputs, *geometry.size, channels)),
        biases=Input((groups * outputs,)) if bias else None,
        dst=Output(),
        conv_info=geometry.info,
        dilation=geometry.dilation,
        output_padding=output_padding,
        num_groups=groups,
        act_info=act_info_of(act),
    )


@oracle(CLDeconvolutionLayer)
def _deconvolution(
    src: Value,
    weights: Value,
    biases: Value | None,
    conv_info: PadStrideInfo,
    dilation: Size2D = 1,
    output_padding: tuple[int, int] = (0, 0),
    num_groups: int = 1,
    act_info: Activations = None,
) -> Result:
    x, filters = channels_last(src.array, src), channels_last(weights.array, src)
    result = reference.deconvolution(x, filters, sliding_of(conv_info, dilation), output_padding)
    return activated(in_layout(result.plus(array_of(biases)), src), act_info)
