"""Branches and loops whose carried values keep their types."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from mlirjit._frontend.ir.builder import SAFE, Block, Builder
from mlirjit._frontend.ir.scalars import mlir_type
from mlirjit._frontend.ir.ssa import SSAValue, declared, defining, listed, types_of
from mlirjit._frontend.values.numbers import Scalar, from_index

Scalars = Sequence[Scalar]


def emit_if(
    condition: Scalar, then: Block, otherwise: Block | None, results: Sequence[SSAValue] = ()
) -> None:
    head = f"{defining(results)}scf.if {condition.value.name} -> ({types_of(results)}) {{"
    condition.builder.regions(head, then, *(("} else {", otherwise) if otherwise else ()), "}")


def bindings(arguments: Sequence[SSAValue], initial: Sequence[SSAValue]) -> str:
    return ", ".join(f"{a.name} = {i.name}" for a, i in zip(arguments, initial, strict=True))


def emit_for(
    variable: str,
    bounds: Scalars,
    body: Block,
    arguments: Sequence[SSAValue],
    initial: Sequence[SSAValue],
    results: Sequence[SSAValue],
    why_in_order: str = "",
) -> None:
    """The step is positive, and the one past the last iteration does not overflow."""
    lower, upper, step = (bound.index for bound in bounds)
    carries = (
        f"iter_args({bindings(arguments, initial)}) -> ({types_of(results)})" if results else ""
    )
    head = f"{defining(results)}scf.for {variable} = {lower} to {upper} step {step} {carries} {{"
    note = f'{{mlirjit.safe, mlirjit.in_order = "{why_in_order}"}}' if why_in_order else SAFE
    bounds[0].builder.regions(head, body, f"}} {note}")


def emit_while(
    test: Block,
    body: Block,
    arguments: Sequence[SSAValue],
    initial: Sequence[SSAValue],
    results: Sequence[SSAValue],
    inner: str,
    builder: Builder,
) -> None:
    """`inner` declares the body's arguments."""
    types = types_of(results)
    head = (
        f"{defining(results)}scf.while ({bindings(arguments, initial)}) : ({types}) -> ({types}) {{"
    )
    builder.regions(head, test, f"}} do {{\n^body({inner}):", body, "}")


def _like(scalars: Scalars) -> tuple[list[Scalar], list[SSAValue]]:
    made = [s.renamed(s.builder.fresh()) for s in scalars]
    return made, [SSAValue(s.name, mlir_type(s.dtype)) for s in made]


def when(condition: Scalar, then: Callable[[], object]) -> None:
    builder = condition.builder
    if condition.constant is None:
        with builder.inside(builder.new_block()) as block:
            then()
        emit_if(condition, block, None)
    elif condition.constant:
        then()


def repeat(count: Scalar, carried: Scalars, step: Callable[[Scalar, Scalars], Scalars]) -> Scalars:
    builder, variable = count.builder, count.builder.fresh()
    (inner, arguments), (outer, results) = _like(carried), _like(carried)
    with builder.inside(builder.new_block()) as body:
        after = step(from_index(builder, variable, 0, max(count.high - 1, 0)), inner)
        builder.statement(f"scf.yield {listed([scalar.ssa for scalar in after])}")
    bounds = (count - count, count, count - count + 1)
    emit_for(variable, bounds, body, arguments, [scalar.ssa for scalar in carried], results)
    return outer


def for_each(
    shape: Scalars, carried: Scalars, step: Callable[[Scalars, Scalars], Scalars]
) -> Scalars:
    """In C's order."""
    if not shape:
        return step((), carried)
    return repeat(
        shape[0],
        carried,
        lambda i, outer: for_each(shape[1:], outer, lambda at, inner: step((i, *at), inner)),
    )


def repeat_while(
    carried: Scalars, test: Callable[[Scalars], Scalar], step: Callable[[Scalars], Scalars]
) -> Scalars:
    builder = carried[0].builder
    (tested, arguments), (inner, passed), (outer, results) = (_like(carried) for _ in range(3))
    with builder.inside(builder.new_block()) as before:
        builder.statement(f"scf.condition({test(tested).value.name}) {listed(arguments)}")
    with builder.inside(builder.new_block()) as body:
        builder.statement(f"scf.yield {listed([scalar.ssa for scalar in step(inner)])}")
    emit_while(
        before, body, arguments, [s.ssa for s in carried], results, declared(passed), builder
    )
    return outer


def emit_each(
    variable: str, first: Scalar, count: Scalar, body: Block, is_parallel: bool, mark: str
) -> None:
    """A loop that carries nothing, up to `count` in steps of one."""
    lower, upper, step = first.index, count.index, count.builder.index_constant(1)
    head = (
        f"scf.parallel ({variable}) = ({lower}) to ({upper}) step ({step}) {{"
        if is_parallel
        else f"scf.for {variable} = {lower} to {upper} step {step} {{"
    )
    count.builder.regions(head, body, f"}} {{mlirjit.safe{', ' * bool(mark)}{mark}}}")
