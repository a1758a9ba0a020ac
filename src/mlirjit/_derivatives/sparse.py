"""Sparse Jacobians and Hessians. Columns that share no row are found in one direction."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from mlirjit._base.reducers import REDUCERS
from mlirjit._base.transforms import Seeds, Transform
from mlirjit._jit.dispatch import jit


def _greedy_colors(starts: Any, rows: Any, row_starts: Any, columns: Any, order: Any) -> Any:
    """Each column gets the least colour that no column which shares a row with it has."""
    colors = np.full(len(order), -1)
    taken_for = np.full(len(order) + 1, -1)
    for column in order:
        for row in rows[starts[column] : starts[column + 1]]:
            for other in columns[row_starts[row] : row_starts[row + 1]]:
                taken_for[colors[other]] = column
        colors[column] = 0
        while taken_for[colors[column]] == column:
            colors[column] += 1
    return colors


_compiled_colors = jit(_greedy_colors)


def _colors(pattern: Any) -> Any:
    by_columns, by_rows = pattern.tocsc(), pattern.tocsr()
    parts = (by_columns.indptr, by_columns.indices, by_rows.indptr, by_rows.indices)
    starts, rows, row_starts, columns = (x.astype(np.int64) for x in parts)
    return _compiled_colors(starts, rows, row_starts, columns, np.arange(pattern.shape[1]))


def _longest_row(pattern: Any) -> int:
    return int(np.diff(pattern.tocsr().indptr).max(initial=0))


def _hubs(pattern: Any) -> Any:
    """Which rows of a symmetric pattern are so full that they are better read from its columns."""
    lengths = np.diff(pattern.indptr)
    order = np.argsort(-lengths, kind="stable")
    # Each hub takes a colour, and the rest take at least as many as their longest row.
    count = np.argmin(np.arange(len(order) + 1) + np.append(lengths[order], 0))
    return np.isin(np.arange(len(order)), order[:count])


class SparseDerivative:
    """What `jacobian` and `hessian` make, given a sparsity pattern."""

    def __init__(
        self, make: Callable[[Transform], Any], transform: Transform, sparsity: Any
    ) -> None:
        import scipy.sparse

        if isinstance(transform.argnums, tuple):
            raise TypeError("argnums: a sparse derivative is by one argument")
        given = sparsity if scipy.sparse.issparse(sparsity) else np.asarray(sparsity)
        if given.ndim != 2:
            raise ValueError(f"sparsity: expected a matrix, got shape {given.shape}")
        pattern = scipy.sparse.csr_array(given != 0)
        is_symmetric = transform.kind == "hessian"
        if is_symmetric:
            if pattern.shape[0] != pattern.shape[1]:
                raise ValueError(f"sparsity: a Hessian is square, but this is {pattern.shape}")
            pattern = pattern + pattern.T
        pattern.sum_duplicates()
        self._transform, self._pattern = transform, pattern
        self._by_rows = transform.kind == "jacrev" or (
            transform.kind == "jacobian" and 2 * _longest_row(pattern.T) < _longest_row(pattern)
        )
        rows, columns = pattern.tocoo().coords[:: -1 if self._by_rows else 1]
        if is_symmetric:
            hubs = _hubs(pattern)
            rest = np.flatnonzero(~hubs)
            colors = np.cumsum(hubs) - 1
            colors[rest] = hubs.sum() + _colors(pattern[rest][:, rest])
            rows, columns = np.where(hubs[rows], [columns, rows], [rows, columns])
        else:
            colors = _colors(pattern.T if self._by_rows else pattern)
        # Where each entry is in the compressed matrix.
        self._places = rows, colors[columns]
        # One more direction, with a weight for every column, tells whether the pattern is whole.
        self._weights = np.random.default_rng(0).uniform(1, 2, len(colors)).astype(np.float16)
        seeds = np.vstack([colors == np.arange(colors.max(initial=-1) + 1)[:, None], self._weights])
        kind = transform.kind if is_symmetric else "jacrev" if self._by_rows else "jacfwd"
        self._compressed = make(
            transform._replace(kind=kind, seeds=Seeds(seeds.astype(np.float32)))
        )
        self.__name__, self.__signature__ = (
            self._compressed.__name__,
            self._compressed.__signature__,
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return REDUCERS["reduce_sparse"](self._transform, self._pattern)  # type: ignore[no-any-return]

    def __repr__(self) -> str:
        return f"<mlirjit.{self._transform.kind} of {self._transform.function!r}, sparse>"

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        found, pattern = self._compressed(*arguments, **keywords), self._pattern
        compressed, *extra = found if self._transform.has_aux else (found,)
        compressed = compressed.T if self._by_rows else compressed
        if len(compressed) != pattern.shape[self._by_rows]:
            axis = "columns" if self._by_rows else "rows"
            raise ValueError(
                f"the sparsity pattern has {pattern.shape[self._by_rows]} {axis}, "
                f"not {len(compressed)}"
            )
        entries = compressed[self._places], pattern.indices.copy(), pattern.indptr.copy()
        matrix = type(pattern)(entries, shape=pattern.shape)
        self._require_whole(matrix.T if self._by_rows else matrix, compressed)
        return (matrix, *extra) if extra else matrix

    def _require_whole(self, matrix: Any, compressed: Any) -> None:
        with np.errstate(all="ignore"):
            error = np.abs(matrix @ self._weights.astype(compressed.dtype) - compressed[:, -1])
            sizes = np.abs(
                compressed, where=np.isfinite(compressed), out=np.zeros(compressed.shape)
            )
            epsilon = np.finfo(compressed.dtype).eps
            totals, noise = sizes.sum(axis=1), 16 * epsilon * min(sizes.max(initial=0), 1)
            # A row whose terms all cancel holds only their rounding, which gives it no scale.
            allowed = np.where(sizes.max(axis=1) < noise, np.inf, epsilon**0.5 * totals)
        if (wrong := np.flatnonzero(np.isfinite(error) & (error > allowed))).size:
            axis = "column" if self._by_rows else "row"
            raise ValueError(
                f"the sparsity pattern lacks an entry that is not zero, in {axis} {wrong[0]}"
            )
