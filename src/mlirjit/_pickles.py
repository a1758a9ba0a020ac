"""Pickling Modules and Functions.

Saved pickles name the `restore_` functions here and pass them their arguments in order, so those
must stay as they are.
"""

from __future__ import annotations

import copy
import functools
import importlib
import operator
import os
import pickle
import sys
import weakref
from collections.abc import Mapping
from typing import Any

from mlirjit._errors import CompileError
from mlirjit._library import Library
from mlirjit._linking.references import CannotPickle, by_reference, find_in_file
from mlirjit._linking.resolve import Linker
from mlirjit._linking.tables import Symbol, default_symbols
from mlirjit._module import Module, module_of
from mlirjit._native.function import Function
from mlirjit._saving.build import load_library
from mlirjit._saving.cache import is_self_contained
from mlirjit._saving.container import checksum_of, sha256
from mlirjit._saving.executable import Executable, assemble, make_variant

_restored: weakref.WeakValueDictionary[bytes, Library] = weakref.WeakValueDictionary()


@functools.lru_cache(maxsize=32)
def _keep_alive(library: Library) -> None:
    """A worker drops a task's arguments when the task ends, and the next one brings them again."""


def reduce_function(function: Function) -> tuple[Any, ...]:
    return operator.getitem, (module_of(function._library), function.__name__)


def reduce_library(library: Library | None) -> tuple[Any, ...]:
    if library is None:
        raise CannotPickle("cannot pickle a Module of mlirjit.reference")
    symbols = {name: by_reference(name, value) for name, value in library.linker.used.items()}
    content = bytes(_portable_executable(library))
    state = _saved_state(library)
    # Two such Modules may be alike now, and still must not become one.
    is_distinct = bool(state or symbols)
    key = sha256(
        checksum_of(content),
        library.identity if is_distinct else b"",
        _fingerprint([symbols, library.linker.paths, state]),
    )
    return restore_module, (key, content, symbols, library.linker.paths, state)


def restore_module(
    key: bytes,
    content: bytes,
    symbols: Mapping[str, Any],
    shared_libs: list[str],
    state: Mapping[str, bytes],
) -> Module:
    library = _restored.get(key)
    if library is None:
        library = load_library(Executable(content, "the pickle"), Linker(symbols, shared_libs))
        for name, memory in library.state().items():
            if name in state and (state[name] or _contents(memory)):
                memory[:] = state[name] or bytes(len(memory))
        # Another thread may have got here first. A lock would not survive a fork.
        library = _restored.setdefault(key, library)
    _keep_alive(library)
    return module_of(library)


def copy_library(library: Library | None, memo: dict[int, Any]) -> Module:
    """With globals of its own."""
    _, (_, *arguments) = reduce_library(library)
    return restore_module(os.urandom(32), *copy.deepcopy(arguments, memo))


def restore_global(module: Module, name: str) -> Any:
    return module.symbols[name]


def restore_default_symbol(name: str) -> Symbol:
    return default_symbols[name]


def restore_library_symbol(path: str, name: str, signature: str) -> Symbol:
    return Symbol(find_in_file(path, name), signature)


def restore_attribute(module: str, name: str) -> Any:
    return operator.attrgetter(name)(importlib.import_module(module))


def restore_capsule(module: str, name: str) -> Any:
    return importlib.import_module(module).__pyx_capi__[name]


def restore_low_level_callable(function: Any, signature: str) -> Any:
    return importlib.import_module("scipy").LowLevelCallable(function, signature=signature)


def _portable_executable(library: Library) -> Executable:
    saved, variant = library.executable, library.variant
    assert variant is not None
    # A hook is not saved, so such an executable can have no more variants than it has.
    if saved and ("portable" in saved.targets or saved._options.has_hooks):
        return saved
    variants = [saved._variant(target) for target in saved.targets] if saved else [variant]
    options = variant._options.without_target()
    try:
        variants.append(make_variant("portable", variant._source, options))
    except CompileError:
        # A file that the pipeline read may have gone since. The code that we have still serves.
        if is_self_contained(variant._source, options):
            raise
    library.executable = assemble(variants, saved._required if saved else ())
    return library.executable


def _contents(memory: memoryview) -> bytes:
    """Nothing stands for zeros, of which there may be very many."""
    pieces = (bytes(memory[i : i + (1 << 20)]) for i in range(0, len(memory), 1 << 20))
    return bytes(memory) if any(piece.count(0) != len(piece) for piece in pieces) else b""


def _saved_state(library: Library) -> dict[str, bytes]:
    state = {name: _contents(memory) for name, memory in library.state().items()}
    for item in library.interface["state"]:
        if item["addresses"] and state.get(item["name"]):
            raise CannotPickle(
                f"cannot pickle a Module whose global @{item['name']} holds an address, which "
                "means nothing in another process. Pickle mlirjit.build(module) instead"
            )
    return state


def _fingerprint(value: object) -> bytes:
    """Changes with the value, as far as the pickler at work can tell."""
    picklers = [sys.modules.get(name) for name in ("cloudpickle", "joblib.externals.cloudpickle")]
    for pickler in filter(None, [*picklers, pickle]):
        try:
            return sha256(pickler.dumps(value))
        except Exception:
            continue
    # The pickler at work may know better, or else will say what is wrong.
    return os.urandom(32)
