"""`overload`: a Python body for a function whose own code cannot be compiled."""

from __future__ import annotations

from types import FunctionType

from mlirjit._base.typing import TYPE_CHECKING

if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, TypeVar

    F = TypeVar("F", bound=Callable[..., Any])

# Bodies, by the address of the function that they stand for, since not every callable has a hash.
OVERLOADS: dict[int, Any] = {}
# Compiled code is guarded on this, since a new overload may change what it should do.
CHANGES = {"count": 0}
# Likewise, from `mlirjit.numba`: the function, and then what gives its bodies by types.
TYPED_OVERLOADS: dict[int, list[Any]] = {}
# Likewise: a ufunc, its function of numbers, and its signatures.
UFUNCS: dict[int, tuple[Any, Any, Any]] = {}
# So that those addresses are not used again.
_overloaded: dict[int, object] = {}


def overload(function: Callable[..., Any], /) -> Callable[[F], F]:
    """Where compiled code calls `function`, compile the decorated function in its place.

    The body is plain Python. A branch on an array's `ndim` or `dtype` is decided while compiling,
    so one body can serve every type. Calls from Python still go to `function`.
    """
    if not callable(function):
        raise TypeError(f"function: expected a callable, got {type(function).__name__}")

    def register(body: F) -> F:
        if not isinstance(getattr(body, "py_func", body), FunctionType):
            raise TypeError(f"an overload must be a Python function, got {type(body).__name__}")
        _overloaded[id(function)], OVERLOADS[id(function)] = function, body
        CHANGES["count"] += 1
        return body

    return register
