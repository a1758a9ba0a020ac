"""The functions and methods that compiled code can call. Each file registers its own."""

from mlirjit._frontend.library import (  # noqa: F401
    builtin,
    creation,
    maths,
    overloads,
    products,
    reductions,
    shapes,
    threads,
    ufuncs,
)
