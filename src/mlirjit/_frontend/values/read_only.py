"""Views that NumPy does not let a program write through, such as a matrix's diagonal."""

from __future__ import annotations

from mlirjit._frontend.values.arrays import View
from mlirjit._frontend.values.buffers import is_buffer_mark

# It stands among the origins of the memory, which every view of a view inherits.
READ_ONLY = frozenset(["<read-only>"])


def is_mark(origin: str) -> bool:
    """Whether it says something of an array, and names no memory."""
    return origin in READ_ONLY or is_buffer_mark(origin)


def read_only(view: View) -> View:
    memory = view.memory._replace(origins=view.memory.origins | READ_ONLY)
    return View(memory, view.offset, view.shape, view.strides, view.part, view.within)


def is_read_only(view: View) -> bool:
    return view.memory.origins >= READ_ONLY


def require_writable(view: View) -> None:
    if is_read_only(view):
        view.builder.fail(ValueError, "assignment destination is read-only")
