"""Writing MLIR for scalars of NumPy's types."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from mlirjit._errors import FAULTS

DType = np.dtype[Any]
Number = bool | int | float | complex
BOOL = np.dtype(bool)


def mlir_type(dtype: DType) -> str:
    """Integers are signless; the ops say what they hold."""
    if dtype.kind == "c":
        return f"complex<f{4 * dtype.itemsize}>"
    return "i1" if dtype.kind == "b" else f"{'f' if dtype.kind == 'f' else 'i'}{8 * dtype.itemsize}"


def part_of(dtype: DType) -> DType:
    return np.dtype(f"f{dtype.itemsize // 2}")


def quoted(text: str) -> str:
    """As a string of MLIR."""
    if text.isascii() and text.isprintable() and '"' not in text and "\\" not in text:
        return f'"{text}"'
    data = text.encode(errors="surrogateescape" if text.isprintable() else "replace")
    return (
        '"'
        + "".join(chr(b) if 32 <= b < 127 and b not in b'"\\' else f"\\{b:02X}" for b in data)
        + '"'
    )


def status_of(error: type[Exception]) -> int:
    return next(status for status, fault in FAULTS.items() if issubclass(fault, error))


class Value(NamedTuple):
    name: str
    dtype: DType
    # What it is, if that is known.
    constant: Number | None = None


class ScalarOps(ABC):
    """The part of the Builder that spells out ops on scalars."""

    @abstractmethod
    def statement(self, text: str) -> None:
        """Appends an op that has no result, or whose results `text` names."""

    @abstractmethod
    def value(self, text: str, dtype: DType) -> Value:
        """Appends an op with one result and no side effect."""

    @abstractmethod
    def op(self, name: str, *operands: Value, gives: DType | None = None) -> Value:
        """An op that is written with the type of its last operand."""

    def constant(self, number: Number, dtype: DType) -> Value:
        """Raises OverflowError for an integer that does not fit."""
        with np.errstate(over="ignore"):
            held = np.array(bool(number) if dtype.kind == "b" else number, dtype)
        if dtype.kind == "c":
            parts = (self.constant(float(part), part_of(dtype)) for part in (held.real, held.imag))
            return self.complex(*parts)._replace(constant=number)
        bits = int(held.view(f"u{dtype.itemsize}"))
        text = f"arith.constant 0x{bits:X} : {mlir_type(dtype)}"
        return self.value(text, dtype)._replace(constant=number)

    def complex(self, real: Value, imaginary: Value) -> Value:
        dtype = np.dtype(f"c{2 * real.dtype.itemsize}")
        return self.value(
            f"complex.create {real.name}, {imaginary.name} : {mlir_type(dtype)}", dtype
        )

    def complex_parts(self, z: Value) -> list[Value]:
        """The real part and the imaginary part."""
        return [self.op(f"complex.{part}", z, gives=part_of(z.dtype)) for part in ("re", "im")]

    def select(self, condition: Value, if_true: Value, if_false: Value) -> Value:
        return self.op("arith.select", condition, if_true, if_false)

    def compare(self, relation: str, a: Value, b: Value | Number) -> Value:
        """`relation` is eq, ne, lt, le, gt or ge."""
        b = b if isinstance(b, Value) else self.constant(b, a.dtype)
        if a.dtype.kind == "c":
            return self.op("complex.eq" if relation == "eq" else "complex.neq", a, b, gives=BOOL)
        if a.dtype.kind == "f":
            return self.op(
                f"arith.cmpf {'u' if relation == 'ne' else 'o'}{relation},", a, b, gives=BOOL
            )
        sign = "" if relation in ("eq", "ne") else "s" if a.dtype.kind == "i" else "u"
        return self.op(f"arith.cmpi {sign}{relation},", a, b, gives=BOOL)

    def require(
        self, condition: Value, error: type[Exception], message: str, *details: Value
    ) -> None:
        """The details are int64s, for "{0}" and "{1}" in the message."""
        self.fault_unless(condition, status_of(error), message, details)

    def fault_unless(
        self, condition: Value, status: int, message: str, details: Sequence[Value]
    ) -> None:
        names = ", ".join(value.name for value in (condition, *details))
        self.statement(
            f'"mlirjit.require"({names}) {{status = {status}, message = {quoted(message)}}}'
            f" : (i1{', i64' * len(details)}) -> ()"
        )

    def _truncated(self, value: Value, dtype: DType) -> Value:
        """What does not fit gives what NumPy does on x86-64, where the op alone gives poison."""
        value = self.cast(value, np.promote_types(value.dtype, np.float32))
        through = np.dtype(np.int32 if np.can_cast(dtype, np.int32) else np.int64)
        limit, types = (
            2 ** (8 * through.itemsize - 1),
            f"{mlir_type(value.dtype)} to {mlir_type(through)}",
        )
        whole = self.select(
            self.compare("lt", self.op("math.absf", value), float(limit)),
            self.value(f"arith.fptosi {value.name} : {types}", through),
            self.constant(-limit, through),
        )
        if dtype == np.uint64:
            is_high = self.op(
                "arith.andi", self.compare("ge", value, 2.0**63), self.compare("lt", value, 2.0**64)
            )
            whole = self.select(
                is_high, self.value(f"arith.fptoui {value.name} : {types}", through), whole
            )
        return self.cast(whole, dtype)

    def cast(self, value: Value, dtype: DType) -> Value:
        """As `astype` does, but not from a complex number to a real one."""
        old = value.dtype
        if mlir_type(old) == mlir_type(dtype):
            return value._replace(dtype=dtype)
        if dtype.kind == "b":
            return self.compare("ne", value, 0)
        if dtype.kind == "c" and old.kind != "c":
            return self.complex(self.cast(value, part_of(dtype)), self.constant(0, part_of(dtype)))
        if dtype.kind == "c":
            parts = self.complex_parts(value)
            return self.complex(*(self.cast(part, part_of(dtype)) for part in parts))
        if old.kind == "f" and dtype.kind in "iu":
            return self._truncated(value, dtype)
        widens = old.kind == "b" or old.itemsize < dtype.itemsize
        if old.kind == "f":
            name = "extf" if widens else "truncf"
        elif dtype.kind == "f":
            name = "sitofp" if old.kind == "i" else "uitofp"
        else:
            name = ("extsi" if old.kind == "i" else "extui") if widens else "trunci"
        return self.value(
            f"arith.{name} {value.name} : {mlir_type(old)} to {mlir_type(dtype)}", dtype
        )
