"""Coercing a value to a number, an axis or a dtype, or refusing it."""

from __future__ import annotations

from typing import Any

import numpy as np

from mlirjit._frontend.ir.refusal import Refusal
from mlirjit._frontend.ir.scalars import DType
from mlirjit._frontend.values.arrays import Array
from mlirjit._frontend.values.model import describe, is_static
from mlirjit._frontend.values.numbers import Scalar, is_supported
from mlirjit._values import numba_types

_BRANCH_ON_IT = "write a number, or a global constant; or branch on it, as in `if axis == 0:`"


def promoted_as(value: Scalar | Array) -> Any:
    """What stands for it in `np.result_type`."""
    if isinstance(value, Scalar) and isinstance(value.type, type):
        return value.type()
    return value.narrow if isinstance(value, Scalar) and value.narrow is not None else value.dtype


def as_scalar(value: object, what: str) -> Scalar:
    if isinstance(value, Array) and not value.ndim:
        return Scalar(value.builder, value.dtype, value.stored().load(()).name)
    if not isinstance(value, Scalar):
        raise Refusal(f"{what} must be a number, but is {describe(value)}")
    return value


def as_integer(value: object, what: str) -> Scalar:
    if not isinstance(value, Scalar | Array) or value.dtype.kind not in "biu":
        hint = "use // to divide, or convert it with int()" if isinstance(value, Scalar) else ""
        raise Refusal(f"{what} must be an integer, but is {describe(value)}", hint)
    return as_scalar(value, what).converted(int)


def as_constant(value: object, what: str) -> int:
    constant: int | None = as_integer(value, what).constant
    if constant is None:
        raise Refusal(f"{what} must be known when the function is compiled", _BRANCH_ON_IT)
    return constant


class UnknownAxis(Refusal):
    """The call that it was given to can be compiled once for each axis that it may be."""

    def __init__(self, axis: Scalar, rank: int) -> None:
        super().__init__("this axis must be known when the function is compiled", _BRANCH_ON_IT)
        self.axis, self.rank = axis, rank


class RepeatedAxis(Refusal):
    pass


def as_axis(value: object, rank: int) -> int:
    if isinstance(value, Scalar) and value.constant is None and value.dtype.kind in "iu":
        raise UnknownAxis(value, rank)
    axis = value if isinstance(value, int) else as_constant(value, "an axis")
    if not -rank <= axis < rank:
        raise Refusal(f"axis {axis} is out of bounds for an array of {rank} dimensions")
    return axis % rank


def as_axes(value: object, rank: int) -> list[int]:
    if value is None:
        return list(range(rank))
    axes = [as_axis(item, rank) for item in (value if isinstance(value, tuple | list) else [value])]
    if len(set(axes)) < len(axes):
        raise RepeatedAxis("an axis is given twice")
    return axes


def as_dtype(value: Any, default: Any = None) -> DType:
    value = numba_types.as_dtype(value) if numba_types.is_number_type(value) else value
    try:
        dtype: DType = np.dtype(default if value is None else value if is_static(value) else "?!")
    except TypeError:
        raise Refusal(f"expected a dtype, got {describe(value)}") from None
    if not is_supported(dtype):
        raise Refusal(
            f"arrays of {dtype} cannot be compiled", "use a bool, integer, float or complex dtype"
        )
    return dtype
