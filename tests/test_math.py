import math

import ml_dtypes
import mpmath
import numpy as np
import pytest
from helpers import function

import mlirjit as mj

FLOATS = {"f32": np.float32, "f64": np.float64}
SPECIAL = [0.0, -0.0, np.inf, -np.inf, np.nan, 1.0, -1.0]


def elementwise(op, element, **options):
    t = f"tensor<?x{element}>"
    return mj.compile(function(f"%x: {t}", t, f"%r = {op} %x : {t}\nreturn %r : {t}"), **options).f


def samples(dtype):
    """Every binade, the range where exp is finite, and the neighbourhood of one."""
    generator, info = np.random.default_rng(0), np.finfo(dtype)
    bits = generator.integers(0, 256, 1000 * info.bits // 8, np.uint8).view(dtype)
    limit = 1.1 * math.log(info.max)
    spread = [generator.uniform(-limit, limit, 1000), generator.uniform(-2, 2, 2000)]
    tiny = [info.smallest_subnormal, 3 * info.smallest_subnormal, info.tiny, info.max]
    return np.concatenate([bits[np.isfinite(bits)], *spread, tiny]).astype(dtype)


@pytest.mark.parametrize("element", FLOATS)
@pytest.mark.parametrize("name", ["exp", "log", "tanh", "expm1", "log1p", "erf", "sin", "asinh"])
def test_within_4_ulp_of_mpmath(name, element):
    dtype = FLOATS[element]
    x = samples(dtype)
    x = x[x > {"log": 0, "log1p": -1}.get(name, -np.inf)]
    x = x[np.abs(x) < 1e4] if name in ("exp", "expm1") else x
    with mpmath.workprec(120), np.errstate(over="ignore", invalid="ignore"):
        exact = [getattr(mpmath, name)(value) for value in x.tolist()]
        rounded = np.array([float(value) for value in exact]).astype(dtype)
        result = elementwise(f"math.{name}", element)(x)
        finite = np.isfinite(rounded)
        np.testing.assert_array_equal(result[~finite], rounded[~finite])
        ulps = np.spacing(np.abs(rounded))
        errors = [abs(float(result[i]) - exact[i]) / float(ulps[i]) for i in np.flatnonzero(finite)]
    assert max(errors) <= 4


@pytest.mark.parametrize("element", FLOATS)
@pytest.mark.parametrize("name", ["exp", "log", "tanh"])
def test_special_values(name, element):
    x = np.array(SPECIAL * 9, FLOATS[element])
    with np.errstate(all="ignore"):
        expected = getattr(np, name)(x)
    result = elementwise(f"math.{name}", element)(x)
    np.testing.assert_allclose(result, expected, rtol=4 * np.finfo(x.dtype).eps)
    assert (np.signbit(result) == np.signbit(expected))[expected == 0].all()


@pytest.mark.parametrize(
    ("name", "oracle"),
    [("cbrt", math.cbrt), ("erfc", math.erfc), ("atanh", math.atanh), ("rsqrt", lambda x: x**-0.5)],
)
@pytest.mark.parametrize(("element", "dtype"), [("f16", np.float16), ("bf16", ml_dtypes.bfloat16)])
def test_functions_that_llvm_lacks_on_small_floats(name, oracle, element, dtype):
    result = elementwise(f"math.{name}", element)(np.array([0.25, 0.5], dtype))
    np.testing.assert_allclose(result.astype(float), [oracle(0.25), oracle(0.5)], rtol=1e-2)


def binary(op, name, other=None):
    types = f"{name}, {other}" if other else name
    body = f"%r = {op} %a, %b : {types}\nreturn %r : {name}"
    return mj.compile(function(f"%a: {name}, %b: {other or name}", name, body)).f


def test_complex_division_does_not_overflow():
    assert binary("complex.div", "complex<f64>")(1e200 + 1e200j, 1e200 + 1e200j) == 1


def test_integer_powers():
    assert binary("math.ipowi", "i32")(-3, 5) == -243
    power = binary("math.fpowi", "f64", "i64")
    assert power(1.0000001, 10**7) == pytest.approx(1.0000001 ** (10**7), rel=1e-15)
    assert (power(-1.0, 2**62 + 1), power(-2.0, -3), power(0.0, 0)) == (-1, -0.125, 1)


@pytest.mark.parametrize(("a", "b"), [(7, 2), (-7, 2), (7, -2), (-7, -2), (0, 5), (-(2**31), 3)])
def test_rounded_divisions(a, b):
    assert binary("arith.floordivsi", "i32")(a, b) == a // b
    assert binary("arith.ceildivsi", "i32")(a, b) == -(-a // b)


def test_maximum_orders_zeros_and_keeps_nan():
    maximum = binary("arith.maximumf", "f64")
    assert math.copysign(1, maximum(0.0, -0.0)) == math.copysign(1, maximum(-0.0, 0.0)) == 1
    assert math.isnan(maximum(1.0, math.nan))


def test_types_that_need_the_compilers_helpers(either_compile):
    body = """%wide = arith.extsi %a : i64 to i128
              %square = arith.muli %wide, %wide : i128
              %divisor = arith.extsi %b : i64 to i128
              %quotient = arith.divsi %square, %divisor : i128
              %quad = arith.sitofp %quotient : i128 to f128
              %root = math.sqrt %quad : f128
              %double = arith.truncf %root : f128 to f64
              %half = arith.truncf %x : f64 to f16
              %brain = arith.truncf %x : f64 to bf16
              return %double, %half, %brain : f64, f16, bf16"""
    f = either_compile(function("%a: i64, %b: i64, %x: f64", "f64, f16, bf16", body)).f
    assert f(2**62, 2**20, 0.1) == (2.0**52, float(np.float16(0.1)), float(ml_dtypes.bfloat16(0.1)))


def test_8_bit_floats():
    t = "tensor<?xf8E4M3FN>"
    body = f"%p = arith.mulf %x, %y : {t}\n%r = math.sqrt %p : {t}\nreturn %r : {t}"
    x = np.linspace(0.1, 20, 50).astype(ml_dtypes.float8_e4m3fn)
    result = mj.compile(function(f"%x: {t}, %y: {t}", t, body)).f(x, x[::-1])
    np.testing.assert_array_equal(result, np.sqrt(x * x[::-1]), strict=True)


def test_a_scalar_loop_keeps_its_order_unless_fastmath():
    body = """%n = memref.dim %x, %c0 : memref<?xf32>
              %zero = arith.constant 0.0 : f32
              %r = scf.for %i = %c0 to %n step %c1 iter_args(%sum = %zero) -> f32 {
                %v = memref.load %x[%i] : memref<?xf32>
                %next = arith.addf %sum, %v : f32
                scf.yield %next : f32
              }
              return %r : f32"""
    source, x = function("%x: memref<?xf32>", "f32", body), np.full(100_000, 0.1, np.float32)
    assert mj.compile(source).f(x) == np.cumsum(x)[-1]
    fast = mj.compile(source, fastmath=True)
    assert fast.f(x) == pytest.approx(10_000, rel=1e-3)
    assert "llvm.vector.reduce.fadd" in fast.ir("llvm")
