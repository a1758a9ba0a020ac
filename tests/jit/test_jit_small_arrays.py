"""Small arrays in hot loops lie on the stack, and still behave as NumPy's do."""

import numpy as np
import pytest
from helpers import agrees, ir_of, random, resident_megabytes

import mlirjit as mj

# On each side of the limits for scalar code, for single vectors and for the stack.
LENGTHS = [0, 2, 3, 12, 13, 64, 65, 128, 300]


def recurrence(a, steps):
    b = a + 1
    for _ in range(steps):
        a, b = b, 0.5 * a + 0.25 * b
    return a, b


def keeps_the_best(x, steps):
    best = x
    for i in range(steps):
        for _ in range(i % 3):
            x = np.cos(3 * x) + 0.01 * i
        if x.sum() > best.sum():
            best = x
    return x, best


def shares_and_writes(x, steps):
    other = x
    while steps > 0:
        steps -= 1
        other[:1] += 1
        if steps % 3 == 0:
            other = x
        x = x * 0.5
        if steps % 4 == 1:
            break
    return x[::-1], other


def binds_late(x, steps):
    for i in range(steps + 1):
        if i > 0:
            x = x + previous  # noqa: F821
        previous = x * 0.25
    return previous


@pytest.mark.parametrize("function", [recurrence, keeps_the_best, shares_and_writes, binds_late])
def test_rebinding_arrays_of_any_length(function):
    jitted = mj.jit(function)
    for length in LENGTHS:
        for steps in (0, 1, 2, 7, 12):
            agrees(jitted, random(length), steps, rtol=1e-9)


def test_results_outlive_the_call_and_keep_sharing():
    @mj.jit
    def twice(steps):
        x = np.zeros(3)
        for i in range(steps):
            x = x + np.array([1.0, i, 2.0])
        return x, x[1:]

    (whole, part), _ = twice(4), twice(9)
    assert whole.tolist() == [4, 6, 8]
    part[0] = -1
    assert whole.tolist() == [4, -1, 8]


def test_an_array_that_outgrows_the_stack_is_freed_each_turn():
    @mj.jit
    def grows(steps):
        x = np.ones(2)
        for i in range(steps):
            x = np.full(2 if i < 5 else 100_000, x[-1] + 1)
        return x[0]

    assert grows(7) == 8
    before = resident_megabytes()
    assert grows(1000) == 1001
    assert resident_megabytes() < before + 100


def test_a_loop_over_points_never_allocates():
    def orbit(points):
        q, turn = np.array([1.0, 0.0, 0.0]), np.eye(3)
        for i in range(len(points)):
            pull = np.zeros(3)
            for j in range(len(points)):
                d = points[i] - points[j]
                pull += d / (d @ d + 1)
            turn = turn @ (np.eye(3) + 0.01 * np.outer(pull, q))
            q = turn @ q
            q = q / np.linalg.norm(q)
        return q[0]

    jitted = mj.jit(orbit)
    agrees(jitted, random((20, 3)))
    entry, _ = jitted._find_entry((random((20, 3)),))
    assert "mlirjit_alloc" not in ir_of(entry.function, "llvm")
    assert "unrolled" in mj.report(jitted)


@pytest.mark.parametrize("dtype", ["f4", "f8", "i2", "c16"])
def test_windows_of_any_length(dtype):
    @mj.jit
    def windows(x, width):
        out = np.zeros((len(x) - width, 3), x.dtype)
        for i in range(len(out)):
            part = x[i : i + width]
            out[i] = part.sum(), part @ part[::-1], (part.real > 1).sum()
        return out

    x = np.random.default_rng(0).integers(-4, 5, 400).astype(dtype)
    for width in LENGTHS:
        agrees(windows, x, width)


def test_searches_and_complex_sums_of_rebound_arrays():
    @mj.jit
    def walk(z, steps):
        found = 0
        for _ in range(steps):
            z = z * 0.5j + z.sum() / len(z)
            found += (z.real > 0.2).argmax() + np.abs(z).argmin()
        return z, found

    for length in LENGTHS[1:]:
        agrees(walk, random(length) + 1j * random(length, seed=1), 4)


def test_rebinding_in_a_parallel_loop():
    def iterate(points):
        out = np.empty_like(points)
        for i in mj.prange(len(points)):
            x = points[i]
            for _ in range(5):
                x = 0.5 * x + x[::-1] ** 2
            out[i] = x
        return out

    for columns in (3, 6, 70):
        agrees(iterate, random((5000, columns)) / 4)


def test_products_of_unknown_size_in_a_loop():
    @mj.jit
    def powers(m, v):
        total = np.zeros_like(m)
        for _ in range(5):
            total = total @ m + np.outer(v, v)
            v = m @ v
        return total, v

    for n in (2, 3, 4, 6, 7, 20):
        agrees(powers, random((n, n)), random(n))


def test_rows_that_overlap_are_read_before_they_are_written():
    def shuffle(p):
        for i in range(1, len(p)):
            p[i] = p[i, ::-1] + p[i - 1]
            p[i, 1:] += p[i, :-1]

    agrees(shuffle, random((20, 4)))
