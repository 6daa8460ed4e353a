"""Narrow groups of a convolution merge on tensor cores, and only there."""

from dataclasses import replace

import numpy as np
import pytest
from onnx_models.peer import model_of, normal, run_peer

import weftcl
from weftcl.core import DataType, DeviceInfo
from weftcl.core.device_info import Capability
from weftcl.graph.ir.operators.products import Convolution
from weftcl.graph.passes import optimize
from weftcl.graph.passes.groups import merge_groups
from weftcl.validation.interpreter import interpret

GPU = DeviceInfo(target="nvidia", capabilities=frozenset({Capability.TENSOR_CORES}))


def groups_of(groups, inputs, outputs, device=GPU, dtype=DataType.F16, constant=True):
    """After the pass, once its results have agreed with ONNX Runtime's."""
    weights = {"w": normal(groups * outputs, inputs, 3, 3, seed=1)}
    given = {"x": normal(2, groups * inputs, 5, 4), **({} if constant else weights)}
    body = f"c = Conv<group={groups}, pads=[1,1,1,1], strides=[2,1]>(x, w, b) y = Relu(c)"
    proto = model_of(body, given, b=(groups * outputs,), **(weights if constant else {}))
    graph = merge_groups(optimize(weftcl.load(proto).graph({}), dtype), device)
    (expected,), result = run_peer(proto, given), interpret(graph, given)[graph.outputs["y"]]
    np.testing.assert_allclose(result, expected, rtol=0, atol=2e-3 * expected.max())
    (node,) = (node for node in graph.nodes if isinstance(node.operator, Convolution))
    return node.operator.num_groups


@pytest.mark.parametrize(
    ("groups", "inputs", "outputs", "merged"),
    [
        (16, 4, 4, 2),
        (6, 8, 8, 2),
        (4, 8, 8, 1),
        (8, 4, 16, 4),
        (8, 16, 2, 4),
        (4, 20, 20, 2),
        (9, 3, 3, 1),
        (11, 4, 4, 11),
        (4, 24, 24, 4),
        (2, 32, 32, 2),
    ],
)
def test_groups_merge_up_to_a_tile_or_to_whole_vectors(groups, inputs, outputs, merged):
    assert groups_of(groups, inputs, outputs) == merged


@pytest.mark.parametrize(
    "options",
    [
        {"dtype": DataType.F32},
        {"constant": False},
        {"device": replace(GPU, capabilities=frozenset())},
        {"device": replace(GPU, target="cpu")},
    ],
)
def test_groups_stay_apart_elsewhere(options):
    assert groups_of(8, 4, 4, **options) == 8
