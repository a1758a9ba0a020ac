"""A Jacobian, as a loop over directions around one sweep. The core batches that loop."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from mlirjit._frontend.ir.builder import STREAM_STATE, Builder
from mlirjit._frontend.ir.facts import Fixed
from mlirjit._frontend.ir.refusal import Refusal
from mlirjit._frontend.ir.scalars import DType, Value
from mlirjit._frontend.ops.elementwise import as_array, as_operand, converted, copy_of, snapshot
from mlirjit._frontend.ops.streams import Stream
from mlirjit._frontend.program.closures import free_variables_of
from mlirjit._frontend.program.linked import MODULE_STATE
from mlirjit._frontend.program.sweeps import Leaf, Mode, is_inexact, shape_of
from mlirjit._frontend.program.transformed import (
    TransformedCall,
    arrays_in,
    refuse_writes_in_containers,
    require_near,
)
from mlirjit._frontend.values.arrays import Axes, GenericBody, View, allocate, dense_strides
from mlirjit._frontend.values.coercions import as_scalar
from mlirjit._frontend.values.control import emit_each, when
from mlirjit._frontend.values.linalg import assign, expression, require_equal
from mlirjit._frontend.values.merging import origins_of, walk_arm
from mlirjit._frontend.values.model import describe
from mlirjit._frontend.values.numbers import LONGEST, Scalar, from_index, number, size_of
from mlirjit._frontend.values.trees import leaves_of

# One batch takes so many directions at the cost of one, so the other mode could gain nothing.
_FEW_INPUTS, _FEW_OUTPUTS = 8, 4


def _starts(builder: Builder, leaves: Sequence[Leaf]) -> list[Scalar]:
    """Where each leaf's elements begin, if all are laid end to end; and then how many there are."""
    sizes = (size_of(builder, shape_of(leaf)) for leaf in leaves)
    starts = itertools.accumulate(sizes, initial=number(builder, 0))
    return [start.within(0, LONGEST) for start in starts]


def _one_hot(like: Leaf, place: Scalar) -> Leaf:
    builder, shape = like.builder, shape_of(like)
    strides = dense_strides(builder, shape)

    def read(generic: GenericBody, at: Axes) -> Value:
        steps = (generic.position(a, n) * s for a, n, s in zip(at, shape, strides, strict=True))
        return builder.cast(sum(steps, number(builder, 0)).equals(place).value, like.dtype)

    return (
        expression(builder, like.dtype, shape, read) if shape else place.equals(0).converted(float)
    )


def _part(matrix: View, axis: int, index: Scalar, start: Scalar, like: Leaf) -> View:
    """Of the row or column at `index` along `axis`: the elements that belong to one leaf."""
    shape, step = shape_of(like), matrix.strides[1 - axis]
    strides = [stride * step for stride in dense_strides(matrix.builder, shape)]
    return matrix.seen_as(shape, strides, index * matrix.strides[axis] + start * step)


class Jacobian:
    def __init__(self, call: TransformedCall) -> None:
        """It runs the function once, as it is, for its effects and the sizes of its results."""
        self.call, self.builder = call, (builder := call.builder)
        builder.facts.want(Fixed.SIZES)
        call.choose_by_argnums()
        self.arrays = arrays_in([call.inputs, call.arrays_beside(), builder.globals])
        self.before = [copy_of(array) for array in self.arrays]
        containers = tuple(slot.origin for slot in builder.facts.made)
        with builder.collecting_writes() as self.written:
            leaves, self.extra = call.run(call.inputs)
        self._refuse_state(containers)
        if wrong := [leaf for leaf in leaves if not is_inexact(leaf)]:
            raise Refusal(
                f"cannot differentiate a result that is {describe(wrong[0])}", "use has_aux"
            )
        self.result = call.result
        self.outputs = [snapshot(y) for y in leaves]
        self.rows, self.columns = _starts(builder, self.outputs), _starts(builder, call.inputs)

    def _refuse_state(self, containers: tuple[str, ...]) -> None:
        call, written = self.call, self.written
        if any(origin.startswith(containers) for origin in written):
            raise Refusal(
                "the function changes a container or an object, so each row would see another",
                "make it inside the function, or use grad",
            )
        reached = [call.arguments, *call.keywords.values(), call.transform, self.builder.globals]
        refuse_writes_in_containers(self.builder, reached, written)
        given = leaves_of([call.arguments, *call.keywords.values()])
        given += [cell.value for cell in free_variables_of(call.transform)]
        streams = [x for x in given if isinstance(x, Stream)]
        if STREAM_STATE in written or not written.isdisjoint(origins_of(streams)):
            raise Refusal(
                "the function draws random numbers, so each row would see others",
                "draw them outside, or make the generator inside it from a seed",
            )
        if MODULE_STATE in written:
            self.builder.fail(
                ValueError, "the function changes a Module's globals, so it has state; use grad"
            )

    def _goes_forward(self, mode: Mode | None) -> Scalar:
        builder, (inputs, outputs) = self.builder, (self.columns[-1], self.rows[-1])
        # Unless it is holomorphic, a seed of 1 finds all only from the side that is real.
        by_complex, of_complex = (
            not self.call.transform.holomorphic and any(x.dtype.kind == "c" for x in side)
            for side in (self.call.inputs, self.outputs)
        )
        if (by_complex and (of_complex or mode is Mode.FORWARD)) or (
            of_complex and mode is Mode.REVERSE
        ):
            raise Refusal(
                "jacfwd needs real arguments, and jacrev real results",
                "pass holomorphic=True if the function is holomorphic, or use jvp or vjp",
            )
        if mode or by_complex or of_complex:
            return number(builder, mode is Mode.FORWARD or of_complex)
        if builder.host.has_pullback_rules:
            return number(builder, False)
        if inputs.high <= _FEW_INPUTS or inputs.is_same(outputs) or outputs.high <= _FEW_OUTPUTS:
            return number(builder, inputs.high <= _FEW_INPUTS or inputs.is_same(outputs))
        # A reverse sweep costs about two forward ones.
        return (inputs <= outputs * 2) | (inputs <= _FEW_INPUTS)

    def _sweep(self, matrix: View, mode: Mode, seeds: View | None, direction: Scalar) -> None:
        builder, call, is_forward = self.builder, self.call, mode is Mode.FORWARD
        for array, saved in zip(self.arrays, self.before, strict=True):
            if array.known_origins & self.written:
                assign(array.stored(), saved.stored())
        sides = [(call.inputs, self.columns), (self.outputs, self.rows)]
        source, target = sides if is_forward else sides[::-1]
        given = [
            _part(seeds, 0, direction, start, leaf) if seeds else _one_hot(leaf, direction - start)
            for leaf, start in zip(*source, strict=False)
        ]
        sweep = call.sweep(mode)
        again, _, found = (
            sweep.forward(given, are_own=seeds is None)
            if is_forward
            else sweep.backward(given, call.transform.checkpoint, skips_zeros=True)
        )
        for old, new in zip(self.outputs, again, strict=True) if builder.calls_outside else ():
            require_near(old, new)
        for derivative, leaf, start in zip(found, *target, strict=False):
            part = _part(matrix, int(is_forward), direction, start, leaf)
            assign(part, as_array(builder, derivative).operand())

    def _fill(self, matrix: View, mode: Mode, seeds: View | None = None) -> None:
        builder, count = self.builder, matrix.shape[mode is Mode.FORWARD]
        variable = builder.fresh()
        with builder.overriding(is_quiet=True):
            body, _ = walk_arm(
                builder,
                lambda: self._sweep(
                    matrix, mode, seeds, from_index(builder, variable, 0, max(count.high - 1, 0))
                ),
            )
        is_in_order = builder.calls_outside or builder.is_kernel or bool(builder.facts.made)
        is_in_order |= any(array.known_origins & self.written for array in self.arrays)
        emit_each(variable, number(builder, 0), count, body, not is_in_order, "mlirjit.directions")

    def _dtype(self) -> DType:
        return np.result_type(*(x.dtype for x in (*self.call.inputs, *self.outputs)), np.float16)

    def _with_extra(self, jacobian: Any) -> Any:
        return (jacobian, self.extra) if self.call.transform.has_aux else jacobian

    def compressed(self, mode: Mode, seeds: View) -> Any:
        """Its product with each row of `seeds`: as columns going forward, and otherwise as rows."""
        self._goes_forward(mode)
        shape, is_forward = [self.rows[-1], self.columns[-1]], mode is Mode.FORWARD
        message = f"the sparsity pattern has {{0}} {('rows', 'columns')[is_forward]}, not {{1}}"
        require_equal(seeds.shape[1], shape[is_forward], ValueError, message)
        shape[is_forward] = seeds.shape[0]
        matrix = allocate(self.builder, self._dtype(), shape)
        self.builder.note_write()
        self._fill(matrix, mode, seeds)
        return self._with_extra(matrix)

    def dense(self, mode: Mode | None) -> Any:
        builder, call = self.builder, self.call
        goes_forward = self._goes_forward(mode)
        matrix = allocate(builder, self._dtype(), [self.rows[-1], self.columns[-1]])
        # Each sweep may write, so no lazy array from before is computed inside one.
        builder.note_write()
        for is_chosen, each in ((goes_forward, Mode.FORWARD), (~goes_forward, Mode.REVERSE)):
            when(is_chosen, functools.partial(self._fill, matrix, each))
        # A derivative has the type of the side that the sweep ends at. A choice must not change it.
        is_like_result = mode is Mode.FORWARD or (not mode and not any(map(shape_of, call.inputs)))

        def block(y: Leaf, row: Scalar, x: Leaf, column: Scalar) -> Any:
            strides = [s * self.columns[-1] for s in dense_strides(builder, shape_of(y))]
            view = matrix.seen_as(
                (*shape_of(y), *shape_of(x)),
                (*strides, *dense_strides(builder, shape_of(x))),
                row * self.columns[-1] + column,
            )
            dtype = (y if is_like_result else x).dtype
            if "c" in (x.dtype.kind, y.dtype.kind):
                dtype = np.result_type(dtype, np.complex64)
            is_whole = len(self.outputs) == len(call.inputs) == 1 and dtype == view.dtype
            own = view if is_whole else converted(view, dtype)
            if all(isinstance(leaf, Scalar) and leaf.is_python for leaf in (x, y)):
                return as_scalar(own, "it").converted(complex if dtype.kind == "c" else float)
            return as_operand(builder, own)

        blocks = [
            call.by_argnums([block(*y, *x) for x in zip(call.inputs, self.columns, strict=False)])
            for y in zip(self.outputs, self.rows, strict=False)
        ]
        return self._with_extra(self.result.filled(blocks))
