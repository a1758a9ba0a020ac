"""The compiled parts of mlirjit. Nothing here is public."""
