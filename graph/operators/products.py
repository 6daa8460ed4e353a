"""Products of two values, neither of which need be a constant."""

from dataclasses import dataclass

from weftcl.core.layer_info import GEMMInfo
from weftcl.graph.operators import ActivatedOperator, NewFunction
from weftcl.runtime import CLGEMM, CLTensor


@dataclass(frozen=True)
class MatMul(ActivatedOperator):
    """alpha * a @ b + beta * c. Leading axes are batches, and broadcast."""

    transpose_a: bool = False
    transpose_b: bool = False
    alpha: float = 1.0
    beta: float = 1.0

    def lower(
        self, new: NewFunction, dst: CLTensor, a: CLTensor, b: CLTensor, c: CLTensor | None = None
    ) -> None:
        info = GEMMInfo(
            transpose_a=self.transpose_a, transpose_b=self.transpose_b, act_info=self.activations
        )
        new(CLGEMM).configure(a, b, c, dst, self.alpha, self.beta, info)
