"""Derivatives at zeros and outside domains, against closed forms and finite differences."""

import math

import numpy as np
import pytest

import mlirjit as mj

MODES = [mj.jacfwd, mj.jacrev]
each_mode = pytest.mark.parametrize("mode", MODES)


def second_differences(function, x, step=1e-6):
    steps = step * np.eye(len(x))
    signs = [(1, 1), (1, -1), (-1, 1), (-1, -1)]

    def entry(u, v):
        return sum(a * b * function(x + a * u + b * v) for a, b in signs) / (4 * step**2)

    return np.array([[entry(u, v) for u in steps] for v in steps])


def stored_norms(x):
    n = np.linalg.norm(x.reshape(2, 2), axis=1)
    return (n**2).sum() + 3 * n[0] ** 2


def stored_hypot(x):
    sizes = np.ones(20)
    sizes[3] = -3 * math.hypot(x[0], x[1], x[2])
    return sizes @ sizes


def stored_spectrum(x):
    sizes, total = np.abs(np.fft.fft(x)), 0.0
    for i in range(len(sizes)):
        total += (i + 1) * sizes[i] * sizes[i]
    return total


def through_branches(x):
    total = 0.0
    for i in range(len(x)):
        n = np.linalg.norm(x[i:]) / 2 if i % 2 else x[i] + x[0]
        total += n * n
    return total


def carried(x):
    n, total, i = 0.0, 0.0, 0
    while i < len(x):
        total += n**2
        n = np.linalg.norm(x[i:])
        i += 1
    return total


def overwritten(x):
    n = np.hypot(x, x[::-1])
    n[0] = x[1]
    return (n * n).sum()


def listed(x):
    sizes = [abs(complex(v, x[0])) for v in x]
    return sum([size * size for size in sizes])


def norm_of_tail(x, depth):
    return 2 * norm_of_tail(x[1:], depth - 1) if depth else np.linalg.norm(x)


def through_recursion(x):
    return norm_of_tail(x, 2) ** 2


def in_parallel(x):
    n, total = np.empty(len(x)), 0.0
    for i in mj.prange(len(x)):
        n[i] = math.sqrt(x[i] ** 2 + x[0] ** 2)
    for i in mj.prange(len(x)):
        total += math.cosh(n[i])
    return total


def weighted(x):
    n = np.zeros(20)
    n[1] = np.sqrt((np.arange(1.0, 5) * x * x).sum())
    return (n * n).sum()


def matern(x):
    points = x.reshape(2, 2)
    r = np.sqrt(((points[:, None] - points[None]) ** 2).sum(axis=2))
    return ((1 + r) * np.exp(-r)).sum()


def size_of_norm(x):
    return abs(np.linalg.norm(x)) ** 2


def cosine(x):
    return (2 + x[0]) * np.cos(3 * np.linalg.norm(x))


@pytest.mark.parametrize(
    "function",
    [
        *(stored_norms, stored_hypot, stored_spectrum, through_branches, carried, overwritten),
        *(listed, through_recursion, in_parallel, weighted, matern, size_of_norm, cosine),
    ],
)
@each_mode
def test_a_smooth_function_of_a_norm_keeps_its_curvature(function, mode):
    hessian = mj.jacfwd(mode(function))
    for x in np.zeros(4), np.array([0.3, -0.2, 0.5, 0.1]):
        expected = second_differences(function, x, 1e-4)
        np.testing.assert_allclose(hessian(x), expected, atol=2e-3)


@each_mode
def test_a_norm_keeps_its_curvature_under_reverse_mode(mode):
    found = mj.jacrev(mode(stored_norms))(np.zeros(4, np.float32))
    np.testing.assert_equal(found + 0, np.diag([8, 8, 2, 2]))


def test_a_third_derivative_counts_a_norms_curvature_once():
    # (2 + x) * (1 - 9 * x**2 / 2 + ...)
    assert mj.jacfwd(mj.hessian(cosine))(np.zeros(1)).item() == pytest.approx(-27)


def test_a_distance_that_is_always_zero_adds_no_curvature():
    def energy(x):
        points = x.reshape(2, 2)
        r = np.sqrt(((points[:, None] - points[None]) ** 2).sum(axis=2))
        return (r**1.25 + np.exp(-r) + np.where(r > 0, 1 / r, 0.0)).sum()

    x = np.array([0.3, -0.2, 1.5, 0.1])
    with np.errstate(divide="ignore"):
        expected = second_differences(energy, x, 1e-4)
    np.testing.assert_allclose(mj.hessian(energy)(x), expected, atol=1e-5)


@pytest.mark.parametrize(
    "square",
    [
        lambda x: abs(x) ** 2,
        lambda x: math.copysign(x, -2.0) ** 2,
        lambda x: 2 * np.cosh(np.copysign(x, 3.0)),
    ],
)
@each_mode
def test_an_abs_or_a_copied_sign_keeps_its_curvature(square, mode):
    assert mode(square)(0.0) == 0
    assert [outer(mode(square))(0.0) for outer in MODES] == [2, 2]


@pytest.mark.parametrize(
    "odd",
    [
        lambda x: math.copysign(math.log1p(abs(x)), x),
        lambda x: np.copysign(1.0, x) * np.expm1(np.abs(x)),
        lambda x: np.copysign(-np.tanh(abs(x)), x),
        lambda x: np.copysign(x, x),
    ],
)
@each_mode
def test_an_odd_function_that_copies_a_sign(odd, mode):
    assert [mode(odd)(x) for x in (0.0, -0.0)] == [1, 1]
    assert mode(odd)(-0.5) == pytest.approx((odd(-0.499999) - odd(-0.500001)) / 2e-6)


@pytest.mark.parametrize("name", ["hypot", "copysign"])
def test_a_call_of_libm_keeps_its_curvature(name):
    module = mj.compile(f"""func.func private @{name}(f64, f64) -> f64
    func.func @f(%x: f64, %y: f64) -> f64 {{
      %r = func.call @{name}(%x, %y) : (f64, f64) -> f64
      %square = arith.mulf %r, %r : f64
      return %square : f64
    }}""")
    assert mj.hessian(module.f)(0.0, 0.0) == 2


@pytest.mark.parametrize(
    "function",
    [
        lambda x: np.sqrt(x) ** 2,
        lambda x: (3 * x**0.5) ** 2,
        lambda x: np.log(x),
        lambda x: np.log2(x),
        lambda x: np.log10(x),
        lambda x: np.log1p(x),
        lambda x: np.arctanh(x),
    ],
)
@each_mode
def test_there_is_no_slope_outside_the_domain(function, mode):
    x, step = np.array([-2.0, 0.5]), 1e-6
    slope = (function(x[1] + step) - function(x[1] - step)) / (2 * step)
    np.testing.assert_allclose(mode(function)(x).diagonal(), [np.nan, slope], rtol=1e-7)


@pytest.mark.parametrize(
    "root",
    [
        lambda x, a: np.sqrt(x[0] * x[0] / a[0] + x[1] * x[1] / a[1]),
        lambda x, a: np.sqrt((x**2 / a).sum() / 3),
        lambda x, a: np.sqrt(x[0] ** 2 / 2 + x[1] ** 2 / -2),
    ],
)
@each_mode
def test_squares_that_cancel_are_not_a_norm(root, mode):
    a = np.array([2.0, -2.0])
    assert mode(root)(np.ones(2), a).tolist() == [np.inf, -np.inf]
    assert mode(root)(np.zeros(2), np.abs(a)).tolist() == [0, 0]


@each_mode
def test_a_function_that_is_flat_in_a_weighted_root_has_no_known_slope(mode):
    # The slope by the weight is -2, which is the limit of zero times an infinity.
    slopes = mode(lambda x: np.cos(np.sqrt(x[0] * x[1] * x[1])))(np.array([0.0, 2.0]))
    np.testing.assert_equal(slopes + 0, [np.nan, 0])


def test_a_kernel_has_slopes_by_its_length_scales():
    points = np.array([[0.0, 1.0], [3.0, 5.0], [1.0, 1.0]])

    def kernel(scales):
        r = np.sqrt(((points[:, None] - points[None]) ** 2 / scales).sum(axis=2))
        return ((1 + r) * np.exp(-r)).sum()

    assert mj.check_grad(kernel, np.array([2.0, 3.0]))


@pytest.mark.parametrize("size", [2, 30])
@each_mode
def test_a_norm_of_any_order_has_no_slope_at_zero(mode, size):
    assert not mode(lambda x: np.linalg.norm(x, 3))(np.zeros(size)).any()
    assert not mode(lambda x, p: np.linalg.norm(x, p))(np.zeros(size), 2.5).any()


def root_of_stored_cubes(x):
    cubes = np.zeros(20)
    cubes[int(x)] = x * x * x
    return np.cbrt(cubes[0])


@pytest.mark.parametrize(
    "function",
    [
        lambda x: (x**3) ** (1 / 3),
        lambda x: np.cbrt(x - np.sin(x)),
        lambda x: np.sqrt(1 - np.cos(x)),
        lambda x: np.arccos(np.cos(x)),
        lambda x: (np.full(20, x) ** 3).sum() ** (1 / 3),
        root_of_stored_cubes,
    ],
)
@each_mode
def test_a_root_of_a_flat_operand_has_no_known_slope(function, mode):
    assert np.isnan(mode(function)(0.0))
    slope = (function(0.5 + 1e-6) - function(0.5 - 1e-6)) / 2e-6
    assert mode(function)(0.5) == pytest.approx(slope)


@pytest.mark.parametrize(
    "function",
    [
        lambda x, y: np.sqrt(np.maximum(x**3 - 2, 0)),
        lambda x, y: np.sqrt(np.sin(x) * y),
        lambda x, y: np.cbrt(y**3 / x),
        lambda x, y: np.sqrt(x - x + y),
    ],
)
def test_a_root_of_an_operand_that_stands_still_has_no_tangent(function):
    assert mj.jvp(function, (1.0, 0.0), (1.0, 0.0)) == (0, 0)


@pytest.mark.parametrize("kind", [int, float, complex])
def test_a_complex_power_at_zero(kind):
    def power(z, n):
        return z**n

    slope, curvature = (d(power, holomorphic=True) for d in (mj.grad, mj.hessian))
    assert [slope(0j, kind(n)) for n in range(4)] == [0, 1, 0, 0]
    assert [curvature(0j, kind(n)) for n in range(4)] == [0, 0, 2, 0]


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
@each_mode
def test_a_complex_power_at_zero_by_both_operands(mode, dtype):
    z, n = np.zeros(3, dtype), np.array([1, 2, 2.5], dtype)
    by_z, by_n = mode(lambda z, n: (z**n).sum(), argnums=(0, 1), holomorphic=True)(z, n)
    assert (by_z.tolist(), by_n.tolist()) == ([1, 0, 0], [0, 0, 0])


root = mj.custom_derivative(np.sqrt, vjp=lambda seed, y, x: seed / (2 * y))
scaled_log = mj.custom_derivative(
    lambda x, k: k * np.log(x),
    vjp=lambda seed, y, x, k: (-(-k * seed) / x, (seed * np.log(x)).sum()),
)
roots_of_sums = mj.custom_derivative(
    lambda x: np.sqrt(np.cumsum(x)), vjp=lambda seed, y, x: np.cumsum((seed / (2 * y))[::-1])[::-1]
)


@pytest.mark.parametrize(
    ("function", "slopes"),
    [
        (lambda x: root(x)[1], [0, 0.25]),
        (lambda x: root(np.sqrt(4 * x))[1], [0, 0.125]),
        (lambda x: np.where(x > 0, root(x), x).sum(), [1, 0.25]),
        (lambda x: scaled_log(x, x[1])[1], [0, 1 + math.log(4)]),
        (lambda x: roots_of_sums(x)[1], [0.25, 0.25]),
        (lambda x: (root(x) * root(x)).sum(), [np.nan, 1]),
    ],
)
def test_a_vjp_rule_skips_only_the_elements_that_are_not_used(function, slopes):
    np.testing.assert_allclose(mj.grad(function)(np.array([0.0, 4.0])), slopes)


def test_a_partly_used_vjp_rule_has_a_hessian():
    hessian = mj.hessian(lambda x: (root(x)[1:] - 2) @ (root(x)[1:] - 2))(np.array([1.0, 4.0]))
    np.testing.assert_allclose(hessian, [[0, 0], [0, 0.125]])
