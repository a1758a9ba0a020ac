"""Syntax that is walked as other syntax."""

from __future__ import annotations

import ast
import copy
from typing import Any, TypeVar

Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
SOURCE, _ITEM = "__iterable__", "<item>"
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
    return _placed(ast.FunctionDef("<genexpr>", parameters, [inner], []), node)  # type: ignore[call-overload, no-any-return]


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
    is_needed = any(isinstance(x, ast.YieldFrom | ast.NamedExpr | ast.Set) for x in nodes)
    return [_Simplifier().visit(copy.deepcopy(x)) for x in body] if is_needed else body
