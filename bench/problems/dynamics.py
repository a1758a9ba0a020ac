"""Fitting differential equations to observations, through their time steps."""

import jax
import jax.numpy as jnp
import numpy as np

from problems.problem import Problem

CHAIN_STEPS = 100


def rk4(rate, y, p, dt):
    k1 = rate(y, p)
    k2 = rate(y + 0.5 * dt * k1, p)
    k3 = rate(y + 0.5 * dt * k2, p)
    k4 = rate(y + dt * k3, p)
    return y + dt / 6.0 * (k1 + 2.0 * k2 + 2.0 * k3 + k4)


def predation(y, p):
    """The Lotka-Volterra equations."""
    prey, hunters = y
    return np.array([prey * (p[0] - p[1] * hunters), hunters * (p[2] * prey - p[3])])


def predation_arrays(p, start, observed, dt):
    y = start
    loss = 0.0
    for target in observed:
        y = rk4(predation, y, p, dt)
        loss += np.sum((y - target) ** 2)
    return loss / len(observed)


def predation_scalars(prey, hunters, p):
    return prey * (p[0] - p[1] * hunters), hunters * (p[2] * prey - p[3])


def predation_loops(p, start, observed, dt):
    x, y = start[0], start[1]
    loss = 0.0
    for t in range(len(observed)):
        x1, y1 = predation_scalars(x, y, p)
        x2, y2 = predation_scalars(x + 0.5 * dt * x1, y + 0.5 * dt * y1, p)
        x3, y3 = predation_scalars(x + 0.5 * dt * x2, y + 0.5 * dt * y2, p)
        x4, y4 = predation_scalars(x + dt * x3, y + dt * y3, p)
        x += dt / 6.0 * (x1 + 2.0 * x2 + 2.0 * x3 + x4)
        y += dt / 6.0 * (y1 + 2.0 * y2 + 2.0 * y3 + y4)
        loss += (x - observed[t, 0]) ** 2 + (y - observed[t, 1]) ** 2
    return loss / len(observed)


def predation_jax(p, start, observed, dt):
    def rate(y, p):
        return jnp.stack(predation_scalars(y[0], y[1], p))

    # XLA steps a tiny state faster by computing the stages again than by storing them.
    @jax.checkpoint
    def step(y, _):
        y = rk4(rate, y, p, dt)
        return y, y

    _, path = jax.lax.scan(step, start, length=len(observed))
    return jnp.sum((path - observed) ** 2) / len(observed)


def predation_arguments(rng, steps=2000):
    p = np.array([1.5, 1.0, 1.0, 3.0])
    return p, np.array([1.0, 1.0]), rng.uniform(0.5, 4.0, (steps, 2)), 0.005


def chain(y, growth):
    """A row of bistable cells, each coupled to its neighbours, with insulated ends."""
    rate = growth * y - y**3
    flux = y[1:] - y[:-1]
    rate[:-1] += flux
    rate[1:] -= flux
    return rate


def chain_arrays(parameters, target, dt):
    y, growth = parameters
    for _ in range(CHAIN_STEPS):
        y = rk4(chain, y, growth, dt)
    return 0.5 * np.sum((y - target) ** 2)


def chain_into(rate, y, growth):
    n = len(y)
    for i in range(n):
        left = y[i - 1] if i > 0 else y[i]
        right = y[i + 1] if i < n - 1 else y[i]
        rate[i] = growth[i] * y[i] - y[i] ** 3 + left - 2.0 * y[i] + right


def chain_loops(parameters, target, dt):
    start, growth = parameters
    n = len(start)
    y, trial = start.copy(), np.empty(n)
    k1, k2, k3, k4 = np.empty(n), np.empty(n), np.empty(n), np.empty(n)
    for _ in range(CHAIN_STEPS):
        chain_into(k1, y, growth)
        for i in range(n):
            trial[i] = y[i] + 0.5 * dt * k1[i]
        chain_into(k2, trial, growth)
        for i in range(n):
            trial[i] = y[i] + 0.5 * dt * k2[i]
        chain_into(k3, trial, growth)
        for i in range(n):
            trial[i] = y[i] + dt * k3[i]
        chain_into(k4, trial, growth)
        for i in range(n):
            y[i] += dt / 6.0 * (k1[i] + 2.0 * k2[i] + 2.0 * k3[i] + k4[i])
    loss = 0.0
    for i in range(n):
        loss += (y[i] - target[i]) ** 2
    return 0.5 * loss


def chain_jax(parameters, target, dt):
    start, growth = parameters

    def rate(y, growth):
        return growth * y - y**3 + jnp.diff(jnp.pad(jnp.diff(y), 1))

    y = jax.lax.fori_loop(0, CHAIN_STEPS, lambda _, y: rk4(rate, y, growth, dt), start)
    return 0.5 * jnp.sum((y - target) ** 2)


def chain_arguments(rng, cells=1000):
    return (rng.normal(size=cells), rng.uniform(0.5, 1.5, cells)), rng.normal(size=cells), 0.02


def laplacian(u):
    return u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4.0 * u[1:-1, 1:-1]


def wave_arrays(speed, start, recorded):
    """The misfit of a wave along a row of receivers. Speeds are in cells a step; edges are 0."""
    factor = speed[1:-1, 1:-1] ** 2
    before, u = start.copy(), start.copy()
    loss = 0.0
    for t in range(len(recorded)):
        after = np.zeros_like(u)
        after[1:-1, 1:-1] = 2.0 * u[1:-1, 1:-1] - before[1:-1, 1:-1] + factor * laplacian(u)
        before, u = u, after
        loss += np.sum((u[2] - recorded[t]) ** 2)
    return 0.5 * loss


def wave_loops(speed, start, recorded):
    rows, columns = start.shape
    before, u, after = start.copy(), start.copy(), np.zeros_like(start)
    loss = 0.0
    for t in range(len(recorded)):
        for i in range(1, rows - 1):
            for j in range(1, columns - 1):
                bend = u[i + 1, j] + u[i - 1, j] + u[i, j + 1] + u[i, j - 1] - 4.0 * u[i, j]
                after[i, j] = 2.0 * u[i, j] - before[i, j] + speed[i, j] ** 2 * bend
        before, u, after = u, after, before
        for j in range(columns):
            loss += (u[2, j] - recorded[t, j]) ** 2
    return 0.5 * loss


def wave_jax(speed, start, recorded):
    factor = speed[1:-1, 1:-1] ** 2

    def step(state, _):
        before, u = state
        after = 2.0 * u - before + jnp.pad(factor * laplacian(u), 1)
        return (u, after), after[2]

    _, traces = jax.lax.scan(step, (start, start), length=len(recorded))
    return 0.5 * jnp.sum((traces - recorded) ** 2)


def wave_arguments(rng, side=64, steps=100):
    x = np.linspace(-1.0, 1.0, side - 2)
    start = np.pad(np.exp(-30.0 * (x[:, None] ** 2 + x**2)), 1)
    return rng.uniform(0.4, 0.6, (side, side)), start, 0.1 * rng.normal(size=(steps, side))


PROBLEMS = {
    "ode_small": Problem(
        "gradient",
        {"arrays": predation_arrays, "loops": predation_loops},
        predation_jax,
        predation_arguments,
    ),
    "ode_large": Problem(
        "gradient", {"arrays": chain_arrays, "loops": chain_loops}, chain_jax, chain_arguments
    ),
    "wave": Problem(
        "gradient", {"arrays": wave_arrays, "loops": wave_loops}, wave_jax, wave_arguments
    ),
}
