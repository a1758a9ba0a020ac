"""Syntax that is walked as other syntax."""

from __future__ import annotations

import ast
import copy
import re
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np

Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
SOURCE, _ITEM = "__iterable__", "<item>"
# A type's flag says whether it matches a sequence pattern. Newer releases of NumPy set it.
_SEQUENCES = (Sequence, np.ndarray) if np.ndarray.__flags__ & 1 << 5 else Sequence
N = TypeVar("N", bound=ast.AST)


def _placed(node: N, like: ast.AST) -> N:
    return ast.fix_missing_locations(ast.copy_location(node, like))


def as_generator(node: Comprehension) -> ast.FunctionDef:
    """The generator function of the items, which takes the first iterable."""
    is_dict = isinstance(node, ast.DictComp)
    item = ast.Tuple([node.key, node.value], ast.Load()) if is_dict else node.elt  # type: ignore[union-attr]
    inner: ast.stmt = ast.Expr(ast.Yield(item))
    for clause in reversed(node.generators):
        for test in reversed(clause.ifs):
            inner = ast.If(test, [inner], [])
        items = ast.Name(SOURCE, ast.Load()) if clause is node.generators[0] else clause.iter
        inner = ast.For(clause.target, items, [inner], [])
    parameters = ast.arguments([], [ast.arg(SOURCE)], None, [], [], None, [])
    return _placed(ast.FunctionDef("<genexpr>", parameters, [inner], []), node)


def _test_for(pattern: ast.pattern, subject: ast.expr, captures: list[ast.stmt]) -> ast.expr | None:
    """None for a pattern that cannot be compiled. What it would bind is added to `captures`."""
    tests: list[ast.expr | None] = [ast.Constant(True)]
    if isinstance(pattern, ast.MatchValue):
        return ast.Compare(subject, [ast.Eq()], [pattern.value])
    if isinstance(pattern, ast.MatchSingleton):
        return ast.Compare(subject, [ast.Is()], [ast.Constant(pattern.value)])
    if isinstance(pattern, ast.MatchOr):
        count, tests = len(captures), [_test_for(x, subject, captures) for x in pattern.patterns]
        return None if None in tests or len(captures) > count else ast.BoolOp(ast.Or(), tests)  # type: ignore[arg-type]
    if isinstance(pattern, ast.MatchAs):
        if pattern.name:
            captures.append(ast.Assign([ast.Name(pattern.name, ast.Store())], subject))
        return _test_for(pattern.pattern, subject, captures) if pattern.pattern else tests[0]
    if not isinstance(pattern, ast.MatchSequence):
        return None
    count = len(pattern.patterns)
    is_sequence = ast.Call(_builtin(isinstance), [subject, _builtin(_SEQUENCES)], [])
    is_text = ast.Call(_builtin(isinstance), [subject, _builtin((str, bytes, bytearray))], [])
    length = ast.Call(_builtin(len), [subject], [])
    tests = [
        is_sequence,
        ast.UnaryOp(ast.Not(), is_text),
        ast.Compare(length, [ast.Eq()], [ast.Constant(count)]),
    ]
    for i, part in enumerate(pattern.patterns):
        tests.append(_test_for(part, ast.Subscript(subject, ast.Constant(i), ast.Load()), captures))
    return None if None in tests else ast.BoolOp(ast.And(), tests)  # type: ignore[arg-type]


def _builtin(value: Any) -> ast.expr:
    """No variable of the user's can hide it."""
    return ast.Constant(value)


class _Simplifier(ast.NodeTransformer):
    def visit_Expr(self, node: ast.Expr) -> Any:
        if not isinstance(node.value, ast.YieldFrom):
            return self.generic_visit(node)
        body: list[ast.stmt] = [ast.Expr(ast.Yield(ast.Name(_ITEM, ast.Load())))]
        return _placed(ast.For(ast.Name(_ITEM, ast.Store()), node.value.value, body, []), node)

    def visit_While(self, node: ast.While) -> Any:
        """What its test assigns must be among the variables of its body."""
        self.generic_visit(node)
        if node.orelse or not any(isinstance(x, ast.NamedExpr) for x in ast.walk(node.test)):
            return node
        leave = ast.If(node.test, [ast.Pass()], [ast.Break()])
        return _placed(ast.While(ast.Constant(True), [leave, *node.body], []), node)

    def visit_Match(self, node: ast.Match) -> Any:
        self.generic_visit(node)
        subject, rest = ast.Name(f"<subject {node.lineno}>", ast.Load()), list[ast.stmt]()
        for case in reversed(node.cases):
            captures: list[ast.stmt] = []
            # A guard would have to see the captures, and fall through to the next case.
            if (test := _test_for(case.pattern, subject, captures)) is None or (
                case.guard and captures
            ):
                return node
            test = ast.BoolOp(ast.And(), [test, case.guard]) if case.guard else test
            rest = [_placed(ast.If(test, [*captures, *case.body], rest), case.pattern)]
        return [_placed(ast.Assign([ast.Name(subject.id, ast.Store())], node.subject), node), *rest]

    def visit_With(self, node: ast.With) -> Any:
        """The only warning for `np.errstate` to silence is that of an integer that wraps."""
        self.generic_visit(node)
        opened = [ast.unparse(item) for item in node.items]
        is_quiet = all(
            re.fullmatch(r"(np|numpy)\.errstate\((\w+='ignore',? ?)*\)", x) for x in opened
        )
        if is_quiet and any(re.search(r"\b(over|all)=", x) for x in opened):
            for statement in node.body:
                vars(statement)["ignores_overflow"] = True
        return node.body if is_quiet else node

    def visit_Compare(self, node: ast.Compare) -> Any:
        """A look through a few items needs no set."""
        self.generic_visit(node)
        if isinstance(last := node.comparators[-1], ast.Set) and isinstance(
            node.ops[-1], ast.In | ast.NotIn
        ):
            node.comparators[-1] = _placed(ast.Tuple(last.elts, ast.Load()), last)
        return node


def simplified(body: list[ast.stmt]) -> list[ast.stmt]:
    nodes = [node for statement in body for node in ast.walk(statement)]
    if not any(
        isinstance(x, ast.YieldFrom | ast.NamedExpr | ast.Set | ast.Match | ast.With) for x in nodes
    ):
        return body
    return _Simplifier().visit(ast.Module(copy.deepcopy(body), [])).body  # type: ignore[no-any-return]
