"""Lists that change, or whose length is not known while compiling. A deque is one too."""

from __future__ import annotations

import collections
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from mlirjit._frontend.ir.builder import Builder
from mlirjit._frontend.ir.refusal import Refusal
from mlirjit._frontend.library.containers.base import NAN_SOUGHT, Container, has_nan, run
from mlirjit._frontend.library.prelude import integer
from mlirjit._frontend.ops import elementwise
from mlirjit._frontend.ops.indexing import resolve_slice
from mlirjit._frontend.ops.iteration import Range, as_sequential, fixed_items, is_short, unpacked
from mlirjit._frontend.ops.registry import implements, intrinsic, overload
from mlirjit._frontend.ops.sequences import stacked
from mlirjit._frontend.values import heap
from mlirjit._frontend.values.arrays import Array, allocate
from mlirjit._frontend.values.buffers import buffer_type
from mlirjit._frontend.values.coercions import as_integer
from mlirjit._frontend.values.control import when
from mlirjit._frontend.values.heap import Word
from mlirjit._frontend.values.model import describe, model_of
from mlirjit._frontend.values.numbers import FLOAT64, LONGEST, Scalar, number, require
from mlirjit._frontend.values.slots import Slot, slot_at
from mlirjit._frontend.values.tuples import TUPLE_METHODS
from mlirjit._frontend.values.values import FixedList, Method, Missing, Sequential

_LENGTH, _CAPACITY, _ITEMS = range(3)


class List(Container):
    methods: ClassVar[dict[str, Any]] = {}
    FORM = "list"

    @property
    def _width(self) -> int:
        return heap.width_of(self.slots[0].pattern)

    def at(self, index: Scalar) -> Any:
        """The index is in bounds."""
        return heap.get(self.header(_ITEMS), index * self._width, Word.ITEM, self.slots[0])

    def put(self, index: Scalar, value: Any) -> None:
        words = heap.encoded(index.builder, self.slots[0], value)
        heap.put(self.header(_ITEMS), index * len(words), Word.ITEM, words)
        index.builder.note_state([f"{self.slots[0].origin} item"])

    def splice(self, start: Scalar, removed: Scalar | int, added: Scalar | int) -> None:
        """The items that are added must be stored next."""
        is_plain = heap.is_plain(self.slots[0].pattern)
        operands = self.address, start, removed, added, self._width, is_plain
        heap.runtime(start.builder, "mlirjit_splice", *operands)
        self.note_change()

    def append(self, builder: Builder, value: Any) -> None:
        words, count = heap.encoded(builder, self.slots[0], value), self.length(builder)
        when(count.equals(self.header(_CAPACITY)), lambda: self.splice(count, 0, 1))
        heap.store(self.address, _LENGTH, Word.HEADER, count + 1)
        heap.put(self.header(_ITEMS), count * len(words), Word.ITEM, words)
        self.note_change()

    def drop_last(self, builder: Builder) -> None:
        last = self.length(builder) - 1
        if not heap.is_plain(self.slots[0].pattern):
            zeros = [number(builder, 0)] * self._width
            heap.put(self.header(_ITEMS), last * self._width, Word.ITEM, zeros)
        heap.store(self.address, _LENGTH, Word.HEADER, last)
        self.note_change()

    def place_of(self, builder: Builder, key: Any, message: str) -> Scalar:
        index, count = as_integer(key, "a list's index"), self.length(builder)
        place = index if index.low >= 0 else (index < 0).select(index + count, index)
        if builder.checks or self.slots[0].pattern is Missing.NOTHING:
            require((place >= 0) & (place < count), IndexError, message)
        return place.within(0, LONGEST)

    def iterate(self, builder: Builder) -> Sequential:
        watched = frozenset([self.slots[0].origin])
        return Sequential(
            self.length(builder), self.at, watched, lambda i: i < self.length(builder)
        )

    def get_item(self, builder: Builder, key: Any) -> Any:
        if isinstance(key, slice):
            return run(builder, _sliced, self, *resolve_slice(key, self.length(builder)))
        return self.at(self.place_of(builder, key, "list index out of range"))

    def set_item(self, builder: Builder, key: Any, value: Any) -> None:
        if self.kind is tuple:
            raise Refusal("cannot store into a tuple", "use a list")
        if isinstance(key, slice):
            run(builder, _assign, self, *self._span(builder, key), value)
        else:
            self.slots[0].hold(builder, value)
            self.put(self.place_of(builder, key, "list assignment index out of range"), value)

    def delete_item(self, builder: Builder, key: Any) -> None:
        if self.kind is tuple:
            raise Refusal("cannot delete from a tuple", "use a list")
        if isinstance(key, slice):
            run(builder, _delete, self, *self._span(builder, key))
        else:
            self.splice(self.place_of(builder, key, "list assignment index out of range"), 1, 0)

    def _span(self, builder: Builder, key: slice) -> tuple[Scalar, Scalar, Scalar]:
        start, count, step = resolve_slice(key, length := self.length(builder))
        return start.min(length), count, step

    def contains(self, builder: Builder, item: Any) -> Any:
        return run(builder, _place_in, self, item, number(builder, 0), self.length(builder)) >= 0

    def operate(self, builder: Builder, name: str, operands: Sequence[Any]) -> Any:
        if any(isinstance(x, Array) for x in operands):
            return NotImplemented
        kinds = {_family_of(x) for x in operands}
        if len(kinds) == 1 and len(operands) == 2 and name in _OPERATORS:
            return run(builder, _OPERATORS[name], *operands)
        if name == "multiply" and isinstance(count := operands[operands[0] is self], Scalar):
            return run(builder, _repeated, self, count)
        if name in ("equal", "not_equal", "greater", "greater_equal"):
            return number(builder, False) if name == "equal" else NotImplemented
        raise Refusal(
            f"this operator cannot take {' and '.join(map(describe, operands))}",
            "convert the list with np.array()",
        )

    def update(self, builder: Builder, name: str, operand: Any) -> Any:
        if self.kind is tuple or _is_ndarray(operand):
            return NotImplemented
        if name == "add":
            run(builder, _extend, self, operand)
        elif name == "multiply":
            self.set_item(builder, slice(None), run(builder, _repeated, self, operand))
        return self if name in ("add", "multiply") else NotImplemented

    def as_array(self, builder: Builder) -> Array:
        if self.slots[0].pattern is Missing.NOTHING:
            return allocate(builder, FLOAT64, [number(builder, 0)])
        return stacked(builder, self.iterate(builder), elementwise.as_array)


@dataclass(eq=False)
class Window(List):
    """A deque with a `maxlen`."""

    maxlen: Any = None

    def parts(self) -> Sequence[Any]:
        return self.address, self.maxlen

    def with_parts(self, parts: Sequence[Any]) -> Window:
        return Window(parts[0], self.slots, self.kind, parts[1])

    def get_attribute(self, builder: Builder, name: str) -> Any:
        if name == "maxlen":
            return self.maxlen
        if name in ("append", "appendleft"):
            own = List(self.address, self.slots, self.kind), self.maxlen, name
            return Method(_push, own)
        if name in ("insert", "copy"):
            raise Refusal(f".{name} of a deque with a maxlen cannot be compiled")
        return super().get_attribute(builder, name)

    def operate(self, builder: Builder, name: str, operands: Sequence[Any]) -> Any:
        if name in ("add", "multiply") and not any(isinstance(x, Array) for x in operands):
            raise Refusal(
                "this operator cannot take a deque with a maxlen", "convert it with list()"
            )
        return super().operate(builder, name, operands)

    def update(self, builder: Builder, name: str, operand: Any) -> Any:
        if name != "multiply" or _is_ndarray(operand):
            return super().update(builder, name, operand)
        run(builder, _repeat_within, self, operand)
        return self

    def format(self, formats: Any) -> dict[str, Any]:
        raise Refusal("a deque with a maxlen cannot be handed to Python", "convert it with list()")


def _is_ndarray(operand: Any) -> bool:
    """Python leaves `items += array` and its kin to NumPy, which makes a new array."""
    if isinstance(operand, Array):
        return buffer_type(operand) is None
    return model_of(operand).python_type() is np.ndarray


def _family_of(value: Any) -> type | None:
    """Sequences of one family can be compared and joined."""
    kind = None if isinstance(value, Scalar) else model_of(value).python_type()
    return next((x for x in (tuple, collections.deque) if kind and issubclass(kind, x)), None) or (
        list if isinstance(value, List | list) else None
    )


def new_list(builder: Builder, kind: Any = list, slot: Slot | None = None) -> List:
    return List(heap.new_words(builder, 3), (slot or slot_at(builder),), kind)


def list_of(builder: Builder, items: Sequence[Any]) -> List:
    made = new_list(builder)
    for item in items:
        made.slots[0].hold(builder, item)
    if items:
        made.splice(number(builder, 0), 0, len(items))
    for place, item in enumerate(items):
        made.put(number(builder, place), item)
    return made


def written(builder: Builder, items: list[Any]) -> FixedList | List:
    """A list that has just been made. It is kept item by item, unless it will be changed."""
    site = ("list", builder.site())
    return list_of(builder, items) if builder.facts.knows(site) else FixedList(items, [site])


empty = intrinsic(lambda builder, kind=list: new_list(builder, kind))
# It shares the other's slot, so that its items can be copied as they are.
_another = intrinsic(lambda builder, like: new_list(builder, like.kind, like.slots[0]))
at = intrinsic(lambda builder, items, i: items.at(i))
put = intrinsic(lambda builder, items, i, value: items.put(i, value))
_splice = intrinsic(lambda builder, items, *numbers: items.splice(*numbers))
_drop_last = intrinsic(lambda builder, items: items.drop_last(builder))
_place_of = intrinsic(lambda builder, items, key, message: items.place_of(builder, key, message))
_will_hold = intrinsic(lambda builder, items, value: items.slots[0].hold(builder, value) is None)
_is_window = intrinsic(lambda builder, items: number(builder, isinstance(items, Window)))
_append = List.methods["append"] = intrinsic(
    lambda builder, items, value, /: items.append(builder, value)
)


@overload()
def collected(items: Any, kind: Any = list) -> Any:
    result = empty(kind)
    for item in items:
        _append(result, item)
    return result


def as_list(builder: Builder, items: Any) -> List:
    """The items as a list, which may be the same object and so must not be changed."""
    return items if isinstance(items, List) else run(builder, collected, items)


def has_fixed_count(builder: Builder, items: Any) -> bool:
    """Whether it can be indexed, and its length is known while compiling."""
    if isinstance(items, Array | Range | Sequential):
        return as_sequential(builder, items).count.constant is not None
    return False


def joined(builder: Builder, parts: Sequence[Any]) -> Any:
    """As `[*a, *b]` is."""
    known = [
        unpacked(builder, x)
        if is_short(x) or has_fixed_count(builder, x)
        else fixed_items(builder, x)
        for x in parts
    ]
    if all(items is not None for items in known):
        return written(builder, [item for items in known for item in items or ()])
    result = new_list(builder)
    for part, items in zip(parts, known, strict=True):
        run(builder, _extend, result, part if items is None else tuple(items))
    return result


def list_from(builder: Builder, items: Sequential) -> List:
    return run(builder, collected, items)  # type: ignore[no-any-return]


@overload()
def _sliced(items: Any, start: Any, count: Any, step: Any) -> Any:
    result = _another(items)
    if count:
        _splice(result, 0, 0, count)
    for i in range(count):
        put(result, i, at(items, start + i * step))
    return result


@overload()
def _assign(items: Any, start: Any, count: Any, step: Any, values: Any) -> None:
    new = collected(values)
    if step != 1 and len(new) != count:
        raise ValueError(
            f"attempt to assign sequence of size {len(new)} to extended slice of size {count}"
        )
    if step == 1:
        _splice(items, start, count, len(new))
    for i in range(len(new)):
        put(items, start + i * step, at(new, i))


@overload()
def _delete(items: Any, start: Any, count: Any, step: Any) -> None:
    if count == 0:
        return
    first, stride = min(start, start + (count - 1) * step), abs(step)
    kept = first
    for i in range(first, first + (count - 1) * stride if stride > 1 else first):
        if (i - first) % stride:
            put(items, kept, at(items, i))
            kept += 1
    _splice(items, kept, count, 0)


@overload()
def _place_in(items: Any, wanted: Any, start: Any, stop: Any) -> Any:
    for i in range(start, stop):
        if items[i] == wanted:
            return i
    _require_no_nan(items, wanted, start, stop)
    return -1


def _require_no_nan(items: Any, wanted: Any, start: Any, stop: Any) -> None:
    if has_nan(wanted):
        for i in range(start, stop):
            if has_nan(items[i]):
                raise ValueError(NAN_SOUGHT)


@overload()
def _joined(a: Any, b: Any) -> Any:
    result = collected(a, type(a))
    for item in b:
        _append(result, item)
    return result


@overload()
def _repeated(items: Any, count: Any) -> Any:
    result, size, times = (
        empty(type(items)),
        len(items),
        max(integer(count, "a number of copies"), 0),
    )
    if size and times:
        _will_hold(result, items[0])
        _splice(result, 0, 0, size * times)
        for k in range(size):
            item = items[k]
            for i in range(times):
                put(result, i * size + k, item)
    return result


def _first_difference(a: Any, b: Any) -> Any:
    for i in range(min(len(a), len(b))):
        if a[i] != b[i]:
            return i
    return -1


@overload()
def _are_equal(a: Any, b: Any) -> Any:
    return len(a) == len(b) and _first_difference(a, b) < 0


@overload()
def _is_less(a: Any, b: Any) -> Any:
    i = _first_difference(a, b)
    return len(a) < len(b) if i < 0 else bool(a[i] < b[i])


@overload()
def _is_at_most(a: Any, b: Any) -> Any:
    i = _first_difference(a, b)
    return len(a) <= len(b) if i < 0 else bool(a[i] <= b[i])


_OPERATORS = {"add": _joined, "equal": _are_equal, "less": _is_less, "less_equal": _is_at_most}


@List.method
def _extend(self: Any, items: Any, /) -> None:
    if _is_window(self) and _is_window(items):
        # It may be the same deque, which drops items as it takes them.
        for item in collected(items):
            self.append(item)
    elif isinstance(items, list | collections.deque):
        # It may be the same list.
        for i in range(len(items)):
            self.append(items[i])
    else:
        for item in items:
            self.append(item)


@List.method
def _insert(self: Any, index: Any, value: Any, /) -> None:
    place = integer(index, "the index")
    place = min(max(place + len(self) if place < 0 else place, 0), len(self))
    _will_hold(self, value)
    _splice(self, place, 0, 1)
    put(self, place, value)


@List.method
def _pop(self: Any, index: Any = -1, /) -> Any:
    if not self:
        raise IndexError("pop from empty list")
    place = _place_of(self, index, "pop index out of range")
    item = at(self, place)
    if index == -1:
        _drop_last(self)
    else:
        _splice(self, place, 1, 0)
    return item


@List.method
def _popleft(self: Any) -> Any:
    return self.pop(0)


@List.method
def _appendleft(self: Any, value: Any, /) -> None:
    self.insert(0, value)


@List.method
def _index(self: Any, value: Any, start: Any = None, stop: Any = None, /) -> Any:
    span = range(len(self))[start:stop]
    place = _place_in(self, value, span.start, span.stop)
    if place < 0:
        raise ValueError("the value is not in list")
    return place


@List.method
def _remove(self: Any, value: Any, /) -> None:
    place = _place_in(self, value, 0, len(self))
    if place < 0:
        raise ValueError("list.remove(x): x not in list")
    _splice(self, place, 1, 0)


@List.method
def _count(self: Any, value: Any, /) -> Any:
    count = 0
    for item in self:
        count += int(item == value)
    _require_no_nan(self, value, 0, len(self))
    return count


TUPLE_METHODS.update({"*": _repeated, "index": _index, "count": _count})


@List.method
def _reverse(self: Any) -> None:
    for i in range(len(self) // 2):
        j = len(self) - 1 - i
        first, last = at(self, i), at(self, j)
        put(self, i, last)
        put(self, j, first)


@List.method
def _clear(self: Any) -> None:
    _splice(self, 0, len(self), 0)


@List.method
def _copy(self: Any) -> Any:
    return _sliced(self, 0, len(self), 1)


@List.method
def _sort(self: Any, *, key: Any = None, reverse: Any = False) -> None:
    self[:] = sorted(self, key=key, reverse=reverse)


@overload(collections.deque)
def _deque(iterable: Any = (), maxlen: Any = None) -> Any:
    if maxlen is None:
        return collected(iterable, collections.deque)
    if maxlen < 0:
        raise ValueError("maxlen must be non-negative")
    window = _new_window(integer(maxlen, "maxlen"))
    window.extend(iterable)
    return window


@intrinsic
def _new_window(builder: Builder, maxlen: Scalar) -> Window:
    return Window(heap.new_words(builder, 3), (slot_at(builder),), collections.deque, maxlen)


@overload()
def _push(window: Any, value: Any, /) -> None:
    items, maxlen, name = window
    items.append(value) if name == "append" else items.appendleft(value)
    if len(items) > maxlen:
        items.popleft() if name == "append" else items.pop()


@overload()
def _repeat_within(window: Any, count: Any) -> None:
    enough = window.maxlen // max(len(window), 1) + 1
    items = _repeated(window, min(integer(count, "a number of copies"), enough))
    window.clear()
    window.extend(items)


@implements(method="tolist")
def _tolist(builder: Builder, a: Any) -> Any:
    return run(builder, _nested, a)


@overload()
def _nested(a: Any) -> Any:
    if np.ndim(a) == 0:
        return a.item()
    result = empty()
    for row in a:
        result.append(_nested(row))
    return result
