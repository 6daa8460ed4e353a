"""A layered OpenCL compute library for neural networks."""

from importlib import import_module
from threading import RLock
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

    # Threads that import different parts of one package at once may see it half-made.
    _importing = RLock()

    def __getattr__(name: str) -> object:
        with _importing:
            if name in ("core", "graph", "runtime"):
                return import_module(f"{__name__}.{name}")
            if name in _HOMES:
                home = import_module(f"{__name__}.{_HOMES[name]}")
                return globals().setdefault(name, getattr(home, name))
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
