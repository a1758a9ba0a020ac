"""Counting values into bins."""

from __future__ import annotations

from typing import Any

import numpy as np

from mlirjit._frontend.library.prelude import (
    constant,
    flat,
    integer,
    is_constant,
    is_sequence,
    refuse,
    require_rank,
)
from mlirjit._frontend.library.sorting import place_of
from mlirjit._frontend.ops.registry import overload

# Bins are found for this many values at a time, and then counted one by one.
_BLOCK = 1024


@overload(np.bincount, checks=False)
def _bincount(x: Any, /, weights: Any = None, minlength: Any = 0) -> Any:
    x = np.asarray(x)
    require_rank("x", x, 1, 1)
    if x.dtype.kind not in "biu":
        refuse("bincount() takes integers", "convert them with .astype(int)")
    if minlength < 0:
        raise ValueError("'minlength' must not be negative")
    bins, size = x.astype(np.intp, copy=False), integer(minlength)
    if len(bins):
        # Without its sign, a negative number is larger than any other.
        largest = bins.astype(np.uint64).max().astype(np.intp)
        if largest < 0:
            raise ValueError("'list' argument must have no negative elements")
        size = max(size, min(int(largest), 2**62) + 1)
    if weights is None:
        counts = np.zeros(size, np.intp)
        for place in bins:
            counts[place] += 1
        return counts
    w = np.asarray(weights)
    require_rank("weights", w, 1, 1)
    if len(w) != len(bins):
        raise ValueError("The weights and list don't have the same length.")
    sums = np.zeros(size)
    for i in range(len(bins)):
        sums[bins[i]] += w[i]
    return sums


def _as_numbers(a: Any) -> Any:
    a = flat(a)
    if a.dtype.kind == "c":
        refuse("a histogram takes real numbers")
    return a.astype(np.uint8) if a.dtype.kind == "b" else a


def _even_edges(a: Any, count: Any, span: Any) -> Any:
    if count < 1:
        raise ValueError("`bins` must be positive, when an integer")
    if span is None:
        dtype = a.dtype if a.dtype.kind == "f" else np.dtype(float)
        low, high = dtype.type(0), dtype.type(1)
        if len(a):
            low, high = a.min().astype(dtype), a.max().astype(dtype)
        if not (np.isfinite(low) and np.isfinite(high)):
            raise ValueError(f"autodetected range of [{low}, {high}] is not finite")
    else:
        low, high = span
        dtype = np.result_type(low, high, a.dtype, 1.0)
        low, high = low + 0.0, high + 0.0
        if low > high:
            raise ValueError("max must be larger than min in range parameter.")
        if not (np.isfinite(low) and np.isfinite(high)):
            raise ValueError(f"supplied range of [{low}, {high}] is not finite")
    if low == high:
        low, high = low - 0.5, high + 0.5
    edges = np.linspace(low, high, integer(count, "bins") + 1, dtype=dtype)
    if np.any(edges[:-1] >= edges[1:]):
        raise ValueError(f"Too many bins for data range. Cannot create {count} finite-sized bins.")
    return edges


def _edges(a: Any, bins: Any, span: Any) -> Any:
    if isinstance(bins, str):
        refuse("a rule for the number of bins cannot be compiled", "give the number or the edges")
    if np.ndim(bins) == 0:
        return _even_edges(a, bins, span)
    edges = np.asarray(bins)
    require_rank("bins", edges, 1, 1)
    if np.any(edges[:-1] > edges[1:]):
        raise ValueError("`bins` must increase monotonically, when an array")
    return edges


def _bins_of(values: Any, edges: Any) -> Any:
    """The bin of each value. One past the last stands for those that are in none."""
    count = len(edges) - 1
    places = np.minimum(np.searchsorted(edges, values, "right") - 1, count - 1)
    return np.where((values >= edges[0]) & (values <= edges[count]), places, count)


def _count_evenly(totals: Any, values: Any, edges: Any, weights: Any) -> None:
    count, low, high = len(edges) - 1, edges[0], edges[len(edges) - 1]
    scale = count / (high.astype(float) - low)
    # In bins: how far from its middle a value is sure not to have been rounded into the next.
    sure = 0.5 - 8 * scale * max(abs(low), abs(high)) * np.finfo(edges.dtype).eps
    for i in range(len(values)):
        value = values[i]
        if low <= value <= high:
            # The outer edges have no bin beyond them to be confused with.
            scaled = min(count - 0.5, max(0.5, (value - low.astype(float)) * scale))
            place = int(scaled)
            if not abs(scaled - place - 0.5) < sure:
                place = (
                    max(place_of(edges[:count], value.astype(np.result_type(value, low)), True), 1)
                    - 1
                )
            totals[place] += 1 if weights is None else weights[i]


@overload(np.histogram_bin_edges)
def _histogram_bin_edges(a: Any, bins: Any = 10, range: Any = None, weights: Any = None) -> Any:
    return _edges(_as_numbers(a), bins, range)


def _add_up(totals: Any, places: Any, weights: Any) -> None:
    for i in range(len(places)):
        totals[places[i]] += 1 if weights is None else weights[i]


def _count_in_blocks(values: Any, edges: Any, are_even: Any, weights: Any) -> Any:
    dtype = np.intp if weights is None else weights.dtype
    totals = np.zeros(max(len(edges), 1), np.result_type(dtype, np.intp))
    if are_even:
        _count_evenly(totals, values, edges, weights)
        return totals[:-1].astype(dtype)
    for start in range(0, len(values) if len(edges) > 1 else 0, _BLOCK):
        places = _bins_of(values[start : start + _BLOCK], edges)
        _add_up(totals, places, None if weights is None else weights[start:])
    return totals[:-1].astype(dtype)


@overload(np.histogram, checks=False)
def _histogram(
    a: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> Any:
    if weights is not None and np.shape(weights) != np.shape(a):
        raise ValueError("weights should have the same shape as a.")
    values = _as_numbers(a)
    edges = _edges(values, bins, range)
    w = None if weights is None else flat(weights)
    counts = _count_in_blocks(values, edges, np.ndim(bins) == 0, w)
    if density is not None and constant(density, "density"):
        return counts / np.diff(edges).astype(float) / counts.sum(), edges
    return counts, edges


def _edges_along(axis: Any, values: Any, bins: Any, span: Any) -> Any:
    """`bins` has an item for each axis if it has two. Otherwise it serves for both."""
    if is_sequence(bins):
        return _edges(values, bins[axis] if len(bins) == 2 else bins, span)
    if not isinstance(bins, list | tuple) and (isinstance(bins, str) or np.ndim(bins) == 0):
        return _edges(values, bins, span)
    if len(bins) < 2:
        raise ValueError("`bins` must have at least two edges, or an item for each axis")
    own = bins[axis]
    if np.ndim(own) > 0:
        if len(bins) != 2:
            raise ValueError("`bins` must be a scalar or 1d array for each axis")
        return _edges(values, own, span)
    if np.asarray(own).dtype.kind == "f":
        if len(bins) == 2:
            raise TypeError("`bins` must be integers, when there is one for each axis")
        return _edges(values, bins, span)
    if is_constant(len(bins)):
        return _edges(values, own if len(bins) == 2 else bins, span)
    # Counts or edges: the length tells only at run time, so both must give one dtype.
    if len(bins) == 2:
        return _edges(values, own, span).astype(float, copy=False)
    return _edges(values, bins, span).astype(float)


@overload(np.histogram2d, checks=False)
def _histogram2d(
    x: Any, y: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> Any:
    for given in (x, y, x if weights is None else weights):
        require_rank("x, y and the weights", np.asarray(given), 1, 1)
    both = np.stack((_as_numbers(x), _as_numbers(y)))
    if weights is not None and len(weights) != both.shape[1]:
        raise ValueError("The weights and list don't have the same length.")
    across = _edges_along(0, both[0], bins, None if range is None else range[0])
    down = _edges_along(1, both[1], bins, None if range is None else range[1])
    if len(across) < 2 or len(down) < 2:
        raise ValueError("`bins` must have at least two edges")
    totals = np.zeros((len(across), len(down)))
    places = _bins_of(both[0], across) * len(down) + _bins_of(both[1], down)
    _add_up(totals.ravel(), places, None if weights is None else flat(weights))
    counts = totals[:-1, :-1].copy()
    if density is not None and density:
        counts = counts / np.diff(across)[:, None] / np.diff(down) / counts.sum()
    return counts, across, down
