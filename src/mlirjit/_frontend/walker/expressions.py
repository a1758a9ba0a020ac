"""Walking expressions."""

from __future__ import annotations

import ast
import builtins
import enum
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import FunctionType
from typing import Any

from mlirjit._errors import CompileError, located
from mlirjit._frontend.ir.builder import Builder
from mlirjit._frontend.ir.refusal import Refusal
from mlirjit._frontend.library.containers import iterables, lists
from mlirjit._frontend.library.containers.fields import FixedDict, dict_of
from mlirjit._frontend.ops import strings
from mlirjit._frontend.ops.iteration import is_short, is_streamed, present, unpacked
from mlirjit._frontend.values.arrays import Array
from mlirjit._frontend.values.enums import member_or_same
from mlirjit._frontend.values.hints import hint_for_syntax, hint_for_typo
from mlirjit._frontend.values.lazy_arrays import LazyArray
from mlirjit._frontend.values.merging import choose
from mlirjit._frontend.values.model import model_of
from mlirjit._frontend.values.numbers import Scalar
from mlirjit._frontend.values.values import Maybe, Missing, rebuilt
from mlirjit._frontend.walker import object_operators
from mlirjit._frontend.walker.calls import Host
from mlirjit._frontend.walker.liveness import CONSUMER
from mlirjit._frontend.walker.rewriting import Comprehension
from mlirjit._frontend.walker.source import Syntax
from mlirjit._native.guards import ABSENT

# Branches that are flat in the source nest no deeper than this in the IR.
DEEPEST_NEST = 16


@dataclass(eq=False)
class NestedFunction:
    syntax: Syntax
    defaults: dict[str, Any]
    enclosing: Expressions

    @property
    def is_closure(self) -> bool:
        scopes = map(self.enclosing.scope_of, self.syntax.free_names)
        return bool(self.defaults) or any(isinstance(scope, Expressions) for scope in scopes)

    @property
    def is_portable(self) -> bool:
        """Whether it means the same outside the branch that has made it."""
        return not self.is_closure or (self.enclosing.is_running and not self.defaults)


class Expressions:
    """One call of one function."""

    is_running = False
    # While it consumes a generator: the variables that the generator's walker carries for it.
    suspended: tuple[Sequence[str], Expressions] | None = None

    def __init__(
        self,
        calls: Host,
        builder: Builder,
        syntax: Syntax,
        variables: dict[str, Any],
        outside: FunctionType | Expressions,
    ) -> None:
        self.calls, self.builder, self.syntax, self.variables, self.outside = (
            calls,
            builder,
            syntax,
            variables,
            outside,
        )
        self.liveness = syntax.liveness
        self.statement_now: ast.stmt = syntax.body[0]
        self._functions: dict[ast.AST, NestedFunction] = {}
        self.callees: dict[ast.Call, list[Any]] = {}
        # Its variables that nested functions and comprehensions have read so far.
        self.captured: set[str] = set()

    def error(self, refusal: Refusal, node: ast.AST) -> Exception:
        if self.syntax.is_builtin:
            return refusal
        return CompileError(refusal.message, *self.syntax.place(node), refusal.notes)

    def visit(self, node: Any) -> Any:
        """Ops get the node's location, and so does a refusal."""
        builder, outer, inner = self.builder, self.builder.location, self.builder.place_in_library
        self.calls.nodes_walked += 1
        if self.syntax.is_builtin:
            builder.place_in_library = f"{self.syntax.name}:{node.lineno}:{node.col_offset}"
        else:
            builder.locate(self.syntax.position(node))
        try:
            if (visit := getattr(self, f"visit_{type(node).__name__}", None)) is None:
                raise Refusal(*hint_for_syntax(node))
            value = visit(node)
            if builder.is_in_try and isinstance(value, LazyArray) and value.may_fault:
                value.stored()
            return value
        except Refusal as refusal:
            raise self.error(refusal, node) from None
        finally:
            builder.location, builder.place_in_library = outer, inner

    def value(self, node: ast.expr) -> Any:
        """Evaluates an operand that must not be None. If it is, the program raises TypeError."""
        return present(self.visit(node), TypeError, "a value here is None")

    def truth(self, value: Any) -> Scalar:
        return object_operators.truth(self.calls, self.builder, value)

    def in_place(self, op: ast.operator, old: Any, operand: Any) -> Any:
        """What an augmented assignment assigns."""
        return object_operators.in_place(self.calls, self.builder, op, old, operand)

    def condition(self, node: ast.expr) -> Scalar:
        if isinstance(node, ast.BoolOp):
            tests = [functools.partial(self.condition, value) for value in node.values]
            return self.truth(self._chain(isinstance(node.op, ast.And), tests))
        try:
            return self.truth(self.visit(node))
        except Refusal as refusal:
            raise self.error(refusal, node) from None

    def _chain(self, is_and: bool, operands: Sequence[Callable[[], Any]]) -> Any:
        """`and` and `or` are associative, so a long chain need not nest once for each operand."""
        if len(operands) > DEEPEST_NEST:
            halves = operands[: len(operands) // 2], operands[len(operands) // 2 :]
            operands = [functools.partial(self._chain, is_and, half) for half in halves]
        return self._short_circuit(is_and, operands)

    def _short_circuit(self, is_and: bool, operands: Sequence[Callable[[], Any]]) -> Any:
        first = operands[0]()
        if len(operands) == 1:
            return first
        arms = (
            lambda: self._short_circuit(is_and, operands[1:]),
            lambda: first if is_and else present(first),
        )
        return choose(self.truth(first), *arms[:: 1 if is_and else -1])

    def scope_of(self, name: str) -> Expressions | FunctionType:
        """The call that has this variable; or else the function in whose globals to look."""
        scope: Expressions | FunctionType = self
        while isinstance(scope, Expressions) and name not in scope.liveness.local:
            if name in scope.liveness.declared_global:
                return self.scope_of("")
            scope = scope.outside
        return scope

    def variable(self, name: str) -> Any:
        if self.suspended and name in (names := self.suspended[0]):
            return self.suspended[1].variable(CONSUMER)[names.index(name)]
        return self.variables.get(name, Missing.UNBOUND)

    def lookup(self, name: str) -> Any:
        if not isinstance(scope := self.scope_of(name), Expressions):
            found = self.calls.captures.variable(self.builder, scope, name)
            if found is not ABSENT:
                return found
            known = [*self.liveness.local, *scope.__globals__, *dir(builtins)]
            raise Refusal(f"`{name}` is not defined", hint_for_typo(name, known))
        if scope is not self:
            scope.captured.add(name)
        value = scope.variable(name)
        value = value.read() if name in scope.liveness.shared else value
        message = f"cannot access local variable '{name}' where it is not associated with a value"
        if isinstance(value, Missing):
            self.builder.fail(UnboundLocalError, message)
        if isinstance(value, Maybe) and value.otherwise is Missing.UNBOUND:
            return present(value, UnboundLocalError, message)
        return value

    def visit_Name(self, node: ast.Name) -> Any:
        value = self.lookup(node.id)
        if isinstance(value, LazyArray) and not value.is_shared:
            value.is_shared = node.id in self.liveness.reused(self.statement_now)
        return value

    def visit_Constant(self, node: ast.Constant) -> Any:
        return self.calls.captures.lifted(self.builder, node.value)

    def _items(self, nodes: Sequence[ast.expr]) -> list[Any]:
        items = []
        for node in nodes:
            items += (
                unpacked(self.builder, self.value(node.value))
                if isinstance(node, ast.Starred)
                else [self.visit(node)]
            )
        return items

    def visit_Tuple(self, node: ast.Tuple) -> Any:
        return tuple(self._items(node.elts))

    def visit_List(self, node: ast.List) -> Any:
        if any(isinstance(x, ast.Starred) for x in node.elts):
            parts: list[Any] = []
            for place, item in enumerate(node.elts):
                if not isinstance(item, ast.Starred):
                    parts.append((self.visit(item),))
                    continue
                items = self.value(item.value)
                # A later call may change the items, or depend on their having been taken.
                later = (y for x in node.elts[place + 1 :] for y in ast.walk(x))
                is_copied = model_of(items).is_object or is_streamed(items)
                is_copied = is_copied and any(isinstance(x, ast.Call) for x in later)
                parts.append(self._call(list, items) if is_copied else items)
            return lists.joined(self.builder, parts)
        statement = self.statement_now
        is_assigned = isinstance(statement, ast.Assign) and statement.value is node
        # This saves a walk, which would find the same.
        if is_assigned and getattr(statement.targets[0], "id", None) in self.liveness.grown:  # type: ignore[attr-defined]
            return lists.list_of(self.builder, self._items(node.elts))
        return lists.written(self.builder, self._items(node.elts))

    def visit_Set(self, node: ast.Set) -> Any:
        items = tuple(self._items(node.elts))
        # Python makes a frozenset of these first, which decides their order.
        if len(items) > 2 and all(isinstance(x, ast.Constant) for x in node.elts):
            known = frozenset(x.value for x in node.elts)  # type: ignore[attr-defined]
            items = self._call(frozenset, self.calls.captures.lifted(self.builder, tuple(known)))
        return self._call(set, items)

    def visit_Dict(self, node: ast.Dict) -> Any:
        pairs: list[tuple[Any, Any]] = []
        for key, value in zip(node.keys, node.values, strict=True):
            pairs += [(self.visit(key), self.visit(value))] if key else self._entries(value).items()
        return dict_of(self.builder, pairs, may_be_empty=bool(node.keys))

    def _entries(self, node: ast.expr) -> dict[str, Any]:
        """For `**`."""
        if type(given := self.value(node)) is dict:
            captures = self.calls.captures
            return {
                k: captures.lifted(self.builder, x)
                for k, x in captures.paths.entries(given).items()
            }
        if not isinstance(given, FixedDict):
            raise Refusal(
                "** takes a dict whose keys are known while compiling", "write each one out"
            )
        return given.entries(self.builder)

    def _call(self, function: Any, *arguments: Any) -> Any:
        return self.calls.call(self.builder, function, arguments, {}, "it")

    def visit_GeneratorExp(self, node: Comprehension) -> Any:
        syntax, items = self.syntax.nested(node), self.value(node.generators[0].iter)
        for named in (x for x in ast.walk(node) if isinstance(x, ast.NamedExpr)):
            if self.liveness.is_used_outside(named.target.id, node, self.statement_now):
                raise Refusal("`:=` in a comprehension cannot assign a variable outside it")
        for name in syntax.free_names:
            scope = self.scope_of(name)
            if isinstance(scope, Expressions) and isinstance(x := scope.variable(name), LazyArray):
                x.is_shared = True
        generator = self._call(NestedFunction(syntax, {}, self), items)
        clauses = node.generators
        generator.is_fixed = len(clauses) == 1 and not clauses[0].ifs and is_short(items)
        return generator

    def visit_ListComp(self, node: ast.ListComp) -> Any:
        return self._call(list, self.visit_GeneratorExp(node))

    def visit_SetComp(self, node: ast.SetComp) -> Any:
        return self._call(set, self.visit_GeneratorExp(node))

    def visit_DictComp(self, node: ast.DictComp) -> Any:
        return self._call(dict, self.visit_GeneratorExp(node))

    def visit_Slice(self, node: ast.Slice) -> slice:
        return slice(*(part and self.visit(part) for part in (node.lower, node.upper, node.step)))

    def visit_BinOp(self, node: ast.BinOp) -> Any:
        # A long sum nests to the left, more deeply than Python's own stack would like.
        chain = [node]
        while isinstance(chain[-1].left, ast.BinOp):
            chain.append(chain[-1].left)
        result = self.value(chain[-1].left)
        for link in reversed(chain):
            result = object_operators.binary(
                self.calls, self.builder, link.op, result, self.value(link.right)
            )
        return result

    def visit_UnaryOp(self, node: ast.UnaryOp) -> Any:
        if isinstance(node.op, ast.Not):
            return ~self.condition(node.operand)
        return object_operators.unary(self.calls, self.builder, node.op, self.value(node.operand))

    def visit_BoolOp(self, node: ast.BoolOp) -> Any:
        return self._chain(
            isinstance(node.op, ast.And), [functools.partial(self.visit, v) for v in node.values]
        )

    def visit_Compare(self, node: ast.Compare) -> Any:
        operands = [self.visit(node.left)]

        def link(op: ast.cmpop, right: ast.expr) -> Any:
            operands.append(self.visit(right))
            return object_operators.compare(self.calls, self.builder, op, *operands[-2:])

        return self._short_circuit(
            True,
            [
                functools.partial(link, *pair)
                for pair in zip(node.ops, node.comparators, strict=True)
            ],
        )

    def visit_IfExp(self, node: ast.IfExp) -> Any:
        return choose(
            self.condition(node.test),
            lambda: self.visit(node.body),
            lambda: self.visit(node.orelse),
        )

    def visit_Attribute(self, node: ast.Attribute) -> Any:
        return object_operators.attribute(
            self.calls, self.builder, self.value(node.value), node.attr
        )

    def key(self, owner: Any, node: ast.expr) -> Any:
        """Only an array, a list or a string takes a slice whose bound is None on some paths."""
        takes_none = isinstance(owner, Array | lists.List | strings.Stringlike | str)

        def checked(item: Any) -> Any:
            if isinstance(item, slice) and not takes_none:
                return slice(*map(present, (item.start, item.stop, item.step)))
            return present(item)

        key = self.value(node)
        return rebuilt(key, list(map(checked, key))) if isinstance(key, tuple) else checked(key)

    def visit_Subscript(self, node: ast.Subscript) -> Any:
        owner = self.value(node.value)
        item = object_operators.item(self.calls, self.builder, owner, self.key(owner, node.slice))
        if isinstance(item, LazyArray) and self.builder.checks and not self.syntax.is_builtin:
            item.keep_faults()
        return item

    def visit_Call(self, node: ast.Call) -> Any:
        function = self.value(node.func)
        self.callees.setdefault(node, []).append(function)
        if function is zip and [type(x) for x in node.args] == [ast.Starred]:
            arguments = [rows := self.value(node.args[0].value)]  # type: ignore[attr-defined]
            if isinstance(rows, lists.List):
                function = iterables.transposed
            else:
                arguments = unpacked(self.builder, rows)
        else:
            arguments = self._items(node.args)
        keywords: dict[str, Any] = {}
        for keyword in node.keywords:
            given = keyword.value
            more = {keyword.arg: self.visit(given)} if keyword.arg else self._entries(given)
            if repeated := keywords.keys() & more.keys():
                raise Refusal(f"the keyword argument `{min(repeated)}` is given twice")
            keywords |= more
        if function is super and not arguments:
            parameters = self.syntax.node.args
            if not (positional := parameters.posonlyargs + parameters.args):
                raise Refusal("super() needs its arguments outside a method")
            arguments = [self.lookup("__class__"), self.lookup(positional[0].arg)]
        try:
            return self.calls.call(
                self.builder, function, arguments, keywords, ast.unparse(node.func)
            )
        except CompileError as error:
            if self.syntax.is_builtin:
                raise
            raise error._with_note(
                located("note: called from here", *self.syntax.place(node))
            ) from None

    def visit_JoinedStr(self, node: ast.JoinedStr) -> Any:
        return strings.text(self.builder, "join", *map(self.visit, node.values))

    def visit_FormattedValue(self, node: ast.FormattedValue) -> Any:
        value = self.visit(node.value)
        spec = self.visit(node.format_spec) if node.format_spec else ""
        conversion = chr(node.conversion) if node.conversion > 0 else ""
        member = member_or_same(value)
        if isinstance(member, enum.Enum) and isinstance(spec, str):
            return f"{{0{'!' * bool(conversion)}{conversion}:{{1}}}}".format(member, spec)
        return strings.text(self.builder, "field", value, conversion, spec)

    def visit_Lambda(self, node: ast.Lambda | ast.FunctionDef) -> NestedFunction:
        positional, named = [*node.args.posonlyargs, *node.args.args], node.args.kwonlyargs
        pairs = [
            *zip(positional[-len(node.args.defaults) :], node.args.defaults, strict=False),
            *zip(named, node.args.kw_defaults, strict=True),
        ]
        defaults = {parameter.arg: self.visit(default) for parameter, default in pairs if default}
        function = NestedFunction(self.syntax.nested(node), defaults, self)
        if defaults:
            return function
        # It must be the same one each time that a loop, or the program, is walked.
        if function.is_closure:
            return self._functions.setdefault(node, function)
        return self.calls.facts.functions.setdefault((node, self.scope_of("")), function)  # type: ignore[no-any-return]
