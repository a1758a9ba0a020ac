"""Modules that are bound to each other's Functions, as the parts of one program."""

from __future__ import annotations

import ctypes
import re
from collections import ChainMap, Counter
from collections.abc import Callable, Container, Iterable, Mapping
from typing import Any

from mlirjit._base.source import Source
from mlirjit._compiler.linking import Part, combine
from mlirjit._errors import LinkError
from mlirjit._linking.imports import C_INTERFACE_PREFIX
from mlirjit._linking.tables import default_symbols
from mlirjit._modules.library import Library
from mlirjit._native.function import Function
from mlirjit._values.signature import FunctionSpec, ValueSpec


def _global_of(libraries: Iterable[Library], value: Any) -> tuple[Library, str] | None:
    """The global that `value` is an array on. A part of one that may change is an error."""
    if not (interface := getattr(value, "__array_interface__", None)):
        return None
    for library in libraries:
        for item in library.interface["globals"]:
            spec = ValueSpec(item, "")
            if item["external"] or not spec.is_supported:
                continue
            whole = library.view_global(item["symbol"], spec)
            if whole.__array_interface__ == interface:
                return library, item["name"]
            is_inside = 0 <= interface["data"][0] - whole.ctypes.data < whole.nbytes
            writes = (FunctionSpec(each).changes_state for each in library.interface["functions"])
            if is_inside and spec.written and any(writes):
                raise ValueError(
                    f"source: a symbol is bound to a part of @{item['name']} of "
                    f"{library.source.name}, which a saved program could not share; bind all of it"
                )
    return None


def _imported_names(library: Library) -> set[str]:
    interface = library.interface
    optional = (item for item in interface["state"] if item["optional"])
    return {
        item["name"].removeprefix(C_INTERFACE_PREFIX) for item in (*interface["imports"], *optional)
    }


class CallGraph:
    """Some Libraries, and those that they call. It names each callee's symbols in the whole."""

    def __init__(self, can_join: Callable[[Library], bool]) -> None:
        self._can_join = can_join
        # By Library: its symbols' names in the whole, and what its declarations are linked to.
        self.exports: dict[Library, dict[str, str]] = {}
        self.links: dict[Library, dict[str, str]] = {}

    def add(self, library: Library) -> None:
        if library in self.exports:
            return
        self.exports[library], self.links[library] = {}, {}
        for name, value in library.linker.used.items():
            if isinstance(value, Function) and self._can_join(value._library):
                self.add(value._library)
                self.links[library][name] = self.export(value._library, value.__name__)

    def link_globals(self) -> None:
        """Otherwise a caller and its callee, which share a global, would get one each."""
        for library in self.exports:
            for name, value in library.linker.used.items():
                if found := _global_of(self.exports, value):
                    self.links[library][name] = self.export(*found)

    def separate_globals(self) -> None:
        """A global with storage of its own gets another name, if the whole has that one twice."""
        names = Counter(name for library in self.exports for name in _imported_names(library))
        names.update(name for exports in self.exports.values() for name in exports)
        for library in self.exports:
            for item in library.interface["state"]:
                if item["symbol"] in library.linker.storage and names[item["name"]] > 1:
                    self.export(library, item["name"])

    def replaced_default(self, bound: Container[str]) -> str | None:
        """A name in `bound` that one of the Libraries took from the default table."""
        for library in self.exports:
            given = library.linker.bound
            for name in _imported_names(library):
                if name in bound and name in default_symbols and name not in given:
                    return name
        return None

    def unlinked(self, library: Library) -> dict[str, Any]:
        """What it was given that is not part of the whole."""
        return {k: v for k, v in library.linker.bound.items() if k not in self.links[library]}

    def export(self, callee: Library, own: str) -> str:
        """The name in the whole of one of a callee's symbols."""
        name = f"linked.{list(self.exports).index(callee)}.callee.{own}"
        self.exports[callee][name] = own
        return name


def can_be_differentiated(library: Library) -> bool:
    """Whether a copy of its IR can go into a derivative, with the same symbols and globals."""
    interface = library.interface
    return not (library.source.is_llvm or library.options.has_hooks or interface["constructors"])


class _Address(ctypes.c_void_p):
    owner: Library


def _addresses(library: Library) -> dict[str, _Address]:
    """Of what its shared libraries gave it, and of its own mutable globals."""
    numbers = library.linker.from_libraries | {
        name: ctypes.addressof(ctypes.c_char.from_buffer(memory))
        for name, memory in library.state().items()
    }
    addresses = {name: _Address(number) for name, number in numbers.items()}
    for address in addresses.values():
        address.owner = library
    return addresses


class DifferentiatedModules(CallGraph):
    """Modules that are copied into a derivative, and go on sharing their globals with it."""

    def __init__(self) -> None:
        super().__init__(can_be_differentiated)
        self.symbols: dict[str, Any] = {}

    def add_and_bind(self, library: Library) -> list[Library]:
        """Returns those that are new."""
        known = len(self.exports)
        self.add(library)
        added = list(self.exports)[known:]
        for each in added:
            state = (s for s in each.interface["state"] if s["bytes"] and not s["optional"])
            self.exports[each] |= {item["name"]: item["name"] for item in state}
            for name, value in (self.unlinked(each) | _addresses(each)).items():
                other = self.symbols.setdefault(name, value)
                if other is not value and _place(other) != _place(value):
                    raise _clash(name)
        if default := self.replaced_default(self.symbols):
            raise _clash(default)
        return added

    def make_room_for(self, name: str, symbols: Mapping[str, Any]) -> None:
        """For a name in their caller, whose `symbols` may give it another meaning than theirs."""
        if name not in self.symbols:
            if name in symbols and self.replaced_default([name]):
                raise _clash(name)
        elif name not in symbols or _place(symbols[name]) != _place(self.symbols[name]):
            owner = getattr(self.symbols[name], "owner", None)
            if isinstance(owner, Library) and name in owner.state():
                self.exports[owner].pop(name, None)
                self.symbols[self.export(owner, name)] = self.symbols.pop(name)
            elif name in symbols or name in default_symbols:
                raise _clash(name)


def _clash(name: str) -> LinkError:
    return LinkError(f"two of the Modules that are differentiated have a @{name} each; rename one")


def _place(value: Any) -> object:
    if isinstance(value, _Address):
        return value.value
    return getattr(value, "__array_interface__", {"data": [id(value)]})["data"][0]


def with_callees(source: Source, symbols: Mapping[str, Any]) -> tuple[Source, Mapping[str, Any]]:
    """With copies of the Functions that it calls, as derivatives and sparse arguments need."""
    modules, links = DifferentiatedModules(), {}
    named = sorted(set(re.findall(r'@"?([\w.$]+)', source.content.decode(errors="replace"))))
    for name in named:
        function = symbols.get(name)
        if isinstance(function, Function) and can_be_differentiated(function._library):
            modules.add_and_bind(function._library)
            links[name] = modules.export(function._library, function.__name__)
    if not links:
        return source, symbols
    for name in named:
        if name not in links:
            modules.make_room_for(name, symbols)
    parts = [
        Part(library.source, names, modules.links[library], shares_globals=True)
        for library, names in modules.exports.items()
    ]
    whole = combine([Part(source, links=links, is_whole=True), *parts], "<sources>")
    return whole, ChainMap(modules.symbols, symbols)  # type: ignore[arg-type]
