"""The arguments of a jitted function: in the form that the dispatcher takes, and their kinds."""

from __future__ import annotations

import enum
import sys
from typing import Any

import numpy as np

from mlirjit._frontend.ir.facts import Fixed
from mlirjit._frontend.values.numbers import is_supported
from mlirjit._frontend.values.parameters import (
    ArrayKind,
    Buffer,
    ContainerKind,
    GeneratorKind,
    ScalarKind,
)
from mlirjit._frontend.values.values import rebuilt
from mlirjit._native import kinds
from mlirjit._native.dispatch import CONTAINER_TYPES, OBJECT_TYPES, layout_of
from mlirjit._values.arrays import as_array
from mlirjit._values.categories import STATIC, category_of, is_container
from mlirjit._values.generators import generator_kind
from mlirjit._values.meanings import check_elements, check_operators

_PYTHON_NUMBERS: tuple[type, ...] = (bool, int, float, complex)


def plain_value(label: str, value: Any, marks_buffers: bool = False) -> Any:
    """The same object, if the dispatcher knows it for what it is."""
    if type(value) in _PYTHON_NUMBERS or value is None or type(value) is Buffer:
        return value
    if isinstance(value, STATIC) or category_of(type(value)) == "static":
        return value
    if is_container(value):
        CONTAINER_TYPES.add(type(value))
        return value
    if generator_kind(type(value)) is not None:
        OBJECT_TYPES.add(type(value))
        return value
    if not isinstance(value, np.ndarray):
        check_operators(label, value)
    if isinstance(value, tuple):
        items = [plain_value(f"{label}[{i}]", x, marks_buffers) for i, x in enumerate(value)]
        is_same = all(new is old for new, old in zip(items, value, strict=True))
        return value if is_same else rebuilt(value, items)
    if isinstance(value, enum.Enum) and not isinstance(value, complex | np.generic):
        return value
    if isinstance(value, str):
        return sys.intern(str.__str__(value))
    if isinstance(value, int | float | complex) and not isinstance(value, np.generic):
        check_elements(label, value)
        return next(kind for kind in _PYTHON_NUMBERS if isinstance(value, kind))(value)
    array = _plain_array(label, value)
    if (type_ := _buffer_type(value)) is None:
        return array
    return Buffer(array, type_) if marks_buffers else _with_wide_integers(array)


def as_numba_sees(value: Any) -> Any:
    """Numba ignores the ufuncs of an array's subclass, and libraries rely on that."""
    own = getattr(type(value), "__array_ufunc__", None)
    is_hidden = isinstance(value, np.ndarray) and own is not np.ndarray.__array_ufunc__
    return value.view(np.ndarray) if is_hidden and not hasattr(value, "mask") else value


def _with_wide_integers(array: Any) -> Any:
    """For a buffer that must be a plain array, as a primal must: its items still do not wrap."""
    if array.dtype.kind not in "iu" or array.itemsize == 8:
        return array
    wide = array.astype(np.int64)
    wide.flags.writeable = False
    return wide


def _plain_array(label: str, value: Any) -> Any:
    array = value if isinstance(value, np.generic) else as_array(value, label)
    if array is None:
        raise TypeError(
            f"{label}: expected a number, an array, a string, a container, a plain object, "
            f"a function or None, got {type(value).__name__}"
        )
    check_operators(label, value)
    if not is_supported(array.dtype):
        remedy = "; convert it with .astype(x.dtype.newbyteorder('='))" * (not array.dtype.isnative)
        raise TypeError(
            f"{label}: expected a bool, integer, float or complex dtype, got {array.dtype}{remedy}"
        )
    return array


def _buffer_type(value: Any) -> str | None:
    """As `buffers.buffer_type` names it, if it is none of the array libraries' own."""
    if any(hasattr(value, name) for name in ("__array__", "__array_interface__", "__dlpack__")):
        return None
    if isinstance(value, bytes):
        return "bytes"
    homes = {kind.__module__ for kind in type(value).__mro__}
    slices_copy = isinstance(value, bytearray) or homes & {"array", "mmap", "_ctypes"}
    return "sequence" if slices_copy else "memoryview"


def kind_of(value: Any, passes_strings: bool = False, fixed: int = 0) -> Any:
    if is_container(value) or (passes_strings and type(value) is str):
        return ContainerKind(kinds.kind_of(value, bool(fixed & Fixed.CONTAINERS)))
    if (kind := generator_kind(type(value))) is not None:
        return GeneratorKind(kind)
    if isinstance(value, np.ndarray):
        return ArrayKind(np.dtype(value.dtype.str), *layout_of(value, bool(fixed & Fixed.SIZES)))
    if isinstance(value, np.generic) or type(value) in _PYTHON_NUMBERS:
        return ScalarKind(
            np.dtype(value.dtype.str) if isinstance(value, np.generic) else type(value)
        )
    if not isinstance(value, tuple):
        return value
    return rebuilt(value, [kind_of(item, passes_strings, fixed) for item in value])


def in_general(kind: Any, keeps_sizes: bool = False) -> Any:
    """Without the sizes, and with a number in place of each member of an IntEnum."""
    if isinstance(kind, ArrayKind):
        return kind if keeps_sizes else kind._replace(sizes=(None,) * len(kind.sizes))
    if isinstance(kind, int | float):
        return ScalarKind(int if isinstance(kind, int) else float)
    if isinstance(kind, tuple) and not isinstance(kind, ScalarKind):
        return rebuilt(kind, [in_general(item, keeps_sizes) for item in kind])
    return kind
