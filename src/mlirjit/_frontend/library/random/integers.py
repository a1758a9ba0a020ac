"""Integers from a range. `Generator` scales its random bits, and `RandomState` masks them."""

from __future__ import annotations

from typing import Any

import numpy as np

from mlirjit._frontend.library.prelude import refuse, unwrapped, while_compiling
from mlirjit._frontend.library.random.drawing import (
    are_numbers,
    draw,
    drawn,
    is_legacy,
    method,
    refuse_if,
    shape_for,
    word,
)
from mlirjit._values.generators import GENERATOR, RANDOM_STATE


@while_compiling
def _traits(dtype: Any) -> Any:
    """Its limits, and the routine that fills an array of it."""
    if dtype.kind == "b":
        return 0, 1, "bounded_bool_fill"
    return np.iinfo(dtype).min, np.iinfo(dtype).max, f"bounded_uint{8 * dtype.itemsize}_fill"


def masked_up_to(stream: Any, last: Any) -> Any:
    """From zero to `last`, which is included, by rejection."""
    last = np.uint64(last)
    if last >> np.uint64(32) or not last:
        return draw(stream, "interval", np.uint64, last)
    mask = np.uint64((1 << int(last).bit_length()) - 1)
    while True:
        value = word(stream) & mask
        if value <= last:
            return value


def up_to(stream: Any, last: Any) -> Any:
    if is_legacy(stream):
        return masked_up_to(stream, last)
    return draw(stream, "bounded_uint64", np.uint64, 0, np.uint64(last), 0, 0)


def _bound(value: Any) -> Any:
    if np.ndim(value) == 0 and not isinstance(value, np.ndarray):
        return value if isinstance(value, int | np.uint64) else int(value)
    values = np.asarray(value)
    return unwrapped(values if values.dtype == np.uint64 else values.astype(np.int64))


def _as_bits(value: Any, dtype: Any) -> Any:
    return (value.astype(dtype) if np.ndim(value) else dtype.type(value)).astype(np.uint64)


def _between(stream: Any, low: Any, high: Any, size: Any, dtype: Any, endpoint: Any) -> Any:
    own = np.dtype(dtype)
    if own.kind not in "biu":
        refuse("the dtype must be an integer one, or bool")
    least, most, fill = _traits(own)
    low, high = (0, _bound(low)) if high is None else (_bound(low), _bound(high))
    # NumPy does not look at the bounds of no numbers.
    is_needed = size is None or 0 not in shape_for(size)
    refuse_if(np.bool_(is_needed) & (low > high if endpoint else low >= high), "low >= high")
    last = high if endpoint else high - 1
    refuse_if(np.bool_(is_needed) & (low < least), "low is out of bounds for the dtype")
    refuse_if(np.bool_(is_needed) & (last > most), "high is out of bounds for the dtype")
    start = _as_bits(low, own)
    span = _as_bits(last, own) - start
    if own.itemsize >= 4 and (size is None or not are_numbers(low, high)):
        result = drawn(
            lambda it, a, n: (a + up_to(it, n)).astype(own), stream, size, own, start, span
        )
    else:
        if not are_numbers(low, high):
            refuse(
                "arrays of bounds need a dtype of 32 or 64 bits",
                "convert the result with .astype()",
            )
        result = np.empty(shape_for(size), own)
        start &= np.uint64(2 ** (8 * own.itemsize) - 1)
        draw(stream, fill, None, start, span, result.size, int(is_legacy(stream)), result)
        result = result[()] if size is None else result
    is_python = dtype is int or dtype is bool
    return result.item() if is_python and not isinstance(result, np.ndarray) else result


@method(GENERATOR)
def _integers(
    self: Any,
    low: Any,
    high: Any = None,
    size: Any = None,
    dtype: Any = np.int64,
    endpoint: Any = False,
) -> Any:
    return _between(self, low, high, size, dtype, endpoint)


@method(RANDOM_STATE)
def _randint(self: Any, low: Any, high: Any = None, size: Any = None, dtype: Any = int) -> Any:
    return _between(self, low, high, size, dtype, False)
