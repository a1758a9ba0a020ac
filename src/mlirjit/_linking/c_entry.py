"""`Function.ctypes`: a Function for C to call."""

from __future__ import annotations

import ctypes
from typing import Any

from mlirjit._linking.adapters import Adapters, Convention
from mlirjit._native.callback import CALL_FUNCTION, CCallable
from mlirjit._native.function import Function
from mlirjit._values.convert import descriptor_for
from mlirjit._values.memref import MemRef
from mlirjit._values.signature import ValueSpec

_SCALARS = {"bool": ctypes.c_bool, "float32": ctypes.c_float, "float64": ctypes.c_double}


def _ctype(value: ValueSpec) -> Any:
    if value.kind != "scalar":
        return ctypes.c_void_p
    kind = _SCALARS.get(value.element.dtype) or getattr(ctypes, f"c_{value.element.dtype}", None)
    if kind is None:
        raise TypeError(f"{value.label}: ctypes has no type for {value.text}")
    return kind


def _checked(spec: ValueSpec | None, value: Any) -> Any:
    """What ctypes would misread. Its own objects, and addresses, pass as they are."""
    if spec is None:
        if isinstance(value, MemRef):
            raise TypeError("the first argument is where the result goes; pass a ctypes pointer")
    elif spec.is_array and isinstance(value, MemRef):
        return descriptor_for(spec, value)
    elif spec.kind == "scalar" and spec.element.bounds and hasattr(value, "__index__"):
        return spec.convert(value)
    return value


def make_c_entry(function: Function) -> Any:
    spec = function._spec
    if spec.obstacle:
        raise TypeError(f"{spec.name}() cannot be called: {spec.obstacle}")
    if not function._entry:
        raise TypeError(f"{spec.name}() has no C interface: it has the type {spec.text}")
    convention = Convention(spec, c_interface=True)
    specs = [*[None] * convention.returns_by_pointer, *spec.arguments]
    returns = spec.results and not convention.returns_by_pointer
    prototype: Any = ctypes.CFUNCTYPE(
        _ctype(spec.results[0]) if returns else None,
        *(_ctype(value) if value else ctypes.c_void_p for value in specs),
    )

    # Numba and SciPy know only ctypes' own types, so the checks cannot be in `argtypes`.
    class Entry(prototype):  # type: ignore[misc]
        _flags_, _argtypes_, _restype_ = (
            prototype._flags_,
            prototype._argtypes_,
            prototype._restype_,
        )

        def __call__(self, *arguments: Any) -> Any:
            if len(arguments) != len(specs):
                raise TypeError(f"{spec.name}() takes {len(specs)} arguments, got {len(arguments)}")
            return super().__call__(*map(_checked, specs, arguments))

    target, adapters = CCallable(function), Adapters()
    name = adapters.through_slots(convention, CALL_FUNCTION, target.context)
    library = adapters.load()
    entry: Any = Entry(library.address(name))
    entry._mlirjit_owners = (target, library)
    return entry
