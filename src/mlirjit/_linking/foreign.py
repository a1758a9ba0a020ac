"""Recognising the kinds of native function that a symbol table may hold."""

from __future__ import annotations

import ctypes
import re
import sys
from typing import Any, NamedTuple

from mlirjit._linking.c_abi import OPAQUE, layout_of
from mlirjit._linking.llvm_types import UNKNOWN, FunctionType, from_c, parse_c, parse_llvm
from mlirjit._linking.symbol import Symbol
from mlirjit._values.dlpack import open_capsule

_CTYPES_CODES = {
    "f": "float",
    "d": "double",
    "g": "x86_fp80",
    "?": "i1",
    "B": "u8",
    "H": "u16",
    **dict.fromkeys(["F", "Zf"], "{ float, float }"),
    **dict.fromkeys(["D", "Zd"], "{ double, double }"),
    **dict.fromkeys("PzZO", "ptr"),
}


class Native(NamedTuple):
    address: int
    type: FunctionType | None = None
    # The value of a last parameter that a declaration may leave out.
    optional_last: int | None = None
    needs_gil: bool = False
    # The type of its result, if that is all that is known.
    result: str = UNKNOWN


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
        return Native(address, _cffi_function_type(backend, backend.typeof(value)))
    return None


def check_value(name: str, value: object) -> None:
    from mlirjit._values.arrays import as_array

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
    needs_gil = re.search(r"\bPy\w*Object\b", signature) is not None
    if signature.endswith("__pyx_skip_dispatch)"):
        return Native(address, parse_c(signature), 0, needs_gil)
    last = user_data if signature.endswith("void *)") else None
    return Native(address, parse_c(signature), last, needs_gil)


def _from_ctypes(function: Any) -> Native:
    address = ctypes.cast(function, ctypes.c_void_p).value or 0
    needs_gil = bool(function._flags_ & ctypes._FUNCFLAG_PYTHONAPI)  # type: ignore[attr-defined]
    result = _llvm_type(function.restype)
    if function.argtypes is None:
        # An int is what ctypes assumes until it is told.
        known = UNKNOWN if function.restype in (ctypes.c_int, None) else result
        return Native(address, needs_gil=needs_gil, result=known)
    parameters = tuple(map(_llvm_type, function.argtypes))
    return Native(address, FunctionType(result, parameters), needs_gil=needs_gil)


def _llvm_type(kind: Any) -> str:
    if kind is None:
        return "void"
    if isinstance(kind, type) and issubclass(kind, ctypes.Structure | ctypes.Union):
        fields = [f for base in reversed(kind.__mro__) for f in vars(base).get("_fields_", ())]
        members = [(getattr(kind, f[0]).offset, _member_type(f[1])) for f in fields if len(f) == 2]
        return _struct(members, ctypes.sizeof(kind)) if len(members) == len(fields) else OPAQUE
    code = getattr(kind, "_type_", None)
    if isinstance(code, str):
        return _CTYPES_CODES.get(code) or f"i{8 * ctypes.sizeof(kind)}"
    return "ptr" if code or hasattr(kind, "_argtypes_") else UNKNOWN


def _member_type(kind: Any) -> str:
    if issubclass(kind, ctypes.Array):
        return f"[{kind._length_} x {_member_type(kind._type_)}]"
    return _llvm_type(kind)


def _cffi_function_type(backend: Any, kind: Any) -> FunctionType | None:
    if kind.kind != "function":
        return None
    parameters = tuple(_cffi_type(backend, argument) for argument in kind.args)
    return FunctionType(_cffi_type(backend, kind.result), parameters, kind.ellipsis)


def _cffi_type(backend: Any, kind: Any) -> str:
    if kind.kind == "array":
        return f"[{kind.length or 0} x {_cffi_type(backend, kind.item)}]"
    if kind.kind == "enum":
        return f"i{8 * backend.sizeof(kind)}"
    if kind.kind not in ("struct", "union"):
        return from_c(kind.cname)
    if not kind.fields or any(field.bitsize >= 0 for _, field in kind.fields):
        return OPAQUE
    members = [(field.offset, _cffi_type(backend, field.type)) for _, field in kind.fields]
    return _struct(members, backend.sizeof(kind))


def _struct(members: list[tuple[int, str]], size: int) -> str:
    """From each member's offset and type. It is opaque if it is packed, or a union."""
    whole = f"{{ {', '.join(type_ for _, type_ in members)} }}"
    try:
        found = [(at + inner, t) for at, type_ in members for inner, t in layout_of(type_).members]
        layout = layout_of(whole)
    except ValueError:
        return OPAQUE
    return whole if (layout.size, layout.members) == (size, found) else OPAQUE
