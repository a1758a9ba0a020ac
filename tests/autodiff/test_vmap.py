"""`vmap`, beside JAX's and beside a loop in Python."""

import pickle

import numpy as np
import pytest
from beside_jax import matches_jax
from helpers import agrees, assert_same, random

import mlirjit as mj

W, U, X = random((12, 11), seed=1), random((7, 12), seed=2), random((37, 11), seed=3)


def layer(xp):
    return lambda w, x: xp.tanh(w @ x)


def loss(xp):
    return lambda w, u, x: xp.sum((u @ xp.tanh(w @ x)) ** 2)


@pytest.mark.parametrize("rows", [0, 1, 37])
def test_a_mapped_layer(rows):
    matches_jax(lambda t, xp: t.vmap(layer(xp), (None, 0)), W, X[:rows])


@pytest.mark.parametrize(("in_axes", "out_axes"), [((None, 1), 1), ((None, -1), -2), ((2, 1), 0)])
def test_axes(in_axes, out_axes):
    w = W if in_axes[0] is None else random((12, 11, 37))
    matches_jax(lambda t, xp: t.vmap(layer(xp), in_axes, out_axes), w, X.T)


def test_nested_maps():
    def make(t, xp):
        return t.vmap(t.vmap(layer(xp), (None, 0)), (0, None), 1)

    matches_jax(make, random((13, 12, 11)), X)
    matches_jax(
        lambda t, xp: t.vmap(t.vmap(layer(xp), (None, 0)), (None, 0)), W, random((14, 15, 11))
    )
    matches_jax(lambda t, xp: t.vmap(t.vmap(xp.hypot, (0, None)), (None, 0)), X[0], X[:, 0])


def test_gradients_for_each_example():
    matches_jax(lambda t, xp: t.vmap(t.grad(loss(xp), (0, 1, 2)), (None, None, 0)), W, U, X)


def test_the_gradient_of_a_map():
    def make(t, xp):
        each = t.vmap(loss(xp), (None, None, 0))
        return t.grad(lambda w, u, x: xp.sum(xp.sqrt(each(w, u, x))), (0, 1, 2))

    matches_jax(make, W, U, X)


def test_jacobians_in_and_around_a_map():
    matches_jax(lambda t, xp: t.vmap(t.jacfwd(layer(xp), 1), (None, 0)), W, X)
    matches_jax(lambda t, xp: t.vmap(t.hessian(loss(xp), 2), (None, None, 0)), W, U, X)
    matches_jax(lambda t, xp: t.jacrev(t.vmap(layer(xp), (None, 0)), 1), W, X)


def test_rows_that_overlap_have_their_gradients_summed():
    def windows(w, signal):
        total = 0.0
        for i in range(len(signal) - 10):
            total += np.tanh(w @ signal[i : i + 11]).sum()
        return total

    signal = random(5000)
    rows = np.lib.stride_tricks.sliding_window_view(signal, 11)
    slopes = (1 - np.tanh(rows @ W.T) ** 2) @ W
    expected = sum(np.pad(slopes[:, k], (k, 10 - k)) for k in range(11))
    assert_same(mj.grad(windows, 1)(W, signal), expected, 1e-12)


def test_nested_arguments_and_results():
    def make(t, xp):
        def f(p, x):
            y = p["w"] @ x + p["b"]
            return {"y": y, "more": (y.sum(), 2.0 * p["w"][0, 0], y.argmax())}

        return t.vmap(f, ({"w": None, "b": 1}, 0), {"y": 1, "more": 0})

    matches_jax(make, {"w": W, "b": random((12, 37))}, X)


def test_keywords_are_mapped_and_a_size_can_be_given():
    matches_jax(lambda t, xp: t.vmap(lambda a, *, b: a * b.sum()), X, b=X + 1)
    matches_jax(lambda t, xp: t.vmap(lambda a: a * 2, None, axis_size=3), W)
    matches_jax(lambda t, xp: t.vmap(lambda a, b: (a * b, b + 1), (0, None), (0, None)), X, X[0])


def collatz(n):
    steps = 0
    while n != 1:
        n, steps = n // 2 if n % 2 == 0 else 3 * n + 1, steps + 1
    return steps


def test_each_example_takes_its_own_branches_and_loops():
    assert mj.vmap(collatz)(np.arange(1, 30)).tolist() == [collatz(n) for n in range(1, 30)]

    def settle(w, x):
        while np.abs(x).max() > 0.3:
            x = 0.05 * (w.T @ (w @ np.tanh(x))) * 0.3 if x[0] > 0 else x / 2
        return x

    assert_same(mj.vmap(settle, (None, 0))(W, X), np.array([settle(W, x) for x in X]), 1e-12)


def test_a_mapped_product_is_one_product_of_matrices():
    function = mj.vmap(layer(np), (None, 0))
    assert "batched" in str(mj.report(function.specialize(W, X)))


def test_results_of_different_shapes_are_refused():
    positive = mj.vmap(lambda x: x[x > 0])
    assert positive(np.array([[1.0, -1, 2], [-1, 3, 4]])).tolist() == [[1, 2], [3, 4]]
    with pytest.raises(ValueError, match="sizes 2 and 1"):
        positive(np.array([[1.0, -1, 2], [-1, -3, 4]]))


def test_wrong_axes():
    with pytest.raises(ValueError, match="varies along"):
        mj.vmap(np.sin, out_axes=None)(np.array([np.nan, 1.0]))
    with pytest.raises(ValueError, match="sizes 37 and 12"):
        mj.vmap(lambda a, b: a + b)(X, W)
    with pytest.raises(TypeError, match="cannot map axis 2"):
        mj.vmap(np.sin, 2)(X)
    with pytest.raises(TypeError, match="no axis to map"):
        mj.vmap(np.sin, None)(X)
    with pytest.raises(TypeError, match="each of 1 arguments"):
        mj.vmap(np.sin, (0, 0))(X)
    with pytest.raises(IndexError):
        mj.vmap(lambda w, x, i: (w @ x)[i], (None, 0, 0))(W, X, np.arange(37))


def test_it_pickles_and_is_called_from_compiled_code():
    mapped = mj.vmap(lambda w, x: np.tanh(w @ x), (None, 0), 1)
    assert_same(pickle.loads(pickle.dumps(mapped))(W, X), np.tanh(W @ X.T))
    assert_same(mj.jit(lambda x: mj.vmap(np.sum)(x) + 1)(X), X.sum(1) + 1)


def rows(w, x, out):
    for i in range(len(x)):
        out[i] = np.tanh(w @ x[i])


def recurrence(w, x):
    for i in range(1, len(x)):
        x[i] = np.tanh(w @ x[i - 1])
    return x


def in_place(w, x):
    for i in range(len(x)):
        x[i] = w @ x[i]
        w[0, 0] = x[i, 0] / 9


def weighted(w, x):
    total, last = np.zeros(len(w)), 0.0
    for i in range(len(x)):
        y = w @ x[i]
        total = total / 2 + y
        last = last / 3 + y[1]
    return total, last


def too_far(w, x, out):
    for i in range(len(x) + 3):
        out[i % len(out)] = w @ x[i]


def from_the_end(w, x):
    out = np.zeros((len(x), len(w)))
    for i in range(-5, len(x) - 5):
        out[i] = w @ x[i] * i
    return out


def in_parallel(w, x):
    total = 0.0
    for i in mj.prange(len(x)):
        total += np.exp(w @ x[i] / 9).sum()
    return total


@pytest.mark.parametrize(
    ("function", "arguments"),
    [
        (rows, (W, X, np.zeros((37, 12)))),
        (rows, (W, X, np.zeros((30, 12)))),
        (recurrence, (W[:11], X)),
        (in_place, (W[:11] / 4, X)),
        (weighted, (W, X)),
        (too_far, (W, X, np.zeros((20, 12)))),
        (from_the_end, (W, X)),
        (in_parallel, (W, X)),
    ],
)
def test_a_loop_around_a_product_keeps_its_meaning(function, arguments):
    agrees(function, *arguments, rtol=1e-10)


def test_a_loop_whose_output_overlaps_its_input():
    ours, theirs = X.copy(), X.copy()
    mj.jit(rows)(W[:11], ours[:-1], ours[1:])
    rows(W[:11], theirs[:-1], theirs[1:])
    assert_same(ours, theirs, 1e-6)
