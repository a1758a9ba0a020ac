"""Dense linear algebra as scalar loops."""

import math

import numpy as np

from loops.registry import dominant, program


def mvt_numpy(a, x1, x2, y1, y2):
    x1 += a @ y1
    x2 += y2 @ a


@program(lambda rng, n: (rng.random((n, n)), *rng.random((4, n))), 13, 1200, mvt_numpy)
def mvt(a, x1, x2, y1, y2):
    """x1 += A y1 and x2 += A' y2."""
    n = len(a)
    for i in range(n):
        for j in range(n):
            x1[i] += a[i, j] * y1[j]
    for i in range(n):
        for j in range(n):
            x2[i] += a[j, i] * y2[j]


def gesummv_numpy(a, b, x, alpha, beta):
    return alpha * (a @ x) + beta * (b @ x)


@program(lambda rng, n: (*rng.random((2, n, n)), rng.random(n), 1.5, 1.2), 13, 2100, gesummv_numpy)
def gesummv(a, b, x, alpha, beta):
    """alpha A x + beta B x."""
    y = np.empty(len(a))
    for i in range(a.shape[0]):
        ax = bx = 0.0
        for j in range(a.shape[1]):
            ax += a[i, j] * x[j]
            bx += b[i, j] * x[j]
        y[i] = alpha * ax + beta * bx
    return y


def normal_equations_numpy(x, y, weights):
    weighted = x.T * weights
    return weighted @ x, weighted @ y


@program(
    lambda rng, n: (rng.normal(size=(n, 40)), *rng.random((2, n))), 9, 6000, normal_equations_numpy
)
def normal_equations(x, y, weights):
    n, p = x.shape
    xtx = np.zeros((p, p))
    xty = np.zeros(p)
    for s in range(n):
        for i in range(p):
            xty[i] += weights[s] * x[s, i] * y[s]
            for j in range(i, p):
                xtx[i, j] += weights[s] * x[s, i] * x[s, j]
    for i in range(p):
        for j in range(i):
            xtx[i, j] = xtx[j, i]
    return xtx, xty


def hausdorff_numpy(a, b):
    d2 = (a * a).sum(axis=1)[:, None] + (b * b).sum(axis=1) - 2 * a @ b.T
    return math.sqrt(d2.min(axis=1).max())


@program(lambda rng, n: (rng.random((n, 32)), rng.random((n + 5, 32))), 11, 500, hausdorff_numpy)
def hausdorff(a, b):
    """The directed distance between two sets of points."""
    worst = 0.0
    for i in range(a.shape[0]):
        nearest = np.inf
        for j in range(b.shape[0]):
            d2 = 0.0
            for k in range(a.shape[1]):
                diff = a[i, k] - b[j, k]
                d2 += diff * diff
            nearest = min(nearest, d2)
        worst = max(worst, nearest)
    return math.sqrt(worst)


def nmf_update_numpy(v, w, h):
    h *= w.T @ (v / (w @ h + 1e-12)) / w.sum(axis=0)[:, None]


@program(
    lambda rng, n: (rng.random((n, n + 5)), rng.random((n, 16)), rng.random((16, n + 5))),
    11,
    380,
    nmf_update_numpy,
)
def nmf_update(v, w, h):
    """The multiplicative step for H under the Kullback-Leibler loss."""
    m, n = v.shape
    rank = h.shape[0]
    ratio = np.empty((m, n))
    for i in range(m):
        for j in range(n):
            estimate = 1e-12
            for k in range(rank):
                estimate += w[i, k] * h[k, j]
            ratio[i, j] = v[i, j] / estimate
    for k in range(rank):
        for j in range(n):
            top = bottom = 0.0
            for i in range(m):
                top += w[i, k] * ratio[i, j]
                bottom += w[i, k]
            h[k, j] *= top / bottom


def triangular_sqrt_numpy(t):
    n = len(t)
    r = np.diag(np.sqrt(np.diag(t)))
    view = np.lib.stride_tricks.as_strided
    size = r.itemsize
    for gap in range(1, n):
        rows = view(r[0, 1:], (n - gap, gap - 1), ((n + 1) * size, size))
        columns = view(r[1, gap:], (n - gap, gap - 1), ((n + 1) * size, n * size))
        i = np.arange(n - gap)
        rest = np.diag(t, gap) - np.einsum("ik,ik->i", rows, columns)
        r[i, i + gap] = rest / (r[i, i] + r[i + gap, i + gap])
    return r


@program(lambda rng, n: (np.triu(dominant(rng, n)),), 13, 300, triangular_sqrt_numpy)
def triangular_sqrt(t):
    n = t.shape[0]
    r = np.zeros_like(t)
    for j in range(n):
        r[j, j] = math.sqrt(t[j, j])
        for i in range(j - 1, -1, -1):
            s = 0.0
            for k in range(i + 1, j):
                s += r[i, k] * r[k, j]
            r[i, j] = (t[i, j] - s) / (r[i, i] + r[j, j])
    return r


def solve_from_right_numpy(upper, b):
    for j in range(len(upper)):
        b[:, j] = (b[:, j] - b[:, :j] @ upper[:j, j]) / upper[j, j]


@program(
    lambda rng, n: (np.triu(dominant(rng, n)), rng.random((n + 3, n))),
    13,
    200,
    solve_from_right_numpy,
)
def solve_from_right(upper, b):
    """Overwrites B with the solution of X U = B."""
    m, n = b.shape
    for j in range(n):
        for k in range(j):
            if upper[k, j] != 0.0:
                for i in range(m):
                    b[i, j] -= upper[k, j] * b[i, k]
        scale = 1.0 / upper[j, j]
        for i in range(m):
            b[i, j] *= scale


def causal_attention_numpy(q, k, v):
    scores = np.where(np.tri(len(q), dtype=bool), q @ k.T / math.sqrt(q.shape[1]), -np.inf)
    weights = np.exp(scores - scores.max(axis=1, keepdims=True))
    return weights @ v / weights.sum(axis=1, keepdims=True)


@program(
    lambda rng, n: tuple(rng.standard_normal((3, n, 64), dtype=np.float32)),
    11,
    300,
    causal_attention_numpy,
)
def causal_attention(q, k, v):
    n, dim = q.shape
    out = np.zeros_like(v)
    scores = np.empty(n, q.dtype)
    for i in range(n):
        for j in range(i + 1):
            s = np.float32(0)
            for d in range(dim):
                s += q[i, d] * k[j, d]
            scores[j] = s / math.sqrt(dim)
        top = scores[: i + 1].max()
        total = np.float32(0)
        for j in range(i + 1):
            scores[j] = np.exp(scores[j] - top)
            total += scores[j]
        for j in range(i + 1):
            weight = scores[j] / total
            for d in range(dim):
                out[i, d] += weight * v[j, d]
    return out


def log_determinant_numpy(a):
    u = a.copy()
    for k in range(len(u) - 1):
        u[k + 1 :, k + 1 :] -= np.outer(u[k + 1 :, k] / u[k, k], u[k, k + 1 :])
    return np.log(np.abs(np.diag(u))).sum()


@program(lambda rng, n: (dominant(rng, n),), 13, 260, log_determinant_numpy)
def log_determinant(a):
    u = a.copy()
    n = len(u)
    result = 0.0
    for k in range(n):
        result += math.log(abs(u[k, k]))
        for i in range(k + 1, n):
            factor = u[i, k] / u[k, k]
            for j in range(k + 1, n):
                u[i, j] -= factor * u[k, j]
    return result
