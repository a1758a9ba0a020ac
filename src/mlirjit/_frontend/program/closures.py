"""The variables that nested functions read from the calls that enclose them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from mlirjit._base.transforms import Transform, WithRule
from mlirjit._frontend.ir.refusal import Refusal
from mlirjit._frontend.values.merging import components
from mlirjit._frontend.walker.expressions import Expressions, NestedFunction


class FreeVariable(NamedTuple):
    """A variable of an enclosing call, or a default of a nested function."""

    holder: dict[str, Any]
    name: str

    @property
    def value(self) -> Any:
        return self.holder[self.name]


def _own_free_variables(function: NestedFunction) -> Iterator[FreeVariable]:
    yield from (FreeVariable(function.defaults, name) for name in function.defaults)
    for name in function.syntax.free_names:
        scope = function.enclosing.scope_of(name)
        if isinstance(scope, Expressions) and scope.suspended and name in scope.suspended[0]:
            raise Refusal(f"`{name}` changes while a generator runs, so this cannot use it")
        if isinstance(scope, Expressions) and name in scope.variables:
            yield FreeVariable(scope.variables, name)


def free_variables_of(value: Any) -> list[FreeVariable]:
    """Those of the nested functions in the value, and of the ones that they can reach."""
    cells: dict[tuple[int, str], FreeVariable] = {}
    pending = [value]
    while pending:
        for part in components(pending.pop()):
            if isinstance(part, Transform):
                pending.append(part.function)
            elif isinstance(part, WithRule):
                pending += [part._function, part._rule]
            for cell in _own_free_variables(part) if isinstance(part, NestedFunction) else ():
                if cells.setdefault((id(cell.holder), cell.name), cell) is cell:
                    pending.append(cell.value)
    return list(cells.values())


@contextmanager
def rebound(cells: Sequence[FreeVariable], values: Sequence[Any]) -> Iterator[None]:
    """While an outlined function is walked, its closures must see its own parameters."""
    outside = [cell.value for cell in cells]
    for cell, value in zip(cells, values, strict=True):
        cell.holder[cell.name] = value
    try:
        yield
    finally:
        for cell, value in zip(cells, outside, strict=True):
            cell.holder[cell.name] = value
