"""Shuffling, and choosing from a population."""

from __future__ import annotations

from typing import Any

import numpy as np

from mlirjit._frontend.library.prelude import (
    axis_of,
    count_of,
    integer,
    last,
    refuse,
    require_rank,
    reshaped,
)
from mlirjit._frontend.library.random.drawing import is_legacy, method, shape_for
from mlirjit._frontend.library.random.integers import masked_up_to, up_to
from mlirjit._values.generators import GENERATOR


def swap(x: Any, i: Any, j: Any) -> None:
    for at in np.ndindex(x.shape[1:]):
        x[(i, *at)], x[(j, *at)] = x[(j, *at)], x[(i, *at)]


@method()
def _shuffle(self: Any, x: Any, axis: Any = 0) -> None:
    if not isinstance(x, np.ndarray):
        refuse("only an array can be shuffled by NumPy here", "convert it with np.array()")
    require_rank("what is shuffled", x, 1)
    items = np.moveaxis(x, axis, 0)
    for i in range(len(items) - 1 if items.size or is_legacy(self) else 0, 0, -1):
        swap(items, i, int(masked_up_to(self, i)))


@method()
def _permutation(self: Any, x: Any, axis: Any = 0) -> Any:
    if np.ndim(x) > 1:
        a = np.asarray(x)
        return a.take(self.permutation(a.shape[axis]), axis)
    result = np.array(x) if np.ndim(x) else np.arange(integer(x, "a population's size"))
    self.shuffle(result, axis)
    return result


@method(GENERATOR)
def _permuted(self: Any, x: Any, *, axis: Any = None, out: Any = None) -> Any:
    if axis is None and np.ndim(x) > 1:
        np.ravel(x if out is None else out, "K")  # It must have NumPy's order in memory.
    result = np.array(x) if out is None else out
    result[...] = x
    if axis is None:
        whole = result.T if np.isfortran(result) else result[...]
        line = whole.flatten()
        self.shuffle(line)
        whole[...] = line.reshape(whole.shape)
        return result
    lines = last(result, axis_of(axis, result.ndim))
    for at in np.ndindex(lines.shape[:-1]):
        self.shuffle(lines[at])
    return result


def _probabilities(p: Any, count: Any) -> Any:
    given = np.asarray(p)
    require_rank("p", given, 1, 1)
    p = given.astype(float)
    if len(p) != count:
        raise ValueError("a and p must have same size")
    if np.isnan(p.sum()) or np.any(p < 0):
        raise ValueError("Probabilities must be numbers that are not negative")
    if abs(p.sum() - 1) > np.sqrt(np.finfo(given.dtype if given.dtype.kind == "f" else float).eps):
        raise ValueError("Probabilities do not sum to 1.")
    return p


def _weighted(stream: Any, p: Any, size: Any) -> Any:
    totals = p.cumsum()
    return np.searchsorted(totals / totals[-1], stream.random(size), "right")


def _distinct_and_weighted(stream: Any, p: Any, wanted: Any) -> Any:
    if np.count_nonzero(p) < wanted:
        raise ValueError("Fewer non-zero entries in p than size")
    found, count = np.empty(wanted, np.int64), 0
    while count < wanted:
        for index in _weighted(stream, p, wanted - count):
            if p[index]:
                found[count], p[index] = index, 0
                count += 1
    return found


def _shuffle_down_to(stream: Any, items: Any, first: Any) -> None:
    for i in range(len(items) - 1, first - 1, -1):
        swap(items, i, int(up_to(stream, i)))


def is_new(table: Any, value: Any) -> Any:
    """Adds it to a hash set, whose length is a power of two and whose free places hold -1."""
    place = value & (len(table) - 1)
    while table[place] != -1 and table[place] != value:
        place = (place + 1) & (len(table) - 1)
    was_there, table[place] = table[place] == value, value
    return not was_there


def new_set(count: Any) -> Any:
    return np.full(2 << int(count).bit_length(), -1)


def _distinct(stream: Any, count: Any, wanted: Any, shuffle: Any) -> Any:
    if is_legacy(stream):
        return stream.permutation(count)[:wanted]
    if count > 10000 and wanted > count // (50 if shuffle else 20):
        everything = np.arange(count)
        _shuffle_down_to(stream, everything, max(count - wanted, 1))
        return everything[count - wanted :].copy()
    # Floyd's algorithm.
    found, seen = np.empty(wanted, np.int64), new_set(wanted)
    for k in range(wanted):
        end = count - wanted + k
        found[k] = int(up_to(stream, end))
        if not is_new(seen, found[k]):
            found[k] = end
            is_new(seen, end)
    if shuffle:
        _shuffle_down_to(stream, found, 1)
    return found


@method()
def _choice(
    self: Any,
    a: Any,
    size: Any = None,
    replace: Any = True,
    p: Any = None,
    axis: Any = 0,
    shuffle: Any = True,
) -> Any:
    if is_legacy(self):
        require_rank("a", np.asarray(a), 0, 1)
    count = np.shape(a)[axis] if np.ndim(a) else integer(a, "a population's size")
    shape = np.broadcast_shapes(shape_for(size))
    wanted = count_of(shape)
    if count <= 0 and wanted:
        raise ValueError("a cannot be empty unless no samples are taken")
    weights = None if p is None else _probabilities(p, count)
    if replace and p is None:
        chosen = (
            self.randint(count, None, size) if is_legacy(self) else self.integers(count, size=size)
        )
    elif replace:
        chosen = _weighted(self, weights, size)
    else:
        if wanted > max(count, 0):
            raise ValueError("Cannot take a larger sample than population when replace is False")
        if p is None:
            line = _distinct(self, count, wanted, shuffle)
        else:
            line = _distinct_and_weighted(self, weights, wanted)
        chosen = line[0] if size is None else reshaped(line, shape)
    if np.ndim(a) == 0:
        return int(chosen) if size is None else chosen
    return np.take(a, chosen, axis)
