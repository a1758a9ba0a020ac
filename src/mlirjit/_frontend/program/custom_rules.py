"""A function whose derivative is the user's rule.

It is called on constants, and zeros are added that have the rule's values for slopes. So the rule
itself is differentiated for a derivative of a higher order.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from mlirjit._frontend.ir.builder import Builder
from mlirjit._frontend.ir.refusal import Refusal
from mlirjit._frontend.ir.scalars import DType, Value, mlir_type
from mlirjit._frontend.ir.ssa import SSAValue, names_of, types_of
from mlirjit._frontend.library.reductions import total
from mlirjit._frontend.library.ufuncs import as_type
from mlirjit._frontend.ops.elementwise import apply, as_operand, fitted, mapped
from mlirjit._frontend.program.pytrees import Tree
from mlirjit._frontend.program.sweeps import Leaf, from_real_parts, is_inexact, real_parts
from mlirjit._frontend.values.arrays import Array
from mlirjit._frontend.values.model import describe
from mlirjit._frontend.values.numbers import Scalar, from_value


def is_float(value: object) -> bool:
    return isinstance(value, Scalar | Array) and value.dtype.kind == "f"


def _each(builder: Builder, op: str, dtype: DType, *operands: Leaf, note: str = "") -> Leaf:
    def compute(*elements: Value) -> Value:
        ssa = [SSAValue(builder.cast(x, dtype).name, mlir_type(dtype)) for x in elements]
        type_ = f"({types_of(ssa)}) -> {ssa[0].type}"
        return builder.value(f'"{op}"({names_of(ssa)}) {note} : {type_}', dtype)

    ready = [x.to(dtype) if isinstance(x, Scalar) else x for x in operands]
    if all(isinstance(x, Scalar) for x in operands):
        return from_value(builder, compute(*ready))  # type: ignore[arg-type]
    return mapped(builder, dtype, ready, compute, 1, op + note)


def _typed_as(new: Any, old: Leaf) -> Any:
    return old.renamed(new.converted(old.type).value.name) if isinstance(old, Scalar) else new


def _cut(builder: Builder, value: Any) -> Any:
    """The same value, with no derivative."""
    if is_inexact(value) and not is_float(value):
        return from_real_parts([value], [_cut(builder, part) for part in real_parts(value)])[0]
    if not is_float(value) or (isinstance(value, Scalar) and value.constant is not None):
        return value
    return _typed_as(_each(builder, "mlirjit.constant", value.dtype, value), value)


def partials_in(given: Any, count: int) -> Sequence[Any]:
    partials = given if isinstance(given, tuple | list) else [given]
    if len(partials) != count:
        raise Refusal(
            f"the rule returns {len(partials)} partial derivatives, for {count} arguments",
            "return one for each argument, with None for any that has no effect",
        )
    return partials


def call_on_constants(builder: Builder, function: Callable[[Any], Any], arguments: Tree) -> Any:
    constants = [_cut(builder, leaf) for leaf in arguments.leaves]
    with builder.collecting_writes() as written:
        value = function(arguments.filled(constants))
    if any(is_inexact(x) and isinstance(x, Array) and x.known_origins & written for x in constants):
        raise Refusal("a function that has a rule cannot write to its arguments", "write to a copy")
    return value


def only_to_first_order(builder: Builder, value: Leaf) -> Any:
    """What a function with a rule closes over is differentiated as usual. But a derivative of that
    would take the arguments for constants, so the core refuses one."""
    if builder.derivative_depth < 2:
        return value
    parts = [
        _each(builder, "mlirjit.constant", x.dtype, x, note="{strict}") for x in real_parts(value)
    ]
    return from_real_parts([value], parts)[0]


def with_rule(
    builder: Builder,
    function: Callable[[Any], Any],
    rule: Callable[[Any], Any],
    arguments: Sequence[Any],
) -> Any:
    # The rule is a derivative already. So one that calls its own function comes to an end.
    with builder.overriding(modes=builder.modes[:-1]):
        partials = partials_in(rule(arguments), len(arguments))
    zeros = []
    for argument, partial in zip(arguments, partials, strict=True):
        is_complex = is_inexact(argument) and not is_float(argument)
        if (is_complex or Tree(builder, argument).children is not None) and partial is not None:
            what = "a tuple" if isinstance(argument, tuple) else describe(argument)
            raise Refusal(
                f"a rule cannot be for {what}",
                "pass floats one by one, or give the rule as vjp=",
            )
        if partial is not None and is_float(argument):
            slope = as_operand(builder, partial)
            zeros.append(
                _each(
                    builder, "mlirjit.slope", argument.dtype, as_operand(builder, argument), slope
                )
            )
    value = call_on_constants(builder, function, Tree(builder, list(arguments)))
    if not is_float(value):
        raise Refusal(f"a rule is for a function that returns floats, not {describe(value)}")
    result = only_to_first_order(builder, as_operand(builder, value))
    for zero in zeros:
        if isinstance(zero, Array) and isinstance(result, Scalar):
            zero = total(builder, zero)
        elif isinstance(zero, Array) and isinstance(result, Array):
            zero = fitted(zero, result.shape)
        result = apply(builder, "add", result, as_type(builder, zero, value.dtype))
    return _typed_as(result, value)
