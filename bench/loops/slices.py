"""Dense linear algebra as loops over slices."""

import math

import numpy as np

from loops.registry import dominant, program


def rotate_pair(x, y, c, s):
    old = x.copy()
    x[:] = c * old - s * y
    y[:] = s * old + c * y


@program(lambda rng, n: (dominant(rng, n), 8), 7, 40, "same")
def jacobi_eigenvalues(matrix, sweeps):
    a = matrix.copy()
    n = len(a)
    for _ in range(sweeps):
        for p in range(n - 1):
            for q in range(p + 1, n):
                if abs(a[p, q]) > 1e-10:
                    tau = (a[q, q] - a[p, p]) / (2.0 * a[p, q])
                    t = math.copysign(1.0, tau) / (abs(tau) + math.hypot(1.0, tau))
                    c = 1.0 / math.hypot(1.0, t)
                    rotate_pair(a[:, p], a[:, q], c, t * c)
                    rotate_pair(a[p, :], a[q, :], c, t * c)
    return np.diag(a).copy()


def nipals_numpy(data, components, steps):
    x = data - data.mean(axis=0)
    loadings = np.empty((components, x.shape[1]))
    for c in range(components):
        t = x[:, c].copy()
        for _ in range(steps):
            p = t @ x
            p /= np.linalg.norm(p)
            t = x @ p
        x -= np.outer(t, p)
        loadings[c] = p
    return loadings


@program(lambda rng, n: (rng.normal(size=(2 * n, n)), 3, 8), 11, 250, nipals_numpy)
def nipals(data, components, steps):
    """Principal components, one at a time."""
    m, n = data.shape
    x = data - data.sum(axis=0) / m
    loadings = np.empty((components, n))
    for c in range(components):
        t = x[:, c].copy()
        p = loadings[c]
        for _ in range(steps):
            p[:] = 0.0
            for i in range(m):
                p += t[i] * x[i]
            p /= np.linalg.norm(p)
            for i in range(m):
                t[i] = x[i] @ p
        for i in range(m):
            x[i] -= t[i] * p
    return loadings


def sinkhorn_numpy(plan, supply, demand, steps):
    v = np.ones(len(demand))
    for _ in range(steps):
        u = supply / (plan @ v)
        v = demand / (u @ plan)
    plan *= np.outer(u, v)


@program(
    lambda rng, n: (rng.random((n, n)), *rng.dirichlet(np.ones(n), 2), 12), 11, 300, sinkhorn_numpy
)
def sinkhorn(plan, supply, demand, steps):
    for _ in range(steps):
        for i in range(plan.shape[0]):
            plan[i, :] *= supply[i] / plan[i, :].sum()
        for j in range(plan.shape[1]):
            plan[:, j] *= demand[j] / plan[:, j].sum()


@program(lambda rng, n: (rng.normal(size=(n, 48)), rng.normal(size=n), 0.999), 21, 900, "same")
def recursive_least_squares(x, y, forget):
    w = np.zeros(x.shape[1])
    p = np.eye(x.shape[1])
    for t in range(len(y)):
        px = p @ x[t]
        gain = px / (forget + x[t] @ px)
        w += gain * (y[t] - w @ x[t])
        p = (p - np.outer(gain, px)) / forget
    return w


def cross_approximation_numpy(a, rank):
    us, vs = np.zeros((rank, a.shape[0])), np.zeros((rank, a.shape[1]))
    unused = np.ones(len(a))
    i = 0
    for k in range(rank):
        unused[i] = 0.0
        row = a[i] - us[:k, i] @ vs[:k]
        j = np.abs(row).argmax()
        us[k], vs[k] = a[:, j] - vs[:k, j] @ us[:k], row / row[j]
        i = (np.abs(us[k]) * unused).argmax()
    return us, vs


@program(lambda rng, n: (rng.normal(size=(n, n + 5)), n // 4), 21, 500, cross_approximation_numpy)
def cross_approximation(a, rank):
    """Low-rank factors from chosen rows and columns."""
    us = np.zeros((rank, a.shape[0]))
    vs = np.zeros((rank, a.shape[1]))
    unused = np.ones(len(a))
    i = 0
    for k in range(rank):
        unused[i] = 0.0
        row = a[i, :].copy()
        for r in range(k):
            row -= us[r, i] * vs[r]
        j = np.argmax(np.abs(row))
        column = a[:, j].copy()
        for r in range(k):
            column -= vs[r, j] * us[r]
        us[k] = column
        vs[k] = row / row[j]
        i = np.argmax(np.abs(column) * unused)
    return us, vs


def farthest_points_numpy(x, count):
    chosen = np.zeros(count, np.int64)
    norms = np.einsum("ij,ij->i", x, x)
    gap = np.full(len(x), np.inf)
    for k in range(1, count):
        last = chosen[k - 1]
        np.minimum(gap, norms + norms[last] - 2 * (x @ x[last]), out=gap)
        chosen[k] = gap.argmax()
    return chosen


@program(lambda rng, n: (rng.random((n, 64)), 16), 31, 4000, farthest_points_numpy)
def farthest_points(x, count):
    chosen = np.zeros(count, np.int64)
    gap = np.full(len(x), np.inf)
    for k in range(1, count):
        last = x[chosen[k - 1]]
        for i in range(len(x)):
            gap[i] = min(gap[i], ((x[i] - last) ** 2).sum())
        chosen[k] = gap.argmax()
    return chosen


@program(
    lambda rng, n: (rng.normal(size=(n, 100)), rng.choice([-1.0, 1.0], n), 0.1, 8), 21, 2500, "same"
)
def dual_svm(x, y, bound, epochs):
    """Trains a linear support vector machine by coordinate descent on its dual."""
    alpha = np.zeros(len(y))
    w = np.zeros(x.shape[1])
    curvature = (x * x).sum(axis=1)
    for _ in range(epochs):
        for i in range(len(y)):
            gradient = y[i] * np.dot(w, x[i]) - 1.0
            new = min(max(alpha[i] - gradient / curvature[i], 0.0), bound)
            if new != alpha[i]:
                w += (new - alpha[i]) * y[i] * x[i]
                alpha[i] = new
    return w


def stationary_distribution_numpy(transition):
    p = transition.copy()
    for k in range(len(p) - 1, 0, -1):
        p[:k, k] /= p[k, :k].sum()
        p[:k, :k] += np.outer(p[:k, k], p[k, :k])
    pi = np.ones(len(p))
    for k in range(1, len(p)):
        pi[k] = pi[:k] @ p[:k, k]
    return pi / pi.sum()


@program(lambda rng, n: (rng.dirichlet(np.ones(n), n),), 11, 220, stationary_distribution_numpy)
def stationary_distribution(transition):
    """Of a Markov chain, by removing one state at a time."""
    p = transition.copy()
    n = len(p)
    for k in range(n - 1, 0, -1):
        p[:k, k] /= np.sum(p[k, :k])
        for i in range(k):
            p[i, :k] += p[i, k] * p[k, :k]
    pi = np.ones(n)
    for k in range(1, n):
        pi[k] = np.sum(pi[:k] * p[:k, k])
    return pi / np.sum(pi)


def symmetric_product_numpy(packed, xs):
    n = xs.shape[1]
    low = np.zeros((n, n))
    low[np.tri(n, dtype=bool)] = packed
    return xs @ (low + np.tril(low, -1).T)


@program(
    lambda rng, n: (rng.random(n * (n + 1) // 2), rng.random((8, n))),
    11,
    800,
    symmetric_product_numpy,
)
def symmetric_product(packed, xs):
    """Multiplies vectors by a matrix whose lower triangle is packed by rows."""
    ys = np.zeros_like(xs)
    for v in range(len(xs)):
        x, y = xs[v], ys[v]
        start = 0
        for i in range(len(x)):
            row = packed[start : start + i + 1]
            y[i] += row @ x[: i + 1]
            y[:i] += x[i] * row[:i]
            start += i + 1
    return ys
