"""Six kernels, each in Python and in MLIR, at sizes that their blocks do not divide."""

from typing import Any, NamedTuple

import numpy as np

import mlirjit as mj

TILE, BLOCK, BINS = 16, 256, 64


def reverse(x, out):
    t, n = mj.thread_id(0), len(x)
    tile = mj.shared(BLOCK, np.float32)
    if t < n:
        tile[t] = x[t]
    mj.barrier()
    if t < n:
        out[t] = tile[n - 1 - t]


def matmul(a, b, out):
    column, row, x, y = mj.global_id(0), mj.global_id(1), mj.thread_id(0), mj.thread_id(1)
    left, right = mj.shared((TILE, TILE), np.float32), mj.shared((TILE, TILE), np.float32)
    total, (rows, depth), columns = np.float32(0), a.shape, b.shape[1]
    for start in range(0, depth, TILE):
        left[y, x] = a[row, start + x] if row < rows and start + x < depth else 0
        right[y, x] = b[start + y, column] if start + y < depth and column < columns else 0
        mj.barrier()
        for k in range(TILE):
            total += left[y, k] * right[k, x]
        mj.barrier()
    if row < rows and column < columns:
        out[row, column] = total


def tree_sum(x, out):
    t, i = mj.thread_id(0), mj.global_id(0)
    sums = mj.shared(BLOCK, np.float32)
    sums[t] = x[i] if i < len(x) else 0
    mj.barrier()
    half = mj.block_dim(0) // 2
    while half > 0:
        if t < half:
            sums[t] += sums[t + half]
        mj.barrier()
        half //= 2
    if t == 0:
        out[mj.block_id(0)] = sums[0]


def transpose(a, out):
    x, y, left, top = mj.thread_id(0), mj.thread_id(1), mj.block_id(0) * TILE, mj.block_id(1) * TILE
    tile = mj.shared((TILE, TILE + 1), np.float32)
    if top + y < a.shape[0] and left + x < a.shape[1]:
        tile[y, x] = a[top + y, left + x]
    mj.barrier()
    if left + y < a.shape[1] and top + x < a.shape[0]:
        out[left + y, top + x] = tile[x, y]


def histogram(x, out):
    t, counts = mj.thread_id(0), mj.shared(BINS, np.int32)
    if t < BINS:
        counts[t] = 0
    mj.barrier()
    for i in range(mj.global_id(0), len(x), mj.grid_dim(0) * BLOCK):
        mj.atomic_add(counts, x[i], 1)
    mj.barrier()
    if t < BINS:
        mj.atomic_add(out, t, counts[t])


def stencil(x, out):
    t, i, n = mj.thread_id(0), mj.global_id(0), len(x)
    tile = mj.shared(BLOCK + 2, np.float32)
    if i >= n:
        return
    tile[t + 1] = x[i]
    if t == 0:
        tile[0] = x[i - 1] if i > 0 else 0
    if t == BLOCK - 1 or i == n - 1:
        tile[t + 2] = x[i + 1] if i + 1 < n else 0
    mj.barrier()
    out[i] = tile[t] + tile[t + 1] + tile[t + 2]


def _blocks(size, block):
    return -(-size // block)


def _floats(*shape):
    return np.random.default_rng(sum(shape)).integers(-4, 5, shape).astype(np.float32)


class Case(NamedTuple):
    grid: Any
    block: Any
    inputs: tuple
    expected: np.ndarray


def _reverse(n):
    x = _floats(min(n, 251))
    return Case(1, BLOCK, (x,), x[::-1])


def _matmul(n):
    a, b = _floats(n, n + 2), _floats(n + 2, n - 3)
    return Case((_blocks(n - 3, TILE), _blocks(n, TILE)), (TILE, TILE), (a, b), a @ b)


def _tree_sum(n):
    x = _floats(n)
    return Case(_blocks(n, BLOCK), BLOCK, (x,), np.add.reduceat(x, np.arange(0, n, BLOCK)))


def _transpose(n):
    a = _floats(n, n + 7)
    return Case((_blocks(n + 7, TILE), _blocks(n, TILE)), (TILE, TILE), (a,), a.T)


def _histogram(n):
    x = np.random.default_rng(n).integers(BINS, size=n, dtype=np.int32)
    return Case(_blocks(n, 8 * BLOCK), BLOCK, (x,), np.bincount(x, minlength=BINS).astype(np.int32))


def _stencil(n):
    x = _floats(n)
    return Case(_blocks(n, BLOCK), BLOCK, (x,), np.convolve(x, np.ones(3, np.float32), "same"))


# For each: what makes a Case of a size, a small size, and a large one.
KERNELS = {
    reverse: (_reverse, 251, 251),
    matmul: (_matmul, 37, 512),
    tree_sum: (_tree_sum, 1000, 2_000_003),
    transpose: (_transpose, 35, 1500),
    histogram: (_histogram, 5000, 2_000_003),
    stencil: (_stencil, 700, 2_000_003),
}
