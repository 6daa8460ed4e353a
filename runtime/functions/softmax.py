"""Softmax."""

from weftcl.core.kernels.softmax import SoftmaxKernel
from weftcl.runtime.function import Function
from weftcl.runtime.tensor import CLTensor


class CLSoftmaxLayer(Function):
    """exp(src), scaled to sum to 1 along `axis`."""

    def configure(self, src: CLTensor, dst: CLTensor, *, axis: int = -1) -> None:
        self.chain.add(SoftmaxKernel(self.chain.device, src.info, dst.info, axis))
