"""`grad` and its kin on Python functions: conventions, rules, errors and checkpoints."""

import functools
import math
import pickle
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from helpers import ir_of
from slopes import differences

import mlirjit as mj

X = np.array([0.7, -1.3, 0.4, 2.1, -0.6, 1.6])


def relax(u0, k):
    u = u0.copy()
    err = 1.0
    while err > 1e-3:
        err = 0.0
        for i in range(1, len(u) - 1):
            d = k * (u[i - 1] - 2 * u[i] + u[i + 1]) - 0.1 * u[i] ** 3
            u[i] += d
            err = max(err, abs(d))
    return (u * u).sum()


@pytest.mark.parametrize("checkpoint", [False, True])
def test_a_loop_that_runs_until_it_converges(checkpoint):
    u0 = np.array([1, 0, 0.5, 0, 2])
    value, (du, dk) = mj.value_and_grad(mj.jit(relax), (0, 1), checkpoint=checkpoint)(u0, 0.3)
    expected = (7.889455086260383, 4.060259540040453, 3.166457060818129)
    assert (value, dk, du[0]) == pytest.approx(expected, rel=1e-13)
    assert mj.jvp(relax, (u0, 0.3), (None, 1.0))[1] == pytest.approx(dk, rel=1e-13)


def piecewise(x, y):
    return x * x * y if x > 0 else y


def test_derivatives_nest():
    assert mj.grad(piecewise, (0, 1))(3, 2) == (12, 9)
    assert mj.hessian(piecewise, (0, 1))(3, 2) == ((4, 6), (6, 0))
    assert mj.hessian(piecewise, (0, 1))(-3.0, 2.0) == ((0, 0), (0, 0))
    third = mj.grad(mj.grad(mj.grad(lambda x: math.sin(x) * x)))
    assert third(0.5) == pytest.approx(-3 * math.sin(0.5) - 0.5 * math.cos(0.5))


def test_a_branch_that_is_not_taken_gives_no_nan():
    def by_if(x):
        return np.sqrt(x) if x > 0 else 2 * x

    def computed_ahead(x):
        root = np.sqrt(x)
        return root if x > 0 else 2 * x

    def by_where(x):
        return np.where(x > 0, np.sqrt(x), 2 * x).sum()

    def through_memory(x):
        roots, total = np.sqrt(x), 0.0
        for i in range(len(x)):
            total += roots[i] if x[i] > 0 else 2 * x[i]
        return total

    def overwritten(x):
        y = np.sqrt(x)
        y[x <= 0] = 2 * x[x <= 0]
        return y.sum()

    for function in (by_if, computed_ahead):
        for x in (-1.0, 0.0):
            assert mj.grad(function)(x) == mj.jvp(function, (x,), (1.0,))[1] == 2
            assert mj.hessian(function)(x) == mj.grad(mj.grad(function))(x) == 0
    x = np.array([-1.0, 0.0, 4.0])
    for function in (by_where, through_memory, overwritten):
        assert mj.grad(function)(x).tolist() == [2, 2, 0.25]
        assert mj.jvp(function, (x,), (np.ones(3),))[1] == 4.25
        assert mj.hessian(function)(x).tolist() == np.diag([0, 0, -1 / 32]).tolist()


def test_hessians_at_a_zero_residual():
    def squared_sine(x):
        return math.sin(x) ** 2

    def misfit(w, a, b):
        residual = a @ w - b
        return residual @ residual

    def misfit_by_loops(w, a, b):
        residual = -b
        for i in range(len(b)):
            for j in range(len(w)):
                residual[i] += a[i, j] * w[j]
        return (residual**2).sum()

    assert mj.hessian(squared_sine)(0.0) == mj.grad(mj.grad(squared_sine))(0.0) == 2
    a, w = np.arange(12.0).reshape(4, 3) % 5, np.array([1.0, -2.0, 3.0])
    for function in (misfit, misfit_by_loops):
        np.testing.assert_allclose(mj.hessian(function)(w, a, a @ w), 2 * a.T @ a)
        np.testing.assert_allclose(mj.jacobian(mj.grad(function))(w, a, a @ w), 2 * a.T @ a)


def test_kinks():
    assert mj.grad(lambda x: abs(x))(0.0) == 0
    assert mj.grad(lambda x, y: np.maximum(x, y), (0, 1))(1.0, 1.0) == (0.5, 0.5)
    assert mj.grad(lambda x, y: max(x, y), (0, 1))(1.0, 1.0) == (1, 0)
    assert mj.grad(lambda x: x.max())(np.array([2.0, 1.0, 2.0])).tolist() == [0.5, 0, 0.5]
    power = mj.grad(lambda x, y: np.power(x, y), (0, 1))
    assert [power(0.0, y) for y in (0.0, 1.0, 2.0)] == [(0, 0), (1, 0), (0, 0)]


def scale_in_place(x, k):
    for i in range(1, len(x)):
        x[i] *= x[i - 1] * k
    return x[-1]


@pytest.mark.parametrize("view", [np.s_[:], np.s_[::2], np.s_[::-1]])
def test_arrays_end_as_one_plain_call_leaves_them(view):
    expected = X.copy()
    slopes = differences(scale_in_place, [X[view], 1.1], 0)
    scale_in_place(expected[view], 1.1)
    for make in (mj.grad, mj.jacobian, mj.hessian, functools.partial(mj.grad, checkpoint=True)):
        x = X.copy()
        found = make(scale_in_place)(x[view], 1.1)
        np.testing.assert_allclose(x, expected)
        assert make is mj.hessian or np.allclose(found, slopes)
    x = X.copy()
    _, pullback = mj.vjp(scale_in_place, x[view], 1.1)
    np.testing.assert_allclose(pullback(1.0)[0], slopes, rtol=1e-6)
    np.testing.assert_allclose(x, expected)


def test_layouts_and_dtypes():
    def weighted(a):
        return (a * a * np.arange(a.shape[1])).sum()

    a = np.sin(np.arange(24.0)).reshape(4, 6)
    for given in (a, a.T, a[:, ::2], a[1:], np.broadcast_to(a[0], (3, 6)), a.astype(np.float32)):
        gradient = mj.grad(weighted)(given)
        assert gradient.dtype == given.dtype
        np.testing.assert_allclose(gradient, 2 * given * np.arange(given.shape[1]), rtol=1e-6)
    assert mj.grad(weighted)(a[:0]).shape == (0, 6)
    assert type(mj.grad(lambda x: x * x)(np.float32(2))) is np.float32
    assert mj.grad(lambda x: x * x)(np.array(2.0)) == 4


def test_one_array_as_two_arguments():
    def product(a, b):
        return a @ (b * b)

    def writes(a, b):
        a[0] *= b[1]
        return a[0] * b[0]

    da, db = mj.grad(product, (0, 1))(X, X)
    np.testing.assert_allclose([da, db], [X * X, 2 * X * X])
    x = X.copy()
    for arguments in ((x, x), (x[::2], x)):
        with pytest.raises(ValueError, match="overlap"):
            mj.grad(writes)(*arguments)


class Layer(NamedTuple):
    weights: np.ndarray
    bias: float


def test_tuples_keywords_and_aux():
    def loss(layer, x, scale=2.0, *, shift=0.0):
        y = layer.weights @ x + layer.bias
        return scale * y * y + shift, (y, len(x), x[:2])

    layer = Layer(np.ones(6), 0.1)
    y = X.sum() + 0.1
    (value, aux), gradient = mj.value_and_grad(loss, has_aux=True)(layer, X, shift=1.0)
    assert (value, aux[0], aux[1]) == pytest.approx((2 * y * y + 1, y, 6))
    assert aux[2].tolist() == X[:2].tolist()
    assert type(gradient) is Layer
    np.testing.assert_allclose([*gradient.weights, gradient.bias], [*(4 * y * X), 4 * y])
    assert mj.grad(loss, -1, True)(layer, X)[0] == pytest.approx(y * y)
    assert mj.grad(functools.partial(loss, scale=1.0), has_aux=True)(layer, X)[
        0
    ].bias == pytest.approx(2 * y)


def test_jacobians_have_the_results_axes_first():
    def both(a, k):
        return np.outer(a[0], a[1]) * k, k * k

    a = X.reshape(2, 3)
    (by_a, by_k), (zeros, twice) = mj.jacobian(both, (0, 1))(a, 2.0)
    np.testing.assert_allclose(by_a, differences(lambda a: both(a, 2.0)[0], [a], 0), atol=1e-8)
    np.testing.assert_allclose(by_k, np.outer(a[0], a[1]))
    assert (zeros.tolist(), twice) == (np.zeros((2, 3)).tolist(), 4)
    cubes = mj.hessian(lambda x: x**3)(X[:2])
    np.testing.assert_allclose(cubes, [[[6 * X[0], 0], [0, 0]], [[0, 0], [0, 6 * X[1]]]])


def test_a_pullback_owns_its_tape(capsys):
    weights = np.ones(6)

    def function(x, n):
        print("once")
        return np.sin(x) * weights * n

    x = X.copy()
    y, pullback = mj.vjp(function, x, 3)
    x[:], weights[:], y[:] = 0, 5, 7
    for scale in (1, 2):
        dx, dn = pullback(np.full(6, scale))
        np.testing.assert_allclose(dx, 3 * scale * np.cos(X))
    assert (dn, capsys.readouterr().out) == (None, "once\n")
    with pytest.raises(ValueError, match=r"shape \(6,\)"):
        pullback(np.ones(5))


def test_derivatives_inside_jitted_code():
    slope = mj.grad(piecewise)

    @mj.jit
    def descend(x, a):
        for _ in range(3):
            x = x - 0.1 * mj.grad(lambda v: ((v * a) ** 2).sum())(x)
        _, pullback = mj.vjp(lambda v: v * v, x)
        along = mj.jvp(lambda t: t * t * a, (a,), (1.0,))[1]
        return pullback(np.ones(len(x)))[0].sum() + slope(a, 2.0) + along

    def by_hand(x, a):
        return 2 * (x * (1 - 0.2 * a * a) ** 3).sum() + 4 * a + 2 * a * a

    assert descend(X, 0.5) == pytest.approx(by_hand(X, 0.5))
    assert mj.grad(descend, 1)(X, 0.5) == pytest.approx(differences(by_hand, [X, 0.5], 1))


def test_a_rule_of_ones_own():
    rounded = mj.custom_derivative(lambda x: np.floor(x), lambda x: 1.0)
    cosine = mj.custom_derivative(lambda x: math.gamma(x), lambda x: x * x)

    @mj.custom_derivative(rule=lambda x, k: (np.exp(x) / np.exp(x).sum() * k, None))
    def smooth_max(x, k):
        return k * np.log(np.exp(x).sum())

    assert rounded(2.5) == 2
    np.testing.assert_allclose(mj.grad(lambda x: (rounded(x) ** 2).sum())(X), 2 * np.floor(X))
    assert mj.value_and_grad(cosine)(4.0) == (6, 16)
    assert mj.hessian(lambda x: cosine(x) ** 2)(4.0) == 2 * 16 * 16 + 2 * 6 * 8
    dx, dk = mj.grad(smooth_max, (0, 1))(X, 2.0)
    np.testing.assert_allclose([*dx, dk], [*(2 * np.exp(X) / np.exp(X).sum()), 0])
    assert pickle.loads(pickle.dumps(mj.grad(cosine)))(3.0) == 9
    assert mj.check_grad(smooth_max, X, 2.0, argnums=0)
    with pytest.raises(AssertionError, match="argument 0"):
        mj.check_grad(cosine, 4.0)


def test_what_has_no_rule_is_refused_at_its_line():
    def special(x, n):
        return np.nextafter(n, 0) * x + np.nextafter(x, 0)

    def through_complex(x):
        return abs(np.linalg.cholesky(np.eye(2) * x * (1 + 0j))[0, 0])

    for function, arguments in ((special, (1.0, 2.0)), (through_complex, (1.0,))):
        with pytest.raises(mj.CompileError, match="cannot differentiate") as error:
            mj.grad(function)(*arguments)
        assert error.value.line == function.__code__.co_firstlineno + 1
    assert mj.grad(lambda x, n: math.gamma(n) * x)(1.0, 4.0) == 6


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mj.grad(print.__call__), "expected a Python function"),
        (lambda: mj.grad(piecewise, "x"), "argnums"),
        (lambda: mj.grad(piecewise, 2)(1.0, 2.0), "argnums has 2"),
        (lambda: mj.grad(piecewise, (0, 0))(1.0, 2.0), "twice"),
        (lambda: mj.grad(piecewise, has_aux=True)(1.0, 2.0), "pair"),
        (lambda: mj.grad(lambda x: np.outer(x, x))(X), "2-d array"),
        (lambda: mj.grad(lambda x: x.sum())(np.arange(3)), "array of int64"),
        (lambda: mj.jvp(piecewise, (1.0, 2.0), (1.0,)), "2 primals"),
        (lambda: mj.jvp(piecewise, (1.0, 2.0), (X, 1.0)), "tangent"),
    ],
)
def test_misuse(call, message):
    with pytest.raises(TypeError, match=message):
        call()


def test_faults_are_the_plain_functions():
    def element(x, i):
        return x[i] ** 2

    with pytest.raises(IndexError):
        mj.grad(element)(X, 6)
    with pytest.raises(ValueError, match="size 3"):
        mj.jvp(element, (X, 1), (np.ones(3), None))
    assert mj.grad(element)(X, -1)[5] == 2 * X[5]


def test_derivatives_pickle_and_save():
    gradient = mj.value_and_grad(relax, 1)
    expected = gradient(X, 0.3)
    assert pickle.loads(pickle.dumps(gradient))(X, 0.3) == expected
    saved = mj.build({"slope": gradient.specialize(X, 0.3)}, targets="portable")
    assert mj.load(saved).slope(X, 0.3) == pytest.approx(expected)
    assert mj.grad(relax, 1) is mj.grad(relax, 1)


def test_partials_of_a_formula():
    price = mj.formula("d = log(S / K) / v; where(S > K, S * ndtr(d), sqrt(K - S)) * exp(-r)")
    given = {"S": np.array([[0.5], [1.5], [3.0]]), "K": 1, "v": np.array([0.2, 0.4]), "r": 0.03}
    partials = price.partials("S", "r", "K")
    value, *slopes = partials(**given)
    np.testing.assert_allclose(value, price(**given))
    for name, slope in zip("SrK", slopes, strict=True):
        ahead, behind = (price(**given | {name: given[name] + h}) for h in (1e-6, -1e-6))
        np.testing.assert_allclose(slope, (ahead - behind) / 2e-6, rtol=1e-6, atol=1e-8)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(partials))(**given)[2], slopes[1])
    assert " x double>" in ir_of(partials.specialize(**given), "llvm")
    assert mj.formula("x * x").partials("x")(x=3) == (9, 6)
    with pytest.raises(ValueError, match="no variable `s`"):
        price.partials("s")


def test_checkpoints_bound_the_tape_and_tapes_are_freed():
    def drift(x, steps):
        for _ in range(steps):
            x = np.sin(x) + 0.01
        return x.sum()

    def peak(call):
        Path("/proc/self/clear_refs").write_text("5")
        before = resident("VmHWM")
        return call(), resident("VmHWM") - before

    def resident(field):
        return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) << 10

    x, plain, bounded = np.ones(5000), mj.grad(drift), mj.grad(drift, checkpoint=True)
    np.testing.assert_array_equal(bounded(x, 7), plain(x, 7))
    found, small = peak(lambda: bounded(x, 5000))
    before = resident("VmRSS")
    expected, large = peak(lambda: [plain(x, 5000) for _ in range(3)][0])  # noqa: RUF015
    np.testing.assert_array_equal(found, expected)
    assert small < 20e6 < 150e6 < large < 450e6
    assert resident("VmRSS") - before < 150e6


def test_smooth_functions_that_are_made_of_pieces_keep_their_curvature():
    assert mj.hessian(lambda x: np.logaddexp(0.0, x))(0.0) == 0.25
    assert mj.hessian(lambda x: np.abs(x) ** 2)(0.0) == 2
    curvature = mj.hessian(lambda x, y: np.hypot(x, y), (0, 1))
    np.testing.assert_allclose(curvature(0.0, 1.0), [[1, 0], [0, 0]])
    np.testing.assert_allclose(curvature(1.0, 1.0), np.array([[1, -1], [-1, 1]]) / 8**0.5)


def test_a_constant_under_a_root_has_no_slope_going_forward():
    assert mj.jvp(lambda x: np.sqrt(np.maximum(x, 0)), (-1.0,), (1.0,)) == (0, 0)


def test_reverse_over_reverse_through_a_parallel_loop():
    def price(vol, z):
        total = 0.0
        for i in mj.prange(len(z)):
            s = 1.0
            for t in range(z.shape[1]):
                s *= np.exp(vol * z[i, t])
            total += s * s
        return total

    z = X.reshape(2, 3)
    expected = (4 * z.sum(1) ** 2 * np.exp(0.2 * z.sum(1))).sum()
    assert mj.grad(mj.grad(price))(0.1, z) == pytest.approx(expected)


def test_what_a_function_closes_over_changes_once():
    @mj.jit
    def outer(x):
        state, k = np.ones(1), 3.0

        def doubling(y):
            state[0] *= 2
            return y * state[0] * k

        slopes = mj.jacobian(doubling)(x)
        _, pullback = mj.vjp(doubling, x * 0)
        k = 5.0
        return slopes, pullback(np.ones(2))[0], pullback(np.ones(2))[0], state

    np.testing.assert_equal(outer(X[:2]), (6 * np.eye(2), [12, 12], [12, 12], [4]))


def own_root(x):
    return root(x)


root = mj.custom_derivative(lambda x: np.sqrt(x), lambda x: 0.5 / root(x))


def test_a_rule_may_call_its_own_function():
    assert (mj.grad(own_root)(4.0), mj.hessian(own_root)(4.0)) == (0.25, -1 / 32)


def test_checkpoints_of_loops_that_work_in_place():
    def settle(y):
        tail = y[1:]
        for t in range(9):
            y += 0.1 * np.sin(y) / math.gamma(t + 1.0)
            if t % 2:
                tail *= 1.1
        while y.sum() < 9:
            y += 0.1 * np.cos(y) ** 2 + 0.01
        return y @ y

    found = mj.grad(settle, checkpoint=True)(X.copy())
    np.testing.assert_allclose(found, differences(settle, [X], 0), 1e-6)


def test_check_grad_tells_noise_from_a_wrong_rule():
    def softmax(x):
        a = x.reshape(2, 3)
        e = np.exp(a - a.max(axis=1, keepdims=True))
        return e / e.sum(axis=1, keepdims=True)

    def rosenbrock(x):
        return (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()

    assert mj.check_grad(rosenbrock, np.ones(4))
    assert mj.check_grad(lambda x: 1 - np.cos(x), 1e-4)
    assert mj.check_grad(lambda x: math.log(1 + x), 1e-9)
    assert mj.check_grad(lambda x: np.sin(x), 1e7)
    assert mj.check_grad(lambda x: softmax(x).sum(), X)
    assert mj.check_grad(piecewise, 3, 2, argnums=0)
    wrong = mj.custom_derivative(lambda x: x * x, lambda x: 3 * x)
    for x, shift in ((np.float32(1), 100), (1e-4, 1)):
        with pytest.raises(AssertionError):
            mj.check_grad(lambda x, shift: wrong(x) + shift, x, shift)
