"""Instances of the user's classes, and dicts with a few fixed keys.

Each is its fields, as a tuple is its items, and so costs nothing. A field that is ever assigned
again lies in a cell of the heap instead, which all references to the object share.
"""

from __future__ import annotations

import dataclasses
import dis
import inspect
import operator
import types
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from mlirjit._frontend.ir.builder import Block, Builder
from mlirjit._frontend.ir.refusal import Refusal
from mlirjit._frontend.library.containers.base import run
from mlirjit._frontend.library.containers.dicts import filled, new_dict
from mlirjit._frontend.ops.iteration import truth
from mlirjit._frontend.ops.messages import raise_exception
from mlirjit._frontend.ops.registry import implements
from mlirjit._frontend.values import heap
from mlirjit._frontend.values.arrays import Array
from mlirjit._frontend.values.merging import choose
from mlirjit._frontend.values.model import Dynamic, describe, is_static, model_of, with_article
from mlirjit._frontend.values.numbers import Scalar, number
from mlirjit._frontend.values.slots import slot_at
from mlirjit._frontend.values.values import Maybe, Method, Missing
from mlirjit._native.guards import ABSENT

# By the names of NumPy's ufuncs.
_OPERATORS = {
    "add": "add",
    "subtract": "sub",
    "multiply": "mul",
    "matmul": "matmul",
    "divide": "truediv",
    "floor_divide": "floordiv",
    "remainder": "mod",
    "power": "pow",
    "left_shift": "lshift",
    "right_shift": "rshift",
    "bitwise_and": "and",
    "bitwise_or": "or",
    "bitwise_xor": "xor",
    "negative": "neg",
    "positive": "pos",
    "invert": "invert",
    "absolute": "abs",
}
_COMPARISONS = {
    "equal": "eq",
    "not_equal": "ne",
    "less": "lt",
    "less_equal": "le",
    "greater": "gt",
    "greater_equal": "ge",
}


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
class Bound(Dynamic):
    """A method of the user's, with its receiver."""

    function: Any
    receiver: Any

    def describe(self) -> str:
        return "a method"

    def truth(self, builder: Builder) -> Scalar:
        return number(builder, True)

    def parts(self) -> Sequence[Any]:
        return self.function, self.receiver

    def with_parts(self, parts: Sequence[Any]) -> Bound:
        return Bound(*parts)

    def call(self, builder: Builder, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
        return run(builder, self.function, self.receiver, *arguments, **keywords)


@dataclass(eq=False)
class Fields(Dynamic):
    kind: Any
    fields: dict[str, Any]
    # A number that no other object has. It is None unless something asks which object this is.
    serial: Scalar | None = None
    # While its `__init__` runs in this block, and nothing has a copy, its fields can still be set.
    making_in: Block | None = None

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
        self.making_in = None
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
            name: _new_cell(builder, x) if isinstance(self.fields[name], heap.Cell) else x
            for name, x in values.items()
        }
        return replace(
            self, fields=fields, serial=_new_serial(builder, self.family), making_in=None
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
        elif self.making_in is builder.block and not _holds(value, self.family):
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


def _new_serial(builder: Builder, family: Hashable) -> Scalar | None:
    if not builder.facts.knows(("has identity", family)):
        return None
    return heap.query(builder, "mlirjit_new_identity", effect="stateful")


def _new_cell(builder: Builder, value: Any) -> heap.Cell:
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
            "values": lambda builder, own: tuple(own.entries(builder).values()),
            "items": lambda builder, own: tuple(own.entries(builder).items()),
            "copy": lambda builder, own: dict_of(builder, list(own.entries(builder).items())),
        }
        return Method(methods[name], self) if name in methods else self.as_dynamic(builder)


def dict_of(builder: Builder, pairs: Sequence[tuple[Any, Any]], may_be_empty: bool = False) -> Any:
    """One that has just been written out."""
    if all(isinstance(key, str) for key, _ in pairs) and (pairs or may_be_empty):
        fields, facts = dict(pairs), builder.facts
        if not facts.knows(("grows", family := tuple(fields))):
            for name, value in fields.items():
                if facts.knows(("assigns", family, name)) or _holds(value, family):
                    facts.learn(("assigns", family, name))
                    fields[name] = _new_cell(builder, value)
            return FixedDict(dict, fields, _new_serial(builder, family))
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


def _is_generated(function: Any) -> bool:
    """As the methods that `dataclass` writes are."""
    code = getattr(inspect.unwrap(function), "__code__", None)
    return code is not None and code.co_filename.startswith("<string")


class Instance(Fields):
    def parts(self) -> Sequence[Any]:
        self.fields = dict(sorted(self.fields.items(), key=operator.itemgetter(0)))
        return super().parts()

    def form(self) -> Hashable:
        return self.kind, *sorted(self.fields)

    def member(self, builder: Builder, name: str, after: type | None = None) -> Any:
        """What its class has by that name, bound to it; or ABSENT."""
        owners = self.kind.__mro__[self.kind.__mro__.index(after) + 1 if after else 0 : -1]
        paths = builder.host.captures.paths
        paths.attribute(self.kind, name)
        owner = next((x for x in owners if name in vars(x)), None)
        if owner is None or isinstance(found := vars(owner)[name], types.MemberDescriptorType):
            return ABSENT
        value = paths.attribute(owner, name)
        if isinstance(found, property):
            return found
        if isinstance(found, staticmethod | classmethod):
            return Bound(found.__func__, self.kind) if isinstance(found, classmethod) else value
        if isinstance(getattr(found, "py_func", found), types.FunctionType):
            return Bound(found, self)
        if hasattr(type(found), "__get__"):
            raise Refusal(f"`{name}` is {describe(found)}, which cannot be compiled")
        return builder.host.captures.lifted(builder, value)

    def special(self, builder: Builder, name: str, *arguments: Any) -> Any:
        """The result of one of Python's protocols, or NotImplemented."""
        method = self.member(builder, f"__{name}__")
        return method.call(builder, arguments, {}) if isinstance(method, Bound) else NotImplemented

    def _required(self, builder: Builder, name: str, *arguments: Any) -> Any:
        if (result := self.special(builder, name, *arguments)) is NotImplemented:
            raise Refusal(f"{self.describe()} has no __{name}__")
        return result

    def get_attribute(self, builder: Builder, name: str) -> Any:
        if isinstance(inspect.getattr_static(self.kind, name, None), property):
            return run(builder, self.member(builder, name).fget, self)
        if name in self.fields:
            return self.read(builder, name)
        if name == "__class__":
            return self.kind
        if (found := self.member(builder, name)) is ABSENT:
            if _may_be_assigned(self.kind, name):
                builder.facts.demand(("assigns", self.kind, name))
            raise Refusal(f"{self.describe()} has no attribute `{name}`")
        return found

    def set_attribute(self, builder: Builder, name: str, value: Any) -> None:
        if isinstance(found := inspect.getattr_static(self.kind, name, None), property):
            if found.fset is None:
                raise Refusal(f"the property `{name}` has no setter")
            return run(builder, found.fset, self, value)  # type: ignore[no-any-return]
        if dataclasses.is_dataclass(self.kind) and self.kind.__dataclass_params__.frozen:  # type: ignore[union-attr]
            raise_exception(
                builder, dataclasses.FrozenInstanceError, [f"cannot assign to field '{name}'"]
            )
        if convert := getattr(self.kind, "_mlirjit_fields", {}).get(name):
            value = run(builder, convert, value)
        self.write(builder, name, value)

    def truth(self, builder: Builder) -> Scalar:
        for name in ("bool", "len"):
            if (result := self.special(builder, name)) is not NotImplemented:
                return truth(builder, result)
        return number(builder, True)

    def length(self, builder: Builder) -> Any:
        return self._required(builder, "len")

    def generate(self, builder: Builder) -> Any:
        return run(builder, iter, self._required(builder, "iter"))

    def contains(self, builder: Builder, item: Any) -> Any:
        if (result := self.special(builder, "contains", item)) is NotImplemented:
            return super().contains(builder, item)
        return truth(builder, result)

    def get_item(self, builder: Builder, key: Any) -> Any:
        return self._required(builder, "getitem", key)

    def set_item(self, builder: Builder, key: Any, value: Any) -> None:
        self._required(builder, "setitem", key, value)

    def delete_item(self, builder: Builder, key: Any) -> None:
        self._required(builder, "delitem", key)

    def call(self, builder: Builder, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
        if not isinstance(method := self.member(builder, "__call__"), Bound):
            return super().call(builder, arguments, keywords)
        return method.call(builder, arguments, keywords)

    def update(self, builder: Builder, name: str, operand: Any) -> Any:
        return self.special(builder, f"i{_OPERATORS[name]}", operand)

    def operate(self, builder: Builder, name: str, operands: Sequence[Any]) -> Any:
        if name in _COMPARISONS:
            return self._compare(builder, _COMPARISONS[name], *operands)
        if name not in _OPERATORS or operands[0] is self:
            return self.special(builder, _OPERATORS.get(name, ""), *operands[1:])
        if isinstance(operands[0], Array):
            raise Refusal(f"NumPy would apply this to {self.describe()} for each element")
        return self.special(builder, f"r{_OPERATORS[name]}", operands[0])

    def _compare(self, builder: Builder, relation: str, a: Any, b: Any) -> Any:
        is_equality = relation == "eq"
        if a is not self and not is_equality:
            return NotImplemented
        other = b if a is self else a
        method = self.member(builder, f"__{relation}__")
        if isinstance(method, Bound) and not _is_generated(method.function):
            return method.call(builder, [other], {})
        is_alike = isinstance(other, Instance) and other.kind is self.kind
        if isinstance(method, Bound) and is_alike:
            names = [field.name for field in dataclasses.fields(self.kind) if field.compare]
            sides = (tuple(x.read(builder, name) for name in names) for x in (self, other))
            return run(builder, getattr(operator, relation), *sides)
        if not is_equality or isinstance(other, Maybe):
            return NotImplemented
        return (
            self.identity(builder).equals(other.identity(builder))
            if is_alike
            else number(builder, False)
        )


def member_of_named_tuple(builder: Builder, owner: Any, name: str) -> Any:
    if name == "_replace":
        return Method(lambda builder, own, /, **changes: own._replace(**changes), owner)
    if name == "_fields":
        return owner._fields
    found = builder.host.captures.paths.attribute(type(owner), name)
    if isinstance(found, property):
        return run(builder, found.fget, owner)
    is_method = isinstance(inspect.getattr_static(owner, name, None), types.FunctionType)
    return Bound(found, owner) if is_method else ABSENT


def _may_be_assigned(kind: Any, name: str) -> bool:
    """Whether one of its methods names it, so that it may be set after the object was made."""
    methods = (getattr(x, "py_func", x) for owner in kind.__mro__ for x in vars(owner).values())
    codes = (x.__code__ for x in methods if isinstance(x, types.FunctionType))
    return any(
        op.opname == "STORE_ATTR" and op.argval == name
        for code in codes
        for op in dis.get_instructions(code)
    )


@dataclass(eq=False)
class Super(Dynamic):
    receiver: Instance
    after: type

    def get_attribute(self, builder: Builder, name: str) -> Any:
        found = self.receiver.member(builder, name, self.after)
        if found is ABSENT and name == "__init__":
            return Method(lambda builder, receiver: None, self.receiver)
        if found is ABSENT:
            raise Refusal(f"no base of {self.after.__name__} has `{name}`")
        if isinstance(found, Bound) and name == "__init__" and _is_generated(found.function):
            owner = next(x for x in self.after.__mro__[1:] if name in vars(x))
            return Method(
                lambda *given, **named: _set_fields(owner, *given, **named), self.receiver
            )
        return run(builder, found.fget, self.receiver) if isinstance(found, property) else found


@implements(super)
def _super(builder: Builder, kind: Any, receiver: Any, /) -> Super:
    if not isinstance(receiver, Instance):
        raise Refusal(f"super() cannot take {describe(receiver)}")
    return Super(receiver, kind)


def _set_fields(kind: Any, builder: Builder, made: Instance, /, *given: Any, **named: Any) -> None:
    """What the `__init__` of a dataclass does."""
    try:
        values = inspect.signature(kind.__init__).bind(made, *given, **named).arguments
    except TypeError as error:
        raise Refusal(f"{kind.__name__}(): {error}") from None
    lifted, fields = builder.host.captures.lifted, dataclasses.fields(kind)
    for field in fields:
        if field.name in values:
            made.write(builder, field.name, values[field.name])
        elif field.default_factory is not dataclasses.MISSING:
            made.write(builder, field.name, run(builder, field.default_factory))
        elif field.default is not dataclasses.MISSING:
            made.write(builder, field.name, lifted(builder, field.default))
    own = {field.name for field in fields}
    passed = [
        values[name] if name in values else lifted(builder, parameter.default)
        for name, parameter in list(inspect.signature(kind.__init__).parameters.items())[1:]
        if name not in own
    ]
    made.special(builder, "post_init", *passed)


def construct(
    builder: Builder, kind: Any, arguments: Sequence[Any], keywords: Mapping[str, Any]
) -> Instance:
    names = sorted(builder.facts.details("assigns", kind))
    cells = {name: _new_cell(builder, Missing.UNBOUND) for name in names}
    made = Instance(kind, cells, _new_serial(builder, kind), builder.block)
    for name in names:
        if (default := made.member(builder, name)) is not ABSENT:
            cells[name].write(default)
    if kind is types.SimpleNamespace:
        for name, value in keywords.items():
            made.write(builder, name, value)
    elif not isinstance(start := made.member(builder, "__init__"), Bound):
        if arguments or keywords:
            raise Refusal(f"{kind.__name__}() takes no arguments")
    elif _is_generated(start.function) and hasattr(kind, "__dataclass_fields__"):
        owner = next(x for x in kind.__mro__ if "__init__" in vars(x))
        _set_fields(owner, builder, made, *arguments, **keywords)
    else:
        start.call(builder, arguments, keywords)
    made.making_in = None
    return made


@implements(dataclasses.replace)
def _replace(builder: Builder, instance: Any, /, **changes: Any) -> Instance:
    if not isinstance(instance, Instance) or not dataclasses.is_dataclass(instance.kind):
        raise Refusal(f"replace() takes a dataclass, and not {describe(instance)}")
    names = [x.name for x in dataclasses.fields(instance.kind) if x.init and x.name not in changes]
    return construct(
        builder, instance.kind, (), {x: instance.read(builder, x) for x in names} | changes
    )


@implements(object.__setattr__)
def _set_frozen(builder: Builder, instance: Any, name: Any, value: Any, /) -> None:
    if not (isinstance(instance, Instance) and isinstance(name, str)):
        raise Refusal("__setattr__() takes an object, and a name that is known while compiling")
    instance.write(builder, name, value)


@implements(getattr)
def _getattr(builder: Builder, owner: Any, name: Any, /) -> Any:
    if not isinstance(name, str):
        raise Refusal("getattr() takes a name that is known while compiling")
    if is_static(owner):
        return builder.host.captures.attribute(builder, owner, name)
    return model_of(owner).get_attribute(builder, name)
