"""Pickling Modules and Functions."""

from __future__ import annotations

import copy
import functools
import operator
import weakref
from collections.abc import Mapping
from typing import Any

from mlirjit._base.pickling import CannotPickle, restorer
from mlirjit._compiler.cache import is_self_contained
from mlirjit._compiler.container import checksum_of
from mlirjit._compiler.folders import for_saving
from mlirjit._errors import CompileError
from mlirjit._linking.resolve import Linker
from mlirjit._linking.symbol import Symbol
from mlirjit._modules.library import Library
from mlirjit._modules.module import Module, module_of
from mlirjit._native.function import Function
from mlirjit._pickles.references import by_reference
from mlirjit._saving.build import load_library
from mlirjit._saving.executable import ABI_VERSION, Executable, assemble, make_variant

# Only those with no state, so that nobody can tell that two loads gave the same one.
_shared: weakref.WeakValueDictionary[object, Library] = weakref.WeakValueDictionary()
_PICKLED_BY_NAME = ("function", "builtin_function_or_method", "ufunc", "PyCapsule", "CFunc")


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
    arguments = (content, symbols, library.linker.paths, _saved_state(library))
    return restore_module, (checksum_of(content), *arguments)


@restorer
def restore_module(
    key: bytes,
    content: bytes,
    symbols: Mapping[str, Any],
    shared_libs: list[str],
    state: Mapping[str, bytes],
) -> Module:
    # A symbol that is unpickled as a new object may have state of its own, and matches no other.
    bound = [(name, v if isinstance(v, Symbol) else id(v)) for name, v in symbols.items()]
    identity = (key, *bound, *shared_libs)
    if (library := _shared.get(identity)) is None:
        library = _load(content, symbols, shared_libs, state)
        if _has_state(library) or library.linker.used.keys() != symbols.keys():
            return module_of(library)
        # Another thread may have got here first. A lock would not survive a fork.
        library = _shared.setdefault(identity, library)
        if not all(map(_is_named, symbols.values())):
            return module_of(library)
    _keep_alive(library)
    return module_of(library)


def copy_library(library: Library | None, memo: dict[int, Any]) -> Module:
    """With globals of its own."""
    _, (_, *arguments) = reduce_library(library)
    return module_of(_load(*copy.deepcopy(arguments, memo)))


def _load(
    content: bytes, symbols: Mapping[str, Any], shared_libs: list[str], state: Mapping[str, bytes]
) -> Library:
    library = load_library(Executable(content, "the pickle"), Linker(symbols, shared_libs))
    for name, memory in library.state().items():
        if name in state and (state[name] or _contents(memory)):
            memory[:] = state[name] or bytes(len(memory))
    return library


def _has_state(library: Library) -> bool:
    interface = library.interface
    # A file that does not say whether it has thread-local variables may have some.
    return bool(interface["state"] or interface.get("thread_state", True)) or any(
        interface[key] for key in ("constructors", "destructors")
    )


def _is_named(value: object) -> bool:
    """Whether the next load is likely to give this symbol again, and not a copy."""
    return isinstance(value, Symbol) or type(value).__name__ in _PICKLED_BY_NAME


def _portable_executable(library: Library) -> Executable:
    saved: Executable | None = library.executable
    variant = library.variant
    assert variant is not None
    # An executable can gain no variant if its hook is lost, or its interface is an older one.
    if saved and (
        "portable" in saved.targets or saved._options.has_hooks or saved._abi < ABI_VERSION
    ):
        return saved
    variants = [saved._variant(target) for target in saved.targets] if saved else [variant]
    options = variant._options.without_target()
    source = variant._source if saved else for_saving(variant._source, options)
    try:
        if source != variant._source:
            # The code holds its source's name, for faults.
            variants = [make_variant(variant.target, source, options)]
        variants.append(make_variant("portable", source, options))
    except CompileError:
        # A file that the pipeline read may have gone since. The code that we have still serves.
        if is_self_contained(source, options):
            raise
    library.executable = saved = assemble(variants, saved._required if saved else ())
    return saved


def _contents(memory: memoryview) -> bytes:
    """Nothing stands for zeros, of which there may be very many."""
    pieces = (bytes(memory[i : i + (1 << 20)]) for i in range(0, len(memory), 1 << 20))
    return bytes(memory) if any(piece.count(0) != len(piece) for piece in pieces) else b""


def _saved_state(library: Library) -> dict[str, bytes]:
    with library.lock:
        state = {name: _contents(memory) for name, memory in library.state().items()}
    for item in library.interface["state"]:
        if item["addresses"] and state.get(item["name"]):
            raise CannotPickle(
                f"cannot pickle a Module whose global @{item['name']} holds an address, which "
                "means nothing in another process. Pickle mlirjit.build(module) instead"
            )
    return state
