"""More views of an array: with its axes moved, added or dropped, and cut into pieces."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from mlirjit._frontend.ir.builder import Builder
from mlirjit._frontend.ir.refusal import Refusal
from mlirjit._frontend.library.prelude import (
    NO_ITEMS,
    at_axis,
    axes_of,
    axis_of,
    integer,
    is_constant,
    is_sequence,
    positions,
    require_choice,
    require_rank,
)
from mlirjit._frontend.ops.elementwise import as_array, rearranged
from mlirjit._frontend.ops.registry import implements, overload
from mlirjit._frontend.values.arrays import Array
from mlirjit._frontend.values.coercions import as_axes, as_axis, as_constant
from mlirjit._frontend.values.numbers import require

# More pieces than this are not written out one by one.
_MOST_FIXED_PIECES = 32
_IN_THREE: dict[int, list[int | None]] = {0: [None] * 3, 1: [None, 0, None], 2: [0, 1, None]}


def _pieces(a: Any, axis: Any, bounds: Any) -> Any:
    """`bounds` has a start and a size for each."""
    return [a[at_axis(axis, slice(start, start + size))] for start, size in bounds]


def _at_least(function: Any, axes_for: Callable[[int], list[int | None]]) -> None:
    @implements(function)
    def at_least(builder: Builder, *arys: Any) -> Any:
        arrays = [as_array(builder, value) for value in arys]
        views = [rearranged(a, axes) if (axes := axes_for(a.ndim)) else a for a in arrays]
        return views[0] if len(views) == 1 else tuple(views)


_at_least(np.atleast_1d, lambda rank: [None] * (rank == 0))
_at_least(np.atleast_2d, lambda rank: [None, 0 if rank else None] if rank < 2 else [])
_at_least(np.atleast_3d, lambda rank: _IN_THREE.get(rank, []))


@implements(np.moveaxis)
def _moveaxis(builder: Builder, a: Any, source: Any, destination: Any) -> Array:
    a = as_array(builder, a)
    taken, places = as_axes(source, a.ndim), as_axes(destination, a.ndim)
    if len(taken) != len(places):
        raise Refusal("source and destination must have the same number of axes")
    order = [axis for axis in range(a.ndim) if axis not in taken]
    for place, axis in sorted(zip(places, taken, strict=True)):
        order.insert(place, axis)
    return rearranged(a, order)


@implements(np.rollaxis)
def _rollaxis(builder: Builder, a: Any, axis: Any, start: Any = None) -> Array:
    a = as_array(builder, a)
    own, before = as_axis(axis, a.ndim), 0 if start is None else as_constant(start, "start")
    before = before + a.ndim if before < 0 else before
    return _moveaxis(builder, a, own, before - (own < before))


@implements(np.squeeze, method="squeeze")
def _squeeze(builder: Builder, a: Any, axis: Any = None) -> Array:
    a = as_array(builder, a)
    if axis is None:
        dropped = [own for own, size in enumerate(a.shape) if size.constant == 1]
        message = (
            "squeeze() met an axis of size one that could not be foreseen; say which axis it is"
        )
        for size in (size for size in a.shape if size.constant != 1):
            require(~size.equals(1), ValueError, message)
    else:
        dropped = as_axes(axis, a.ndim)
        for own in dropped:
            message = "cannot select an axis to squeeze out which has size not equal to one"
            require(a.shape[own].equals(1), ValueError, message)
    kept = [own for own in range(a.ndim) if own not in dropped]
    return rearranged(a if all(a.shape[x].constant for x in dropped) else a.stored(), kept)


@implements(np.matrix_transpose, np.linalg.matrix_transpose, attribute="mT")
def _matrix_transpose(builder: Builder, x: Any) -> Array:
    return _moveaxis(builder, x, -1, -2)


@overload(np.fliplr)
def _fliplr(m: Any) -> Any:
    return np.flip(m, 1)


@overload(np.flipud)
def _flipud(m: Any) -> Any:
    return np.flip(m, 0)


@overload(np.rot90)
def _rot90(m: Any, k: Any = 1, axes: Any = (0, 1)) -> Any:
    m, turns = np.asarray(m), integer(k, "k") % 4
    first, second = axes_of(axes, m.ndim)
    if turns == 0:
        return m[...]
    if turns == 2:
        return np.flip(m, (first, second))
    return np.flip(np.swapaxes(m, first, second), first if turns == 1 else second)


@overload(np.trim_zeros)
def _trim_zeros(filt: Any, trim: Any = "fb") -> Any:
    require_choice("trim", trim, "fb", "bf", "f", "b", "FB", "BF", "F", "B")
    a = np.asarray(filt)
    require_rank("filt", a, 1, 1)
    start, end = 0, len(a)
    while trim not in "bB" and start < end and a[start] == 0:
        start += 1
    while trim not in "fF" and start < end and a[end - 1] == 0:
        end -= 1
    return a[start:end]


def _even_cut(length: Any, count: Any, k: Any) -> Any:
    """Where piece k starts. The first pieces are the longer ones."""
    return k * (length // count) + min(k, length % count)


@overload(np.array_split)
def _array_split(ary: Any, indices_or_sections: Any, axis: Any = 0) -> Any:
    a, cuts = np.asarray(ary), indices_or_sections
    axis = axis_of(axis, a.ndim)
    length, is_even = a.shape[axis], np.ndim(cuts) == 0
    count = integer(cuts, "the number of sections") if is_even else len(cuts) + 1
    if count <= 0:
        raise ValueError("number sections must be larger than 0.")
    if is_constant(count) and count <= _MOST_FIXED_PIECES and (is_even or is_sequence(cuts)):
        views = NO_ITEMS
        for k in positions(count):
            start = _even_cut(length, count, k) if is_even else cuts[k - 1] if k else 0
            end = _even_cut(length, count, k + 1) if is_even else (*cuts, length)[k]
            views = (*views, a[at_axis(axis, slice(start, end))])
        return [*views]
    bounds, start = np.empty((count, 2), np.intp), 0
    for k in range(count):
        end = (
            _even_cut(length, count, k + 1)
            if is_even
            else int(cuts[k])
            if k < count - 1
            else length
        )
        end = max(end + length, 0) if end < 0 else min(end, length)
        bounds[k, 0], bounds[k, 1], start = start, max(end - start, 0), end
    return _pieces(a, axis, bounds)


@overload(np.split)
def _split(ary: Any, indices_or_sections: Any, axis: Any = 0) -> Any:
    a = np.asarray(ary)
    if np.ndim(indices_or_sections) == 0 and a.shape[axis] % indices_or_sections:
        raise ValueError("array split does not result in an equal division")
    return np.array_split(a, indices_or_sections, axis)


@overload(np.hsplit)
def _hsplit(ary: Any, indices_or_sections: Any) -> Any:
    return np.split(ary, indices_or_sections, 1 if np.ndim(ary) > 1 else 0)


@overload(np.vsplit)
def _vsplit(ary: Any, indices_or_sections: Any) -> Any:
    require_rank("the array", np.asarray(ary), 2)
    return np.split(ary, indices_or_sections, 0)


@overload(np.dsplit)
def _dsplit(ary: Any, indices_or_sections: Any) -> Any:
    return np.split(ary, indices_or_sections, 2)
