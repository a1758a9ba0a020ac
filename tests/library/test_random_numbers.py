"""Random numbers are NumPy's and Python's own, and leave each generator where those would."""

import copy
import pickle
import random
import threading

import numpy as np
import pytest
from helpers import assert_same, define

import mlirjit as mj

# `m` is a vector of three positive numbers.
SHARED = [
    "g.random(), g.random(3), g.random((2, 0)), g.standard_normal(), g.standard_normal((2, 3))",
    "g.standard_exponential(5), g.standard_gamma(m, (9, 3)), g.standard_gamma(1.0), g.gamma(m, 2)",
    "g.uniform(), g.uniform(-m, m), g.normal(m[:, None], m), g.normal(size=3), g.exponential(m)",
    "g.beta(m, 0.7, (9, 3)), g.beta(1e-4, 1e-4, 9), g.chisquare(m), g.f(m, 3), g.standard_t(m)",
    "g.noncentral_chisquare(m, 2, (9, 3)), g.noncentral_f(m, 3, 0), g.standard_cauchy(4)",
    "g.vonmises(1, m, (9, 3)), g.vonmises(3.1, 1e7, 9), g.pareto(m), g.weibull(m), g.power(m)",
    "g.laplace(1, m), g.gumbel(m), g.logistic(), g.lognormal(1, m), g.rayleigh(m)",
    "g.wald(m, 2, (9, 3))",
    "g.triangular(0, m, 9), g.binomial(9, m / 9), g.binomial(1000, 0.6, 9), g.binomial(0, 0.3)",
    "g.negative_binomial(m, 0.3), g.poisson(), g.poisson(30 * m), g.zipf(1 + m, (9, 3))",
    "g.geometric(m / 9, (9, 3)), g.logseries(m / 8, (9, 3))",
    "g.hypergeometric(7, 9, 5, 20), g.hypergeometric([70, 20], 30, [[40], [15]], (9, 2, 2))",
    "g.dirichlet(m, 4), g.dirichlet(m / 100), g.multinomial(20, m / m.sum(), (2, 2))",
    "g.multivariate_normal(m, np.diag(m) + 0.1, 4).round(9)",
    "g.permutation(9), g.permutation(m), g.permutation(np.outer(m, m)), g.shuffle(m), m",
    "g.choice(9), g.choice(m), g.choice(m, (2, 3)), g.choice(3, 9, p=m / m.sum())",
    "g.choice(50, 9, replace=False), g.choice(m, 3, False, m / m.sum())",
    "g.choice(3, p=m / m.sum())",
]
OF_GENERATORS = [
    "g.integers(9), g.integers(-3, 2**40, 5), g.integers(0, 2**64, 3, np.uint64)",
    "g.integers([1, 5], 9)",
    "g.integers(-5, 5, 7, np.int8, True), g.integers(2, size=9, dtype=bool)",
    "g.integers(9, dtype='u2')",
    "g.standard_normal(20_000)",
    "g.integers(-9, 9, dtype=np.int32), g.integers(4, dtype=int), g.integers(5, 5, 0)",
    "g.random(3, np.float32), g.standard_normal(dtype='f'), g.standard_gamma(m, dtype=np.float32)",
    "g.standard_exponential(3, 'f'), g.standard_exponential(method='inv'), g.random(out=m), m",
    "g.choice(20000, 900, False), g.choice(np.outer(m, m), 2, False, axis=1, shuffle=False)",
    "g.permuted(np.outer(m, m), axis=0), g.permuted(np.outer(m, m + 1).copy().T)",
    "g.permutation(np.eye(3), 1)",
    "g.multinomial([3, 9], m / m.sum()), g.multivariate_normal(m, np.eye(3), method='cholesky')",
]
OF_RANDOM_STATES = [
    "g.rand(), g.rand(2, 3), g.randn(), g.randn(3), g.random_sample(2), g.randn()",
    "g.randint(9), g.randint(-3, 2**40, 5), g.randint([1, 5], 9)",
    "g.randint(9, size=5, dtype=np.uint8)",
    "g.randn(), g.seed(5), g.randn(), g.rand()",
]
OF_PYTHON = [
    "g.random(), g.uniform(1, 3), g.gauss(1, 2), g.gauss(), g.gauss(), g.triangular(0, 4, 1)",
    "g.normalvariate(1, 2), g.lognormvariate(0, 1), g.expovariate(2), g.vonmisesvariate(1, 2)",
    "g.gammavariate(0.4, 2), g.gammavariate(3, 2), g.betavariate(2, 3), g.paretovariate(2)",
    "g.weibullvariate(2, 3), g.getrandbits(5), g.getrandbits(50), g.randint(1, 6)",
    "g.randrange(2**40)",
    "g.randrange(20, 3, -4), g.choice(m), g.choice((4, 5, 6)), g.shuffle(m), m",
    "g.sample(range(10), 4), g.sample(range(1000), 9), g.choices(range(9), k=3)",
    "g.choices(m, m, k=9)",
    "g.gauss(), g.seed(-(2**40)), g.gauss(), g.random()",
]
MISTAKES = [
    "g.normal(0, -m[0])",
    "g.beta(m - m[0], 1)",
    "g.binomial(3, m[2])",
    "g.poisson(m * np.nan)",
    "g.uniform(0, m[0] * np.inf)",
    "g.normal(m, size=2)",
    "g.random(-len(m))",
    "g.choice(len(m), 4, replace=False)",
    "g.choice(3, p=m)",
    "g.choice(m[:0])",
]


def state_of(g):
    if isinstance(g, random.Random):
        return g.getstate()
    return str(g.bit_generator.state if hasattr(g, "bit_generator") else g.get_state(legacy=False))


def check_stream(code, generator):
    function, own = define(f"def f(g, m):\n    return {code}"), copy.deepcopy(generator)
    jitted = mj.jit(function)
    for _ in range(20):
        expected = function(own, np.array([0.4, 1.0, 7.5]))
        got = jitted(generator, np.array([0.4, 1.0, 7.5]))
        assert_same(got, expected)
        np.testing.assert_equal(got, expected)
    assert state_of(generator) == state_of(own)


@pytest.mark.parametrize("code", SHARED + OF_GENERATORS)
def test_generator(code):
    check_stream(code, np.random.default_rng(7))


@pytest.mark.parametrize("code", SHARED + OF_RANDOM_STATES)
def test_random_state(code):
    check_stream(code, np.random.RandomState(7))


@pytest.mark.parametrize("code", OF_PYTHON)
def test_python(code):
    check_stream(code, random.Random(7))


@pytest.mark.parametrize("bits", ["Philox", "SFC64", "MT19937", "PCG64DXSM"])
def test_any_bit_generator(bits):
    check_stream(SHARED[0], np.random.Generator(getattr(np.random, bits)(3)))


@pytest.mark.parametrize("code", MISTAKES)
def test_wrong_parameters_raise_as_in_numpy(code):
    function, arguments = define(f"def f(g, m):\n    return {code}"), [np.array([0.4, 1.0, 7.5])]
    with pytest.raises((ValueError, OverflowError)) as expected:
        function(np.random.default_rng(0), *arguments)
    with pytest.raises(expected.type):
        mj.jit(function)(np.random.default_rng(0), *arguments)


@pytest.mark.parametrize(
    "made",
    [
        "np.random.default_rng(seed)",
        "np.random.default_rng([seed, 2**40, 0, 1, 2])",
        "np.random.default_rng(0x8C3C010CB4754C905776BDAC5EE7501)",
        "np.random.default_rng(np.arange(3) + seed)",
        "np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(3, 4)))",
        "np.random.Generator(np.random.MT19937(seed))",
        "np.random.Generator(np.random.PCG64(seed))",
        "np.random.RandomState(seed)",
        "np.random.RandomState(np.random.PCG64(seed))",
        "random.Random(seed)",
    ],
)
def test_generators_made_inside(made):
    others = "g.gauss()" if made.startswith("random") else "g.normal(size=700), g.binomial(99, 0.4)"
    function = define(f"def f(seed):\n    g = {made}\n    return g.random(), {others}, g.random()")
    function.__globals__["random"] = random
    for seed in (0, 12345):
        np.testing.assert_equal(mj.jit(function)(seed), function(seed))


def test_no_seed_gives_other_numbers_each_time():
    fresh = mj.jit(lambda: (np.random.default_rng().random(), random.Random().random()))
    assert len({number for _ in range(3) for number in fresh()}) == 6


def test_the_modules_own_generators_go_on_where_python_left_them():
    def draws(seed):
        first = np.random.randn(), random.gauss(0, 1), np.random.ranf(), np.random.randint(9)
        np.random.seed(seed)
        random.seed(seed)
        return first, np.random.normal(size=3), random.random()

    results = []
    for function in (draws, mj.jit(draws)):
        np.random.seed(1)
        random.seed(1)
        before = np.random.randn(), random.gauss(0, 1)
        results.append((before, function(9), np.random.randn(), random.random()))
    np.testing.assert_equal(*results)


def test_a_global_generator_is_drawn_from_in_place():
    generator = np.random.default_rng(3)
    draw = mj.jit(lambda: generator.random())
    assert [draw(), generator.random(), draw()] == list(np.random.default_rng(3).random(3))
    generator = np.random.default_rng(4)
    assert draw() == np.random.default_rng(4).random()


def test_draws_before_an_error_are_kept_and_the_generator_is_given_back():
    @mj.jit
    def fails(g, x):
        return x[g.integers(5, 9)]

    mine, theirs = np.random.default_rng(1), np.random.default_rng(1)
    with pytest.raises(IndexError):
        fails(mine, np.ones(2))
    theirs.integers(5, 9)
    other = threading.Thread(target=mine.random)
    other.start()
    other.join(10)
    theirs.random()
    assert state_of(mine) == state_of(theirs)


def test_threads_that_share_a_generator_lose_no_draw():
    draw, generator, found = mj.jit(lambda g: g.random(200_000)), np.random.default_rng(1), []
    draw(np.random.default_rng())
    threads = [threading.Thread(target=lambda: found.extend(draw(generator))) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert sorted(found) == sorted(np.random.default_rng(1).random(800_000))


def shared_stream(g, out):
    for i in mj.prange(len(out)):
        out[i] = g.normal() + np.random.rand()
    return out


def own_streams(seed, out):
    for i in mj.prange(len(out)):
        g = np.random.default_rng((seed, i))
        out[i] = 0
        for _ in range(100):
            out[i] += g.random()
    return out


@pytest.mark.parametrize("count", [1, 2, 5])
def test_prange_draws_the_same_on_any_number_of_threads(count, threads):
    threads(count)
    results = []
    for wrap in (mj.jit, lambda function: function):
        np.random.seed(0)
        shared = wrap(shared_stream)(np.random.default_rng(1), np.empty(20_000))
        results.append((shared, wrap(own_streams)(5, np.empty(1000))))
    np.testing.assert_equal(*results)


def test_streams_of_their_own_leave_a_prange_on_threads():
    report = str(mj.report(mj.jit(own_streams).specialize(5, np.empty(9))))
    assert "threaded" in report
    assert "in order" not in report


def test_a_gradient_passes_through_a_shifted_and_scaled_draw():
    def loss(mu, sigma, g):
        total = (g.normal(mu, sigma, 5) ** 2).sum()
        for _ in range(3):
            total += mu * g.random()
        return total

    mine, theirs = np.random.default_rng(2), np.random.default_rng(2)
    z, u = theirs.standard_normal(5), theirs.random(3)
    expected = 2 * (1 + 2 * z).sum() + u.sum(), 2 * ((1 + 2 * z) * z).sum()
    assert mj.grad(loss, (0, 1))(1.0, 2.0, mine) == pytest.approx(expected)
    assert state_of(mine) == state_of(theirs)


def test_a_parameter_that_shapes_a_distribution_has_no_derivative():
    with pytest.raises(mj.CompileError, match="cannot differentiate"):
        mj.grad(lambda a, g: g.beta(a, 2.0))(1.0, np.random.default_rng(0))


def test_pickles_and_executables_draw_too():
    draw = mj.jit(lambda g, n: g.normal(size=n) + np.random.default_rng(n).random())
    expected = draw.py_func(np.random.default_rng(1), 4)
    saved = mj.load(mj.build({"draw": draw.specialize(np.random.default_rng(), 3)})).draw
    for function in (pickle.loads(pickle.dumps(draw)), saved):
        np.testing.assert_equal(function(np.random.default_rng(1), 4), expected)
    with pytest.raises(TypeError, match="Generator"):
        saved(np.random.RandomState(), 4)


@pytest.mark.parametrize(
    ("n", "p"), [(61, 0.5), (1000, 0.6), (400, 0.08), (10**6, 0.999), (10**9, 0.3)]
)
def test_the_legacy_streams_of_large_binomials(n, p):
    code = f"g.binomial({n}, {p}, 2000), g.multinomial({n}, np.array([0, {p}, 1 - {p}, 0]), 500)"
    check_stream(code, np.random.RandomState(7))
