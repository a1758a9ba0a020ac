"""Which of Python's classes compiled code takes apart, and as what."""

from __future__ import annotations

import collections
import enum
import sys
import types
from typing import Any

import numpy as np

from mlirjit._base.transforms import Compilable, WithRule
from mlirjit._native.dispatch import Dispatcher
from mlirjit._native.function import Function
from mlirjit._native.kinds import use_categories
from mlirjit._values.numba_types import as_dtype, is_number_type

# Code is compiled for each one of these, and not for its class.
STATIC = (
    type,
    np.dtype,
    np.ufunc,
    types.FunctionType,
    types.BuiltinFunctionType,
    Dispatcher,
    Function,
    WithRule,
    Compilable,
    type(np.sum),
)
_BY_CLASS: dict[type, str] = {
    **dict.fromkeys([bool, int, float, complex, str, type(None)], "plain"),
    **dict.fromkeys([np.ndarray, np.recarray, np.memmap], "array"),
    **dict.fromkeys([list, collections.deque], "list"),
    **dict.fromkeys([set, frozenset], "set"),
    **dict.fromkeys(
        [dict, collections.defaultdict, collections.OrderedDict, collections.Counter], "dict"
    ),
    range: "range",
    tuple: "tuple",
    types.SimpleNamespace: "object",
}
_ARRAY_PROTOCOLS = (
    "__array__",
    "__array_interface__",
    "__array_function__",
    "__array_ufunc__",
    "__dlpack__",
)
# With one of these, reading or making an object does more than its fields say.
_HOOKS = frozenset(["__getattr__", "__getattribute__", "__new__", "__del__", *_ARRAY_PROTOCOLS])
_HEAP_TYPE = 1 << 9


def is_plain_class(kind: type) -> bool:
    """Whether it is the user's, and its instances are just their attributes."""
    owners = [x for x in kind.__mro__[:-1] if x.__module__ not in ("abc", "typing")]
    home = getattr(sys.modules.get(kind.__module__), "__file__", None) or ""
    is_standard = kind.__module__.partition(".")[0] in sys.stdlib_module_names - {
        "types",
        "builtins",
    } and (not home or home.startswith(sys.base_prefix))
    # Compiled code does what these classes' `__setattr__` does.
    is_known = hasattr(kind, "__dataclass_fields__") or hasattr(kind, "_mlirjit_fields")
    return kind is types.SimpleNamespace or (
        bool(owners)
        and not (is_standard or kind.__module__.startswith("mlirjit."))
        and all(x.__flags__ & _HEAP_TYPE and _HOOKS.isdisjoint(vars(x)) for x in owners)
        and (is_known or kind.__setattr__ is object.__setattr__)  # type: ignore[comparison-overlap]
    )


def category_of(kind: Any) -> str:
    """As `_native/kinds.pyx` names them."""
    if known := _BY_CLASS.get(kind) or vars(kind).get("_mlirjit_category"):
        return known
    if issubclass(kind, enum.Enum):
        return "member"
    if issubclass(kind, np.generic):
        return "scalar"
    if issubclass(kind, tuple) and hasattr(kind, "_make"):
        return "tuple"
    if kind.__module__.startswith("numba.typed"):
        return "dict" if hasattr(kind, "keys") else "list"
    if issubclass(kind, STATIC) or kind.__module__.startswith(
        ("numba.", "mlirjit.numba", "mlirjit._values.numba")
    ):
        return "static"
    return "object" if is_plain_class(kind) else "opaque"


def is_container(value: Any) -> bool:
    """Whether it is passed as an object, which compiled code then takes apart."""
    category = category_of(type(value))
    if category in ("array", "scalar"):
        return bool(value.dtype.kind in "mM" or value.dtype.names)
    return category in ("list", "set", "dict", "range", "object")


def _declared_dtypes(container: Any) -> tuple[Any, ...]:
    """Of a typed list's items, or a typed dict's keys and values; None for what is no number."""
    if not getattr(container, "_typed", False):
        return ()
    own = container._numba_type_
    types = (own.key_type, own.value_type) if hasattr(own, "key_type") else (own.item_type,)
    return tuple(as_dtype(x) if is_number_type(x) else None for x in types)


use_categories(category_of, _declared_dtypes)
