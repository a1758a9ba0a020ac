"""Python's built-in functions, and NumPy's scalar types."""

from __future__ import annotations

import functools
from collections.abc import Sequence, Sized
from typing import Any

import numpy as np

from mlirjit._base.prange import prange
from mlirjit._frontend.ir.builder import Builder
from mlirjit._frontend.ir.refusal import Refusal
from mlirjit._frontend.ir.ufunc_table import PYTHON_TYPES
from mlirjit._frontend.library import numbers, orderings, reductions, strings
from mlirjit._frontend.library.containers.sums import total_or_start
from mlirjit._frontend.library.maths import rounding
from mlirjit._frontend.library.shapes import flat
from mlirjit._frontend.library.ufuncs import as_type, round_to
from mlirjit._frontend.ops.elementwise import as_array, as_operand, operate, signature_for
from mlirjit._frontend.ops.indexing import Subscript
from mlirjit._frontend.ops.iteration import (
    Range,
    as_sequential,
    make_range,
    truth,
    unpacked,
    use_up,
)
from mlirjit._frontend.ops.registry import (
    STREAMED,
    Caller,
    Implementation,
    higher_order,
    implements,
)
from mlirjit._frontend.ops.strings import is_string
from mlirjit._frontend.values.arrays import Array
from mlirjit._frontend.values.coercions import as_dtype, as_integer, as_scalar
from mlirjit._frontend.values.control import repeat
from mlirjit._frontend.values.merging import choose
from mlirjit._frontend.values.model import is_static, model_of
from mlirjit._frontend.values.numbers import (
    FLOAT64,
    INT64,
    UINT64,
    Scalar,
    from_value,
    number,
    require,
)
from mlirjit._frontend.values.promotion import common_type, is_widened_by, may_round, widened_by
from mlirjit._frontend.values.python_numbers import truncated
from mlirjit._frontend.values.values import CountedIterator, FixedIterator, Iterator, Sequential

implements(range)(make_range)
implements(abs)(lambda builder, x, /: operate(builder, "absolute", x))
implements(divmod)(
    lambda builder, a, b, /: (
        operate(builder, "floor_divide", a, b),
        operate(builder, "remainder", a, b),
    )
)
implements(bool)(lambda builder, x=None, /: truth(builder, x))
implements(slice)(lambda builder, *bounds: slice(*bounds))


@implements(prange)
def _prange(builder: Builder, *bounds: Any) -> Range:
    steps = make_range(builder, *bounds)
    steps.is_parallel = True
    return steps


@implements(len)
def _len(builder: Builder, items: Any, /) -> Scalar:
    if isinstance(items, str):
        return number(builder, len(items))
    if isinstance(items, Array):
        return as_sequential(builder, items).count
    if is_static(items) and isinstance(items, Sized):
        return number(builder, builder.host.captures.paths.result(len, items))
    return model_of(items).length(builder)  # type: ignore[no-any-return]


@implements(int)
def _int(builder: Builder, x: Any = ..., /, base: Any = None) -> Scalar:
    if is_string(x):
        return strings.parsed(builder, int, x, *([] if base is None else [base]))
    if builder.numba and isinstance(x, Scalar) and x.dtype.kind == "u":
        return x
    if base is not None:
        raise Refusal("int() takes a base only with a str")
    return number(builder, 0) if x is ... else truncated(as_scalar(x, "the argument of int()"))


@implements(float)
def _float(builder: Builder, x: Any = ..., /) -> Scalar:
    if is_string(x):
        return strings.parsed(builder, float, x)
    if builder.numba and isinstance(x, Scalar) and x.dtype.kind == "f":
        return x
    return (
        number(builder, 0.0)
        if x is ...
        else as_scalar(x, "the argument of float()").converted(float)
    )


@implements(complex)
def _complex(builder: Builder, real: Any, imag: Any = None) -> Scalar:
    if imag is None:
        return as_scalar(real, "the argument of complex()").converted(complex)
    return Scalar(
        builder,
        complex,
        builder.complex(*(_float(builder, x).to(FLOAT64) for x in (real, imag))).name,
    )


@implements(method="item")
def _item(builder: Builder, a: Any, *at: Any) -> Scalar:
    if at:
        key = at[0] if len(at) == 1 else at
        array = as_array(builder, a)
        a = Subscript(flat(array) if isinstance(key, Scalar) else array, key).get()
    if isinstance(a, Array):
        require(
            a.size.equals(1), ValueError, "can only convert an array of size 1 to a Python scalar"
        )
        a = from_value(builder, a.stored().load([number(builder, 0)] * a.ndim))
    return truncated(a) if a.dtype.kind in "iu" else a.converted(PYTHON_TYPES[a.dtype.kind])


def _scalar_type(kind: type[np.generic]) -> None:
    @implements(kind)
    def convert(builder: Builder, x: Any, /) -> Any:
        value, dtype = as_operand(builder, x), as_dtype(kind)
        if (
            isinstance(value, Scalar)
            and dtype.kind in "iu"
            and (value.type is float or (dtype.kind == "i" and value.dtype.kind == "f"))
        ):
            value = truncated(value)
        return as_type(builder, value, dtype)


for _code in "?bBhHiIlLqQefdFD":
    _scalar_type(np.dtype(_code).type)


@higher_order(round)
def _round(builder: Builder, call: Caller, number: Any, ndigits: Any = None) -> Any:
    if ndigits is None:
        return rounding("rint")(builder, number)
    value = as_scalar(number, "the argument of round()")
    if builder.numba and value.dtype.kind == "f":
        return call(numbers.round_scaled, value, ndigits).converted(value.type)
    if value.is_python:
        return call(numbers.round_digits, number, ndigits)
    return round_to(builder, number, ndigits)


@higher_order(pow)
def _pow(builder: Builder, call: Caller, base: Any, exp: Any, mod: Any = None) -> Any:
    if mod is None:
        return operate(builder, "power", base, exp)
    return call(numbers.modular_power, base, exp, mod)


def _are_fixed(iterables: Sequence[Any]) -> bool:
    return all(isinstance(items, tuple | list) for items in iterables)


def _iterator(builder: Builder, items: Any, *sources: Any) -> Iterator:
    for source in sources:
        use_up(builder, source)
    is_counted = isinstance(items, Sequential)
    result = CountedIterator(**vars(items)) if is_counted else FixedIterator(items)
    result.loop_depth, result.made_at = builder.loop_depth, builder.now
    return result


@implements(enumerate)
def _enumerate(builder: Builder, iterable: Any, start: Any = None) -> Any:
    first = number(builder, 0) if start is None else as_integer(start, "start")
    if _are_fixed([iterable]):
        pairs = [
            (operate(builder, "add", first, number(builder, i)), x) for i, x in enumerate(iterable)
        ]
        return _iterator(builder, pairs, iterable)
    items = as_sequential(builder, iterable)
    counted = Sequential(
        items.count,
        lambda i: (operate(builder, "add", first, i), items.item(i)),
        items.watched,
        items.has_item,
    )
    return _iterator(builder, counted, iterable)


@implements(zip)
def _zip(builder: Builder, *iterables: Any, strict: Any = None) -> Any:
    if _are_fixed(iterables) and (strict is None or len(set(map(len, iterables))) < 2):
        return _iterator(builder, zip(*iterables, strict=False), *iterables)
    all_items = [as_sequential(builder, items) for items in iterables]
    count = functools.reduce(Scalar.min, (items.count for items in all_items))
    for items in all_items if strict is not None else ():
        require(
            ~truth(builder, strict) | items.count.equals(count),
            ValueError,
            "zip() arguments have different lengths",
        )
    zipped = Sequential(
        count,
        lambda i: tuple(items.item(i) for items in all_items),
        frozenset().union(*(items.watched for items in all_items)),
        lambda i: functools.reduce(Scalar.__and__, (items.reaches(i) for items in all_items)),
    )
    return _iterator(builder, zipped, *iterables)


@implements(reversed)
def _reversed(builder: Builder, sequence: Any, /) -> Any:
    if _are_fixed([sequence]):
        return _iterator(builder, reversed(sequence), sequence)
    items = as_sequential(builder, sequence)
    backwards = Sequential(
        items.count,
        lambda i: items.item((items.count - 1 - i).within(0, items.count.high)),
        items.watched,
        lambda i: (i < items.count) & items.reaches(items.count - 1 - i),
    )
    return _iterator(builder, backwards, sequence)


def _chooser(name: str, beats: str) -> Implementation:
    def better(best: Scalar, other: Scalar) -> Scalar:
        common, both = common_type(best, other), (best, other)
        if common.is_exact_int:
            a, b = (x.converted(int) for x in both)
            chosen = a.min(b) if name == "min" else a.max(b)
        else:
            wins = truth(best.builder, operate(best.builder, beats, other, best))
            needs_branch = any(
                may_round(x, common.dtype) or x.plain or (x.is_exact_int and common.dtype == UINT64)
                for x in both
            )
            if wins.constant is not None or needs_branch:
                return choose(wins, lambda: other, lambda: best)  # type: ignore[no-any-return]
            chosen = wins.select(other.converted(common.type), best.converted(common.type))
        return chosen if common.narrow is None else chosen.with_narrow(common.narrow)

    def extreme(builder: Builder, *values: Any) -> Scalar:
        use_up(builder, values[0] if values else None)
        if len(values) == 1 and not _are_fixed(values):
            items = as_sequential(builder, values[0])
            require(items.count > 0, ValueError, f"{name}() arg is an empty sequence")
            first = as_scalar(items.item(number(builder, 0)), f"each item of {name}()")
            return repeat(items.count, [first], lambda i, best: [better(best[0], items.item(i))])[0]
        scalars = [
            as_scalar(x, f"each item of {name}()")
            for x in (values[0] if len(values) == 1 else values)
        ]
        if not scalars:
            builder.fail(ValueError, f"{name}() arg is an empty sequence")
        return functools.reduce(better, scalars)

    return extreme


def _with_key(function: Any, beats: str) -> None:
    plain = _chooser(function.__name__, beats)

    @higher_order(function)
    def extreme(
        builder: Builder, call: Caller, *values: Any, key: Any = None, default: Any = ...
    ) -> Any:
        items = values[0] if len(values) == 1 else values
        if key is None and default is ... and not _has_tuples(builder, items):
            return plain(builder, *values)
        use_up(builder, items)
        items = tuple(items) if _are_fixed([items]) else items
        return call(orderings.extreme, orderings.reusable(items), key, default, function is max)


def _has_tuples(builder: Builder, items: Any) -> bool:
    if _are_fixed([items]):
        return any(isinstance(item, tuple) for item in items)
    with builder.inside(builder.new_block()):
        sample = as_sequential(builder, items).item(Scalar(builder, int, builder.fresh()))
    return isinstance(sample, tuple)


_with_key(min, "less")
_with_key(max, "greater")


def _add_to(builder: Builder, total: Any, term: Any) -> Any:
    """A total that starts as a Python number is widened, as in a loop."""
    if is_widened_by(total, term):
        total = widened_by(total, term)
    return operate(builder, "add", total, term)


def _sum_of_rows(builder: Builder, rows: Array, start: Any) -> Any:
    """Each row is added to the start, so the two decide the dtype of the whole sum."""
    is_numeric = isinstance(start, Scalar | Array)
    # A reduction would round halves only once, and cannot call an object's `__add__`.
    if not is_numeric or (dtype := signature_for("add", [start, rows], True)[-1]) == np.float16:
        return builder.host.call(builder, STREAMED[id(sum)][0], [rows, start], {}, "sum")
    terms = reductions.total(builder, rows, number(builder, 0), dtype)
    return total_or_start(rows.shape[0] > 0, operate(builder, "add", start, terms), start)


@implements(sum)
def _sum(builder: Builder, iterable: Any, /, start: Any = None) -> Any:
    total = number(builder, 0) if start is None else start
    use_up(builder, iterable)
    if _are_fixed([iterable]):
        return functools.reduce(functools.partial(_add_to, builder), iterable, total)
    if isinstance(iterable, Array) and iterable.ndim > 1:
        return _sum_of_rows(builder, iterable, total)
    items = as_sequential(builder, iterable)
    with builder.inside(builder.new_block()):
        like = as_scalar(
            _add_to(builder, total, items.item(Scalar(builder, int, builder.fresh()))), "the sum"
        )
    first = as_scalar(total, "the start")
    first = widened_by(first, like) if is_widened_by(first, like) else first.converted(like.type)
    if like.narrow is not None:
        first = first.with_narrow(like.narrow)
    if like.is_exact_int and isinstance(iterable, Array) and iterable.dtype.itemsize <= 2:
        # No array of such terms is long enough to overflow, so they need no check each.
        terms = reductions.total(builder, iterable, None, INT64)
        return operate(builder, "add", first, like.renamed(terms.name))
    return repeat(
        items.count, [first], lambda i, so_far: [operate(builder, "add", so_far[0], items.item(i))]
    )[0]


def _quantifier(combine: Any, start: bool, of_array: Implementation) -> Implementation:
    def test(builder: Builder, iterable: Any, /) -> Scalar:
        if isinstance(iterable, Array) and iterable.ndim == 1:
            return truth(builder, of_array(builder, iterable))
        return functools.reduce(
            combine,
            (truth(builder, item) for item in unpacked(builder, iterable)),
            number(builder, start),
        )

    return test


implements(any)(_quantifier(Scalar.__or__, False, reductions.is_any))
implements(all)(_quantifier(Scalar.__and__, True, reductions.are_all))
