"""Long sums in linalg keep their digits, whichever way they are lowered."""

import ml_dtypes
import numpy as np
import pytest

import mlirjit as mj

COUNT = 10_000_000
DTYPES = {"f16": np.float16, "bf16": ml_dtypes.bfloat16, "f32": np.float32, "complex<f32>": "c8"}
TOLERANCES = {"f16": 1e-3, "bf16": 8e-3, "f32": 1e-5, "complex<f32>": 1e-5}


def strided(rank, element):
    return f"memref<{'?x' * rank}{element}, strided<[{', '.join('?' * rank)}], offset: ?>>"


def terms(element, shape):
    """Alike in size, and with a sum that a half can hold."""
    return ((np.random.default_rng(0).random(shape, np.float32) + 1) / 512).astype(DTYPES[element])


@pytest.mark.parametrize("level", [0, 3])
@pytest.mark.parametrize("element", DTYPES)
@pytest.mark.parametrize("axes", [[0], [1], [0, 1]], ids=str)
def test_reduce(element, axes, level):
    add = "complex.add" if "complex" in element else "arith.addf"
    whole, rest = strided(2, element), strided(2 - len(axes), element)
    f = mj.compile(
        f"""func.func @f(%x: {whole}, %sums: {rest}) {{
          linalg.reduce {{{add}}} ins(%x : {whole}) outs(%sums : {rest}) dimensions = {axes}
          return
        }}""",
        opt_level=level,
    ).f
    tall = terms(element, (COUNT // 2, 2))
    for x in (tall, np.asfortranarray(tall), tall[::-1, ::-1]):
        x = x.T if axes == [1] else x
        wanted = x.astype(np.complex128).sum(tuple(axes))
        f(x, sums := np.zeros(np.shape(wanted), x.dtype))
        np.testing.assert_allclose(sums.astype(np.complex128), wanted, rtol=TOLERANCES[element])


@pytest.mark.parametrize("element", ["f16", "bf16"])
def test_a_narrow_total_that_is_extended_at_each_step(element):
    f = mj.compile(f"""func.func @f(%x: memref<?x{element}>, %sum: memref<{element}>) {{
      linalg.reduce ins(%x : memref<?x{element}>) outs(%sum : memref<{element}>) dimensions = [0]
      (%a: {element}, %s: {element}) {{
        %term = arith.extf %a : {element} to f32
        %total = arith.extf %s : {element} to f32
        %wide = arith.addf %term, %total : f32
        %narrow = arith.truncf %wide : f32 to {element}
        linalg.yield %narrow : {element}
      }}
      return
    }}""").f
    f(x := terms(element, COUNT), total := np.zeros((), x.dtype))
    np.testing.assert_allclose(np.float64(total), np.float64(x).sum(), TOLERANCES[element])


@pytest.mark.parametrize("element", ["f16", "bf16", "f32"])
def test_matmul_with_a_long_inner_axis(element):
    matrix = strided(2, element)
    f = mj.compile(f"""func.func @f(%a: {matrix}, %b: {matrix}, %c: {matrix}) {{
      linalg.matmul ins(%a, %b : {matrix}, {matrix}) outs(%c : {matrix})
      return
    }}""").f
    a = terms(element, (2, COUNT // 4))
    b = np.ones((COUNT // 4, 2), a.dtype)
    f(a, b, c := np.zeros((2, 2), a.dtype))
    np.testing.assert_allclose(
        np.float64(c), np.float64(a) @ np.float64(b), TOLERANCES[element] * 4
    )


@pytest.mark.parametrize("element", ["f16", "bf16"])
def test_rows_of_a_narrow_softmax_sum_to_one(element):
    t = f"tensor<?x?x{element}>"
    f = mj.compile(f"""func.func @f(%x: {t}) -> {t} {{
      %r = linalg.softmax dimension(1) ins(%x : {t}) outs(%x : {t}) -> {t}
      return %r : {t}
    }}""").f
    rows = f(terms(element, (3, 100_000)))
    np.testing.assert_allclose(rows.astype(np.float64).sum(1), 1, rtol=0.01)


CSR = "#sparse_tensor.encoding<{map = (i, j) -> (i: dense, j: compressed)}>"
LONG = 1_000_000
# By op: the shapes of its two inputs and of its output. Each output is the sum of LONG tenths.
WINDOWS = {
    "conv_1d": ((LONG + 8,), (LONG,), (9,)),
    "conv_2d_nhwc_hwcf": ((1, 501, 1001, 2), (500, 1000, 2, 8), (1, 2, 2, 8)),
    "pooling_nhwc_sum": ((1, 1000, 1000, 4), (1000, 1000), (1, 1, 1, 4)),
    "batch_reduce_matmul": ((LONG // 2, 2, 2), (LONG // 2, 2, 2), (2, 2)),
    "matvec": ((2, LONG), (LONG,), (2,)),
}


@pytest.mark.parametrize("level", [0, 3])
@pytest.mark.parametrize("op", WINDOWS)
def test_a_long_window_or_sparse_row(op, level):
    shapes = WINDOWS[op]
    a, b, c = (f"tensor<{'?x' * len(shape)}f32>" for shape in shapes)
    a = f"tensor<?x?xf32, {CSR}>" if op == "matvec" else a
    f = mj.compile(
        f"""func.func @f(%a: {a}, %b: {b}, %c: {c}) -> {c} {{
          %r = linalg.{op} ins(%a, %b : {a}, {b}) outs(%c : {c}) -> {c}
          return %r : {c}
        }}""",
        opt_level=level,
    ).f
    sums = f(*(np.full(s, value, np.float32) for s, value in zip(shapes, (0.1, 1, 0), strict=True)))
    np.testing.assert_allclose(sums, LONG / 10, rtol=1e-5)


@pytest.mark.parametrize("element", ["f16", "f32"])
def test_a_sum_under_a_condition(element):
    f = mj.compile(f"""
    !E = {element}
    func.func @f(%x: memref<?x!E>, %sum: memref<!E>) {{
      linalg.reduce ins(%x : memref<?x!E>) outs(%sum : memref<!E>) dimensions = [0]
      (%a: !E, %s: !E) {{
        %is_number = arith.cmpf ord, %a, %a : !E
        %next = scf.if %is_number -> !E {{
          %more = arith.addf %s, %a : !E
          scf.yield %more : !E
        }} else {{
          scf.yield %s : !E
        }}
        linalg.yield %next : !E
      }}
      return
    }}""").f
    x = terms(element, COUNT)
    x[::7] = np.nan
    f(x, total := np.zeros((), x.dtype))
    np.testing.assert_allclose(total, np.nansum(np.float64(x)), TOLERANCES[element])
