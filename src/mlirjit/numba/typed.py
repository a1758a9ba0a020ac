"""`List` and `Dict`, which are Python's own with a declared type for their numbers."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from mlirjit._values.numba_types import is_number_type


def _converted(type_: Any, value: Any) -> Any:
    return type_.cast_python_value(value) if is_number_type(type_) else value


class List(list[Any]):
    _mlirjit_category = "list"
    _item_type: Any = None

    @classmethod
    def empty_list(cls, item_type: Any, allocated: int = 0) -> List:
        made = cls()
        made._item_type = item_type
        return made

    def append(self, item: Any) -> None:
        super().append(_converted(self._item_type, item))

    def extend(self, items: Iterable[Any]) -> None:
        super().extend([_converted(self._item_type, item) for item in items])


class Dict(dict[Any, Any]):
    _mlirjit_category = "dict"
    _value_type: Any = None

    @classmethod
    def empty(cls, key_type: Any, value_type: Any, n_keys: int = 0) -> Dict:
        made = cls()
        made._value_type = value_type
        return made

    def __setitem__(self, key: Any, value: Any) -> None:
        super().__setitem__(key, _converted(self._value_type, value))
