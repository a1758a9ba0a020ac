"""The interface of a kind of value.

A value is a Scalar, another `Dynamic`, a tuple, list or slice of values, or else *static*: known
while compiling, and standing for itself, as None, a string, a dtype or a function does.
"""

from __future__ import annotations

import enum
import inspect
import types
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from mlirjit._frontend.ir.builder import Builder
from mlirjit._frontend.ir.refusal import Refusal
from mlirjit._frontend.values.hints import CALL_OUTSIDE


def with_article(noun: str) -> str:
    return f"{'an' if noun[0] in 'aeiou' else 'a'} {noun}"


class Dynamic:
    """A value that holds what is known only when the program runs.

    A kind of value is one subclass. It overrides what it supports, and the rest is refused.
    """

    # Whether Python gets it as words, by its `format`.
    is_object = False
    # Whether a loop over it is walked once for each item, as one over a short tuple is.
    is_unrolled = False

    def describe(self) -> str:
        """For messages, as in "a range"."""
        return with_article(type(self).__name__.lower())

    # With `parts` and `with_parts`, it can be joined after a branch, carried by a loop, and passed
    # to and from a function. `merging` does those part by part.

    def parts(self) -> Sequence[Any] | None:
        """The values that it is made of. With None, it cannot leave the branch that makes it."""
        return None

    def with_parts(self, parts: Sequence[Any]) -> Any:
        """Another of its form. The parts may be holes, so this must emit no op on them."""
        raise NotImplementedError

    def form(self) -> Hashable:
        """What it holds besides its parts. Values of one class and one form can be joined."""
        return None

    def pattern(self) -> Dynamic:
        """What stands for it at a join, if that is not itself."""
        return self

    def aligned(self, other: Any) -> Dynamic:
        """Itself in a more general form, if it needs one to be joined with `other`."""
        return self

    def parts_of(self, builder: Builder, value: Any) -> Sequence[Any]:
        """The parts of a value that fits this pattern."""
        return model_of(value).parts() or ()

    # Python's protocols. Numbers, such as the results of `truth` and `length`, are Scalars.

    def truth(self, builder: Builder) -> Any:
        raise Refusal(f"{self.describe()} cannot be a condition")

    def iterate(self, builder: Builder) -> Any:
        """A `Sequential` of its items."""
        if not self.is_streamed:
            raise Refusal(f"{self.describe()} has no items")
        return model_of(builder.host.call(builder, list, [self], {}, "list")).iterate(builder)

    def generate(self, builder: Builder) -> Any:
        """A `Generator` of its items, if they can only be gone through from the start."""
        raise NotImplementedError

    @property
    def is_streamed(self) -> bool:
        return type(self).generate is not Dynamic.generate

    def fixed_items(self, builder: Builder) -> Sequence[Any] | None:
        """Its items, if how many there are is known while compiling."""
        return None

    def contains(self, builder: Builder, item: Any) -> Any:
        """NotImplemented stands for a look at each item."""
        return NotImplemented

    def identity(self, builder: Builder) -> Any:
        """A number that only this object has, for `is`."""
        return None

    def as_dynamic(self, builder: Builder) -> Any:
        """Itself in a form that can change. To get that, the walk may start again."""
        return self

    def length(self, builder: Builder) -> Any:
        return self.iterate(builder).count

    def get_item(self, builder: Builder, key: Any) -> Any:
        raise Refusal(f"{self.describe()} cannot be indexed")

    def set_item(self, builder: Builder, key: Any, value: Any) -> None:
        hint = "use an array or a list"
        raise Refusal(f"cannot store into {self.describe()}", hint)

    def delete_item(self, builder: Builder, key: Any) -> None:
        raise Refusal(f"cannot delete from {self.describe()}", "take a slice, or use a mask")

    def get_attribute(self, builder: Builder, name: str) -> Any:
        """For a method, a `Method`."""
        raise Refusal(f".{name} of {self.describe()} cannot be compiled", CALL_OUTSIDE)

    def set_attribute(self, builder: Builder, name: str, value: Any) -> None:
        hint = "return the value, or keep it in an array"
        raise Refusal(f"assigning to .{name} cannot be compiled", hint)

    def operate(self, builder: Builder, name: str, operands: Sequence[Any]) -> Any:
        """An operator, by the name of NumPy's ufunc for it. This value is among the operands."""
        return NotImplemented

    def update(self, builder: Builder, name: str, operand: Any) -> Any:
        """The same, for an augmented assignment that works in place."""
        return NotImplemented

    def call(self, builder: Builder, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
        raise Refusal(f"{self.describe()} cannot be called")

    def as_array(self, builder: Builder) -> Any:
        """The array that NumPy's functions take it for, or None. It is not to be written."""
        return None

    def python_type(self) -> type | None:
        """Its class, for `isinstance`, or None if that is not known."""
        return None

    def handed_over(self) -> tuple[str, Sequence[Any]] | None:
        """How Python gets it: a kind of template, and the values for that kind's parts."""
        return None

    def format(self, formats: Any) -> dict[str, Any]:
        """How this pattern lies in words. See `ops/boxing.py`."""
        raise Refusal(f"{self.describe()} cannot be handed to Python", "make a list of it")


@dataclass(eq=False)
class Handle(Dynamic):
    """A part that is an SSA value but no number, such as a memref. A hole has no name."""

    type: str
    # Of the memory that it points to.
    origins: frozenset[str] = frozenset()
    name: str = ""


@dataclass(eq=False)
class Static(Dynamic):
    """Gives a static value the interface."""

    value: Any

    def describe(self) -> str:
        if inspect.isroutine(self.value):
            return "a function"
        return "None" if self.value is None else with_article(type(self.value).__name__.lower())

    def python_type(self) -> type:
        return type(self.value)

    def operate(self, builder: Builder, name: str, operands: Sequence[Any]) -> Any:
        kinds = (type, types.UnionType, type(None))
        is_union = name == "bitwise_or" and all(isinstance(x, kinds) for x in operands)
        return operands[0] | operands[1] if is_union else NotImplemented

    def varying(self, builder: Builder) -> Any:
        """The pattern for any value of its class, if there is one."""
        return _by_class(_VARYING, builder, self.value)

    def as_dynamic(self, builder: Builder) -> Any:
        return _by_class(_LIFTERS, builder, self.value) or _Unchanging(self.describe())

    def fixed_items(self, builder: Builder) -> Sequence[Any] | None:
        is_fixed = isinstance(self.value, enum.EnumType | bytes)
        return builder.host.captures.lifted(builder, tuple(self.value)) if is_fixed else None

    def iterate(self, builder: Builder) -> Any:
        if (members := self.fixed_items(builder)) is not None:
            return model_of(members).iterate(builder)
        return self.as_dynamic(builder).iterate(builder)

    def contains(self, builder: Builder, item: Any) -> Any:
        return self.as_dynamic(builder).contains(builder, item)

    def get_item(self, builder: Builder, key: Any) -> Any:
        return self.as_dynamic(builder).get_item(builder, key)

    def set_item(self, builder: Builder, key: Any, value: Any) -> None:
        self.as_dynamic(builder).set_item(builder, key, value)

    def delete_item(self, builder: Builder, key: Any) -> None:
        self.as_dynamic(builder).delete_item(builder, key)

    def set_attribute(self, builder: Builder, name: str, value: Any) -> None:
        self.as_dynamic(builder).set_attribute(builder, name, value)


@dataclass(eq=False)
class _Unchanging(Dynamic):
    """It refuses everything."""

    description: str

    def describe(self) -> str:
        return self.description


Converter = Callable[[Builder, Any], Any]
C = TypeVar("C", bound=Converter)
_VARYING: dict[type, Converter] = {}
_LIFTERS: dict[type, Converter] = {}


def _by_class(table: Mapping[type, Converter], builder: Builder, value: Any) -> Any:
    owner = next((base for base in type(value).__mro__ if base in table), None)
    return None if owner is None else table[owner](builder, value)


def varies(kind: type) -> Callable[[C], C]:
    """For what `Static.varying` gives."""
    return lambda function: _VARYING.setdefault(kind, function)  # type: ignore[return-value]


def lifts(kind: type) -> Callable[[C], C]:
    """For what `Static.as_dynamic` gives."""
    return lambda function: _LIFTERS.setdefault(kind, function)  # type: ignore[return-value]


Adapter = TypeVar("Adapter", bound=Callable[[Any], Dynamic])
_ADAPTERS: dict[type, Callable[[Any], Dynamic]] = {}


def adapts(*kinds: type) -> Callable[[Adapter], Adapter]:
    """For a class that gives the interface to one of Python's own containers of values."""

    def register(adapter: Adapter) -> Adapter:
        _ADAPTERS.update(dict.fromkeys(kinds, adapter))
        return adapter

    return register


def model_of(value: Any) -> Dynamic:
    if isinstance(value, Dynamic):
        return value
    for base in type(value).__mro__:
        if base in _ADAPTERS:
            return _ADAPTERS[base](value)
    return Static(value)


def is_static(value: object) -> bool:
    return isinstance(model_of(value), Static)


def describe(value: object) -> str:
    return model_of(value).describe()


_REFLECTED = {"less": "greater", "less_equal": "greater_equal"}
_REFLECTED |= {other: name for name, other in _REFLECTED.items()}


def own_operator(builder: Builder, name: str, *operands: Any) -> Any:
    """What the first operand whose kind defines this operator gives, or NotImplemented."""
    forms = [(name, operands), *[(_REFLECTED.get(name, ""), operands[::-1])] * (name in _REFLECTED)]
    results = (model_of(x).operate(builder, *form) for form in forms for x in operands)
    return next((result for result in results if result is not NotImplemented), NotImplemented)
