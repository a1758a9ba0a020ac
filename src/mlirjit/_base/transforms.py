"""What a derivative is of, and how it is taken. The frontend compiles calls of these."""

from __future__ import annotations

import functools
import inspect
import operator
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any, TypeVar

from mlirjit._base.reducers import REDUCERS

F = TypeVar("F", bound=Callable[..., Any])

# `grad` and its kin. Compiled code may call them, and the frontend knows them by this set.
TRANSFORMS: set[Callable[..., Any]] = set()


def public_transform(function: F) -> F:
    TRANSFORMS.add(function)
    return function


@dataclass(frozen=True)
class _Named:
    items: tuple[tuple[Any, Any], ...]


def frozen(axes: Any) -> Any:
    """`in_axes` or `out_axes` in a form that can be hashed."""
    if is_dataclass(axes) and not isinstance(axes, _Named):
        axes = {field.name: getattr(axes, field.name) for field in fields(axes)}
    if isinstance(axes, dict):
        return _Named(tuple((key, frozen(item)) for key, item in axes.items()))
    if isinstance(axes, tuple | list):
        return tuple(map(frozen, axes))
    return axes if isinstance(axes, _Named | None) else operator.index(axes)


def thawed(axes: Any) -> Any:
    if isinstance(axes, _Named):
        return {key: thawed(item) for key, item in axes.items}
    return tuple(map(thawed, axes)) if isinstance(axes, tuple) else axes


@dataclass(frozen=True, eq=False)
class Seeds:
    """The directions of a sparse Jacobian, as the rows of an array."""

    rows: Any


@dataclass(frozen=True)
class Transform:
    # The name of the public function, but that `vjp` is a "pullback" or a "tape".
    kind: str
    function: Any
    argnums: int | tuple[int, ...] = 0
    has_aux: bool = False
    checkpoint: bool = False
    holomorphic: bool = False
    in_axes: Any = 0
    out_axes: Any = 0
    axis_size: int | None = None
    seeds: Seeds | None = None

    @property
    def takes_primals(self) -> bool:
        """Whether the function's arguments come as one tuple, with something else after it."""
        return self.kind in ("jvp", "pullback", "tape")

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

    def __init__(self, function: Any, rule: Any, is_vjp: bool = False) -> None:
        self._function, self._rule, self._is_vjp = function, rule, is_vjp
        functools.update_wrapper(self, function, updated=())

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        return self._function(*arguments, **keywords)

    def __reduce__(self) -> tuple[Any, ...]:
        return REDUCERS["reduce_with_rule"](self)  # type: ignore[no-any-return]

    def __repr__(self) -> str:
        return f"<mlirjit.custom_derivative of {self._function!r}>"
