"""Whole transformers on a CPU, in F32, array in to array out."""

from functools import partial

import weftcl
from benchmarks.architectures import ARCHITECTURES, exported, label
from benchmarks.contest import OURS, Contender, Contest
from benchmarks.cpu import peers_on

DEVICE = "cpu"


def _transformer(name: str, tokens: int) -> dict[str, Contender]:
    x = ARCHITECTURES[name].example(1, tokens)
    proto = exported(ARCHITECTURES[name].build(), x)
    model = weftcl.load(proto, device=DEVICE)
    threads = model.scheduler.device_info.compute_units
    return {OURS: Contender.of_call(lambda: model(x)), **peers_on(proto, x, threads)}


_CASES = [
    *(("MiniLM-L6", tokens) for tokens in (16, 19, 64, 200, 512)),
    ("ViT-S/16", 0),
    ("Whisper-tiny's encoder", 0),
]
CONTESTS = [Contest(label(name, 1, n), partial(_transformer, name, n)) for name, n in _CASES]
