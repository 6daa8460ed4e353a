"""Operators that combine many elements of one tensor."""

from dataclasses import dataclass

from weftcl.core.layer_info import PoolingLayerInfo
from weftcl.core.operation_info import ReductionOperation
from weftcl.graph.operators import NewFunction, Operator
from weftcl.runtime import CLPoolingLayer, CLReductionOperation, CLSoftmaxLayer, CLTensor


@dataclass(frozen=True)
class Pooling(Operator):
    pool_info: PoolingLayerInfo

    def lower(self, new: NewFunction, dst: CLTensor, src: CLTensor) -> None:
        new(CLPoolingLayer).configure(src, dst, self.pool_info)


@dataclass(frozen=True)
class Softmax(Operator):
    axis: int = -1
    log: bool = False

    def lower(self, new: NewFunction, dst: CLTensor, src: CLTensor) -> None:
        new(CLSoftmaxLayer).configure(src, dst, axis=self.axis, log=self.log)


@dataclass(frozen=True)
class Reduction(Operator):
    operation: ReductionOperation
    axes: tuple[int, ...]
    keep_dims: bool = True
    last_index: bool = False

    def lower(self, new: NewFunction, dst: CLTensor, src: CLTensor) -> None:
        new(CLReductionOperation).configure(
            src,
            dst,
            self.axes,
            self.operation,
            keep_dims=self.keep_dims,
            last_index=self.last_index,
        )
