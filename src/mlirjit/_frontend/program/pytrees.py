"""Parameters as JAX nests them: in tuples, lists, dicts and dataclasses.

A Tree flattens Python's own values too, which need no Builder.
"""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any

from mlirjit._frontend.ir.builder import Builder
from mlirjit._frontend.ir.facts import Fixed
from mlirjit._frontend.ir.refusal import Refusal
from mlirjit._frontend.library.containers.dicts import Dict
from mlirjit._frontend.library.containers.fields import Fields, FixedDict, Opaque
from mlirjit._frontend.library.containers.lists import List
from mlirjit._frontend.library.containers.sums import NumberOrArray
from mlirjit._frontend.values.model import Dynamic
from mlirjit._frontend.values.values import rebuilt
from mlirjit._native.kinds import fields_of


def _items_of(builder: Builder | None, value: Any) -> dict[Any, Any] | None:
    if isinstance(value, tuple | list):
        return dict(enumerate(value))
    if isinstance(value, dict):
        return value
    if isinstance(value, Fields) and builder:
        if not isinstance(value, FixedDict) and not dataclasses.is_dataclass(value.kind):
            return None
        return {
            name: field if isinstance(field, Opaque) else value.read(builder, name)
            for name, field in (
                value.fields.items()
                if isinstance(value, FixedDict)
                else sorted(value.fields.items())
            )
        }
    if isinstance(value, Dict | List) and builder:
        builder.facts.want(Fixed.CONTAINERS)
        raise Refusal(
            f"the items of {value.describe()} must be known while compiling here",
            "use a tuple, or a dict whose keys are fixed strings",
        )
    if dataclasses.is_dataclass(value) and not isinstance(value, type | Dynamic):
        return dict(sorted(fields_of(value).items()))
    return None


def _settings_of(value: Any) -> set[str]:
    kind = value.kind if isinstance(value, Fields) else type(value)
    return {
        field.name
        for field in (dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ())
        if field.metadata.get("static") or field.type in (int, "int")
    }


class Tree:
    def __init__(self, builder: Builder | None, value: Any, is_setting: bool = False) -> None:
        if isinstance(value, NumberOrArray) and builder:
            value = value.as_array(builder)
        self.builder, self.value = builder, value
        self.children: dict[Hashable, Tree] | None = None
        self.leaves = [value]
        # For each leaf: whether it is in a dataclass's field that is static, or is declared an int.
        self.are_settings = [is_setting]
        if (items := _items_of(builder, value)) is not None:
            own = _settings_of(value)
            self.children = {k: Tree(builder, x, is_setting or k in own) for k, x in items.items()}
            self.leaves = [leaf for child in self.children.values() for leaf in child.leaves]
            self.are_settings = [x for child in self.children.values() for x in child.are_settings]

    def __str__(self) -> str:
        if self.children is None:
            return "*"
        if isinstance(self.value, tuple | list):
            return f"({', '.join(map(str, self.children.values()))})"
        return f"{{{', '.join(f'{key}: {child}' for key, child in self.children.items())}}}"

    def filled(self, leaves: Iterable[Any]) -> Any:
        """A value like its own, with these for leaves."""
        return self._filled(iter(leaves))

    def _filled(self, leaves: Iterator[Any]) -> Any:
        if self.children is None:
            return next(leaves)
        items: dict[Any, Any] = {key: child._filled(leaves) for key, child in self.children.items()}
        if isinstance(self.value, tuple | list):
            return rebuilt(self.value, list(items.values()))
        if isinstance(self.value, Fields) and self.builder:
            return self.value.with_values(self.builder, items)
        made = copy.copy(self.value)
        for key, item in items.items():
            (type(made).__setitem__ if isinstance(made, dict) else object.__setattr__)(
                made, key, item
            )
        return made

    def spread(self, other: Any, covers: Callable[[Any], bool]) -> list[Any] | None:
        """The item of `other` for each leaf, or None if it is nested in another way.

        An item that `covers` accepts stands for all the leaves at its place.
        """
        if covers(other):
            return [other] * len(self.leaves)
        items = _items_of(self.builder, other)
        if self.children is None or items is None:
            return [other] if self.children is items else None
        if items.keys() != self.children.keys():
            return None
        parts = [child.spread(items[key], covers) for key, child in self.children.items()]
        return None if None in parts else [item for part in parts for item in part or ()]
