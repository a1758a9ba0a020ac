"""Whole JAX programs, compiled from their StableHLO, beside XLA."""

import time

import jax
import numpy as np
import pytest
from jax_programs import PROGRAMS
from results import duration

import mlirjit as mj

SPEEDUPS, COMPILING = {}, []


@pytest.fixture(autouse=True)
def _single_precision():
    """As JAX's users have it. Other benchmarks turn 64 bits on."""
    with jax.enable_x64(False):
        yield


def timed(make):
    start = time.perf_counter()
    return make(), time.perf_counter() - start


@pytest.mark.parametrize("name", PROGRAMS)
def test_program(name, race, results):
    function, arguments = PROGRAMS[name](np.random.default_rng(0))
    lowered = jax.jit(function).lower(*arguments)
    module, ours = timed(lambda: mj.compile(lowered, cache=False))
    compiled, theirs = timed(lowered.compile)
    names = {
        "ours": module.main,
        "theirs": compiled,
        "given": jax.tree.leaves(arguments),
        "placed": jax.device_put(arguments),
        "wait": jax.block_until_ready,
    }
    found, expected = map(jax.tree.leaves, (module.main(*names["given"]), compiled(*arguments)))
    for a, b in zip(found, expected, strict=True):
        np.testing.assert_allclose(a, b, 1e-4, 1e-4 * np.abs(b).max())
    statements = {"mlirjit": "ours(*given)", "XLA": "wait(theirs(*placed))"}
    race.run(statements, names, rounds=9, pause=0.03)
    SPEEDUPS[name] = race.speedup("XLA")
    COMPILING.append((ours, theirs))
    compiling = {"Compiling": duration(ours), "In XLA": duration(theirs)}
    results.row("stablehlo", {"Program": name, **race.cells("XLA"), **compiling})


def test_summary(results):
    if len(SPEEDUPS) < len(PROGRAMS):
        pytest.skip("it sums up the programs")
    assert len(COMPILING) == len(SPEEDUPS)
    mean, least = results.sum_up("Programs from JAX", "XLA", SPEEDUPS)
    what = "Programs from JAX"
    results.target(f"{what}: speed over XLA, geometric mean", mean, at_least=1.3)
    results.target(f"{what}: the least", least, at_least=0.8)
    results.target(f"{what}: most seconds to compile", max(COMPILING)[0], at_most=10)
    most = max(ours / theirs for ours, theirs in COMPILING)
    results.target(f"{what}: most time to compile, over XLA's", most, at_most=2)
