"""`Function.ctypes`: a Function for C to call."""

from __future__ import annotations

import ctypes
from typing import Any

from mlirjit._linking.adapters import Adapters, Convention
from mlirjit._native.callback import CALL_FUNCTION, CCallable
from mlirjit._native.function import Function
from mlirjit._signature import ValueSpec

_SCALARS = {"bool": ctypes.c_bool, "float32": ctypes.c_float, "float64": ctypes.c_double}


def _ctype(value: ValueSpec) -> Any:
    if value.kind != "scalar":
        return ctypes.c_void_p
    kind = _SCALARS.get(value.element.dtype) or getattr(ctypes, f"c_{value.element.dtype}", None)
    if kind is None:
        raise TypeError(f"{value.label}: ctypes has no type for {value.text}")
    return kind


def make_c_entry(function: Function) -> Any:
    spec = function._spec
    if spec.obstacle:
        raise TypeError(f"{spec.name}() cannot be called: {spec.obstacle}")
    convention = Convention(spec, c_interface=True)
    parameters = [_ctype(argument) for argument in spec.arguments]
    if convention.returns_by_pointer:
        prototype = ctypes.CFUNCTYPE(None, ctypes.c_void_p, *parameters)
    else:
        prototype = ctypes.CFUNCTYPE(_ctype(spec.results[0]) if spec.results else None, *parameters)

    target, adapters = CCallable(function), Adapters()
    name = adapters.through_slots(convention, CALL_FUNCTION, target.context)
    library = adapters.load()
    entry: Any = prototype(library.address(name))
    entry._mlirjit_owners = (target, library)
    return entry
