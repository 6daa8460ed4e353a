"""The contests on an NVIDIA GPU: data on the device, wall clock to completion."""

from collections.abc import Callable
from functools import partial

import torch

import weftcl
from benchmarks.contest import OURS, Contender, Contest, random_array
from benchmarks.peers import clblast, folded_graph, pytorch
from weftcl.runtime import CLGEMM, CLScheduler, CLTensor

DEVICE = "gpu"
_TORCH_TYPES = {"f32": torch.float32, "f16": torch.float16, "tf32": torch.float32}


def of_torch(call: Callable[[], torch.Tensor]) -> Contender:
    def run() -> None:
        call()
        torch.cuda.synchronize()

    return Contender(run, lambda: call().cpu().numpy())


def _network(name: str, batch: int, dtype: str) -> dict[str, Contender]:
    """In F16 the peer's image is F16 already, while ours is F32 and converted in the run."""
    pytorch.use_fastest_settings(tf32=dtype == "tf32")
    model, x = weftcl.load(name, device=DEVICE, dtype=dtype), random_array((batch, 224, 224, 3))
    plan = model.plan({"image": x.shape})
    plan.inputs["image"].write(x)
    ours = Contender.on_device(plan.run, plan.scheduler, plan.outputs["logits"].numpy)
    peers = pytorch.contenders(folded_graph(model), x, _TORCH_TYPES[dtype])
    return {OURS: ours, **{f"PyTorch {form}": of_torch(call) for form, call in peers.items()}}


def _our_gemm(m: int, n: int, k: int, dtype: str) -> tuple[Contender, list[CLTensor]]:
    scheduler, gemm = CLScheduler(DEVICE), CLGEMM()
    arrays = random_array((m, k), dtype), random_array((k, n), dtype)
    tensors = [CLTensor.from_numpy(array, scheduler=scheduler) for array in arrays]
    gemm.configure(*tensors, None, CLTensor(scheduler=scheduler))
    return Contender.of_function(gemm), tensors


def _against_cublas(size: int, dtype: str) -> dict[str, Contender]:
    pytorch.use_fastest_settings()
    ours, tensors = _our_gemm(size, size, size, dtype)
    a, b = (torch.from_numpy(tensor.numpy()).cuda() for tensor in tensors)
    product = torch.empty_like(a)
    return {OURS: ours, "cuBLAS": of_torch(lambda: torch.matmul(a, b, out=product))}


def _against_clblast(m: int, n: int, k: int) -> dict[str, Contender]:
    ours, (a, b) = _our_gemm(m, n, k, "f32")
    product = CLTensor.from_numpy(random_array((m, n)), scheduler=a.scheduler)
    peer = Contender.on_device(clblast.sgemm(a, b, product), a.scheduler, product.numpy)
    return {OURS: ours, "CLBlast": peer}


_BATCHES = {"mobilenet_v1": (1, 64), "mobilenet_v2": (1, 64), "resnet50": (1, 64)}
# Squares, then MobileNet v1's first, most frequent and last pointwise layer at batch 1 and 64.
_SHAPES = [(size,) * 3 for size in (256, 1024, 4096)] + [
    (batch * pixels, n, k)
    for batch in (1, 64)
    for pixels, n, k in ((12544, 64, 32), (196, 512, 512), (49, 1024, 1024))
]

NETWORKS = [
    Contest(f"{name}, batch {b}, {dtype.upper()}", partial(_network, name, b, dtype), dtype)
    for name, batches in _BATCHES.items()
    for b in batches
    for dtype in _TORCH_TYPES
]
GEMMS = [
    *(
        Contest(f"GEMM 4096, {t.upper()}", partial(_against_cublas, 4096, t), t)
        for t in ("f32", "f16")
    ),
    *(Contest("GEMM {}x{}x{}, F32".format(*s), partial(_against_clblast, *s)) for s in _SHAPES),
]
CONTESTS = [*NETWORKS, *GEMMS]
