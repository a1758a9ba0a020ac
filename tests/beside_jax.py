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


_TOLERANCES = {"bfloat16": 2e-2, "float16": 3e-3, "float32": 1e-5, "complex64": 1e-5}


def assert_results(got, expected, looser=1):
    """A Function's results, beside the leaves of JAX's."""
    leaves = jax.tree.leaves(expected)
    got = got if len(leaves) > 1 else [got]
    for number, (ours, theirs) in enumerate(
        zip(map(np.asarray, got), map(np.asarray, leaves), strict=True)
    ):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype), f"result {number}"
        if theirs.dtype.kind in "biu":
            np.testing.assert_array_equal(ours, theirs, f"result {number}")
            continue
        rtol = looser * _TOLERANCES.get(theirs.dtype.name, 1e-13)
        ours, theirs = (x if x.dtype.kind == "c" else x.astype(float) for x in (ours, theirs))
        scale = np.median(np.abs(theirs[np.isfinite(theirs)])) if np.isfinite(theirs).any() else 0
        np.testing.assert_allclose(ours, theirs, rtol, rtol * scale, err_msg=f"result {number}")


def imports_alike(function, *arguments, looser=1):
    """What JAX writes for the function gives here what it gives in XLA."""
    with jax.enable_x64():
        lowered = jax.jit(function).lower(*arguments)
        expected = lowered.compile()(*arguments)
    assert_results(mj.compile(lowered).main(*arguments), expected, looser)
