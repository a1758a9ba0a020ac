"""Distinct elements, and arrays as sets."""

from __future__ import annotations

from typing import Any

import numpy as np

from mlirjit._frontend.library.prelude import (
    axis_of,
    constant,
    count_of,
    flat,
    reshaped,
)
from mlirjit._frontend.ops.registry import overload

# Up to this many candidates are each compared with every element.
_FEWEST_SEARCHED = 16
# A table of integers may be this many times as long as the arrays that it serves.
_SPARSEST_TABLE = 6


def _differs(a: Any, b: Any, equal_nan: Any) -> Any:
    if a.dtype.kind in "fc":
        return (a != b) & ~((a != a) & (b != b) & bool(equal_nan))
    return a != b


def _starts_of_runs(ordered: Any, equal_nan: Any) -> Any:
    is_first = np.empty(len(ordered), bool)
    is_first[:1] = True
    if ordered.ndim == 1:
        is_first[1:] = _differs(ordered[1:], ordered[:-1], equal_nan)
    else:
        is_first[1:] = (ordered[1:] != ordered[:-1]).any(axis=1)
    return is_first


@overload(checks=False)
def _distinct(values: Any, equal_nan: Any) -> Any:
    ordered = np.sort(values)
    count = min(len(ordered), 1)
    for i in range(1, len(ordered)):
        value = ordered[i]
        is_new = _differs(value, ordered[i - 1], equal_nan)
        # What this overwrites is the next element's equal, or has been passed.
        ordered[count] = value if count < i else ordered[count]
        count += int(is_new)
    return ordered[:count].copy()


def _order_of_rows(rows: Any) -> Any:
    order = np.arange(len(rows))
    for column in range(rows.shape[1] - 1, -1, -1):
        order = order[np.argsort(rows[order, column], stable=True)]
    return order


@overload(np.unique)
def _unique(
    ar: Any,
    return_index: Any = False,
    return_inverse: Any = False,
    return_counts: Any = False,
    axis: Any = None,
    *,
    equal_nan: Any = True,
    sorted: Any = True,
) -> Any:
    a = np.asarray(ar)
    is_flat = axis is None or a.ndim == 1
    wants_order = constant(return_index, "return_index") or constant(
        return_inverse, "return_inverse"
    )
    if is_flat and not (wants_order or constant(return_counts, "return_counts")):
        return _distinct(flat(a), equal_nan)
    if is_flat:
        items = flat(a)
        order: Any = np.argsort(items, stable=return_index) if wants_order else None
        ordered = np.sort(items) if order is None else items[order]
    else:
        items = np.moveaxis(a, axis_of(axis, a.ndim), 0)
        rows = reshaped(items.copy(), (len(items), count_of(items.shape[1:])))
        order = _order_of_rows(rows)
        ordered = rows[order]
    is_first = _starts_of_runs(ordered, equal_nan)
    starts = np.flatnonzero(is_first)
    results: Any = (ordered[starts] if is_flat else np.moveaxis(items[order[starts]], 0, axis),)
    if return_index:
        results = (*results, order[starts])
    if return_inverse:
        inverse = np.empty(len(items), np.intp)
        inverse[order] = np.cumsum(is_first) - 1
        results = (*results, reshaped(inverse, a.shape) if axis is None else inverse)
    if return_counts:
        results = (*results, np.diff(np.append(starts, len(items))))
    return results if len(results) > 1 else results[0]


@overload(np.unique_values)
def _unique_values(x: Any) -> Any:
    return np.unique(x, equal_nan=False)


_UniqueCounts = type(np.unique_counts([0]))
_UniqueInverse = type(np.unique_inverse([0]))
_UniqueAll = type(np.unique_all([0]))


@overload(np.unique_counts)
def _unique_counts(x: Any) -> Any:
    return _UniqueCounts(*np.unique(x, return_counts=True, equal_nan=False))


@overload(np.unique_inverse)
def _unique_inverse(x: Any) -> Any:
    return _UniqueInverse(*np.unique(x, return_inverse=True, equal_nan=False))


@overload(np.unique_all)
def _unique_all(x: Any) -> Any:
    return _UniqueAll(*np.unique(x, True, True, True, equal_nan=False))


@overload(checks=False)
def _are_among(elements: Any, candidates: Any) -> Any:
    found = np.zeros(len(elements), bool)
    if len(candidates) < _FEWEST_SEARCHED:
        for i in range(len(elements)):
            is_found = False
            for candidate in candidates:
                is_found |= elements[i] == candidate
            found[i] = is_found
        return found
    dtype = np.result_type(elements.dtype, candidates.dtype)
    if dtype.kind in "iu":
        low, high = candidates.min().astype(dtype), candidates.max().astype(dtype)
        span = high.astype(np.uint64) - low.astype(np.uint64)
        if span < _SPARSEST_TABLE * (len(elements) + len(candidates)):
            # Its last entry stands for all that is out of range.
            table = np.zeros(int(span) + 2, bool)
            for candidate in candidates:
                table[candidate.astype(np.int64) - low.astype(np.int64)] = True
            for i in range(len(elements)):
                distance = elements[i].astype(np.uint64) - low.astype(np.uint64)
                found[i] = table[np.minimum(distance, span + 1)]
            return found
    ordered = np.sort(candidates)
    return ordered[np.minimum(np.searchsorted(ordered, elements), len(ordered) - 1)] == elements


@overload(np.isin)
def _isin(
    element: Any,
    test_elements: Any,
    assume_unique: Any = False,
    invert: Any = False,
    *,
    kind: Any = None,
) -> Any:
    elements = np.asarray(element)
    found = _are_among(flat(elements), flat(test_elements))
    return reshaped(found != bool(invert), elements.shape)


@overload(np.union1d)
def _union1d(ar1: Any, ar2: Any) -> Any:
    return np.unique(np.concatenate((flat(ar1), flat(ar2))))


def _as_set(a: Any, assume_unique: Any) -> Any:
    return flat(a) if assume_unique else np.unique(a)


@overload(np.intersect1d)
def _intersect1d(
    ar1: Any, ar2: Any, assume_unique: Any = False, return_indices: Any = False
) -> Any:
    if not constant(return_indices, "return_indices"):
        both = np.sort(np.concatenate((_as_set(ar1, assume_unique), _as_set(ar2, assume_unique))))
        return both[:-1][both[1:] == both[:-1]]
    a, first_in_a = np.unique(ar1, return_index=True)
    b, first_in_b = np.unique(ar2, return_index=True)
    both = np.concatenate((a, b))
    order = np.argsort(both, stable=True)
    both = both[order]
    pairs = np.flatnonzero(both[1:] == both[:-1])
    return both[pairs], first_in_a[order[pairs]], first_in_b[order[pairs + 1] - len(a)]


@overload(np.setxor1d)
def _setxor1d(ar1: Any, ar2: Any, assume_unique: Any = False) -> Any:
    both = np.sort(np.concatenate((_as_set(ar1, assume_unique), _as_set(ar2, assume_unique))))
    is_alone = np.ones(len(both), bool)
    is_alone[1:] = both[1:] != both[:-1]
    is_alone[:-1] &= both[1:] != both[:-1]
    return both[is_alone]


@overload(np.setdiff1d)
def _setdiff1d(ar1: Any, ar2: Any, assume_unique: Any = False) -> Any:
    a = _as_set(ar1, assume_unique)
    return a[np.isin(a, ar2, invert=True)]


if hasattr(np, "in1d"):

    @overload(np.in1d)
    def _in1d(ar1: Any, ar2: Any, assume_unique: Any = False, invert: Any = False) -> Any:
        return np.isin(flat(ar1), ar2, invert=invert)
