"""Operators that map elements to elements."""

from dataclasses import dataclass

from weftcl.graph.operators import ActivatedOperator, NewFunction
from weftcl.runtime import (
    CLActivationLayer,
    CLArithmeticAddition,
    CLBatchNormalizationLayer,
    CLTensor,
)


@dataclass(frozen=True)
class Activation(ActivatedOperator):
    def lower(self, new: NewFunction, dst: CLTensor, src: CLTensor) -> None:
        new(CLActivationLayer).configure(src, dst, self.activations)


@dataclass(frozen=True)
class Addition(ActivatedOperator):
    def lower(self, new: NewFunction, dst: CLTensor, a: CLTensor, b: CLTensor) -> None:
        new(CLArithmeticAddition).configure(a, b, dst, act_info=self.activations)


@dataclass(frozen=True)
class BatchNormalization(ActivatedOperator):
    epsilon: float = 1e-3

    def lower(
        self,
        new: NewFunction,
        dst: CLTensor,
        src: CLTensor,
        mean: CLTensor,
        var: CLTensor,
        gamma: CLTensor | None,
        beta: CLTensor | None,
    ) -> None:
        new(CLBatchNormalizationLayer).configure(
            src,
            dst,
            mean,
            var,
            gamma=gamma,
            beta=beta,
            epsilon=self.epsilon,
            act_info=self.activations,
        )
