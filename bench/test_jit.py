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


def ratio(ours, theirs):
    return statistics.median(t / o for o, t in zip(ours, theirs, strict=True))


@pytest.mark.parametrize("name", PROGRAMS)
def test_program(name, note):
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
    SPEEDUPS[name] = ratio(our_times, their_times)
    FIRST_CALLS[name] = ratio(*zip(*first, strict=True))
    note(
        f"{name:24}{min(our_times) * 1e3:8.2f} ms   Numba {SPEEDUPS[name]:6.2f}x   "
        f"Python {in_python / min(our_times):7.1f}x   "
        f"first call {min(f[0] for f in first) * 1e3:5.0f} ms, Numba {FIRST_CALLS[name]:5.1f}x"
    )


def test_summary(note):
    if not SPEEDUPS:
        pytest.skip("it sums up the programs")
    mean = statistics.geometric_mean(SPEEDUPS.values())
    slowest, latest = (min(ratios, key=ratios.get) for ratios in (SPEEDUPS, FIRST_CALLS))
    for label, figure, target in (
        ("geometric mean over Numba", mean, 1.5),
        (f"least, {slowest}", SPEEDUPS[slowest], 0.9),
        (f"least for a first call, {latest}", FIRST_CALLS[latest], 2),
    ):
        note(
            f"{label}: {figure:.2f}x   target {target}x: {'met' if figure >= target else 'MISSED'}"
        )
    assert SPEEDUPS.keys() == FIRST_CALLS.keys()


def scaled_first(x, scale=2.0, shift=0.0):
    return x[0] * scale + shift


@pytest.mark.parametrize("arguments", ["x, 2.0, 0.0", "x, shift=0.0, scale=2.0", "x"])
def test_trivial_call(arguments, race):
    names = {"mlirjit": mj.jit(scaled_first), "Numba": numba.njit(scaled_first), "x": np.ones(8)}
    statements = {name: f"{name}({arguments})" for name in ("mlirjit", "Numba")}
    assert [eval(statement, names) for statement in statements.values()] == [2.0, 2.0]
    race.run(statements, names, 30)
    race.report("Numba", target=2)
