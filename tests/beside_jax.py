"""JAX, as the oracle for conventions: one program is written for both."""

import numpy as np
import pytest

import mlirjit as mj

jax = pytest.importorskip("jax")


def matches_jax(make, *arguments, rtol=1e-9, **keywords):
    """`make` takes a module of transforms and one of array functions, and returns a function."""
    got = make(mj, np)(*arguments, **keywords)
    with jax.enable_x64():
        given = jax.tree.map(lambda x: jax.numpy.asarray(x) if np.ndim(x) else x, arguments)
        expected = jax.jit(make(jax, jax.numpy))(*given, **keywords)
    assert jax.tree.structure(got) == jax.tree.structure(expected)
    for ours, theirs in zip(jax.tree.leaves(got), jax.tree.leaves(expected), strict=True):
        scale = np.abs(np.asarray(theirs)).max(initial=0)
        np.testing.assert_allclose(np.asarray(ours), theirs, rtol, rtol * scale, strict=True)
    return got
