"""What the harness needs to know of a problem."""

from collections.abc import Callable
from typing import NamedTuple


class Problem(NamedTuple):
    """One computation, written several ways. Derivatives are by the first argument.

    Of the kinds "gradient" and "recursion", every version is an objective that returns a float.
    Of "jacobian" and "hessian", the forms are to be differentiated, and `jax` is the derivative.
    Of "whole", every version takes its own derivatives, and is only to be compiled.
    """

    kind: str
    forms: dict[str, Callable]
    jax: Callable
    # From a NumPy generator to a tuple of arguments, which suits every version.
    arguments: Callable
