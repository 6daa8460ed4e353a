"""The errors that weftcl raises, and the result of a validation."""

from dataclasses import dataclass


class WeftError(Exception):
    """The base of every error that weftcl raises on purpose."""


class ConfigurationError(WeftError):
    """Tensors or options that do not fit together."""


class ModelError(WeftError):
    """A model that cannot be read, built or run on the given inputs."""


class DeviceError(WeftError):
    """No usable OpenCL device, or a device that failed."""


@dataclass(frozen=True)
class Status:
    """True if a configuration is valid; otherwise `message` says why not."""

    message: str = ""

    def __bool__(self) -> bool:
        return not self.message
