"""NumPy's distributions of vectors."""

from __future__ import annotations

from typing import Any

import numpy as np

from mlirjit._frontend.library.prelude import count_of, require_choice, require_rank, reshaped
from mlirjit._frontend.library.random.distributions import one_of
from mlirjit._frontend.library.random.drawing import (
    binomial_cache,
    draw,
    is_legacy,
    method,
    positive,
    probability,
    refuse_if,
    shape_for,
    whole,
)
from mlirjit._frontend.library.random.legacy import fill_multinomial


def _rows(result: Any) -> Any:
    return reshaped(result, (count_of(result.shape[:-1]), result.shape[-1]))


def _break_stick(stream: Any, alpha: Any, rest: Any, row: Any) -> None:
    left = np.float64(1)
    for k in range(len(row) - 1):
        share = draw(stream, "beta", float, alpha[k], rest[k + 1])
        row[k], left = left * share, left * (1 - share)
        if rest[k + 1] == 0:
            break
    row[-1] = left


@method()
def _dirichlet(self: Any, alpha: Any, size: Any = None) -> Any:
    alpha = np.asarray(alpha, float)
    require_rank("alpha", alpha, 1, 1)
    refuse_if(~(alpha >= 0), "alpha < 0")
    if is_legacy(self):
        positive("alpha", alpha)
    result = np.zeros((*shape_for(size), len(alpha)))
    if not is_legacy(self) and len(alpha) and alpha.max() < 0.1:
        # Every gamma variate might be zero.
        rest = alpha[::-1].cumsum()[::-1]
        for row in _rows(result):
            if rest[0] > 0:
                _break_stick(self, alpha, rest, row)
        return result
    for row in _rows(result):
        total = np.float64(0)
        for k in range(len(row)):
            row[k] = one_of(self, "standard_gamma", float, alpha[k])
            total += row[k]
        for k in range(len(row)):
            row[k] *= 1 / total
    return result


@method()
def _multinomial(self: Any, n: Any, pvals: Any, size: Any = None) -> Any:
    p, counts = np.array(probability("pvals", pvals)), whole("n", n)
    require_rank("pvals", p, 1)
    if p.shape[-1] == 0:
        raise ValueError(
            "pvals must have at least 1 dimension and the last dimension must not be 0"
        )
    refuse_if(p[..., :-1].sum(-1) > 1 + 1e-12, "sum(pvals[:-1]) > 1.0")
    shape = shape_for(size, counts, p[..., 0])
    result, counts = np.zeros((*shape, p.shape[-1]), np.int64), np.broadcast_to(counts, shape)
    p = np.broadcast_to(p, result.shape)
    for at in np.ndindex(shape):
        row = result[(*at, ...)]
        if is_legacy(self):
            fill_multinomial(self, counts[at], p[at], row)
            continue
        draw(
            self, "multinomial", None, counts[at], row, p[at].copy(), len(row), binomial_cache(self)
        )
    return result


@method()
def _multivariate_normal(
    self: Any,
    mean: Any,
    cov: Any,
    size: Any = None,
    check_valid: Any = "warn",
    tol: Any = 1e-8,
    *,
    method: Any = "svd",
) -> Any:
    require_choice("method", method, "svd", "eigh", "cholesky")
    require_choice("check_valid", check_valid, "warn", "raise", "ignore")
    mean, cov = np.asarray(mean), np.asarray(cov, float)
    require_rank("mean", mean, 1, 1)
    require_rank("cov", cov, 2, 2)
    if cov.shape != (len(mean), len(mean)):
        raise ValueError("cov must be square, and as long as mean")
    normals = self.standard_normal((*shape_for(size), len(mean)))
    if method == "cholesky":
        factor = np.linalg.cholesky(cov).T
    elif method == "eigh":
        values, vectors = np.linalg.eigh(cov)
        factor = (vectors * np.sqrt(np.abs(values))).T
    else:
        u, values, vh = np.linalg.svd(cov)
        factor = np.sqrt(values)[:, None] * (vh if is_legacy(self) else u.T)
    if check_valid == "raise" and np.any(np.linalg.eigvalsh(cov) < -tol):
        raise ValueError("covariance is not symmetric positive-semidefinite.")
    return reshaped(mean + _rows(normals) @ factor, normals.shape)
