"""`jitclass`."""

from __future__ import annotations

import functools
import typing
from types import FunctionType
from typing import Any

from mlirjit._values.numba_types import Type, from_dtype, is_number_type
from mlirjit.numba._dispatch import njit
from mlirjit.numba._unsupported import inert_attribute

__getattr__ = inert_attribute


def _set_field(instance: Any, name: str, value: Any) -> None:
    type_ = instance._mlirjit_fields.get(name)
    object.__setattr__(instance, name, value if type_ is None else type_(value))


def jitclass(cls_or_spec: Any = None, spec: Any = None) -> Any:
    """Compiles a class's methods. A number that is stored in a field takes its declared type."""
    if not isinstance(cls_or_spec, type):
        return functools.partial(jitclass, spec=cls_or_spec or spec)
    kind: Any = cls_or_spec
    hints = typing.get_type_hints(kind)
    types = {name: from_dtype(x) for name, x in hints.items() if x in (bool, int, float, complex)}
    kind._mlirjit_fields = {
        name: x for name, x in (types | dict(spec or ())).items() if is_number_type(x)
    }
    kind.class_type = Type(kind.__name__)
    kind.class_type.instance_type = kind.class_type
    for name, member in list(vars(kind).items()):
        if isinstance(member, FunctionType):
            setattr(kind, name, njit(member))
    kind.__setattr__ = _set_field
    return kind
