"""`mj.overload`, and the functions of our own that are written in Python."""

import numpy as np
import pytest
import scipy.stats
from helpers import agrees, random

import mlirjit as mj
from mlirjit._base import overloads


@pytest.fixture(autouse=True)
def _no_overloads_are_left():
    before = dict(overloads.OVERLOADS)
    yield
    overloads.OVERLOADS.clear()
    overloads.OVERLOADS.update(before)
    overloads.CHANGES["count"] += 1


def test_a_function_of_another_library():
    def f(x):
        return (scipy.stats.zscore(x, ddof=1) ** 3).sum()

    with pytest.raises(mj.CompileError, match=r"zscore\(\) cannot be compiled"):
        mj.jit(f)(random(5))

    @mj.overload(scipy.stats.zscore)
    def zscore(x, ddof=0):
        return (x - x.mean()) / x.std(ddof=ddof)

    agrees(f, random(50), rtol=1e-12)
    mj.check_grad(f, random(5))
    assert zscore(np.array([1.0, 3.0])).tolist() == [-1, 1]


def test_a_body_chooses_by_rank_and_dtype():
    def opaque(x):
        return {"result": np.atleast_2d(x // 2 if x.dtype.kind in "iu" else x / 2)}["result"]

    @mj.overload(opaque)
    def body(x):
        if x.ndim == 1:
            x = x[None, :]
        if x.dtype.kind in "iu":
            return x // 2
        return x / 2 if np.issubdtype(x.dtype, np.inexact) else None

    for shape in (3, (2, 3)):
        for dtype in (np.int16, np.float32):
            agrees(lambda x: opaque(x), random(shape, dtype))


def test_a_new_overload_reaches_code_that_is_compiled_already():
    f = mj.jit(lambda x: np.sum(x))
    assert f(np.ones(3)) == 3
    mj.overload(np.sum)(lambda x: np.sum(x) + 1)
    assert f(np.ones(3)) == 4
    mj.overload(np.sum)(mj.jit(lambda x: x[0]))
    assert f(np.ones(3)) == 1


def test_a_users_overload_does_not_change_our_own():
    mj.overload(np.eye)(lambda n, dtype=None: 0)
    agrees(lambda n: np.identity(n), 3)


def test_an_error_in_a_body_names_its_line_and_the_call():
    @mj.overload(np.ptp)
    def ptp(x):
        return {x}

    with pytest.raises(mj.CompileError, match=r"(?s)return \{x\}.*called from here.*np\.ptp"):
        mj.jit(lambda x: np.ptp(x))(random(3))


def test_what_cannot_be_overloaded():
    with pytest.raises(TypeError, match="expected a callable"):
        mj.overload("np.ptp")
    with pytest.raises(TypeError, match="must be a Python function"):
        mj.overload(np.ptp)(np.max)


@pytest.mark.parametrize(
    "function",
    [lambda x: np.cumsum(x, axis=2), lambda x: x.cumsum(color=1), lambda x: np.identity(x[0])],
)
def test_an_error_in_our_own_is_at_the_users_line(function):
    with pytest.raises(mj.CompileError) as caught:
        mj.jit(function)(random(3))
    assert caught.value.file == __file__ and "library" not in str(caught.value)


def test_our_own_write_only_what_numpy_does():
    def f(x, y):
        before = y * 2
        sums = np.cumsum(x)
        for _ in range(2):
            doubled = sums * 2
            sums = np.cumsum(doubled, out=sums if len(x) > 3 else y) + doubled
        np.cumprod(x, out=y)
        return before, sums, y + 1

    for size in (3, 5):
        agrees(f, random(size), random(size, seed=1), rtol=1e-12)
