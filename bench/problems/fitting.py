"""Regression and curve fitting: many points, and mostly few parameters."""

import math

import jax
import jax.numpy as jnp
import numpy as np

from problems.problem import Problem


def horner_arrays(coefficients, x, y):
    fit = np.zeros_like(x)
    for c in coefficients[::-1]:
        fit = fit * x + c
    return 0.5 * np.sum((fit - y) ** 2)


def horner_loops(coefficients, x, y):
    total = 0.0
    for i in range(len(x)):
        fit = 0.0
        for j in range(len(coefficients) - 1, -1, -1):
            fit = fit * x[i] + coefficients[j]
        total += (fit - y[i]) ** 2
    return 0.5 * total


def horner_jax(coefficients, x, y):
    fit = jnp.polyval(coefficients[::-1], x, unroll=len(coefficients))
    return 0.5 * jnp.sum((fit - y) ** 2)


def powers_arrays(coefficients, x, y):
    residual = x[:, None] ** np.arange(len(coefficients)) @ coefficients - y
    return 0.5 * (residual @ residual)


def powers_loops(coefficients, x, y):
    total = 0.0
    for i in range(len(x)):
        fit = 0.0
        for j in range(len(coefficients)):
            fit += coefficients[j] * x[i] ** j
        total += (fit - y[i]) ** 2
    return 0.5 * total


def powers_jax(coefficients, x, y):
    # Static exponents become multiplications, where an array of them would call pow.
    residual = jnp.stack([x**j for j in range(len(coefficients))]).T @ coefficients - y
    return 0.5 * (residual @ residual)


def polynomial_arguments(rng, points=16384):
    x = np.linspace(-1.0, 1.0, points)
    return rng.normal(size=32), x, np.sin(3.0 * x)


def peaks_arrays(p, t, y):
    """Residuals of a decay (amplitude, rate) and Gaussian peaks (height, centre, width)."""
    model = p[0] * np.exp(-p[1] * t)
    for height, centre, width in p[2:].reshape(-1, 3):
        model += height * np.exp(-0.5 * ((t - centre) / width) ** 2)
    return model - y


def peaks_loops(p, t, y):
    residual = np.empty(len(t))
    for i in range(len(t)):
        model = p[0] * math.exp(-p[1] * t[i])
        for k in range(2, len(p), 3):
            z = (t[i] - p[k + 1]) / p[k + 2]
            model += p[k] * math.exp(-0.5 * z * z)
        residual[i] = model - y[i]
    return residual


@jax.jacfwd
def peaks_jax(p, t, y):
    model = p[0] * jnp.exp(-p[1] * t)
    for height, centre, width in p[2:].reshape(-1, 3):
        model += height * jnp.exp(-0.5 * ((t - centre) / width) ** 2)
    return model - y


def peaks_arguments(rng, points=16000):
    p = np.array([5.0, 0.3, 2.0, 3.0, 0.6, 1.5, 6.5, 0.9])
    t = np.linspace(0.0, 10.0, points)
    y = peaks_arrays(p, t, 0.0) + 0.05 * rng.normal(size=points)
    return p * rng.uniform(0.9, 1.1, len(p)), t, y


def logistic_arrays(parameters, x, y, penalty):
    w, b = parameters
    z = x @ w + b
    return np.mean(np.logaddexp(0.0, z) - y * z) + 0.5 * penalty * (w @ w)


def logistic_loops(parameters, x, y, penalty):
    w, b = parameters
    n, d = x.shape
    loss = 0.0
    for i in range(n):
        z = b
        for j in range(d):
            z += x[i, j] * w[j]
        loss += max(z, 0.0) + math.log1p(math.exp(-abs(z))) - y[i] * z
    size = 0.0
    for j in range(d):
        size += w[j] * w[j]
    return loss / n + 0.5 * penalty * size


def logistic_jax(parameters, x, y, penalty):
    w, b = parameters
    z = x @ w + b
    return jnp.mean(jax.nn.softplus(z) - y * z) + 0.5 * penalty * (w @ w)


def logistic_arguments(rng, points=10000):
    x = rng.normal(size=(points, 50))
    y = (x @ rng.normal(size=50) + rng.logistic(size=points) > 0).astype(float)
    return (0.1 * rng.normal(size=50), 0.1), x, y, 0.01


def log_sum_exp_arrays(x):
    top = np.max(x)
    return top + np.log(np.sum(np.exp(x - top)))


def log_sum_exp_loops(x):
    top = x[0]
    for i in range(1, len(x)):
        if x[i] > top:
            top = x[i]
    total = 0.0
    for i in range(len(x)):
        total += math.exp(x[i] - top)
    return top + math.log(total)


PROBLEMS = {
    "polynomial_horner": Problem(
        "gradient",
        {"arrays": horner_arrays, "loops": horner_loops},
        horner_jax,
        polynomial_arguments,
    ),
    "polynomial_powers": Problem(
        "gradient",
        {"arrays": powers_arrays, "loops": powers_loops},
        powers_jax,
        polynomial_arguments,
    ),
    "curve_fit": Problem(
        "jacobian", {"arrays": peaks_arrays, "loops": peaks_loops}, peaks_jax, peaks_arguments
    ),
    "logistic_regression": Problem(
        "gradient",
        {"arrays": logistic_arrays, "loops": logistic_loops},
        logistic_jax,
        logistic_arguments,
    ),
    "log_sum_exp": Problem(
        "gradient",
        {"arrays": log_sum_exp_arrays, "loops": log_sum_exp_loops},
        jax.nn.logsumexp,
        lambda rng: (rng.normal(size=200_000),),
    ),
}
