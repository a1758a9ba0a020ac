"""Integer division of arrays, which is done by multiplying or in floats, against NumPy."""

import numpy as np
import pytest
from helpers import agrees, ir_of

import mlirjit as mj

DTYPES = ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"]


def awkward(dtype):
    """Small numbers, and those around each power of two and at the ends of the range."""
    info = np.iinfo(dtype)
    near = [sign * 2**p + step for p in range(65) for step in (-1, 0, 1) for sign in (1, -1)]
    return np.array(
        sorted({n for n in [*near, *range(-12, 13)] if info.min <= n <= info.max}), dtype
    )


def dividends(dtype):
    info = np.iinfo(dtype)
    spread = np.random.default_rng(0).integers(info.min, info.max, 500, dtype)
    return np.concatenate([awkward(dtype), spread])


@mj.jit
def divided(a, b):
    return a // b, a % b, np.fmod(a, b)


@pytest.mark.parametrize("dtype", DTYPES)
def test_by_a_scalar(dtype):
    a = dividends(dtype)
    for b in awkward(dtype):
        agrees(divided, a, b)
    agrees(divided, a[:0], a.dtype.type(0))


@pytest.mark.parametrize("dtype", DTYPES)
def test_by_an_array(dtype):
    a, b = np.meshgrid(dividends(dtype), awkward(dtype))
    agrees(divided, a.ravel(), b.ravel())


@pytest.mark.parametrize("dtype", DTYPES)
def test_by_constants(dtype):
    def by_positive(a):
        return a // 1, a // 2, a % 64, a // 7, a % 10, a // 127, np.fmod(a, 3), a // 0, a % 0

    def by_negative(a):
        return a // -1, a % -1, a // -4, a % -4, a // -128, a % -7, np.fmod(a, -1), np.fmod(a, -5)

    agrees(by_positive, dividends(dtype))
    if dtype[0] == "i":
        agrees(by_negative, dividends(dtype))


def test_a_sum_of_remainders():
    a = np.random.default_rng(0).integers(-(10**9), 10**9, 100_003)
    agrees(lambda a, k: ((a % 10).sum(), (a // k).max()), a, 37)


@pytest.mark.parametrize("function", [lambda a, k: a // 10, lambda a, k: a % k])
def test_no_vector_is_divided_by_a_variable(function):
    lines = ir_of(mj.jit(function).specialize(np.ones(9, np.int32), 3), "llvm").splitlines()
    assert not [
        line for line in lines if (" udiv <" in line or " sdiv <" in line) and "splat" not in line
    ]
    assert any("x i32>" in line for line in lines)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_remainders_of_floats_are_exact(dtype):
    rng, info = np.random.default_rng(0), np.finfo(dtype)
    special = [0, 1, 0.1, 0.3, 3, np.inf, np.nan, info.max, info.tiny, info.smallest_subnormal]
    edges = np.array([*special, *np.negative(special)], dtype)
    b = (rng.normal(size=3000) * 2.0 ** rng.integers(-6, 6, 3000)).astype(dtype)
    with np.errstate(all="ignore"):
        multiples = (b * np.round(2.0 ** rng.uniform(0, info.nmant + 2, 3000))).astype(dtype)
        near = [np.nextafter(multiples, info.dtype.type(end)) for end in (-np.inf, np.inf)]
        pairs = [np.meshgrid(edges, edges), *((a, b) for a in (multiples, *near, b[::-1].copy()))]
        for a, divisor in pairs:
            got, expected = divided(a, divisor)[1:], (a % divisor, np.fmod(a, divisor))
            np.testing.assert_array_equal(got, expected, strict=True)
            assert (np.signbit(got) == np.signbit(expected))[~np.isnan(expected)].all()
