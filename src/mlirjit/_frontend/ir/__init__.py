"""Writing MLIR as text: the builder, and scalar ops by dtype."""
