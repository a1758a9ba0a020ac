"""Arrays of indices, and reading or writing by them."""

from __future__ import annotations

from typing import Any

import numpy as np

from mlirjit._frontend.library.prelude import (
    NO_ITEMS,
    along_axis,
    at_axis,
    axis_of,
    constant,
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
    unwrapped,
    write_out,
)
from mlirjit._frontend.ops.registry import overload


@overload(np.flatnonzero)
def _flatnonzero(a: Any) -> Any:
    return np.nonzero(flat(a))[0]


@overload(np.argwhere)
def _argwhere(a: Any) -> Any:
    a = np.asarray(a)
    if a.ndim == 0:
        return np.empty((int(bool(a)), 0), np.intp)
    return np.stack(np.nonzero(a)).T


def _key_along(a: Any, indices: Any, axis: Any) -> Any:
    if indices.ndim != a.ndim:
        refuse("the indices and the array must have the same number of dimensions")
    if indices.dtype.kind not in "iu":
        refuse("the indices must be integers")
    key = NO_ITEMS
    for own in positions(a.ndim):
        index = indices if own == axis else along_axis(np.arange(a.shape[own]), own, a.ndim)
        key = (*key, index)
    return key


@overload(np.take_along_axis)
def _take_along_axis(arr: Any, indices: Any, axis: Any = -1) -> Any:
    a, axis = flat_or_along(arr, axis)
    return a[_key_along(a, np.asarray(indices), axis)]


@overload(np.put_along_axis)
def _put_along_axis(arr: Any, indices: Any, values: Any, axis: Any) -> None:
    if axis is None:
        arr.flat[indices] = np.broadcast_to(values, indices.shape)
    else:
        arr[_key_along(arr, np.asarray(indices), axis_of(axis, arr.ndim))] = values


def _bounded(indices: Any, length: Any, mode: Any) -> Any:
    require_choice("mode", mode, "raise", "wrap", "clip")
    if is_sequence(indices) and len(indices) == 0:
        return np.empty(0, np.intp)
    given = unwrapped(indices)
    # Bools are the indices 0 and 1 here, and no mask.
    given = given.astype(np.intp) if given.dtype.kind in "biu" else given
    if mode == "raise":
        return given
    return given % max(length, 1) if mode == "wrap" else np.clip(given, 0, max(length - 1, 0))


@overload(np.take, method="take")
def _take(a: Any, indices: Any, axis: Any = None, out: Any = None, mode: Any = "raise") -> Any:
    source, axis = flat_or_along(a, axis)
    taken = source[at_axis(axis, _bounded(indices, source.shape[axis], mode))]
    return write_out(out, taken.copy() if np.ndim(indices) == 0 else taken)


@overload(np.put, method="put")
def _put(a: Any, ind: Any, v: Any, mode: Any = "raise") -> None:
    a.flat[flat(_bounded(ind, a.size, mode))] = flat(v)


@overload(np.putmask)
def _putmask(a: Any, /, mask: Any, values: Any) -> None:
    if np.size(mask) != a.size:
        raise ValueError("putmask: mask and data must be the same size")
    if np.size(values) == 0:
        return
    new = values if np.ndim(values) == 0 else np.resize(values, a.shape)
    a[...] = np.where(reshaped(flat(mask), a.shape), np.asarray(new).astype(a.dtype), a)


@overload(np.place)
def _place(arr: Any, mask: Any, vals: Any) -> None:
    if np.size(mask) != arr.size:
        raise ValueError("place: mask and data must be the same size")
    places = np.flatnonzero(mask)
    if len(places) and np.size(vals) == 0:
        raise ValueError("Cannot insert from an empty array!")
    arr.flat[places] = flat(vals)


@overload(np.copyto)
def _copyto(dst: Any, src: Any, casting: Any = "same_kind", where: Any = None) -> None:
    if not np.can_cast(
        np.result_type(src, dst.dtype) if np.isscalar(src) else np.asarray(src).dtype,
        dst.dtype,
        casting,
    ):
        refuse("the source's dtype cannot be cast to the destination's by that rule")
    dst[...] = src if where is None else np.where(where, np.array(src, dst.dtype), dst)


@overload(np.compress)
def _compress(condition: Any, a: Any, axis: Any = None, out: Any = None) -> Any:
    require_rank("the condition", np.asarray(condition), 1, 1)
    return np.take(a, np.flatnonzero(condition), axis, out)


@overload(method="compress")
def _compress_method(a: Any, condition: Any, axis: Any = None, out: Any = None) -> Any:
    return np.compress(condition, a, axis, out)


@overload(np.extract)
def _extract(condition: Any, arr: Any) -> Any:
    return np.compress(flat(condition), arr)


@overload(np.select)
def _select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    if not (is_sequence(condlist) and is_sequence(choicelist)) or len(condlist) != len(choicelist):
        refuse("select() takes two tuples or lists of one length")
    result, dtype = default, np.result_type(*choicelist, default)
    for k in positions(len(condlist))[::-1]:
        if np.asarray(condlist[k]).dtype != bool:
            refuse("each condition of select() must be boolean")
        result = np.where(condlist[k], np.asarray(choicelist[k], dtype), result)
    return result


@overload(np.choose, method="choose")
def _choose(a: Any, choices: Any, out: Any = None, mode: Any = "raise") -> Any:
    which = np.asarray(_bounded(a, len(choices), mode))
    if np.any((which < 0) | (which >= len(choices))):
        raise ValueError("invalid entry in choice array")
    if is_sequence(choices):
        result = np.asarray(choices[0], np.result_type(*choices))
        for k in positions(len(choices)):
            result = np.where(which == k, choices[k], result)
        return write_out(out, unwrapped(result))
    key: Any = (which,)
    for axis in positions(choices.ndim - 1):
        key = (*key, along_axis(np.arange(choices.shape[axis + 1]), axis + 1, choices.ndim))
    return write_out(out, choices[key])


@overload(checks=False)
def _triangle(n: Any, k: Any, m: Any, is_upper: Any) -> Any:
    rows, columns = max(integer(n, "n"), 0), max(integer(n if m is None else m, "m"), 0)
    shift = min(max(integer(k, "k"), -rows - 1), columns + 1) + (0 if is_upper else 1)
    count = 0
    for i in range(rows):
        cut = min(max(i + shift, 0), columns)
        count += columns - cut if is_upper else cut
    down, across, count = np.empty(count, np.intp), np.empty(count, np.intp), 0
    for i in range(rows):
        cut = min(max(i + shift, 0), columns)
        start, end = (cut, columns) if is_upper else (0, cut)
        for j in range(end - start):
            down[count + j], across[count + j] = i, start + j
        count += end - start
    return down, across


@overload(np.triu_indices)
def _triu_indices(n: Any, k: Any = 0, m: Any = None) -> Any:
    return _triangle(n, k, m, True)


@overload(np.tril_indices)
def _tril_indices(n: Any, k: Any = 0, m: Any = None) -> Any:
    return _triangle(n, k, m, False)


@overload(np.triu_indices_from)
def _triu_indices_from(arr: Any, k: Any = 0) -> Any:
    require_rank("the array", arr, 2, 2)
    return _triangle(arr.shape[0], k, arr.shape[1], True)


@overload(np.tril_indices_from)
def _tril_indices_from(arr: Any, k: Any = 0) -> Any:
    require_rank("the array", arr, 2, 2)
    return _triangle(arr.shape[0], k, arr.shape[1], False)


@overload(np.diag_indices)
def _diag_indices(n: Any, ndim: Any = 2) -> Any:
    return (np.arange(n),) * ndim


def _require_cube(a: Any) -> None:
    require_rank("the array", a, 2)
    if a.shape != (len(a),) * a.ndim:
        raise ValueError("All dimensions of input must be of equal length")


@overload(np.diag_indices_from)
def _diag_indices_from(arr: Any) -> Any:
    _require_cube(arr)
    return np.diag_indices(len(arr), arr.ndim)


@overload(np.fill_diagonal)
def _fill_diagonal(a: Any, val: Any, wrap: Any = False) -> None:
    if a.ndim != 2:
        _require_cube(a)
    values, rows, columns = flat(np.array(val, a.dtype)), len(a), a.shape[1]
    count = min(rows, columns) if len(values) else 0
    # A tall matrix wraps round after a row that is left out.
    if wrap and rows > columns and count:
        count = (rows * columns + columns) // (columns + 1)
    for k in range(count):
        row, column = divmod(k * (columns + 1), columns) if wrap and a.ndim == 2 else (k, k)
        a[(row, *(column,) * (a.ndim - 1))] = values[k % len(values)]


@overload(np.indices)
def _indices(dimensions: Any, dtype: Any = int, sparse: Any = False) -> Any:
    shape, lines = tuple(dimensions), NO_ITEMS
    for axis in positions(len(shape)):
        line = along_axis(np.arange(shape[axis], dtype=dtype), axis, len(shape))
        lines = (*lines, line[(None,) * axis + (...,)])
    if constant(sparse, "sparse"):
        return lines
    result = np.empty((len(shape), *shape), dtype)
    for axis in positions(len(shape)):
        result[axis] = lines[axis]
    return result


@overload(np.ix_)
def _ix(*args: Any) -> Any:
    lines = NO_ITEMS
    for axis in positions(len(args)):
        line = np.asarray(args[axis])
        require_rank("each index", line, 1, 1)
        line = np.flatnonzero(line) if line.dtype == bool else line
        lines = (*lines, along_axis(line, axis, len(args))[(None,) * axis + (...,)])
    return lines


def _in_order(items: Any, order: Any) -> Any:
    """With the axis that changes fastest first."""
    require_choice("order", order, "C", "F")
    items = tuple(items) if is_sequence(items) else (items,)
    return items[::-1] if order == "C" else items


@overload(np.unravel_index)
def _unravel_index(indices: Any, shape: Any, order: Any = "C") -> Any:
    sizes, rest, found = _in_order(shape, order), unwrapped(indices), NO_ITEMS
    if rest.dtype.kind not in "biu":
        refuse("the indices must be integers")
    rest = rest.astype(np.intp)
    if np.any((rest < 0) | (rest >= count_of(np.broadcast_shapes(sizes)))):
        raise ValueError("an index is out of bounds for an array of this shape")
    for size in sizes:
        found, rest = (*found, rest % np.intp(size)), rest // np.intp(size)
    return _in_order(found, order)


@overload(np.ravel_multi_index)
def _ravel_multi_index(multi_index: Any, dims: Any, mode: Any = "raise", order: Any = "C") -> Any:
    sizes = tuple(dims) if is_sequence(dims) else (dims,)
    if len(multi_index) != len(sizes):
        raise ValueError(f"parameter multi_index must be a sequence of length {len(sizes)}")
    total = np.intp(0)
    for axis in _in_order(positions(len(sizes)), order)[::-1]:
        size = integer(sizes[axis], "a size")
        index = _bounded(multi_index[axis], size, mode[axis] if is_sequence(mode) else mode)
        if np.any((index < 0) | (index >= size)):
            raise ValueError("invalid entry in coordinates array")
        total = total * size + index.astype(np.intp)
    return total


@overload(np.fromfunction)
def _fromfunction(function: Any, shape: Any, *, dtype: Any = float) -> Any:
    return function(*np.indices(shape, dtype))


@overload(np.apply_along_axis)
def _apply_along_axis(func1d: Any, axis: Any, arr: Any, *args: Any, **kwargs: Any) -> Any:
    a = np.asarray(arr)
    axis = axis_of(axis, a.ndim)
    lines = np.moveaxis(a, axis, -1)
    outer = lines.shape[:-1]
    if count_of(outer) == 0:
        raise ValueError("Cannot apply_along_axis when any iteration dimensions are 0")
    first = np.asarray(func1d(lines[(0,) * len(outer)], *args, **kwargs))
    result, is_first = np.empty((*outer, *first.shape), first.dtype), True
    for at in np.ndindex(outer):
        result[(*at, ...)] = first if is_first else np.asarray(func1d(lines[at], *args, **kwargs))
        is_first = False
    own = positions(result.ndim)
    return np.moveaxis(result, own[len(outer) :], own[axis : axis + first.ndim])


@overload(np.piecewise)
def _piecewise(x: Any, condlist: Any, funclist: Any) -> Any:
    x, conditions = np.asarray(x), tuple(condlist) if is_sequence(condlist) else (condlist,)
    if len(funclist) == len(conditions) + 1:
        conditions = (*conditions, ~np.any(np.stack(conditions), 0))
    if len(funclist) != len(conditions) or x.ndim == 0:
        refuse("piecewise() takes an array, and a function for each condition or one more")
    result = np.zeros_like(x)
    for condition, piece in zip(conditions, funclist):  # noqa: B905
        result[condition] = piece(x[condition]) if callable(piece) else piece
    return result
