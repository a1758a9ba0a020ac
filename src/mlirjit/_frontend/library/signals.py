"""Sampled functions: convolution, interpolation, differences, integrals and windows."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from mlirjit._base.prange import prange
from mlirjit._frontend.library.prelude import (
    NO_ITEMS,
    along_axis,
    at_axis,
    axes_of,
    axis_of,
    flat,
    inexact,
    integer,
    is_differentiated,
    positions,
    refuse,
    require_choice,
    require_rank,
    reshaped,
    unwrapped,
    working_type,
)
from mlirjit._frontend.library.sorting import place_of
from mlirjit._frontend.ops.registry import overload

# With fewer results than this, each is a product of its own; with more, they share vectors.
_FEWEST_SLIDES = 16
_SHORTEST_PRODUCT = 32
_INTERPOLATES_NOTHING = np.lib.NumpyVersion(np.__version__) >= "2.5.0.dev0"
_POINTS_FOR_A_THREAD = 2048


def _overlap(a: Any, v: Any, count: Any) -> Any:
    if count >= _SHORTEST_PRODUCT:
        return a[:count] @ v[:count]
    total = a.dtype.type(0)
    for j in range(count):
        total = total + a[j] * v[j]
    return total


def _slide(a: Any, v: Any, result: Any) -> None:
    for i in range(len(result)):
        total = a.dtype.type(0)
        for j in range(len(v)):
            total = total + a[i + j] * v[j]
        result[i] = total


def _correlation(a: Any, v: Any, mode: Any) -> Any:
    """`a` is at least as long as `v`."""
    require_choice("mode", mode, "valid", "same", "full")
    before = 0 if mode == "valid" else len(v) // 2 if mode == "same" else len(v) - 1
    after = len(v) - 1 - before if mode == "same" else before
    whole = len(a) - len(v) + 1
    result = np.empty(before + whole + after, a.dtype)
    if whole >= _FEWEST_SLIDES:
        _slide(a, v, result[before : before + whole])
    # The ends are not padded with zeros, whose product with an infinity would be a NaN.
    skipped = whole if whole >= _FEWEST_SLIDES else 0
    for step in range(len(result) - skipped):
        i = step if step < before else step + skipped
        start, cut = max(i - before, 0), max(before - i, 0)
        result[i] = _overlap(a[start:], v[cut:], min(len(v) - cut, len(a) - start))
    return result


def _signals(a: Any, v: Any) -> Any:
    a, v = np.atleast_1d(a), np.atleast_1d(v)
    require_rank("each array", a, 1, 1)
    require_rank("each array", v, 1, 1)
    if len(a) == 0 or len(v) == 0:
        raise ValueError("neither array can be empty")
    dtype = np.result_type(a.dtype, v.dtype)
    wide = working_type(dtype)
    return np.ascontiguousarray(a, wide), np.ascontiguousarray(v, wide), dtype


@overload(np.convolve, checks=False)
def _convolve(a: Any, v: Any, mode: Any = "full") -> Any:
    a, v, dtype = _signals(a, v)
    if len(v) > len(a):
        a, v = v, a
    return _correlation(a, v[::-1].copy(), mode).astype(dtype, copy=False)


@overload(np.correlate, checks=False)
def _correlate(a: Any, v: Any, mode: Any = "valid") -> Any:
    a, v, dtype = _signals(a, v)
    v = v.conj()
    is_swapped = len(v) > len(a)
    if is_swapped:
        a, v = v, a
    result = _correlation(a, v, mode)
    return (result[::-1].copy() if is_swapped else result).astype(dtype, copy=False)


def _between(x: Any, xp: Any, fp: Any, j: Any) -> Any:
    x0, x1, y0, y1 = xp[j].astype(float), xp[j + 1].astype(float), fp[j], fp[j + 1]
    slope = (y1 - y0) / (x1 - x0)
    value = slope * (x - x0) + y0
    if value != value:
        # With an infinite end, only the other end gives a number.
        value = y0 if x == x0 or y0 == y1 else slope * (x - x1) + y1
    return value


def _interpolated(x: Any, xp: Any, fp: Any, left: Any, right: Any, guess: Any) -> Any:
    """The value at x, and the interval that it lies in, which is the next point's guess."""
    last = len(xp) - 1
    if x < xp[0] or x > xp[last]:
        return left if x < xp[0] else right, guess
    if x == xp[last] or last == 0:
        return fp[last], guess
    if x != x:
        return x.astype(fp.dtype), guess
    if not xp[guess] <= x < xp[guess + 1]:
        guess = min(max(place_of(xp, x, True) - 1, 0), last - 1)
    return _between(x, xp, fp, guess), guess


@overload(np.interp, checks=False)
def _interp(
    x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None, period: Any = None
) -> Any:
    x, xp, fp = np.asarray(x), np.asarray(xp), np.asarray(fp)
    require_rank("xp", xp, 1, 1)
    require_rank("fp", fp, 1, 1)
    if len(xp) != len(fp):
        raise ValueError("fp and xp are not of the same length.")
    fp = fp.astype(complex if fp.dtype.kind == "c" else float, copy=False)
    if len(xp) == 0:
        if _INTERPOLATES_NOTHING and x.ndim and x.size == 0:
            return np.empty(x.shape, fp.dtype)
        raise ValueError("array of sample points is empty")
    if period is not None:
        if period == 0:
            raise ValueError("period must be a non-zero value")
        span = abs(period)
        x, xp = np.asarray(x.astype(float) % span), xp.astype(float) % span
        order = np.argsort(xp)
        xp, fp = xp[order], fp[order]
        xp = np.concatenate((xp[-1:] - span, xp, xp[:1] + span))
        fp = np.concatenate((fp[-1:], fp, fp[:1]))
    low = fp[0] if left is None else fp.dtype.type(left)
    high = fp[len(fp) - 1] if right is None else fp.dtype.type(right)
    if x.ndim == 0:
        return _interpolated(x[()].astype(float), xp, fp, low, high, 0)[0]
    points = flat(x)
    result = np.empty(len(points), fp.dtype)
    for part in prange((len(points) + _POINTS_FOR_A_THREAD - 1) // _POINTS_FOR_A_THREAD):
        start, guess = part * _POINTS_FOR_A_THREAD, 0
        for i in range(start, min(start + _POINTS_FOR_A_THREAD, len(points))):
            result[i], guess = _interpolated(points[i].astype(float), xp, fp, low, high, guess)
    return reshaped(result, x.shape)


def _one_sided(f: Any, near: Any, far: Any, edge_order: Any) -> Any:
    """The slope at f[0], whose neighbours are these two steps apart."""
    if edge_order == 1:
        return (f[1] - f[0]) / near
    both = near + far
    return (
        -(near + both) / (near * both) * f[0]
        + both / (near * far) * f[1]
        - near / (far * both) * f[2]
    )


def _slopes(f: Any, axis: Any, spacing: Any, edge_order: Any) -> Any:
    result = np.empty_like(f)
    lines, out = np.moveaxis(f, axis, 0), np.moveaxis(result, axis, 0)
    if len(lines) < edge_order + 1:
        raise ValueError(
            "Shape of array too small to calculate a numerical gradient, "
            "at least (edge_order + 1) elements are required."
        )
    inner = at_axis(axis, slice(1, -1))
    behind, ahead = f[at_axis(axis, slice(None, -2))], f[at_axis(axis, slice(2, None))]
    if np.ndim(spacing) == 0:
        result[inner] = (ahead - behind) / (2.0 * spacing)
        first = second = last = next_to_last = spacing * 1.0
    else:
        places = np.asarray(spacing)
        require_rank("the distances", places, 1, 1)
        if len(places) != len(lines):
            raise ValueError(
                "when 1d, distances must match the length of the corresponding dimension"
            )
        steps = np.diff(places.astype(inexact(places.dtype)))
        a, b = along_axis(steps[:-1], axis, f.ndim), along_axis(steps[1:], axis, f.ndim)
        if not is_differentiated() and np.all(steps == steps[0]):
            result[inner] = (ahead - behind) / (2.0 * steps[0])
        else:
            weights = -b / (a * (a + b)), (b - a) / (a * b), a / (b * (a + b))
            result[inner] = weights[0] * behind + weights[1] * f[inner] + weights[2] * ahead
        first, second = steps[0], steps[edge_order - 1]
        last, next_to_last = steps[-1], steps[-edge_order]
    out[0] = _one_sided(lines, np.float64(first), np.float64(second), edge_order)
    out[-1] = _one_sided(lines[::-1], -np.float64(last), -np.float64(next_to_last), edge_order)
    return result


@overload(np.gradient)
def _gradient(f: Any, *varargs: Any, axis: Any = None, edge_order: Any = 1) -> Any:
    f = np.asarray(f)
    axes = axes_of(axis, f.ndim)
    if not 1 <= edge_order <= 2:
        raise ValueError("'edge_order' greater than 2 not supported")
    if len(varargs) != len(axes) and (len(varargs) > 1 or (varargs and np.ndim(varargs[0]))):
        refuse("gradient() takes one spacing, or one for each axis")
    f, results = f.astype(inexact(f.dtype), copy=False), NO_ITEMS
    for k in positions(len(axes)):
        spacing = 1.0 if not varargs else varargs[k if len(varargs) > 1 else 0]
        results = (*results, _slopes(f, axes[k], spacing, edge_order))
    return results[0] if len(results) == 1 else results


@overload(*(getattr(np, name) for name in ("trapezoid", "trapz") if hasattr(np, name)))
def _trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: Any = -1) -> Any:
    y = np.asarray(y)
    own = axis_of(axis, y.ndim)
    if x is None:
        steps = dx
    elif np.ndim(x) == 1:
        steps = along_axis(np.diff(x), own, y.ndim)
    else:
        steps = np.diff(x, axis=axis)
    sums = y[at_axis(own, slice(1, None))] + y[at_axis(own, slice(None, -1))]
    return (steps * sums / 2.0).sum(axis)


@overload(np.ediff1d)
def _ediff1d(ary: Any, to_end: Any = None, to_begin: Any = None) -> Any:
    a = flat(ary)
    parts: Any = (a[1:] - a[:-1],)
    if to_begin is not None:
        parts = (flat(to_begin), *parts)
    if to_end is not None:
        parts = (*parts, flat(to_end))
    for part in parts:
        if not np.can_cast(part.dtype, a.dtype, "same_kind"):
            refuse("to_begin and to_end must fit the array's dtype")
    return np.concatenate(parts, dtype=a.dtype) if len(parts) > 1 else parts[0]


@overload(np.unwrap)
def _unwrap(p: Any, discont: Any = None, axis: Any = -1, *, period: Any = 2 * math.pi) -> Any:
    p = np.asarray(p)
    steps, dtype = np.diff(p, axis=axis), np.result_type(p.dtype, period)
    half = period // 2 if dtype.kind in "iu" else period / 2
    wrapped = np.mod(steps + half, period) - half
    if dtype.kind not in "iu" or period % 2 == 0:
        wrapped = np.where((wrapped == -half) & (steps > 0), half, wrapped).astype(wrapped.dtype)
    is_small = np.abs(steps) < (period / 2 if discont is None else discont)
    result, rest = p.astype(dtype), at_axis(axis_of(axis, p.ndim), slice(1, None))
    result[rest] = p[rest] + np.where(is_small, 0, wrapped - steps).cumsum(axis)
    return result


@overload(np.sinc)
def _sinc(x: Any) -> Any:
    x = np.pi * np.asarray(x)
    y = np.where(x == 0, np.finfo(x.dtype).eps, x)
    if is_differentiated():
        # The quotient loses the digits of its slopes near zero.
        square = x * x
        series = 1 - square / 6 * (1 - square / 20 * (1 - square / 42))
        return unwrapped(np.where(np.abs(x) < 0.03, series, np.sin(y) / y))
    return np.sin(y) / y


@overload(np.i0)
def _i0(x: Any) -> Any:
    x = np.asarray(x)
    if x.dtype.kind == "c":
        refuse("i0() takes real numbers")
    sizes = flat(np.abs(x.astype(float)))
    result = np.empty(len(sizes))
    for i in range(len(sizes)):
        result[i] = _bessel(sizes[i])
    return reshaped(result.astype(inexact(x.dtype)), x.shape)


def _bessel(x: Any) -> Any:
    """I0 by its power series, or far from zero by its asymptotic one. No term is negative."""
    total, term, k = np.float64(1), np.float64(1), 0
    while term > 1e-17 * total:
        k += 1
        term *= x * x / (4.0 * k * k) if x < 25 else (2.0 * k - 1) ** 2 / (8.0 * k * x)
        total += term
    return total if x < 25 else total * np.exp(x) / np.sqrt(2 * np.pi * x)


def _window(length: Any) -> Any:
    """The places of a window's points, from -1 to 1."""
    count = integer(length, "M")
    return np.arange(1 - count, count, 2) / max(count - 1, 1)


@overload(np.bartlett)
def _bartlett(M: Any) -> Any:
    return 1 - np.abs(_window(M))


@overload(np.hanning)
def _hanning(M: Any) -> Any:
    return 0.5 + 0.5 * np.cos(np.pi * _window(M))


@overload(np.hamming)
def _hamming(M: Any) -> Any:
    return 0.54 + 0.46 * np.cos(np.pi * _window(M))


@overload(np.blackman)
def _blackman(M: Any) -> Any:
    angles = np.pi * _window(M)
    return 0.42 + 0.5 * np.cos(angles) + 0.08 * np.cos(2 * angles)


@overload(np.kaiser)
def _kaiser(M: Any, beta: Any) -> Any:
    return np.i0(float(beta) * np.sqrt(1 - _window(M) ** 2)) / np.i0(float(beta))
