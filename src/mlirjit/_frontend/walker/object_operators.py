"""Operators on values that give them a meaning of their own.

These are named tuples, members of enums, buffers, and static objects such as a dict of settings.
Each function here deals with those, and leaves every other value to `operators`.
"""

from __future__ import annotations

import ast
import builtins
import enum
import functools
import operator
from collections.abc import Callable, Sequence
from types import BuiltinFunctionType
from typing import Any

import numpy as np

from mlirjit._frontend.ir.arithmetic import MIRRORED
from mlirjit._frontend.ir.builder import Builder
from mlirjit._frontend.ir.refusal import Refusal
from mlirjit._frontend.ir.ufunc_table import SPECIAL_METHODS
from mlirjit._frontend.ops.elementwise import converted
from mlirjit._frontend.ops.iteration import truth as truth_of_value
from mlirjit._frontend.values.arrays import Array, View
from mlirjit._frontend.values.buffers import as_buffer, as_item, buffer_type, without_mark
from mlirjit._frontend.values.enums import as_member, as_text, enum_of, member_or_same
from mlirjit._frontend.values.model import describe, is_static, model_of
from mlirjit._frontend.values.numbers import Scalar, number
from mlirjit._frontend.values.trees import leaves_of
from mlirjit._frontend.values.values import Maybe
from mlirjit._frontend.walker import operators
from mlirjit._frontend.walker.calls import Host
from mlirjit._native.guards import ABSENT
from mlirjit._values.categories import is_container
from mlirjit._values.meanings import OPERATORS, overrides

_NAMES = {op: SPECIAL_METHODS[name] for op, name in operators.NAMES.items()}
# What these are equal to never changes, and is never a number.
_PLAIN = (str, bytes, np.dtype, type(None), BuiltinFunctionType)
_BUILTIN_METHODS = {abs: "abs", round: "round", pow: "pow", divmod: "divmod"}


def _is_named_tuple(value: Any) -> bool:
    return isinstance(value, tuple) and hasattr(value, "_fields")


def _own_method(calls: Host, value: Any, name: str) -> Any:
    """A named tuple's method for an operator, if it is not that of any tuple."""
    if not _is_named_tuple(value):
        return None
    method = calls.captures.paths.attribute(type(value), f"__{name}__")
    return None if method is ABSENT or method is getattr(tuple, f"__{name}__", None) else method


def _call_own(calls: Host, builder: Builder, name: str, mirrored: str, a: Any, b: Any) -> Any:
    """The result of the operands' own method, in Python's order; ABSENT if they have none."""
    choices = [(name, a, b)]
    if type(a) is not type(b) and isinstance(b, type(a)):
        choices.insert(0, (mirrored, b, a))
    # Every tuple can compare itself with another, so Python never asks the second.
    elif type(a) is not type(b) and not (name in MIRRORED and isinstance(a, tuple)):
        choices.append((mirrored, b, a))
    for own, receiver, other in choices:
        if method := _own_method(calls, receiver, own):
            if receiver is b and isinstance(a, Array | Scalar) and not _is_python_number(a):
                raise Refusal(
                    f"NumPy takes {describe(b)} for an array here, and ignores its __{own}__",
                    "convert the number with float(), or the tuple with np.array()",
                )
            result = calls.call(builder, method, [receiver, other], {}, f"__{own}__")
            if result is not NotImplemented:
                return result
    return ABSENT


def _is_python_number(value: Any) -> bool:
    return isinstance(value, Scalar) and value.is_python


def _of_members(calls: Host, builder: Builder, function: Callable[..., Any], *operands: Any) -> Any:
    """What an operator gives for members of enums, as in `~flag`; ABSENT for other operands."""
    members = list(map(member_or_same, operands))
    if not any(isinstance(x, enum.Enum) for x in members):
        return ABSENT
    known = [x.constant if _is_python_number(x) else x for x in members]
    if not all(isinstance(x, enum.Enum | int | float) for x in known):
        return ABSENT
    try:
        return calls.captures.lifted(builder, function(*known))
    except ArithmeticError:
        return ABSENT
    except (TypeError, ValueError) as error:
        raise Refusal(str(error)) from None


def _of_unknown_members(builder: Builder, op: ast.operator, a: Scalar, b: Scalar) -> Any:
    """Flags combine into flags. Any other result is a plain number."""
    result = operators.binary(builder, op, as_member(a, None), as_member(b, None))
    kind = enum_of(a) or enum_of(b)
    is_flag = issubclass(kind, enum.Flag) and isinstance(op, ast.BitAnd | ast.BitOr | ast.BitXor)
    return as_member(result, kind) if is_flag else result


def _check_buffers(name: str, a: Any, b: Any) -> None:
    """Refuses what Python does to a buffer as a whole: joining, repeating and comparing it."""
    for own, other in ((a, b), (b, a)):
        if (type_ := buffer_type(own)) is None:
            continue
        is_numpy = isinstance(other, Array | Scalar) and not (
            _is_python_number(other) or buffer_type(other)
        )
        if name in ("eq", "ne"):
            is_whole = not is_numpy and other is not None
        elif name == "mul":
            is_whole = type_ != "memoryview" and _is_python_number(other) and other.type is int
        else:
            is_sequence = type_ != "memoryview" and buffer_type(other) is not None
            is_whole = is_sequence and (name == "add" or name in MIRRORED)
        if is_whole:
            raise Refusal(
                "this operator takes bytes, a bytearray, an array.array or a memoryview as a "
                "whole, which cannot be compiled",
                "loop over its items, or convert it with np.asarray() to work on each element",
            )


def binary(calls: Host, builder: Builder, op: ast.operator, a: Any, b: Any) -> Any:
    result = _special_binary(calls, builder, op, a, b)
    return operators.binary(builder, op, a, b) if result is ABSENT else result


def in_place(calls: Host, builder: Builder, op: ast.operator, a: Any, b: Any) -> Any:
    if method := _own_method(calls, a, f"i{_NAMES[type(op)]}"):
        return calls.call(builder, method, [a, b], {}, method.__name__)
    is_array = isinstance(a, Array) and not buffer_type(a)
    result = ABSENT if is_array else _special_binary(calls, builder, op, a, b)
    return operators.in_place(builder, op, a, b) if result is ABSENT else result


def _special_binary(calls: Host, builder: Builder, op: ast.operator, a: Any, b: Any) -> Any:
    name = _NAMES[type(op)]
    _check_buffers(name, a, b)
    if (
        result := _of_members(calls, builder, getattr(operator, f"__{name}__"), a, b)
    ) is not ABSENT:
        return result
    if all(map(_is_python_number, (a, b))) and any(map(enum_of, (a, b))):
        return _of_unknown_members(builder, op, a, b)
    if isinstance(a, str) and name == "mod":
        return operators.binary(builder, op, a, as_text(b))
    if (result := _call_own(calls, builder, name, f"r{name}", a, b)) is not ABSENT:
        return result
    if not any(isinstance(x, Array) for x in (a, b)) and any(map(_has_operators, (a, b))):
        # Without this, Python's own + and * on tuples could reach the class's methods.
        plain = [tuple(x) if _is_named_tuple(x) else x for x in (a, b)]
        return operators.binary(builder, op, *plain)
    return ABSENT


def unary(calls: Host, builder: Builder, op: ast.unaryop, a: Any) -> Any:
    name = _NAMES[type(op)]
    if method := _own_method(calls, a, name):
        return calls.call(builder, method, [a], {}, f"__{name}__")
    if (result := _of_members(calls, builder, getattr(operator, name), a)) is not ABSENT:
        return result
    if (kind := enum_of(a)) is None:
        return operators.unary(builder, op, a)
    if name == "invert" and issubclass(kind, enum.Flag):
        return _of_unknown_members(builder, ast.BitXor(), a, number(builder, int(~kind(0))))
    return operators.unary(builder, op, as_member(a, None))


def _pass_in_globals(calls: Host, builder: Builder, operands: Sequence[Any]) -> None:
    """A global object may be the very one that it is compared with, so it cannot be a constant."""
    leaves = leaves_of([x.value if isinstance(x, Maybe) else x for x in leaves_of(operands)])
    kinds = {model_of(x).python_type() for x in leaves if not is_static(x)}
    kinds &= calls.captures.passed_classes
    for value in leaves:
        if type(value) in kinds and is_static(value) and is_container(value):
            model_of(value).as_dynamic(builder)


def compare(calls: Host, builder: Builder, op: ast.cmpop, a: Any, b: Any) -> Any:
    _pass_in_globals(calls, builder, (a, b))
    members = [member_or_same(x) for x in (a, b)]
    if isinstance(op, ast.Is | ast.IsNot):
        if enum_of(a) is not None and enum_of(a) is enum_of(b):
            return operators.compare(
                builder, ast.Eq() if isinstance(op, ast.Is) else ast.NotEq(), a, b
            )
        return operators.compare(
            builder, op, *(members if all(map(is_static, members)) else (a, b))
        )
    if isinstance(op, ast.In | ast.NotIn):
        if isinstance(members[1], enum.Flag):
            result = _of_members(calls, builder, operator.contains, b, a)
            if result is not ABSENT:
                return ~result if isinstance(op, ast.NotIn) else result
        if enum_of(a) is not None and enum_of(a) is enum_of(b) and issubclass(a.enum, enum.Flag):
            common = _of_unknown_members(builder, ast.BitAnd(), a, b)
            return operators.compare(
                builder, ast.Eq() if isinstance(op, ast.In) else ast.NotEq(), common, a
            )
        for item in b if isinstance(b, tuple | list) else ():
            _check_equality(calls, a, item)
        return operators.compare(builder, op, a, b)
    name = _NAMES[type(op)]
    _check_buffers(name, a, b)
    if (result := _call_own(calls, builder, name, MIRRORED[name], a, b)) is not ABSENT:
        return result
    if name in ("eq", "ne"):
        for pair in zip(a, b, strict=False) if _are_sequences(a, b) else [(a, b)]:
            _check_equality(calls, *pair)
    elif (result := _of_members(calls, builder, getattr(operator, name), a, b)) is not ABSENT:
        return result
    elif _are_sequences(a, b):
        _check_items_order(calls, name, [*a, *b])
    return operators.compare(builder, op, a, b)


def _check_items_order(calls: Host, name: str, items: Any) -> None:
    for item in (x for x in items if isinstance(x, tuple | list)):
        if any(_own_method(calls, item, method) for method in (name, MIRRORED[name], "eq")):
            raise Refusal(
                "a tuple with its own order or equality is compared as part of another",
                "compare it on its own, or compare its fields",
            )
        _check_items_order(calls, name, item)


def _are_sequences(a: Any, b: Any) -> bool:
    return isinstance(a, tuple | list) and isinstance(b, tuple | list)


def _has_own_equality(value: Any) -> bool:
    is_plain = isinstance(value, _PLAIN) or "__eq__" not in overrides(type(value), object)
    return is_static(value) and not is_plain


def _check_equality(calls: Host, a: Any, b: Any) -> None:
    """Guards an equality that is decided while compiling, or refuses one that cannot be."""
    a, b = (x.value if isinstance(x, Maybe) else x for x in (a, b))
    if any(_own_method(calls, x, "eq") for x in (a, b)):
        raise Refusal("a tuple with its own __eq__ is compared here", "compare it on its own by ==")
    if _are_sequences(a, b):
        for pair in zip(a, b, strict=False):
            _check_equality(calls, *pair)
    elif _has_own_equality(a) or _has_own_equality(b):
        if not (is_static(a) and is_static(b)):
            raise Refusal(
                f"{describe(a)} cannot be compared with {describe(b)}",
                "compare its fields, or convert it to a number outside",
            )
        paths = calls.captures.paths
        if paths.is_transient(b):
            paths.pin(a)
            paths.result(lambda now: bool(a == now), b)
        else:
            paths.result(lambda now: bool(now == b), a)


def truth(calls: Host, builder: Builder, value: Any) -> Scalar:
    if isinstance(value, View) and buffer_type(value) and value.ndim:
        return value.shape[0] > 0
    own = value.value if isinstance(value, Maybe) else value
    may_change = hasattr(type(own), "__bool__") or hasattr(type(own), "__len__")
    if may_change and is_static(own) and not isinstance(own, (*_PLAIN, enum.Enum)):
        is_true = calls.captures.paths.result(bool, own)
        if own is value:
            return number(builder, is_true)
    return truth_of_value(builder, value)


def item(calls: Host, builder: Builder, owner: Any, key: Any) -> Any:
    if isinstance(owner, dict) and isinstance(member := member_or_same(key), enum.Enum):
        if member not in owner:
            raise Refusal(f"the dict has no key {member!r}")
        return calls.captures.item(builder, owner, member)
    result = operators.item(builder, calls.captures, owner, key)
    if buffer_type(owner) == "sequence" and isinstance(key, slice):
        return as_buffer(converted(without_mark(result), result.dtype).stored(), "sequence")
    return as_item(owner, result)


def attribute(calls: Host, builder: Builder, owner: Any, name: str) -> Any:
    member = member_or_same(owner)
    if isinstance(member, enum.Enum) and not hasattr(int, name):
        owner = member
    elif enum_of(owner) is not None and name == "value":
        return as_member(owner, None)
    return operators.attribute(builder, calls.captures, without_mark(owner), name)


def _has_operators(value: Any) -> bool:
    return _is_named_tuple(value) and bool(overrides(type(value), tuple) & OPERATORS)


def call_builtin(calls: Host, builder: Builder, function: Any, arguments: Sequence[Any]) -> Any:
    """For a builtin that applies an operator to its arguments. ABSENT leaves it to the library."""
    if not arguments or getattr(builtins, getattr(function, "__name__", ""), None) is not function:
        return ABSENT
    first = arguments[0]
    if function is bool and len(arguments) == 1:
        return truth(calls, builder, first)
    if function in (int, float, abs, round) and enum_of(first) is not None:
        plain = [as_member(first, None), *arguments[1:]]
        return calls.call(builder, function, plain, {}, function.__name__)
    if function in (any, all) and isinstance(first, tuple | list):
        for value in filter(is_static, leaves_of(first)):
            truth(calls, builder, value)
    if name := _BUILTIN_METHODS.get(function):
        if method := _own_method(calls, first, name):
            return calls.call(builder, method, arguments, {}, f"__{name}__")
    elif function is sum and type(first) in (tuple, list) and any(map(_has_operators, first)):
        start = arguments[1] if arguments[1:] else number(builder, 0)
        return functools.reduce(functools.partial(binary, calls, builder, ast.Add()), first, start)
    return ABSENT
