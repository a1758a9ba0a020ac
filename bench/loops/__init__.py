"""Kernels as Numba users write them. A model wrote them from the manual, before any was timed."""

from loops import dense, images, integers, slices, small
from loops.registry import PROGRAMS

__all__ = ["PROGRAMS", "dense", "images", "integers", "slices", "small"]
