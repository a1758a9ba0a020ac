"""What a derivative is of, and how it is taken. The frontend compiles calls of these."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from mlirjit._base.reducers import REDUCERS

F = TypeVar("F", bound=Callable[..., Any])

# `grad` and its kin. Compiled code may call them, and the frontend knows them by this set.
TRANSFORMS: set[Callable[..., Any]] = set()


def public_transform(function: F) -> F:
    TRANSFORMS.add(function)
    return function


@dataclass(frozen=True)
class Transform:
    # grad, value_and_grad, jacobian, hessian, jvp or pullback.
    kind: str
    function: Any
    argnums: int | tuple[int, ...] = 0
    has_aux: bool = False
    checkpoint: bool = False

    def _replace(self, **changes: Any) -> Transform:
        return replace(self, **changes)


class Compilable:
    """A callable of a higher layer, such as a Formula, that the frontend has a model of."""

    __name__: str
    _options: Any
    # How a derivative of it takes its arguments.
    _positional_signature: inspect.Signature


class WithRule:
    """What `custom_derivative` makes. Calling it calls the function."""

    def __init__(self, function: Any, rule: Any) -> None:
        self._function, self._rule = function, rule
        functools.update_wrapper(self, function, updated=())

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        return self._function(*arguments, **keywords)

    def __reduce__(self) -> tuple[Any, ...]:
        return REDUCERS["reduce_with_rule"](self)  # type: ignore[no-any-return]

    def __repr__(self) -> str:
        return f"<mlirjit.custom_derivative of {self._function!r}>"
