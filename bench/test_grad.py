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
def test_value_and_grad(name, race, results):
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
    cost = f"{COSTS[name]:.2f}"
    results.row("grad", {"Objective": name, **race.cells("JAX"), "Cost over a plain call": cost})


def test_summary(results):
    if not SPEEDUPS:
        pytest.skip("it sums up the objectives")
    assert SPEEDUPS.keys() == COSTS.keys()
    mean, _ = results.sum_up("Gradients", "JAX", SPEEDUPS)
    results.target("`value_and_grad`: speed over JAX, geometric mean", mean, at_least=1.5)
    cost = statistics.geometric_mean(COSTS.values())
    results.target("`value_and_grad`: cost over a plain call, geometric mean", cost, at_most=3)
    results.target("`value_and_grad`: the most", max(COSTS.values()), at_most=3)


GROWTH = """
import ctypes, sys
import numpy as np
import mlirjit as mj
from objectives import OBJECTIVES

def status(field):
    return next(int(line.split()[1]) for line in open("/proc/self/status") if field in line)

ours, _, arguments, size = OBJECTIVES[sys.argv[1]]
given = arguments(np.random.default_rng(0), size * int(sys.argv[2]))
function = mj.value_and_grad(ours, checkpoint=sys.argv[3] == "True")
function(*arguments(np.random.default_rng(0), 20))
# Memory that the compiler has freed would hide the tape.
ctypes.CDLL(None).malloc_trim(0)
with open("/proc/self/clear_refs", "w") as file:
    file.write("5")
before = status("VmRSS")
function(*given)
print(status("VmHWM") - before)
"""


@pytest.mark.parametrize("name", OBJECTIVES)
def test_tape(name, results):
    """How far a new process grows over one call, with the gradient."""
    for checkpoint in (False, True)[: 1 + (name in ("rk4", "heat"))]:
        scales = (10, 100) if name == "rk4" else (1, 10)
        commands = ([sys.executable, "-c", GROWTH, name, str(s), str(checkpoint)] for s in scales)
        small, large = (
            int(subprocess.check_output(c, cwd=Path(__file__).parent)) / 1024 for c in commands
        )
        assert large >= 0
        label = name + ", with checkpoints" * checkpoint
        sizes = {"Memory": f"{small:.2f} MB", "At ten times the size": f"{large:.2f} MB"}
        results.row("tape", {"Objective": label, **sizes})
