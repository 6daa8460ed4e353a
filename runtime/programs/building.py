"""The calls of the driver's compiler, past PyOpenCL's own cache.

That cache fails on a folder that cannot be written, and waits a minute for a leftover lock.
"""

import os

import pyopencl as cl
from pyopencl._cl import _Program

from weftcl.core.errors import DeviceError
from weftcl.runtime.devices.discovery import OLDER_THAN_CPU, POCL
from weftcl.runtime.programs import nvidia, pocl
from weftcl.runtime.programs.invokers import keep_invokers_in_memory

BUILD_OPTIONS = "-cl-std=CL1.2 -w"


def build_options() -> str:
    return f"{BUILD_OPTIONS} {os.environ.get('PYOPENCL_BUILD_OPTIONS', '')}".strip()


def from_source(context: cl.Context, text: str, options: str, phases: str = "") -> cl.Program:
    device = context.devices[0]
    if device.platform.name == POCL:
        pocl.mend_cache()
    program = _built(context, text, options)
    if binary := nvidia.with_hopper_instructions(program, text, phases):
        return from_binary(context, binary)
    return program


def from_binary(context: cl.Context, binary: bytes) -> cl.Program:
    if context.devices[0].platform.name == POCL:
        pocl.mend_cache(binary)
    return _built(context, binary, "")


def _built(context: cl.Context, code: str | bytes, options: str) -> cl.Program:
    keep_invokers_in_memory()
    device, program = context.devices[0], None
    try:
        program = (
            _Program(context, code)
            if isinstance(code, str)
            else _Program(context, [device], [code])
        )
        program._build(options=options.encode(), devices=None)
    except cl.Error as error:
        log = str(program.get_build_info(device, cl.program_build_info.LOG)) if program else ""
        log = nvidia.renumbered(log, code) if isinstance(code, str) else log
        cure = f"; {OLDER_THAN_CPU}" if "unknown target CPU" in log else ""
        raise DeviceError(
            f"{device.name.strip()} could not compile the kernels{cure}: {error}",
            *log.splitlines(),
        ) from error
    return cl.Program(program)
