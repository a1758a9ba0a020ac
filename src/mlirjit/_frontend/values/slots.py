"""The one type of all that a container holds. It widens as stores are met."""

from __future__ import annotations

import re
from collections.abc import Hashable
from typing import Any

from mlirjit._frontend.ir.builder import CONTAINER_STATE, SHARED, Builder
from mlirjit._frontend.ir.facts import Facts
from mlirjit._frontend.ir.refusal import Refusal
from mlirjit._frontend.values.arrays import ArrayPattern
from mlirjit._frontend.values.merging import join, key_of
from mlirjit._frontend.values.model import Handle, Static, describe, model_of
from mlirjit._frontend.values.numbers import FLOAT64, Scalar, number
from mlirjit._frontend.values.read_only import is_mark
from mlirjit._frontend.values.values import Maybe, Missing, rebuilt

_POSITION = re.compile(r'"((?:[^"\\]|\\.)*)":(\d+):')


def _float_or_int(hole: Scalar) -> Scalar:
    return hole.with_plain((Scalar(hole.builder, bool), Scalar(hole.builder, int)))


def _keeping_ints(joined: Any, *patterns: Any) -> Any:
    """The join of these patterns, in which an int that has met a float stays an int."""
    sides = [x.value if isinstance(x, Maybe) else x for x in patterns]
    if isinstance(joined, Maybe):
        return joined.with_parts([joined.is_there, _keeping_ints(joined.value, *sides)])
    if isinstance(joined, tuple):
        columns = zip(joined, *(x for x in sides if isinstance(x, tuple)), strict=True)
        return rebuilt(joined, [_keeping_ints(*column) for column in columns])
    is_float = isinstance(joined, Scalar) and joined.dtype == FLOAT64
    has_int = any(isinstance(x, Scalar) and x.type is int for x in sides)
    return _float_or_int(joined) if is_float and has_int else joined


def stored_form(builder: Builder, value: Any) -> Any:
    """The pattern of a value in the heap. It keeps no constant and no bound."""
    if isinstance(value, Missing):
        return value
    if value is None or (isinstance(value, Maybe) and value.value is Missing.NOTHING):
        return Maybe(number(builder, False), Missing.NOTHING, getattr(value, "otherwise", None))
    if isinstance(value, Scalar):
        hole = value.renamed()
        hole.enum = value.enum
        return _float_or_int(hole) if value.is_float_or_int else hole
    if isinstance(value, Handle):
        return Handle(value.type, frozenset([SHARED, *filter(is_mark, value.origins)]))
    if getattr(value, "is_closure", False):
        raise Refusal(
            "a function that uses its caller's variables cannot be kept in a container",
            "keep it in a tuple, or pass it what it needs",
        )
    model = model_of(value).pattern()
    if isinstance(model, Static):
        return model.varying(builder) or value
    if (parts := model.parts()) is None:
        raise Refusal(f"{describe(value)} cannot be kept in a container", "make a list of it first")
    forms = [stored_form(builder, part) for part in parts]
    if isinstance(model, ArrayPattern) and not model.is_dense:
        steps = zip(parts[-len(model.shape) :], forms[-len(model.shape) :], strict=True)
        forms[-len(model.shape) :] = [own if own.constant == 1 else hole for own, hole in steps]
    return model.with_parts(forms)


class Slot:
    """Two containers that meet, in a variable or in another container, share one from then on."""

    def __init__(self, facts: Facts, derivative_depth: int) -> None:
        self.derivative_depth = derivative_depth
        self._facts, self._parent = facts, self
        self.number = len(facts.slots)
        # If it is declared, each number is converted to it.
        self.dtype: Any = None
        # Set if the caller's ints lie in it: those are not carried as floats.
        self.keeps_ints = False
        self._pattern: Any = Missing.NOTHING
        # Where the first value was stored, and the last walk that relied on the pattern.
        self._place, self._used_in = "", 0

    @property
    def root(self) -> Slot:
        while self._parent is not self._parent._parent:
            self._parent = self._parent._parent
        return self._parent

    @property
    def pattern(self) -> Any:
        """NOTHING if nothing is ever stored, so that the container is empty."""
        self.root._used_in = self._facts.walk
        return self.root._pattern

    @property
    def origin(self) -> str:
        """It stands among the origins of written memory for a change to the container."""
        self.root._used_in = self._facts.walk
        return f"{CONTAINER_STATE}{self.root.number}>"

    def describe(self) -> str:
        pattern = self.root._pattern
        return describe(pattern.value if isinstance(pattern, Maybe) else pattern)

    def hold(self, builder: Builder, value: Any) -> Any:
        """Gives the pattern, once the value fits it."""
        if self.root.dtype is not None and self.root._pattern is not Missing.NOTHING:
            value = self.root._pattern if isinstance(value, Scalar) else value
        position = _POSITION.search(builder.location)
        place = f"{position[1]}:{position[2]}" if position else ""
        try:
            self._widen(builder, stored_form(builder, value), place)
        except Refusal as refusal:
            if not refusal.message.startswith("is "):
                raise
            raise Refusal(
                f"one container cannot hold both {describe(value)} and {self.describe()}, "
                f"which it is given at {self.root._place}",
                f"an item {refusal.message}; give all its items one type, or use a tuple",
            ) from None
        return self.pattern

    def _widen(self, builder: Builder, pattern: Any, place: str) -> None:
        before = self.root._pattern
        wider = stored_form(builder, join(builder, before, pattern))
        root = self.root
        wider = _keeping_ints(wider, before, pattern) if root.keeps_ints else wider
        if key_of(wider) != key_of(before):
            self._facts.is_stale |= root._used_in == self._facts.walk
            root._pattern, root._place = wider, root._place or place

    def unite(self, builder: Builder, other: Slot) -> None:
        first, second = sorted((self.root, other.root), key=lambda slot: slot.number)
        if first is second:
            return
        if first.derivative_depth != second.derivative_depth:
            raise Refusal("is a container from inside a derivative, or one from outside it")
        second._parent = first
        first.keeps_ints |= second.keeps_ints
        self._facts.is_stale |= self._facts.walk in (first._used_in, second._used_in)
        try:
            first._widen(builder, second._pattern, second._place)
        except Refusal:
            second._parent = second
            raise Refusal(
                f"is a container of {first.describe()}, from {first._place}, on one path, "
                f"and of {second.describe()}, from {second._place}, on another",
                "give all their items one type, or use two names",
            ) from None


def slot_at(builder: Builder, site: Hashable = None) -> Slot:
    """The slot of the container that is made here, or at `site`."""
    facts, site = builder.facts, builder.site() if site is None else site
    if site not in facts.slots:
        facts.slots[site] = Slot(facts, builder.derivative_depth)
    facts.made.append(facts.slots[site])
    return facts.slots[site]  # type: ignore[no-any-return]
