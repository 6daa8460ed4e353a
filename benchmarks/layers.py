"""The shapes of single convolutions to time."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Layer:
    """A square filter over square images, padded by half its size."""

    side: int
    channels: int
    outputs: int
    filter: int = 1
    stride: int = 1
    groups: int = 1
    batch: int = 32

    def __str__(self) -> str:
        kind = f"{self.filter}x{self.filter}/{self.stride}{' depthwise' * (self.groups > 1)}"
        return f"{self.side}x{self.side}x{self.channels}->{self.outputs} {kind}"

    def arrays(self) -> list[np.ndarray]:
        """Seeded values for the input, the weights and the output, channels last."""
        rng, side = np.random.default_rng(0), -(-self.side // self.stride)
        shapes = (
            (self.batch, self.side, self.side, self.channels),
            (self.outputs, self.filter, self.filter, self.channels // self.groups),
            (self.batch, side, side, self.outputs),
        )
        return [rng.random(shape, np.float32) - 0.5 for shape in shapes]


def _resnet50() -> Iterator[Layer]:
    yield Layer(224, 3, 64, 7, 2)
    side, channels = 56, 64
    for width, stride in ((64, 1), (128, 2), (256, 2), (512, 2)):
        yield Layer(side, channels, width)
        yield Layer(side, width, width, 3, stride)
        yield Layer(side, channels, 4 * width, 1, stride)
        side, channels = side // stride, 4 * width
        yield Layer(side, width, channels)
        yield Layer(side, channels, width)
        yield Layer(side, width, width, 3)


def _mobilenet_v1() -> Iterator[Layer]:
    yield Layer(224, 3, 32, 3, 2)
    side, channels = 112, 32
    for index, outputs in enumerate((64, 128, 128, 256, 256, 512, 512, 1024, 1024)):
        stride = 1 + index % 2
        yield Layer(side, channels, channels, 3, stride, groups=channels)
        side //= stride
        yield Layer(side, channels, outputs)
        channels = outputs


SUITES = {
    "networks": list(dict.fromkeys((*_resnet50(), *_mobilenet_v1()))),
    "filters": [Layer(56, 64, 64, size, batch=8) for size in (3, 5, 7, 9, 13)],
}
