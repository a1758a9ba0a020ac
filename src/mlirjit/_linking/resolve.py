"""Where each of an object file's imports is looked for, and in what order."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping

from mlirjit._base.typing import TYPE_CHECKING
from mlirjit._compiler.driver import Program
from mlirjit._errors import LinkError
from mlirjit._linking import openmp
from mlirjit._linking.imports import C_INTERFACE_PREFIX, Import, Mismatch, list_imports
from mlirjit._linking.tables import default_symbols, runtime_symbols
from mlirjit._native import engine, host

if TYPE_CHECKING:
    from typing import Any

    from mlirjit._linking.binding import Binder
    from mlirjit._linking.shared import SharedLibrary

PathLike = str | os.PathLike[str]

_BUILT_IN = ("runner_utils", "c_runner_utils", "async_runtime", "float16_utils", "apfloat_wrappers")


def is_built_in(path: str) -> bool:
    """Whether this is one of upstream's runner libraries, whose functions our runtime has."""
    return os.path.basename(path).partition(".")[0].removeprefix("libmlir_") in _BUILT_IN


class Linker:
    """Finds addresses for a program, and holds what those need: values, adapters and libraries."""

    def __init__(
        self,
        symbols: Mapping[str, Any] | None = None,
        shared_libs: Iterable[PathLike] | None = None,
    ) -> None:
        if not isinstance(symbols, Mapping | None):
            raise TypeError(f"symbols: expected a mapping, got {type(symbols).__name__}")
        self._symbols = {} if symbols is None else symbols
        one_path = isinstance(shared_libs, str | os.PathLike)
        paths: Any = [shared_libs] if one_path else shared_libs or ()
        self.paths = [os.path.abspath(os.fsdecode(path)) for path in paths]
        # Those of the user's symbols that the program needs.
        self.used: dict[str, Any] = {}
        self.from_libraries: dict[str, int] = {}
        # Those that the user bound when the program was built, which no default may stand in for.
        self.required: frozenset[str] = frozenset()
        # For private globals that have no value, and that the user has not bound.
        self.storage: dict[str, Any] = {}
        self._lends_constants = False
        self._binder: Binder | None = None
        self.libraries: list[SharedLibrary] = []

    def resolve(self, program: Program) -> dict[str, int]:
        self._load_libraries()
        self._lends_constants = program.interface["lends_constants"]
        addresses, missing, mismatches = {}, [], []
        optional = {s["symbol"]: s["bytes"] for s in program.interface["state"] if s["optional"]}
        weights = {f"mlirjit_weight_{i}": x for i, x in enumerate(program.source.weights)}
        for needed in list_imports(program):
            if needed.symbol in weights:
                addresses[needed.symbol] = engine.address_of(weights[needed.symbol])
                continue
            try:
                is_bound = needed.name in self._symbols or needed.name in self.required
                if needed.symbol in optional and not is_bound:
                    address: int | None = self._allocate(needed.symbol, optional[needed.symbol])
                else:
                    address = self._find(needed)
            except Mismatch as mismatch:
                mismatches.append(f"@{needed.plain_name} {mismatch}")
                continue
            if address == 0 and not needed.is_weak:
                missing.append(needed)
            addresses[needed.symbol] = address or 0
        mismatches += [
            f"@{name} is differentiated as libm's {name}, but is bound to something else; give it "
            "a rule: mlirjit.custom_derivative for mlirjit.grad, or mlirjit.derivative in MLIR"
            for name in program.interface.get("differentiated_libm", ())
            if not self._means_libm(name)
        ]
        if missing or mismatches:
            raise LinkError("\n".join(self._describe_missing(missing) + mismatches))
        # Later changes to the table are none of this module's business.
        self._symbols = {}
        return addresses | (self._binder.finish() if self._binder else {})

    @property
    def bound(self) -> dict[str, Any]:
        """What the user's table and libraries have given."""
        return self.from_libraries | self.used

    def is_read_only(self, address: int) -> bool:
        return self._binder is not None and address in self._binder.read_only

    def release(self, unload: bool) -> None:
        while self.libraries:
            self.libraries.pop().release(unload)

    def in_libraries(self, name: str) -> int:
        return next(filter(None, (library.find(name) for library in self.libraries)), 0)

    def _means_libm(self, name: str) -> bool:
        import ctypes

        libm = host.find_in_c_library(name)
        if name not in self._symbols:
            return self.in_libraries(name) in (0, libm) and name not in self.required
        value = self._symbols[name]
        if isinstance(value, ctypes.c_void_p | ctypes._CFuncPtr):  # type: ignore[attr-defined]
            value = ctypes.cast(value, ctypes.c_void_p).value
        address = getattr(value, "address", value)
        return isinstance(address, int) and address == libm

    def _allocate(self, symbol: str, size: int) -> int:
        import ctypes
        import mmap

        self.storage[symbol] = memory = mmap.mmap(-1, max(size, 1), mmap.MAP_PRIVATE)
        return ctypes.addressof(ctypes.c_char.from_buffer(memory))

    def _load_libraries(self) -> None:
        for path in self.paths:
            if is_built_in(path):
                continue
            from mlirjit._linking.shared import acquire

            try:
                self.libraries.append(acquire(path, self.libraries))
            except OSError as error:
                raise LinkError(f"cannot load a shared library: {error}") from None

    def _find(self, needed: Import) -> int | None:
        """An address, or 0 if there is none, or None if the Binder will give it."""
        if needed.name.startswith("mlirjit.routine."):
            from mlirjit._linking.routines import find_routine

            return find_routine(needed.name)
        if not needed.is_declared and (address := find_for_compiler(needed.name)):
            return address
        if needed.name.startswith("mlirjit.print."):
            from mlirjit._base.templates import printer

            self._bind(needed, printer(needed.name))
            return None
        for name in dict.fromkeys(
            [needed.name, needed.plain_name if needed.uses_c_interface else ""]
        ):
            if name and name in self._symbols:
                self.used[name] = self._symbols[name]
                self._bind(needed, self.used[name])
                return None
        if openmp.is_openmp(needed.name):
            return openmp.find(needed.name, self.in_libraries, not needed.is_declared)
        for name in needed.native_names:
            if address := self.in_libraries(name):
                needed.check_for_c()
                self.from_libraries[needed.name] = address
                return address
        if self.required & {needed.name, needed.plain_name}:
            return 0
        for name in needed.native_names:
            if name in default_symbols:
                self._bind(needed, default_symbols[name])
                return None
        # C reserves such names for its own library, so none of them is the user's by accident.
        is_reserved = needed.name.startswith(("__", "_setjmp"))
        if address := find_for_compiler(needed.name) if is_reserved else 0:
            needed.check_for_c()
        return address

    def _bind(self, needed: Import, value: object) -> None:
        from mlirjit._base.transforms import WithRule
        from mlirjit._linking.binding import Binder

        self._binder = self._binder or Binder(self._lends_constants)
        self._binder.bind(needed, value._function if isinstance(value, WithRule) else value)

    def _describe_missing(self, missing: list[Import]) -> list[str]:
        import difflib

        exports = [name for library in self.libraries for name in library.exports]
        known = [
            name for name in (*self._symbols, *exports, *default_symbols) if isinstance(name, str)
        ]
        lines = []
        for needed in sorted(missing):
            line = (
                f"undefined symbol @{needed.plain_name if needed.uses_c_interface else needed.name}"
            )
            other = (
                needed.plain_name if needed.uses_c_interface else C_INTERFACE_PREFIX + needed.name
            )
            if self.required & {needed.name, needed.plain_name}:
                line += "; it was built with a value of the user's own, so give that again"
            elif needed.name.startswith("mlirjit_weight_"):
                line += "; it is a weight, which stays with the Module that this text came from"
            elif self.in_libraries(other) or other in known:
                change = "without" if needed.uses_c_interface else "with"
                line += f"; there is {other}, so declare it {change} llvm.emit_c_interface"
            elif len(missing) <= 100 and (
                near := difflib.get_close_matches(needed.plain_name, known)
            ):
                line += f"; did you mean {' or '.join(near)}?"
            lines.append(line)
        return lines


def find_for_compiler(name: str) -> int:
    """What lowering and LLVM call by themselves. The user's table never replaces these."""
    if name in ("_Unwind_Resume", "__gcc_personality_v0"):
        return host.find_in_library(host.open_library("libgcc_s.so.1", False), name)
    symbol = runtime_symbols().get(name)
    return symbol.address if symbol else host.find_in_c_library(name)
