"""`jit` beside Numba and plain Python, on the programs that the tests check."""

import copy
import statistics
import time
import types

import numba
import numpy as np
import numpy_programs
import pytest
from helpers import assert_same, outcome
from numpy_programs import PROGRAMS
from results import duration, ratio

import mlirjit as mj

SPEEDUPS, FIRST_CALLS = {}, {}


def for_numba(name):
    """A new copy of the program and its helpers, with Numba's decorator and its `prange`."""
    function, *_, fastmath = PROGRAMS[name]
    names = {**vars(numpy_programs), "prange": numba.prange}
    for key, value in vars(numpy_programs).items():
        if isinstance(value, types.FunctionType) and value.__module__ == function.__module__:
            own = types.FunctionType(value.__code__, names, key, value.__defaults__)
            is_parallel = "prange" in own.__code__.co_names
            names[key] = numba.njit(own, fastmath=fastmath, parallel=is_parallel)
    return names[name]


def for_us(name):
    function, *_, fastmath = PROGRAMS[name]
    own = types.FunctionType(function.__code__, function.__globals__, name, function.__defaults__)
    return mj.jit(own, fastmath=fastmath, cache=False)


def timed(function, arguments):
    """Each call gets new copies, since a program may change its arguments."""
    arguments = copy.deepcopy(arguments)
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def median_ratio(ours, theirs):
    return statistics.median(t / o for o, t in zip(ours, theirs, strict=True))


@pytest.mark.parametrize("name", PROGRAMS)
def test_program(name, results):
    function, arguments, small, large, _ = PROGRAMS[name]
    given = arguments(large)
    # Neither pays here for what it sets up once in a process.
    for make in (for_us, for_numba):
        timed(make(name), arguments(small))
    first = [[timed(make(name), given) for make in (for_us, for_numba)] for _ in range(2)]
    ours, theirs = for_us(name), for_numba(name)
    start = time.perf_counter()
    expected = outcome(function, given, {})
    in_python = time.perf_counter() - start
    assert_same(outcome(ours, given, {}), expected, 1e-3)
    rounds = []
    for _ in range(15):
        rounds.append([])
        for contestant in (ours, theirs):
            # The other's threads spin for a while after their work.
            time.sleep(0.03)
            rounds[-1].append(min(timed(contestant, given) for _ in range(3)))
    our_times, their_times = zip(*rounds, strict=True)
    SPEEDUPS[name] = median_ratio(our_times, their_times)
    FIRST_CALLS[name] = median_ratio(*zip(*first, strict=True))
    cells = {
        "Program": name,
        "mlirjit": duration(min(our_times)),
        "Over Numba": ratio(SPEEDUPS[name]),
        "Over Python": ratio(in_python / min(our_times)),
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


@pytest.mark.parametrize("arguments", ["x, 2.0, 0.0", "x, shift=0.0, scale=2.0", "x"])
def test_trivial_call(arguments, race):
    names = {"mlirjit": mj.jit(scaled_first), "Numba": numba.njit(scaled_first), "x": np.ones(8)}
    statements = {name: f"{name}({arguments})" for name in ("mlirjit", "Numba")}
    assert [eval(statement, names) for statement in statements.values()] == [2.0, 2.0]
    race.run(statements, names, 30)
    race.report("fixed", f"A trivial jitted `f({arguments})`", "Numba", target=2)
