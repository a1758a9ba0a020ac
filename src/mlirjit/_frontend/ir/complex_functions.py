"""The ufuncs of complex numbers that MLIR has no op for."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from mlirjit._frontend.ir.arithmetic import Rule, complex_quotient
from mlirjit._frontend.ir.builder import Builder
from mlirjit._frontend.ir.scalars import Value, part_of
from mlirjit._frontend.ir.traced import Traced, where

_WIDE = np.dtype(np.complex128)


def _parts(builder: Builder, z: Value) -> list[Traced]:
    return [Traced(builder, part) for part in builder.complex_parts(z)]


def _by_parts(function: Callable[[Traced, Traced], tuple[Traced, Traced]]) -> Rule:
    return lambda builder, z: builder.complex(*(x.value for x in function(*_parts(builder, z))))


def _from_libm(name: str) -> Rule:
    def rule(builder: Builder, z: Value) -> Value:
        return builder.cast(builder.function_of(name, [builder.cast(z, _WIDE)], _WIDE), z.dtype)

    return rule


def _log_in(base: float) -> Rule:
    scaled = _by_parts(lambda x, y: (x * (1 / math.log(base)), y * (1 / math.log(base))))
    return lambda builder, z: scaled(builder, builder.op("complex.log", z))


def _exp2(builder: Builder, z: Value) -> Value:
    scaled = _by_parts(lambda x, y: (x * math.log(2), y * math.log(2)))
    return builder.op("complex.exp", scaled(builder, z))


def _expm1(x: Traced, y: Traced) -> tuple[Traced, Traced]:
    half = (y * 0.5).op("math.sin")
    real = x.op("math.expm1") * y.op("math.cos") - 2 * half * half
    return real, x.op("math.exp") * y.op("math.sin")


def _sign(builder: Builder, z: Value) -> Value:
    x, y = _parts(builder, z)
    size = Traced(builder, builder.op("complex.abs", z, gives=part_of(z.dtype)))

    def share(own: Traced, other: Traced) -> Value:
        unit = where(abs(own).equals(math.inf), own.lifted(1).op("math.copysign", own), 0.0)
        unit = where(abs(own).equals(abs(other)), math.nan, unit)
        return where(size.equals(0), 0.0, where(size.equals(math.inf), unit, own / size)).value

    return builder.complex(share(x, y), share(y, x))


def ordering(relation: str) -> Rule:
    """By the real parts, and then by the imaginary ones. A NaN in either part is in no order."""

    def compare(builder: Builder, a: Value, b: Value) -> Value:
        (x, y), (u, v) = _parts(builder, a), _parts(builder, b)
        by_real = x.compare(f"{relation[0]}t", u) & ~(y.is_nan() | v.is_nan())
        return (by_real | (x.equals(u) & y.compare(relation, v))).value

    return compare


def extreme(relation: str, keeps_nan: bool) -> Rule:
    def choose(builder: Builder, a: Value, b: Value) -> Value:
        watched = a if keeps_nan else b
        is_first = builder.op(
            "arith.ori", builder.compare("ne", watched, watched), ordering(relation)(builder, a, b)
        )
        return builder.select(is_first, a, b)

    return choose


RULES: dict[str, Rule] = {
    **{name: _from_libm(f"c{name}") for name in ("sinh", "cosh")},
    **{f"arc{n}": _from_libm(f"ca{n}") for n in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    "log2": _log_in(2),
    "log10": _log_in(10),
    "log1p": lambda builder, z: builder.op(
        "complex.log", builder.op("complex.add", z, builder.constant(1, z.dtype))
    ),
    "exp2": _exp2,
    "expm1": _by_parts(_expm1),
    "rint": _by_parts(lambda x, y: (x.op("math.roundeven"), y.op("math.roundeven"))),
    "sign": _sign,
    "reciprocal": lambda builder, z: complex_quotient(builder, builder.constant(1, z.dtype), z),
    "less": ordering("lt"),
    "less_equal": ordering("le"),
    "greater": ordering("gt"),
    "greater_equal": ordering("ge"),
    "maximum": extreme("ge", keeps_nan=True),
    "minimum": extreme("le", keeps_nan=True),
    "fmax": extreme("ge", keeps_nan=False),
    "fmin": extreme("le", keeps_nan=False),
}
