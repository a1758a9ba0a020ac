"""The algorithms of `RandomState` that `Generator` has replaced. NumPy does not export them.

It promises that their streams never change, so the order of each operation here is fixed.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from mlirjit._frontend.library.random.drawing import binomial_cache, draw, uniform


def standard_normal(stream: Any) -> Any:
    return draw(stream, "random.legacy_gauss", float)


def standard_exponential(stream: Any) -> Any:
    return -np.log(1 - uniform(stream))


def _gamma_of_small_shape(stream: Any, shape: Any) -> Any:
    """By rejection from a Weibull distribution."""
    while True:
        u, allowed = uniform(stream), standard_exponential(stream)
        extra = 0.0 if u <= 1 - shape else -np.log((1 - u) / shape)
        x = (u if u <= 1 - shape else 1 - shape + shape * extra) ** (1 / shape)
        if x <= allowed + extra:
            return x


def standard_gamma(stream: Any, shape: Any) -> Any:
    """Marsaglia and Tsang's method."""
    if shape == 1:
        return standard_exponential(stream)
    if shape < 1:
        return _gamma_of_small_shape(stream, shape) if shape else shape
    middle = shape - 1 / 3
    spread = 1 / np.sqrt(9 * middle)
    while True:
        x = standard_normal(stream)
        root = 1 + spread * x
        if root <= 0:
            continue
        cube, u = root * root * root, uniform(stream)
        if u < 1 - 0.0331 * (x * x) * (x * x) or cube != cube:
            return middle * cube
        if np.log(u) < 0.5 * x * x + middle * (1 - cube + np.log(cube)):
            return middle * cube


def beta(stream: Any, a: Any, b: Any) -> Any:
    if not (a <= 1 and b <= 1):
        first = standard_gamma(stream, a)
        return first / (first + standard_gamma(stream, b))
    # Jöhnk's method.
    while True:
        u, v = uniform(stream), uniform(stream)
        x, y = u ** (1 / a), v ** (1 / b)
        if 0 < x + y <= 1:
            return x / (x + y)
        if x + y == 0:
            x, y = np.log(u) / a, np.log(v) / b
            x, y = x - max(x, y), y - max(x, y)
            return np.exp(x - np.log(np.exp(x) + np.exp(y)))


def chisquare(stream: Any, df: Any) -> Any:
    return 2 * standard_gamma(stream, df / 2)


def f(stream: Any, dfnum: Any, dfden: Any) -> Any:
    return chisquare(stream, dfnum) * dfden / (chisquare(stream, dfden) * dfnum)


def noncentral_chisquare(stream: Any, df: Any, nonc: Any) -> Any:
    if nonc == 0:
        return chisquare(stream, df)
    if df > 1:
        central = chisquare(stream, df - 1)
        shifted = standard_normal(stream) + np.sqrt(nonc)
        return central + shifted * shifted
    value = chisquare(stream, df + 2 * draw(stream, "poisson", int, nonc / 2))
    return value if nonc == nonc else nonc


def noncentral_f(stream: Any, dfnum: Any, dfden: Any, nonc: Any) -> Any:
    return noncentral_chisquare(stream, dfnum, nonc) * dfden / (chisquare(stream, dfden) * dfnum)


def standard_cauchy(stream: Any) -> Any:
    return standard_normal(stream) / standard_normal(stream)


def standard_t(stream: Any, df: Any) -> Any:
    return np.sqrt(df / 2) * standard_normal(stream) / np.sqrt(standard_gamma(stream, df / 2))


def lognormal(stream: Any, mean: Any, sigma: Any) -> Any:
    return np.exp(mean + sigma * standard_normal(stream))


def pareto(stream: Any, a: Any) -> Any:
    return np.exp(standard_exponential(stream) / a) - 1


def weibull(stream: Any, a: Any) -> Any:
    return standard_exponential(stream) ** (1 / a) if a else a


def power(stream: Any, a: Any) -> Any:
    return (1 - np.exp(-standard_exponential(stream))) ** (1 / a)


def rayleigh(stream: Any, scale: Any) -> Any:
    return scale * np.sqrt(-2 * np.log1p(-uniform(stream)))


def wald(stream: Any, mean: Any, scale: Any) -> Any:
    normal = standard_normal(stream)
    y = mean * normal * normal
    root = mean + mean / (2 * scale) * (y - np.sqrt(4 * scale * y + y * y))
    return root if uniform(stream) <= mean / (mean + root) else mean * mean / root


def vonmises(stream: Any, mu: Any, kappa: Any) -> Any:
    """Best and Fisher's method, which `Generator` keeps up to this concentration."""
    if not kappa > 1e6:
        return draw(stream, "vonmises", float, mu, kappa)
    r = 1 + np.sqrt(1 + 4 * kappa * kappa)
    rho = (r - np.sqrt(2 * r)) / (2 * kappa)
    s = (1 + rho * rho) / (2 * rho)
    while True:
        z = np.cos(np.pi * uniform(stream))
        cosine = (1 + s * z) / (s + z)
        y, v = kappa * (s - cosine), uniform(stream)
        if y * (2 - y) - v >= 0 or np.log(y / v) + 1 - y >= 0:
            break
    angle = (-1 if uniform(stream) < 0.5 else 1) * np.arccos(cosine) + mu
    wrapped = np.fmod(np.abs(angle) + np.pi, 2 * np.pi) - np.pi
    return -wrapped if angle < 0 else wrapped


def _stirling(x: Any) -> Any:
    """With the constant 13680, where the series has 13860."""
    square = x * x
    return (13680 - (462 - (132 - (99 - 140 / square) / square) / square) / square) / x / 166320


def _is_under_binomial(height: Any, y: Any, mode: Any, n: Any, p: Any) -> Any:
    """Whether that share of the probability of the mode is at most the probability of y."""
    q, distance = 1 - p, abs(y - mode)
    variance = n * p * q
    if distance <= 20 or distance >= variance / 2 - 1:
        odds, share = p / q, 1.0
        for i in range(min(y, mode) + 1, max(y, mode) + 1):
            step = odds * (n + 1) / i - odds
            share = share * step if mode < y else share / step
        return height <= share
    slack = distance / variance * ((distance * (distance / 3 + 0.625) + 1 / 6) / variance + 0.5)
    normal, level = -distance * distance / (2 * variance), np.log(height)
    if level < normal - slack or level > normal + slack:
        return level < normal - slack
    x, f, z, w = y + 1.0, mode + 1.0, n + 1.0 - mode, n - y + 1.0
    bound = (mode + 0.5) * np.log(f / x) + (n - mode + 0.5) * np.log(z / w)
    bound += (y - mode) * np.log(w * p / (x * q))
    return level <= bound + _stirling(f) + _stirling(z) + _stirling(x) + _stirling(w)


def _large_binomial(stream: Any, n: Any, p: Any) -> Any:
    """Kachitvichyanukul and Schmeiser's BTPE, with the slips that only `Generator` has lost."""
    q, peak = 1 - p, n * p + p
    mode = int(peak)
    triangle = np.floor(2.195 * np.sqrt(n * p * q) - 4.6 * q) + 0.5
    left, right = mode + 0.5 - triangle, mode + 0.5 + triangle
    rim = 0.134 + 20.5 / (15.3 + mode)
    a, b = (peak - left) / (peak - left * p), (right - peak) / (right * q)
    left_rate, right_rate = a * (1 + a / 2), b * (1 + b / 2)
    # The areas of the envelope, each with those before it.
    middle = triangle * (1 + 2 * rim)
    left_tail = middle + rim / left_rate
    while True:
        u, v = uniform(stream) * (left_tail + rim / right_rate), uniform(stream)
        if u <= triangle:
            return int(np.floor(mode + 0.5 - triangle * v + u))
        if u <= middle:
            x = left + (u - triangle) / rim
            v = v * rim + 1 - abs(mode - x + 0.5) / triangle
        elif u <= left_tail:
            x, v = left + np.log(v) / left_rate, v * (u - middle) * left_rate
        else:
            x, v = right - np.log(v) / right_rate, v * (u - left_tail) * right_rate
        is_possible = 0 <= x < n + 1 and (u > middle or v <= 1)
        if is_possible and _is_under_binomial(v, int(x), mode, n, p):
            return int(x)


def _binomial(stream: Any, n: Any, p: Any) -> Any:
    if n * min(p, 1 - p) > 30:
        count = _large_binomial(stream, n, min(p, 1 - p))
        return count if p <= 0.5 else n - count
    return draw(stream, "binomial", int, p, n, binomial_cache(stream))


def binomial(stream: Any, n: Any, p: Any) -> Any:
    if n == 0 or p == 0:
        uniform(stream)
    return _binomial(stream, n, p)


_for_multinomial = binomial if np.lib.NumpyVersion(np.__version__) >= "2.5.0.dev0" else _binomial


def fill_multinomial(stream: Any, n: Any, p: Any, counts: Any) -> None:
    left, share = int(n), np.float64(1)
    for i in range(len(p) - 1):
        counts[i] = _for_multinomial(stream, left, p[i] / share)
        left, share = left - int(counts[i]), share - p[i]
        if left == 0:
            break
    counts[-1] = left


def negative_binomial(stream: Any, n: Any, p: Any) -> Any:
    return draw(stream, "poisson", int, (1 - p) / p * standard_gamma(stream, n))


def geometric(stream: Any, p: Any) -> Any:
    if p >= 1 / 3:
        return draw(stream, "geometric", int, p)
    return np.ceil(np.log1p(-uniform(stream)) / np.log(1 - p)).astype(np.int64)


def zipf(stream: Any, a: Any) -> Any:
    """Devroye's method."""
    bound = np.float64(2) ** (a - 1)
    while True:
        u, v = 1 - uniform(stream), uniform(stream)
        x = np.floor(u ** (-1 / (a - 1)))
        ratio = (1 + 1 / x) ** (a - 1)
        if 1 <= x <= 2.0**63 and v * x * (ratio - 1) / (bound - 1) <= ratio / bound:
            return x.astype(np.int64)


def logseries(stream: Any, p: Any) -> Any:
    """Kemp's method."""
    while True:
        v = uniform(stream)
        if v >= p:
            return np.int64(1)
        q = 1 - np.exp(np.log(1 - p) * uniform(stream))
        if v > q * q:
            return np.int64(1 if v >= q else 2)
        count = np.floor(1 + np.log(v) / np.log(q))
        if count >= 1 and v != 0:
            return count.astype(np.int64)


def _log_arrangements(k: Any, fewer: Any, more: Any, taken: Any) -> Any:
    return (
        math.lgamma(k + 1)
        + math.lgamma(fewer - k + 1)
        + math.lgamma(taken - k + 1)
        + math.lgamma(more - taken + k + 1)
    )


def _of_the_fewer(stream: Any, fewer: Any, more: Any, count: Any) -> Any:
    """Stadlober's ratio of uniforms, for the smaller of the sample and the rest."""
    total = fewer + more
    taken, share = min(count, total - count), fewer / total
    middle = taken * share + 0.5
    spread = np.sqrt(float(total - taken) * count * share * (1 - share) / (total - 1) + 0.5)
    width = 1.7155277699214135 * spread + 0.8989161620588988
    mode = np.floor(float(taken + 1) * (fewer + 1) / (total + 2))
    peak = _log_arrangements(mode, fewer, more, taken)
    end = min(min(taken, fewer) + 1.0, np.floor(middle + 16 * spread))
    while True:
        x = uniform(stream)
        place = middle + width * (uniform(stream) - 0.5) / x
        if 0 <= place < end:
            fall = peak - _log_arrangements(np.floor(place), fewer, more, taken)
            if x * (4 - x) - 3 <= fall or (x * (x - fall) < 1 and 2 * np.log(x) <= fall):
                return np.floor(place).astype(np.int64), taken


def hypergeometric(stream: Any, good: Any, bad: Any, count: Any) -> Any:
    fewer, more = min(good, bad), max(good, bad)
    if count > 10:
        found, taken = _of_the_fewer(stream, fewer, more, count)
        found = taken - found if good > bad else found
        return good - found if taken < count else found
    left, step = fewer, 0
    while left > 0 and step < count:
        left -= np.floor(uniform(stream) + left / (good + bad - step)).astype(np.int64)
        step += 1
    return count - (fewer - left) if good > bad else fewer - left
