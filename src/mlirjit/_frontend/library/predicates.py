"""Tests of numbers and arrays."""

from __future__ import annotations

from typing import Any

import numpy as np

from mlirjit._frontend.library.prelude import constant, refuse, unwrapped, write_out
from mlirjit._frontend.ops.registry import overload


@overload(np.isclose)
def _isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: Any = False) -> Any:
    # Python's numbers stay so, since they adapt to an array's dtype.
    x = a if isinstance(a, int | float | complex) else np.asarray(a)
    y = b * 1.0 if isinstance(b, int | float | complex) else np.asarray(b)
    if not isinstance(y, float | complex):
        y = y.astype(np.result_type(y.dtype, 1.0), copy=False)
    is_near = np.less_equal(np.abs(np.subtract(x, y)), atol + rtol * abs(y)) & np.isfinite(y)
    return is_near | np.equal(x, y) | (np.isnan(x) & np.isnan(y) & bool(equal_nan))


@overload(np.allclose)
def _allclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: Any = False) -> Any:
    return bool(np.all(np.isclose(a, b, rtol, atol, equal_nan)))


@overload(np.array_equal)
def _array_equal(a1: Any, a2: Any, equal_nan: Any = False) -> Any:
    a, b = np.asarray(a1), np.asarray(a2)
    if a.shape != b.shape:
        return False
    return bool(np.all((a == b) | (np.isnan(a) & np.isnan(b) & bool(equal_nan))))


@overload(np.array_equiv)
def _array_equiv(a1: Any, a2: Any) -> Any:
    a, b = np.asarray(a1), np.asarray(a2)
    for m, n in zip(reversed(a.shape), reversed(b.shape)):  # noqa: B905
        if m != n and m != 1 and n != 1:
            return False
    return bool(np.all(a == b))


@overload(np.iscomplexobj)
def _iscomplexobj(x: Any) -> Any:
    return np.asarray(x).dtype.kind == "c"


@overload(np.isrealobj)
def _isrealobj(x: Any) -> Any:
    return np.asarray(x).dtype.kind != "c"


@overload(np.iscomplex)
def _iscomplex(x: Any) -> Any:
    return np.asarray(x).imag != 0


@overload(np.isreal)
def _isreal(x: Any) -> Any:
    return np.imag(x) == 0


@overload(np.isscalar)
def _isscalar(element: Any) -> Any:
    return isinstance(element, int | float | complex | str | bytes | np.generic)


def _is_infinite(x: Any, is_negative: Any, out: Any) -> Any:
    if np.iscomplexobj(x):
        refuse("the sign of a complex infinity is ambiguous")
    return write_out(out, np.isinf(x) & (np.signbit(x) == is_negative))


@overload(np.isposinf)
def _isposinf(x: Any, out: Any = None) -> Any:
    return _is_infinite(x, False, out)


@overload(np.isneginf)
def _isneginf(x: Any, out: Any = None) -> Any:
    return _is_infinite(x, True, out)


def _finite(x: Any, nan: Any, posinf: Any, neginf: Any) -> Any:
    own, limits = x.dtype.type, np.finfo(x.dtype)
    high = own(limits.max if posinf is None else posinf)
    low = own(limits.min if neginf is None else neginf)
    return np.where(x != x, own(nan), np.where(x == np.inf, high, np.where(x == -np.inf, low, x)))


@overload(np.nan_to_num)
def _nan_to_num(
    x: Any, copy: Any = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
) -> Any:
    a = np.asarray(x)
    if constant(copy, "copy") and a.dtype.kind == "f":
        return unwrapped(_finite(a, nan, posinf, neginf))
    result = np.array(a) if copy else a
    if a.dtype.kind in "fc":
        result.real[...] = _finite(a.real, nan, posinf, neginf)
    if a.dtype.kind == "c":
        result.imag = _finite(a.imag, nan, posinf, neginf)
    return unwrapped(result)


@overload(np.asarray_chkfinite)
def _asarray_chkfinite(a: Any, dtype: Any = None, order: Any = None) -> Any:
    result = np.asarray(a, dtype, order)
    if not np.isfinite(result).all():
        raise ValueError("array must not contain infs or NaNs")
    return result
