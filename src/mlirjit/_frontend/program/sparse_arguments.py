"""SciPy's matrices, as the buffers and sizes that a Module's Function takes for a sparse tensor."""

from __future__ import annotations

from typing import Any

from mlirjit._frontend.ir.builder import Builder
from mlirjit._frontend.ir.refusal import Refusal
from mlirjit._frontend.library.containers.base import run
from mlirjit._frontend.library.containers.objects import Instance
from mlirjit._frontend.ops.elementwise import copy_of
from mlirjit._frontend.values.model import describe
from mlirjit._frontend.values.numbers import number
from mlirjit._values.sparse import SparseType
from mlirjit._values.value_types import ValueType


def sparse_parts(builder: Builder, spec: ValueType, value: Any) -> list[Any]:
    """In the order of `SparseType.flatten`. Unlike that, it converts no format."""
    sparse = SparseType(spec)
    if sparse.format not in ("csr", "csc"):
        raise Refusal(
            f"{spec.label} is sparse, and compiled code can pass only CSR and CSC",
            "call it outside",
        )
    if not isinstance(value, Instance) or getattr(value.kind, "_format", "") != sparse.format:
        raise Refusal(
            f"{spec.label}: expected a scipy.sparse matrix in {sparse.format.upper()}, "
            f"got {describe(value)}",
            f"convert it outside, with scipy.sparse.{sparse.format}_array()",
        )
    if (dtype := value.read(builder, "data").dtype) not in spec.element.accepted_dtypes():
        raise Refusal(f"{spec.label}: expected dtype {spec.element.dtype_names}, got {dtype}")
    from mlirjit._frontend.library.scipy_sparse import checked_buffers

    buffers = [part for part in spec.parts if part.is_array]
    settings = (
        tuple(size if size is None else number(builder, size) for size in spec.shape or ()),
        tuple(part.element.numpy_dtype() for part in buffers[:2]),
        number(builder, not sparse.takes_any_order),
    )
    arrays, sizes = run(builder, checked_buffers, value, *settings)
    arrays = [
        array if part.description.get("borrowed") else copy_of(array)
        for part, array in zip(buffers, arrays, strict=True)
    ]
    return [*arrays, *sizes, *(array.shape[0] for array in arrays)]
