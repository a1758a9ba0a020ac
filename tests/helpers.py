"""Programs and measurements that several test files use."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parent.parent
STRIDED_1D = "memref<?xf64, strided<[?], offset: ?>>"
STRIDED_2D = "memref<?x?xf64, strided<[?, ?], offset: ?>>"


def axpy(array="memref<?xf64>"):
    return f"""func.func @axpy(%a: f64, %x: {array}, %y: {array}) {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %n = memref.dim %x, %c0 : {array}
      scf.for %i = %c0 to %n step %c1 {{
        %xi = memref.load %x[%i] : {array}
        %yi = memref.load %y[%i] : {array}
        %product = arith.mulf %a, %xi : f64
        %sum = arith.addf %product, %yi : f64
        memref.store %sum, %y[%i] : {array}
      }}
      return
    }}"""


def identity(mlir_type):
    return f"func.func @f(%x: {mlir_type}) -> {mlir_type} {{ return %x : {mlir_type} }}"


def function(arguments, results, body):
    """A function @f, in which %c0 and %c1 are at hand. Its body starts on line 4."""
    return (
        f"func.func @f({arguments}) -> ({results}) {{\n"
        "%c0 = arith.constant 0 : index\n%c1 = arith.constant 1 : index\n"
        f"{body.strip()}\n}}\n"
    )


def random(shape, dtype=np.float64, seed=0):
    generator = np.random.default_rng(seed)
    if np.dtype(dtype).kind in "iu":
        return generator.integers(-9, 10, shape).astype(dtype)
    return np.asarray(generator.standard_normal(shape)).astype(dtype)


def read_only(array):
    view = array.view()
    view.flags.writeable = False
    return view


def resident_megabytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 2**20


def run_python(script, timeout=120, **environment):
    """Runs a script in a new process that can import this file, and returns what it printed."""
    path = os.pathsep.join([str(ROOT / "tests"), os.environ.get("PYTHONPATH", "")])
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(script)],
        capture_output=True,
        text=True,
        timeout=timeout,
        env={**os.environ, "PYTHONPATH": path, **environment},
    )
    assert done.returncode == 0, f"exit code {done.returncode}\n{done.stdout}{done.stderr}"
    return done.stdout
