"""Exported architectures on an NVIDIA GPU, in F16: data on the device, wall clock to completion."""

from functools import partial

import torch

import weftcl
from benchmarks.architectures import ARCHITECTURES, exported, label
from benchmarks.contest import OURS, Contender, Contest
from benchmarks.gpu import of_torch
from benchmarks.peers import pytorch

DEVICE = "gpu"


def _network(name: str, batch: int, tokens: int) -> dict[str, Contender]:
    """The peer's input is F16 and channels-last already. Ours is the file's F32 in NCHW."""
    pytorch.use_fastest_settings()
    network, x = ARCHITECTURES[name].build(), ARCHITECTURES[name].example(batch, tokens)
    plan = weftcl.load(exported(network, x), device=DEVICE, dtype="f16").plan({"x": x.shape})
    plan.inputs["x"].write(x)
    (output,) = plan.outputs.values()
    given, network = torch.from_numpy(x).cuda(), network.cuda().half()
    given = given.half() if given.is_floating_point() else given
    if x.ndim == 4:
        network = network.to(memory_format=torch.channels_last)
        given = given.contiguous(memory_format=torch.channels_last)
    peers = pytorch.forms(network, given)
    return {
        OURS: Contender.on_device(plan.run, plan.scheduler, output.numpy),
        **{f"PyTorch {form}": of_torch(call) for form, call in peers.items()},
    }


# Each name has its large batch, and its tokens if it reads text.
_SIZES = {
    "Used in tuning": {
        "BERT-base": (64, 128),
        "ViT-B/16": (64, 0),
        "Whisper-base's encoder": (16, 0),
        "Swin-T": (64, 0),
        "ConvNeXt-T": (64, 0),
        "DenseNet-121": (64, 0),
        "EfficientNet-B0": (64, 0),
        "RegNetY-1.6GF": (64, 0),
    },
    "Kept out of all tuning": {
        "RoBERTa-large": (24, 200),
        "DINOv2-S/14": (40, 0),
        "EfficientNetV2-S": (48, 0),
        "ResNeXt-50": (56, 0),
    },
}
CONTESTS = [
    Contest(
        label(name, batch, tokens),
        partial(_network, name, batch, tokens),
        "f16",
        group=f"{use}, {'batch 1' if batch == 1 else 'large batch'}",
    )
    for use, networks in _SIZES.items()
    for is_large in (False, True)
    for name, (large, tokens) in networks.items()
    for batch in [large if is_large else 1]
]
