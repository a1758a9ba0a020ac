"""What a saved executable or the cache saves, in a running process and in a new one."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from test_call import AXPY

import mlirjit as mj

SQUARE = "tensor<512x512xf32>"
MATMUL = f"""func.func @f(%a: {SQUARE}, %b: {SQUARE}) -> {SQUARE} {{
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : {SQUARE}
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : {SQUARE}) -> {SQUARE}
  %c = linalg.matmul ins(%a, %b : {SQUARE}, {SQUARE}) outs(%zeros : {SQUARE}) -> {SQUARE}
  return %c : {SQUARE}
}}"""

# Installed packages have their bytecode, and a checkout should be no slower.
_ENVIRONMENT = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
_FIRST_RESULT = """
import numpy as np
{definition}
y = np.ones(8)
axpy(2.0, np.arange(8.0), y)
assert y[3] == 7
"""
_NUMBA = """
import numba
@numba.njit(cache=True)
def axpy(a, x, y):
    for i in range(len(x)):
        y[i] = a * x[i] + y[i]
"""


@pytest.mark.parametrize("program", ["axpy", "matmul"])
@pytest.mark.parametrize("way", ["A load", "A cache hit"])
def test_reuse(race, tmp_path, way, program):
    source, path = {"axpy": AXPY, "matmul": MATMUL}[program], tmp_path / "k.mjx"
    mj.build(source, targets=["host", "x86-64", "x86-64-v3", "aarch64", "portable"]).save(path)
    reuse = "mj.load(path)" if way == "A load" else "mj.compile(source)"
    names = {"mj": mj, "source": source, "path": path}
    module, x = eval(reuse, names), np.ones((512, 512), np.float32)
    if program == "axpy":
        module.axpy(2.0, np.ones(8), y := np.ones(8))
        assert (y == 3).all()
    else:
        assert (module.f(x, x) == 512).all()
    race.run({"mlirjit": reuse, "compiling": "mj.compile(source, cache=False)"}, names)
    race.report("fixed", f"{way} of {program}", "compiling", target=10)


def test_first_result_of_a_process(race, tmp_path):
    definitions = {
        "mlirjit": f"import mlirjit\naxpy = mlirjit.compile({AXPY!r}).axpy",
        "Numba": _NUMBA,
    }

    def run(name):
        script = tmp_path / f"with_{name}.py"
        environment = _ENVIRONMENT | {"MLIRJIT_CACHE_DIR": str(tmp_path / "cache")}
        subprocess.run([sys.executable, script], check=True, env=environment)

    for name, definition in definitions.items():
        Path(tmp_path, f"with_{name}.py").write_text(_FIRST_RESULT.format(definition=definition))
        run(name)
    race.run({name: f"run({name!r})" for name in definitions}, {"run": run}, seconds=0)
    race.report("fixed", "A new process's first result, from the cache", "Numba", target=3)


def test_import(results):
    script = "import numpy, timeit; print(timeit.timeit('import mlirjit', number=1))"
    command = [sys.executable, "-c", script]
    times = [float(subprocess.check_output(command, env=_ENVIRONMENT)) for _ in range(15)]
    assert min(times) > 0
    results.target("`import mlirjit`, after NumPy", np.median(times) * 1e3, at_most=30, unit=" ms")
