"""Operators with weights. Their inputs begin (src, weights, biases)."""

from dataclasses import dataclass

from weftcl.core.arguments import Size
from weftcl.core.layer_info import UNIT_STRIDE, PadStrideInfo
from weftcl.graph.operators import ActivatedOperator, NewFunction
from weftcl.runtime import (
    CLConvolutionLayer,
    CLDeconvolutionLayer,
    CLDepthwiseConvolutionLayer,
    CLFullyConnectedLayer,
    CLTensor,
)
from weftcl.runtime.functions.convolution import CLRoundingConvolution


@dataclass(frozen=True)
class Convolution(ActivatedOperator):
    conv_info: PadStrideInfo = UNIT_STRIDE
    dilation: Size = 1
    groups: int = 1
    converts_src: bool = False

    def lower(
        self,
        new: NewFunction,
        dst: CLTensor,
        src: CLTensor,
        weights: CLTensor,
        biases: CLTensor | None,
        residual: CLTensor | None = None,
    ) -> None:
        new(CLRoundingConvolution if self.converts_src else CLConvolutionLayer).configure(
            src,
            weights,
            biases,
            dst,
            self.conv_info,
            dilation=self.dilation,
            act_info=self.activations,
            num_groups=self.groups,
            residual=residual,
        )


@dataclass(frozen=True)
class DepthwiseConvolution(ActivatedOperator):
    conv_info: PadStrideInfo = UNIT_STRIDE
    dilation: Size = 1
    multiplier: int = 1

    def lower(
        self,
        new: NewFunction,
        dst: CLTensor,
        src: CLTensor,
        weights: CLTensor,
        biases: CLTensor | None,
    ) -> None:
        new(CLDepthwiseConvolutionLayer).configure(
            src,
            weights,
            biases,
            dst,
            self.conv_info,
            depth_multiplier=self.multiplier,
            act_info=self.activations,
            dilation=self.dilation,
        )


@dataclass(frozen=True)
class Deconvolution(ActivatedOperator):
    conv_info: PadStrideInfo = UNIT_STRIDE
    dilation: Size = 1
    groups: int = 1
    output_padding: tuple[int, int] = (0, 0)

    def lower(
        self,
        new: NewFunction,
        dst: CLTensor,
        src: CLTensor,
        weights: CLTensor,
        biases: CLTensor | None,
    ) -> None:
        new(CLDeconvolutionLayer).configure(
            src,
            weights,
            biases,
            dst,
            self.conv_info,
            dilation=self.dilation,
            output_padding=self.output_padding,
            num_groups=self.groups,
            act_info=self.activations,
        )


@dataclass(frozen=True)
class FullyConnected(ActivatedOperator):
    def lower(
        self,
        new: NewFunction,
        dst: CLTensor,
        src: CLTensor,
        weights: CLTensor,
        biases: CLTensor | None,
    ) -> None:
        new(CLFullyConnectedLayer).configure(src, weights, biases, dst, act_info=self.activations)
