"""Each call of the catalogue beside NumPy's own. TEST_TURNS=0:8 tries more dtypes and layouts."""

import os

import numpy as np
import pytest
from catalogue import CALLS, LAYOUTS
from helpers import agrees
from hypothesis import example, given, settings
from hypothesis import strategies as st

import mlirjit as mj

TURNS = range(*map(int, os.environ.get("TEST_TURNS", "0:1").split(":")))
SIZES = [0, 2, 3, 5, 9, 20]


def numbers_of(dtype, notes, rng, specials):
    """Few distinct values, so that there are ties."""
    if "finite" in notes or dtype.kind not in "fc":
        specials = []
    specials = [x for x in specials if not (np.isinf(x) and "no infinity" in notes)]

    def parts(shape):
        values = rng.integers(-4 * (dtype.kind in "ifc"), 5, shape).astype(float)
        if dtype.kind in "fc":
            is_moved = rng.random(shape) < (1 if "irrational" in notes else 0.5)
            values += is_moved * rng.random(shape)
        return (
            np.where(rng.random(shape) < 0.15, rng.choice(specials), values) if specials else values
        )

    def numbers(shape):
        if dtype.kind == "b":
            return rng.random(shape) < 0.5
        result = parts(shape).astype(dtype)
        if dtype.kind == "c":
            result.imag = parts(shape)
        return result

    return numbers


@pytest.mark.parametrize("turn", TURNS)
@pytest.mark.parametrize("call", CALLS, ids=lambda call: call.code)
def test_call(call, turn):
    function, dtype, layout = mj.jit(call.function()), call.dtype(turn), call.pick(LAYOUTS, turn)
    sizes = st.sampled_from(SIZES[1:] if "not empty" in call.notes else SIZES)
    specials = st.lists(st.sampled_from([np.nan, np.inf, -np.inf, -0.0]), max_size=2)

    @settings(max_examples=15)
    @given(sizes, sizes, st.integers(0, 99), specials)
    @example(1 if turn % 4 == 3 else 5, 3, 0, [])
    def check(n, k, seed, specials):
        numbers = numbers_of(dtype, call.notes, np.random.default_rng(seed), specials)
        rtol = 1e-11 if dtype.char in "dDiIlL" else 2e-4
        agrees(function, *call.operands(n, k, numbers, layout), rtol=rtol)

    check()
