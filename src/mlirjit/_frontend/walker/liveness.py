"""Which variables may still be read, at each point of a function."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

Names = frozenset[str]
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
# These use up a generator before they return.
_CONSUMERS = frozenset("sum min max any all list set tuple dict sorted join extend update".split())  # noqa: SIM905
# In a generator: the variables of the loop that takes its items.
CONSUMER = "<consumer>"
_DESCRIPTIONS = ("shape", "size", "ndim", "dtype")


class NestAxis(ast.expr):
    """What one loop of a nest goes over, where the nest stands for `loop`."""

    _fields = ()
    loop: ast.For
    axis: int


def own_nodes(root: ast.AST) -> Iterator[ast.AST]:
    """Without the insides of nested functions and comprehensions."""
    pending = [root]
    while pending:
        yield (node := pending.pop())
        if not isinstance(node, _FUNCTIONS + _COMPREHENSIONS):
            pending += ast.iter_child_nodes(node)


def _bound_by(node: ast.AST) -> str | None:
    if isinstance(node, ast.Name):
        return None if isinstance(node.ctx, ast.Load) else node.id
    if isinstance(node, ast.alias):
        return (node.asname or node.name).partition(".")[0]
    if isinstance(node, ast.Yield):
        return CONSUMER
    return node.name if isinstance(node, ast.FunctionDef | ast.ExceptHandler) else None


def _reshaped_by(node: ast.AST) -> str | None:
    """`x.shape = ...` is compiled as an assignment to `x`."""
    is_store = isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
    return getattr(node.value, "id", None) if is_store and node.attr == "shape" else None  # type: ignore[attr-defined]


def _scope_of(node: ast.AST) -> tuple[set[str | None], Sequence[ast.AST | None]]:
    """The variables that it has of its own, and its parts that are evaluated outside it."""
    if isinstance(node, _COMPREHENSIONS):
        targets = (x for clause in node.generators for x in own_nodes(clause.target))
        return set(map(_bound_by, targets)), [node.generators[0].iter]
    if not isinstance(node, _FUNCTIONS):
        return set(), []
    body = [] if isinstance(node, ast.Lambda) else [y for x in node.body for y in own_nodes(x)]
    parameters = (x.arg for x in ast.iter_child_nodes(node.args) if isinstance(x, ast.arg))
    own = {*parameters, *map(_bound_by, body)} - _declared_nonlocal(body)
    return own, [node.args, *getattr(node, "decorator_list", [])]


def _unshadowed(root: ast.AST) -> Iterator[ast.AST]:
    """Without the variables of nested functions and comprehensions."""
    pending: list[tuple[ast.AST, set[str | None]]] = [(root, set())]
    outside: dict[ast.AST | None, set[str | None]] = {}
    while pending:
        node, hidden = pending.pop()
        hidden = outside.get(node, hidden)
        if not (isinstance(node, ast.Name) and node.id in hidden):
            yield node
        own, parts = _scope_of(node)
        outside.update(dict.fromkeys(parts, hidden))
        pending += ((child, hidden | own) for child in ast.iter_child_nodes(node))


def _read_by(root: ast.AST) -> list[str]:
    nodes = list(_unshadowed(root))
    updated = [node.target for node in nodes if isinstance(node, ast.AugAssign)]
    names = [
        n.id
        for n in nodes
        if isinstance(n, ast.Name) and (not isinstance(n.ctx, ast.Store) or n in updated)
    ]
    # A comprehension may read them many times.
    return names * 2 if any(isinstance(n, _COMPREHENSIONS) for n in nodes) else names


def _called_later(nodes: Sequence[ast.AST]) -> Sequence[ast.AST]:
    """The nested functions, and the generators that may outlast their statement."""
    calls = (x for x in nodes if isinstance(x, ast.Call))
    used_up = {
        x.args[0]
        for x in calls
        if x.args and getattr(x.func, "id", getattr(x.func, "attr", "")) in _CONSUMERS
    }
    later = (*_FUNCTIONS, ast.GeneratorExp)
    inside = (y for x in nodes if isinstance(x, _COMPREHENSIONS) for y in ast.walk(x))
    return [x for x in nodes if isinstance(x, later) and x not in used_up] + [
        x for x in inside if isinstance(x, ast.Lambda)
    ]


def _declared_nonlocal(nodes: Iterable[ast.AST]) -> Names:
    return frozenset(name for x in nodes if isinstance(x, ast.Nonlocal) for name in x.names)


class Liveness:
    def __init__(self, parameters: ast.arguments, body: Sequence[ast.stmt]) -> None:
        self._assigned: dict[ast.AST, Names] = {}
        self._read: dict[ast.AST, Names] = {}
        self._nests: dict[tuple[ast.For, int], ast.For] = {}
        self.before: dict[ast.stmt, Names] = {}
        self.after: dict[ast.stmt, Names] = {}
        # Of a loop: at the start of each iteration.
        self.head: dict[ast.stmt, Names] = {}
        nodes = [node for statement in body for node in own_nodes(statement)]
        arguments = (
            node.arg for node in ast.iter_child_nodes(parameters) if isinstance(node, ast.arg)
        )
        outer = _declared_nonlocal(nodes)
        self.local = frozenset([*arguments, *filter(None, map(_bound_by, nodes))]) - outer
        self.declared_global = {y for x in nodes if isinstance(x, ast.Global) for y in x.names}
        later = _called_later(nodes)
        # Those that nested functions assign. Each lies in a cell, so it stays the same value.
        self.shared = _declared_nonlocal(y for x in later for y in ast.walk(x)) & self.local
        self._in_cells = self.shared | outer
        finals = [y for x in nodes if isinstance(x, ast.Try) for y in x.finalbody]
        # A nested function may be called at any time, and any jump may run a `finally`.
        self.always = self.read_in([*later, *finals]) | self.shared | self.local & {CONSUMER}
        # The variables whose methods say that they hold a list that changes.
        self.grown = frozenset(
            getattr(x.value, "id", "")
            for x in nodes
            if isinstance(x, ast.Attribute) and x.attr in ("append", "extend", "pop")
        )
        self._before(body, self.always, (self.always, self.always))

    def assigned(self, root: ast.AST) -> Names:
        if root not in self._assigned:
            names = (_bound_by(node) or _reshaped_by(node) for node in own_nodes(root))
            self._assigned[root] = frozenset(filter(None, names)) - self._in_cells
        return self._assigned[root]

    def read_in(self, nodes: Iterable[ast.AST]) -> Names:
        return frozenset().union(*map(self.read, nodes))

    def read(self, root: ast.AST) -> Names:
        if root not in self._read:
            self._read[root] = frozenset(_read_by(root))
        return self._read[root]

    def is_used_outside(self, name: str, part: ast.AST, statement: ast.stmt) -> bool:
        """Whether a value that this part of the statement gives the name could be seen outside."""
        beside = set(ast.walk(statement)) - set(ast.walk(part))
        return name in self.local | self.after[statement] or any(
            isinstance(x, ast.Name) and x.id == name for x in beside
        )

    def nest_for(self, loop: ast.For, depth: int) -> ast.For:
        """The outermost of so many loops, which together do what a loop with no `break` does."""
        if (loop, depth) not in self._nests:
            body, target = loop.body, loop.target
            for axis in reversed(range(depth)):
                items = ast.copy_location(NestAxis(), loop)
                items.loop, items.axis = loop, axis
                nest = ast.copy_location(ast.For(target, items, body, []), loop)
                self.before[nest] = self.head[nest] = self.after[nest] = self.head[loop]
                body, target = [nest], ast.copy_location(ast.Constant(None), loop)
            nest.orelse, self.after[nest] = loop.orelse, self.after[loop]
            self._nests[loop, depth] = nest
        return self._nests[loop, depth]

    def reused(self, statement: ast.stmt) -> Names:
        """The variables whose elements it reads twice, or that are read again after it."""
        if isinstance(statement, ast.If | ast.For | ast.While | ast.Try):
            return self.local
        counts = Counter(_read_by(statement))
        for node in ast.walk(statement):
            if (
                isinstance(node, ast.Attribute)
                and node.attr in _DESCRIPTIONS
                and isinstance(node.value, ast.Name)
            ):
                counts[node.value.id] -= 1
        later = (
            frozenset()
            if isinstance(statement, ast.Return)
            else self.after[statement] - self.assigned(statement)
        )
        return frozenset(
            name for name, count in counts.items() if count > 1 or (count and name in later)
        )

    def read_before_assigned(self, loop: ast.For) -> Names:
        """The variables that one iteration may read before it assigns them."""
        nothing: Names = frozenset()
        alone = Liveness(ast.arguments([], [], None, [], [], None, []), [])
        return alone._before(loop.body, nothing, (nothing, nothing)) - self.assigned(loop.target)

    def _before(self, body: Sequence[ast.stmt], live: Names, jumps: tuple[Names, Names]) -> Names:
        """`jumps` has what is live after a break, and after a continue."""
        for node in reversed(body):
            self.after[node] = live
            if isinstance(node, ast.If):
                live = (
                    self._before(node.body, live, jumps)
                    | self._before(node.orelse, live, jumps)
                    | self.read(node.test)
                )
            elif isinstance(node, ast.For | ast.While):
                live = self._loop(node, live, jumps)
            elif isinstance(node, ast.Try):
                live = self._try(node, live, jumps)
            elif isinstance(node, ast.Break | ast.Continue):
                live = jumps[isinstance(node, ast.Continue)]
            elif isinstance(node, ast.Return | ast.Raise):
                live = self.always | self.read(node)
            elif not (isinstance(node, ast.AnnAssign) and node.value is None):
                live = live - self.assigned(node) | self.read(node) | self.always
            self.before[node] = live
        return live

    def _try(self, node: ast.Try, after: Names, jumps: tuple[Names, Names]) -> Names:
        if node.finalbody:
            after = self._before(node.finalbody, after | jumps[0] | jumps[1], jumps)
        live = self._before(node.body, self._before(node.orelse, after, jumps), jumps)
        for clause in node.handlers:
            live |= self._before(clause.body, after, jumps) - {clause.name}
            live |= self.read(clause.type) if clause.type else frozenset()
        return live

    def _loop(self, node: ast.For | ast.While, after: Names, jumps: tuple[Names, Names]) -> Names:
        first = node.target if isinstance(node, ast.For) else node.test
        is_endless = isinstance(first, ast.Constant) and first.value
        ends = self.always if is_endless else self._before(node.orelse, after, jumps)
        head = self.head.get(node, frozenset()) | ends | self.read(first)
        while (
            not (more := self._before(node.body, head, (after, head)) - self.assigned(first))
            <= head
        ):
            head |= more
        self.head[node] = head
        return head | self.read(node.iter) if isinstance(node, ast.For) else head
