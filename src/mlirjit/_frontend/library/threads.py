"""What a kernel calls: its place in the grid, shared memory, barriers and atomics."""

from __future__ import annotations

from typing import Any

from mlirjit._base import intrinsics as _intrinsics
from mlirjit._frontend.ir.builder import Builder
from mlirjit._frontend.ir.refusal import Refusal
from mlirjit._frontend.library.creation import as_shape
from mlirjit._frontend.ops.indexing import Subscript, as_element
from mlirjit._frontend.ops.registry import implements
from mlirjit._frontend.values.arrays import Array, allocate
from mlirjit._frontend.values.coercions import as_constant, as_dtype, as_scalar
from mlirjit._frontend.values.model import describe
from mlirjit._frontend.values.numbers import Scalar, from_index, from_value
from mlirjit._frontend.values.read_only import require_writable

_MOST_THREADS, _MOST_BLOCKS = 1024, 2**31 - 1
_BOUNDS = {
    "thread_id": (0, _MOST_THREADS - 1),
    "block_dim": (1, _MOST_THREADS),
    "block_id": (0, _MOST_BLOCKS - 1),
    "grid_dim": (1, _MOST_BLOCKS),
    "global_id": (0, _MOST_BLOCKS * _MOST_THREADS - 1),
}


def _require_kernel(builder: Builder, name: str) -> None:
    if not builder.is_kernel:
        raise Refusal(
            f"{name}() works only in a kernel, and in its helpers that do not call themselves",
            "decorate the outer function with mlirjit.kernel",
        )


def _identity(name: str) -> None:
    @implements(getattr(_intrinsics, name))
    def ask(builder: Builder, axis: Any = None) -> Scalar:
        _require_kernel(builder, name)
        if (along := 0 if axis is None else as_constant(axis, "the axis")) not in range(3):
            raise Refusal(f"the axis must be 0, 1 or 2, but is {along}")
        return from_index(builder, builder.pure(f"gpu.{name} {'xyz'[along]}"), *_BOUNDS[name])


for _name in _BOUNDS:
    _identity(_name)


@implements(_intrinsics.shared)
def _shared(builder: Builder, shape: Any, dtype: Any = None) -> Array:
    _require_kernel(builder, "shared")
    return allocate(builder, as_dtype(dtype, float), as_shape(shape), is_shared=True)


@implements(_intrinsics.barrier)
def _barrier(builder: Builder) -> None:
    _require_kernel(builder, "barrier")
    builder.barrier()


@implements(_intrinsics.atomic_add)
def _atomic_add(builder: Builder, array: Any, index: Any, value: Any) -> Scalar:
    if not isinstance(array, Array) or array.dtype.kind not in "iuf" or array.stored().part:
        raise Refusal(f"atomic_add() takes an array of integers or floats, not {describe(array)}")
    place, term = Subscript(array, index), as_scalar(value, "what is added")
    if not place.is_element:
        raise Refusal(f"atomic_add() needs an integer for each of {array.ndim} axes")
    if term.dtype.kind == "c" or (term.dtype.kind == "f" and array.dtype.kind != "f"):
        raise Refusal(f"cannot add {describe(term)} to {describe(array)}", "convert it with int()")
    require_writable(array.stored())
    return from_value(
        builder,
        array.stored().add_atomically(place.indices(), as_element(term, array.dtype, False)),
    )
