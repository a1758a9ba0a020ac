"""The library: small calls in a loop beside Numba, and large ones beside NumPy."""

import numba
import numpy as np
import pytest
from helpers import assert_same, define
from library_programs import LARGE, NAMES, SMALL

import mlirjit as mj

SPEEDUPS = {"Numba": {}, "NumPy": {}}


def function_of(text):
    function = define(text)
    function.__globals__.update(NAMES)
    return function


def check(function, jitted, arrays):
    results = []
    for each in (jitted, function):
        np.random.seed(0)
        NAMES["random"].seed(0)
        results.append(each(np.random.default_rng(0), *(array.copy() for array in arrays)))
    return results


def run(race, name, table, peer, ours, theirs, arrays, **settings):
    scope = {"ours": ours, "theirs": theirs, "given": (np.random.default_rng(0), *arrays)}
    for function in (ours, theirs):
        function(*scope["given"])
    race.run({"mlirjit": "ours(*given)", peer: "theirs(*given)"}, scope, rounds=7, **settings)
    race.report(table, name, peer)
    SPEEDUPS[peer][name] = race.speedup(peer)


@pytest.mark.parametrize("name", SMALL)
def test_small(name, race):
    expression, arrays = SMALL[name]
    function = function_of(
        "def f(g, a, b):\n    total = 0.0\n    for i in range(len(a)):\n"
        f"        x, y = a[i], b[i]\n        total += {expression}\n    return total"
    )
    got, expected = check(function, jitted := mj.jit(function), arrays)
    assert got == pytest.approx(expected)
    run(race, name, "library_small", "Numba", jitted, numba.njit(function), arrays)


@pytest.mark.parametrize("name", LARGE)
def test_large(name, race):
    expression, arrays = LARGE[name]
    function = function_of(
        f"def f({', '.join('gxy'[: 1 + len(arrays)])}):\n    return {expression}"
    )
    assert_same(*check(function, jitted := mj.jit(function), arrays), 1e-8)
    # NumPy's BLAS and SciPy's each keep their threads spinning for a while.
    pause = 0.12 * any(word in expression for word in ("linalg", "cov", "einsum", "tensordot"))
    run(race, name, "library_large", "NumPy", jitted, function, arrays, seconds=0.01, pause=pause)


@pytest.mark.parametrize(
    ("work", "peer", "bound"),
    [("Small library calls in loops", "Numba", 1), ("Large library calls", "NumPy", 0.9)],
)
def test_summary(work, peer, bound, results):
    if not (speedups := SPEEDUPS[peer]):
        pytest.skip("it sums up the programs")
    _, least = results.sum_up(work, peer, speedups)
    assert least == min(speedups.values())
    results.target(f"{work}: the least ({min(speedups, key=speedups.get)})", least, at_least=bound)
