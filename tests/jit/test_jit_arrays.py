"""Jitted array code, against the same function on NumPy."""

import warnings

import numpy as np
import pytest
import scipy.special
from helpers import agrees, assert_same, ir_of, random, read_only, resident_megabytes

import mlirjit as mj


def cases(*functions):
    return pytest.mark.parametrize(
        "function", functions, ids=lambda f: f"line{f.__code__.co_firstlineno}"
    )


def layouts(shape, dtype=np.float64):
    """Contiguous in either order, and a view that is neither."""
    wide = random([2 * n for n in shape], dtype)
    return [
        random(shape, dtype),
        np.asfortranarray(random(shape, dtype)),
        wide[(slice(None, None, -2),) * len(shape)],
    ]


@cases(
    lambda x: (x.shape, x.size, x.ndim, x.dtype == np.float64, x.T, x.real, x.imag, len(x)),
    lambda x: (
        x[1],
        x[-1, 2],
        x[:, 1],
        x[1:, ::-2],
        x[..., None, 1],
        x[np.newaxis],
        x[5:9],
        x[-99:99, 3:1],
    ),
    lambda x: (
        x + x[0],
        x[:, :1] * x[:1],
        np.add.outer(x[0], x[:, 1]),
        2 - x / 3,
        -x % 2,
        x // 0.3,
    ),
    lambda x: (
        x[x > 0],
        x[x[:, 0] > 0],
        x[:, x[0] < 0],
        x[x > 0].sum(),
        x[x < 0].max(),
        x[x > 9].mean(),
    ),
    lambda x: (
        x[[2, 0]],
        x[[0, -1], [1, 2]],
        x[:, [3, 3]],
        x[np.array([[0], [2]]), [1, 2]],
        x[1, [0, 2]],
    ),
    lambda x: (
        x @ x.T,
        x.T @ x[:, 0],
        x[:, 0] @ x,
        np.dot(x[0], x[1]),
        x.dot(2),
        np.outer(x[0], x),
        np.vdot(x, x),
    ),
    lambda x: (
        x.sum(),
        x.sum(0),
        np.prod(x, axis=-1, keepdims=True),
        x.mean(axis=(0, 1)),
        x.std(1),
        np.var(x, ddof=1),
    ),
    lambda x: (
        x.min(),
        x.max(axis=0),
        x.argmin(),
        np.argmax(x, 1, keepdims=True),
        (x > 1).any(0),
        np.all(x),
    ),
    lambda x: (
        x.cumsum(),
        np.cumsum(x, 0),
        x.cumprod(1),
        np.count_nonzero(x > 0),
        np.trace(x),
        np.linalg.norm(x, axis=1),
    ),
    lambda x: (
        np.where(x > 0, x, 0),
        np.where(x > 0),
        x.clip(-0.5, 1),
        np.clip(x, None, x[0]),
        np.round(x, 1),
    ),
    lambda x: (
        x.reshape(2, -1),
        np.reshape(x, (2, 3, 2)),
        x.ravel(),
        x.flatten(),
        x.transpose(1, 0),
        np.flip(x),
        np.flip(x, 1),
    ),
    lambda x: (
        np.concatenate((x, x[:1] > 0)),
        np.hstack([x, x]),
        np.hstack((x[0], 1)),
        np.vstack((x, x[0])),
        np.stack((x, x), -1),
    ),
    lambda x: (
        np.repeat(x, 2),
        x.repeat(3, axis=0),
        np.repeat(x, [1, 0, 2], 0),
        np.roll(x, -5),
        np.diff(x, 2),
        np.diag(x[0]),
    ),
    lambda x: (
        np.triu(x),
        np.tril(x, -1),
        x.astype(np.int16),
        x.copy(),
        np.array(x, np.float32),
        x.take([5, 1]),
    ),
    lambda x: (
        np.zeros_like(x),
        np.ones_like(x, int),
        np.full_like(x, 2),
        np.empty_like(x).shape,
        np.ndarray(x.shape).dtype,
    ),
    lambda x: (
        scipy.special.erf(x),
        np.logaddexp(x, 1),
        abs(x) ** -1.5,
        np.maximum.reduce(x),
        np.maximum.accumulate(x, 1),
    ),
)
def test_matrices_in_any_layout(function):
    jitted = mj.jit(function)
    for x in layouts((3, 4)):
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            assert_same(jitted(x), function(x))


@cases(
    lambda x: (
        x.sum(),
        x.prod(0),
        x.mean(1),
        x.std(),
        x.cumsum(1),
        x.any(),
        x @ x.T,
        x * x,
        x[0, 0],
        x == 1,
    ),
    lambda x: (
        x + 1,
        x * 2.5,
        x + x[0, 0],
        x / 2,
        x * 1j,
        x + np.float32(1),
        x**2,
        abs(x),
        x.astype(bool),
        np.sqrt(x),
    ),
)
@pytest.mark.parametrize("dtype", ["?", "i1", "u1", "i4", "u8", "f2", "f4", "c8", "c16"])
def test_dtypes(function, dtype):
    agrees(function, abs(random((3, 5), np.int64) // 2).astype(dtype))


@cases(
    lambda n: (
        np.zeros((n, 2), np.uint8),
        np.ones([n], bool),
        np.full((2, n), 7),
        np.full((n, 2), [1.5, 2]),
    ),
    lambda n: (
        np.arange(n),
        np.arange(n, -2, -2, dtype=np.int8),
        np.arange(0.5, n, 0.3),
        np.eye(n),
        np.eye(n, 3, 1, int),
    ),
    lambda n: (
        np.linspace(0, 1, n),
        np.linspace(-1, n, n, endpoint=False, dtype=np.float32),
        np.linspace(0, 1j, n),
    ),
    lambda n: (
        np.mgrid[0:n, 1:3],
        np.mgrid[0:1:5j, 0:n:0.5],
        np.mgrid[:n],
        np.ogrid[0:n, 0:2],
        np.meshgrid(np.arange(n), [1.0, 2]),
    ),
    lambda n: (
        np.array([[1, n], [2.5, 3]]),
        np.array((n, True)),
        np.array(n),
        np.array([np.ones(2), (n, n)]),
    ),
)
def test_new_arrays(function):
    jitted = mj.jit(function)
    for n in (0, 1, 4):
        agrees(jitted, n)


def test_three_dimensions():
    def f(x, i):
        rows, columns = np.mgrid[0:2, 0:3]
        return (
            x[i, :, i],
            x[:, i, i],
            x[0, :, i],
            x[i, ..., i],
            x[rows, columns],
            x @ x[0].T,
            x.dot(x.swapaxes(1, 2)),
            x.max(axis=(0, 2), keepdims=True),
            x.transpose(2, 0, 1)[1:].sum(1),
            x[x[:, :, 0] > 0],
        )

    agrees(f, random((2, 3, 4)), np.array([1, 0, -1], np.int8))


def test_stores():
    def f(x, i):
        x[0] = 1.5
        x[:, -1] = x[:, 0] * 2
        x[1:, ::2] = [7, 8]
        x[x < 0] = 0
        x[x > 7] *= -1
        x[x > 1] = x[x > 1] ** 2
        x[x[:, 0] > 2] += x[0]
        x[i, i] += 1
        x[:, i] = x[:, :3]
        x[x == 0] = np.arange((x == 0).sum())
        x[2][1] -= 4
        np.multiply(x[0], 3, out=x[1])
        np.add(x, x, x).T[0].fill(9)

    agrees(f, random((3, 4)), np.array([1, 1, 2]))
    agrees(f, random((30, 4), np.int32), np.array([1, 3, 2]))


@cases(
    lambda y, k: np.add(y[:k], 0.5 * np.flip(y[:k]), out=y[:k]),
    lambda y, k: np.add(y[1:], y[:-1], out=y[1:]),
    lambda y, k: np.subtract(y[:-1], y[1:], out=y[:-1]),
    lambda y, k: np.divide(y, y[k - 1 : k], out=y),
    lambda y, k: np.multiply(y[k:], y[: len(y) - k], out=y[k:]),
    lambda y, k: np.add(y[::-2][:k], y[::2][:k], out=y[:k]),
    lambda y, k: np.add(y.reshape(-1, 10)[:10].T, 1, out=y.reshape(-1, 10)[:10]),
    lambda y, k: np.add(y[np.arange(len(y))[::-1]], 1, out=y),
)
def test_both_sides_overlap(function):
    jitted = mj.jit(function)
    for size, k in [(100, 1), (100, 7), (100, 50), (200_000, 99_999)]:
        agrees(jitted, random(size), k)


def test_arguments_that_overlap():
    def f(out, x):
        out[:] = x + 1
        for i in range(len(x)):
            out[i] += x[i]

    jitted = mj.jit(f)
    for parts in [
        (slice(0, 40), slice(50, 90)),
        (slice(1, 41), slice(0, 40)),
        (slice(40), slice(40)),
    ]:
        got, expected = random(90), random(90)
        jitted(*(got[part] for part in parts))
        f(*(expected[part] for part in parts))
        np.testing.assert_array_equal(got, expected)


def test_an_expression_keeps_the_values_that_it_was_made_of():
    def f(x, n):
        doubled, copy, turned = x * 2, x.copy(), (x + 1)[:, None]
        x[0] = 100
        total = x + 0
        for _ in range(n):
            total += doubled
            x += 1
        alias = doubled
        alias[1] = -1
        return doubled + copy, turned, total

    agrees(f, random(4), 3)


def test_views_share_memory():
    def f(x, z):
        made = x + 1
        made.T[0], made.reshape(-1)[3] = 5, 6
        x[:, :2].reshape(-1)[:] = 7
        x[:, ::2].reshape(-1)[1] = 8
        x.T.reshape(2, 2, 3)[1] = 9
        x.T.ravel()[0] = 10
        part = z.imag
        z.real[0], z[1] = 2, 3j
        part *= 2
        z.real += part
        return made, part

    agrees(f, random((3, 4)), random(3) + 1j)
    x = random((3, 4))
    whole, row = mj.jit(lambda x: (x, x[1, ::-1]))(x)
    assert whole is x
    assert np.shares_memory(row, x)


def test_sizes_of_one_broadcast_when_the_program_runs():
    @mj.jit
    def f(x, y, n, m):
        x[:n] += y[:m] * np.arange(m)
        return (x[:n] * y[:m]).sum(), np.ones((n, m)) + y[: n * m].reshape(m, n)

    for n, m in [(3, 3), (3, 1), (1, 1), (0, 1), (1, 3), (2, 3)]:
        agrees(f, random(9), random(9, seed=1), n, m)
    general = mj.jit(lambda x, y: x - y).specialize(random((2, 2)), random((2, 2)))
    np.testing.assert_array_equal(
        general(np.ones((1, 3)), np.eye(3)[:, :1].copy()), np.ones((1, 3)) - np.eye(3)[:, :1]
    )


@cases(
    lambda x: x[3],
    lambda x: x[:, -5],
    lambda x: x[[0, 3]],
    lambda x: x[x[0] > 0],
    lambda x: x[[0, 1], [0, 1, 2]],
    lambda x: x + x.T,
    lambda x: x @ x,
    lambda x: x.reshape(5, -1),
    lambda x: x[::0],
    lambda x: x[:0].max(),
    lambda x: x[:0].argmin(),
    lambda x: np.zeros(-len(x)),
    lambda x: np.hstack((x, x.T)),
    lambda x: 1 if x else 0,
    lambda x: np.add(x, 1, out=x[:2]),
    lambda x: x.astype(np.uint8) + 100 * len(x),
    lambda x: np.arange(3) ** -len(x),
    lambda x: np.zeros((2**40, len(x) << 15)),
)
def test_numpys_errors(function):
    assert isinstance(
        agrees(function, random((3, 4))), IndexError | ValueError | OverflowError | MemoryError
    )


def test_a_store_converts_as_numpy_does():
    @mj.jit
    def store(x, value):
        x[0] = value
        x[1:] = value

    for dtype in (np.int8, np.uint8, np.int64, bool, np.float32):
        for value in (-1.5, 300, np.nan, np.int64(300), np.float32(2.7), True):
            agrees(store, np.zeros(3, dtype), value)


def test_nans_win_extremes():
    x = np.array([[1, np.nan, 3, np.nan], [-np.inf, -np.inf, -np.inf, -np.inf]])
    agrees(
        lambda x: (
            x.max(1),
            x.min(0),
            x.argmax(1),
            x.argmin(),
            np.maximum(x, 0),
            min(x[0, 1], 0.0),
        ),
        x,
    )


def test_a_read_only_array_is_refused_only_if_written():
    x = read_only(random(4))
    np.testing.assert_array_equal(mj.jit(lambda x: x[1:] * 2)(x), x[1:] * 2)
    with pytest.raises(ValueError, match="writable"):
        mj.jit(lambda x: x[1:].fill(0))(x)


def test_temporaries_in_loops_are_freed():
    @mj.jit
    def f(x, n):
        for i in range(n):
            x = (x + 1)[::-1].copy() if i % 2 else np.concatenate((x[1:], x[:1]))
            if x[0] > n:
                break
        return x

    f(np.zeros(50_000), 2)
    before = resident_megabytes()
    assert f(np.zeros(50_000), 2000)[0] == 1000
    assert resident_megabytes() < before + 50


def test_an_expression_is_one_op():
    jitted = mj.jit(lambda x, y: np.sqrt(np.where(x > y, x, y[0]) ** 2 + 1).sum(axis=0))
    function = jitted.specialize(random((3, 3)), random((3, 3)))
    text = function._library.source.content.decode()
    assert text.count("memref.alloc") == 1


def test_masks_that_are_written_alike_stay_apart():
    def before_and_after(x):
        a = x > 2
        x -= 1
        b = x > 2
        return x[a], x[b]

    def two_blanks(x):
        a, b = np.zeros(len(x), np.bool_), np.zeros(len(x), np.bool_)
        a[0] = b[1] = b[2] = True
        return x[a], x[b]

    def shrinking(x):
        total = len(x[x > 2])
        for _ in range(3):
            total += x[x > 2].sum() + len(x[x > 2])
            x -= 1
        return total

    for function in (before_and_after, two_blanks, shrinking):
        agrees(function, np.arange(6.0))


def test_where_of_a_ufunc_and_sum_of_rows():
    def safe_ratio(a, b):
        return np.divide(a, b, out=np.full_like(a, -1.0), where=b != 0), sum(a), sum(a > 1)

    agrees(safe_ratio, np.arange(6.0).reshape(2, 3), np.array([2.0, 0.0, 4.0]))


@pytest.mark.parametrize("dtype", ["?", "u1", "i2", "i4", "f2", "f4", "f8"])
def test_scipys_functions_have_the_dtypes_of_its_release(dtype):
    from scipy import special

    def tails(x):
        return special.erf(x), special.ndtr(x[1]), special.erfc(True)

    agrees(tails, np.arange(3).astype(dtype))


def test_a_named_mask_is_computed_once():
    def mark(z, level):
        inside = np.abs(z) < 0.8
        level[inside] = 3
        return inside

    arguments = random(300) + 1j * random(300, seed=1), np.zeros(300, int)
    agrees(mark, *arguments)
    entry, _ = mj.jit(mark)._find_entry(arguments)
    assert ir_of(entry.function, "input").count("complex.abs") == 1
