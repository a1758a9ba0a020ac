import ctypes
import math

import ml_dtypes
import mpmath
import numpy as np
import pytest
from helpers import compile_for, function, vector_targets

import mlirjit as mj

FLOATS = {"f32": np.float32, "f64": np.float64}
UNARY = [
    "exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "cbrt", "erf", "erfc", "sin", "cos",
    "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh",
]  # fmt: skip
DOMAINS = {"log1p": (-1, np.inf), "acosh": (1, np.inf), "erfc": (-30, 30)}
DOMAINS |= dict.fromkeys(["log", "log2", "log10"], (0, np.inf))
DOMAINS |= dict.fromkeys(["asin", "acos", "atanh"], (-1, 1))
DOMAINS |= dict.fromkeys(["exp", "exp2", "expm1", "sinh", "cosh"], (-1e4, 1e4))
EXACT = {
    "exp2": lambda x: mpmath.power(2, x),
    "log2": lambda x: mpmath.log(x, 2),
    "cbrt": lambda x: mpmath.sign(x) * mpmath.cbrt(abs(x)),
    "powf": mpmath.power,
}


def elementwise(op, element, target="host", operands="%x"):
    t = f"tensor<?x{element}>"
    parameters = ", ".join(f"{name}: {t}" for name in operands.split(", "))
    return compile_for(
        target, function(parameters, t, f"%r = {op} {operands} : {t}\nreturn %r : {t}")
    ).f


def samples(dtype, count=400, seed=0):
    """Every binade, the range where exp is finite, small numbers, and those near 1 and pi's."""
    generator, info = np.random.default_rng(seed), np.finfo(dtype)
    bits = generator.integers(0, 256, count * info.bits // 8, np.uint8).view(dtype)
    limit = 1.5 * math.log(info.max)
    spread = [generator.uniform(-reach, reach, count) for reach in (limit, 28, 4, 1)]
    near_one = 1 + generator.uniform(-1, 1, count) * 2.0 ** -generator.uniform(0, info.nmant, count)
    turns = np.round(2 ** generator.uniform(0, 21, count // 4)) * np.pi / 2
    tiny = [info.smallest_subnormal, 3 * info.smallest_subnormal, info.tiny, info.max]
    return np.concatenate([bits[np.isfinite(bits)], *spread, near_one, turns, tiny]).astype(dtype)


def largest_errors(name, element, *arguments):
    """In ULPs, for each width of vector."""
    dtype, oracle = FLOATS[element], EXACT.get(name) or getattr(mpmath, name)
    with mpmath.workprec(120), np.errstate(over="ignore", invalid="ignore"):
        exact = list(map(oracle, *(argument.tolist() for argument in arguments)))
        rounded = np.array([float(value) for value in exact]).astype(dtype)
        finite = np.isfinite(rounded)
        ulps = np.spacing(np.minimum(np.abs(rounded), np.finfo(dtype).max / 2))
        for target in vector_targets():
            operands = ", ".join(["%x", "%y"][: len(arguments)])
            result = elementwise(f"math.{name}", element, target, operands)(*arguments)
            np.testing.assert_array_equal(result[~finite], rounded[~finite])
            assert np.isfinite(result[finite]).all()
            yield max(
                abs(float(result[i]) - exact[i]) / float(ulps[i]) for i in np.flatnonzero(finite)
            )


@pytest.mark.parametrize("element", FLOATS)
@pytest.mark.parametrize("name", UNARY)
def test_within_4_ulp_of_mpmath(name, element):
    x = samples(FLOATS[element])
    low, high = DOMAINS.get(name, (-np.inf, np.inf))
    assert max(largest_errors(name, element, x[(low < x) & (x < high)])) <= 4


@pytest.mark.parametrize("element", FLOATS)
def test_functions_of_two_within_4_ulp(element):
    dtype, generator = FLOATS[element], np.random.default_rng(1)
    x = samples(dtype)
    x = x[(x != 0) & (np.abs(x) != 1)]
    assert max(largest_errors("atan2", element, x, generator.permutation(x))) <= 4
    # Exponents that spread the results over the whole range, and a little past it.
    y = generator.uniform(-1.2, 1.1, len(x)) * np.log(np.finfo(dtype).max) / np.log(np.abs(x))
    assert (
        max(largest_errors("powf", element, x, np.where(x < 0, np.round(y), y).astype(dtype))) <= 4
    )


@pytest.mark.parametrize("element", FLOATS)
@pytest.mark.parametrize("n", [-32, -7, -2, 3, 5, 6, 12, 31])
def test_constant_whole_powers(n, element):
    info, t = np.finfo(FLOATS[element]), f"tensor<?x{element}>"
    # Some results are subnormal, and some overflow.
    spread = float(info.max) ** (np.random.default_rng(0).uniform(-1.2, 1.1, 2000) / n)
    x = np.concatenate([samples(info.dtype), spread, [0, np.inf, np.nan]]).astype(info.dtype)
    x = np.concatenate([x, -x])
    body = f"""%n = arith.constant {n}.0 : {element}
               %r = linalg.map ins(%x : {t}) outs(%x : {t}) (%a: {element}, %b: {element}) {{
                 %p = math.powf %a, %n : {element}
                 linalg.yield %p : {element}
               }}
               return %r : {t}"""
    expected = libm("powf", x, np.full(len(x), n))
    for target in vector_targets():
        result = compile_for(target, function(f"%x: {t}", t, body)).f(x)
        np.testing.assert_allclose(result, expected, 2 * info.eps, 3 * info.smallest_subnormal)
        assert (np.signbit(result) == np.signbit(expected))[~np.isnan(expected)].all()


def libm(name, *arguments):
    compute = getattr(ctypes.CDLL("libm.so.6"), name.replace("powf", "pow"))
    compute.restype = ctypes.c_double
    with np.errstate(over="ignore"):
        values = [compute(*map(ctypes.c_double, point)) for point in zip(*arguments, strict=True)]
        return np.array(values).astype(arguments[0].dtype)


@pytest.mark.parametrize("element", FLOATS)
@pytest.mark.parametrize("name", [*UNARY, "powf", "atan2"])
def test_special_values_are_as_in_c(name, element):
    info = np.finfo(FLOATS[element])
    sizes = [0, info.smallest_subnormal, 0.5, 1, 2, 3, 1e30, info.max, np.inf]
    x = np.array([*sizes, *np.negative(sizes), np.nan], info.dtype)
    arguments = [x] if name in UNARY else [grid.ravel() for grid in np.meshgrid(x, x)]
    expected = libm(name, *arguments)
    for target in vector_targets():
        operands = "%x" if name in UNARY else "%x, %y"
        result = elementwise(f"math.{name}", element, target, operands)(*arguments)
        np.testing.assert_allclose(result, expected, 4 * info.eps, info.smallest_subnormal)
        assert (np.signbit(result) == np.signbit(expected))[~np.isnan(expected)].all()


@pytest.mark.parametrize("element", FLOATS)
def test_results_that_are_whole_numbers_are_exact(element):
    n = np.arange(1, 11, dtype=FLOATS[element])
    base, exponent = (grid.ravel() for grid in np.meshgrid(n - 5, n))
    for target in vector_targets():
        power = elementwise("math.powf", element, target, "%x, %y")(base, exponent)
        assert power.tolist() == [int(a) ** int(b) for a, b in zip(base, exponent, strict=True)]
        for name, x in {"log10": 10**n, "log2": 2**n, "cbrt": n**3, "sqrt": n**2}.items():
            np.testing.assert_array_equal(elementwise(f"math.{name}", element, target)(x), n)
        np.testing.assert_array_equal(elementwise("math.exp2", element, target)(n), 2**n)


@pytest.mark.parametrize("name", ["isinf", "isnan", "isfinite", "isnormal"])
def test_classes_of_floats(name):
    t, flags = "tensor<?xf32>", "tensor<?xi1>"
    f = mj.compile(function(f"%x: {t}", flags, f"%r = math.{name} %x : {t}\nreturn %r : {flags}")).f
    x = np.array([0, 1e-40, -1.2e-38, 1, -np.inf, np.inf, np.nan], np.float32)
    expected = [0, 0, 1, 1, 0, 0, 0] if name == "isnormal" else getattr(np, name)(x)
    np.testing.assert_array_equal(f(x), expected)


def test_very_many_functions_in_one_loop():
    t, count = "tensor<?xf64>", 150
    steps = [f"%x{i + 1} = math.{('cos', 'tanh')[i % 2]} %x{i} : {t}" for i in range(count)]
    f = mj.compile(function(f"%x0: {t}", t, "\n".join([*steps, f"return %x{count} : {t}"]))).f
    x = expected = np.linspace(-3, 3, 37)
    for _ in range(count // 2):
        expected = np.tanh(np.cos(expected))
    np.testing.assert_allclose(f(x), expected, rtol=1e-14)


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
