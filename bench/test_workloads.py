"""Automatic lowering, with checks on, beside NumPy, JAX and IREE."""

import functools
import pickle
import statistics
import subprocess
import sys
import time
import tracemalloc

import limits
import numpy as np
import peers
import pytest
from workloads import WORKLOADS

import mlirjit as mj

CASES = [(name, size) for name, workload in WORKLOADS.items() for size in workload.sizes]
PEERS = ("NumPy", "JAX", "IREE")
# Each library's threads spin for a while after a call, and would slow the next library.
SETTLING_SECONDS = 0.15

_PEAK_MEMORY = """
import pickle, sys
import numpy, mlirjit

def status(field):
    return 1024 * int(next(x for x in open("/proc/self/status") if x.startswith(field)).split()[1])

function, arguments = pickle.load(sys.stdin.buffer)
open("/proc/self/clear_refs", "w").write("5")
before = status("VmRSS")
function(*arguments)
print(status("VmHWM") - before)
"""


@pytest.fixture(scope="module")
def outcomes():
    return {}


def _timed(function):
    start = time.perf_counter()
    return function(), time.perf_counter() - start


@pytest.mark.parametrize(("name", "size"), CASES, ids=map("-".join, CASES))
def test_speed(race, outcomes, name, size):
    workload = WORKLOADS[name]
    arguments = workload.arguments(size)
    source = workload.source(arguments)
    module, our_compile = _timed(lambda: mj.compile(source, cache=False))
    binary, their_compile = _timed(lambda: peers.compile_with_iree(source))
    functions = {
        "mlirjit": functools.partial(module.f, *arguments),
        "JAX": peers.with_jax(workload.compute, arguments),
        "IREE": peers.with_iree(binary, arguments),
        "NumPy": functools.partial(workload.compute, np, *arguments),
    }
    exact = workload.compute(np, *(argument.astype(np.float64) for argument in arguments))
    tolerance = 100 * np.finfo(workload.dtype).eps * np.abs(exact).max()
    for function in functions.values():
        np.testing.assert_allclose(np.asarray(function()), exact, rtol=0, atol=tolerance)

    statements = {contestant: f"{contestant}()" for contestant in functions}
    race.run(statements, functions, rounds=7, seconds=0.015, pause=SETTLING_SECONDS)
    best = min(PEERS, key=race.speedup)
    race.report(best, target=0.8)
    outcomes[name, size] = (race.speedup(best), our_compile / their_compile)
    if size != list(workload.sizes)[-1]:
        return
    if workload.bound == "arithmetic":
        flops = 2 * arguments[0].size * arguments[1].shape[-1] / race.best()
        race.report("NumPy", target=0.9)
        peak = limits.peak_flops(workload.dtype)
        race.note(f"    {flops / peak:.0%} of the FMA peak of {peak / 1e9:.0f} GFLOP/s")
    elif workload.bound == "memory":
        read, written = sum(a.nbytes for a in arguments), functions["mlirjit"]().nbytes
        most = limits.bandwidth(read, written)
        share = (read + written) / race.best() / most
        race.note(f"    {share:.0%} of a plain pass over as much memory, at {most / 1e9:.0f} GB/s")


def test_summary(note, outcomes):
    if not outcomes:
        pytest.skip("sums up test_speed")
    speedups, compiles = zip(*outcomes.values(), strict=True)
    assert min(speedups) > 0
    note(
        f"over the best peer: {statistics.geometric_mean(speedups):.2f}x in the geometric mean "
        f"(target 1.2x), and {min(speedups):.2f}x at the least (target 0.8x)"
    )
    note(
        f"compile time over IREE's: {statistics.geometric_mean(compiles):.2f} in the geometric "
        f"mean, and {max(compiles):.2f} at the most (target 0.5)"
    )


@pytest.mark.parametrize("name", WORKLOADS)
def test_memory(note, name):
    """The growth of a new process over its first call, which includes starting the pool."""
    workload = WORKLOADS[name]
    arguments = workload.arguments(list(workload.sizes)[-1])
    function = mj.compile(workload.source(arguments)).f
    tracemalloc.start()
    result = workload.compute(np, *arguments)
    arrays = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert function(*arguments).shape == result.shape
    printed = subprocess.check_output(
        [sys.executable, "-c", _PEAK_MEMORY], input=pickle.dumps((function, arguments))
    )
    ours, theirs = (max(total - result.nbytes, 0) / 2**20 for total in (int(printed), arrays))
    note(f"temporary memory, {name:16}{ours:6.1f} MB   NumPy {theirs:6.1f} MB")
