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
from mlirjit._frontend.program.sweeps import Leaf, is_float
from mlirjit._frontend.values.arrays import Array
from mlirjit._frontend.values.model import describe
from mlirjit._frontend.values.numbers import Scalar, from_value
from mlirjit._frontend.values.trees import leaves_of, shaped_like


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


def with_rule(
    builder: Builder,
    function: Callable[[Any], Any],
    rule: Callable[[Any], Any],
    arguments: Sequence[Any],
) -> Any:
    # The rule is a derivative already. So one that calls its own function comes to an end.
    builder.derivative_depth -= 1
    try:
        partials = partials_in(rule(arguments), len(arguments))
    finally:
        builder.derivative_depth += 1
    zeros = []
    for argument, partial in zip(arguments, partials, strict=True):
        if isinstance(argument, tuple | list) and partial is not None:
            raise Refusal("a rule cannot be for a tuple", "pass its items one by one")
        if partial is not None and is_float(argument):
            slope = as_operand(builder, partial)
            zeros.append(
                _each(
                    builder, "mlirjit.slope", argument.dtype, as_operand(builder, argument), slope
                )
            )
    constants = [_cut(builder, leaf) for leaf in leaves_of(arguments)]
    with builder.collecting_writes() as written:
        value = function(shaped_like(list(arguments), constants))
    if any(is_float(x) and isinstance(x, Array) and x.known_origins & written for x in constants):
        raise Refusal("a function that has a rule cannot write to its arguments", "write to a copy")
    if not is_float(value):
        raise Refusal(f"a rule is for a function that returns floats, not {describe(value)}")
    # What it closes over is differentiated as usual. But a derivative of that would take the
    # arguments for constants, so the core refuses one.
    result: Any = as_operand(builder, value)
    if builder.derivative_depth > 1:
        result = _each(builder, "mlirjit.constant", value.dtype, result, note="{strict}")
    for zero in zeros:
        if isinstance(zero, Array) and isinstance(result, Scalar):
            zero = total(builder, zero)
        elif isinstance(zero, Array) and isinstance(result, Array):
            zero = fitted(zero, result.shape)
        result = apply(builder, "add", result, as_type(builder, zero, value.dtype))
    return _typed_as(result, value)
