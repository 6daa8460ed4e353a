"""The options of resizing, and the source pixels and weights that follow from them."""

import math
from dataclasses import KW_ONLY, dataclass
from enum import Enum, auto

import numpy as np

from weftcl.core.arguments import member, real_number
from weftcl.core.data_types import Array
from weftcl.core.errors import ConfigurationError
from weftcl.core.symbolic import guarded, traced


class InterpolationPolicy(Enum):
    NEAREST = auto()
    LINEAR = auto()
    CUBIC = auto()
    AREA = auto()
    """The mean of the source under each output pixel, as OpenCV's INTER_AREA."""


class SamplingPolicy(Enum):
    """Where output pixel i lies in the source; the names are ONNX's."""

    HALF_PIXEL = auto()
    HALF_PIXEL_SYMMETRIC = auto()
    PYTORCH_HALF_PIXEL = auto()
    ASYMMETRIC = auto()
    ALIGN_CORNERS = auto()


class NearestRounding(Enum):
    ROUND_PREFER_FLOOR = auto()
    ROUND_PREFER_CEIL = auto()
    FLOOR = auto()
    CEIL = auto()


@dataclass(frozen=True)
class ScaleInfo:
    """How to resize. `scales` and `regions` have an entry for each resized axis."""

    interpolation: InterpolationPolicy = InterpolationPolicy.LINEAR
    sampling: SamplingPolicy = SamplingPolicy.HALF_PIXEL
    _: KW_ONLY
    rounding: NearestRounding = NearestRounding.ROUND_PREFER_FLOOR
    cubic_coefficient: float = -0.75
    antialias: bool = False
    """Whether to widen the filter when shrinking."""
    exclude_outside: bool = False
    """Whether taps outside the source lose their weight, or else repeat its edge."""
    scales: tuple[float, ...] | None = None
    """The magnification, where it is not the ratio of the extents."""
    regions: tuple[tuple[float, float], ...] | None = None
    """For ALIGN_CORNERS: where the first and last output lie, as fractions of the source."""

    def __post_init__(self) -> None:
        kinds: dict[str, type[Enum]] = {
            "interpolation": InterpolationPolicy,
            "sampling": SamplingPolicy,
            "rounding": NearestRounding,
        }
        for name, kind in kinds.items():
            object.__setattr__(self, name, member(name, getattr(self, name), kind))
        if not math.isfinite(real_number("cubic_coefficient", self.cubic_coefficient)):
            raise ConfigurationError("cubic_coefficient is infinite, but must be finite")
        if not np.isfinite(self.regions or ()).all():
            raise ConfigurationError(f"regions is {self.regions}, but each bound must be finite")
        if not all(0 < real_number("a scale", scale) < math.inf for scale in self.scales or ()):
            raise ConfigurationError(f"scales is {self.scales}, but each must be positive")
        if self.regions and self.sampling is not SamplingPolicy.ALIGN_CORNERS:
            raise ConfigurationError(f"regions need ALIGN_CORNERS, not {self.sampling.name}")


BILINEAR = ScaleInfo()


@dataclass(frozen=True)
class AxisScale:
    """The `index`-th resized axis, which goes from `extent` to `size` pixels."""

    info: ScaleInfo
    index: int
    extent: int
    size: int

    @property
    def scale(self) -> float:
        return self.info.scales[self.index] if self.info.scales else self.size / self.extent

    @property
    def radius(self) -> int:
        """The source pixels on each side that an output pixel blends."""
        if self.info.interpolation is InterpolationPolicy.AREA:
            return math.ceil((1 / self.scale + 1) / 2)
        reach = {InterpolationPolicy.LINEAR: 1, InterpolationPolicy.CUBIC: 2}
        return math.ceil(reach.get(self.info.interpolation, 0) / self._sharpness)

    @property
    def _sharpness(self) -> float:
        return min(self.scale, 1) if self.info.antialias else 1

    def coordinates(self) -> Array:
        """Where each output pixel lies in the source."""
        pixels, regions = np.arange(self.size, dtype=np.float64), self.info.regions
        centres = (pixels + 0.5) / self.scale - 0.5
        match self.info.sampling:
            case SamplingPolicy.ALIGN_CORNERS:
                start, end = regions[self.index] if regions else (0, 1)
                along = pixels / (self.size - 1) if self.size > 1 else pixels + bool(regions) / 2
                centres = (start + along * (end - start)) * (self.extent - 1)
            case SamplingPolicy.ASYMMETRIC:
                centres = pixels / self.scale
            case SamplingPolicy.HALF_PIXEL_SYMMETRIC:
                centres += (self.extent - self.size / self.scale) / 2
            case SamplingPolicy.PYTORCH_HALF_PIXEL if self.size == 1:
                centres = pixels
        # Rounding errors must not move a coordinate off a pixel, or off a tie between two.
        halves = np.rint(2 * centres) / 2
        return np.where(np.abs(centres - halves) < 1e-9, halves, centres)

    @traced
    def nearest(self) -> Array:
        """The source pixel of each output pixel."""
        at = self.coordinates()
        rounded = {
            NearestRounding.ROUND_PREFER_FLOOR: np.ceil(at - 0.5),
            NearestRounding.ROUND_PREFER_CEIL: np.floor(at + 0.5),
            NearestRounding.FLOOR: np.floor(at),
            NearestRounding.CEIL: np.ceil(at),
        }
        return self._inside(rounded[self.info.rounding])

    @traced
    def taps(self) -> tuple[Array, Array]:
        """The source pixels and their weights, each (size, taps)."""
        at = self.coordinates()[:, None]
        pixels = np.floor(at) + np.arange(1 - self.radius, self.radius + 1)
        weights = self._weights(np.abs(pixels - at))
        if self.info.exclude_outside:
            weights = np.where(pixels == self._inside(pixels), weights, 0)
        totals = weights.sum(axis=1, keepdims=True)
        return self._inside(pixels), weights / np.where(totals == 0, 1, totals)

    def _weights(self, distance: Array) -> Array:
        if self.info.interpolation is InterpolationPolicy.AREA:
            width = 1 / self.scale
            overlap = np.minimum((width + 1) / 2 - distance, min(width, 1))
            return np.where(overlap > 1e-9, overlap, 0)
        distance = distance * self._sharpness
        cubic = self.info.interpolation is InterpolationPolicy.CUBIC
        return self._cubic(distance) if cubic else np.maximum(1 - distance, 0)

    def _inside(self, pixels: Array) -> Array:
        return np.asarray(np.clip(pixels, 0, self.extent - 1), np.int32)

    def _cubic(self, d: Array) -> Array:
        a = self.info.cubic_coefficient
        near, far = (d - 1) * ((a + 2) * d * d - d - 1), a * (d - 1) * (d - 2) ** 2
        return np.where(d <= 1, near, np.where(d < 2, far, 0))


@guarded
def only_repeats(indices: Array, extent: int, count: int) -> bool:
    """Whether `indices` takes each of `extent` elements in turn, `count` times."""
    return np.array_equal(indices, np.arange(extent).repeat(count))
