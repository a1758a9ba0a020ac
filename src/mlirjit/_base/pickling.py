"""What all of our pickles have in common."""

from __future__ import annotations

import pickle
from collections.abc import Callable
from typing import Any, TypeVar

from mlirjit._errors import Error

F = TypeVar("F", bound=Callable[..., Any])


class CannotPickle(Error, pickle.PicklingError, TypeError):
    pass


def restorer(function: F) -> F:
    """Marks a function that saved pickles call, so that its name and parameters must stay.

    They name it by its package, which must export it, so it can move between that one's modules.
    """
    function.__module__ = function.__module__.rpartition(".")[0]
    return function
