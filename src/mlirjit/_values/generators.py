"""The generators of random numbers that compiled code can draw from."""

from __future__ import annotations

import sys

# By a class's name, so that telling takes no import. The numbers are streams.pyx's.
_KINDS = {
    ("numpy.random._generator", "Generator"): 0,
    ("numpy.random.mtrand", "RandomState"): 1,
    ("random", "Random"): 2,
}
GENERATOR, RANDOM_STATE, PYTHON = range(3)


def generator_kind(kind: type) -> int | None:
    """None for any other class, even a subclass, which may draw otherwise."""
    return _KINDS.get((kind.__module__, kind.__qualname__))


def is_modules_own(generator: object) -> bool:
    """Whether it is the one that the functions of `np.random` or of `random` draw from."""
    module = sys.modules[type(generator).__module__]
    return generator is getattr(getattr(module, "random", None), "__self__", None)
