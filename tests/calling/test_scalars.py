import math
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest
from helpers import ROOT, identity
from hypothesis import given
from hypothesis import strategies as st

import mlirjit as mj


@pytest.mark.parametrize("bits", [2, 7, 8, 16, 24, 32, 63, 64])
def test_signless_integer_takes_both_ranges_and_returns_signed(either_compile, bits):
    f = either_compile(identity(f"i{bits}")).f
    half = 1 << bits - 1
    assert [f(-half), f(half - 1), f(half), f(2 * half - 1)] == [-half, half - 1, -half, -1]
    for outside in (-half - 1, 2 * half, 10**100):
        with pytest.raises(OverflowError, match=r"argument 0 \(%x\)"):
            f(outside)


@pytest.mark.parametrize(
    ("name", "lowest", "highest"),
    [("ui8", 0, 255), ("si8", -128, 127), ("ui64", 0, 2**64 - 1), ("si64", -(2**63), 2**63 - 1)],
)
def test_integer_with_a_sign(either_compile, name, lowest, highest):
    f = either_compile(identity(name)).f
    assert (f(lowest), f(highest)) == (lowest, highest)
    for outside in (lowest - 1, highest + 1):
        with pytest.raises(OverflowError):
            f(outside)


def test_i1_is_a_bool(either_compile):
    f = either_compile(identity("i1")).f
    assert [f(True), f(np.False_), f(1), f(0)] == [True, False, True, False]
    assert f(True) is True
    with pytest.raises(OverflowError):
        f(2)


@pytest.mark.parametrize(
    ("name", "dtype"), [("f16", np.float16), ("f32", np.float32), ("f64", np.float64)]
)
def test_floats_round_as_numpy_does(name, dtype):
    f = mj.compile(identity(name)).f

    @given(st.floats() | st.floats(-7e4, 7e4) | st.floats(-1e-4, 1e-4))
    def check(x):
        with np.errstate(over="ignore"):
            np.testing.assert_equal(f(x), float(dtype(x)))

    check()


@pytest.mark.parametrize(("name", "dtype"), [("f16", np.float16), ("bf16", ml_dtypes.bfloat16)])
def test_every_16_bit_float_and_every_tie_between_two(name, dtype):
    f = mj.compile(identity(name)).f
    with np.errstate(invalid="ignore", over="ignore"):
        exact = np.arange(1 << 15, dtype=np.uint16).view(dtype).astype(np.float64)
        numbers = np.concatenate([exact, -(exact[1:] + exact[:-1]) / 2])
        expected = numbers.astype(dtype).astype(np.float64)
    np.testing.assert_array_equal([f(x) for x in numbers.tolist()], expected)


@pytest.mark.parametrize("name", ["complex<f32>", "complex<f64>"])
def test_complex(either_compile, name):
    source = f"""func.func @f(%a: {name}, %k: i8, %b: {name}) -> ({name}, i8) {{
      %r = complex.mul %a, %b : {name}
      return %r, %k : {name}, i8
    }}"""
    f = either_compile(source).f
    assert f(1 + 2j, -3, np.complex64(3 - 1j)) == ((1 + 2j) * (3 - 1j), -3)
    assert f(2, 0, 0.5) == (1, 0)


def test_any_kind_of_real_number_is_a_float():
    f = mj.compile(identity("f64")).f
    numbers = [2, True, np.float32(0.5), np.int8(3), np.array(1.5), Fraction(1, 4), 2**80]
    assert [f(x) for x in numbers] == [float(x) for x in numbers]
    assert math.copysign(1, f(-0.0)) == -1


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("i32", 1.0),
        ("i32", np.float64(1)),
        ("i32", "1"),
        ("index", None),
        ("i1", 0.0),
        ("f64", "1.5"),
        ("f64", 1j),
        ("f64", np.complex64(1j)),
        ("f64", np.ones(1)),
        ("complex<f64>", "1j"),
    ],
)
def test_wrong_kind_of_scalar(either_compile, name, value):
    with pytest.raises(TypeError, match=r"f\(\) argument 0 \(%x\): expected .* got"):
        either_compile(identity(name)).f(value)


def test_several_results_are_a_tuple(either_compile):
    moments = either_compile(ROOT / "examples/moments.mlir").moments
    assert moments(np.array([1.0, 2, 3, 6])) == (3.0, 3.5)


def test_wrong_count_and_keywords():
    f = mj.compile(identity("f64")).f
    with pytest.raises(TypeError, match=r"takes 1 argument, got 0; missing argument 0 \(%x\)"):
        f()
    with pytest.raises(TypeError, match="takes 1 argument, got 2"):
        f(1.0, 2.0)
    with pytest.raises(TypeError, match="two values"):
        f(1.0, x=1.0)
    assert f.__call__(*[2.0]) == 2.0


def test_many_arguments():
    names = [f"%x{i}" for i in range(300)]
    types = ", ".join(["i16", "f32", "i64"] * 100)
    parameters = ", ".join(f"{n}: {t}" for n, t in zip(names, types.split(", "), strict=True))
    f = mj.compile(
        f"func.func @f({parameters}) -> ({types}) {{ return {', '.join(names)} : {types} }}"
    ).f
    assert f(*range(300)) == tuple(range(300))


def test_a_type_that_python_lacks_spoils_only_its_function():
    module = mj.compile(identity("i128") + identity("f64").replace("@f", "@g"))
    assert module.g(1.0) == 1.0
    with pytest.raises(TypeError, match="i128"):
        module.f(1)
