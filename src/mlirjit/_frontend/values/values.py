"""What an expression can be, besides a Scalar or an Array.

Tuples, lists and slices are Python's own, with such values inside. Anything else, such as None, a
string, a dtype or a function, is static: it is known while compiling, and stands for itself.
"""

from __future__ import annotations

import enum
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mlirjit._frontend.ir.refusal import Refusal
from mlirjit._frontend.ir.scalars import DType
from mlirjit._frontend.values.arrays import Array
from mlirjit._frontend.values.numbers import Scalar, is_supported, name_of


class Missing(enum.Enum):
    # A variable that has not been assigned.
    UNBOUND = enum.auto()
    # A value that is never looked at, on this path.
    NOTHING = enum.auto()


class Dynamic:
    """The base of the other values that hold what is known only when the program runs."""


@dataclass(eq=False)
class Maybe(Dynamic):
    is_there: Scalar
    value: Any
    # None, or UNBOUND.
    otherwise: Any


class Iterator:
    """The base of what `zip`, `enumerate` and `reversed` give."""

    # That of the code that made it; None once it is used up.
    loop_depth: int | None = None


class FixedIterator(Iterator, tuple[Any, ...]):
    """One whose items are known while compiling."""


@dataclass(eq=False)
class Sequential(Dynamic):
    """A range, or an iterator of known length."""

    count: Scalar
    item: Callable[[Scalar], Any]
    # For a range: its start, stop and step.
    bounds: tuple[Scalar, Scalar, Scalar] | None = None
    is_parallel: bool = False


class CountedIterator(Iterator, Sequential):
    """One whose items are found as it runs."""


@dataclass(eq=False)
class Method(Dynamic):
    function: Callable[..., Any]
    receiver: Any


@dataclass(eq=False)
class Text(Dynamic):
    """A string that is formatted when it is printed or raised. The kind is a template's."""

    kind: str
    parts: Sequence[Any]


@dataclass(eq=False)
class Keywords(Dynamic):
    """A `**keywords` parameter."""

    values: dict[str, Any]


@dataclass(eq=False)
class Raised(Dynamic):
    kind: type[BaseException]
    arguments: Sequence[Any]


def is_static(value: object) -> bool:
    return not isinstance(value, Scalar | Array | Dynamic | tuple | list | slice)


def rebuilt(like: Sequence[Any], items: list[Any]) -> Any:
    if isinstance(like, Iterator):
        raise Refusal("is an iterator, which cannot leave the branch or loop that makes it")
    return (
        like._make(items)
        if hasattr(like, "_make")
        else items
        if isinstance(like, list)
        else tuple(items)
    )


def describe(value: object) -> str:
    if isinstance(value, Scalar):
        return f"{'a Python' if value.is_python else 'a NumPy'} {name_of(value.type)}"
    if isinstance(value, Array):
        return f"a {value.ndim}-d array of {value.dtype}"
    if isinstance(value, Iterator):
        return "an iterator"
    if isinstance(value, tuple | list):
        return f"a {type(value).__name__} of {len(value)}"
    if isinstance(value, Sequential):
        return "a range" if value.bounds else "an iterator"
    if isinstance(value, Maybe):
        return describe(value.value) if value.otherwise else "None"
    kind = {Text: "str", Raised: "exception"}.get(type(value), type(value).__name__.lower())
    return "None" if value is None else f"{'an' if kind[0] in 'aeiou' else 'a'} {kind}"


def promoted_as(value: Scalar | Array) -> Any:
    """What stands for it in `np.result_type`."""
    if isinstance(value, Scalar) and isinstance(value.type, type):
        return value.type()
    return value.narrow if isinstance(value, Scalar) and value.narrow is not None else value.dtype


def as_scalar(value: object, what: str) -> Scalar:
    if isinstance(value, Array) and not value.ndim:
        return Scalar(value.builder, value.dtype, value.stored().load(()).name)
    if not isinstance(value, Scalar):
        raise Refusal(f"{what} must be a number, but is {describe(value)}")
    return value


def as_integer(value: object, what: str) -> Scalar:
    if not isinstance(value, Scalar | Array) or value.dtype.kind not in "biu":
        hint = "use // to divide, or convert it with int()" if isinstance(value, Scalar) else ""
        raise Refusal(f"{what} must be an integer, but is {describe(value)}", hint)
    return as_scalar(value, what).converted(int)


def as_constant(value: object, what: str) -> int:
    constant: int | None = as_integer(value, what).constant
    if constant is None:
        raise Refusal(
            f"{what} must be known when the function is compiled",
            "write a number, or a global constant; or branch on it, as in `if axis == 0:`",
        )
    return constant


def as_axis(value: object, rank: int) -> int:
    axis = value if isinstance(value, int) else as_constant(value, "an axis")
    if not -rank <= axis < rank:
        raise Refusal(f"axis {axis} is out of bounds for an array of {rank} dimensions")
    return axis % rank


def as_axes(value: object, rank: int) -> list[int]:
    if value is None:
        return list(range(rank))
    axes = [as_axis(item, rank) for item in (value if isinstance(value, tuple | list) else [value])]
    if len(set(axes)) < len(axes):
        raise Refusal("an axis is given twice")
    return axes


def as_dtype(value: Any, default: Any = None) -> DType:
    try:
        dtype: DType = np.dtype(default if value is None else value if is_static(value) else "?!")
    except TypeError:
        raise Refusal(f"expected a dtype, got {describe(value)}") from None
    if not is_supported(dtype):
        raise Refusal(
            f"arrays of {dtype} cannot be compiled", "use a bool, integer, float or complex dtype"
        )
    return dtype
