"""NumPy's functions that are written in Python, and compiled as a user's helpers are.

These functions are never run. Each is inlined, and its errors are reported at the user's call.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from mlirjit._frontend.library.reductions import total_type, working_type
from mlirjit._frontend.library.shapes import flat
from mlirjit._frontend.ops.elementwise import write_out
from mlirjit._frontend.ops.registry import intrinsic, overload
from mlirjit._frontend.values.numbers import number
from mlirjit._frontend.values.values import as_axis

_axis = intrinsic(lambda builder, axis, a: number(builder, as_axis(axis, a.ndim)))
_flat = intrinsic(lambda builder, a: flat(a))
_total_type = intrinsic(lambda builder, ufunc, *rest: total_type(ufunc.__name__, *rest))
_working_type = intrinsic(lambda builder, dtype: working_type(dtype))
_write_out = intrinsic(write_out)


@overload(np.identity)
def _identity(n: Any, dtype: Any = None) -> Any:
    return np.eye(n, dtype=dtype)


@overload(np.count_nonzero)
def _count_nonzero(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    return np.asarray(a).astype(bool).sum(axis, keepdims=keepdims)


def _combine(ufunc: Any, before: Any, terms: Any, result: Any) -> None:
    for i in range(len(result)):
        if result.ndim > 1:
            _combine(ufunc, None if before is None else before[i], terms[i], result[i])
        else:
            term = terms[i].astype(result.dtype)
            result[i] = term if before is None else ufunc(before[i], term)


def _scan(ufunc: Any, terms: Any, result: Any, axis: int) -> None:
    if axis:
        for i in range(len(result)):
            _scan(ufunc, terms[i], result[i], axis - 1)
    elif result.ndim > 1 and len(result):
        _combine(ufunc, None, terms[0], result[0])
        for i in range(1, len(result)):
            _combine(ufunc, result[i - 1], terms[i], result[i])
    elif result.ndim == 1 and len(result):
        result[0] = total = terms[0].astype(result.dtype)
        for i in range(1, len(result)):
            result[i] = total = ufunc(total, terms[i].astype(result.dtype))


@overload(checks=False)
def accumulate(ufunc: Any, a: Any, axis: Any = 0, dtype: Any = None, out: Any = None) -> Any:
    terms = _flat(np.asarray(a)) if axis is None else np.asarray(a)
    wanted = _total_type(ufunc, terms, dtype, out)
    result = np.empty_like(terms, _working_type(wanted))
    _scan(ufunc, terms, result, _axis(0 if axis is None else axis, terms))
    return _write_out(out, result.astype(wanted, copy=False))


@overload(np.cumsum, method="cumsum")
def _cumsum(a: Any, axis: Any = None, dtype: Any = None, out: Any = None) -> Any:
    return accumulate(np.add, a, axis, dtype, out)


@overload(np.cumprod, method="cumprod")
def _cumprod(a: Any, axis: Any = None, dtype: Any = None, out: Any = None) -> Any:
    return accumulate(np.multiply, a, axis, dtype, out)
