"""`np.fft`. NumPy's own transforms do the work, on our threads."""

from __future__ import annotations

from typing import Any

import numpy as np
import numpy.fft

from mlirjit._frontend.library.prelude import (
    array_op,
    at_axis,
    axes_of,
    axis_of,
    integer,
    is_sequence,
    last,
    positions,
    refuse,
    require_choice,
    with_item,
    write_out,
)
from mlirjit._frontend.ops.registry import overload


def _resized(a: Any, length: Any, axis: Any, dtype: Any) -> Any:
    """Cut off or padded with zeros."""
    if length <= a.shape[axis]:
        return a[at_axis(axis, slice(length))].astype(dtype, copy=False)
    padded = np.zeros(with_item(a.shape, axis, length), dtype)
    padded[at_axis(axis, slice(a.shape[axis]))] = a
    return padded


def _transform(a: Any, n: Any, axis: Any, norm: Any, is_real: Any, is_inverse: Any) -> Any:
    require_choice("norm", norm, None, "backward", "ortho", "forward")
    a = np.asarray(a)
    axis = axis_of(axis, a.ndim)
    if is_real and not is_inverse and a.dtype.kind == "c":
        refuse("rfft() takes real numbers", "use fft(), or take their .real")
    size = a.shape[axis]
    length = (
        integer(n, "n") if n is not None else 2 * (size - 1) if is_real and is_inverse else size
    )
    if length < 1:
        raise ValueError(f"Invalid number of FFT data points ({length}) specified.")
    spectrum = np.result_type(a.dtype, 1j)
    signal = np.finfo(spectrum).dtype if is_real else spectrum
    bins = length // 2 + 1 if is_real else length
    dtype = spectrum if is_inverse else signal
    if n is None:
        source = a.astype(dtype, copy=False)
    else:
        source = _resized(a, bins if is_inverse else length, axis, dtype)
    shape = with_item(a.shape, axis, length if is_inverse else bins)
    result = np.empty_like(a, signal if is_inverse else spectrum, shape=shape)
    scale = 1 / length if (norm == "forward") != is_inverse else 1.0
    scale = np.float64(1 / np.sqrt(length) if norm == "ortho" else scale)
    array_op("fft", (last(source, axis),), (last(result, axis), scale), inverse=is_inverse)
    return result.astype(np.float16) if is_real and is_inverse and a.dtype == np.float16 else result


def _of_one_axis(function: Any, is_real: bool, is_inverse: bool) -> None:
    @overload(function)
    def transform(a: Any, n: Any = None, axis: Any = -1, norm: Any = None, out: Any = None) -> Any:
        return write_out(out, _transform(a, n, axis, norm, is_real, is_inverse))


def _swapped(norm: Any) -> Any:
    return "backward" if norm == "forward" else "forward" if norm in (None, "backward") else norm


@overload(np.fft.hfft)
def _hfft(a: Any, n: Any = None, axis: Any = -1, norm: Any = None, out: Any = None) -> Any:
    return np.fft.irfft(np.asarray(a).conj(), n, axis, _swapped(norm), out)


@overload(np.fft.ihfft)
def _ihfft(a: Any, n: Any = None, axis: Any = -1, norm: Any = None, out: Any = None) -> Any:
    return np.conjugate(np.fft.rfft(a, n, axis, _swapped(norm)), out=out)


def _along_each(a: Any, s: Any, axes: Any, norm: Any, is_real: Any, is_inverse: Any) -> Any:
    a = np.asarray(a)
    if axes is None:
        axes = positions(a.ndim)[0 if s is None else a.ndim - len(s) :]
    if not is_sequence(axes) or (s is not None and len(s) != len(axes)):
        refuse("s and axes must be tuples of one length")
    # A real transform is along the last of them, which an inverse must leave until the end.
    for k in positions(len(axes))[:: 1 if is_real and is_inverse else -1]:
        n = None if s is None or s[k] is None else a.shape[axes[k]] if s[k] == -1 else s[k]
        a = _transform(a, n, axes[k], norm, is_real and k == len(axes) - 1, is_inverse)
    return a


def _of_several_axes(function: Any, is_real: bool, is_inverse: bool, usual: Any) -> None:
    @overload(function)
    def transform(
        a: Any, s: Any = None, axes: Any = usual, norm: Any = None, out: Any = None
    ) -> Any:
        return write_out(out, _along_each(a, s, axes, norm, is_real, is_inverse))


for _name in ("fft", "ifft", "rfft", "irfft"):
    _kind = "r" in _name, _name.startswith("i")
    _of_one_axis(getattr(np.fft, _name), *_kind)
    _of_several_axes(getattr(np.fft, f"{_name}2"), *_kind, (-2, -1))
    _of_several_axes(getattr(np.fft, f"{_name}n"), *_kind, None)


@overload(np.fft.fftfreq)
def _fftfreq(n: Any, d: Any = 1.0) -> Any:
    count = integer(n, "n")
    if count < 0:
        raise ValueError("negative dimensions are not allowed")
    bins = np.arange(count)
    return np.where(bins <= (count - 1) // 2, bins, bins - count) * (1.0 / (count * d))


@overload(np.fft.rfftfreq)
def _rfftfreq(n: Any, d: Any = 1.0) -> Any:
    return np.arange(integer(n, "n") // 2 + 1) * (1.0 / (n * d))


def _shifted(x: Any, axes: Any, sign: Any) -> Any:
    x = np.asarray(x)
    for axis in axes_of(axes, x.ndim):
        x = np.roll(x, sign * (x.shape[axis] // 2), axis)
    return x


@overload(np.fft.fftshift)
def _fftshift(x: Any, axes: Any = None) -> Any:
    return _shifted(x, axes, 1)


@overload(np.fft.ifftshift)
def _ifftshift(x: Any, axes: Any = None) -> Any:
    return _shifted(x, axes, -1)
