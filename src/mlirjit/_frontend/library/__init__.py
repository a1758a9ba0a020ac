"""The functions and methods that compiled code can call. Each file registers its own."""

from __future__ import annotations

import importlib
import sys
from typing import Any

from mlirjit._frontend.library import (  # noqa: F401
    assembling,
    builtin,
    creation,
    einsum,
    histograms,
    indices,
    iterators,
    layouts,
    linalg,
    maths,
    numbers,
    operators,
    polynomials,
    predicates,
    products,
    quantiles,
    rearranging,
    reductions,
    scans,
    sets,
    shapes,
    signals,
    sorting,
    statistics,
    strings,
    threads,
    types,
    ufunc_methods,
    ufuncs,
)
from mlirjit._frontend.library.containers import (  # noqa: F401
    fields,
    heaps,
    iterables,
    objects,
    stacking,
    sums,
)
from mlirjit._frontend.library.containers import sets as hashed_sets  # noqa: F401
from mlirjit._frontend.ops.registry import FUNCTIONS, Implementation, Overload

# A program that has not imported one of these packages cannot call it, so it need not pay for it.
_ON_DEMAND = {
    "numpy.fft": "fft",
    "numpy.polynomial": "power_series",
    "numpy.random": "random",
    "random": "random",
    "scipy.linalg": "scipy_linalg",
    "scipy.sparse": "scipy_sparse",
    "scipy.special": "scipy_special",
}


def _home_of(function: Any) -> str:
    if type(function).__name__ == "ufunc":
        return "scipy.special"
    return str(getattr(function, "__module__", None))


def implementation_of(function: Any) -> Implementation | None:
    if isinstance(function, Overload):
        return function
    if id(function) not in FUNCTIONS:
        if name := ufuncs.name_of_ufunc(function):
            return ufuncs.call_ufunc(name, function)
        home = f"{_home_of(function)}."
        for package, module in _ON_DEMAND.items():
            if home.startswith(f"{package}.") and package in sys.modules:
                importlib.import_module(f"{__name__}.{module}")
    return FUNCTIONS.get(id(function))
