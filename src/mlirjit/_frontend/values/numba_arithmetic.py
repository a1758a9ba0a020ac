"""Numba's operators on numbers: integers widen to 64 bits and wrap, and no literal is weak."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from mlirjit._frontend.ir.scalars import DType
from mlirjit._frontend.ir.ufunc_table import COMPARISONS, DIVISIONS
from mlirjit._frontend.values import python_numbers
from mlirjit._frontend.values.numbers import FLOAT64, HIGHEST, INT64, UINT64, Scalar, number

_ON_BITS = ("bitwise_and", "bitwise_or", "bitwise_xor", "invert")


def cast(x: Scalar, dtype: DType) -> Scalar:
    """As C would. An int64 is kept as a Python int, of which more is known."""
    if x.type is int and dtype == INT64 and x.constant is None:
        return x
    builder, x = x.builder, x.with_plain(None)
    if x.constant is not None and x.dtype.kind in "biu" and dtype.kind in "iu":
        result = number(builder, np.array(int(x.constant) % 2**64, UINT64).astype(dtype)[()])
    elif x.dtype.kind in "biu" and dtype.kind in "iu":
        own = builder.cast(x.value, dtype)
        result = (
            x.with_narrow(None)
            if x.dtype == dtype
            else Scalar(builder, dtype, own.name).within(x.low, x.high)
        )
    else:
        result = x.converted(dtype)
    return result.converted(int) if dtype == INT64 else result


def _on_integers(name: str, operands: Sequence[Scalar], apply: Callable[..., Scalar]) -> Scalar:
    kinds = {x.dtype.kind for x in (operands[:1] if name.endswith("shift") else operands)}
    if name == "absolute" or (kinds == {"b"} and name in _ON_BITS):
        return apply(name, *operands)
    if len(operands) == 1 and kinds != {"b"} and operands[0].dtype != INT64:
        return cast(apply(name, *operands), UINT64 if kinds == {"u"} else INT64)
    if name in COMPARISONS and any(x.high > HIGHEST for x in operands):
        return apply(name, *operands)
    if kinds - {"b"} == {"u"} and name not in (*COMPARISONS, "power"):
        return apply(name, *(cast(x, UINT64) for x in operands))
    result = python_numbers.operate(name, *(cast(x, INT64) for x in operands))
    return cast(result, INT64) if result.type is int else result


def operate(name: str, operands: Sequence[Scalar], apply: Callable[..., Scalar]) -> Scalar:
    """`apply` is NumPy's function of that name."""
    builder, (a, *rest) = operands[0].builder, operands
    are_integers = all(x.dtype.kind in "biu" for x in operands)
    if name in DIVISIONS and builder.numba.checks_division:
        python_numbers.check_divisor(*operands)
    if name in DIVISIONS and operands[1].constant == 0:
        return apply(name, *(x.with_narrow(None) for x in operands))
    are_constants = all(x.is_python and x.constant is not None for x in operands)
    if are_constants and not are_integers and name != "power":
        return python_numbers.operate(name, *operands)
    if are_integers and name != "divide":
        return _on_integers(name, operands, apply)
    dtype = FLOAT64 if are_integers else np.result_type(*(x.dtype for x in operands))
    if name == "power" and rest[0].dtype.kind in "iu":
        dtype = a.dtype
    return apply(name, *(x.converted(dtype) for x in operands))
