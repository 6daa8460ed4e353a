"""Functions of one value, alone or chained into another kernel's epilogue."""

import math
from dataclasses import KW_ONLY, dataclass
from enum import Enum, auto

from weftcl.core.arguments import instance, member, real_number
from weftcl.core.errors import ConfigurationError


class ActivationFunction(Enum):
    """Each is `act_<name>` in activations.h."""

    IDENTITY = auto()
    RELU = auto()
    CLAMP = auto()
    LEAKY_RELU = auto()
    LINEAR = auto()
    SIGMOID = auto()
    HARD_SIGMOID = auto()
    SWISH = auto()
    HARD_SWISH = auto()
    TANH = auto()
    ELU = auto()
    GELU = auto()
    SOFTPLUS = auto()
    GELU_TANH = auto()
    ERF = auto()
    EXP = auto()
    LOG = auto()
    SQRT = auto()
    RSQRT = auto()
    RECIPROCAL = auto()
    SQUARE = auto()
    ABS = auto()
    NEG = auto()
    FLOOR = auto()
    CEIL = auto()


# The parameters that a function takes, in the order of its OpenCL form, with their defaults.
_PARAMETERS: dict[ActivationFunction, dict[str, float]] = {
    ActivationFunction.CLAMP: {"lower": -math.inf, "upper": math.inf},
    ActivationFunction.LEAKY_RELU: {"alpha": 0.01},
    ActivationFunction.LINEAR: {"alpha": 1.0, "beta": 0.0},
    ActivationFunction.HARD_SIGMOID: {"alpha": 0.2, "beta": 0.5},
    ActivationFunction.ELU: {"alpha": 1.0},
}


@dataclass(frozen=True)
class ActivationLayerInfo:
    """A function and its parameters. ReLU6 is CLAMP with `lower=0, upper=6`."""

    function: ActivationFunction
    _: KW_ONLY
    lower: float | None = None
    upper: float | None = None
    alpha: float | None = None
    beta: float | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "function", member("function", self.function, ActivationFunction))
        for name in ("lower", "upper", "alpha", "beta"):
            if getattr(self, name) is not None and name not in _PARAMETERS.get(self.function, {}):
                raise ConfigurationError(f"{self.function.name} takes no {name}: leave it out")
        parameters = self.parameters
        if parameters.get("lower", 0) > parameters.get("upper", 0):
            raise ConfigurationError(f"lower is {self.lower}, which is above upper, {self.upper}")

    @property
    def parameters(self) -> dict[str, float]:
        """The function's parameters, defaults filled in."""
        return {
            name: default if (given := getattr(self, name)) is None else real_number(name, given)
            for name, default in _PARAMETERS.get(self.function, {}).items()
        }


Activations = ActivationLayerInfo | tuple[ActivationLayerInfo, ...] | None
"""What `act_info` takes: nothing, one function, or several applied in order."""


def activation_chain(act_info: Activations) -> tuple[ActivationLayerInfo, ...]:
    if act_info is None:
        return ()
    chain = act_info if isinstance(act_info, tuple) else (act_info,)
    return tuple(instance("act_info", link, ActivationLayerInfo) for link in chain)
