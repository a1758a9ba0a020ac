"""Ops that read or write where other tensors say."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import sympy
import torch

from mlirjit._importers.torch import arrays
from mlirjit._importers.torch.arrays import at_least_1d, checked, flattened, reduce, reshape
from mlirjit._importers.torch.elementwise import promoted
from mlirjit._importers.torch.table import Call, rule
from mlirjit._importers.torch.tensors import (
    VALUE_ERROR,
    Operand,
    Shape,
    Size,
    Tensor,
    Unsupported,
    common_shape,
    where,
)

_COMBINERS = {"sum": "add", "mean": "add", "prod": "multiply", "amax": "maximum", "amin": "minimum"}


def _overwrite(old: Tensor, new: Tensor) -> Tensor:
    return new


@rule("embedding")
def _embedding(call: Call, table: Tensor, index: Tensor, *_: Any) -> Tensor:
    return arrays.take(table, 0, checked(index, table.shape[0]))


@rule("index_select")
def _index_select(call: Call, x: Tensor, dim: int, index: Tensor) -> Tensor:
    x = at_least_1d(x)
    return arrays.take(x, x.axis(dim), checked(index, x.shape[dim]))


def _along(x: Tensor, dim: int, index: Tensor) -> list[Tensor]:
    """An index for each axis of `x`, in the shape of the one that is given."""
    return [
        checked(index, x.shape[dim]) if axis == x.axis(dim) else x.block.iota(index.shape, axis)
        for axis in range(x.rank)
    ]


@rule("gather")
def _gather(call: Call, x: Tensor, dim: int, index: Tensor, *_: Any) -> Tensor:
    x, index = at_least_1d(x), at_least_1d(index)
    return arrays.lookup(x, index.shape, _along(x, dim, index))


def scatter_along(
    x: Tensor, dim: int, index: Tensor, source: Operand, combine: arrays.Combine
) -> Tensor:
    if 0 in index.shape:
        return x
    x, index = at_least_1d(x), at_least_1d(index)
    source = x.block.scalar(source, x.dtype)
    for axis in range(source.rank):
        source = arrays.sliced(source, axis, 0, index.shape[axis])
    return arrays.scatter(
        x, dict(enumerate(_along(x, dim, index))), source.expand(index.shape), 0, combine
    )


@rule("scatter")
def _scatter(
    call: Call, x: Tensor, dim: int, index: Tensor, source: Operand, how: str = ""
) -> Tensor:
    return scatter_along(x, dim, index, source, lambda a, b: a.apply(how, b) if how else b)


@rule("scatter_add")
def _scatter_add(call: Call, x: Tensor, dim: int, index: Tensor, source: Tensor) -> Tensor:
    return scatter_along(x.widened(), dim, index, source, operator.add)


@rule("scatter_reduce")
def _scatter_reduce(
    call: Call, x: Tensor, dim: int, index: Tensor, source: Tensor, how: str, include_self: bool
) -> Tensor:
    x, name = x.widened(), _COMBINERS[how]
    if not include_self:
        x = scatter_along(x, dim, index, arrays.identity(name, x.dtype), _overwrite)
    x = scatter_along(x, dim, index, source, lambda a, b: a.apply(name, b))
    if how != "mean":
        return x
    counts = call.block.full(x.shape, int(include_self), torch.int64)
    counts = scatter_along(counts, dim, index, 1, operator.add).maximum(1)
    return x / counts if x.is_inexact else x // counts


def _ranks(mask: Tensor) -> tuple[Tensor, Tensor]:
    """Of each element of the flattened mask, how many true ones come before; and their number."""
    ones = flattened(mask).to(torch.int64)
    return arrays.accumulate(ones, "add", 0) - ones, reduce(ones, "add")


def _positions(mask: Tensor, count: Size | None = None) -> list[Tensor]:
    """Where it is true, along each axis. A symbol in `count` is given its value."""

    block, mask = mask.block, mask.to(torch.bool)
    ranks, total = _ranks(mask)
    count = sympy.Dummy(integer=True, nonnegative=True) if count is None else count
    block.bind(count, total)
    # StableHLO leaves out an update that is out of range.
    places = where(flattened(mask), ranks, -1)
    flat = arrays.scatter(
        block.full([count], 0, torch.int64), {0: places}, block.iota(places.shape), 0, _overwrite
    )
    return [(flat / arrays.product(mask.shape[i + 1 :])).fmod(n) for i, n in enumerate(mask.shape)]


@rule("nonzero")
def _nonzero(call: Call, x: Tensor) -> Tensor:
    columns = _positions(at_least_1d(x), call.shape[0])[: x.rank]
    if not columns:
        return call.block.full(call.shape, 0, torch.int64)
    return arrays.concatenate([reshape(column, [call.shape[0], 1]) for column in columns], 1)


@rule("masked_select")
def _masked_select(call: Call, x: Tensor, mask: Tensor) -> Tensor:
    shape = common_shape([x, mask]) or (1,)
    return arrays.lookup(x.expand(shape), call.shape, _positions(mask.expand(shape), call.shape[0]))


@rule("masked_scatter")
def _masked_scatter(call: Call, x: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    mask = mask.expand(call.shape)
    ranks, total = _ranks(mask)
    message = "masked_scatter needs {0} elements, and its source has {1}"
    call.block.require(total <= source.count, VALUE_ERROR, message, total, source.count)
    taken = arrays.take(flattened(source), 0, ranks.minimum(source.count - 1).maximum(0))
    return where(mask, reshape(taken, call.shape), x)


@rule("masked_scatter_backward")
def _masked_scatter_backward(call: Call, grad: Tensor, mask: Tensor, _: Any) -> Tensor:
    mask = mask.expand(grad.shape)
    zeros = call.block.full([arrays.product(call.shape)], 0, grad.dtype)
    places = where(flattened(mask), _ranks(mask)[0], -1)
    return reshape(arrays.scatter(zeros, {0: places}, flattened(grad), 0, _overwrite), call.shape)


class _Subscripts:
    """NumPy's advanced indexing. `count` is how many elements a mask picks, if that has a name."""

    def __init__(
        self, x: Tensor, given: Sequence[Tensor | None], count: Size | None = None
    ) -> None:

        indices: list[Tensor | None] = []
        for index in given:
            if index is not None and index.dtype in (torch.bool, torch.uint8):
                if not index.rank or sum(i is not None for i in given) > 1:
                    raise Unsupported("with a mask that has no axes, or is beside other indices")
                indices += _positions(index, count)
            else:
                indices.append(index and checked(index, x.shape[len(indices)], wraps=True))
        self.common = common_shape(indices)
        self.indices = {i: n.expand(self.common) for i, n in enumerate(indices) if n is not None}
        self.first = _first_axis(list(self.indices))
        rest = [size for axis, size in enumerate(x.shape) if axis not in self.indices]
        self.shape: Shape = (*rest[: self.first], *self.common, *rest[self.first :])


def _first_axis(indexed: list[int]) -> int:
    """Where the indices' own axes go in the result."""
    return indexed[0] if indexed[-1] - indexed[0] + 1 == len(indexed) else 0


@rule("index.Tensor", "_unsafe_index")
def _index(call: Call, x: Tensor, given: Sequence[Tensor | None]) -> Tensor:
    masks = [
        i for i, index in enumerate(given) if index and index.dtype in (torch.bool, torch.uint8)
    ]
    at = _Subscripts(x, given, call.shape[masks[0]] if masks else None)
    own = range(at.first, at.first + len(at.common))
    others = (axis for axis in range(len(at.shape)) if axis not in own)
    indices = [
        at.indices[axis].expand(at.shape, own)
        if axis in at.indices
        else call.block.iota(at.shape, next(others))
        for axis in range(x.rank)
    ]
    return arrays.lookup(x, at.shape, indices)


@rule("index_put", "_unsafe_index_put")
def _index_put(
    call: Call, x: Tensor, given: Sequence[Tensor | None], values: Tensor, accumulates: bool
) -> Tensor:
    [mask, *others] = given
    if mask and mask.dtype == torch.bool and not others and values.count == 1:
        values = reshape(values, ()).to(x.dtype)
        return where(
            mask.expand(x.shape, range(mask.rank)), x + values if accumulates else values, x
        )
    at = _Subscripts(x, given)
    values = reshape(values, values.shape[max(values.rank - len(at.shape), 0) :])
    combine = operator.add if accumulates else _overwrite
    return arrays.scatter(x, at.indices, values.expand(at.shape), at.first, combine)


@rule("put")
def _put(call: Call, x: Tensor, index: Tensor, values: Tensor, accumulates: bool) -> Tensor:
    return _index_put(call, flattened(x), [flattened(index)], flattened(values), accumulates)


def _search(edges: Tensor, value: Operand, is_right: bool) -> Tensor:
    """By bisection. NaN is the largest."""
    block, size, dtype = edges.block, edges.shape[-1], promoted(edges, value)
    edges, values = edges.to(dtype), block.scalar(value, dtype)
    rows = [block.iota(values.shape, axis) for axis in range(edges.rank - 1)]
    found = block.full(values.shape, 0, torch.int64)
    for bit in reversed(range(size.bit_length() if isinstance(size, int) else 40)):
        further = found + 2**bit
        edge = arrays.lookup(edges, values.shape, [*rows, further.minimum(size).maximum(1) - 1])
        is_past = edge > values if is_right else edge >= values
        found = where((further <= size) & ~is_past, further, found)
    return found


@rule("bucketize")
def _bucketize(call: Call, values: Operand, edges: Tensor, _: bool, is_right: bool) -> Tensor:
    return _search(edges, values, is_right)


@rule("searchsorted")
def _searchsorted(
    call: Call,
    edges: Tensor,
    values: Operand,
    _: bool,
    is_right: bool,
    side: str | None,
    order: Tensor | None,
) -> Tensor:
    edges = _gather(call, edges, -1, order) if order else edges
    return _search(edges, values, is_right or side == "right")


def _count(places: Tensor, size: Size) -> Tensor:
    """How often each place occurs. StableHLO leaves out those that are out of range."""
    block, places = places.block, flattened(places)
    zeros, ones = (
        block.full(shape, n, torch.int64) for shape, n in (([size], 0), (places.shape, 1))
    )
    return arrays.scatter(zeros, {0: places}, ones, 0, operator.add)


@rule("repeat_interleave.Tensor")
def _repeat_interleave(call: Call, counts: Tensor, _: Any) -> Tensor:
    counts, [size] = counts.to(torch.int64), call.shape
    total = reduce(counts, "add")
    call.block.bind(size, total)
    is_valid = reduce(counts >= 0, "and") & total.eq(size)
    call.block.require(
        is_valid, VALUE_ERROR, "repeats must not be negative, and must add up to {0}", size
    )
    return arrays.accumulate(_count(arrays.accumulate(counts, "add", 0), size), "add", 0)


@rule("histc")
def _histc(call: Call, x: Tensor, bins: int, low: float, high: float) -> Tensor:
    if low == high:
        raise Unsupported("with no range")
    x = x.widened() if x.is_inexact else x.to(torch.float64)
    places = ((x - low) * bins / (high - low)).to(torch.int64).minimum(bins - 1)
    return _count(where((x >= low) & (x <= high), places, -1), bins)


def _bags(index: Tensor, offsets: Tensor, padding: int) -> Tensor:
    """The bag of each index, or -1, for which StableHLO leaves out an update."""
    offsets = checked(offsets, index.count + 1)
    is_first = offsets.block.iota(offsets.shape).eq(0)
    is_valid = where(is_first, offsets.eq(0), offsets >= arrays.pad(offsets, 0, [1], [-1]))
    message = "the offsets of the bags must start at 0, and never decrease"
    offsets.block.require(reduce(is_valid, "and"), VALUE_ERROR, message)
    starts = _count(offsets, index.count)
    return where(index.eq(padding), -1, arrays.accumulate(starts, "add", 0) - 1)


@rule("_embedding_bag", "_embedding_bag_forward_only")
def _embedding_bag(
    call: Call,
    table: Tensor,
    index: Tensor,
    offsets: Tensor,
    _: bool,
    mode: int,
    __: bool,
    weights: Tensor | None,
    ___: bool,
    padding: int,
) -> list[Tensor]:
    block, name = call.block, "maximum" if mode == 2 else "add"
    bags = _bags(index, offsets, padding)
    rows = arrays.take(table, 0, checked(index, table.shape[0])).widened()
    rows = rows * weights.expand(rows.shape, [0]) if weights else rows
    totals = block.full(call.shape, arrays.identity(name, rows.dtype), rows.dtype)
    totals = arrays.scatter(totals, {0: bags}, rows, 0, lambda a, b: a.apply(name, b))
    counts = _count(bags, call.shape[0]).expand(call.shape, [0])
    # The others are private to the backward op, which here works from the offsets alone.
    private = [block.full(call.shape_of(i), 0, torch.int64) for i in (1, 2, 3)]
    return [where(counts.eq(0), 0, totals / counts if mode == 1 else totals), *private]


@rule("_embedding_bag_backward")
def _embedding_bag_backward(
    call: Call, grad: Tensor, index: Tensor, offsets: Tensor, *rest: Any
) -> Tensor:
    scales_by_frequency, mode, is_sparse, weights, padding = rest[-5:]
    if scales_by_frequency or mode == 2 or is_sparse:
        raise Unsupported("of a maximum, a sparse gradient or one that is scaled by frequency")
    bags, grad = _bags(index, offsets, padding), grad.widened()
    if mode == 1:
        grad = grad / _count(bags, grad.shape[0]).expand(grad.shape, [0])
    rows = arrays.take(grad, 0, bags.minimum(grad.shape[0] - 1).maximum(0))
    rows = rows * weights.expand(rows.shape, [0]) if weights else rows
    places = where((bags >= 0) & (bags < grad.shape[0]), index, -1)
    return arrays.scatter(
        call.block.full(call.shape, 0, rows.dtype), {0: places}, rows, 0, operator.add
    )
