"""Loop nests beside Numba and NumPy. Run as a script, it times them for x86-64-v3 instead."""

import json
import os
import statistics
import subprocess
import sys
from collections import defaultdict

import numba
import numpy as np
import pytest
from compilers import in_turns, median_ratio, timed, with_jit, with_numba
from helpers import ROOT, assert_same, outcome, vector_targets
from loops import PROGRAMS
from results import duration, ratio

import mlirjit as mj

FIGURES = defaultdict(dict)
ROUNDS = 7


@pytest.fixture(scope="module")
def _warm():
    """Neither compiler is to pay in a first call for what it sets up once in a process."""
    function, make, small, *_ = PROGRAMS["normal_equations"]
    for compile_ in (with_jit, with_numba):
        timed(compile_(function), make(small))


@pytest.mark.usefixtures("_warm")
@pytest.mark.filterwarnings("ignore::numba.NumbaPerformanceWarning")
@pytest.mark.parametrize("name", PROGRAMS)
def test_program(name, results):
    function, make, _, large, rewrite = PROGRAMS[name]
    given = make(large)
    contestants = {"ours": with_jit(function), "Numba": with_numba(function)}
    ours_first, theirs_first = (timed(each, given) for each in contestants.values())
    for got, expected in zip(*(outcome(f, given, {}) for f in contestants.values()), strict=True):
        for pair in zip(
            *(x if isinstance(x, tuple) else [x] for x in (got, expected)), strict=True
        ):
            if pair[0] is not None:
                assert_same(
                    np.asarray(pair[0], np.asarray(pair[1]).dtype), np.asarray(pair[1]), 1e-3
                )
    try:
        timed(parallel := with_numba(function, parallel=True), given)
        contestants["parallel"] = parallel
    except numba.NumbaError:
        pass
    if rewrite:
        contestants["NumPy" if rewrite == "same" else "rewrite"] = (
            function if rewrite == "same" else rewrite
        )
    times = in_turns(contestants, given, ROUNDS, pause=0.06)
    over = {peer: median_ratio(times["ours"], times[peer]) for peer in list(times)[1:]}
    FIGURES["Numba"][name] = over["Numba"]
    FIGURES["best"][name] = min(over[peer] for peer in over if peer != "rewrite")
    FIGURES["first"][name] = ours_first / theirs_first
    if "rewrite" in over:
        FIGURES["rewrite"][name] = over["rewrite"]
    cells = {
        "Program": name,
        "mlirjit": duration(min(times["ours"])),
        "Over Numba": ratio(over["Numba"]),
        "Over the best peer": ratio(FIGURES["best"][name]),
        "Over a rewrite": ratio(over["rewrite"]) if "rewrite" in over else "",
        "First call": duration(ours_first),
    }
    results.row("loops", cells)


def test_summary(results):
    if not FIGURES:
        pytest.skip("it sums up the programs")
    assert FIGURES["Numba"].keys() == FIGURES["first"].keys()
    mean, least = results.sum_up("Loop nests", "Numba", FIGURES["Numba"])
    median = statistics.median(FIGURES["Numba"].values())
    results.target("Loop nests: speed over Numba, geometric mean", mean, at_least=3.5)
    results.target("Loop nests: the median", median, at_least=2)
    results.target("Loop nests: the least", least, at_least=0.8)
    for peer, key in (("the best peer", "best"), ("a rewrite in NumPy", "rewrite")):
        results.target(
            f"Loop nests: the least over {peer}", min(FIGURES[key].values()), at_least=0.7
        )
    first = statistics.geometric_mean(FIGURES["first"].values())
    results.target("Loop nests: a first call over Numba's, geometric mean", first, at_most=0.5)


def test_without_avx512(results):
    """Numba takes its target when it is imported, so this needs a process of its own."""
    if "x86-64-v3" not in vector_targets():
        pytest.skip("needs AVX2")
    held = {
        "NUMBA_CPU_NAME": "haswell",
        "NUMBA_CPU_FEATURES": "",
        "PYTHONPATH": str(ROOT / "tests"),
    }
    printed = subprocess.check_output([sys.executable, __file__], env=os.environ | held, text=True)
    speedups = json.loads(printed)
    assert speedups.keys() == PROGRAMS.keys()
    _, least = results.sum_up("Loop nests, both held to AVX2", "Numba", speedups)
    results.target(
        f"Loop nests, both held to AVX2: the least ({min(speedups, key=speedups.get)})",
        least,
        at_least=0.8,
    )


def speedup_with_avx2(name):
    function, make, _, large, _ = PROGRAMS[name]
    given = make(large)
    built = mj.build({"f": with_jit(function).specialize(*given)}, targets="x86-64-v3")
    contestants = {"ours": mj.load(built).f, "Numba": with_numba(function)}
    for contestant in contestants.values():
        timed(contestant, given)
    return median_ratio(*in_turns(contestants, given, ROUNDS, pause=0.02).values())


if __name__ == "__main__":
    print(json.dumps({name: speedup_with_avx2(name) for name in PROGRAMS}))
