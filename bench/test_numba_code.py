"""Code that was written for Numba: public libraries' kernels, and work on lists and dicts."""

import heapq
import os
import subprocess
import sys

import numba
import numba_libraries
import numpy as np
import pytest
from helpers import assert_same
from numba_libraries import CALLS, DATA, MODULES
from workers import Expression, Worker

import mlirjit as mj

KERNELS = {f"{home}: {name}": text for home, own in CALLS.items() for name, text in own.items()}
SPEEDUPS = {"Libraries' Numba kernels": {}, "Lists and dicts": {}}
KEYS = np.random.default_rng(0).integers(0, 50_000, 500_000)


def appends(keys):
    kept = []
    for key in keys:
        if key % 8:
            kept.append(key * 0.5)
    return len(kept), kept[-1]


def short_lists(keys):
    total = 0
    for key in keys[:100_000]:
        digits = []
        while key:
            digits.append(key % 10)
            key //= 10
        total += len(digits) and digits[len(digits) // 2]
    return total


def counting(keys):
    counts = {0: 0}
    for key in keys:
        counts[key] = counts.get(key, 0) + 1
    return len(counts), counts[0]


def pairs_as_keys(keys):
    weights = {(0, 0): 0.0}
    for i in range(1, 200_000):
        pair = keys[i - 1] % 300, keys[i] % 300
        weights[pair] = weights[pair] + 1 if pair in weights else 0.5
    return len(weights)


def distinct(keys):
    seen, repeats = {-1}, 0
    for key in keys:
        repeats += key in seen
        seen.add(key)
    return repeats


def priority_queue(keys):
    queue, total = [(0.0, 0)], 0.0
    for i in range(100_000):
        heapq.heappush(queue, (keys[i] / 7, i))
        if i % 3 == 0:
            total += heapq.heappop(queue)[0]
    return total


def breadth_first(keys):
    edges = [[i] for i in range(50_000)]
    for i in range(0, 300_000, 2):
        edges[keys[i]].append(keys[i + 1])
    order, is_seen = [keys[0]], np.zeros(50_000, np.bool_)
    head = 0
    while head < len(order):
        for other in edges[order[head]]:
            if not is_seen[other]:
                is_seen[other] = True
                order.append(other)
        head += 1
    return head


def list_of_arrays(keys):
    rows = [np.full(8, key * 0.5) for key in keys[:50_000]]
    total = 0.0
    for row in rows:
        total += row[3]
    return total


@pytest.fixture(scope="module")
def workers():
    with Worker(True, DATA) as ours, Worker(False, DATA) as theirs:
        yield {"mlirjit": ours, "Numba": theirs}


@pytest.mark.parametrize("name", KERNELS)
def test_kernel(name, race, workers):
    calls = {who: Expression(worker, MODULES, KERNELS[name]) for who, worker in workers.items()}
    assert_same(*(call() for call in calls.values()), 1e-3)
    race.run(calls, {}, 7, pause=0.02)
    race.report("numba_kernels", name, "Numba")
    SPEEDUPS["Libraries' Numba kernels"][name] = race.speedup("Numba")


@pytest.mark.parametrize(
    "function",
    [
        appends,
        short_lists,
        counting,
        pairs_as_keys,
        distinct,
        priority_queue,
        breadth_first,
        list_of_arrays,
    ],
)
def test_containers(function, race):
    names = {"ours": mj.jit(function), "theirs": numba.njit(function), "keys": KEYS}
    assert names["ours"](KEYS) == names["theirs"](KEYS) == function(KEYS)
    race.run({"mlirjit": "ours(keys)", "Numba": "theirs(keys)"}, names, rounds=7)
    race.report("containers", function.__name__, "Numba")
    SPEEDUPS["Lists and dicts"][function.__name__] = race.speedup("Numba")


@pytest.mark.parametrize("library", CALLS)
def test_first_use(library, race, tmp_path_factory):
    def run(*runner):
        caches = dict.fromkeys(
            ["MLIRJIT_CACHE_DIR", "NUMBA_CACHE_DIR"], str(tmp_path_factory.mktemp("cache"))
        )
        command = [sys.executable, *runner, numba_libraries.__file__, library]
        subprocess.run(
            command, check=True, env=os.environ | caches | {"PYTHONDONTWRITEBYTECODE": ""}
        )

    race.run(
        {"mlirjit": "run('-m', 'mlirjit.numba')", "Numba": "run()"}, {"run": run}, 1, seconds=0
    )
    race.report("first_use", f"First use of {library}", "Numba", target=3)


@pytest.mark.parametrize(
    ("work", "origin", "bounds"),
    [("Libraries' Numba kernels", "tuned", (1.8, 0.8)), ("Lists and dicts", "own", (1, 1))],
)
def test_summary(work, origin, bounds, results):
    if not (speedups := SPEEDUPS[work]):
        pytest.skip("it sums up the programs")
    mean, least = results.sum_up(work, "Numba", speedups, origin)
    assert least <= mean
    results.target(f"{work}: the geometric mean", mean, at_least=bounds[0])
    results.target(
        f"{work}: the least ({min(speedups, key=speedups.get)})", least, at_least=bounds[1]
    )
