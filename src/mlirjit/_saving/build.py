"""`build` and `load`."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping

from mlirjit._base.options import Hook, Options, options_among
from mlirjit._base.source import Source
from mlirjit._base.typing import TYPE_CHECKING
from mlirjit._compiler.folders import for_saving
from mlirjit._compiler.linking import Part, combine, read_sources
from mlirjit._compiler.registry import deserialize, find_backend
from mlirjit._compiler.variant import this_machine
from mlirjit._errors import CompileError, Error, LoadError
from mlirjit._linking.resolve import Linker, PathLike
from mlirjit._modules.library import Library
from mlirjit._modules.module import (
    Module,
    as_function,
    library_of,
    module_of,
    ready_to_compile,
    variant_of,
)
from mlirjit._native import engine
from mlirjit._native.function import Function
from mlirjit._saving.executable import Executable, assemble, make_variant, read_executable

if TYPE_CHECKING:
    from typing import Any

    from mlirjit._base.options import Trace
    from mlirjit._modules.callees import CallGraph

DEFAULT_TARGETS = ("host", "portable")
_ELF_MACHINES = {b"\x3e\0": "x86_64", b"\xb7\0": "aarch64"}


def build(
    source: object,
    *,
    targets: str | Iterable[str] = DEFAULT_TARGETS,
    opt_level: int | None = None,
    pipeline: str | None = None,
    transform_mlir: Hook | None = None,
    translate: Hook | None = None,
    transform_llvm: Hook | None = None,
    checks: bool | None = None,
    fastmath: bool | None = None,
    parallel: bool | None = None,
    debug: bool | None = None,
    cache: bool | None = None,
    check_races: bool | None = None,
    trace: Trace | None = None,
) -> Executable:
    """Compile a program for several targets, to be saved and loaded later or elsewhere.

    Args:
        source: what `compile` takes, a Module, or a mapping of names to Functions. A jitted
            function or a formula gives one with its `specialize`.
        targets: any of host, x86-64, x86-64-v2, x86-64-v3, x86-64-v4, aarch64, portable, and those
            of registered backends.

    The other options are `compile`'s, with its defaults. For a Module or Functions, each defaults
    to what those were compiled with.
    """
    chosen = {k: v for k, v in options_among(locals()).items() if v is not None}
    program, inherited, graph = _read(source)
    for library in graph.exports:
        for name, value in library.written_with.items():
            if name in chosen and bool(chosen[name]) != value:
                raise ValueError(
                    f"{name}: {library.source.name} was jitted with {name}={value}, which is "
                    "part of its program; jit it again with the other value"
                )
    required = {name for library in graph.exports for name in graph.unlinked(library)}
    return build_source(program, inherited._replace(**chosen).validated(), targets, required)


def build_source(
    source: Source,
    options: Options,
    targets: str | Iterable[str],
    required: Iterable[str] = (),
    announce: Callable[[str], object] = str,
) -> Executable:
    names = list(dict.fromkeys([targets] if isinstance(targets, str) else targets))
    if not names:
        raise ValueError("targets: expected at least one")
    for name in names:
        find_backend(name)
    source, options = ready_to_compile(source, options)
    saved = for_saving(source, options)
    try:
        variants = []
        for position, name in enumerate(names, 1):
            announce(f"compiling for {name} ({position} of {len(names)})")
            variants.append(make_variant(name, saved, options))
        return assemble(variants, required)
    except CompileError as error:
        raise error._in_file(saved.name, source.name) from error.__cause__


def _passes_of(library: Library) -> object:
    return library.options.pipeline, library.options.translate, library.options.transform_llvm


def _call_graph(libraries: Iterable[Library]) -> CallGraph:
    """With each callee that can be compiled along with them."""
    from mlirjit._modules.callees import CallGraph

    roots = list(libraries)
    graph = CallGraph(
        lambda callee: (
            not (callee.source.is_llvm or roots[0].source.is_llvm)
            and _passes_of(callee) == _passes_of(roots[0])
        )
    )
    for library in roots:
        graph.add(library)
    if len(graph.exports) > 1:
        graph.link_globals()
    return graph


def _read(source: object) -> tuple[Source, Options, CallGraph]:
    source = as_function(source)
    if isinstance(source, Function):
        source = {source.__name__: source}
    if isinstance(source, Mapping):
        graph = _graph_of({name: as_function(function) for name, function in source.items()})
        return *_combine(graph), graph
    if not isinstance(source, Module):
        return read_sources(source), Options(), _call_graph([])
    library, variant = library_of(source), variant_of(source)
    graph = _call_graph(filter(None, [library]))
    if library is None or len(graph.exports) == 1:
        return variant._source, variant._options.without_target(), graph
    graph.exports[library] |= {name: name for name in source}
    return *_combine(graph), graph


def _graph_of(functions: Mapping[str, Any]) -> CallGraph:
    for name, function in functions.items():
        if not isinstance(name, str) or not name or not isinstance(function, Function):
            raise TypeError(f"source: expected names and Functions, got {name!r}: {function!r}")
    if not functions:
        raise ValueError("source: expected at least one Function")
    graph = _call_graph(function._library for function in functions.values())
    for name, function in functions.items():
        graph.exports[function._library][name] = function.__name__
    return graph


def _combine(graph: CallGraph) -> tuple[Source, Options]:
    bound: dict[str, object] = {}
    for library in graph.exports:
        if library.source.is_llvm:
            raise ValueError("source: Functions of LLVM IR cannot be combined; give their Module")
        for name, value in graph.unlinked(library).items():
            if (other := bound.setdefault(name, value)) is not value and not _equal(other, value):
                raise ValueError(f"source: two of the Functions bind {name!r} to different values")
    if default := graph.replaced_default(bound):
        raise ValueError(
            f"source: one of the Functions binds {default!r}, and another has the default"
        )
    graph.separate_globals()
    if len(set(map(_passes_of, graph.exports))) > 1:
        raise ValueError("source: the Functions were compiled with different pipelines or hooks")
    parts = [
        Part(for_saving(library.source, library.options), names, graph.links[library])
        for library, names in graph.exports.items()
    ]
    try:
        whole = combine(parts, "<functions>")
    except CompileError as error:
        raise ValueError(error.message) from None
    options = [library.options.without_target() for library in graph.exports]
    return whole, options[0]._replace(
        opt_level=max(o.opt_level for o in options),
        checks=any(o.checks for o in options),
        fastmath=all(o.fastmath for o in options),
        parallel=all(o.parallel for o in options),
        check_races=any(o.check_races for o in options),
        debug=any(o.debug for o in options),
    )


def _equal(a: object, b: object) -> bool:
    return (isinstance(a, int) or callable(a)) and type(a) is type(b) and a == b


def load(
    executable: PathLike | Executable | bytes,
    *,
    symbols: Mapping[str, Any] | None = None,
    shared_libs: Iterable[PathLike] | None = None,
    target: str | None = None,
    cache: bool = True,
) -> Module:
    """Load the best variant that this machine can run. `Module.target` says which that is.

    Args:
        executable: an Executable, or the path or the bytes of an .mjx file.
        symbols, shared_libs: where external names resolve, as for `compile`.
        target: the variant to load instead.
        cache: whether a variant that is compiled on load may use the disk cache.
    """
    linker = Linker(symbols, shared_libs)
    return module_of(load_library(open_executable(executable), linker, target, cache))


def open_executable(executable: PathLike | Executable | bytes) -> Executable:
    if isinstance(executable, Executable):
        return executable
    if isinstance(executable, bytes | bytearray | memoryview):
        return Executable(bytes(executable))
    if not isinstance(executable, str | os.PathLike):
        kind = type(executable).__name__
        raise TypeError(f"executable: expected an Executable, a path or bytes, got {kind}")
    return read_executable(executable)


def load_library(
    executable: Executable, linker: Linker, target: str | None = None, cache: bool = True
) -> Library:
    variant, linker.required = executable._choose(target), executable._required
    variant._options = variant._options._replace(cache=cache)
    try:
        program = deserialize(variant)
        engine.imports(program.code)
        if _ELF_MACHINES.get(program.code[18:20]) not in this_machine():
            raise LoadError("its backend gave an object for another architecture")
    except Exception as error:
        reason = str(error) if isinstance(error, Error) else repr(error)
        where = f"the variant for {variant.target!r} of {executable._name}"
        raise LoadError(f"cannot load {where}: {reason}") from error
    return Library(program, linker, variant, executable)
