"""Products of each shape that has code of its own, and complex reductions, against NumPy."""

import numpy as np
import pytest
from helpers import agrees, assert_same, compile_for, vector_targets

import mlirjit as mj


def numbers(shape, dtype, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.integers(-8, 9, shape) + 1j * rng.integers(-8, 9, shape)
    return (x if np.dtype(dtype).kind == "c" else x.real).astype(dtype)


@mj.jit
def product(a, b):
    return a @ b


SHAPES = [(1, 40, 33), (2, 5, 7), (7, 300, 19), (50, 129, 70), (4, 0, 20), (130, 17, 3)]


@pytest.mark.parametrize("dtype", ["c8", "c16"])
@pytest.mark.parametrize("layout", ["plain", "transposed", "strided"])
def test_complex_matrices(dtype, layout):
    for m, k, n in SHAPES:
        a, b = numbers((m, k), dtype), numbers((k, n), dtype, 1)
        if layout == "transposed":
            a, b = np.asfortranarray(a), np.asfortranarray(b)
        elif layout == "strided":
            a, b = (np.repeat(x, 2, axis=1)[:, ::-2] for x in (a, b))
        np.testing.assert_array_equal(product(a, b), a @ b, strict=True)


@pytest.mark.parametrize("target", vector_targets())
def test_complex_matrices_on_each_target(target):
    z = numbers((9, 9), "c16")
    compiled = compile_for(target, product.specialize(z, z)).product
    for m, k, n in SHAPES:
        a, b = numbers((m, k), "c16"), numbers((k, n), "c16", 1)
        np.testing.assert_array_equal(compiled(a, b), a @ b)


def test_complex_products_with_conjugates_and_real_factors():
    def mixed(a, b, x):
        return a.conj().T @ a + 1j, x @ b, a @ b[:, 0], a[:, 0] @ a

    agrees(mixed, numbers((40, 37), "c16"), numbers((37, 21), "c8"), numbers((9, 37), "f8"))
    assert "as a contraction" in mj.report(product.specialize(*numbers((2, 9, 9), "c8")))


@pytest.mark.parametrize("dtype", ["c8", "c16"])
def test_complex_reductions(dtype):
    @mj.jit
    def totals(a, b):
        chosen = np.where(a.real > 0, a, 2j).sum()
        strided = a[:, 1] @ b[::-1, 0]
        return np.vdot(a, b), strided, a.sum(axis=0), (a * b).mean(axis=1), np.abs(a).max(), chosen

    for shape in [(5, 6), (7, 67), (300, 501)]:
        agrees(totals, numbers(shape, dtype), numbers(shape, dtype, 1))
    vdot = mj.jit(lambda a, b: np.vdot(a, b))
    assert "along its reduction" in mj.report(vdot.specialize(*numbers((2, 9), dtype)))


@pytest.mark.parametrize("dtype", ["f4", "f8", "i8", "c16"])
def test_stacks_of_small_matrices(dtype):
    for m, k, n in [(3, 3, 3), (4, 4, 4), (2, 3, 1), (5, 6, 7), (9, 9, 9), (1, 5, 5)]:
        a, b = numbers((4001, m, k), dtype), numbers((4001, k, n), dtype, 1)
        np.testing.assert_array_equal(product(a, b), a @ b, strict=True)


@pytest.mark.parametrize("dtype", ["f4", "f8", "c8"])
@pytest.mark.parametrize("order", "CF")
def test_few_rows_of_a_large_matrix(dtype, order):
    b = np.asarray(numbers((1003, 531), dtype), order=order)
    for rows in (2, 5, 8, 13, 24, 40):
        a = numbers((rows, 1003), dtype, rows)
        np.testing.assert_array_equal(product(a, b), a @ b, strict=True)


@pytest.mark.parametrize("dtype", ["f4", "i8"])
def test_outputs_that_share_an_operand(dtype):
    @mj.jit
    def together(a):
        return a @ a[0], a.T @ a, a.sum(axis=0), a.max(axis=0), (a * a[1]).min(axis=1)

    for shape in [(2, 300), (5, 37), (103, 9), (70_001, 3), (33, 4), (9000, 2)]:
        agrees(together, numbers(shape, dtype))


@pytest.mark.parametrize("order", "CF")
def test_few_rows_give_the_same_bits_on_any_number_of_threads(threads, order):
    rng = np.random.default_rng(0)
    a, b = rng.random((8, 3000), np.float32), rng.random((3000, 700), np.float32).copy(order)
    results = []
    for count in (1, 2, 5):
        threads(count)
        results.append(product(a, b))
    assert_same(results[0], a @ b)
    assert all((other == results[0]).all() for other in results)
