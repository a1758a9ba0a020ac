"""`jit` and `kernel`: dispatch by the types of the arguments."""
