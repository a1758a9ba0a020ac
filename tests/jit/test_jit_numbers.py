"""Numbers at the edges of their types: where paths meet, where they wrap, and near 2**63."""

import cmath
import itertools
import math
import operator
import warnings

import numpy as np
import pytest
from helpers import agrees, assert_same, random

import mlirjit as mj

TOP = 2**63 - 1
NARROW_INTEGERS = [np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32]


def in_a_for(x, start):
    for v in x:
        start += v
    return start


def in_a_while(x, start):
    i = 0
    while i < len(x):
        start, i = start + x[i], i + 1
    return start


def in_a_prange(x, start):
    for i in mj.prange(len(x)):
        start += x[i]
    return start


def in_a_tuple(x, start):
    for v in (x[0], x[1], x[2]):
        start += v
    return start + sum(x[3:])


def beside_an_array(x, start):
    rows = 0
    for v in x:
        rows = rows + np.ones(1)
        start += v
    return start


def by_recursion(x, start):
    if len(x) < 2:
        return start + x[0] if len(x) else start
    return by_recursion(x[: len(x) // 2], start) + by_recursion(x[len(x) // 2 :], start)


def by_builtin(x, start):
    return sum(x, start)


@pytest.mark.parametrize(
    "total",
    [in_a_for, in_a_while, in_a_prange, in_a_tuple, beside_an_array, by_recursion, by_builtin],
)
def test_a_total_that_starts_as_a_python_number_has_64_bits(total):
    jitted, count = mj.jit(total), 100_000
    assert_same(jitted(np.full(count, 200, np.uint8), 0), np.int64(200 * count))
    assert_same(jitted(np.full(count, 2**31 - 1, np.int32), 0), np.int64((2**31 - 1) * count))
    tenth = np.float32(0.1)
    assert_same(jitted(np.full(count, tenth), 0), np.float64(tenth) * count, 1e-10)
    assert_same(jitted(np.full(count, tenth * 1j), 0.0), np.float64(tenth) * count * 1j, 1e-10)
    with pytest.raises(OverflowError):
        jitted(np.full(count, 2**47), 0)


def test_a_numpy_start_keeps_its_type():
    def total(x, is_scaled):
        step = x[0] if is_scaled else 0.5
        first, second, cells = np.float32(0), np.float32(0), np.zeros(1, np.float32)
        for v in x:
            first += step * v
            second = second + step * v
            cells[0] += step
        return first, second, cells

    for is_scaled in (False, True):
        agrees(total, random(50, np.float32), is_scaled)


def test_a_widened_number_is_narrow_towards_arrays():
    def scaled(x):
        top = 0
        for v in x:
            top = max(top, v)
        x *= top
        return x + top, x / np.abs(top + 1), np.where(x > top, x, top), np.clip(x, 0, top)

    for dtype in (np.float16, np.float32, np.uint8, np.int32):
        agrees(scaled, np.arange(5).astype(dtype))
    bytes_ = np.full(3, 200, np.uint8)
    assert mj.jit(lambda x: x < sum(x))(bytes_).all()
    assert_same(mj.jit(lambda x: x / sum(x))(bytes_), bytes_ / 600)
    with pytest.raises(OverflowError, match="600 out of bounds for uint8"):
        mj.jit(lambda x: x + sum(x))(bytes_)


@pytest.mark.parametrize(
    "pick",
    [
        lambda x, c: x[0] if c else 0.1,
        lambda x, c: (c and x[0]) or 0.1,
        lambda x, c: min(x[0], 0.1),
        lambda x, c: max(-x[0], 0.1),
        lambda x, c: (x[0], 0.1)[1 - c],
    ],
)
def test_a_python_float_keeps_its_digits(pick):
    assert float(mj.jit(pick)(np.ones(1, np.float32), 0)) == 0.1


@pytest.mark.parametrize("dtype", [np.uint8, np.int32, np.int64, np.uint64])
def test_a_python_int_keeps_its_checks(dtype):
    x = np.ones(1, dtype)
    for function, n, error in [
        (lambda x, n: (x[0] if n < 0 else n) * n, 2**40, OverflowError),
        (lambda x, n: (x[0] if n < 0 else n) << n, 62, OverflowError),
        (lambda x, n: 1 // (x[0] if n else n), 0, ZeroDivisionError),
        (lambda x, n: 1.5 / (x[0] if n else n), 0, ZeroDivisionError),
    ]:
        with pytest.raises(error):
            mj.jit(function)(x, n)


def test_a_hash_of_bytes_is_that_of_python_ints():
    def digest(data):
        state = 2166136261
        for byte in data:
            state = ((state ^ byte) * 0x9E3779B97F4A7C15) & 0xFFFFFFFF
        return state

    data = np.arange(200, dtype=np.uint8)
    assert mj.jit(digest)(data) == digest(data.tolist())


@pytest.mark.parametrize(
    "meet",
    [
        lambda n, c: n if c else 0.5,
        lambda n, c: n if c else np.float32(1),
        lambda n, c: n if c else 1j,
        lambda n, c: max(n, 0.5) if c else min(n, 0.5),
    ],
)
@pytest.mark.parametrize("kind", [int, np.int64, np.uint64])
def test_an_integer_is_not_rounded_where_it_meets_a_float(meet, kind):
    jitted = mj.jit(meet)
    for n in (2**53, 2**62):
        assert jitted(kind(n), True) == n
    for n in (2**53 + 1, TOP):
        assert jitted(kind(n), False) == meet(n, False)
        with pytest.raises(OverflowError, match="cannot hold it exactly"):
            jitted(kind(n), True)


def test_ints_and_floats_compare_exactly():
    def relations(a, b):
        return a < b, a <= b, a == b, a != b, b < a, b <= a

    def with_constants(b):
        return relations(2**53 + 1, b), relations(10**30, b), relations(-(10**400), b)

    jitted, formula = mj.jit(relations), mj.formula("a < b, a <= b, a == b, a != b, b < a, b <= a")
    for b in (
        0.5,
        2.0**53,
        2.0**53 + 2,
        -(2.0**53),
        2.0**63,
        -(2.0**63),
        1e30,
        -math.inf,
        math.nan,
    ):
        agrees(with_constants, b)
        for a in (0, 2**53, 2**53 + 1, -(2**53) - 1, TOP, -TOP, -TOP - 1):
            assert jitted(a, b) == formula(a=a, b=b) == relations(a, b)
            agrees(jitted, np.int64(a), b)
    agrees(lambda a, z: (a == z, z != a), 2**53 + 1, complex(2**53))


def warned(function, *arguments):
    with warnings.catch_warnings(record=True, action="always") as caught:
        result = function(*arguments)
    return result, [str(w.message) for w in caught if "overflow" in str(w.message)]


@pytest.mark.parametrize("dtype", NARROW_INTEGERS)
def test_narrow_scalars_wrap_and_warn_as_numpys(dtype):
    def compute(a, b, which):
        if which < 3:
            return a + b if which == 0 else a - b if which == 1 else a * b
        return -a if which == 3 else abs(a) if which == 4 else a // b

    jitted, limits = mj.jit(compute), np.iinfo(dtype)
    edges = np.array([limits.min, limits.max, limits.max // 2 + 1, 0, 1, -1]).astype(dtype)
    for arguments in itertools.product(edges, edges, range(6)):
        assert warned(jitted, *arguments) == warned(compute, *arguments), arguments


@pytest.mark.parametrize("total", [in_a_for, in_a_prange])
def test_a_wrap_warns_once_a_call(total):
    x, jitted = np.full(100_001, 200, np.uint8), mj.jit(total)
    for _ in range(2):
        result, messages = warned(jitted, x, np.uint8(0))
        assert (result, messages) == (x.sum(dtype=np.uint8), ["overflow encountered in scalar add"])
    assert not warned(mj.jit(total, checks=False), x, np.uint8(0))[1]
    assert not warned(mj.jit(lambda x: (x + x, np.add(x[0], x[1]))), x)[1]


@pytest.mark.parametrize("bits", range(52, 63))
def test_a_counter_that_starts_high_is_not_taken_for_a_small_one(bits):
    limit = 2**bits

    def count(start, n):
        up, down = start % limit, -(start % limit)
        for _ in range(n):
            up, down = up + 1000, down - 1000
        return min(up, limit), max(down, -limit), up > limit

    agrees(count, -1, 10)


def test_ranges_near_the_ends_of_int64():
    def walk(start, stop, step):
        count = last = 0
        for i in range(start, stop, step):
            count, last = count + 1, i
        return count, last, len(range(start, stop, step))

    def by_constants(start, stop):
        count = 0
        for _ in range(start, stop, 1000):
            count += 1
        for _ in mj.prange(start, stop, 7):
            count += 1
        for _ in range(-start, -stop, -1000):
            count += 1
        for _ in range(0, stop, 2**62):
            count += 1
        return count

    def last_of(n):
        for i in reversed(range(n)):
            return min(i, 2**60), i > 2**61

    jitted = mj.jit(walk)
    ends = (-TOP - 1, -TOP, -5, 0, TOP - 1, TOP)
    for bounds in itertools.product(ends, ends, (2**62, TOP, -(2**62), -TOP - 1)):
        agrees(jitted, *bounds)
    agrees(by_constants, TOP - 1500, TOP)
    agrees(last_of, TOP)
    with pytest.raises(OverflowError):
        mj.jit(lambda x, n: tuple(enumerate((x, x), n)))(1.0, TOP)


def test_a_large_uint64_is_not_negative():
    x, large = np.arange(5.0), np.uint64(2**64 - 1)
    for function in (lambda x, n: x[n], lambda x, n: len(range(n)), lambda x, n: np.ones(n)):
        with pytest.raises(OverflowError):
            mj.jit(function)(x, large)
    agrees(lambda x, n: (x[:n], x[n:], x[::n]), x, large)
    agrees(lambda x, n: x[::n], x, -TOP - 1)


@pytest.mark.parametrize(
    "function",
    [
        lambda n: np.zeros((n, n), np.int8).sum(),
        lambda n: np.empty((n, 2, n)).size,
        lambda n: np.eye(n).size,
        lambda n: (np.ones((n, 1), int) * np.ones(n, int)).sum(),
        lambda n: np.repeat(np.ones(n), n).size,
        lambda n: np.mgrid[0:n, 0:n].size,
    ],
)
def test_a_shape_whose_size_overflows_raises(function):
    with pytest.raises(ValueError, match="too big"):
        mj.jit(function)(2**32)


def test_take_reads_bools_as_indices():
    agrees(
        lambda x: (np.take(x, x > 0), x.take([True, False]), np.take(x, x[0] > 0)),
        np.array([3.0, -1.0]),
    )


def test_the_rows_of_a_grid_are_views_of_it():
    def shift(grid):
        rows, _ = grid
        rows += 7

    def f(n):
        held = (np.mgrid[0:n, 0:n],)
        _, columns = held[0]
        columns *= 2
        shift(held[0])
        return held[0]

    agrees(f, 3)


def test_an_iterator_is_not_gone_through_twice():
    def twice(items):
        return tuple(items), tuple(items)

    def in_a_loop(n):
        pairs = enumerate((1, 2))
        for _ in range(n):
            for i, _ in pairs:
                print(i)

    def once(n):
        pairs = zip((1, 2), reversed((3, n)), strict=True)
        for a, b in pairs:
            n += a * b
        return n

    agrees(once, 5)
    for function in (in_a_loop, lambda n: twice(reversed((n, 2))), lambda n: twice(zip(range(2)))):
        with pytest.raises(mj.CompileError, match="only once"):
            mj.jit(function)(2)


def clear(x, depth):
    if depth:
        clear(x, depth - 1)
    else:
        x[0] = 0


def test_a_diagonal_is_read_only():
    def write(a, how):
        d = np.diag(a)
        if how == 0:
            d[1:][0] = 5
        elif how == 1:
            d += 1
        elif how == 2:
            np.negative(d, out=d)
        elif how == 3:
            d[d > 0] = 5
        elif how == 4:
            clear(d, 2)
        else:
            a[0, 0], copy = 9, d.ravel()
            copy[1] = 5
            return d[0] + copy.sum()
        return 0.0

    jitted = mj.jit(write)
    for how in range(6):
        assert isinstance(agrees(jitted, np.eye(3), how), ValueError) == (how < 5)
    a = np.eye(3)
    mj.jit(lambda a: np.diag(a))(a)[0] = 5
    assert a[0, 0] == 1


def test_the_imaginary_part_of_a_real_array_is_read_only():
    def write(x):
        x.imag[0] = 1

    assert isinstance(agrees(write, np.ones(2)), ValueError)
    agrees(lambda x: (x.imag, x + x.imag, x.imag.sum(0), x.imag.reshape(-1)), np.ones((2, 3)))


def test_pythons_floats_raise_where_they_overflow():
    power = mj.jit(lambda a, b: a**b)
    for arguments in [(1e200, 2), (10.0, 400.0), (1e-200, -2), (math.inf, 2), (2.0, math.inf)]:
        agrees(power, *arguments)
    agrees(lambda a: a**2, 1e200)
    agrees(power, 1e200 + 0j, 2)
    agrees(power, 0j, 1j)
    with pytest.raises(OverflowError):
        mj.jit(lambda z: abs(z))(1.5e308 + 1.5e308j)
    apply = mj.jit(lambda f, z: f(z))
    for function in (cmath.exp, cmath.sin, cmath.cos):
        for z in (1000 + 1j, 1 + 1000j, complex(math.inf, 1), complex(1, math.inf)):
            assert isinstance(raised(apply, function, z), type(raised(function, z)))


def raised(function, *arguments, **keywords):
    try:
        return function(*arguments, **keywords)
    except (ArithmeticError, ValueError) as error:
        return error


@pytest.mark.parametrize(
    ("text", "function"),
    [
        ("a + b", operator.add),
        ("a - b", operator.sub),
        ("a * b", operator.mul),
        ("a // b", operator.floordiv),
        ("a % b", operator.mod),
        ("a ** -1 + 0 * b", lambda a, b: 1 / float(a)),
        ("-a + 0 * b", lambda a, b: -a),
        ("a ** (b % 70)", lambda a, b: a ** (b % 70)),
    ],
)
def test_a_formulas_ints_raise_just_where_they_leave_64_bits(text, function):
    formula = mj.formula(text)
    edges = (0, 1, -1, 2, -2, 63, 3037000499, 3037000500, 2**62, TOP - 1, TOP, -TOP, -TOP - 1)
    for a, b in itertools.product(edges, edges):
        expected, got = raised(function, a, b), raised(formula, a=a, b=b)
        if isinstance(expected, Exception):
            assert isinstance(got, ZeroDivisionError)
        elif -TOP - 1 <= expected <= TOP:
            assert got == expected
        else:
            assert isinstance(got, OverflowError)


def test_slopes_where_the_ops_of_a_function_have_corners():
    for divisor in (1.0, -1.0):
        slopes = mj.grad(lambda x, d: (x % d).sum())(np.array([0.0, -0.0, 0.5, -2.0]), divisor)
        assert slopes.tolist() == [1, 1, 1, 1]
    signs = mj.jit(lambda a, b: np.copysign(1, a % b))(np.array([[-2.0], [2]]), np.array([1.0, -1]))
    assert signs.tolist() == [[1, -1], [1, -1]]
    assert mj.grad(lambda x: (x**1.5).sum())(np.array([0.0, 4.0])).tolist() == [0, 3]
    origin = np.zeros(2)
    assert mj.grad(lambda p: np.hypot(p[0], p[1]))(origin).tolist() == [0, 0]
    assert mj.grad(lambda p: np.hypot(p[0], p[1]) ** 2)(origin).tolist() == [0, 0]
    assert mj.hessian(lambda p: np.hypot(p[0], p[1]) ** 2)(origin).tolist() == [[2, 0], [0, 2]]
