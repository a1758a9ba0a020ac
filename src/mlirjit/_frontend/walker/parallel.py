"""`prange`: finding its reductions. The C++ passes check its arrays for dependences."""

from __future__ import annotations

import ast
from collections.abc import Mapping, Sequence, Set
from typing import Any

import numpy as np

from mlirjit._base.overloads import OVERLOADS
from mlirjit._frontend.ir.builder import Block, Builder
from mlirjit._frontend.ir.refusal import Refusal
from mlirjit._frontend.ir.scalars import BOOL
from mlirjit._frontend.ir.ssa import SSAValue, declared, defining, listed, names_of, types_of
from mlirjit._frontend.ops.elementwise import operate
from mlirjit._frontend.ops.iteration import truth
from mlirjit._frontend.values.merging import flatten, holes_of
from mlirjit._frontend.values.numbers import Scalar, limits_of
from mlirjit._frontend.walker.liveness import Liveness, own_nodes
from mlirjit._frontend.walker.loop_body import Body

_OPERATORS: dict[type, str] = {
    ast.Add: "add",
    ast.Sub: "add",
    ast.Mult: "multiply",
    ast.BitAnd: "bitwise_and",
    ast.BitOr: "bitwise_or",
    ast.BitXor: "bitwise_xor",
}
_COMPARISONS, _UFUNCS = ("greater", "less"), ("maximum", "minimum")
_EXTREMES = {
    id(max): "greater",
    id(min): "less",
    id(np.maximum): "maximum",
    id(np.minimum): "minimum",
}
# What each call has turned out to call.
Callees = Mapping[ast.Call, Sequence[Any]]
_HINT = "reduce it with +=, -=, *=, &=, |=, ^=, max() or min() and nothing else, or use range"


def _is_name(node: ast.AST, name: str) -> bool:
    return isinstance(node, ast.Name) and node.id == name


def _terms(node: ast.expr, combiner: str) -> list[ast.expr]:
    """Those that are added or multiplied in, and not taken away."""
    if not isinstance(node, ast.BinOp) or _OPERATORS.get(type(node.op)) != combiner:
        return [node]
    return _terms(node.left, combiner) + (
        [] if isinstance(node.op, ast.Sub) else _terms(node.right, combiner)
    )


def _guarded_extreme(node: ast.If, name: str) -> str | None:
    """As in `if x > name: name = x`."""
    test, store = node.test, node.body[0]
    if not (
        len(node.body) == 1
        and not node.orelse
        and isinstance(store, ast.Assign)
        and [_is_name(target, name) for target in store.targets] == [True]
        and isinstance(test, ast.Compare)
        and [type(op) for op in test.ops] in ([ast.Gt], [ast.Lt])
    ):
        return None
    sides = [ast.unparse(side) for side in (test.left, *test.comparators)]
    sides = sides[:: 1 if isinstance(test.ops[0], ast.Gt) else -1]
    new = ast.unparse(store.value)
    return "greater" if sides == [new, name] else "less" if sides == [name, new] else None


def _called_extreme(call: ast.Call, callees: Callees) -> str | None:
    """The combiner, if it calls `max` or its kin and does no more than compare its arguments."""
    found = {None if id(x) in OVERLOADS else _EXTREMES.get(id(x)) for x in callees[call]}
    combiner = found.pop() if len(found) == 1 and not call.keywords else None
    return None if combiner in _UFUNCS and len(call.args) != 2 else combiner


def _update(node: ast.AST, name: str, callees: Callees) -> tuple[str, int] | None:
    """If this combines the variable with something: how, and how many times it names it."""
    if isinstance(node, ast.If) and (combiner := _guarded_extreme(node, name)):
        return combiner, 2
    if (
        isinstance(node, ast.AugAssign)
        and _is_name(node.target, name)
        and type(node.op) in _OPERATORS
    ):
        return _OPERATORS[type(node.op)], 1
    if not (
        isinstance(node, ast.Assign) and len(node.targets) == 1 and _is_name(node.targets[0], name)
    ):
        return None
    value = node.value
    if isinstance(value, ast.BinOp) and (combiner := _OPERATORS.get(type(value.op))):
        operands = _terms(value, combiner)
    elif isinstance(value, ast.Call) and (combiner := _called_extreme(value, callees)):
        operands = value.args
    else:
        return None
    return (combiner, 2) if any(_is_name(operand, name) for operand in operands) else None


def _combiner(nodes: Sequence[ast.AST], name: str, callees: Callees) -> str | None:
    # A call that was never walked is in a branch that was ruled out while compiling.
    dead = {
        part
        for node in nodes
        if isinstance(node, ast.Assign)
        and isinstance(node.value, ast.Call)
        and node.value not in callees
        for part in ast.walk(node)
    }
    nodes = [node for node in nodes if node not in dead]
    updates = [update for node in nodes if (update := _update(node, name, callees))]
    is_only_updated = sum(count for _, count in updates) == sum(
        _is_name(node, name) for node in nodes
    )
    return updates[0][0] if is_only_updated and len({kind for kind, _ in updates}) == 1 else None


def _forgets_at_nan(node: ast.AST, name: str, callees: Callees) -> bool:
    """`max` keeps its first argument beside a NaN, so `m = max(x, m)` starts again after one."""
    return (
        isinstance(node, ast.Call)
        and node in callees
        and _called_extreme(node, callees) in _COMPARISONS
        and any(_is_name(operand, name) for operand in node.args[1:])
    )


def _has_one_type(pattern: Any) -> bool:
    return isinstance(pattern, Scalar) and not (pattern.may_not_fit or pattern.is_float_or_int)


def plan(
    builder: Builder,
    liveness: Liveness,
    loop: ast.For,
    body: Body,
    callees: Callees,
    captured: Set[str],
) -> list[str] | str:
    """A combiner for each of the body's arguments; or why it must run in order to be right."""
    if body.exits:
        raise Refusal(
            "a prange loop cannot be left by `break` or `return`",
            "set a flag with |= instead, or use range",
        )
    nodes = [node for statement in loop.body for node in own_nodes(statement)]
    combiners, reason = [], ""
    for name, pattern in zip(body.names, body.pattern, strict=True):
        if not holes_of(builder, pattern):
            continue
        combiner = _combiner(nodes, name, callees)
        if combiner and name in captured:
            reason = f"a nested function or a comprehension reads `{name}`"
        elif combiner and _has_one_type(pattern):
            combiners.append(combiner)
            may_be_nan = pattern.dtype.kind == "f" and not builder.numba
            if may_be_nan and any(_forgets_at_nan(node, name, callees) for node in nodes):
                reason = f"a NaN would replace `{name}`, which is not first in max() or min()"
        elif combiner:
            reason = f"`{name}` cannot be reduced in parts"
        elif name not in liveness.read_before_assigned(loop):
            reason = f"the last value of `{name}` is used"
        else:
            raise Refusal(
                f"`{name}` carries a value from one iteration of a prange loop to the next", _HINT
            )
    return reason or combiners


def _neutral(combiner: str, dtype: np.dtype[Any]) -> Any:
    if combiner in _EXTREMES.values():
        limits = (-np.inf, np.inf) if dtype.kind == "f" else limits_of(dtype)
        return limits[combiner in ("less", "minimum")]
    if combiner == "bitwise_and":
        return -1 if dtype.kind == "i" else limits_of(dtype)[1]
    return int(combiner == "multiply")


def emit(
    builder: Builder, variable: str, bounds: Sequence[Scalar], body: Body, combiners: Sequence[str]
) -> list[SSAValue]:
    holes = [pattern for pattern in body.pattern if holes_of(builder, pattern)]
    opening = builder.new_block()
    regions: list[str | Block] = []
    neutral = [
        Scalar(builder, hole.type, constant=_neutral(combiner, hole.dtype))
        for hole, combiner in zip(holes, combiners, strict=True)
    ]
    with builder.inside(opening):
        for argument, (start, _) in zip(
            body.arguments, flatten(builder, holes, neutral), strict=True
        ):
            true = builder.constant(True, BOOL).name
            builder.statement(
                f"{argument.name} = arith.select {true}, {start}, {start} : {argument.type}"
            )
    # A total has its NumPy type, whatever it started as.
    body.pattern[:] = [p.with_plain(None) if isinstance(p, Scalar) else p for p in body.pattern]
    for hole, combiner in zip(holes, combiners, strict=True):
        a, b = (hole.renamed(builder.fresh()) for _ in range(2))
        with builder.inside(builder.new_block()) as block:
            both = (
                truth(builder, operate(builder, combiner, b, a)).select(b, a)
                if combiner in _COMPARISONS
                else operate(builder, combiner, a, b)
            )
            builder.statement(f"scf.reduce.return {listed([both.converted(hole.type).ssa])}")
        regions += [f"{'}, ' if regions else ''}{{\n^reduce({declared([a.ssa, b.ssa])}):", block]
    with builder.inside(body.block):
        terms = flatten(builder, body.pattern, body.final)
        if terms:
            builder.regions(f"scf.reduce({listed(terms)})", *regions, "}")
    initial, results = flatten(builder, body.pattern, body.entry), holes_of(builder, body.pattern)
    lower, upper, step = (bound.index for bound in bounds)
    carries = f"init ({names_of(initial)}) -> ({types_of(results)})" if results else ""
    builder.regions(
        f"{defining(results)}scf.parallel ({variable}) = ({lower}) to ({upper}) "
        f"step ({step}) {carries} {{",
        opening,
        body.block,
        "} {mlirjit.prange}",
    )
    return results
