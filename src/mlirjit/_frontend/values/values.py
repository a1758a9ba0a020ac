"""The smaller kinds of value: optionals, iterators, bound methods and exceptions."""

from __future__ import annotations

import enum
import types
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from mlirjit._frontend.ir.builder import Builder
from mlirjit._frontend.ir.refusal import Refusal
from mlirjit._frontend.values.model import Dynamic, describe
from mlirjit._frontend.values.numbers import Scalar, number


class Missing(enum.Enum):
    # A variable that has not been assigned.
    UNBOUND = enum.auto()
    # A value that is never looked at, on this path.
    NOTHING = enum.auto()


@dataclass(eq=False)
class Maybe(Dynamic):
    """A value on some paths, and None or UNBOUND on the others."""

    is_there: Scalar
    value: Any
    otherwise: Any

    @staticmethod
    def of(builder: Builder, value: Any, otherwise: Any) -> Maybe:
        if isinstance(value, Maybe) and value.otherwise is otherwise:
            return value
        is_absent = value is otherwise or value is Missing.NOTHING
        held = Missing.NOTHING if is_absent else value
        return Maybe(number(builder, not is_absent), held, otherwise)

    def describe(self) -> str:
        return describe(self.value) if self.otherwise else "None"

    def parts(self) -> Sequence[Any]:
        return self.is_there, self.value

    def with_parts(self, parts: Sequence[Any]) -> Maybe:
        return Maybe(parts[0], parts[1], self.otherwise)

    def form(self) -> Any:
        return self.otherwise

    def parts_of(self, builder: Builder, value: Any) -> Sequence[Any]:
        return Maybe.of(builder, value, self.otherwise).parts()


class Iterator:
    """The base of what `zip`, `enumerate` and `reversed` give."""

    # The loop depth of the code that made it; None once it is used up.
    loop_depth: int | None = None
    # By the Builder's clock.
    made_at = 0
    # With this fact, it would keep its position in the heap, and so could be taken from again.
    resumable_if: Hashable = None


class FixedIterator(Iterator, tuple[Any, ...]):
    """One whose items are known while compiling."""


@dataclass(eq=False)
class Sequential(Dynamic):
    """Items of one type, whose number is known before a loop over them starts."""

    count: Scalar
    item: Callable[[Scalar], Any]
    # If a write to these origins can change the count: whether there is now an item at a position.
    watched: frozenset[str] = frozenset()
    has_item: Callable[[Scalar], Scalar] | None = None

    def reaches(self, position: Scalar) -> Scalar:
        return self.has_item(position) if self.has_item else position < self.count

    def describe(self) -> str:
        return "an iterator"

    def python_type(self) -> type:
        return types.GeneratorType

    def iterate(self, builder: Builder) -> Sequential:
        return self


class CountedIterator(Iterator, Sequential):
    """One whose items are found as it runs."""


# From the consumer's variables and an item, to those variables and whether it wants no more.
Step = Callable[[Any, Any], tuple[Any, Scalar]]


@dataclass(eq=False)
class Generator(Iterator, Dynamic):
    """Its body is walked where it is consumed, with the consumer's at each `yield`."""

    # From the consumer's variables, its Step and whether to unroll ranges, to the walker to run.
    start: Callable[[Any, Step, bool], Any]
    # Whether it is likely to unroll.
    is_fixed: bool = False
    # Its items, if any of them can be found without those before.
    indexed: Sequential | None = None

    def python_type(self) -> type:
        return types.GeneratorType

    def generate(self, builder: Builder) -> Generator:
        return self

    def length(self, builder: Builder) -> Any:
        raise Refusal("a generator has no len()", "make a list of it")


class FixedList(list[Any]):
    """A list that is kept item by item. With these facts, it would lie in the heap."""

    def __init__(self, items: Iterable[Any], sites: Iterable[Hashable]) -> None:
        super().__init__(items)
        self.sites = frozenset(sites)


class Grid(CountedIterator):
    """An item for each index of a shape, in C's order. A loop over it becomes a nest of loops."""

    def __init__(self, shape: Sequence[Scalar], count: Scalar, at: Callable[..., Any]) -> None:
        super().__init__(count, lambda flat: at(*unravelled(flat, shape)))
        self.shape, self.at, self.loop_depth = shape, at, count.builder.loop_depth


def unravelled(flat: Scalar, shape: Sequence[Scalar]) -> list[Scalar]:
    """For a position that is in bounds."""
    indices = []
    for size in shape[:0:-1]:
        rest = flat // size.max(1)
        indices.append((flat - rest * size).within(0, max(size.high - 1, 0)))
        flat = rest
    return [flat, *indices[::-1]][: len(shape)]


@dataclass(eq=False)
class Method(Dynamic):
    """`function` takes the Builder, the receiver, and then the call's arguments."""

    function: Callable[..., Any]
    receiver: Any

    def truth(self, builder: Builder) -> Scalar:
        return number(builder, True)


@dataclass(eq=False)
class Raised(Dynamic):
    kind: type[BaseException]
    arguments: Sequence[Any]

    def describe(self) -> str:
        return "an exception"


def rebuilt(like: Sequence[Any], items: list[Any]) -> Any:
    if isinstance(like, Iterator):
        raise Refusal("is an iterator, which cannot leave the branch or loop that makes it")
    if isinstance(like, list):
        return FixedList(items, like.sites) if isinstance(like, FixedList) else items
    return like._make(items) if hasattr(like, "_make") else tuple(items)
