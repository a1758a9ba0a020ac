"""Native functions that use Python's C API, and so must be called with the GIL."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from typing import Any

from mlirjit._linking.imports import Import, Mismatch
from mlirjit._linking.llvm_types import parse_llvm
from mlirjit._values.signature import FunctionSpec

# By LLVM's name: the type for ctypes, and the element as MLIR names it.
_TYPES: dict[str, tuple[Any, str]] = {
    "i1": (ctypes.c_bool, "i1"),
    "float": (ctypes.c_float, "f32"),
    "double": (ctypes.c_double, "f64"),
    "ptr": (ctypes.c_void_p, ""),
    **{f"i{bits}": (getattr(ctypes, f"c_int{bits}"), f"i{bits}") for bits in (8, 16, 32, 64)},
}


def _describe(type_: str) -> dict[str, str]:
    element = _TYPES[type_][1]
    return {"text": type_, "kind": "scalar" if element else "pointer", "element": element}


def with_gil(
    needed: Import, address: int, extra: list[int]
) -> tuple[Callable[..., Any], FunctionSpec]:
    """A Python callable for it, and its declaration as lowered, where a memref is its fields."""
    declared = parse_llvm(needed.type)
    results = [declared.result] * (declared.result != "void")
    if declared.is_variadic or not _TYPES.keys() >= {*results, *declared.parameters}:
        raise Mismatch(
            f"needs the GIL, so it can take and return only C's scalars, not as {needed.type} does"
        )
    function = ctypes.PYFUNCTYPE(
        _TYPES[declared.result][0] if results else None,
        *(_TYPES[type_][0] for type_ in (*declared.parameters, *["i64"] * len(extra))),
    )(address)
    description = {
        "name": needed.name,
        "text": needed.type,
        "arguments": list(map(_describe, declared.parameters)),
        "results": list(map(_describe, results)),
        "obstacle": "",
    }
    return lambda *arguments: function(*arguments, *extra), FunctionSpec(description)
