"""Pooling."""

from weftcl.core.kernels.pooling import PoolingKernel
from weftcl.core.layer_info import PoolingLayerInfo
from weftcl.runtime.function import Function
from weftcl.runtime.tensor import CLTensor


class CLPoolingLayer(Function):
    """The maximum or the average of each window, per channel."""

    def configure(self, src: CLTensor, dst: CLTensor, pool_info: PoolingLayerInfo) -> None:
        self.chain.add(PoolingKernel(self.chain.device, src.info, dst.info, pool_info))
