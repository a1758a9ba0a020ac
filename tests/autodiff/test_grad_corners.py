"""Slopes where a function is smooth but an op of it is not, and where a rule is the user's."""

import math

import numpy as np
import pytest

import mlirjit as mj


def log_sigmoid(x):
    return np.minimum(x, 0) - np.log1p(np.exp(-np.abs(x)))


def softplus_by_branch(x):
    return (x if x > 0 else 0.0) + math.log1p(math.exp(-abs(x)))


SOFTPLUS = [
    lambda x: np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x))),
    lambda x: max(x, 0.0) + math.log1p(math.exp(-abs(x))),
    lambda x: max(0.0, x) + math.log(1 + math.exp(-math.fabs(x))),
    lambda x: np.where(x >= 0, x, 0.0) + np.log1p(np.exp(-np.abs(x))),
    lambda x: np.clip(x, 0, None) + np.log1p(np.exp(-np.abs(x))),
    lambda x: (x + abs(x)) / 2 + math.log1p(math.exp(-abs(x))),
    lambda x: np.logaddexp(0, x),
    lambda x: -log_sigmoid(-x),
    softplus_by_branch,
]


@pytest.mark.parametrize("softplus", SOFTPLUS)
@pytest.mark.parametrize("x", [0.0, -0.0, 2.0, -3.0])
def test_each_softplus_has_the_sigmoid_for_its_slope(softplus, x):
    sigmoid = 1 / (1 + math.exp(-x))
    assert mj.grad(softplus)(x) == pytest.approx(sigmoid)
    assert mj.jvp(softplus, (x,), (1.0,))[1] == pytest.approx(sigmoid)
    assert mj.hessian(softplus)(x) == pytest.approx(sigmoid * (1 - sigmoid))


def test_a_kink_cancels_across_array_expressions():
    def sigmoid(x):
        e = np.exp(-np.abs(x))
        return np.where(x >= 0, 1 / (1 + e), e / (1 + e)).sum()

    def softplus(x):
        return x[x > 0].sum() + np.log1p(np.exp(-np.abs(x))).sum()

    assert mj.grad(sigmoid)(np.zeros(2)).tolist() == [0.25, 0.25]
    assert mj.grad(softplus)(np.zeros(2)).tolist() == [0.5, 0.5]


def test_both_modes_go_through_a_sum_over_abs():
    assert mj.check_grad(lambda x: (x / (1 + np.abs(x))).sum(), np.array([0.3, -1.2]))


def test_logistic_regression_leaves_weights_of_zero():
    def loss(w, x, y):
        z = x @ w
        return (np.maximum(z, 0) - z * y + np.log1p(np.exp(-np.abs(z)))).mean()

    x, y = np.random.default_rng(0).standard_normal((20, 3)), np.arange(20.0) % 2
    np.testing.assert_allclose(mj.grad(loss)(np.zeros(3), x, y), x.T @ (0.5 - y) / 20)
    np.testing.assert_allclose(mj.hessian(loss)(np.zeros(3), x, y), x.T @ x / 80)


def stored_sizes_squared(x):
    sizes, total = np.abs(x), 0.0
    for i in range(len(x)):
        total += sizes[i] ** 2
    return total


def listed_sizes_squared(x):
    sizes = [abs(v) for v in x]
    return sum([size * size for size in sizes])


def carried_size_squared(x):
    total, last = 0.0, 0.0
    for i in range(len(x)):
        total += last * last
        last = abs(x[i])
    return total + last * last


@pytest.mark.parametrize(
    "square",
    [
        lambda x: (np.abs(x) ** 2).sum(),
        lambda x: np.linalg.norm(x) ** 2,
        lambda x: np.sqrt((x * x).sum()) ** 2,
        lambda x: 4 * (np.linalg.norm(x) / 2) ** 2,
        lambda x: math.hypot(x[0], x[1]) ** 2,
        lambda x: np.abs(x[0] + 1j * x[1]) ** 2,
        lambda x: (np.abs(np.fft.fft(x)) ** 2).sum() / 2,
        lambda x: (np.fft.fft(np.abs(x)).real ** 2).sum() / 2,
        stored_sizes_squared,
        listed_sizes_squared,
        carried_size_squared,
    ],
)
def test_a_squared_size_keeps_its_curvature_at_zero(square):
    assert mj.grad(square)(np.zeros(2)).tolist() == [0, 0]
    assert mj.hessian(square)(np.zeros(2)).tolist() == [[2, 0], [0, 2]]


def roots_around_an_update(x):
    a, total = x.copy(), 0.0
    for i in range(len(a)):
        old = math.sqrt(a[i])
        a[:] += x[0]
        total += old * math.sqrt(a[i])
    return total


def roots_around_a_store(x):
    a = x.copy()
    old = math.sqrt(a[0])
    a[int(x[2])] = x[1]
    return old * math.sqrt(a[0])


@pytest.mark.parametrize("function", [roots_around_an_update, roots_around_a_store])
def test_roots_of_an_element_that_changed_do_not_cancel(function):
    assert mj.check_grad(function, np.array([4.0, 9.0, 0.5]))


@pytest.mark.parametrize("derivative", [mj.grad, mj.jacfwd])
@pytest.mark.parametrize(
    ("function", "x", "slopes"),
    [
        (lambda x: np.sqrt(x[0] * x[0] * x[1]), [2, 0], [0, np.inf]),
        (lambda x: np.sqrt(x[1] * x[0] * x[0]), [0, 2], [0, 0]),
        (lambda x: np.sqrt(x[0] * np.sum(x[1:] * x[1:])), [2, 0, 0], [0, 0, 0]),
        (lambda x: np.sqrt(np.sum(x[1:] * x[1:]) * x[0]), [2, 0, 0], [0, 0, 0]),
        (lambda x: np.sqrt(x[0] * (x[1:] @ x[1:])), [2, 0, 0], [0, 0, 0]),
        (lambda x: np.sqrt(np.sum(x[:2] * x[2:] ** 2)), [1, 2, 0, 0], [0, 0, 0, 0]),
        (lambda x: np.sqrt(np.sum(x[1:] ** 2) * x[0]), [0, 1, 1], [np.inf, 0, 0]),
        (lambda x: (np.abs(x) ** 3).sum() ** (1 / 3), [0, 0], [0, 0]),
        (lambda x: np.std(x), [1, 1], [0, 0]),
        (lambda x: np.nanstd(x), [1, 1], [0, 0]),
    ],
)
def test_a_root_of_weighted_squares_at_zero(derivative, function, x, slopes):
    assert derivative(function)(np.array(x, float)).tolist() == slopes


def test_the_root_of_an_odd_power_is_not_a_norm():
    slope = mj.grad(lambda x: (x**3) ** (1 / 3))
    assert slope(2.0) == pytest.approx(1)
    assert math.isnan(slope(0.0))


def test_weighted_distances_include_those_of_zero():
    points = np.array([[0.0, 1.0], [3.0, 5.0]])

    def spread(w):
        return np.sqrt((w * (points[:, None] - points[None]) ** 2).sum(axis=2)).sum()

    squares = np.array([9.0, 16.0])
    np.testing.assert_allclose(mj.grad(spread)(np.ones(2)), squares / 5)
    np.testing.assert_allclose(mj.hessian(spread)(np.ones(2)), -np.outer(squares, squares) / 250)


ruled_root = mj.custom_derivative(lambda x: np.sqrt(x), vjp=lambda seed, y, x: seed / (2 * y))


@pytest.mark.parametrize(
    "mixed",
    [
        lambda x: np.fft.fft(np.sqrt(x)).real,
        lambda x: np.linalg.solve(2 * np.eye(4), np.log(x)),
        lambda x: np.linalg.solve(np.diag(x + 1), np.log(x)),
        lambda x: ruled_root(x),
    ],
)
def test_an_array_op_in_an_untaken_branch_adds_nothing(mixed):
    def function(x):
        return np.where(x.min() > 0, mixed(x), x).sum()

    assert mj.grad(function)(np.arange(4.0)).tolist() == [1, 1, 1, 1]
    assert mj.check_grad(function, np.arange(1.0, 5))


def test_a_factorisation_in_an_untaken_branch_adds_nothing():
    def guarded_logdet(a):
        size = np.linalg.slogdet(a)[1]
        return (size if size > -1e300 else 0.0) + a.sum()

    def guarded_vectors(a):
        values, vectors = np.linalg.eigh(a)
        return vectors[0, 0] ** 2 if values[1] - values[0] > 1e-9 else values.sum()

    np.testing.assert_equal(mj.grad(guarded_logdet)(np.ones((4, 4))), np.ones((4, 4)))
    np.testing.assert_allclose(mj.grad(guarded_vectors)(np.eye(2)), np.eye(2))


def test_a_cotangent_of_zero_still_has_curvature():
    double = mj.custom_derivative(lambda x: 2 * x, vjp=lambda seed, y, x: 2 * seed)
    hessian = mj.hessian(lambda x: -(double(x) ** 2).sum())(np.zeros(2))
    np.testing.assert_equal(hessian + 0, [[-8, 0], [0, -8]])


def test_a_distance_of_zero_has_no_slope():
    def spread(points):
        differences = points[:, None] - points[None]
        return np.sqrt((differences**2).sum(axis=2)).sum()

    assert mj.grad(spread)(np.array([[0.0, 0.0], [3.0, 4.0]])).tolist() == pytest.approx(
        np.array([[-1.2, -1.6], [1.2, 1.6]])
    )


@pytest.mark.parametrize(
    ("function", "x", "slope"),
    [
        (lambda x: (1 / (1 + np.exp(-x))).sum(), -200, 0),
        (lambda x: (x / (1 + np.exp(-x))).sum(), -200, 0),
        (lambda x: (1 / np.cosh(x)).sum(), 200, 0),
        (lambda x: np.arcsinh(x).sum(), -1e30, 1e-30),
        (lambda x: np.arccosh(x).sum(), 1e30, 1e-30),
        (lambda x: np.arctan2(x, 1e30).sum(), 1e30, 0.5e-30),
        (lambda x: (1e-30 / x).sum(), 1e-25, -1e20),
    ],
)
def test_a_slope_does_not_overflow_in_a_tail(function, x, slope):
    np.testing.assert_allclose(mj.grad(function)(np.float32([x])), [slope], rtol=1e-5)


def test_a_maximum_of_nan_shows_in_its_gradient():
    assert np.isnan(mj.grad(lambda x: x.min())(np.array([2.0, np.nan]))).any()


def test_a_recursion_may_reuse_its_scratch_array():
    def descend(x, depth):
        if depth == 0:
            return (x**3).sum()
        scratch = x * 0.5
        below = descend(scratch, depth - 1)
        scratch[:] = x[::-1]
        return below + descend(scratch, depth - 1)

    assert mj.check_grad(lambda x: descend(x, 2), np.array([1.0, 2.0, 3.0]))


def test_atomic_add_may_read_what_it_has_added_to():
    def running(x):
        sums = x.copy()
        for i in range(1, len(x)):
            mj.atomic_add(sums, i, sums[i - 1])
        return sums.sum()

    assert mj.grad(running)(np.ones(4)).tolist() == [4, 3, 2, 1]


def scaled_floor(x, k):
    return mj.custom_derivative(lambda v: k * k * np.floor(v), lambda v: k * k)(x)


def test_what_a_ruled_function_closes_over_is_differentiated():
    assert mj.grad(scaled_floor, argnums=(0, 1))(2.5, 3.0) == (9, 12)
    assert mj.hessian(scaled_floor)(2.5, 3.0) == 0
    with pytest.raises(mj.CompileError, match="is not its argument") as caught:
        mj.hessian(scaled_floor, argnums=(0, 1))(2.5, 3.0)
    assert caught.value.line


def test_the_exception_of_a_rule_reaches_the_caller():
    def rule(x):
        raise ArithmeticError("no slope here")

    ruled = mj.custom_derivative(lambda x: 2 * x, rule)
    for derivative in (mj.grad, mj.jacobian, mj.hessian):
        with pytest.raises(ArithmeticError, match="no slope here"):
            derivative(lambda x: ruled(x) + 1)(1.0)


@pytest.mark.parametrize(
    ("attribute", "slope"),
    [("strong_zero = true", 0), ("unheard_of = 3", None)],
)
def test_an_attribute_of_enzymes_is_heeded_or_refused(attribute, slope):
    source = f"""
    func.func private @root(%x: f64) -> f64 {{
      %r = math.sqrt %x : f64
      return %r : f64
    }}
    func.func @f(%x: f64, %dx: f64) -> f64 {{
      %d = enzyme.fwddiff @root(%x, %dx) {{
        activity = [#enzyme<activity enzyme_dup>],
        ret_activity = [#enzyme<activity enzyme_dupnoneed>], {attribute}
      }} : (f64, f64) -> f64
      return %d : f64
    }}"""
    if slope is None:
        with pytest.raises(mj.CompileError, match="unheard_of"):
            mj.compile(source)
    else:
        np.testing.assert_equal(mj.compile(source).f(-1.0, 0.0), slope)
