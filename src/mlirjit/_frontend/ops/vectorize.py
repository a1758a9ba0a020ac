"""A function of scalars, applied to the elements of arrays in one loop with several outputs."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from mlirjit._frontend.ir.builder import Builder
from mlirjit._frontend.ir.refusal import Refusal
from mlirjit._frontend.ops.elementwise import broadcast, fitted, require_castable
from mlirjit._frontend.values.arrays import Array, View, allocate
from mlirjit._frontend.values.linalg import (
    GenericOp,
    assign,
    in_memory_order,
    require_equal,
    trailing,
)
from mlirjit._frontend.values.numbers import Scalar, from_value, require_allocatable
from mlirjit._frontend.values.read_only import require_writable


def _check_outputs(outputs: Sequence[View], arrays: Sequence[Array]) -> None:
    first = outputs[0]
    for output in outputs:
        require_writable(output)
        if output.ndim != first.ndim or any(array.ndim > output.ndim for array in arrays):
            raise Refusal(f"the results do not fit an array of {output.ndim} dimensions")
        for pair in zip(output.shape, first.shape, strict=True):
            require_equal(*pair, ValueError, "the outputs differ: an axis has sizes {0} and {1}")


def vectorize(
    builder: Builder,
    function: Callable[[Sequence[Scalar]], Sequence[Scalar]],
    arrays: Sequence[Array],
    outputs: Sequence[View] = (),
    noalias: bool = False,
) -> Sequence[View]:
    """The arrays broadcast, and the results go to `outputs` or else to new arrays.

    `noalias` promises that an output overlaps an input only if it is just the same elements.
    """
    if outputs:
        _check_outputs(outputs, arrays)
    shape = outputs[0].shape if outputs else broadcast(*(array.shape for array in arrays))
    if not outputs and all(array.ndim < len(shape) or _has_unit_axis(array) for array in arrays):
        require_allocatable(shape)
    sources = [fitted(array, shape) if outputs else array.operand() for array in arrays]
    generic = GenericOp(builder, shape)
    with builder.inside(generic.body):
        results = function(
            [from_value(builder, x.read(generic, trailing(generic.axes, x))) for x in sources]
        )
        dtypes = [x.dtype for x in outputs or results]
        for result, dtype in zip(results, dtypes, strict=True):
            require_castable(result.dtype, dtype)
        generic.finish(*(builder.cast(x.value, t) for x, t in zip(results, dtypes, strict=True)))
    read = frozenset().union(*(view.memory.origins for view, _, _ in generic.inputs.values()))
    is_direct = bool(outputs) and (
        noalias or not any(x.part or x.memory.origins & read for x in outputs)
    )
    targets = outputs if is_direct else [allocate(builder, dtype, shape) for dtype in dtypes]
    operands = [(*in_memory_order(x, generic.axes), builder.fresh()) for x in targets]
    generic.in_both_versions(lambda stretches: generic.emit(operands, stretches))
    for output, target in zip(outputs, targets, strict=False):
        if is_direct:
            builder.note_write(output.memory.origins)
        else:
            assign(output, target)
    return outputs or targets


def _has_unit_axis(array: Array) -> bool:
    return any(size.high <= 1 for size in array.shape)
