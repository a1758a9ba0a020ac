"""Functions to differentiate, each written for `jit` and for JAX."""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from scipy.special import ndtr


class Objective(NamedTuple):
    ours: Any
    theirs: Any
    # From a generator and a size. The first is what to differentiate by.
    arguments: Any
    size: int


def log_sum_exp(x):
    top = x.max()
    return top + np.log(np.exp(x - top).sum())


def least_squares(w, a, b):
    residual = a @ w - b
    return 0.5 * (residual @ residual)


def _mixture(np):
    def mixture(parameters, points):
        log_weights, means, log_precisions = parameters
        scaled = (points[:, None, :] - means) * np.exp(log_precisions)
        logs = log_weights + log_precisions.sum(axis=1) - 0.5 * (scaled * scaled).sum(axis=2)
        top = logs.max(axis=1)
        each = top + np.log(np.exp(logs - top[:, None]).sum(axis=1))
        return each.sum() - len(points) * np.log(np.exp(log_weights).sum())

    return mixture


def _rates(prey, hunters, k):
    return k[0] * prey - k[1] * prey * hunters, k[2] * prey * hunters - k[3] * hunters


def _rk4_step(x, y, k, h):
    a, p = _rates(x, y, k)
    b, q = _rates(x + h / 2 * a, y + h / 2 * p, k)
    c, r = _rates(x + h / 2 * b, y + h / 2 * q, k)
    d, s = _rates(x + h * c, y + h * r, k)
    return x + h / 6 * (a + 2 * b + 2 * c + d), y + h / 6 * (p + 2 * q + 2 * r + s)


def rk4(k, seen):
    x, y, misfit = 1.0, 0.5, 0.0
    for target in seen:
        x, y = _rk4_step(x, y, k, 1e-3)
        misfit += (x - target) ** 2
    return misfit


def jax_rk4(k, seen):
    def step(state, target):
        x, y = _rk4_step(*state[:2], k, 1e-3)
        return (x, y, state[2] + (x - target) ** 2), None

    return jax.lax.scan(step, (1.0, 0.5, 0.0), seen)[0][2]


def _laplacian(u):
    return u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * u[1:-1, 1:-1]


def heat(parameters, target, steps):
    start, rate = parameters
    u = start.copy()
    for _ in steps:
        u[1:-1, 1:-1] += rate * _laplacian(u)
    return ((u - target) ** 2).sum()


def jax_heat(parameters, target, steps):
    start, rate = parameters
    u = jax.lax.scan(lambda u, _: (u.at[1:-1, 1:-1].add(rate * _laplacian(u)), None), start, steps)[
        0
    ]
    return ((u - target) ** 2).sum()


def _perceptron(np):
    def perceptron(layers, x, labels):
        w1, b1, w2, b2, w3, b3 = layers
        logits = np.tanh(np.tanh(x @ w1 + b1) @ w2 + b2) @ w3 + b3
        logits = logits - logits.max(axis=1, keepdims=True)
        return (np.log(np.exp(logits).sum(axis=1)) - (logits * labels).sum(axis=1)).mean()

    return perceptron


def _black_scholes(np, ndtr):
    def black_scholes(market, strike):
        spot, volatility, rate, years = market
        spread = volatility * np.sqrt(years)
        d = (np.log(spot / strike) + rate * years) / spread + spread / 2
        return (spot * ndtr(d) - strike * np.exp(-rate * years) * ndtr(d - spread)).sum()

    return black_scholes


def _layers(rng, n):
    def draw(*shape):
        return (rng.normal(size=shape) / math.sqrt(shape[0])).astype(np.float32)

    layers = (draw(784, 256), draw(256), draw(256, 128), draw(128), draw(128, 10), draw(10))
    return layers, draw(n, 784), np.eye(10, dtype=np.float32)[rng.integers(10, size=n)]


OBJECTIVES = {
    "log_sum_exp": Objective(
        log_sum_exp, jax.nn.logsumexp, lambda rng, n: (rng.normal(size=n),), 200_000
    ),
    "least_squares": Objective(
        least_squares,
        least_squares,
        lambda rng, n: (rng.normal(size=300), rng.normal(size=(n, 300)), rng.normal(size=n)),
        2000,
    ),
    "gaussian_mixture": Objective(
        _mixture(np),
        _mixture(jnp),
        lambda rng, n: (
            (rng.normal(size=20), *rng.normal(size=(2, 20, 16)) / 3),
            rng.normal(size=(n, 16)),
        ),
        5000,
    ),
    "rk4": Objective(
        rk4, jax_rk4, lambda rng, n: (np.array([1.1, 0.4, 0.1, 0.4]), rng.random(n)), 20_000
    ),
    "heat": Objective(
        heat,
        jax_heat,
        lambda rng, n: ((rng.random((100, 100)), 0.2), rng.random((100, 100)), np.arange(n)),
        100,
    ),
    "perceptron": Objective(_perceptron(np), _perceptron(jnp), _layers, 128),
    "black_scholes": Objective(
        _black_scholes(np, ndtr),
        _black_scholes(jnp, jax.scipy.special.ndtr),
        lambda rng, n: (
            tuple(rng.uniform(0.5, 1.5, (4, n)) * [[100], [0.2], [0.03], [1]]),
            rng.uniform(80, 120, n),
        ),
        100_000,
    ),
}
