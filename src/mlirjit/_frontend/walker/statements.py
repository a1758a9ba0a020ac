"""Walking statements. A jump sets a variable, and what follows it runs only if that is zero."""

from __future__ import annotations

import ast
import functools
import importlib
import inspect
import sys
from collections.abc import Callable, Sequence, Set
from typing import Any

from mlirjit._frontend.ir.refusal import Refusal
from mlirjit._frontend.library.containers.lists import written
from mlirjit._frontend.library.iterators import Flat
from mlirjit._frontend.library.layouts import arrays_in, may_be_same, reshaped_in_place
from mlirjit._frontend.library.numba_library import as_declared
from mlirjit._frontend.ops import messages
from mlirjit._frontend.ops.elementwise import require_castable
from mlirjit._frontend.ops.indexing import Subscript
from mlirjit._frontend.ops.iteration import present, unpacked
from mlirjit._frontend.ops.sequences import Stacked
from mlirjit._frontend.values.arrays import Array
from mlirjit._frontend.values.buffers import as_item
from mlirjit._frontend.values.heap import Cell
from mlirjit._frontend.values.merging import (
    Arm,
    choose,
    join,
    merge,
    pattern_of,
    take_other,
    walk_arm,
)
from mlirjit._frontend.values.model import describe, model_of
from mlirjit._frontend.values.numbers import Scalar, number
from mlirjit._frontend.values.slots import slot_at
from mlirjit._frontend.values.values import Missing, Raised
from mlirjit._frontend.walker import operators
from mlirjit._frontend.walker.expressions import DEEPEST_NEST, Expressions
from mlirjit._frontend.walker.liveness import CONSUMER, Names

# No variable of the user's has such a name.
JUMP, RESULT = "<jump>", "<result>"
# The first two kinds of jump. `Statements.label` makes more, as for `break` and `continue`.
NO_JUMP, RETURN = 0, 1


def _operand_names(node: ast.expr) -> set[str]:
    """The variables that are operands of an expression's own binary operators."""
    names, pending = set(), [node]
    while pending:
        if isinstance(part := pending.pop(), ast.BinOp):
            pending += [part.left, part.right]
        elif isinstance(part, ast.Name):
            names.add(part.id)
    return names


def _unpacks_new_grid(node: ast.Assign) -> bool:
    """As `rows, columns = np.mgrid[a, b]` does. Nothing else can see the grid as a whole."""
    is_new = isinstance(node.value, ast.Subscript) and isinstance(node.value.slice, ast.Tuple)
    return is_new and [type(target) for target in node.targets] in ([ast.Tuple], [ast.List])


class Statements(Expressions):
    # For each `try` around: the cells that also get what is assigned to some variables.
    mirrors: tuple[dict[str, Cell], ...] = ()

    def begin(self) -> None:
        self.given = list(self.variables.values())
        # The kinds of jump that may have been taken, and what is live where each leads.
        self.jumps = frozenset([NO_JUMP])
        self.targets = {RETURN: self.liveness.always}
        self._labels: dict[tuple[ast.stmt, str], int] = {}
        # The kinds of jump for `break` and `continue` in the innermost loop.
        self.loop_jumps = (NO_JUMP, NO_JUMP)
        # The variables that have been assigned since a loop last asked.
        self.touched: set[str] = set()
        self.variables |= {JUMP: number(self.builder, NO_JUMP), RESULT: Missing.NOTHING}
        # Those that Numba's `locals` declares.
        is_declared = self.builder.numba and not isinstance(self.outside, Expressions)
        self._types = dict(self.builder.numba.locals) if is_declared else {}
        for name in self._types.keys() & self.variables.keys():
            self.variables[name] = as_declared(self.variables[name], self._types[name])
        for name in sorted(self.liveness.shared):
            first = self.variables.get(name, Missing.UNBOUND)
            self.variables[name] = Cell.holding(self.builder, slot_at(self.builder), first)

    def run(self, is_outermost: bool) -> Any:
        """Returns the function's result."""

        def fall_off_the_end() -> None:
            # A thread that comes here has not returned early, so must have met each barrier.
            if is_outermost and self.builder.has_barrier:
                self.builder.barrier()
            self.jump(RETURN, None)

        self.begin()
        self.block(self.syntax.body)
        try:
            self.unless_jumped(fall_off_the_end, self.liveness.always)
        except Refusal as refusal:
            raise self.error(refusal, self.syntax.body[-1]) from None
        return self.variables[RESULT]

    def block(self, body: Sequence[ast.stmt]) -> None:
        position = 0
        while position < len(body) and NO_JUMP in self.jumps:
            position = self._nest(body, position, self.variables.copy(), DEEPEST_NEST)

    def _nest(
        self, body: Sequence[ast.stmt], start: int, outside: dict[str, Any], room: int
    ) -> int:
        """Walks statements, each inside the branch on the jumps of those before it.

        After `room` such branches it stops where it can, and returns the position to go on from.
        """
        for position in range(start, len(body)):
            if self.jumps != {NO_JUMP}:
                break
            self.statement_now, self.block_now = body[position], self.builder.block
            if hasattr(body[position], "ignores_overflow"):
                with self.builder.overriding(ignores_overflow=True):
                    self.visit(body[position])
            else:
                self.visit(body[position])
        else:
            return len(body)
        if room <= 0 and self._can_join(self.liveness.before[body[position]], outside):
            return position
        end = len(body)
        live: set[str] = set()

        def rest() -> None:
            nonlocal end
            end = self._nest(body, position, outside, room - 1)
            live.update(self.liveness.after[body[end - 1]])

        try:
            self.unless_jumped(rest, live)
        except Refusal as refusal:
            raise self.error(refusal, body[max(position - 1, 0)]) from None
        return end

    def _can_join(self, names: Names, outside: dict[str, Any]) -> bool:
        """Whether those of the variables that have changed can leave the branch."""
        changed = [x for n, x in self.variables.items() if n in names and x is not outside.get(n)]
        try:
            pattern_of(changed)
        except Refusal:
            return False
        return True

    def label(self, node: ast.stmt, name: str, live: Names) -> int:
        """The kind of jump that leads to a place in `node`, where these variables are live."""
        kind = self._labels.setdefault((node, name), RETURN + 1 + len(self._labels))
        self.targets[kind] = live
        return kind

    def set_jumps(self, jumps: frozenset[int]) -> None:
        self.jumps = jumps
        if len(jumps) == 1:
            self.variables[JUMP] = number(self.builder, min(jumps))

    def jump(self, kind: int, result: Any = Missing.NOTHING) -> None:
        self.set_jumps(frozenset([kind]))
        if kind == RETURN:
            self.variables[RESULT] = result

    def land(self, kind: int) -> None:
        """This is where that kind of jump leads."""
        if kind in self.jumps:
            code = self.variables[JUMP]
            self.variables[JUMP] = code.equals(kind).select(NO_JUMP, code)
            self.set_jumps(self.jumps - {kind} | {NO_JUMP})

    def unless_jumped(self, walk: Callable[[], None], live: Set[str]) -> None:
        def go_on() -> None:
            self.set_jumps(frozenset([NO_JUMP]))
            walk()

        taken = self.jumps - {NO_JUMP}
        if not taken:
            walk()
        elif NO_JUMP in self.jumps:
            goes_on = self.variables[JUMP].equals(NO_JUMP)
            self.fork(goes_on, go_on, lambda: self.set_jumps(taken), live)

    def live_now(self, after: Set[str]) -> Names:
        live = frozenset([JUMP, RESULT] if RETURN in self.jumps else [JUMP])
        return live.union(*(self.targets[kind] if kind else after for kind in self.jumps))

    def joined(self, name: str, *values: Any) -> Any:
        try:
            return functools.reduce(lambda a, b: join(self.builder, a, b), values)
        except Refusal as refusal:
            subjects = {RESULT: "what it returns", CONSUMER: "a variable of the loop over these"}
            subject = subjects.get(name, f"`{name}`")
            raise Refusal(f"{subject} {refusal.message}", refusal.hint) from None

    def fork(
        self,
        condition: Scalar,
        then: Callable[[], object],
        otherwise: Callable[[], object],
        after: Set[str],
    ) -> None:
        if condition.constant is not None:
            (then if condition.constant else otherwise)()
            return
        before, jumps = self.variables, self.jumps

        def walk(arm: Callable[[], object]) -> tuple[dict[str, Any], frozenset[int], Names]:
            self.variables, self.jumps = dict(before), jumps
            arm()
            return self.variables, self.jumps, self.live_now(after)

        arms = [walk_arm(self.builder, functools.partial(walk, arm)) for arm in (then, otherwise)]
        if any(arm.value is Missing.NOTHING for arm in arms):
            self.variables, self.jumps, _ = take_other(condition, *arms)
            return
        (a, jumps_a, live_a), (b, jumps_b, live_b) = (arm.value for arm in arms)
        self.variables, names, pairs = {RESULT: Missing.NOTHING}, [], []
        for name in sorted(live_a | live_b):
            old = before.get(name, Missing.UNBOUND)
            pair = [
                side.get(name, Missing.UNBOUND) if name in live else Missing.NOTHING
                for side, live in ((a, live_a), (b, live_b))
            ]
            if all(value is old or value is Missing.NOTHING for value in pair):
                self.variables[name] = old
            else:
                names.append(name)
                pairs.append(pair)
        pattern = [self.joined(name, *pair) for name, pair in zip(names, pairs, strict=True)]
        merged = merge(
            condition,
            pattern,
            *(Arm(arm.block, [pair[i] for pair in pairs]) for i, arm in enumerate(arms)),
        )
        self.variables.update(zip(names, merged, strict=True))
        self.set_jumps(jumps_a | jumps_b)

    def bind(self, name: str, value: Any) -> None:
        scope = self.scope_of(name)
        value = as_declared(value, self._types[name]) if name in self._types else value
        if isinstance(scope, Expressions) and name in scope.liveness.shared:
            return scope.variable(name).write(value)  # type: ignore[no-any-return]
        self.variables[name] = value
        self.touched.add(name)
        for cell in (cells[name] for cells in self.mirrors if name in cells):
            cell.write(value)

    def visit_NamedExpr(self, node: ast.NamedExpr) -> Any:
        if self.builder.block is not self.block_now:
            raise Refusal(
                "`:=` cannot be compiled where it may be skipped", "assign on a line of its own"
            )
        self.bind(node.target.id, value := self.visit(node.value))
        return value

    def visit_Nonlocal(self, node: ast.Nonlocal) -> None:
        for name in node.names:
            if not isinstance(self.scope_of(name), Expressions):
                raise Refusal(
                    f"`{name}` cannot be assigned, since its function is not compiled",
                    "return the new value, or keep it in a list or an array",
                )

    def assign(self, target: ast.expr, value: Any) -> None:
        if isinstance(target, ast.Name):
            if isinstance(value, Flat):
                raise Refusal(
                    "an iterator cannot be kept in a variable",
                    "put it in the `for` statement itself",
                )
            self.bind(target.id, value)
        elif isinstance(target, ast.Subscript):
            owner = self.value(target.value)
            operators.set_item(self.builder, owner, self.key(owner, target.slice), value)
        elif isinstance(target, ast.Attribute):
            owner = self.value(target.value)
            if isinstance(owner, Array) and target.attr == "shape":
                return self._reshape(target.value, owner, present(value))
            operators.set_attribute(self.builder, owner, target.attr, value)
        elif isinstance(target, ast.Tuple | ast.List):
            self._unpack(target.elts, present(value))

    def _reshape(self, target: ast.expr, array: Array, shape: Any) -> None:
        """Only the variable changes, so nothing else may refer to the same array object."""
        name = getattr(target, "id", "")
        live = self.liveness.after[self.statement_now] - {name}
        others = [self.given, self.builder.globals, [self.variables.get(n) for n in live]]
        if name not in self.liveness.local or any(may_be_same(array, x) for x in arrays_in(others)):
            raise Refusal(
                "cannot assign to the shape of an array that the caller or another name has too",
                "write x = x.reshape(...), or assign to the shape of x.view()",
            )
        self.bind(name, reshaped_in_place(array, shape))

    def _unpack(self, targets: Sequence[ast.expr], value: Any) -> None:
        star = next(
            (i for i, target in enumerate(targets) if isinstance(target, ast.Starred)), None
        )
        items = unpacked(self.builder, value, len(targets) if star is None else None)
        if star is not None:
            if (end := star + len(items) - len(targets) + 1) < star:
                raise Refusal(f"there are too few values to unpack: {len(items)}")
            items[star:end] = [written(self.builder, items[star:end])]
        for target, item in zip(targets, items, strict=True):
            self.assign(target.value if isinstance(target, ast.Starred) else target, item)

    def visit_Assign(self, node: ast.Assign) -> None:
        value, source, first = self.visit(node.value), node.value, node.targets[0]
        if isinstance(source, ast.BinOp) and isinstance(first, ast.Name):
            if first.id in _operand_names(source):
                value = operators.updated(source.op, self.variables.get(first.id), value)
        elif isinstance(value, Stacked) and _unpacks_new_grid(node):
            value = value.rows
        for target in node.targets:
            self.assign(target, value)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> None:
        if node.value:
            self.assign(node.target, self.visit(node.value))

    def visit_AugAssign(self, node: ast.AugAssign) -> None:
        def updated(old: Any) -> Any:
            return self.in_place(node.op, old, self.value(node.value))

        target = node.target
        if isinstance(target, ast.Name):
            return self.assign(target, updated(present(self.lookup(target.id))))
        owner = self.value(target.value)
        if isinstance(target, ast.Attribute):
            old = present(
                operators.attribute(self.builder, self.calls.captures, owner, target.attr)
            )
            # A field needs no store of the object that it holds already, but a setter must run.
            member = inspect.getattr_static(model_of(owner).python_type(), target.attr, None)
            if (new := updated(old)) is not old or isinstance(member, property):
                operators.set_attribute(self.builder, owner, target.attr, new)
            return
        key = self.key(owner, target.slice)
        if not isinstance(owner, Array):
            new = updated(present(operators.item(self.builder, self.calls.captures, owner, key)))
            return operators.set_item(self.builder, owner, key, new)
        place = Subscript(owner, key)
        old = as_item(owner, place.get())
        if place.is_view:
            updated(old)
            return
        new = operators.binary(self.builder, node.op, old, self.value(node.value))
        if isinstance(old, Array):
            require_castable(new.dtype, old.dtype)
        place.set(operators.updated(node.op, old, new))

    def visit_Expr(self, node: ast.Expr) -> None:
        if isinstance(value := self.visit(node.value), Array) and value.may_fault:
            value.stored()

    def visit_With(self, node: ast.With) -> None:
        opening = ast.unparse(node.items[0].context_expr)
        hint = "put it round the call instead"
        if "errstate(" in opening:
            hint = "compiled code ignores np.errstate, even round the call; test with np.isfinite"
        raise Refusal(f"`with {opening}` cannot be compiled", hint)

    def visit_Pass(self, node: ast.Pass) -> None:
        pass

    def visit_Global(self, node: ast.Global) -> None:
        if changed := self.liveness.local.intersection(node.names):
            raise Refusal(
                f"the global `{min(changed)}` cannot be assigned",
                "return the new value, or keep it in an array",
            )

    def visit_Delete(self, node: ast.Delete) -> None:
        for target in node.targets:
            if isinstance(target, ast.Name):
                self.lookup(target.id)
                self.bind(target.id, Missing.UNBOUND)
            elif isinstance(target, ast.Subscript):
                owner = self.value(target.value)
                model_of(owner).delete_item(self.builder, self.key(owner, target.slice))
            else:
                raise Refusal("only a variable or an item can be deleted")

    def _imported(self, name: str) -> Any:
        try:
            return importlib.import_module(name)
        except ImportError as error:
            messages.raise_exception(self.builder, type(error), [str(error)])

    def visit_Import(self, node: ast.Import) -> None:
        for alias in node.names:
            module, package = self._imported(alias.name), alias.name.partition(".")[0]
            self.variables[alias.asname or package] = (
                module if alias.asname else sys.modules[package]
            )

    def visit_ImportFrom(self, node: ast.ImportFrom) -> None:
        if node.level or not node.module:
            raise Refusal("a relative import cannot be compiled", "move it to the top of the file")
        module = self._imported(node.module)
        for alias in node.names:
            self.variables[alias.asname or alias.name] = operators.attribute(
                self.builder, self.calls.captures, module, alias.name
            )

    def visit_FunctionDef(self, node: ast.FunctionDef) -> None:
        if node.decorator_list:
            raise Refusal("a nested function cannot have a decorator", "it is compiled without one")
        self.bind(node.name, self.visit_Lambda(node))

    def visit_If(self, node: ast.If) -> None:
        chain = [node]
        while [type(statement) for statement in chain[-1].orelse] == [ast.If]:
            chain.append(chain[-1].orelse[0])  # type: ignore[arg-type]
        if len(chain) > DEEPEST_NEST:
            return self._long_chain(chain)
        arms = (lambda: self.block(node.body), lambda: self.block(node.orelse))
        self.fork(self.condition(node.test), *arms, self.liveness.after[node])

    def _long_chain(self, chain: Sequence[ast.If]) -> None:
        """Walks the arms of many `elif`s one after another. Each ends by jumping past the rest."""
        after, last = self.liveness.after[chain[0]], chain[-1].orelse
        done = self.label(chain[0], "end", after)

        def take(node: ast.If) -> None:
            self.block(node.body)
            self.unless_jumped(lambda: self.jump(done), after)

        def test(node: ast.If, live: Names) -> None:
            self.statement_now, self.block_now = node, self.builder.block
            self.fork(self.condition(node.test), lambda: take(node), lambda: None, live)

        for node in chain:
            live = self.liveness.before[node.orelse[0]] if node.orelse else after
            self.unless_jumped(functools.partial(test, node, live), live)
        self.unless_jumped(lambda: self.block(last), after)
        self.land(done)

    def visit_Return(self, node: ast.Return) -> None:
        self.jump(RETURN, node.value and self.visit(node.value))

    def visit_Break(self, node: ast.Break) -> None:
        self.jump(self.loop_jumps[0])

    def visit_Continue(self, node: ast.Continue) -> None:
        self.jump(self.loop_jumps[1])

    def visit_Assert(self, node: ast.Assert) -> None:
        def fail() -> None:
            message = self.visit(node.msg) if node.msg else "assertion failed"
            messages.raise_exception(self.builder, None, [message])

        if not sys.flags.optimize:
            choose(self.condition(node.test), lambda: None, fail)

    def visit_Raise(self, node: ast.Raise) -> None:
        self.throw(node.exc and self.value(node.exc))

    def throw(self, error: Any) -> None:
        if isinstance(error, type) and issubclass(error, BaseException):
            error = Raised(error, ())
        if not isinstance(error, Raised):
            raise Refusal(
                f"cannot raise {describe(error)}",
                'write it in place, as in `raise ValueError("...")`',
            )
        messages.raise_exception(self.builder, error.kind, error.arguments)
