"""What an expression can be while it is compiled, and how two such values join."""

# It registers the model of tuples, on which `merging` relies.
from mlirjit._frontend.values import tuples  # noqa: F401
