"""Options that several families share: from a dataset's words, and on to a reference's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from weftcl.core import ActivationLayerInfo, DataLayout, DataType, PadStrideInfo, TensorInfo
from weftcl.core.activation_info import Activations, activation_chain
from weftcl.core.arguments import Size, member, size_nd
from weftcl.core.layer_info import UNIT_STRIDE
from weftcl.core.shapes import Slide, SlidingWindow, same_padding, slides_over
from weftcl.validation.adapter import Input, Value
from weftcl.validation.case import Case
from weftcl.validation.reference.activation import activate
from weftcl.validation.reference.result import Array, Result
from weftcl.validation.reference.sliding import Sliding

_SIDES = (("pad_left", "pad_right"), ("pad_top", "pad_bottom"), ("pad_front", "pad_back"))
_PRESETS: dict[str, dict[str, Any]] = {"relu6": {"function": "clamp", "lower": 0, "upper": 6}}


def act_info_of(act: Any) -> Any:
    """`act` is None, a function's name, the fields of an `ActivationLayerInfo`, or a list."""
    if isinstance(act, list):
        return tuple(map(act_info_of, act))
    if isinstance(act, str):
        act = _PRESETS.get(act, {"function": act})
    return act and ActivationLayerInfo(**act)


def image(case: Case, nhwc: Sequence[int]) -> Input:
    return Input(case.layout.from_nhwc(tuple(nhwc)))


def depthwise_weights(case: Case, size: Sequence[int], outputs: int) -> Input:
    return Input(case.layout.from_nhwc((1, *size, outputs))[1:])


@dataclass(frozen=True, kw_only=True)
class Geometry:
    """A dataset's parameters for a filter sliding over images."""

    batch: int = 1
    depth: int | None = None
    """Given for 3-D images only."""
    height: int
    width: int
    kernel: Size = 1
    stride: Size = 1
    dilation: Size = 1
    pad_top: int = 0
    pad_left: int = 0
    pad_bottom: int = 0
    pad_right: int = 0
    pad_front: int = 0
    pad_back: int = 0
    same: bool = False
    """Whether to derive the pads, as TensorFlow's SAME does."""
    ceil_mode: bool = False

    @property
    def extents(self) -> tuple[int, ...]:
        return (*filter(None, [self.depth]), self.height, self.width)

    @property
    def size(self) -> tuple[int, ...]:
        return size_nd("kernel", self.kernel, len(self.extents))

    @property
    def info(self) -> PadStrideInfo:
        strides = size_nd("stride", self.stride, len(self.extents))[::-1]
        fields = dict(zip(("stride_x", "stride_y", "stride_z"), strides, strict=False))
        slides = self._slides(UNIT_STRIDE)[::-1]
        for sides, slide, stride in zip(_SIDES, slides, strides, strict=False):
            pads = [getattr(self, side) for side in sides]
            same = same_padding(slide.extent, slide.span, stride)
            fields |= zip(sides, same if self.same else pads, strict=True)
        return PadStrideInfo(ceil_mode=self.ceil_mode, **fields)

    def nhwc(self, channels: int) -> tuple[int, ...]:
        """The input's shape, grown if need be until the filter fits once."""
        extents = (max(s.extent, s.span - s.before - s.after) for s in self._slides(self.info))
        return self.batch, *extents, channels

    def output_nhwc(self, channels: int) -> tuple[int, ...]:
        window = SlidingWindow.over(TensorInfo(self.nhwc(1)), self.size, self.info, self.dilation)
        return window.output_nhwc(channels)

    def _slides(self, info: PadStrideInfo) -> list[Slide]:
        return slides_over(self.extents, self.size, info, self.dilation)


def sliding_of(info: PadStrideInfo, dilation: Size, axes: int = 2) -> Sliding:
    begins = (info.pad_front, info.pad_top, info.pad_left)[-axes:]
    ends = (info.pad_back, info.pad_bottom, info.pad_right)[-axes:]
    stride = (info.stride_z, info.stride_y, info.stride_x)[-axes:]
    return Sliding(stride, begins + ends, size_nd("dilation", dilation, axes), info.ceil_mode)


def array_of(value: Value | None) -> Array | None:
    return None if value is None else value.array


def channels_last(array: Array, like: Value) -> Array:
    """`array`, which has the layout of `like`, with its channels on the last axis."""
    return np.moveaxis(array, 1, -1) if like.info.data_layout is DataLayout.NCHW else array


def in_layout(result: Result, like: Value) -> Result:
    """The inverse of `channels_last`."""
    if like.info.data_layout is DataLayout.NHWC:
        return result
    return result.rearranged(lambda array: np.moveaxis(array, -1, 1))


def activated(result: Result, act_info: Activations) -> Result:
    for link in activation_chain(act_info):
        result = activate(result, link.function.name.lower(), **link.parameters)
    return result


def summed_in(result: Result, accumulate: DataType | None) -> Result:
    half = accumulate is not None and member("accumulate", accumulate, DataType) is DataType.F16
    return replace(result, half_sums=half)
