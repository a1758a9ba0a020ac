"""Binding one declaration to one value of a symbol table."""

from __future__ import annotations

import re
from typing import Any

from mlirjit._linking.adapters import Adapters, Convention
from mlirjit._linking.foreign import Native, as_native, check_value
from mlirjit._linking.llvm_types import parse_llvm
from mlirjit._linking.resolve import Import, Mismatch
from mlirjit._linking.tables import Symbol
from mlirjit._native import callback
from mlirjit._native.function import Function
from mlirjit._signature import FunctionSpec, ValueSpec


class Binder:
    """Gives an address for each value, and keeps alive all that those addresses need."""

    def __init__(self, lends_constants: bool) -> None:
        self._lends_constants = lends_constants
        self._adapters = Adapters()
        self._adapted: dict[str, str] = {}
        self._addresses: dict[str, int] = {}
        self._owners: list[object] = []
        self.read_only: set[int] = set()

    def bind(self, needed: Import, value: Any) -> None:
        check_value(needed.name, value)
        self._owners.append(value)
        if native := as_native(value):
            if isinstance(value, Symbol):
                _check_memref_utility(needed)
            self._bind_native(needed, native)
        elif not needed.type:
            self._bind_array(needed, value)
        elif isinstance(value, Function):
            self._bind_function(needed, value)
        elif callable(value):
            self._bind_callable(needed, value)
        else:
            raise Mismatch(f"is declared as a function, but given {type(value).__name__}")

    def finish(self) -> dict[str, int]:
        if self._adapted:
            library = self._adapters.load()
            self._owners.append(library)
            self._addresses |= {symbol: library.address(a) for symbol, a in self._adapted.items()}
        return self._addresses

    def _bind_native(self, needed: Import, native: Native) -> None:
        self._addresses[needed.symbol] = native.address
        if native.type is None:
            return
        if not needed.type:
            raise Mismatch(f"is declared as a global, but given a function of type {native.type}")
        declared, actual = parse_llvm(needed.type), native.type
        extra = []
        if native.optional_last is not None and len(declared.parameters) < len(actual.parameters):
            extra = [native.optional_last]
        if not actual._replace(parameters=actual.parameters[: -1 if extra else None]).accepts(
            declared
        ):
            raise Mismatch(f"is declared as {needed.describe()}, but is {actual}")
        if extra or (actual.is_variadic and not declared.is_variadic):
            adapter = self._adapters.forward(declared, actual, native.address, extra)
            self._adapted[needed.symbol] = adapter

    def _bind_array(self, needed: Import, value: object) -> None:
        if needed.storage is None or not needed.storage.is_supported:
            raise Mismatch("is a global that no array can stand for; give its address")
        try:
            array = needed.storage.convert(value)
        except (TypeError, ValueError) as error:
            raise Mismatch(str(error).partition(": ")[2]) from None
        self._owners.append(array)
        self._addresses[needed.symbol] = array.ctypes.data
        if not array.flags.writeable:
            self.read_only.add(array.ctypes.data)

    def _bind_function(self, needed: Import, function: Function) -> None:
        declared, actual = _declaration(needed), function._spec
        if actual.obstacle:
            raise Mismatch(f"is given a function that cannot be called: {actual.obstacle}")
        if _types(declared) != _types(actual):
            raise Mismatch(f"is declared as {declared.text}, but is {actual.text}")
        # A call through Python copies a tensor result, which may be a constant that the caller
        # would write to; and it refuses a constant for an argument that is written.
        if any(result.kind == "tensor" for result in actual.results) or (
            self._lends_constants and any(argument.written for argument in actual.arguments)
        ):
            self._bind_callable(needed, function)
        else:
            self._adapt(needed, callback.CALL_ENTRY, function._entry)

    def _bind_callable(self, needed: Import, function: Any) -> None:
        target = callback.Callback(function, _declaration(needed))
        self._owners.append(target)
        self._adapt(needed, callback.CALL_PYTHON, id(target))

    def _adapt(self, needed: Import, handler: int, context: int) -> None:
        convention = Convention(_declaration(needed), needed.uses_c_interface)
        if convention.function_type != parse_llvm(needed.type):
            raise Mismatch(f"is lowered to {needed.type}, which only a native function can take")
        self._adapted[needed.symbol] = self._adapters.through_slots(convention, handler, context)


def _declaration(needed: Import) -> FunctionSpec:
    if needed.spec is None or needed.spec.obstacle:
        raise Mismatch(f"is declared as {needed.describe()}, which only a native function can take")
    return needed.spec


def _types(spec: FunctionSpec) -> list[list[object]]:
    def key(value: ValueSpec) -> object:
        element = value.kind != "pointer" and value.element
        return (value.kind, element, value.shape, value.strides, value.offset)

    return [list(map(key, spec.arguments)), list(map(key, spec.results))]


def _check_memref_utility(needed: Import) -> None:
    """To LLVM every descriptor is a pointer, but these functions' names say what they take."""
    match = re.fullmatch(
        r"(?:printMemref|verifyMemRef)(?:(\d)d)?(BF|[IFC])(\d+)", needed.plain_name
    )
    if not match or needed.spec is None:
        return
    rank, kind, bits = match[1] and int(match[1]), match[2], int(match[3])
    dtype = {"I": "int", "F": "float", "BF": "bfloat", "C": "complex"}[kind]
    dtype += str(2 * bits if kind == "C" else bits)
    for argument in needed.spec.arguments:
        has_rank = None if argument.shape is None else len(argument.shape)
        has_dtype = argument.element.dtype.replace("uint", "int").replace("bool", "int8")
        if argument.is_array and (has_rank, has_dtype) != (rank, dtype):
            wanted = "an unranked memref" if rank is None else f"a memref of rank {rank}"
            raise Mismatch(f"is declared with {argument.text}, but takes {wanted} of {dtype}")
