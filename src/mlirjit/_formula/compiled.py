"""A formula's expression as a jitted function of its variables."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from keyword import iskeyword
from typing import Any

from mlirjit._base.options import Options
from mlirjit._formula.walker import Expression
from mlirjit._frontend.program.program import Request
from mlirjit._jit.dispatch import Compiling
from mlirjit._native.dispatch import MAX_VALUES
from mlirjit._native.function import Function


def signature_for(names: Sequence[str], outputs: int = 0) -> inspect.Signature:
    """SymPy's symbols may have names that no parameter can."""
    own = [*names, *(f"out_{i}" for i in range(outputs))]
    if len(set(own)) < len(own) or not all(n.isidentifier() and not iskeyword(n) for n in own):
        own = [f"argument_{i}" for i in range(len(own))]
    return inspect.Signature(
        [inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD) for name in own]
    )


class Compiled(Compiling):
    def __init__(self, expression: Expression, options: Options, outputs: int = 0) -> None:
        self.__name__ = "formula"
        signature = signature_for(expression.names, outputs)
        # A formula may have more variables than the dispatcher can tell apart by itself.
        self._is_large = len(signature.parameters) > MAX_VALUES
        self._set_up(
            expression, None, inspect.Signature() if self._is_large else signature, options
        )
        self._signature = signature
        self._by_kinds: dict[str, Function] = {}

    @property
    def run(self) -> Callable[..., Any]:
        return (lambda *values: self.for_values(values)(*values)) if self._is_large else self

    def for_values(self, values: Sequence[Any]) -> Function:
        """The Function for values of these types and layouts. Its axes of size one stay so."""
        likely = self._kinds(values)
        kinds = {
            name: kind._replace(sizes=tuple(size if size == 1 else None for size in kind.sizes))
            if hasattr(kind, "sizes")
            else kind
            for name, kind in likely.items()
        }
        # As text, since a dtype equals the Python type that it stands for.
        if (key := repr(likely)) not in self._by_kinds:
            request = Request(
                kinds, self._signature, is_dispatched=False, may_overlap=True, likely=likely
            )
            self._by_kinds[key] = self._compile(request)[0]
        return self._by_kinds[key]
