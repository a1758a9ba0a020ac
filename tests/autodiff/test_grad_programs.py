"""Whole programs, differentiated in both modes and twice, against finite differences."""

import math

import numpy as np
import pytest
from slopes import differences, matches_differences

import mlirjit as mj

X = np.array([0.7, -1.3, 0.4, 2.1, -0.6, 1.6])


def power_by_halves(x, n):
    if n == 0:
        return 1.0
    half = power_by_halves(x, n // 2)
    return half * half * x if n % 2 else half * half


def smooth_between(x, low, high):
    if high - low > 1:
        middle = (low + high) // 2
        x[middle] = math.sin(x[low] * x[high] + x[middle])
        smooth_between(x, low, middle)
        smooth_between(x, middle, high)


WEIGHTS = np.linspace(1, 2, 6)
PROGRAMS = []
program = lambda function: PROGRAMS.append(function) or function  # noqa: E731


@program
def running_product(x, k):
    product = k
    for v in x:
        product *= v
    return product


@program
def jumps(x, k):
    total = 0.0
    for i in range(len(x)):
        if x[i] < -1:
            continue
        for j in range(i):
            if x[j] * x[i] > 1.2:
                break
            total += math.sin(total + k * x[j])
        if total > 2.5:
            return total * x[i]
    return total


@program
def recursion(x, k):
    smooth_between(x, 0, len(x) - 1)
    return power_by_halves(k + x[2], 5) + x[1] * x[4]


@program
def overlapping_slices(x, k):
    for n in range(2, len(x)):
        x[:n] += k * np.flip(x[:n]) ** 2 / 9
        x[1:] = x[1:] * np.tanh(x[:-1])
    return x


@program
def swapped_buffers(x, k):
    a, b = x.copy(), np.zeros_like(x)
    for _ in range(5):
        b[1:-1] = a[1:-1] + k * np.sin(a[2:] - a[:-2])
        a, b = b, a
    return a @ b


@program
def stencils_by_loops(x, k):
    a, b = x.copy(), x * 2
    for _ in range(3):
        for i in range(len(x) - 1):
            b[i] = a[i - 1] * k + a[i] * a[i + 1] / 3
        for i in range(1, len(x) - 1):
            x[i] = b[i - 1] - x[i + 1] * x[i - 1] / 3
        a, b = (b, a) if k > 0 else (a, a)
    return a, x


@program
def rebound_arrays(x, k):
    v = np.zeros(len(x))
    for _ in range(4):
        v = v - k * np.sin(x)
        x = x + k * v
    return x, v


@program
def written_after_its_loop(x, k):
    v = x[1:4]
    for _ in range(2):
        v = np.tanh(v * k)
    v[0] *= x[0]
    return v


@program
def shrinking_arrays(x, k):
    while len(x) > 2:
        x = np.sin(x[1:] * x[:-1] + k)
    return x


@program
def matrices(x, k):
    a = x.reshape(2, 3)
    b = np.tanh(a.T @ a * k) @ np.outer(a[0], a[1])
    return (b @ b).T, np.trace(b), np.linalg.norm(a, axis=1)


@program
def reductions(x, k):
    a = x.reshape(3, 2) * k
    return a.max(axis=0), a.min(), a.prod(axis=1), a.std(), np.cumsum(a), np.cumprod(x), a.mean(0)


@program
def softmax(x, k):
    a = x.reshape(2, 3) * k
    e = np.exp(a - a.max(axis=1, keepdims=True))
    return e / e.sum(axis=1, keepdims=True)


@program
def gathers_and_scatters(x, k):
    places = np.array([4, 0, 4, 2])
    y = x[places] * k
    x[places[1:]] = y[:3] ** 2
    return x[x > 0.2] * y[0], np.concatenate((y, x)), np.repeat(y, 2), np.roll(x, 2)


@program
def library_functions(x, k):
    a = np.abs(x) + k
    return (
        np.hypot(x, k) + np.logaddexp(x, k) + a**x + np.clip(x, -k, 1) + x % k + np.arctan2(x, k),
        np.linspace(k, x[0], 4) * np.floor(x[3]) * np.sign(k),
        np.triu(np.outer(x, x)).sum() * math.erf(k) * math.log(a[0], 3),
    )


@program
def globals_and_aliases(x, k):
    y = x[::-1]
    y[0] *= x[0] * k
    return (x * y * WEIGHTS).sum()


@program
def parallel_loops(x, k):
    y, total = np.empty(500), 0.0
    for i in mj.prange(500):
        t = k
        for j in range(3):
            t = math.sin(t * x[(i + j) % len(x)] + i)
        y[i] = t
        total += t * x[i % 2]
    return y[::50], total


@program
def mixed_precision(x, k):
    return (x.astype(np.float32).astype(np.float64) * 0 + x * k + int(k * 10)).sum()


@program
def factorisation(x, k):
    a = np.outer(x, x)[:4, :4] + np.eye(4) * (k + 3)
    for j in range(4):
        a[j, j] = np.sqrt(a[j, j] - a[j, :j] @ a[j, :j])
        for i in range(j + 1, 4):
            a[i, j] = (a[i, j] - a[i, :j] @ a[j, :j]) / a[j, j]
    return np.log(np.diag(a)).sum()


@pytest.mark.parametrize("function", PROGRAMS)
def test_both_modes(function):
    matches_differences(function, X, 0.31)


@pytest.mark.parametrize(
    "function", [running_product, jumps, recursion, swapped_buffers, softmax, factorisation]
)
def test_second_derivatives(function):
    def total(x):
        return np.sum(np.sin(function(x, 0.3)))

    gradient = mj.grad(total)
    expected = differences(gradient, [X], 0)
    np.testing.assert_allclose(mj.hessian(total)(X.copy()), expected, rtol=1e-5, atol=1e-7)
    np.testing.assert_allclose(mj.jacobian(gradient)(X.copy()), expected, rtol=1e-5, atol=1e-7)
