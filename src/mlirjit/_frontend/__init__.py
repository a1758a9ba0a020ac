"""From formulas to MLIR, in pure Python: syntax, then a typed form, then text."""
