"""NumPy's warning for arithmetic on narrow integer scalars that wraps."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from mlirjit._frontend.ir.builder import Builder
from mlirjit._frontend.ir.scalars import Value, quoted
from mlirjit._frontend.ir.ufunc_table import evaluate
from mlirjit._frontend.values.numbers import INT64, Scalar, exact_bounds, limits_of

# NumPy is silent about the others, such as shifts and powers.
_REPORTED = ("add", "subtract", "multiply", "negative", "absolute", "floor_divide")


def _bounds(name: str, a: Scalar, b: Scalar) -> tuple[int, int]:
    """Of the exact result."""
    if name in ("add", "subtract", "multiply"):
        return exact_bounds(name, a, b)
    if name == "negative":
        return -a.high, -a.low
    return (0, -a.low) if name == "absolute" or b.low <= -1 <= b.high else (0, 0)


def _is_too_large_for(factor: int, x: Scalar) -> Value:
    """Whether its product with a positive constant wraps. This too keeps a vector's lanes."""
    least, most = limits_of(x.dtype)
    below, above = (
        x.builder.compare("lt", x.value, -(-least // factor)),
        x.builder.compare("gt", x.value, most // factor),
    )
    return x.builder.op("arith.ori", below, above)


def _has_wrapped(builder: Builder, name: str, operands: Sequence[Value], result: Value) -> Value:
    a, b = operands[0], operands[-1]
    if name in ("add", "subtract"):
        # In the narrow type, so that a vector keeps its lanes. If a - b is r, then r + b is a.
        term, total = (a, result) if name == "add" else (result, a)
        if result.dtype.kind == "u":
            return builder.compare("lt", total, b)
        signs = (builder.op("arith.xori", x, total) for x in (term, b))
        return builder.compare("lt", builder.op("arith.andi", *signs), 0)
    if name == "floor_divide":
        is_lowest = builder.compare("eq", a, limits_of(a.dtype)[0])
        return builder.op("arith.andi", is_lowest, builder.compare("eq", b, -1))
    twice = np.dtype(f"i{2 * result.dtype.itemsize}")
    exact = evaluate(builder, name, [builder.cast(x, twice) for x in operands], twice)
    return builder.compare("ne", exact, builder.cast(result, twice))


def _may_warn(result: Scalar) -> bool:
    builder = result.builder
    is_narrow = result.dtype.kind in "iu" and result.dtype.itemsize < 8
    is_silent = builder.is_kernel or builder.is_quiet or builder.ignores_overflow
    return is_narrow and builder.checks_numbers and not is_silent


def _warn(builder: Builder, condition: Value, name: str) -> None:
    message = quoted(f"overflow encountered in scalar {name}")
    builder.statement(f'"mlirjit.warn"({condition.name}) {{message = {message}}} : (i1) -> ()')


def warn_if_wrapped(name: str, operands: Sequence[Scalar], result: Scalar) -> None:
    """`result` is what the operator `name` gave."""
    if name not in _REPORTED or not _may_warn(result):
        return
    (low, high), (least, most) = _bounds(name, operands[0], operands[-1]), limits_of(result.dtype)
    if least <= low and high <= most:
        return
    term, factor = sorted([operands[0], operands[-1]], key=lambda x: x.constant is not None)
    if name == "multiply" and (factor.constant or 0) > 0:
        _warn(
            result.builder,
            _is_too_large_for(int(factor.constant), term.converted(result.dtype)),
            name,
        )
    else:
        values = [x.to(result.dtype) for x in operands]
        _warn(result.builder, _has_wrapped(result.builder, name, values, result.value), name)


def kept_narrow(name: str, old: object, new: object) -> object:
    """`new` updates `old` by the operator `name`. A widened operand does not widen `old`."""
    if not (isinstance(old, Scalar) and isinstance(new, Scalar)):
        return new
    if old.may_be_python or new.narrow is None or new.narrow != old.dtype:
        return new
    result = new.converted(old.dtype)
    if _may_warn(result) and (new.low < result.low or new.high > result.high):
        _warn(new.builder, new.builder.compare("ne", new.value, result.to(INT64)), name)
    return result
