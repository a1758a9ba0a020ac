"""Problems to differentiate, as users of NumPy, Numba and JAX write them.

A model wrote them from the mathematics, before mlirjit had run any.
"""

from problems import clusters, dynamics, fitting, geometry, nested, networks, recursive
from problems.problem import Problem

__all__ = ["PROBLEMS", "Problem"]

PROBLEMS: dict[str, Problem] = {
    name: problem
    for theme in (fitting, clusters, geometry, networks, dynamics, recursive, nested)
    for name, problem in theme.PROBLEMS.items()
}
