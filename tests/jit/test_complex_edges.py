"""Roots, magnitudes and quotients of complex numbers, on each path that expands them."""

import itertools

import numpy as np
import pytest

import mlirjit as mj


def of_arrays(z):
    return np.sqrt(z), np.abs(z)


def in_a_loop(z):
    roots, sizes = np.empty_like(z), np.empty_like(z.real)
    for i in range(len(z)):
        roots[i], sizes[i] = np.sqrt(z[i]), np.abs(z[i])
    return roots, sizes


@pytest.mark.parametrize("opt_level", [0, 3])
@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
@pytest.mark.parametrize("function", [of_arrays, in_a_loop])
def test_edge_values(function, dtype, opt_level):
    limits = np.finfo(dtype)
    sizes = [0.0, limits.smallest_subnormal, 1e-20, 0.3, 1, 4, 1e20, limits.max, np.inf, np.nan]
    parts = [sign * float(size) for size in sizes for sign in (1, -1)]
    z = np.array([complex(*pair) for pair in itertools.product(parts, parts)], dtype)
    with np.errstate(all="ignore"):
        expected = of_arrays(z)
    for ours, theirs in zip(mj.jit(function, opt_level=opt_level)(z), expected, strict=True):
        # C leaves one sign open, that of the root of minus infinity with a NaN.
        ours, theirs = (x[~(np.isneginf(z.real) & np.isnan(z.imag))] for x in (ours, theirs))
        for part in (np.real, np.imag):
            np.testing.assert_allclose(part(ours), part(theirs), 4 * limits.eps, limits.tiny)
            is_zero = part(theirs) == 0
            assert (np.signbit(part(ours)) == np.signbit(part(theirs)))[is_zero].all()


def quotients_in_a_loop(a, b):
    out = np.empty_like(a)
    for i in range(len(a)):
        out[i] = a[i] / b[i]
    return out


def quotients_of_arrays(a, b):
    return a / b


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
@pytest.mark.parametrize("function", [quotients_of_arrays, quotients_in_a_loop])
def test_the_sign_of_a_zero_divisor_is_ignored(function, dtype):
    zeros = [complex(*pair) for pair in itertools.product([0.0, -0.0], repeat=2)]
    pairs = itertools.product([1 + 1j, -2 + 3j, 1, -1j, 0], [*zeros, 2j])
    a, b = np.array(list(pairs), dtype).T.copy()
    with np.errstate(all="ignore"):
        expected = a / b
    parts = expected.real.dtype
    np.testing.assert_array_equal(mj.jit(function)(a, b).view(parts), expected.view(parts))


def sines_in_a_loop(z):
    sines, cosines = np.empty_like(z), np.empty_like(z)
    for i in range(len(z)):
        sines[i], cosines[i] = np.sin(z[i]), np.cos(z[i])
    return sines, cosines


def sines_of_arrays(z):
    return np.sin(z), np.cos(z)


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
@pytest.mark.parametrize("function", [sines_of_arrays, sines_in_a_loop])
def test_sines_and_cosines(function, dtype):
    sizes = [0.0, 1e-30, 0.3, np.pi / 2, 4, 88.9, 709, 710.6, 730, 1e20, np.inf, np.nan]
    parts = [sign * size for size in sizes for sign in (1, -1)]
    z = np.array([complex(*pair) for pair in itertools.product(parts, parts)], dtype)
    with np.errstate(all="ignore"):
        expected = [x.astype(dtype) for x in sines_of_arrays(z.astype(complex))]
    for ours, theirs in zip(mj.jit(function)(z), expected, strict=True):
        for part in (np.real, np.imag):
            np.testing.assert_allclose(part(ours), part(theirs), 8 * np.finfo(dtype).eps)
            is_zero = part(theirs) == 0
            assert (np.signbit(part(ours)) == np.signbit(part(theirs)))[is_zero].all()
