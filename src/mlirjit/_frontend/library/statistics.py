"""Reductions that skip NaNs, and weighted or joint statistics."""

from __future__ import annotations

from typing import Any

import numpy as np

from mlirjit._frontend.library.prelude import (
    along_axis,
    axes_of,
    axis_of,
    constant,
    dtype_from,
    is_differentiated,
    is_sequence,
    refuse,
    require_rank,
    unwrapped,
    working_type,
    write_out,
)
from mlirjit._frontend.ops.registry import overload

# A block of a product is no shorter than this.
_FEWEST_ROWS = 96


def _without_nan(a: Any, stand_in: Any) -> Any:
    a = np.asarray(a)
    return np.where(np.isnan(a), stand_in, a) if a.dtype.kind in "fc" else a


@overload(np.count_nonzero)
def _count_nonzero(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    return np.asarray(a).astype(bool).sum(axis, keepdims=keepdims)


def _total(function: Any, plain: Any, neutral: int) -> None:
    @overload(function)
    def total(
        a: Any,
        axis: Any = None,
        dtype: Any = None,
        out: Any = None,
        keepdims: Any = False,
        initial: Any = None,
        where: Any = None,
    ) -> Any:
        return plain(_without_nan(a, neutral), axis, dtype, out, keepdims, initial, where)


def _running_total(function: Any, plain: Any, neutral: int) -> None:
    @overload(function)
    def running_total(a: Any, axis: Any = None, dtype: Any = None, out: Any = None) -> Any:
        return plain(_without_nan(a, neutral), axis, dtype, out)


def _extreme(function: Any, ufunc: Any) -> None:
    @overload(function)
    def extreme(
        a: Any,
        axis: Any = None,
        out: Any = None,
        keepdims: Any = False,
        initial: Any = None,
        where: Any = None,
    ) -> Any:
        return ufunc.reduce(a, axis, None, out, keepdims, initial, where)


def _place_of_extreme(function: Any, plain: Any, worst: float) -> None:
    @overload(function)
    def place(a: Any, axis: Any = None, out: Any = None, *, keepdims: Any = False) -> Any:
        a = np.asarray(a)
        if a.dtype.kind in "fc" and a.size and np.isnan(a).all(axis).any():
            raise ValueError("All-NaN slice encountered")
        return plain(_without_nan(a, worst), axis, out, keepdims=keepdims)


_total(np.nansum, np.sum, 0)
_total(np.nanprod, np.prod, 1)
_running_total(np.nancumsum, np.cumsum, 0)
_running_total(np.nancumprod, np.cumprod, 1)
_extreme(np.nanmax, np.fmax)
_extreme(np.nanmin, np.fmin)
_place_of_extreme(np.nanargmax, np.argmax, -np.inf)
_place_of_extreme(np.nanargmin, np.argmin, np.inf)


def _counts(a: Any, where: Any) -> Any:
    """Which elements count."""
    return a == a if where is None else (a == a) & where


def _mean_of(
    terms: Any, a: Any, where: Any, axis: Any, dtype: Any, keepdims: Any, less: Any
) -> Any:
    # A mask that is read once is never stored, so each sum has its own.
    total = np.where(_counts(a, where), terms, 0).sum(axis, working_type(dtype), keepdims=keepdims)
    count = _counts(a, where).sum(axis, keepdims=keepdims) - less
    return unwrapped(np.where(count > 0, total / count, np.nan)).astype(dtype)


@overload(np.nanmean)
def _nanmean(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: Any = False,
    *,
    where: Any = None,
) -> Any:
    a = np.asarray(a)
    wanted = dtype_from(np.nanmean, a, dtype=dtype)
    return write_out(out, _mean_of(a, a, where, axis, wanted, keepdims, 0))


@overload(np.nanvar)
def _nanvar(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    ddof: Any = 0,
    keepdims: Any = False,
    *,
    where: Any = None,
) -> Any:
    a = np.asarray(a)
    if a.dtype.kind not in "fc" and where is None:
        return np.var(a, axis, dtype, out, ddof, keepdims)
    wide = working_type(dtype_from(np.nanmean, a, dtype=dtype))
    deviation = a - _mean_of(a, a, where, axis, wide, axis is not None, 0)
    if deviation.dtype.kind == "c":
        squares = deviation.real**2 + deviation.imag**2
    else:
        squares = deviation**2
    wanted = dtype_from(np.nanvar, a, dtype=dtype)
    return write_out(out, _mean_of(squares, a, where, axis, wanted, keepdims, ddof))


@overload(np.nanstd)
def _nanstd(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    ddof: Any = 0,
    keepdims: Any = False,
    *,
    where: Any = None,
) -> Any:
    return np.sqrt(np.nanvar(a, axis, dtype, None, ddof, keepdims, where=where), out=out)


@overload(np.ptp)
def _ptp(a: Any, axis: Any = None, out: Any = None, keepdims: Any = False) -> Any:
    return np.subtract(np.max(a, axis, None, keepdims), np.min(a, axis, None, keepdims), out=out)


@overload(np.average)
def _average(
    a: Any, axis: Any = None, weights: Any = None, returned: Any = False, *, keepdims: Any = False
) -> Any:
    a = np.asarray(a)
    if weights is None:
        mean = a.mean(axis, keepdims=keepdims)
        scale = mean.dtype.type(a.size / max(np.size(mean), 1))
    else:
        w = np.asarray(weights)
        if w.ndim != a.ndim:
            if axis is None or w.ndim != 1 or len(axes_of(axis, a.ndim)) != 1:
                refuse("weights must have the array's shape, or that of the one axis that is given")
            own = axis_of(axis[0] if is_sequence(axis) else axis, a.ndim)
            if len(w) != a.shape[own]:
                raise ValueError(
                    "Shape of weights must be consistent with shape of a along specified axis."
                )
            w = along_axis(w, own, a.ndim)[(None,) * own]
        elif w.shape != a.shape and axis is None:
            raise TypeError("Axis must be specified when shapes of a and weights differ.")
        elif w.shape != a.shape:
            raise ValueError(
                "Shape of weights must be consistent with shape of a along specified axis."
            )
        dtype = np.result_type(a.dtype, w.dtype, np.float64 if a.dtype.kind in "biu" else a.dtype)
        scale = w.sum(axis, dtype, keepdims=keepdims)
        if np.any(scale == 0):
            raise ZeroDivisionError("Weights sum to zero, can't be normalized")
        mean = np.multiply(a, w, dtype=dtype).sum(axis, keepdims=keepdims) / scale
    if not constant(returned, "returned"):
        return mean
    return mean, unwrapped(np.full(np.shape(mean), scale))


def _variables(m: Any, rowvar: Any, dtype: Any) -> Any:
    m = np.asarray(m).astype(dtype)
    require_rank("the data", m, 0, 2)
    return m.T if m.ndim == 2 and not rowvar else np.atleast_2d(m)


def _weights(weights: Any, count: Any, name: Any) -> Any:
    w = np.asarray(weights).astype(float)
    require_rank(name, w, 1, 1)
    if len(w) != count:
        raise RuntimeError("incompatible numbers of samples and " + name)
    if np.any(w < 0):
        raise ValueError(name + " cannot be negative")
    return w


def _hermitian_product(a: Any, b: Any) -> Any:
    """Of `a` and the adjoint of `b`. Of a large one, only a triangle's blocks are computed."""
    if len(a) < 2 * _FEWEST_ROWS or is_differentiated():
        return a @ b.conj().T
    result = np.empty((len(a), len(a)), np.result_type(a.dtype, b.dtype))
    step = max(_FEWEST_ROWS, len(a) // 4 // _FEWEST_ROWS * _FEWEST_ROWS)
    for start in range(0, len(a), step):
        block = a[start : start + step] @ b[: start + step].conj().T
        result[start : start + step, : start + step] = block
        result[:start, start : start + step] = block[:, :start].conj().T
    return result


def _covariance(x: Any, ddof: Any, fweights: Any, aweights: Any) -> Any:
    count = x.shape[1]
    if fweights is None and aweights is None:
        centered = x - x.mean(axis=1, keepdims=True)
        weighted, freedom = centered, float(count - ddof)
    else:
        f = np.ones(count) if fweights is None else _weights(fweights, count, "fweights")
        a = np.ones(count) if aweights is None else _weights(aweights, count, "aweights")
        if np.any(f != np.rint(f)):
            raise TypeError("fweights must be integer")
        w = f * a
        centered = (x - np.average(x, 1, w, keepdims=True)).astype(x.dtype)
        weighted, freedom = centered * w, w.sum() - ddof * (w * a).sum() / w.sum()
    products = _hermitian_product(centered, weighted)
    return products * np.divide(1, np.maximum(freedom, 0)).astype(products.real.dtype)


def _joint(m: Any, y: Any, rowvar: Any, dtype: Any) -> Any:
    if dtype is None:
        dtype = np.result_type(np.asarray(m).dtype, np.asarray(m if y is None else y).dtype, float)
    x = _variables(m, rowvar, dtype)
    return x if y is None else np.concatenate((x, _variables(y, rowvar, dtype)))


def _squeezed(matrix: Any, m: Any, y: Any) -> Any:
    if y is None and np.ndim(m) < 2:
        return matrix.reshape(())
    return np.squeeze(matrix)


@overload(np.cov)
def _cov(
    m: Any,
    y: Any = None,
    rowvar: Any = True,
    bias: Any = False,
    ddof: Any = None,
    fweights: Any = None,
    aweights: Any = None,
    *,
    dtype: Any = None,
) -> Any:
    if ddof is not None and ddof != int(ddof):
        raise ValueError("ddof must be integer")
    less = int(not bias) if ddof is None else ddof
    return _squeezed(_covariance(_joint(m, y, rowvar, dtype), less, fweights, aweights), m, y)


@overload(np.corrcoef)
def _corrcoef(x: Any, y: Any = None, rowvar: Any = True, *, dtype: Any = None) -> Any:
    c = _covariance(_joint(x, y, rowvar, dtype), 1, None, None)
    spread = np.sqrt(np.diag(c).real)
    c = c / spread[:, None] / spread
    if c.dtype.kind == "c":
        c.real, c.imag = np.clip(c.real, -1, 1), np.clip(c.imag, -1, 1)
    else:
        c = np.clip(c, -1, 1)
    return unwrapped(_squeezed(c, x, y))
