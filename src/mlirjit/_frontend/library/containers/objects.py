"""Instances of the user's classes: construction, attributes, methods and operators."""

from __future__ import annotations

import dataclasses
import dis
import inspect
import operator
import types
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from mlirjit._frontend.ir.builder import Builder
from mlirjit._frontend.ir.refusal import Refusal
from mlirjit._frontend.ir.ufunc_table import RELATIONS, SPECIAL_METHODS
from mlirjit._frontend.library.containers.base import run
from mlirjit._frontend.library.containers.fields import Fields, new_cell, new_serial
from mlirjit._frontend.ops.iteration import truth
from mlirjit._frontend.ops.messages import raise_exception
from mlirjit._frontend.ops.registry import implements
from mlirjit._frontend.values.arrays import Array
from mlirjit._frontend.values.model import Dynamic, describe, is_static, model_of
from mlirjit._frontend.values.numbers import Scalar, number
from mlirjit._frontend.values.values import Maybe, Method, Missing
from mlirjit._native.guards import ABSENT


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
        return self.special(builder, f"i{SPECIAL_METHODS[name]}", operand)

    def operate(self, builder: Builder, name: str, operands: Sequence[Any]) -> Any:
        if name in RELATIONS:
            return self._compare(builder, RELATIONS[name], *operands)
        if name not in SPECIAL_METHODS or operands[0] is self:
            return self.special(builder, SPECIAL_METHODS.get(name, ""), *operands[1:])
        # NumPy leaves the operator to an object of higher priority, such as a sparse matrix.
        if isinstance(operands[0], Array) and getattr(self.kind, "__array_priority__", 0) <= 0:
            raise Refusal(f"NumPy would apply this to {self.describe()} for each element")
        return self.special(builder, f"r{SPECIAL_METHODS[name]}", operands[0])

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


def blank(builder: Builder, kind: Any) -> Instance:
    """As `__new__` makes it. Its fields can be set until `init_block` is cleared."""
    names = sorted(builder.facts.details("assigns", kind))
    cells = {name: new_cell(builder, Missing.UNBOUND) for name in names}
    made = Instance(kind, cells, new_serial(builder, kind), builder.block)
    for name in names:
        if (default := made.member(builder, name)) is not ABSENT:
            cells[name].write(default)
    return made


def construct(
    builder: Builder, kind: Any, arguments: Sequence[Any], keywords: Mapping[str, Any]
) -> Instance:
    made = blank(builder, kind)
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
    made.init_block = None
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
