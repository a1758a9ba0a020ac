"""Products of vectors and matrices."""

from __future__ import annotations

from typing import Any

import numpy as np

from mlirjit._frontend.ir.builder import Builder
from mlirjit._frontend.ir.refusal import Refusal
from mlirjit._frontend.ir.scalars import Value
from mlirjit._frontend.library.reductions import reduced, working_type
from mlirjit._frontend.library.shapes import flat
from mlirjit._frontend.library.ufuncs import outer
from mlirjit._frontend.ops.elementwise import (
    apply,
    as_array,
    as_operand,
    converted,
    mapped,
    rearranged,
    write_out,
)
from mlirjit._frontend.ops.registry import implements
from mlirjit._frontend.values.arrays import Array
from mlirjit._frontend.values.linalg import require_equal


def _contracted(builder: Builder, a: Array, b: Array, axis: int) -> Any:
    """The two broadcast, but for `axis` from the right, along which they must agree."""
    message = "the operands of a product do not match along the axis that is summed: {0} and {1}"
    require_equal(a.shape[axis], b.shape[axis], ValueError, message)
    dtype = np.result_type(a.dtype, b.dtype)
    if (wide := working_type(dtype)) == dtype:
        terms = apply(builder, "multiply", a, b)
    else:
        # Widened inside the product, so that neither operand is copied.
        def product(x: Value, y: Value) -> Value:
            return builder.op("arith.mulf", builder.cast(x, wide), builder.cast(y, wide))

        terms = mapped(builder, wide, [a, b], product, 1, "wide product")
    return as_operand(builder, reduced(builder, "add", terms, [axis % terms.ndim], dtype))


def _with_last_axis(array: Array) -> Array:
    return rearranged(array, [*range(array.ndim), None])


@implements(np.matmul)
def matmul(builder: Builder, a: Any, b: Any, /, out: Any = None) -> Any:
    a, b = as_array(builder, a), as_array(builder, b)
    if not a.ndim or not b.ndim:
        raise Refusal("@ takes arrays, and not single numbers", "multiply by a number with *")
    if b.ndim == 1:
        return write_out(builder, out, _contracted(builder, a, b, -1))
    if a.ndim > 1:
        # The tuned product takes plain operands.
        if (dtype := np.result_type(a.dtype, b.dtype)).kind == "c":
            a, b = (x if x.dtype == dtype else converted(x, dtype) for x in (a, b))
        a, b = (
            a.stored(),
            rearranged(b.stored(), [*range(b.ndim - 2), None, b.ndim - 2, b.ndim - 1]),
        )
    return write_out(builder, out, _contracted(builder, _with_last_axis(a), b, -2))


@implements(np.dot, method="dot")
def _dot(builder: Builder, a: Any, b: Any, out: Any = None) -> Any:
    a, b = as_array(builder, a), as_array(builder, b)
    if not a.ndim or not b.ndim:
        return write_out(builder, out, apply(builder, "multiply", a, b))
    if b.ndim <= 2 or a.ndim == 1:
        return matmul(builder, a, b, out)
    spaced = rearranged(a, [*range(a.ndim - 1), *[None] * (b.ndim - 2), a.ndim - 1, None])
    return write_out(builder, out, _contracted(builder, spaced, b, -2))


@implements(np.vdot)
def _vdot(builder: Builder, a: Any, b: Any, /) -> Any:
    a, b = flat(as_array(builder, a)), flat(as_array(builder, b))
    return _contracted(builder, apply(builder, "conjugate", a) if a.dtype.kind == "c" else a, b, -1)


@implements(np.outer)
def _outer(builder: Builder, a: Any, b: Any, out: Any = None) -> Any:
    return outer(
        builder, "multiply", flat(as_array(builder, a)), flat(as_array(builder, b)), out=out
    )
