"""Values where paths meet.

A pattern is a value with holes: scalars that have no name, and `Layout`s in place of arrays. What
is the same on every path stays in the pattern, and each hole becomes a result or an argument.
"""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from mlirjit._frontend.ir.builder import Block, Builder
from mlirjit._frontend.ir.refusal import Refusal, Unreachable
from mlirjit._frontend.ir.scalars import DType, mlir_type
from mlirjit._frontend.ir.ssa import SSAValue, listed
from mlirjit._frontend.values.arrays import Array, Memory, Shape, View, memref_type
from mlirjit._frontend.values.control import emit_if
from mlirjit._frontend.values.numbers import (
    HIGHEST,
    LONGEST,
    LOWEST,
    UINT64,
    Scalar,
    number,
)
from mlirjit._frontend.values.promotion import carried_as, common_type
from mlirjit._frontend.values.read_only import READ_ONLY
from mlirjit._frontend.values.values import (
    Maybe,
    Missing,
    describe,
    is_static,
    rebuilt,
)

# A counter that goes up by small steps gets no farther than this from its start.
_SMALL_STEP, _FARTHEST_COUNT = 2**12, 2**55
# The bound that is assumed for a counter. A bound within a step of it is taken for another
# counter's, so it is no round number that a program could have for a mask or a limit.
SMALL = 0x01C6_EF37_2FE9_4F83


class Layout:
    def __init__(
        self,
        dtype: DType,
        part: str,
        origins: frozenset[str],
        offset: Scalar,
        shape: Shape,
        strides: Shape | None,
    ) -> None:
        """No strides stand for C's order."""
        self.dtype, self.part, self.origins = dtype, part, origins
        self.offset, self.shape, self.strides = offset, shape, strides

    def numbers(self) -> list[Scalar]:
        return [self.offset, *self.shape, *(self.strides or ())]

    def with_numbers(self, numbers: list[Scalar]) -> Layout:
        rank = len(self.shape)
        strides = None if self.strides is None else tuple(numbers[1 + rank :])
        return Layout(
            self.dtype, self.part, self.origins, numbers[0], tuple(numbers[1 : 1 + rank]), strides
        )


def _layout_of(array: Array | Layout, needs_strides: bool = False) -> Layout:
    if isinstance(array, Layout):
        if array.strides is None and needs_strides:
            strides = tuple(
                number(array.offset.builder, 1)
                if axis + 1 == len(array.shape)
                else Scalar(array.offset.builder, int)
                for axis in range(len(array.shape))
            )
            return Layout(
                array.dtype, array.part, array.origins, array.offset, array.shape, strides
            )
        return array
    view = array.stored()
    own = view.strides if needs_strides or not view.is_dense else None
    return Layout(view.memory.dtype, view.part, view.memory.origins, view.offset, view.shape, own)


def _hole(like: Scalar, *scalars: Scalar) -> Scalar:
    """Of the type of `like`, with bounds that hold for each of the others."""
    hole = like.renamed()
    hole.enum = scalars[0].enum if len({s.enum for s in scalars}) == 1 else None
    if hole.dtype.kind in "iu":
        lows = [LOWEST if _is_near_small(-s.low) else s.low for s in scalars]
        highs = [HIGHEST if _is_near_small(s.high) else s.high for s in scalars]
        hole = hole.within(min(lows), max(highs))
        hole.is_plural = all(s.is_plural or s.low > 1 for s in scalars)
    return hole


def _is_near_small(bound: int) -> bool:
    """Whether small steps from such a value could pass the bound that is assumed for counters."""
    return SMALL - _FARTHEST_COUNT < bound < SMALL - _SMALL_STEP


def _plain_part(x: Scalar) -> tuple[Scalar, Any]:
    return x.plain or (
        number(x.builder, x.is_exact_int),
        x.converted(int) if x.is_exact_int else Missing.NOTHING,
    )


def _join_scalars(builder: Builder, a: Scalar, b: Scalar) -> Scalar:
    if a.is_same(b) and a.enum is b.enum:
        if (a.low, a.high, a.is_plural) != (b.low, b.high, b.is_plural):
            # What one path has learnt of it does not hold on the other.
            a = copy.copy(a)
            a.low, a.high = min(a.low, b.low), max(a.high, b.high)
            a.is_plural &= b.is_plural
        return a
    hole = _hole(common_type(a, b), a, b)
    # No type of 64 bits holds both a uint64 and a Python int, so both are carried.
    if hole.dtype == UINT64 and any(x.is_exact_int or x.plain for x in (a, b)):
        return hole.with_plain(join(builder, _plain_part(a), _plain_part(b)))
    return hole


def _mapped(pattern: Any, change: Callable[[Scalar], Scalar]) -> Any:
    if isinstance(pattern, Scalar):
        if pattern.plain:
            return change(pattern.with_plain(None)).with_plain(_mapped(pattern.plain, change))
        return change(pattern)
    if isinstance(pattern, Array | Layout):
        layout = _layout_of(pattern)
        return layout.with_numbers([change(x) for x in layout.numbers()])
    if isinstance(pattern, Maybe):
        return Maybe(change(pattern.is_there), _mapped(pattern.value, change), pattern.otherwise)
    if isinstance(pattern, tuple | list):
        return rebuilt(pattern, [_mapped(item, change) for item in pattern])
    if not is_static(pattern):
        raise Refusal(
            f"is {describe(pattern)}, which cannot leave the branch or loop that makes it"
        )
    return pattern


def opened(value: Any) -> Any:
    """The pattern of a value that only one path has. Its names mean nothing on the others."""
    return _mapped(value, lambda x: x if x.constant is not None else _hole(x, x))


def generalised(builder: Builder, value: Any) -> Any:
    """For a value that is about to change: its numbers will, though an array's sizes may not."""
    if isinstance(value, Scalar):
        return widened(_mapped(value, lambda x: _hole(x, x)))
    if isinstance(value, tuple | list):
        return rebuilt(value, [generalised(builder, item) for item in value])
    if value is None:
        return Maybe(number(builder, False), Missing.NOTHING, None)
    return _layout_of(value) if isinstance(value, Array) else value


def unrestricted(value: Any) -> Any:
    """For the arguments of a function that calls itself, which must soon repeat."""
    if isinstance(value, Scalar):
        return _mapped(value, Scalar.renamed)
    if isinstance(value, Array):
        layout, hole = _layout_of(value), Scalar(value.builder, int)
        strides = layout.strides and tuple(
            stride if stride.constant == 1 else hole for stride in layout.strides
        )
        origins = frozenset(["argument"]) | (layout.origins & READ_ONLY)
        return Layout(layout.dtype, layout.part, origins, hole, (hole,) * value.ndim, strides)
    if isinstance(value, Maybe):
        return Maybe(unrestricted(value.is_there), unrestricted(value.value), value.otherwise)
    return (
        rebuilt(value, list(map(unrestricted, value)))
        if isinstance(value, tuple | list)
        else opened(value)
    )


def origins_of(value: Any) -> frozenset[str]:
    if isinstance(value, Array):
        return value.stored().memory.origins
    parts = (
        [value.value]
        if isinstance(value, Maybe)
        else value
        if isinstance(value, tuple | list)
        else []
    )
    return frozenset().union(*map(origins_of, parts))


def widened(pattern: Any) -> Any:
    """With bounds from a short list, so that walking a loop again soon changes nothing."""

    def widen(x: Scalar) -> Scalar:
        if x.name or x.constant is not None or x.dtype.kind not in "iu":
            return x
        low = 0 if x.low >= 0 else -SMALL if x.low >= -SMALL - _SMALL_STEP else LOWEST
        high = SMALL if x.high <= SMALL + _SMALL_STEP else HIGHEST
        wide = x.renamed().within(low, high) if x.is_exact_int else x.renamed()
        wide.is_plural, wide.enum = x.is_plural and x.low <= 1, x.enum
        return wide

    return _mapped_holes(pattern, widen)


def _mapped_holes(pattern: Any, change: Callable[[Scalar], Scalar]) -> Any:
    """Leaves alone an array that is the same on every path."""
    if isinstance(pattern, Maybe):
        return Maybe(pattern.is_there, _mapped_holes(pattern.value, change), pattern.otherwise)
    if isinstance(pattern, tuple | list):
        return rebuilt(pattern, [_mapped_holes(item, change) for item in pattern])
    return _mapped(pattern, change) if isinstance(pattern, Scalar | Layout) else pattern


def _split(builder: Builder, value: Any, absent: Any) -> tuple[Scalar, Any]:
    if isinstance(value, Maybe) and value.otherwise is absent:
        return value.is_there, value.value
    is_absent = value is absent or value is Missing.NOTHING
    return number(builder, not is_absent), Missing.NOTHING if is_absent else value


def join(builder: Builder, a: Any, b: Any) -> Any:
    """The pattern that both fit. The message of a Refusal goes on from the name of the value."""
    if a is b:
        return a
    if a is Missing.NOTHING or b is Missing.NOTHING:
        return opened(b if a is Missing.NOTHING else a)
    for absent in (Missing.UNBOUND, None):
        if any(x is absent or (isinstance(x, Maybe) and x.otherwise is absent) for x in (a, b)):
            (has_a, a), (has_b, b) = _split(builder, a, absent), _split(builder, b, absent)
            return Maybe(join(builder, has_a, has_b), join(builder, a, b), absent)
    if isinstance(a, Scalar) and isinstance(b, Scalar):
        return _join_scalars(builder, a, b)
    if isinstance(a, Array | Layout) and isinstance(b, Array | Layout):
        x, y = _layout_of(a), _layout_of(b)
        if (x.dtype, x.part, len(x.shape)) == (y.dtype, y.part, len(y.shape)):
            if (x.strides is None) != (y.strides is None):
                x, y = _layout_of(a, True), _layout_of(b, True)
            both = x.with_numbers(
                [join(builder, *pair) for pair in zip(x.numbers(), y.numbers(), strict=True)]
            )
            both.origins |= y.origins
            return both
    elif isinstance(a, tuple | list) and type(a) is type(b) and len(a) == len(b):
        return rebuilt(a, [join(builder, *pair) for pair in zip(a, b, strict=True)])
    elif is_static(a) and type(a) is type(b) and isinstance(a, str | np.dtype) and a == b:
        return a
    elif is_static(a) and type(a) is type(b):
        raise Refusal(
            f"is {describe(a)} that depends on the path, but must be known while compiling",
            "use it inside each branch",
        )
    raise Refusal(
        f"is {_described(a)} on one path and {_described(b)} on another",
        "give both one type, as with np.zeros(shape, dtype) or .astype(), or use two names",
    )


def _described(pattern: Any) -> str:
    if isinstance(pattern, Layout):
        return f"a {len(pattern.shape)}-d array of {pattern.dtype}"
    return describe(pattern)


def key_of(pattern: Any) -> Hashable:
    if isinstance(pattern, Scalar):
        bounds = (pattern.low, pattern.high, pattern.is_plural)
        return (pattern.key, pattern.type_key, pattern.enum, *bounds, key_of(pattern.plain))
    if isinstance(pattern, Layout):
        return (
            pattern.dtype,
            pattern.part,
            pattern.origins,
            len(pattern.shape),
            key_of(pattern.numbers()),
        )
    if isinstance(pattern, Maybe):
        return (key_of(pattern.is_there), key_of(pattern.value), pattern.otherwise)
    if isinstance(pattern, tuple | list):
        return (type(pattern), *map(key_of, pattern))
    return pattern if isinstance(pattern, str | np.dtype) else id(pattern)


def _flat_type(dtype: DType) -> str:
    return memref_type([None], dtype)


def flatten(builder: Builder, pattern: Any, value: Any) -> list[SSAValue]:
    """What fills the pattern's holes for this value."""
    is_missing = value is Missing.NOTHING
    if isinstance(pattern, Scalar):
        if pattern.name or pattern.constant is not None:
            return []
        if is_missing:
            own = builder.constant(0, pattern.dtype)
        elif pattern.plain:
            own = builder.cast(value.with_plain(None).value, pattern.dtype)
        else:
            own = carried_as(value, pattern.dtype)
        plain = pattern.plain and (value if is_missing else _plain_part(value))
        return [
            SSAValue(own.name, mlir_type(pattern.dtype)),
            *flatten(builder, pattern.plain, plain),
        ]
    if isinstance(pattern, Layout):
        flat = _flat_type(pattern.dtype)
        if is_missing:
            return [
                SSAValue(builder.pure(f"ub.poison : {flat}"), flat),
                *flatten(builder, pattern.numbers(), value),
            ]
        memory = value.stored().within
        if memory.type != flat:
            memory = builder.reinterpret(memory, 0, [builder.index_constant(LONGEST)], [1], flat)
        numbers = _layout_of(value, pattern.strides is not None).numbers()
        return [memory, *flatten(builder, pattern.numbers(), numbers)]
    if isinstance(pattern, Maybe):
        return flatten(
            builder, (pattern.is_there, pattern.value), _split(builder, value, pattern.otherwise)
        )
    if isinstance(pattern, tuple | list):
        items = [value] * len(pattern) if is_missing else value
        return [ssa for pair in zip(pattern, items, strict=True) for ssa in flatten(builder, *pair)]
    return []


def holes_of(builder: Builder, pattern: Any) -> list[SSAValue]:
    """A new name for each."""
    with builder.inside(builder.new_block()):
        return [
            SSAValue(builder.fresh(), ssa.type)
            for ssa in flatten(builder, pattern, Missing.NOTHING)
        ]


def unflatten(
    builder: Builder, pattern: Any, holes: list[SSAValue], origins: frozenset[str] | None = None
) -> Any:
    remaining = iter(holes)

    def fill(part: Any) -> Any:
        if isinstance(part, Scalar):
            if part.constant is not None:
                constant = Scalar(builder, part.type, constant=part.constant)
                constant.narrow, constant.enum = part.narrow, part.enum
                return constant
            if part.name:
                return part
            scalar = Scalar(builder, part.type, next(remaining).name).within(part.low, part.high)
            scalar.narrow, scalar.enum = part.narrow, part.enum
            scalar.is_plural = part.is_plural
            return scalar.with_plain(fill(part.plain)) if part.plain else scalar
        if isinstance(part, Layout):
            own = origins - READ_ONLY | (part.origins & READ_ONLY) if origins else part.origins
            memory = Memory(next(remaining), part.dtype, own)
            known = part.with_numbers(fill(part.numbers()))
            return View(
                memory,
                known.offset,
                [size.within(0, LONGEST) for size in known.shape],
                known.strides,
                part.part,
            )
        if isinstance(part, Maybe):
            return Maybe(fill(part.is_there), fill(part.value), part.otherwise)
        return (
            rebuilt(part, [fill(item) for item in part]) if isinstance(part, tuple | list) else part
        )

    return fill(pattern)


class Arm(NamedTuple):
    block: Block
    # NOTHING if it always raises.
    value: Any


def walk_arm(builder: Builder, walk: Callable[[], Any]) -> Arm:
    with builder.inside(builder.new_block()) as block:
        try:
            return Arm(block, walk())
        except Unreachable:
            return Arm(block, Missing.NOTHING)


def take_other(condition: Scalar, then: Arm, otherwise: Arm) -> Any:
    """If one arm always raises, the other needs no branch around it."""
    dead, live = (then, otherwise) if then.value is Missing.NOTHING else (otherwise, then)
    emit_if(condition if dead is then else ~condition, dead.block, None)
    condition.builder.block.items.append(live.block)
    if live.value is Missing.NOTHING:
        raise Unreachable
    return live.value


def merge(condition: Scalar, pattern: Any, then: Arm, otherwise: Arm) -> Any:
    builder = condition.builder
    results = holes_of(builder, pattern)
    for block, value in (then, otherwise):
        with builder.inside(block):
            builder.statement(f"scf.yield {listed(flatten(builder, pattern, value))}")
    emit_if(condition, then.block, otherwise.block, results)
    return unflatten(builder, pattern, results)


def each_way(values: Sequence[Any], compute: Callable[..., Any]) -> Any:
    """Computes once with each type that the values may have."""
    for place, value in enumerate(values):
        if isinstance(value, Scalar) and value.plain:
            arms = (
                functools.partial(each_way, [*values[:place], x, *values[place + 1 :]], compute)
                for x in (value.plain[1], value.with_plain(None))
            )
            return choose(value.plain[0], *arms)
    return compute(*values)


def choose(condition: Scalar, if_true: Callable[[], Any], if_false: Callable[[], Any]) -> Any:
    if condition.constant is not None:
        return if_true() if condition.constant else if_false()
    builder = condition.builder
    then, otherwise = walk_arm(builder, if_true), walk_arm(builder, if_false)
    if then.value is Missing.NOTHING or otherwise.value is Missing.NOTHING:
        return take_other(condition, then, otherwise)
    try:
        pattern = join(builder, then.value, otherwise.value)
    except Refusal as refusal:
        raise Refusal(f"this {refusal.message}", refusal.hint) from None
    return merge(condition, pattern, then, otherwise)
