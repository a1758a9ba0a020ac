"""`einsum` and its kin. Each is a chain of products of two arrays, as matmuls where it can be."""

from __future__ import annotations

import itertools
import string
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from mlirjit._frontend.ir.builder import Builder
from mlirjit._frontend.ir.refusal import Refusal
from mlirjit._frontend.ir.scalars import DType
from mlirjit._frontend.library.prelude import (
    NO_ITEMS,
    axis_of,
    count_of,
    is_constant,
    reshaped,
)
from mlirjit._frontend.library.products import matmul
from mlirjit._frontend.library.reductions import reduced
from mlirjit._frontend.library.shapes import reshaped as reshaped_array
from mlirjit._frontend.ops.elementwise import (
    apply,
    as_array,
    as_operand,
    converted,
    copy_of,
    rearranged,
    write_out,
)
from mlirjit._frontend.ops.registry import implements, overload
from mlirjit._frontend.values.arrays import Array
from mlirjit._frontend.values.coercions import as_axes, as_constant, as_dtype
from mlirjit._frontend.values.linalg import require_equal
from mlirjit._frontend.values.numbers import number, size_of

_MISMATCH = "the operands of a product do not match along an axis: {0} and {1}"


class Term(NamedTuple):
    array: Array
    # A letter for each axis. Those of an ellipsis are numbers, which count from its end.
    labels: Sequence[str | int]

    def aligned(self, labels: Sequence[str | int]) -> Array:
        """With an axis of size one for each label that it lacks."""
        own = self.labels
        return rearranged(self.array, [own.index(x) if x in own else None for x in labels])

    def merged(self, *groups: Sequence[str | int]) -> Array:
        """With one axis for each group of labels."""
        array = self.aligned([label for group in groups for label in group])
        sizes = iter(array.shape)
        shape = [size_of(array.builder, [next(sizes) for _ in group]) for group in groups]
        if any(len(group) > 1 for group in groups) and not array.stored().is_dense:
            array = copy_of(array)
        return reshaped_array(array, shape)


def _labels_in(text: str, rank: int) -> list[str | int]:
    before, dots, after = text.partition("...")
    if wrong := set(before + after).difference(string.ascii_letters):
        raise Refusal(f"{min(wrong)!r} cannot be a subscript of einsum()")
    spare = rank - len(before + after)
    if spare < 0 or (spare and not dots):
        raise Refusal(f"the subscripts {text!r} do not fit an array of {rank} dimensions")
    return [*before, *range(-spare, 0), *after]


def _parsed(subscripts: str, arrays: Sequence[Array]) -> tuple[list[Term], list[str | int]]:
    inputs, arrow, output = subscripts.replace(" ", "").partition("->")
    if len(texts := inputs.split(",")) != len(arrays):
        raise Refusal(
            f"einsum() has subscripts for {len(texts)} operands, but is given {len(arrays)}"
        )
    terms = [Term(a, _labels_in(text, a.ndim)) for a, text in zip(arrays, texts, strict=True)]
    labels = [label for term in terms for label in term.labels]
    spare = len({label for label in labels if isinstance(label, int)})
    if not arrow:
        once = (x for x in labels if isinstance(x, str) and labels.count(x) == 1)
        output = "..." + "".join(sorted(once))
    if spare and "..." not in output:
        raise Refusal("the output of einsum() needs an ellipsis, as its operands have one")
    wanted = _labels_in(output, len(output.replace("...", "")) + spare)
    if len(set(wanted)) < len(wanted) or not set(wanted) <= set(labels):
        raise Refusal("each subscript of the output must be an operand's, and come only once")
    return terms, wanted


def _from_lists(operands: Sequence[Any]) -> tuple[str, Sequence[Any]]:
    """The form in which each operand is followed by a list of numbers."""
    letters = string.ascii_uppercase + string.ascii_lowercase

    def text(numbers: Sequence[Any]) -> str:
        return "".join(
            "..." if x is ... else letters[as_constant(x, "a subscript")] for x in numbers
        )

    output = f"->{text(operands[-1])}" if len(operands) % 2 else ""
    return ",".join(map(text, operands[1::2])) + output, operands[: len(operands) // 2 * 2 : 2]


def _on_diagonals(term: Term) -> Term:
    labels = list(dict.fromkeys(term.labels))
    if len(labels) == len(term.labels):
        return term
    view, shape, strides = term.array.stored(), [], []
    for label in labels:
        axes = [axis for axis, own in enumerate(term.labels) if own == label]
        for axis in axes[1:]:
            require_equal(view.shape[axes[0]], view.shape[axis], ValueError, _MISMATCH)
        shape.append(view.shape[axes[0]])
        strides.append(sum((view.strides[axis] for axis in axes), number(view.builder, 0)))
    return Term(view.seen_as(shape, strides), labels)


def _summed(builder: Builder, term: Term, kept: set[str | int]) -> Term:
    axes = [axis for axis, label in enumerate(term.labels) if label not in kept]
    array = reduced(builder, "add", term.array, axes, term.array.dtype) if axes else term.array
    return Term(array, [label for label in term.labels if label in kept])


def _product(builder: Builder, a: Term, b: Term, kept: set[str | int]) -> Term:
    a, b = _summed(builder, a, kept | set(b.labels)), _summed(builder, b, kept | set(a.labels))
    shared = [label for label in a.labels if label in b.labels]
    batch, inner = ([x for x in shared if (x in kept) == side] for side in (True, False))
    rows, columns = ([x for x in term.labels if x not in shared] for term in (a, b))
    sizes = [dict(zip(term.labels, term.array.shape, strict=True)) for term in (a, b)]
    is_stretched = any((sizes[0][x].constant == 1) != (sizes[1][x].constant == 1) for x in inner)
    labels = [*batch, *rows, *columns]
    if not (inner and rows and columns) or is_stretched:
        terms = apply(builder, "multiply", a.aligned(labels + inner), b.aligned(labels + inner))
        return _summed(builder, Term(as_array(builder, terms), labels + inner), kept)
    for label in inner:
        require_equal(sizes[0][label], sizes[1][label], ValueError, _MISMATCH)
    outer = [[label] for label in batch]
    product = matmul(builder, a.merged(*outer, rows, inner), b.merged(*outer, inner, columns))
    own = [*(sizes[0][x] for x in rows), *(sizes[1][x] for x in columns)]
    return Term(reshaped_array(product, [*product.shape[:-2], *own]), labels)


def contracted(
    builder: Builder, terms: Sequence[Term], wanted: Sequence[str | int], dtype: DType
) -> Any:
    """Sizes are not known yet, so the pair that goes first is the one with the fewest loops."""
    pending = [
        _on_diagonals(Term(x if x.dtype == dtype else converted(x, dtype), labels))
        for x, labels in terms
    ]

    def kept_after(pair: tuple[int, int]) -> set[str | int]:
        others = (term.labels for i, term in enumerate(pending) if i not in pair)
        return set(wanted).union(*others)

    def cost(pair: tuple[int, int]) -> tuple[int, int]:
        loops = {label for i in pair for label in pending[i].labels}
        return len(loops), len(loops & kept_after(pair))

    while len(pending) > 1:
        i, j = pair = min(itertools.combinations(range(len(pending)), 2), key=cost)
        pending[i] = _product(builder, pending[i], pending[j], kept_after(pair))
        del pending[j]
    return as_operand(builder, _summed(builder, pending[0], set(wanted)).aligned(wanted))


@implements(np.einsum)
def _einsum(
    builder: Builder, *operands: Any, out: Any = None, dtype: Any = None, optimize: Any = None
) -> Any:
    if len(operands) < 2:
        raise Refusal("einsum() takes subscripts, and at least one operand")
    first, *rest = operands
    subscripts, values = (first, rest) if isinstance(first, str) else _from_lists(operands)
    arrays = [as_array(builder, value) for value in values]
    common = as_dtype(
        dtype, np.result_type(*(x.dtype for x in [*arrays, *[out] * (out is not None)]))
    )
    return write_out(builder, out, contracted(builder, *_parsed(subscripts, arrays), common))


@implements(np.tensordot, np.linalg.tensordot)
def _tensordot(builder: Builder, a: Any, b: Any, axes: Any = None) -> Any:
    a, b = as_array(builder, a), as_array(builder, b)
    if isinstance(axes, tuple | list):
        mine, theirs = as_axes(axes[0], a.ndim), as_axes(axes[1], b.ndim)
    else:
        count = 2 if axes is None else as_constant(axes, "axes")
        mine, theirs = as_axes(list(range(-count, 0)), a.ndim), as_axes(list(range(count)), b.ndim)
    if len(mine) != len(theirs):
        raise Refusal("tensordot() must sum over as many axes of each array")
    labels = [mine[theirs.index(x)] if x in theirs else a.ndim + x for x in range(b.ndim)]
    for own, other in zip(mine, theirs, strict=True):
        require_equal(a.shape[own], b.shape[other], ValueError, _MISMATCH)
    wanted = [x for x in (*range(a.ndim), *labels) if x not in mine]
    terms = [Term(a, list(range(a.ndim))), Term(b, labels)]
    return as_array(builder, contracted(builder, terms, wanted, np.result_type(a.dtype, b.dtype)))


@overload(np.inner)
def _inner(a: Any, b: Any, /) -> Any:
    if np.ndim(a) == 0 or np.ndim(b) == 0:
        return np.multiply(np.asarray(a), np.asarray(b))
    return np.dot(a, b) if np.ndim(b) == 1 else np.tensordot(a, b, (-1, -1))


@overload(np.vecdot, np.linalg.vecdot)
def _vecdot(x1: Any, x2: Any, /, *, axis: Any = -1) -> Any:
    a, b = np.moveaxis(x1, axis, -1), np.moveaxis(x2, axis, -1)
    if a.shape[-1] != b.shape[-1]:
        raise ValueError(f"the vectors have {a.shape[-1]} and {b.shape[-1]} elements")
    return np.einsum("...i,...i", a.conj(), b)


@overload(np.kron)
def _kron(a: Any, b: Any) -> Any:
    a, b = np.asarray(a), np.asarray(b)
    rank, left, right, shape = max(a.ndim, b.ndim), NO_ITEMS, NO_ITEMS, NO_ITEMS
    for m, n in zip((1,) * (rank - a.ndim) + a.shape, (1,) * (rank - b.ndim) + b.shape):  # noqa: B905
        left, right, shape = (*left, m, 1), (*right, 1, n), (*shape, count_of((m, n)))
    product = reshaped(a, left) * reshaped(b, right)
    return reshaped(product.copy(), shape) if rank else product


def _cross_of(u: Any, v: Any, dtype: Any) -> Any:
    a, b, c = u[0].astype(dtype), u[1].astype(dtype), u[2].astype(dtype)
    x, y, z = v[0].astype(dtype), v[1].astype(dtype), v[2].astype(dtype)
    return b * z - c * y, c * x - a * z, a * y - b * x


@overload(np.cross, np.linalg.cross, checks=False)
def _cross(
    a: Any, b: Any, axisa: Any = -1, axisb: Any = -1, axisc: Any = -1, axis: Any = None
) -> Any:
    if axis is not None:
        axisa = axisb = axisc = axis
    u, v = np.moveaxis(a, axisa, -1), np.moveaxis(b, axisb, -1)
    dtype = np.result_type(u.dtype, v.dtype)
    if (
        is_constant(u.shape[-1])
        and u.shape[-1] == 2
        and is_constant(v.shape[-1])
        and v.shape[-1] == 2
    ):
        return np.asarray(u[..., 0] * v[..., 1] - u[..., 1] * v[..., 0])
    if u.shape[-1] != 3 or v.shape[-1] != 3:
        raise ValueError(
            "incompatible dimensions for cross product: each vector must have 3 elements; "
            "in a plane, write a[0] * b[1] - a[1] * b[0]"
        )
    shape = np.broadcast_shapes(u.shape[:-1], v.shape[:-1])
    u, v = np.broadcast_to(u, (*shape, 3)), np.broadcast_to(v, (*shape, 3))
    result = np.empty((*shape, 3), dtype)
    for at in np.ndindex(shape):
        result[(*at, 0)], result[(*at, 1)], result[(*at, 2)] = _cross_of(u[at], v[at], dtype)
    return np.moveaxis(result, -1, axis_of(axisc, result.ndim))
