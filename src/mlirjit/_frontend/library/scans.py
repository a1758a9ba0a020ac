"""Running totals."""

from __future__ import annotations

from typing import Any

import numpy as np

from mlirjit._frontend.library.prelude import flat_or_along, working_type, write_out
from mlirjit._frontend.library.reductions import total_type
from mlirjit._frontend.library.ufuncs import name_of_ufunc
from mlirjit._frontend.ops.registry import intrinsic, overload

type_of_total = intrinsic(
    lambda builder, ufunc, *rest: total_type(name_of_ufunc(ufunc) or "", *rest)
)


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
            result[i] = total = ufunc(total, terms[i].astype(result.dtype)).astype(result.dtype)


@overload(checks=False)
def accumulate(ufunc: Any, array: Any, axis: Any = 0, dtype: Any = None, out: Any = None) -> Any:
    terms, axis = flat_or_along(array, axis)
    wanted = type_of_total(ufunc, terms, dtype, out)
    result = np.empty_like(terms, working_type(wanted))
    _scan(ufunc, terms, result, axis)
    return write_out(out, result.astype(wanted, copy=False))


@overload(np.cumsum, method="cumsum")
def _cumsum(a: Any, axis: Any = None, dtype: Any = None, out: Any = None) -> Any:
    return accumulate(np.add, a, axis, dtype, out)


@overload(np.cumprod, method="cumprod")
def _cumprod(a: Any, axis: Any = None, dtype: Any = None, out: Any = None) -> Any:
    return accumulate(np.multiply, a, axis, dtype, out)
