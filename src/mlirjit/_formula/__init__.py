"""Formulas: a small parser in front of `jit`."""

from mlirjit._formula.api import restore_formula

# Saved pickles look for these here.
__all__ = ["restore_formula"]
