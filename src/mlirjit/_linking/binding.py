"""Binding one declaration to one value of a symbol table."""

from __future__ import annotations

import re
from typing import Any

from mlirjit._linking.adapters import Adapters, Convention
from mlirjit._linking.c_abi import fits, is_odd_vector, passed_otherwise
from mlirjit._linking.foreign import Native, as_native, check_value
from mlirjit._linking.imports import Import, Mismatch
from mlirjit._linking.llvm_types import FunctionType, parse_llvm
from mlirjit._linking.python_api import with_gil
from mlirjit._linking.symbol import Symbol
from mlirjit._native import callback
from mlirjit._native.function import Function
from mlirjit._values.signature import FunctionSpec, ValueSpec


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
        if not needed.type:
            if native.type:
                raise Mismatch(
                    f"is declared as a global, but given a function of type {native.type}"
                )
            return
        declared, actual = parse_llvm(needed.type), native.type
        extra = []
        if actual is None:
            needed.check_for_c()
            if not fits(declared, declared._replace(result=native.result)):
                raise Mismatch(f"is declared as {needed.describe()}, but returns {native.result}")
            actual = declared
        else:
            if native.optional_last is not None and not fits(declared, actual):
                extra = [native.optional_last]
            given = actual._replace(parameters=actual.parameters[: -1 if extra else None])
            if not fits(declared, given):
                raise Mismatch(f"is declared as {needed.describe()}, but is {actual}")
            if any(map(is_odd_vector, (declared.result, *declared.parameters))):
                needed.check_for_c()
        if native.needs_gil:
            return self._bind_with_gil(needed, native.address, extra)
        unsigned = as_declared = _unsigned_positions(needed, declared)
        if native.type:
            signs = {i: t[0] for i, t in enumerate(actual.parameters) if t[1:] in ("8", "16")}
            unsigned = (as_declared - signs.keys()) | {i for i in signs if signs[i] == "u"}
        if (
            extra
            or unsigned != as_declared
            or passed_otherwise(declared)
            or (actual.is_variadic and not declared.is_variadic)
        ):
            self._adapted[needed.symbol] = self._adapters.forward(
                declared, actual, native.address, extra, unsigned
            )

    def _bind_with_gil(self, needed: Import, address: int, extra: list[int]) -> None:
        """As a Python callable: ctypes then calls it with the GIL, and raises its exception."""
        function, spec = with_gil(needed, address, extra)
        lowered = needed._replace(name=spec.name, spec=spec)
        self._bind_callable(lowered, function)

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
        if _types(declared) != _types(actual) and (other := function._plain or function._flat):
            return self._bind_function(needed, other)
        if _types(declared) != _types(actual):
            raise Mismatch(f"is declared as {declared.text}, but is {actual.text}")
        # A call through Python copies a tensor result, which may be a constant that the caller
        # would write to; and it refuses a constant for an argument that is written.
        if (
            not function._entry
            or any(result.kind == "tensor" for result in actual.results)
            or (self._lends_constants and any(argument.written for argument in actual.arguments))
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


def address_for(spec: FunctionSpec, value: Any) -> tuple[int, object]:
    """For an argument of function type: the address to pass, and what keeps that valid."""
    lowered = str(Convention(spec, c_interface=False).function_type)
    binder = Binder(lends_constants=True)
    binder.bind(Import("", spec.name, True, False, lowered, spec), value)
    return binder.finish()[""], binder


def _declaration(needed: Import) -> FunctionSpec:
    if needed.spec is None or needed.spec.obstacle:
        raise Mismatch(f"is declared as {needed.describe()}, which only a native function can take")
    return needed.spec


def _unsigned_positions(needed: Import, declared: FunctionType) -> set[int]:
    """Of the narrow parameters, whose signs only the declaration in MLIR has."""
    narrow = [i for i, type_ in enumerate(declared.parameters) if type_ in ("i8", "i16")]
    arguments = needed.spec.arguments if needed.spec else []
    texts = [a.text for a in arguments if re.fullmatch(r"[su]?i(8|16)", a.text)]
    return {i for i, text in zip(narrow, texts, strict=False) if text.startswith("u")}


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
