"""A function, a class or a member of an enum that depends on the path."""

from __future__ import annotations

import enum
import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mlirjit._base.templates import class_name
from mlirjit._frontend.ir.builder import Builder
from mlirjit._frontend.values.merging import choose, unifies
from mlirjit._frontend.values.model import Dynamic, describe, is_static, varies
from mlirjit._frontend.values.numbers import Scalar, number
from mlirjit._frontend.values.values import Missing


@dataclass(eq=False)
class OneOf(Dynamic):
    index: Scalar
    options: tuple[Any, ...]

    is_object = True

    def describe(self) -> str:
        return f"{describe(self.options[0])} that depends on the path"

    def python_type(self) -> type | None:
        kinds = set(map(type, self.options))
        return kinds.pop() if len(kinds) == 1 else None

    def parts(self) -> Sequence[Any]:
        return self.index, *self.options

    def with_parts(self, parts: Sequence[Any]) -> OneOf:
        return OneOf(parts[0], self.options)

    def parts_of(self, builder: Builder, value: Any) -> Sequence[Any]:
        if isinstance(value, OneOf) and _are_same(value.options, self.options):
            return value.parts()
        places = {id(option): place for place, option in enumerate(self.options)}
        return in_each_case(value, lambda own: number(builder, places[id(own)])), *self.options

    def truth(self, builder: Builder) -> Any:
        return in_each_case(self, lambda own: number(builder, bool(own)))

    def get_attribute(self, builder: Builder, name: str) -> Any:
        return in_each_case(self, lambda own: builder.host.captures.attribute(builder, own, name))

    def operate(self, builder: Builder, name: str, operands: Sequence[Any]) -> Any:
        if name != "equal" or not all(is_static(x) or isinstance(x, OneOf) for x in operands):
            return NotImplemented
        a, b = operands
        if isinstance(a, OneOf) and isinstance(b, OneOf) and _are_same(a.options, b.options):
            return a.index.equals(b.index)
        return in_each_case(a, lambda x: in_each_case(b, lambda y: number(builder, bool(x == y))))

    def call(self, builder: Builder, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
        def call(own: Any) -> Any:
            name = getattr(own, "__name__", "it")
            return builder.host.call(builder, own, arguments, keywords, name)

        return in_each_case(self, call)

    def format(self, formats: Any) -> dict[str, Any]:
        own = {"form": "one of", "own": 1}
        if isinstance(first := self.options[0], enum.Enum):
            formats.classes[class_name(type(first))] = type(first)
            return own | {"enum": class_name(type(first))}
        return own | {"names": list(map(formats.name_of, self.options))}


def _are_same(a: Sequence[Any], b: Sequence[Any]) -> bool:
    return list(map(id, a)) == list(map(id, b))


def in_each_case(value: Any, compute: Callable[[Any], Any], first: int = 0) -> Any:
    if not isinstance(value, OneOf):
        return compute(value)
    own = functools.partial(compute, value.options[first])
    if first == len(value.options) - 1:
        return own()
    return choose(value.index.equals(first), own, lambda: in_each_case(value, compute, first + 1))


def _options_of(value: Any) -> Sequence[Any] | None:
    if isinstance(value, OneOf):
        return value.options
    if isinstance(value, enum.Enum):
        return None if isinstance(value, enum.Flag | Missing) else list(type(value))
    is_choice = (
        callable(value) or isinstance(value, np.dtype) or getattr(value, "is_portable", False)
    )
    return [value] if is_static(value) and is_choice else None


@unifies
def _unify(builder: Builder, a: Any, b: Any) -> OneOf | None:
    if isinstance(a, OneOf) and isinstance(b, OneOf) and _are_same(a.options, b.options):
        return None
    mine, theirs = _options_of(a), _options_of(b)
    if mine is None or theirs is None:
        return None
    options = tuple({id(x): x for x in (*mine, *theirs)}.values())
    are_members = [isinstance(x, enum.Enum) for x in options]
    if any(are_members) and len(set(map(type, options))) > 1:
        return None
    return OneOf(Scalar(builder, int), options)


@varies(enum.Enum)
def _any_member(builder: Builder, member: Any) -> Any:
    return _unify(builder, member, member)
