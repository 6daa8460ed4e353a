"""The layers of a `Stream`. Their arrays and options mean what the functions' tensors do."""

from collections.abc import Sequence

from numpy.typing import ArrayLike

from weftcl.core.activation_info import Activations, activation_chain
from weftcl.core.arguments import Size2D, instance
from weftcl.core.errors import ConfigurationError
from weftcl.core.layer_info import UNIT_STRIDE, PadStrideInfo, PoolingLayerInfo
from weftcl.core.tensor_info import TensorInfo
from weftcl.graph.operators.copies import Pad, Reshape
from weftcl.graph.operators.elementwise import Activation, Addition, BatchNormalization
from weftcl.graph.operators.filters import Convolution, DepthwiseConvolution, FullyConnected
from weftcl.graph.operators.reductions import Pooling, Softmax
from weftcl.graph.stream import Branch, Layer, OperatorLayer


class InputLayer(Layer):
    """Starts a path. The model also accepts any other shape that its layers can take."""

    def __init__(self, info: TensorInfo, *, name: str | None = None) -> None:
        self._info, self._name = instance("info", info, TensorInfo), name

    def attach(self, branch: Branch) -> str:
        return branch.graph.add_input(self._name or branch.graph.unused_name("input"), self._info)


class OutputLayer(Layer):
    def __init__(self, *, name: str | None = None) -> None:
        self._name = name

    def attach(self, branch: Branch) -> str:
        outputs = branch.graph.outputs
        name = self._name or (f"output_{len(outputs)}" if outputs else "output")
        if name in outputs:
            raise ConfigurationError(f"{branch.graph.name} already has an output named {name!r}")
        outputs[name] = branch.tail
        return branch.tail


class ConvolutionLayer(OperatorLayer):
    def __init__(
        self,
        weights: ArrayLike,
        biases: ArrayLike | None = None,
        conv_info: PadStrideInfo = UNIT_STRIDE,
        *,
        dilation: Size2D = 1,
        num_groups: int = 1,
        name: str = "convolution",
    ) -> None:
        operator = Convolution(conv_info, dilation, num_groups)
        super().__init__(name, operator, weights=weights, biases=biases)


class DepthwiseConvolutionLayer(OperatorLayer):
    def __init__(
        self,
        weights: ArrayLike,
        biases: ArrayLike | None = None,
        conv_info: PadStrideInfo = UNIT_STRIDE,
        *,
        depth_multiplier: int = 1,
        dilation: Size2D = 1,
        name: str = "depthwise",
    ) -> None:
        operator = DepthwiseConvolution(conv_info, dilation, depth_multiplier)
        super().__init__(name, operator, weights=weights, biases=biases)


class FullyConnectedLayer(OperatorLayer):
    def __init__(
        self, weights: ArrayLike, biases: ArrayLike | None = None, *, name: str = "fully_connected"
    ) -> None:
        super().__init__(name, FullyConnected(), weights=weights, biases=biases)


class BatchNormalizationLayer(OperatorLayer):
    def __init__(
        self,
        mean: ArrayLike,
        var: ArrayLike,
        *,
        gamma: ArrayLike | None = None,
        beta: ArrayLike | None = None,
        epsilon: float = 1e-3,
        name: str = "batch_norm",
    ) -> None:
        operator = BatchNormalization(epsilon)
        super().__init__(name, operator, mean=mean, var=var, gamma=gamma, beta=beta)


class ActivationLayer(OperatorLayer):
    def __init__(self, act_info: Activations, *, name: str = "activation") -> None:
        super().__init__(name, Activation(activations=activation_chain(act_info)))


class EltwiseLayer(OperatorLayer):
    """The sum of two branches."""

    def __init__(self, left: Branch, right: Branch, *, name: str = "eltwise") -> None:
        super().__init__(name, Addition(), left, right)


class PoolingLayer(OperatorLayer):
    def __init__(self, pool_info: PoolingLayerInfo, *, name: str = "pooling") -> None:
        super().__init__(name, Pooling(pool_info))


class SoftmaxLayer(OperatorLayer):
    def __init__(self, *, axis: int = -1, name: str = "softmax") -> None:
        super().__init__(name, Softmax(axis))


class PadLayer(OperatorLayer):
    def __init__(
        self, padding: Sequence[tuple[int, int]], *, value: float = 0, name: str = "pad"
    ) -> None:
        super().__init__(name, Pad(tuple(padding), value))


class ReshapeLayer(OperatorLayer):
    """One extent may be -1; make it the batch, so that the model takes any."""

    def __init__(self, shape: Sequence[int], *, name: str = "reshape") -> None:
        super().__init__(name, Reshape(tuple(shape)))


class FlattenLayer(OperatorLayer):
    """Merges all axes after the batch."""

    def __init__(self, *, name: str = "flatten") -> None:
        super().__init__(name, Reshape((-1,), keeps_batch=True))
