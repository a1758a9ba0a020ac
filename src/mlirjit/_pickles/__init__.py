"""Pickles of Modules, and of the symbols that they are bound to."""

from mlirjit._pickles.modules import restore_module
from mlirjit._pickles.references import (
    restore_attribute,
    restore_capsule,
    restore_default_symbol,
    restore_global,
    restore_library_symbol,
    restore_low_level_callable,
    restore_part_of_global,
    restore_python_api_symbol,
)

# Saved pickles look for these here.
__all__ = [
    "restore_attribute",
    "restore_capsule",
    "restore_default_symbol",
    "restore_global",
    "restore_library_symbol",
    "restore_low_level_callable",
    "restore_module",
    "restore_part_of_global",
    "restore_python_api_symbol",
]
