"""Compiles a program afresh with `jit` or with Numba, and times its calls."""

import copy
import statistics
import time
import types

import numba

import mlirjit as mj


def with_numba(function, **options):
    """A new copy of the program and its helpers. One that has a `prange` is parallel."""
    names = {**function.__globals__, "prange": numba.prange}
    for key, value in function.__globals__.items():
        if isinstance(value, types.FunctionType) and value.__module__ == function.__module__:
            own = types.FunctionType(value.__code__, names, key, value.__defaults__)
            is_parallel = "prange" in own.__code__.co_names
            chosen = options if value is function else {**options, "parallel": is_parallel}
            names[key] = numba.njit(own, **{"parallel": is_parallel, **chosen})
    return names[function.__name__]


def with_jit(function, **options):
    own = types.FunctionType(function.__code__, function.__globals__, None, function.__defaults__)
    return mj.jit(own, cache=False, **options)


def timed(function, arguments):
    """Each call gets new copies, since a program may change its arguments."""
    arguments = copy.deepcopy(arguments)
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def in_turns(contestants, arguments, rounds, pause=0.03):
    """The times of each contestant, one for each round."""
    times = {name: [] for name in contestants}
    for _ in range(rounds):
        for name, contestant in contestants.items():
            # The others' threads spin for a while after their work.
            time.sleep(pause)
            first = timed(contestant, arguments)
            others = (timed(contestant, arguments) for _ in range(2 * (first < pause)))
            times[name].append(min([first, *others]))
    return times


def median_ratio(ours, theirs):
    return statistics.median(t / o for o, t in zip(ours, theirs, strict=True))
