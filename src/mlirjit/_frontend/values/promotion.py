"""The type of a number where paths meet.

A Python number that meets a NumPy scalar is *widened*: it is carried in 64 bits, so that neither
path loses range or digits, and `Scalar.narrow` remembers the dtype that NumPy would have had.
"""

from __future__ import annotations

import numpy as np

from mlirjit._frontend.ir.arithmetic import compare_exactly
from mlirjit._frontend.ir.refusal import Refusal
from mlirjit._frontend.ir.scalars import BOOL, DType, Value
from mlirjit._frontend.values.coercions import promoted_as
from mlirjit._frontend.values.numbers import FLOAT64, INT64, UINT64, Scalar, name_of

_WIDE: dict[str, DType] = {"i": INT64, "u": INT64, "f": FLOAT64, "c": np.dtype(np.complex128)}
# A double holds every integer up to this.
EXACT_IN_FLOAT = 2**53
_ROUNDS = (
    "this integer shares a variable with a float, which cannot hold it exactly; "
    "use integers on every path, or convert it with float()"
)


def common_type(a: Scalar, b: Scalar) -> Scalar:
    """A nameless scalar of the type that holds both."""
    builder = a.builder
    if a.is_python and b.is_python:
        return Scalar(
            builder, max(a.type, b.type, key=lambda type_: "bifc".index(np.dtype(type_).kind))
        )
    if {a.dtype, b.dtype} == {INT64, UINT64}:
        return Scalar(builder, UINT64)
    dtype = np.result_type(promoted_as(a), promoted_as(b))
    if dtype.kind == "f" and {a.dtype.kind, b.dtype.kind} == {"i", "u"}:
        raise Refusal(
            f"is {name_of(a.type)} on one path and {name_of(b.type)} on another",
            "convert one of them",
        )
    if dtype in (BOOL, UINT64) or not (a.may_be_python or b.may_be_python):
        return Scalar(builder, dtype)
    return Scalar(builder, _WIDE[dtype.kind]).with_narrow(dtype)


def may_round(x: Scalar, dtype: DType) -> bool:
    """Whether it may be an integer that this dtype of 64-bit floats cannot hold."""
    if x.dtype.kind not in "iu" or dtype.kind not in "fc":
        return False
    if x.constant is not None:
        return x.constant.bit_length() > 1023 or bool(float(x.constant) != x.constant)
    return x.plain is not None or max(-x.low, x.high) > EXACT_IN_FLOAT


def _is_held_exactly(x: Scalar) -> Value:
    builder = x.builder
    if x.constant is not None:
        return builder.constant(not may_round(x, FLOAT64), BOOL)
    if x.plain:
        is_int, as_int = x.plain
        return builder.select(is_int.value, *map(_is_held_exactly, (as_int, x.with_plain(None))))
    return compare_exactly(builder, "eq", x.value, x.to(FLOAT64))


def carried_as(x: Scalar, dtype: DType) -> Value:
    """Its value in the dtype from `common_type`. An integer that would be rounded raises."""
    if x.builder.checks_numbers and may_round(x, dtype):
        x.builder.require(_is_held_exactly(x), OverflowError, _ROUNDS)
    return x.to(dtype)


def is_widened_by(x: object, other: object) -> bool:
    """Whether `x` is a Python number, and `other` a NumPy scalar that it would be widened for."""
    if not (isinstance(x, Scalar) and isinstance(other, Scalar)):
        return False
    return x.is_python and not other.is_python and common_type(x, other).narrow is not None


def widened_by(x: Scalar, other: Scalar) -> Scalar:
    """The Python number `x` as it is carried once it has met `other`."""
    common = common_type(x, other)
    if x.dtype != common.dtype:
        wide = Scalar(x.builder, common.type, carried_as(x, common.dtype).name)
        x = wide.within(x.low, x.high) if common.dtype == INT64 else wide
    return x.with_narrow(common.narrow)
