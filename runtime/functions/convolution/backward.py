"""The gradients of a convolution. Their options are those of the forward call."""

from dataclasses import dataclass, replace

from weftcl.core.addressing import StridedView
from weftcl.core.arguments import Size, real_number, whole_number
from weftcl.core.configs import Fact
from weftcl.core.data_types import DataLayout, DataType
from weftcl.core.device_info import DeviceInfo
from weftcl.core.errors import ConfigurationError
from weftcl.core.kernels.elementwise.expression import Operand
from weftcl.core.kernels.gemm.epilogue import Epilogue
from weftcl.core.kernels.gemm.right_side import RightSide
from weftcl.core.layer_info import ConvolutionMethod, PadStrideInfo
from weftcl.core.rules.convolution import convolved, depthwise_convolved
from weftcl.core.shapes import SlidingWindow, channel_axis, check_gradient
from weftcl.core.tensor_info import TensorInfo
from weftcl.core.type_rules import accumulator_type, float_type
from weftcl.runtime.functions.chain import Chain
from weftcl.runtime.functions.channels_last import channels_last, inputs_last
from weftcl.runtime.functions.convolution.choice import ConvolutionFunction, convolution_facts
from weftcl.runtime.functions.convolution.transposed import add_transposed_convolution
from weftcl.runtime.functions.convolution.weight_gradient import ParameterGradients
from weftcl.runtime.memory.tensor import CLTensor


class CLConvolutionBackwardData(ConvolutionFunction):
    """grad_src = alpha * (the gradient with respect to src) + beta * grad_src.

    `grad_src` comes with its shape set. Weights of three axes are a depthwise layer's.
    """

    outputs = ("grad_src",)

    def configure(
        self,
        grad_dst: CLTensor,
        weights: CLTensor,
        grad_src: CLTensor,
        conv_info: PadStrideInfo,
        *,
        dilation: Size = 1,
        num_groups: int = 1,
        depth_multiplier: int = 1,
        method: ConvolutionMethod | None = None,
        workspace_limit: int | None = None,
        accumulate: DataType | None = None,
        alpha: float = 1,
        beta: float = 0,
    ) -> None:
        device, slopes, gradient = self.chain.device, grad_dst.info, _shaped("grad_src", grad_src)
        data_type = float_type(grad_dst=slopes, weights=weights.info, grad_src=gradient)
        acc_type = accumulator_type(device, data_type, accumulate)
        layer = _Layer.of(
            gradient, weights.info, slopes, conv_info, dilation, num_groups, depth_multiplier
        )
        alpha, beta = real_number("alpha", alpha), real_number("beta", beta)
        epilogue = Epilogue(gradient, alpha, addend=Operand(gradient), beta=beta)
        last = len(gradient.shape)
        filters = RightSide(weights.info, layer.filters, batch_axes=1).rearranged(
            lambda view: view.permute((0, last, *range(2, last), 1))
        )

        def add(chain: Chain, method: ConvolutionMethod) -> None:
            add_transposed_convolution(
                chain, slopes, layer.geometry, filters, epilogue, acc_type, method
            )

        self._add_best(add, layer.facts(self.chain.device, "data"), method, workspace_limit)


class CLConvolutionBackwardWeights(ConvolutionFunction):
    """grad_weights = alpha * (their gradient) + beta * grad_weights, and likewise grad_biases.

    `grad_weights` comes with its shape set. If that has three axes, it is a depthwise layer's.
    """

    outputs = ("grad_weights", "grad_biases")

    def configure(
        self,
        src: CLTensor,
        grad_dst: CLTensor,
        grad_weights: CLTensor,
        grad_biases: CLTensor | None,
        conv_info: PadStrideInfo,
        *,
        dilation: Size = 1,
        num_groups: int = 1,
        depth_multiplier: int = 1,
        method: ConvolutionMethod | None = None,
        workspace_limit: int | None = None,
        accumulate: DataType | None = None,
        alpha: float = 1,
        beta: float = 0,
    ) -> None:
        device, slopes = self.chain.device, grad_dst.info
        gradient = _shaped("grad_weights", grad_weights)
        data_type = float_type(src=src.info, grad_dst=slopes, grad_weights=gradient)
        acc_type = accumulator_type(device, data_type, accumulate)
        layer = _Layer.of(
            src.info, gradient, slopes, conv_info, dilation, num_groups, depth_multiplier
        )
        if grad_biases is not None:
            grad_biases.info.expect(src.info.like((layer.outputs,)), "grad_biases")
        factors = real_number("alpha", alpha), real_number("beta", beta)

        def add(chain: Chain, method: ConvolutionMethod) -> None:
            gradients = ParameterGradients(chain, channels_last(chain, slopes), *factors)
            pixels, filters = channels_last(chain, src.info), Operand(gradient, layer.filters)
            gradients.add_weights(pixels, layer.geometry, filters, acc_type, method)
            if grad_biases is not None:
                gradients.add_biases(grad_biases.info)

        self._add_best(add, layer.facts(device, "weights"), method, workspace_limit)


@dataclass(frozen=True)
class _Layer:
    """The forward convolution whose gradient is wanted."""

    src: TensorInfo
    geometry: SlidingWindow
    outputs: int
    groups: int

    @classmethod
    def of(
        cls,
        src: TensorInfo,
        weights: TensorInfo,
        grad_dst: TensorInfo,
        conv_info: PadStrideInfo,
        dilation: Size,
        num_groups: int,
        depth_multiplier: int,
    ) -> "_Layer":
        groups = whole_number("num_groups", num_groups, minimum=1)
        if len(weights.shape) == 3:
            geometry, dst = depthwise_convolved(
                src, weights, None, conv_info, dilation, depth_multiplier
            )
            groups = geometry.channels
        elif depth_multiplier != 1:
            raise ConfigurationError(
                f"depth_multiplier is {depth_multiplier!r}, but weights of shape {weights.shape} "
                "are not a depthwise layer's: use num_groups"
            )
        else:
            geometry, dst = convolved(src, weights, None, conv_info, dilation, groups)
        check_gradient(grad_dst, dst)
        return cls(src, geometry, dst.shape[channel_axis(dst)], groups)

    def filters(self, weights: StridedView) -> StridedView:
        """The weights as (group, output, taps..., input)."""
        nhwc = self.src.data_layout is DataLayout.NHWC
        if len(weights.shape) == 3:
            view = weights.permute((2, 0, 1)) if nhwc else weights
            return replace(view, shape=(*view.shape, 1), strides=(*view.strides, 0)).split(
                0, self.groups
            )
        by_group = weights.split(0, self.groups)
        return by_group if nhwc else inputs_last(by_group)

    def facts(self, device: DeviceInfo, direction: str) -> dict[str, Fact]:
        return convolution_facts(
            device, direction, self.src, self.geometry, self.outputs, self.groups
        )


def _shaped(name: str, gradient: CLTensor) -> TensorInfo:
    if gradient.info.is_empty:
        raise ConfigurationError(
            f"{name} has no shape, which strides leave open: give it the TensorInfo of "
            f"the forward call's {name.removeprefix('grad_')}"
        )
    return gradient.info
