"""Options that several families share: from a dataset's words, and on to a reference's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from weftcl.core import ActivationLayerInfo, DataLayout, DataType, PadStrideInfo
from weftcl.core.activation_info import Activations, activation_chain
from weftcl.core.arguments import Size2D, member, size_2d
from weftcl.core.shapes import same_padding
from weftcl.validation.adapter import Input, Value
from weftcl.validation.case import Case
from weftcl.validation.reference.activation import activate
from weftcl.validation.reference.result import Array, Result
from weftcl.validation.reference.sliding import Sliding

_PRESETS: dict[str, dict[str, Any]] = {"relu6": {"function": "clamp", "lower": 0, "upper": 6}}


def act_info_of(act: Any) -> Any:
    """`act` is None, a function's name, the fields of an `ActivationLayerInfo`, or a list."""
    if isinstance(act, list):
        return tuple(map(act_info_of, act))
    if isinstance(act, str):
        act = _PRESETS.get(act, {"function": act})
    return act and ActivationLayerInfo(**act)


def image(case: Case, nhwc: Sequence[int], **options: Any) -> Input:
    return Input(case.layout.from_nhwc(tuple(nhwc)), **options)


@dataclass(frozen=True, kw_only=True)
class Geometry:
    """A dataset's parameters for a filter sliding over images."""

    batch: int = 1
    height: int
    width: int
    kernel: Size2D = 1
    stride: Size2D = 1
    dilation: Size2D = 1
    pad_top: int = 0
    pad_left: int = 0
    pad_bottom: int = 0
    pad_right: int = 0
    same: bool = False
    """Whether to derive the pads, as TensorFlow's SAME does."""
    ceil_mode: bool = False

    @property
    def size(self) -> tuple[int, int]:
        return size_2d("kernel", self.kernel)

    @property
    def spans(self) -> list[int]:
        dilation = size_2d("dilation", self.dilation)
        return [(taps - 1) * step + 1 for taps, step in zip(self.size, dilation, strict=True)]

    @property
    def info(self) -> PadStrideInfo:
        stride_y, stride_x = size_2d("stride", self.stride)
        top, left, bottom, right = self.pad_top, self.pad_left, self.pad_bottom, self.pad_right
        if self.same:
            top, bottom = same_padding(self.height, self.spans[0], stride_y)
            left, right = same_padding(self.width, self.spans[1], stride_x)
        pads = {"pad_top": top, "pad_left": left, "pad_bottom": bottom, "pad_right": right}
        return PadStrideInfo(stride_x=stride_x, stride_y=stride_y, ceil_mode=self.ceil_mode, **pads)

    def nhwc(self, channels: int) -> tuple[int, ...]:
        """The input's shape, grown if need be until the filter fits once."""
        info = self.info
        height = max(self.height, self.spans[0] - info.pad_top - info.pad_bottom)
        width = max(self.width, self.spans[1] - info.pad_left - info.pad_right)
        return self.batch, height, width, channels


def sliding_of(info: PadStrideInfo, dilation: Size2D) -> Sliding:
    pads = (info.pad_top, info.pad_left, info.pad_bottom, info.pad_right)
    stride = (info.stride_y, info.stride_x)
    return Sliding(stride, pads, size_2d("dilation", dilation), info.ceil_mode)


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
