"""Arrays of records, and of times. Each is kept as plain arrays, which are views of its memory."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from mlirjit._frontend.ir.builder import Builder
from mlirjit._frontend.ir.refusal import Refusal
from mlirjit._frontend.ir.ufunc_table import COMPARISONS
from mlirjit._frontend.library.containers.base import run
from mlirjit._frontend.library.containers.fields import Opaque
from mlirjit._frontend.library.prelude import unwrapped
from mlirjit._frontend.ops.elementwise import apply, as_operand
from mlirjit._frontend.ops.indexing import Subscript
from mlirjit._frontend.ops.registry import METHODS, overload
from mlirjit._frontend.values.arrays import Array
from mlirjit._frontend.values.coercions import as_constant
from mlirjit._frontend.values.model import Dynamic, describe
from mlirjit._frontend.values.numbers import HIGHEST, INT64, LOWEST, Scalar, number
from mlirjit._frontend.values.values import Method, Sequential

_NAT = np.int64(LOWEST)
_SHAPE = ("shape", "size", "ndim")
# Years and months are counted in months, and the other units in attoseconds.
_UNIT_LENGTHS = {
    "Y": 12,
    "M": 1,
    **{unit: n * 10**18 for unit, n in (("W", 604800), ("D", 86400), ("h", 3600), ("m", 60))},
    **{unit: 1000**n for n, unit in enumerate(("as", "fs", "ps", "ns", "us", "ms", "s"))},
}


def _described(dtype: Any) -> Any:
    """As `templates.dtype_from` takes it."""
    if dtype.names is None:
        return dtype.str
    return {
        "names": dtype.names,
        "formats": [(_described(dtype[x].base), dtype[x].shape) for x in dtype.names],
        "offsets": [dtype.fields[x][1] for x in dtype.names],
        "itemsize": dtype.itemsize,
        "aligned": dtype.isalignedstruct,
    }


def _indexed(builder: Builder, value: Any, key: Any) -> Any:
    if isinstance(value, Opaque):
        return value
    return Subscript(value, key).get() if isinstance(value, Array) else value.get_item(builder, key)


def _store(builder: Builder, target: Any, key: Any, value: Any) -> None:
    if isinstance(target, Array):
        Subscript(target, key).set(value)
    else:
        target.set_item(builder, key, value)


class Viewed(Dynamic):
    dtype: Any
    shape: Sequence[Scalar]

    is_object = True

    def describe(self) -> str:
        return f"a {len(self.shape)}-d array of {self.dtype}" if self.shape else f"a {self.dtype}"

    def python_type(self) -> type:
        return np.ndarray if self.shape else self.dtype.type

    def form(self) -> Any:
        return self.dtype

    def iterate(self, builder: Builder) -> Any:
        if not self.shape:
            return super().iterate(builder)
        return Sequential(self.shape[0], lambda i: self.get_item(builder, i))

    def get_attribute(self, builder: Builder, name: str) -> Any:
        if name == "dtype":
            return self.dtype
        if name in _SHAPE:
            size = run(builder, _product, tuple(self.shape))
            return (tuple(self.shape), size, number(builder, len(self.shape)))[_SHAPE.index(name)]
        if name == "copy":
            return Method(_copy_of_parts, self)
        return super().get_attribute(builder, name)

    def format(self, formats: Any) -> dict[str, Any]:
        parts = list(map(formats.of, self.parts() or ()))
        if not formats.is_for_unboxing and any("opaque" in part for part in parts):
            raise Refusal(
                f"records of {self.dtype} cannot be handed to Python", "return their fields"
            )
        for part in (x for x in parts if x["form"] == "number"):
            part["python"] = False
        return {"form": "viewed", "dtype": _described(self.dtype), "parts": parts}


def _copy_of_parts(builder: Builder, own: Viewed) -> Any:
    return own.with_parts([run(builder, _copy, part) for part in own.parts() or ()])


@overload()
def _product(sizes: Any) -> Any:
    total = 1
    for size in sizes:
        total *= size
    return total


@overload()
def _copy(part: Any) -> Any:
    return part if np.isscalar(part) else part.copy()


@dataclass(eq=False)
class Records(Viewed):
    """One record has views with no axes, so that a store to it reaches its array."""

    dtype: Any
    columns: Sequence[Any]

    @property
    def shape(self) -> Sequence[Scalar]:  # type: ignore[override]
        known = [(i, x.shape) for i, x in enumerate(self.columns) if not isinstance(x, Opaque)]
        if not known:
            raise Refusal(f"no field of {self.dtype} can be compiled")
        place, first = known[0]
        return first[: len(first) - self.dtype[place].ndim]  # type: ignore[no-any-return]

    def parts(self) -> Sequence[Any]:
        return self.columns

    def with_parts(self, parts: Sequence[Any]) -> Records:
        return Records(self.dtype, parts)

    def _column(self, key: Any) -> Any:
        """None if the key names no field."""
        if isinstance(key, Scalar) and not self.shape:
            key = self.dtype.names[as_constant(key, "a field's number")]
        if not isinstance(key, str):
            return None
        if key not in self.dtype.names:
            raise Refusal(f"there is no field {key!r}", f"it has {', '.join(self.dtype.names)}")
        if isinstance(column := self.columns[self.dtype.names.index(key)], Opaque):
            raise Refusal(f"the field {key!r} holds {self.dtype[key]}, which cannot be compiled")
        return column

    def get_item(self, builder: Builder, key: Any) -> Any:
        if (column := self._column(key)) is not None:
            return (
                column
                if column.shape or isinstance(column, Records)
                else _indexed(builder, column, ())
            )
        leading = key if isinstance(key, tuple) else (key,)
        if any(x is ... for x in leading):
            leading = () if len(leading) == 1 else leading
        return Records(self.dtype, [_indexed(builder, x, (*leading, ...)) for x in self.columns])

    def set_item(self, builder: Builder, key: Any, value: Any) -> None:
        if (column := self._column(key)) is not None:
            return _store(builder, column, ... if column.shape else (), value)
        values = value.columns if isinstance(value, Records) else value
        if not isinstance(value, Records | tuple) or len(values) != len(self.columns):
            raise Refusal(
                f"a record of {len(self.columns)} fields cannot be given {describe(value)}"
            )
        for pair in zip(self.columns, values, strict=True):
            _store(builder, pair[0], key, pair[1])

    def fixed_items(self, builder: Builder) -> Sequence[Any] | None:
        return None if self.shape else [self.get_item(builder, x) for x in self.dtype.names]

    def get_attribute(self, builder: Builder, name: str) -> Any:
        is_field = name in self.dtype.names and not (self.shape and hasattr(np.ndarray, name))
        return self.get_item(builder, name) if is_field else super().get_attribute(builder, name)

    def set_attribute(self, builder: Builder, name: str, value: Any) -> None:
        self.set_item(builder, name, value)


@dataclass(eq=False)
class Times(Viewed):
    """Of datetime64 or timedelta64."""

    dtype: Any
    # Of int64.
    ticks: Any

    @property
    def shape(self) -> Sequence[Scalar]:  # type: ignore[override]
        return getattr(self.ticks, "shape", ())

    def parts(self) -> Sequence[Any]:
        return [self.ticks]

    def with_parts(self, parts: Sequence[Any]) -> Times:
        return Times(self.dtype, parts[0])

    def truth(self, builder: Builder) -> Any:
        return run(builder, bool, self.ticks)

    def ticks_as(self, builder: Builder, dtype: Any) -> Any:
        units = [np.datetime_data(x) for x in (self.dtype, dtype)]
        if units[0] == units[1] or units[0][0] == "generic":
            return self.ticks
        if units[1][0] == "generic":
            raise Refusal(f"{self.dtype} cannot become {dtype}", "give the other a unit too")
        if (units[0][0] in "YM") != (units[1][0] in "YM"):
            if self.dtype.kind != "M":
                raise Refusal(f"{self.dtype} cannot become {dtype}", "a month has no one length")
            start, end = ("M8[M]", "M8[D]") if units[0][0] in "YM" else ("M8[D]", "M8[M]")
            convert = _days_from_months if start == "M8[M]" else _months_from_days
            ticks = run(builder, convert, self.ticks_as(builder, np.dtype(start)))
            return Times(np.dtype(end), ticks).ticks_as(builder, dtype)
        ratio = Fraction(*(count * _UNIT_LENGTHS[unit] for unit, count in units)).as_integer_ratio()
        if max(ratio) > HIGHEST:
            raise Refusal(f"{self.dtype} cannot become {dtype}", "the units are too far apart")
        return run(builder, _scaled, self.ticks, *(number(builder, x) for x in ratio))

    def cast(self, builder: Builder, dtype: Any) -> Times:
        """A dtype with no unit takes this one's. Between dates and spans, the ticks are kept."""
        if np.datetime_data(dtype)[0] == "generic":
            dtype = np.dtype(self.dtype.str.replace(self.dtype.char + "8", dtype.char + "8"))
        is_alike = dtype.kind == self.dtype.kind
        return Times(dtype, self.ticks_as(builder, dtype) if is_alike else self.ticks)

    def get_item(self, builder: Builder, key: Any) -> Times:
        if not isinstance(self.ticks, Array):
            super().get_item(builder, key)
        return Times(self.dtype, Subscript(self.ticks, key).get())

    def set_item(self, builder: Builder, key: Any, value: Any) -> None:
        is_time = isinstance(value, Times) and value.dtype.kind == self.dtype.kind
        if not (is_time and isinstance(self.ticks, Array)):
            raise Refusal(f"cannot store {describe(value)} into {self.describe()}")
        Subscript(self.ticks, key).set(value.ticks_as(builder, self.dtype))

    def get_attribute(self, builder: Builder, name: str) -> Any:
        def converted(builder: Builder, own: Times, dtype: Any) -> Any:
            if (target := np.dtype(dtype)).kind not in "mM":
                return run(builder, Method(METHODS[name], own.ticks), dtype)
            if name == "view":
                return Times(target, own.ticks)
            result = own.cast(builder, target)
            return Times(result.dtype, run(builder, _copy, result.ticks))

        def extreme(builder: Builder, own: Times) -> Times:
            return Times(
                own.dtype, run(builder, _extreme, own.ticks, number(builder, name == "max"))
            )

        if name in ("astype", "view", "min", "max"):
            return Method(converted if name in ("astype", "view") else extreme, self)
        return super().get_attribute(builder, name)

    def update(self, builder: Builder, name: str, operand: Any) -> Any:
        if not self.shape:
            return NotImplemented
        self.set_item(builder, ..., self.operate(builder, name, [self, operand]))
        return self

    def operate(self, builder: Builder, name: str, operands: Sequence[Any]) -> Any:
        given = [x if isinstance(x, Times) else as_operand(builder, x) for x in operands]
        try:
            *takes, gives = getattr(np, name).resolve_dtypes((*(x.dtype for x in given), None))
        except (TypeError, AttributeError):
            raise Refusal(f"{name} cannot take {' and '.join(map(describe, operands))}") from None
        plain = [
            x.ticks_as(builder, dtype) if isinstance(x, Times) else x
            for x, dtype in zip(given, takes, strict=True)
        ]
        is_missing = number(builder, False)
        for x in (x for x, own in zip(plain, given, strict=True) if isinstance(own, Times)):
            is_missing = apply(
                builder, "logical_or", is_missing, apply(builder, "equal", x, number(builder, _NAT))
            )
        if name in COMPARISONS:
            absent: Any = name == "not_equal"
        else:
            absent = {"f": np.nan, "i": 0}.get(gives.kind, _NAT)
        # A span that is divided is cut toward zero, even by `//`.
        is_cut = gives.kind == "m" and name in ("divide", "floor_divide", "multiply")
        if is_cut and (name != "multiply" or any(x.dtype.kind == "f" for x in plain)):
            result = run(builder, _multiplied if name == "multiply" else _divided, *plain)
        else:
            result = apply(builder, name, *plain)
        result = apply(builder, "where", is_missing, number(builder, absent), result)
        return Times(gives, result) if gives.kind in "mM" else result


@overload()
def _scaled(ticks: Any, times: Any, over: Any) -> Any:
    return unwrapped(np.where(ticks == _NAT, _NAT, np.multiply(ticks, times) // over))


# Both count in eras of 400 years that start on 1 March, so that a leap day comes last.
_DAYS_IN_ERA, _DAYS_BEFORE_1970 = 146097, 719468


@overload()
def _days_from_months(ticks: Any) -> Any:
    year, month = np.add(ticks, 1970 * 12 - 2) // 12, np.add(ticks, -2) % 12
    days = 365 * year + year // 4 - year // 100 + year // 400 + (153 * month + 2) // 5
    return unwrapped(np.where(ticks == _NAT, _NAT, days - _DAYS_BEFORE_1970))


@overload()
def _months_from_days(ticks: Any) -> Any:
    era, day = np.divmod(np.add(ticks, _DAYS_BEFORE_1970), _DAYS_IN_ERA)
    year = (day - day // 1460 + day // 36524 - day // (_DAYS_IN_ERA - 1)) // 365
    month = (5 * (day - (365 * year + year // 4 - year // 100)) + 2) // 153
    return unwrapped(np.where(ticks == _NAT, _NAT, (400 * era + year - 1970) * 12 + month + 2))


def _whole(ticks: Any) -> Any:
    is_finite = np.isfinite(ticks)
    return unwrapped(np.where(is_finite, np.where(is_finite, ticks, 0).astype(np.int64), _NAT))


@overload()
def _multiplied(a: Any, b: Any) -> Any:
    return _whole(np.multiply(a, b))


@overload()
def _divided(a: Any, b: Any) -> Any:
    if np.asarray(b).dtype.kind == "f":
        return _whole(np.divide(a, b))
    quotient = np.floor_divide(np.abs(a), np.abs(b)) * np.sign(a) * np.sign(b)
    return unwrapped(np.where(b == 0, _NAT, quotient))


@overload()
def _extreme(ticks: Any, is_max: Any) -> Any:
    least = ticks.min()
    return ticks.max() if is_max and least != _NAT else least


def lifted_time(builder: Builder, value: Any) -> Times:
    return Times(value.dtype, number(builder, value.astype(INT64)))


def _new(builder: Builder, function: Any, shape: Any, dtype: Any) -> Any:
    if dtype.kind in "mM":
        return Times(dtype, run(builder, function, shape, INT64))
    if not dtype.names:
        return run(builder, function, shape, dtype)
    sizes = tuple(shape) if isinstance(shape, tuple | list) else (shape,)
    inner = (
        (tuple(number(builder, n) for n in dtype[x].shape), dtype[x].base) for x in dtype.names
    )
    return Records(dtype, [_new(builder, function, (*sizes, *own), base) for own, base in inner])


def _as_viewed_dtype(value: Any) -> Any:
    try:
        dtype = np.dtype(value) if isinstance(value, str | np.dtype) else None
    except TypeError:
        return None
    return dtype if dtype is not None and (dtype.kind in "mM" or dtype.names) else None


def call_on_viewed(builder: Builder, function: Any, arguments: Sequence[Any], keywords: Any) -> Any:
    """NumPy's few functions that take or make records and times. NotImplemented for other calls."""
    is_numpys = getattr(function, "__module__", None) == "numpy" or isinstance(function, np.ufunc)
    if not (arguments and is_numpys):
        return NotImplemented
    first, rest = arguments[0], [*arguments[1:], *keywords.values()]
    if function is np.datetime64 or function is np.timedelta64:
        if isinstance(first, str):
            return lifted_time(builder, function(first, *rest))
        dtype = function("NaT", *rest).dtype if rest else np.dtype(function)
        if isinstance(first, Times) and first.dtype.kind == dtype.kind:
            return first.cast(builder, dtype)
        if isinstance(first, Times) or (function is np.datetime64 and not rest):
            raise Refusal(
                f"{function.__name__}() cannot take {describe(first)}", "give an integer and a unit"
            )
        return Times(dtype, first.converted(INT64))
    if (
        function in (np.empty, np.zeros)
        and len(rest) == 1
        and (dtype := _as_viewed_dtype(rest[0])) is not None
    ):
        return _new(builder, function, first, dtype)
    if not any(isinstance(x, Viewed) for x in arguments):
        return NotImplemented
    if function in (np.empty_like, np.zeros_like) and not rest:
        return _new(builder, np.zeros, tuple(first.shape), first.dtype)
    if function is np.isnat and isinstance(first, Times):
        return apply(builder, "equal", first.ticks, number(builder, _NAT))
    if function is np.diff and isinstance(first, Times) and len(first.shape) == 1 and not rest:
        return run(builder, _differences, first)
    if function in (np.min, np.max, np.copy) and not rest:
        return run(builder, first.get_attribute(builder, function.__name__))
    if isinstance(function, np.ufunc) and not keywords:
        own = next(x for x in arguments if isinstance(x, Viewed))
        return own.operate(builder, function.__name__, arguments)
    return NotImplemented


@overload()
def _differences(a: Any) -> Any:
    return a[1:] - a[:-1]
