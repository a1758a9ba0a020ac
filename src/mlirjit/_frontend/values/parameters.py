"""The kinds of argument that a function is compiled for, and the values that they become."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from mlirjit._frontend.ir.builder import Builder
from mlirjit._frontend.ir.scalars import DType
from mlirjit._frontend.ir.ssa import SSAValue
from mlirjit._frontend.ir.ufunc_table import Type
from mlirjit._frontend.values.arrays import Memory, View, dense_strides, memref_type
from mlirjit._frontend.values.numbers import LONGEST, Scalar, from_index, number


class ScalarKind(NamedTuple):
    type: Type


@dataclass(frozen=True)
class GeneratorKind:
    # As `_values/generators.py` numbers them.
    kind: int


@dataclass(frozen=True)
class ContainerKind:
    # As `_native/kinds.pyx` describes it.
    contents: Any


class Buffer(NamedTuple):
    """An argument whose items are Python's numbers, such as bytes; or the kind of one."""

    array: Any
    # As `buffers.buffer_type` names it.
    type: str


class Keywords(tuple[Any, ...]):
    """The values for `**kwargs`, or their kinds. Each tuple of names has a subclass of its own."""

    names: tuple[str, ...]

    @staticmethod
    def of(given: Mapping[str, Any]) -> Keywords:
        return _keywords_named(tuple(given))(given.values())

    @classmethod
    def _make(cls, items: Iterable[Any]) -> Keywords:
        return cls(items)

    def __repr__(self) -> str:
        return repr(dict(zip(self.names, self, strict=True)))


@functools.cache
def _keywords_named(names: tuple[str, ...]) -> type[Keywords]:
    return type("Keywords", (Keywords,), {"names": names})


class ArrayKind(NamedTuple):
    dtype: DType
    # C, F, R for contiguous rows, or A for any strides.
    layout: str
    # The sizes that it is compiled for; None for those that may vary.
    sizes: tuple[int | None, ...]

    @property
    def strides(self) -> list[int | None] | None:
        unit = {"F": 0, "R": len(self.sizes) - 1}.get(self.layout)
        return (
            None
            if self.layout == "C"
            else [1 if axis == unit else None for axis in range(len(self.sizes))]
        )

    @property
    def memref(self) -> str:
        return memref_type(self.sizes, self.dtype, self.strides)


def element_note(dtype: DType) -> str:
    """What the signless type that we compute with stands for."""
    element = {"b": "i1", "i": f"si{8 * dtype.itemsize}", "u": f"ui{8 * dtype.itemsize}"}.get(
        dtype.kind
    )
    return f"mlirjit.element = {element}" if element else ""


def _sizes(
    builder: Builder, ssa: SSAValue, fixed: Sequence[int | None], are_not_one: bool
) -> list[Scalar]:
    shape = []
    for axis, size in enumerate(fixed):
        if size is not None:
            shape.append(number(builder, size))
            continue
        shape.append(
            from_index(
                builder,
                builder.pure(f"memref.dim {ssa.name}, {builder.index_constant(axis)} : {ssa.type}"),
                0,
                LONGEST,
            )
        )
        shape[-1].is_not_one = are_not_one
    return shape


def view_of(
    builder: Builder,
    ssa: SSAValue,
    dtype: DType,
    sizes: Sequence[int | None],
    strides: Sequence[int | None] | None,
    origins: frozenset[str],
    are_not_one: bool = False,
) -> View:
    shape = _sizes(builder, ssa, sizes, are_not_one)
    if strides is None:
        return View(Memory(ssa, dtype, origins, tuple(shape)), number(builder, 0), shape)
    names = [builder.fresh() for _ in range(2 + 2 * len(shape))]
    types = ", ".join([memref_type((), dtype), *["index"] * (len(names) - 1)])
    builder.statement(
        f"{', '.join(names)} = memref.extract_strided_metadata {ssa.name} : {ssa.type} -> {types}"
    )
    steps = [
        number(builder, fixed) if fixed else from_index(builder, name, -LONGEST, LONGEST)
        for fixed, name in zip(strides, names[2 + len(shape) :], strict=True)
    ]
    return View(
        Memory(ssa, dtype, origins), from_index(builder, names[1], -LONGEST, LONGEST), shape, steps
    )


def argument_view(
    builder: Builder, ssa: SSAValue, kind: ArrayKind, origins: frozenset[str], is_dispatched: bool
) -> View:
    """The dispatcher passes only arrays of just this kind, with no other size of one."""
    if kind.layout != "F" or not is_dispatched:
        return view_of(builder, ssa, kind.dtype, kind.sizes, kind.strides, origins, is_dispatched)
    shape = _sizes(builder, ssa, kind.sizes, are_not_one=True)
    return View(
        Memory(ssa, kind.dtype, origins),
        number(builder, 0),
        shape,
        dense_strides(builder, tuple(shape[::-1]))[::-1],
    )
