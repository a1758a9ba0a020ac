"""Numba's names and typing, on this compiler. Numba itself is not needed."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, TypeVar

from mlirjit._errors import CompileError
from mlirjit._modules.threads import get_num_threads as _get_num_threads
from mlirjit._modules.threads import set_num_threads
from mlirjit._values.numba_types import NAMES as _NAMES
from mlirjit._values.numba_types import from_dtype, typeof
from mlirjit.numba import _unsupported, experimental, extending, typed, types
from mlirjit.numba._dispatch import jit, njit, stencil
from mlirjit.numba._internals import config, core, cpython, cuda, errors, np  # noqa: F401
from mlirjit.numba._ufuncs import guvectorize, vectorize

# The release whose interface this follows.
__version__ = "0.62.0"
version_info = (0, 62, 0)
TypingError = CompileError
objmode = _unsupported.Unsupported("objmode", "it would run Python in the middle of compiled code")
cfunc = _unsupported.unsupported_decorator(
    "cfunc", "mlirjit has none; for a C callback, use mlirjit.jit(f).specialize(*arguments).ctypes"
)
_T = TypeVar("_T")

globals().update({name: value for name, value in _NAMES.items() if name.islower()})
__all__ = [
    "TypingError",
    "config",
    "core",
    "cuda",
    "errors",
    "experimental",
    "extending",
    "from_dtype",
    "get_num_threads",
    "guvectorize",
    "jit",
    "literal_unroll",
    "literally",
    "njit",
    "objmode",
    "prange",
    "set_num_threads",
    "stencil",
    "typed",
    "typeof",
    "types",
    "vectorize",
]
__all__ += [name for name in _NAMES if name.islower() and name != "bool"]


def prange(*bounds: int) -> range:
    """`range`, which uses threads in a function that has `parallel=True`."""
    return range(*bounds)


def literal_unroll(items: Iterable[_T]) -> Iterable[_T]:
    """A loop over a tuple is compiled for each of its items anyway."""
    return items


def literally(value: _T) -> _T:
    return value


def get_num_threads() -> int:
    """How many threads a call may use."""
    return _get_num_threads()


def threading_layer() -> str:
    return "mlirjit"


def __getattr__(name: str) -> Any:
    if name.startswith("Numba"):
        return getattr(errors, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
