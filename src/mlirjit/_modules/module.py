"""Module, and the function that makes one."""

from __future__ import annotations

import os
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping

from mlirjit._base.options import Hook, Options, options_from
from mlirjit._base.reducers import REDUCERS
from mlirjit._base.source import Source
from mlirjit._base.typing import TYPE_CHECKING
from mlirjit._compiler import files
from mlirjit._compiler.driver import apply_source_hook, compile_to, text_of
from mlirjit._compiler.folders import for_saving
from mlirjit._compiler.linking import read_sources
from mlirjit._compiler.registry import deserialize, serialize
from mlirjit._compiler.variant import Variant
from mlirjit._errors import CompileError, LinkError
from mlirjit._linking.resolve import Linker, PathLike
from mlirjit._modules.exports import Exports
from mlirjit._modules.library import Library
from mlirjit._values.help import describe_program, documented_by
from mlirjit._values.signature import FunctionSpec

if TYPE_CHECKING:
    from typing import Any

    from mlirjit._base.options import Trace


def _describe(module: Module) -> str:
    functions = {name: module[name].signature for name in module}
    return describe_program(f"{variant_of(module)._source.name}, for {module.target}", functions)


@documented_by(_describe)
class Module:
    """A compiled program. Each public function is an attribute, and `module[name]`.

    The names `ir`, `symbols` and `target` are the Module's own, so a function with one of those is
    reached by `module[name]` alone. Iterating gives the functions' names.
    """

    __module__ = "mlirjit"
    __slots__ = ("__dict__", "__functions", "__library", "__symbols", "__variant", "__weakref__")

    def __init__(
        self,
        functions: Mapping[str, Callable[..., Any]],
        symbols: Mapping[str, Any],
        variant: Variant,
        library: Library | None = None,
    ) -> None:
        self.__symbols = symbols
        self.__functions = functions
        self.__variant = variant
        self.__library = library
        # Found in the instance's dict, `module.f` costs no more than any attribute.
        self.__dict__.update((k, f) for k, f in functions.items() if not hasattr(Module, k))

    def ir(self, stage: str = "input") -> str:
        """The program as text after a stage of its compilation.

        The stages are input, simplified, fused, buffers, loops, lowered, translated, llvm and asm.
        """
        from mlirjit._base.display import Listing

        listing = Listing(text_of(stage, self.__variant._source, self.__variant._options))
        listing._weights = self.__variant._source.weights
        return listing

    @property
    def symbols(self) -> Mapping[str, Any]:
        """What the module exports: its Functions, and its public globals as zero-copy arrays."""
        return self.__symbols

    @property
    def target(self) -> str:
        """What the code was generated for: "host", or the variant that `load` chose."""
        return self.__variant.target

    if TYPE_CHECKING:  # Defining it would slow down every attribute.

        def __getattr__(self, name: str) -> Any: ...

    def __getitem__(self, name: str) -> Any:
        if name not in self.__functions:
            raise KeyError(_no_such_function(name, self.__functions))
        return self.__functions[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.__functions)

    def __len__(self) -> int:
        return len(self.__functions)

    def __bool__(self) -> bool:
        return True

    def __contains__(self, name: object) -> bool:
        return name in self.__functions

    def __reduce__(self) -> tuple[Any, ...]:
        return REDUCERS["reduce_library"](self.__library)  # type: ignore[no-any-return]

    def __copy__(self) -> Module:
        return self

    def __deepcopy__(self, memo: dict[int, Any]) -> Module:
        return REDUCERS["copy_library"](self.__library, memo)  # type: ignore[no-any-return]

    def __repr__(self) -> str:
        name = self.__variant._source.name
        return f"<mlirjit.Module from {name}: {', '.join(self) or 'no functions'}>"


def variant_of(module: Module) -> Variant:
    variant: Variant = module._Module__variant
    return variant


def library_of(module: Module) -> Library | None:
    library: Library | None = module._Module__library
    return library


def as_function(value: Any) -> Any:
    """A jitted function stands for its one Function. Anything else is left as it is."""
    return value._as_function() if hasattr(type(value), "_as_function") else value


def module_of(library: Library) -> Module:
    """A Function outlives its Module, so there may be need of a new one."""
    module: Module | None = library.module()
    if module is None:
        specs = map(FunctionSpec, library.interface["functions"])
        functions = {spec.name: library.function(spec) for spec in specs}
        exports = Exports(functions, library.interface["globals"], library)
        assert library.variant is not None
        module = Module(functions, exports, library.variant, library)
        library.module = weakref.ref(module)
    return module


def _no_such_function(name: str, functions: Mapping[str, object]) -> str:
    return f"no public function {name!r}; the module has: {', '.join(functions) or 'none'}"


def compile(
    source: object,
    *,
    opt_level: int = 3,
    pipeline: str | None = None,
    symbols: Mapping[str, Any] | None = None,
    shared_libs: Iterable[PathLike] | None = None,
    transform_mlir: Hook | None = None,
    translate: Hook | None = None,
    transform_llvm: Hook | None = None,
    checks: bool = True,
    fastmath: bool = False,
    parallel: bool = True,
    debug: bool = False,
    cache: bool = True,
    check_races: bool = False,
    trace: Trace | None = None,
) -> Module:
    """Compile a program for this machine.

    Args:
        source: MLIR or LLVM IR: text, bytes, a path, or a module of llvmlite, xDSL or MLIR;
            or what JAX or PyTorch exports. The sources in a list are linked as one.
        opt_level: 0 to 3, for MLIR's passes, LLVM's passes and the code generator alike.
        pipeline: MLIR passes to run first. Automatic lowering finishes what they leave.
        symbols: values for the program's external names; see `SymbolTable`.
        shared_libs: paths of libraries in which to look for them next.
        transform_mlir: rewrites the source's text before anything else.
        translate: turns the lowered MLIR into LLVM IR, in place of the usual translation.
        transform_llvm: rewrites the LLVM IR before it is optimised.
        checks: check indices, shapes, integer division and stack depth, and heed Ctrl-C.
        fastmath: allow float arithmetic to be reordered.
        parallel: use threads where that is safe and pays.
        debug: add line tables, and tell gdb and perf of the code.
        cache: reuse an earlier compilation from the disk cache, and store this one there.
        check_races: have kernels raise on a race on shared memory, or a read of it before a write.
        trace: print to stderr the "time" that each pass takes, or the "ir" after each.
    """
    options = options_from(locals())
    try:
        program = read_sources(source)
        needs_code = symbols and (b"enzyme." in program.content or b"#sparse" in program.content)
        if needs_code and isinstance(symbols, Mapping):
            from mlirjit._modules.callees import with_callees

            program, symbols = with_callees(program, symbols)
        return load_source(program, options, Linker(symbols, shared_libs))
    except (CompileError, LinkError) as error:
        # The message has the place; our own frames would bury it.
        raise error.with_traceback(None) from error.__cause__


def ready_to_compile(source: Source, options: Options) -> tuple[Source, Options]:
    """After the user's hook, and with its weights beside it."""
    source, options = apply_source_hook(source, options)
    if source.borrows_weights or (len(source.content) >= 1 << 16 and not source.is_llvm):
        from mlirjit._modules.folding import with_own_weights

        source = with_own_weights(source, options)
    return source, options


def load_source(source: Source, options: Options, linker: Linker) -> Module:
    listing = _save_listing(source) if options.debug and source.name.startswith("<") else None
    if listing:
        source, options = source._replace(name=listing), options._replace(cache=False)
    try:
        variant = Variant("host", *ready_to_compile(source, options))
        serialize(variant)
        # What compiles it again, as `ir` does, is not what the user asked to watch.
        variant._options = variant._options._replace(trace=None)
        library = Library(deserialize(variant), linker, variant)
    except BaseException:
        if listing:
            os.remove(listing)
        raise
    if listing:
        weakref.finalize(library, _remove_listing, listing, os.getpid())
    return module_of(library)


def _save_listing(source: Source) -> str:
    """A debugger can show only what is in a file."""
    import tempfile

    handle, path = tempfile.mkstemp(".ll" if source.is_llvm else ".mlir", "mlirjit-")
    with open(handle, "wb") as file:
        file.write(source.content)
    return path


def _remove_listing(path: str, owner: int) -> None:
    """A forked child leaves it to its parent."""
    if os.getpid() == owner and os.path.exists(path):
        os.remove(path)


def write_object(module: Module, path: PathLike) -> None:
    """Write a relocatable object for this machine, with the public functions under their names."""
    from mlirjit._linking.standalone import refuse_full_runtime, refuse_python_libraries

    if not isinstance(module, Module):
        raise TypeError(f"module: expected a Module, got {type(module).__name__}")
    variant = variant_of(module)
    options = variant._options._replace(export_symbols=True)
    program = compile_to("object", for_saving(variant._source, options), options)
    refuse_python_libraries(program)
    refuse_full_runtime(program)
    files.save(path, [program.code])
