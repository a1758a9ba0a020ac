"""Loop nests over dtypes, shapes and forms that random_nests.py does not write."""

import math

import numpy as np
import pytest
from helpers import agrees, random

import mlirjit as mj

INTEGERS = [np.int8, np.uint8, np.int16, np.uint32, np.int64, np.uint64]
SHAPES = [(67, 131), (0, 5), (5, 0), (1, 1), (1, 70), (70, 1)]


def any_bits(shape, dtype, seed=0):
    limits = np.iinfo(dtype)
    array = np.random.default_rng(seed).integers(limits.min, limits.max, shape, dtype, True)
    array.flat[:4] = [limits.min, limits.max, 0, 1]
    return array


def with_specials(shape):
    array = random(shape)
    array.flat[::97] = np.resize([np.nan, np.inf, -np.inf, 0.0, -0.0], array.flat[::97].size)
    return array


def agrees_with_level_0(function, make_arguments):
    outcomes = []
    for options in ({"opt_level": 0}, {}):
        arguments = make_arguments()
        outcomes.append((mj.jit(function, **options)(*arguments), arguments))
    np.testing.assert_equal(outcomes[1], outcomes[0])


@pytest.mark.parametrize("dtype", INTEGERS)
def test_division_of_integers(dtype):
    def f(a, b, o):
        for j in range(a.shape[1]):
            for i in range(a.shape[0]):
                if b[i, j] != 0:
                    o[i, j] = a[i, j] // b[i, j] + a[i, j] % b[i, j]

    agrees(
        f,
        any_bits((37, 131), dtype),
        any_bits((37, 131), dtype, 1) >> 3,
        np.zeros((37, 131), dtype),
    )


@pytest.mark.parametrize("dtype", INTEGERS)
def test_reductions_of_integers(dtype):
    def f(a):
        lo = a[1, 1]
        hi = a[1, 1]
        x = a[0, 0]
        s = a[0, 2]
        for i in range(a.shape[0]):
            for j in range(a.shape[1]):
                lo = min(lo, a[i, j])
                hi = max(hi, a[i, j])
                x ^= a[i, j]
                s += a[i, j]
        return lo, hi, x, s

    agrees(f, any_bits((37, 131), dtype))


@pytest.mark.parametrize("dtype", INTEGERS)
def test_columns_of_integers_that_wrap(dtype):
    def f(a):
        o = np.zeros(a.shape[1], a.dtype)
        for j in range(a.shape[1]):
            s = a[0, j]
            for i in range(1, a.shape[0]):
                s = s * a[i, j] + (a[i, j] >> 2)
            o[j] = s
        return o

    agrees(f, any_bits((37, 131), dtype))


def test_hashes_of_64_bits():
    def f(k, u):
        o = np.zeros_like(k)
        t = np.zeros(97, np.int64)
        for i in range(len(k)):
            o[i] = (k[i] * 6364136223846793005 + 1) % 1000003 + k[i] // (i + 1)
            t[(k[i] * 31 + i) % 97] += 1
            u[i] = (u[i] >> np.uint64(7)) ^ (u[i] % np.uint64(i + 3))
        return o, t

    agrees(f, any_bits(1003, np.int64), any_bits(1003, np.uint64))


def test_a_blur_of_pixels_with_channels():
    def f(a):
        h, w, _ = a.shape
        o = np.zeros_like(a)
        for c in range(3):
            for i in range(h):
                for j in range(w):
                    s = 0
                    for p in range(-1, 2):
                        for q in range(-1, 2):
                            s += int(a[min(max(i + p, 0), h - 1), min(max(j + q, 0), w - 1), c])
                    o[i, j, c] = s // 9
        return o

    agrees(f, any_bits((30, 70, 3), np.uint8))


@pytest.mark.parametrize("shape", SHAPES)
def test_bools_on_a_torus(shape):
    def f(g):
        h, w = g.shape
        o = np.zeros_like(g)
        for i in range(h):
            for j in range(w):
                n = 0
                for p in range(-1, 2):
                    for q in range(-1, 2):
                        if (p != 0 or q != 0) and g[(i + p) % h, (j + q) % w]:
                            n += 1
                o[i, j] = n == 3 or (n == 2 and g[i, j])
        return o

    agrees(f, random(shape) > 0)


def test_shortest_paths_with_nans_and_infinities():
    def f(g):
        n = len(g)
        for k in range(n):
            for i in range(n):
                for j in range(n):
                    if g[i, k] + g[k, j] < g[i, j]:
                        g[i, j] = g[i, k] + g[k, j]

    agrees(f, with_specials((50, 50)))


@pytest.mark.parametrize("shape", SHAPES)
def test_extremes_with_nans_and_zeros(shape):
    def f(a):
        hi = -math.inf
        lo = math.inf
        o = np.zeros(a.shape[1])
        for i in range(a.shape[0]):
            for j in range(a.shape[1]):
                hi = max(hi, a[i, j])
                lo = min(a[i, j], lo)
        for j in range(a.shape[1]):
            m = -math.inf
            for i in range(a.shape[0]):
                if a[i, j] > m:
                    m = a[i, j]
            o[j] = m
        return hi, lo, o

    agrees_with_level_0(f, lambda: (with_specials(shape),))


def test_comparisons_that_fail_only_for_nans_and_infinities():
    def f(x):
        a = b = c = d = 0
        for i in range(len(x)):
            v = x[i]
            if v * v >= 0:
                a += 1
            if abs(v) * 0.0 == 0:
                b += 1
            if 1.0 / (1.0 + v * v) > 0:
                c += 1
            if min(1.0, v) <= 1.0:
                d += 1
        return a, b, c, d

    agrees(f, with_specials(1001))


def test_a_while_loop_on_complex_numbers():
    def f(h, w):
        o = np.zeros((h, w), np.int32)
        for i in range(h):
            for j in range(w):
                c = complex(j * 3 / w - 2, i * 2 / h - 1)
                z = 0j
                n = 0
                while n < 40 and abs(z) <= 2:
                    z = z * z + c
                    n += 1
                o[i, j] = n
        return o

    agrees(f, 31, 83)


def test_a_binary_search_in_each_lane():
    def f(t, x):
        o = np.zeros(len(x), np.int64)
        for i in range(len(x)):
            lo, hi = 0, len(t)
            while lo < hi:
                m = (lo + hi) // 2
                if t[m] < x[i]:
                    lo = m + 1
                else:
                    hi = m
            o[i] = lo
        return o

    agrees(f, np.sort(random(500)), with_specials(1003))


def test_a_recurrence_on_three_axes():
    def f(a):
        o = np.zeros_like(a)
        for k in range(1, a.shape[2] - 1):
            for j in range(1, a.shape[1] - 1):
                for i in range(1, a.shape[0] - 1):
                    o[i, j, k] = (
                        a[i - 1, j, k]
                        + a[i, j + 1, k]
                        + o[i, j, k - 1] * 0.5
                        + o[i - 1, j + 1, k] * 0.25
                    )
        return o

    agrees(f, random((21, 33, 47)))
    agrees(f, random((21, 33, 47)).transpose(2, 0, 1))


def test_a_work_array_that_is_sorted():
    def f(a):
        w = np.empty(5)
        o = np.zeros_like(a)
        for i in range(a.shape[0]):
            for j in range(a.shape[1] - 4):
                for q in range(5):
                    w[q] = a[i, j + q]
                for q in range(1, 5):
                    p = q
                    while p > 0 and w[p - 1] > w[p]:
                        w[p - 1], w[p] = w[p], w[p - 1]
                        p -= 1
                o[i, j] = w[2]
        return o

    agrees(f, random((50, 131)))


@pytest.mark.parametrize("shape", SHAPES)
def test_shifts_by_slices(shape):
    def f(a):
        a[1:] = a[:-1] * 0.5
        a[:, :-1] = a[:, 1:] + 1
        a[1:, :-1] += a[:-1, 1:]
        a[:, ::-1] = a * 2
        a[1:-1] = a[2:] - a[:-2]
        a[::2] = a[: (len(a) + 1) // 2] * 3

    agrees(f, random(shape))


def test_prange_inside_a_sequential_loop():
    def f(a):
        for i in range(1, a.shape[0]):
            for j in mj.prange(1, a.shape[1] - 1):
                a[i, j] += 0.3 * (a[i - 1, j - 1] + a[i - 1, j + 1])

    agrees_with_level_0(f, lambda: (random((131, 2030)),))


def test_time_tiles_with_arrays_that_change_places():
    def f(a, b, T, n):
        for t in range(T):
            for i in range(2, n - 1):
                for j in range(1, n - 1):
                    b[i, j] = 0.25 * (a[i - 2, j] + a[i + 1, j] + a[i, j - 1] + a[i, j + 1]) + t
            a, b = b, a
        return a

    agrees_with_level_0(f, lambda: (random((1500, 1500)), random((1500, 1500), seed=1), 23, 1500))


def test_time_tiles_with_sweeps_of_different_lengths():
    def f(a, b, T):
        n = len(a)
        for _ in range(T):
            for i in range(3, n - 3):
                b[i] = (a[i - 3] + a[i] + a[i + 3]) / 3
            for i in range(1, n // 2):
                a[i] = (b[i - 1] + b[i + 1]) / 2

    agrees_with_level_0(f, lambda: (random(2500003), random(2500003, seed=1), 37))


def test_slices_in_a_time_loop():
    def f(ex, ey, hz, s):
        for t in range(len(s)):
            ey[1:, :] -= 0.5 * (hz[1:, :] - hz[:-1, :])
            ex[:, 1:] -= 0.5 * (hz[:, 1:] - hz[:, :-1]) + s[t]
            hz[:-1, :-1] -= 0.7 * (ex[:-1, 1:] - ex[:-1, :-1] + ey[1:, :-1] - ey[:-1, :-1])

    agrees_with_level_0(f, lambda: (*(random((1201, 1100), seed=i) for i in range(3)), random(9)))


@pytest.mark.parametrize("row", [0, 66, -1, -67, 67, -68])
def test_a_row_that_is_given(row):
    def f(a, out, row):
        for i in range(len(a)):
            for j in range(a.shape[1]):
                out[i, j] = a[i, j] - a[row, j]

    agrees(f, random((67, 131)), np.zeros((67, 131)), row)


@pytest.mark.parametrize("length", [0, 50, 300])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_an_option_that_guards_a_load(is_weighted, length):
    def f(a, weights, is_weighted):
        for j in range(a.shape[1]):
            for i in range(len(a)):
                a[i, j] += weights[i] if is_weighted else 1.0

    agrees(f, random((300, 40)), random(length), is_weighted)


def test_a_scalar_loop_warns_only_of_a_sum_that_wraps():
    @mj.jit
    def f(a):
        for j in range(1, a.shape[1]):
            for i in range(1, len(a)):
                a[i, j] = a[i - 1, j] + a[i, j - 1]
        return a[-1, -1]

    with np.errstate(over="raise"):
        assert f(np.ones((17, 17), np.int32)) == math.comb(32, 16)
    with pytest.warns(RuntimeWarning, match="overflow"):
        assert f(np.ones((18, 18), np.int32)) == math.comb(34, 17) - 2**32


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("reach", [0, 1])
def test_a_search_of_the_neighbours_that_leaves_early(shape, reach):
    def f(a, reach):
        out = np.zeros(a.shape, np.int64)
        for y in range(a.shape[0] - 1 + reach):
            for x in range(a.shape[1]):
                for dy in range(y - 1, y + 2):
                    for dx in range(x + 1, x - 2, -1):
                        if dx < a.shape[1] and a[dy, dx] > 0.5:
                            break
                    else:
                        continue
                    out[y, x] = 1000 * dy + dx
                    break
        return out

    agrees(f, random(shape), reach)
