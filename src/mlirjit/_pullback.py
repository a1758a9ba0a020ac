"""What `vjp` returns. Its tape is the inputs, from which it runs the function again."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from mlirjit._frontend.values.trees import leaves_of, outline_of, shaped_like
from mlirjit._jit.dispatch import Compiling
from mlirjit._native.function import Function
from mlirjit._values.meanings import check_elements


def copied(tree: Any) -> Any:
    leaves = leaves_of(tree)
    return shaped_like(tree, [x.copy() if isinstance(x, np.ndarray) else x for x in leaves])


def is_float(value: Any) -> bool:
    return isinstance(value, float | np.floating) or (
        isinstance(value, np.ndarray) and value.dtype.kind == "f"
    )


def _fitted(cotangent: Any, like: Any) -> Any:
    if not is_float(like):
        return None
    check_elements("cotangent", cotangent)
    array = np.asarray(np.zeros_like(like) if cotangent is None else cotangent)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"cotangent: expected real numbers, got {array.dtype}")
    if array.shape != np.shape(like):
        raise ValueError(f"cotangent: expected shape {np.shape(like)}, got {array.shape}")
    return np.array(array, order="C", dtype=np.result_type(like))


def _is_near(a: Any, b: Any) -> bool:
    """Sums may be ordered in another way."""
    error = np.sqrt(np.finfo(np.result_type(a)).eps)
    scale = np.abs(a, where=np.isfinite(a), out=np.zeros_like(a)).max(initial=1)
    return np.shape(a) == np.shape(b) and np.allclose(a, b, 0, error * scale, equal_nan=True)


def _place(array: Any) -> tuple[Any, ...]:
    """The same for each view that a property gives of one array."""
    return array.ctypes.data, array.shape, array.strides, array.dtype


def _state_behind(function: Function) -> list[Any]:
    """The globals of the Modules that it has been copied from."""
    symbols = function._library.linker.used.values()
    libraries = {value.owner for value in symbols if hasattr(value, "owner")}
    arrays = [value for value in symbols if isinstance(value, np.ndarray) and value.flags.writeable]
    return arrays + [np.asarray(view) for library in libraries for view in library.state().values()]


@contextmanager
def _as_it_was(state: Sequence[tuple[Any, Any]]) -> Iterator[None]:
    now = [memory.copy() for memory, _ in state]
    for memory, before in state:
        memory[...] = before
    try:
        yield
    finally:
        for (memory, _), latest in zip(state, now, strict=True):
            memory[...] = latest


class Pullback:
    """Takes a cotangent of the result, and returns a tuple with one for each primal."""

    def __init__(self, forward: Compiling, backward: Compiling, primals: tuple[Any, ...]) -> None:
        self._primals = copied(primals)
        values = (primals, (None,) * len(primals))
        entry, read = forward._find_entry(values)
        before = {_place(array): array.copy(order="K") for array in read}
        self._state = [(memory, memory.copy()) for memory in _state_behind(entry.function)]
        result, _, *self._extra = forward(*values)
        self._result = copied(result)
        entry, arrays = backward._find_entry((self._primals, self._cotangent(result)))
        self._function = entry.function
        self._globals = [before.get(_place(array), array) for array in arrays]

    def __repr__(self) -> str:
        return f"<mlirjit {self._function.__name__}, from vjp>"

    def _cotangent(self, given: Any) -> Any:
        if isinstance(given, list) and not isinstance(self._result, tuple | list):
            given = np.array(given)
        if outline_of(given) != outline_of(self._result):
            raise TypeError(
                f"cotangent: expected it nested as {outline_of(self._result)}, "
                f"got {outline_of(given)}"
            )
        return tuple(map(_fitted, leaves_of(given), leaves_of(self._result)))

    def __call__(self, cotangent: Any, /) -> tuple[Any, ...]:
        leaves = leaves_of([copied(self._primals), self._cotangent(cotangent)])
        passed = [
            x for x in leaves if isinstance(x, np.ndarray | np.generic | int | float | complex)
        ]
        with _as_it_was(self._state):
            result, gradients = self._function(*passed, *(a.copy("K") for a in self._globals))
        for old, new in zip(leaves_of(self._result), leaves_of(result), strict=True):
            if is_float(old) and not _is_near(old, new):
                raise ValueError(
                    "the function gave another result when it was run again, so it has state; "
                    "pass that as an argument, or use value_and_grad"
                )
        return gradients  # type: ignore[no-any-return]
