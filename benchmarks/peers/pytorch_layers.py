"""Single convolutions and their gradients in PyTorch: cuDNN on a GPU, oneDNN on a CPU."""

from collections.abc import Callable
from functools import cache

import numpy as np
import torch

from benchmarks.layers import Layer
from benchmarks.peers.pytorch import use_fastest_settings

_LAYOUTS = {"NHWC": torch.channels_last, "NCHW": torch.contiguous_format}
_scratch_pool = cache(torch.cuda.graph_pool_handle)


def contenders(
    layer: Layer, direction: str, calls: int
) -> dict[str, tuple[Callable[[], object], Callable[[], np.ndarray]]]:
    """One for each layout. Several `calls` run on the GPU, in a CUDA graph; one runs on the CPU."""
    use_fastest_settings()
    device = "cuda" if calls > 1 else "cpu"
    tensors = [torch.from_numpy(array).to(device).permute(0, 3, 1, 2) for array in layer.arrays()]
    geometry = [layer.stride] * 2, [layer.filter // 2] * 2, [1, 1], False, [0, 0], layer.groups
    wanted = [direction == "data", direction == "weights", False]

    def contender(
        layout: torch.memory_format,
    ) -> tuple[Callable[[], object], Callable[[], np.ndarray]]:
        src, weights, dst = (tensor.contiguous(memory_format=layout) for tensor in tensors)

        def call() -> torch.Tensor:
            if direction == "forward":
                return torch.convolution(src, weights, None, *geometry)
            backward = torch.ops.aten.convolution_backward
            return backward(dst, src, weights, None, *geometry, wanted)[wanted.index(True)]

        call()  # Lets cuDNN choose its algorithm.
        run = _captured(call, calls) if calls > 1 else call
        return run, lambda: call().permute(0, 2, 3, 1).cpu().numpy()

    return {name: contender(layout) for name, layout in _LAYOUTS.items()}


def _captured(call: Callable[[], object], calls: int) -> Callable[[], object]:
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.stream(torch.cuda.Stream()):
        graph.capture_begin(_scratch_pool())
        for _ in range(calls):
            call()
        graph.capture_end()

    def replay() -> None:
        graph.replay()
        torch.cuda.synchronize()

    return replay
