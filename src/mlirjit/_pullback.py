"""What `vjp` returns. It keeps a tape where it can, and otherwise runs the function again."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np

from mlirjit._frontend.program.pytrees import Tree
from mlirjit._jit.dispatch import Compiling
from mlirjit._native.function import Function
from mlirjit._native.host import Allocations
from mlirjit._values.categories import is_container
from mlirjit._values.meanings import check_elements

# An array of the tape's is at least this long, so that no code is compiled for its size.
_LONG = 16
_GENERATORS = np.random.Generator, np.random.RandomState


def copied(value: Any) -> Any:
    tree = Tree(None, value)
    return tree.filled(x.copy() if isinstance(x, np.ndarray) else x for x in tree.leaves)


def is_inexact(value: Any) -> bool:
    return isinstance(value, float | complex | np.inexact) or (
        isinstance(value, np.ndarray) and value.dtype.kind in "fc"
    )


def _fitted(cotangent: Any, like: Any) -> Any:
    if not is_inexact(like):
        return None
    check_elements("cotangent", cotangent)
    array = np.asarray(np.zeros_like(like) if cotangent is None else cotangent)
    if array.dtype.kind not in ("biufc" if np.iscomplexobj(like) else "biuf"):
        raise TypeError(f"cotangent: expected real numbers, got {array.dtype}")
    if array.shape != np.shape(like):
        raise ValueError(f"cotangent: expected shape {np.shape(like)}, got {array.shape}")
    return np.asarray(array, order="C", dtype=np.result_type(like))


def _passed(value: Any) -> list[Any]:
    """What a Function takes for it."""
    if isinstance(value, tuple):
        return [leaf for item in value for leaf in _passed(item)]
    is_number = isinstance(value, np.ndarray | np.generic | int | float | complex)
    return [value] if is_number or is_container(value) else []


def _is_near(a: Any, b: Any) -> bool:
    """Sums may be ordered in another way."""
    error = np.sqrt(np.finfo(np.result_type(a)).eps)
    scale = np.abs(a, where=np.isfinite(a), out=np.zeros_like(np.real(a))).max(initial=1)
    return np.shape(a) == np.shape(b) and np.allclose(a, b, 0, error * scale, equal_nan=True)


def _place(array: Any) -> tuple[Any, ...]:
    """The same for each view that a property gives of one array."""
    return array.ctypes.data, array.shape, array.strides, array.dtype


def _state_behind(function: Function) -> list[Any]:
    """The globals of the Modules that it has been copied from."""
    symbols = function._library.linker.used.values()
    libraries = function._library.lenders()
    arrays = [value for value in symbols if isinstance(value, np.ndarray) and value.flags.writeable]
    return arrays + [np.asarray(view) for library in libraries for view in library.state().values()]


@contextmanager
def _in_turn(function: Function) -> Iterator[None]:
    """Keeps other threads' calls away from the state behind it."""
    with ExitStack() as held:
        for lock in function._library.borrowed_locks():
            held.enter_context(lock)
        yield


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

    # The frames that no call is using, each with the memory that it points to. None without a tape.
    _tapes: list[tuple[Any, Allocations]] | None = None

    def __init__(
        self, derivative: Callable[[str], Compiling], primals: tuple[Any, ...], may_tape: bool
    ) -> None:
        """`derivative` gives the function's Transform of a kind, compiled."""
        self._primals = copied(primals)
        if not (may_tape and self._start_tape(derivative("tape"))):
            self._run_without_tape(derivative("jvp"), derivative("pullback"), primals)

    def _start_tape(self, phases: Compiling) -> bool:
        blank = np.zeros(_LONG), np.zeros(_LONG, np.uint8), 0
        entry, arrays = phases._find_entry((self._primals, blank))
        is_own = all(isinstance(x, np.ndarray) for x in arrays) and not _state_behind(
            entry.function
        )
        if not is_own or not entry.function._spec.results:
            return False
        self._function, self._globals = entry.function, [x.copy(order="K") for x in arrays]
        self._result, extra, tape = self._record()
        self._tapes, self._extra = [tape], [extra] * phases._subject.has_aux
        return True

    def _record(self) -> tuple[Any, Any, tuple[Any, Allocations]]:
        memory = Allocations()
        blank = np.zeros(_LONG), np.zeros(_LONG, np.uint8), memory.address
        (result, extra, frame), _ = self._function(*_passed(self._primals), *blank, *self._globals)
        return result, extra, (frame, memory)

    def _run_without_tape(self, forward: Compiling, backward: Compiling, primals: Any) -> None:
        values = (primals, (None,) * len(primals))
        entry, read = forward._find_entry(values)
        if any(isinstance(x, _GENERATORS) for x in (*read, *Tree(None, primals).leaves)):
            raise TypeError(
                "vjp(): the function draws random numbers, so its pullback would see others; "
                "draw them outside, or use value_and_grad"
            )
        before = {_place(array): array.copy(order="K") for array in read}
        with _in_turn(entry.function):
            self._state = [(memory, memory.copy()) for memory in _state_behind(entry.function)]
            result, _, *self._extra = forward(*values)
        self._result = copied(result)
        entry, arrays = backward._find_entry((self._primals, copied(self._cotangent(result))))
        self._function = entry.function
        self._globals = [before.get(_place(array), array) for array in arrays]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_tapes": None if self._tapes is None else []}

    def __repr__(self) -> str:
        return f"<mlirjit {self._function.__name__}, from vjp>"

    def _cotangent(self, given: Any) -> tuple[Any, ...]:
        result = Tree(None, self._result)
        if isinstance(given, list) and result.children is None:
            given = np.array(given)
        if (leaves := result.spread(given, lambda x: x is None)) is None:
            raise TypeError(f"cotangent: expected it nested as {result}, got {Tree(None, given)}")
        return tuple(map(_fitted, leaves, result.leaves))

    def _require_same(self, result: Any) -> None:
        for old, new in zip(*(Tree(None, x).leaves for x in (self._result, result)), strict=True):
            if is_inexact(old) and not _is_near(old, new):
                raise ValueError(
                    "the function gave another result when it was run again, so it has state; "
                    "pass that as an argument, or use value_and_grad"
                )

    def _from_tape(self, tapes: list[tuple[Any, Allocations]], cotangents: Sequence[Any]) -> Any:
        parts = [
            part.ravel()
            for x in cotangents
            if x is not None
            for part in ((x.real, -x.imag) if x.dtype.kind == "c" else (x,))
        ]
        # A sweep that is cut short spoils its tape, and another thread may be using the only one.
        try:
            tape = tapes.pop()
        except IndexError:
            result, _, tape = self._record()
            self._require_same(result)
        seeds = np.concatenate([*parts, np.zeros(_LONG)], dtype=np.float64)
        _, found = self._function(*_passed(self._primals), seeds, tape[0], 0, *self._globals)
        tapes[:] = [tape]
        primals, gradients = Tree(None, self._primals), iter(found)
        return primals.filled(
            x if is_setting else next(gradients) if is_inexact(x) else None
            for x, is_setting in zip(primals.leaves, primals.are_settings, strict=True)
        )

    def __call__(self, cotangent: Any, /) -> tuple[Any, ...]:
        cotangents = self._cotangent(cotangent)
        if self._tapes is not None:
            return self._from_tape(self._tapes, cotangents)  # type: ignore[no-any-return]
        passed = _passed(copied((self._primals, cotangents)))
        with _in_turn(self._function), _as_it_was(self._state):
            result, gradients = self._function(*passed, *(a.copy("K") for a in self._globals))
        self._require_same(result)
        return gradients  # type: ignore[no-any-return]
