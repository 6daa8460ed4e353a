import numpy as np
import pytest

from weftcl import ConfigurationError
from weftcl.core import ActivationFunction, ActivationLayerInfo, TensorInfo
from weftcl.graph import (
    ActivationLayer,
    ConvolutionLayer,
    EltwiseLayer,
    FlattenLayer,
    FullyConnectedLayer,
    InputLayer,
    OutputLayer,
    Stream,
    SubStream,
)

SHAPE = (1, 4, 4, 8)
RELU = ActivationLayerInfo(ActivationFunction.RELU)


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


@pytest.fixture
def stream():
    return Stream("net") << InputLayer(TensorInfo(SHAPE))


def test_layers_apply_in_the_order_appended(stream):
    x, weights, biases = normal(*SHAPE), normal(3, 128, seed=1), normal(3)
    stream << ActivationLayer(RELU) << FlattenLayer() << FullyConnectedLayer(weights, biases)
    assert stream.info.shape == (1, 3)
    model = (stream << OutputLayer()).finalize()
    np.testing.assert_allclose(model(x), x.clip(0).reshape(1, -1) @ weights.T + biases, atol=1e-4)


def test_a_substream_branches_where_it_was_made(stream):
    x, shortcut = normal(*SHAPE), SubStream(stream)
    stream << ActivationLayer(RELU) << EltwiseLayer(stream, shortcut) << OutputLayer()
    np.testing.assert_array_equal(stream.finalize()(x), x.clip(0) + x)


def test_several_inputs_and_outputs_keep_their_order(stream):
    a, b = normal(*SHAPE), normal(*SHAPE, seed=1)
    second = SubStream(stream) << InputLayer(TensorInfo(SHAPE), name="b")
    stream << EltwiseLayer(stream, second) << OutputLayer(name="sum")
    second << ActivationLayer(RELU) << OutputLayer(name="positive")
    model = stream.finalize()
    assert (list(model.inputs), list(model.outputs)) == (["input", "b"], ["sum", "positive"])
    np.testing.assert_array_equal(model(a, b), (a + b, b.clip(0)))


def test_an_input_may_be_an_output(stream):
    x = normal(*SHAPE)
    np.testing.assert_array_equal((stream << OutputLayer()).finalize()(x), x)


def test_a_model_ignores_later_layers_and_later_changes_to_its_arrays(stream):
    x, weights = normal(*SHAPE), normal(3, 128, seed=1)
    expected = x.reshape(1, -1) @ weights.T
    model = (stream << FullyConnectedLayer(weights) << OutputLayer()).finalize()
    stream << ActivationLayer(RELU) << OutputLayer()
    weights[:] = 0
    np.testing.assert_allclose(model(x), expected, atol=1e-4)


def test_a_layer_that_does_not_fit_is_refused_when_appended_and_the_stream_goes_on(stream):
    with pytest.raises(ConfigurationError, match=r"layer 'wide'.*16.*8"):
        stream << ConvolutionLayer(normal(4, 1, 1, 16), name="wide")
    assert (stream << ConvolutionLayer(normal(4, 1, 1, 8))).info.shape == (1, 4, 4, 4)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda s: Stream() << ActivationLayer(RELU), "begin it with an InputLayer"),
        (lambda s: s.finalize(), "end it with an OutputLayer"),
        (lambda s: s << RELU, "must be a Layer"),
        (lambda s: s << OutputLayer(name="y") << OutputLayer(name="y"), "already has an output"),
        (lambda s: s << InputLayer(s.info, name="input"), "already has a value"),
        (lambda s: s << EltwiseLayer(s, Stream() << InputLayer(s.info)), "different streams"),
        (lambda s: s << ConvolutionLayer("weights.npy"), "must be an array of numbers"),
    ],
)
def test_a_mistake_names_its_cure(stream, mistake, message):
    with pytest.raises(ConfigurationError, match=message):
        mistake(stream)
