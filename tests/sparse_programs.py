"""Sparse encodings and kernels, for the tests and the benchmarks."""

import numpy as np
from helpers import function

_LEVELS = {
    "csr": "i: dense, j: compressed",
    "csc": "j: dense, i: compressed",
    "coo": "i: compressed(nonunique), j: singleton(soa)",
    "coo_interleaved": "i: compressed(nonunique), j: singleton",
    "bsr": "i floordiv 2: dense, j floordiv 3: compressed, i mod 2: dense, j mod 3: dense",
    "bsc": "j floordiv 3: dense, i floordiv 2: compressed, j mod 3: dense, i mod 2: dense",
    "dcsr": "i: compressed, j: compressed",
    "dcsc": "j: compressed, i: compressed",
    "rows": "i: compressed, j: dense",
    "loose": "i: dense, j: loose_compressed",
    "all_dense": "i: dense, j: dense",
}
ENCODINGS = [*_LEVELS, "csr32", "coo32", "bsr32"]


def sparse_type(encoding, shape="?x?", element="f64"):
    """An encoding whose name ends in 32 has indices of that width."""
    widths = ", posWidth = 32, crdWidth = 32" * encoding.endswith("32")
    levels = _LEVELS[encoding.removesuffix("32")]
    attribute = f"#sparse_tensor.encoding<{{map = (i, j) -> ({levels}){widths}}}>"
    return f"tensor<{shape}x{element}, {attribute}>"


def matrix(rows, columns, seed=0, density=0.3):
    """With small whole numbers, so that sums in any order are exact, and with an empty row."""
    generator = np.random.default_rng(seed)
    values = generator.integers(1, 9, (rows, columns)) * generator.choice([-1.0, 1.0], columns)
    values[generator.random((rows, columns)) > density] = 0
    values[rows // 2] = 0
    return values


def matvec(t, rows="?", columns="?"):
    x, y = f"tensor<{columns}xf64>", f"tensor<{rows}xf64>"
    body = f"%r = linalg.matvec ins(%a, %x : {t}, {x}) outs(%y : {y}) -> {y} return %r : {y}"
    return function(f"%a: {t}, %x: {x}, %y: {y}", y, body)


DENSE = "tensor<?x?xf64>"


def _zeros(name, type_, sizes):
    return f"""%zero = arith.constant 0.0 : f64
      %empty = tensor.empty({sizes}) : {type_}
      {name} = linalg.fill ins(%zero : f64) outs(%empty : {type_}) -> {type_}"""


def times_vector(t):
    v = "tensor<?xf64>"
    body = f"""%m = tensor.dim %a, %c0 : {t}
      {_zeros("%y", v, "%m")}
      %r = linalg.matvec ins(%a, %x : {t}, {v}) outs(%y : {v}) -> {v} return %r : {v}"""
    return function(f"%a: {t}, %x: {v}", v, body)


def times_matrix(t, other=DENSE, result=DENSE):
    start = (
        _zeros("%y", DENSE, "%m, %n")
        if result == DENSE
        else f"%y = tensor.empty(%m, %n) : {result}"
    )
    body = f"""%m = tensor.dim %a, %c0 : {t}
      %n = tensor.dim %b, %c1 : {other}
      {start}
      %r = linalg.matmul ins(%a, %b : {t}, {other}) outs(%y : {result}) -> {result}
      return %r : {result}"""
    return function(f"%a: {t}, %b: {other}", result, body)


def sampled_product(t, result):
    """`s * (a @ b)`, as two ops."""
    body = f"""%m = tensor.dim %s, %c0 : {t}
      %n = tensor.dim %s, %c1 : {t}
      {_zeros("%y", DENSE, "%m, %n")}
      %p = linalg.matmul ins(%a, %b : {DENSE}, {DENSE}) outs(%y : {DENSE}) -> {DENSE}
      %e = tensor.empty(%m, %n) : {result}
      %r = linalg.mul ins(%p, %s : {DENSE}, {t}) outs(%e : {result}) -> {result}
      return %r : {result}"""
    return function(f"%s: {t}, %a: {DENSE}, %b: {DENSE}", result, body)
