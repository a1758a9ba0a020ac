"""Random numbers. Each draw is the one that NumPy or Python would have made, to the last bit."""

from mlirjit._frontend.library.random import (  # noqa: F401
    choosing,
    distributions,
    integers,
    seeding,
    standard_library,
    vectors,
)
