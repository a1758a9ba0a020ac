"""Medians and quantiles. They sort, since NumPy's vectorised sort beats several selections."""

from __future__ import annotations

from typing import Any

import numpy as np

from mlirjit._frontend.library.prelude import (
    dtype_from,
    flat,
    inexact,
    new_rows,
    reduced_shape,
    refuse,
    require_choice,
    reshaped,
    unwrapped,
    while_compiling,
    working_type,
    write_out,
)
from mlirjit._frontend.ops.registry import overload

# Hyndman and Fan's alpha and beta, for the methods that they define so.
_PLOTTING_POSITIONS = {
    "interpolated_inverted_cdf": (0, 1),
    "hazen": (0.5, 0.5),
    "weibull": (0, 0),
    "median_unbiased": (1 / 3, 1 / 3),
    "normal_unbiased": (3 / 8, 3 / 8),
}
_DISCRETE = ("lower", "higher", "nearest", "inverted_cdf", "closest_observation")
_METHODS = ("linear", "midpoint", "averaged_inverted_cdf", *_DISCRETE, *_PLOTTING_POSITIONS)
_plotting_position = while_compiling(_PLOTTING_POSITIONS.__getitem__)


def _count_in(row: Any, skips_nan: Any) -> Any:
    """How many numbers of a sorted row count. With a NaN that is not skipped, none do."""
    count = len(row)
    if row.dtype.kind in "fc":
        while count and np.isnan(row[count - 1]):
            count = count - 1 if skips_nan else 0
    return count


def _median(a: Any, axis: Any, out: Any, keepdims: Any, skips_nan: Any) -> Any:
    a = np.asarray(a)
    rows, dtype = new_rows(a, axis), inexact(a.dtype)
    rows.sort()
    result, wide = np.empty(len(rows), dtype), working_type(dtype)
    for i in range(len(rows)):
        count = _count_in(rows[i], skips_nan)
        if count == 0:
            result[i] = np.nan
        elif count & 1:
            result[i] = rows[i, count >> 1]
        else:
            result[i] = (
                rows[i, (count >> 1) - 1].astype(wide) + rows[i, count >> 1].astype(wide)
            ) / 2
    return write_out(out, unwrapped(reshaped(result, reduced_shape(a, axis, keepdims))))


@overload(np.median, checks=False)
def _plain_median(
    a: Any, axis: Any = None, out: Any = None, overwrite_input: Any = False, keepdims: Any = False
) -> Any:
    return _median(a, axis, out, keepdims, False)


@overload(np.nanmedian, checks=False)
def _nanmedian(
    a: Any, axis: Any = None, out: Any = None, overwrite_input: Any = False, keepdims: Any = False
) -> Any:
    return _median(a, axis, out, keepdims, True)


def _chosen_index(count: Any, q: Any, method: Any) -> Any:
    if method == "lower":
        return np.floor((count - 1) * q)
    if method == "higher":
        return np.ceil((count - 1) * q)
    if method == "nearest":
        return np.rint((count - 1) * q)
    if method == "inverted_cdf":
        return np.ceil(count * q - 1)
    index = count * q - 1 - 0.5
    below = np.floor(index)
    return below if index == below and below % 2 == 1 else below + 1


def _virtual_index(count: Any, q: Any, method: Any) -> Any:
    if method == "linear":
        return (count - 1) * q
    if method == "midpoint":
        return 0.5 * (np.floor((count - 1) * q) + np.ceil((count - 1) * q))
    if method == "averaged_inverted_cdf":
        return count * q - 1
    alpha, beta = _plotting_position(method)
    return count * q + (alpha + q * (1 - alpha - beta)) - 1


def _quantile_of(row: Any, count: Any, q: Any, method: Any, dtype: Any) -> Any:
    if method in _DISCRETE:
        return row[min(max(int(_chosen_index(count, q, method)), 0), count - 1)].astype(dtype)
    index = _virtual_index(count, q, method)
    below = int(np.floor(index))
    share = (index - below).astype(dtype)
    if method == "averaged_inverted_cdf":
        share = dtype.type(0.5 if share == 0 else 1)
    low = row[min(max(below, 0), count - 1)].astype(dtype)
    high = row[min(max(below + 1, 0), count - 1)].astype(dtype)
    # From the nearer end, so that the result never passes the other.
    return high - (high - low) * (1 - share) if share >= 0.5 else low + (high - low) * share


def _quantiles(
    function: Any, a: Any, q: Any, axis: Any, out: Any, method: Any, keepdims: Any
) -> Any:
    require_choice("method", method, *_METHODS)
    a, is_percent = np.asarray(a), function in (np.percentile, np.nanpercentile)
    dtype = dtype_from(function, a, q, method=method)
    shares = flat(q).astype(inexact(np.asarray(q).dtype))
    if is_percent:
        shares = shares / 100
    for share in shares:
        if not 0 <= share <= 1 and is_percent:
            raise ValueError("Percentiles must be in the range [0, 100]")
        if not 0 <= share <= 1:
            raise ValueError("Quantiles must be in the range [0, 1]")
    rows, skips_nan = new_rows(a, axis), function in (np.nanquantile, np.nanpercentile)
    if rows.shape[1] == 0 and len(rows) and not (skips_nan and dtype.kind == "f"):
        raise IndexError("index -1 is out of bounds for axis 0 with size 0")
    rows.sort()
    result = np.empty((len(shares), len(rows)), dtype)
    for i in range(len(rows)):
        count = _count_in(rows[i], skips_nan)
        for k in range(len(shares)):
            if dtype.kind == "f" and count == 0:
                result[k, i] = np.nan
            else:
                result[k, i] = _quantile_of(rows[i], count, shares[k], method, dtype)
    shape = (*np.shape(q), *reduced_shape(a, axis, keepdims))
    return write_out(out, unwrapped(reshaped(result, shape)))


def _register(function: Any) -> None:
    @overload(function, checks=False)
    def quantiles(
        a: Any,
        q: Any,
        axis: Any = None,
        out: Any = None,
        overwrite_input: Any = False,
        method: Any = "linear",
        keepdims: Any = False,
        *,
        weights: Any = None,
    ) -> Any:
        if weights is not None:
            refuse("weighted quantiles cannot be compiled", "use np.cumsum and np.searchsorted")
        return _quantiles(function, a, q, axis, out, method, keepdims)


for _function in (np.quantile, np.percentile, np.nanquantile, np.nanpercentile):
    _register(_function)
