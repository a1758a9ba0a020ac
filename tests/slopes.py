"""Finite differences, as the oracle for derivatives."""

import copy

import numpy as np

import mlirjit as mj


def flat(tree):
    if isinstance(tree, tuple | list):
        return np.concatenate([flat(item) for item in tree])
    return np.ravel(tree).astype(float)


def differences(function, arguments, which, step=1e-6):
    """The Jacobian by one argument, with the result's axes first."""
    shape, columns = np.shape(arguments[which]), []
    for at in np.ndindex(shape):
        ends = []
        for shift in (step, -step):
            moved = copy.deepcopy(list(arguments))
            if isinstance(moved[which], np.ndarray):
                moved[which][at] += shift
            else:
                moved[which] += shift
            result = function(*moved)
            ends.append(flat(result) if isinstance(result, tuple) else np.array(result))
        columns.append((ends[0] - ends[1]) / (2 * step))
    return np.stack(columns, axis=-1).reshape((*columns[0].shape, *shape))[()]


def _drawn_like(tree, rng):
    if isinstance(tree, tuple):
        return tuple(_drawn_like(item, rng) for item in tree)
    return rng.normal(size=tree.shape) if isinstance(tree, np.ndarray) else rng.normal()


def matches_differences(function, *arguments, rtol=1e-6):
    """Both modes, by each float argument, beside the function as it is called from Python."""
    rng, close = np.random.default_rng(1), {"rtol": rtol, "atol": rtol / 10}
    expected = function(*copy.deepcopy(arguments))
    result, pullback = mj.vjp(function, *copy.deepcopy(arguments))
    np.testing.assert_allclose(flat(result), flat(expected), rtol=1e-10)
    cotangent = _drawn_like(result, rng)
    varied = [i for i, x in enumerate(arguments) if np.result_type(x).kind == "f"]
    tangents = [_drawn_like(x, rng) if i in varied else None for i, x in enumerate(arguments)]
    gradients, change = pullback(cotangent), 0
    for i in varied:
        jacobian = differences(function, arguments, i).reshape(len(flat(result)), -1)
        np.testing.assert_allclose(flat(gradients[i]), flat(cotangent) @ jacobian, **close)
        change = change + jacobian @ flat(tangents[i])
    found = mj.jvp(function, copy.deepcopy(arguments), tangents)[1]
    np.testing.assert_allclose(flat(found), change, **close)
