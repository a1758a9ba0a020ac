"""Dicts, lists and dataclasses of parameters."""

from dataclasses import dataclass, field

import numpy as np
import pytest
from beside_jax import matches_jax
from helpers import assert_same, random

import mlirjit as mj

X = random((9, 4))
LAYERS = [{"w": random((4, 6)), "b": random(6)}, {"w": random((6, 2)), "b": random(2)}]


def network(xp):
    def loss(layers, x):
        for layer in layers:
            x = xp.tanh(x @ layer["w"] + layer["b"])
        return xp.mean(x**2)

    return loss


def test_a_list_of_dicts():
    matches_jax(lambda t, xp: t.value_and_grad(network(xp)), LAYERS, X)
    matches_jax(lambda t, xp: lambda p, x: t.jvp(network(xp), (p, x), (p, x)), LAYERS, X)


def test_a_dict_of_numbers_and_a_list_of_arrays():
    def make(t, xp):
        return t.grad(lambda p, rows: p["a"] * xp.sum(rows[0] * rows[1]) ** p["n"], (0, 1))

    matches_jax(make, {"a": 0.5, "n": 2.0}, [X[0], X[1]])
    matches_jax(lambda t, xp: t.hessian(lambda p: p["a"] ** 2 * p["b"]), {"a": 0.5, "b": 2.0})


def test_a_loop_over_the_items():
    def penalty(p):
        total = 0.0
        for value in p.values():
            total += np.sum(value**2)
        return total

    assert_same(mj.grad(penalty)(LAYERS[0]), {name: 2 * x for name, x in LAYERS[0].items()})


def test_a_pullback_gives_the_same_structure():
    result, pullback = mj.vjp(lambda p: {"y": p["w"].T @ X[0] + p["b"]}, LAYERS[0])
    (found,) = pullback({"y": result["y"]})
    assert_same(found, {"w": np.outer(X[0], result["y"]), "b": result["y"]})


@dataclass(frozen=True)
class Spring:
    stiffness: float
    rest: np.ndarray
    power: int = 2
    scale: float = field(default=3.0, metadata={"static": True})
    name: str = "spring"

    def energy(self, x):
        return self.scale * self.stiffness * np.sum((x - self.rest) ** self.power)


def test_a_dataclass_keeps_its_settings():
    spring, gap = Spring(0.5, X[0]), X[1] - X[0]
    found = mj.grad(lambda s, x: s.energy(x))(spring, X[1])
    assert (type(found), found.power, found.scale, found.name) == (Spring, 2, 3.0, "spring")
    assert_same((found.stiffness, found.rest), (3 * float(gap @ gap), -3 * gap))
    assert mj.check_grad(lambda s: s.energy(X[1]), spring)


def test_a_step_of_descent_in_compiled_code():
    @mj.jit
    def descend(p):
        for _ in range(50):
            slope = mj.grad(lambda q: (q["a"] - 1) ** 2 + np.sum((q["b"] - q["a"]) ** 2))(p)
            p = {"a": p["a"] - 0.2 * slope["a"], "b": p["b"] - 0.2 * slope["b"]}
        return p["a"], p["b"]

    a, b = descend({"a": 0.0, "b": np.zeros(2)})
    assert [a, *b] == pytest.approx([1, 1, 1], abs=0.02)
