"""A layered OpenCL compute library for neural networks."""

from importlib import import_module
from typing import TYPE_CHECKING

from weftcl.core.errors import ConfigurationError, DeviceError, ModelError, WeftError
from weftcl.graph.model import Model
from weftcl.loading import load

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
    from weftcl.registration import register_operator
else:
    # Imported on first use, so that loading and running a model does not wait for them.
    _HOMES = {"Classifier": "classification.classifier", "register_operator": "registration"}

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
