"""NumPy's joining functions, for a list whose length is not known while compiling."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from mlirjit._frontend.library.prelude import at_axis, axis_of, with_item, without_item
from mlirjit._frontend.ops.registry import FOR_LISTS, Overload


def _for_lists(function: Any) -> Callable[[Any], Any]:
    def register(body: Any) -> Any:
        FOR_LISTS[id(function)] = Overload(body, checks=True)
        return body

    return register


@_for_lists(np.concatenate)
def _concatenate(arrays: Any, axis: Any = 0, *, dtype: Any = None) -> Any:
    if not arrays:
        raise ValueError("need at least one array to concatenate")
    if axis is None:
        return np.concatenate([np.ravel(x) for x in arrays], dtype=dtype)
    first = np.asarray(arrays[0])
    own, start = axis_of(axis, first.ndim), 0
    shape = with_item(first.shape, own, sum(np.shape(x)[own] for x in arrays))
    result = np.empty(shape, first.dtype if dtype is None else dtype)
    for item in arrays:
        part = np.asarray(item)
        if without_item(part.shape, own) != without_item(shape, own):
            raise ValueError("the arrays must have the same sizes, but along the joined axis")
        result[at_axis(own, slice(start, start + part.shape[own]))] = part
        start += part.shape[own]
    return result


@_for_lists(np.stack)
def _stack(arrays: Any, axis: Any = 0, *, dtype: Any = None) -> Any:
    return np.concatenate([np.expand_dims(x, axis) for x in arrays], axis, dtype=dtype)


@_for_lists(np.vstack)
def _vstack(tup: Any, *, dtype: Any = None) -> Any:
    return np.concatenate([np.atleast_2d(x) for x in tup], dtype=dtype)


@_for_lists(np.hstack)
def _hstack(tup: Any, *, dtype: Any = None) -> Any:
    parts = [np.atleast_1d(x) for x in tup]
    if not parts:
        raise ValueError("need at least one array to concatenate")
    return np.concatenate(parts, int(parts[0].ndim > 1), dtype=dtype)


@_for_lists(np.column_stack)
def _column_stack(tup: Any) -> Any:
    return np.hstack([np.asarray(x) if np.ndim(x) > 1 else np.atleast_2d(x).T for x in tup])
