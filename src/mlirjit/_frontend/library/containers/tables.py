"""What dicts and sets share: keys as words, and going through the entries."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from mlirjit._frontend.ir.builder import Builder
from mlirjit._frontend.ir.refusal import Refusal
from mlirjit._frontend.ir.ufunc_table import PYTHON_TYPES
from mlirjit._frontend.library.containers.base import Container, run
from mlirjit._frontend.ops.elementwise import apply, operate
from mlirjit._frontend.ops.registry import intrinsic, overload
from mlirjit._frontend.ops.strings import as_str, is_string
from mlirjit._frontend.values import heap
from mlirjit._frontend.values.choices import OneOf
from mlirjit._frontend.values.heap import Word
from mlirjit._frontend.values.merging import choose
from mlirjit._frontend.values.model import describe, is_static, with_article
from mlirjit._frontend.values.numba_arithmetic import cast
from mlirjit._frontend.values.numbers import LONGEST, Scalar, number, require
from mlirjit._frontend.values.promotion import carried_as
from mlirjit._frontend.values.trees import leaves_of
from mlirjit._frontend.values.values import Maybe, Missing, rebuilt
from mlirjit._values.meanings import overrides

_END, _ENTRIES, _FIRST = 1, 2, 3
HEADER_WORDS = 7
_INT_AS_NEW_KEY = (
    "this int comes from a container that also holds floats, so it cannot be a new key; "
    "convert it with int() or float()"
)


def _require_plain_tuples(key: Any) -> None:
    """A table hashes and compares the fields of its keys, and calls none of their methods."""
    key = key.value if isinstance(key, Maybe) else key
    if not isinstance(key, tuple):
        return
    if own := overrides(type(key), tuple) & {"__eq__", "__hash__"}:
        raise Refusal(
            f"{with_article(type(key).__name__)} has its own {min(own)}, so it cannot be a key",
            "use a plain tuple of the fields that count",
        )
    for item in key:
        _require_plain_tuples(item)


def as_key(builder: Builder, key: Any, is_stored: bool) -> Any:
    """In the one form that all its equals have."""
    _require_plain_tuples(key)
    if isinstance(key, tuple):
        return rebuilt(key, [as_key(builder, item, is_stored) for item in key])
    if is_string(key):
        return as_str(builder, key)
    if isinstance(key, Scalar) and key.dtype.kind in "fc":
        if key.plain:
            # As a key it is a float, which must not round the int.
            carried_as(key.plain[0].select(key.plain[1], 0), key.dtype)
        if is_stored:
            is_number = apply(builder, "equal", key, key).converted(bool)
            require(is_number, ValueError, "a NaN cannot be a key in compiled code")
        # A step function of it, so no derivative passes.
        if builder.derivative_depth and key.dtype.kind == "f":
            own = key.ssa
            key = key.renamed(
                builder.pure(f'"mlirjit.constant"({own.name}) : ({own.type}) -> {own.type}')
            )
        return key.renamed(apply(builder, "add", key.converted(key.dtype), number(builder, 0)).name)
    if not (isinstance(key, Scalar | Maybe | OneOf) or is_static(key)):
        raise Refusal(f"{describe(key)} cannot be a key", "use numbers, strings or tuples of them")
    return key


def _in_type_of(builder: Builder, pattern: Any, key: Any) -> tuple[Any, Scalar]:
    """The key with the pattern's types of numbers, and whether that is still equal to it."""
    pattern = pattern.value if isinstance(pattern, Maybe) else pattern
    if isinstance(key, tuple) and isinstance(pattern, tuple) and key and len(key) == len(pattern):
        items, fits = zip(
            *(_in_type_of(builder, *pair) for pair in zip(pattern, key, strict=True)), strict=True
        )
        return rebuilt(pattern, list(items)), functools.reduce(Scalar.__and__, fits)
    if not (isinstance(key, Scalar) and isinstance(pattern, Scalar)) or key.dtype.kind == "c":
        return key, number(builder, True)
    # The pattern may be from an earlier walk, and so have another Builder.
    own = Scalar(builder, pattern.type, builder.cast(key.value, pattern.dtype).name)
    own.narrow, own.enum = pattern.narrow, pattern.enum
    if key.dtype == pattern.dtype:
        return own, number(builder, True)
    sides = (
        x.converted(PYTHON_TYPES[x.dtype.kind]) if x.dtype.kind != "u" else x for x in (own, key)
    )
    return own, operate(builder, "equal", *sides).converted(bool)


class Table(Container):
    @property
    def key_width(self) -> int:
        return heap.width_of(self.slots[0].pattern)

    @property
    def width(self) -> int:
        return 1 + sum(heap.width_of(slot.pattern) for slot in self.slots)

    def key_to_add(self, builder: Builder, key: Any) -> Any:
        """A key has one form, so an int from among floats could only be added as a float."""
        flags = [x.plain[0] for x in leaves_of(key) if getattr(x, "is_float_or_int", False)]
        if flags:
            is_int = functools.reduce(Scalar.__or__, flags)
            fits = choose(is_int, lambda: self.contains(builder, key), lambda: ~is_int)
            require(fits, TypeError, _INT_AS_NEW_KEY)
        return as_key(builder, key, True)

    def stored_key(self, builder: Builder, key: Any) -> Any:
        if self.slots[0].root.dtype is not None and isinstance(key, Scalar):
            key = cast(key, self.slots[0].root.dtype)
        pattern = self.slots[0].hold(builder, key)
        _require_plain_tuples(pattern)
        return heap.buffer_of(builder, heap.words_of(builder, pattern, key))

    def search(self, builder: Builder, key: Any, look: Callable[[Any], Scalar]) -> Scalar:
        """`look` takes the key's words. A number that no key's type can hold is not there."""
        if (pattern := self.slots[0].pattern) is Missing.NOTHING:
            return number(builder, 0)
        own, fits = _in_type_of(builder, pattern, key)
        return choose(fits, lambda: look(self.stored_key(builder, own)), lambda: number(builder, 0))  # type: ignore[no-any-return]

    def find(self, builder: Builder, key: Any) -> Scalar:
        """The address of its entry, or zero."""
        raise NotImplementedError

    def contains(self, builder: Builder, item: Any) -> Scalar:
        return ~self.find(builder, item).equals(0)

    def key_in(self, entry: Scalar) -> Any:
        builder, pattern = entry.builder, self.slots[0].pattern
        if pattern is Missing.NOTHING:
            builder.fail(IndexError, "the container is empty")
        if self.slots[0].root.derivative_depth and heap.holds_floats(pattern):
            raise Refusal(
                "a float that is a key, or in a set, has no derivative",
                "keep it in a list, or as a value of the dict",
            )
        words = [heap.load(entry, 1 + place, Word.ITEM) for place in range(self.key_width)]
        return heap.from_words(builder, pattern, words)

    def generate(self, builder: Builder) -> Any:
        return run(builder, keys_of, self)


first = intrinsic(lambda builder, table: table.header(_FIRST).within(0, LONGEST))
end = intrinsic(lambda builder, table: table.header(_END).within(0, LONGEST))
entry_at = intrinsic(lambda builder, table, i: table.header(_ENTRIES) + i * (8 * table.width))
key_in = intrinsic(lambda builder, table, entry: table.key_in(entry))
find = intrinsic(lambda builder, table, key: table.find(builder, key))


@intrinsic
def is_live(builder: Builder, entry: Scalar) -> Scalar:
    # The tags of the other entries are zero but for their highest bit.
    return ~(heap.load(entry, 0, Word.ITEM) * 2).equals(0)


@overload()
def entries_of(table: Any) -> Any:
    count, i = len(table), first(table)
    while i < end(table):
        if is_live(entry_at(table, i)):
            yield entry_at(table, i)
            if len(table) != count:
                raise RuntimeError("the dictionary or set changed size during iteration")
        i += 1


@overload()
def keys_of(table: Any) -> Any:
    for entry in entries_of(table):
        yield key_in(table, entry)
