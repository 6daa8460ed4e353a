"""What NVIDIA's OpenCL compiler cannot do by itself."""

import re

import pyopencl as cl

from weftcl.core.errors import DeviceError

THREADS = 4
"""The programs to compile at once. Much of the driver's work is serial, so the gain is small."""
_HOPPER_MARK = "//sm_90a "
_PHASES_MARK = b"// The phases."


def is_its_device(device: cl.Device) -> bool:
    return "cl_nv_compiler_options" in device.extensions


def with_hopper_instructions(program: cl.Program, text: str, phases: str) -> bytes | None:
    """NVIDIA's binary, which is PTX text, with the instructions that ptx.h hid, if it has any.

    The persistent kernel also gets its `phases`.
    """
    if _HOPPER_MARK not in text or not is_its_device(program.devices[0]):
        return None
    ptx, mark = program.binaries[0], _HOPPER_MARK.encode()
    if mark not in ptx and not phases:
        return None
    if phases and _PHASES_MARK not in ptx:
        raise DeviceError("the compiler left no place for the persistent kernel's phases")
    ptx = ptx.replace(_PHASES_MARK, phases.encode())
    return re.sub(rb"\.target sm_90\b", b".target sm_90a", ptx).replace(mark, b"")


def renumbered(log: str, text: str) -> str:
    """NVIDIA's log ignores the #line before a user's source, so its effect is made here."""
    if not (mark := re.search(r'^#line 1 "(\w+)"$', text, re.MULTILINE)):
        return log
    before = text.count("\n", 0, mark.end()) + 1

    def place(match: re.Match[str]) -> str:
        return f"{mark[1]}:{line}" if (line := int(match[1]) - before) > 0 else match[0]

    return re.sub(r"<kernel>:(\d+)", place, log)
