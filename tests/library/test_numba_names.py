"""Every name that Numba documents compiles here too, or is listed in the docs as missing."""

import cmath
import copy
import math
import operator
import random
import warnings
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, define

import mlirjit as mj

LINES = Path(__file__).with_name("numba_names.txt").read_text().splitlines()
NAMES = " ".join(line for line in LINES if not line.startswith("#")).split()
MODULES = {"np": np, "math": math, "cmath": cmath, "operator": operator, "random": random}
OPERANDS = {
    "x": np.array([0.5, 0.25, 0.25]),
    "a": np.array([[2.0, 1.0], [1.0, 3.0]]),
    "i": np.array([1, 0, 1]),
    "t": np.ones((2, 2, 2)),
    "h": 0.5,
    "n": 2,
    "g": np.random.default_rng(0),
}
# The first of these that NumPy takes is compiled.
USUAL = ["x", "a", "h", "n", "i", "x, x", "a, a", "h, h", "n, n", "i, i", "x, i", "a, n", "x, h"]
USUAL += ["n, h", "t, n", "h, h, h", "n, n, n", "x, x, x", "x, n, h", ""]
OWN = {
    **dict.fromkeys(["zeros", "ones", "empty", "ndindex", "broadcast_shapes"], "(n, n)"),
    **dict.fromkeys(["concatenate", "stack", "column_stack", "as_series"], "(x, x)"),
    **dict.fromkeys(["hstack", "vstack", "dstack", "row_stack"], "(x, x)"),
    **dict.fromkeys(["dtype", "finfo", "astype"], "np.float32"),
    **dict.fromkeys(
        ["arange", "tri", "seed", "tril_indices", "triu_indices", "rand", "randn"], "n"
    ),
    **dict.fromkeys(
        ["bartlett", "blackman", "hamming", "hanning", "randrange", "getrandbits"], "n"
    ),
    **dict.fromkeys(["reshape", "partition", "argpartition", "rot90", "broadcast_to"], "x, -1"),
    **dict.fromkeys(["split", "array_split", "hsplit", "vsplit", "roll", "repeat"], "a, n"),
    **dict.fromkeys(["linspace", "logspace", "geomspace"], "h, n"),
    **dict.fromkeys(["swapaxes", "moveaxis"], "a, 0, 1"),
    "take": "x, i",
    "isnat": "np.datetime64('NaT', 's')",
    "iinfo": "np.int8",
    "indices": "(n, n)",
    "select": "[i > 0], [x]",
    "take_along_axis": "x, i, 0",
    "expand_dims": "x, 0",
    "rot90": "a",
    "broadcast_to": "x, (n, 3)",
    "sliding_window_view": "x, n",
    "triangular": "0, h, 1",
    "multinomial": "n, x",
    "Generator": "np.random.PCG64(n)",
    "kaiser": "n, h",
    "full": "n, h",
    "resize": "x, n",
}
OF_METHODS = {"item": "1", "reshape": "-1", "repeat": "n", "take": "n", "dot": "x", "clip": "0, h"}


def calls_of(name):
    owner, _, last = name.rpartition(".")
    if owner == "np.ndarray":
        is_method = callable(getattr(np.ndarray, last, None))
        given = OF_METHODS.get(last, OWN["astype"] if last == "astype" else "")
        return ["h in x" if last == "__contains__" else f"x.{last}" + f"({given})" * is_method]
    name = name.replace("np.random.Generator.", "g.")
    is_sized = last in ("random", "random_sample", "ranf", "sample") or last.startswith("standard")
    forms = ["", "h"] if is_sized else [OWN[last]] if last in OWN else USUAL
    return [f"{name}({form})" for form in forms]


def exists(name):
    """Numba lists some that NumPy has removed, or never had."""
    module, _, path = name.partition(".")
    try:
        operator.attrgetter(path)(MODULES[module])
        return name not in ("np.ndarray.ptp", "np.ndarray.itemset")
    except AttributeError:
        return False


def compiles(name):
    for call in calls_of(name):
        try:
            with warnings.catch_warnings(action="ignore"):
                result = eval(call, MODULES | copy.deepcopy(OPERANDS))
        except (TypeError, ValueError, IndexError):
            continue
        is_plain = isinstance(
            result, np.ndarray | np.generic | int | float | complex | tuple | list
        )
        body = (
            f"for _ in {call}: pass" if hasattr(result, "__next__") else "return " * is_plain + call
        )
        function = define(f"def f({', '.join(OPERANDS)}):\n    {body}")
        function.__globals__.update(MODULES)
        try:
            mj.jit(function)(*copy.deepcopy(list(OPERANDS.values())))
        except mj.CompileError:
            return False
        return True
    pytest.fail(f"there is no sample call of {name}")


def listed_as_missing(name):
    page = (ROOT / "docs" / "library.md").read_text()
    return f"`{name.rpartition('.')[2]}`" in page.partition("## What is missing")[2]


@pytest.mark.parametrize("name", list(filter(exists, NAMES)))
def test_name(name):
    assert compiles(name) or listed_as_missing(name)


def test_nearly_all_compile():
    present = list(filter(exists, NAMES))
    assert len(present) > 450
    assert sum(map(listed_as_missing, present)) < 0.05 * len(present)
