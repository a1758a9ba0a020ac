"""Describing a value by a template, from which Python builds its own."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mlirjit._base.templates import Template, class_name
from mlirjit._frontend.ir.builder import Builder
from mlirjit._frontend.ir.facts import SHARES_ARRAYS
from mlirjit._frontend.ir.refusal import Refusal
from mlirjit._frontend.ir.ssa import SSAValue
from mlirjit._frontend.ops.boxing import boxed, has_objects
from mlirjit._frontend.ops.elementwise import copy_of
from mlirjit._frontend.values.arrays import Array, View, allocate
from mlirjit._frontend.values.buffers import buffer_type
from mlirjit._frontend.values.heap import words_of_number
from mlirjit._frontend.values.merging import choose
from mlirjit._frontend.values.model import describe, model_of
from mlirjit._frontend.values.numbers import Scalar, name_of, number
from mlirjit._frontend.values.read_only import is_read_only
from mlirjit._frontend.values.values import Iterator, Maybe, Missing, rebuilt


def template_of(
    builder: Builder, value: Any, leaf: Callable[[Any], Template], is_result: bool = False
) -> Template:
    """`leaf` takes each scalar and array in turn."""

    def of_each(items: Sequence[Any]) -> list[Template]:
        return [template_of(builder, item, leaf, is_result) for item in items]

    if isinstance(value, Scalar) and value.plain and (value.may_not_fit or value.is_float_or_int):
        return ["either", *of_each([*value.plain, value.with_plain(None)])]
    if isinstance(value, Array) and value.is_real is not None:
        return ["narrowed", *of_each([value.is_real]), leaf(value)]
    if buffer_type(value) == "bytes":
        return ["bytes", leaf(value)]
    if handed := model_of(value).handed_over():
        return [handed[0], *of_each(handed[1])]
    # It may then be one that a container of the caller's holds too.
    is_shared = isinstance(value, Array) and is_result and builder.facts.knows(SHARES_ARRAYS)
    if is_shared or (not isinstance(value, tuple | list) and has_objects(value)):
        return ["object", leaf(boxed(builder, value, copies=not is_result))]
    if isinstance(value, Scalar | Array):
        return leaf(value)
    if value is None or value is Missing.NOTHING or isinstance(value, str):
        return ["constant", value if isinstance(value, str) else None]
    if isinstance(value, np.dtype):
        return ["dtype", value.str]
    if isinstance(value, Maybe):
        if is_result and builder.facts.knows(SHARES_ARRAYS):
            return ["object", leaf(boxed(builder, value, copies=False))]
        return ["maybe", *of_each([value.is_there, _harmless(value)])]
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        builder.host.classes[class_name(type(value))] = type(value)
        return ["named", *of_each([class_name(type(value)), value._fields, *value])]
    if isinstance(value, tuple | list) and not isinstance(value, Iterator):
        return ["list" if isinstance(value, list) else "tuple", *of_each(value)]
    raise Refusal(
        f"{describe(value)} cannot be handed to Python",
        "use numbers, arrays, strings and containers of them",
    )


def _harmless(maybe: Maybe) -> Any:
    """Its value, with an empty array for an absent one, since Python converts every array."""

    def stand_in(value: Any) -> Any:
        if isinstance(value, Array):
            blank = allocate(value.builder, value.dtype, [number(value.builder, 0)] * value.ndim)
            return choose(
                maybe.is_there,
                lambda: whole_elements(value),
                lambda: blank,
            )
        if isinstance(value, Maybe):
            return Maybe(value.is_there & maybe.is_there, value.value, None)
        return (
            rebuilt(value, list(map(stand_in, value))) if isinstance(value, tuple | list) else value
        )

    return stand_in(maybe.value)


def whole_elements(array: Array) -> View:
    """No memref stands for the halves of complex numbers, or says that it is read-only."""
    view = array.stored()
    return copy_of(view).stored() if view.part or is_read_only(view) else view


def handed_over(builder: Builder, value: Any) -> tuple[Template, list[SSAValue]]:
    """For a call of Python's in the middle of the program. A number goes as words."""
    values: list[SSAValue] = []

    def leaf(item: Scalar | Array) -> Template:
        if isinstance(item, Array):
            values.append(whole_elements(item).ssa)
            return ["array", item.dtype.str]
        if item.type is int and item.constant is not None:
            return ["constant", item.constant]
        values.extend(word.ssa for word in words_of_number(item.value, builder))
        return ["number", name_of(item.type) if item.is_python else item.dtype.str]

    return template_of(builder, value, leaf), values
