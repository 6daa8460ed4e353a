"""Sharing buffers between tensors that are never alive together."""

import bisect
import heapq
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Lifetime:
    """A tensor's bytes, and the first and last launch that touch it."""

    size: int
    first: int
    last: int

    def until(self, launch: int) -> "Lifetime":
        return Lifetime(self.size, self.first, max(self.last, launch))


def plan_buffers(lifetimes: Sequence[Lifetime]) -> tuple[list[int], list[int]]:
    """The buffer of each tensor, and the size of each buffer.

    Each tensor, in order of birth, takes the smallest free buffer that fits, or else grows the
    largest. Whole buffers are shared, not ranges of one arena: a device may limit one buffer to a
    quarter of its memory, and overlapping sub-buffers are undefined.
    """
    assigned, sizes = [0] * len(lifetimes), list[int]()
    free: list[tuple[int, int]] = []  # (size, buffer), sorted
    busy: list[tuple[int, int]] = []  # (last launch, buffer), a heap
    for index, tensor in sorted(enumerate(lifetimes), key=lambda pair: pair[1].first):
        while busy and busy[0][0] < tensor.first:
            _, buffer = heapq.heappop(busy)
            bisect.insort(free, (sizes[buffer], buffer))
        if free:
            _, buffer = free.pop(min(bisect.bisect_left(free, (tensor.size, 0)), len(free) - 1))
            sizes[buffer] = max(sizes[buffer], tensor.size)
        else:
            buffer = len(sizes)
            sizes.append(tensor.size)
        assigned[index] = buffer
        heapq.heappush(busy, (tensor.last, buffer))
    return assigned, sizes
