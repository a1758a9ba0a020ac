"""Symbols' values as a pickle carries them: by a name that another process can look up."""

from __future__ import annotations

import ctypes
import importlib
import operator
import os
import sys
from collections.abc import Callable
from typing import Any

from mlirjit._base.pickling import CannotPickle, restorer
from mlirjit._errors import LinkError
from mlirjit._linking.foreign import Native, as_native
from mlirjit._linking.symbol import Symbol
from mlirjit._linking.tables import default_symbols
from mlirjit._modules.library import Library
from mlirjit._modules.module import Module, module_of
from mlirjit._native import host


class _Reference:
    """Unpickles as the result of a call."""

    def __init__(self, restore: Callable[..., Any], *arguments: object) -> None:
        self._call = (restore, arguments)

    def __reduce__(self) -> tuple[Any, ...]:
        return self._call


def by_reference(name: str, value: Any) -> object:
    native = as_native(value)
    if native is None:
        return _find_global(value) or value
    if reference := _find_reference(name, value, native):
        return reference
    kind = type(value).__name__
    what = "a raw address" if isinstance(value, int | ctypes.c_void_p) else f"a {kind} with no name"
    raise CannotPickle(
        f"cannot pickle a Module whose symbol {name!r} is {what}, which means nothing in another "
        "process. Use shared_libs, a function that a library or a Python module exports by name, "
        "or a Python callable"
    )


def _find_global(value: Any) -> _Reference | None:
    """Another Module's global goes with that Module, so that the two still share it."""
    root = value
    while type(root).__name__ == "ndarray":
        root = root.base
    if root is value or not isinstance(library := getattr(root, "owner", None), Library):
        return None
    module = module_of(library)
    for name, other in module.symbols.items():
        if not hasattr(other, "__array_interface__"):
            continue
        if other.__array_interface__ == value.__array_interface__:
            return _Reference(restore_global, module, name)
        if 0 <= (offset := value.ctypes.data - other.ctypes.data) < other.nbytes:
            layout = (value.shape, value.dtype, offset, value.strides)
            return _Reference(restore_part_of_global, module, name, *layout)
    return None


def _find_reference(name: str, value: Any, native: Native) -> _Reference | None:
    kind = type(value)
    if kind.__name__ == "PyCapsule":
        for module_name, module in list(sys.modules.items()):
            for key, capsule in getattr(module, "__dict__", {}).get("__pyx_capi__", {}).items():
                if capsule is value:
                    return _Reference(restore_capsule, module_name, key)
        return None
    if kind.__name__ == "LowLevelCallable":
        wraps_capsule = type(value.function).__name__ == "PyCapsule"
        # Only a capsule can be wrapped again, to have its user data passed.
        if value.user_data is not None or not (wraps_capsule or native.optional_last is None):
            return None
        inner = _find_reference(name, value.function, native)
        if inner and wraps_capsule:
            return _Reference(restore_low_level_callable, inner, value.signature)
        return inner
    if kind.__name__ == "CFunc":
        module_name, own = value.__wrapped__.__module__, value.__wrapped__.__qualname__
        if getattr(sys.modules.get(module_name), own, None) is value:
            return _Reference(restore_attribute, module_name, own)
        return None
    if isinstance(value, Symbol):
        for key, symbol in default_symbols.items():
            if symbol == value:
                return _Reference(restore_default_symbol, key)
    elif not callable(value):
        return None
    if place := _place_in_library(native.address, [getattr(value, "__name__", name), name]):
        if native.needs_gil:
            return _Reference(restore_python_api_symbol, *place)
        return _Reference(restore_library_symbol, *place, str(native.type or ""))
    return None


class _AddressInfo(ctypes.Structure):
    _fields_ = (
        ("file", ctypes.c_char_p),
        ("base", ctypes.c_void_p),
        ("name", ctypes.c_char_p),
        ("address", ctypes.c_void_p),
    )


# What `find_in_file` has found, so that it can travel on.
_places: dict[int, tuple[str, str]] = {}


def _place_in_library(address: int, likely_names: list[str]) -> tuple[str, str] | None:
    info = _AddressInfo()
    dladdr = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(
        host.find_in_process("dladdr")
    )
    if address in _places or not dladdr(address, ctypes.byref(info)) or not info.file:
        return _places.get(address)
    path = os.path.abspath(os.fsdecode(info.file))
    # libm picks a function's code by the CPU, and that code has no name of its own.
    own = [os.fsdecode(info.name)] if info.name else []
    for name in [*likely_names, *own, *default_symbols]:
        try:
            if _look_up(path, name) == address:
                return path, name
        except OSError:
            break
    return None


def _look_up(path: str, name: str) -> int:
    return host.find_in_library(host.open_library(path, False), name)


def find_in_file(path: str, name: str) -> int:
    """Another machine may keep a system library in another folder."""
    try:
        address = _look_up(path if os.path.exists(path) else os.path.basename(path), name)
    except OSError as error:
        raise LinkError(f"cannot load {path}, for its symbol {name}: {error}") from None
    if not address:
        raise LinkError(f"{path} has no symbol {name} on this machine")
    _places[address] = (path, name)
    return address


@restorer
def restore_global(module: Module, name: str) -> Any:
    return module.symbols[name]


@restorer
def restore_part_of_global(
    module: Module,
    name: str,
    shape: tuple[int, ...],
    dtype: Any,
    offset: int,
    strides: tuple[int, ...],
) -> Any:
    whole = module.symbols[name]
    return type(whole)(shape, dtype, whole, offset, strides)


@restorer
def restore_default_symbol(name: str) -> Symbol:
    return default_symbols[name]


@restorer
def restore_library_symbol(path: str, name: str, signature: str) -> Symbol:
    return Symbol(find_in_file(path, name), signature)


@restorer
def restore_python_api_symbol(path: str, name: str) -> Any:
    return ctypes.PYFUNCTYPE(ctypes.c_int)(find_in_file(path, name))


@restorer
def restore_attribute(module: str, name: str) -> Any:
    return operator.attrgetter(name)(importlib.import_module(module))


@restorer
def restore_capsule(module: str, name: str) -> Any:
    return importlib.import_module(module).__pyx_capi__[name]


@restorer
def restore_low_level_callable(function: Any, signature: str) -> Any:
    return importlib.import_module("scipy").LowLevelCallable(function, signature=signature)
