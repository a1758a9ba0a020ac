"""Pickling Modules and Functions.

Saved pickles name the `restore_` functions here and pass them their arguments in order, so those
must stay as they are.
"""

from __future__ import annotations

import functools
import importlib
import operator
import os
import pickle
import sys
import weakref
from collections.abc import Mapping
from typing import Any

from mlirjit._library import Library
from mlirjit._linking.references import CannotPickle, by_reference, find_in_file
from mlirjit._linking.resolve import Linker
from mlirjit._linking.tables import Symbol, default_symbols
from mlirjit._module import Module, module_of
from mlirjit._native.function import Function
from mlirjit._saving.build import load_library
from mlirjit._saving.container import checksum_of, sha256
from mlirjit._saving.executable import Executable, assemble, make_variant
from mlirjit._signature import ValueSpec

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
    state = {name: _contents(array) for name, array in _mutable_globals(library).items()}
    # Two such Modules may be alike now, and still must not become one.
    is_distinct = library.interface["has_state"] or bool(symbols)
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
        for name, array in _mutable_globals(library).items():
            if name in state and (state[name] or array.any()):
                array[:] = memoryview(state[name]) or 0
        # Another thread may have got here first. A lock would not survive a fork.
        library = _restored.setdefault(key, library)
    _keep_alive(library)
    return module_of(library)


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
    options = variant._options._replace(triple="", cpu="")
    library.executable = assemble([*variants, make_variant("portable", variant._source, options)])
    return library.executable


def _mutable_globals(library: Library) -> dict[str, Any]:
    """Their bytes, in place. An address would mean nothing in another process."""
    specs = [(item, ValueSpec(item, "")) for item in library.interface["globals"]]
    return {
        item["name"]: library.view_global(item["symbol"], spec).reshape(-1).view("u1")
        for item, spec in specs
        if spec.written and spec.is_supported and not item["external"] and "ptr" not in spec.text
    }


def _contents(array: Any) -> bytes:
    """Nothing stands for zeros."""
    return array.tobytes() if array.any() else b""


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
