"""Each program comes with a function that makes its arguments from a size, a small size and a
large one. `numpy` is the work as a NumPy user would rewrite it, or "same" if it is that already.
"""

import numpy as np

PROGRAMS = {}


def program(arguments, small, large, numpy=None):
    def register(function):
        def make(size):
            return arguments(np.random.default_rng(size), size)

        PROGRAMS[function.__name__] = (function, make, small, large, numpy)
        return function

    return register


def dominant(rng, n):
    """A symmetric matrix with a dominant diagonal."""
    a = rng.random((n, n))
    return (a + a.T) / 2 + n * np.eye(n)


def pixels(rng, *shape):
    return rng.integers(0, 256, shape, dtype=np.uint8)


def unit_rows(rng, n, width):
    x = rng.normal(size=(n, width))
    return x / np.linalg.norm(x, axis=1, keepdims=True)
