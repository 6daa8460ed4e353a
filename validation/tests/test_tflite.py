"""Small TFLite files, written here, against LiteRT."""

import math
from dataclasses import dataclass, field

import flatbuffers
import numpy as np
import pytest
from PIL import Image

import weftcl
from weftcl.graph.importers.tflite.translation import TRANSLATORS
from weftcl.validation.interpreter import interpret

litert = pytest.importorskip("ai_edge_litert.interpreter")
schema = pytest.importorskip("ai_edge_litert.schema_py_generated")

IMAGE = (2, 7, 6, 4)
SAME, VALID = schema.Padding.SAME, schema.Padding.VALID
FUSED = schema.ActivationFunctionType


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def ints(*values):
    return np.array(values, np.int32)


@dataclass(eq=False)
class Tensor:
    """An input that is given `values`, a constant, or the result of an operator."""

    values: np.ndarray
    scales: tuple = ()
    zero_point: int = 0
    constant: bool = False
    signature: tuple | None = None
    producer: "Operator | None" = None


@dataclass(eq=False)
class Operator:
    kind: str
    inputs: tuple
    options: object
    outputs: list = field(default_factory=list)


def op(kind, *inputs, options=None, dtype=np.float32, scales=(), zero_point=0, count=1, **fields):
    """The results of one operator. Plain arrays are constants; LiteRT works out the shapes."""
    table = options and getattr(schema, f"{options}OptionsT")()
    for name, value in fields.items():
        assert hasattr(table, name)
        setattr(table, name, value)
    tensors = tuple(
        t if t is None or isinstance(t, Tensor) else Tensor(t, constant=True) for t in inputs
    )
    operator = Operator(kind, tensors, table)
    operator.outputs = [
        Tensor(np.zeros((), dtype), scales, zero_point, producer=operator) for _ in range(count)
    ]
    return operator.outputs[0] if count == 1 else operator.outputs


class Flatbuffer:
    def __init__(self, outputs):
        self.model, self.graph, self.indices = schema.ModelT(), schema.SubGraphT(), {None: -1}
        self.model.version, self.model.subgraphs = 3, [self.graph]
        self.model.buffers, self.model.operatorCodes = [schema.BufferT()], []
        self.graph.tensors, self.graph.operators, self.graph.inputs = [], [], []
        self.inputs = []
        self.graph.outputs = list(
            map(self.index, outputs if isinstance(outputs, list) else [outputs])
        )

    def index(self, tensor):
        if tensor not in self.indices:
            if tensor.producer:
                self.add_operator(tensor.producer)
            else:
                self.add_tensor(tensor)
        return self.indices[tensor]

    def add_tensor(self, tensor):
        self.indices[tensor] = index = len(self.graph.tensors)
        stored, values = schema.TensorT(), np.asarray(tensor.values)
        stored.name, stored.shape, stored.shapeSignature = (
            f"t{index}",
            values.shape,
            tensor.signature,
        )
        stored.type = getattr(schema.TensorType, values.dtype.name.upper())
        if len(tensor.scales):
            stored.quantization = schema.QuantizationParametersT()
            stored.quantization.scale = list(tensor.scales)
            stored.quantization.zeroPoint = [tensor.zero_point] * len(tensor.scales)
        if tensor.constant:
            stored.buffer = len(self.model.buffers)
            self.model.buffers.append(schema.BufferT(data=list(values.tobytes())))
        elif not tensor.producer:
            self.graph.inputs.append(index)
            self.inputs.append(values)
        self.graph.tensors.append(stored)
        return index

    def add_operator(self, operator):
        stored, number = schema.OperatorT(), getattr(schema.BuiltinOperator, operator.kind)
        stored.inputs = list(map(self.index, operator.inputs))
        stored.outputs = list(map(self.add_tensor, operator.outputs))
        stored.opcodeIndex, stored.builtinOptions = len(self.model.operatorCodes), operator.options
        if operator.options:
            stored.builtinOptionsType = getattr(
                schema.BuiltinOptions, type(operator.options).__name__[:-1]
            )
        version = 2 if operator.kind == "BROADCAST_TO" else 1  # LiteRT has no other.
        code = schema.OperatorCodeT(min(number, 127), version=version, builtinCode=number)
        self.model.operatorCodes.append(code)
        self.graph.operators.append(stored)

    def save(self, path):
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), b"TFL3")
        path.write_bytes(builder.Output())
        return path


def run_litert(path, inputs):
    kernels = litert.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    interpreter = litert.Interpreter(str(path), experimental_op_resolver_type=kernels)
    indices = [entry["index"] for entry in interpreter.get_input_details()]
    for index, array in zip(indices, inputs, strict=True):
        interpreter.resize_tensor_input(index, array.shape)
    interpreter.allocate_tensors()
    for index, array in zip(indices, inputs, strict=True):
        interpreter.set_tensor(index, array)
    interpreter.invoke()
    return [interpreter.get_tensor(entry["index"]) for entry in interpreter.get_output_details()]


def assert_agrees(path, inputs, *, on_device=True, tolerance=1e-5):
    model = weftcl.load(path)
    named = dict(zip(model.inputs, inputs, strict=True))
    if on_device:
        results = model.run(named).values()
    else:
        graph = model.graph({name: array.shape for name, array in named.items()})
        values = interpret(graph, named)
        results = [
            values[name].astype(graph.infos[name].data_type.numpy)
            for name in graph.outputs.values()
        ]
    for result, expected in zip(results, run_litert(path, inputs), strict=True):
        assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
        np.testing.assert_allclose(result.astype(float), expected, rtol=1e-5, atol=tolerance)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.tflite"


X, Y = Tensor(normal(*IMAGE) * 3), Tensor(normal(6, 1, seed=1))
POSITIVE, MASK = Tensor(np.abs(X.values) + 0.1), Tensor(X.values > 0)
FILTERS, BIASES, PADS = (
    normal(6, 3, 2, 4, seed=2),
    normal(6, seed=3),
    ints([0, 0], [2, 1], [0, 3], [1, 0]),
)
WINDOW = {"strideH": 2, "strideW": 3}


def convolution(x=X, filters=FILTERS, biases=BIASES, **options):
    return op("CONV_2D", x, filters, biases, options="Conv2D", **WINDOW | options)


def strided_slice(x, begin, end, step, **masks):
    return op(
        "STRIDED_SLICE", x, ints(*begin), ints(*end), ints(*step), options="StridedSlice", **masks
    )


def flattened_by_its_shape(x):
    shape = op("SHAPE", x, options="Shape", outType=schema.TensorType.INT32, dtype=np.int32)
    extents = op("UNPACK", shape, options="Unpack", num=4, count=4, dtype=np.int32)
    pixels = op("MUL", extents[1], extents[2], options="Mul", dtype=np.int32)
    packed = op(
        "PACK", extents[0], pixels, extents[3], options="Pack", valuesCount=3, dtype=np.int32
    )
    return op("RESHAPE", x, packed)


UNARY = "ABS CEIL ELU EXP FLOOR HARD_SWISH LOGISTIC LOG_SOFTMAX NEG SQUARE TANH"
CASES = [
    *(op(kind, X) for kind in UNARY.split()),
    *(op(kind, X) for kind in ("RELU", "RELU6", "RELU_0_TO_1", "RELU_N1_TO_1")),
    *(op(kind, POSITIVE) for kind in ("LOG", "RSQRT", "SQRT")),
    *(op("GELU", X, options="Gelu", approximate=flag) for flag in (False, True)),
    op("LEAKY_RELU", X, options="LeakyRelu", alpha=0.3),
    op("SOFTMAX", X, options="Softmax", beta=0.5),
    op("L2_NORMALIZATION", X, options="L2Norm"),
    op(
        "LOCAL_RESPONSE_NORMALIZATION",
        X,
        options="LocalResponseNormalization",
        radius=1,
        bias=2,
        alpha=0.3,
        beta=0.6,
    ),
    *(
        op(kind.upper(), X, Y, options=kind, fusedActivationFunction=FUSED.RELU6)
        for kind in ("Add", "Sub", "Mul", "Div")
    ),
    *(op(kind, X, Y) for kind in ("MAXIMUM", "MINIMUM", "PRELU", "SQUARED_DIFFERENCE")),
    op("POW", POSITIVE, Y),
    op("ADD_N", X, POSITIVE, X),
    *(op(kind, X, X.values[0], dtype=bool) for kind in ("EQUAL", "GREATER", "LESS")),
    op("SELECT", Tensor(np.array([True, False])), X, POSITIVE),
    op("SELECT_V2", MASK, X, Y),
    op("CAST", X, dtype=np.int32),
    op("CAST", Tensor(np.arange(250, dtype=np.uint8))),
    *(
        op(kind, X, ints(-1, 1), options="Reducer")
        for kind in ("MEAN", "REDUCE_MAX", "REDUCE_MIN", "SUM")
    ),
    *(op("MEAN", X, ints(1, 2), options="Reducer", keepDims=flag) for flag in (False, True)),
    op(
        "ARG_MAX", X, ints(-1), options="ArgMax", outputType=schema.TensorType.INT64, dtype=np.int64
    ),
    op("ARG_MIN", X, ints(1), options="ArgMin", outputType=schema.TensorType.INT32, dtype=np.int32),
    convolution(padding=SAME, fusedActivationFunction=FUSED.RELU_N1_TO_1),
    convolution(padding=VALID, dilationHFactor=2),
    convolution(filters=FILTERS[..., :2], padding=SAME, dilationWFactor=3),
    op(
        "DEPTHWISE_CONV_2D",
        X,
        normal(1, 2, 3, 8),
        normal(8),
        options="DepthwiseConv2D",
        depthMultiplier=2,
        dilationHFactor=2,
        **WINDOW,
    ),
    *(
        op(
            "TRANSPOSE_CONV",
            ints(2, *size, 6),
            FILTERS,
            X,
            BIASES,
            options="TransposeConv",
            padding=padding,
            **WINDOW,
        )
        for padding, size in [
            (SAME, (14, 18)),
            (SAME, (13, 16)),
            (VALID, (15, 17)),
            (VALID, (16, 19)),
        ]
    ),
    *(
        op(kind, X, options="Pool2D", filterHeight=3, filterWidth=4, **WINDOW)
        for kind in ("AVERAGE_POOL_2D", "MAX_POOL_2D")
    ),
    op("FULLY_CONNECTED", X, normal(6, 24), BIASES, options="FullyConnected"),
    op("FULLY_CONNECTED", X, normal(6, 4), None, options="FullyConnected", keepNumDims=True),
    op("BATCH_MATMUL", X, POSITIVE, options="BatchMatMul", adjY=True),
    op("BATCH_MATMUL", X, Y, options="BatchMatMul", adjX=True),
    op("BROADCAST_TO", Y, ints(3, 6, 2)),
    op("CONCATENATION", X, POSITIVE, options="Concatenation", axis=-2),
    op("DEPTH_TO_SPACE", Tensor(normal(1, 2, 3, 8)), options="DepthToSpace", blockSize=2),
    op("SPACE_TO_DEPTH", Tensor(normal(1, 4, 6, 3)), options="SpaceToDepth", blockSize=2),
    op("EXPAND_DIMS", X, ints(-2)),
    op("FILL", ints(2, 3), Tensor(np.array(1.5, np.float32))),
    op("GATHER", X, Tensor(ints([3, 0], [5, 5])), options="Gather", axis=1),
    op("GATHER", X, op("RANGE", *ints(4, 0, -2), dtype=np.int32), options="Gather", axis=2),
    op("PAD", X, PADS),
    op("PADV2", X, PADS, np.float32(-2)),
    *(op("MIRROR_PAD", X, PADS, options="MirrorPad", mode=mode) for mode in (0, 1)),
    op("PACK", X, POSITIVE, options="Pack", valuesCount=2, axis=-2),
    op("UNPACK", X, options="Unpack", num=4, axis=-1, count=4),
    op("RESHAPE", X, ints(4, -1)),
    op("RESHAPE", X, options="Reshape", newShape=[-1, 8]),
    flattened_by_its_shape(X),
    *(
        op(kind, X, ints(*size), options=options, **sampling)
        for kind, options in [
            ("RESIZE_BILINEAR", "ResizeBilinear"),
            ("RESIZE_NEAREST_NEIGHBOR", "ResizeNearestNeighbor"),
        ]
        for sampling in ({}, {"alignCorners": True}, {"halfPixelCenters": True})
        for size in [(13, 3), (4, 12)]
    ),
    op("SLICE", X, ints(1, 2, 0, 1), ints(1, -1, 4, 2)),
    op("SPLIT", np.int32(2), X, options="Split", numSplits=3, count=3),
    op("SPLIT_V", X, ints(2, -1, 1), np.int32(1), options="SplitV", numSplits=3, count=3),
    op("SQUEEZE", Y, options="Squeeze"),
    op("SQUEEZE", Tensor(normal(1, 3, 1)), options="Squeeze", squeezeDims=[-1]),
    strided_slice(
        X, (1, 5, -1, 0), (0, 0, 0, 3), (1, -2, 1, 2), beginMask=1, endMask=1, shrinkAxisMask=4
    ),
    strided_slice(X, (0, 0, 1), (0, 0, 3), (1, 1, 1), newAxisMask=1, ellipsisMask=2),
    op("TILE", X, ints(1, 2, 1, 3)),
    op("TRANSPOSE", X, ints(3, 0, 2, 1)),
    convolution(filters=op("DEQUANTIZE", FILTERS.astype(np.float16))),
    op(
        "DEQUANTIZE",
        op("QUANTIZE", Tensor(X.values.round()), dtype=np.int8, scales=[1 / 32], zero_point=-1),
    ),
]


def test_every_supported_operator_has_a_case():
    codes = {code.builtinCode for case in CASES for code in Flatbuffer(case).model.operatorCodes}
    assert codes == {getattr(schema.BuiltinOperator, kind) for kind in TRANSLATORS}


@pytest.mark.parametrize("case", CASES, ids=lambda case: np.ravel(case)[0].producer.kind)
def test_an_operator_is_imported_as_litert_computes_it(path, case):
    """In the reference interpreter: the kernels have their own suite, and each takes a compile."""
    file = Flatbuffer(case)
    assert_agrees(file.save(path), file.inputs, on_device=False)


def test_a_network_with_float16_weights_runs_on_the_device_at_any_batch(path):
    features = op("HARD_SWISH", convolution(filters=op("DEQUANTIZE", FILTERS.astype(np.float16))))
    gate = op("LOGISTIC", op("MEAN", features, ints(1, 2), options="Reducer", keepDims=True))
    gated = op("MUL", features, gate, options="Mul")
    larger = op("RESIZE_BILINEAR", gated, ints(*IMAGE[1:3]), options="ResizeBilinear")
    joined = op("CONCATENATION", larger, X, options="Concatenation", axis=3)
    Flatbuffer([flattened_by_its_shape(joined), gate]).save(path)
    for batch in (2, 3):
        assert_agrees(path, [normal(batch, *IMAGE[1:])], tolerance=1e-4)


@pytest.mark.parametrize(
    ("dtype", "middle", "scales"),
    [(np.uint8, 128, np.full(1, 0.02)), (np.int8, 0, np.linspace(0.01, 0.03, 6))],
)
def test_a_quantised_convolution_is_within_a_step_and_clamps_to_its_range(
    path, dtype, middle, scales
):
    def steps(*shape):
        return (np.random.default_rng(0).integers(-100, 100, shape) + middle).astype(dtype)

    x = Tensor(steps(*IMAGE), [0.01], middle + 3)
    filters = Tensor(steps(*FILTERS.shape), scales, middle, constant=True)
    biases = Tensor((BIASES * 3000).astype(np.int32), scales * 0.01, constant=True)
    rectified = convolution(x, filters, biases, dtype=dtype, scales=[0.02], zero_point=middle - 128)
    file = Flatbuffer([rectified, op("DEQUANTIZE", rectified)])
    stored, real = weftcl.load(file.save(path))(x.values)
    expected_stored, expected_real = run_litert(path, file.inputs)
    assert stored.dtype == dtype
    np.testing.assert_allclose(stored.astype(int), expected_stored, atol=1)
    np.testing.assert_allclose(real, expected_real, atol=0.02)


def test_a_reshape_follows_another_batch_but_not_another_image(path):
    model = weftcl.load(Flatbuffer(op("RESHAPE", X, ints(2, math.prod(IMAGE[1:])))).save(path))
    batch = normal(5, *IMAGE[1:])
    np.testing.assert_array_equal(model(batch), batch.reshape(5, -1))
    with pytest.raises(weftcl.ModelError, match="cannot run on"):
        model(normal(2, 14, 6, 4))


def test_an_open_image_size_is_taken_from_the_input(path):
    x = Tensor(normal(1, 1, 1, 4), signature=(1, -1, -1, 4))
    model = weftcl.load(Flatbuffer(convolution(x, padding=VALID)).save(path))
    assert [spec.shape for spec in model.inputs.values()] == [(1, None, None, 4)]
    assert_agrees(path, [normal(1, 9, 8, 4)], on_device=False)


def test_one_message_lists_every_unsupported_operator_and_option_with_its_node(path):
    outputs = [
        op("COS", op("RELU", op("SIN", X))),
        convolution(fusedActivationFunction=FUSED.SIGN_BIT),
        op("GATHER", X, ints([0], [1]), options="Gather", axis=1, batchDims=1),
        op("TILE", X, Tensor(ints(1, 1, 1, 1))),
    ]
    listed = "SIN at 't1'.*COS at 't3'.*CONV_2D at 't6'.*SIGN_BIT.*BatchDims.*TILE at.*constant"
    with pytest.raises(weftcl.ModelError, match=listed):
        weftcl.load(Flatbuffer(outputs).save(path))


def test_a_cycle_is_refused(path):
    file = Flatbuffer(op("RELU", op("RELU", X)))
    first, second = file.graph.operators
    first.inputs = second.outputs
    with pytest.raises(weftcl.ModelError, match="read before any operator writes it"):
        weftcl.load(file.save(path))


@pytest.mark.parametrize("share", [0, 0.01, 0.3, 0.9])
def test_a_truncated_file_is_refused(path, share):
    whole = Flatbuffer(convolution()).save(path).read_bytes()
    path.write_bytes(whole[: int(len(whole) * share)])
    with pytest.raises(weftcl.ModelError, match=path.name):
        weftcl.load(path)


def test_a_damaged_byte_gives_a_model_or_a_model_error(path):
    pooled = op(
        "MEAN",
        convolution(filters=FILTERS[:1, :1], biases=BIASES[:1]),
        ints(1, 2),
        options="Reducer",
    )
    whole, refused = Flatbuffer(pooled).save(path).read_bytes(), 0
    for place in range(len(whole)):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x85]) + whole[place + 1 :])
        try:
            weftcl.load(path)
        except weftcl.ModelError:
            refused += 1
    assert refused > len(whole) / 4


def test_deeplab_in_float_agrees_with_litert_on_97_percent_of_a_photos_pixels(test_data):
    path = test_data / "deeplabv3_mnv2_dm05_pascal_quant.tflite"
    photo = Image.open(test_data / "bird_segmentation.bmp").convert("RGB")
    image = np.asarray(photo.resize((513, 513), Image.Resampling.BILINEAR))[None]
    (expected,) = run_litert(path, [image])
    assert np.mean(weftcl.load(path, dtype="f32")(image) == expected) >= 0.97
