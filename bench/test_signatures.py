"""Calls of different signatures beside Numba's, and printing beside the runner's."""

import contextlib
import os
import subprocess
import sys
import time
from pathlib import Path

import numba
import numpy as np
import pytest
from helpers import STRIDED_1D, function
from results import duration, rounded

import mlirjit as mj

V, M = "memref<?xf64>", "memref<?x?xf32>"
ARGUMENTS = {
    "x": np.arange(8.0),
    "y": np.ones(8),
    "z": np.arange(16.0)[::2],
    "m": np.ones((3, 3), np.float32),
    "counts": np.zeros(8, np.int32),
    "i": 2,
    "j": 1,
    "a": 0.5,
    "b": 1.5,
    "flag": True,
}
TYPES = {
    "x": V,
    "y": V,
    "z": STRIDED_1D,
    "m": M,
    "counts": "memref<?xi32>",
    "i": "index",
    "j": "index",
    "a": "f64",
    "b": "f64",
    "flag": "i1",
}


def count(counts, i):
    counts[i] += 1


# The same function in Python and in MLIR, with its result's type.
SIGNATURES = {
    "two arrays, an index and a float": (
        lambda x, y, i, a: a * x[i] + y[i],
        "f64",
        f"%p = memref.load %x[%i] : {V} %q = memref.load %y[%i] : {V} "
        "%t = arith.mulf %a, %p : f64 %r = arith.addf %t, %q : f64 return %r : f64",
    ),
    "two floats": (lambda a, b: a * b, "f64", "%r = arith.mulf %a, %b : f64 return %r : f64"),
    "a matrix and two indices": (
        lambda m, i, j: m[i, j],
        "f32",
        f"%r = memref.load %m[%i, %j] : {M} return %r : f32",
    ),
    "a strided array, an index, a float and a bool": (
        lambda z, i, a, flag: (z[i] > a) & flag,
        "i1",
        f"%p = memref.load %z[%i] : {STRIDED_1D} %c = arith.cmpf ogt, %p, %a : f64 "
        "%r = arith.andi %c, %flag : i1 return %r : i1",
    ),
    "an array that is written, and an index": (
        count,
        "",
        "%p = memref.load %counts[%i] : memref<?xi32> %one = arith.constant 1 : i32 "
        "%q = arith.addi %p, %one : i32 memref.store %q, %counts[%i] : memref<?xi32> return",
    ),
}


@pytest.mark.parametrize("by", ["position", "name"])
@pytest.mark.parametrize("signature", SIGNATURES)
def test_signature(race, results, signature, by):
    python, result, body = SIGNATURES[signature]
    names = python.__code__.co_varnames
    source = function(", ".join(f"%{name}: {TYPES[name]}" for name in names), result, body)
    functions = {"mlirjit": mj.compile(source).f, "Numba": numba.njit(python)}
    given = {name: ARGUMENTS[name] for name in names}
    assert functions["mlirjit"](**given) == functions["Numba"](**given) == python(**given)
    listed = ", ".join(f"{name}={name}" if by == "name" else name for name in names)
    race.run({name: f"{name}({listed})" for name in functions}, functions | given, 40, 0.01)
    what = f"A call with {signature}, by {by}"
    race.report("calls", what, "Numba")
    results.target(f"{what}: time over Numba's", 1 / race.speedup("Numba"), at_most=0.3)


def printing(count):
    return f"""func.func @main() {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %n = arith.constant {count} : index
      scf.for %i = %c0 to %n step %c1 {{
        %k = arith.index_cast %i : index to i32
        %v = vector.broadcast %k : i32 to vector<4xi32>
        vector.print %v : vector<4xi32>
      }}
      return
    }}"""


def test_printing(results, tmp_path):
    """The runner's time is that of a whole run, less that of a run that prints one line."""
    count, main = 500_000, mj.compile(printing(500_000)).main
    runner = [Path(sys.executable).parent / "mlirjit-runner", "-O3", "-entry-point-result=void"]

    def from_runner(lines):
        with open(tmp_path / "runner", "w") as file:
            start = time.perf_counter()
            subprocess.run(runner, input=printing(lines), text=True, stdout=file, check=True)
            return time.perf_counter() - start

    def from_python():
        with open(tmp_path / "python", "w") as file, contextlib.redirect_stdout(file):
            start = time.perf_counter()
            main()
            file.flush()
            return time.perf_counter() - start

    rounds = [(from_runner(1), from_runner(count), from_python()) for _ in range(5)]
    assert os.path.getsize(tmp_path / "python") > count
    assert (tmp_path / "python").read_text() == (tmp_path / "runner").read_text()
    start, whole, ours = map(min, zip(*rounds, strict=True))
    what = f"`vector.print` of {count:,} vectors from Python"
    cells = {"mlirjit": duration(ours), "Peer": f"the runner: {duration(whole - start)}"}
    results.row("calls", {"Benchmark": what, **cells, "Ratio": rounded((whole - start) / ours)})
    results.target(f"{what}: time over the runner's", ours / (whole - start), at_most=2)
