"""Walking loops. A body is walked until the types of the variables that it carries are settled."""

from __future__ import annotations

import ast
import collections
import functools
from collections.abc import Callable, Hashable, Sequence, Set
from dataclasses import replace
from typing import Any

from mlirjit._frontend.ir.refusal import Refusal, Unreachable
from mlirjit._frontend.ir.ssa import SSAValue, declared, listed
from mlirjit._frontend.library.containers.iterables import while_there
from mlirjit._frontend.ops.iteration import (
    MOST_UNROLLED,
    Range,
    as_sequential,
    is_short,
    loop_limits,
    unpacked,
    use_up,
)
from mlirjit._frontend.values import python_numbers
from mlirjit._frontend.values.control import emit_for, emit_while
from mlirjit._frontend.values.merging import (
    choose,
    components,
    flatten,
    generalised,
    holes_of,
    key_of,
    unflatten,
    walk_arm,
    widened,
)
from mlirjit._frontend.values.model import Static, model_of
from mlirjit._frontend.values.numbers import HIGHEST, Scalar, from_index, number, require
from mlirjit._frontend.values.values import Generator, Grid, Missing, Sequential
from mlirjit._frontend.walker import parallel
from mlirjit._frontend.walker.generators import Generators
from mlirjit._frontend.walker.liveness import CONSUMER, NestAxis, own_nodes
from mlirjit._frontend.walker.loop_body import Body
from mlirjit._frontend.walker.statements import JUMP, NO_JUMP, RESULT


class _TypesChange(Refusal):
    """A loop's variable ends an iteration with a type that has nothing in common with its first."""

    def __init__(self, refusal: Refusal, names: Sequence[str]) -> None:
        super().__init__(refusal.message, refusal.hint)
        self.names = names


def _rises_safely(start: Scalar, stop: Scalar, step: Scalar) -> bool:
    """Whether a range goes up, and the step past its last item cannot overflow."""
    return step.low > 0 and loop_limits(start, stop, step)[1] + step.high <= HIGHEST


def _type_of(value: Any) -> Hashable:
    """None for all but numbers, tuples of them, and the lack of a value."""
    if isinstance(value, tuple):
        types = tuple(map(_type_of, value))
        return None if None in types else (type(value), *types)
    if value is None or isinstance(value, Missing):
        return (value,)
    return value.type_key if isinstance(value, Scalar) else None


def _is_nameless(x: Any) -> bool:
    """Whether it still means the same in another walk, whose ops have other names."""
    return not x.name if isinstance(x, Scalar) else x is None or isinstance(x, Missing)


def _may_break(loop: ast.For) -> bool:
    return any(isinstance(node, ast.Break) for node in own_nodes(loop))


class Loops(Generators):
    def _enter(
        self, before: dict[str, Any], names: Sequence[str], pattern: Any, holes: list[SSAValue]
    ) -> None:
        self.variables = before | dict(
            zip(names, unflatten(self.builder, pattern, holes), strict=True)
        )

    def _walk_body(
        self, node: ast.For | ast.While, start: Callable[[], None], kept: Set[str] = frozenset()
    ) -> Body:
        builder, before, head = self.builder, self.variables, self.liveness.head[node]
        changed = self.liveness.assigned(node) - kept
        carried = sorted(changed & (head | self.liveness.after[node]))
        names = [*carried, JUMP, RESULT]
        entry = [
            before.get(name, Missing.UNBOUND) if name in head else Missing.NOTHING
            for name in carried
        ]
        entry += [before[JUMP], Missing.NOTHING]
        pattern = [*generalised(builder, entry[:-2]), *entry[-2:]]
        # Each walk of an outer loop walks this one again. Starting from the types that it settled
        # on before keeps the work from doubling with each level of a nest.
        loop, firsts = builder.program_point(), list(map(_type_of, entry))
        settled = self.calls.settled_loops.setdefault(loop, {})
        for i, name in enumerate(names):
            if name in settled and settled[name][0] == firsts[i]:
                pattern[i] = self.joined(name, pattern[i], settled[name][1])

        def walk() -> list[Any]:
            self._enter(before, names, pattern, arguments)
            self.set_jumps(frozenset([NO_JUMP]))
            start()
            self.block(node.body)
            self.land(self.loop_jumps[1])
            live = self.live_now(head)
            return [
                self.variables.get(name, Missing.UNBOUND) if name in live else Missing.NOTHING
                for name in names
            ]

        while True:
            arguments = holes_of(builder, pattern)
            with builder.loop_body(loop):
                block, final = walk_arm(builder, walk)
            if final is Missing.NOTHING:
                final, self.jumps = [final] * len(names), frozenset([NO_JUMP])
                break
            wider, refusals = [], {}
            for name, old, first, last in zip(names, pattern, entry, final, strict=True):
                try:
                    wider.append(widened(self.joined(name, old, self.joined(name, first, last))))
                except Refusal as refusal:
                    refusals[name] = refusal
            if refusals:
                self.variables, self.jumps = before, frozenset([NO_JUMP])
                raise _TypesChange(next(iter(refusals.values())), list(refusals))
            if key_of(wider) == key_of(pattern):
                break
            pattern = wider
        for name, first, found in zip(names, firsts, pattern, strict=True):
            if first is not None and all(map(_is_nameless, components(found))):
                settled[name] = first, found
        self.variables = {name: value for name, value in before.items() if name not in changed}
        return Body(names, entry, pattern, arguments, block, final, self.jumps - {NO_JUMP})

    def _within_loop(self, node: ast.For | ast.While, walk: Callable[[], None]) -> None:
        outer, after = self.loop_jumps, self.liveness.after[node]
        leaves = self.label(node, "break", after)
        self.loop_jumps = leaves, self.label(node, "continue", self.liveness.head[node])
        try:
            walk()
        finally:
            self.loop_jumps = outer
        # A `break` in the `else` block leaves the enclosing loop.
        if node.orelse:
            self.unless_jumped(lambda: self.block(node.orelse), after)
        self.land(leaves)

    def _finish(self, body: Body, results: list[SSAValue], may_end: bool = True) -> None:
        self._enter(self.variables, body.names, body.pattern, results)
        if not (may_end or body.exits):
            raise Unreachable
        self.set_jumps(body.exits | {NO_JUMP} if may_end else body.exits)

    def _close(self, body: Body, *leading: SSAValue) -> None:
        with self.builder.inside(body.block):
            self.builder.statement(
                f"scf.yield {listed([*leading, *flatten(self.builder, body.pattern, body.final)])}"
            )

    def _emit_while(
        self,
        body: Body,
        test: Callable[[list[SSAValue]], Scalar],
        counter: Sequence[tuple[SSAValue, SSAValue]] = (),
    ) -> None:
        """`counter` has its name in the body and its first value, if there is one."""
        builder, before = self.builder, self.variables
        initial = [first for _, first in counter] + flatten(builder, body.pattern, body.entry)
        arguments, results = (
            [SSAValue(builder.fresh(), ssa.type) for ssa in initial] for _ in range(2)
        )
        is_endless = False

        def goes_on() -> Scalar:
            nonlocal is_endless
            # It runs once for each iteration, as the body does.
            with builder.overriding(loop_depth=builder.loop_depth + 1):
                holds = test(arguments)
            is_endless = bool(holds.constant)
            return holds

        def walk() -> Scalar:
            self._enter(before, body.names, body.pattern, arguments[len(counter) :])
            has_not_jumped = self.variables[JUMP].equals(NO_JUMP)
            holds: Scalar = choose(has_not_jumped, goes_on, lambda: number(builder, False))
            return holds

        block, holds = walk_arm(builder, walk)
        with builder.inside(block):
            holds = number(builder, False) if holds is Missing.NOTHING else holds
            builder.statement(f"scf.condition({holds.value.name}) {listed(arguments)}")
        inner = declared([own for own, _ in counter] + body.arguments)
        emit_while(block, body.block, arguments, initial, results, inner, builder)
        self.variables = before
        self._finish(body, results[len(counter) :], may_end=not is_endless)

    def _peel(
        self,
        node: ast.For | ast.While,
        change: _TypesChange,
        runs: Scalar,
        start: Callable[[], None],
        rest: Callable[[], None],
    ) -> None:
        """Peels the first iteration, as is needed when arrays are added to `total = 0`."""
        live = (self.liveness.head if node.orelse else self.liveness.after)[node]

        def walk() -> None:
            start()
            self.single_iteration(node)
            self.unless_jumped(rest, live)

        if RESULT in change.names:
            raise change
        if needed := live.intersection(change.names):
            what = "a variable" if CONSUMER in needed else f"`{min(needed)}`"
            message = f"this loop must run at least once, since it gives {what} a new type"
            require(runs, TypeError, message)
            walk()
        else:
            self.fork(runs, walk, lambda: None, live)

    def visit_While(self, node: ast.While) -> None:
        def walk() -> None:
            body = self._walk_body(node, lambda: None)
            self._close(body)
            self.statement_now = node
            self._emit_while(body, lambda _: self.condition(node.test))

        def walk_or_peel() -> None:
            try:
                walk()
            except _TypesChange as change:
                self._peel(node, change, self.condition(node.test), lambda: None, walk)

        self._within_loop(node, walk_or_peel)

    def _unroll(self, node: ast.For, items: Sequence[Any]) -> None:
        def walk(item: Any) -> None:
            self.assign(node.target, item)
            self.single_iteration(node)

        for item in items:
            self.unless_jumped(functools.partial(walk, item), self.liveness.head[node])

    def _count(self, node: ast.For, iterable: Any, items: Sequential) -> None:
        builder = self.builder
        limits = iterable.bounds if isinstance(iterable, Range) else None
        is_parallel = isinstance(iterable, Range) and iterable.is_parallel
        rises = limits is not None and _rises_safely(*limits)
        bounds = (
            limits if rises and limits else (number(builder, 0), items.count, number(builder, 1))
        )
        if limits and limits[2].constant == -1:
            # With no max() in it, the count is one that indices can be proved by.
            bounds = (bounds[0], python_numbers.operate("subtract", *limits[:2]), bounds[2])
        first, stop, step = bounds

        def start(position: Scalar) -> None:
            item = position if rises else items.item(position)
            self.assign(node.target, item.within(*loop_limits(*limits)) if limits else item)

        def rest() -> None:
            second = python_numbers.operate("add", first, step)
            self._count_between(node, (second, stop, step), start, is_parallel)

        try:
            self._count_between(node, bounds, start, is_parallel)
        except _TypesChange as change:
            self._peel(node, change, first < stop, lambda: start(first), rest)

    def _count_between(
        self,
        node: ast.For,
        bounds: tuple[Scalar, Scalar, Scalar],
        start: Callable[[Scalar], None],
        is_parallel: bool,
    ) -> None:
        builder, variable, limits = self.builder, self.builder.fresh(), loop_limits(*bounds)
        builder.prange_depth += is_parallel
        dialect = builder.numba
        if dialect and is_parallel:
            builder.numba = replace(dialect, checks_division=False)
        before, outer, self.touched = self.variables, self.touched, set()

        def walk(kept: Set[str] = frozenset()) -> Body:
            return self._walk_body(
                node, lambda: start(from_index(builder, variable, *limits)), kept
            )

        try:
            body = walk()
            # Their assignments are in branches that were ruled out while compiling.
            if is_parallel and (kept := set(body.names[:-2]) - self.touched - {CONSUMER}):
                self.variables = before
                body = walk(kept)
        finally:
            builder.prange_depth -= is_parallel
            self.touched |= outer
            builder.numba = dialect
        try:
            plan = (
                parallel.plan(builder, self.liveness, node, body, self.callees, self.captured)
                if is_parallel
                else ""
            )
        except Refusal:
            # Numba takes such a loop too.
            if not builder.numba:
                raise
            plan = "it is left early, or carries a variable"
        if not isinstance(plan, str):
            return self._finish(body, parallel.emit(builder, variable, bounds, body, plan))
        if not body.exits:
            self._close(body)
            initial, results = (
                flatten(builder, body.pattern, body.entry),
                holes_of(builder, body.pattern),
            )
            emit_for(variable, bounds, body.block, body.arguments, initial, results, plan)
            return self._finish(body, results)
        with builder.inside(body.block):
            following = builder.pure(f"arith.addi {variable}, {bounds[2].index} : index")
        self._close(body, SSAValue(following, "index"))

        def is_short_of_end(arguments: list[SSAValue]) -> Scalar:
            return Scalar(
                builder,
                bool,
                builder.pure(f"arith.cmpi slt, {arguments[0].name}, {bounds[1].index} : index"),
            )

        self._emit_while(
            body,
            is_short_of_end,
            [(SSAValue(variable, "index"), SSAValue(bounds[0].index, "index"))],
        )

    def _nest_over(self, node: ast.For, grid: Grid) -> None:
        """One loop for each axis, which the optimiser knows better than one with divisions."""
        indices = list(grid.shape)
        loop = self.liveness.nest_for(node, len(indices))

        def items(axis: int) -> Sequential:
            def item(i: Scalar) -> Any:
                indices[axis] = i
                return grid.at(*indices) if axis == len(indices) - 1 else None

            return Sequential(grid.shape[axis], item)

        self.axes_of_nests[node] = items
        self.visit_For(loop)

    def visit_NestAxis(self, node: NestAxis) -> Sequential:
        return self.axes_of_nests[node.loop](node.axis)

    @functools.cached_property
    def axes_of_nests(self) -> dict[ast.For, Callable[[int], Sequential]]:
        return {}

    def visit_For(self, node: ast.For) -> None:
        iterable = self.value(node.iter)
        builder, model = self.builder, model_of(iterable)
        if isinstance(model, Static) and model.fixed_items(builder) is None:
            model = iterable = model.as_dynamic(builder)
        if (
            isinstance(iterable, Range)
            and self.unrolls_ranges
            and is_short(iterable, MOST_UNROLLED)
        ):
            iterable = unpacked(builder, iterable)
        elif not isinstance(iterable, tuple | list | Generator):
            iterable = iterable if (known := model.fixed_items(builder)) is None else known
        if isinstance(iterable, tuple | list) and is_short(iterable):
            use_up(builder, iterable)
            return self._within_loop(node, lambda: self._unroll(node, iterable))
        if model.is_streamed:
            use_up(builder, items := model.generate(builder))
            return self._within_loop(node, lambda: self.consume(node, items))
        use_up(builder, iterable)
        if isinstance(iterable, Grid) and iterable.shape and not _may_break(node):
            return self._nest_over(node, iterable)
        self._within_loop(node, lambda: self._go_through(node, iterable))

    def _go_through(self, node: ast.For, iterable: Any) -> None:
        builder, items = self.builder, as_sequential(self.builder, iterable)
        if not items.watched:
            return self._count(node, iterable, items)
        if builder.facts.knows(fact := ("is resized in", builder.site())):
            is_fixed = number(builder, model_of(iterable).python_type() is collections.deque)
            return self.consume(node, self._call(while_there, items, is_fixed))
        with builder.collecting_writes() as written:
            self._count(node, iterable, items)
        if not written.isdisjoint(items.watched):
            builder.facts.demand(fact)
