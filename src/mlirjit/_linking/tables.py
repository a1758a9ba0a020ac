"""Symbol tables: the user's, and the default one."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator, Mapping, MutableMapping

from mlirjit._base.typing import TYPE_CHECKING
from mlirjit._linking import c_library
from mlirjit._linking.symbol import Symbol
from mlirjit._native import engine, host

if TYPE_CHECKING:
    from typing import Any


@functools.cache
def runtime_symbols() -> dict[str, Symbol]:
    """The standard runtime. A symbol with no signature is for the compiler's own use."""
    rows = host.runtime_symbols() + engine.support_symbols()
    return {name: Symbol(address, signature) for name, address, signature in rows}


class _DefaultSymbols(Mapping[str, Symbol]):
    """The standard runtime, and the functions of libc and libm. It cannot be changed."""

    def __getitem__(self, name: str) -> Symbol:
        if (symbol := runtime_symbols().get(name)) and symbol.signature:
            return symbol
        return Symbol(host.find_in_c_library(name), c_library.signatures()[name])

    def __iter__(self) -> Iterator[str]:
        offered = [name for name, symbol in runtime_symbols().items() if symbol.signature]
        return iter(dict.fromkeys([*offered, *c_library.signatures()]))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __repr__(self) -> str:
        return f"<mlirjit.default_symbols: {len(self)} names>"


default_symbols: Mapping[str, Symbol] = _DefaultSymbols()


class SymbolTable(MutableMapping[str, "Any"]):
    """Names for a program's external functions and globals.

    A value is an address, a ctypes or cffi function, a PyCapsule, a `scipy.LowLevelCallable`, a
    Numba cfunc, a Function, any Python callable, or an array for a global. What is not here is
    looked up in `parent`, which is never changed.
    """

    __module__ = "mlirjit"

    def __init__(
        self,
        symbols: Mapping[str, Any] | Iterable[tuple[str, Any]] = (),
        *,
        parent: Mapping[str, Any] | None = None,
    ) -> None:
        self._own: dict[str, Any] = {}
        self._parent = {} if parent is None else parent
        self.update(symbols)

    def __getitem__(self, name: str) -> Any:
        return self._own[name] if name in self._own else self._parent[name]

    def __setitem__(self, name: str, value: Any) -> None:
        from mlirjit._linking.foreign import check_value

        if not isinstance(name, str):
            raise TypeError(f"name: expected a str, got {type(name).__name__}")
        check_value(name, value)
        self._own[name] = value

    def __delitem__(self, name: str) -> None:
        del self._own[name]

    def clear(self) -> None:
        """Remove this table's own entries."""
        self._own.clear()

    def __iter__(self) -> Iterator[str]:
        return iter(dict.fromkeys([*self._own, *self._parent]))

    def __len__(self) -> int:
        return len(self._own.keys() | self._parent.keys())

    def __repr__(self) -> str:
        parent = f", parent={self._parent!r}" if self._parent else ""
        return f"SymbolTable({self._own!r}{parent})"
