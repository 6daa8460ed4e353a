"""OpenCL C sources: one kernel to a .cl file, shared pieces in headers."""

from functools import cache
from importlib import resources


@cache
def read_source(name: str) -> str:
    return resources.files(__name__).joinpath(name).read_text(encoding="utf-8")
