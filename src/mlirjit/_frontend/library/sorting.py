"""Sorting, selection and binary search. NumPy's own sorts do the work, so ties fall alike."""

from __future__ import annotations

from typing import Any

import numpy as np

from mlirjit._base.prange import prange
from mlirjit._frontend.library.prelude import (
    array_op,
    axis_of,
    flat,
    flat_or_along,
    is_differentiated,
    is_part,
    last,
    refuse,
    require_rank,
    reshaped,
    routine,
    while_compiling,
)
from mlirjit._frontend.ops.registry import overload

# Up to this length, sorting a line is quicker than asking NumPy to select in it.
_LONGEST_SORTED = 256
_KEYS_AT_ONCE = 8


@while_compiling
def _is_stable(kind: str | None, order: None, stable: bool | None) -> bool:
    # NumPy words the errors.
    np.sort([0], kind=kind, order=order, stable=stable)  # type: ignore[arg-type]
    return bool(stable) or (kind or "q")[0].lower() in "ms"


@overload(method="sort")
def sort_in_place(
    a: Any, axis: Any = -1, kind: Any = None, order: Any = None, *, stable: Any = None
) -> None:
    if is_part(a):
        a[...] = np.sort(a, axis, kind, order, stable=stable)
    else:
        # NumPy's stable sort of bytes is a radix sort, which is many times quicker.
        is_stable = _is_stable(kind, order, stable) or a.itemsize == 1
        array_op("sort", (), (last(a, axis),), stable=is_stable, is_unsigned=a.dtype.kind in "bu")


@overload(np.sort)
def _sort(
    a: Any, axis: Any = -1, kind: Any = None, order: Any = None, *, stable: Any = None
) -> Any:
    result = np.asarray(a).flatten() if axis is None else np.array(a)
    sort_in_place(result, -1 if axis is None else axis, kind, order, stable=stable)
    return result


@overload(np.argsort, method="argsort")
def _argsort(
    a: Any, axis: Any = -1, kind: Any = None, order: Any = None, *, stable: Any = None
) -> Any:
    values = flat(a) if axis is None or np.ndim(a) == 0 else np.asarray(a)
    axis, result = -1 if axis is None else axis, np.empty(values.shape, np.intp)
    array_op(
        "argsort",
        (last(values, axis),),
        (last(result, axis),),
        stable=_is_stable(kind, order, stable),
        is_unsigned=values.dtype.kind in "bu",
    )
    return result


@overload(np.sort_complex)
def _sort_complex(a: Any) -> Any:
    result = np.sort(a)
    is_narrow = result.dtype == np.complex64 or result.dtype.char in "bhBH"
    return result.astype(np.complex64 if is_narrow else np.complex128, copy=False)


@overload(np.lexsort)
def _lexsort(keys: Any, axis: Any = -1) -> Any:
    if len(keys) == 0:
        raise TypeError("need sequence of keys with len > 0 in lexsort")
    order = np.argsort(keys[0], axis, stable=True)
    for key in keys[1:]:
        if np.shape(key) != order.shape:
            raise ValueError("all keys need to be the same shape")
        moved = np.take_along_axis(np.asarray(key), order, axis)
        order = np.take_along_axis(order, np.argsort(moved, axis, stable=True), axis)
    return order


def _places(kth: Any, length: Any, size: Any) -> Any:
    if np.asarray(kth).dtype.kind not in "iu" or np.ndim(kth) > 1:
        refuse("kth must be an integer, or a sequence of them")
    places = flat(kth).astype(np.int64)
    for place in places:
        if size and not -length <= place < length:
            raise ValueError(f"kth(={place}) out of bounds ({length})")
    return places


def _select(lines: Any, places: Any, order: Any) -> None:
    """Along the last axis, which is contiguous. With an `order`, the lines stay as they are."""
    if lines.ndim > 1:
        for i in range(len(lines)):
            _select(lines[i], places, None if order is None else order[i])
    elif order is None:
        count, number = len(lines), lines.dtype.num
        routine("numpy.partition", lines, count, number, places, len(places), written=(0,))
    else:
        count, number = len(lines), lines.dtype.num
        routine(
            "numpy.argpartition", lines, count, number, places, len(places), order, written=(5,)
        )


@overload(np.partition, checks=False)
def _partition(a: Any, kth: Any, axis: Any = -1, kind: Any = "introselect") -> Any:
    values, axis = flat_or_along(a, axis)
    lines = last(values, axis).copy()
    places = _places(kth, lines.shape[-1], lines.size)
    if is_differentiated() or lines.shape[-1] <= _LONGEST_SORTED:
        lines.sort()
    else:
        _select(lines, places, None)
    return np.ascontiguousarray(np.moveaxis(lines, -1, axis))


@overload(method="partition")
def _partition_in_place(a: Any, kth: Any, axis: Any = -1, kind: Any = "introselect") -> None:
    a[...] = np.partition(a, kth, axis_of(axis, a.ndim))


@overload(np.argpartition, method="argpartition", checks=False)
def _argpartition(a: Any, kth: Any, axis: Any = -1, kind: Any = "introselect") -> Any:
    values, axis = flat_or_along(a, axis)
    lines = last(values, axis)
    places, order = _places(kth, lines.shape[-1], lines.size), np.empty(lines.shape, np.intp)
    if is_differentiated() or lines.shape[-1] <= _LONGEST_SORTED:
        array_op("argsort", (lines,), (order,), is_unsigned=lines.dtype.kind in "bu")
    else:
        _select(np.ascontiguousarray(lines), places, order)
    return np.ascontiguousarray(np.moveaxis(order, -1, axis))


def _is_before(element: Any, key: Any, is_right: Any) -> Any:
    """Whether the key's place is after this element. NaNs are the largest."""
    element = element.astype(key.dtype)
    if is_right:
        return (element <= key) | (key != key)
    return (element < key) | ((key != key) & (element == element))


def place_of(a: Any, key: Any, is_right: Any) -> Any:
    """A binary search with no branch to mispredict. The key has the dtype to compare in."""
    low, count = 0, len(a)
    while count > 1:
        half = count >> 1
        low += half * int(_is_before(a[low + half - 1], key, is_right))
        count -= half
    return low + int(count > 0 and _is_before(a[low], key, is_right))


def _place_several(a: Any, keys: Any, is_right: Any, places: Any) -> None:
    """The searches take their steps together, so that their loads overlap."""
    count = len(a)
    lows = np.zeros(_KEYS_AT_ONCE, np.intp)
    while count > 1:
        half = count >> 1
        for k in range(_KEYS_AT_ONCE):
            lows[k] += half * int(_is_before(a[lows[k] + half - 1], keys[k], is_right))
        count -= half
    for k in range(_KEYS_AT_ONCE):
        places[k] = lows[k] + int(_is_before(a[lows[k]], keys[k], is_right))


def places_of(a: Any, keys: Any, is_right: Any) -> Any:
    places = np.empty(len(keys), np.intp)
    groups = len(keys) // _KEYS_AT_ONCE if len(a) else 0
    for group in prange(groups):
        start = group * _KEYS_AT_ONCE
        _place_several(a, keys[start:], is_right, places[start : start + _KEYS_AT_ONCE])
    for i in range(groups * _KEYS_AT_ONCE, len(keys)):
        places[i] = place_of(a, keys[i], is_right)
    return places


@while_compiling
def _is_right(side: str) -> bool:
    return bool(np.searchsorted([0], 0, side))  # type: ignore[call-overload]


@overload(checks=False)
def _search(a: Any, keys: Any, is_right: Any) -> Any:
    dtype = np.result_type(a.dtype, keys.dtype)
    if keys.ndim == 0:
        return np.intp(place_of(a, keys[()].astype(dtype), is_right))
    return reshaped(places_of(a, flat(keys.astype(dtype, copy=False)), is_right), keys.shape)


@overload(np.searchsorted, method="searchsorted")
def _searchsorted(a: Any, v: Any, side: Any = "left", sorter: Any = None) -> Any:
    a = np.asarray(a)
    require_rank("the sorted array", a, 1, 1)
    if sorter is not None:
        order = np.asarray(sorter)
        if len(order) != len(a):
            raise ValueError("sorter.size must equal a.size")
        if np.any((order < 0) | (order >= len(a))):
            raise ValueError("Sorter index out of range.")
        a = a[order]
    return _search(a, np.asarray(v), _is_right(side))


@overload(np.digitize)
def _digitize(x: Any, bins: Any, right: Any = False) -> Any:
    x, edges = np.asarray(x), np.asarray(bins)
    require_rank("bins", edges, 1, 1)
    if x.dtype.kind == "c":
        refuse("x may not be complex")
    if np.isnan(edges[:-1]).any():
        raise ValueError("bins must be monotonically increasing or decreasing, and have no NaN")
    rises = falls = True
    for i in range(1, len(edges)):
        rises &= not edges[i - 1] > edges[i]
        falls &= not edges[i - 1] < edges[i]
    if rises:
        return _search(edges, x, not right)
    if not falls:
        raise ValueError("bins must be monotonically increasing or decreasing")
    return len(edges) - _search(edges[::-1], x, not right)
