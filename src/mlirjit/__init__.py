"""Compile MLIR in process, and call it from Python at the cost of a builtin."""

from mlirjit._errors import CompileError, Error, KernelError, LinkError
from mlirjit._linking.tables import SymbolTable, default_symbols
from mlirjit._memref import MemRef
from mlirjit._module import Module, compile, write_object
from mlirjit._native.function import Function
from mlirjit._threads import get_num_threads, set_num_threads
from mlirjit._typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mlirjit import reference
del TYPE_CHECKING

__version__ = "0.1.0"

__all__ = [
    "CompileError",
    "Error",
    "Function",
    "KernelError",
    "LinkError",
    "MemRef",
    "Module",
    "SymbolTable",
    "compile",
    "default_symbols",
    "get_num_threads",
    "reference",
    "set_num_threads",
    "write_object",
]


def __getattr__(name: str) -> object:
    if name == "reference":
        import importlib

        return importlib.import_module("mlirjit.reference")
    raise AttributeError(f"module 'mlirjit' has no attribute {name!r}")
