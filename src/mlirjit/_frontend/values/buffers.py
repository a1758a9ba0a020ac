"""bytes, bytearray, array.array and memoryview: arrays whose items are Python's own numbers.

Such a View has a mark among the origins of its memory, since those follow it through slices and
joins.
"""

from __future__ import annotations

from typing import Any

from mlirjit._frontend.ir.ufunc_table import PYTHON_TYPES
from mlirjit._frontend.values.arrays import View
from mlirjit._frontend.values.numbers import Scalar
from mlirjit._frontend.values.python_numbers import truncated

_MARK = "buffer:"


def is_buffer_mark(origin: str) -> bool:
    return origin.startswith(_MARK)


def buffer_type(value: Any) -> str | None:
    """bytes; memoryview, if its slices are views; or sequence. None for any other value."""
    origins = value.memory.origins if isinstance(value, View) else ()
    return min((mark.split(":")[1] for mark in origins if is_buffer_mark(mark)), default=None)


def _with_origins(view: View, origins: frozenset[str]) -> View:
    strides = None if view.is_dense else view.strides
    memory = view.memory._replace(origins=origins)
    return View(memory, view.offset, view.shape, strides, view.part, view.within)


def as_buffer(view: View, type_: str | None) -> View:
    """The mark names the memory, so that two buffers do not seem to overlap for it."""
    if type_ is None:
        return view
    origins = view.memory.origins
    return _with_origins(view, origins | {f"{_MARK}{type_}:{min(origins, default='')}"})


def without_mark(value: Any) -> Any:
    """As NumPy's functions see it."""
    if buffer_type(value) is None:
        return value
    origins = frozenset(name for name in value.memory.origins if not is_buffer_mark(name))
    return _with_origins(value, origins)


def as_item(owner: Any, element: Any) -> Any:
    """An element of `owner`, as indexing or a loop gives it."""
    if buffer_type(owner) is None or not isinstance(element, Scalar):
        return element
    kind = element.dtype.kind
    return truncated(element) if kind in "iu" else element.converted(PYTHON_TYPES[kind])
