"""Rewriting a compiled NVIDIA kernel as a block of PTX that persistent_gpu.cl can run as a phase.

A phase takes its ids, arguments, local memory and barrier from the registers of run_phase in
tickets.h. A kernel that asks the hardware for anything else stays a launch.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from weftcl.core.window import round_up

_POINTER = re.compile(r"\.param \.u64 \.ptr \.global \.align \d+ (\w+)")
_INT = re.compile(r"\.param \.u32 (\w+)")
_VECTOR = re.compile(r"\.param \.align (\d+) \.b8 (\w+)\[(\d+)\]")
_LOCAL_ARRAY = re.compile(r"\.shared \.align (\d+) \.b8 ([\w$]+)\[(\d+)\];")
_ARGUMENT = re.compile(r"ld\.param(\S+ [^\[]+)\[(\w+)(?:\+(\d+))?\]")
_REPLACEMENTS = {
    r"%tid\.x": "%phase_item",
    r"%ntid\.x": "%phase_size",
    r"%ctaid\.x": "%phase_group",
    # The ids of a launch's first work-group and work-item.
    r"%envreg[03]\b": "0",
    r"\bbar\.sync 0;": "bar.sync %phase_barrier, %phase_size;",
    r"\bret;": "bra $phase_end;",
    # An earlier phase may have written what this one only reads.
    r"\.nc\b": "",
}
# What a phase may do before the earlier ones have ended: declarations, arguments and arithmetic.
_PROLOGUE = re.compile(
    r"(?:(?:\.reg |\.local |ld\.shared[^\[]*\[%phase_arguments"
    r"|(?:mov|cvt|add|sub|neg|mul|mad|div|rem|min|max|sh[lr]|and|or|xor|not|bf[ei]|se[tl]p)\.).*\n)*"
)
# See Await in tickets.h. Whole warps take each branch.
_AWAIT = """{ .reg .pred %phase_p; .reg .u32 %phase_count;
$phase_look: ld.acquire.cta.shared.u32 %phase_count, [%phase_seen];
setp.ge.u32 %phase_p, %phase_count, %phase_least; @%phase_p bra.uni $phase_start;
setp.ne.u32 %phase_p, %phase_warp, 0; @%phase_p bra.uni $phase_look;
$phase_poll: ld.acquire.gpu.global.u32 %phase_count, [%phase_done];
setp.lt.u32 %phase_p, %phase_count, %phase_least; @%phase_p bra.uni $phase_poll;
st.release.cta.shared.u32 [%phase_seen], %phase_count;
$phase_start: }
"""
_OWN_REGISTER = re.compile(r"%(?:p|r|rs|rd|f|fd)(?:\d+|<\d+>)|%SPL?|%phase_\w+")
# Other barriers, ways out and address spaces, and any name from outside the kernel.
_FOREIGN = re.compile(
    r"\b(?:call|exit|trap|barrier|cvta\.shared|bar\.(?!warp|sync %phase)\w+)\b"
    r"|\.(?:param|const|shared \.)"
    r"|(?:\[|\b(?:mov|cvta)\S+ %rd\d+, )(?!__local_depot)[A-Za-z_$]"
    r"|\bmov\.u32 %r\d+, %phase_array"
)


@dataclass(frozen=True)
class Phase:
    text: str
    offsets: tuple[int, ...]
    """Of each argument, in bytes from a boundary of 16."""
    local_bytes: int
    """Rounded up to the alignment of its arrays, so that several groups' can follow each other."""
    has_barriers: bool


def phase_of(program: str, entry: str) -> Phase | None:
    """None if the kernel `entry` in the PTX of `program` does anything that is not understood."""
    kernel = re.search(
        rf"^\.entry {entry}\((.*?)^\)[^{{]*^{{\n(.*?)^}}\s*(?=^\.|^\s*// \.globl|\0|\Z)",
        program,
        re.MULTILINE | re.DOTALL,
    )
    if not kernel or (offsets := _offsets(kernel[1])) is None:
        return None
    lines = (" ".join(line.partition("//")[0].split()) for line in kernel[2].splitlines())
    text, local_bytes = _in_given_memory("\n".join(filter(None, lines)))

    def from_table(load: re.Match[str]) -> str:
        if load[2] not in offsets:
            return load[0]
        return f"ld.shared{load[1]}[%phase_arguments+{offsets[load[2]] + int(load[3] or 0)}]"

    text = _ARGUMENT.sub(from_table, text)
    for pattern, replacement in _REPLACEMENTS.items():
        text = re.sub(pattern, replacement, text)
    if _FOREIGN.search(text) or "%" in _OWN_REGISTER.sub("", text) or entry in text:
        return None
    return Phase(text, tuple(offsets.values()), local_bytes, "%phase_barrier" in text)


def joined(phases: Sequence[Phase]) -> str:
    """What runs the one whose number is in %phase_kernel, once the earlier ones have ended."""
    labels = [f"$phase_{number}" for number in range(len(phases))]
    lines = [f"$phases: .branchtargets {', '.join(labels)};", "brx.idx.uni %phase_kernel, $phases;"]
    for label, phase in zip(labels, phases, strict=True):
        text = _PROLOGUE.sub(lambda prologue: prologue[0] + _AWAIT, phase.text, count=1)
        lines += [f"{label}: {{", text, "}", "bra $phase_end;"]
    return "\n".join([*lines, "$phase_end:"])


def _offsets(parameters: str) -> dict[str, int] | None:
    offsets, end = {}, 0
    for parameter in map(str.strip, parameters.split(",")):
        if vector := _VECTOR.fullmatch(parameter):
            alignment, name, size = min(int(vector[1]), 16), vector[2], int(vector[3])
        elif scalar := _POINTER.fullmatch(parameter) or _INT.fullmatch(parameter):
            name = scalar[1]
            alignment = size = 8 if scalar.re is _POINTER else 4
        else:
            return None
        offsets[name] = round_up(end, alignment)
        end = offsets[name] + size
    return offsets


def _in_given_memory(text: str) -> tuple[str, int]:
    """Each local array becomes a register with its address. Also returns the bytes of them all."""
    end, widest = 0, 16
    for number, array in enumerate(list(_LOCAL_ARRAY.finditer(text))):
        alignment, register = int(array[1]), f"%phase_array{number}"
        start = round_up(end, alignment)
        end, widest = start + int(array[3]), max(widest, alignment)
        address = f"cvt.u64.u32 {register}, %phase_memory; add.u64 {register}, {register}, {start};"
        text = text.replace(array[0], f".reg .u64 {register}; {address}")
        text = re.sub(rf"(?<![\w$]){re.escape(array[2])}(?![\w$])", register, text)
    return text, round_up(end, widest)
