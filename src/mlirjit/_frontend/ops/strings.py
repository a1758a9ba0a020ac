"""Strings that are not known while compiling.

Equal strings have one cell in the heap, so they compare and hash as addresses. Their characters are
read in place. What makes a new string is left to Python.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from mlirjit._base.templates import Template
from mlirjit._frontend.ir.builder import Builder
from mlirjit._frontend.ir.refusal import Refusal
from mlirjit._frontend.ir.ufunc_table import COMPARISONS, RELATIONS
from mlirjit._frontend.ops.boxing import has_objects, received
from mlirjit._frontend.ops.elementwise import snapshot
from mlirjit._frontend.ops.handing import handed_over
from mlirjit._frontend.values import heap
from mlirjit._frontend.values.arrays import Array
from mlirjit._frontend.values.coercions import as_integer
from mlirjit._frontend.values.merging import unifies
from mlirjit._frontend.values.model import Dynamic, describe, lifts, varies
from mlirjit._frontend.values.numbers import LONGEST, Scalar, number, sequence_index
from mlirjit._frontend.values.trees import leaves_of, shaped_like
from mlirjit._frontend.values.values import Method, Sequential

# Those that emit code, by their names. library/strings.py fills it in.
STRING_METHODS: dict[str, Any] = {}
_ORDERINGS = {name: f"__{RELATIONS[name]}__" for name in COMPARISONS[2:]}
_LENGTH, _HASH = 1, 2


class Stringlike(Dynamic):
    def describe(self) -> str:
        return "a str"

    def python_type(self) -> type:
        return str

    def truth(self, builder: Builder) -> Scalar:
        return self.length(builder) > 0

    def length(self, builder: Builder) -> Scalar:
        return heap.load(as_str(builder, self).address, _LENGTH, heap.Word.HEADER).within(
            0, LONGEST
        )

    def iterate(self, builder: Builder) -> Sequential:
        own = as_str(builder, self)
        return Sequential(own.length(builder), lambda i: character(own.code_at(i)))

    def get_item(self, builder: Builder, key: Any) -> Any:
        own = as_str(builder, self)
        if isinstance(key, slice):
            bounds = key.start, key.stop, key.step
            return by_python(builder, "slice", own, *bounds, gives=any_str(builder))
        index, count = as_integer(key, "an index"), own.length(builder)
        return character(own.code_at(sequence_index(index, count, "string index out of range")))

    def get_attribute(self, builder: Builder, name: str) -> Any:
        return string_method(self, name)

    def contains(self, builder: Builder, item: Any) -> Any:
        return by_python(builder, "method", "__contains__", self, item, gives=Scalar(builder, bool))

    def operate(self, builder: Builder, name: str, operands: Sequence[Any]) -> Any:
        are_strings = all(map(is_string, operands))
        if name == "equal":
            if not are_strings:
                return number(builder, False)
            return Scalar.equals(*(as_str(builder, x).address for x in operands))
        if name in _ORDERINGS and are_strings:
            gives = Scalar(builder, bool)
            return by_python(builder, "method", _ORDERINGS[name], *operands, gives=gives)
        if name == "multiply":
            own, count = sorted(operands, key=is_string, reverse=True)
            count = as_integer(count, "a number of copies")
            return by_python(builder, "method", "__mul__", own, count, gives=any_str(builder))
        return NotImplemented


@dataclass(eq=False)
class Str(Stringlike, heap.Reference):
    # The code point, if it is known to be one character. Then it may never need its cell.
    code: Scalar | None = None

    def with_parts(self, parts: Sequence[Any]) -> Str:
        return Str(parts[0])

    def parts_of(self, builder: Builder, value: Any) -> Sequence[Any]:
        return as_str(builder, value).parts()

    def code_at(self, index: Scalar) -> Scalar:
        code = heap.query(index.builder, "objects.code", self.address, index)
        return code.within(0, 0x10FFFF)

    def hash(self) -> Scalar:
        return heap.load(self.address, _HASH, heap.Word.HEADER)

    def operate(self, builder: Builder, name: str, operands: Sequence[Any]) -> Any:
        codes = [code_of(builder, x) for x in operands]
        if name == "equal" and codes[0] is not None and codes[1] is not None:
            return codes[0].equals(codes[1])
        if name in _ORDERINGS and codes[0] is not None and codes[1] is not None:
            return getattr(codes[0], _ORDERINGS[name])(codes[1])
        return super().operate(builder, name, operands)

    def handed_over(self) -> tuple[str, Sequence[Any]]:
        return "object", [self.address]

    def format(self, formats: Any) -> dict[str, Any]:
        return {"form": "str"}


@dataclass(eq=False)
class LazyStr(Stringlike):
    """A string that is not formatted until it is needed. The kind is a template's."""

    builder: Builder
    kind: str
    pieces: Sequence[Any]

    def pattern(self) -> Str:
        return any_str(self.builder)

    def handed_over(self) -> tuple[str, Sequence[Any]]:
        return self.kind, self.pieces

    @property
    def is_object(self) -> bool:  # type: ignore[override]
        return True


def is_string(value: Any) -> bool:
    return isinstance(value, str | Stringlike)


def any_str(builder: Builder) -> Str:
    return Str(Scalar(builder, int))


def character(code: Scalar) -> Str:
    address = heap.query(code.builder, "objects.character", code, effect="stateful")
    return Str(address, code=code)


def code_of(builder: Builder, value: Any) -> Scalar | None:
    if isinstance(value, str):
        return number(builder, ord(value)) if len(value) == 1 else None
    return value.code if isinstance(value, Str) else None


@lifts(str)
def as_str(builder: Builder, value: Any) -> Str:
    if isinstance(value, LazyStr):
        return by_python(builder, value.kind, *value.pieces, gives=any_str(builder))  # type: ignore[no-any-return]
    if isinstance(value, str):
        data = heap.constant_text(builder, json.dumps(value))
        return Str(heap.query(builder, "objects.constant", data, effect="stateful"))
    if not isinstance(value, Str):
        raise Refusal(f"expected a str, got {describe(value)}")
    return value


@varies(str)
def _any_string(builder: Builder, value: str) -> Str:
    return any_str(builder)


@unifies
def _unify(builder: Builder, a: Any, b: Any) -> Str | None:
    if isinstance(a, Str) and isinstance(b, Str):
        return None
    return any_str(builder) if is_string(a) and is_string(b) else None


def by_python(builder: Builder, kind: str, *parts: Any, gives: Any) -> Any:
    """What a template of that kind comes to, as a value of the pattern `gives`."""
    own, operands = handed_over(builder, parts)
    if any(operand.type != "i64" for operand in operands):
        raise Refusal("an array can be shown only by print()", "show its items or its shape")
    template: Template = [kind, *own[1:]]
    words = heap.buffer_of(builder, [Scalar(builder, int, x.name) for x in operands])
    return received(
        builder, "objects.evaluate", gives, words, template=template, count=len(operands)
    )


def _as_it_is_now(value: Any) -> Any:
    return shaped_like(value, map(snapshot, leaves_of(value)))


def text(builder: Builder, kind: str, *parts: Any) -> Any:
    """It shows an array or a container as that is now."""
    if kind == "join" and all(isinstance(part, str) for part in parts):
        return "".join(parts)
    lazy = LazyStr(builder, kind, list(map(_as_it_is_now, parts)))
    may_change = any(has_objects(x) and not is_string(x) for x in parts)
    may_raise = kind == "percent" or (kind == "field" and parts[-1] != "")
    has_arrays = any(isinstance(x, Array) for x in leaves_of(parts))
    is_caught = builder.is_in_try and may_raise and not has_arrays
    return as_str(builder, lazy) if may_change or is_caught else lazy


def string_method(owner: Any, name: str) -> Method:
    if name not in STRING_METHODS:
        raise Refusal(
            f".{name} of a str cannot be compiled", "call it outside, and pass its result in"
        )
    return Method(STRING_METHODS[name], owner)
