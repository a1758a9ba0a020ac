"""`grad` and its kin."""

from mlirjit._derivatives.api import restore_derivative, restore_sparse, restore_with_rule

# Saved pickles look for these here.
__all__ = ["restore_derivative", "restore_sparse", "restore_with_rule"]
