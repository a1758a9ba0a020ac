"""Dicts, in the order of insertion. A `defaultdict` and a `Counter` are dicts too."""

from __future__ import annotations

import collections
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from mlirjit._frontend.ir.builder import Builder
from mlirjit._frontend.ir.refusal import Refusal
from mlirjit._frontend.library.containers.base import run
from mlirjit._frontend.library.containers.tables import (
    HEADER_WORDS,
    Table,
    as_key,
    end,
    entries_of,
    entry_at,
    find,
    key_in,
    keys_of,
)
from mlirjit._frontend.library.prelude import refuse
from mlirjit._frontend.ops.registry import implements, intrinsic, overload
from mlirjit._frontend.values import heap
from mlirjit._frontend.values.heap import Word
from mlirjit._frontend.values.model import Dynamic, is_static, model_of
from mlirjit._frontend.values.numbers import Scalar, number
from mlirjit._frontend.values.slots import slot_at
from mlirjit._frontend.values.values import Sequential


@dataclass(eq=False)
class Dict(Table):
    # Of a defaultdict: what makes a missing value.
    factory: Any = None

    methods: ClassVar[dict[str, Any]] = {}
    FORM = "dict"

    def form(self) -> Hashable:
        return super().form(), getattr(self.factory, "syntax", self.factory)

    def find(self, builder: Builder, key: Any) -> Scalar:
        def look(words: Any) -> Scalar:
            return heap.query(builder, "mlirjit_dict_find", self.address, words, *self._widths)

        return self.search(builder, as_key(builder, key, False), look)

    @property
    def _widths(self) -> tuple[int, int]:
        return self.key_width, self.width

    def value_in(self, entry: Scalar) -> Any:
        return heap.get(entry, 1 + self.key_width, Word.ITEM, self.slots[1])

    def remove(self, entry: Scalar) -> None:
        heap.runtime(entry.builder, "mlirjit_dict_remove", self.address, entry, self.width)
        self.note_change()

    def get_item(self, builder: Builder, key: Any) -> Any:
        return run(builder, _looked_up, self, key)

    def set_item(self, builder: Builder, key: Any, value: Any) -> None:
        sought = self.stored_key(builder, self.key_to_add(builder, key))
        words = heap.encoded(builder, self.slots[1], value)
        entry = heap.fetch(builder, "mlirjit_dict_add", self.address, sought, *self._widths)
        heap.put(entry, 1 + self.key_width, Word.ITEM, words)
        self.note_change()

    def delete_item(self, builder: Builder, key: Any) -> None:
        run(builder, _pop, self, key, *[number(builder, 0)] * (self.kind is collections.Counter))

    def operate(self, builder: Builder, name: str, operands: Sequence[Any]) -> Any:
        for other in operands:
            model_of(other).as_dynamic(builder)
        if not all(isinstance(x, Dict) for x in operands) or self.kind is collections.Counter:
            return NotImplemented
        body = {"equal": _are_equal, "bitwise_or": _merged}.get(name)
        return run(builder, body, *operands) if body else NotImplemented

    def update(self, builder: Builder, name: str, operand: Any) -> Any:
        if name != "bitwise_or" or self.kind is collections.Counter:
            return NotImplemented
        run(builder, _update, self, operand)
        return self

    def format(self, formats: Any) -> dict[str, Any]:
        made_with = [] if self.factory is None else [self.factory]
        return super().format(formats) | {"arguments": list(map(formats.name_of, made_with))}


@dataclass(eq=False)
class DictView(Dynamic):
    """`keys()`, `values()` or `items()`."""

    of: Any
    name: str

    def describe(self) -> str:
        return f"a dict's {self.name}"

    def python_type(self) -> type:
        return type(getattr({}, self.name)())

    def parts(self) -> Sequence[Any]:
        return [self.of]

    def with_parts(self, parts: Sequence[Any]) -> DictView:
        return type(self)(parts[0], self.name)

    def form(self) -> Hashable:
        return self.name

    def length(self, builder: Builder) -> Any:
        return self.of.length(builder)

    def truth(self, builder: Builder) -> Any:
        return self.of.truth(builder)

    def generate(self, builder: Builder) -> Any:
        body = {"keys": keys_of, "values": _values_of, "items": _items_of}[self.name]
        return run(builder, body, self.of)

    def indexed(self, builder: Builder) -> Sequential:
        """Each value is read when it is asked for."""
        keys = run(builder, list, self.of).iterate(builder)

        def item(i: Scalar) -> Any:
            if self.name == "keys":
                return keys.item(i)
            value = self.of.get_item(builder, key := keys.item(i))
            return value if self.name == "values" else (key, value)

        return Sequential(keys.count, item)

    def contains(self, builder: Builder, item: Any) -> Any:
        return (
            self.of.contains(builder, item)
            if self.name == "keys"
            else super().contains(builder, item)
        )


def new_dict(builder: Builder, kind: Any = dict, factory: Any = None) -> Dict:
    slots = slot_at(builder), slot_at(builder)
    return Dict(heap.new_words(builder, HEADER_WORDS), slots, kind, factory)


_empty = intrinsic(new_dict)
_another = intrinsic(lambda builder, like: like.with_parts([heap.new_words(builder, HEADER_WORDS)]))
_factory_of = intrinsic(lambda builder, table: table.factory)
_value_in = intrinsic(lambda builder, table, entry: table.value_in(entry))
_remove = intrinsic(lambda builder, table, entry: table.remove(entry))

for _name in ("keys", "values", "items"):
    Dict.methods[_name] = lambda builder, table, *, name=_name: DictView(table, name)


@overload()
def _values_of(table: Any) -> Any:
    for entry in entries_of(table):
        yield _value_in(table, entry)


@overload()
def _items_of(table: Any) -> Any:
    for entry in entries_of(table):
        yield key_in(table, entry), _value_in(table, entry)


@overload()
def _looked_up(table: Any, key: Any) -> Any:
    entry = find(table, key)
    if entry:
        return _value_in(table, entry)
    if isinstance(table, collections.Counter):
        return 0
    if _factory_of(table) is None:
        raise KeyError(key)
    table[key] = value = _factory_of(table)()
    return value


@overload()
def _are_equal(a: Any, b: Any) -> Any:
    if isinstance(a, collections.OrderedDict) and isinstance(b, collections.OrderedDict):
        return list(a.items()) == list(b.items())
    return len(a) == len(b) and all(key in b and b[key] == value for key, value in a.items())


@overload()
def _merged(a: Any, b: Any) -> Any:
    result = _empty(type(a), _factory_of(a))
    result.update(a)
    result.update(b)
    return result


@Dict.method
def _get(self: Any, key: Any, default: Any = None, /) -> Any:
    entry = find(self, key)
    return _value_in(self, entry) if entry else default


@Dict.method
def _setdefault(self: Any, key: Any, default: Any = None, /) -> Any:
    entry = find(self, key)
    if entry:
        return _value_in(self, entry)
    self[key] = default
    return default


@Dict.method
def _pop(self: Any, key: Any, default: Any = ..., /) -> Any:
    entry = find(self, key)
    if entry:
        value = _value_in(self, entry)
        _remove(self, entry)
        return value
    if default is ...:
        raise KeyError(key)
    return default


@Dict.method
def _popitem(self: Any, last: Any = True) -> Any:
    if not self:
        raise KeyError("popitem(): dictionary is empty")
    entry = entry_at(self, end(self) - 1) if last else next(entries_of(self))
    item = key_in(self, entry), _value_in(self, entry)
    _remove(self, entry)
    return item


@Dict.method
def _move_to_end(self: Any, key: Any) -> None:
    self[key] = self.pop(key)


@Dict.method
def _clear(self: Any) -> None:
    while self:
        _remove(self, entry_at(self, end(self) - 1))


@Dict.method
def _update(self: Any, other: Any = (), /) -> None:
    if isinstance(self, collections.Counter) and not isinstance(other, dict):
        for key in other:
            self[key] += 1
    else:
        for key, value in other.items() if isinstance(other, dict) else other:
            self[key] = self[key] + value if isinstance(self, collections.Counter) else value


@Dict.method
def _copy(self: Any) -> Any:
    result = _another(self)
    for key, value in self.items():
        result[key] = value
    return result


@Dict.method
def _most_common(self: Any, n: Any = None) -> Any:
    ranked = sorted(self.items(), key=lambda item: item[1], reverse=True)
    return ranked if n is None else ranked[: max(n, 0)]


@overload()
def filled(kind: Any, factory: Any, items: Any = (), /, **named: Any) -> Any:
    result = _empty(kind, factory)
    result.update(items)
    result.update(named)
    return result


@implements(collections.defaultdict)
def _defaultdict(builder: Builder, factory: Any = None, /, *items: Any) -> Any:
    if not is_static(factory):
        raise Refusal("a defaultdict's factory must be known while compiling")
    return run(builder, filled, collections.defaultdict, factory, *items)


for _kind in (collections.Counter, collections.OrderedDict):
    implements(_kind)(lambda builder, *items, kind=_kind: run(builder, filled, kind, None, *items))


@overload()
def from_keys(keys: Any, value: Any = None, /) -> Any:
    if isinstance(value, list | dict | set):
        refuse("every key would share that one container", "write a dict comprehension")
    return {key: value for key in keys}  # noqa: C420
