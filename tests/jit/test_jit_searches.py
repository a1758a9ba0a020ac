"""argmax and argmin on vectors and on threads give NumPy's index: the first, or the first NaN."""

import numpy as np
import pytest
from helpers import agrees, compile_for, vector_targets

import mlirjit as mj

DTYPES = ["?", "i1", "u1", "i2", "u4", "i8", "u8", "f2", "f4", "f8"]
# Around a vector, an unrolled step, a block of byte-sized steps, and a thread's chunk.
LENGTHS = [2, 7, 31, 64, 257, 1000, 33_000, 700_001]


def extremes(x):
    return x.argmax(), x.argmin()


def along_each(x):
    return x.argmax(axis=0), x.argmin(axis=1), np.argmax(x[:, ::-2], axis=1), x.argmin()


def with_ties(rng, shape, dtype):
    """Middling numbers, and a few copies of each end of the dtype's range."""
    if dtype == "?":
        return (rng.random(shape) < 3 / np.prod(shape)) ^ (rng.random() < 0.5)
    x = rng.integers(1, 100, shape).astype(dtype)
    ends = (-np.inf, np.inf) if x.dtype.kind == "f" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    for end in ends:
        x.flat[rng.integers(0, x.size, rng.integers(0, 4))] = end
    return x


@pytest.mark.parametrize("dtype", DTYPES)
def test_the_first_of_several_extremes(dtype):
    rng, jitted = np.random.default_rng(0), mj.jit(extremes)
    for length in LENGTHS * 3:
        agrees(jitted, with_ties(rng, length, dtype))
        agrees(jitted, np.zeros(length, dtype))
        agrees(jitted, np.sort(with_ties(rng, length, dtype)))


@pytest.mark.parametrize("target", vector_targets())
@pytest.mark.parametrize("dtype", ["u1", "i8", "f4"])
def test_each_width_of_vector(target, dtype):
    rng = np.random.default_rng(1)
    compiled = compile_for(target, mj.jit(extremes).specialize(np.ones(9, dtype))).extremes
    for length in LENGTHS:
        x = with_ties(rng, length, dtype)
        assert compiled(x) == extremes(x)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_the_first_nan_wins(dtype):
    rng, jitted = np.random.default_rng(2), mj.jit(extremes)
    for length in LENGTHS * 3:
        x = with_ties(rng, length, dtype)
        x[rng.integers(0, length, 3)] = np.nan
        agrees(jitted, x)
        agrees(jitted, np.where(rng.random(length) < 0.5, 0.0, -0.0).astype(dtype))


@pytest.mark.parametrize("dtype", ["u1", "f4", "f8"])
def test_along_each_axis(dtype):
    rng, jitted = np.random.default_rng(3), mj.jit(along_each)
    for shape in [(5, 40_000), (300, 70), (2000, 9), (500, 3)]:
        x = with_ties(rng, shape, dtype)
        if x.dtype.kind == "f":
            x.flat[rng.integers(0, x.size, 20)] = np.nan
        agrees(jitted, x)


def test_terms_that_are_computed():
    def nearest(x, to):
        return np.abs(x - to).argmin(), (x > to).argmax(), (x[::3] * np.arange(1000)).argmax()

    agrees(nearest, np.random.default_rng(4).random(3000), 0.999)


def test_the_report_names_it():
    assert "along its search" in mj.report(mj.jit(extremes).specialize(np.ones(9)))
