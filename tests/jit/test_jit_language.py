"""Jitted statements and Python's own numbers, against the same function in Python."""

import cmath
import collections
import functools
import math
import sys

import numpy as np
import pytest
from helpers import agrees, ir_of, random

import mlirjit as mj

INTEGERS = [0, 1, -1, 2, 7, -7, 64, -(2**31)]
REALS = [0.0, -0.0, 0.5, -2.5, 3.0, 710.0, math.inf, -math.inf, math.nan]


def test_break_continue_else_and_return():
    def search(x, limit):
        seen = 0
        for i in range(len(x)):
            if x[i] < 0:
                continue
            for j in range(i):
                if x[j] + x[i] > limit:
                    return i, j, seen
                if x[j] > x[i]:
                    break
                seen += 1
            else:
                seen += 100
                if seen > 350:
                    break
                continue
            seen += 10_000
        else:
            seen = -seen
        return -1, -1, seen

    jitted = mj.jit(search)
    for seed in range(40):
        agrees(jitted, random(seed % 12, seed=seed), 2.0)


def test_while_loops():
    def collatz(n):
        steps = 0
        while True:
            if n == 1:
                return steps
            n = n // 2 if n % 2 == 0 else 3 * n + 1
            steps += 1

    def halve(x):
        while x > 1:
            x /= 2
            if x == 3:
                break
        else:
            x = -x
        return x

    assert agrees(collatz, 27) == 111
    for x in (12.0, 10.0, 0.5):
        agrees(halve, x)


def test_every_kind_of_range():
    @mj.jit
    def walk(start, stop, step):
        total, last = 0, None
        for i in range(start, stop, step):
            total, last = 3 * total + i, i
        for i in range(start, stop, -1):
            total += i
        for i in reversed(range(start, stop, 3)):
            total = 2 * total - i
        return total, last, len(range(start, stop, step))

    for bounds in [(0, 9, 2), (9, 0, -4), (3, 3, 1), (-5, 4, 7), (4, -5, 1), (0, 5, 0)]:
        agrees(walk, *bounds)


def test_loops_over_arrays_tuples_enumerate_and_zip():
    def walk(a, b):
        total = 0
        for i, (row, x) in enumerate(zip(a, b, strict=False), start=5):
            row += x
            for value in row[::-1]:
                total += i * value
        for di, dj in ((0, 1), (1, 0), [-1, -1]):
            if a[di, dj] > 100:
                break
            total += a[di, dj]
        return total, i

    agrees(walk, random((3, 4)), random(5))
    assert isinstance(agrees(walk, random((3, 4)), random(0)), UnboundLocalError)


def test_a_variable_that_starts_as_none_or_unbound():
    def gaps(x):
        best = None
        for i, value in enumerate(x):
            if i > 0 and (best is None or value - before > best):  # noqa: F821
                best = value - before  # noqa: F821
            before = value  # noqa: F841
        return best

    def first_negative(x):
        for i in range(len(x)):
            if x[i] < 0:
                return x[i:], i

    for n in (0, 1, 6):
        agrees(gaps, random(n))
        agrees(first_negative, random(n))
    assert isinstance(agrees(lambda x: first_negative(x)[1], np.ones(3)), TypeError)


def test_boolean_operators_short_circuit_and_give_operands():
    @mj.jit
    def f(x, i):
        inside = 0 <= i < len(x) and x[i] > 0
        return int(inside), i or 7, i and i + 1, not i, i in (1, 3), i not in x

    for i in (-1, 0, 1, 3, 99):
        agrees(f, np.array([1, 0, 3]), i)


def test_tuples_in_and_out():
    point = collections.namedtuple("Point", "x y")

    def f(pair, p, i):
        a, (b, c) = pair
        first, *rest = (*pair[1], 3)
        return (a, (b + c,)), [p.x * p.y], point(first, rest[-1]), (10, 20, 30)[i], "text", ()

    for i in (0, -1, 3):
        agrees(f, (1.5, (2, 3)), point(np.float32(2), 4), i)


@pytest.mark.parametrize(
    "function",
    [
        lambda a, b: (a + b, a - b, a * b, -a, +a, abs(a), a < b, a == b, a != b, a >= b),
        lambda a, b: a / b,
        lambda a, b: (a // b, a % b, divmod(a, b)),
        lambda a, b: (min(a, b), max(a, b, a), bool(a), float(a), complex(a, b)),
        lambda a, b: (int(a), round(b), math.floor(a), math.ceil(b), math.trunc(a)),
        lambda a, b: (a**2, a // 4, a % 8, a // 3, a % -3),
    ],
)
def test_pythons_numbers(function):
    jitted = mj.jit(function)
    for numbers in (INTEGERS, REALS):
        for a in numbers:
            for b in numbers:
                agrees(jitted, a, b)


def test_bits_and_powers_of_ints():
    bits = mj.jit(lambda a, b: (a & b, a | b, a ^ b, ~a, a >> b, (a << b) & 0xFFFF))
    power = mj.jit(lambda a, b: a**b)
    for a in INTEGERS:
        for b in INTEGERS:
            agrees(bits, a, b)
    for a, b in [(3, 39), (-2, 63), (0, 0), (1, 10**9), (0.0, -1), (2.0, -3), (4.0, 0.5), (1j, 3)]:
        agrees(power, a, b)
    agrees(lambda a, b: (a & b, a + b, a | b), True, True)


@pytest.mark.parametrize(
    ("function", "argument"),
    [
        (lambda n: n + 1, 2**63 - 1),
        (lambda n: -n, -(2**63)),
        (lambda n: n * n, 2**32),
        (lambda n: n // -1, -(2**63)),
        (lambda n: 1 << n, 63),
        (lambda n: 3**n, 40),
        (lambda n: math.factorial(n), 21),
        (lambda x: int(x), 1e19),
        (lambda n: n, 2**63),
    ],
)
def test_an_int_that_outgrows_64_bits_raises(function, argument):
    with pytest.raises(OverflowError):
        mj.jit(function)(argument)


def test_low_bits_of_larger_ints_are_exact():
    def scramble(seed, n):
        for _ in range(n):
            seed = (seed * 6364136223846793005 + 0x9E3779B97F4A7C15) % 2**62
            mixed = seed ^ (seed << 13)
            seed = mixed * 2654435761 & 0xFFFFFFFFFFFF
        return seed

    agrees(scramble, 12345, 100)


@pytest.mark.parametrize(
    "name",
    [
        "sqrt",
        "exp",
        "expm1",
        "log",
        "log2",
        "log10",
        "log1p",
        "sin",
        "cos",
        "tan",
        "asin",
        "acos",
        "atan",
        "sinh",
        "cosh",
        "tanh",
        "asinh",
        "acosh",
        "atanh",
        "erf",
        "erfc",
        "fabs",
        "degrees",
        "isnan",
        "isinf",
        "isfinite",
        "gamma",
        "lgamma",
    ],
)
def test_math_of_one_number(name):
    function = getattr(math, name)
    jitted = mj.jit(lambda x: function(x))
    for x in (*REALS, 1.0, -1.0):
        agrees(jitted, x)


@pytest.mark.parametrize("name", ["pow", "fmod", "atan2", "hypot", "copysign", "log", "isclose"])
def test_math_of_two_numbers(name):
    function = getattr(math, name)
    jitted = mj.jit(lambda x, y: function(x, y))
    for x in REALS:
        for y in REALS:
            agrees(jitted, x, y)


def test_math_of_integers_and_complex_numbers():
    jitted = mj.jit(lambda a, b: (math.gcd(a, b), math.isqrt(a), math.factorial(b % 20)))
    for a in (0, 12, 2**62 - 1, 3037000499**2, 2**63 - 1, -1):
        agrees(jitted, a, -18)
    agrees(lambda z: (cmath.exp(z), cmath.sqrt(z), cmath.phase(z), abs(z), z.conjugate()), 1 - 2j)
    agrees(lambda z: (z.real, z.imag, z / (z + 1), z * np.float32(2)), 1 - 2j)


def test_builtins_on_arrays():
    agrees(lambda x: (int(sum(x)), min(x), max(x), any(x > 0), all(x), len(x)), random(7, np.int8))
    assert isinstance(agrees(lambda x: max(x), random(0)), ValueError)


def scaled(x, factor=2, *others, offset=0.5):
    return x * factor + offset + sum(others)


def test_helpers_take_keywords_defaults_and_any_types():
    triple = functools.partial(scaled, factor=3)
    twice = mj.jit(lambda g, x: g(g(x)))

    def f(x):
        def near(y, by=x[0]):
            return y + by * x[1]

        return scaled(x), scaled(2, offset=1), scaled(x[0], 1, 2, 3), triple(x), twice(near, 1)

    expected = (scaled(random(3)), 5, scaled(random(3)[0], 1, 2, 3), triple(random(3)))
    *got, nested = mj.jit(f)(random(3))
    for pair in zip(got, expected, strict=True):
        np.testing.assert_allclose(*pair)
    assert nested == pytest.approx(1 + 2 * random(3)[0] * random(3)[1])


def test_a_helper_changes_what_an_expression_has_yet_to_read():
    def bump(x):
        x += 1
        return x

    agrees(lambda x: (x * 2) + bump(x) + x, random(5))


def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def is_even(n):
    return True if n == 0 else is_odd(n - 1)


def is_odd(n):
    return False if n == 0 else is_even(n - 1)


SIGNS = np.array([1, -1])


def transform(x):
    n = len(x)
    if n == 1:
        return x + 0j
    even, odd = transform(x[::2]), transform(x[1::2])
    turned = np.exp(-2j * np.pi * np.arange(n // 2) / n) * odd
    return np.concatenate((even + SIGNS[0] * turned, even + SIGNS[1] * turned))


def test_recursion():
    agrees(fibonacci, 15)
    agrees(is_even, 11)
    np.testing.assert_allclose(agrees(transform, random(32)), np.fft.fft(random(32)))
    with pytest.raises(RecursionError):
        mj.jit(is_even)(-1)


def test_print(capsys):
    def show(x, n, z):
        print("n is", n, x[0], x[0] > 0, z, None, sep=" | ")
        for i in range(2):
            print(f"{i:3d}: {x[i]:.3f} {x[i]!r} {x.shape}", x * i, end="\n\n")
        print("%d%%" % n, "{} {}".format(x.dtype, np.uint64(2**64 - 1)), 1e22, (n, 0.1))  # noqa: UP031, UP032
        print("é", x > 0, file=sys.stderr)
        print()

    show(random(3, np.float32), -5, 1 + 2j)
    expected = capsys.readouterr()
    mj.jit(show)(random(3, np.float32), -5, 1 + 2j)
    assert capsys.readouterr() == expected


def test_raise_raises_just_that():
    class Diverged(ArithmeticError):
        pass

    @mj.jit
    def f(x, n):
        x[:] = x + 1
        if n == 0:
            raise KeyError
        if n == 1:
            raise Diverged(f"step {n} of {x.shape}: {x[0]:.2f} and {x[1]}", n * 0.5)
        x *= 2
        raise ValueError("no {0} " + str(n))

    for n in range(3):
        error = agrees(f, np.ones(2), n)
        with pytest.raises(type(error)) as expected:
            f.py_func(np.ones(2), n)
        assert (type(error), error.args) == (expected.type, expected.value.args)
    with pytest.raises(ValueError, match="no") as caught:
        f(np.ones(2), 2)
    assert "raise ValueError" in str(caught.traceback[-1].statement)


def test_assert_and_faults_name_their_line():
    @mj.jit
    def f(x, i):
        assert i != 0, f"i is {i}"
        return x[i]

    with pytest.raises(AssertionError, match=r"test_jit_language.py:\d+:9: i is 0\n.*assert i"):
        f(np.ones(2), 0)
    message = r":16: index -3 is out of bounds for axis 0 with size 2\n.*return x\[i\]"
    with pytest.raises(IndexError, match=message) as caught:
        f(np.ones(2), -3)
    assert isinstance(caught.value, mj.KernelError)


@pytest.mark.parametrize("checks", [True, False])
def test_indices_that_move_with_a_loop(checks):
    @mj.jit(checks=checks)
    def f(x, low, high, step):
        for i in range(low, high):
            for j in range(0, i + 2, 2):
                x[i * step + j] += x[i - 1] + j

    for case in [(1, 5, 1), (0, 5, 2), (0, 4, -2), (-3, 3, 3), (5, 1, 2**62)]:
        agrees(f, random(20), *case)
    # Up to the fault, every store is made.
    for case in [(1, 15, 1), (1, 9, 2**61), (-30, 5, 1), (1, 9, -9)] if checks else []:
        agrees(f, random(20), *case)


def test_prange_reductions():
    @mj.jit
    def f(x, out):
        total, product, count, top, low, flag = 0.0, 1, 5, -np.inf, 10, False
        for i in mj.prange(len(x)):
            out[i] = value = x[i] ** 2
            if value > 9:
                continue
            total = total + value - 1
            product *= 1 + x[i] / 1e6
            count -= 1
            top = max(top, value)
            low = min(low, x[i])
            flag |= value > 8
        return total, product, count, top, low, flag

    agrees(f, random(300_000), np.zeros(300_000), rtol=1e-9)
    assert "mlirjit.task" in ir_of(f, "loops")


def test_prange_that_would_race_runs_in_order():
    def f(x, labels):
        counts, total = np.zeros(4, np.int64), np.zeros(3)
        for i in mj.prange(len(x)):
            counts[labels[i]] += 1
        for i in mj.prange(len(x)):
            total += x[i]
        for i in mj.prange(len(x)):
            last = x[i, 0]
        return counts, total, last

    agrees(f, random((200_000, 3)), random(200_000, np.int64) % 4)


def test_fastmath_belongs_to_the_function_that_asks_for_it():
    def total(x):
        s = 0.0
        for value in x:
            s += value
        return s

    x, strict = random(1000) * 1e10, mj.jit(total)
    assert mj.jit(lambda x: strict(x), fastmath=True)(x) == total(x)
    assert mj.jit(total, fastmath=True)(x) != total(x)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.int32, np.uint64])
def test_a_python_int_keeps_its_arithmetic_where_it_meets_numpys(dtype):
    def padded(x, i):
        return int((x[i] if i < len(x) else 0) - 1), int(max(x[0], 100) * 3)

    def extremes(x, start):
        most, least = start, 300
        for v in x:
            most, least = max(most, v), min(least, v)
        return int(most), int(least), float(most), most < 0

    def horner(x, start):
        total = start
        for v in x:
            total = abs(total) // 100 + v
        return total

    x = np.array([5, 9, 7], dtype)
    for i in (1, 3):
        agrees(padded, x, i)
    for start in (-1, 8, 1000):
        for count in (0, 3):
            assert mj.jit(extremes)(x[:count], start) == extremes(x[:count], start)
            assert mj.jit(horner)(x[:count], start) == horner(x[:count], start)


def test_what_one_branch_learns_of_an_int_stays_there():
    def halve(n, k, is_clamped):
        m = n
        if is_clamped:
            m = len(np.zeros(n)) if k else n
        return m // 3, m % 5, m < 0

    for is_clamped in (False, True):
        agrees(halve, -7, 0, is_clamped)


def test_prange_extremes_and_narrow_totals():
    def extremes(x):
        most, least, top, total = -np.inf, np.inf, -np.inf, np.int32(0)
        for i in mj.prange(len(x)):
            if x[i] > most:
                most = x[i]
            if least > x[i]:
                least = x[i]
            top = np.maximum(top, x[i])
            if x[i] > 0:
                total += np.int32(3)
        return most, least, top, total

    agrees(extremes, random(200_000))


def test_prange_that_would_race_through_a_name_runs_in_order():
    def through_view(sums, labels):
        for i in mj.prange(len(labels)):
            row = sums[labels[i]]
            row += 1

    def through_index(sums, labels):
        for i in mj.prange(len(labels)):
            k = i
            k = labels[k]
            sums[k, 0] += 1

    for function in (through_view, through_index):
        agrees(function, np.zeros((2, 3)), np.arange(400_000) % 2)


def sum_of_rows(a):
    total = 0
    for row in a:
        total += row
    return total


def nested_sums(a):
    total = 0.0
    for i in range(len(a) - 1, -1, -1):
        for j in range(1, 6, 2):
            total = total + a[i] * j
    return total


def halved_until_small(a):
    turns = 0
    while a.max() > 1:
        a = a / 2
        turns += 1
        if turns == 3:
            break
    else:
        a = -a
    return a, turns


def left_early(a):
    total, seen = 0, 0
    for i, row in enumerate(a):
        total = total + row
        if i == 0:
            continue
        if row[0] > 5:
            return total * 2, seen
        seen += 1
    return total, seen


def used_only_inside(a):
    scale, count = 1, 0
    for row in a[1:]:
        scale = scale * row
        count += scale.sum()
    return count


def summed_in_parallel(a):
    total = 0
    for i in mj.prange(len(a)):
        total += a[i]
    return total


@pytest.mark.parametrize("rows", [1, 2, 5, 3000])
@pytest.mark.parametrize(
    "function",
    [
        sum_of_rows,
        nested_sums,
        halved_until_small,
        left_early,
        used_only_inside,
        summed_in_parallel,
    ],
)
def test_a_first_turn_may_change_a_type(function, rows):
    a = np.arange(3 * rows).reshape(rows, 3) % 11 - 1
    a[0, 0] = 2
    agrees(function, a)


def test_a_loop_that_must_change_a_type_and_never_runs():
    with pytest.raises(
        TypeError, match="at least once, since it gives `total` a new type"
    ) as error:
        mj.jit(sum_of_rows)(np.ones((0, 3)))
    assert "for row in a" in error.value.source_line
    slope = mj.grad(lambda a: (sum_of_rows(a) ** 2).sum())(np.ones((2, 3)))
    assert slope.tolist() == [[4] * 3] * 2
