"""The table of the functions and methods that compiled code can call.

An implementation emits ops: it takes the Builder, and then what the real function takes.
An overload is plain Python, which is compiled in place of the real function.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from mlirjit._frontend.ir.builder import Builder
from mlirjit._frontend.ir.refusal import Refusal

Implementation = Callable[..., Any]
# Emits a call of anything that compiled code can call, with the arguments that follow it.
Caller = Callable[..., Any]
F = TypeVar("F", bound=Implementation)

# By the function's identity, since not every callable can be hashed.
FUNCTIONS: dict[int, Implementation] = {}
METHODS: dict[str, Implementation] = {}
ATTRIBUTES: dict[str, Implementation] = {}
# The form of a builtin for an argument that is streamed, and whether it is also that for a list.
STREAMED: dict[int, tuple[Overload, bool]] = {}
# That of one of NumPy's functions, if its first argument is a list in the heap.
FOR_LISTS: dict[int, Overload] = {}
_kept: list[object] = []


def implements(*functions: object, method: str = "", attribute: str = "") -> Callable[[F], F]:
    """A method or an attribute is one of arrays and scalars."""

    def register(implementation: F) -> F:
        _kept.extend(x for x in functions if id(x) not in FUNCTIONS)
        FUNCTIONS.update(dict.fromkeys(map(id, functions), implementation))
        METHODS.update(dict.fromkeys(method.split(), implementation))
        ATTRIBUTES.update(dict.fromkeys(attribute.split(), implementation))
        return implementation

    return register


@dataclass(frozen=True)
class Overload:
    body: Callable[..., Any]
    # If false, it keeps its own indices in bounds, and its ints in 64 bits.
    checks: bool = False
    # Whether its maths must round as C's does.
    uses_libm: bool = False

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        raise TypeError("an overload is compiled, and never run")


def overload(
    *functions: object, method: str = "", checks: bool = True
) -> Callable[[Callable[..., Any]], Overload]:
    return lambda body: implements(*functions, method=method)(Overload(body, checks))


@dataclass(frozen=True)
class HigherOrder:
    """An implementation that calls functions. After the Builder, it takes a `Caller`."""

    implementation: Implementation

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        raise TypeError("it needs a Caller")


def higher_order(*functions: object) -> Callable[[Implementation], HigherOrder]:
    return lambda implementation: implements(*functions)(HigherOrder(implementation))


def intrinsic(implementation: Implementation) -> Callable[..., Any]:
    """Lets overloads call an implementation, which they do without the Builder."""
    return implements(implementation)(implementation)


_signature_of = functools.lru_cache(1024)(inspect.signature)


def call(
    builder: Builder,
    implementation: Implementation,
    name: str,
    arguments: Sequence[Any],
    keywords: Mapping[str, Any],
    caller: Caller | None = None,
) -> Any:
    given: list[Any] = [builder]
    if isinstance(implementation, HigherOrder):
        implementation, given = implementation.implementation, [builder, caller]
    signature = _signature_of(implementation)
    try:
        signature.bind(*given, *arguments, **keywords)
    except TypeError as error:
        takes = ", ".join(list(signature.parameters)[len(given) :])
        raise Refusal(f"{name}(): {error}", f"in a compiled function it takes: {takes}") from None
    return implementation(*given, *arguments, **keywords)
