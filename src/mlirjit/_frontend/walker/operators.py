"""Operators, attributes and subscripts, on every kind of value."""

from __future__ import annotations

import ast
import difflib
import functools
from typing import Any

import numpy as np

from mlirjit._frontend.ir.builder import Builder
from mlirjit._frontend.ir.refusal import Refusal
from mlirjit._frontend.library import creation, products, reductions, ufuncs
from mlirjit._frontend.ops import messages
from mlirjit._frontend.ops.elementwise import apply, operate, write_out
from mlirjit._frontend.ops.hints import hint_for_function
from mlirjit._frontend.ops.indexing import Subscript
from mlirjit._frontend.ops.iteration import item_of, present, truth
from mlirjit._frontend.ops.registry import ATTRIBUTES, METHODS, call
from mlirjit._frontend.values.arrays import Array
from mlirjit._frontend.values.merging import choose
from mlirjit._frontend.values.numbers import Scalar, number
from mlirjit._frontend.values.values import (
    Maybe,
    Method,
    Text,
    as_constant,
    as_integer,
    describe,
    is_static,
)
from mlirjit._frontend.values.wrapping import kept_narrow
from mlirjit._frontend.walker.captures import Captures
from mlirjit._modules.module import Module

NAMES: dict[type, str] = {
    ast.Add: "add",
    ast.Sub: "subtract",
    ast.Mult: "multiply",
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
_LONGEST_TUPLE = 1024
_NO_LISTS = "a list cannot be changed in a compiled function"


def _on_sequences(op: ast.operator, a: Any, b: Any) -> Any:
    if isinstance(op, ast.Add) and any(
        isinstance(a, kind) and isinstance(b, kind) for kind in (tuple, list)
    ):
        return a + b
    if isinstance(op, ast.Mult) and (isinstance(a, Scalar) or isinstance(b, Scalar)):
        items, count = (b, a) if isinstance(a, Scalar) else (a, b)
        if as_integer(count, "a number of copies").high <= _LONGEST_TUPLE:
            return items * as_constant(count, "a number of copies")
        raise Refusal(
            "a list or a tuple must have a short, fixed length",
            "use an array, as from np.zeros() or np.full()",
        )
    raise Refusal(
        f"this operator cannot take {describe(a)} and {describe(b)}", "convert them with np.array()"
    )


def binary(builder: Builder, op: ast.operator, a: Any, b: Any) -> Any:
    if isinstance(op, ast.MatMult):
        return products.matmul(builder, a, b)
    if isinstance(a, str | Text) and (
        isinstance(op, ast.Mod) or (isinstance(op, ast.Add) and isinstance(b, str | Text))
    ):
        return messages.text("percent" if isinstance(op, ast.Mod) else "join", a, b)
    if any(isinstance(x, tuple | list | str) for x in (a, b)) and not any(
        isinstance(x, Array) for x in (a, b)
    ):
        return _on_sequences(op, a, b)
    if (
        isinstance(op, ast.Pow)
        and isinstance(a, Array)
        and a.ndim
        and isinstance(b, Scalar)
        and b.type is int
        and b.constant == 2
    ):
        return apply(builder, "square", a)
    return operate(builder, NAMES[type(op)], a, b)


def in_place(builder: Builder, op: ast.operator, a: Any, b: Any) -> Any:
    if isinstance(a, list):
        raise Refusal(_NO_LISTS, hint_for_function("append"))
    result = binary(builder, op, a, b)
    return write_out(builder, a, result) if isinstance(a, Array) else updated(op, a, result)


def updated(op: ast.operator, old: Any, new: Any) -> Any:
    """`new`, which the operator has made from `old`, to take its place."""
    return kept_narrow(NAMES.get(type(op), ""), old, new)


def unary(builder: Builder, op: ast.unaryop, a: Any) -> Any:
    return operate(builder, NAMES[type(op)], a)


def _is(builder: Builder, a: Any, b: Any) -> Scalar:
    if a is None or b is None:
        other = b if a is None else a
        return ~other.is_there if isinstance(other, Maybe) else number(builder, other is None)
    if all(isinstance(x, Scalar) and x.type is bool for x in (a, b)):
        return operate(builder, "equal", a, b)  # type: ignore[no-any-return]
    if not (is_static(a) or is_static(b)):
        raise Refusal("`is` can compare only with None", "use == for numbers")
    return number(builder, a is b)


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
        maybe, other = (a, b) if isinstance(a, Maybe) else (b, a)
        return choose(
            maybe.is_there,
            lambda: _equal(builder, maybe.value, other),
            lambda: _is(builder, other, None),
        )
    if not all(is_static(x) or isinstance(x, Scalar | tuple | list) for x in (a, b)):
        raise Refusal(f"{describe(a)} cannot be compared with {describe(b)}")
    return number(builder, is_static(a) and is_static(b) and bool(a == b))


def _contains(builder: Builder, items: Any, wanted: Any) -> Scalar:
    if isinstance(items, tuple | list):
        return functools.reduce(
            Scalar.__or__,
            (truth(builder, _equal(builder, wanted, x)) for x in items),
            number(builder, False),
        )
    if isinstance(items, Array):
        return truth(builder, reductions.is_any(builder, apply(builder, "equal", items, wanted)))
    if isinstance(items, str) and isinstance(wanted, str):
        return number(builder, wanted in items)
    raise Refusal(
        f"`in` cannot look through {describe(items)}", "compare with its ends, as in `0 <= i < n`"
    )


def compare(builder: Builder, op: ast.cmpop, a: Any, b: Any) -> Any:
    if isinstance(op, ast.Is | ast.IsNot):
        holds = _is(builder, a, b)
    elif isinstance(op, ast.In | ast.NotIn):
        holds = _contains(builder, present(b), a)
    elif (
        isinstance(op, ast.Eq | ast.NotEq)
        and not any(isinstance(x, Array) for x in (a, b))
        and not all(isinstance(x, Scalar) for x in (a, b))
    ):
        holds = truth(builder, _equal(builder, a, b))
    elif all(isinstance(x, tuple | list) for x in (a, b)):
        raise Refusal("tuples cannot be ordered", "compare their items")
    else:
        return operate(builder, NAMES[type(op)], present(a), present(b))
    return ~holds if isinstance(op, ast.IsNot | ast.NotIn | ast.NotEq) else holds


def _of_ufunc(ufunc: str, name: str) -> Any:
    if name == "outer":
        return Method(ufuncs.outer, ufunc)
    if name in ("reduce", "accumulate") and ufunc in reductions.REDUCIBLE:
        along_first = (reductions.reduction if name == "reduce" else reductions.accumulation)(
            ufunc, 0
        )
        return Method(
            lambda builder, _, *arguments, **keywords: call(
                builder, along_first, name, arguments, keywords
            ),
            None,
        )
    raise Refusal(f"np.{ufunc}.{name} cannot be compiled", "write a for loop")


def attribute(builder: Builder, captures: Captures, owner: Any, name: str) -> Any:
    if isinstance(owner, Scalar | Array):
        if name in ATTRIBUTES:
            return ATTRIBUTES[name](builder, owner)
        if name in METHODS:
            return Method(METHODS[name], owner)
        near = (
            []
            if hasattr(np.ndarray, name)
            else difflib.get_close_matches(name, [*ATTRIBUTES, *METHODS], 1)
        )
        raise Refusal(
            f".{name} of {describe(owner)} cannot be compiled",
            f"did you mean {near[0]}?" if near else hint_for_function(name),
        )
    if isinstance(owner, tuple) and name in getattr(owner, "_fields", ()):
        return getattr(owner, name)
    if isinstance(owner, str) and name == "format":
        return Method(lambda builder, *parts: messages.text("format", *parts), owner)
    if ufunc := ufuncs.name_of_ufunc(owner):
        return _of_ufunc(ufunc, name)
    if not is_static(owner):
        message = (
            _NO_LISTS
            if isinstance(owner, list)
            else f".{name} of {describe(owner)} cannot be compiled"
        )
        raise Refusal(message, hint_for_function(name))
    try:
        return captures.attribute(builder, owner, name)
    except AttributeError as error:
        near = difflib.get_close_matches(name, dir(owner), 1)
        raise Refusal(
            str(error).partition("\n")[0], f"did you mean {near[0]}?" if near else ""
        ) from None


def item(builder: Builder, captures: Captures, owner: Any, key: Any) -> Any:
    if isinstance(owner, Array):
        return Subscript(owner, key).get()
    if isinstance(owner, tuple | list):
        return item_of(builder, owner, key)
    if isinstance(owner, Module) and isinstance(key, str):
        if key not in owner:
            raise Refusal(f"the module has no public function {key!r}")
        return owner[key]
    if owner is np.mgrid or owner is np.ogrid:
        return creation.grid(builder, key, is_dense=owner is np.mgrid)
    if isinstance(owner, dict) and isinstance(key, str | Scalar):
        key = key if isinstance(key, str) else as_constant(key, "a dict's key")
        if key not in owner:
            raise Refusal(f"the dict has no key {key!r}")
        return captures.item(builder, owner, key)
    raise Refusal(f"{describe(owner)} cannot be indexed")


def set_item(owner: Any, key: Any, value: Any) -> None:
    if not isinstance(owner, Array):
        message = _NO_LISTS if isinstance(owner, list) else f"cannot store into {describe(owner)}"
        raise Refusal(message, "use an array, as from np.zeros() or np.array()")
    Subscript(owner, key).set(value)


def set_attribute(builder: Builder, owner: Any, name: str, value: Any) -> None:
    if not (isinstance(owner, Array) and owner.dtype.kind == "c" and name in ("real", "imag")):
        hint = (
            "write x = x.reshape(...)"
            if name == "shape"
            else "return the value, or keep it in an array"
        )
        raise Refusal(f"assigning to .{name} cannot be compiled", hint)
    set_item(ATTRIBUTES[name](builder, owner), ..., value)
