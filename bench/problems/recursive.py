"""Recursive functions. JAX does the same arithmetic a level at a time."""

import math

import jax.numpy as jnp
import numpy as np

from problems.problem import Problem


def determinant_arrays(a):
    if len(a) == 1:
        return a[0, 0]
    total = 0.0
    for j in range(len(a)):
        minor = np.concatenate((a[1:, :j], a[1:, j + 1 :]), axis=1)
        total += (-1) ** j * a[0, j] * determinant_arrays(minor)
    return total


def determinant_loops(a):
    n = len(a)
    if n == 1:
        return a[0, 0]
    minor = np.empty((n - 1, n - 1))
    total, sign = 0.0, 1.0
    for j in range(n):
        for row in range(1, n):
            for column in range(n - 1):
                minor[row - 1, column] = a[row, column if column < j else column + 1]
        total += sign * a[0, j] * determinant_loops(minor)
        sign = -sign
    return total


def determinant_jax(a):
    # Which columns each minor keeps is known while tracing. Equal minors are not shared.
    levels = [np.arange(len(a))[None, :]]
    for n in range(len(a), 1, -1):
        others = np.array([np.delete(np.arange(n), j) for j in range(n)])
        levels.append(levels[-1][:, others].reshape(-1, n - 1))
    minors = jnp.ones(len(levels[-1]))
    for row, columns in reversed(list(enumerate(levels))):
        signs = (-1.0) ** np.arange(columns.shape[1])
        minors = jnp.sum(signs * a[row][columns] * minors.reshape(columns.shape), axis=1)
    return minors[0]


def subtree(leaves, weights, node):
    """A node of a complete binary tree in heap order, whose inner nodes are neurons."""
    if node >= len(weights):
        return leaves[node - len(weights)]
    left = subtree(leaves, weights, 2 * node + 1)
    right = subtree(leaves, weights, 2 * node + 2)
    return math.tanh(weights[node, 0] * left + weights[node, 1] * right)


def tree_loops(parameters):
    leaves, weights = parameters
    return subtree(leaves, weights, 0)


def tree_jax(parameters):
    values, weights = parameters
    while len(values) > 1:
        width = len(values) // 2
        level = weights[width - 1 : 2 * width - 1]
        values = jnp.tanh(jnp.sum(level * values.reshape(width, 2), axis=1))
    return values[0]


def tree_arguments(rng, depth=15):
    return ((rng.normal(size=2**depth), rng.uniform(0.5, 1.0, (2**depth - 1, 2))),)


PROBLEMS = {
    "determinant": Problem(
        "recursion",
        {"arrays": determinant_arrays, "loops": determinant_loops},
        determinant_jax,
        lambda rng: (rng.normal(size=(7, 7)),),
    ),
    "tree": Problem("recursion", {"loops": tree_loops}, tree_jax, tree_arguments),
}
