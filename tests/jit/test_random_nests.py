"""Random loop nests give the bits, the errors and the stores of plain Python and of level 0."""

import warnings

import numpy as np
import pytest
import random_nests
from helpers import define

import mlirjit as mj


def outcome(function, seed, size, layout, dtype):
    """The arguments are made anew, since a copy of them would not overlap."""
    arguments = random_nests.arguments(seed, size, layout, dtype)
    try:
        with warnings.catch_warnings(action="ignore"):
            return function(*arguments), arguments
    except mj.CompileError:
        raise
    except Exception as error:
        return error, arguments


def assert_same_bits(got, expected):
    for ours, theirs in zip(got, expected, strict=True):
        np.testing.assert_array_equal(ours, theirs)
        is_zero = np.asarray(theirs) == 0
        assert (np.signbit(np.float64(ours)) == np.signbit(np.float64(theirs)))[is_zero].all()


def check(seed, **options):
    function = define(random_nests.source(seed))
    layout = random_nests.LAYOUTS[seed % len(random_nests.LAYOUTS)]
    dtype = np.float32 if seed % 7 == 0 else np.float64
    jitted = mj.jit(function, cache=False)
    jitted._options = jitted._options._replace(**options)
    plain = mj.jit(function, opt_level=0, cache=False)
    for size in (6, 19, 45, 141 + seed % 3 * 70):
        got, changed = outcome(jitted, seed, size, layout, dtype)
        references = [plain, function] if size < 20 and dtype == np.float64 else [plain]
        for reference in references:
            expected, left = outcome(reference, seed, size, layout, dtype)
            # Python's own ints go on past 64 bits.
            if isinstance(got, OverflowError) and reference is function:
                continue
            if isinstance(expected, Exception):
                assert isinstance(got, type(expected)), f"{got!r}, and not {expected!r}"
                assert reference is function or str(got) == str(expected)
            else:
                assert not isinstance(got, Exception), repr(got)
                assert_same_bits(got, expected)
            assert_same_bits(changed, left)


@pytest.mark.parametrize("seed", range(160))
def test_nest(seed):
    check(seed)
