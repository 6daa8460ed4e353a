"""Runs of transposes, slices and rolls become single gathers, or vanish."""

import math
from collections import Counter

import numpy as np
import pytest
from onnx_models.peer import model_of, normal, run_peer
from rewrites.graphs import Builder, results
from shapes.comparison import planner, served_by_templates

import weftcl
from weftcl.core import DataType
from weftcl.graph.ir.operators import copies, products
from weftcl.graph.passes import optimize
from weftcl.graph.passes.dead_nodes import drop_dead_nodes
from weftcl.graph.passes.moves import join_moves
from weftcl.validation.check import check_model
from weftcl.validation.source_comparison import relative_error

CONSTANTS = {
    "zero": [0],
    "one": [1],
    "two": [2],
    "back": [-1],
    "end": [2**30],
    "pads": [0, 0, 0, 0, 0, 1, 1, 0],
    "cut": [0, -1, 2, 2, 2, 16],
    "windows": [0, -1, 4, 16],
    "uncut": [0, -1, 2, 2, 2, 16],
    "image": [0, -1, 4, 16],
    "merged": [0, -1, 2, 64],
    "wider": [0, -1, 32],
    "g": (16,),
    "g4": (64,),
    "w": normal(16, 16, seed=1) / 4,
    "w4": normal(64, 16, seed=2) / 8,
    "up": normal(16, 32, seed=3) / 4,
    "down": normal(32, 16, seed=4) / 6,
}


def roll(src, dst, axis, start):
    parts = (
        f"{dst}a = Slice({src}, {start}, end, {axis}) {dst}b = Slice({src}, zero, {start}, {axis})"
    )
    return f"{parts} {dst} = Concat<axis={CONSTANTS[axis][0]}>({dst}a, {dst}b)"


def block(src, dst, shifted):
    """Of Swin, with a softmax over each window's pixels in place of attention."""
    shift = f"{roll('#n', '#r', 'one', 'one')} {roll('#r', '#s', 'two', 'one')}"
    unshift = f"{roll('#i', '#q', 'one', 'back')} {roll('#q', '#u', 'two', 'back')}"
    return f"""#n = LayerNormalization({src}, g) {shift if shifted else "#s = Identity(#n)"}
        #c = Reshape(#s, cut) #t = Transpose<perm=[0,1,3,2,4,5]>(#c) #w = Reshape(#t, windows)
        #k = MatMul(#w, up) #m = Softmax<axis=2>(#k) #p = MatMul(#m, down)
        #d = Reshape(#p, uncut) #e = Transpose<perm=[0,1,3,2,4,5]>(#d) #i = Reshape(#e, image)
        {unshift if shifted else "#u = Slice(#i, zero, end, one)"} #x = Add({src}, #u)
        #l = LayerNormalization(#x, g) #f = MatMul(#l, up) #h = Relu(#f) #o = MatMul(#h, down)
        {dst} = Add(#x, #o)""".replace("#", f"{dst}_")


MERGING = """c = Reshape({}, cut) t = Transpose<perm=[0,1,3,4,2,5]>(c) m = Reshape(t, merged)
    n = LayerNormalization(m, g4) y = MatMul(n, w4)"""
STAGE = f"{block('x', 'a', False)} {block('a', 'b', True)} {MERGING.format('b')}"
X = normal(2, 6, 4, 16)


def model_with(body, x=X):
    words = body.replace(",", " ").replace(")", " ").split()
    return model_of(body, {"x": x}, **{k: v for k, v in CONSTANTS.items() if k in words})


def kernels_of(body, x=X):
    """Once the model has agreed with ONNX Runtime."""
    proto = model_with(body, x)
    model, (expected,) = weftcl.load(proto), run_peer(proto, {"x": x})
    np.testing.assert_allclose(model(x), expected, rtol=1e-4, atol=1e-5, strict=True)
    return Counter(launch.kernel for launch in model.plan().launches)


def test_a_block_of_shifted_windows_takes_one_gather_and_no_addition():
    kernels = kernels_of(STAGE)
    assert kernels["gather"] == 3
    assert not {"copy", "transpose", "add", "expression"} & set(kernels)


def test_blocks_with_the_same_windows_share_a_gather():
    assert kernels_of(f"{block('x', 'a', True)} {block('a', 'y', True)}")["gather"] == 2


def test_moves_that_cancel_take_no_launch():
    kernels = kernels_of(
        f"{roll('x', 'a', 'one', 'one')} {roll('a', 'b', 'one', 'back')} y = Relu(b)"
    )
    assert kernels == {"activation": 1}


def test_merging_neighbouring_pixels_keeps_the_channels_last():
    kernels = kernels_of(MERGING.format("x"))
    assert (kernels["copy"], kernels.total()) == (1, 3)


def test_slices_side_by_side_are_one_gather():
    parts = " ".join(
        f"{a}{b}h = Slice(x, {a}, end, one, two) {a}{b} = Slice({a}{b}h, {b}, end, two, two)"
        for a in ("zero", "one")
        for b in ("zero", "one")
    )
    body = f"{parts} c = Concat<axis=3>(zerozero, onezero, zeroone, oneone) y = MatMul(c, w4)"
    kernels = kernels_of(body)
    assert (kernels["gather"], kernels.total()) == (1, 2)


def test_a_residual_stream_takes_the_order_that_its_layers_need():
    layer = "{1}n = LayerNormalization({0}, g) {1}m = MatMul({1}n, w) {1} = Add({0}, {1}m)"
    body = f"t = Transpose<perm=[0,2,1]>(x) {layer.format('t', 'a')} {layer.format('a', 'y')}"
    kernels = kernels_of(body, normal(2, 16, 5))
    assert (kernels["transpose"], kernels.total()) == (1, 5)


def test_a_pad_joins_the_moves_around_it():
    body = "p = Pad(x, pads) c = Reshape(p, cut) t = Transpose<perm=[0,1,3,2,4,5]>(c)"
    kernels = kernels_of(f"{body} y = MatMul(t, w)", X[:, :5, :3].copy())
    assert kernels["gather"] == 1
    assert not {"fill", "copy"} & set(kernels)


def test_a_roll_of_the_last_axis_may_have_an_empty_part():
    body = f"{roll('x', 'a', 'one', 'one')} {roll('a', 'b', 'back', 'zero')} y = Relu(b)"
    assert kernels_of(body)


def test_a_single_move_stays_a_strided_copy():
    assert "gather" not in kernels_of("t = Transpose<perm=[0,2,1,3]>(x) y = MatMul(t, w)")


@pytest.mark.parametrize("dtype", [None, "f16"])
def test_the_check_follows_reordered_values(dtype):
    assert check_model(weftcl.load(model_with(STAGE), dtype=dtype), {"x": X}).message == ""


def test_one_template_serves_other_batches_and_heights(scheduler):
    proto = model_with(STAGE)
    for axis in (0, 1):
        proto.graph.input[0].type.tensor_type.shape.dim[axis].dim_param = f"axis{axis}"
    model = weftcl.load(proto)
    sizes = [{"x": (batch, height, 4, 16)} for batch, height in [(5, 14), (7, 10), (4, 18)]]
    plan = planner(model.graph, scheduler, scheduler.device_info)
    assert served_by_templates(model.source.inputs, plan, sizes) == [False, True, True]
    for batch, height in [(2, 6), (3, 10), (5, 14), (7, 10), (1, 2)]:
        x = normal(batch, height, 4, 16)
        expected = run_peer(proto, {"x": x})[0]
        np.testing.assert_allclose(model(x), expected, rtol=1e-4, atol=1e-5, strict=True)


@pytest.mark.parametrize(
    "body",
    [
        "m = MatMul(x, w) r = Reshape(m, wider) a = Relu(r) y = Tanh(a)",
        "m = MatMul(x, w) r = Reshape(m, wider) s = Reshape(x, wider) a = Add(s, r) y = Relu(a)",
    ],
)
def test_an_epilogue_reaches_across_a_reshape(body):
    assert kernels_of(body).total() == 1


class Mover(Builder):
    """Every extent but the last divides 12, so that many values have equally many rows."""

    def axis(self):
        return int(self.rng.integers(max(len(self.shape) - (self.rng.random() < 0.8), 1)))

    def part(self, axis, part):
        return self.add(copies.Slice((*[slice(None)] * axis, part)), self.x)

    def roll(self):
        axis, by = self.axis(), self.pick(1, -1, 2)
        parts = self.part(axis, slice(by, None)), self.part(axis, slice(by))
        return self.add(copies.Concatenate(axis), *parts)

    def select(self):
        parts = slice(None), slice(None, None, -1), slice(None, None, 2)
        return self.part(self.axis(), self.pick(*parts))

    def border(self):
        axis, rank = self.axis(), len(self.shape)
        padding = tuple(self.pick((0, 1), (1, 1)) if own == axis else (0, 0) for own in range(rank))
        extent = self.shape[axis]
        self.x = self.add(copies.Pad(padding, self.pick(0.0, 0.0, 0.0, 0.5)), self.x)
        return self.pick(self.x, self.part(axis, slice(extent)))

    def shuffle(self):
        rank = len(self.shape)
        return self.add(
            copies.Permute((*self.rng.permutation(rank - 1).tolist(), rank - 1)), self.x
        )

    def regroup(self):
        size, width = math.prod(self.shape), self.pick(16, 16, 16, 32, 8)
        shapes = (2, -1, 3, width), (-1, 2, width), (-1, width), (3, 2, 2, -1, width)
        return self.add(copies.Reshape(self.pick(*shapes, (size,))), self.x)

    def join(self):
        alike = [x for x in self.earlier if self.graph.infos[x].shape == self.shape]
        return self.add(copies.Concatenate(self.axis()), self.x, self.pick(*alike))

    def side_by_side(self):
        return self.add(copies.Concatenate(-1), self.roll(), self.roll())

    def skip(self):
        alike = [x for x in self.earlier if self.graph.infos[x].size == math.prod(self.shape)]
        other = self.add(copies.Reshape(self.shape), self.pick(*alike))
        return self.apply(
            self.pick("ADD", "ADD", "SUB"), *self.rng.permutation([self.x, other]).tolist()
        )

    def dense(self):
        weights = self.weights(self.pick(16, 16, 32), self.shape[-1], terms=self.shape[-1])
        return self.add(products.FullyConnected(keep_dims=True), self.x, weights)

    def by_position(self):
        shape = [self.pick(1, extent) for extent in self.shape]
        return self.apply("ADD", self.x, self.normal(*shape))

    def by_row(self):
        return self.apply("MUL", self.x, self.reduce("MAX", axis=len(self.shape) - 1))

    def also_an_output(self):
        self.graph.outputs[f"output {len(self.graph.outputs)}"] = self.x
        return self.x


LAYERS = [
    *3 * ["roll", "shuffle", "skip", "regroup", "layer_norm"],
    *[
        "select",
        "border",
        "border",
        "join",
        "dense",
        "dense",
        "by_position",
        "by_row",
        "relu",
        "softmax",
        "affine",
    ],
    *["also_an_output", "side_by_side", "permute"],
]


def test_random_runs_of_moves_keep_their_results():
    changed = 0
    for seed in range(300):
        graph, inputs = Mover(seed, (2, 6, 6, 16)).grow(LAYERS, 12).finish()
        graph = drop_dead_nodes(graph)
        expected, joined = results(graph, inputs), join_moves(graph)
        changed += joined is not graph
        assert relative_error(results(joined, inputs), expected) < 1e-9, seed
        assert relative_error(results(optimize(graph, DataType.F32), inputs), expected) < 1e-4, seed
    assert changed > 150
