"""Calls of functions that another tool has lowered, and given MLIR's C interface."""

from __future__ import annotations

from typing import Any

from mlirjit._native.function import Function
from mlirjit._values.signature import FunctionSpec


def with_memrefs(plain: FunctionSpec) -> FunctionSpec:
    """The signature that the compiler has recovered."""
    found = plain.description["with_descriptors"]
    takes, gives = (", ".join(v["text"] for v in found[key]) for key in ("arguments", "results"))
    return FunctionSpec(plain.description | found | {"text": f"({takes}) -> ({gives})"})


def _is_raw(value: object) -> bool:
    """Whether it is an address, or a descriptor that the caller has built."""
    from_ctypes = any(base.__module__ == "_ctypes" for base in type(value).__mro__)
    return value is None or from_ctypes or type(value).__name__ in ("int", "CArgObject")


def call_either(typed: Function, plain: Function, /, *arguments: Any, **keywords: Any) -> Any:
    """`typed` takes arrays, and `plain` the parameters as they were lowered."""
    count, specs = len(arguments) + len(keywords), typed._spec.arguments
    has_raw = any(
        spec.is_array and _is_raw(value) for spec, value in zip(specs, arguments, strict=False)
    )
    is_plain = count == len(plain._spec.arguments) and (count != len(specs) or has_raw)
    return (plain if is_plain else typed)(*arguments, **keywords)
