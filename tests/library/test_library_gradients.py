"""Each call of the catalogue that takes floats: its derivatives, or their refusal."""

import copy

import numpy as np
import pytest
from catalogue import CALLS

import mlirjit as mj


def weighed(result):
    """One number that depends on every float of the result."""
    total = 0.0
    if isinstance(result, tuple | list):
        for item in result:
            total = 0.7 * total + weighed(item)
    elif result is not None and np.asarray(result).dtype.kind in "fc":
        line = np.ravel(result)
        weights = np.cos(np.arange(len(line)) + 1.0)
        total = (np.where(np.isfinite(line), line.real + 0.3 * line.imag, 0) * weights).sum()
    return total


def objective_for(call):
    function = call.function("weighed({})")
    function.__globals__["weighed"] = weighed
    return function


def check_gradient(call):
    function, rng = objective_for(call), np.random.default_rng(3)
    arguments = call.operands(4, 3, lambda shape: rng.uniform(-3, 3, shape))
    varied = tuple(i for i, name in enumerate(call.parameters) if name in "xyvabtsrp")
    directions = [rng.normal(size=arguments[i].shape) for i in varied]

    def moved(step):
        given = copy.deepcopy(arguments)
        for i, direction in zip(varied, directions, strict=True):
            given[i] += step * direction
        with np.errstate(all="ignore"):
            return function(*given)

    gradients = mj.grad(function, varied)(*copy.deepcopy(arguments))
    found = sum(np.vdot(*pair) for pair in zip(gradients, directions, strict=True))
    expected = (moved(1e-6) - moved(-1e-6)) / 2e-6
    assert found == pytest.approx(expected, rel=1e-5, abs=1e-7 * max(1, abs(moved(0))))


def takes_floats(call):
    return "f" in call.kinds and set(call.parameters) & set("xyvabtsrp")


@pytest.mark.parametrize("call", list(filter(takes_floats, CALLS)), ids=lambda call: call.code)
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_gradient(call):
    if "no gradient" not in call.notes:
        return check_gradient(call)
    with pytest.raises((mj.CompileError, ValueError), match=r"deriv|differentia"):
        check_gradient(call)
