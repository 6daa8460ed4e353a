"""Streams of every kind of layer give the same numbers, however the passes lay them out."""

import numpy as np
import pytest

from weftcl import graph as layers
from weftcl.core import ActivationLayerInfo, DataLayout, PadStrideInfo, PoolingLayerInfo, TensorInfo
from weftcl.graph import InputLayer, OutputLayer, Stream, SubStream
from weftcl.graph.passes import optimize
from weftcl.validation.check import check_model
from weftcl.validation.interpreter import interpret


def constant(stream, values):
    return SubStream(stream) << layers.ConstantLayer(values)


def any_rank_layers(stream, rng, earlier):
    shape = stream.info.shape
    rank, axis = len(shape), int(rng.integers(-len(shape), len(shape)))
    along = np.eye(rank, dtype=int)[axis]
    factors = [n for n in range(1, shape[axis] + 1) if shape[axis] % n == 0]
    split = (*shape[: axis % rank], rng.choice(factors), -1, *shape[axis % rank + 1 :])
    peer = next(branch for branch in earlier if branch.info.shape == shape)
    vector = rng.standard_normal([n if rng.random() < 0.5 else 1 for n in shape[axis:]], np.float32)
    return [
        layers.PermuteLayer(rng.permutation(rank)),
        layers.PermuteLayer(rng.permutation(rank)),
        layers.ReshapeLayer(split if rank < 6 else (-1, *shape[-2:])),
        layers.ReshapeLayer((*shape[:axis], -1)),
        layers.ReshapeLayer(rng.permutation(shape)),
        layers.SliceLayer(*[slice(None)] * (axis % rank), slice(shape[axis] // 2, None)),
        layers.ConcatLayer(stream, peer, axis=axis),
        layers.TileLayer(1 + along),
        layers.PadLayer([(0, n) for n in along], mode=str(rng.choice(["constant", "wrap"]))),
        layers.ResizeLayer([3], axes=[axis]),
        layers.GatherLayer(stream, constant(stream, [-1, 0]), axis=axis),
        layers.EltwiseLayer(stream, peer, operation="sub"),
        layers.EltwiseLayer(
            constant(stream, vector), stream, operation=str(rng.choice(["mul", "sub"]))
        ),
        layers.ActivationLayer(ActivationLayerInfo("tanh")),
        layers.CastLayer("f32"),
        layers.SoftmaxLayer(axis=axis, log=True),
        layers.ReductionLayer(axis, "sum", keep_dims=rank < 3),
        layers.LayerNormalizationLayer(axes=axis, gamma=vector, epsilon=0.1),
    ]


def image_layers(stream, rng):
    layout = stream.info.data_layout
    channels = layout.to_nhwc(stream.info.shape)[3]
    weights, each = rng.standard_normal(layout.from_nhwc((4, 1, 2, channels))), rng.random(channels)
    pads = PadStrideInfo(pad_left=1)
    return [
        layers.ConvolutionLayer(weights, None, pads),
        layers.DeconvolutionLayer(weights, rng.random(4), pads),
        layers.DepthwiseConvolutionLayer(weights[0], None, pads),
        layers.BatchNormalizationLayer(each, each, epsilon=0.5),
        layers.GroupNormalizationLayer(num_groups=1, beta=each, epsilon=0.1),
        layers.NormalizationLayer(3, alpha=0.5),
        layers.PoolingLayer(PoolingLayerInfo("max", (1, 2), pads)),
        layers.ReductionLayer(layout.to_nhwc((0, 1, 2, 3))[1:3], "mean", keep_dims=False),
        layers.ResizeLayer((2, 4)),
        layers.DepthToSpaceLayer(2 if channels % 4 == 0 else 1),
        layers.SpaceToDepthLayer(1, channel_major=True),
        layers.MatMulLayer(stream, stream, transpose_b=True),
    ]


def random_stream(seed):
    rng = np.random.default_rng(seed)
    shape = tuple(rng.choice([1, 2, 3, 4], 4))
    stream = Stream() << InputLayer(TensorInfo(shape, data_layout=list(DataLayout)[seed % 2]))
    earlier = []
    for _ in range(8):
        earlier.append(SubStream(stream))
        takes_image = len(stream.info.shape) == 4 and rng.random() < 0.4
        choices = (
            image_layers(stream, rng) if takes_image else any_rank_layers(stream, rng, earlier)
        )
        stream << choices[rng.integers(len(choices))]
    earlier[4] << OutputLayer(name="halfway")
    return stream << OutputLayer(), {"input": rng.standard_normal(shape, np.float32)}


def test_the_passes_keep_the_meaning_of_every_value_that_they_keep():
    for seed in range(300):
        stream, inputs = random_stream(seed)
        before, after = stream.graph, optimize(stream.graph, None)
        expected, actual = interpret(before, inputs), interpret(after, inputs)
        pairs = [(after.outputs[name], value) for name, value in before.outputs.items()]
        for own, value in [*pairs, *((name, name) for name in actual.keys() & expected.keys())]:
            assert actual[own].shape == expected[value].shape, seed
            np.testing.assert_allclose(actual[own], expected[value], 1e-4, 1e-4, err_msg=str(seed))


@pytest.mark.parametrize("seed", range(6))
def test_a_random_stream_passes_the_check_on_the_device(seed):
    stream, inputs = random_stream(seed)
    assert check_model(stream.finalize(), inputs).message == ""
