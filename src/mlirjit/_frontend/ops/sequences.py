"""Arrays from nested tuples and lists."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from mlirjit._frontend.ir.builder import Builder
from mlirjit._frontend.ir.refusal import Refusal
from mlirjit._frontend.ir.scalars import DType
from mlirjit._frontend.values.arrays import Array, LazyArray, View, allocate
from mlirjit._frontend.values.linalg import assign, require_equal
from mlirjit._frontend.values.model import describe
from mlirjit._frontend.values.numbers import FLOAT64, Scalar, number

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


def from_nested(builder: Builder, value: Any, dtype: DType | None = None) -> View:
    leaves = list(_leaves(value))
    if dtype is None:
        dtype = np.result_type(*{leaf.dtype for _, leaf in leaves}) if leaves else FLOAT64
    result = allocate(builder, dtype, _shape_of(builder, value))
    with builder.initializing():
        for at, leaf in leaves:
            indices = [number(builder, i) for i in at]
            if isinstance(leaf, Scalar):
                result.store(indices, leaf.to(dtype))
            else:
                assign(result.part_at(indices), leaf.operand())
    return result


class Stacked(LazyArray):
    """Arrays of one shape as one array. If it is only unpacked, they are never put together."""

    def __init__(self, rows: Sequence[Array]) -> None:
        builder, self.rows = rows[0].builder, tuple(rows)
        shape = (number(builder, len(rows)), *rows[0].shape)
        super().__init__(builder, rows[0].dtype, shape, lambda: from_nested(builder, self.rows))
