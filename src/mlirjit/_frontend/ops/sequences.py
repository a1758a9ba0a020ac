"""Arrays from nested tuples and lists."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from mlirjit._frontend.ir.builder import Builder
from mlirjit._frontend.ir.refusal import Refusal
from mlirjit._frontend.ir.scalars import DType
from mlirjit._frontend.values.arrays import Array, View, allocate
from mlirjit._frontend.values.control import Scalars, repeat
from mlirjit._frontend.values.lazy_arrays import LazyArray
from mlirjit._frontend.values.linalg import assign, require_equal
from mlirjit._frontend.values.merging import choose
from mlirjit._frontend.values.model import describe, model_of
from mlirjit._frontend.values.numbers import FLOAT64, Scalar, number
from mlirjit._frontend.values.python_numbers import truncated
from mlirjit._frontend.values.values import Sequential

_RAGGED = "these items have different shapes, so they do not make an array"


def _leaves(
    value: Any, at: tuple[int, ...] = ()
) -> Iterator[tuple[tuple[int, ...], Scalar | Array]]:
    if isinstance(value, tuple | list):
        for i, item in enumerate(value):
            yield from _leaves(item, (*at, i))
    elif isinstance(value, Scalar | Array):
        yield at, value
    else:
        raise Refusal(f"an array cannot hold {describe(value)}")


def _shape_of(builder: Builder, value: Any) -> tuple[Scalar, ...]:
    if not isinstance(value, tuple | list):
        return value.shape if isinstance(value, Array) else ()
    first, *others = [_shape_of(builder, item) for item in value] or [()]
    for other in others:
        if len(other) != len(first):
            raise Refusal(_RAGGED)
        for pair in zip(first, other, strict=True):
            require_equal(*pair, ValueError, _RAGGED)
    return (number(builder, len(value)), *first)


def _with_arrays(builder: Builder, value: Any) -> Any:
    if isinstance(value, tuple | list):
        return [_with_arrays(builder, item) for item in value]
    return model_of(value).as_array(builder) or value


def from_nested(builder: Builder, value: Any, dtype: DType | None = None) -> View:
    value = _with_arrays(builder, value)
    leaves = list(_leaves(value))
    if dtype is None:
        dtype = np.result_type(*{leaf.dtype for _, leaf in leaves}) if leaves else FLOAT64
    result = allocate(builder, dtype, _shape_of(builder, value))
    with builder.initializing():
        for at, leaf in leaves:
            indices = [number(builder, i) for i in at]
            if isinstance(leaf, Scalar):
                # NumPy takes a Python float through `int`, which raises for a NaN.
                is_cut = leaf.type is float and dtype.kind in "iu"
                result.store(indices, (truncated(leaf) if is_cut else leaf).to(dtype))
            else:
                assign(result.part_at(indices), leaf.operand())
    return result


def stacked(builder: Builder, items: Sequential, as_array: Callable[..., Array]) -> View:
    """For items whose number is not known while compiling."""
    with builder.inside(builder.new_block()):
        like = as_array(builder, items.item(number(builder, 0)))
    shape: Sequence[Scalar] = ()
    if like.ndim:
        shape = choose(
            items.count > 0,
            lambda: as_array(builder, items.item(number(builder, 0))).shape,
            lambda: (number(builder, 0),) * like.ndim,
        )
    result = allocate(builder, like.dtype, [items.count, *shape])

    def store(i: Scalar, carried: Scalars) -> Scalars:
        item = items.item(i)
        row = item if isinstance(item, Scalar) else as_array(builder, item)
        for pair in zip(shape, getattr(row, "shape", ()), strict=True):
            require_equal(*pair, ValueError, _RAGGED)
        with builder.initializing():
            if isinstance(row, Scalar):
                result.store([i], row.to(like.dtype))
            else:
                assign(result.part_at([i]), row.operand())
        return ()

    repeat(items.count, (), store)
    return result


class Stacked(LazyArray):
    """Arrays of one shape as one array. If it is only unpacked, they are never put together."""

    def __init__(self, rows: Sequence[Array]) -> None:
        builder, self.rows = rows[0].builder, tuple(rows)
        shape = (number(builder, len(rows)), *rows[0].shape)
        super().__init__(builder, rows[0].dtype, shape, lambda: from_nested(builder, self.rows))
