"""How C passes structs and vectors, and where LLVM, left to itself, passes them otherwise.

LLVM gives each member of a struct a register of its own. C packs the members, or uses memory.
"""

from __future__ import annotations

import os
import re
from typing import NamedTuple

from mlirjit._linking.llvm_types import UNKNOWN, FunctionType, split_list

# A struct that C passes by value, whose layout is not that of its members in a row.
OPAQUE = "{ ? }"

_FLOAT_BYTES = {"half": 2, "bfloat": 2, "float": 4, "double": 8, "x86_fp80": 16, "fp128": 16}
_SEQUENCE = re.compile(r"[\[<](\d+) x (.*)[\]>]")
_INTEGER_REGISTERS, _FLOAT_REGISTERS = 6, 8


class Layout(NamedTuple):
    size: int
    alignment: int
    # The offset and the type of each scalar or vector.
    members: list[tuple[int, str]]


class Passing(NamedTuple):
    """How C passes one value on x86-64."""

    type: str
    # An LLVM type for each register, or None if it goes through memory.
    registers: list[str] | None
    # Whether LLVM does the same with `type`.
    is_natural: bool = True


def is_aggregate(type_: str) -> bool:
    return type_.startswith(("{", "[", "<{", "%"))


def _is_float(type_: str) -> bool:
    return type_ in _FLOAT_BYTES or type_.startswith("<")


def _bits(scalar: str) -> int:
    return int(scalar[1:]) if scalar[1:].isdigit() else 8 * _FLOAT_BYTES.get(scalar, 8)


def layout_of(type_: str) -> Layout:
    """Raises ValueError for a struct that is packed, opaque, or known only by its name."""
    if type_.startswith(("<{", "%", "?")):
        raise ValueError(type_)
    sequence = _SEQUENCE.fullmatch(type_)
    if not is_aggregate(type_):
        bits = int(sequence[1]) * _bits(sequence[2]) if sequence else _bits(type_)
        size = 1 << max((bits - 1).bit_length() - 3, 0)
        return Layout(size, size, [(0, type_)])
    size, alignment, members = 0, 1, []
    for field in [sequence[2]] * int(sequence[1]) if sequence else split_list(type_[1:-1]):
        inner = layout_of(field)
        size += -size % inner.alignment
        members += [(size + offset, member) for offset, member in inner.members]
        size, alignment = size + inner.size, max(alignment, inner.alignment)
    return Layout(size + -size % alignment, alignment, members)


def _register(members: list[str], size: int) -> str:
    if len(members) == 1:
        return members[0]
    if not all(map(_is_float, members)):
        return f"i{8 * size}"
    return "<2 x float>" if size > 4 else "float"


def _passing(type_: str) -> Passing:
    if not is_aggregate(type_):
        return Passing(type_, [type_])
    size, _, members = layout_of(type_)
    if size > 16 or any(member == "x86_fp80" for _, member in members):
        return Passing(type_, None, False)
    words = {
        start: [member for offset, member in members if start <= offset < start + 8]
        for start in range(0, size, 8)
    }
    registers = [_register(word, min(size - start, 8)) for start, word in words.items() if word]
    return Passing(type_, registers, len(registers) == len(members))


def _result_passing(type_: str) -> Passing:
    passing = _passing(type_)
    if passing.registers is not None:
        return passing
    kinds = [_is_float(member) for _, member in layout_of(type_).members]
    # LLVM returns this many in registers, and anything larger as C does.
    return passing._replace(is_natural=kinds.count(False) > 3 or kinds.count(True) > 4)


def classify(function: FunctionType) -> tuple[Passing, list[Passing]]:
    """The result and the parameters, by the x86-64 psABI. Raises ValueError as `layout_of` does."""
    result, parameters = _result_passing(function.result), []
    # By whether they are for floats.
    free = {False: _INTEGER_REGISTERS - (result.registers is None), True: _FLOAT_REGISTERS}
    for type_ in function.parameters:
        passing = _passing(type_)
        kinds = [
            _is_float(register)
            for register in passing.registers or ()
            for _ in range(0 if register == "x86_fp80" else 1 + (register == "i128"))
        ]
        if is_aggregate(type_) and any(kinds.count(kind) > free[kind] for kind in free):
            # C never splits a struct between registers and the stack.
            is_natural = passing.is_natural and not any(free[kind] for kind in kinds)
            passing = passing if is_natural else Passing(type_, None, False)
        else:
            free = {kind: max(count - kinds.count(kind), 0) for kind, count in free.items()}
        parameters.append(passing)
    return result, parameters


def in_registers(function: FunctionType) -> FunctionType:
    """The type that a C compiler for x86-64 would declare it with in LLVM IR."""
    result, passings = classify(function)
    parameters = [
        part
        for passing in passings
        for part in (
            [f"ptr byval({passing.type})"] if passing.registers is None else passing.registers
        )
    ]
    if result.registers is None:
        return FunctionType("void", ("ptr", *parameters), function.is_variadic)
    joined = ", ".join(result.registers)
    whole = joined if len(result.registers) == 1 else f"{{ {joined} }}"
    return FunctionType(whole, tuple(parameters), function.is_variadic)


def is_odd_vector(type_: str) -> bool:
    """C passes a vector that does not fill 8 or 16 bytes by rules that depend on its flags."""
    if not (vector := _SEQUENCE.fullmatch(type_)) or is_aggregate(type_):
        return False
    count, bits = int(vector[1]), _bits(vector[2])
    return count == 1 or bits < 8 or count * bits not in (64, 128)


def _is_natural_on_arm(type_: str) -> bool:
    members = [member for _, member in layout_of(type_).members]
    if all(map(_is_float, members)):
        return len(set(members)) == 1 and len(members) <= 4
    return len(members) <= 2 and set(members) <= {"i64", "ptr"}


def passed_otherwise(function: FunctionType, architecture: str = "") -> str | None:
    """The first of its types that LLVM does not pass as C does."""
    types = (function.result, *function.parameters)
    aggregates = list(filter(is_aggregate, types))
    if not aggregates:
        return None
    try:
        if (architecture or os.uname().machine) == "x86_64":
            result, parameters = classify(function)
            return next((p.type for p in (result, *parameters) if not p.is_natural), None)
        # Such a result is returned through memory by both.
        if is_aggregate(function.result) and len(layout_of(function.result).members) > 16:
            del aggregates[0]
        return next((type_ for type_ in aggregates if not _is_natural_on_arm(type_)), None)
    except ValueError:
        return aggregates[0]


def _scalars(type_: str) -> str:
    """Without the nesting, which changes nothing. C's complex float is known by its register."""
    if type_ == "<2 x float>":
        return "{ float, float }"
    return f"{{ {', '.join(member for _, member in layout_of(type_).members)} }}"


def fits(declared: FunctionType, actual: FunctionType) -> bool:
    """Whether a C function gets what it expects, if `declared` is passed by C's rules."""
    count = len(actual.parameters)
    pairs = [(declared.result, actual.result)]
    if len(declared.parameters) == count or actual.is_variadic:
        pairs += zip(declared.parameters, actual.parameters, strict=False)
    # Where we do not know C's type, we take the declaration's word for it.
    result, *known = (
        given if wanted == UNKNOWN or (wanted == OPAQUE and not is_aggregate(given)) else wanted
        for given, wanted in pairs
    )
    actual = actual._replace(result=result, parameters=(*known, *actual.parameters[len(known) :]))
    if os.uname().machine != "x86_64":
        return actual.accepts(declared) and not passed_otherwise(declared)
    try:
        for given, wanted in pairs:
            is_struct = is_aggregate(wanted) or wanted == "<2 x float>"
            if wanted != UNKNOWN and passed_otherwise(FunctionType("void", (given,))):
                # Equal registers are not enough: the members must be the same.
                same = FunctionType(_scalars(wanted), ()).accepts(FunctionType(_scalars(given), ()))
                if not (is_struct and same):
                    return False
        return in_registers(actual).accepts(in_registers(declared))
    except ValueError:
        return False


def obstacle_for_c(name: str, function: FunctionType, architecture: str = "") -> str:
    """Why C code of unknown type cannot be called as `function`, or "". It follows the name."""
    if type_ := passed_otherwise(function, architecture):
        return (
            f"is lowered to {function}, and C passes {type_} otherwise than MLIR does. Pass such "
            "values through pointers, as llvm.emit_c_interface does for results, or give a ctypes "
            "or cffi function that has its types"
        )
    odd = next(filter(is_odd_vector, (function.result, *function.parameters)), None)
    # The vector function ABI fixes the registers, by a letter in the name.
    if odd and not name.startswith("_ZGV"):
        return (
            f"is lowered to {function}, and how C passes {odd} depends on how it was compiled. "
            "Use vectors of 8 or 16 bytes, or pass them through pointers"
        )
    return ""
