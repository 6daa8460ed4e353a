"""What each compiler's module provides."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from weftcl.core import DeviceInfo


@dataclass(frozen=True)
class Loop:
    instructions: int
    multiply_adds: int
    """Of single numbers: a packed instruction counts once for each of its products."""

    @property
    def cost(self) -> float:
        """The instructions that it spends on a multiply-add."""
        return self.instructions / self.multiply_adds


@dataclass(frozen=True, kw_only=True)
class Counts:
    """Of one compiled kernel."""

    instructions: int
    registers: int
    spills: bool
    """Whether it keeps any private value in memory."""
    hot_loop: Loop | None
    remark: str = ""
    """What else matters on this hardware, such as the SIMD width."""


@dataclass(frozen=True, kw_only=True)
class Compiler:
    title: str
    device: DeviceInfo
    """The hardware, for which kernels are configured."""
    version: Callable[[], str]
    """Fetches the compiler if need be, and names its release."""
    compile: Callable[[str], dict[str, str]]
    """From a program's text to the listing of each of its kernels, by name."""
    count: Callable[[str], Counts]
    """Reads one of those listings."""
    as_phases: bool = False
    """Whether a plan's kernels are phases of the persistent kernel there."""


def field(pattern: str, listing: str) -> str:
    """The first match's group."""
    return str(re.findall(pattern, listing)[0])


def labelled(
    lines: Iterable[tuple[str, str]], target: str
) -> tuple[list[str], list[tuple[int, int]]]:
    """The instructions, and each branch's index and target's index.

    Each line is a label or else an instruction, in which `target` matches a branch's label.
    """
    code: list[str] = []
    labels = {}
    for label, instruction in lines:
        if label:
            labels[label] = len(code)
        else:
            code.append(instruction)
    names = (re.findall(target, instruction) for instruction in code)
    return code, [(at, labels[name]) for at, found in enumerate(names) for name in found]


def inner_loops(branches: Iterable[tuple[int, int]]) -> list[slice]:
    """The instructions of each loop that holds no other."""
    ends = {target: index + 1 for index, target in sorted(branches) if target <= index}
    return [
        slice(start, end)
        for start, end in ends.items()
        if not any(start < other < end for other in ends)
    ]


def hot_loop(multiply_adds: Sequence[int], branches: Iterable[tuple[int, int]]) -> Loop | None:
    """Of the loops that hold no other, the one with the most multiply-adds.

    The arguments are each instruction's multiply-adds, and each branch's index and target's index.
    The whole kernel stands for one if no such loop has a sixteenth of its multiply-adds: the loop
    that mattered was then unrolled, and what is left is an epilogue's.
    """
    bodies = [multiply_adds[loop] for loop in inner_loops(branches)]
    large = (body for body in bodies if 16 * sum(body) >= sum(multiply_adds))
    body = max(large, key=sum, default=multiply_adds)
    return Loop(len(body), sum(body)) if any(body) else None
