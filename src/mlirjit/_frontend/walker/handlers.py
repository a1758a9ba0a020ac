"""Walking `try`. A fault jumps back to its start, where it then takes the other arm of a branch."""

from __future__ import annotations

import ast
import functools
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from mlirjit._frontend.ir.refusal import Refusal, Unreachable
from mlirjit._frontend.ops.boxing import Formats
from mlirjit._frontend.values import heap
from mlirjit._frontend.values.arrays import Array
from mlirjit._frontend.values.model import Dynamic, Handle, describe
from mlirjit._frontend.values.numbers import Scalar
from mlirjit._frontend.values.slots import slot_at
from mlirjit._frontend.values.trees import leaves_of
from mlirjit._frontend.values.values import Missing
from mlirjit._frontend.walker.liveness import Names, own_nodes
from mlirjit._frontend.walker.statements import JUMP, NO_JUMP, RESULT, Statements

_C_INT = np.dtype(np.int32)


@dataclass(eq=False)
class Caught(Dynamic):
    """An exception that is being handled."""

    handler: Scalar

    def describe(self) -> str:
        return "an exception"

    def cell(self) -> Scalar:
        """The address of a cell with Python's object."""
        return heap.fetch(self.handler.builder, "objects.exception", self.handler)

    def handed_over(self) -> tuple[str, Sequence[Any]]:
        return "object", [self.cell()]

    def raise_again(self) -> NoReturn:
        heap.runtime(self.handler.builder, "objects.rethrow", self.handler)
        raise Unreachable


class Handlers(Statements):
    # Innermost last.
    caught: tuple[Caught, ...] = ()

    def visit_Raise(self, node: ast.Raise) -> None:
        if node.exc is None and self.caught:
            self.caught[-1].raise_again()
        error = node.exc and self.value(node.exc)
        if (cause := node.cause and self.visit(node.cause)) is None:
            return self.throw(error)
        if self.builder.derivative_depth or self.builder.is_kernel:
            raise Refusal(
                "an exception cannot have a cause in a kernel or under a derivative",
                "leave out the `from`",
            )

        def chain(*both: Caught) -> None:
            heap.runtime(self.builder, "objects.raise_from", *(x.cell() for x in both))
            raise Unreachable

        self._as_caught(node, error, lambda a: self._as_caught(node, cause, lambda b: chain(a, b)))

    def throw(self, error: Any) -> None:
        if isinstance(error, Caught):
            error.raise_again()
        super().throw(error)

    def _as_caught(self, node: ast.Raise, error: Any, use: Callable[[Caught], None]) -> None:
        """Python's object for an exception is made from its fault, so a new one is raised first."""
        if isinstance(error, Caught):
            return use(error)
        self._guard(node, frozenset(), lambda: self.throw(error), lambda: None, use, frozenset())

    def visit_Try(self, node: ast.Try) -> None:
        if self.builder.derivative_depth:
            raise Refusal("`try` cannot be differentiated", "test for the case with `if`")
        inside = [x for part in (*node.body, *node.finalbody) for x in own_nodes(part)]
        if any(isinstance(x, ast.Yield) for x in inside):
            raise Refusal("`yield` cannot be inside `try`", "yield the value after it")
        if not node.finalbody:
            return self._with_handlers(node)

        def on_fault(error: Caught) -> None:
            self._finally(node)
            error.raise_again()

        def walk() -> None:
            self._with_handlers(node) if node.handlers else self.block(node.body)

        needed = self.liveness.assigned(node) & self.liveness.read_in(node.finalbody)
        self._guard(
            node, needed, walk, lambda: None, on_fault, self.liveness.before[node.finalbody[0]]
        )
        self._finally(node)

    def _finally(self, node: ast.Try) -> None:
        """It runs whichever jump was taken, and that jump then goes on."""
        jumps, pending = self.jumps, {name: self.variables[name] for name in (JUMP, RESULT)}
        self.set_jumps(frozenset([NO_JUMP]))
        self.block(node.finalbody)
        if self.jumps != {NO_JUMP}:
            raise Refusal("`finally` cannot be left by `return`, `break` or `continue`")
        self.jumps = jumps
        self.variables |= pending

    def _with_handlers(self, node: ast.Try) -> None:
        after = (
            self.liveness.before[node.finalbody[0]] if node.finalbody else self.liveness.after[node]
        )
        live = frozenset().union(*(self.liveness.before[x.body[0]] for x in node.handlers))
        changed = frozenset().union(*map(self.liveness.assigned, node.body))

        def succeed() -> None:
            if node.orelse:
                self.unless_jumped(lambda: self.block(node.orelse), after)

        handle = functools.partial(self._handle, node.handlers, after)
        self._guard(node, live & changed, lambda: self.block(node.body), succeed, handle, after)

    def _handle(self, clauses: Sequence[ast.ExceptHandler], after: Names, error: Caught) -> None:
        if not clauses:
            error.raise_again()
        clause, builder = clauses[0], self.builder
        kinds = leaves_of(self.value(clause.type)) if clause.type else [BaseException]
        for kind in kinds:
            if not (isinstance(kind, type) and issubclass(kind, BaseException)):
                raise Refusal(f"`except` takes classes of exceptions, and not {describe(kind)}")
        names = heap.constant_text(builder, json.dumps(list(map(Formats(builder).name_of, kinds))))

        def take() -> None:
            outer, self.caught = self.caught, (*self.caught, error)
            self.variables |= {clause.name: error} if clause.name else {}
            try:
                self.block(clause.body)
            finally:
                self.caught = outer
            self.variables |= {clause.name: Missing.UNBOUND} if clause.name else {}

        misses = heap.fetch(builder, "objects.matches", error.handler, names).equals(0)
        self.fork(~misses, take, lambda: self._handle(clauses[1:], after, error), after)

    def _guard(
        self,
        node: ast.stmt,
        needed: Names,
        walk: Callable[[], None],
        succeed: Callable[[], None],
        on_fault: Callable[[Caught], None],
        after: Names,
    ) -> None:
        """The `needed` variables are also kept in the heap, where the jump loses no change."""
        builder = self.builder
        cells = {
            name: heap.Cell.holding(
                builder, slot_at(builder), self.variables.get(name, Missing.UNBOUND)
            )
            for name in sorted(needed)
        }
        # So that no pass takes the handlers to see an array as it was before the body.
        read = [self.variable(name) for name in sorted(self.liveness.read(node))]
        views = [x.stored() for x in leaves_of([read, builder.globals]) if isinstance(x, Array)]
        views = [x for x in views if heap.may_be_written(builder, x.memory.origins)]
        for memory in (view.memory for view in views):
            heap.address_of(builder, Handle(memory.ssa.type, memory.origins, memory.ssa.name))
        handler = heap.fetch(builder, "mlirjit_try")
        operands = [handler.ssa, *(view.memory.ssa for view in views)]
        written = range(1, len(operands))
        status = builder.routine("_setjmp", operands, _C_INT, written, is_stateful=True)
        builder.note_write()

        def attempt() -> None:
            outer, self.mirrors = self.mirrors, (*self.mirrors, cells)
            try:
                with builder.overriding(is_in_try=True):
                    walk()
            finally:
                self.mirrors = outer
            heap.runtime(builder, "mlirjit_end_try", handler)
            succeed()

        def recover() -> None:
            self.variables |= {name: cell.read() for name, cell in cells.items()}
            on_fault(Caught(handler))

        self.fork(Scalar(builder, _C_INT, status).equals(0), attempt, recover, after)
