"""Sparse products beside SciPy, on matrices of over a million entries."""

import functools

import numpy as np
import pytest
from scipy import sparse
from sparse_programs import sampled_product, sparse_type, times_matrix, times_vector

import mlirjit as mj

CSR = sparse_type("csr32")
SIZE, WIDTH = 150_000, 32
SPEEDUPS = {}


@functools.cache
def banded():
    offsets = [-400, -3, -2, -1, 0, 1, 2, 3, 400]
    values = np.random.default_rng(0).random((len(offsets), SIZE))
    return sparse.dia_array((values, offsets), (SIZE, SIZE)).tocsr()


@functools.cache
def power_law():
    generator = np.random.default_rng(0)
    weights = np.arange(1, SIZE + 1) ** -0.8
    rows, columns = (
        generator.permutation(SIZE)[generator.choice(SIZE, 1_400_000, p=weights / weights.sum())]
        for _ in range(2)
    )
    indices = (rows.astype(np.int32), columns.astype(np.int32))
    return sparse.coo_array((generator.random(len(rows)), indices), (SIZE, SIZE)).tocsr()


def sample(s, a, b):
    rows = np.repeat(np.arange(s.shape[0]), np.diff(s.indptr))
    products = np.einsum("ij,ij->i", a[rows], np.ascontiguousarray(b.T)[s.indices])
    return sparse.csr_array((s.data * products, s.indices, s.indptr), s.shape)


KERNELS = {
    # The square of a power-law matrix would be nearly dense.
    "times a banded one": (times_matrix(CSR, CSR, CSR), [], lambda a, b: a @ b),
    "times a vector": (times_vector(CSR), [(SIZE,)], lambda a, x: a @ x),
    f"times {WIDTH} columns": (times_matrix(CSR), [(SIZE, WIDTH)], lambda a, x: a @ x),
    f"sampling a product over {WIDTH}": (
        sampled_product(CSR, CSR),
        [(SIZE, WIDTH), (WIDTH, SIZE)],
        sample,
    ),
}


@pytest.mark.parametrize("make", [banded, power_law])
@pytest.mark.parametrize("kernel", KERNELS)
def test_kernel(race, kernel, make):
    source, shapes, peer = KERNELS[kernel]
    arguments = [make(), *(map(np.random.default_rng(1).random, shapes) if shapes else [banded()])]
    assert arguments[0].nnz > 1_000_000
    ours = mj.compile(source).f
    assert abs(ours(*arguments) - peer(*arguments)).max() < 1e-9
    race.run({"mlirjit": "ours(*arguments)", "SciPy": "peer(*arguments)"}, locals(), 11)
    name = f"A {make.__name__.replace('_', '-')} matrix {kernel}"
    SPEEDUPS[name] = race.speedup("SciPy")
    race.report("sparse", name, "SciPy")


def test_summary(results):
    if len(SPEEDUPS) < 2 * len(KERNELS):
        pytest.skip("needs every kernel")
    mean, least = results.sum_up("Sparse products", "SciPy", SPEEDUPS)
    results.target("Sparse products: speed over SciPy, geometric mean", mean, at_least=1.5)
    results.target("Sparse products: the least", least, at_least=1)
