"""Whole programs, jitted, against themselves in Python."""

import pytest
from helpers import agrees
from numpy_programs import PROGRAMS

import mlirjit as mj


@pytest.mark.parametrize("name", PROGRAMS)
def test_program(name):
    function, arguments, small, _, fastmath = PROGRAMS[name]
    jitted = mj.jit(function, fastmath=fastmath)
    for size in (small, 4 * small):
        assert not isinstance(agrees(jitted, *arguments(size), rtol=1e-9), Exception)
