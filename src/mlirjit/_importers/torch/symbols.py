"""The SymPy expressions in which PyTorch gives dynamic sizes, as tensors with no axes."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any

import sympy
import torch

from mlirjit._importers.torch.tensors import Block, Size, Tensor, Unsupported, as_size, where


def _rounded(name: str, dtype: Any) -> Callable[[Tensor], Tensor]:
    return lambda x: (x.apply(name) if x.is_inexact else x).to(dtype)


def _in_floats(name: str) -> Callable[..., Tensor]:
    return lambda x, *others: x.to(torch.float64).apply(name, *others)


# By the name of the expression's class. More than two operands are combined in turn.
_FUNCTIONS: dict[str, Callable[..., Tensor]] = {
    "Add": operator.add,
    "Mul": operator.mul,
    "Max": Tensor.maximum,
    "Min": Tensor.minimum,
    **dict.fromkeys(["And", "BitwiseFn_bitwise_and"], operator.and_),
    **dict.fromkeys(["Or", "BitwiseFn_bitwise_or"], operator.or_),
    "Not": operator.invert,
    "Abs": abs,
    "Identity": lambda x: x,
    "Equality": Tensor.eq,
    "Unequality": Tensor.ne,
    "StrictLessThan": operator.lt,
    "LessThan": operator.le,
    "StrictGreaterThan": operator.gt,
    "GreaterThan": operator.ge,
    **dict.fromkeys(["FloorDiv", "CleanDiv"], operator.floordiv),
    **dict.fromkeys(["Mod", "PythonMod"], operator.mod),
    **dict.fromkeys(["IntTrueDiv", "FloatTrueDiv"], _in_floats("divide")),
    "PowByNatural": lambda x, y: x.apply("power", y),
    "FloatPow": _in_floats("power"),
    "ToFloat": lambda x: x.to(torch.float64),
    "TruncToInt": lambda x: x.to(torch.int64),
    "TruncToFloat": lambda x: x.to(torch.int64).to(torch.float64),
    **dict.fromkeys(["FloorToInt", "floor"], _rounded("floor", torch.int64)),
    **dict.fromkeys(["CeilToInt", "ceiling"], _rounded("ceil", torch.int64)),
    "RoundToInt": _rounded("round_nearest_even", torch.int64),
    "OpaqueUnaryFn_sqrt": _in_floats("sqrt"),
    "OpaqueUnaryFn_log": _in_floats("log"),
    "OpaqueUnaryFn_exp": _in_floats("exponential"),
}


def dtype_of(value: Any) -> Any:
    value = sympy.sympify(value)
    # SymPy calls 0.0 an integer.
    if value.is_Float:
        return torch.float64
    if isinstance(value, sympy.logic.boolalg.Boolean) and not isinstance(value, sympy.Symbol):
        return torch.bool
    return torch.int64 if value.is_integer else torch.float64


def evaluate(block: Block, value: Any) -> Tensor:
    def of(part: Any) -> Tensor:
        return block.scalar(part, dtype_of(part))

    kind = type(value).__name__
    if value.is_Number:
        return block.scalar(float(value), torch.float64)
    if kind == "Piecewise":
        *choices, (result, _) = value.args
        chosen = block.scalar(result, dtype_of(value))
        for result, condition in reversed(choices):
            chosen = where(of(condition), block.scalar(result, chosen.dtype), chosen)
        return chosen
    if kind == "Pow":
        return block.scalar(value.base, dtype_of(value)).apply("power", value.exp)
    if kind not in _FUNCTIONS:
        raise Unsupported(f"with the size {value}")
    operands = [of(part) for part in value.args]
    if any(x.is_inexact for x in operands):
        operands = [x.to(torch.float64) for x in operands]
    function = _FUNCTIONS[kind]
    return function(*operands) if len(operands) == 1 else functools.reduce(function, operands)


def floor_div(a: Size, b: Size) -> Size:
    from torch.utils._sympy.functions import FloorDiv

    return as_size(FloorDiv(sympy.sympify(a), sympy.sympify(b)))


def larger(a: Size, b: Size) -> Size:
    from torch.utils._sympy.functions import Max

    return as_size(Max(a, b))


def smaller(a: Size, b: Size) -> Size:
    from torch.utils._sympy.functions import Min

    return as_size(Min(a, b))


def from_the_end(index: Size, size: Size) -> Size:
    """Python's meaning of a negative index."""
    return as_size(sympy.Piecewise((index + size, sympy.Lt(index, 0)), (index, True)))


def size_of(tensor: Tensor, axis: int) -> Tensor:
    block = tensor.block
    size = block.define(f"tensor.dim {tensor.name}, {block.index(axis)} : {tensor.type}")
    number = block.define(f"arith.index_cast {size} : index to i64")
    return block.tensor(f"tensor.from_elements {number} : tensor<i64>", (), torch.int64)
