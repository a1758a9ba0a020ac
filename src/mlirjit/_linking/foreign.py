"""Recognising the kinds of native function that a symbol table may hold."""

from __future__ import annotations

import ctypes
import sys
from typing import Any, NamedTuple

from mlirjit._dlpack import open_capsule
from mlirjit._linking.llvm_types import UNKNOWN, FunctionType, parse_c, parse_llvm
from mlirjit._linking.tables import Symbol

_CTYPES_CODES = {"f": "float", "d": "double", "g": "x86_fp80", "?": "i1"} | dict.fromkeys(
    "PzZO", "ptr"
)


class Native(NamedTuple):
    address: int
    type: FunctionType | None = None
    # The value of a last parameter that a declaration may leave out.
    optional_last: int | None = None


def as_native(value: Any) -> Native | None:
    if isinstance(value, Symbol):
        return Native(value.address, parse_llvm(value.signature) if value.signature else None)
    if isinstance(value, ctypes.c_void_p):
        return Native(value.value or 0)
    if isinstance(value, ctypes._CFuncPtr):  # type: ignore[attr-defined]
        return _from_ctypes(value)
    if type(value).__name__ == "PyCapsule":
        return _from_capsule(value, None)
    kinds = {f"{kind.__module__.partition('.')[0]}.{kind.__name__}" for kind in type(value).__mro__}
    if kinds & {"builtins.int", "numpy.integer"} and not isinstance(value, bool):
        return Native(int(value))
    if "scipy.LowLevelCallable" in kinds:
        capsule = tuple.__getitem__(value, 0)
        return _from_capsule(capsule, _capsule_context(capsule) or 0)
    if "numba.CFunc" in kinds:
        return _from_ctypes(value.ctypes)
    if "_cffi_backend._CDataBase" in kinds:
        backend = sys.modules["_cffi_backend"]
        address = int(backend.cast(backend.new_primitive_type("uintptr_t"), value))
        return Native(address, parse_c(backend.typeof(value).cname))
    return None


def check_value(name: str, value: object) -> None:
    from mlirjit._arrays import as_array

    native = as_native(value)
    if native and not 0 < native.address < 1 << 64:
        raise ValueError(f"symbol {name!r}: {native.address} is not an address")
    if not native and not callable(value) and as_array(value) is None:
        raise TypeError(
            f"symbol {name!r}: expected an address, a function or an array, "
            f"got {type(value).__name__}"
        )


_capsule_context = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object)(
    ("PyCapsule_GetContext", ctypes.pythonapi)
)


def _from_capsule(capsule: object, user_data: int | None) -> Native:
    name, address = open_capsule(capsule)
    signature = (name or b"").decode(errors="replace")
    if signature.endswith("__pyx_skip_dispatch)"):
        return Native(address, parse_c(signature), 0)
    return Native(address, parse_c(signature), user_data if signature.endswith("void *)") else None)


def _from_ctypes(function: Any) -> Native:
    address = ctypes.cast(function, ctypes.c_void_p).value or 0
    if function.argtypes is None:
        return Native(address)
    parameters = tuple(map(_llvm_type, function.argtypes))
    return Native(address, FunctionType(_llvm_type(function.restype), parameters))


def _llvm_type(kind: Any) -> str:
    if kind is None:
        return "void"
    code = getattr(kind, "_type_", None)
    if isinstance(code, str):
        return _CTYPES_CODES.get(code) or f"i{8 * ctypes.sizeof(kind)}"
    return "ptr" if code or hasattr(kind, "_argtypes_") else UNKNOWN
