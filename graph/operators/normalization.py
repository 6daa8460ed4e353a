"""Operators that normalise a tensor by its own statistics."""

from dataclasses import dataclass

from weftcl.graph.operators import ActivatedOperator, NewFunction, Operator
from weftcl.runtime import (
    CLGroupNormalization,
    CLLayerNormalization,
    CLNormalizationLayer,
    CLTensor,
)


@dataclass(frozen=True)
class LayerNormalization(ActivatedOperator):
    axes: tuple[int, ...] = (-1,)
    epsilon: float = 1e-5

    def lower(
        self,
        new: NewFunction,
        dst: CLTensor,
        src: CLTensor,
        gamma: CLTensor | None,
        beta: CLTensor | None,
    ) -> None:
        new(CLLayerNormalization).configure(
            src,
            dst,
            axes=self.axes,
            gamma=gamma,
            beta=beta,
            epsilon=self.epsilon,
            act_info=self.activations,
        )


@dataclass(frozen=True)
class GroupNormalization(ActivatedOperator):
    groups: int | None = None
    epsilon: float = 1e-5

    def lower(
        self,
        new: NewFunction,
        dst: CLTensor,
        src: CLTensor,
        gamma: CLTensor | None,
        beta: CLTensor | None,
    ) -> None:
        new(CLGroupNormalization).configure(
            src,
            dst,
            num_groups=self.groups,
            gamma=gamma,
            beta=beta,
            epsilon=self.epsilon,
            act_info=self.activations,
        )


@dataclass(frozen=True)
class ResponseNormalization(Operator):
    size: int
    alpha: float = 1e-4
    beta: float = 0.75
    kappa: float = 1.0

    def lower(self, new: NewFunction, dst: CLTensor, src: CLTensor) -> None:
        new(CLNormalizationLayer).configure(
            src, dst, self.size, alpha=self.alpha, beta=self.beta, kappa=self.kappa
        )
