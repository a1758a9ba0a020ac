"""Jacobians and Hessians, dense and sparse, and many directions in one pass."""

import pickle

import numpy as np
import pytest
import scipy.sparse
from beside_jax import matches_jax
from helpers import assert_same, random
from slopes import differences

import mlirjit as mj

MODES = ["jacobian", "jacfwd", "jacrev"]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(("rows", "columns"), [(0, 3), (3, 0), (1, 1), (3, 70), (70, 3), (35, 35)])
def test_each_mode_at_each_shape(mode, rows, columns):
    def make(t, xp):
        return getattr(t, mode)(lambda x, w: xp.sin(w @ x) * xp.sum(x**2))

    matches_jax(make, random(columns), random((rows, columns)))


@pytest.mark.parametrize("mode", MODES)
def test_several_arguments_and_results(mode):
    def make(t, xp):
        def f(a, p, s):
            return (a @ p["m"] * s, {"n": xp.linalg.norm(a) * p["k"]}), a + 1

        return getattr(t, mode)(f, (0, 1, 2), has_aux=True)

    matches_jax(make, random((2, 3)), {"m": random((3, 4)), "k": 0.7}, 1.3)


def test_single_precision():
    x = random(20, np.float32)
    matches_jax(lambda t, xp: t.jacfwd(lambda x: xp.cumsum(x) * xp.exp(x)), x, rtol=1e-5)
    matches_jax(lambda t, xp: t.hessian(lambda x: xp.sum(x[1:] * x[:-1] ** 3)), x, rtol=1e-5)


def test_a_jacobian_through_a_factorisation_and_a_sort():
    def make(t, xp):
        return t.jacobian(lambda a, b: xp.sort(xp.linalg.solve(a, b)), (0, 1))

    matches_jax(make, random((6, 6)), random(6, seed=1))


def diffuse(u, steps):
    u = u.copy()
    for _ in range(steps):
        for i in range(1, len(u) - 1):
            if u[i] > 0:
                u[i] += 0.1 * (u[i - 1] * u[i + 1] - u[i])
    return u


@pytest.mark.parametrize("mode", MODES)
def test_loops_branches_and_writes(mode):
    u = random(21)
    expected = differences(diffuse, (u, 3), 0)
    np.testing.assert_allclose(getattr(mj, mode)(diffuse)(u, 3), expected, atol=1e-8)


@pytest.mark.parametrize("mode", MODES)
def test_the_function_runs_as_if_once(mode):
    def f(x, calls):
        calls[0] += 1
        x *= calls[0]
        return x**2

    x, calls = np.arange(40.0), np.ones(1, int)
    assert_same(getattr(mj, mode)(f)(x, calls), np.diag(8 * np.arange(40.0)))
    assert (calls[0], x[1]) == (2, 2)


def test_a_direction_that_is_zero_spreads_no_infinity():
    for mode in MODES:
        found = getattr(mj, mode)(np.sqrt)(np.array([0.0, 4.0]))
        assert found.tolist() == [[np.inf, 0], [0, 0.25]]


def broyden(x):
    f = (3 - 2 * x) * x + 1
    f[1:] -= x[:-1]
    f[:-1] -= 2 * x[1:]
    return f


def band(size):
    return scipy.sparse.diags_array([1.0, 1, 1], offsets=[-1, 0, 1], shape=(size, size))


@pytest.mark.parametrize("mode", MODES)
def test_a_banded_jacobian(mode):
    x = random(50_000)
    found = getattr(mj, mode)(broyden, sparsity=band(len(x)))(x)
    expected = scipy.sparse.diags_array([-1, 3 - 4 * x, -2], offsets=[-1, 0, 1], shape=found.shape)
    assert isinstance(found, scipy.sparse.csr_array)
    assert abs(found - expected).max() < 1e-14


@pytest.mark.parametrize("seed", range(4))
def test_any_pattern_gives_the_dense_jacobian(seed):
    def f(x, w):
        return np.sin(w @ x.ravel())

    rng = np.random.default_rng(seed)
    w = rng.normal(size=(30, 24)) * (rng.random((30, 24)) < 0.1)
    w[0] += seed % 2
    w[:, 1] += seed // 2
    x = rng.normal(size=(4, 6))
    found = mj.jacobian(f, sparsity=w)(x, w)
    assert_same(found.toarray(), np.cos(w @ x.ravel())[:, None] * w, 1e-12)


def test_a_hessian_with_a_full_row():
    def f(x):
        return np.sum((x[1:] - x[:-1] ** 2) ** 2) + x[0] * np.sum(np.sin(x)), x[0]

    x, pattern = random(60), band(60).tolil()
    pattern[0] = 1
    found, first = mj.hessian(f, has_aux=True, sparsity=pattern)(x)
    assert_same(found.toarray(), mj.hessian(f, has_aux=True)(x)[0], 1e-12)
    assert first == x[0]


def test_a_pattern_that_is_wrong_is_an_error():
    with pytest.raises(ValueError, match="lacks an entry"):
        mj.jacobian(broyden, sparsity=np.eye(9))(random(9))
    for shape in [(9, 8), (8, 9)]:
        with pytest.raises(ValueError, match="sparsity"):
            mj.jacobian(broyden, sparsity=np.ones(shape))(random(9))


@pytest.mark.parametrize("scale", [1e12, 1e30])
def test_a_pattern_is_checked_on_the_scale_of_each_row(scale):
    def f(x):
        return np.array([scale * x[0], x[1] + 1e-3 * x[0], (x[2] * 0.1 + x[2] * 0.2) - x[2] * 0.3])

    with pytest.raises(ValueError, match="in row 1"):
        mj.jacobian(f, sparsity=np.eye(3))(np.ones(3))
    found = mj.jacobian(f, sparsity=np.tri(3))(np.ones(3)).toarray()
    np.testing.assert_allclose(found, [[scale, 0, 0], [1e-3, 1, 0], [0, 0, 0]], atol=1e-15)


def test_a_sparse_jacobian_pickles():
    jacobian, x = mj.jacobian(broyden, sparsity=band(9)), random(9)
    assert_same(pickle.loads(pickle.dumps(jacobian))(x).toarray(), mj.jacobian(broyden)(x))


def test_a_small_entry_that_a_pattern_lacks_is_seen_beside_large_ones():
    pattern = band(9).tolil()
    pattern[5, 6] = 0
    jacobian = mj.jacobian(lambda x, scales: broyden(x) * scales, sparsity=pattern)
    with pytest.raises(ValueError, match="in row 5"):
        jacobian(random(9, np.float32), np.float32([1e5] + [1] * 8))


@pytest.mark.parametrize("mode", MODES)
def test_an_array_in_a_list_is_put_back_or_refused(mode):
    def f(x, counts):
        counts[0][0] += 1
        return x * x * counts[0][0]

    def made_inside(x):
        counts = [np.zeros(1) for _ in range(len(x))]
        return mj.vjp(lambda y: f(y, counts), x)[1](x)

    counts = [np.zeros(1), np.zeros(1)]
    assert_same(getattr(mj, mode)(f)(np.ones(3), counts), 2 * np.eye(3))
    assert counts[0] == 1
    with pytest.raises(mj.CompileError, match="array in a container"):
        mj.jit(made_inside)(np.ones(3))
