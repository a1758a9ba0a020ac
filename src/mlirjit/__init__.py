"""Compile MLIR in process, and call it from Python at the cost of a builtin."""

from mlirjit._base.intrinsics import (
    atomic_add,
    barrier,
    block_dim,
    block_id,
    global_id,
    grid_dim,
    shared,
    thread_id,
)
from mlirjit._base.overloads import overload
from mlirjit._base.prange import prange
from mlirjit._base.reducers import REDUCERS as _REDUCERS
from mlirjit._base.typing import TYPE_CHECKING
from mlirjit._base.version import __version__ as __version__
from mlirjit._compiler.registry import register_backend
from mlirjit._compiler.variant import Backend, Variant
from mlirjit._errors import CompileError, Error, KernelError, LinkError, LoadError
from mlirjit._linking.tables import SymbolTable, default_symbols
from mlirjit._modules.module import Module, compile, write_object
from mlirjit._modules.report import report
from mlirjit._modules.threads import get_num_threads, set_num_threads
from mlirjit._native.function import Function
from mlirjit._saving.build import build, load
from mlirjit._saving.executable import Executable
from mlirjit._values.memref import MemRef

if TYPE_CHECKING:
    from mlirjit import reference
    from mlirjit._derivatives.api import (
        custom_derivative,
        grad,
        hessian,
        jacfwd,
        jacobian,
        jacrev,
        jvp,
        value_and_grad,
        vjp,
        vmap,
    )
    from mlirjit._derivatives.check_grad import check_grad
    from mlirjit._formula.api import Formula, formula
    from mlirjit._jit.dispatch import jit
    from mlirjit._jit.kernel import kernel

__all__ = [
    "Backend",
    "CompileError",
    "Error",
    "Executable",
    "Formula",
    "Function",
    "KernelError",
    "LinkError",
    "LoadError",
    "MemRef",
    "Module",
    "SymbolTable",
    "Variant",
    "atomic_add",
    "barrier",
    "block_dim",
    "block_id",
    "build",
    "check_grad",
    "compile",
    "custom_derivative",
    "default_symbols",
    "formula",
    "get_num_threads",
    "global_id",
    "grad",
    "grid_dim",
    "hessian",
    "jacfwd",
    "jacobian",
    "jacrev",
    "jit",
    "jvp",
    "kernel",
    "load",
    "overload",
    "prange",
    "reference",
    "register_backend",
    "report",
    "set_num_threads",
    "shared",
    "thread_id",
    "value_and_grad",
    "vjp",
    "vmap",
    "write_object",
]


def load_ipython_extension(ipython: object) -> None:
    """`%load_ext mlirjit` calls this, which adds the `%%mlir` cell magic."""
    from mlirjit._cli.magic import register

    register(ipython)


def __dir__() -> list[str]:
    return [*__all__, "__doc__", "__file__", "__name__", "__path__", "__version__"]


# These need NumPy, which the rest does without until it meets an array.
_LAZY = {
    "Formula": "_formula.api",
    "formula": "_formula.api",
    "jit": "_jit.dispatch",
    "kernel": "_jit.kernel",
    "check_grad": "_derivatives.check_grad",
    **dict.fromkeys(
        ["grad", "value_and_grad", "jacobian", "jacfwd", "jacrev", "hessian"], "_derivatives.api"
    ),
    **dict.fromkeys(["custom_derivative", "jvp", "vjp", "vmap"], "_derivatives.api"),
}


def _import(module: str) -> object:
    import importlib

    return importlib.import_module(f"mlirjit.{module}")


def _import_lazily(name: str) -> object:
    if name == "reference":
        return _import(name)
    if name in _LAZY:
        return globals().setdefault(name, getattr(_import(_LAZY[name]), name))
    raise AttributeError(f"module 'mlirjit' has no attribute {name!r}")


def _register_reducer(module: str, name: str) -> None:
    _REDUCERS[name] = lambda *arguments: getattr(_import(module), name)(*arguments)


_register_reducer("_pickles.modules", "reduce_function")
_register_reducer("_pickles.modules", "reduce_library")
_register_reducer("_pickles.modules", "copy_library")
_register_reducer("_function_pickles", "reduce_jitted")
_register_reducer("_derivatives.api", "reduce_with_rule")
_register_reducer("_derivatives.api", "reduce_sparse")

# A type checker that saw this would pass any misspelt name.
if not TYPE_CHECKING:
    __getattr__ = _import_lazily
del TYPE_CHECKING
