"""Questions about classes and dtypes. Nearly all are answered while compiling."""

from __future__ import annotations

from typing import Any

import numpy as np

from mlirjit._frontend.ir.builder import Builder
from mlirjit._frontend.ir.refusal import Refusal
from mlirjit._frontend.ir.ufunc_table import PYTHON_TYPES
from mlirjit._frontend.ops.registry import implements
from mlirjit._frontend.values.arrays import Array
from mlirjit._frontend.values.buffers import buffer_type
from mlirjit._frontend.values.choices import OneOf, in_each_case
from mlirjit._frontend.values.coercions import as_dtype, promoted_as
from mlirjit._frontend.values.enums import enum_of
from mlirjit._frontend.values.merging import choose, for_each_type
from mlirjit._frontend.values.model import Dynamic, describe, is_static, model_of
from mlirjit._frontend.values.numbers import Scalar, number
from mlirjit._frontend.values.trees import leaves_of
from mlirjit._frontend.values.values import Maybe, Method

_BUFFERS: dict[str, list[type]] = {"bytes": [bytes], "memoryview": [memoryview]}


def _classes_of(value: Any) -> list[type]:
    """Those that it may have in Python."""
    if isinstance(value, Scalar):
        if value.is_float_or_int:
            return [*_classes_of(value.with_plain(None)), int]
        if value.narrow is not None or value.plain:
            own = value.dtype if value.narrow is None else value.narrow
            return [own.type, PYTHON_TYPES.get(value.dtype.kind, int)]
        return [
            enum_of(value) or (value.type if isinstance(value.type, type) else value.dtype.type)
        ]
    if isinstance(value, Array) and (kind := buffer_type(value)):
        import array

        return _BUFFERS.get(kind, [bytearray, array.array])
    if isinstance(value, Array):
        return [np.ndarray]
    if (known := model_of(value).python_type()) is None:
        raise Refusal(f"the class of {describe(value)} is not known to compiled code")
    return [known]


def _answer(value: Any, question: Any) -> Any:
    first, *others = map(question, _classes_of(value))
    if any(other != first for other in others):
        raise Refusal(
            "this value's class depends on the path that is taken, and is not kept",
            "give it one type on every path, or ask before the paths meet",
        )
    return first


@implements(isinstance)
def _isinstance(builder: Builder, value: Any, classes: Any, /) -> Any:
    if isinstance(value, Maybe):
        return choose(
            value.is_there,
            lambda: _isinstance(builder, value.value, classes),
            lambda: _isinstance(builder, None, classes),
        )
    if isinstance(value, Scalar) and value.is_float_or_int:
        return for_each_type([value], lambda own: _isinstance(builder, own, classes))
    if not all(map(is_static, leaves_of(classes))):
        raise Refusal("isinstance() takes a class, a union or a tuple of them")
    try:
        if is_static(value):
            return number(builder, isinstance(value, classes))
        return number(builder, _answer(value, lambda own: issubclass(own, classes)))
    except TypeError as error:
        raise Refusal(str(error)) from None


@implements(type)
def _type(builder: Builder, value: Any, /) -> Any:
    return _answer(value, lambda own: own)


@implements(callable)
def _callable(builder: Builder, value: Any, /) -> Any:
    if isinstance(value, Maybe):
        return value.is_there & _callable(builder, value.value)
    if isinstance(value, OneOf):
        return in_each_case(value, lambda x: _callable(builder, x))
    if is_static(value) or isinstance(value, Method):
        is_function = isinstance(value, Method) or hasattr(value, "syntax")
        return number(builder, callable(value) or is_function)
    if (kind := (model := model_of(value)).python_type()) is None:
        return number(builder, type(model).call is not Dynamic.call)
    return number(builder, any("__call__" in vars(base) for base in kind.__mro__))


def _while_compiling(function: Any) -> None:
    @implements(function)
    def call(builder: Builder, *arguments: Any, **keywords: str) -> Any:
        given = [promoted_as(x) if isinstance(x, Scalar | Array) else x for x in arguments]
        if not all(map(is_static, [*given, *keywords.values()])):
            raise Refusal(f"{function.__name__}() takes dtypes", "pass the array's .dtype")
        try:
            result = function(*given, **keywords)
        except (TypeError, ValueError) as error:
            raise Refusal(str(error)) from None
        if isinstance(result, np.dtype):
            return as_dtype(result)
        return number(builder, result) if isinstance(result, bool) else result


for _function in (
    np.dtype,
    np.finfo,
    np.iinfo,
    np.result_type,
    np.promote_types,
    np.can_cast,
    np.issubdtype,
    issubclass,
):
    _while_compiling(_function)
