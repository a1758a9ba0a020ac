"""Ops that work on each element by itself."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import sympy
import torch

from mlirjit._importers.torch.arrays import reduce, summing_dtype
from mlirjit._importers.torch.table import Call, rule
from mlirjit._importers.torch.tensors import ZERO_DIVISION_ERROR, DType, Operand, Tensor, where


def _define(names: str, formula: Callable[..., Tensor]) -> None:
    """Its operands are converted to the dtype of the result."""
    both = [prefix + name for name in names.split() for prefix in ("", "prims.")]
    rule(*both)(lambda call, *operands: formula(*map(call.operand, operands)))


def _applying(name: str) -> Callable[..., Tensor]:
    return lambda x, *others: x.apply(name, *others)


def _rounding(name: str) -> Callable[[Tensor], Tensor]:
    return lambda x: x.apply(name) if x.is_inexact else x


def _truncated(x: Tensor) -> Tensor:
    return where(x < 0, x.apply("ceil"), x.apply("floor")) if x.is_inexact else x


def sigmoid(x: Tensor) -> Tensor:
    return x.apply("logistic")


def _sign(x: Tensor) -> Tensor:
    return x if x.dtype == torch.bool else (x > 0).to(x.dtype) - (x < 0)


def _is_negative(x: Tensor) -> Tensor:
    if not x.is_inexact:
        return x < 0
    return x.apply("bitcast_convert", dtype=getattr(torch, f"int{8 * x.dtype.itemsize}")) < 0


def _hypot(x: Tensor, y: Tensor) -> Tensor:
    return abs(x.apply("complex", y, dtype=x.dtype.to_complex()))


def _divisor(x: Tensor) -> Tensor:
    if not x.is_inexact:
        x.block.require(reduce(x.ne(0), "and"), ZERO_DIVISION_ERROR, "integer division by zero")
    return x


_SAME = {
    **{
        name: name
        for name in ["sqrt", "rsqrt", "tan", "tanh", "atan2", "maximum", "minimum", "log"]
    },
    **{
        n: f"chlo.{n}"
        for n in [
            "asin",
            "acos",
            "atan",
            "asinh",
            "acosh",
            "atanh",
            "sinh",
            "cosh",
            "erf",
            "erfc",
            "lgamma",
        ]
    },
    "exp": "exponential",
    "expm1": "exponential_minus_one",
    "log1p": "log_plus_one",
    "sin": "sine",
    "cos": "cosine",
    "sigmoid": "logistic",
    "erfinv erf_inv": "chlo.erf_inv",
    "special_i1e bessel_i1e": "chlo.bessel_i1e",
    "neg": "negate",
    "bitwise_and": "and",
    "bitwise_or": "or",
    "bitwise_xor": "xor",
    "bitwise_not": "not",
    "bitwise_left_shift __lshift__ shift_left": "shift_left",
}
_FORMULAS: dict[str, Callable[..., Tensor]] = {
    **{names: _applying(function) for names, function in _SAME.items()},
    "floor": _rounding("floor"),
    "ceil": _rounding("ceil"),
    "round.default": _rounding("round_nearest_even"),
    "trunc": _truncated,
    "sign": _sign,
    "reciprocal": lambda x: 1 / x,
    "log2": lambda x: _wide(x, lambda y: y.log() / math.log(2)),
    "log10": lambda x: _wide(x, lambda y: y.log() / math.log(10)),
    "exp2": lambda x: x.block.scalar(2, x.dtype).apply("power", x),
    "fmod": lambda x, y: x.fmod(_divisor(y)),
    "remainder": lambda x, y: x % _divisor(y),
    "fmax": lambda x, y: where(x.isnan(), y, where(y.isnan(), x, x.maximum(y))),
    "fmin": lambda x, y: where(x.isnan(), y, where(y.isnan(), x, x.minimum(y))),
    # StableHLO has NaN at these poles.
    "digamma": lambda x: where(x.eq(0), -1 / x, x.apply("chlo.digamma")),
    "special_zeta zeta": lambda x, q: where(
        (x >= 1) & (q <= 0) & q.eq(q.apply("floor")), math.inf, x.apply("chlo.zeta", q)
    ),
    "fma": lambda x, y, z: x * y + z,
    "hypot": _hypot,
    "copysign": lambda x, y: where(_is_negative(y), -abs(x), abs(x)),
    "bitwise_right_shift __rshift__ shift_right_arithmetic": lambda x, y: x.apply(
        "shift_right_arithmetic" if x.dtype.is_signed else "shift_right_logical", y
    ),
    "_conj conj conj_physical _conj_physical": lambda x: (
        x.apply("chlo.conj") if x.dtype.is_complex else x
    ),
    "relu": lambda x: x.maximum(0),
    "silu": lambda x: x / (1 + (-x).exp()),
    "hardtanh": Tensor.clamp,
    "hardsigmoid": lambda x: (x + 3).clamp(0, 6) / 6,
    "hardswish": lambda x: x * (x + 3).clamp(0, 6) / 6,
    "leaky_relu": lambda x, slope: where(x > 0, x, x * slope),
    "elu": lambda x, alpha, scale, inner: where(
        x > 0, x * scale, (x * inner).apply("exponential_minus_one") * (alpha * scale)
    ),
}


def _wide(x: Tensor, formula: Callable[[Tensor], Tensor]) -> Tensor:
    """So that a power of the base has a whole logarithm."""
    return formula(x.to(torch.complex128 if x.dtype.is_complex else torch.float64))


def _example(value: Operand) -> Any:
    if isinstance(value, Tensor):
        return torch.empty([0] * min(value.rank, 1), dtype=value.dtype, device="meta")
    if isinstance(value, sympy.Basic):
        return 0 if value.is_integer else 0.0
    return value


def promoted(a: Operand, b: Operand) -> DType:
    """A number, or a tensor with no axes, does not widen a tensor of its own kind."""
    return torch.result_type(_example(a), _example(b))


def _compare(test: Callable[..., Tensor], call: Call, a: Operand, b: Operand) -> Tensor:
    return test(*(call.block.scalar(x, promoted(a, b)).widened() for x in (a, b)))


def _register() -> None:
    for names, formula in _FORMULAS.items():
        _define(names, formula)
    tests = {"eq": Tensor.eq, "ne": Tensor.ne} | {
        n: getattr(operator, n) for n in ("lt", "le", "gt", "ge")
    }
    for name, test in tests.items():
        rule(name, f"prims.{name}")(functools.partial(_compare, test))
    for name in ("and", "or", "xor", "not"):
        _define(f"logical_{name}", _applying(name))


_register()


@rule("abs", "prims.abs")
def _abs(call: Call, x: Tensor) -> Tensor:
    return x if x.dtype == torch.bool else abs(x.widened())


@rule("isnan")
def _isnan(call: Call, x: Tensor) -> Tensor:
    return x.widened().isnan()


@rule("isinf")
def _isinf(call: Call, x: Tensor) -> Tensor:
    if x.dtype.is_complex:
        return _isinf(call, real(call, x)) | _isinf(call, imag(call, x))
    return abs(x.widened()).eq(math.inf) if x.is_inexact else x.ne(x)


@rule("prims.isfinite")
def _isfinite(call: Call, x: Tensor) -> Tensor:
    return (x.widened() * 0).eq(0)


@rule("signbit", "prims.signbit")
def _signbit(call: Call, x: Tensor) -> Tensor:
    return _is_negative(x)


@rule("nextafter", "prims.nextafter")
def _nextafter(call: Call, x: Tensor, y: Tensor) -> Tensor:
    return x.to(call.dtype).apply("chlo.next_after", y)


@rule("prims.real")
def real(call: Call, x: Tensor) -> Tensor:
    return x.apply("real", dtype=x.dtype.to_real())


@rule("prims.imag")
def imag(call: Call, x: Tensor) -> Tensor:
    return x.apply("imag", dtype=x.dtype.to_real())


@rule("complex")
def make_complex(call: Call, x: Tensor, y: Tensor) -> Tensor:
    return x.apply("complex", y, dtype=x.dtype.to_complex())


@rule("polar")
def _polar(call: Call, radius: Tensor, angle: Tensor) -> Tensor:
    return make_complex(call, radius * angle.apply("cosine"), radius * angle.apply("sine"))


def _scaled(call: Call, x: Operand, alpha: Operand) -> Tensor:
    return call.operand(x) if alpha == 1 else call.operand(x) * alpha


@rule("add.Tensor", "add.Scalar", "prims.add")
def _add(call: Call, a: Operand, b: Operand, alpha: Operand = 1) -> Tensor:
    return call.operand(a) + _scaled(call, b, alpha)


@rule("sub.Tensor", "sub.Scalar", "prims.sub")
def _sub(call: Call, a: Operand, b: Operand, alpha: Operand = 1) -> Tensor:
    return call.operand(a) - _scaled(call, b, alpha)


def _factor(call: Call, value: Operand) -> Tensor:
    """PyTorch does not round a second operand with no axes to a small float."""
    if isinstance(value, Tensor) and not value.rank:
        return value.to(summing_dtype(call.dtype))
    return call.operand(value)


@rule("mul", "prims.mul")
def _mul(call: Call, a: Operand, b: Operand) -> Tensor:
    return call.operand(a) * _factor(call, b)


@rule("floor_divide")
def _floor_divide(call: Call, a: Operand, b: Operand) -> Tensor:
    return _div(call, a, b, "floor")


@rule("div", "true_divide", "prims.div")
def _div(call: Call, a: Operand, b: Operand, rounding_mode: str | None = None) -> Tensor:
    x, y = call.operand(a), _divisor(_factor(call, b))
    if rounding_mode == "floor":
        return x // y
    return _truncated(x / y) if rounding_mode else x / y


@rule("pow", "prims.pow")
def _pow(call: Call, base: Operand, exponent: Operand) -> Tensor:
    x = call.operand(base)
    # As in PyTorch, where these differ from `pow` at zero and at infinity.
    if isinstance(exponent, int | float) and abs(exponent) in (0.5, 1, 2, 3):
        factors = [x.sqrt()] if abs(exponent) < 1 else [x] * int(abs(exponent))
        power: Tensor = functools.reduce(operator.mul, factors)
        return power if exponent > 0 else 1 / power
    return x.apply("power", call.operand(exponent))


@rule("clamp")
def _clamp(call: Call, x: Tensor, low: Operand, high: Operand) -> Tensor:
    x = call.operand(x)
    x = x if low is None else x.maximum(call.operand(low))
    return x if high is None else x.minimum(call.operand(high))


@rule("where.self", "prims.where")
def _where(call: Call, condition: Tensor, a: Operand, b: Operand) -> Tensor:
    return where(condition.to(torch.bool), call.block.scalar(a, call.dtype), b)


@rule("gelu")
def _gelu(call: Call, x: Tensor, approximate: str) -> Tensor:
    x = x.widened()
    if approximate == "tanh":
        return x * 0.5 * (1 + (math.sqrt(2 / math.pi) * (x + 0.044715 * (x * x * x))).apply("tanh"))
    return x * 0.5 * (1 + (x * math.sqrt(0.5)).apply("chlo.erf"))


@rule("_local_scalar_dense")
def _item(call: Call, x: Tensor) -> None:
    """The graph then speaks of the number by a symbol."""
    for symbol in call.node.meta.get("unbacked_bindings") or ():
        number = x.block.op("reshape", [x], (), x.dtype)
        call.block.bind(symbol, number.to(torch.float64 if x.is_inexact else torch.int64))
