"""Gradients, Jacobians and nested derivatives beside JAX's, and `vmap` beside a batch by hand."""

import statistics

import jax
import numpy as np
import pytest
from problems import PROBLEMS

import mlirjit as mj

ROWS = [(name, form) for name, problem in PROBLEMS.items() for form in problem.forms]
TRANSFORMS = {"jacobian": mj.jacobian, "hessian": mj.hessian, "whole": mj.jit}
MOST_COST = {"gradient": 5, "recursion": 8}
SPEEDUPS, COSTS = {}, {kind: [] for kind in MOST_COST}


@pytest.mark.parametrize(("name", "form"), ROWS)
def test_problem(name, form, race, results):
    problem = PROBLEMS[name]
    function, is_gradient = problem.forms[form], problem.kind in MOST_COST
    given = problem.arguments(np.random.default_rng(0))
    statements = {"mlirjit": "ours(*given)", "JAX": "wait(theirs(*placed))"}
    if is_gradient:
        statements["plain"] = "plain(*given)"
    with jax.enable_x64():
        names = {
            "plain": mj.jit(function),
            "ours": TRANSFORMS.get(problem.kind, mj.value_and_grad)(function),
            "theirs": jax.jit(jax.value_and_grad(problem.jax) if is_gradient else problem.jax),
            "given": given,
            "placed": jax.device_put(given),
            "wait": jax.block_until_ready,
        }
        found, expected = (jax.tree.leaves(names[f](*given)) for f in ("ours", "theirs"))
        for a, b in zip(found, expected, strict=True):
            np.testing.assert_allclose(a, b, 1e-7, 1e-7 * np.abs(b).max())
        if is_gradient:
            names["plain"](*given)
        race.run(statements, names, rounds=7, pause=0.03)
    label, cost = f"{name}, {form}", ""
    SPEEDUPS[label] = race.speedup("JAX")
    if is_gradient:
        COSTS[problem.kind].append(1 / race.speedup("plain"))
        cost = f"{COSTS[problem.kind][-1]:.2f}"
    results.row("problems", {"Problem": label, **race.cells("JAX"), "Cost over a plain call": cost})


def test_summary(results):
    if len(SPEEDUPS) < len(ROWS):
        pytest.skip("it sums up the problems")
    assert all(COSTS.values())
    mean, least = results.sum_up("Derivatives of fits, models and simulations", "JAX", SPEEDUPS)
    what = "Problems to differentiate"
    results.target(f"{what}: speed over JAX, geometric mean", mean, at_least=2.5)
    results.target(f"{what}: the median", statistics.median(SPEEDUPS.values()), at_least=1.5)
    results.target(f"{what}: the least", least, at_least=0.7)
    for kind, most in MOST_COST.items():
        results.target(f"{what}: most plain calls for a {kind}", max(COSTS[kind]), at_most=most)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_vmap(dtype, race, results):
    rng = np.random.default_rng(0)
    names = {
        "mapped": mj.vmap(lambda w, x: np.tanh(w @ x), (None, 0)),
        "by_hand": mj.jit(lambda w, x: np.tanh(x @ w.T)),
        "w": (rng.normal(size=(256, 256)) / 16).astype(dtype),
        "x": rng.normal(size=(1024, 256)).astype(dtype),
    }
    found, expected = (names[f](names["w"], names["x"]) for f in ("mapped", "by_hand"))
    np.testing.assert_allclose(found, expected, atol=1e-5)
    race.run({"mlirjit": "mapped(w, x)", "by hand": "by_hand(w, x)"}, names)
    what = f"`vmap` of `tanh(w @ x)` in {dtype.__name__}: time over a batch by hand"
    results.target(what, 1 / race.speedup("by hand"), at_most=1.1)
