"""The fixed costs: one call of a loop over two small arrays and a scalar, and compiling it."""

import numba
import numpy as np

import mlirjit as mj

AXPY = """func.func @axpy(%a: f64, %x: memref<?xf64>, %y: memref<?xf64>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = memref.dim %x, %c0 : memref<?xf64>
  scf.for %i = %c0 to %n step %c1 {
    %xi = memref.load %x[%i] : memref<?xf64>
    %yi = memref.load %y[%i] : memref<?xf64>
    %product = arith.mulf %a, %xi : f64
    %sum = arith.addf %product, %yi : f64
    memref.store %sum, %y[%i] : memref<?xf64>
  }
  return
}"""


def axpy(a, x, y):
    for i in range(len(x)):
        y[i] = a * x[i] + y[i]


def test_call(race):
    functions = {"mlirjit": mj.compile(AXPY).axpy, "Numba": numba.njit(axpy)}
    x = np.arange(8.0)
    for function in functions.values():
        y = np.ones(8)
        function(2.0, x, y)
        np.testing.assert_array_equal(y, 2 * x + 1)
    race.run({name: f"{name}(2.0, x, y)" for name in functions}, {**functions, "x": x, "y": y}, 40)
    race.report("fixed", "A call of `axpy` on 8 elements", "Numba", target=3)


def test_compile(race):
    statements = {
        "mlirjit": "mj.compile(AXPY, cache=False).axpy(2.0, x, y)",
        "Numba": "numba.njit(axpy)(2.0, x, y)",
    }
    y = np.zeros(8)
    race.run(statements, {**globals(), "x": np.ones(8), "y": y})
    assert y.min() == y.max() > 0
    race.report("fixed", "Compiling `axpy`, and one call", "Numba", target=2)
