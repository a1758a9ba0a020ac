"""Reductions of ten million narrow floats keep their digits, against NumPy in 64 bits."""

import functools

import numpy as np
import pytest
from helpers import agrees, assert_same

import mlirjit as mj

COUNT = 10_000_000
DTYPES = [np.float16, np.float32, np.complex64]


@functools.cache
def numbers(dtype):
    """Of one sign, so that a running total outgrows its terms; and with a sum that a half holds."""
    x = (np.random.default_rng(0).random(COUNT, np.float32) + 1) / 512
    return (x + 1j * x[::-1] if dtype is np.complex64 else x).astype(dtype)


@functools.cache
def widened(dtype):
    return numbers(dtype).astype(np.result_type(dtype, np.float64))


@pytest.fixture(scope="module", autouse=True)
def _free_the_arrays():
    yield
    numbers.cache_clear()
    widened.cache_clear()


def check(function, dtype, *arguments, view=lambda x: x):
    got = mj.jit(function)(view(numbers(dtype)), *arguments)
    rtol = 1e-3 if dtype is np.float16 else 2e-5
    for ours, exact in zip(got, function(view(widened(dtype)), *arguments), strict=True):
        assert np.finfo(ours.dtype).dtype == np.finfo(dtype).dtype
        np.testing.assert_allclose(ours, exact, rtol)


def statistics(x):
    return x.sum(), x.mean(), x.std(), np.linalg.norm(x)


LAYOUTS = {
    "dense": lambda x: x,
    "strided": lambda x: x[::2],
    "reversed": lambda x: x[::-1],
    "transposed": lambda x: x.reshape(-1, 4).T,
    "columns": lambda x: x.reshape(-1, 4)[:, 1:],
}


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_of_an_argument(layout, dtype):
    check(statistics, dtype, view=LAYOUTS[layout])


@pytest.mark.parametrize("dtype", DTYPES)
def test_views_gathers_and_masks_made_inside(dtype):
    def sums(x, at, mask):
        return x[::3].sum(), x[::-1].mean(), x[at].sum(), x[at].std(), x[mask].sum(), x[mask].mean()

    at = np.arange(COUNT, dtype=np.int32)
    check(sums, dtype, at[::-1].copy(), at % 7 > 0)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(-1, 2), (2, -1), (-1, 40)])
def test_axes(shape, dtype):
    axis = shape.index(-1)

    def along(x):
        return x.sum(axis), x.T.mean(1 - axis), x.std(axis, keepdims=True)

    check(along, dtype, view=lambda x: x.reshape(shape))


@pytest.mark.parametrize("dtype", DTYPES)
def test_axes_that_are_apart(dtype):
    check(lambda x: (x.sum((0, 2)), x.mean(0)), dtype, view=lambda x: x.reshape(-1, 2, 5))


@pytest.mark.parametrize("dtype", DTYPES)
def test_products(dtype):
    def products(x):
        table, column = x.reshape(-1, 2), x[::2]
        return x @ x, np.vdot(column, x[::-2]), column @ table, table.T @ table

    check(products, dtype)


@pytest.mark.parametrize("dtype", DTYPES)
def test_surrounding_loops(dtype):
    def nested(x, n):
        serial, threaded = np.zeros(n, x.dtype), np.zeros(n + 1, x.dtype)
        for i in range(n):
            while serial[i] == 0:
                serial[i] = x.sum()
        for i in mj.prange(n + 1):
            for _ in range(n):
                threaded[i] = x[i::2].mean()
        return serial, threaded

    check(nested, dtype, 1)


def test_a_mean_divides_by_the_exact_count():
    x = np.zeros(2**24 + 1, np.float32)
    x[0] = 2**24 - 1
    expected = np.float32((2**24 - 1) / (2**24 + 1))
    assert mj.jit(lambda x: (x.mean(), x.reshape(1, -1).mean(1)[0]))(x) == (expected, expected)


@pytest.mark.parametrize("name", ["sum", "prod", "mean", "var", "std", "cumsum", "cumprod"])
def test_a_wider_out_widens_the_arithmetic(name):
    function = getattr(np, name)
    x = 1 + numbers(np.float32)[:20_000].reshape(-1, 2)
    exact = function(x.astype(np.float64), axis=0)
    got = mj.jit(lambda x, out: function(x, axis=0, out=out))(x, np.zeros_like(exact))
    assert_same(got, exact, 1e-11)


def test_integers_are_summed_into_an_out_of_another_dtype():
    for given, out in [(np.uint8, np.int64), (np.int8, np.float32), (bool, np.int32)]:
        agrees(lambda x, out: x.sum(0, out=out), np.full((9, 2), 100, given), np.zeros(2, out))


def test_halves_are_worked_in_singles():
    ones, wide = np.ones(5000, np.float16), np.float16([300, -300] * 100)
    assert_same(mj.jit(lambda x: x.cumsum()[-1])(ones), np.float16(5000))
    assert_same(mj.jit(lambda x: (x.std(), x @ np.abs(x)))(wide), (np.float16(300), np.float16(0)))
