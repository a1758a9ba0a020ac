"""Random array programs, real and complex, under random stacks of transforms, beside JAX."""

import os
import random

import numpy as np
import pytest
from beside_jax import matches_jax
from helpers import define

SIZE = 11


def expression(rng, depth):
    """A vector of SIZE elements, from the vector `x` and the matrix `w`."""
    if not depth:
        return rng.choice(["x", "x", "x[::-1]", "w[1]", "(w @ x)", "(x @ w)"])
    p, q = expression(rng, depth - 1), expression(rng, depth - 1)
    return rng.choice(
        [
            f"({p} + {q})",
            f"({p} * {q})",
            f"({p} / (2 + np.abs({q})))",
            f"(w @ np.sin({p}))",
            f"(np.conj({p}) * np.sum({q}))",
            f"np.exp({p} - {q}[2])",
            f"np.where({p}.real > 0.01, {p}, {q} ** 2)",
            f"np.cumsum({p})",
            f"np.roll({p}, 3)",
            f"(np.outer({p}, {q}) @ {q})",
            f"({p} * np.max({q}.real))",
            f"np.concatenate(({p}[4:], {q}[:4]))",
        ]
    )


def stacks(t, xp, f):
    """Each takes a matrix, and rows for `x`."""

    def sizes(w, x):
        return xp.abs(f(w, x) + 1) ** 2

    def loss(w, x):
        return xp.sum(sizes(w, x))

    def of_real(w, x, rows):
        return f(w, x * rows[1])

    return {
        "vmap": t.vmap(f, (None, 0), 1),
        "vmap of grad": t.vmap(t.grad(loss, (0, 1)), (None, 0)),
        "grad of vmap": t.grad(lambda w, rows: xp.sum(t.vmap(loss, (None, 0))(w, rows)), (0, 1)),
        "vmap of jacrev": t.vmap(t.jacrev(sizes, 1), (None, 0)),
        "jacfwd": lambda w, rows: t.jacfwd(of_real, 1)(w, rows[0].real, rows),
        "hessian": lambda w, rows: t.hessian(lambda x, w, y: loss(w, x * y))(
            rows[0].real, w, rows[1]
        ),
    }


@pytest.mark.parametrize("seed", range(int(os.environ.get("MLIRJIT_EXAMPLES", "12"))))
def test_random_programs(seed):
    rng, draw = random.Random(seed), np.random.default_rng(seed).normal
    text = f"def f(w, x):\n    return x + {expression(rng, rng.choice([2, 2, 3]))}\n"
    w, rows = draw(size=(SIZE, SIZE)) / 4, draw(size=(19, SIZE)) / 3
    if seed // 6 % 2:
        w, rows = w + 1j * draw(size=w.shape) / 4, rows + 1j * draw(size=rows.shape) / 3

    def make(t, xp):
        f = define(text)
        f.__globals__["np"] = xp
        return list(stacks(t, xp, f).values())[seed % 6]

    print(text)
    matches_jax(make, w, rows, rtol=1e-8)
