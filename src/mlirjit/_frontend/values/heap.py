"""Values as words of the collected heap, which native/runtime/heap.h describes."""

from __future__ import annotations

import enum
import hashlib
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mlirjit._frontend.ir.builder import SHARED, Builder, routine_text
from mlirjit._frontend.ir.facts import SHARES_ARRAYS
from mlirjit._frontend.ir.refusal import Refusal
from mlirjit._frontend.ir.scalars import Value, part_of
from mlirjit._frontend.ir.ssa import SSAValue
from mlirjit._frontend.values.arrays import View, allocate, constant_array
from mlirjit._frontend.values.control import when
from mlirjit._frontend.values.merging import choose, flatten, map_leaves, unflatten
from mlirjit._frontend.values.model import Dynamic, Handle, model_of
from mlirjit._frontend.values.numba_arithmetic import cast
from mlirjit._frontend.values.numbers import FLOAT64, INT64, Scalar, number
from mlirjit._frontend.values.promotion import carried_as
from mlirjit._frontend.values.read_only import is_mark
from mlirjit._frontend.values.slots import Slot
from mlirjit._frontend.values.values import Maybe, Missing

Words = Sequence[Scalar]


class Word(enum.IntEnum):
    """A store of one kind never changes a word of another."""

    HEADER = 0
    ITEM = 1
    FIELD = 2


def _operands(builder: Builder, values: Sequence[Scalar | View | int]) -> list[SSAValue]:
    if builder.is_kernel:
        raise Refusal("a kernel cannot use lists, dicts, sets or strings that vary", "use arrays")
    given = [number(builder, int(x)) if isinstance(x, int) else x for x in values]
    return [x.ssa if isinstance(x, View) else SSAValue(x.to(INT64).name, "i64") for x in given]


def runtime(builder: Builder, callee: str, *operands: Any, written: Sequence[int] = ()) -> None:
    """Calls a routine that may change the heap."""
    builder.routine(callee, _operands(builder, operands), None, written, is_stateful=True)


def fetch(builder: Builder, callee: str, *operands: Any) -> Scalar:
    """Calls a routine that may change the heap, and returns the word that it gives."""
    name = builder.routine(callee, _operands(builder, operands), INT64, is_stateful=True)
    return Scalar(builder, int, name)


def query(builder: Builder, callee: str, *operands: Any, effect: str = "reads") -> Scalar:
    """Calls a routine, unless the word that it gives turns out to be unused."""
    text = routine_text(callee, _operands(builder, operands), INT64, effect)
    return Scalar(builder, int, builder.once(text))


def new_words(builder: Builder, count: int) -> Scalar:
    return query(builder, "mlirjit_new", count, effect="stateful")


def load(address: Scalar, place: Scalar | int, kind: Word) -> Scalar:
    return query(address.builder, "heap.load", address, place, kind)


def store(address: Scalar, place: Scalar | int, kind: Word, word: Scalar | int) -> None:
    runtime(address.builder, "heap.store", address, place, kind, word)


def buffer_of(builder: Builder, words: Words) -> View:
    """The words in an array, for a routine that takes any number of them."""
    buffer = allocate(builder, INT64, [number(builder, max(len(words), 1))], keeps_units=True)
    with builder.initializing():
        for place, word in enumerate(words):
            buffer.store([number(builder, place)], word.to(INT64))
    return buffer


def constant_text(builder: Builder, text: str) -> View:
    data = np.frombuffer(text.encode() + b"\0", np.uint8)
    return constant_array(
        builder, f"text.{hashlib.sha256(text.encode()).hexdigest()[:32]}", data, frozenset()
    )


def holes_in(pattern: Any) -> list[Scalar | Handle]:
    found: list[Scalar | Handle] = []

    def note(x: Scalar | Handle) -> Scalar | Handle:
        if isinstance(x, Handle) or x.constant is None:
            found.append(x)
        return x

    map_leaves(pattern, note)
    return found


def width_of(pattern: Any) -> int:
    return sum(1 + (isinstance(x, Scalar) and x.dtype.kind == "c") for x in holes_in(pattern))


def is_plain(pattern: Any) -> bool:
    """Whether none of its words is an address."""
    if isinstance(pattern, Reference | Handle):
        return False
    return all(map(is_plain, model_of(pattern).parts() or ()))


def words_of_number(x: Value, builder: Builder) -> list[Scalar]:
    if x.dtype.kind in "biu":
        return [Scalar(builder, int, builder.cast(x, INT64).name)]
    if x.dtype.kind == "c":
        return [
            word for part in builder.complex_parts(x) for word in words_of_number(part, builder)
        ]
    bits = builder.pure(f"arith.bitcast {builder.cast(x, FLOAT64).name} : f64 to i64")
    return [Scalar(builder, int, bits)]


def may_be_written(builder: Builder, origins: frozenset[str]) -> bool:
    """Whether any part of the program may write this memory. A helper's parameters count."""
    return any(
        x.startswith("parameter.") or builder.facts.knows(("is written", x)) for x in origins
    )


def address_of(builder: Builder, memory: Handle) -> Scalar:
    """From here on, the memory lasts for as long as anything refers to it."""
    text = f"memref.extract_aligned_pointer_as_index {memory.name} : {memory.type} -> index"
    is_read_only = SHARED in memory.origins and not may_be_written(builder, memory.origins)
    start = builder.pure(f"{text} {{mlirjit.collected{', mlirjit.safe' * is_read_only}}}")
    return Scalar(builder, int, builder.pure(f"arith.index_cast {start} : index to i64"))


def _note_escape(builder: Builder, origins: frozenset[str]) -> None:
    """A view from the heap may be of any array that was put there."""
    own = [] if SHARED in origins else [x for x in origins if not is_mark(x)]
    builder.facts.learn(SHARES_ARRAYS, *(("escapes", x.startswith("parameter.") or x) for x in own))


def words_of(builder: Builder, pattern: Any, value: Any, arena: Any = None) -> list[Scalar]:
    """With an arena, floats and their arrays are kept there, and the words say where."""
    if value is Missing.NOTHING:
        return [number(builder, 0)] * width_of(pattern)
    if isinstance(pattern, Scalar):
        if pattern.constant is not None:
            return []
        if pattern.plain:
            as_float, is_int, as_int = (ssa.name for ssa in flatten(builder, pattern, value))
            real, tag = Scalar(builder, FLOAT64, as_float), Scalar(builder, bool, is_int)
            first = words_of(builder, real, real, arena)
            return [*first, tag.converted(int), Scalar(builder, int, as_int)]
        own = carried_as(value, pattern.dtype)
        return arena.put(own) if arena and own.dtype.kind in "fc" else words_of_number(own, builder)
    if isinstance(pattern, Handle):
        _note_escape(builder, value.origins)
        return [arena.keep(value) if arena and _has_floats(pattern) else address_of(builder, value)]
    if isinstance(pattern, Maybe) and pattern.value is not Missing.NOTHING:
        maybe = Maybe.of(builder, value, pattern.otherwise)
        held = choose(
            maybe.is_there,
            lambda: tuple(words_of(builder, pattern.value, maybe.value, arena)),
            lambda: tuple(words_of(builder, pattern.value, Missing.NOTHING)),
        )
        return [maybe.is_there.converted(int), *held]
    model = model_of(pattern)
    pairs = (
        zip(parts, model.parts_of(builder, value), strict=True) if (parts := model.parts()) else ()
    )
    return [word for pair in pairs for word in words_of(builder, *pair, arena)]


def _number_from(builder: Builder, dtype: Any, words: Iterator[Scalar], arena: Any) -> Value:
    if dtype.kind == "c":
        return builder.complex(*(_number_from(builder, part_of(dtype), words, arena) for _ in "ri"))
    word = next(words)
    if dtype.kind != "f":
        return builder.cast(word.value, dtype)
    if arena:
        return builder.cast(arena.get(word), dtype)
    return builder.cast(
        builder.value(f"arith.bitcast {word.value.name} : i64 to f64", FLOAT64), dtype
    )


def from_words(builder: Builder, pattern: Any, words: Words, arena: Any = None) -> Any:
    remaining, names = iter(words), []
    for hole in holes_in(pattern):
        if isinstance(hole, Scalar):
            names.append(_number_from(builder, hole.dtype, remaining, arena).name)
            continue
        builder.facts.learn(SHARES_ARRAYS)
        address = next(remaining)
        view = f'"mlirjit.routine"({address.value.name}) {{callee = "heap.view"}} : (i64) -> '
        is_kept = arena and _has_floats(hole)
        names.append(arena.kept(address, hole) if is_kept else builder.pure(view + hole.type))
    return unflatten(builder, pattern, [SSAValue(name, "") for name in names])


def _arena_for(builder: Builder, slot: Slot, is_store: bool) -> Any:
    """The arena of the derivative under which the container was made, if it holds floats."""
    depth, now = slot.root.derivative_depth, builder.derivative_depth
    if not (depth or now) or not holds_floats(slot.pattern):
        return None
    if depth > len(builder.arenas) or (is_store and depth != now):
        raise Refusal(
            "a container of floats cannot be changed across a derivative, or in a recursion in one",
            "make it and use it inside the function that is differentiated, or use an array",
        )
    return builder.arenas[depth - 1] if depth else None


def holds_floats(pattern: Any) -> bool:
    return any(map(_has_floats, holes_in(pattern)))


def _has_floats(hole: Scalar | Handle) -> bool:
    return hole.dtype.kind in "fc" if isinstance(hole, Scalar) else "f" in hole.type[6:]


def encoded(builder: Builder, slot: Slot, value: Any) -> list[Scalar]:
    if slot.root.dtype is not None and isinstance(value, Scalar):
        value = cast(value, slot.root.dtype)
    return words_of(builder, slot.hold(builder, value), value, _arena_for(builder, slot, True))


def require_raw(builder: Builder, slot: Slot) -> None:
    """Refuses a container whose floats are in an arena, since Python cannot read those."""
    if slot.root.derivative_depth and holds_floats(slot.pattern):
        raise Refusal(
            "a container of floats that is made under a derivative cannot be handed to Python",
            "convert it with np.array()",
        )


def put(address: Scalar, first: Scalar | int, kind: Word, words: Words) -> None:
    for place, word in enumerate(words):
        store(address, first + place, kind, word)


def get(address: Scalar, first: Scalar | int, kind: Word, slot: Slot) -> Any:
    builder, pattern = address.builder, slot.pattern
    if pattern is Missing.NOTHING:
        # Nothing is ever stored, so whatever led here has raised.
        builder.fail(IndexError, "the container is empty")
    words = [load(address, first + place, kind) for place in range(width_of(pattern))]
    return from_words(builder, pattern, words, _arena_for(builder, slot, False))


@dataclass(eq=False)
class Reference(Dynamic):
    """The address of something in the heap, with the types of what it holds."""

    address: Scalar
    slots: tuple[Slot, ...] = ()
    # Python's class for it.
    kind: Any = None

    is_object = True

    def python_type(self) -> type:
        return self.kind  # type: ignore[no-any-return]

    def parts(self) -> Sequence[Any]:
        return [self.address]

    def with_parts(self, parts: Sequence[Any]) -> Any:
        return replace(self, address=parts[0])

    def form(self) -> Hashable:
        return self.kind, *(slot.root for slot in self.slots)

    def aligned(self, other: Any) -> Dynamic:
        for own, theirs in zip(self.slots, other.slots, strict=True):
            own.unite(self.address.builder, theirs)
        return self

    def identity(self, builder: Builder) -> Scalar:
        return self.address

    def note_change(self) -> None:
        self.address.builder.note_state([self.slots[0].origin])


def slots_in(value: Any) -> tuple[Slot, ...]:
    if isinstance(value, Reference):
        return tuple(slot.root for slot in value.slots)
    return tuple(slot for part in model_of(value).parts() or () for slot in slots_in(part))


class Cell(Reference):
    """One value that can be replaced: a field of an object, or a variable that others assign."""

    @staticmethod
    def holding(builder: Builder, slot: Slot, value: Any) -> Cell:
        if (held := Maybe.of(builder, value, Missing.UNBOUND).value) is not Missing.NOTHING:
            slot.hold(builder, held)
        cell = Cell(new_words(builder, 1 + width_of(slot.pattern)), (slot,))
        cell.write(value)
        return cell

    def write(self, value: Any) -> None:
        builder = self.address.builder
        maybe = Maybe.of(builder, value, Missing.UNBOUND)

        def fill() -> None:
            put(self.address, 1, Word.FIELD, encoded(builder, self.slots[0], maybe.value))

        when(maybe.is_there, fill)
        store(self.address, 0, Word.FIELD, maybe.is_there)
        self.note_change()

    def read(self) -> Any:
        """It may be unbound."""
        if self.slots[0].pattern is Missing.NOTHING:
            return Missing.UNBOUND
        is_there = ~load(self.address, 0, Word.FIELD).equals(0)
        return Maybe(is_there, get(self.address, 1, Word.FIELD, self.slots[0]), Missing.UNBOUND)

    def format(self, formats: Any) -> dict[str, Any]:
        return {"form": "cell", "slots": formats.of_slots(self.slots)}
