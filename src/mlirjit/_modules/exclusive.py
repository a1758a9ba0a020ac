"""Calls of a function that assumes sole use of what it writes: an argument, or its globals."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, ExitStack
from typing import Any, SupportsIndex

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


class CallsInTurn(list[None]):
    """`Library.running` for code that has copies of such functions, and shares their globals.

    The call path adds an item before each call and takes it off after, so the locks span the call.
    """

    def __init__(self, locks: Iterable[Any]) -> None:
        self._locks = list(locks)

    def append(self, call: None) -> None:
        with ExitStack() as held:
            for lock in self._locks:
                held.enter_context(lock)
            super().append(call)
            held.pop_all()

    def pop(self, position: SupportsIndex = -1) -> None:
        super().pop(position)
        for lock in self._locks:
            lock.release()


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
