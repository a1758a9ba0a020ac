"""The compiler's description of a function, as objects."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence

from mlirjit._base.typing import TYPE_CHECKING
from mlirjit._values.value_types import ValueType

if TYPE_CHECKING:
    from typing import Any

    from numpy.typing import NDArray


class ValueSpec(ValueType):
    """An argument, a result or a global. The call path asks it to convert what does not fit."""

    def convert(self, value: object) -> Any:
        """`value` in the form that packing takes, or an error that says what is wrong with it."""
        from mlirjit._values.convert import convert

        return convert(self, value)

    def dense_copy(self, value: object) -> NDArray[Any]:
        """A callback's result, in the layout of this type and with no gaps."""
        from mlirjit._values.convert import dense_copy

        return dense_copy(self, value)


def _leaves(description: dict[str, Any]) -> Iterator[dict[str, Any]]:
    if description["kind"] == "function":
        yield {"kind": "pointer", "text": description["text"]}
    elif "parts" not in description:
        yield description
    for part in description.get("parts", ()):
        yield from _leaves(part)


class FunctionSpec:
    def __init__(self, description: dict[str, Any]) -> None:
        self.description = description
        self.name: str = description["name"]
        self.text: str = description["text"]
        self.arguments = [
            ValueSpec(argument, self._label("argument", position, argument.get("name")))
            for position, argument in enumerate(description["arguments"])
        ]
        self.results = [
            ValueSpec(result, self._label("result", position, None))
            for position, result in enumerate(description["results"])
        ]
        # How many of the last arguments are keyword-only.
        self.keyword_count = sum(argument.is_keyword for argument in self.arguments)
        # If so, the last seven arguments are those of a launch.
        self.is_kernel: bool = description.get("kernel", False)
        # Whether it may write to a global. Files that do not say so may hold any function.
        self.changes_state: bool = description.get("changes_state", True)
        # A template of what a Python function returns, unless that is just its results.
        self.returns: str = description.get("returns", "")
        # Why it cannot be called, or "".
        self.obstacle: str = next(
            (
                f"Python has nothing to stand for {value.text}"
                for value in self.arguments + self.results
                if not value.is_supported or (value.kind == "function" and value in self.results)
            ),
            description["obstacle"],
        )

    @property
    def given_arguments(self) -> list[ValueSpec]:
        """Those that stand between a call's parentheses."""
        return self.arguments[: len(self.arguments) - 7 * self.is_kernel]

    @property
    def is_composite(self) -> bool:
        return any(value.is_composite for value in self.arguments + self.results)

    def flattened(self) -> FunctionSpec:
        """With the parts of each composite in its place, as the entry has them."""
        lists = {
            key: [leaf | {"name": ""} for value in self.description[key] for leaf in _leaves(value)]
            for key in ("arguments", "results")
        }
        flat = FunctionSpec(self.description | lists)
        labels = (
            [label for value in values for label in _labels(value)]
            for values in (self.arguments, self.results)
        )
        for leaves, names in zip((flat.arguments, flat.results), labels, strict=True):
            for leaf, label in zip(leaves, names, strict=True):
                leaf.label = label
        return flat

    @functools.cached_property
    def names(self) -> tuple[str, ...]:
        """The keyword for each given argument: MLIR's name, where Python allows that."""
        import keyword

        names: dict[str, None] = {}
        for position, argument in enumerate(self.given_arguments):
            name = argument.name.removeprefix("%").replace(".", "_")
            name = name if name.isidentifier() else f"arg{position}"
            while name in names or keyword.iskeyword(name):
                name += "_"
            names[sys.intern(name)] = None
        return tuple(names)

    @property
    def keywords(self) -> tuple[str, ...]:
        """The names of the keyword-only parameters."""
        return self.names[len(self.names) - self.keyword_count :]

    @property
    def title(self) -> str:
        """Its name, with those of its parameters if a call needs them."""
        if not self.keyword_count:
            return self.name
        listed = [*self.names[: -self.keyword_count], "*", *self.keywords]
        return f"{self.name}({', '.join(listed)})"

    def split(self, arguments: Sequence[Any]) -> tuple[Sequence[Any], dict[str, Any]]:
        """The positional and keyword arguments of a call, from all of them in order."""
        count = len(arguments) - self.keyword_count
        return arguments[:count], dict(zip(self.keywords, arguments[count:], strict=True))

    def in_order(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """For compiled callers, which pass every argument by position."""

        def call(*arguments: Any) -> Any:
            given, keywords = self.split(arguments)
            return function(*given, **keywords)

        return call if self.keyword_count else function

    @property
    def takes_out(self) -> bool:
        return "out" not in self.names and any(r.kind == "tensor" for r in self.results)

    def bind(self, given: Sequence[Any], keywords: Mapping[str, Any]) -> tuple[list[Any], Any]:
        """The arguments in order, and `out`."""
        positional = len(self.names) - self.keyword_count
        if len(given) > positional or (len(given) < len(self.names) and not keywords):
            raise self.wrong_count(len(given), given)
        named = dict(keywords)
        out = named.pop("out", None) if self.takes_out else None
        for name in named:
            if name in self.names[: len(given)]:
                raise TypeError(f"{self.name}() got two values for argument {name!r}")
            if name not in self.names:
                raise self._unknown_keyword(name)
        for name, argument in list(zip(self.names, self.arguments, strict=False))[len(given) :]:
            if name not in named:
                raise TypeError(f"{self.name}() is {_missing(argument)}\n  its type is {self.text}")
        return [*given, *(named[name] for name in self.names[len(given) :])], out

    def destinations(self, out: Any) -> list[tuple[Any, NDArray[Any]] | None]:
        """For each result, None or a pair: what `out` has for it, and that as an array."""
        import itertools

        import numpy as np

        from mlirjit._values.convert import as_destination

        tensors = [result for result in self.results if result.kind == "tensor"]
        given = out if isinstance(out, tuple) else (out,)
        if not tensors:
            raise self._unknown_keyword("out")
        if len(given) != len(tensors):
            count = len(tensors)
            raise TypeError(
                f"{self.name}() has {count} tensor result{'s' * (count != 1)}, so out must be "
                f"{'an array' if count == 1 else f'a tuple of {count}'}; got {len(given)}"
            )
        pairs = {
            result: (value, as_destination(result, value))
            for result, value in zip(tensors, given, strict=True)
            if value is not None
        }
        for (one, (_, a)), (other, (_, b)) in itertools.combinations(pairs.items(), 2):
            if np.shares_memory(a, b):
                raise ValueError(f"{one.label} and {other.label}: their arrays in out overlap")
        return [pairs.get(result) for result in self.results]

    def deliver(self, results: list[Any], destinations: Sequence[Any]) -> None:
        """Copies results to their destinations, and puts what the caller gave in their places."""
        pairs = {position: pair for position, pair in enumerate(destinations) if pair}
        for position, (_, array) in pairs.items():
            if results[position].shape != array.shape:
                raise ValueError(
                    f"{self.results[position].label} has shape {results[position].shape}, "
                    f"but out has shape {array.shape}"
                )
        for position, (given, array) in pairs.items():
            if results[position] is not array:
                array[...] = results[position].view(array.dtype)
            results[position] = given

    def _unknown_keyword(self, name: str) -> TypeError:
        reason = ", and returns no tensor" * (name == "out")
        known = ", ".join(self.names) or "none"
        return TypeError(f"{self.name}() has no parameter {name!r}{reason}; it has: {known}")

    def _label(self, role: str, position: int, name: str | None) -> str:
        return f"{self.name}() {role} {position}" + (f" ({name.rstrip('=')})" if name else "")

    def wrong_count(self, given: int, values: Sequence[Any] = ()) -> TypeError:
        from mlirjit._values.convert import remedy_for

        count = len(self.given_arguments) - self.keyword_count
        takes, got = f"{count} argument{'s' * (count != 1)}", f"got {given}"
        if self.keyword_count:
            takes += f" and then {', '.join(self.keywords)} by keyword only"
            got += " by position"
        message = f"{self.name}() takes {takes}, {got}"
        if given < count:
            message += f"; {_missing(self.arguments[given])}"
        if remedy := next(filter(None, map(remedy_for, values)), ""):
            message += f"; {remedy}"
        return TypeError(f"{message}\n  its type is {self.text}")


def _missing(argument: ValueType) -> str:
    return f"missing {argument.label.partition('() ')[2]}, {argument.text}"


def _labels(value: ValueType) -> list[str]:
    if value.kind in ("sparse", "struct"):
        return [label for part in value.parts for label in _labels(part)]
    return [value.label]
