"""CLBlast's F32 GEMM, on weftcl's own queue and buffers (Debian's package: libclblast1)."""

import ctypes
from collections.abc import Callable
from ctypes import byref, c_float, c_size_t, c_void_p

from weftcl.runtime import CLTensor

_ROW_MAJOR, _NOT_TRANSPOSED = 101, 111


def sgemm(a: CLTensor, b: CLTensor, product: CLTensor) -> Callable[[], None]:
    """Enqueues product = a @ b, with a workspace that is allocated once, as ours is."""
    library = ctypes.CDLL("libclblast.so.1")
    (m, k), n = a.info.shape, b.info.shape[1]
    queue, size = byref(c_void_p(a.scheduler.queue.int_ptr)), c_size_t()
    head = [_ROW_MAJOR, _NOT_TRANSPOSED, _NOT_TRANSPOSED, *map(c_size_t, (m, n, k))]
    placements = [(c_size_t(0), c_size_t(t.info.shape[1])) for t in (a, b, product)]
    flat = [value for placement in placements for value in placement]
    _check(library.CLBlastSGemmTempBufferSize(*head, *flat, queue, byref(size)))
    workspace = a.scheduler.new_buffer(size.value)

    def enqueue() -> None:
        left, right, result = (
            (c_void_p(tensor.buffer.int_ptr), *placement)
            for tensor, placement in zip((a, b, product), placements, strict=True)
        )
        arguments = (*head, c_float(1), *left, *right, c_float(0), *result, queue, None)
        _check(library.CLBlastSgemmWithTempBuffer(*arguments, c_void_p(workspace.int_ptr)))

    return enqueue


def _check(status: int) -> None:
    if status != 0:
        raise RuntimeError(f"CLBlast failed with status {status}")
