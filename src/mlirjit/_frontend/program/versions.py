"""A Function that takes arrays of any size, but has a version for those that it was made for.

The dispatcher compiles for short axes and for arguments that do not overlap. A Function has no
dispatcher in front of it, so its entry makes the same tests, and calls one of two bodies.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Mapping, Sequence, Set

from mlirjit._frontend.ir.builder import SAFE, Builder
from mlirjit._frontend.ir.ssa import SSAValue, listed
from mlirjit._frontend.values.arrays import View, dense_strides
from mlirjit._frontend.values.control import emit_if
from mlirjit._frontend.values.numbers import Scalar, number
from mlirjit._frontend.values.orders import are_disjoint
from mlirjit._frontend.values.parameters import ArrayKind, argument_view


def viewed_like(view: View, like: View) -> SSAValue | None:
    """The view as a memref of the other's type, if it is sure to fit that."""
    if view.ndim != like.ndim or (like.has_identity_layout and not view.has_identity_layout):
        return None
    for size, stride, fixed_size, fixed_stride in zip(
        view.shape, view.strides, like.shape, like.strides, strict=True
    ):
        if fixed_size.constant not in (None, size.constant) or (
            size.constant != 1 and fixed_stride.constant not in (None, stride.constant)
        ):
            return None
    sizes, strides = (
        [fixed.constant or own.index for own, fixed in zip(*pair, strict=True)]
        for pair in ((view.shape, like.shape), (view.strides, like.strides))
    )
    offset = 0 if like.has_identity_layout else view.offset.index
    return view.builder.reinterpret(view.within, offset, sizes, strides, like.ssa.type)


def _is_of_kind(view: View, kind: ArrayKind) -> Scalar:
    tests = [
        ~size.equals(1) if fixed is None else size.equals(fixed)
        for size, fixed in zip(view.shape, kind.sizes, strict=True)
    ]
    if kind.layout == "F":
        dense = dense_strides(view.builder, view.shape[::-1])[::-1]
        tests += map(Scalar.equals, view.strides, dense)
    return functools.reduce(Scalar.__and__, tests, number(view.builder, True))


def emit_dispatch(
    builder: Builder,
    callees: tuple[str, str],
    parameters: Sequence[SSAValue],
    general: Mapping[str, ArrayKind],
    kinds: Mapping[str, ArrayKind],
    written: Set[str],
    result_types: Sequence[str],
) -> None:
    """Calls the first callee if the arrays, by name, are of these `kinds`, or else the second.

    For the first, an array that is `written` must not overlap another.
    """
    given = {ssa.name[1:]: ssa for ssa in parameters}
    views = {
        name: argument_view(builder, given[name], kind, frozenset(), False)
        for name, kind in general.items()
    }
    suits = number(builder, True)
    for name, kind in kinds.items():
        suits &= _is_of_kind(views[name], kind)
    for pair in itertools.combinations(views, 2):
        if not written.isdisjoint(pair):
            suits &= are_disjoint(*(views[name] for name in pair))

    def narrowed(name: str, ssa: SSAValue) -> SSAValue:
        if name not in kinds or (type_ := kinds[name].memref) == ssa.type:
            return ssa
        return SSAValue(
            builder.pure(f"memref.cast {ssa.name} {SAFE} : {ssa.type} to {type_}"), type_
        )

    def fresh_results() -> list[SSAValue]:
        return [SSAValue(builder.fresh(), type_) for type_ in result_types]

    arms = [builder.new_block(), builder.new_block()]
    for arm, callee in zip(arms, callees, strict=True):
        with builder.inside(arm):
            operands = [narrowed(*item) for item in given.items()] if arm is arms[0] else parameters
            builder.call(callee, operands, own := fresh_results())
            builder.statement(f"scf.yield {listed(own)}")
    emit_if(suits, arms[0], arms[1], results := fresh_results())
    builder.statement(f"return {listed(results)}")
