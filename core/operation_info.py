"""Which member of a family of operators is meant."""

from enum import Enum, auto


class ElementwiseOperation(Enum):
    """Each is `op_<name>` in operations.h. Integers wrap round, and divide towards zero."""

    ADD = auto()
    SUB = auto()
    MUL = auto()
    DIV = auto()
    POW = auto()
    MIN = auto()
    MAX = auto()
    SQUARED_DIFF = auto()
    PRELU = auto()
    """Of (x, slope)."""
    EQUAL = auto()
    LESS = auto()
    GREATER = auto()
    MUL_ADD = auto()
    """a * b + c."""
    SELECT = auto()
    """Of (condition, where true, where false)."""

    @property
    def arity(self) -> int:
        return 3 if self in (ElementwiseOperation.MUL_ADD, ElementwiseOperation.SELECT) else 2

    @property
    def compares(self) -> bool:
        kind = ElementwiseOperation
        return self in (kind.EQUAL, kind.LESS, kind.GREATER)


class ReductionOperation(Enum):
    SUM = auto()
    MEAN = auto()
    SUM_SQUARE = auto()
    L2 = auto()
    MAX = auto()
    MIN = auto()
    ARG_MAX = auto()
    ARG_MIN = auto()

    @property
    def finds_index(self) -> bool:
        return self in (ReductionOperation.ARG_MAX, ReductionOperation.ARG_MIN)


class PaddingMode(Enum):
    """As in `numpy.pad`."""

    CONSTANT = auto()
    EDGE = auto()
    REFLECT = auto()
    SYMMETRIC = auto()
    WRAP = auto()
