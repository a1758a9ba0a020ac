"""A formula's terms with the types that NumPy would give them, and then as ops."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from mlirjit._formula.syntax import FILE, Call, Literal, Position, Syntax, Term, Variable
from mlirjit._frontend.ir.arithmetic import MIRRORED, compare_exactly
from mlirjit._frontend.ir.scalars import BOOL, DType, Emitter, Value
from mlirjit._frontend.ir.ufunc_table import (
    ARITHMETIC,
    DIVISIONS,
    PYTHON_TYPES,
    RELATIONS,
    Type,
    evaluate,
    signature_of,
)

_MAY_OVERFLOW = {
    "add": "arith.addf",
    "subtract": "arith.subf",
    "multiply": "arith.mulf",
    "power": "math.powf",
    "floor_divide": "arith.divf",
    "negative": "arith.negf",
}
_INT64 = np.dtype(np.int64)


class LineEmitter(Emitter):
    """Collects ops, each at the current `position`."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.position = Position()

    def statement(self, text: str) -> None:
        self.lines.append(f'{text} loc("{FILE}":{self.position.line}:{self.position.column})')

    def value(self, text: str, dtype: DType) -> Value:
        name = f"%{len(self.lines)}"
        self.statement(f"{name} = {text}")
        return Value(name, dtype)


class Typed(NamedTuple):
    term: Term
    type: Type
    # For a call, what its operands are converted to.
    takes: Sequence[DType] = ()


def _type_call(syntax: Syntax, call: Call, operands: list[Typed]) -> Typed:
    types: list[Type] = [operand.type for operand in operands]
    is_python = call.is_operator and all(isinstance(t, type) for t in types)
    counts_as = int if is_python and call.function in ARITHMETIC else BOOL
    types = [counts_as if t is bool else t for t in types]
    exponent = operands[-1].term
    if (
        is_python
        and call.function == "power"
        and isinstance(exponent, Literal)
        and exponent.value.real < 0
    ):
        types[0] = float if types[0] is int else types[0]
    signature = signature_of(call.function, types)
    if signature is None:
        shown = " and ".join(t.__name__ if isinstance(t, type) else t.name for t in types)
        hint = ""
        if call.function.startswith("bitwise"):
            hint = "put brackets round each comparison, or write `and` or `or`"
        elif any(t is BOOL for t in types):
            hint = "to make a number of a condition, write where(condition, 1, 0)"
        raise syntax.error(f"{call.function} cannot take {shown}", call.position, hint)
    *takes, gives = signature
    return Typed(call, PYTHON_TYPES.get(gives.kind, gives) if is_python else gives, takes)


def needed_terms(syntax: Syntax) -> list[int]:
    """Those that the results depend on, in order."""
    needed = set(syntax.results)
    for index in reversed(range(len(syntax.terms))):
        if index in needed and isinstance(term := syntax.terms[index], Call):
            needed.update(term.operands)
    return sorted(needed)


def assign_types(syntax: Syntax, variables: Mapping[str, Type]) -> dict[int, Typed]:
    typed: dict[int, Typed] = {}
    for index in needed_terms(syntax):
        term = syntax.terms[index]
        if isinstance(term, Variable):
            typed[index] = Typed(term, variables[term.name])
        elif isinstance(term, Literal):
            typed[index] = Typed(term, type(term.value))
        else:
            typed[index] = _type_call(syntax, term, [typed[operand] for operand in term.operands])
    return typed


def _refuse_overflow(builder: Emitter, function: str, operands: list[Value], result: Value) -> None:
    """Python's own integers would not wrap. One that has is far from the same sum in floats."""
    *reals, found = (builder.cast(x, np.dtype(float)) for x in (*operands, result))
    error = builder.op(
        "math.absf", builder.op("arith.subf", builder.op(_MAY_OVERFLOW[function], *reals), found)
    )
    message = "this Python integer does not fit in 64 bits; make one of the numbers a float"
    builder.require(builder.compare("lt", error, 2.0**63), OverflowError, message)


def _python_divisor(call: Call, types: Sequence[Type], gives: Type) -> int | None:
    """For an operator on Python ints, the place of the operand that must not be zero."""
    if not (call.is_operator and all(t is int or t is bool for t in types)):
        return None
    is_reciprocal = call.function == "power" and gives is float
    return 0 if is_reciprocal else 1 if call.function in DIVISIONS else None


def _compares_int_with_float(call: Call, types: Sequence[Type]) -> bool:
    is_python = call.is_operator and all(isinstance(t, type) for t in types)
    is_mixed = is_python and set(types) in ({int, float}, {int, complex})
    return is_mixed and call.function in RELATIONS


def emit(
    builder: LineEmitter, syntax: Syntax, typed: Mapping[int, Typed], variables: Mapping[str, Value]
) -> list[Value]:
    """Returns the results."""
    values: dict[int, Value] = {}

    def converted(index: int, dtype: DType) -> Value:
        term, type_, _ = typed[index]
        if isinstance(term, Literal):
            try:
                return builder.constant(term.value, dtype)
            except OverflowError:
                raise syntax.error(f"this number does not fit in {dtype}", term.position) from None
        value = values[index]
        if type_ is int and dtype.kind in "iu" and dtype != _INT64:
            limits, message = np.iinfo(dtype), f"a Python integer does not fit in {dtype}"
            builder.require(builder.compare("ge", value, limits.min), OverflowError, message)
            builder.require(
                builder.compare("le", value, min(limits.max, 2**63 - 1)), OverflowError, message
            )
        return builder.cast(value, dtype)

    def as_int64(index: int) -> Value | None:
        term = typed[index].term
        is_huge = isinstance(term, Literal) and not -(2**63) <= term.value.real < 2**63
        return None if is_huge else converted(index, _INT64)

    for index, (term, type_, takes) in typed.items():
        builder.position = term.position
        if isinstance(term, Variable):
            values[index] = variables[term.name]
        elif isinstance(term, Call):
            operands = list(map(converted, term.operands, takes))
            types = [typed[operand].type for operand in term.operands]
            if (place := _python_divisor(term, types, type_)) is not None:
                is_nonzero = builder.compare("ne", operands[place], 0)
                builder.require(is_nonzero, ZeroDivisionError, "division by zero")
            if _compares_int_with_float(term, types):
                place = [t is int for t in types].index(True)
                if (integer := as_int64(term.operands[place])) is not None:
                    relation = RELATIONS[term.function]
                    relation = MIRRORED[relation] if place else relation
                    values[index] = compare_exactly(builder, relation, integer, operands[1 - place])
                    continue
            values[index] = evaluate(builder, term.function, operands, np.dtype(type_))
            if type_ is int and term.function in _MAY_OVERFLOW:
                _refuse_overflow(builder, term.function, operands, values[index])
    return [converted(index, np.dtype(typed[index].type)) for index in syntax.results]
