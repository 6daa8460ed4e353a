"""Operators that only the fusion of blocks makes."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

from weftcl.core.activation_info import ActivationLayerInfo
from weftcl.core.data_types import DataType
from weftcl.core.kernels.blocks.shape import BlockShape
from weftcl.core.layer_info import PadStrideInfo
from weftcl.core.quantization import LayerResult
from weftcl.core.rules import blocks as rules
from weftcl.core.tensor_info import TensorInfo
from weftcl.graph.ir.operators import ActivatedOperator, Operator
from weftcl.runtime.functions.blocks.separable import CLClassifierHead, CLSeparableBlock
from weftcl.runtime.functions.blocks.squeeze_excite import CLSqueezeExcite


class Block(Operator):
    @abstractmethod
    def measure(self, *operands: Any) -> tuple[BlockShape, TensorInfo]:
        """What the choice of its tile depends on, and its result."""

    def infer(self, *operands: TensorInfo | None) -> TensorInfo:
        return self.measure(*operands)[1]


@dataclass(frozen=True)
class SeparableBlock(Block):
    conv_info: PadStrideInfo
    filtered: LayerResult
    projected: LayerResult
    expanded: LayerResult | None = None
    summed: LayerResult | None = None
    function = CLSeparableBlock
    operands = (
        "src",
        "expansion",
        "expansion_biases",
        "filters",
        "filter_biases",
        "weights",
        "biases",
        "residual",
    )

    def measure(self, *operands: Any) -> tuple[BlockShape, TensorInfo]:
        layers = operands[1:3] if self.expanded else None, operands[3:5], operands[5:7]
        shape, result = rules.separable(operands[0], *layers, self.conv_info)
        return shape, (self.summed or self.projected).info(result.shape)


@dataclass(frozen=True)
class ClassifierHead(ActivatedOperator, Block):
    data_type: DataType | None = None
    function, operands = CLClassifierHead, ("src", "weights", "biases")

    def measure(self, *operands: Any) -> tuple[BlockShape, TensorInfo]:
        shape, result = rules.classifier_head(*operands)
        return shape, result.like(data_type=self.data_type)


@dataclass(frozen=True)
class SqueezeExcite(ActivatedOperator):
    hidden_act: tuple[ActivationLayerInfo, ...] = ()
    gate_act: tuple[ActivationLayerInfo, ...] = ()
    function = CLSqueezeExcite
    operands = ("src", "hidden_weights", "hidden_biases", "gate_weights", "gate_biases", "residual")

    def infer(self, *operands: Any) -> TensorInfo:
        return rules.squeeze_excited(operands[0], operands[1:3], operands[3:5], operands[5])
