"""MemRef: a memref descriptor as a Python object."""

from __future__ import annotations

import operator
from collections.abc import Sequence

from mlirjit._base.typing import TYPE_CHECKING
from mlirjit._native.values import ArrayHolder
from mlirjit._values.arrays import as_array
from mlirjit._values.foreign_memory import view_address

if TYPE_CHECKING:
    from typing import Any

    import numpy as np
    from numpy.typing import DTypeLike, NDArray


class MemRef(ArrayHolder):
    """The descriptor of an array's memory. It is accepted wherever an array is.

    `np.asarray` views it without a copy. `offset` and `strides` count elements, as in MLIR.
    """

    __module__ = "mlirjit"
    __slots__ = ()

    def __init__(self, array: object) -> None:
        view = as_array(array)
        if view is None:
            raise TypeError(f"array: expected an array, got {type(array).__name__}")
        if view.dtype.hasobject or not view.itemsize:
            raise TypeError(f"array: a memref cannot hold dtype {view.dtype}")
        steps = [stride for stride, size in zip(view.strides, view.shape, strict=True) if size > 1]
        if any(stride % view.itemsize for stride in steps):
            raise ValueError(f"array: expected strides of whole elements, got {view.strides} bytes")
        # A view of its own, which reshaping the original in place cannot change.
        super().__init__(view.view())

    @classmethod
    def from_address(
        cls,
        address: int,
        shape: int | Sequence[int],
        dtype: DTypeLike,
        strides: Sequence[int] | None = None,
        *,
        owner: object = None,
    ) -> MemRef:
        """Describe foreign memory. `owner` stays alive as long as anything views that memory.

        `address` is that of the first element. Without `strides`, the layout is C's.
        """
        import numpy as np

        address = operator.index(getattr(address, "value", address) or 0)
        sizes = [operator.index(size) for size in np.atleast_1d(shape)]
        element = np.dtype(dtype)
        if element.hasobject or not element.itemsize:
            raise TypeError(f"dtype: a memref cannot hold {element}")
        if any(size < 0 for size in sizes):
            raise ValueError(f"shape: expected no negative size, got {tuple(sizes)}")
        if not 0 <= address < 1 << 64 or (address == 0 and all(sizes)):
            raise ValueError(f"address: expected the address of some memory, got {address}")
        if strides is not None and len(strides) != len(sizes):
            raise ValueError(f"strides: expected one for each of {len(sizes)} axes, got {strides}")
        return cls(view_address(address, sizes, element, strides, owner, writable=True))

    @property
    def pointer(self) -> int:
        """The address that `offset` counts from."""
        return self._array.ctypes.data

    @property
    def offset(self) -> int:
        return 0

    @property
    def sizes(self) -> tuple[int, ...]:
        return self._array.shape

    shape = sizes

    @property
    def strides(self) -> tuple[int, ...]:
        return tuple(stride // self._array.itemsize for stride in self._array.strides)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._array.dtype

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        import numpy as np

        return np.array(self._array.view(), dtype=dtype, copy=copy)

    @property
    def _as_parameter_(self) -> object:
        """For ctypes: a pointer to the descriptor, as MLIR's C interface takes it."""
        import ctypes

        fields = (self.pointer, self.pointer, self.offset, *self.sizes, *self.strides)
        return (ctypes.c_int64 * len(fields))(*fields)

    def __dlpack__(self, **options: Any) -> object:
        return self._array.__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._array.__dlpack_device__()

    def __repr__(self) -> str:
        return (
            f"MemRef(pointer={self.pointer:#x}, offset={self.offset}, sizes={self.sizes}, "
            f"strides={self.strides}, dtype={self.dtype})"
        )
