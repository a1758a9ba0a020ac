"""A specialised Function has the jitted call's code, and takes other sizes and overlaps too."""

import numpy as np
import pytest
from helpers import assert_same, ir_of, random

import mlirjit as mj


def saved(function, *arguments):
    return mj.load(mj.build({"f": mj.jit(function).specialize(*arguments)})).f


def centred(points, weights):
    middle = (points * weights).sum(axis=0)
    return points - middle, points[1:, ::-1], points.shape[1], middle[None, :]


@pytest.mark.parametrize("order", "CF")
def test_it_takes_other_sizes(order):
    def arguments(rows, columns, weights):
        return np.asarray(random((rows, columns)), order=order), random((rows, weights))

    function = saved(centred, *arguments(20, 3, 1))
    for sizes in [(20, 3, 1), (500, 3, 1), (2, 3, 1), (1, 3, 1), (20, 5, 1), (20, 3, 3), (7, 1, 2)]:
        assert_same(function(*arguments(*sizes)), centred(*arguments(*sizes)))


def test_columns_that_are_not_adjacent():
    function = saved(centred, np.ones((20, 3), order="F"), np.ones((20, 1)))
    points, weights = np.asfortranarray(random((30, 3)))[:20], random((20, 1))
    assert_same(function(points, weights), centred(points, weights))


def test_a_short_axis_is_static_in_one_version():
    def brightness(frame):
        return frame[:, :, 0] + frame[:, :, 2]

    assert "?x?x3xf64" in ir_of(mj.jit(brightness).specialize(np.ones((20, 9, 3))), "simplified")


def test_arguments_that_overlap():
    def accumulate(out, x):
        for i in range(len(x)):
            out[i] += x[i]
        out[:] = out + x[::-1]

    function = saved(accumulate, np.ones(9), np.ones(9))
    for start in (0, 1, 30, 99, 100, 150):
        got, expected = random(300), random(300)
        function(got[start : start + 100], got[:100])
        accumulate(expected[start : start + 100], expected[:100])
        assert_same(got, expected)


def test_a_fault_is_the_same_in_each_version():
    def last(points):
        return points[0, 3]

    function = saved(last, np.ones((20, 3)))
    assert function(np.full((2, 4), 5.0)) == 5
    for shape in [(20, 3), (20, 2)]:
        with pytest.raises(IndexError):
            function(np.ones(shape))


def test_a_formula():
    function = mj.formula("x * w + 1").specialize(x=np.ones((20, 3)), w=np.ones((20, 1)))
    assert "?x3xf64" in ir_of(function, "simplified")
    for rows, columns in [(20, 3), (1, 3), (5, 7)]:
        x, w = random((rows, columns)), random((rows, 1))
        assert_same(function(x, w), x * w + 1)


def test_a_kernel():
    @mj.kernel
    def lengths(out, points):
        i = mj.global_id(0)
        if i < len(points):
            out[i] = np.abs(points[i]).sum()

    function = lengths.specialize(np.ones(20), np.ones((20, 3)))
    for columns in (3, 5):
        out, points = np.zeros(50), random((50, columns))
        function[2, 32](out, points)
        assert_same(out, np.abs(points).sum(axis=1))


def test_its_gradient():
    def energy(points):
        return (points**2).sum()

    gradient = mj.grad(mj.jit(energy).specialize(np.ones((20, 3))))
    for shape in [(20, 3), (4, 5)]:
        assert_same(gradient(random(shape)), 2 * random(shape))
