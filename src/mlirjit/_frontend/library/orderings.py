"""Python's `sorted`, and `min` and `max` by a key."""

from __future__ import annotations

from typing import Any

import numpy as np

from mlirjit._frontend.ir.builder import Builder
from mlirjit._frontend.ir.refusal import Refusal
from mlirjit._frontend.library.iterators import Flat
from mlirjit._frontend.library.prelude import is_sequence
from mlirjit._frontend.ops.iteration import as_sequential
from mlirjit._frontend.ops.registry import intrinsic, overload
from mlirjit._frontend.values.arrays import allocate
from mlirjit._frontend.values.control import Scalars, repeat
from mlirjit._frontend.values.merging import walk_arm
from mlirjit._frontend.values.numbers import Scalar
from mlirjit._frontend.values.trees import leaves_of
from mlirjit._frontend.values.values import Sequential
from mlirjit._values.meanings import overrides

# Python sorts runs up to this long by binary insertion alone.
_LONGEST_INSERTED = 63


def reusable(items: Any) -> Any:
    """An iterator's items, which can then be gone through again."""
    items = items.iterate(items.view.builder) if isinstance(items, Flat) else items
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
    count, columns = len(keys[0]), tuple(column[:: -1 if reverse else 1] for column in keys)
    if not any(np.isnan(column).any() for column in keys):
        order = np.lexsort(columns[::-1])
    elif count <= _LONGEST_INSERTED:
        order = np.arange(count)
        _insert_as_python(columns, order)
    else:
        raise ValueError("sorted() has no order for NaNs; use np.sort(), which puts them last")
    return (count - 1 - order)[::-1].copy() if reverse else order


@overload()
def _merge_order(keys: Any, reverse: Any) -> Any:
    """For keys that are not numbers. A merge of runs that double in length."""
    count, width = len(keys), 1
    order, spare = np.arange(count), np.empty(count, np.int64)
    while width < count:
        for low in range(0, count, 2 * width):
            middle, high = min(low + width, count), min(low + 2 * width, count)
            i, j = low, middle
            for k in range(low, high):
                takes_right = i == middle
                if i < middle and j < high:
                    a, b = (order[i], order[j]) if reverse else (order[j], order[i])
                    takes_right = bool(keys[a] < keys[b])
                spare[k] = order[j if takes_right else i]
                i, j = i + (not takes_right), j + takes_right
        order[:], width = spare, 2 * width
    return order


def _compares_itself(value: Any) -> bool:
    """Whether it is, or holds, a tuple whose class has its own order or equality."""
    if isinstance(value, tuple) and overrides(type(value), tuple) & {"__lt__", "__eq__"}:
        return True
    return isinstance(value, tuple | list) and any(map(_compares_itself, value))


@intrinsic
def _columns_of(builder: Builder, keys: Any) -> Any:
    """An array for each number of a key; or None unless they are numbers, or plain tuples."""
    items = as_sequential(builder, keys)
    sample = walk_arm(builder, lambda: items.item(Scalar(builder, int, builder.fresh()))).value
    if isinstance(sample, tuple) and "__lt__" in overrides(type(sample), tuple):
        return None
    if isinstance(sample, tuple | list) and any(map(_compares_itself, sample)):
        raise Refusal(
            "a tuple with its own __lt__ or __eq__ cannot be sorted as part of another",
            "give a key that has its fields",
        )
    leaves = leaves_of(sample)
    if not (leaves and all(isinstance(x, Scalar) for x in leaves)) or isinstance(sample, list):
        return None
    if any(x.dtype.kind == "c" for x in leaves):
        raise Refusal("complex numbers cannot be sorted by sorted()", "use np.sort(), or a key")
    columns = [allocate(builder, x.dtype, [items.count], keeps_units=True) for x in leaves]

    def store(i: Scalar, carried: Scalars) -> Scalars:
        for column, value in zip(columns, leaves_of(items.item(i)), strict=True):
            with builder.initializing():
                column.store([i], value.to(column.dtype))
        return ()

    repeat(items.count, (), store)
    return tuple(columns)


@overload(sorted)
def _sorted(iterable: Any, /, *, key: Any = None, reverse: Any = False) -> Any:
    items = list(iterable)
    if len(items) == 0:
        return items
    keys = items if key is None else [key(item) for item in items]
    columns = _columns_of(keys)
    order = _merge_order(keys, reverse) if columns is None else _order_of(columns, reverse)
    if is_sequence(items):
        return [*(items[int(order[k])] for k in range(len(items)))]
    unsorted = items.copy()
    for k in range(len(items)):
        items[k] = unsorted[order[k]]
    return items
