"""Tuning files with changed settings, and tiny networks that the settings apply to."""

import numpy as np
import yaml

from weftcl.core import PadStrideInfo, TensorInfo
from weftcl.core.configs import search_space
from weftcl.graph import (
    ConvolutionLayer,
    DepthwiseConvolutionLayer,
    FullyConnectedLayer,
    InputLayer,
    OutputLayer,
    Stream,
)

_SAME = PadStrideInfo(pad_left=1, pad_right=1, pad_top=1, pad_bottom=1)
_ODD = (None, True, -1, 0, 3, 2**40, 0.5, "", "1); abort(); (", [], [[]], [0], {}, {"min": 1})
_TEXT = (b"&a ", b"*a ", b"!!int ", b"!!bool ", b"!!timestamp ", b"!!set ", b"<<: ", b"? ", b"\t")


def _weights(*shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def _network(*layers):
    stream = Stream() << InputLayer(TensorInfo((1, 4, 5, 8)))
    for layer in layers:
        stream << layer
    return stream << OutputLayer()


_DEPTHWISE = DepthwiseConvolutionLayer(_weights(3, 3, 8), None, _SAME)
_POINTWISE = ConvolutionLayer(_weights(9, 1, 1, 8), _weights(9))
_GEMM = ("gemm", "gemm_registers", "gemm_tiled", "gemm_tensor_core", "launch")
# Each with the sections that may change its kernels.
NETWORKS = [
    (
        _network(ConvolutionLayer(_weights(4, 3, 3, 8), None, _SAME)),
        ("convolution", "winograd", *_GEMM),
    ),
    (_network(_POINTWISE), ("convolution", *_GEMM)),
    (_network(FullyConnectedLayer(_weights(5, 160))), _GEMM),
    (_network(_DEPTHWISE), ("depthwise", "launch")),
    (_network(_DEPTHWISE, _POINTWISE), ("fused_band", "fused_block", "depthwise", "launch")),
]


def _entries(document):
    return next(iter(document["devices"].values()))


def _search_value(mutator, document):
    """Every value is allowed, but the tuner might never have kept them together."""
    entry = mutator.choice(_entries(document))
    name, values = mutator.choice(sorted(search_space()[entry["section"]].items()))
    entry["fields"][name] = mutator.choice(values)


def _condition(mutator, document):
    name = mutator.choice(("m", "n", "kernel", "vector_width", "dropped"))
    mutator.choice(_entries(document))["when"][name] = mutator.choice((20, 9, 4, 8, *_ODD))


def _spoiled(mutator, node):
    """A copy of a tree, with one key or value replaced."""
    if not (node and isinstance(node, dict | list)) or mutator.chance(0.1):
        return mutator.choice(_ODD)
    if isinstance(node, list):
        return mutator.sequence(node, lambda item: _spoiled(mutator, item))
    key, node = mutator.choice(list(node)), dict(node)
    if mutator.chance(0.15):
        node[mutator.choice(("renamed", 7, None))] = node.pop(key)
    else:
        node[key] = _spoiled(mutator, node[key])
    return node


def tuning_mutant(mutator, key, sections):
    def pack(document):
        if mutator.chance(0.3):
            document = document | {"devices": _spoiled(mutator, document["devices"])}
        text = yaml.safe_dump(_spoiled(mutator, document) if mutator.chance(0.05) else document)
        words = text.encode().split(b" ")
        if mutator.chance(0.1):
            at = mutator.randrange(len(words))
            words[at] = mutator.choice(_TEXT) + words[at]
        return b" ".join(words)

    tunable = [section for section in sections if section in search_space()]
    entries = [{"section": s, "when": {}, "fields": {}} for s in mutator.sample(tunable, 2)]
    document = {"weftcl_tuning": 1, "devices": {key: entries}}
    _search_value(mutator, document)
    return mutator.mutant(document, {_search_value: 5, _condition: 1}, pack)
