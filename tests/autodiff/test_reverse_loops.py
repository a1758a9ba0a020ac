"""Programs whose reverse sweep is rearranged, at sizes where that happens."""

import math

import numpy as np
import pytest
from helpers import agrees, random

import mlirjit as mj


def stencil(u, c):
    new = np.zeros_like(u)
    for _ in range(3):
        for i in range(1, len(u) - 1):
            for j in range(1, u.shape[1] - 1):
                new[i, j] = c[i, j] * (u[i + 1, j] + u[i - 1, j] + u[i, j + 1]) - u[i, j - 1]
        u, new = new, u
    return np.sin(u).sum()


def ring(u, c):
    new = np.empty_like(u)
    for i in range(len(u)):
        for j in range(u.shape[1]):
            new[i, j] = u[i - 1, j] * c[i, j] + u[i, j - 1] * u[i, j] + u[0, j - 2]
    return np.sin(new).sum()


def shifted_views(u, c):
    new = u[1:-1, 1:-1] + c[0, 0] * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] - 3 * u[1:-1, :-2])
    return np.sin(new).sum()


def powers(u, c):
    x, total = u[:, 0].copy(), 0.0
    for i in range(len(x)):
        fit = 0.0
        for j in range(c.shape[1] // 4):
            fit += c[0, j] * math.tanh(x[i]) ** j
        total += fit**2
    return total


def nearest(u, c):
    total = 0.0
    for i in range(len(u)):
        best = np.inf
        for k in range(7):
            distance = 0.0
            for j in range(u.shape[1]):
                distance += (u[i, j] - c[k, j]) ** 2
            best = min(best, distance)
        total += best
    return total


def pairs(u, c):
    return np.sum(1 / (1 + np.sum((u[:, None] - c[None]) ** 2, axis=-1)))


def spectrum(u, c):
    return np.sum(np.abs(np.fft.fft2(c * np.exp(1j * u))) * c)


@pytest.mark.parametrize(
    ("function", "columns"),
    [
        (stencil, 45),
        (ring, 45),
        (shifted_views, 45),
        (powers, 45),
        (nearest, 12),
        (pairs, 3),
        (spectrum, 20),
    ],
)
def test_against_differences(function, columns):
    u, c, du, dc = (random((150, columns), seed=seed) / 2 for seed in range(4))
    ends = [function(u + h * du, c + h * dc) for h in (1e-6, -1e-6)]
    by_u, by_c = mj.grad(function, (0, 1))(u.copy(), c)
    assert np.sum(by_u * du + by_c * dc) == pytest.approx((ends[0] - ends[1]) / 2e-6, 1e-6)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("length", [5, 37, 1001])
def test_stores_to_every_third_element_leave_the_rest(dtype, length):
    def every_third(out, x):
        out[1::3] += np.sqrt(np.abs(x))

    agrees(every_third, random(3 * length - 1, dtype), random(length, dtype))
