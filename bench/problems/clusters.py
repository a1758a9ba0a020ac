"""Distances from points to centres: mixtures, k-means and whitening."""

import math

import jax
import jax.numpy as jnp
import numpy as np

import mlirjit as mj
from problems.fitting import log_sum_exp_arrays, log_sum_exp_loops
from problems.problem import Problem

LOG_TWO_PI = math.log(2.0 * math.pi)


def mixture_arrays(parameters, x):
    """The log-likelihood of a Gaussian mixture, whose precisions are Q.T @ Q.

    A row of `packed` holds the logarithms of Q's diagonal, then what lies below it, by rows.
    """
    logits, means, packed = parameters
    n, d = x.shape
    rows, columns = np.tril_indices(d, -1)
    scores = np.empty((n, len(logits)))
    for c in range(len(logits)):
        q = np.diag(np.exp(packed[c, :d]))
        q[rows, columns] = packed[c, d:]
        z = (x - means[c]) @ q.T
        scores[:, c] = logits[c] + packed[c, :d].sum() - 0.5 * np.sum(z**2, axis=1)
    top = scores.max(axis=1)
    total = np.sum(top + np.log(np.exp(scores - top[:, None]).sum(axis=1)))
    return total - n * (log_sum_exp_arrays(logits) + 0.5 * d * LOG_TWO_PI)


def mixture_loops(parameters, x):
    logits, means, packed = parameters
    n, d = x.shape
    k = len(logits)
    diagonal = np.empty((k, d))
    offset = logits.copy()
    for c in range(k):
        for a in range(d):
            diagonal[c, a] = math.exp(packed[c, a])
            offset[c] += packed[c, a]
    centred = np.empty(d)
    scores = np.empty(k)
    total = 0.0
    for i in range(n):
        for c in range(k):
            for a in range(d):
                centred[a] = x[i, a] - means[c, a]
            distance = 0.0
            at = d
            for a in range(d):
                z = diagonal[c, a] * centred[a]
                for b in range(a):
                    z += packed[c, at] * centred[b]
                    at += 1
                distance += z * z
            scores[c] = offset[c] - 0.5 * distance
        total += log_sum_exp_loops(scores)
    return total - n * (log_sum_exp_loops(logits) + 0.5 * d * LOG_TWO_PI)


def mixture_jax(parameters, x):
    logits, means, packed = parameters
    n, d = x.shape

    def score(mean, row):
        q = jnp.diag(jnp.exp(row[:d])).at[np.tril_indices(d, -1)].set(row[d:])
        return row[:d].sum() - 0.5 * jnp.sum(((x - mean) @ q.T) ** 2, axis=1)

    scores = jax.vmap(score)(means, packed) + jax.nn.log_softmax(logits)[:, None]
    return jax.nn.logsumexp(scores, axis=0).sum() - 0.5 * n * d * LOG_TWO_PI


def mixture_arguments(rng, points=2000, d=10, k=10):
    packed = 0.2 * rng.normal(size=(k, d * (d + 1) // 2))
    return (rng.normal(size=k), rng.normal(size=(k, d)), packed), rng.normal(size=(points, d))


def kmeans_arrays(centres, x):
    distances = np.sum((x[:, None, :] - centres[None, :, :]) ** 2, axis=2)
    return distances.min(axis=1).sum()


def kmeans_loops(centres, x):
    total = 0.0
    for i in range(x.shape[0]):
        nearest = np.inf
        for c in range(centres.shape[0]):
            distance = 0.0
            for j in range(x.shape[1]):
                distance += (x[i, j] - centres[c, j]) ** 2
            if distance < nearest:
                nearest = distance
        total += nearest
    return total


def kmeans_jax(centres, x):
    # Expanding the square turns the work into a matrix product.
    distances = jnp.sum(centres**2, axis=1) - 2.0 * (x @ centres.T)
    return distances.min(axis=1).sum() + jnp.sum(x**2)


def kmeans_arguments(rng, points=5000, d=16, k=20):
    x = rng.normal(size=(points, d))
    # Centres among the points leave no cluster empty, where Newton's step would be 0 / 0.
    return 0.5 * x[:k], x


def newton_arrays(centres, x):
    """Newton's step for k-means. The Hessian is diagonal, so its product with ones is all of it."""
    gradient = mj.grad(lambda c: kmeans_arrays(c, x))
    slope, curvature = mj.jvp(gradient, (centres,), (np.ones_like(centres),))
    return slope / curvature


def newton_loops(centres, x):
    gradient = mj.grad(lambda c: kmeans_loops(c, x))
    slope, curvature = mj.jvp(gradient, (centres,), (np.ones_like(centres),))
    return slope / curvature


def newton_jax(centres, x):
    gradient = jax.grad(lambda c: kmeans_jax(c, x))
    slope, curvature = jax.jvp(gradient, (centres,), (jnp.ones_like(centres),))
    return slope / curvature


def whitening_arrays(parameters, x):
    """A robust cost of Mahalanobis distances, with a small product for each point."""
    w, mean = parameters
    total = 0.0
    for point in x:
        z = w @ (point - mean)
        total += np.log1p(z @ z)
    return total / len(x)


def whitening_loops(parameters, x):
    w, mean = parameters
    n, d = x.shape
    total = 0.0
    for i in range(n):
        distance = 0.0
        for a in range(d):
            z = 0.0
            for b in range(d):
                z += w[a, b] * (x[i, b] - mean[b])
            distance += z * z
        total += math.log1p(distance)
    return total / n


def whitening_jax(parameters, x):
    w, mean = parameters
    return jnp.mean(jnp.log1p(jnp.sum(((x - mean) @ w.T) ** 2, axis=1)))


def whitening_arguments(rng, points=20000, d=6):
    w = np.eye(d) + 0.2 * rng.normal(size=(d, d))
    return (w, rng.normal(size=d)), rng.normal(size=(points, d))


PROBLEMS = {
    "gaussian_mixture": Problem(
        "gradient",
        {"arrays": mixture_arrays, "loops": mixture_loops},
        mixture_jax,
        mixture_arguments,
    ),
    "kmeans": Problem(
        "gradient", {"arrays": kmeans_arrays, "loops": kmeans_loops}, kmeans_jax, kmeans_arguments
    ),
    "kmeans_newton": Problem(
        "whole", {"arrays": newton_arrays, "loops": newton_loops}, newton_jax, kmeans_arguments
    ),
    "whitening": Problem(
        "gradient",
        {"arrays": whitening_arrays, "loops": whitening_loops},
        whitening_jax,
        whitening_arguments,
    ),
}
