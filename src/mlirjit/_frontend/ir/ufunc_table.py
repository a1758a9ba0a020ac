"""NumPy's functions of elements: how each is typed, and its ops for each kind of number."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from mlirjit._frontend.ir import arithmetic, bits, complex_functions, special
from mlirjit._frontend.ir.arithmetic import Rule, comparison, divmod_part, same, scaled
from mlirjit._frontend.ir.builder import Builder
from mlirjit._frontend.ir.scalars import BOOL, DType, Value, part_of
from mlirjit._frontend.ir.traced import Traced, traced, where

# A dtype, or bool, int, float or complex for a Python number, which adapts to what it meets.
Type = DType | type
# From the operands' types to the dtypes that they are converted to, and then the result's.
Typing = Callable[[Sequence[Type]], Sequence[DType]]

PYTHON_TYPES: dict[str, type] = {"b": bool, "i": int, "f": float, "c": complex}
COMPARISONS = ("equal", "not_equal", "less", "less_equal", "greater", "greater_equal")
DIVISIONS = ("divide", "floor_divide", "remainder")
RELATIONS = dict(zip(COMPARISONS, ("eq", "ne", "lt", "le", "gt", "ge"), strict=True))
# For each ufunc that has an operator: the name of Python's special method, without underscores.
SPECIAL_METHODS = {
    "add": "add",
    "subtract": "sub",
    "multiply": "mul",
    "matmul": "matmul",
    "divide": "truediv",
    "floor_divide": "floordiv",
    "remainder": "mod",
    "power": "pow",
    "left_shift": "lshift",
    "right_shift": "rshift",
    "bitwise_and": "and",
    "bitwise_or": "or",
    "bitwise_xor": "xor",
    "negative": "neg",
    "positive": "pos",
    "invert": "invert",
    "absolute": "abs",
    **RELATIONS,
}


class Function(NamedTuple):
    arity: int
    typing: Typing
    # By dtype kinds, as in "iu": an op's name, or what writes the ops.
    rules: dict[str, str | Rule]

    def rule(self, kind: str) -> str | Rule | None:
        return next((rule for kinds, rule in self.rules.items() if kind in kinds), None)


def _promote(*types: Type) -> DType:
    return np.result_type(*(t() if isinstance(t, type) else t for t in types))


def _as_numpy(ufunc: np.ufunc) -> Typing:
    def resolve(types: Sequence[Type]) -> Sequence[DType]:
        # With nothing to adapt to, Python numbers have their default dtypes.
        is_weak = all(isinstance(t, type) for t in types)
        given: list[Any] = [np.dtype(t) for t in types] if is_weak else list(types)
        return ufunc.resolve_dtypes((*given, None))

    return resolve


def _as_scipy(types: Sequence[Type]) -> Sequence[DType]:
    dtype = _promote(*types)
    is_kept = dtype.kind == "c" or dtype == np.float32
    return [dtype if is_kept else np.dtype(np.float64)] * (len(types) + 1)


def _part(types: Sequence[Type]) -> Sequence[DType]:
    dtype = _promote(*types)
    return [dtype, part_of(dtype) if dtype.kind == "c" else dtype]


def _logical(arity: int, rule: str | Rule) -> Function:
    return Function(arity, lambda types: [BOOL] * (arity + 1), {"b": rule})


def _constant(value: bool) -> Rule:
    return lambda builder, x: builder.constant(value, BOOL)


def _by_parts(test: str, combine: str) -> Rule:
    def rule(builder: Builder, z: Value) -> Value:
        parts = builder.complex_parts(z)
        return builder.op(
            f"arith.{combine}", *(builder.op(f"math.{test}", x, gives=BOOL) for x in parts)
        )

    return rule


def _clip(builder: Builder, x: Value, low: Value, high: Value) -> Value:
    larger, smaller = (str(_UFUNCS[name][x.dtype.kind]) for name in ("maximum", "minimum"))
    return builder.op(smaller, builder.op(larger, x, low), high)


def _heaviside(x: Traced, middle: Traced) -> Traced:
    return where(x > 0, 1.0, where(x < 0, 0.0, where(x.equals(0), middle, x)))


def _logaddexp2(a: Traced, b: Traced) -> Traced:
    large, small = where(a > b, a, b), where(a > b, b, a)
    rest = (small - large).op("math.exp2").op("math.log1p") * (1 / math.log(2))
    return where(a.equals(b) & abs(a).equals(math.inf), a, large + rest)


_UFUNCS: dict[str, dict[str, str | Rule]] = {
    "add": {"b": "arith.ori", "iu": "arith.addi", "f": "arith.addf", "c": "complex.add"},
    "subtract": {"iu": "arith.subi", "f": "arith.subf", "c": "complex.sub"},
    "multiply": {"biu": "arith.muli", "f": "arith.mulf", "c": "complex.mul"},
    "divide": {"f": "arith.divf", "c": arithmetic.complex_quotient},
    "floor_divide": {"iuf": divmod_part(0)},
    "remainder": {"iuf": divmod_part(1)},
    "power": {
        "iu": arithmetic.integer_power,
        "f": arithmetic.float_power,
        "c": arithmetic.complex_power,
    },
    "negative": {"iu": arithmetic.negated, "f": "arith.negf", "c": "complex.neg"},
    "positive": {"iufc": same},
    "conjugate": {"iuf": same, "c": "complex.conj"},
    "absolute": {"bu": same, "i": "math.absi", "f": "math.absf", "c": "complex.abs"},
    "sign": {"iuf": arithmetic.sign},
    "square": {
        "iu": lambda builder, x: builder.op("arith.muli", x, x),
        "f": lambda builder, x: builder.op("arith.mulf", x, x),
        "c": lambda builder, x: builder.op("complex.mul", x, x),
    },
    "reciprocal": {"iuf": arithmetic.reciprocal},
    "fabs": {"f": "math.absf"},
    "fmod": {"iu": arithmetic.truncated_remainder, "f": "arith.remf"},
    "float_power": {"f": arithmetic.float_power, "c": arithmetic.complex_power},
    "logaddexp": {"f": arithmetic.logaddexp},
    "logaddexp2": {"f": traced(_logaddexp2)},
    "heaviside": {"f": traced(_heaviside)},
    "signbit": {"f": bits.signbit},
    "nextafter": {"f": bits.nextafter},
    "spacing": {"f": bits.spacing},
    "ldexp": {"i": bits.ldexp},
    "bitwise_count": {"iu": bits.bitwise_count},
    "gcd": {"iu": bits.gcd},
    "lcm": {"iu": bits.lcm},
    "left_shift": {"iu": arithmetic.shifted_left},
    "right_shift": {"iu": arithmetic.shifted_right},
    "minimum": {"i": "arith.minsi", "u": "arith.minui", "b": "arith.andi", "f": "arith.minimumf"},
    "maximum": {"i": "arith.maxsi", "u": "arith.maxui", "b": "arith.ori", "f": "arith.maximumf"},
    "fmin": {"i": "arith.minsi", "bu": "arith.minui", "f": "arith.minnumf"},
    "fmax": {"i": "arith.maxsi", "bu": "arith.maxui", "f": "arith.maxnumf"},
    "bitwise_and": {"biu": "arith.andi"},
    "bitwise_or": {"biu": "arith.ori"},
    "bitwise_xor": {"biu": "arith.xori"},
    "invert": {"biu": arithmetic.inverted},
    "equal": {"biufc": comparison("eq")},
    "not_equal": {"biufc": comparison("ne")},
    "less": {"biuf": comparison("lt")},
    "less_equal": {"biuf": comparison("le")},
    "greater": {"biuf": comparison("gt")},
    "greater_equal": {"biuf": comparison("ge")},
    "isnan": {"biu": _constant(False), "f": "math.isnan", "c": _by_parts("isnan", "ori")},
    "isinf": {"biu": _constant(False), "f": "math.isinf", "c": _by_parts("isinf", "ori")},
    "isfinite": {"biu": _constant(True), "f": "math.isfinite", "c": _by_parts("isfinite", "andi")},
    "rint": {"f": "math.roundeven"},
    "copysign": {"f": "math.copysign"},
    "hypot": {"f": arithmetic.hypot},
    "degrees": {"f": scaled(180 / math.pi)},
    "radians": {"f": scaled(math.pi / 180)},
    "arctan2": {"f": "math.atan2"},
    **{name: {"biu": same, "f": f"math.{name}"} for name in ("floor", "ceil", "trunc")},
    **{
        name: {"f": f"math.{name}", "c": f"complex.{name}"}
        for name in ("sqrt", "exp", "log", "sin", "cos", "tan", "tanh")
    },
    **{
        name: {"f": f"math.{name}"}
        for name in ("cbrt", "exp2", "expm1", "log2", "log10", "log1p", "sinh", "cosh")
    },
    **{
        f"arc{name}": {"f": f"math.a{name}"}
        for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")
    },
}

for _name, _rule in complex_functions.RULES.items():
    _UFUNCS[_name]["c"] = _rule

FUNCTIONS = {
    **{
        name: Function(2 if name.startswith("xlog") else 1, _as_scipy, {"f": rule})
        for name, rule in special.RULES.items()
    },
    **{
        name: Function(getattr(np, name).nin, _as_numpy(getattr(np, name)), rules)
        for name, rules in _UFUNCS.items()
    },
    "logical_and": _logical(2, "arith.andi"),
    "logical_or": _logical(2, "arith.ori"),
    "logical_xor": _logical(2, "arith.xori"),
    "logical_not": _logical(1, arithmetic.inverted),
    "where": Function(
        3, lambda types: [BOOL, *[_promote(*types[1:])] * 3], {"biufc": "arith.select"}
    ),
    "clip": Function(3, lambda types: [_promote(*types)] * 4, {"biuf": _clip}),
    "round": Function(1, lambda types: [_promote(*types)] * 2, {"biu": same, **_UFUNCS["rint"]}),
    "real": Function(1, _part, {"biuf": same, "c": "complex.re"}),
    "imag": Function(
        1, _part, {"biuf": lambda builder, x: builder.constant(0, x.dtype), "c": "complex.im"}
    ),
    "erf": Function(1, _as_scipy, {"f": "math.erf"}),
    "erfc": Function(1, _as_scipy, {"f": "math.erfc"}),
    "ndtr": Function(1, _as_scipy, {"f": arithmetic.ndtr}),
}

ALIASES = {
    "abs": "absolute",
    "min": "minimum",
    "max": "maximum",
    "pow": "power",
    "mod": "remainder",
    "conj": "conjugate",
    "ln": "log",
    "psi": "digamma",
    "deg2rad": "radians",
    "rad2deg": "degrees",
    **{f"a{name}": f"arc{name}" for name in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")},
}


def signature_of(name: str, types: Sequence[Type]) -> Sequence[DType] | None:
    """What the operands are converted to, and the result's dtype; None if it cannot take them."""
    return _signature(
        name, tuple(t.__name__ if isinstance(t, type) else t.char for t in types), tuple(types)
    )


@functools.cache
def _signature(
    name: str, names: tuple[str, ...], types: tuple[Type, ...]
) -> Sequence[DType] | None:
    """`names` are for the cache, to which a dtype equals the Python type that it stands for."""
    if name in COMPARISONS and all(np.dtype(t).kind in "iu" for t in types):
        # A Python int need not fit the dtype that it is compared with.
        types = tuple(np.dtype(np.int64) if t is int else t for t in types)
    try:
        signature = FUNCTIONS[name].typing(types)
    except TypeError:
        return None
    return signature if FUNCTIONS[name].rule(signature[-2].kind) else None


def evaluate(builder: Builder, name: str, operands: Sequence[Value], gives: DType) -> Value:
    """The operands have the dtypes of its signature."""
    rule = FUNCTIONS[name].rule(operands[-1].dtype.kind)
    assert rule is not None
    if isinstance(rule, str):
        return builder.op(rule, *operands, gives=gives)
    return rule(builder, *operands)._replace(constant=None)


# What Python itself does with numbers, so that `2^-1` is a half and `10^20` does not wrap.
ARITHMETIC: dict[str, Callable[..., Any]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "floor_divide": operator.floordiv,
    "remainder": operator.mod,
    "power": operator.pow,
    "negative": operator.neg,
    "positive": operator.pos,
}
