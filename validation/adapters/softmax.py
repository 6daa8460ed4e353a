"""Softmax."""

from collections.abc import Sequence

from weftcl.runtime import CLSoftmaxLayer
from weftcl.validation.adapter import Call, Input, Output, Value, operator, oracle
from weftcl.validation.case import Case
from weftcl.validation.reference import softmax as reference
from weftcl.validation.reference.result import Result


@operator()
def softmax(case: Case, *, shape: Sequence[int], **options: int) -> Call:
    return Call(CLSoftmaxLayer, src=Input(shape), dst=Output(), **options)


@oracle(CLSoftmaxLayer)
def _softmax(src: Value, axis: int = -1, log: bool = False) -> Result:
    return (reference.log_softmax if log else reference.softmax)(src.array, axis)
