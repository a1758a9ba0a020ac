"""The library functions behind `mlirjit.routine`: NumPy's, LAPACK's and SciPy's.

Saved programs hold these names, so each keeps its meaning.
"""

from __future__ import annotations

import importlib
import re
from typing import Any

from mlirjit._errors import LinkError
from mlirjit._native import host
from mlirjit._values.dlpack import open_capsule

PREFIX = "mlirjit.routine."

_C_TYPES = {
    "double": "d",
    "__pyx_t_double_complex": "D",
    "long": "l",
    "Py_ssize_t": "l",
}
_LIBRARIES = {
    "lapack": "LAPACK, which comes with SciPy",
    "scipy": "SciPy's special functions",
    "numpy": "NumPy",
    "random": "NumPy's or Python's random numbers",
    "python": "Python",
    "objects": "Python",
}


def library_of(symbol: str) -> str:
    """As a message names it."""
    family = symbol.removeprefix(PREFIX).partition(".")[0]
    return _LIBRARIES.get(family, family)


def special_functions(name: str) -> dict[str, Any]:
    """The capsules of `cython_special` for one function, by their types, as in "ld_d" or "d_dd"."""
    capsules = importlib.import_module("scipy.special.cython_special").__pyx_capi__
    found = {}
    for key, capsule in capsules.items():
        if not re.fullmatch(rf"(__pyx_fuse(_\d)+)?{re.escape(name)}", key):
            continue
        result, _, listed = (open_capsule(capsule)[0] or b"").decode().rstrip(")").partition(" (")
        # What follows Cython's flag for dispatch is optional.
        types = listed.partition(", int __pyx_skip")[0].split(", ")
        inputs = [x for x in types if not x.endswith("*")]
        outputs = [x.rstrip(" *") for x in types[len(inputs) :]] or [result]
        codes = ["".join(_C_TYPES.get(x, "?") for x in some) for some in (inputs, outputs)]
        found["_".join(codes)] = capsule
    return {codes: capsule for codes, capsule in found.items() if "?" not in codes}


def _in_lapack(name: str) -> int:
    module = "cython_blas" if name[1:] in ("trsm", "trsv") else "cython_lapack"
    return open_capsule(importlib.import_module(f"scipy.linalg.{module}").__pyx_capi__[name])[1]


def _in_numpy(name: str) -> int:
    from mlirjit._native import routines

    if sort := re.fullmatch(r"(stable_)?(arg)?sort\.([iufc]\d+)", name):
        return routines.sort_address(sort[3], bool(sort[2]), bool(sort[1]))
    if name.startswith("random_"):
        # NumPy documents this module's exports as its C interface to the distributions.
        path = importlib.import_module("numpy.random._generator").__file__
        return host.find_in_library(host.open_library(path or "", False), name)
    if name == "fft":
        routines.load_transforms()
    return routines.ADDRESSES[f"numpy.{name}"]


def _address(family: str, name: str) -> int:
    if family == "lapack":
        return _in_lapack(name)
    if family == "numpy":
        return _in_numpy(name)
    if family == "scipy":
        _, function, codes = name.split(".")
        return open_capsule(special_functions(function)[codes])[1]
    if family == "random":
        from mlirjit._native import streams

        if name == "normal":
            streams.study_normal(_in_numpy("random_standard_normal"))
        return streams.ADDRESSES[name]
    if family == "objects":
        from mlirjit._native import objects

        return objects.ADDRESSES[name]
    from mlirjit._native import routines

    return routines.ADDRESSES[f"{family}.{name}"]


def find_routine(symbol: str) -> int:
    family, _, name = symbol.removeprefix(PREFIX).partition(".")
    needs = f"this program needs {library_of(symbol)}"
    try:
        if address := _address(family, name):
            return address
    except ImportError as error:
        package = "scipy" if family in ("lapack", "scipy") else "numpy"
        raise LinkError(f"{needs}, but {error}; run: pip install {package}") from None
    except (KeyError, ValueError, AttributeError, TypeError):
        pass
    raise LinkError(f"{needs}, but the version that is installed has no {name}")
