"""SciPy's CSR, CSC and COO matrices. Each is an object, and these stand for its methods."""

from __future__ import annotations

from typing import Any

import numpy as np
import scipy.sparse

from mlirjit._base.prange import prange
from mlirjit._frontend.ir.builder import Builder
from mlirjit._frontend.library.containers.objects import Instance, blank
from mlirjit._frontend.library.prelude import refuse, require_rank, while_compiling
from mlirjit._frontend.ops.registry import intrinsic, overload

_FORMATS = ("csr", "csc", "coo")
_CLASSES = [
    getattr(scipy.sparse, f"{format_}_{kind}")
    for format_ in (*_FORMATS, "bsr", "dia")
    for kind in ("array", "matrix")
]


def _members(*names: str, classes: Any = _CLASSES) -> list[Any]:
    """The functions behind these methods and properties."""
    found = (getattr(kind, name) for kind in classes for name in names)
    return [getattr(member, "fget", member) for member in found]


@overload(*_members("format"))
def _format(a: Any) -> Any:
    return a._format


@overload(*_members("shape"))
def _shape(a: Any) -> Any:
    return a._shape


@overload(*_members("ndim"))
def _ndim(a: Any) -> Any:
    return len(a._shape)


@overload(*_members("dtype"))
def _dtype(a: Any) -> Any:
    return a.data.dtype


def _require_known(a: Any) -> None:
    if a.format not in _FORMATS or a.ndim != 2:
        refuse("only a sparse matrix in CSR, CSC or COO can be compiled", "pass its .tocsr()")


@overload(*_members("nnz", "size"))
def _nnz(a: Any) -> Any:
    _require_known(a)
    return len(a.data) if a.format == "coo" else int(a.indptr[-1])


@intrinsic
def _like(builder: Builder, a: Instance, format_: str, /, **changes: Any) -> Instance:
    """A new matrix, which shares the arrays that are not changed."""
    kind = getattr(scipy.sparse, format_ + a.kind.__name__[3:])
    # SciPy works its other fields out again when it needs them.
    kept = ("data", "indices", "indptr", "coords", "_shape", "maxprint")
    fields = {name: a.read(builder, name) for name in kept if name in a.fields}
    made = blank(builder, kind)
    for name, value in (fields | changes).items():
        made.write(builder, name, value)
    made.init_block = None
    return made


@overload(*_members("T", "transpose"))
def _transpose(a: Any) -> Any:
    _require_known(a)
    shape = a.shape[::-1]
    if a.format == "coo":
        return _like(a, "coo", _shape=shape, coords=a.coords[::-1], has_canonical_format=False)
    return _like(a, "csc" if a.format == "csr" else "csr", _shape=shape)


def _entries(a: Any) -> Any:
    """The row, the column and the value of each."""
    if a.format == "coo":
        for k in range(len(a.data)):
            yield a.coords[0][k], a.coords[1][k], a.data[k]
    else:
        for outer in range(len(a.indptr) - 1):
            for k in range(a.indptr[outer], a.indptr[outer + 1]):
                if a.format == "csr":
                    yield outer, a.indices[k], a.data[k]
                else:
                    yield a.indices[k], outer, a.data[k]


@while_compiling
def _product_type(a: Any, b: Any) -> Any:
    dtype = np.result_type(a, b)
    return np.dtype(np.float32) if dtype == np.float16 else dtype


def _dense(x: Any) -> Any:
    if not isinstance(x, np.ndarray):
        refuse("a sparse matrix can be multiplied only by an array here", "do this outside")
    require_rank("the array", x, 1, 2)
    return x


@overload(*_members("__matmul__", "dot"))
def _matmul(a: Any, other: Any) -> Any:
    _require_known(a)
    x = _dense(other)
    if len(x) != a.shape[1]:
        raise ValueError(f"matmul: dimension mismatch: {a.shape[1]} columns and {len(x)} rows")
    y = np.zeros((a.shape[0], *x.shape[1:]), _product_type(a.dtype, x.dtype))
    with np.errstate(over="ignore"):
        if a.format == "csr":
            _add_by_rows(y, a.indptr, a.indices, a.data, x)
        else:
            for row, column, value in _entries(a):
                y[row] += y.dtype.type(value) * x[column]
    return y


def _add_by_rows(y: Any, indptr: Any, indices: Any, data: Any, x: Any) -> None:
    for row in prange(len(y)):
        total = y[row]
        for k in range(indptr[row], indptr[row + 1]):
            total += y.dtype.type(data[k]) * x[indices[k]]
        if y.ndim == 1:
            y[row] = total


@overload(*_members("__rmatmul__"))
def _rmatmul(a: Any, other: Any) -> Any:
    return (a.T @ _dense(other).T).T


def _scaled(a: Any, factor: Any) -> Any:
    _require_known(a)
    if not isinstance(factor, int | float | complex | np.number | np.bool_):
        refuse("a sparse array's * takes only a number here", "write @ for a product")
    data = a.data * factor
    if a.format == "coo":
        coords = a.coords[0].copy(), a.coords[1].copy()
        return _like(a, "coo", data=data, coords=coords, has_canonical_format=False)
    return _like(a, a.format, data=data, indices=a.indices.copy(), indptr=a.indptr.copy())


def _is_product(a: Any, other: Any) -> Any:
    """`*` is `@` for SciPy's older classes."""
    return isinstance(a, scipy.sparse.spmatrix) and isinstance(other, np.ndarray)


@overload(*_members("__mul__"))
def _mul(a: Any, other: Any) -> Any:
    return a @ other if _is_product(a, other) else _scaled(a, other)


@overload(*_members("__rmul__"))
def _rmul(a: Any, other: Any) -> Any:
    return other @ a if _is_product(a, other) else _scaled(a, other)


@overload(*_members("sum"))
def _sum(a: Any) -> Any:
    _require_known(a)
    # SciPy first adds up duplicate entries in their own dtype, where narrow ones may wrap.
    if np.issubdtype(a.dtype, np.inexact) or a.dtype.itemsize == 8:
        return a.data[: a.nnz].sum()
    return refuse(
        "a sparse matrix of bools or narrow integers cannot be summed", "use .astype(int)"
    )


@overload(*_members("diagonal"))
def _diagonal(a: Any, k: Any = 0) -> Any:
    _require_known(a)
    above, left = max(-k, 0), max(k, 0)
    diagonal = np.zeros(max(min(a.shape[0] - above, a.shape[1] - left), 0), a.dtype)
    with np.errstate(over="ignore"):
        for row, column, value in _entries(a):
            if int(column) - int(row) == k:
                diagonal[int(row) - above] += value
    return diagonal


@overload(*_members("toarray"))
def _toarray(a: Any) -> Any:
    _require_known(a)
    dense = np.zeros(a.shape, a.dtype, order="F" if a.format == "csc" else "C")
    with np.errstate(over="ignore"):
        for row, column, value in _entries(a):
            dense[row, column] += value
    return dense


def _as_indices(indices: Any, dtype: Any) -> Any:
    if dtype.itemsize < indices.itemsize and len(indices) and indices.max() >> 8 * dtype.itemsize:
        raise OverflowError(f"{indices.max()} does not fit the tensor's posWidth or crdWidth")
    return indices.astype(dtype, copy=False)


def checked_buffers(a: Any, shape: Any, index_types: Any, needs_order: Any) -> Any:
    """Those of a CSR or CSC matrix, and its sizes by level. None in `shape` is any size."""
    for wanted, size in zip(shape, a.shape, strict=True):
        if wanted is not None and wanted != size:
            raise ValueError(f"the sparse matrix has an axis of size {size}, and not {wanted}")
    outer, inner = a.shape if a.format == "csr" else a.shape[::-1]
    bounds = a.indptr
    if len(bounds) != outer + 1 or bounds[0] != 0 or (bounds[1:] < bounds[:-1]).any():
        raise ValueError("the sparse matrix is damaged: indptr must start at 0, and never decrease")
    if bounds[-1] > min(len(a.indices), len(a.data)):
        raise ValueError("the sparse matrix is damaged: indptr ends past its indices or data")
    indices = a.indices[: bounds[-1]]
    if needs_order:
        for row in range(outer):
            last = -1
            for index in indices[bounds[row] : bounds[row + 1]]:
                if not last < index < inner:
                    raise ValueError(
                        "the sparse matrix must have sorted, distinct indices within its shape; "
                        "call its .sum_duplicates() first"
                    )
                last = int(index)
    positions, coordinates = index_types
    buffers = _as_indices(bounds, positions), _as_indices(indices, coordinates)
    return (*buffers, a.data[: bounds[-1]]), (outer, inner)
