"""Published architectures with seeded weights, as PyTorch modules and as ONNX files."""

import io
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import onnx
import torch
import transformers

from benchmarks.contest import random_array

# When a ViT is captured or compiled, transformers gives it a mask that hides nothing but costs
# PyTorch its quickest kernels. It makes none for an attention that is registered by another name.
_MASKLESS = "maskless"
transformers.AttentionInterface.register(_MASKLESS, transformers.AttentionInterface()["sdpa"])


@dataclass(frozen=True)
class Architecture:
    make: Callable[[], torch.nn.Module]
    shape: tuple[int, ...] = ()
    """Of one image or sound. A text has none."""

    def build(self) -> torch.nn.Module:
        torch.manual_seed(0)
        return self.make().eval()

    def example(self, batch: int, tokens: int) -> np.ndarray:
        """The last token of a text is padding."""
        if self.shape:
            return random_array((batch, *self.shape))
        ids = np.random.default_rng(0).integers(1, 30000, (batch, tokens))
        return ids * (np.arange(tokens) < tokens - 1)


def _encoder(kind: str, layers: int, width: int, heads: int) -> Architecture:
    def make() -> torch.nn.Module:
        config = getattr(transformers, f"{kind}Config")(
            num_hidden_layers=layers,
            hidden_size=width,
            intermediate_size=4 * width,
            num_attention_heads=heads,
            attn_implementation=_MASKLESS if kind == "ViT" else "sdpa",
        )
        return _Encoder(getattr(transformers, f"{kind}Model")(config, add_pooling_layer=False))

    return Architecture(make, (3, 224, 224) if kind == "ViT" else ())


def _whisper(layers: int, width: int, heads: int) -> Architecture:
    sizes = {"d_model": width, "encoder_ffn_dim": 4 * width}
    counts = {"encoder_layers": layers, "encoder_attention_heads": heads, "decoder_layers": 0}
    config = transformers.WhisperConfig(**sizes, **counts)
    return Architecture(lambda: _Encoder(transformers.WhisperModel(config).encoder), (80, 3000))


def _roberta() -> torch.nn.Module:
    sizes = {"hidden_size": 1024, "intermediate_size": 4096, "num_attention_heads": 16}
    config = transformers.RobertaConfig(**sizes, num_hidden_layers=24, attn_implementation="sdpa")
    return _Encoder(transformers.RobertaModel(config, add_pooling_layer=False))


def _timm(name: str, side: int, **options: object) -> Architecture:
    def make() -> torch.nn.Module:
        import timm

        network = timm.create_model(name, **options)
        # A residual branch starts at zero. At full size, rounding errors would grow with each.
        for module in network.modules():
            if isinstance(module, torch.nn.BatchNorm2d) and not module.weight.any():
                torch.nn.init.constant_(module.weight, 0.2)
        calibrate(network, side)
        return network

    return Architecture(make, (3, side, side))


def calibrate(network: torch.nn.Module, side: int) -> None:
    """One pass in training mode gives batch normalisation statistics that keep the signal alive."""
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
    with torch.no_grad():
        network.train()(torch.rand(4, 3, side, side) * 2 - 1)


ARCHITECTURES = {
    "MiniLM-L6": _encoder("Bert", 6, 384, 12),
    "BERT-base": _encoder("Bert", 12, 768, 12),
    "RoBERTa-large": Architecture(_roberta),
    "ViT-S/16": _encoder("ViT", 12, 384, 6),
    "ViT-B/16": _encoder("ViT", 12, 768, 12),
    "Whisper-tiny's encoder": _whisper(4, 384, 6),
    "Whisper-base's encoder": _whisper(6, 512, 8),
    "Swin-T": _timm("swin_tiny_patch4_window7_224", 224),
    "DINOv2-S/14": _timm("vit_small_patch14_dinov2", 336, img_size=336, init_values=0.1),
    "ConvNeXt-T": _timm("convnext_tiny", 224, ls_init_value=0.1),
    "DenseNet-121": _timm("densenet121", 224),
    "EfficientNet-B0": _timm("efficientnet_b0", 224),
    "EfficientNetV2-S": _timm("efficientnetv2_s", 288),
    "RegNetY-1.6GF": _timm("regnety_016", 224),
    "ResNeXt-50": _timm("resnext50_32x4d", 256),
}


class _Encoder(torch.nn.Module):
    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        if x.is_floating_point():
            return self.model(x)[0]
        mask = (x > 0)[:, None, None]
        return self.model(x, attention_mask=mask, token_type_ids=torch.zeros_like(x))[0]


def exported(network: torch.nn.Module, x: np.ndarray, open_length: bool = False) -> onnx.ModelProto:
    """For the shape of `x`, but with any batch, as tracing a large one is slow."""
    file, axes = io.BytesIO(), {0: "batch", 1: "tokens"} if open_length else {0: "batch"}
    options = {"opset_version": 17, "input_names": ["x"], "dynamic_axes": {"x": axes}}
    with torch.no_grad():
        torch.onnx.export(network, (torch.from_numpy(x[:2]),), file, dynamo=False, **options)
    return onnx.load_from_string(file.getvalue())


def label(name: str, batch: int, tokens: int) -> str:
    return f"{name}, batch {batch}" + (f", {tokens} tokens" if tokens else "")
