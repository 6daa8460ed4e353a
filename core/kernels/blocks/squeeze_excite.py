"""Squeeze-and-excite in two kernels, whose work-groups each take a slice of an image's channels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from weftcl.core import configs
from weftcl.core.activation_info import Activations, activation_chain
from weftcl.core.addressing import planes_of, rows_aligned
from weftcl.core.data_types import DataType
from weftcl.core.device_info import DeviceInfo
from weftcl.core.kernel import Kernel
from weftcl.core.kernels.defines import activated, vector_defines
from weftcl.core.launch import Argument, Define
from weftcl.core.symbolic import traced
from weftcl.core.tensor_info import TensorInfo
from weftcl.core.window import Window, ceil_div, power_of_two

_LEAST_UNITS = 32


def squeeze_excite_config(device: DeviceInfo, src: TensorInfo, units: int) -> dict[str, Any]:
    return configs.choose(device, "squeeze_excite", type=src.data_type.name, units=units)


@dataclass(frozen=True)
class ChannelSlices:
    """How both kernels share out the images: the Python half of channel_slices.h."""

    batch: int
    pixels: int
    channels: int
    units: int
    """Of the hidden layer."""
    vector: int
    lanes: int
    team: int
    span: int
    """The pixels of a part."""

    @classmethod
    def choose(cls, device: DeviceInfo, src: TensorInfo, units: int) -> "ChannelSlices | None":
        """None if the kernels do not take such an image on this device."""
        config = squeeze_excite_config(device, src, units)
        batch, height, width, channels = src.shape
        vector, team, lanes = config["vector"], config["team"], config["lanes"]
        if src.data_type not in (DataType.F16, DataType.F32) or channels % vector:
            return None
        if not (height and width and channels and units):
            return None
        while team > device.work_group_limit:
            team //= 2
        if 0 < channels // vector % lanes <= lanes // 2 and channels // vector < 4 * lanes:
            lanes //= 2  # Or much of the work-groups' width would be idle.
        lanes = min(lanes, team)
        local_floats = (team + lanes) * vector + max(team, power_of_two(units), _LEAST_UNITS)
        if 4 * local_floats > device.local_memory_bytes:
            return None
        pixels, groups = height * width, batch * ceil_div(channels, lanes * vector)
        wanted = config["groups_per_unit"] * device.compute_units
        loads = config["least_loads"], config["most_loads"]
        span = _span(pixels, groups, wanted, config["most_parts"], team // lanes, *loads)
        return cls(batch, pixels, channels, units, vector, lanes, team, span)

    @property
    def slices(self) -> int:
        return ceil_div(self.channels, self.lanes * self.vector)

    @property
    def parts(self) -> int:
        return ceil_div(self.pixels, self.span)

    @property
    def sizes(self) -> tuple[int, int, int, int]:
        return self.channels, self.units, self.pixels, self.span


@traced
def _span(
    pixels: int, groups: int, wanted: int, most_parts: int, rows: int, least: int, most: int
) -> int:
    """Each part makes `groups` work-groups, whose work-items load `least` to `most` vectors."""
    parts = min(ceil_div(wanted, max(groups, 1)), most_parts)
    return rows * min(max(ceil_div(pixels, parts * rows), least), most)


class _SlicesKernel(Kernel):
    def __init__(
        self,
        device: DeviceInfo,
        cut: ChannelSlices,
        inputs: Sequence[TensorInfo | None],
        output: TensorInfo,
    ) -> None:
        self._cut, self._team = cut, cut.team
        window = Window.over((cut.slices, 1), (cut.parts, 1), (cut.batch, 1))
        super().__init__(device, window, inputs, output)
        self.flops = cut.batch * cut.channels * (cut.pixels + 2 * cut.units)

    @property
    def team(self) -> int:
        return self._team

    def limit_work_group(self, limit: int) -> None:
        while self._team > max(limit, self._cut.lanes):
            self._team //= 2
        super().limit_work_group(limit)

    def _slice_defines(
        self, images: Sequence[TensorInfo], *others: TensorInfo
    ) -> dict[str, Define]:
        width = self._cut.vector
        return {
            **vector_defines(images[0].data_type, width),
            "TEAM": self._team,
            "LANES": self._cut.lanes,
            "ALIGNED": all(rows_aligned(info, width) for info in (*images, *others)),
            "CROSSES_PLANES": any(info.cross_plane_padding > 0 for info in images),
        }


class SqueezeKernel(_SlicesKernel):
    """Its output is what each work-group adds to each hidden unit."""

    entry = "squeeze"

    def __init__(
        self, device: DeviceInfo, cut: ChannelSlices, src: TensorInfo, weights: TensorInfo
    ) -> None:
        partials = TensorInfo((cut.batch, cut.parts * cut.slices, cut.units), DataType.F32)
        partials.lock_padding()
        super().__init__(device, cut, [src, weights], partials)

    def defines(self) -> dict[str, Define]:
        src, weights = self.inputs
        return self._slice_defines([src], weights)

    def arguments(self) -> list[Argument]:
        (src, weights), cut = self.inputs, self._cut
        given: list[Argument] = [src, planes_of(src), weights, planes_of(weights)]
        return [*given, self.output, cut.sizes, cut.slices, cut.parts]


class ExciteKernel(_SlicesKernel):
    """`weights` are one panel of all channels. `biases` are the two layers', and `activations`
    are theirs and then the result's."""

    entry = "excite"

    def __init__(
        self,
        device: DeviceInfo,
        cut: ChannelSlices,
        src: TensorInfo,
        partials: TensorInfo,
        weights: TensorInfo,
        dst: TensorInfo,
        *,
        biases: tuple[TensorInfo | None, TensorInfo | None],
        activations: tuple[Activations, Activations, Activations],
        residual: TensorInfo | None,
    ) -> None:
        self._biases, self._residual = biases, residual
        self._activations = tuple(map(activation_chain, activations))
        super().__init__(device, cut, [src, partials, weights, *biases, residual], dst)

    def defines(self) -> dict[str, Define]:
        src, _, weights, *_ = self.inputs
        chains = zip(("HIDDEN_", "GATE_", ""), self._activations, strict=True)
        return {
            **self._slice_defines([src, self.output, self._residual or src], weights),
            **{
                f"{prefix}ACTIVATION(x)": f"({activated('x', chain, src.data_type)})"
                for prefix, chain in chains
            },
            "MOST_UNITS": max(power_of_two(self._cut.units), _LEAST_UNITS),
            "HAS_HIDDEN_BIASES": self._biases[0] is not None,
            "HAS_GATE_BIASES": self._biases[1] is not None,
            "HAS_RESIDUAL": self._residual is not None,
        }

    def arguments(self) -> list[Argument]:
        (src, partials, weights, *others), cut = self.inputs, self._cut
        given: list[Argument] = [
            src,
            planes_of(src),
            partials,
            weights,
            planes_of(weights),
            *others,
        ]
        given += [planes_of(self._residual)] if self._residual else []
        offsets = tuple(info.offset if info else 0 for info in self._biases)
        result: list[Argument] = [self.output, planes_of(self.output)]
        return [*given, *result, cut.sizes, cut.parts * cut.slices, offsets]
