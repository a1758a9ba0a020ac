"""What our overloads can call besides NumPy.

An overload is never run. It is compiled as a user's helper is, and always inlined, and its errors
are reported at the user's call. It sees Python's numbers, but its ranks and dtypes are constants.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mlirjit._frontend.ir.builder import SAFE, Builder
from mlirjit._frontend.ir.refusal import Refusal
from mlirjit._frontend.ir.ssa import names_of, types_of
from mlirjit._frontend.library import reductions, shapes
from mlirjit._frontend.ops import elementwise
from mlirjit._frontend.ops.elementwise import as_array, as_operand, converted, copy_of, rearranged
from mlirjit._frontend.ops.registry import intrinsic
from mlirjit._frontend.values.arrays import Array, View
from mlirjit._frontend.values.coercions import as_axes, as_axis, as_constant, as_integer
from mlirjit._frontend.values.model import describe, is_static
from mlirjit._frontend.values.numbers import Scalar, number, size_of
from mlirjit._frontend.values.read_only import require_writable

# What a tuple that an unrolled loop adds to starts as.
NO_ITEMS: tuple[Any, ...] = ()


def _known(value: Any) -> Any:
    if isinstance(value, tuple | list):
        return tuple(map(_known, value))
    if isinstance(value, Scalar) and value.constant is not None:
        return value.constant
    if not is_static(value):
        raise Refusal(f"{describe(value)} is given where the compiler must know the value")
    return value


def lifted(builder: Builder, value: Any) -> Any:
    if isinstance(value, tuple | list):
        return tuple(lifted(builder, item) for item in value)
    return number(builder, value) if isinstance(value, int | float | complex) else value


def while_compiling(function: Callable[..., Any]) -> Callable[..., Any]:
    """Runs plain Python on constants."""

    def run(builder: Builder, *arguments: Any) -> Any:
        try:
            return lifted(builder, function(*map(_known, arguments)))
        except (TypeError, ValueError) as error:
            raise Refusal(str(error)) from None

    return intrinsic(run)


@while_compiling
def refuse(message: str, hint: str = "") -> None:
    raise Refusal(message, hint)


@while_compiling
def require_choice(name: str, value: Any, *choices: Any) -> None:
    if value not in choices:
        raise Refusal(f"{name} must be one of {', '.join(map(repr, choices))}, but is {value!r}")


def _sample(builder: Builder, value: Any) -> Any:
    if isinstance(value, Scalar):
        return (
            value.type(1) if isinstance(value.type, type) else (value.narrow or value.dtype).type(1)
        )
    if isinstance(value, tuple | list):
        return [_sample(builder, item) for item in value]
    if is_static(value):
        return value
    array = as_array(builder, value)
    return np.ones((1,) * array.ndim, array.dtype)


@intrinsic
def dtype_from(builder: Builder, function: Any, *arguments: Any, **keywords: Any) -> Any:
    """What NumPy's own function gives for ones of these types. Its releases differ on some."""
    named = {name: _sample(builder, value) for name, value in keywords.items()}
    try:
        with warnings.catch_warnings(action="ignore"):
            return np.asarray(function(*_sample(builder, arguments), **named)).dtype
    except (TypeError, ValueError) as error:
        raise Refusal(str(error)) from None


@intrinsic
def require_rank(builder: Builder, what: str, array: Array, least: Any, most: Any = None) -> None:
    low, high = least.constant, 64 if most is None else most.constant
    if not low <= array.ndim <= high:
        wanted = low if low == high else f"at least {low}" if most is None else f"{low} to {high}"
        raise Refusal(f"{what} must have {wanted} dimensions, but has {array.ndim}")


axis_of = intrinsic(lambda builder, axis, rank: number(builder, as_axis(axis, rank.constant)))
axes_of = intrinsic(lambda builder, axis, rank: lifted(builder, as_axes(axis, rank.constant)))
# For a constant, even one that is only known to be so by its place in an unrolled loop.
constant = intrinsic(lambda builder, value, what: number(builder, as_constant(value, what)))
is_constant = intrinsic(
    lambda builder, x: number(builder, getattr(x, "constant", None) is not None)
)
is_sequence = intrinsic(lambda builder, value: number(builder, isinstance(value, tuple | list)))
is_differentiated = intrinsic(lambda builder: number(builder, builder.derivative_depth > 0))
integer = intrinsic(lambda builder, value, what="it": as_integer(value, what))
# An array of no dimensions becomes a scalar, as NumPy's results do.
unwrapped = intrinsic(as_operand)
flat = intrinsic(lambda builder, a: shapes.flat(as_array(builder, a)))
write_out = intrinsic(elementwise.write_out)
inexact = intrinsic(lambda builder, dtype: reductions.inexact(dtype))
working_type = intrinsic(lambda builder, dtype: reductions.working_type(dtype))
count_of = intrinsic(lambda builder, shape: size_of(builder, shape))
positions = while_compiling(lambda count: tuple(range(count)))


@intrinsic
def flat_or_along(builder: Builder, a: Any, axis: Any) -> Any:
    return lifted(builder, shapes.flat_or_along(builder, a, axis))


def with_item(items: Any, position: Any, item: Any) -> Any:
    return (*items[:position], item, *items[position + 1 :])


def without_item(items: Any, position: Any) -> Any:
    return (*items[:position], *items[position + 1 :])


def at_axis(axis: Any, index: Any) -> Any:
    """The key that applies an index to one axis."""
    return (*(slice(None),) * axis, index)


def along_axis(vector: Any, axis: Any, rank: Any) -> Any:
    """The vector, in a shape that broadcasts along one axis."""
    return vector[(slice(None), *(None,) * (rank - 1 - axis))]


def to_end(array: Array, axes: Sequence[int]) -> Array:
    return rearranged(array, [*(a for a in range(array.ndim) if a not in axes), *axes])


@intrinsic
def last(builder: Builder, a: Array, axis: Any) -> Array:
    """The view with that axis moved to the end."""
    return to_end(a, [as_axis(axis, a.ndim)])


@intrinsic
def new_rows(builder: Builder, a: Array, axis: Any) -> Any:
    """A new matrix, with a row of elements for each result of a reduction over these axes."""
    axes = as_axes(axis, a.ndim)
    moved = to_end(a, axes)
    cut = a.ndim - len(axes)
    shape = [size_of(builder, moved.shape[:cut]), size_of(builder, moved.shape[cut:])]
    return converted(moved, a.dtype).stored().seen_as(shape)


@intrinsic
def reduced_shape(builder: Builder, a: Array, axis: Any, keepdims: Any) -> Any:
    axes, keeps = as_axes(axis, a.ndim), as_constant(keepdims, "keepdims")
    sizes = [number(builder, 1) if i in axes else size for i, size in enumerate(a.shape)]
    return tuple(size for i, size in enumerate(sizes) if keeps or i not in axes)


@intrinsic
def reshaped(builder: Builder, a: Any, shape: Any) -> Array:
    """With no checks: the shape must have the array's size."""
    return shapes.reshaped(as_array(builder, a), shape)


@intrinsic
def array_op(builder: Builder, name: str, inputs: Any, outputs: Any, **flags: Any) -> None:
    """Emits an op of dialect/ArrayOps.td. A number among the outputs is a further operand."""
    ssa = [_whole(x).ssa for x in inputs]
    for output in outputs:
        if isinstance(output, Array):
            require_writable(output := output.stored())
            builder.note_write(output.memory.origins)
        ssa.append(output.ssa)
    notes = "".join(f"{flag}, " for flag, value in flags.items() if as_constant(value, flag))
    builder.statement(
        f'"mlirjit.{name}"({names_of(ssa)}) {{{notes}{SAFE[1:]} : ({types_of(ssa)}) -> ()'
    )


def _whole(array: Array) -> View:
    view = array.stored()
    return copy_of(view).stored() if view.part else view


@intrinsic
def is_part(builder: Builder, a: Array) -> Scalar:
    """Whether it is the real or the imaginary part of a complex array, which no op can write."""
    return number(builder, bool(a.stored().part))


@intrinsic
def routine(builder: Builder, callee: str, *arguments: Any, written: Any = ()) -> None:
    """Calls a library's function that gives no result. An array must be contiguous."""
    operands = [x.stored().ssa if isinstance(x, Array) else x.ssa for x in arguments]
    places = _known(written)
    for place in places:
        builder.note_write(arguments[place].stored().memory.origins)
    builder.routine(callee, operands, None, places)
