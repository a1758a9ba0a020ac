"""Automatic lowering, with checks on, beside NumPy, JAX and IREE."""

import functools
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
def test_speed(race, results, outcomes, name, size):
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
    results.row("workloads", {"Workload": name, "Size": size, **race.cells(best)})
    outcomes[name, size] = (race.speedup(best), our_compile / their_compile)
    if size != list(workload.sizes)[-1]:
        return
    if workload.bound == "arithmetic":
        flops = 2 * arguments[0].size * arguments[1].shape[-1] / race.best()
        results.target(f"{name}, {size}: speed over OpenBLAS", race.speedup("NumPy"), at_least=0.9)
        peak = limits.peak_flops(workload.dtype)
        share, limit = flops / peak, f"the FMA peak, {peak / 1e9:.0f} GFLOP/s"
    elif workload.bound == "memory":
        read, written = sum(a.nbytes for a in arguments), functions["mlirjit"]().nbytes
        most = limits.bandwidth(read, written)
        share = (read + written) / race.best() / most
        limit = f"a plain pass over as much memory, {most / 1e9:.0f} GB/s"
    else:
        return
    results.row("limits", {"At its largest size": name, "Reaches": f"{share:.0%}", "Of": limit})


def test_summary(results, outcomes):
    if not outcomes:
        pytest.skip("it sums up the workloads")
    speedups = {case: speedup for case, (speedup, _) in outcomes.items()}
    mean, least = results.sum_up(
        "Array workloads in MLIR", "the best of NumPy, JAX and IREE", speedups
    )
    assert 0 < least <= mean
    results.target("Array workloads: speed over the best peer, geometric mean", mean, at_least=1.2)
    results.target("Array workloads: the least", least, at_least=0.8)
    slowest = max(share for _, share in outcomes.values())
    results.target("Array workloads: compile time over IREE's, the most", slowest, at_most=0.5)


@pytest.mark.parametrize("name", WORKLOADS)
def test_memory(results, name):
    """How far a new process grows over its first call, and the page faults of later ones."""
    workload = WORKLOADS[name]
    # With this in the cache, no memory that the compiler has freed can hide what a call takes.
    mj.compile(workload.source(workload.arguments(list(workload.sizes)[-1])))
    cells, grown = {"Workload": name}, {}
    for contestant in ("mlirjit", "NumPy"):
        command = [sys.executable, "-c", _PEAK_MEMORY, name, contestant]
        grown[contestant], faults = map(
            int, subprocess.check_output(command, cwd=Path(__file__).parent).split()
        )
        assert grown[contestant] < 2**30
        cells[contestant] = f"{grown[contestant] / 2**20:.2f} MB, {faults} faults"
    is_met = grown["mlirjit"] <= grown["NumPy"]
    results.row("memory", cells | {"At most NumPy's": "met" if is_met else "**missed**"})
