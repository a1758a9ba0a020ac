"""A pullback's tape, and rules that are vector-Jacobian products."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import assert_same, random, resident_megabytes
from slopes import differences, matches_differences

import mlirjit as mj

X, A = random(12), random((12, 12)) + 6 * np.eye(12)


def rollout(x, steps):
    for _ in range(steps):
        x = np.sin(x + np.roll(x, 1) / 3)
        if x[0] > 0:
            x[1] *= x[2]
    return x


def halves(x):
    if len(x) == 1:
        return x[0]
    return np.tanh(halves(x[: len(x) // 2]) + 2 * halves(x[len(x) // 2 :]))


@pytest.mark.parametrize(("function", "more"), [(rollout, (7,)), (halves, ())])
def test_it_can_be_called_again_copied_and_shared(function, more):
    x = X / 9
    jacobian = differences(function, (x, *more), 0).reshape(-1, len(x))
    result, pullback = mj.vjp(function, x, *more)
    x[:] = 0
    seeds = [random(np.shape(result), seed=k) for k in range(40)]
    expected = [seed.ravel() @ jacobian for seed in seeds]
    for each in (pullback, copy.deepcopy(pullback), pickle.loads(pickle.dumps(pullback))):
        with ThreadPoolExecutor(4) as pool:
            found = [gradients[0] for gradients in pool.map(each, seeds)]
        np.testing.assert_allclose(found, expected, atol=1e-7)


def test_the_function_is_not_run_again():
    calls = []
    source = """func.func private @tick(index)
    func.func @f(%x: f64) -> f64 {
      %one = arith.constant 1 : index
      func.call @tick(%one) : (index) -> ()
      %y = math.sin %x : f64
      return %y : f64
    }"""
    _, pullback = mj.vjp(mj.compile(source, symbols={"tick": calls.append}).f, 0.0)
    assert (pullback(2.0), pullback(3.0), calls) == ((2.0,), (3.0,), [1])


def test_the_tape_is_freed_with_it():
    x = random(20_000)
    for count in range(60):
        mj.vjp(rollout, x, 50)[1](x)
        if count == 9:
            before = resident_megabytes()
    assert resident_megabytes() - before < 50


def iterate(a, b):
    x = np.zeros_like(b)
    for _ in range(200):
        x = x + (b - a @ x) / 12
    return x


def iterate_vjp(cotangent, x, a, b):
    by_b = iterate(a.T, cotangent)
    return -np.outer(by_b, x), by_b


solve = mj.custom_derivative(iterate, vjp=iterate_vjp)


def test_a_rule_for_a_function_of_arrays():
    def f(a, b):
        return np.sin(solve(a, b * b))

    matches_differences(f, A, X, rtol=1e-5)
    inverse = np.linalg.inv(A)
    for mode in (mj.jacobian, mj.jacfwd, mj.jacrev):
        assert_same(mode(solve, 1)(A, X), inverse, 1e-6)
    assert_same(mj.hessian(lambda b: np.sum(solve(A, b) ** 2))(X), 2 * inverse.T @ inverse, 1e-6)
    again = pickle.loads(pickle.dumps(mj.grad(lambda b: solve(A, b)[0])))
    assert_same(again(X), inverse[0], 1e-6)


def test_a_rule_need_not_be_linear():
    @mj.custom_derivative(
        vjp=lambda cotangent, _, x, limit: (np.clip(cotangent, -limit, limit), None)
    )
    def clipped(x, limit):
        return x

    assert_same(mj.grad(lambda x: np.sum(clipped(x, 0.5) ** 2))(X), np.clip(2 * X, -0.5, 0.5))
    each = mj.vmap(mj.grad(lambda x: clipped(x, 0.5) ** 2))
    assert_same(each(X), np.clip(2 * X, -0.5, 0.5))
    assert_same(mj.jacobian(lambda s: clipped(s, 0.5) * X)(1.0), np.clip(X, -0.5, 0.5))


def test_a_cotangent_of_the_wrong_shape_is_an_error():
    short = mj.custom_derivative(lambda x: x * 2, vjp=lambda cotangent, y, x: cotangent[1:])
    with pytest.raises(ValueError, match="size 11, where its argument has 12"):
        mj.grad(lambda x: short(x).sum())(X)


def test_a_function_that_draws_is_refused_before_it_does():
    rng = np.random.default_rng(0)
    for call in [(lambda x: x * rng.normal(), 2.0), (lambda x, own: x * own.normal(), 2.0, rng)]:
        with pytest.raises(TypeError, match="draws random numbers"):
            mj.vjp(*call)
    assert rng.normal() == np.random.default_rng(0).normal()


def test_forward_mode_through_a_rule_that_iterates_until_it_converges():
    def converged(a, b):
        x = np.zeros_like(b)
        while np.abs(b - a @ x).max() > 1e-12:
            x = x + (b - a @ x) / 12
        return x

    both = mj.custom_derivative(converged, vjp=lambda seed, x, a, b: (None, converged(a.T, seed)))
    assert_same(mj.jacfwd(both, 1)(A, X), np.linalg.inv(A), 1e-8)


@pytest.mark.parametrize("change", [np.sign, np.square, np.tanh])
def test_forward_mode_refuses_a_rule_that_is_not_linear(change):
    same = mj.custom_derivative(lambda x: x, vjp=lambda seed, y, x: change(seed))
    with pytest.raises(ValueError, match="not linear"):
        mj.jvp(same, (X,), (X,))


@pytest.mark.parametrize("x", [0.5, X.astype(np.float32), A[:3, ::2] * (1 + 2j), X[:0]])
def test_forward_mode_through_a_rule_for_each_kind_of_value(x):
    square = mj.custom_derivative(lambda x: x * x, vjp=lambda seed, y, x: 2 * seed * x)
    assert_same(mj.jvp(square, (x,), (x,))[1], 2 * x * x)
