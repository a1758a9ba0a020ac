"""Sets. They go by Python's hashes, so that a loop meets their items in Python's order."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from mlirjit._frontend.ir.builder import Builder
from mlirjit._frontend.ir.refusal import Refusal
from mlirjit._frontend.library.containers.base import run
from mlirjit._frontend.library.containers.tables import (
    HEADER_WORDS,
    Table,
    as_key,
    end,
    entry_at,
    find,
    is_live,
    key_in,
)
from mlirjit._frontend.library.prelude import refuse
from mlirjit._frontend.ops.registry import intrinsic, overload
from mlirjit._frontend.ops.strings import as_str
from mlirjit._frontend.values import heap
from mlirjit._frontend.values.model import model_of
from mlirjit._frontend.values.numbers import FLOAT64, INT64, LONGEST, Scalar, number
from mlirjit._frontend.values.slots import slot_at

# Where `pop` goes on from. A set has no other use for this word.
_FINGER = 6
_MODULUS = 2**61 - 1
_PRIMES = tuple(map(np.uint64, (11400714785074694791, 14029467366897019727, 2870177450012600261)))
_TUPLE_SEED = np.uint64(2870177450012600261 ^ 3527539)


class Set(Table):
    methods: ClassVar[dict[str, Any]] = {}
    FORM = "set"

    def find(self, builder: Builder, key: Any) -> Scalar:
        def look(words: Any) -> Scalar:
            code = run(builder, _hash, key)
            return heap.query(builder, "mlirjit_set_find", self.address, words, code, self.width)

        return self.search(builder, key := as_key(builder, key, False), look)

    def add(self, builder: Builder, item: Any) -> None:
        key = self.key_to_add(builder, item)
        words, code = self.stored_key(builder, key), run(builder, _hash, key)
        heap.runtime(builder, "mlirjit_set_add", self.address, words, code, self.width)
        self.note_change()

    def remove(self, entry: Scalar) -> None:
        heap.runtime(entry.builder, "mlirjit_set_remove", self.address, entry, self.width)
        self.note_change()

    def operate(self, builder: Builder, name: str, operands: Sequence[Any]) -> Any:
        if len(operands) != 2 or name not in _OPERATORS:
            return NotImplemented
        if not all(isinstance(x, Set) for x in operands):
            for other in operands:
                model_of(other).as_dynamic(builder)
            raise Refusal("this operator takes two sets", "convert the other with set()")
        return run(builder, _OPERATORS[name], *operands)

    def update(self, builder: Builder, name: str, operand: Any) -> Any:
        if name not in _UPDATES or not isinstance(operand, Set) or self.kind is frozenset:
            return NotImplemented
        run(builder, _UPDATES[name], self, operand)
        return self


def new_set(builder: Builder, kind: Any = set) -> Set:
    return Set(heap.new_words(builder, HEADER_WORDS), (slot_at(builder),), kind)


_empty = intrinsic(new_set)
_add = intrinsic(lambda builder, items, item: items.add(builder, item))
_remove_entry = intrinsic(lambda builder, items, entry: items.remove(entry))
_finger = intrinsic(lambda builder, items: items.header(_FINGER).within(0, LONGEST))
_move_finger = intrinsic(
    lambda builder, items, i: heap.store(items.address, _FINGER, heap.Word.HEADER, i)
)
_hash_of_string = intrinsic(lambda builder, text: as_str(builder, text).hash())
Set.methods["add"] = lambda builder, items, item, /: items.add(builder, item)


@intrinsic
def _expect(builder: Builder, items: Set, count: Scalar) -> None:
    heap.runtime(builder, "mlirjit_set_expect", items.address, count, items.width)


@intrinsic
def _hash_of_float(builder: Builder, x: Scalar) -> Scalar:
    code = builder.function_of("mlirjit_hash_double", [x.to(FLOAT64)], INT64)
    return Scalar(builder, int, code.name)


@overload(hash, checks=False)
def _hash(value: Any, /) -> Any:
    if isinstance(value, str):
        return _hash_of_string(value)
    if isinstance(value, tuple):
        total = _PRIMES[2]
        for item in value:
            total += np.int64(_hash(item)).astype(np.uint64) * _PRIMES[1]
            total = (total << np.uint64(31) | total >> np.uint64(33)) * _PRIMES[0]
        code = int((total + (np.uint64(len(value)) ^ _TUPLE_SEED)).astype(np.int64))
        return 1546275796 if code == -1 else code
    if not np.isscalar(value) or np.iscomplexobj(value):
        refuse("only real numbers, strings and tuples of them can be hashed here")
    if np.asarray(value).dtype.kind == "f":
        return _hash_of_float(value)
    if 0 <= value < _MODULUS:
        return int(value)
    if value > 0:
        return int(np.uint64(value) % np.uint64(_MODULUS))
    code = -int((np.uint64(0) - np.int64(value).astype(np.uint64)) % np.uint64(_MODULUS))
    return -2 if code == -1 else code


def _add_all(items: Any, others: Any) -> None:
    if isinstance(others, set | frozenset | dict) and others:
        _expect(items, len(others))
    for item in others:
        _add(items, item)


@overload()
def collected(kind: Any, items: Any) -> Any:
    result = _empty(kind)
    _add_all(result, items)
    return result


@overload(set)
def _set(items: Any = (), /) -> Any:
    return collected(set, items)


@overload(frozenset)
def _frozenset(items: Any = (), /) -> Any:
    return collected(frozenset, items)


def _as_set(items: Any) -> Any:
    return items if isinstance(items, set | frozenset) else set(items)


@Set.method
def _update(self: Any, *others: Any) -> None:
    for other in others:
        _add_all(self, other)


@Set.method
def _discard(self: Any, item: Any, /) -> None:
    entry = find(self, item)
    if entry:
        _remove_entry(self, entry)


@Set.method
def _remove(self: Any, item: Any, /) -> None:
    entry = find(self, item)
    if not entry:
        raise KeyError(item)
    _remove_entry(self, entry)


@Set.method
def _pop(self: Any) -> Any:
    if not self:
        raise KeyError("pop from an empty set")
    i = _finger(self) & (end(self) - 1)
    while not is_live(entry_at(self, i)):
        i = (i + 1) & (end(self) - 1)
    item = key_in(self, entry_at(self, i))
    _remove_entry(self, entry_at(self, i))
    _move_finger(self, i + 1)
    return item


@intrinsic
def _reset(builder: Builder, items: Set) -> None:
    heap.put(items.address, 0, heap.Word.HEADER, [number(builder, 0)] * _FINGER)
    items.note_change()


Set.methods["clear"] = _reset


@Set.method
def _copy(self: Any) -> Any:
    return collected(type(self), self)


@Set.method
def _union(self: Any, *others: Any) -> Any:
    result = self.copy()
    for other in others:
        _add_all(result, other)
    return result


@Set.method
def _intersection(self: Any, other: Any, /) -> Any:
    if isinstance(other, set | frozenset) and len(other) > len(self):
        return collected(type(self), (x for x in self if x in other))
    return collected(type(self), (x for x in other if x in self))


@Set.method
def _difference(self: Any, other: Any, /) -> Any:
    others = _as_set(other)
    return collected(type(self), (x for x in self if x not in others))


@Set.method
def _difference_update(self: Any, other: Any, /) -> None:
    for item in list(other):
        self.discard(item)


@Set.method
def _intersection_update(self: Any, other: Any, /) -> None:
    kept = self.intersection(other)
    self.clear()
    self.update(kept)


def _toggle(items: Any, others: Any) -> None:
    for item in list(_as_set(others)):
        entry = find(items, item)
        if entry:
            _remove_entry(items, entry)
        else:
            _add(items, item)


@Set.method
def _symmetric_difference_update(self: Any, other: Any, /) -> None:
    _toggle(self, other)


@Set.method
def _symmetric_difference(self: Any, other: Any, /) -> Any:
    result = collected(type(self), other)
    _toggle(result, self)
    return result


@Set.method
def _issubset(self: Any, other: Any, /) -> Any:
    others = _as_set(other)
    return len(self) <= len(others) and all(x in others for x in self)


@Set.method
def _issuperset(self: Any, other: Any, /) -> Any:
    return all(x in self for x in other)


@Set.method
def _isdisjoint(self: Any, other: Any, /) -> Any:
    return not any(x in self for x in other)


@overload()
def _are_equal(a: Any, b: Any) -> Any:
    return len(a) == len(b) and a.issubset(b)


@overload()
def _is_less(a: Any, b: Any) -> Any:
    return len(a) < len(b) and a.issubset(b)


_OPERATORS = {
    "bitwise_or": _union,
    "bitwise_and": _intersection,
    "subtract": _difference,
    "bitwise_xor": _symmetric_difference,
    "equal": _are_equal,
    "less_equal": _issubset,
    "less": _is_less,
}
_UPDATES = {
    "bitwise_or": _update,
    "bitwise_and": _intersection_update,
    "subtract": _difference_update,
    "bitwise_xor": _symmetric_difference_update,
}
