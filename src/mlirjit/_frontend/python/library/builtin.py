"""Python's built-in functions, and NumPy's scalar types."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from mlirjit._frontend.functions import PYTHON_TYPES
from mlirjit._frontend.python.arrays import Array
from mlirjit._frontend.python.builder import Builder
from mlirjit._frontend.python.control import repeat
from mlirjit._frontend.python.elementwise import as_operand, operate
from mlirjit._frontend.python.iteration import as_sequential, make_range, truth, unpacked
from mlirjit._frontend.python.library import reductions
from mlirjit._frontend.python.library.maths import rounding
from mlirjit._frontend.python.library.registry import Implementation, implements
from mlirjit._frontend.python.library.ufuncs import as_type, round_to
from mlirjit._frontend.python.merging import choose, common_type
from mlirjit._frontend.python.numbers import Scalar, from_value, number, require
from mlirjit._frontend.python.python_numbers import truncated
from mlirjit._frontend.python.refusal import Refusal
from mlirjit._frontend.python.values import Sequential, as_dtype, as_integer, as_scalar, promoted_as
from mlirjit._prange import prange

implements(range)(make_range)
implements(abs)(lambda e, x, /: operate(e, "absolute", x))
implements(pow)(lambda e, base, exp: operate(e, "power", base, exp))
implements(divmod)(
    lambda e, a, b, /: (operate(e, "floor_divide", a, b), operate(e, "remainder", a, b))
)
implements(bool)(lambda e, x, /: truth(e, x))
implements(int)(lambda e, x, /: truncated(as_scalar(x, "the argument of int()")))
implements(tuple)(lambda e, items, /: tuple(unpacked(e, items)))
implements(slice)(lambda e, *bounds: slice(*bounds))


@implements(prange)
def _prange(e: Builder, *bounds: Any) -> Sequential:
    steps = make_range(e, *bounds)
    steps.is_parallel = True
    return steps


@implements(len)
def _len(e: Builder, items: Any, /) -> Scalar:
    return (
        number(e, len(items))
        if isinstance(items, tuple | list | str)
        else as_sequential(e, items).count
    )


@implements(float)
def _float(e: Builder, x: Any, /) -> Scalar:
    try:
        return (
            number(e, float(x))
            if isinstance(x, str)
            else as_scalar(x, "the argument of float()").converted(float)
        )
    except ValueError as error:
        raise Refusal(str(error)) from None


@implements(complex)
def _complex(e: Builder, real: Any, imag: Any = None) -> Scalar:
    if imag is None:
        return as_scalar(real, "the argument of complex()").converted(complex)
    return Scalar(e, complex, e.complex(_float(e, real).value, _float(e, imag).value).name)


@implements(method="item")
def _item(e: Builder, a: Any) -> Scalar:
    if isinstance(a, Array):
        require(
            a.size.equals(1), ValueError, "can only convert an array of size 1 to a Python scalar"
        )
        a = from_value(e, a.stored().load([number(e, 0)] * a.ndim))
    return truncated(a) if a.dtype.kind in "iu" else a.converted(PYTHON_TYPES[a.dtype.kind])


def _scalar_type(kind: type[np.generic]) -> None:
    @implements(kind)
    def convert(e: Builder, x: Any, /) -> Any:
        value, dtype = as_operand(e, x), as_dtype(kind)
        if (
            isinstance(value, Scalar)
            and dtype.kind in "iu"
            and (value.type is float or (dtype.kind == "i" and value.dtype.kind == "f"))
        ):
            value = truncated(value)
        return as_type(e, value, dtype)


for _code in "?bBhHiIlLqQefdFD":
    _scalar_type(np.dtype(_code).type)


@implements(round)
def _round(e: Builder, number: Any, ndigits: Any = None) -> Any:
    if ndigits is None:
        return rounding("rint")(e, number)
    if as_scalar(number, "the argument of round()").is_python:
        raise Refusal(
            "Python rounds a float to digits by its decimal form, which cannot be compiled",
            "use np.round(x, digits)",
        )
    return round_to(e, number, ndigits)


def _are_fixed(iterables: Sequence[Any]) -> bool:
    return all(isinstance(items, tuple | list) for items in iterables)


@implements(enumerate)
def _enumerate(e: Builder, iterable: Any, start: Any = None) -> Any:
    first = number(e, 0) if start is None else as_integer(start, "start")
    if _are_fixed([iterable]):
        return tuple((first + i, item) for i, item in enumerate(iterable))
    items = as_sequential(e, iterable)
    return Sequential(items.count, lambda i: (first + i, items.item(i)))


@implements(zip)
def _zip(e: Builder, *iterables: Any, strict: Any = None) -> Any:
    if _are_fixed(iterables) and (strict is None or len(set(map(len, iterables))) < 2):
        return tuple(zip(*iterables, strict=False))
    all_items = [as_sequential(e, items) for items in iterables]
    count = functools.reduce(Scalar.min, (items.count for items in all_items))
    for items in all_items if strict is not None else ():
        require(
            ~truth(e, strict) | items.count.equals(count),
            ValueError,
            "zip() arguments have different lengths",
        )
    return Sequential(count, lambda i: tuple(items.item(i) for items in all_items))


@implements(reversed)
def _reversed(e: Builder, sequence: Any, /) -> Any:
    if _are_fixed([sequence]):
        return tuple(reversed(sequence))
    items = as_sequential(e, sequence)
    return Sequential(
        items.count, lambda i: items.item((items.count - 1 - i).within(0, items.count.high))
    )


def _chooser(name: str, beats: str) -> Implementation:
    def better(best: Scalar, other: Scalar) -> Scalar:
        if best.type is int and other.type is int:
            return best.min(other) if name == "min" else best.max(other)
        wins, type_ = truth(best.e, operate(best.e, beats, other, best)), common_type(best, other)
        is_mixed = any(x.type is int or x.plain for x in (best, other))
        if wins.constant is not None or (is_mixed and np.dtype(type_).kind in "iu"):
            return choose(wins, lambda: other, lambda: best)  # type: ignore[no-any-return]
        return wins.select(other.converted(type_), best.converted(type_))

    def extreme(e: Builder, *values: Any) -> Scalar:
        if len(values) == 1 and not _are_fixed(values):
            items = as_sequential(e, values[0])
            require(items.count > 0, ValueError, f"{name}() arg is an empty sequence")
            first = as_scalar(items.item(number(e, 0)), f"each item of {name}()")
            return repeat(items.count, [first], lambda i, best: [better(best[0], items.item(i))])[0]
        scalars = [
            as_scalar(x, f"each item of {name}()")
            for x in (values[0] if len(values) == 1 else values)
        ]
        if not scalars:
            e.fail(ValueError, f"{name}() arg is an empty sequence")
        return functools.reduce(better, scalars)

    return extreme


implements(min)(_chooser("min", "less"))
implements(max)(_chooser("max", "greater"))


@implements(sum)
def _sum(e: Builder, iterable: Any, /, start: Any = None) -> Any:
    total = number(e, 0) if start is None else start
    if _are_fixed([iterable]):
        return functools.reduce(lambda a, b: operate(e, "add", a, b), iterable, total)
    if isinstance(iterable, Array) and iterable.ndim > 1:
        if iterable.dtype.kind == "b":
            iterable = as_type(e, iterable, np.dtype(int))
        rows = reductions.reduction("add")(e, iterable, number(e, 0), iterable.dtype)
        return operate(e, "add", total, rows)
    items = as_sequential(e, iterable)
    with e.inside(e.new_block()):
        type_ = as_scalar(
            operate(e, "add", total, items.item(Scalar(e, int, e.fresh()))), "the sum"
        ).type
    return repeat(
        items.count,
        [total.converted(type_)],
        lambda i, so_far: [operate(e, "add", so_far[0], items.item(i))],
    )[0]


def _quantifier(combine: Any, start: bool, of_array: Implementation) -> Implementation:
    def test(e: Builder, iterable: Any, /) -> Scalar:
        if isinstance(iterable, Array) and iterable.ndim == 1:
            return truth(e, of_array(e, iterable))
        return functools.reduce(
            combine, (truth(e, item) for item in unpacked(e, iterable)), number(e, start)
        )

    return test


implements(any)(_quantifier(Scalar.__or__, False, reductions.is_any))
implements(all)(_quantifier(Scalar.__and__, True, reductions.are_all))


def _while_compiling(function: Any) -> None:
    @implements(function)
    def call(e: Builder, *arguments: Any) -> Any:
        dtypes = [
            promoted_as(x) if isinstance(x, Scalar | Array) else as_dtype(x) for x in arguments
        ]
        try:
            return function(*dtypes)
        except (TypeError, ValueError) as error:
            raise Refusal(str(error)) from None


for _function in (np.dtype, np.finfo, np.iinfo, np.result_type):
    _while_compiling(_function)
