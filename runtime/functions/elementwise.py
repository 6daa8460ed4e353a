"""Arithmetic, element by element. Each function here may write over an input."""

from weftcl.core.activation_info import Activations
from weftcl.core.addressing import Walk
from weftcl.core.arguments import real_number
from weftcl.core.data_types import DataLayout
from weftcl.core.errors import ConfigurationError
from weftcl.core.kernels.elementwise import ElementwiseKernel, Operand
from weftcl.core.launch import real_literal
from weftcl.core.shapes import broadcast_shape, check_vector, describe, float_type
from weftcl.runtime.function import Function, info_of
from weftcl.runtime.tensor import CLTensor


class CLActivationLayer(Function):
    """dst = act(src)."""

    in_place = True

    def configure(self, src: CLTensor, dst: CLTensor, act_info: Activations) -> None:
        device = self.chain.device
        float_type(device, src=src.info)
        dst.info.expect(src.info.like())
        sources, result = [Operand(src.info)], Operand(dst.info)
        self.chain.add(ElementwiseKernel(device, "activation", "x0", sources, result, act_info))


class CLArithmeticAddition(Function):
    """dst = act(a + b), with NumPy's broadcasting."""

    in_place = True

    def configure(
        self, a: CLTensor, b: CLTensor, dst: CLTensor, *, act_info: Activations = None
    ) -> None:
        device = self.chain.device
        float_type(device, a=a.info, b=b.info)
        shape = broadcast_shape(a=a.info.shape, b=b.info.shape)
        if (
            a.info.data_layout is not b.info.data_layout
            and len(a.info.shape) == len(b.info.shape) == 4
        ):
            raise ConfigurationError(
                f"a is {describe(a.info)}, but b is {describe(b.info)}: give them one layout"
            )
        dst.info.expect(max(a.info, b.info, key=lambda info: len(info.shape)).like(shape))
        sources = [Operand.broadcast(tensor.info, shape) for tensor in (a, b)]
        result = Operand(dst.info)
        self.chain.add(ElementwiseKernel(device, "add", "x0 + x1", sources, result, act_info))


class CLBatchNormalizationLayer(Function):
    """dst = act(gamma * (src - mean) / sqrt(var + epsilon) + beta), per channel.

    The channels are the last axis in NHWC, and axis 1 in NCHW.
    """

    in_place = True

    def configure(
        self,
        src: CLTensor,
        dst: CLTensor,
        mean: CLTensor,
        var: CLTensor,
        *,
        gamma: CLTensor | None = None,
        beta: CLTensor | None = None,
        epsilon: float = 1e-3,
        act_info: Activations = None,
    ) -> None:
        device, shape = self.chain.device, src.info.shape
        vectors = {
            "mean": mean.info,
            "var": var.info,
            "gamma": info_of(gamma),
            "beta": info_of(beta),
        }
        data_type = float_type(device, src=src.info, **vectors)
        if len(shape) < 2:
            raise ConfigurationError(f"src has shape {shape}, but needs a batch and a channel axis")
        after = len(shape) - 2 if src.info.data_layout is DataLayout.NCHW else 0
        dst.info.expect(src.info.like())

        def per_channel(walk: Walk) -> Walk:
            column = Walk(walk.shape + (1,) * after, walk.strides + (0,) * after, walk.offset)
            return column.broadcast_to(shape)

        sources = [Operand(src.info)]
        guard = real_literal(real_number("epsilon", epsilon), data_type)
        operation = f"normalize_by(x0, x1, x2, {guard})"
        for name, info in vectors.items():
            check_vector(name, info, shape[-1 - after], f"channel of src ({describe(src.info)})")
            if info is not None:
                if operator := {"gamma": "*", "beta": "+"}.get(name):
                    operation += f" {operator} x{len(sources)}"
                sources.append(Operand(info, per_channel))
        result = Operand(dst.info)
        self.chain.add(
            ElementwiseKernel(device, "batch_norm", operation, sources, result, act_info)
        )
