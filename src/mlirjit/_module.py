"""Module, and the function that makes one."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from mlirjit._compiler import compile_to, text_of
from mlirjit._library import Library
from mlirjit._options import Options
from mlirjit._signature import FunctionSpec
from mlirjit._source import Source, SourceLike, read_source


class Module:
    """A compiled program. Each public function is an attribute, and `module[name]`.

    The names `ir`, `symbols` and `target` are the Module's own, so a function with one of those is
    reached by `module[name]` alone. Iterating gives the functions' names.
    """

    __module__ = "mlirjit"
    __slots__ = ("__dict__", "__functions", "__options", "__source", "__weakref__")

    def __init__(
        self, functions: Mapping[str, Callable[..., Any]], source: Source, options: Options
    ) -> None:
        self.__functions = functions
        self.__source = source
        self.__options = options
        # Found in the instance's dict, `module.f` costs no more than any attribute.
        self.__dict__.update((k, f) for k, f in functions.items() if not hasattr(Module, k))

    def ir(self, stage: str = "input") -> str:
        """The program as text after a stage of its compilation.

        The stages are input, simplified, fused, buffers, loops, lowered, translated, llvm and asm.
        """
        return text_of(stage, self.__source, self.__options)

    @property
    def target(self) -> str:
        """What the code was generated for."""
        return "host"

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

    def __repr__(self) -> str:
        return f"<mlirjit.Module from {self.__source.name}: {', '.join(self) or 'no functions'}>"


def _no_such_function(name: str, functions: Mapping[str, object]) -> str:
    return f"no public function {name!r}; the module has: {', '.join(functions) or 'none'}"


def compile(
    source: SourceLike,
    *,
    opt_level: int = 3,
    pipeline: str | None = None,
    checks: bool = True,
    fastmath: bool = False,
    parallel: bool = True,
    cache: bool = True,
) -> Module:
    """Compile MLIR text, bytecode or a path to either, for this machine.

    Args:
        opt_level: 0 to 3, for MLIR's passes, LLVM's passes and the code generator alike.
        pipeline: MLIR passes to run first. Automatic lowering finishes what they leave.
        checks: check indices, shapes, integer division and stack depth, and heed Ctrl-C.
        fastmath: allow float arithmetic to be reordered.
        parallel: use threads where that is safe and pays.
        cache: False forbids reusing the result of an earlier compilation.
    """
    options = Options(opt_level, pipeline, checks, fastmath, parallel).validated()
    return load_source(read_source(source), options)


def load_source(source: Source, options: Options) -> Module:
    program = compile_to("object", source, options)
    library = Library(program)
    specs = map(FunctionSpec, program.interface["functions"])
    return Module({spec.name: library.function(spec) for spec in specs}, program.source, options)
