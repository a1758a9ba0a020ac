"""Handing values to Python, by a template: `print`, `raise` and `assert`."""

from __future__ import annotations

import json
import sys
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np

from mlirjit._base.templates import PRINT_PREFIX, Template, class_name
from mlirjit._errors import RAISED
from mlirjit._frontend.ir.builder import Builder
from mlirjit._frontend.ir.refusal import Refusal, Unreachable
from mlirjit._frontend.ir.scalars import Value, part_of
from mlirjit._frontend.ir.ssa import SSAValue
from mlirjit._frontend.ops.elementwise import converted
from mlirjit._frontend.ops.registry import implements
from mlirjit._frontend.values.arrays import Array, View, allocate
from mlirjit._frontend.values.buffers import buffer_type
from mlirjit._frontend.values.merging import choose
from mlirjit._frontend.values.model import describe, model_of
from mlirjit._frontend.values.numbers import FLOAT64, INT64, Scalar, name_of, number
from mlirjit._frontend.values.read_only import is_read_only
from mlirjit._frontend.values.values import Iterator, Maybe, Missing, Text, as_constant, rebuilt


def template_of(value: Any, leaf: Callable[[Any], Template], classes: dict[str, type]) -> Template:
    """`leaf` takes each scalar and array in turn."""

    def of_each(items: Sequence[Any]) -> list[Template]:
        return [template_of(item, leaf, classes) for item in items]

    if isinstance(value, Scalar) and value.plain and value.may_not_fit:
        return ["either", *of_each([*value.plain, value.with_plain(None)])]
    if isinstance(value, Array) and value.is_real is not None:
        return ["narrowed", *of_each([value.is_real]), leaf(value)]
    if buffer_type(value) == "bytes":
        return ["bytes", leaf(value)]
    if isinstance(value, Scalar | Array):
        return leaf(value)
    if handed := model_of(value).handed_over():
        return [handed[0], *of_each(handed[1])]
    if value is None or value is Missing.NOTHING or isinstance(value, str):
        return ["constant", value if isinstance(value, str) else None]
    if isinstance(value, np.dtype):
        return ["dtype", value.str]
    if isinstance(value, Text):
        return [value.kind, *of_each(value.pieces)]
    if isinstance(value, Maybe):
        return ["maybe", *of_each([value.is_there, _harmless(value)])]
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        classes[class_name(type(value))] = type(value)
        return ["named", *of_each([class_name(type(value)), value._fields, *value])]
    if isinstance(value, tuple | list) and not isinstance(value, Iterator):
        return [type(value).__name__, *of_each(value)]
    raise Refusal(
        f"{describe(value)} cannot be handed to Python",
        "use numbers, arrays, strings and tuples of them",
    )


def _harmless(maybe: Maybe) -> Any:
    """Python looks at every array, even at one that is not there."""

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
    return converted(view, view.dtype).stored() if view.part or is_read_only(view) else view


def _as_bits(scalar: Scalar) -> list[Value]:
    builder, value = scalar.builder, scalar.value
    if scalar.dtype.kind in "biu":
        return [builder.cast(value, INT64)]
    is_complex = scalar.dtype.kind == "c"
    parts = (
        [builder.op(f"complex.{p}", value, gives=part_of(value.dtype)) for p in ("re", "im")]
        if is_complex
        else [value]
    )
    return [
        builder.value(f"arith.bitcast {builder.cast(part, FLOAT64).name} : f64 to i64", INT64)
        for part in parts
    ]


def _handed_over(value: Any, classes: dict[str, type]) -> tuple[Template, list[SSAValue]]:
    values: list[SSAValue] = []

    def leaf(item: Scalar | Array) -> Template:
        if isinstance(item, Array):
            values.append(whole_elements(item).ssa)
            return ["array", item.dtype.str]
        if item.type is int and item.constant is not None:
            return ["constant", item.constant]
        values.extend(SSAValue(bits.name, "i64") for bits in _as_bits(item))
        return ["number", name_of(item.type) if item.is_python else item.dtype.str]

    return template_of(value, leaf, classes), values


@implements(print)
def _print(
    builder: Builder,
    *values: Any,
    sep: Any = " ",
    end: Any = "\n",
    file: Any = None,
    flush: Any = None,
) -> None:
    if file is not None and file is not sys.stdout and file is not sys.stderr:
        raise Refusal("print() can write only to sys.stdout or sys.stderr")
    if builder.is_quiet:
        return
    settings = (
        sep,
        end,
        "stderr" if file is sys.stderr else "stdout",
        number(builder, 0 if flush is None else as_constant(flush, "flush")),
    )
    template, ssa = _handed_over((*settings, *values), {})
    # Equal templates may come with memrefs of different types.
    symbol = PRINT_PREFIX + (json.dumps(template) + " " * len(builder.declarations)).encode().hex()
    parameters = ", ".join(
        h.type + ' {bufferization.access = "read"}' * (h.type != "i64") for h in ssa
    )
    builder.declarations[symbol] = f"func.func private @{symbol}({parameters})"
    builder.call(symbol, ssa)


implements(str)(lambda builder, value, /: text("field", value, "s", ""))


def text(kind: str, *parts: Any) -> Any:
    """It shows an array as that is now."""
    if kind == "join" and all(isinstance(part, str) for part in parts):
        return "".join(parts)
    return Text(
        kind, [converted(part, part.dtype) if isinstance(part, Array) else part for part in parts]
    )


def raise_exception(
    builder: Builder, kind: type | None, arguments: Sequence[Any], classes: dict[str, type]
) -> NoReturn:
    """With no kind, it is a failed assert."""
    template, ssa = _handed_over(tuple(arguments), classes)
    if any(value.type != "i64" for value in ssa):
        raise Refusal(
            "an exception cannot hold an array", "give it numbers, such as the array's shape"
        )
    if kind:
        classes[class_name(kind)] = kind
    # A caller in C reads the first string alone.
    plain = ": ".join(
        [kind.__name__ if kind else "AssertionError", *(a for a in arguments if isinstance(a, str))]
    )
    message = (
        plain.replace("\0", " ")
        + "\0"
        + json.dumps([kind and class_name(kind), len(ssa), template])
    )
    builder.fault_unless(
        number(builder, False).value, RAISED, message, [Value(value.name, INT64) for value in ssa]
    )
    raise Unreachable
