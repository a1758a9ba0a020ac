"""`jit` beside Numba, on the programs that the tests check."""

import functools

import numba
import numpy as np
import pytest
from compilers import in_turns, median_ratio, timed, with_jit, with_numba
from helpers import assert_same, outcome
from numpy_programs import PROGRAMS
from results import duration, ratio

import mlirjit as mj

SPEEDUPS, FIRST_CALLS = {}, {}


@pytest.mark.parametrize("name", PROGRAMS)
def test_program(name, results):
    function, arguments, small, large, fastmath = PROGRAMS[name]
    given = arguments(large)
    # Neither pays here for what it sets up once in a process.
    makers = [functools.partial(m, function, fastmath=fastmath) for m in (with_jit, with_numba)]
    for make in makers:
        timed(make(), arguments(small))
    first = [[timed(make(), given) for make in makers] for _ in range(2)]
    ours, theirs = (make() for make in makers)
    expected = outcome(function, given, {})
    assert_same(outcome(ours, given, {}), expected, 1e-3)
    our_times, their_times = in_turns({"ours": ours, "theirs": theirs}, given, 15).values()
    SPEEDUPS[name] = median_ratio(our_times, their_times)
    FIRST_CALLS[name] = median_ratio(*zip(*first, strict=True))
    cells = {
        "Program": name,
        "mlirjit": duration(min(our_times)),
        "Over Numba": ratio(SPEEDUPS[name]),
        "First call": duration(min(f[0] for f in first)),
        "Over Numba's": ratio(FIRST_CALLS[name]),
    }
    results.row("jit", cells)


def test_summary(results):
    if not SPEEDUPS:
        pytest.skip("it sums up the programs")
    assert SPEEDUPS.keys() == FIRST_CALLS.keys()
    mean, least = results.sum_up("Python functions", "Numba", SPEEDUPS)
    _, latest = results.sum_up("Their first calls, which compile", "Numba", FIRST_CALLS)
    results.target("`jit`: speed over Numba, geometric mean", mean, at_least=1.5)
    results.target("`jit`: the least", least, at_least=0.9)
    results.target("`jit`: speed of a first call over Numba's, the least", latest, at_least=2)


def scaled_first(x, scale=2.0, shift=0.0):
    return x[0] * scale + shift


@pytest.mark.parametrize("arguments", ["x, 2.0, 0.0", "x, shift=0.0, scale=2.0"])
def test_trivial_call(arguments, race):
    names = {"mlirjit": mj.jit(scaled_first), "Numba": numba.njit(scaled_first), "x": np.ones(8)}
    statements = {name: f"{name}({arguments})" for name in ("mlirjit", "Numba")}
    assert [eval(statement, names) for statement in statements.values()] == [2.0, 2.0]
    race.run(statements, names, 30)
    race.report("fixed", f"A trivial jitted `f({arguments})`", "Numba", target=2)
