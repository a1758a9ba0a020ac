"""Python functions: each call is inlined, or goes to a function that is emitted once a signature.

Inlining fuses arrays across the call, and lets the core see all of a loop. So a call is inlined
until the copies of its callee would outgrow a budget, and compile time follows the source's size.
"""

from __future__ import annotations

import ast
import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

from mlirjit._errors import CompileError
from mlirjit._frontend.ir.builder import SETTINGS, Builder
from mlirjit._frontend.ir.refusal import Refusal, Unreachable
from mlirjit._frontend.ir.ssa import declared, listed, types_of
from mlirjit._frontend.program.closures import free_variables_of, rebound
from mlirjit._frontend.program.signatures import Signature
from mlirjit._frontend.values.arrays import Array
from mlirjit._frontend.values.heap import slots_in
from mlirjit._frontend.values.merging import flatten, holes_of, join, key_of, pattern_of, widened
from mlirjit._frontend.values.model import describe
from mlirjit._frontend.values.trees import leaves_of
from mlirjit._frontend.values.values import Generator, Missing, Step
from mlirjit._frontend.walker.calls import Host
from mlirjit._frontend.walker.expressions import NestedFunction
from mlirjit._frontend.walker.liveness import CONSUMER
from mlirjit._frontend.walker.loops import Loops
from mlirjit._frontend.walker.source import Syntax

# In nodes of syntax that are walked. A callee as small as the first is always inlined.
_TINY = 40
# What all the further copies of one callee may come to. In a prange, a call would hide which
# elements an iteration updates, and so might cost the loop its threads.
_BUDGET, _BUDGET_IN_LOOP, _BUDGET_IN_PRANGE = 200, 1000, 10_000
# After this many versions of one function, float constants are passed like other numbers.
_MOST_SPECIALIZED = 4
_DEEPEST_RECURSION = 8
_CALLEE = re.compile(r"func\.call @(helper\.\d+)")


@dataclass
class Outlined:
    """A function of the module, with a summary of what its callers need to know."""

    name: str
    # Static values are in its key by their addresses, so they must stay alive.
    kept: Any
    # The origins of an array in it say which arguments that may alias. NOTHING if it never returns.
    result: Any = Missing.NOTHING
    # The origins of the memory that it may write.
    written: frozenset[str] = frozenset()
    calls_outside: bool = False
    # Empty while it is being defined.
    text: str = ""
    is_recursive: bool = False

    def summary(self) -> Hashable:
        return key_of(self.result), self.written, self.calls_outside


class _Running(NamedTuple):
    walker: Loops
    drive: Callable[[], tuple[Any, bool]]


class Functions:
    def __init__(self, calls: Host) -> None:
        self._calls = calls
        self._numbers = itertools.count()
        # None for a signature that has to be inlined.
        self._outlined: dict[Hashable, Outlined | None] = {}
        self._versions: Counter[ast.AST] = Counter()
        self.active: list[object] = []
        self._recursions = 0
        # The calls under way that have containers under a derivative, with their types.
        self._inlined: list[Hashable] = []
        # For each function, the site of its last call that was no recursion.
        self._entries: dict[Any, Hashable] = {}
        # For each function: the nodes that inlining it took last, and where it has been inlined.
        self._sizes: dict[ast.AST, int] = {}
        self._inlined_at: defaultdict[ast.AST, set[Hashable]] = defaultdict(set)

    def reached_from(self, *texts: str) -> list[str]:
        """The definitions that these call. Others are left from walks that were thrown away."""
        unreached = {callee.name: callee.text for callee in self._outlined.values() if callee}
        reached = list(texts)
        for text in reached:
            reached += filter(None, (unreached.pop(name, "") for name in _CALLEE.findall(text)))
        return reached[len(texts) :]

    def is_active(self, function: Any) -> bool:
        return function in self.active

    def call(
        self, builder: Builder, function: Any, syntax: Syntax, variables: dict[str, Any]
    ) -> Any:
        if syntax.is_generator:
            return self._generator(builder, function, syntax, variables)
        if syntax.is_builtin:
            return self._inline_builtin(builder, function, syntax, variables)
        types = function, *map(describe, variables.values())
        # Only code in a derivative's own region reaches the floats of its containers.
        if (
            builder.derivative_depth
            and slots_in(list(variables.values()))
            and types not in self._inlined
        ):
            self._inlined.append(types)
            try:
                return self._walk(builder, function, syntax, variables)
            finally:
                self._inlined.pop()
        if self.is_active(function):
            return self._emit_call(
                builder, *self._outline(builder, function, syntax, variables, is_recursive=True)
            )
        point = builder.program_point()
        self._entries[function] = builder.identity, *point[1:]
        if not self._pays_to_inline(builder, syntax, point):
            try:
                signature, callee = self._outline(builder, function, syntax, variables)
            except (Refusal, CompileError):
                # It takes or returns what no function can. If it is wrong, inlining says so too.
                callee = None
            if callee:
                return self._emit_call(builder, signature, callee)
        self._inlined_at[syntax.node].add(point)
        before = self._calls.nodes_walked
        try:
            return self._walk(builder, function, syntax, variables)
        finally:
            self._sizes[syntax.node] = self._calls.nodes_walked - before

    @contextmanager
    def within(self, active: list[object]) -> Iterator[None]:
        """With these for the calls that are under way."""
        outer, self.active = self.active, list(active)
        try:
            yield
        finally:
            self.active = outer

    def _generator(
        self, builder: Builder, function: Any, syntax: Syntax, variables: dict[str, Any]
    ) -> Generator:
        if self.active.count(function) > (_DEEPEST_RECURSION if syntax.is_builtin else 0):
            raise Refusal(f"the generator {syntax.name}() calls itself", "keep a stack in a list")
        context = self._calls.context(builder)

        def start(state: Any, step: Step, unrolls_ranges: bool) -> _Running:
            walker = self._walker(builder, function, syntax, variables | {CONSUMER: state})
            walker.step, walker.unrolls_ranges = step, unrolls_ranges

            def drive() -> tuple[Any, bool]:
                with context(), self._running(function, walker):
                    return walker.generate()

            return _Running(walker, drive)

        generator = Generator(start)
        generator.loop_depth = builder.loop_depth
        return generator

    def _inline_builtin(
        self, builder: Builder, function: Any, syntax: Syntax, variables: dict[str, Any]
    ) -> Any:
        """One of our own overloads. It may recurse only on what is known while compiling."""
        arrays = [x for x in leaves_of(list(variables.values())) if isinstance(x, Array)]
        version = builder.memory_version
        with builder.library_call(lambda: [o for x in arrays for o in x.known_origins]):
            result = self._walk(builder, function, syntax, variables)
            # A lazy result might read memory that the call has since written.
            for array in leaves_of(result) if builder.memory_version != version else ():
                if isinstance(array, Array):
                    array.stored()
        return result

    def _pays_to_inline(self, builder: Builder, syntax: Syntax, point: Hashable) -> bool:
        # The core would inline these anyway.
        if builder.is_kernel or builder.derivative_depth:
            return True
        size, points = self._sizes.get(syntax.node, 0), self._inlined_at[syntax.node]
        in_loop = _BUDGET_IN_LOOP if builder.loop_depth else _BUDGET
        budget = _BUDGET_IN_PRANGE if builder.prange_depth else in_loop
        return size <= _TINY or point in points or size * len(points) <= budget

    def _walk(
        self, builder: Builder, function: Any, syntax: Syntax, variables: dict[str, Any]
    ) -> Any:
        with self._running(function, walker := self._walker(builder, function, syntax, variables)):
            return walker.run(is_outermost=len(self.active) == 1)

    def _walker(
        self, builder: Builder, function: Any, syntax: Syntax, variables: dict[str, Any]
    ) -> Loops:
        outside = function.enclosing if isinstance(function, NestedFunction) else function
        return Loops(self._calls, builder, syntax, variables, outside)

    @contextmanager
    def _running(self, function: Any, walker: Loops) -> Iterator[None]:
        walker.is_running = True
        try:
            with self.within([*self.active, function]), walker.builder.function_body():
                yield
        finally:
            walker.is_running = False

    def _outline(
        self,
        builder: Builder,
        function: Any,
        syntax: Syntax,
        variables: dict[str, Any],
        is_recursive: bool = False,
    ) -> tuple[Signature, Outlined]:
        arguments = list(variables.values())
        cells = free_variables_of([function, *arguments])
        given = [arguments, [cell.value for cell in cells], builder.globals]
        loop_depth = 2 if is_recursive else min(builder.loop_depth, 2)
        settings = (
            *(getattr(builder, x) for x in SETTINGS),
            builder.modes,
            builder.is_quiet,
            builder.ignores_overflow,
        )
        for keeps_floats in (True, False):
            signature = Signature(builder, given, is_recursive, keeps_floats)
            key = (function, is_recursive, *settings, loop_depth, signature.key)
            if key in self._outlined or self._versions[syntax.node] < _MOST_SPECIALIZED:
                break
        if key in self._outlined:
            if (callee := self._outlined[key]) is None:
                raise Refusal(f"{syntax.name}() cannot be a function of its own")
            return signature, callee
        if self.active.count(function) > _DEEPEST_RECURSION:
            raise Refusal(f"{syntax.name}() calls itself with ever new types of arguments")

        def walk(inner: Builder, values: Any) -> Any:
            own, captured, inner.globals = values
            inner.loop_depth = loop_depth
            # Containers that it makes have the types of those that it is given.
            source = self._entries.get(function) if is_recursive else slots_in(given)
            inner.identity = syntax.node, signature.types, source
            with rebound(cells, captured):
                return self._walk(inner, function, syntax, dict(zip(variables, own, strict=True)))

        self._versions[syntax.node] += 1
        before, callee = dict(self._outlined), Outlined(f"helper.{next(self._numbers)}", given)
        self._outlined[key] = callee
        self._recursions += is_recursive
        try:
            self._define(callee, builder, signature, walk)
        except (Refusal, CompileError):
            # What was defined meanwhile may call it. What has failed would fail again.
            failed = {k: None for k, other in self._outlined.items() if other is None}
            self._outlined = before | failed | ({} if is_recursive else {key: None})
            raise
        finally:
            self._recursions -= is_recursive
        return signature, callee

    def _define(
        self,
        callee: Outlined,
        outer: Builder,
        signature: Signature,
        walk: Callable[[Builder, Any], Any],
    ) -> None:
        """A recursion is first taken never to return, and walked until its summary settles."""
        known = dict(self._outlined)
        while True:
            builder = outer.for_callee(callee.name)
            parameters, values = signature.parameters(builder)
            builder.parameters.update(ssa.name for ssa in parameters)
            with builder.collecting_writes() as written:
                try:
                    result = walk(builder, values)
                except Unreachable:
                    result = Missing.NOTHING
            assumed = callee.summary()
            try:
                callee.result = join(builder, callee.result, pattern_of(result))
                if free_variables_of(result):
                    raise Refusal("is a nested function, whose variables would be gone")
            except Refusal as refusal:
                raise Refusal(f"what it returns {refusal.message}", refusal.hint) from None
            callee.written |= written
            callee.calls_outside |= builder.calls_outside
            if not callee.is_recursive:
                break
            callee.result = widened(callee.result)
            if callee.summary() == assumed:
                break
            self._outlined = dict(known)
        returned = flatten(builder, callee.result, result)
        builder.statement(f"return {listed(returned)}")
        head = f"@{callee.name}({declared(parameters)}) -> ({types_of(returned)})"
        callee.text = f"func.func private {head} {{\n{builder.text()}\n}} {builder.location}"

    def _emit_call(self, builder: Builder, signature: Signature, callee: Outlined) -> Any:
        callee.is_recursive |= not callee.text
        results = holes_of(builder, callee.result)
        # Noting each call inside a recursion would cost it much of its speed.
        note = "" if self._recursions else "{mlirjit.call_site}"
        written = signature.in_caller(callee.written)
        builder.call(callee.name, signature.operands, results, note, written)
        builder.calls_outside |= callee.calls_outside
        if callee.result is Missing.NOTHING:
            raise Unreachable
        return signature.result(builder, callee.result, results)
