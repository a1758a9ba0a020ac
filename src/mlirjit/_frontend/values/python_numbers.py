"""Python's own operators on its own numbers, which raise where NumPy's would not."""

from __future__ import annotations

import cmath
import copy
import math
import operator
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mlirjit._frontend.ir.arithmetic import MIRRORED, compare_exactly
from mlirjit._frontend.ir.builder import Builder
from mlirjit._frontend.ir.refusal import Refusal
from mlirjit._frontend.ir.traced import Traced, where
from mlirjit._frontend.ir.ufunc_table import (
    ARITHMETIC,
    COMPARISONS,
    DIVISIONS,
    PYTHON_TYPES,
    RELATIONS,
    evaluate,
    signature_of,
)
from mlirjit._frontend.values.control import repeat_while
from mlirjit._frontend.values.merging import for_each_type
from mlirjit._frontend.values.numbers import (
    FLOAT64,
    HIGHEST,
    INT64,
    LOWEST,
    TOO_LARGE,
    Scalar,
    check,
    exact_bounds,
    name_of,
    number,
    require,
)
from mlirjit._frontend.values.promotion import may_round

_OPERATORS: dict[str, Callable[..., Any]] = {
    **ARITHMETIC,
    **{name: getattr(operator, relation) for name, relation in RELATIONS.items()},
    "bitwise_and": operator.and_,
    "bitwise_or": operator.or_,
    "bitwise_xor": operator.xor,
    "left_shift": operator.lshift,
    "right_shift": operator.rshift,
    "invert": lambda x: ~int(x) if isinstance(x, bool) else ~x,
    "absolute": abs,
}
_BITWISE = {"bitwise_and": "andi", "bitwise_or": "ori", "bitwise_xor": "xori"}
_MOST_BITS = 4096
_NO_SLOPE = "-inf to the power of 0.5 has no derivative"


def compare_real(x: Scalar, relation: str, limit: float) -> Scalar:
    return Scalar(x.builder, bool, x.builder.compare(relation, x.value, limit).name)


def is_nonzero(x: Scalar) -> Scalar:
    if x.constant is not None:
        return number(x.builder, bool(x.constant))
    return (
        number(x.builder, True)
        if x.low > 0 or x.high < 0
        else Scalar(x.builder, bool, x.to(np.dtype(bool)).name)
    )


def truncated(x: Scalar) -> Scalar:
    """`int(x)`."""
    if x.dtype.kind == "c":
        raise Refusal("a complex number cannot become an int", "take its .real or its abs()")
    if x.plain:
        return for_each_type([x], truncated)  # type: ignore[no-any-return]
    if x.dtype.kind != "f":
        return x.converted(int)
    if x.constant is not None and math.isfinite(x.constant):
        return number(x.builder, int(x.constant))
    builder, wide = x.builder, x.converted(float)
    fits = compare_real(wide, "ge", -(2.0**63)) & compare_real(wide, "lt", 2.0**63)
    if not builder.checks_numbers:
        return Scalar(builder, int, wide.to(INT64).name)
    with builder.inside(builder.new_block()) as outside:
        require(
            Scalar(builder, bool, builder.compare("eq", wide.value, wide.value).name),
            ValueError,
            "cannot convert float NaN to integer",
        )
        builder.require(
            number(builder, False).value,
            OverflowError,
            "this float is too large for an int of 64 bits",
        )
    builder.regions(f"scf.if {(~fits).value.name} {{", outside, "}")
    return Scalar(builder, int, builder.pure(f"arith.fptosi {wide.value.name} : f64 to i64"))


def _low_bits(x: Scalar) -> Scalar:
    if x.constant is not None:
        return number(x.builder, (int(x.constant) + 2**63) % 2**64 - 2**63)
    return x.wrapped if x.wrapped is not None else x


def _is_huge(x: Scalar) -> bool:
    return x.low < LOWEST or x.high > HIGHEST


def _exact_if_used(wrapped: Scalar, exact: Callable[[], Scalar]) -> Scalar:
    """`(a * b) % 2**32` needs only the low bits of the product, however large that is."""
    builder = wrapped.builder
    if not builder.checks_numbers:
        return wrapped
    with builder.inside(builder.reserve()) as block:
        result = Scalar(
            builder, int, builder.once(f"arith.ori {(name := exact().value.name)}, {name} : i64")
        )
    block.result, result.wrapped = result.name, wrapped
    return result


def _refused(wrapped: Scalar, unless: Scalar | None = None) -> Scalar:
    builder = wrapped.builder

    def exact() -> Scalar:
        builder.require(
            (number(builder, False) if unless is None else unless).value, OverflowError, TOO_LARGE
        )
        return wrapped

    return _exact_if_used(wrapped, exact)


def _add_sub_mul(name: str, a: Scalar, b: Scalar) -> Scalar:
    builder, unchecked = a.builder, _OPERATORS[name]
    low, high = exact_bounds(name, a, b)
    wrapped: Scalar = unchecked(_low_bits(a), _low_bits(b))
    if _is_huge(a) or _is_huge(b):
        return _refused(wrapped)
    is_plain = a.wrapped is None and b.wrapped is None
    if LOWEST <= low <= high <= HIGHEST or not builder.checks_numbers:
        result: Scalar = copy.copy(unchecked(a, b))
        result.enum = None
    else:
        text = f"arith.{name[:3]}i {a.value.name}, {b.value.name} {{mlirjit.exact}} : i64"
        result = Scalar(builder, int, builder.pure(text)).within(
            max(low, LOWEST), min(high, HIGHEST)
        )
        if name != "multiply" and b.constant is not None:
            result.shifted_from(a, b.constant if name == "add" else -b.constant)
        is_plain = False
    result.wrapped = None if is_plain else wrapped
    return result


def _bits(op: str, a: Scalar, b: Scalar) -> Scalar:
    return Scalar(a.builder, int, a.builder.op(f"arith.{op}", a.to(INT64), b.to(INT64)).name)


def _bitwise(name: str, a: Scalar, b: Scalar) -> Scalar:
    op = _BITWISE[name]
    wrapped = _bits(op, _low_bits(a), _low_bits(b))
    masks = [x.high for x in (a, b) if x.low >= 0 and x.wrapped is None and op == "andi"]
    if masks and min(masks) <= HIGHEST:
        return wrapped.within(0, min(masks))
    if masks and min(masks) < 2**64:
        return _refused(wrapped, unless=wrapped >= 0)
    if _is_huge(a) or _is_huge(b):
        return _refused(wrapped)
    result = _bits(op, a, b)
    if a.low >= 0 and b.low >= 0:
        result = result.within(0, 2 ** max(a.high, b.high).bit_length() - 1)
    result.wrapped = wrapped if wrapped.name != result.name else None
    return result


def _by_rule(name: str, *operands: Scalar) -> Scalar:
    signature = signature_of(
        name, [np.dtype(x.type) if x.type is bool else x.type for x in operands]
    )
    if signature is None:
        raise Refusal(f"{name} cannot take {' and '.join(name_of(x.type) for x in operands)}")
    values = [x.to(dtype) for x, dtype in zip(operands, signature, strict=False)]
    builder = operands[0].builder
    return Scalar(
        builder,
        PYTHON_TYPES[signature[-1].kind],
        evaluate(builder, name, values, signature[-1]).name,
    )


def _shift(name: str, a: Scalar, count: Scalar) -> Scalar:
    check(count >= 0, ValueError, "negative shift count")
    if name == "right_shift":
        least = min(max(count.low, 0), 63)
        return _by_rule(name, a, count).within(min(a.low >> least, 0), max(a.high >> least, 0))
    most = min(count.high, 64)
    wrapped = _by_rule("left_shift", _low_bits(a), count)
    if a.wrapped is None and a.low << most >= LOWEST and a.high << most <= HIGHEST:
        return wrapped.within(min(a.low << most, a.low), max(a.high << most, a.high))
    if _is_huge(a):
        return _refused(wrapped)
    return _refused(
        wrapped,
        unless=_by_rule("right_shift", wrapped, count).equals(a) & ((count < 64) | a.equals(0)),
    )


def _divide_integers(name: str, a: Scalar, b: Scalar) -> Scalar:
    check(
        is_nonzero(b),
        ZeroDivisionError,
        "integer division or modulo by zero"
        if name == "floor_divide"
        else "integer modulo by zero",
    )
    if b.constant is not None and b.constant > 0 and b.constant.bit_count() == 1:
        if name == "remainder":
            return _bitwise("bitwise_and", a, b - 1)
        return _shift("right_shift", a, number(a.builder, b.constant.bit_length() - 1))
    if name == "floor_divide":
        check((a > LOWEST) | ~b.equals(-1), OverflowError, TOO_LARGE)
    if a.low >= 0 and b.low >= 0 and (b.low > 0 or a.builder.checks_numbers):
        result = a // b if name == "floor_divide" else _bits("remui", a, b)
    else:
        result = _by_rule(name, a, b)
    if name == "remainder":
        return result.within(min(b.low + 1, 0), max(b.high - 1, 0))
    largest = max(-a.low, a.high)
    return result.within(0 if a.low >= 0 and b.low >= 0 else -largest, min(largest, HIGHEST))


def _integer_power(base: Scalar, exponent: Scalar) -> Scalar:
    builder = base.builder
    if exponent.constant in range(9):
        result = number(builder, 1)
        for _ in range(exponent.constant):
            result = _add_sub_mul("multiply", result, base)
        return result
    message = "an int to a negative power would be a float; make one of them a float"
    require(exponent >= 0, ValueError, message)

    def step(state: Any) -> list[Scalar]:
        product, square, left = state
        product = _add_sub_mul(
            "multiply", product, _bits("andi", left, number(builder, 1)).equals(1).select(square, 1)
        )
        return [product, _add_sub_mul("multiply", square, (left > 1).select(square, 1)), left // 2]

    return repeat_while([number(builder, 1), base, exponent], lambda state: state[2] > 0, step)[0]


def _is_finite_negative(x: Scalar) -> Scalar:
    if x.type is int:
        return x < 0
    if x.type is complex:
        return number(x.builder, False)
    return compare_real(x, "lt", 0) & compare_real(x, "gt", -math.inf)


def as_by_pow(power: Scalar, base: Scalar, exponent: Scalar) -> Scalar:
    """A power of 0.5 is a root, as for NumPy's arrays. C's `pow` differs at -0.0 and -inf."""
    builder = power.builder
    if exponent.constant != 0.5 or base.dtype.kind != "f" or power.dtype.kind != "f":
        return power
    x = Traced(builder, base.to(power.dtype))
    if builder.derivative_depth:
        # The rules for a root of squares must see it bare.
        check(Scalar(builder, bool, (~x.equals(-math.inf)).value.name), ValueError, _NO_SLOPE)
        return power
    root = where(x.equals(-math.inf), math.inf, abs(Traced(builder, power.value)))
    return power.renamed(root.value.name)


def _real_power(base: Scalar, exponent: Scalar) -> Scalar:
    builder = base.builder
    if exponent.type is complex:
        is_real = ~is_nonzero(_by_rule("imag", exponent))
        is_fine = is_real & ~compare_real(_by_rule("real", exponent), "lt", 0)
        check(is_nonzero(base) | is_fine, ZeroDivisionError, "0.0 to a negative or complex power")
    elif exponent.constant is None or exponent.constant < 0:
        check(
            is_nonzero(base) | ~_is_finite_negative(exponent),
            ZeroDivisionError,
            "0.0 cannot be raised to a negative power",
        )
    if (
        exponent.type is float
        and base.type is not complex
        and not (exponent.constant or 0.5).is_integer()
        and exponent.constant != 0
    ):
        floor = builder.op("math.floor", exponent.value)
        is_fraction = Scalar(builder, bool, builder.compare("lt", floor, exponent.value).name)
        message = "a negative number to a fractional power is complex; convert it with complex()"
        check(~(_is_finite_negative(base) & is_fraction), ValueError, message)
    result = _by_rule("power", base if base.type is complex else base.converted(float), exponent)
    result = as_by_pow(result, base, exponent)
    if not _is_finite_power(base, exponent):
        check_range(result, [base, exponent], "numerical result out of range")
    return result


def _is_finite_power(base: Scalar, exponent: Scalar) -> bool:
    """Whether it is sure not to overflow."""
    power = exponent.constant
    if power is None or isinstance(power, complex):
        return False
    return bool(0 <= power <= 1 or (base.type is int and power <= 16))


def check_range(result: Scalar, operands: Sequence[Scalar], message: str) -> None:
    """Python raises where finite operands give an infinity."""
    builder = result.builder
    unknown = [
        x
        for x in operands
        if x.dtype.kind in "fc" and not (x.constant is not None and cmath.isfinite(x.constant))
    ]
    if all(x.dtype == np.float64 for x in (result, *unknown)):
        # |result| - |operands| is infinite in just that case, so a loop pays for one comparison.
        excess = builder.op("math.absf", result.value)
        for x in unknown:
            excess = builder.op("arith.subf", excess, builder.op("math.absf", x.value))
        overflows = Scalar(builder, bool, builder.compare("gt", excess, sys.float_info.max).name)
    else:
        overflows = _by_rule("isinf", result)
        for x in unknown:
            overflows &= _by_rule("isfinite", x)
    check(~overflows, OverflowError, message)


def _compare_with_int(name: str, a: Scalar, b: Scalar) -> Scalar:
    """One is an int that a float may not hold, and the other a float or a complex number."""
    builder, relation = a.builder, RELATIONS[name]
    if b.type is int:
        a, b, relation = b, a, MIRRORED[relation]
    if a.constant is None or b.type is complex:
        return Scalar(builder, bool, compare_exactly(builder, relation, a.value, b.value).name)
    if relation in ("eq", "ne"):
        return number(builder, relation == "ne")
    # It lies between two floats, or beyond the last.
    near = float(min(max(a.constant, -sys.float_info.max), sys.float_info.max))
    if relation in ("lt", "le"):
        return compare_real(b, "ge" if near > a.constant else "gt", near)
    return compare_real(b, "lt" if near > a.constant else "le", near)


def _on_integers(name: str, a: Scalar, b: Scalar) -> Scalar | None:
    if name in ("add", "subtract", "multiply"):
        return _add_sub_mul(name, a, b)
    if name in _BITWISE:
        return _bitwise(name, a, b)
    if name.endswith("shift"):
        return _shift(name, a, b)
    if name in ("floor_divide", "remainder"):
        return _divide_integers(name, a, b)
    if name == "power" and b.high >= 0:
        return _integer_power(a, b)
    if name in COMPARISONS:
        compared: Scalar = a.equals(b) if name in ("equal", "not_equal") else _OPERATORS[name](a, b)
        return ~compared if name == "not_equal" else compared
    return None


def _folded(builder: Builder, name: str, constants: list[Any]) -> Scalar | None:
    if (
        name in ("power", "left_shift")
        and isinstance(constants[1], int)
        and constants[1] > _MOST_BITS
    ):
        return None
    try:
        return number(builder, _OPERATORS[name](*constants))
    except (ArithmeticError, ValueError) as error:
        builder.fail(type(error), str(error))
    except TypeError as error:
        raise Refusal(str(error)) from None


def operate(name: str, *operands: Scalar) -> Scalar:
    """`name` is NumPy's for the operator."""
    builder, constants = operands[0].builder, [x.constant for x in operands]
    if None not in constants and (folded := _folded(builder, name, constants)) is not None:
        return folded
    if name in _BITWISE and all(x.type is bool for x in operands):
        return _by_rule(name, *operands)
    a, *rest = operands = tuple(x.converted(int) if x.type is bool else x for x in operands)
    if a.type is int and not rest:
        if name == "absolute":
            return (
                a
                if a.low >= 0
                else a.max(_add_sub_mul("subtract", number(builder, 0), a)).within(0, HIGHEST)
            )
        return (
            a
            if name == "positive"
            else _add_sub_mul("subtract", number(builder, -(name == "invert")), a)
        )
    if (
        all(x.type is int for x in operands)
        and (result := _on_integers(name, *operands)) is not None
    ):
        return result
    if name == "power":
        return _real_power(*operands)
    if name in DIVISIONS:
        check_divisor(*operands)
    if name in COMPARISONS[2:] and any(x.type is complex for x in operands):
        raise Refusal("Python's complex numbers cannot be ordered", "compare their abs() or .real")
    if name in COMPARISONS and any(may_round(x, FLOAT64) for x in operands):
        return _compare_with_int(name, *operands)
    result = _by_rule(name, *operands)
    if name == "absolute" and a.type is complex:
        check_range(result, [a], "absolute value too large")
    return result


def check_divisor(dividend: Scalar, divisor: Scalar) -> None:
    is_float = any(x.dtype.kind in "fc" for x in (dividend, divisor))
    check(is_nonzero(divisor), ZeroDivisionError, "float " * is_float + "division by zero")
