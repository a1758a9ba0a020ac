"""Python functions to MLIR: their syntax is walked with typed values, which write the ops."""
