"""Automatic lowering, with checks on, beside NumPy, JAX and IREE."""

import functools
import statistics
import subprocess
import sys
import time
from pathlib import Path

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
import functools, resource, sys
import numpy, mlirjit
from workloads import WORKLOADS

def status(field):
    return 1024 * int(next(x for x in open("/proc/self/status") if x.startswith(field)).split()[1])

workload = WORKLOADS[sys.argv[1]]
arguments = workload.arguments(list(workload.sizes)[-1])
function = functools.partial(workload.compute, numpy)
if sys.argv[2] == "mlirjit":
    function = mlirjit.compile(workload.source(arguments)).f
open("/proc/self/clear_refs", "w").write("5")
before = status("VmRSS")
result_bytes = function(*arguments).nbytes
print(max(status("VmHWM") - before - result_bytes, 0))
function(*arguments)
faults = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
for _ in range(20):
    function(*arguments)
print((resource.getrusage(resource.RUSAGE_SELF).ru_minflt - faults) // 20)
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
    """How far a new process grows over its first call, and the page faults of later ones."""
    workload = WORKLOADS[name]
    # With this in the cache, no memory that the compiler has freed can hide what a call takes.
    mj.compile(workload.source(workload.arguments(list(workload.sizes)[-1])))
    line = f"temporary memory, {name:16}"
    for contestant in ("mlirjit", "NumPy"):
        command = [sys.executable, "-c", _PEAK_MEMORY, name, contestant]
        grown, faults = map(
            int, subprocess.check_output(command, cwd=Path(__file__).parent).split()
        )
        assert grown < 2**30
        line += f"{contestant:>10} {grown / 2**20:5.1f} MB, {faults:4} faults a call"
    note(line)
