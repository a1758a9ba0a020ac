"""Formulas beside NumPy with SciPy, JAX and numexpr."""

import functools

import jax.scipy.special
import numexpr
import numpy as np
import peers
import pytest
import scipy.special

import mlirjit as mj

BLACK_SCHOLES = """
    spread = sigma * sqrt(T)
    d1 = (log(S / K) + (r + sigma^2 / 2) * T) / spread
    S * ndtr(d1) - K * exp(-r * T) * ndtr(d1 - spread)"""
DISCOUNTED = "where(S > K, S - K, 0) * exp(-r * T) + sigma * sqrt(T) * log(S / K)"
RANGES = {"S": (50, 150), "K": (80, 120), "r": (0, 0.1), "sigma": (0.1, 0.5), "T": (0.2, 3)}
SPEEDUPS = {}


def black_scholes(xp, S, K, r, sigma, T):
    ndtr = (scipy if xp is np else jax.scipy).special.ndtr
    spread = sigma * xp.sqrt(T)
    d1 = (xp.log(S / K) + (r + sigma**2 / 2) * T) / spread
    return S * ndtr(d1) - K * xp.exp(-r * T) * ndtr(d1 - spread)


def scenarios(count):
    generator = np.random.default_rng(0)
    return {name: generator.uniform(*limits, count) for name, limits in RANGES.items()}


def run(race, functions):
    results = [np.asarray(function()) for function in functions.values()]
    for result in results[1:]:
        np.testing.assert_allclose(results[0], result, atol=1e-11)
    race.run({name: f"{name}()" for name in functions}, functions, rounds=5, pause=0.02)
    SPEEDUPS[len(SPEEDUPS)] = min(map(race.speedup, list(functions)[1:]))


@pytest.mark.parametrize("count", [10_000, 10_000_000])
def test_black_scholes(race, count):
    given = scenarios(count)
    functions = {
        "mlirjit": functools.partial(mj.formula(BLACK_SCHOLES), **given),
        "NumPy": functools.partial(black_scholes, np, **given),
        "JAX": peers.with_jax(black_scholes, given.values()),
    }
    run(race, functions)
    race.report("formulas", f"Black-Scholes, {count:,} scenarios", "NumPy", target=3)
    race.report("formulas", f"Black-Scholes, {count:,} scenarios", "JAX", target=1)


@pytest.mark.parametrize("count", [10_000, 10_000_000])
def test_without_ndtr(race, count):
    given = scenarios(count)
    functions = {
        "mlirjit": functools.partial(mj.formula(DISCOUNTED), **given),
        "numexpr": functools.partial(numexpr.evaluate, DISCOUNTED, given),
    }
    run(race, functions)
    race.report("formulas", f"`where`, `exp`, `sqrt` and `log`, {count:,}", "numexpr", target=1)


def test_summary(results):
    if not SPEEDUPS:
        pytest.skip("it sums up the formulas")
    mean, least = results.sum_up("Formulas", "JAX, NumPy or numexpr", SPEEDUPS)
    assert 0 < least <= mean


def test_compile_500_terms(race, results):
    texts = {n: " + ".join(f"{i}.5 * exp(x / {i + 1})" for i in range(n)) for n in (500, 5000)}
    x = np.linspace(0, 1, 100)
    names = {"evaluate": lambda n: mj.formula(texts[n], cache=False)(x=x)}
    assert names["evaluate"](500)[0] == 500**2 / 2
    race.run({"500 terms": "evaluate(500)", "5000 terms": "evaluate(5000)"}, names, 2, seconds=0)
    results.row("growth", {"Compiling": "a formula of 500 terms", **race.growth("5000 terms")})
