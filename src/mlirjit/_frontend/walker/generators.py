"""Walking generators, and the loops that consume them.

The consumer's body is walked at each `yield`. The variables that it changes go round the
generator's own loops, as one more variable of the generator's.
"""

from __future__ import annotations

import ast
from typing import Any

from mlirjit._frontend.ir.refusal import Refusal, Unreachable
from mlirjit._frontend.values.numbers import Scalar
from mlirjit._frontend.values.promotion import is_widened_by, widened_by
from mlirjit._frontend.values.values import Generator, Missing, Step
from mlirjit._frontend.walker.handlers import Handlers
from mlirjit._frontend.walker.liveness import CONSUMER
from mlirjit._frontend.walker.statements import JUMP, NO_JUMP, RESULT, RETURN


class Generators(Handlers):
    # Set if this call is a generator's.
    step: Step
    unrolls_ranges = False

    def generate(self) -> tuple[Any, bool]:
        """Gives the consumer's variables at the end, and whether the items can run out."""
        self.begin()
        self._stopped = self.label(self.syntax.body[0], "stop", self.liveness.always)
        self.block(self.syntax.body)
        return self.variables[CONSUMER], not self.jumps.isdisjoint([NO_JUMP, RETURN])

    def visit_Expr(self, node: ast.Expr) -> None:
        if not isinstance(node.value, ast.Yield):
            return super().visit_Expr(node)
        item = node.value.value and self.visit(node.value.value)
        self.variables[CONSUMER], stops = self.step(self.variables[CONSUMER], item)
        self.fork(stops, lambda: self.jump(self._stopped), lambda: None, self.liveness.after[node])

    def visit_Yield(self, node: ast.Yield) -> None:
        raise Refusal("the value of `yield` cannot be used", "write it on a line of its own")

    def single_iteration(self, node: ast.For | ast.While) -> None:
        """Walks one iteration. If that widens a Python number, it is redone in the wider type."""
        before, jumps, undo = dict(self.variables), self.jumps, self.builder.checkpoint()
        self.block(node.body)
        self.land(self.loop_jumps[1])
        met = {
            name: self.variables[name]
            for name in sorted(self.liveness.head[node])
            if is_widened_by(before.get(name), self.variables.get(name))
        }
        if met:
            undo()
            self.variables, self.jumps = before, jumps
            before |= {name: widened_by(before[name], new) for name, new in met.items()}
            self.single_iteration(node)

    def consume(self, node: ast.For, items: Generator) -> None:
        before, head, changed = (
            self.variables,
            self.liveness.head[node],
            self.liveness.assigned(node),
        )
        carried = sorted(changed & (head | self.liveness.after[node]))
        names, exits, context = (
            [*carried, JUMP, RESULT],
            set[int](),
            self.calls.context(self.builder),
        )

        def step(state: Any, item: Any) -> tuple[Any, Scalar]:
            self.variables, self.suspended = before | dict(zip(names, state, strict=True)), None
            try:
                with context():
                    self.set_jumps(frozenset([NO_JUMP]))
                    try:
                        self.assign(node.target, item)
                    except Refusal as refusal:
                        raise self.error(refusal, node.target) from None
                    self.single_iteration(node)
                live = self.live_now(head)
                exits.update(self.jumps)
                found = (
                    self.variables.get(x, Missing.UNBOUND) if x in live else Missing.NOTHING
                    for x in names
                )
                stops = ~self.variables[JUMP].equals(NO_JUMP)
                return tuple(found), stops
            finally:
                self.variables, self.suspended = before, (carried, source.walker)

        first = [before.get(x, Missing.UNBOUND) if x in head else Missing.NOTHING for x in carried]
        source = items.start((*first, before[JUMP], Missing.NOTHING), step, self.unrolls_ranges)
        self.suspended = carried, source.walker
        try:
            state, may_end = source.drive()
        finally:
            self.suspended = None
        self.variables = {name: value for name, value in before.items() if name not in changed}
        self.variables |= dict(zip(names, state, strict=True))
        if not (jumps := frozenset(exits - {NO_JUMP} | ({NO_JUMP} if may_end else set()))):
            raise Unreachable
        self.set_jumps(jumps)
