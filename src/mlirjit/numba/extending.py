"""Giving compiled code a body for a function."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from mlirjit._base.overloads import CHANGES, TYPED_OVERLOADS
from mlirjit.numba._dispatch import CPUDispatcher
from mlirjit.numba._unsupported import inert_attribute, unsupported_decorator

F = TypeVar("F", bound=Callable[..., Any])

intrinsic = unsupported_decorator(
    "@intrinsic", "its body writes LLVM IR through Numba's own compiler"
)
__getattr__ = inert_attribute


def overload(function: Any, jit_options: Any = None, **options: Any) -> Callable[[F], F]:
    """The decorated function gets the types of a call, and returns the body for them, or None."""

    def register(typer: F) -> F:
        TYPED_OVERLOADS.setdefault(id(function), [function]).append(typer)
        CHANGES["count"] += 1
        return typer

    return register


def register_jitable(function: Any = None, /, **options: Any) -> Any:
    """It stays plain Python, and has Numba's typing where compiled code calls it."""
    if function is None:
        return register_jitable
    TYPED_OVERLOADS[id(function)] = [function, lambda *_, **__: function]
    return function


def is_jitted(function: Any) -> bool:
    return isinstance(function, CPUDispatcher)
