"""Python's `sorted`, and `min` and `max` by a key."""

from __future__ import annotations

from typing import Any

import numpy as np

from mlirjit._frontend.ir.builder import Builder
from mlirjit._frontend.ir.refusal import Refusal
from mlirjit._frontend.library.prelude import positions
from mlirjit._frontend.ops.iteration import as_sequential, use_up
from mlirjit._frontend.ops.lists import Columns
from mlirjit._frontend.ops.registry import Caller, higher_order, intrinsic, overload
from mlirjit._frontend.values.numbers import from_value, number
from mlirjit._frontend.values.values import Sequential

# Python sorts runs up to this long by binary insertion alone.
_LONGEST_INSERTED = 63


def reusable(items: Any) -> Any:
    """An iterator's items, which can then be gone through again."""
    return Sequential(items.count, items.item) if isinstance(items, Sequential) else items


@overload()
def extreme(items: Any, key: Any, default: Any, is_max: Any) -> Any:
    if default is not ... and len(items) == 0:
        return default
    if len(items) == 0:
        raise ValueError(("max" if is_max else "min") + "() arg is an empty sequence")
    best, best_key, is_first = 0, _key_of(_item_of(items, 0), key), True
    for i, item in enumerate(items):
        if not is_first:
            own = _key_of(item, key)
            if own > best_key if is_max else own < best_key:
                best, best_key = i, own
        is_first = False
    return _item_of(items, best)


def _key_of(item: Any, key: Any) -> Any:
    return item if key is None else key(item)


_item_of = intrinsic(lambda builder, items, i: as_sequential(builder, items).item(i))


def _is_less(keys: Any, i: Any, j: Any) -> Any:
    for column in keys:
        if column[i] != column[j]:
            return bool(column[i] < column[j])
    return False


def _insert_as_python(keys: Any, order: Any) -> None:
    """For keys with NaNs, whose places depend on which pairs are compared."""
    count = 1
    falls = len(order) > 1 and _is_less(keys, order[1], order[0])
    while count < len(order) and _is_less(keys, order[count], order[count - 1]) == falls:
        count += 1
    if falls:
        order[:count] = order[:count][::-1]
    for end in range(count, len(order)):
        item, low, high = order[end], 0, end
        while low < high:
            middle = (low + high) >> 1
            if _is_less(keys, item, order[middle]):
                high = middle
            else:
                low = middle + 1
        for i in range(end, low, -1):
            order[i] = order[i - 1]
        order[low] = item


@overload()
def _order_of(keys: Any, reverse: Any) -> Any:
    """Stable either way, as Python's is: it reverses the list before and after."""
    count, step, columns, has_nan = len(keys[0]), -1 if reverse else 1, (), False
    for column in keys:
        columns, has_nan = (*columns, column[::step]), has_nan or bool(np.isnan(column).any())
    if not has_nan:
        order = np.lexsort(columns[::-1])
    elif count <= _LONGEST_INSERTED:
        order = np.arange(count)
        _insert_as_python(columns, order)
    else:
        raise ValueError("sorted() has no order for NaNs; use np.sort(), which puts them last")
    return (count - 1 - order)[::-1].copy() if reverse else order


@overload()
def _fixed_in_order(items: Any, order: Any) -> Any:
    result = ()
    for k in positions(len(items)):
        result = (*result, items[int(order[k])])
    return [*result]


@higher_order(sorted)
def _sorted(
    builder: Builder, call: Caller, iterable: Any, /, *, key: Any = None, reverse: Any = None
) -> Any:
    use_up(builder, iterable)
    if isinstance(iterable, tuple | list) and not iterable:
        return []
    items = as_sequential(builder, iterable)
    keys = Columns.of(
        builder,
        items if key is None else Sequential(items.count, lambda i: call(key, items.item(i))),
    )
    if any(column.dtype.kind == "c" for column in keys.columns):
        raise Refusal("complex numbers cannot be sorted by sorted()", "use np.sort(), or a key")
    order = call(
        _order_of, tuple(keys.columns), number(builder, False) if reverse is None else reverse
    ).stored()
    if isinstance(iterable, tuple | list):
        return call(_fixed_in_order, tuple(iterable), order)

    def item(i: Any) -> Any:
        place = from_value(builder, order.load([i])).converted(int)
        return items.item(place.within(0, items.count.high))

    return Columns.of(builder, Sequential(items.count, item))
