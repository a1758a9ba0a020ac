"""Calls of a function that assumes sole use of what it writes: an argument, or its globals."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from mlirjit._values.arrays import as_array
from mlirjit._values.signature import FunctionSpec


def call_in_turn(
    lock: AbstractContextManager[Any],
    function: Callable[..., Any],
    /,
    *arguments: Any,
    **keywords: Any,
) -> Any:
    with lock:
        return function(*arguments, **keywords)


def call_checking_overlap(
    spec: FunctionSpec, function: Callable[..., Any], /, *arguments: Any, **keywords: Any
) -> Any:
    given, _ = spec.bind(arguments, keywords)
    arrays = [
        (each, array)
        for each, value in zip(spec.arguments, given, strict=True)
        if each.is_array and (array := as_array(value, each.label)) is not None
    ]
    for written, array in arrays:
        for other, beside in arrays if "exclusive" in written.description else ():
            if other is not written and np.may_share_memory(array, beside):
                raise ValueError(
                    f"{written.label} is written, and shares memory with {other.name}; pass a copy"
                )
    return function(*arguments, **keywords)
