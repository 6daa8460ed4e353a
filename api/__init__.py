"""A layered OpenCL compute library for neural networks."""

from weftcl.core.errors import ConfigurationError, DeviceError, ModelError, WeftError
from weftcl.graph.model import Model
from weftcl.loading import load

__all__ = ["ConfigurationError", "DeviceError", "Model", "ModelError", "WeftError", "load"]
