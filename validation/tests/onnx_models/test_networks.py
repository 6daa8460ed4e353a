"""Whole networks, exported by PyTorch or shipped with onnx, against ONNX Runtime."""

import importlib
import warnings
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
import transformers
from onnx import numpy_helper
from torch import nn

import weftcl

LIGHT = Path(onnx.__file__).parent / "backend" / "test" / "data" / "light"
exhaustive = pytest.mark.exhaustive


def assert_agrees_with_onnx_runtime(path, shapes):
    model, session = weftcl.load(path), onnxruntime.InferenceSession(path)
    (name,) = model.inputs
    rng = np.random.default_rng(0)
    for shape in shapes:
        results = []
        for brightness in (0, 0.5):
            image = {name: rng.standard_normal(shape, np.float32) + np.float32(brightness)}
            results.append(list(model.run(image).values()))
            for actual, expected in zip(results[-1], session.run(None, image), strict=True):
                assert actual.shape == expected.shape
                error = np.abs(actual - expected).max() / np.abs(expected).max()
                print(f"{shape}: off by {error:.1e} of the largest output")
                assert error <= 1e-4
        for first, second in zip(*results, strict=True):
            assert np.abs(first - second).max() > 1e-2 * np.abs(first).max()


class Outputs(nn.Module):
    """A network's tensors as a flat tuple."""

    def __init__(self, network):
        super().__init__()
        self.network = network

    def forward(self, image):
        result = self.network(image)
        if isinstance(result, dict):
            return result.get("logits", next(iter(result.values())))
        return result


def seeded(network, size):
    """Weights of unit gain, and batch normalisations that have seen data, keep a signal alive."""
    for parameter in network.parameters():
        if parameter.ndim > 1:
            nn.init.normal_(parameter, std=parameter[0].numel() ** -0.5)
    for module in network.modules():
        for name, parameter in module.named_parameters(recurse=False):
            if parameter.ndim == 1:
                nn.init.uniform_(parameter, *((-0.3, 0.5) if name == "bias" else (0.4, 0.8)))
    network.eval()
    for module in network.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.train().momentum = 1
    with torch.no_grad():
        network(torch.randn(8, 3, size, size))
    return network.eval()


def export(network, size, path, *, opset=17, any_size=False):
    """Opsets from 18 on come from PyTorch's newer exporter, which writes external data."""
    axes = {0: "batch", 2: "height", 3: "width"} if any_size else {0: "batch"}
    options = {"dynamic_shapes": (axes,)} if opset >= 18 else {"dynamic_axes": {"image": axes}}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            Outputs(network).eval(),
            (torch.randn(2, 3, size, size),),
            path,
            input_names=["image"],
            opset_version=opset,
            dynamo=opset >= 18,
            verbose=False,
            **options,
        )
    return str(path)


def assert_export_agrees(network, size, folder, *, opset=17):
    path = export(network, size, folder / "network.onnx", opset=opset)
    assert_agrees_with_onnx_runtime(path, [(batch, 3, size, size) for batch in (1, 3)])


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def from_transformers(name, **options):
    kind = getattr(transformers, name)
    return kind(kind.config_class(num_labels=21, **options))


SMALL_B0 = {"width_coefficient": 1.0, "depth_coefficient": 1.0, "hidden_dim": 1280}


@pytest.mark.parametrize(
    ("name", "options", "opset"),
    [
        pytest.param(
            "ConvNextForImageClassification",
            {"depths": [1, 1], "hidden_sizes": [24, 48], "num_stages": 2},
            13,
            id="small",
        ),
        *(
            pytest.param(*case, marks=exhaustive, id=case[0].partition("For")[0])
            for case in [
                ("ResNetForImageClassification", {}, 9),
                ("ConvNextV2ForImageClassification", {}, 20),
                ("EfficientNetForImageClassification", SMALL_B0, 13),
                ("MobileNetV2ForSemanticSegmentation", {"output_stride": 8}, 11),
                ("MobileViTForImageClassification", {}, 17),
                ("SegformerForSemanticSegmentation", {}, 17),
                ("SwinForImageClassification", {"image_size": 64, "window_size": 2}, 17),
            ]
        ),
    ],
)
def test_an_export_from_transformers_agrees(name, options, opset, tmp_path):
    assert_export_agrees(seeded(from_transformers(name, **options), 64), 64, tmp_path, opset=opset)


@exhaustive
@pytest.mark.parametrize(
    ("library", "name", "size", "opset"),
    [
        ("timm", "mobilenetv3_large_100", 96, 13),
        ("timm", "mobilenetv3_small_100", 96, 20),
        ("timm", "convnext_atto", 64, 17),
        ("timm", "densenet121", 64, 11),
        ("timm", "inception_v3", 139, 12),
        ("torchvision", "shufflenet_v2_x1_0", 96, 14),
    ],
)
def test_an_export_from_timm_or_torchvision_agrees(library, name, size, opset, tmp_path):
    module = importlib.import_module(library)
    network = module.create_model(name) if library == "timm" else module.models.get_model(name)
    assert_export_agrees(seeded(network, size), size, tmp_path, opset=opset)


@exhaustive
def test_a_detectors_backbone_and_heads_agree(tmp_path):
    class RetinaNet(nn.Module):
        def __init__(self):
            super().__init__()
            detection = importlib.import_module("torchvision").models.detection
            self.whole = detection.retinanet_resnet50_fpn_v2(weights_backbone=None, num_classes=5)

        def forward(self, image):
            return tuple(self.whole.head(list(self.whole.backbone(image).values())).values())

    assert_export_agrees(seeded(RetinaNet(), 128), 128, tmp_path)


@exhaustive
def test_the_trained_vision_transformer_agrees(tmp_path):
    network = transformers.ViTForImageClassification.from_pretrained("google/vit-base-patch16-224")
    assert_export_agrees(network, 224, tmp_path)


class UNet(nn.Module):
    """It enlarges once by a transposed convolution and once by interpolation."""

    def __init__(self):
        super().__init__()

        def stage(inputs, outputs):
            convolution = nn.Conv2d(inputs, outputs, 3, padding=1, padding_mode="reflect")
            return nn.Sequential(
                convolution, nn.InstanceNorm2d(outputs, affine=True), nn.PReLU(outputs)
            )

        self.down = nn.ModuleList([stage(3, 8), stage(8, 16), stage(16, 32)])
        self.enlarge = nn.ConvTranspose2d(32, 16, 2, stride=2)
        self.up = nn.ModuleList([stage(32, 16), stage(24, 12)])
        self.shuffle = nn.PixelShuffle(2)

    def forward(self, image):
        fine = self.down[0](image)
        middle = self.down[1](nn.functional.max_pool2d(fine, 2))
        coarse = self.down[2](nn.functional.max_pool2d(middle, 2))
        x = self.up[0](torch.cat([middle, self.enlarge(coarse)], 1))
        x = nn.functional.interpolate(x, size=fine.shape[2:], mode="bilinear")
        return self.shuffle(self.up[1](torch.cat([fine, x], 1)))


@pytest.mark.parametrize("opset", [11, pytest.param(20, marks=exhaustive)])
def test_a_u_net_agrees_at_any_batch_and_image_size(opset, tmp_path):
    path = export(seeded(UNet(), 32), 32, tmp_path / "unet.onnx", opset=opset, any_size=True)
    assert_agrees_with_onnx_runtime(path, [(1, 3, 32, 32), (3, 3, 20, 44)])


def with_seeded_weights(model):
    """The light networks fill their weights with one value, and have a batch of 1 baked in."""
    graph, rng = model.graph, np.random.default_rng(0)
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    nodes = [node for node in graph.node if node.op_type not in ("ConstantOfShape", "Softmax")]
    shapes = {
        n.output[0]: constants[n.input[0]] for n in graph.node if n.op_type == "ConstantOfShape"
    }
    shapes |= {name: array.shape for name, array in constants.items() if array.dtype.kind == "f"}
    roles = {name: (node.op_type, at) for node in nodes for at, name in enumerate(node.input)}
    roles |= {node.input[0]: roles[node.output[0]] for node in nodes if node.op_type == "Unsqueeze"}
    for name, shape in shapes.items():
        if roles.get(name) in (("BatchNormalization", 1), ("BatchNormalization", 4), ("Mul", 1)):
            values = rng.uniform(0.8, 1.2, shape)
        else:
            spread = (2 / np.prod(shape[1:])) ** 0.5 if len(shape) > 1 else 0.05
            values = spread * rng.standard_normal(shape, np.float32)
        constants[name] = values.astype(np.float32)
    for node in nodes:
        if node.op_type == "Reshape" and node.input[0] not in constants:
            constants[node.input[1]] = np.array([0, *constants[node.input[1]][1:]])
    (image,) = (value for value in graph.input if value.name not in constants)
    image.type.tensor_type.shape.dim[0].dim_param = "batch"
    logits = onnx.helper.make_tensor_value_info(nodes[-1].output[0], onnx.TensorProto.FLOAT, None)
    weights = [
        numpy_helper.from_array(constants[name], name) for name in roles if name in constants
    ]
    graph = onnx.helper.make_graph(nodes, graph.name, [image], [logits], weights)
    model = onnx.helper.make_model(graph, opset_imports=model.opset_import, ir_version=4)
    return onnx.shape_inference.infer_shapes(model)


@pytest.mark.parametrize(
    "name",
    [
        "squeezenet",
        *(
            pytest.param(name, marks=exhaustive)
            for name in (
                "bvlc_alexnet",
                "densenet121",
                "inception_v1",
                "inception_v2",
                "resnet50",
                "shufflenet",
                "vgg19",
                "zfnet512",
            )
        ),
    ],
)
def test_a_light_network_agrees_before_its_softmax(name, tmp_path):
    path = str(tmp_path / "light.onnx")
    onnx.save(with_seeded_weights(onnx.load(LIGHT / f"light_{name}.onnx")), path)
    assert_agrees_with_onnx_runtime(path, [(1, 3, 224, 224), (3, 3, 224, 224)])
