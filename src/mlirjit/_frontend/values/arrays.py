"""The interface of an array, and strided views of memory."""

from __future__ import annotations

import itertools
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

import numpy as np

from mlirjit._frontend.ir.builder import SAFE, Builder
from mlirjit._frontend.ir.scalars import BOOL, DType, Value, mlir_type, part_of
from mlirjit._frontend.ir.ssa import SSAValue
from mlirjit._frontend.values.model import Dynamic, Handle
from mlirjit._frontend.values.numbers import LONGEST, Scalar, number, size_of

BYTE = np.dtype(np.uint8)

Shape = tuple[Scalar, ...]
# For each axis, the kernel's loop that runs along it; None stands for index zero.
Axes = tuple[int | None, ...]
# For some axes, the first index, the count and the step.
Box = Mapping[int, tuple[Scalar, Scalar, Scalar]]


class GenericBody(Protocol):
    """The body of the `linalg.generic` that reads an array's elements."""

    # The elements of lazy arrays that it has computed already.
    computed: dict[tuple[Array, Axes], Value]

    def argument(self, view: View, at: Axes) -> str:
        """The block argument that holds the view's element, which makes the view an input."""

    def position(self, loop: int | None, size: Scalar) -> Scalar:
        """The index along an axis of this size."""


def stored_type(dtype: DType) -> str:
    """LLVM vectorises loads of bytes, but not of bits."""
    return "i8" if dtype.kind == "b" else mlir_type(dtype)


def from_stored(builder: Builder, name: str, dtype: DType) -> Value:
    return builder.compare("ne", Value(name, BYTE), 0) if dtype.kind == "b" else Value(name, dtype)


def to_stored(builder: Builder, value: Value) -> Value:
    return builder.cast(value, BYTE) if value.dtype == BOOL else value


def dense_strides(builder: Builder, shape: Shape) -> Shape:
    return tuple(size_of(builder, shape[axis + 1 :]) for axis in range(len(shape)))


def is_same_shape(a: Sequence[Scalar], b: Sequence[Scalar]) -> bool:
    return len(a) == len(b) and all(map(Scalar.is_same, a, b))


def memref_type(
    sizes: Sequence[int | None], dtype: DType, strides: Sequence[int | None] | None = None
) -> str:
    """Sizes and strides of zero count as dynamic."""
    layout = (
        ""
        if strides is None
        else f", strided<[{', '.join(str(s or '?') for s in strides)}], offset: ?>"
    )
    return (
        f"memref<{''.join(str(size or '?') + 'x' for size in sizes)}{stored_type(dtype)}{layout}>"
    )


class Memory(NamedTuple):
    """A memref, whose start is where views count their offsets from."""

    ssa: SSAValue
    dtype: DType
    # Views that have none of these in common do not overlap.
    origins: frozenset[str]
    # If it is dense and starts at zero.
    shape: Shape | None = None


class Array(Dynamic):
    builder: Builder
    dtype: DType
    shape: Shape
    # Simple operations for each element, how deeply they nest, and whether one may raise.
    cost, depth, may_fault = 2, 0, False
    # Whether NumPy would have made it real, as it does eigenvalues. Only Python can be shown that.
    is_real: Scalar | None = None
    # Whether it comes from a join, so that it may be the same Python object as another array.
    is_joined = False

    def describe(self) -> str:
        return f"a {self.ndim}-d array of {self.dtype}"

    def pattern(self) -> ArrayPattern:
        view = self.stored()
        memory = Handle(memref_type([None], view.memory.dtype), view.memory.origins)
        return ArrayPattern(
            memory,
            view.memory.dtype,
            view.part,
            view.offset,
            view.shape,
            view.strides,
            view.is_dense,
        )

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> Scalar:
        return size_of(self.builder, self.shape)

    @property
    def order(self) -> str:
        """Its memory order, C or F; empty if fewer than two axes may be longer than one."""
        raise NotImplementedError

    @property
    def key(self) -> Hashable:
        """Two arrays with one key hold the same elements, until something is written."""
        raise NotImplementedError

    @property
    def known_origins(self) -> frozenset[str]:
        """The origins of its memory; none while it is lazy."""
        return self.stored().memory.origins

    def stored(self) -> View:
        raise NotImplementedError

    def operand(self, is_broadcast: bool = False) -> Array:
        """Itself or its memory: whichever an expression that starts here should read."""
        return self

    def read(self, generic: GenericBody, at: Axes) -> Value:
        """Emits the read of one element. Call it only on what `operand` returned."""
        raise NotImplementedError


class View(Array):
    def __init__(
        self,
        memory: Memory,
        offset: Scalar,
        shape: Sequence[Scalar],
        strides: Sequence[Scalar] | None = None,
        part: str = "",
        within: SSAValue | None = None,
    ) -> None:
        """With no strides, it is in C's order. `part` is re or im, for half of complex elements.

        `within` is a memref on the same memory, which holds all of its elements.
        """
        self.within = within or memory.ssa
        self.builder = offset.builder
        self.memory, self.offset, self.shape, self.part = memory, offset, tuple(shape), part
        self.dtype = part_of(memory.dtype) if part else memory.dtype
        dense = dense_strides(self.builder, self.shape)
        self.is_dense = strides is None or all(
            size.constant == 1 or stride.product == wanted.product
            for size, stride, wanted in zip(shape, strides, dense, strict=True)
        )
        self.strides = dense if strides is None or self.is_dense else tuple(strides)
        # Made now, so that it stands outside the loops that use it.
        self.ssa = self._cast()

    @property
    def has_identity_layout(self) -> bool:
        """Whether it is known to be contiguous in C order, at offset zero."""
        return self.is_dense and self.offset.constant == 0

    def _cast(self) -> SSAValue:
        whole = self.has_identity_layout
        if whole and self.memory.shape is not None and is_same_shape(self.shape, self.memory.shape):
            return self.memory.ssa
        strides = None if whole else [stride.constant for stride in self.strides]
        type_ = memref_type([size.constant for size in self.shape], self.memory.dtype, strides)
        sizes, steps = ([x.constant or x.index for x in xs] for xs in (self.shape, self.strides))
        return self.builder.reinterpret(
            self.within, 0 if whole else self.offset.index, sizes, steps, type_
        )

    @property
    def key(self) -> Hashable:
        return (
            self.memory.ssa.name,
            self.dtype,
            self.part,
            *(x.key for x in (self.offset, *self.shape, *self.strides)),
        )

    def stride_key(self, axis: int) -> tuple[int, int]:
        """A key that sorts axes by the size of their strides, as far as that is known."""
        factor, names = self.strides[axis].product
        return len(names), abs(factor)

    @property
    def order(self) -> str:
        steps = [self.stride_key(a) for a, size in enumerate(self.shape) if size.constant != 1]
        steps = [step for step in steps if step != (0, 0)]
        rises = not self.is_dense and all(a < b for a, b in itertools.pairwise(steps))
        return "" if len(steps) < 2 else "F" if rises else "C"

    def stored(self) -> View:
        return self

    def read(self, generic: GenericBody, at: Axes) -> Value:
        return self._element(generic.argument(self, at))

    def _element(self, name: str) -> Value:
        whole = from_stored(self.builder, name, self.memory.dtype)
        return (
            self.builder.op(f"complex.{self.part}", whole, gives=self.dtype) if self.part else whole
        )

    def seen_as(
        self,
        shape: Sequence[Scalar],
        strides: Sequence[Scalar] | None = None,
        shift: Scalar | int = 0,
        box: Box | None = None,
    ) -> View:
        """Some of its elements. Along each axis that `box` has, they keep to that range."""
        within = (
            self._witness(box or {}) if self.builder.prange_depth and self.ndim else self.within
        )
        return View(self.memory, self.offset + shift, shape, strides, self.part, within)

    def _witness(self, box: Box) -> SSAValue:
        """A subview, from which the core tells whether two iterations of a prange share a place."""
        zero, one = number(self.builder, 0), number(self.builder, 1)
        ranges = [box.get(axis, (zero, size, one)) for axis, size in enumerate(self.shape)]
        lists = " ".join(f"[{', '.join(x.index for x in xs)}]" for xs in zip(*ranges, strict=True))
        type_ = memref_type([None] * self.ndim, self.memory.dtype, [None] * self.ndim)
        text = f"memref.subview {self.ssa.name}{lists} {{mlirjit.witness}} : {self.ssa.type}"
        return SSAValue(self.builder.pure(f"{text} to {type_}"), type_)

    def with_axes(self, axes: Sequence[int | None]) -> View:
        """None is a new axis of size one. Those that are left out are taken at index zero."""
        one = number(self.builder, 1)
        shape, strides = (
            [one if a is None else xs[a] for a in axes] for xs in (self.shape, self.strides)
        )
        return self.seen_as(shape, strides)

    def part_at(self, indices: Sequence[Scalar]) -> View:
        """With the first axes fixed."""
        shift = sum(
            (i * stride for i, stride in zip(indices, self.strides, strict=False)),
            number(self.builder, 0),
        )
        one = number(self.builder, 1)
        box = {axis: (index, one, one) for axis, index in enumerate(indices)}
        return self.seen_as(self.shape[len(indices) :], self.strides[len(indices) :], shift, box)

    def with_part(self, part: str) -> View:
        return View(self.memory, self.offset, self.shape, self.strides, part, self.within)

    def _element_at(self, indices: Sequence[Scalar]) -> str:
        return f"{self.ssa.name}[{', '.join([i.index for i in indices])}] {SAFE}"

    def _place(self, indices: Sequence[Scalar]) -> str:
        return f"{self._element_at(indices)} : {self.ssa.type}"

    def load(self, indices: Sequence[Scalar]) -> Value:
        """The indices must be in bounds."""
        return self._element(self.builder.once(f"memref.load {self._place(indices)}"))

    def store(self, indices: Sequence[Scalar], value: Value) -> None:
        self.builder.note_write(self.memory.origins)
        if self.part:
            value = self.completed(value, self.with_part(self.other_part).load(indices))
        self.builder.statement(
            f"memref.store {to_stored(self.builder, value).name}, {self._place(indices)}"
        )

    def add_atomically(self, indices: Sequence[Scalar], value: Value) -> Value:
        """Returns what the element held before."""
        self.builder.note_write(self.memory.origins)
        name, element = self.builder.fresh(), mlir_type(self.dtype)
        kind = "addf" if self.dtype.kind == "f" else "addi"
        self.builder.statement(
            f"{name} = memref.atomic_rmw {kind} {value.name}, "
            f"{self._element_at(indices)} : ({element}, {self.ssa.type}) -> {element}"
        )
        return Value(name, self.dtype)

    @property
    def other_part(self) -> str:
        return "im" if self.part == "re" else "re"

    def completed(self, value: Value, other: Value) -> Value:
        return (
            self.builder.complex(value, other)
            if self.part == "re"
            else self.builder.complex(other, value)
        )


@dataclass(eq=False)
class ArrayPattern(Dynamic):
    """An array at a join: its memory as one flat memref, and the numbers that place it there."""

    memory: Handle
    dtype: DType
    part: str
    offset: Scalar
    shape: Shape
    # If it is dense, these follow from its shape, and are not among its parts.
    strides: Shape
    is_dense: bool

    def describe(self) -> str:
        return f"a {len(self.shape)}-d array of {self.dtype}"

    def form(self) -> Hashable:
        return self.dtype, self.part, self.is_dense

    def parts(self) -> Sequence[Any]:
        return self.memory, self.offset, *self.shape, *(() if self.is_dense else self.strides)

    def with_parts(self, parts: Sequence[Any]) -> ArrayPattern | View:
        memory, offset, *numbers = parts
        shape, strides = tuple(numbers[: len(self.shape)]), tuple(numbers[len(self.shape) :])
        if not memory.name:
            return replace(self, memory=memory, offset=offset, shape=shape, strides=strides)
        view = View(
            Memory(SSAValue(memory.name, memory.type), self.dtype, memory.origins),
            offset,
            [size.within(0, LONGEST) for size in shape],
            None if self.is_dense else strides,
            self.part,
        )
        view.is_joined = True
        return view

    def aligned(self, other: ArrayPattern) -> ArrayPattern:
        if other.is_dense or not self.is_dense:
            return self
        builder = self.offset.builder
        unknown = (*(Scalar(builder, int) for _ in self.shape[1:]), number(builder, 1))
        return replace(self, strides=self.strides or unknown, is_dense=False)

    def parts_of(self, builder: Builder, value: Array) -> Sequence[Any]:
        view, flat = value.stored(), self.memory.type
        memory = view.within
        if memory.type != flat:
            memory = builder.reinterpret(memory, 0, [builder.index_constant(LONGEST)], [1], flat)
        named = Handle(flat, view.memory.origins, memory.name)
        return replace(view.pattern(), memory=named, is_dense=self.is_dense).parts()


def constant_array(
    builder: Builder, name: str, array: np.ndarray[Any, Any], origins: frozenset[str]
) -> View:
    """A copy of the array, as a global of the module."""
    type_ = memref_type([max(array.size, 1)], array.dtype)
    data = (array.tobytes() or bytes(array.itemsize)).hex()
    builder.declarations[name] = (
        f'memref.global "private" constant @{name} : {type_} = dense<"0x{data}">'
    )
    ssa = SSAValue(builder.pure(f"memref.get_global @{name} : {type_}"), type_)
    shape = [number(builder, size) for size in array.shape]
    return View(Memory(ssa, array.dtype, origins), number(builder, 0), shape)


def allocate(
    builder: Builder,
    dtype: DType,
    shape: Sequence[Scalar],
    keeps_units: bool = False,
    is_shared: bool = False,
) -> View:
    note = "{mlirjit.safe, mlirjit.shared}" if is_shared else SAFE
    long = tuple(size for size in shape if keeps_units or size.constant != 1)
    type_ = memref_type([size.constant for size in long], dtype)
    name = builder.once(
        f"memref.alloc({', '.join(s.index for s in long if not s.constant)}) {note} : {type_}"
    )
    return View(
        Memory(SSAValue(name, type_), dtype, builder.new_origins(), long),
        number(builder, 0),
        shape,
    )
