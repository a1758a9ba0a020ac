"""Writes docs/supported.md from the tables that the compiler itself looks names up in."""

import importlib

import numpy as np
import torch
from helpers import ROOT

import mlirjit.numba
from mlirjit._frontend.library import implementation_of, ufunc_methods
from mlirjit._frontend.library.ufuncs import name_of_ufunc
from mlirjit._frontend.ops.registry import ATTRIBUTES, METHODS
from mlirjit._frontend.ops.streams import STREAM_METHODS
from mlirjit._importers.torch import decompositions
from mlirjit._importers.torch.table import RULES, find_rule
from mlirjit._native.engine import registered_ops
from mlirjit._values.generators import GENERATOR, generator_kind

PAGE = ROOT / "docs/supported.md"
MODULES = """numpy numpy.linalg numpy.fft numpy.polynomial.polynomial numpy.lib.stride_tricks
    numpy.random scipy.linalg scipy.special builtins math cmath operator random"""
TEXT = """# Supported names and ops

`make docs` writes this page from the compiler's own tables, and a test fails if the two differ.

## NumPy, SciPy and the standard library

These are what jitted code can call. [The library's page](library.md) has their limits, and
[that of containers](containers.md#what-compiles) the modules for those.

{library}

A `RandomState` and a `Random` have their modules' functions as methods.
NumPy's scalar types, `mgrid`, `ogrid`, `r_` and `c_` compile too. So does every other ufunc of
`scipy.special` that `cython_special` has, an element at a time, but for the `spherical_` ones.

## StableHLO

[Its page](stablehlo.md) says what they mean. A custom call of LAPACK is named here
without its type's letter and `_ffi`.

{stablehlo}

## ATen

An op with a rule is [imported](pytorch.md#ops) as it is: in each overload, unless one is
named. Any other op compiles if PyTorch has a decomposition that brings it down to these.

{aten}

## Numba

These are the names of [`mlirjit.numba`](numba.md).

{numba}
"""


def table(heading, rows):
    lines = [
        f"| {kind} | {' '.join(f'`{name}`' for name in sorted(set(names)))} |"
        for kind, names in rows.items()
    ]
    return "\n".join([f"| {heading} | Names |", "|---|---|", *lines])


def is_listed(value):
    if isinstance(value, type) and issubclass(value, np.generic):
        return False
    # SciPy's other ufuncs depend on its version.
    if isinstance(value, np.ufunc) and not hasattr(np, value.__name__):
        return name_of_ufunc(value)
    if (kind := generator_kind(type(getattr(value, "__self__", None)))) is not None:
        return value.__name__ in STREAM_METHODS[kind]
    return callable(value) and implementation_of(value)


def library():
    # This registers the generators' methods.
    implementation_of(np.random.default_rng)
    rows = {}
    for name in MODULES.split():
        module = importlib.import_module(name)
        public = getattr(module, "__all__", [x for x in dir(module) if not x.startswith("_")])
        rows[f"`{name}`"] = [x for x in public if is_listed(vars(module).get(x))]
    members = {
        "an array": [x for x in ATTRIBUTES | METHODS if hasattr(np.ndarray, x)],
        "a ufunc": ufunc_methods.METHODS,
        "a `Generator`": [x for x in STREAM_METHODS[GENERATOR] if hasattr(np.random.Generator, x)],
    }
    return table("Of", rows | members)


def stablehlo():
    rows = {"StableHLO": [], "CHLO": [], "Shardy": [], "custom calls": []}
    kinds = {"": "StableHLO", "chlo": "CHLO", "sdy": "Shardy"}
    for name in registered_ops("stablehlo"):
        dialect, _, op = name.rpartition(".")
        if name.startswith("@"):
            rows["custom calls"].append(name[1:])
        else:
            rows[kinds[dialect]].append(op)
    return table("Of", rows)


def aten():
    core = [
        name
        for name in filter(lambda op: op.namespace == "aten", decompositions.table())
        if torch.Tag.core in name.tags and not find_rule(name)
    ]
    rows = {
        "with a rule": [x for x in RULES if hasattr(torch.ops.aten, x.partition(".")[0])],
        "primitives with a rule": [
            x[6:] for x in RULES if x.startswith("prims.") and hasattr(torch.ops.prims, x[6:])
        ],
        "the rest of Core ATen, decomposed": [op.overloadpacket.__name__ for op in core],
    }
    return table("Ops", rows)


def page():
    numba = " ".join(f"`{name}`" for name in sorted(mlirjit.numba.__all__))
    return TEXT.format(library=library(), stablehlo=stablehlo(), aten=aten(), numba=numba)


if __name__ == "__main__":
    PAGE.write_text(page())
