"""Inputs at the edges of the library's functions: each gives NumPy's result, or a clear error."""

import numpy as np
import pytest
from helpers import agrees, define
from scipy import special

import mlirjit as mj

X = np.array([3.0, 1, 4, 1.5, 5, 9])
F = np.asfortranarray(np.arange(12.0).reshape(3, 4))


def function_of(body):
    function = define("def f(x, a, n):\n    " + body.replace("; ", "\n    "))
    function.__globals__["special"] = special
    return function


@pytest.mark.parametrize(
    "body",
    [
        "w = sorted(x); np.ravel(w)[0] = 99; return w",
        "return np.random.default_rng(5).permuted(a)",
        "np.putmask(x, x > 2, x[:0])",
        "return special.logsumexp(np.array([0.0, -40 * n])) * 1e18",
        "return np.linalg.lstsq(a[:2, :2], x[:2], 2.0)[0]",
        "return np.pad(np.arange(3), 1, constant_values=np.nan)",
        "return np.insert(np.arange(3), 1, np.nan)",
        "np.linalg.matrix_power(a[:, :3], n)[0, 0] = 7",
        "np.diff(x, n - 1)[0] = 7",
        "w = np.ascontiguousarray(np.broadcast_to(x, (6,))); x[0] = 7; return w[0]",
        "return np.take(np.arange(1000), np.array([200], np.uint8), mode='wrap')",
        "return np.ones((2, 3, 4)).sum(axis=(n, n + 1))",
        "return np.ones((2, 3, 4)).sum(axis=(n, 2 * n - 1))",
        "return a.ravel('K'), a.copy().ravel('K'), a.T.flatten('A')",
    ],
)
def test_agrees(body):
    agrees(function_of(body), X, F, 1, rtol=1e-9)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("return np.histogram2d(x, x, 2, weights=np.zeros((6, 0)))", "dimensions"),
        ("return np.concatenate((a, a)).ravel('K')", "order in memory"),
        ("return np.insert(a, 1, 0.0, 0).reshape(-1, order='A')", "order in memory"),
        ("return a[:, np.array([2, 0])].ravel('K')", "order in memory"),
        ("return np.logspace(0, 2, 3, base=x[:3])", "must be a number"),
        ("return special.spherical_jn(2, -x)", "cannot be compiled"),
        ("items = a.flat", "iterator"),
    ],
)
def test_is_refused(body, message):
    with pytest.raises(mj.CompileError, match=message):
        mj.jit(function_of(body))(X, F, 1)


def test_eigenvalues_that_are_made_complex_keep_their_imaginary_parts():
    turned = mj.jit(function_of("w = np.linalg.eigvals(np.diag(x)); w *= 1j; return w"))
    np.testing.assert_array_equal(turned(X, F, 1), 1j * X)


def test_a_jacobian_does_not_draw_again_for_each_row():
    def noisy(v, rng):
        return v * rng.random(len(v))

    with pytest.raises(mj.CompileError, match="draws random numbers"):
        mj.jit(lambda v: mj.jacobian(noisy)(v, np.random.default_rng(1)))(X)


def test_derivatives_at_special_points():
    by_places = mj.grad(lambda x: np.gradient(np.arange(6.0) ** 3, x)[2])(np.arange(6.0))
    np.testing.assert_allclose(by_places, [0, 0.5, 12, -12.5, 0, 0])
    by_matrix = mj.grad(lambda a: np.linalg.det(a))(np.array([[3.0, 1], [6, 2]]))
    np.testing.assert_array_equal(by_matrix, [[2, -6], [-1, 3]])
    assert mj.hessian(lambda x: np.sinc(x))(0.0) == pytest.approx(-(np.pi**2) / 3)


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int8, np.float16, np.float32])
@pytest.mark.parametrize("start", ["0", "0.0", "False", "np.int16(1)", "np.zeros(2)", "[0, 1]"])
def test_the_builtin_sum_of_rows_has_the_dtype_that_its_start_gives(dtype, start):
    agrees(function_of(f"return sum(a, {start})"), X, np.full((600, 2), 101).astype(dtype), 1)


@pytest.mark.parametrize(
    "body",
    [
        "return np.less(x, x[::-1], dtype=bool), np.equal(x, 1.5, dtype=bool)",
        "return np.less(x.astype(np.uint8), 300 * n, dtype=bool)",
        "return np.isnan(x * np.nan, dtype=bool), np.signbit(x - 2, dtype=bool)",
        "return np.logical_xor(x - 1, 0.5, dtype=bool)",
        "return np.abs(x + 4j, dtype=np.float64)",
        "return np.subtract(x > 2, x > 4, dtype=int), np.add(n, 2, dtype=np.int8)",
        "return np.ldexp(np.float16(x), n, dtype=np.float32), np.sqrt(-x, dtype=complex)",
        "return special.erf(x, dtype=np.float32), special.erf(x, dtype=complex)",
    ],
)
def test_a_ufuncs_dtype_is_that_of_its_result(body):
    agrees(function_of(body), X, F, 1)


def test_where_applies_to_a_special_function_of_complex_numbers():
    masked = mj.jit(function_of("return special.erf(a, out=np.zeros(6, complex), where=x > 2)"))
    np.testing.assert_allclose(masked(X, X * 1j, 1), np.where(X > 2, special.erf(X * 1j), 0))


@pytest.mark.parametrize("call", ["np.add(x, x, dtype=int)", "np.less(x, x, dtype=float)"])
def test_a_dtype_that_numpy_has_no_loop_for_is_refused(call):
    with pytest.raises(TypeError):
        function_of(f"return {call}")(X, F, 1)
    with pytest.raises(mj.CompileError, match="astype"):
        mj.jit(function_of(f"return {call}"))(X, F, 1)


@pytest.mark.parametrize(
    "bins",
    [
        np.array([2, 3]),
        [2, 3],
        [0, 2, 5, 9],
        np.array([0, 2, 5, 9]),
        np.array([0.0, 2, 9]),
        np.array([[0.0, 2, 9], [1, 4, 5]]),
        [np.array([0.0, 2, 9]), np.array([1.0, 5])],
        np.array([2.0, 3]),
        np.array([2]),
    ],
    ids=str,
)
def test_histogram2d_takes_two_bins_as_one_for_each_axis(bins):
    body = "h, u, v = np.histogram2d(x, x[::-1], a); return h, u * 1.0, v * 1.0"
    agrees(function_of(body), X, bins, 1)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int8])
@pytest.mark.parametrize("bins", [1, 2, 7, 10])
def test_histogram_of_values_on_and_beside_its_edges(dtype, bins):
    edges = np.linspace(-7, 63, bins + 1)
    x = np.clip([*edges, *np.nextafter(edges, 99), *np.nextafter(edges, -99)], -7, 63)
    agrees(function_of("return np.histogram(x, a)"), x.astype(dtype), bins, 1)


@pytest.mark.parametrize("at", [0, 17, 39])
def test_histogram_finds_a_nan_anywhere(at):
    x = np.where(np.arange(40) == at, np.nan, 1.0)
    with pytest.raises(ValueError, match=r"\[nan, nan\] is not finite"):
        mj.jit(function_of("return np.histogram(x, a)"))(x, 3, 1)


def test_none_is_not_a_fill_value():
    with pytest.raises(mj.CompileError, match="got None"):
        mj.jit(function_of("return np.full_like(x, None)"))(X, F, 1)


@pytest.mark.parametrize("values", [np.empty(0, int), np.empty(0, bool), np.array([7, 8])], ids=str)
@pytest.mark.parametrize("body", ["x.flat[:] = a", "np.put(x, [3, 0], a)", "x[::-1].flat[1:] = a"])
def test_a_flat_store_changes_only_what_it_has_values_for(body, values):
    agrees(function_of(body), X, values, 1)
