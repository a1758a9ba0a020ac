"""Array expressions as linalg ops."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence

from mlirjit._frontend.ir.builder import SAFE, Builder
from mlirjit._frontend.ir.scalars import DType, Value
from mlirjit._frontend.ir.ssa import SSAValue, declared, listed
from mlirjit._frontend.values.arrays import (
    Array,
    Axes,
    GenericBody,
    View,
    allocate,
    from_stored,
    stored_type,
    to_stored,
)
from mlirjit._frontend.values.control import emit_if
from mlirjit._frontend.values.lazy_arrays import LazyArray, Reader
from mlirjit._frontend.values.numbers import LONGEST, Scalar, from_index, number, require
from mlirjit._frontend.values.orders import reversed_axes
from mlirjit._frontend.values.read_only import require_writable

_SHORT_WINDOW = 12


def require_equal(a: Scalar, b: Scalar, error: type[Exception], message: str) -> None:
    require(a.equals(b), error, message, a, b)
    a.builder.remember(frozenset([a.key, b.key]), True)


def _may_stretch(size: Scalar, loop: Scalar) -> bool:
    """Whether a size that is either the loop's or one may be one, and so be broadcast."""
    is_long = size.is_not_one or size.low > 1
    return not (
        is_long or size.is_same(loop) or size.builder.recall(frozenset([size.key, loop.key]))
    )


class GenericOp:
    """One linalg.generic. Its body is written first, and says what its operands are."""

    def __init__(self, builder: Builder, shape: Sequence[Scalar]) -> None:
        self.builder = builder
        self._sizes = [size for size in shape if size.constant != 1]
        loops = iter(range(len(self._sizes)))
        self.axes: Axes = tuple(None if size.constant == 1 else next(loops) for size in shape)
        self.body = builder.new_block()
        self.computed: dict[tuple[Array, Axes], Value] = {}
        self.inputs: dict[Hashable, tuple[View, Axes, str]] = {}

    @property
    def _is_short_window(self) -> bool:
        """As `x[i - 1 : i + 2]` is: its size is not fixed, but any test for it would cost more."""
        is_fixed = all(size.constant is not None for size in self._sizes)
        return not is_fixed and math.prod(size.high for size in self._sizes) <= _SHORT_WINDOW

    def _along(self, loop: int | None, size: Scalar) -> int | None:
        return (
            None
            if loop is None or (size.high <= 1 and _may_stretch(size, self._sizes[loop]))
            else loop
        )

    def argument(self, view: View, at: Axes) -> str:
        at = tuple(map(self._along, at, view.shape))
        return self.inputs.setdefault((view.key, at), (view, at, self.builder.fresh()))[2]

    def position(self, loop: int | None, size: Scalar) -> Scalar:
        """The index along an axis of this size."""
        if loop is None or self._along(loop, size) is None:
            return number(self.builder, 0)
        index = from_index(
            self.builder, self.builder.pure(f"linalg.index {loop} : index"), 0, LONGEST
        )
        return size.equals(1).select(0, index) if _may_stretch(size, self._sizes[loop]) else index

    def in_both_versions(self, emit: Callable[[bool], None]) -> None:
        """An axis may turn out to have size one, and be broadcast. That gets plain loops."""
        agree = number(self.builder, True)
        for view, at, _ in self.inputs.values():
            for size, loop in zip(view.shape, at, strict=True):
                if loop is not None and _may_stretch(size, self._sizes[loop]):
                    agree &= size.equals(self._sizes[loop])
        if agree.constant is not None:
            return emit(not agree.constant)
        with self.builder.inside(self.builder.new_block()) as usual:
            emit(False)
        with self.builder.inside(self.builder.new_block()) as rare:
            emit(True)
        emit_if(agree, usual, rare)

    def _stretched(self, view: View, at: Axes) -> View:
        sizes = [
            size if loop is None else self._sizes[loop]
            for size, loop in zip(view.shape, at, strict=True)
        ]
        strides = [
            size.equals(wanted).select(stride, 0)
            for size, wanted, stride in zip(view.shape, sizes, view.strides, strict=True)
        ]
        return view.seen_as(sizes, strides)

    def emit(
        self, outputs: Sequence[tuple[View, Axes, str]], stretches: bool, marks: str = ""
    ) -> None:
        """The outputs are in memory order already."""
        inputs = [
            (self._stretched(view, at) if stretches else view, at, name)
            for view, at, name in self.inputs.values()
        ]
        reached = {loop for _, at, _ in (*inputs, *outputs) for loop in at}
        # A loop takes its size from an operand, even from one that is never read.
        for loop in (loop for loop in range(len(self._sizes)) if loop not in reached):
            blank = allocate(self.builder, outputs[0][0].dtype, ())
            inputs.append(
                (
                    blank.seen_as([self._sizes[loop]], [number(self.builder, 0)]),
                    (loop,),
                    self.builder.fresh(),
                )
            )
        operands = [in_memory_order(view, at) for view, at, _ in inputs] + [o[:2] for o in outputs]
        loops = ", ".join(f"d{i}" for i in range(len(self._sizes)))
        maps = ", ".join(
            f"affine_map<({loops}) -> ({', '.join('0' if i is None else f'd{i}' for i in at)})>"
            for _, at in operands
        )
        kinds = ", ".join(
            '"parallel"' if i in outputs[0][1] else '"reduction"' for i in range(len(self._sizes))
        )
        if stretches:
            marks = ", mlirjit.scalar"
        elif self._is_short_window:
            marks += ", mlirjit.scalar, mlirjit.serial"
        elif self.builder.loop_depth > 1 and len(self._sizes) == 1:
            marks += ", mlirjit.serial"
        ssa = [view.ssa for view, _ in operands]
        arguments = [
            SSAValue(name, stored_type(view.memory.dtype)) for view, _, name in (*inputs, *outputs)
        ]
        ins = f" ins({listed(ssa[: len(inputs)])})" if inputs else ""
        self.builder.regions(
            f"linalg.generic {{indexing_maps = [{maps}], iterator_types = [{kinds}]}}"
            f"{ins} outs({listed(ssa[len(inputs) :])})"
            f" attrs = {{mlirjit.safe, mlirjit.apart{marks}}} {{\n^body({declared(arguments)}):",
            self.body,
            "}",
        )

    def finish(self, *results: Value) -> None:
        ssa = [
            SSAValue(to_stored(self.builder, value).name, stored_type(value.dtype))
            for value in results
        ]
        self.builder.statement(f"linalg.yield {listed(ssa)}")


def in_memory_order(view: View, at: Axes) -> tuple[View, Axes]:
    """With the axes that loops run along, and a last stride that is known: the optimiser's form."""
    axes: list[int | None] = [
        a for a in sorted(range(view.ndim), key=view.stride_key, reverse=True) if at[a] is not None
    ]
    if axes and axes[-1] is not None and view.strides[axes[-1]].constant is None:
        axes.append(None)
    ordered = view if axes == list(range(view.ndim)) else view.with_axes(axes)
    return ordered, tuple(None if axis is None else at[axis] for axis in axes)


def expression(
    builder: Builder,
    dtype: DType,
    shape: Sequence[Scalar],
    reader: Reader,
    operands: Sequence[Array] = (),
    cost: int = 0,
    key: Hashable = None,
    is_fortran: bool = False,
) -> LazyArray:
    """A new array, with `reader` for its elements."""

    def make() -> View:
        result = allocate(builder, dtype, shape[::-1] if is_fortran else shape)
        result = reversed_axes(result) if is_fortran else result
        _fill(result, reader, may_overlap=lambda generic: False)
        return result

    array = LazyArray(builder, dtype, shape, make, reader, operands, cost, key)
    array.is_fortran = is_fortran
    return array


def trailing(at: Axes, array: Array) -> Axes:
    """Axes line up from the right."""
    own = at[max(len(at) - array.ndim, 0) :]
    return (None,) * (array.ndim - len(own)) + own


def assign(target: View, source: Array) -> None:
    """As if all of the source had been read first. It must broadcast to the target."""
    builder = target.builder
    require_writable(target)
    whole, other = (
        target.with_part(""),
        target.with_part(target.other_part) if target.part else None,
    )

    def reader(generic: GenericBody, at: Axes) -> Value:
        value = builder.cast(source.read(generic, trailing(at, source)), target.dtype)
        return value if other is None else target.completed(value, other.read(generic, at))

    def may_overlap(generic: GenericOp) -> bool:
        return source.may_fault or any(
            view.memory.origins & whole.memory.origins
            and (view.with_part("").key, at) != (whole.key, generic.axes)
            for view, at, _ in generic.inputs.values()
        )

    _fill(whole, reader, may_overlap)
    builder.note_write(target.memory.origins)


def _fill(target: View, reader: Reader, may_overlap: Callable[[GenericOp], bool]) -> None:
    builder = target.builder
    generic = GenericOp(builder, target.shape)
    with builder.inside(generic.body):
        generic.finish(value := reader(generic, generic.axes))
    # LLVM makes a memset of this, which is as quick to run and far quicker to compile.
    marks = ", mlirjit.rolled" if value.constant == 0 and target.is_dense else ""
    output, at = in_memory_order(target, generic.axes)

    def emit(stretches: bool) -> None:
        if not may_overlap(generic):
            return generic.emit([(output, at, builder.fresh())], stretches, marks)
        temporary = allocate(builder, output.dtype, output.shape, keeps_units=True)
        generic.emit([(temporary, at, builder.fresh())], stretches)
        note = (
            "{mlirjit.safe, mlirjit.apart, mlirjit.scalar}"
            if stretches
            else "{mlirjit.safe, mlirjit.apart}"
        )
        builder.statement(
            f"memref.copy {temporary.ssa.name}, {output.ssa.name} {note}"
            f" : {temporary.ssa.type} to {output.ssa.type}"
        )

    generic.in_both_versions(emit)


def reduce(
    builder: Builder,
    shape: Sequence[Scalar],
    axes: Sequence[int],
    initial: Sequence[Value],
    step: Callable[[GenericOp, Sequence[Value]], Sequence[Value]],
) -> list[View]:
    """Over `axes` of the iterations of `shape`, with an output for each initial value."""
    generic = GenericOp(builder, shape)
    kept = [axis for axis in range(len(shape)) if axis not in axes]
    names = [builder.fresh() for _ in initial]
    with builder.inside(generic.body):
        generic.finish(
            *step(
                generic,
                [
                    from_stored(builder, name, v.dtype)
                    for name, v in zip(names, initial, strict=True)
                ],
            )
        )
    results = [allocate(builder, value.dtype, [shape[axis] for axis in kept]) for value in initial]
    at = tuple(generic.axes[axis] for axis in kept)
    outputs = [
        (*in_memory_order(result, at), name) for result, name in zip(results, names, strict=True)
    ]

    def emit(stretches: bool) -> None:
        for (output, _, _), value in zip(outputs, initial, strict=True):
            start = SSAValue(to_stored(builder, value).name, stored_type(value.dtype))
            note = "{mlirjit.safe, mlirjit.scalar}" if stretches else SAFE
            builder.statement(
                f"linalg.fill {note} ins({listed([start])}) outs({listed([output.ssa])})"
            )
        generic.emit(outputs, stretches)

    generic.in_both_versions(emit)
    return results
