"""Choosing among the methods of a convolution, in any direction, and listing them."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from weftcl.core import configs
from weftcl.core.arguments import member, whole_number
from weftcl.core.device_info import DeviceInfo
from weftcl.core.errors import ConfigurationError
from weftcl.core.extents import typical
from weftcl.core.layer_info import ConvolutionMethod
from weftcl.core.shapes import SlidingWindow
from weftcl.core.symbolic import as_int, traced
from weftcl.core.tensor_info import TensorInfo
from weftcl.runtime.functions.chain import Chain
from weftcl.runtime.functions.function import Function

AddMethod = Callable[[Chain, ConvolutionMethod], None]


class MethodInfo(NamedTuple):
    method: ConvolutionMethod
    workspace_bytes: int


class ConvolutionFunction(Function):
    """A function with several methods, of which `configure` takes the one given or the best."""

    method: ConvolutionMethod
    """The one that `configure` took."""
    _ranking: Sequence[ConvolutionMethod]

    @classmethod
    def methods(cls, *args: Any, **options: Any) -> list[MethodInfo]:
        """Each method that `validate` would accept with these arguments, the default first."""
        forced = options.pop("method", None)
        accepted = []
        for method in ConvolutionMethod if forced is None else [forced]:
            with suppress(ConfigurationError):
                accepted.append(cls._planned(*args, **options, method=method))
        accepted.sort(key=lambda function: function._ranking.index(function.method))
        return [MethodInfo(function.method, function.workspace_bytes) for function in accepted]

    @property
    def workspace_bytes(self) -> int:
        """The memory that holds values only during a run."""
        return sum(tensor.info.total_bytes for tensor in self.chain.workspace)

    def _add_best(
        self,
        add: AddMethod,
        facts: dict[str, configs.Fact],
        method: ConvolutionMethod | None,
        workspace_limit: int | None,
    ) -> None:
        """`add` raises `ConfigurationError`, with the reason, for a method that does not apply."""
        if workspace_limit is not None:
            whole_number("workspace_limit", workspace_limit, minimum=0)
        device = self.chain.device
        per_unit = as_int(facts["flops"]) / device.compute_units
        pixels = typical(as_int(facts["pixels"]))
        typical_facts = {
            "pixels": pixels,
            "flops_per_unit": per_unit * pixels / max(1, as_int(facts["pixels"])),
        }
        config = configs.choose(
            device, "convolution", typical_facts, flops_per_unit=per_unit, **facts
        )
        names = (config["method"], *config["fallbacks"], *ConvolutionMethod)
        ranking = list(dict.fromkeys(member("method", name, ConvolutionMethod) for name in names))
        too_large: list[ConfigurationError] = []
        unsuited: list[ConfigurationError] = []
        for choice in ranking if method is None else [member("method", method, ConvolutionMethod)]:
            self._chain, refusals = self._new_chain(self.chain.arguments), unsuited
            try:
                add(self.chain, choice)
                refusals = too_large
                self._check_workspace(choice, workspace_limit)
            except ConfigurationError as refusal:
                refusals.append(refusal)
            else:
                self.method, self._ranking = choice, ranking
                return
        raise (too_large or unsuited)[0]

    def _check_workspace(self, method: ConvolutionMethod, limit: int | None) -> None:
        device = self.chain.device
        if limit is not None and self.workspace_bytes > limit:
            bound = f"workspace_limit is {limit:,}"
        elif any(t.info.total_bytes > device.max_buffer_bytes for t in self.chain.workspace):
            bound = f"{device.name} allows {device.max_buffer_bytes:,} in one buffer"
        else:
            return
        raise ConfigurationError(
            f"method {method.name} needs {self.workspace_bytes:,} bytes of workspace, but {bound}"
        )


def require(method: ConvolutionMethod, holds: bool, needed: str) -> None:
    if not holds:
        raise ConfigurationError(f"method {method.name} does not apply: it needs {needed}")


def convolution_facts(
    device: DeviceInfo,
    direction: str,
    dst: TensorInfo,
    geometry: SlidingWindow,
    outputs: int,
    groups: int,
) -> dict[str, configs.Fact]:
    """What the rules of the `convolution` section may ask about."""
    *pixels, _ = geometry.output_nhwc(outputs)
    return {
        "direction": direction,
        "type": device.multiplied_as(dst.data_type),
        "layout": dst.data_layout.name,
        "taps": geometry.taps,
        "stride": max(slide.stride for slide in geometry.slides),
        "channels": geometry.channels // groups,
        "outputs": outputs // groups,
        "groups": groups,
        "pixels": math.prod(pixels),
        "flops": 2 * math.prod(pixels) * outputs * geometry.taps * geometry.channels // groups,
        "side": traced(min)(pixels[-2:]),
    }
