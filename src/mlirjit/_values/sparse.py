"""Sparse tensors at the boundary: SciPy's matrices and dense arrays, to storage and back."""

from __future__ import annotations

import importlib.util
import sys
from typing import Any

import numpy as np

from mlirjit._values.arrays import as_array
from mlirjit._values.convert import check_dtype, check_shape, mismatch, wrong_type
from mlirjit._values.sparse_storage import Array, Level, Storage, pack, unpack
from mlirjit._values.value_types import ValueType


def is_scipy_sparse(value: object) -> bool:
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and bool(sparse.issparse(value))


def _scipy_format(levels: list[Level]) -> str:
    """The format of SciPy's whose arrays are this encoding's buffers, or ""."""
    layout = [(level.format, level.axis) for level in levels]
    if layout == [("compressed", 0), ("singleton", 1)] and not levels[0].unique:
        return "coo"
    if not all(level.unique for level in levels):
        return ""
    if layout == [("dense", 0), ("compressed", 1), ("dense", 0), ("dense", 1)]:
        return "bsr" if levels[2].modulus and levels[3].modulus else ""
    plain = {"csr": [("dense", 0), ("compressed", 1)], "csc": [("dense", 1), ("compressed", 0)]}
    return next((name for name, known in plain.items() if layout == known), "")


def _unsigned(indices: Array) -> Array:
    return indices.view(f"u{indices.itemsize}")


class SparseType:
    def __init__(self, spec: ValueType) -> None:
        self._spec = spec
        self._levels = [Level(**level) for level in spec.description["levels"]]
        self._buffers = [part for part in spec.parts if part.is_array]
        self.format = _scipy_format(self._levels)
        self._block = tuple(level.modulus for level in self._levels if level.modulus)
        # Then the program only sums over the entries, and checks each index as it uses it.
        self.takes_any_order: bool = spec.description.get("any_order", False)
        # Levels with no buffer of their own are interleaved in that of the level above them.
        own = {buffer.description.get("level") for buffer in self._buffers}
        self._interleaved = [
            depth
            for depth, level in enumerate(self._levels)
            if level.format == "singleton" and depth not in own
        ]

    def flatten(self, value: Any) -> list[Any]:
        """The buffers, the size of each level, and the length of each buffer."""
        storage = self._from_scipy(value) if is_scipy_sparse(value) else self._from_dense(value)
        buffers = [self._buffer(storage, buffer) for buffer in self._buffers]
        sizes = [level.size(storage.shape) for level in self._levels]
        return [*buffers, *sizes, *map(len, buffers)]

    def check_indices(self, value: Any) -> None:
        """For after an index fault, since `flatten` may have left this check to the program."""
        if is_scipy_sparse(value) and value.format in ("csr", "csc", "bsr"):
            self._check_indices(value.indices[: value.indptr[-1]], self._counts(value)[1])

    def rebuild(self, parts: list[Any], as_dense: bool) -> Any:
        storage = self._storage_of(parts)
        for depth, bounds in storage.positions.items():
            if self._levels[depth].format == "compressed" and (bounds[1:] < bounds[:-1]).any():
                raise self._damaged("its entries were not inserted in the order of its levels")
        if not as_dense and self._spec.shape and self._scipy_can_hold(storage):
            return self._to_scipy(storage)
        dense = np.zeros(storage.shape, storage.values.dtype)
        indices, values = unpack(self._levels, storage)
        if self._levels[-1].unique:
            dense[indices] = values
        else:
            np.add.at(dense, indices, values)
        return dense

    def _damaged(self, problem: str) -> ValueError:
        return ValueError(f"{self._spec.label}: the sparse matrix is damaged: {problem}")

    def _check_type(self, value: Any) -> None:
        check_dtype(self._spec, value.dtype)
        check_shape(self._spec, value.shape)
        for level in self._levels:
            if value.shape[level.axis] % level.divisor:
                expected = f"a multiple of {level.divisor} along axis {level.axis}"
                raise ValueError(mismatch(self._spec, expected, f"shape {value.shape}"))

    def _pack(self, shape: tuple[int, ...], indices: Any, values: Array) -> Storage:
        try:
            return pack(self._levels, shape, indices, values)
        except ValueError as error:
            raise ValueError(f"{self._spec.label}: {error}") from None

    def _from_dense(self, value: object) -> Storage:
        array = as_array(value, self._spec.label)
        if array is None:
            raise wrong_type(self._spec, "a scipy.sparse matrix or an array", value)
        self._check_type(array)
        indices = np.nonzero(array)
        return self._pack(array.shape, indices, array[indices])

    def _from_scipy(self, matrix: Any) -> Storage:
        self._check_type(matrix)
        is_own = matrix.format == self.format and getattr(matrix, "blocksize", ()) == self._block
        if matrix.format in ("csr", "csc", "bsr"):
            self._check_pointers(matrix)
            if is_own and self.takes_any_order:
                return self._compressed(matrix)
            self.check_indices(matrix)
            if is_own and self._is_canonical(matrix):
                return self._compressed(matrix)
        elif matrix.format == "coo":
            for indices, size in zip(matrix.coords, matrix.shape, strict=True):
                if indices.shape != matrix.data.shape:
                    raise self._damaged("its coordinates and its data differ in length")
                self._check_indices(indices, size)
            if is_own and self._is_in_order(*matrix.coords):
                bounds = np.array([0, len(matrix.data)])
                return Storage(
                    matrix.shape, {0: bounds}, dict(enumerate(matrix.coords)), matrix.data
                )
        return self._converted(matrix)

    def _converted(self, matrix: Any) -> Storage:
        """From a copy with no duplicates, since the caller's matrix must not change."""
        if self.format in ("csr", "csc"):
            matrix = matrix.asformat(self.format, copy=True)
        else:
            matrix = matrix.tocoo(copy=True)
        # SciPy remembers these, and its arrays may have been changed since.
        matrix.has_canonical_format = matrix.has_sorted_indices = False
        matrix.sum_duplicates()
        if matrix.format != "coo":
            return self._compressed(matrix)
        return self._pack(matrix.shape, matrix.coords, matrix.data)

    @staticmethod
    def _counts(matrix: Any) -> tuple[int, int]:
        """Of a compressed matrix: how many rows, columns or blocks it has along each level."""
        height, width = getattr(matrix, "blocksize", (1, 1))
        *rows, columns = matrix.shape
        counts = (rows[0] // height if rows else 1, columns // width)
        return counts[::-1] if matrix.format == "csc" else counts

    def _check_pointers(self, matrix: Any) -> None:
        bounds, count = matrix.indptr, self._counts(matrix)[0]
        if bounds.shape != (count + 1,) or bounds.dtype.kind not in "iu":
            raise self._damaged(f"indptr must hold {count + 1} integers")
        if bounds[0] != 0 or (bounds[1:] < bounds[:-1]).any():
            raise self._damaged("indptr must start at 0, and never decrease")
        if bounds[-1] > min(len(matrix.indices), len(matrix.data)):
            raise self._damaged(f"indptr ends at {bounds[-1]}, past the end of indices or data")

    def _check_indices(self, indices: Array, size: int) -> None:
        if indices.ndim != 1 or indices.dtype.kind not in "iu":
            raise self._damaged("its indices must be a vector of integers")
        limit = min(size, np.iinfo(indices.dtype).max + 1)
        if indices.size and int(_unsigned(indices).max()) >= limit:
            worst = indices[_unsigned(indices).argmax()]
            raise self._damaged(f"index {worst} is out of bounds for size {size}")

    @staticmethod
    def _is_canonical(matrix: Any) -> bool:
        """Whether the indices rise within each row, so that each fall is at the start of one."""
        indices = matrix.indices[: matrix.indptr[-1]]
        falls = np.empty(len(indices) + 1, bool)
        np.less_equal(indices[1:], indices[:-1], out=falls[1:-1])
        falls[matrix.indptr] = False
        return not falls.any()

    @staticmethod
    def _is_in_order(rows: Array, columns: Array) -> bool:
        rises = (rows[1:] > rows[:-1]) | ((rows[1:] == rows[:-1]) & (columns[1:] > columns[:-1]))
        return bool(rises.all())

    @staticmethod
    def _compressed(matrix: Any) -> Storage:
        count = matrix.indptr[-1]
        indices, values = matrix.indices[:count], matrix.data[:count].reshape(-1)
        return Storage(matrix.shape, {1: matrix.indptr}, {1: indices}, values)

    def _buffer(self, storage: Storage, buffer: ValueType) -> Array:
        role, depth = buffer.description["role"], buffer.description.get("level", 0)
        array: Array = storage.values if role == "values" else getattr(storage, role)[depth]
        if role == "coordinates" and self._interleaved[:1] == [depth + 1]:
            array = np.column_stack([array, *(storage.coordinates[d] for d in self._interleaved)])
        if role != "values" and array.itemsize != buffer.element.itemsize:
            array = self._resized(array, buffer.element.itemsize, role)
        array = array.reshape(-1)
        return array if buffer.description.get("borrowed") else array.copy()

    def _resized(self, indices: Array, width: int, role: str) -> Array:
        if width < indices.itemsize and indices.size and _unsigned(indices).max() >> 8 * width:
            worst = indices.flat[_unsigned(indices).argmax()]
            raise OverflowError(mismatch(self._spec, f"{role} of {8 * width} bits", str(worst)))
        return indices.astype(f"u{width}")

    def _storage_of(self, parts: list[Any]) -> Storage:
        count = len(self._buffers)
        sizes, lengths = parts[count:-count], parts[-count:]
        shape = list(self._spec.shape or ())
        for level, size in zip(self._levels, sizes, strict=True):
            if shape[level.axis] is None and not level.modulus:
                shape[level.axis] = size * level.divisor
        storage = Storage(
            tuple(size or 0 for size in shape), {}, {}, parts[count - 1][: lengths[-1]]
        )
        for buffer, array, length in zip(self._buffers[:-1], parts, lengths, strict=False):
            role, depth = buffer.description["role"], buffer.description["level"]
            array = _unsigned(array[:length])
            if role == "coordinates" and self._interleaved[:1] == [depth + 1]:
                columns = array.reshape(-1, 1 + len(self._interleaved)).T
                storage.coordinates |= zip([depth, *self._interleaved], columns, strict=True)
            else:
                getattr(storage, role)[depth] = array
        return storage

    @staticmethod
    def _scipy_can_hold(storage: Storage) -> bool:
        dtype = storage.values.dtype
        has_dtype = dtype.kind in "biufc" and dtype != np.float16 and dtype.num < 256
        return len(storage.shape) == 2 and has_dtype and bool(importlib.util.find_spec("scipy"))

    def _to_scipy(self, storage: Storage) -> Any:
        from scipy import sparse

        # SciPy's indices are signed, and it keeps them as they are if they have 32 or 64 bits.
        is_large = max(*storage.shape, len(storage.values)) >= 1 << 31

        def signed(indices: Array) -> Array:
            if indices.itemsize == 8 or (indices.itemsize == 4 and not is_large):
                return np.ascontiguousarray(indices).view(f"i{indices.itemsize}")
            return indices.astype(np.int64 if is_large else np.int32)

        values = storage.values
        if self.format in ("csr", "csc", "bsr"):
            data = values.reshape(-1, *self._block)
            arrays = (data, signed(storage.coordinates[1]), signed(storage.positions[1]))
            return getattr(sparse, f"{self.format}_array")(arrays, shape=storage.shape)
        if self.format == "coo":
            indices = tuple(signed(storage.coordinates[depth]) for depth in (0, 1))
        else:
            indices, values = unpack(self._levels, storage)
        return sparse.coo_array((values, indices), shape=storage.shape)
