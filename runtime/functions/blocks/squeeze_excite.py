"""Squeeze-and-excite, which scales each channel of an image by a function of all their means."""

from weftcl.core.activation_info import Activations
from weftcl.core.errors import ConfigurationError
from weftcl.core.kernels.blocks.squeeze_excite import ChannelSlices, ExciteKernel, SqueezeKernel
from weftcl.core.kernels.gemm.packing import Transpose1xWKernel
from weftcl.core.kernels.gemm.right_side import RightSide
from weftcl.core.rules import blocks as rules
from weftcl.runtime.functions.function import Function, info_of
from weftcl.runtime.memory.tensor import CLTensor


class CLSqueezeExcite(Function):
    """dst = act(src * gates + residual), where two layers make the gates of the channels' means.

    Each layer's weights are those of a fully connected layer or of a 1x1 convolution.
    """

    def configure(
        self,
        src: CLTensor,
        hidden_weights: CLTensor,
        hidden_biases: CLTensor | None,
        gate_weights: CLTensor,
        gate_biases: CLTensor | None,
        dst: CLTensor,
        *,
        hidden_act: Activations = None,
        gate_act: Activations = None,
        act_info: Activations = None,
        residual: CLTensor | None = None,
    ) -> None:
        chain, device, addend = self.chain, self.chain.device, info_of(residual)
        biases = info_of(hidden_biases), info_of(gate_biases)
        layers = (hidden_weights.info, biases[0]), (gate_weights.info, biases[1])
        dst.info.expect(rules.squeeze_excited(src.info, *layers, addend))
        units = hidden_weights.info.shape[0]
        if not (cut := ChannelSlices.choose(device, src.info, units)):
            raise ConfigurationError(
                f"{device.name} has no squeeze-and-excite for {src.info} and {units} hidden units: "
                "it needs F16 or F32, whole vectors of channels, some pixels, and local memory"
            )
        partials = chain.add(SqueezeKernel(device, cut, src.info, hidden_weights.info))
        rows = RightSide.filters(gate_weights.info)
        panel = chain.add_packing(Transpose1xWKernel(device, rows, cut.channels))
        chain.add(
            ExciteKernel(
                device,
                cut,
                src.info,
                partials,
                panel,
                dst.info,
                biases=biases,
                activations=(hidden_act, gate_act, act_info),
                residual=addend,
            )
        )
