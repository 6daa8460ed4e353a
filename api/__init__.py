"""A layered OpenCL compute library for neural networks."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = [
    "Classifier",
    "ConfigurationError",
    "DeviceError",
    "Model",
    "ModelError",
    "WeftError",
    "load",
    "register_operator",
]

if TYPE_CHECKING:
    from weftcl.classification.classifier import Classifier
    from weftcl.core.errors import ConfigurationError, DeviceError, ModelError, WeftError
    from weftcl.graph.model import Model
    from weftcl.loading import load
    from weftcl.registration import register_operator
else:
    # Imported on first use: running a model does not wait for the rest, and the command line is
    # in charge of Ctrl-C before anything slow is imported.
    _HOMES = {
        **dict.fromkeys(__all__, "core.errors"),
        "Classifier": "classification.classifier",
        "Model": "loading",
        "load": "loading",
        "register_operator": "registration",
    }

    def __getattr__(name: str) -> object:
        if name in ("core", "graph", "runtime"):
            return import_module(f"{__name__}.{name}")
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return globals().setdefault(
            name, getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
        )

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
