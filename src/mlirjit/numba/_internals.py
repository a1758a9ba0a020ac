"""Stand-ins for the parts of Numba that libraries import beside its interface."""

from __future__ import annotations

import sys
from types import ModuleType
from typing import Any

import numpy

from mlirjit._errors import CompileError
from mlirjit._frontend.library.numba_library import to_fixed_tuple, tuple_setitem
from mlirjit._modules.threads import get_num_threads
from mlirjit._values import numba_types
from mlirjit.numba import types
from mlirjit.numba._dispatch import CPUDispatcher
from mlirjit.numba._ufuncs import DUFunc
from mlirjit.numba._unsupported import NO_GPU, Unsupported, inert_attribute, refused_for_cuda

_PACKAGE = __name__.rpartition(".")[0]
_WARNINGS = (
    "",
    "Deprecation",
    "PendingDeprecation",
    "Performance",
    "ExperimentalFeature",
    "TypeSafety",
)


def _module(path: str, /, **members: Any) -> Any:
    module = sys.modules[f"{_PACKAGE}.{path}"] = ModuleType(f"{_PACKAGE}.{path}")
    vars(module).update({"__getattr__": inert_attribute, "__path__": [], **members})
    return module


def _unset(name: str) -> None:
    if not name.isupper():
        raise AttributeError(name)


class _LAPACK:
    def __getattr__(self, name: str) -> Any:
        return lambda dtype: Unsupported(name, "it is private to Numba; use np.linalg")


config = _module(
    "core.config",
    __getattr__=_unset,
    DISABLE_JIT=False,
    NUMBA_NUM_THREADS=get_num_threads(),
    NUMBA_DEFAULT_NUM_THREADS=get_num_threads(),
    THREADING_LAYER="default",
    THREADING_LAYER_PRIORITY=["tbb", "omp", "workqueue"],
)
errors = _module(
    "core.errors",
    **dict.fromkeys(
        ["NumbaError", "TypingError", "UnsupportedError", "LoweringError"], CompileError
    ),
    **{f"Numba{name}Warning": type(f"Numba{name}Warning", (Warning,), {}) for name in _WARNINGS},
)
sys.modules[f"{_PACKAGE}.core.types"] = types
core = _module(
    "core",
    config=config,
    errors=errors,
    types=types,
    registry=_module("core.registry", CPUDispatcher=CPUDispatcher),
    dispatcher=_module("core.dispatcher", Dispatcher=CPUDispatcher),
    **{name: _module(f"core.{name}") for name in ("cgutils", "typing", "imputils", "datamodel")},
)
np = _module(
    "np",
    numpy_support=_module(
        "np.numpy_support", as_dtype=numba_types.as_dtype, from_dtype=numba_types.from_dtype
    ),
    linalg=_module("np.linalg", _LAPACK=_LAPACK),
    unsafe=_module(
        "np.unsafe", ndarray=_module("np.unsafe.ndarray", to_fixed_tuple=to_fixed_tuple)
    ),
    ufunc=_module(
        "np.ufunc",
        gufunc=_module("np.ufunc.gufunc", GUFunc=numpy.ufunc),
        dufunc=_module("np.ufunc.dufunc", DUFunc=DUFunc),
    ),
)
cpython = _module(
    "cpython",
    unsafe=_module(
        "cpython.unsafe", tuple=_module("cpython.unsafe.tuple", tuple_setitem=tuple_setitem)
    ),
)
cuda = _module(
    "cuda",
    jit=refused_for_cuda,
    is_available=lambda: False,
    __getattr__=Unsupported("cuda", NO_GPU).__getattr__,
)


def stand_in(path: str) -> bool:
    """Makes any other module of Numba's compiler importable, so that only what needs it fails."""
    if is_known := path.startswith(("core.", "cpython.", "np.")):
        _module(path)
    return is_known
