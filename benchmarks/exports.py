"""`python -m benchmarks.exports FOLDER`: the `imported` suite's architectures, as ONNX files."""

from pathlib import Path

import click
import timm
import torch
import torchvision

from benchmarks.architectures import calibrate

_TIMM = {
    "convnext_tiny": 224,
    "densenet121": 224,
    "efficientnet_b0": 224,
    "inception_v3": 299,
    "mobilenetv3_large_100": 224,
    "vit_small_patch16_224": 224,
}
_TORCHVISION = {"lraspp_mobilenet_v3_large": 320, "shufflenet_v2_x1_0": 224, "squeezenet1_1": 224}


def _export(network: torch.nn.Module, size: int, path: Path) -> None:
    calibrate(network, size)
    image = torch.zeros(1, 3, size, size)
    torch.onnx.export(network.eval(), (image,), path, opset_version=17, dynamo=False)


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(0)
    for name, size in _TIMM.items():
        _export(timm.create_model(name), size, folder / f"{name}.onnx")
    for name, size in _TORCHVISION.items():
        options = {"weights_backbone": None} if name.startswith("lraspp") else {}
        _export(torchvision.models.get_model(name, **options), size, folder / f"{name}.onnx")


if __name__ == "__main__":
    main()
