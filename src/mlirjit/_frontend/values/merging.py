"""Joining values where paths meet, and flattening them to SSA values.

A *pattern* is a value with holes: Scalars and Handles that have no name. What is the same on every
path stays in the pattern, and each hole becomes a result or an argument of a region or a function.
"""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from mlirjit._frontend.ir.builder import Block, Builder
from mlirjit._frontend.ir.refusal import Refusal, Unreachable
from mlirjit._frontend.ir.scalars import mlir_type
from mlirjit._frontend.ir.ssa import SSAValue, listed
from mlirjit._frontend.values.control import emit_if
from mlirjit._frontend.values.model import Dynamic, Handle, describe, is_static, model_of
from mlirjit._frontend.values.numbers import FLOAT64, HIGHEST, LOWEST, UINT64, Scalar, number
from mlirjit._frontend.values.promotion import carried_as, common_type
from mlirjit._frontend.values.values import Maybe, Missing, rebuilt

# A counter that goes up by small steps gets no farther than this from its start.
_SMALL_STEP, _FARTHEST_COUNT = 2**12, 2**55
# The bound that is assumed for a counter. A bound within a step of it is taken for another
# counter's, so it is no round number that a program could have for a mask or a limit.
SMALL = 0x01C6_EF37_2FE9_4F83


def _hole(like: Scalar, *scalars: Scalar) -> Scalar:
    """Of the type of `like`, with bounds that hold for each of the others."""
    hole = like.renamed()
    hole.enum = scalars[0].enum if len({s.enum for s in scalars}) == 1 else None
    if hole.dtype.kind in "iu":
        lows = [LOWEST if _is_near_small(-s.low) else s.low for s in scalars]
        highs = [HIGHEST if _is_near_small(s.high) else s.high for s in scalars]
        hole = hole.within(min(lows), max(highs))
        hole.is_not_one = all(s.is_not_one or s.low > 1 for s in scalars)
    return hole


def _is_near_small(bound: int) -> bool:
    """Whether small steps from such a value could pass the bound that is assumed for counters."""
    return SMALL - _FARTHEST_COUNT < bound < SMALL - _SMALL_STEP


def _plain_part(x: Scalar) -> tuple[Scalar, Any]:
    if x.plain or x.dtype.kind != "i":
        return x.plain or (number(x.builder, False), Missing.NOTHING)
    is_hole = not x.name and x.constant is None
    own = Scalar(x.builder, int).within(x.low, x.high) if is_hole else x.converted(int)
    return number(x.builder, True), own


def as_float_or_int(x: Any) -> Any:
    """A signed integer in the form in which it stays one when it meets a float."""
    if not isinstance(x, Scalar) or x.dtype.kind != "i":
        return x
    return x.converted(float).with_plain(_plain_part(x))


def _join_scalars(builder: Builder, a: Scalar, b: Scalar) -> Scalar:
    if a.is_same(b) and a.enum is b.enum:
        if (a.low, a.high, a.is_not_one) != (b.low, b.high, b.is_not_one):
            # What one path has learnt of it does not hold on the other.
            a = copy.copy(a)
            a.low, a.high = min(a.low, b.low), max(a.high, b.high)
            a.is_not_one &= b.is_not_one
        return a
    hole = _hole(common_type(a, b), a, b)
    # No type of 64 bits holds both a uint64 and a signed integer, so both are carried.
    is_both = hole.dtype == UINT64 and any(x.dtype.kind == "i" or x.plain for x in (a, b))
    if is_both or (hole.dtype == FLOAT64 and (a.is_float_or_int or b.is_float_or_int)):
        return hole.with_plain(join(builder, _plain_part(a), _plain_part(b)))
    return hole


def map_leaves(pattern: Any, change: Callable[[Any], Any], opens: bool = False) -> Any:
    """Changes each Scalar and Handle.

    A value with no parts, such as an array that is the same on every path, is left whole. With
    `opens`, it is replaced by its pattern, or refused if it has none.
    """
    if isinstance(pattern, Scalar) and pattern.plain:
        return change(pattern.with_plain(None)).with_plain(map_leaves(pattern.plain, change))
    if isinstance(pattern, Scalar | Handle):
        return change(pattern)
    model = model_of(pattern).pattern() if opens else model_of(pattern)
    if (parts := model.parts()) is not None:
        return model.with_parts([map_leaves(part, change, opens) for part in parts])
    if opens and not is_static(pattern):
        raise Refusal(
            f"is {describe(pattern)}, which cannot leave the branch or loop that makes it"
        )
    return pattern


def components(value: Any) -> Iterator[Any]:
    """The Scalars, Handles and static values that it comes down to."""
    model = model_of(value).pattern()
    if (parts := model.parts()) is None:
        yield value
    for part in parts or ():
        yield from components(part)


def origins_of(value: Any) -> frozenset[str]:
    return frozenset().union(*(x.origins for x in components(value) if isinstance(x, Handle)))


def pattern_of(value: Any) -> Any:
    """The pattern of a value that only one path has. Its names mean nothing on the others."""

    def nameless(x: Scalar | Handle) -> Scalar | Handle:
        if isinstance(x, Handle):
            return Handle(x.type, x.origins)
        return x if x.constant is not None else _hole(x, x)

    return map_leaves(value, nameless, opens=True)


def generalised(builder: Builder, value: Any) -> Any:
    """A first guess at a loop's pattern: numbers will change, though an array's sizes may not."""
    if isinstance(value, Scalar):
        return widened(map_leaves(value, lambda x: _hole(x, x)))
    if isinstance(value, tuple | list):
        return rebuilt(value, [generalised(builder, item) for item in value])
    if value is None:
        return Maybe(number(builder, False), Missing.NOTHING, None)
    return value.pattern() if isinstance(value, Dynamic) else value


def widened(pattern: Any) -> Any:
    """With bounds from a short list, so that walking a loop again soon changes nothing."""

    def widen(x: Scalar | Handle) -> Scalar | Handle:
        if isinstance(x, Handle) or x.name or x.constant is not None or x.dtype.kind not in "iu":
            return x
        low = 0 if x.low >= 0 else -SMALL if x.low >= -SMALL - _SMALL_STEP else LOWEST
        high = SMALL if x.high <= SMALL + _SMALL_STEP else HIGHEST
        wide = x.renamed().within(low, high) if x.is_exact_int else x.renamed()
        wide.is_not_one, wide.enum = x.is_not_one and x.low <= 1, x.enum
        return wide

    return map_leaves(pattern, widen)


Unifier = Callable[[Builder, Any, Any], Any]
_UNIFIERS: list[Unifier] = []


def unifies(function: Unifier) -> Unifier:
    """For what gives the pattern of two values of different forms, or None."""
    _UNIFIERS.append(function)
    return function


def join(builder: Builder, a: Any, b: Any) -> Any:
    """The pattern that both fit. The message of a Refusal goes on from the name of the value."""
    if a is b:
        return a
    if a is Missing.NOTHING or b is Missing.NOTHING:
        return pattern_of(b if a is Missing.NOTHING else a)
    if isinstance(a, Scalar) and isinstance(b, Scalar):
        return _join_scalars(builder, a, b)
    if isinstance(a, Handle) and isinstance(b, Handle) and a.type == b.type:
        return Handle(a.type, a.origins | b.origins)
    for absent in (Missing.UNBOUND, None):
        if any(x is absent or (isinstance(x, Maybe) and x.otherwise is absent) for x in (a, b)):
            a, b = Maybe.of(builder, a, absent), Maybe.of(builder, b, absent)
            break
    if isinstance(a, str | np.dtype) and type(a) is type(b) and a == b:
        return a
    for unify in _UNIFIERS:
        if (both := unify(builder, a, b)) is not None:
            return both
    x, y = model_of(a).pattern(), model_of(b).pattern()
    if type(x) is type(y):
        x, y = x.aligned(y), y.aligned(x)
        mine, theirs = x.parts(), y.parts()
        if mine is not None and theirs is not None and _outline(x, mine) == _outline(y, theirs):
            return x.with_parts([join(builder, *pair) for pair in zip(mine, theirs, strict=True)])
    # Two lists or two dicts can meet once both lie in the heap.
    if (kind := x.python_type()) in (list, dict) and kind is y.python_type():
        x.as_dynamic(builder)
        y.as_dynamic(builder)
    if is_static(a) and type(a) is type(b):
        raise Refusal(
            f"is {describe(a)} that depends on the path, but must be known while compiling",
            "use it inside each branch; if it is a tuple's item, loop over the tuple",
        )
    raise Refusal(
        f"is {describe(a)} on one path and {describe(b)} on another",
        "give both one type, as with np.zeros(shape, dtype) or .astype(), or use two names",
    )


def _outline(model: Dynamic, parts: Sequence[Any]) -> tuple[type, Hashable, int]:
    return type(model), model.form(), len(parts)


def key_of(pattern: Any) -> Hashable:
    """Equal for patterns that are the same."""
    if isinstance(pattern, Scalar):
        bounds = (pattern.low, pattern.high, pattern.is_not_one)
        plain = pattern.plain and key_of(pattern.plain)
        return (pattern.key, pattern.type_key, pattern.enum, *bounds, plain)
    if isinstance(pattern, Handle):
        return (pattern.name, pattern.type, pattern.origins)
    model = model_of(pattern)
    if (parts := model.parts()) is not None:
        return (_outline(model, parts), *map(key_of, parts))
    return pattern if isinstance(pattern, str | np.dtype) else id(pattern)


def _flatten_scalar(builder: Builder, hole: Scalar, value: Any) -> list[SSAValue]:
    if value is Missing.NOTHING:
        own = builder.constant(0, hole.dtype)
    elif hole.plain:
        own, value = builder.cast(value.with_plain(None).value, hole.dtype), _plain_part(value)
    else:
        own = carried_as(value, hole.dtype)
    plain = flatten(builder, hole.plain, value) if hole.plain else []
    return [SSAValue(own.name, mlir_type(hole.dtype)), *plain]


def flatten(builder: Builder, pattern: Any, value: Any) -> list[SSAValue]:
    """What fills the pattern's holes for this value."""
    is_missing = value is Missing.NOTHING
    if isinstance(pattern, Scalar):
        is_hole = not pattern.name and pattern.constant is None
        return _flatten_scalar(builder, pattern, value) if is_hole else []
    if isinstance(pattern, Handle):
        if pattern.name:
            return []
        name = builder.pure(f"ub.poison : {pattern.type}") if is_missing else value.name
        return [SSAValue(name, pattern.type)]
    model = model_of(pattern)
    if not (parts := model.parts()):
        return []
    given = [value] * len(parts) if is_missing else model.parts_of(builder, value)
    return [ssa for pair in zip(parts, given, strict=True) for ssa in flatten(builder, *pair)]


def holes_of(builder: Builder, pattern: Any) -> list[SSAValue]:
    """A new name for each."""
    with builder.inside(builder.new_block()):
        return [
            SSAValue(builder.fresh(), ssa.type)
            for ssa in flatten(builder, pattern, Missing.NOTHING)
        ]


def unflatten(builder: Builder, pattern: Any, holes: Sequence[SSAValue]) -> Any:
    """The value that has these in its holes."""
    remaining = iter(holes)

    def fill(x: Scalar | Handle) -> Scalar | Handle:
        if isinstance(x, Handle):
            return x if x.name else Handle(x.type, x.origins, next(remaining).name)
        if x.constant is not None:
            scalar = Scalar(builder, x.type, constant=x.constant)
        elif x.name:
            return x
        else:
            scalar = Scalar(builder, x.type, next(remaining).name).within(x.low, x.high)
            scalar.is_not_one = x.is_not_one
        scalar.narrow, scalar.enum = x.narrow, x.enum
        return scalar

    return map_leaves(pattern, fill)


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


def for_each_type(values: Sequence[Any], compute: Callable[..., Any]) -> Any:
    """Computes once with each type that the values may have."""
    for place, value in enumerate(values):
        if isinstance(value, Scalar) and value.plain:
            arms = (
                functools.partial(
                    for_each_type, [*values[:place], x, *values[place + 1 :]], compute
                )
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
