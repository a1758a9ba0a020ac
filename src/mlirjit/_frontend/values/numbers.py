"""Scalars, with what is known of them, and arithmetic on sizes and indices."""

from __future__ import annotations

import copy
import functools
import math
import operator
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from mlirjit._frontend.ir.builder import Builder
from mlirjit._frontend.ir.refusal import Refusal
from mlirjit._frontend.ir.scalars import BOOL, DType, Value, mlir_type
from mlirjit._frontend.ir.ssa import SSAValue
from mlirjit._frontend.ir.ufunc_table import Type
from mlirjit._frontend.values.model import Dynamic

INT64 = np.dtype(np.int64)
UINT64 = np.dtype(np.uint64)
FLOAT64 = np.dtype(np.float64)
LOWEST, HIGHEST = -(2**63), 2**63 - 1
# No axis is longer, since no machine has more memory.
LONGEST = 2**48
TOO_LARGE = "this int does not fit in 64 bits; start from a float, or from a NumPy integer to wrap"

_RELATIONS = {"eq": operator.eq, "ne": operator.ne, "lt": operator.lt, "le": operator.le}


@functools.cache
def limits_of(dtype: DType) -> tuple[int, int]:
    if dtype.kind in "iu":
        return int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)
    return (0, 1) if dtype.kind == "b" else (LOWEST, HIGHEST)


def is_supported(dtype: DType) -> bool:
    return dtype.kind in "biufc" and dtype.char not in "gG" and dtype.num < 256 and dtype.isnative


def is_python(type_: Type) -> bool:
    return isinstance(type_, type)


def is_same_type(a: Type, b: Type) -> bool:
    """A dtype equals the Python type that it stands for."""
    return is_python(a) == is_python(b) and a == b


def name_of(type_: Type) -> str:
    return type_.__name__ if isinstance(type_, type) else type_.name


class Scalar(Dynamic):
    """A Python number or a NumPy scalar. With neither a name nor a constant, it is any such.

    Its operators are for sizes and indices: they take ints and bools, and do not check.
    """

    # A size that is known not to be one, and so is never broadcast.
    is_not_one = False
    # The low 64 bits of a Python int that may not fit in them.
    wrapped: Scalar | None = None
    # For a number that is carried in 64 bits, as it may be Python's: the dtype that NumPy gives it.
    narrow: DType | None = None
    # For a uint64 or a float64 that is a Python int on some paths: whether it is, and that int.
    # Only a float from a caller's container is such, and what is computed from one.
    plain: tuple[Scalar, Scalar] | None = None
    # For a Python number that is a member of an enum on every path: that enum.
    enum: Any = None
    _index: str | None = None
    # As a name plus a number, and as a number times names.
    _sum: tuple[str, int] | None = None
    _product: tuple[int, tuple[str, ...]] | None = None

    def __init__(self, builder: Builder, type_: Type, name: str = "", constant: Any = None) -> None:
        self.builder, self.type, self.name, self.constant = builder, type_, name, constant
        self.dtype: DType = np.dtype(type_)
        self.low, self.high = (
            (int(constant),) * 2 if isinstance(constant, int) else limits_of(self.dtype)
        )

    def describe(self) -> str:
        return f"{'a Python' if self.is_python else 'a NumPy'} {name_of(self.type)}"

    def within(self, low: int, high: int) -> Scalar:
        """With bounds that are known. If they exceed its type's, it may have wrapped."""
        least, most = limits_of(self.dtype)
        if self.constant is not None or low < least or high > most:
            return self
        bounded = copy.copy(self)
        bounded.low, bounded.high = max(low, self.low), min(high, self.high)
        return bounded

    @property
    def is_python(self) -> bool:
        return isinstance(self.type, type)

    @property
    def may_be_python(self) -> bool:
        return self.is_python or self.narrow is not None

    @property
    def is_exact_int(self) -> bool:
        """Whether it has the arithmetic of a Python int, which raises and never wraps."""
        return self.may_be_python and self.dtype == INT64

    @property
    def type_key(self) -> tuple[str, str]:
        return name_of(self.type), "" if self.narrow is None else self.narrow.name

    def with_narrow(self, narrow: DType | None) -> Scalar:
        """As a NumPy scalar, which is widened from that dtype if there is one."""
        result = copy.copy(self)
        result.type, result.narrow = self.dtype, narrow
        if narrow is None:
            result.wrapped = None
        return result

    def renamed(self, name: str = "") -> Scalar:
        """Another of its type, of which nothing is known."""
        result = Scalar(self.builder, self.type, name)
        result.narrow = self.narrow
        return result

    @property
    def key(self) -> str:
        return self.name or repr(self.constant)

    def is_same(self, other: Scalar) -> bool:
        is_alike = is_same_type(self.type, other.type) and self.plain is other.plain
        return is_alike and self.key == other.key != "None" and self.type_key == other.type_key

    def with_plain(self, plain: tuple[Scalar, Scalar] | None) -> Scalar:
        both = copy.copy(self)
        both.plain = plain
        return both

    @property
    def is_float_or_int(self) -> bool:
        return self.plain is not None and self.dtype == FLOAT64

    @property
    def may_not_fit(self) -> bool:
        """Whether its dtype may be unable to hold the Python int that it stands for."""
        if self.plain is None:
            return False
        low, high = limits_of(self.dtype)
        return self.plain[1].low < low or self.plain[1].high > high

    @property
    def value(self) -> Value:
        if self.name and not self.may_not_fit:
            return Value(self.name, self.dtype)
        return self.to(self.dtype)

    @property
    def ssa(self) -> SSAValue:
        return SSAValue(self.value.name, mlir_type(self.dtype))

    def to(self, dtype: DType) -> Value:
        """As an operand of NumPy's: a Python int must fit."""
        if self.plain and (self.may_not_fit or (self.is_float_or_int and dtype.kind in "iu")):
            is_plain, plain = self.plain
            exact = is_plain.select(plain, 0).to(dtype)
            return self.builder.select(is_plain.value, exact, self.with_plain(None).to(dtype))
        if self.is_exact_int and dtype.kind in "iu" and self.builder.numba:
            if self.constant is not None:
                wrapped = np.array(self.constant % 2**64, UINT64).astype(dtype).item()
                return self.builder.constant(wrapped, dtype)
        elif self.is_exact_int and dtype.kind in "iu":
            low, high = limits_of(dtype)
            if self.low < low or self.high > high:
                message = f"Python integer {{0}} out of bounds for {dtype}"
                if self.constant is not None:
                    # The walk goes on: it may be finding that a loop widens the other operand.
                    never = self.builder.constant(False, BOOL)
                    self.builder.require(never, OverflowError, message.format(self.constant))
                    return self.builder.constant(0, dtype)
                check((self >= low) & (self <= min(high, HIGHEST)), OverflowError, message, self)
        if self.dtype.kind == "c" and dtype.kind not in "cb":
            raise Refusal(f"a complex number cannot become {dtype}", "take its .real or its abs()")
        if (
            self.constant is not None
            and (self.is_python or dtype == self.dtype)
            and (self.dtype.kind in "biu" or dtype.kind not in "iu")
        ):
            is_huge = self.type is int and dtype.kind in "fc" and abs(self.constant) > HIGHEST
            return self.builder.constant(float(self.constant) if is_huge else self.constant, dtype)
        return self.builder.cast(self.value, dtype)

    def converted(self, type_: Type) -> Scalar:
        if self.is_float_or_int:
            return self.with_plain(None).converted(type_)
        if self.narrow is not None:
            if not (type_ is int and self.is_exact_int):
                return self.with_narrow(None).converted(type_)
            as_int = copy.copy(self)
            as_int.type, as_int.narrow = int, None
            return as_int
        if is_same_type(self.type, type_):
            return self
        if type_ is int and self.dtype.kind in "biu" and self.constant is not None:
            return number(self.builder, int(self.constant))
        if type_ is int and self.high > HIGHEST:
            fits = Scalar(self.builder, int, self.name) >= 0
            check(fits | self.plain[0] if self.plain else fits, OverflowError, TOO_LARGE)
        dtype = np.dtype(type_)
        value = self.to(dtype)
        if value.constant is not None:
            with np.errstate(over="ignore"):
                return Scalar(
                    self.builder, type_, constant=np.array(value.constant).astype(dtype).item()
                )
        result = Scalar(self.builder, type_, value.name)
        is_bounded = self.dtype.kind in "biu" and not self.may_not_fit
        return result.within(self.low, self.high) if is_bounded else result

    @property
    def index(self) -> str:
        if self.constant is not None:
            return self.builder.index_constant(min(max(int(self.constant), LOWEST), HIGHEST))
        return self._index or self.builder.pure(
            f"arith.index_cast {self.to(INT64).name} : i64 to index"
        )

    @property
    def product(self) -> tuple[int, tuple[str, ...]]:
        return (
            (self.constant, ()) if self.constant is not None else self._product or (1, (self.name,))
        )

    @property
    def _as_sum(self) -> tuple[str, int]:
        return ("", self.constant) if self.constant is not None else self._sum or (self.name, 0)

    def _lift(self, other: Scalar | int) -> Scalar:
        return other if isinstance(other, Scalar) else number(self.builder, other)

    def _op(self, name: str, other: Scalar, low: int, high: int) -> Scalar:
        if low == high:
            return number(self.builder, low)
        value = self.builder.op(f"arith.{name}", self.to(INT64), other.to(INT64))
        return Scalar(self.builder, int, value.name).within(low, high)

    def __add__(self, other: Scalar | int) -> Scalar:
        other = self._lift(other)
        if self.constant is not None and other.constant is None:
            return other + self
        if other.constant == 0:
            return self
        result = self._op("addi", other, *exact_bounds("add", self, other))
        return result.shifted_from(self, other.constant)

    def shifted_from(self, origin: Scalar, by: int | None) -> Scalar:
        if by is not None and self.constant is None:
            self._sum = (origin._as_sum[0], origin._as_sum[1] + by)
        return self

    def distance_from(self, other: Scalar) -> int | None:
        (name, mine), (other_name, theirs) = self._as_sum, other._as_sum
        return mine - theirs if name == other_name else None

    def __sub__(self, other: Scalar | int) -> Scalar:
        other = self._lift(other)
        if (distance := self.distance_from(other)) is not None:
            return number(self.builder, distance)
        if other.constant is not None and other.constant > LOWEST:
            return self + -int(other.constant)
        return self._op("subi", other, *exact_bounds("subtract", self, other))

    def __neg__(self) -> Scalar:
        return number(self.builder, 0) - self

    def __mul__(self, other: Scalar | int) -> Scalar:
        other = self._lift(other)
        if 1 in (self.constant, other.constant):
            return other if self.constant == 1 else self
        result = self._op("muli", other, *exact_bounds("multiply", self, other))
        (a, names), (b, other_names) = self.product, other.product
        result._product = (a * b, tuple(sorted(names + other_names)))
        return result

    def __floordiv__(self, divisor: Scalar | int) -> Scalar:
        """Of a number that is not negative, by a positive one."""
        divisor = self._lift(divisor)
        if divisor.constant == 1:
            return self
        low = max(self.low, 0) // max(divisor.high, 1)
        return self._op("divui", divisor, low, max(self.high, 0) // max(divisor.low, 1))

    def min(self, other: Scalar | int) -> Scalar:
        other = self._lift(other)
        if self.high <= other.low or other.high <= self.low or self.is_same(other):
            return self if self.high <= other.low else other
        return self._op("minsi", other, min(self.low, other.low), min(self.high, other.high))

    def max(self, other: Scalar | int) -> Scalar:
        other = self._lift(other)
        if self.high <= other.low or other.high <= self.low or self.is_same(other):
            return other if self.high <= other.low else self
        return self._op("maxsi", other, max(self.low, other.low), max(self.high, other.high))

    def _compare(self, relation: str, other: Scalar) -> Scalar:
        if self.is_same(other):
            return number(self.builder, relation in ("eq", "le"))
        holds = _RELATIONS[relation]
        is_disjoint = self.high < other.low or other.high < self.low
        at_ends = {holds(self.low, other.high), holds(self.high, other.low)}
        if len(at_ends) == 1 and (
            relation in ("lt", "le")
            or is_disjoint
            or self.low == self.high == other.low == other.high
        ):
            return number(self.builder, at_ends.pop())
        return Scalar(
            self.builder, bool, self.builder.compare(relation, self.to(INT64), other.to(INT64)).name
        )

    def __lt__(self, other: Scalar | int) -> Scalar:
        return self._compare("lt", self._lift(other))

    def __le__(self, other: Scalar | int) -> Scalar:
        return self._compare("le", self._lift(other))

    def __gt__(self, other: Scalar | int) -> Scalar:
        return self._lift(other) < self

    def __ge__(self, other: Scalar | int) -> Scalar:
        return self._lift(other) <= self

    def equals(self, other: Scalar | int) -> Scalar:
        other = self._lift(other)
        if (self.is_not_one and other.constant == 1) or (other.is_not_one and self.constant == 1):
            return number(self.builder, False)
        return self._compare("eq", other)

    def __and__(self, other: Scalar) -> Scalar:
        if self.constant is not None or other.constant is not None:
            known, rest = (self, other) if self.constant is not None else (other, self)
            return rest if known.constant else known
        return Scalar(
            self.builder, bool, self.builder.op("arith.andi", self.value, other.value).name
        )

    def __or__(self, other: Scalar) -> Scalar:
        if self.constant is not None or other.constant is not None:
            known, rest = (self, other) if self.constant is not None else (other, self)
            return known if known.constant else rest
        return Scalar(
            self.builder, bool, self.builder.op("arith.ori", self.value, other.value).name
        )

    def __invert__(self) -> Scalar:
        if self.constant is not None:
            return number(self.builder, not self.constant)
        return Scalar(
            self.builder,
            bool,
            self.builder.op("arith.xori", self.value, self.builder.constant(True, BOOL)).name,
        )

    def select(self, if_true: Scalar | int, if_false: Scalar | int) -> Scalar:
        """`if_true if self else if_false`, for two numbers of one type."""
        a, b = self._lift(if_true), self._lift(if_false)
        if self.constant is not None or a.is_same(b):
            return a if self.constant else b
        chosen = a.renamed(self.builder.select(self.value, a.value, b.value).name)
        return chosen.within(min(a.low, b.low), max(a.high, b.high))

    def __bool__(self) -> bool:
        raise TypeError("its value is not known until the program runs")


def number(builder: Builder, value: Any) -> Scalar:
    """A constant: a Python number, or a NumPy scalar."""
    if isinstance(value, np.generic):
        return Scalar(builder, value.dtype, constant=value.item())
    kind = next(kind for kind in (bool, int, float, complex) if isinstance(value, kind))
    return Scalar(builder, kind, constant=kind(value))


def from_value(builder: Builder, value: Value) -> Scalar:
    return Scalar(builder, value.dtype, value.name)


def from_index(builder: Builder, name: str, low: int, high: int) -> Scalar:
    result = Scalar(builder, int, builder.pure(f"arith.index_cast {name} : index to i64")).within(
        low, high
    )
    result._index = name
    return result


def exact_bounds(name: str, a: Scalar, b: Scalar) -> tuple[int, int]:
    """The range of "add", "subtract" or "multiply" on integers that do not wrap."""
    if name == "add":
        return a.low + b.low, a.high + b.high
    if name == "subtract":
        return a.low - b.high, a.high - b.low
    corners = [x * y for x in (a.low, a.high) for y in (b.low, b.high)]
    return min(corners), max(corners)


def size_of(builder: Builder, shape: Iterable[Scalar]) -> Scalar:
    """For the shape of an array that exists."""
    sizes = [size for size in shape if size.constant != 1]
    total = functools.reduce(operator.mul, sizes, number(builder, 1))
    if len(sizes) > 1:
        total = copy.copy(total.within(0, LONGEST))
        total.is_not_one = any(size.is_not_one for size in sizes)
    return total


def require_allocatable(shape: Sequence[Scalar], is_stored: bool = True) -> None:
    """For a new shape. It may never be given memory, so no allocation would find the fault."""
    sizes = [size for size in shape if size.high > 1]
    if len(sizes) < 2 or math.prod(size.high for size in sizes) <= LONGEST:
        return
    builder = sizes[0].builder
    total = functools.reduce(
        functools.partial(builder.op, "arith.mulf"), (s.to(FLOAT64) for s in sizes)
    )

    def is_below(limit: int) -> Scalar:
        return Scalar(builder, bool, builder.compare("lt", total, float(limit)).name)

    require(is_below(2**63), ValueError, "array is too big")
    if is_stored:
        require(is_below(LONGEST), MemoryError, "cannot allocate an array of so many elements")


def require(holds: Scalar, error: type[Exception], message: str, *details: Scalar) -> None:
    builder = holds.builder
    if holds.constant is None:
        if not builder.recall(("holds", holds.name)):
            builder.require(holds.value, error, message, *(d.to(INT64) for d in details))
            builder.remember(("holds", holds.name), True)
    elif not holds.constant:
        builder.fail(error, message, *(d.to(INT64) for d in details))


def sequence_index(index: Scalar, count: Scalar, message: str) -> Scalar:
    """Wraps a negative index as Python does. One that is out of range raises IndexError."""
    require((index >= -count) & (index < count), IndexError, message)
    return (index < 0).select(index + count, index)


def check(holds: Scalar, error: type[Exception], message: str, *details: Scalar) -> None:
    """A requirement that `checks=False` turns off. Of these, Numba has only that on a divisor."""
    if holds.builder.numba:
        if error is ZeroDivisionError and holds.builder.numba.checks_division:
            require(holds, error, message, *details)
    elif holds.builder.checks or holds.constant is not None:
        require(holds, error, message, *details)
