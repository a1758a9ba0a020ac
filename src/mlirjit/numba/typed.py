"""`List` and `Dict`, which are Python's own with a declared type for their numbers."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from typing import Any

from mlirjit._values.numba_types import DictType, ListType, is_number_type


def _converted(type_: Any, value: Any) -> Any:
    return type_.cast_python_value(value).item() if is_number_type(type_) else value


class List(list[Any]):
    _mlirjit_category = "list"
    _typed, _item_type = False, None

    @classmethod
    def empty_list(cls, item_type: Any, allocated: int = 0) -> List:
        made = cls()
        made._typed, made._item_type = True, item_type
        return made

    @property
    def _numba_type_(self) -> ListType:
        return ListType(self._item_type)

    def append(self, item: Any) -> None:
        super().append(_converted(self._item_type, item))

    def insert(self, index: Any, item: Any) -> None:
        super().insert(index, _converted(self._item_type, item))

    def extend(self, items: Iterable[Any]) -> None:
        super().extend([_converted(self._item_type, item) for item in items])

    def __setitem__(self, key: Any, value: Any) -> None:
        convert = functools.partial(_converted, self._item_type)
        super().__setitem__(
            key, list(map(convert, value)) if isinstance(key, slice) else convert(value)
        )


class Dict(dict[Any, Any]):
    _mlirjit_category = "dict"
    _typed, _numba_type_ = False, DictType(None, None)

    @classmethod
    def empty(cls, key_type: Any, value_type: Any, n_keys: int = 0) -> Dict:
        made = cls()
        made._typed, made._numba_type_ = True, DictType(key_type, value_type)
        return made

    def __setitem__(self, key: Any, value: Any) -> None:
        own = self._numba_type_
        super().__setitem__(_converted(own.key_type, key), _converted(own.value_type, value))
