"""Values with named fields: the base of the user's objects, and dicts with fixed string keys.

Each is flattened to its fields, as a tuple is to its items, so it needs no allocation. A field that
is ever reassigned lies in a heap cell instead, which all references to the object share.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from mlirjit._frontend.ir.builder import Block, Builder
from mlirjit._frontend.ir.refusal import Refusal
from mlirjit._frontend.library.containers.base import run
from mlirjit._frontend.library.containers.dicts import DictView, filled, new_dict
from mlirjit._frontend.ops.iteration import MOST_UNROLLED
from mlirjit._frontend.ops.messages import raise_exception
from mlirjit._frontend.ops.registry import implements, overload
from mlirjit._frontend.values import heap
from mlirjit._frontend.values.merging import choose
from mlirjit._frontend.values.model import Dynamic, model_of, with_article
from mlirjit._frontend.values.numbers import Scalar, number
from mlirjit._frontend.values.slots import slot_at
from mlirjit._frontend.values.values import Maybe, Method, Missing, Sequential


@dataclass(eq=False)
class Opaque(Dynamic):
    """A field that compiled code cannot use. It does no harm until it is read."""

    kind: type

    def describe(self) -> str:
        return with_article(self.kind.__name__)

    def parts(self) -> Sequence[Any]:
        return ()

    def with_parts(self, parts: Sequence[Any]) -> Opaque:
        return self

    def form(self) -> Hashable:
        return self.kind

    def format(self, formats: Any) -> dict[str, Any]:
        return {"form": "constant", "opaque": True, "value": ""}


@dataclass(eq=False)
class Fields(Dynamic):
    kind: Any
    fields: dict[str, Any]
    # A number that no other object has. It is None unless something asks which object this is.
    serial: Scalar | None = None
    # While its `__init__` runs in this block, and nothing has a copy, its fields can still be set.
    init_block: Block | None = None

    is_object = True

    @property
    def family(self) -> Any:
        """Objects of one family agree on which fields are cells."""
        return self.kind

    def python_type(self) -> type:
        return self.kind  # type: ignore[no-any-return]

    def describe(self) -> str:
        return with_article(self.kind.__name__)

    def parts(self) -> Sequence[Any]:
        self.init_block = None
        return [*([] if self.serial is None else [self.serial]), *self.fields.values()]

    def with_parts(self, parts: Sequence[Any]) -> Any:
        serial, values = (None, parts) if self.serial is None else (parts[0], parts[1:])
        return replace(self, fields=dict(zip(self.fields, values, strict=True)), serial=serial)

    def form(self) -> Hashable:
        return self.kind, *self.fields

    def aligned(self, other: Any) -> Dynamic:
        # One was made before this walk learnt that its family needs identities.
        if self.serial is None and other.serial is not None and self.family == other.family:
            self.identity(other.serial.builder)
        return self

    def with_values(self, builder: Builder, values: Mapping[str, Any]) -> Any:
        """A new object like it, which no `__init__` has seen."""
        fields = {
            name: new_cell(builder, x) if isinstance(self.fields[name], heap.Cell) else x
            for name, x in values.items()
        }
        return replace(
            self, fields=fields, serial=new_serial(builder, self.family), init_block=None
        )

    def identity(self, builder: Builder) -> Scalar:
        if self.serial is None:
            builder.facts.demand(("has identity", self.family))
        return self.serial

    def read(self, builder: Builder, name: str) -> Any:
        value = self.fields[name]
        if isinstance(value, Opaque):
            raise Refusal(f"`{name}` is {value.describe()}, which cannot be compiled")
        if not isinstance(value, heap.Cell):
            return value
        held = Maybe.of(builder, value.read(), Missing.UNBOUND)
        message = f"'{self.kind.__name__}' object has no attribute '{name}'"
        return choose(
            held.is_there,
            lambda: held.value,
            lambda: raise_exception(builder, AttributeError, [message]),
        )

    def write(self, builder: Builder, name: str, value: Any) -> None:
        if isinstance(cell := self.fields.get(name), heap.Cell):
            cell.write(value)
        elif self.init_block is builder.block and not _holds(value, self.family):
            self.fields[name] = value
        else:
            builder.facts.demand(("assigns", self.family, name))

    def format(self, formats: Any) -> dict[str, Any]:
        # Python must get the same object wherever the program has the same.
        formats.builder.facts.learn(("has identity", self.family))
        return {
            "form": "object",
            "class": None if self.kind is dict else formats.name_of(self.kind),
            "own": int(self.serial is not None),
            "names": list(self.fields),
            "parts": list(map(formats.of, self.fields.values())),
        }


def _holds(value: Any, family: Hashable) -> bool:
    """A chain of objects has no end as a type, unless its links are cells."""
    if isinstance(value, Fields):
        return value.family == family or _holds(tuple(value.fields.values()), family)
    if isinstance(value, Maybe):
        return _holds(value.value, family)
    return isinstance(value, tuple | list) and any(_holds(item, family) for item in value)


def new_serial(builder: Builder, family: Hashable) -> Scalar | None:
    if not builder.facts.knows(("has identity", family)):
        return None
    return heap.query(builder, "mlirjit_new_identity", effect="stateful")


def new_cell(builder: Builder, value: Any) -> heap.Cell:
    return heap.Cell.holding(builder, slot_at(builder), value)


class FixedDict(Fields):
    """Its keys are strings that are known while compiling, so its values may differ in type."""

    @property
    def family(self) -> Hashable:
        return tuple(self.fields)

    def as_dynamic(self, builder: Builder) -> Any:
        builder.facts.demand(("grows", self.family))

    def length(self, builder: Builder) -> Scalar:
        return number(builder, len(self.fields))

    def truth(self, builder: Builder) -> Scalar:
        return number(builder, bool(self.fields))

    def fixed_items(self, builder: Builder) -> tuple[Any, ...]:
        return tuple(self.fields)

    def contains(self, builder: Builder, item: Any) -> Any:
        return (
            number(builder, item in self.fields)
            if isinstance(item, str)
            else self.as_dynamic(builder)
        )

    def get_item(self, builder: Builder, key: Any) -> Any:
        if not isinstance(key, str):
            self.as_dynamic(builder)
        return (
            self.read(builder, key)
            if key in self.fields
            else raise_exception(builder, KeyError, [key])
        )

    def set_item(self, builder: Builder, key: Any, value: Any) -> None:
        if not isinstance(key, str) or key not in self.fields:
            self.as_dynamic(builder)
        self.write(builder, key, value)

    def delete_item(self, builder: Builder, key: Any) -> None:
        self.as_dynamic(builder)

    def operate(self, builder: Builder, name: str, operands: Sequence[Any]) -> Any:
        return self.as_dynamic(builder)

    def entries(self, builder: Builder) -> dict[str, Any]:
        return {name: self.read(builder, name) for name in self.fields}

    def view(self, builder: Builder, name: str) -> Any:
        """Its values or items. A tuple serves, unless one of them may be reassigned."""
        view = FixedView(self, name)
        may_change = any(isinstance(x, heap.Cell) for x in self.fields.values())
        if may_change and len(self.fields) > MOST_UNROLLED:
            self.as_dynamic(builder)
        return view if may_change else view.snapshot(builder)

    def get_attribute(self, builder: Builder, name: str) -> Any:
        def get(builder: Builder, own: FixedDict, key: Any, default: Any = None, /) -> Any:
            return (
                default
                if isinstance(key, str) and key not in own.fields
                else own.get_item(builder, key)
            )

        methods: dict[str, Any] = {
            "get": get,
            "keys": lambda builder, own: tuple(own.fields),
            "values": lambda builder, own: own.view(builder, "values"),
            "items": lambda builder, own: own.view(builder, "items"),
            "copy": lambda builder, own: dict_of(builder, list(own.entries(builder).items())),
        }
        return Method(methods[name], self) if name in methods else self.as_dynamic(builder)


class FixedView(DictView):
    """The `values()` or `items()` of a `FixedDict`. Each value is read when it is asked for."""

    is_unrolled = True

    def snapshot(self, builder: Builder) -> tuple[Any, ...]:
        return tuple(getattr(self.of.entries(builder), self.name)())

    def generate(self, builder: Builder) -> Any:
        return run(builder, _each_of, self.of, self.name)

    def indexed(self, builder: Builder) -> Sequential:
        return Sequential(
            self.length(builder), lambda i: model_of(self.snapshot(builder)).get_item(builder, i)
        )

    iterate = indexed


@overload()
def _each_of(table: Any, name: Any) -> Any:
    for key in table:
        yield table[key] if name == "values" else (key, table[key])


def dict_of(builder: Builder, pairs: Sequence[tuple[Any, Any]], may_be_empty: bool = False) -> Any:
    """One that has just been written out."""
    if all(isinstance(key, str) for key, _ in pairs) and (pairs or may_be_empty):
        fields, facts = dict(pairs), builder.facts
        if not facts.knows(("grows", family := tuple(fields))):
            for name, value in fields.items():
                if facts.knows(("assigns", family, name)) or _holds(value, family):
                    facts.learn(("assigns", family, name))
                    fields[name] = new_cell(builder, value)
            return FixedDict(dict, fields, new_serial(builder, family))
    made = new_dict(builder)
    for key, value in pairs:
        made.set_item(builder, key, value)
    return made


@implements(dict)
def _dict(builder: Builder, items: Any = None, /, **named: Any) -> Any:
    if items is None or isinstance(items, FixedDict):
        return dict_of(
            builder, [*(items.entries(builder).items() if items else ()), *named.items()]
        )
    return run(builder, filled, dict, None, items, **named)
