"""Operators, attributes and subscripts, on every kind of value."""

from __future__ import annotations

import ast
import functools
import itertools
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable
from typing import Any

import numpy as np

from mlirjit._frontend.ir.builder import Builder
from mlirjit._frontend.ir.refusal import Refusal
from mlirjit._frontend.library import creation, products, reductions, shapes, ufunc_methods, ufuncs
from mlirjit._frontend.library.containers import dicts, iterables, objects
from mlirjit._frontend.library.containers.base import NAN_SOUGHT, has_nan
from mlirjit._frontend.library.containers.objects import Instance
from mlirjit._frontend.library.containers.sums import NumberOrArray
from mlirjit._frontend.library.iterators import Flat
from mlirjit._frontend.ops import registry, strings
from mlirjit._frontend.ops.elementwise import (
    apply,
    as_array,
    copy_of,
    is_python_sequence,
    operate,
    write_out,
)
from mlirjit._frontend.ops.indexing import Subscript
from mlirjit._frontend.ops.iteration import present, truth, use_up
from mlirjit._frontend.ops.registry import ATTRIBUTES, METHODS
from mlirjit._frontend.ops.strings import is_string
from mlirjit._frontend.values.arrays import Array
from mlirjit._frontend.values.buffers import buffer_type
from mlirjit._frontend.values.choices import OneOf, in_each_case
from mlirjit._frontend.values.hints import CALL_OUTSIDE, hint_for_typo
from mlirjit._frontend.values.linalg import require_equal
from mlirjit._frontend.values.merging import choose
from mlirjit._frontend.values.model import describe, is_static, model_of, own_operator
from mlirjit._frontend.values.numbers import Scalar, number, require
from mlirjit._frontend.values.values import FixedIterator, Maybe, Method
from mlirjit._frontend.values.wrapping import kept_narrow
from mlirjit._frontend.walker.captures import Captures
from mlirjit._modules.module import Module
from mlirjit._native.guards import ABSENT
from mlirjit._values.numba_types import is_type

# The name of NumPy's ufunc for each operator.
NAMES: dict[type, str] = {
    ast.Add: "add",
    ast.Sub: "subtract",
    ast.Mult: "multiply",
    ast.MatMult: "matmul",
    ast.Div: "divide",
    ast.FloorDiv: "floor_divide",
    ast.Mod: "remainder",
    ast.Pow: "power",
    ast.LShift: "left_shift",
    ast.RShift: "right_shift",
    ast.BitAnd: "bitwise_and",
    ast.BitOr: "bitwise_or",
    ast.BitXor: "bitwise_xor",
    ast.USub: "negative",
    ast.UAdd: "positive",
    ast.Invert: "invert",
    ast.Eq: "equal",
    ast.NotEq: "not_equal",
    ast.Lt: "less",
    ast.LtE: "less_equal",
    ast.Gt: "greater",
    ast.GtE: "greater_equal",
}

# A static one of these is passed in once a method of it is called.
_LOOKED_UP_LATE = (dict, set, frozenset, deque, defaultdict, OrderedDict, Counter)


def binary(builder: Builder, op: ast.operator, a: Any, b: Any) -> Any:
    if isinstance(op, ast.MatMult):
        own = (
            own_operator(builder, "matmul", a, b)
            if any(isinstance(x, Instance) for x in (a, b))
            else NotImplemented
        )
        return products.matmul(builder, a, b) if own is NotImplemented else own
    if is_string(a) and (isinstance(op, ast.Mod) or (isinstance(op, ast.Add) and is_string(b))):
        return strings.text(builder, "percent" if isinstance(op, ast.Mod) else "join", a, b)
    if isinstance(op, ast.Mult) and {type(a), type(b)} == {str, Scalar}:
        text, count = (a, b) if isinstance(a, str) else (b, a)
        if count.constant is None:
            return operate(builder, "multiply", strings.as_str(builder, text), count)
        return "".join(binary(builder, op, (text,), count))
    if (
        isinstance(op, ast.Pow)
        and isinstance(a, Array)
        and a.ndim
        and isinstance(b, Scalar)
        and b.type is int
        and b.constant == 2
        and not (builder.numba and a.dtype.kind in "biu")
    ):
        return apply(builder, "square", a)
    return operate(builder, NAMES[type(op)], a, b)


def in_place(builder: Builder, op: ast.operator, a: Any, b: Any) -> Any:
    if (own := model_of(a).update(builder, NAMES[type(op)], b)) is not NotImplemented:
        return own
    result = binary(builder, op, a, b)
    return write_out(builder, a, result) if isinstance(a, Array) else updated(op, a, result)


def updated(op: ast.operator, old: Any, new: Any) -> Any:
    """`new`, which the operator has made from `old`, to take its place."""
    return kept_narrow(NAMES[type(op)], old, new)


def unary(builder: Builder, op: ast.unaryop, a: Any) -> Any:
    return operate(builder, NAMES[type(op)], a)


def _is(builder: Builder, a: Any, b: Any) -> Scalar:
    if a is None or b is None:
        other = b if a is None else a
        return ~other.is_there if isinstance(other, Maybe) else number(builder, other is None)
    if all(isinstance(x, Scalar) and x.type is bool for x in (a, b)):
        return operate(builder, "equal", a, b)  # type: ignore[no-any-return]
    if isinstance(a, Maybe) or isinstance(b, Maybe):
        return _either_way(builder, _is, a, b)  # type: ignore[no-any-return]
    if isinstance(a, OneOf) or isinstance(b, OneOf):
        return in_each_case(a, lambda x: in_each_case(b, lambda y: number(builder, x is y)))  # type: ignore[no-any-return]
    if is_static(a) or is_static(b):
        return number(builder, a is b)
    x, y = (model_of(value).identity(builder) for value in (a, b))
    if x is None and y is None:
        raise Refusal("`is` cannot compare numbers, arrays or tuples", "use ==")
    return number(builder, False) if x is None or y is None else x.equals(y)


def _either_way(builder: Builder, compare: Callable[..., Any], a: Any, b: Any) -> Any:
    """One of them may be None."""
    maybe, other = (a, b) if isinstance(a, Maybe) else (b, a)
    return choose(
        maybe.is_there,
        lambda: compare(builder, maybe.value, other),
        lambda: _is(builder, other, None),
    )


def _equal(builder: Builder, a: Any, b: Any) -> Any:
    if isinstance(a, tuple | list) and isinstance(b, tuple | list):
        if len(a) != len(b) or isinstance(a, list) != isinstance(b, list):
            return number(builder, False)
        pairs = (truth(builder, _equal(builder, *pair)) for pair in zip(a, b, strict=True))
        return functools.reduce(Scalar.__and__, pairs, number(builder, True))
    if (
        isinstance(a, Array)
        or isinstance(b, Array)
        or (isinstance(a, Scalar) and isinstance(b, Scalar))
    ):
        return operate(builder, "equal", present(a), present(b))
    if isinstance(a, Maybe) or isinstance(b, Maybe):
        return _either_way(builder, _equal, a, b)
    if (own := own_operator(builder, "equal", a, b)) is not NotImplemented:
        return own
    if a is None or b is None:
        return number(builder, a is b)
    if not all(is_static(x) or isinstance(x, Scalar | tuple | list) for x in (a, b)):
        raise Refusal(f"{describe(a)} cannot be compared with {describe(b)}")
    return number(builder, is_static(a) and is_static(b) and bool(a == b))


def _contains(builder: Builder, items: Any, wanted: Any) -> Scalar:
    if (isinstance(items, bytes) or buffer_type(items)) and not isinstance(wanted, Scalar):
        raise Refusal(
            f"`in` can look for a number among bytes and their kin, but not for {describe(wanted)}",
            "loop over the items",
        )
    if isinstance(items, FixedIterator | Flat):
        use_up(builder, items)
    if isinstance(items, tuple | list):
        if (is_nan := has_nan(builder, wanted)).constant is not False:
            require(~(is_nan & has_nan(builder, items)), ValueError, NAN_SOUGHT)
        return functools.reduce(
            Scalar.__or__,
            (truth(builder, _equal(builder, wanted, x)) for x in items),
            number(builder, False),
        )
    if isinstance(items, str) and isinstance(wanted, str):
        return number(builder, wanted in items)
    if (holds := model_of(items).contains(builder, wanted)) is not NotImplemented:
        return holds  # type: ignore[no-any-return]
    items = items if isinstance(items, Array) else model_of(items).as_array(builder) or items
    if isinstance(items, Array):
        return truth(builder, reductions.is_any(builder, apply(builder, "equal", items, wanted)))
    return builder.host.call(builder, iterables.is_among, [wanted, items], {}, "in")  # type: ignore[no-any-return]


def _in_order(builder: Builder, op: ast.cmpop, a: Any, b: Any) -> Any:
    """Tuples compare as their first items that differ, or else as their lengths."""
    if isinstance(a, list) != isinstance(b, list):
        raise Refusal("a list and a tuple cannot be ordered")
    if not a or not b:
        return compare(builder, op, number(builder, len(a)), number(builder, len(b)))
    return choose(
        truth(builder, _equal(builder, a[0], b[0])),
        lambda: _in_order(builder, op, a[1:], b[1:]),
        lambda: truth(builder, compare(builder, op, a[0], b[0])),
    )


def _is_numpy_scalar_and_sequence(a: Any, b: Any) -> bool:
    """NumPy compares the scalar with each item. Numba compares them as Python would."""
    is_numpy = isinstance(a, Scalar) and not (a.is_python or a.builder.numba)
    return is_numpy and is_python_sequence(b)


def compare(builder: Builder, op: ast.cmpop, a: Any, b: Any) -> Any:
    if isinstance(op, ast.Is | ast.IsNot):
        holds = _is(builder, a, b)
    elif isinstance(op, ast.In | ast.NotIn):
        holds = _contains(builder, present(b), a)
    elif _is_numpy_scalar_and_sequence(a, b) or _is_numpy_scalar_and_sequence(b, a):
        return apply(builder, NAMES[type(op)], a, b)
    elif (
        not (isinstance(a, Maybe) or isinstance(b, Maybe))
        and (own := own_operator(builder, NAMES[type(op)], a, b)) is not NotImplemented
    ):
        return own
    elif (
        isinstance(op, ast.Eq | ast.NotEq)
        and not any(isinstance(x, Array) for x in (a, b))
        and not all(isinstance(x, Scalar) for x in (a, b))
    ):
        holds = truth(builder, _equal(builder, a, b))
    elif all(isinstance(x, tuple | list) for x in (a, b)):
        return _in_order(builder, op, a, b)
    elif isinstance(a, str) and isinstance(b, str):
        return operate(builder, NAMES[type(op)], strings.as_str(builder, a), b)
    else:
        return operate(builder, NAMES[type(op)], present(a), present(b))
    return ~holds if isinstance(op, ast.IsNot | ast.NotIn | ast.NotEq) else holds


def attribute(builder: Builder, captures: Captures, owner: Any, name: str) -> Any:
    owner = owner.as_array(builder) if isinstance(owner, NumberOrArray) else owner
    if isinstance(owner, Scalar | Array):
        if name in ATTRIBUTES:
            return ATTRIBUTES[name](builder, owner)
        if name in METHODS:
            return Method(METHODS[name], owner)
        hint = "" if hasattr(np.ndarray, name) else hint_for_typo(name, [*ATTRIBUTES, *METHODS])
        raise Refusal(f".{name} of {describe(owner)} cannot be compiled", hint or CALL_OUTSIDE)
    if isinstance(owner, str) and hasattr(str, name):
        return strings.string_method(owner, name)
    if owner is dict and name == "fromkeys":
        return dicts.from_keys
    if owner is itertools.chain and name == "from_iterable":
        return iterables.from_iterable
    if owner is str and name in strings.STRING_METHODS:
        return registry.intrinsic(strings.STRING_METHODS[name])
    is_member = isinstance(owner, tuple) and name not in getattr(owner, "_fields", [name])
    if is_member and (member := objects.member_of_named_tuple(builder, owner, name)) is not ABSENT:
        return member
    if type(owner) in _LOOKED_UP_LATE and hasattr(owner, name):
        model_of(owner).as_dynamic(builder)
    if name in ufunc_methods.METHODS and ufuncs.name_of_ufunc(owner):
        return Method(ufunc_methods.METHODS[name], owner)
    if not is_static(owner):
        return model_of(owner).get_attribute(builder, name)
    try:
        return captures.attribute(builder, owner, name)
    except AttributeError as error:
        raise Refusal(str(error).partition("\n")[0], hint_for_typo(name, dir(owner))) from None


def item(builder: Builder, captures: Captures, owner: Any, key: Any) -> Any:
    owner = owner.as_array(builder) if isinstance(owner, NumberOrArray) else owner
    if isinstance(owner, Array):
        found = (place := Subscript(owner, key)).get()
        # An index that is an array gives a copy, even if it has no axes.
        items = key if isinstance(key, tuple) else [key]
        is_copy = place.is_view and any(isinstance(x, Array) for x in items)
        return copy_of(found) if is_copy else found
    if isinstance(owner, Module) and isinstance(key, str):
        if key not in owner:
            raise Refusal(f"the module has no public function {key!r}")
        return owner[key]
    if is_type(owner) and isinstance(key, slice | tuple):
        axes = key if isinstance(key, tuple) else (key,)
        return owner[tuple(slice(None, None, None if x.step is None else 1) for x in axes)]
    if owner is np.mgrid or owner is np.ogrid:
        return creation.grid(builder, key, is_dense=owner is np.mgrid)
    if owner is np.r_ or owner is np.c_:
        return shapes.joined_by_index(builder, key, is_columns=owner is np.c_)
    known = key.constant if isinstance(key, Scalar) else key
    if isinstance(owner, dict) and isinstance(known, str | int) and known in owner:
        return captures.item(builder, owner, known)
    return model_of(owner).get_item(builder, key)


def set_item(builder: Builder, owner: Any, key: Any, value: Any) -> None:
    owner = owner.as_array(builder) if isinstance(owner, NumberOrArray) else owner
    if isinstance(owner, Array) and isinstance(value, NumberOrArray):
        ways = (
            functools.partial(set_item, builder, owner, key, x)
            for x in (value.array.value, value.number)
        )
        return choose(value.array.is_there, *ways)  # type: ignore[no-any-return]
    if buffer_type(owner) and isinstance(key, slice):
        message = "compiled code cannot change a buffer's length: {0} items would replace {1}"
        if not (value := as_array(builder, present(value))).ndim:
            raise Refusal("a slice of a buffer takes another buffer, and not a number")
        require_equal(value.shape[0], Subscript(owner, key).get().shape[0], ValueError, message)
    if isinstance(owner, Array):
        return Subscript(owner, key).set(present(value))
    model_of(owner).set_item(builder, key, value)


def set_attribute(builder: Builder, owner: Any, name: str, value: Any) -> None:
    if isinstance(owner, Array) and name == "flat":
        return ATTRIBUTES[name](builder, owner).set_item(builder, slice(None), value)  # type: ignore[no-any-return]
    if isinstance(owner, Array) and owner.dtype.kind == "c" and name in ("real", "imag"):
        return set_item(builder, ATTRIBUTES[name](builder, owner), ..., value)
    model_of(owner).set_attribute(builder, name, value)
