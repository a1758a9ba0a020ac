"""Formulas in jitted code, and under derivatives."""

import pickle

import numpy as np
import pytest
from helpers import agrees, random

import mlirjit as mj

GAUSS = mj.formula("exp(-(x - mean)^2 / width)")
BOTH = mj.formula("d = a - b; d * d, a + b")


@pytest.mark.parametrize("x", [random(5), random((3, 4), np.float32), random(4, np.int16), 0.5])
def test_a_call(x):
    agrees(lambda x: GAUSS(x=x * 2, mean=1, width=3.0) + 1, x, rtol=1e-6)


def test_as_an_argument_in_a_loop_and_in_a_pickle():
    def f(formula, x):
        total = 0.0
        for value in x:
            total += formula(x=value, mean=x, width=2).sum() + GAUSS(x=value, mean=0, width=1)
        return total

    x = random(5)
    assert mj.jit(f)(GAUSS, x) == pytest.approx(f(GAUSS, x))
    assert pickle.loads(pickle.dumps(mj.jit(f)))(GAUSS, x) == pytest.approx(f(GAUSS, x))


def test_outputs_may_overlap_the_variables():
    def f(x, y):
        later = x + 1
        BOTH(a=x[:-1], b=x[1:], out=(x[1:], y[1:]))
        return later, GAUSS(x=y, mean=0, width=1, out=y)

    agrees(f, random(6), random(6, seed=1), rtol=1e-12)


def test_partials():
    agrees(lambda x: GAUSS.partials("x", "width")(x=x, mean=0, width=2), random(5), rtol=1e-12)


def test_derivatives():
    x, width = 0.7, 2.0
    value = np.exp(-(x**2) / width)
    assert mj.grad(GAUSS)(x, 0.0, width) == pytest.approx(-2 * x / width * value)
    by_width = pickle.loads(pickle.dumps(mj.grad(GAUSS, 2)))
    assert by_width(width=width, x=x, mean=0) == pytest.approx(x**2 / width**2 * value)
    inside = mj.jit(lambda x: mj.grad(GAUSS)(x, 0.0, width))
    assert inside(x) == pytest.approx(-2 * x / width * value)
    mj.check_grad(lambda x, mean: GAUSS(x=x, mean=mean, width=2).sum(), random((2, 3)), random(3))
    mj.check_grad(lambda x: (BOTH(a=x, b=x[0])[0] * BOTH(a=x, b=1)[1]).sum(), random(3))


def test_errors_name_the_formula_and_the_call():
    with pytest.raises(mj.CompileError, match="no value is given for `width`") as caught:
        mj.jit(lambda x: GAUSS(x=x, mean=0))(1.0)
    assert caught.value.file == __file__
    ratio = mj.formula("1 + a // b")
    with pytest.raises(ZeroDivisionError, match=r"(?s)<formula>:1:7.*called from here.*ratio\("):
        mj.jit(lambda a: ratio(a=a, b=a))(0)
