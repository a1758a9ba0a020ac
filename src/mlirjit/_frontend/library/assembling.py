"""New arrays from parts of others: padded, tiled, with items put in or taken out."""

from __future__ import annotations

from typing import Any

import numpy as np

from mlirjit._frontend.library.prelude import (
    NO_ITEMS,
    along_axis,
    at_axis,
    count_of,
    flat,
    flat_or_along,
    integer,
    is_sequence,
    positions,
    refuse,
    require_choice,
    require_rank,
    reshaped,
    with_item,
)
from mlirjit._frontend.ops.registry import overload

_STATISTICS = ("maximum", "minimum", "mean", "median")
_COPIES = ("edge", "wrap", "reflect", "symmetric")


@overload(np.identity)
def _identity(n: Any, dtype: Any = None) -> Any:
    return np.eye(n, dtype=dtype)


@overload(np.tri)
def _tri(N: Any, M: Any = None, k: Any = 0, dtype: Any = float) -> Any:
    return (np.arange(N)[:, None] >= np.arange(N if M is None else M) - k).astype(dtype)


@overload(np.diagflat)
def _diagflat(v: Any, k: Any = 0) -> Any:
    return np.diag(flat(v), k)


@overload(np.logspace)
def _logspace(
    start: Any, stop: Any, num: Any = 50, endpoint: Any = True, base: Any = 10.0, dtype: Any = None
) -> Any:
    powers = np.power(float(base), np.linspace(start, stop, num, endpoint))
    return powers if dtype is None else powers.astype(dtype)


@overload(np.geomspace)
def _geomspace(
    start: Any, stop: Any, num: Any = 50, endpoint: Any = True, dtype: Any = None
) -> Any:
    if start == 0 or stop == 0:
        raise ValueError("Geometric sequence cannot include zero")
    own = np.result_type(np.asarray(start).dtype, np.asarray(stop).dtype, 1.0, dtype or float).type
    sign = np.sign(own(start))
    first, last = own(start) / sign, own(stop) / sign
    result = np.logspace(np.log10(first), np.log10(last), num, endpoint)
    if num > 0:
        result[0] = first
    if num > 1 and endpoint:
        result[-1] = last
    return (result * sign).astype(dtype or own)


@overload(np.append)
def _append(arr: Any, values: Any, axis: Any = None) -> Any:
    return np.concatenate((arr, values), axis)


@overload(np.dstack)
def _dstack(tup: Any) -> Any:
    return np.concatenate(np.atleast_3d(*tup) if len(tup) > 1 else (np.atleast_3d(*tup),), 2)


def _depth(blocks: Any) -> Any:
    return 1 + _depth(blocks[0]) if isinstance(blocks, list) else 0


def _largest_rank(blocks: Any) -> Any:
    if not isinstance(blocks, list):
        return np.ndim(blocks)
    rank = 0
    for k in positions(len(blocks)):
        rank = max(rank, _largest_rank(blocks[k]))
    return rank


def _joined(blocks: Any, depth: Any, rank: Any) -> Any:
    if _depth(blocks) != depth:
        refuse("the lists of block() must all be nested equally deep")
    if depth == 0:
        return np.asarray(blocks)[(None,) * (rank - np.ndim(blocks)) + (...,)]
    return np.concatenate(tuple(_joined(block, depth - 1, rank) for block in blocks), -depth)


@overload(np.block)
def _block(arrays: Any) -> Any:
    depth = _depth(arrays)
    return _joined(arrays, depth, max(depth, _largest_rank(arrays))) if depth else np.array(arrays)


@overload(np.tile)
def _tile(A: Any, reps: Any) -> Any:
    a, counts = np.asarray(A), tuple(reps) if is_sequence(reps) else (reps,)
    counts = (1,) * (a.ndim - len(counts)) + counts
    sizes = (1,) * (len(counts) - a.ndim) + a.shape
    spaced, copies, shape = NO_ITEMS, NO_ITEMS, NO_ITEMS
    for count, size in zip(counts, sizes):  # noqa: B905
        spaced, copies = (*spaced, 1, size), (*copies, integer(count, "reps"), size)
        shape = (*shape, count_of(copies[-2:]))
    return reshaped(np.full(copies, reshaped(a, spaced)), shape)


@overload(np.resize)
def _resize(a: Any, new_shape: Any) -> Any:
    source, result = flat(a), np.zeros(new_shape, np.asarray(a).dtype)
    line = result.ravel()
    for start in range(0, len(line) if len(source) else 0, max(len(source), 1)):
        part = line[start : start + len(source)]
        part[...] = source[: len(part)]
    return result


def _as_element(value: Any, dtype: Any) -> Any:
    """A single NaN raises where it would become an integer."""
    is_cut = dtype.kind in "iu" and isinstance(value, float)
    return np.asarray(int(value) if is_cut else value).astype(dtype)


def _as_positions(obj: Any, length: Any) -> Any:
    if isinstance(obj, slice):
        return np.arange(length)[obj]
    indices = np.asarray(obj)
    if indices.dtype.kind == "b":
        require_rank("a mask", indices, 1, 1)
        return np.flatnonzero(indices)
    if indices.dtype.kind not in "iu" and not (is_sequence(obj) and len(obj) == 0):
        refuse("indices must be integers, a slice or a mask")
    return flat(indices).astype(np.intp)


@overload(np.delete)
def _delete(arr: Any, obj: Any, axis: Any = None) -> Any:
    a, axis = flat_or_along(arr, axis)
    length = a.shape[axis]
    if not isinstance(obj, slice) and np.ndim(obj) == 0:
        index = integer(obj, "the index")
        if not -length <= index < length:
            raise IndexError(f"index {index} is out of bounds for axis {axis} with size {length}")
        index %= length
        parts = a[at_axis(axis, slice(index))], a[at_axis(axis, slice(index + 1, None))]
        return np.concatenate(parts, axis)
    if not isinstance(obj, slice) and np.asarray(obj).dtype.kind == "b" and len(obj) != length:
        raise ValueError("a mask must have the length of the axis")
    is_kept = np.ones(length, bool)
    is_kept[_as_positions(obj, length)] = False
    return a[at_axis(axis, is_kept)]


@overload(np.insert)
def _insert(arr: Any, obj: Any, values: Any, axis: Any = None) -> Any:
    a, axis = flat_or_along(arr, axis)
    length = a.shape[axis]
    places = _as_positions(obj, length)
    for place in places:
        if not -length <= place <= length:
            raise IndexError(f"index {place} is out of bounds for axis {axis} with size {length}")
    places = np.where(places < 0, places + length, places)
    new = np.array(_as_element(values, a.dtype), a.dtype)
    new = new[(None,) * (a.ndim - new.ndim) + (...,)]
    if not isinstance(obj, slice) and np.ndim(obj) == 0:
        new = np.moveaxis(new, 0, axis)
    if len(places) == 1:
        # All of the values then go in at the one place.
        start, count = int(places[0]), new.shape[axis]
        result = np.empty(with_item(a.shape, axis, length + count), a.dtype)
        result[at_axis(axis, slice(start))] = a[at_axis(axis, slice(start))]
        result[at_axis(axis, slice(start, start + count))] = new
        result[at_axis(axis, slice(start + count, None))] = a[at_axis(axis, slice(start, None))]
        return result
    places[np.argsort(places, stable=True)] += np.arange(len(places))
    is_old = np.ones(length + len(places), bool)
    is_old[places] = False
    result = np.empty(with_item(a.shape, axis, len(is_old)), a.dtype)
    result[at_axis(axis, places)] = new
    result[at_axis(axis, is_old)] = a
    return result


def _pair_for(values: Any, axis: Any, rank: Any) -> Any:
    """What an argument of `pad` gives for the two ends of one axis."""
    if np.ndim(values) == 0:
        return values, values
    if not is_sequence(values):
        table = np.broadcast_to(values, (rank, 2))
        return table[axis, 0], table[axis, 1]
    if np.ndim(values) > 1:
        if len(values) not in (1, rank):
            refuse("pad() takes one pair, or one for each axis")
        return _pair_for(values[axis if len(values) > 1 else 0], 0, 1)
    if len(values) > 2:
        refuse("pad() takes one number, or a pair, for the ends of an axis")
    return values[0], values[-1]


def _source_of(place: Any, length: Any, mode: Any) -> Any:
    if mode == "edge" or length == 1:
        return min(max(place, 0), length - 1)
    if mode == "wrap":
        return place % length
    period = 2 * length - (2 if mode == "reflect" else 0)
    place %= period
    return place if place < length else period - place - (mode == "symmetric")


def _statistic(lines: Any, mode: Any, length: Any) -> Any:
    """Along the first axis, from its start."""
    part = lines if length is None else lines[: integer(length, "stat_length")]
    if mode in ("maximum", "minimum"):
        return part.max(0) if mode == "maximum" else part.min(0)
    value = part.mean(0) if mode == "mean" else np.median(part, 0)
    return np.rint(value) if lines.dtype.kind in "iu" else value


def _fill_end(lines: Any, width: Any, length: Any, mode: Any, value: Any) -> None:
    """Fills the start of the first axis, from the items after it."""
    if mode == "constant":
        lines[:width] = _as_element(value, lines.dtype)
    elif width and length == 0:
        raise ValueError("can't extend an empty axis using modes other than 'constant' or 'empty'")
    elif width and mode in _STATISTICS:
        lines[:width] = np.asarray(_statistic(lines[width : width + length], mode, value))
    elif width and mode == "linear_ramp":
        ramp = (
            along_axis(np.arange(width), 0, lines.ndim) * ((lines[width] - float(value)) / width)
            + value
        )
        lines[:width] = np.floor(ramp) if lines.dtype.kind in "iu" else ramp
    elif mode in _COPIES:
        for k in range(width):
            lines[k] = lines[width + _source_of(k - width, length, mode)]


@overload(np.pad)
def _pad(
    array: Any,
    pad_width: Any,
    mode: Any = "constant",
    *,
    constant_values: Any = 0,
    end_values: Any = 0,
    stat_length: Any = None,
    reflect_type: Any = "even",
) -> Any:
    require_choice("mode", mode, "constant", "empty", "linear_ramp", *_COPIES, *_STATISTICS)
    require_choice("reflect_type", reflect_type, "even")
    a, shape, middle, widths = np.asarray(array), NO_ITEMS, NO_ITEMS, NO_ITEMS
    for axis in positions(a.ndim):
        before, after = _pair_for(pad_width, axis, a.ndim)
        before, after = integer(before, "a width"), integer(after, "a width")
        if before < 0 or after < 0:
            raise ValueError("index can't contain negative values")
        shape, widths = (*shape, before + a.shape[axis] + after), (*widths, (before, after))
        middle = (*middle, slice(before, before + a.shape[axis]))
    result = np.empty_like(a, shape=shape)
    result[middle] = a
    given = constant_values if mode == "constant" else end_values
    given = stat_length if mode in _STATISTICS else given
    for axis in positions(a.ndim if mode != "empty" else 0):
        # The corners come from the axes that have been padded already.
        lines = np.moveaxis(result[(*(slice(None),) * (axis + 1), *middle[axis + 1 :])], axis, 0)
        values = (None, None) if given is None else _pair_for(given, axis, a.ndim)
        _fill_end(lines, widths[axis][0], a.shape[axis], mode, values[0])
        _fill_end(lines[::-1], widths[axis][1], a.shape[axis], mode, values[1])
    return result
