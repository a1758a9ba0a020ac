"""Values to and from Python's objects. `_native/objects.pyx` converts them by these formats."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from mlirjit._base.templates import class_name
from mlirjit._frontend.ir.builder import Builder
from mlirjit._frontend.ir.refusal import Refusal
from mlirjit._frontend.values import heap
from mlirjit._frontend.values.arrays import ArrayPattern, allocate
from mlirjit._frontend.values.model import Dynamic, describe, is_static, model_of
from mlirjit._frontend.values.numbers import INT64, Scalar, number
from mlirjit._frontend.values.read_only import READ_ONLY
from mlirjit._frontend.values.slots import Slot, stored_form
from mlirjit._frontend.values.values import Maybe, Missing


class Formats:
    def __init__(self, builder: Builder, is_for_unboxing: bool = False) -> None:
        self.builder, self.classes = builder, builder.host.classes
        self.is_for_unboxing = is_for_unboxing
        self._slots: dict[int, Any] = {}

    def name_of(self, value: Any) -> str:
        """By which the loaded program finds a class, or any other static value."""
        if hasattr(value, "enclosing"):
            raise Refusal("a nested function cannot be handed to Python")
        name = class_name(value) if isinstance(value, type) else f"static:{len(self.classes)}"
        name = next((key for key, known in self.classes.items() if known is value), name)
        while self.classes.setdefault(name, value) is not value:
            name += "'"
        return name

    def of_slots(self, slots: Sequence[Slot]) -> list[int]:
        for slot in (slot.root for slot in slots if slot.root.number not in self._slots):
            heap.require_raw(self.builder, slot)
            self._slots[slot.number] = None
            if slot.pattern is not Missing.NOTHING:
                self._slots[slot.number] = self.of(slot.pattern)
        return [slot.root.number for slot in slots]

    def _of_number(self, x: Scalar) -> dict[str, Any]:
        if x.plain:
            parts = [x.with_plain(None), Scalar(self.builder, bool), x.plain[1]]
            return {"form": "group", "float or int": True, "parts": list(map(self.of, parts))}
        if x.constant is not None:
            return {"form": "constant"}
        is_python = x.is_python or self.builder.host.gives_python_numbers
        own = {"form": "number", "dtype": x.dtype.str, "python": is_python}
        return own | ({"enum": self.name_of(x.enum)} if x.enum else {})

    def of(self, pattern: Any) -> dict[str, Any]:
        if isinstance(pattern, Scalar):
            return self._of_number(pattern)
        if isinstance(pattern, ArrayPattern):
            return {
                "form": "array",
                "dtype": pattern.dtype.str,
                "rank": len(pattern.shape),
                "numbers": [x.constant for x in pattern.parts()[1:]],
                "dense": pattern.is_dense,
                "part": {"re": "real", "im": "imag"}.get(pattern.part),
                "read-only": pattern.memory.origins >= READ_ONLY,
            }
        if isinstance(pattern, Maybe):
            if pattern.value is Missing.NOTHING:
                return {"form": "constant", "value": None}
            return {"form": "maybe", "own": 1, "parts": [self.of(pattern.value)]}
        if isinstance(pattern, tuple | list):
            kind = list if isinstance(pattern, list) else type(pattern)
            return {
                "form": "group",
                "class": self.name_of(kind),
                "parts": list(map(self.of, pattern)),
            }
        if pattern is None:
            return {"form": "constant", "value": None}
        if is_static(pattern):
            return {"form": "constant", "name": self.name_of(pattern), "value": ""}
        return model_of(pattern).format(self)

    def text(self, pattern: Any, **more: Any) -> Any:
        value = self.of(pattern)
        description = {"value": value, "slots": self._slots, **more}
        return heap.constant_text(self.builder, json.dumps(description))


@dataclass(eq=False)
class Boxed(Dynamic):
    """What `boxed` has given."""

    cell: Scalar

    def handed_over(self) -> tuple[str, Sequence[Any]]:
        return "object", [self.cell]


def has_objects(value: Any) -> bool:
    """Whether a template alone cannot describe it."""
    if isinstance(value, Maybe):
        return has_objects(value.value)
    return (
        any(map(has_objects, value))
        if isinstance(value, tuple | list)
        else model_of(value).is_object
    )


def boxed(builder: Builder, value: Any, copies: bool, is_shared: bool = False) -> Scalar:
    """The address of a cell with Python's object. Unless it `copies`, the program must end here.

    If it `is_shared`, Python gets views of the arguments, and read-only copies of other arrays.
    """
    try:
        pattern = stored_form(builder, value)
    except Refusal:
        raise Refusal(
            f"{describe(value)} cannot be handed to Python", "make a list of it"
        ) from None
    words = heap.buffer_of(builder, heap.words_of(builder, pattern, value))
    text = Formats(builder).text(pattern, copies=copies, shared=is_shared)
    return heap.fetch(builder, "objects.box", text, words)


def received(builder: Builder, routine: str, pattern: Any, given: Any, **more: Any) -> Any:
    """The value that a routine makes of one of Python's objects."""
    width = heap.width_of(pattern)
    words = allocate(builder, INT64, [number(builder, max(width, 1))], keeps_units=True)
    text = Formats(builder, is_for_unboxing=True).text(pattern, **more)
    heap.runtime(builder, routine, text, given, words, written=[2])
    loaded = [Scalar(builder, int, words.load([number(builder, i)]).name) for i in range(width)]
    return heap.from_words(builder, pattern, loaded)
