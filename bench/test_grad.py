"""`value_and_grad` beside JAX's and beside our own plain call, and the memory of its tape."""

import statistics
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest
from objectives import OBJECTIVES

import mlirjit as mj

SPEEDUPS, COSTS = {}, {}


@pytest.mark.parametrize("name", OBJECTIVES)
def test_value_and_grad(name, race):
    ours, theirs, arguments, size = OBJECTIVES[name]
    given = arguments(np.random.default_rng(0), size)
    with jax.enable_x64():
        names = {
            "plain": mj.jit(ours),
            "ours": mj.value_and_grad(ours),
            "theirs": jax.jit(jax.value_and_grad(theirs)),
            "given": given,
            "placed": jax.device_put(given),
            "wait": jax.block_until_ready,
        }
        found, expected = (jax.tree.leaves(names[f](*given)) for f in ("ours", "theirs"))
        for a, b in zip(found, expected, strict=True):
            error = np.finfo(np.result_type(a)).eps ** 0.5
            np.testing.assert_allclose(a, b, error, error * np.abs(b).max())
        statements = {
            "mlirjit": "ours(*given)",
            "plain": "plain(*given)",
            "JAX": "wait(theirs(*placed))",
        }
        race.run(statements, names, pause=0.03)
    SPEEDUPS[name], COSTS[name] = race.speedup("JAX"), 1 / race.speedup("plain")
    race.report("JAX")
    verdict = "met" if COSTS[name] <= 3 else "MISSED"
    race.note(f"{'':36}{COSTS[name]:.2f} times the plain call   target 3x: {verdict}")


def test_summary(note):
    if not SPEEDUPS:
        pytest.skip("it sums up the objectives")
    speedup, cost = (statistics.geometric_mean(ratios.values()) for ratios in (SPEEDUPS, COSTS))
    verdict = "met" if speedup >= 1.5 else "MISSED"
    note(f"geometric mean over JAX: {speedup:.2f}x   target 1.5x: {verdict}")
    note(f"geometric mean cost: {cost:.2f} times the plain call")
    assert SPEEDUPS.keys() == COSTS.keys()


GROWTH = """
import sys
import numpy as np
import mlirjit as mj
from objectives import OBJECTIVES

def status(field):
    return next(int(line.split()[1]) for line in open("/proc/self/status") if field in line)

ours, _, arguments, size = OBJECTIVES[sys.argv[1]]
given = arguments(np.random.default_rng(0), size * int(sys.argv[2]))
function = mj.value_and_grad(ours, checkpoint=sys.argv[3] == "True")
function(*arguments(np.random.default_rng(0), 20))
with open("/proc/self/clear_refs", "w") as file:
    file.write("5")
before = status("VmRSS")
function(*given)
print(status("VmHWM") - before)
"""


@pytest.mark.parametrize("name", OBJECTIVES)
def test_tape(name, note):
    """How far a new process grows over one call, with the gradient."""
    for checkpoint in (False, True)[: 1 + (name in ("rk4", "heat"))]:
        scales = (10, 100) if name == "rk4" else (1, 10)
        commands = ([sys.executable, "-c", GROWTH, name, str(s), str(checkpoint)] for s in scales)
        small, large = (
            int(subprocess.check_output(c, cwd=Path(__file__).parent)) / 1024 for c in commands
        )
        assert large >= 0
        label = name + ", with checkpoints" * checkpoint
        note(f"tape of {label:28}{small:8.2f} MB, and {large:8.2f} MB at ten times the size")
