"""The library's families of functions: small calls inside a loop, and one large call."""

import random

import numpy as np
from scipy import special

RNG = np.random.default_rng(0)
TURNS = 2000


def numbers(*shape):
    return RNG.standard_normal(shape)


def definite(*shape):
    a = numbers(*shape, shape[-1])
    return a @ a.mT + shape[-1] * np.eye(shape[-1])


def each_row(expression, *arrays):
    """A loop that sums the expression over the rows `x` and `y` of these."""
    return expression, arrays if len(arrays) > 1 else arrays * 2


ROWS, LONG_ROWS, VECTORS = numbers(TURNS, 16), numbers(TURNS, 100), numbers(TURNS, 3)
LABELS, SORTED = RNG.integers(0, 10, (TURNS, 16)), np.sort(numbers(TURNS, 100))
MATRICES = definite(TURNS, 3)

# Numba has no FFTs, `einsum`, `pad` or SciPy, so those are timed only at the large size.
SMALL = {
    "sort of 16": each_row("np.sort(x)[3]", ROWS),
    "sort of 100": each_row("np.sort(x)[3]", LONG_ROWS),
    "argsort": each_row("np.argsort(x)[3]", ROWS),
    "median": each_row("np.median(x)", ROWS),
    "percentile": each_row("np.percentile(x, 30.0)", ROWS),
    "partition": each_row("np.partition(x, 5)[5]", LONG_ROWS),
    "searchsorted": each_row("np.searchsorted(x, y[0])", SORTED, ROWS),
    "unique": each_row("len(np.unique(x))", LABELS),
    "isin": each_row("np.isin(x, y[:4]).sum()", LABELS),
    "nan reductions": each_row("np.nanmean(x) + np.nanmax(x) + np.nanstd(x)", ROWS),
    "bincount": each_row("np.bincount(x)[0]", LABELS),
    "histogram": each_row("np.histogram(x, 8)[0][3]", LONG_ROWS),
    "corrcoef": each_row("np.corrcoef(x, y)[0, 1]", ROWS, ROWS[::-1].copy()),
    "convolve": each_row("np.convolve(x, y)[5]", ROWS, VECTORS),
    "interp": each_row("np.interp(y[0], x, x)", SORTED, ROWS),
    "append, delete": each_row("np.delete(np.append(x, y), 2).sum()", ROWS),
    "argwhere": each_row("np.argwhere(x > 0).sum()", ROWS),
    "allclose": each_row("np.allclose(x, y)", ROWS),
    "cross": each_row("np.cross(x, y).sum()", VECTORS, VECTORS[::-1].copy()),
    "kron": each_row("np.kron(x, y).sum()", MATRICES),
    "solve, 3x3": each_row("np.linalg.solve(x, y)[0]", MATRICES, VECTORS),
    "solve, 12x12": each_row("np.linalg.solve(x, y[:12])[0]", definite(TURNS, 12), ROWS),
    "inv, det": each_row("np.linalg.inv(x)[0, 1] + np.linalg.det(x)", MATRICES),
    "cholesky": each_row("np.linalg.cholesky(x)[2, 1]", MATRICES),
    "eigh": each_row("np.linalg.eigh(x)[0][0]", MATRICES),
    "svd": each_row("np.linalg.svd(x)[1][0]", MATRICES),
    "qr": each_row("np.linalg.qr(x)[1][0, 0] ** 2", MATRICES),
    "lstsq": each_row("np.linalg.lstsq(x, y)[0][0]", numbers(TURNS, 16, 3), ROWS),
    "Generator.random": each_row("g.random()", ROWS),
    "Generator.normal": each_row("g.normal(x[0], 2.0)", ROWS),
    "Generator.integers": each_row("g.integers(0, 100)", ROWS),
    "Generator.poisson": each_row("g.poisson(4.0)", ROWS),
    "np.random.rand": each_row("np.random.rand()", ROWS),
    "np.random.randn": each_row("np.random.randn()", ROWS),
    "np.random.randint": each_row("np.random.randint(0, 100)", ROWS),
    "random.random": each_row("random.random()", ROWS),
    "sorted": each_row("sorted(x)[3]", ROWS),
}

X, Y, TABLE = numbers(10**6), numbers(10**6), numbers(1000, 1000)
KEYS, SYSTEM = RNG.integers(0, 50_000, 10**6), definite(400)
GAPS = np.where(RNG.random(TABLE.shape) < 0.1, np.nan, TABLE)

LARGE = {
    "sort": ("np.sort(x)", [X]),
    "sort of columns": ("np.sort(x, axis=0)", [TABLE]),
    "stable argsort": ("np.argsort(x, kind='stable')", [X[:200_000]]),
    "partition": ("np.partition(x, 1000)[1000]", [X]),
    "median": ("np.median(x)", [X]),
    "percentile": ("np.percentile(x, [5, 50, 95], axis=1)", [TABLE]),
    "searchsorted": ("np.searchsorted(x, y)", [np.sort(X), Y[:100_000]]),
    "unique": ("np.unique(x, return_counts=True)", [KEYS]),
    "isin": ("np.isin(x, y)", [KEYS, KEYS[:1000]]),
    "nanmean, nanstd": ("np.nanmean(x, axis=0), np.nanstd(x, axis=1)", [GAPS]),
    "nanmax": ("np.nanmax(x)", [GAPS]),
    "bincount": ("np.bincount(x)", [KEYS]),
    "histogram": ("np.histogram(x, 100)", [X]),
    "cov": ("np.cov(x)", [TABLE[:300]]),
    "convolve": ("np.convolve(x, y)", [X[:100_000], Y[:200]]),
    "interp": ("np.interp(x, y, y)", [X, np.sort(Y[:1000])]),
    "gradient": ("np.gradient(x)", [TABLE]),
    "polyval": ("np.polyval(y, x)", [X, Y[:8]]),
    "add.at": ("np.add.at(x, y, 1.0)", [np.zeros(50_000), KEYS]),
    "pad": ("np.pad(x, 3, 'reflect')", [TABLE]),
    "tile": ("np.tile(x, (2, 2))", [TABLE[:500, :500]]),
    "take_along_axis": ("np.take_along_axis(x, y, 1)", [TABLE, KEYS.reshape(1000, -1) % 1000]),
    "argwhere": ("np.argwhere(x > 0)", [TABLE]),
    "einsum": ("np.einsum('bij,bkj->bik', x, x, optimize=True)", [X.reshape(100, 100, 100)]),
    "tensordot": ("np.tensordot(x, x, ([1, 2], [2, 1]))", [X.reshape(100, 100, 100)]),
    "cross": ("np.cross(x, x[::-1])", [X[:900_000].reshape(-1, 3)]),
    "solve": ("np.linalg.solve(x, x[0])", [SYSTEM]),
    "solve of a stack": ("np.linalg.solve(x, x)", [definite(20_000, 4)]),
    "inv": ("np.linalg.inv(x)", [SYSTEM]),
    "cholesky": ("np.linalg.cholesky(x)", [SYSTEM]),
    "qr": ("np.linalg.qr(x)", [SYSTEM]),
    "eigh": ("np.linalg.eigh(x)[0]", [SYSTEM]),
    "svd": ("np.linalg.svd(x)[1]", [SYSTEM[:200, :200]]),
    "lstsq": ("np.linalg.lstsq(x, y)[0]", [X.reshape(-1, 50)[:5000], Y[:5000]]),
    "fft": ("np.fft.fft(x)", [X[: 2**18] + 0j]),
    "rfft2": ("np.fft.rfft2(x)", [TABLE]),
    "Generator.normal": ("g.normal(size=10**6)", []),
    "Generator.random": ("g.random(10**6)", []),
    "Generator.permutation": ("g.permutation(10**6)", []),
    "np.random.randn": ("np.random.randn(10**6)", []),
    "expit, gammaln": ("special.expit(x), special.gammaln(x)", [X]),
    "logsumexp": ("special.logsumexp(x, axis=1)", [TABLE]),
    "erfinv": ("special.erfinv(x)", [np.tanh(X)]),
    "j0": ("special.j0(x)", [X]),
}
NAMES = {"random": random, "special": special}
