"""Derivatives of programs that take derivatives, in loops of unknown length.

JAX cannot reverse a `while_loop`, so it takes the outer derivatives forwards.
"""

import math

import jax
import jax.numpy as jnp
import numpy as np

import mlirjit as mj
from problems.problem import Problem

TOLERANCE = 1e-5
FIRST_STEP = 1e-3
MOST_STEPS = 500
# A step must gain this share of what its slope promises, so that rounding does not decide.
SUFFICIENT = 0.25


def minimise(f, x):
    """Gradient descent, whose step grows after a success and halves after a failure."""
    value, slope = mj.value_and_grad(f)(x)
    step, count = FIRST_STEP, 0
    while np.linalg.norm(slope) > TOLERANCE and count < MOST_STEPS:
        trial = x - step * slope
        trial_value, trial_slope = mj.value_and_grad(f)(trial)
        if trial_value < value - SUFFICIENT * step * (slope @ slope):
            x, value, slope = trial, trial_value, trial_slope
            step *= 1.2
        else:
            step *= 0.5
        count += 1
    return x


def minimise_jax(value_and_slope, x):
    def unfinished(state):
        _, _, slope, _, count = state
        return (jnp.linalg.norm(slope) > TOLERANCE) & (count < MOST_STEPS)

    def attempt(state):
        x, value, slope, step, count = state
        trial = x - step * slope
        trial_value, trial_slope = value_and_slope(trial)
        better = trial_value < value - SUFFICIENT * step * (slope @ slope)
        return (
            jnp.where(better, trial, x),
            jnp.where(better, trial_value, value),
            jnp.where(better, trial_slope, slope),
            step * jnp.where(better, 1.2, 0.5),
            count + 1,
        )

    return jax.lax.while_loop(unfinished, attempt, (x, *value_and_slope(x), FIRST_STEP, 0))[0]


def forward_value_and_grad(f):
    def value_and_slope(x):
        slope, value = jax.jacfwd(lambda x: (f(x),) * 2, has_aux=True)(x)
        return value, slope

    return value_and_slope


def payoff(x, y):
    """Convex in x and concave in y."""
    own = (x[0] - 1.0) ** 2 + 2.0 * (x[1] + 0.5) ** 2
    return own + x @ y - y @ y - 0.1 * (y**4).sum()


def saddle_arrays(x0, y0):
    def best_reply(x):
        return minimise(lambda y: -payoff(x, y), y0)

    x = minimise(lambda x: payoff(x, best_reply(x)), x0)
    return x, best_reply(x)


def saddle_jax(x0, y0):
    def best_reply(x):
        return minimise_jax(jax.value_and_grad(lambda y: -payoff(x, y)), y0)

    x = minimise_jax(forward_value_and_grad(lambda x: payoff(x, best_reply(x))), x0)
    return x, best_reply(x)


def potential(position, charges):
    return (((position - charges) ** 2).sum(axis=1) ** -0.5).sum()


def miss_arrays(control, start, velocity, dt):
    """The squared distance from the origin at which a repelled particle meets the x axis.

    One charge is fixed, and `control` holds the other's height.
    """
    charges = np.array([[6.0, control[0]], [9.0, 1.0]])
    position = start
    while position[1] + dt * velocity[1] > 0.0:
        force = -mj.grad(potential)(position, charges)
        position = position + dt * velocity
        velocity = velocity + dt * force
    return (position[0] - position[1] / velocity[1] * velocity[0]) ** 2


def potential_scalars(x, y, height):
    moved = math.sqrt((x - 6.0) ** 2 + (y - height) ** 2)
    fixed = math.sqrt((x - 9.0) ** 2 + (y - 1.0) ** 2)
    return 1.0 / moved + 1.0 / fixed


def miss_loops(control, start, velocity, dt):
    x, y, vx, vy = start[0], start[1], velocity[0], velocity[1]
    while y + dt * vy > 0.0:
        gx, gy = mj.grad(potential_scalars, argnums=(0, 1))(x, y, control[0])
        x, y = x + dt * vx, y + dt * vy
        vx, vy = vx - dt * gx, vy - dt * gy
    return (x - y / vy * vx) ** 2


def miss_jax(control, start, velocity, dt):
    charges = jnp.array([[6.0, control[0]], [9.0, 1.0]])

    def potential(position):
        return jax.lax.rsqrt(jnp.sum((position - charges) ** 2, axis=1)).sum()

    def aloft(state):
        position, velocity = state
        return position[1] + dt * velocity[1] > 0.0

    def advance(state):
        position, velocity = state
        return position + dt * velocity, velocity - dt * jax.grad(potential)(position)

    position, velocity = jax.lax.while_loop(aloft, advance, (start, velocity))
    return (position[0] - position[1] / velocity[1] * velocity[0]) ** 2


def particle_arrays(control, start, velocity, dt):
    return minimise(lambda c: miss_arrays(c, start, velocity, dt), control)


def particle_loops(control, start, velocity, dt):
    return minimise(lambda c: miss_loops(c, start, velocity, dt), control)


def particle_jax(control, start, velocity, dt):
    return minimise_jax(forward_value_and_grad(lambda c: miss_jax(c, start, velocity, dt)), control)


def particle_arguments(rng):
    return rng.uniform(7.5, 8.0, 1), np.array([0.0, 8.0]), np.array([0.25, -0.6]), 0.05


PROBLEMS = {
    "saddle": Problem(
        "whole",
        {"arrays": saddle_arrays},
        saddle_jax,
        lambda rng: (rng.uniform(1.0, 2.0, 2), rng.uniform(1.0, 2.0, 2)),
    ),
    "particle": Problem(
        "whole",
        {"arrays": particle_arrays, "loops": particle_loops},
        particle_jax,
        particle_arguments,
    ),
}
