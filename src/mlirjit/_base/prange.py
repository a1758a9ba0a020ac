"""`prange`."""

from __future__ import annotations


def prange(*bounds: int) -> range:
    """`range`, with a promise that the iterations are independent, so that `jit` uses threads."""
    return range(*bounds)
