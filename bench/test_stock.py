"""Automatic lowering beside upstream's stock passes."""

import numpy as np
import pytest
from stock import compile_with_stock_passes

import mlirjit as mj

SQUARE, LONG = "tensor<512x512xf32>", "tensor<1000000xf32>"

MATMUL = f"""func.func @f(%a: {SQUARE}, %b: {SQUARE}) -> {SQUARE} {{
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : {SQUARE}
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : {SQUARE}) -> {SQUARE}
  %c = linalg.matmul ins(%a, %b : {SQUARE}, {SQUARE}) outs(%zeros : {SQUARE}) -> {SQUARE}
  return %c : {SQUARE}
}}"""

ARITHMETIC = f"""func.func @f(%a: {LONG}, %b: {LONG}) -> {LONG} {{
  %0 = arith.mulf %a, %b : {LONG}
  %1 = arith.addf %0, %a : {LONG}
  %2 = arith.subf %a, %b : {LONG}
  %3 = arith.mulf %1, %2 : {LONG}
  %4 = math.absf %3 : {LONG}
  %5 = arith.addf %4, %b : {LONG}
  return %5 : {LONG}
}}"""

TANH_AND_EXP = f"""func.func @f(%a: {LONG}, %b: {LONG}) -> {LONG} {{
  %0 = arith.mulf %a, %b : {LONG}
  %1 = math.tanh %0 : {LONG}
  %2 = arith.addf %1, %a : {LONG}
  %3 = math.exp %2 : {LONG}
  %4 = arith.mulf %3, %b : {LONG}
  return %4 : {LONG}
}}"""

WORKLOADS = {
    "512x512 matmul": (MATMUL, (512, 512), np.matmul),
    "Six arithmetic ops on 1M elements": (
        ARITHMETIC,
        1_000_000,
        lambda a, b: np.abs((a * b + a) * (a - b)) + b,
    ),
    "A tanh and exp chain on 1M elements": (
        TANH_AND_EXP,
        1_000_000,
        lambda a, b: np.exp(np.tanh(a * b) + a) * b,
    ),
}


@pytest.mark.parametrize("workload", WORKLOADS)
def test_kernel(race, workload):
    source, shape, oracle = WORKLOADS[workload]
    generator = np.random.default_rng(0)
    a, b = (generator.standard_normal(shape, np.float32) for _ in range(2))
    functions = {"mlirjit": mj.compile(source).f, "stock": compile_with_stock_passes(source).f}
    for function in functions.values():
        np.testing.assert_allclose(function(a, b), oracle(a, b), rtol=1e-4, atol=1e-3)
    race.run({name: f"{name}(a, b)" for name in functions}, {**functions, "a": a, "b": b})
    race.report("stock", workload, "stock", target=5)
