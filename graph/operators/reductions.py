"""Operators that combine many elements of one tensor."""

from dataclasses import dataclass

from weftcl.core.layer_info import PoolingLayerInfo
from weftcl.graph.operators import NewFunction, Operator
from weftcl.runtime import CLPoolingLayer, CLSoftmaxLayer, CLTensor


@dataclass(frozen=True)
class Pooling(Operator):
    pool_info: PoolingLayerInfo

    def lower(self, new: NewFunction, dst: CLTensor, src: CLTensor) -> None:
        new(CLPoolingLayer).configure(src, dst, self.pool_info)


@dataclass(frozen=True)
class Softmax(Operator):
    axis: int = -1

    def lower(self, new: NewFunction, dst: CLTensor, src: CLTensor) -> None:
        new(CLSoftmaxLayer).configure(src, dst, axis=self.axis)
