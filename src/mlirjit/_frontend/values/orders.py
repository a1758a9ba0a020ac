"""The order of an array's elements in memory, and other ways of seeing that memory."""

from __future__ import annotations

import functools
import operator

from mlirjit._frontend.ir.builder import SAFE
from mlirjit._frontend.ir.scalars import DType
from mlirjit._frontend.ir.ssa import SSAValue
from mlirjit._frontend.values.arrays import Memory, View, dense_strides, memref_type
from mlirjit._frontend.values.numbers import HIGHEST, LONGEST, LOWEST, Scalar, from_index, number


def reversed_axes(view: View) -> View:
    return view.with_axes(range(view.ndim)[::-1])


def is_c_contiguous(view: View) -> Scalar:
    """As NumPy's flag, for which an axis of size one may have any stride."""
    builder = view.builder
    steps = zip(view.shape, view.strides, dense_strides(builder, view.shape), strict=True)
    follows = functools.reduce(
        operator.and_,
        (size.equals(1) | stride.equals(dense) for size, stride, dense in steps),
        number(builder, True),
    )
    return view.size <= 1 if view.part else follows | view.size.equals(0)


def _extent(view: View) -> tuple[Scalar, Scalar]:
    """The addresses that its elements lie between."""
    builder, (name, type_) = view.builder, view.memory.ssa
    text = f"memref.extract_aligned_pointer_as_index {name} : {type_} -> index {SAFE}"
    start = from_index(builder, builder.pure(text), LOWEST, HIGHEST)
    low = high = view.offset
    for size, stride in zip(view.shape, view.strides, strict=True):
        reach = (size - 1) * stride
        low, high = low + reach.min(0), high + reach.max(0)
    itemsize = view.memory.dtype.itemsize
    return start + low * itemsize, start + (high + 1) * itemsize


def are_disjoint(a: View, b: View) -> Scalar:
    """Whether all of one lies before all of the other in memory."""
    (a_start, a_end), (b_start, b_end) = _extent(a), _extent(b)
    return (a_end <= b_start) | (b_end <= a_start)


def memory_as(view: View, dtype: DType) -> Memory:
    """Its memory from its first element on, with elements of another dtype."""
    builder, source, whole = view.builder, view.within, view.memory.dtype.itemsize
    start = view.offset * whole + (whole // 2 if view.part == "im" else 0)
    data = builder.pure(f'"mlirjit.bytes"({source.name}) : ({source.type}) -> memref<?xi8>')
    type_, size = memref_type([None], dtype), builder.index_constant(LONGEST)
    text = f"memref.view {data}[{start.index}][{size}] {SAFE} : memref<?xi8> to {type_}"
    return Memory(SSAValue(builder.pure(text), type_), dtype, view.memory.origins)
