"""Reductions, running totals, sorts and normalisations."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import torch

from mlirjit._importers.torch import arrays
from mlirjit._importers.torch.arrays import at_least_1d, mean, reduce, reshape
from mlirjit._importers.torch.symbols import floor_div
from mlirjit._importers.torch.table import Call, rule
from mlirjit._importers.torch.tensors import VALUE_ERROR, Operand, Size, Tensor, where

Dims = Sequence[int] | int | None


def _axes(x: Tensor, dims: Dims) -> list[int]:
    """An empty list means all of them."""
    dims = [dims] if isinstance(dims, int) else dims
    return sorted(map(x.axis, dims)) if dims and x.rank else list(range(x.rank))


def _needs_elements(x: Tensor, axes: Sequence[int]) -> None:
    count = arrays.product(x.shape[axis] for axis in axes)
    if not isinstance(count, int):
        x.block.require(
            count > 0, VALUE_ERROR, "an empty dimension has no largest or least element"
        )


def _reduction(name: str, call: Call, x: Tensor, dims: Any = None, *_: Any) -> Tensor:
    axes = _axes(x, None if isinstance(dims, torch.dtype) else dims)
    if name in ("maximum", "minimum"):
        _needs_elements(x, axes)
    return reduce(call.operand(x), name, axes)


rule("sum", "prims.sum")(functools.partial(_reduction, "add"))
rule("prod", "prims.prod")(functools.partial(_reduction, "multiply"))
rule("amax", "max.default", "prims.amax")(functools.partial(_reduction, "maximum"))
rule("amin", "min.default", "prims.amin")(functools.partial(_reduction, "minimum"))


@rule("any")
def _any(call: Call, x: Tensor, dims: Dims = None, *_: Any) -> Tensor:
    return reduce(x.to(torch.bool), "or", [] if dims == [] else _axes(x, dims))


@rule("mean")
def _mean(call: Call, x: Tensor, dims: Any = None, *_: Any) -> Tensor:
    return mean(call.operand(x), _axes(x, None if isinstance(dims, torch.dtype) else dims))


def _moments(x: Tensor, axes: Sequence[int]) -> tuple[Tensor, Tensor, Tensor]:
    """The mean, each element's distance from it, and the sum of the squares of those."""
    centre = mean(x, axes)
    distance = x - _spread(centre, x, axes)
    size = abs(distance) if x.dtype.is_complex else distance
    return centre, distance, reduce(size * size, "add", axes)


def _spread(total: Tensor, x: Tensor, axes: Sequence[int]) -> Tensor:
    return total.expand(x.shape, [axis for axis in range(x.rank) if axis not in axes])


@rule("var.correction", "var.dim", "prims.var")
def _var(call: Call, x: Tensor, dims: Dims, correction: Operand, *_: Any) -> Tensor:
    axes = _axes(x, dims)
    squares = _moments(x.widened(), axes)[2]
    count = call.block.scalar(arrays.product(x.shape[axis] for axis in axes), squares.dtype)
    return squares / (count - (1 if correction is None else correction)).maximum(0)


def _beats(a: Tensor, b: Tensor, is_largest: bool) -> Tensor:
    wins = a > b if is_largest else a < b
    return wins | a.isnan() if a.is_inexact else wins


@rule("max.dim", "min.dim")
def _extreme(call: Call, x: Tensor, dim: int, *_: Any) -> list[Tensor]:
    """The first NaN wins, and otherwise the first of those that are equal."""
    is_largest = "max" in str(call.node.target)
    x = x.widened() if x.rank else reshape(x, [1])

    def choose(a: Tensor, i: Tensor, b: Tensor, j: Tensor) -> list[Tensor]:
        keeps = _beats(a, b, is_largest)
        return [where(keeps, a, b), where(keeps | (a.eq(b) & (i < j)), i, j)]

    _needs_elements(x, [x.axis(dim)])
    start = arrays.identity("maximum" if is_largest else "minimum", x.dtype)
    positions = call.block.iota(x.shape, x.axis(dim))
    return arrays.reduce_all([x, positions], [start, 0], [x.axis(dim)], choose)


@rule("argmax", "argmin")
def _position(call: Call, x: Tensor, dim: int | None, *_: Any) -> Tensor:
    return _extreme(call, arrays.flattened(x) if dim is None else x, dim or 0)[1]


@rule("cumsum", "cumprod")
def _running(call: Call, x: Tensor, dim: int, *_: Any) -> Tensor:
    name = "add" if "sum" in str(call.node.target) else "multiply"
    return arrays.accumulate(call.operand(x), name, x.axis(dim))


@rule("logcumsumexp")
def _logcumsumexp(call: Call, x: Tensor, dim: int) -> Tensor:
    def add(a: Tensor, b: Tensor) -> list[Tensor]:
        high, low = a.maximum(b), a.minimum(b)
        return [
            where(low.eq(high), high + math.log(2), high + (low - high).exp().apply("log_plus_one"))
        ]

    return arrays.scan([x.widened()], [-math.inf], x.axis(dim), add)[0]


@rule("cummax", "cummin")
def _running_extreme(call: Call, x: Tensor, dim: int) -> list[Tensor]:
    """The last NaN wins, and otherwise the last of those that are equal."""
    is_largest = "max" in str(call.node.target)
    x = at_least_1d(x)

    def choose(a: Tensor, i: Tensor, b: Tensor, j: Tensor) -> list[Tensor]:
        takes = _beats(b, a, is_largest) | b.eq(a)
        return [where(takes, b, a), where(takes, j, i)]

    start = arrays.identity("maximum" if is_largest else "minimum", x.dtype)
    return arrays.scan([x, call.block.iota(x.shape, x.axis(dim))], [start, 0], x.axis(dim), choose)


def _sorted(x: Tensor, dim: int, descending: bool) -> list[Tensor]:
    """Stable, with NaN as the largest."""
    block, x = x.block, at_least_1d(x)

    def precedes(a: Tensor, b: Tensor, *_: Tensor) -> list[Tensor]:
        a, b = (b, a) if descending else (a, b)
        return [(a < b) | (b.isnan() & ~a.isnan()) if x.is_inexact else a < b]

    return block.ops(
        "sort",
        [x, block.iota(x.shape, x.axis(dim))],
        [(x.shape, x.dtype), (x.shape, torch.int64)],
        regions=[block.region([((), x.dtype)] * 2 + [((), torch.int64)] * 2, precedes)],
        dimension=x.axis(dim),
    )


@rule("sort.default", "sort.stable")
def _sort(call: Call, x: Tensor, *rest: Any) -> list[Tensor]:
    return _sorted(x, *rest[-2:])


@rule("kthvalue")
def _kth(call: Call, x: Tensor, k: Size, dim: int, *_: Any) -> list[Tensor]:
    return [arrays.sliced(each, x.axis(dim), k - 1, 1) for each in _sorted(x, dim, False)]


@rule("median")
def _median(call: Call, x: Tensor, dim: int | None = None, *_: Any) -> Tensor | list[Tensor]:
    """The lower of two in the middle, or the first NaN."""
    x, axis = (arrays.flattened(x), 0) if dim is None or not x.rank else (x, x.axis(dim))
    middle = _kth(call, x, floor_div(x.shape[axis] + 1, 2), axis)
    largest = [arrays.sliced(each, axis, 0, 1) for each in _sorted(x, axis, True)]
    found = [where(largest[0].isnan(), a, b) for a, b in zip(largest, middle, strict=True)]
    return found[0] if dim is None else found


@rule("topk")
def top_k(call: Call, x: Tensor, k: Size, dim: int, is_largest: bool, _: bool) -> list[Tensor]:
    if not (is_largest and x.is_inexact and isinstance(k, int) and x.rank):
        return [arrays.sliced(each, x.axis(dim), 0, k) for each in _sorted(x, dim, is_largest)]
    # In StableHLO's total order, only a positive NaN is the largest.
    x = where(x.isnan(), math.nan, x).move_axis(dim, -1)
    shape = [*x.shape[:-1], k]
    found = call.block.ops("chlo.top_k", [x], [(shape, x.dtype), (shape, torch.int32)], k=k)
    return [each.move_axis(-1, dim) for each in found]


@rule("_softmax", "_log_softmax", "_safe_softmax")
def _softmax(call: Call, x: Tensor, dim: int, *_: Any) -> Tensor:
    x, axes, name = call.operand(x), _axes(x, dim), str(call.node.target)
    peak = reduce(x, "maximum", axes, keeps=True)
    shifted = x - peak
    powers = shifted.exp()
    total = reduce(powers, "add", axes)
    if "log" in name:
        return shifted - _spread(total.log(), x, axes)
    result = powers * _spread(1 / total, x, axes)
    return where(peak.eq(-math.inf), 0, result) if "safe" in name else result


def _normalized(x: Tensor, axes: Sequence[int], epsilon: float) -> list[Tensor]:
    """With the mean, and the reciprocal of the standard deviation."""
    x = x.widened()
    centre, _, squares = _moments(x, axes)
    scale = (squares / arrays.product(x.shape[axis] for axis in axes) + epsilon).apply("rsqrt")
    # Written in another way than above, so that it is computed again, and not stored.
    return [(x + _spread(-centre, x, axes)) * _spread(scale, x, axes), centre, scale]


def _affine(x: Tensor, weight: Tensor | None, bias: Tensor | None, axes: Sequence[int]) -> Tensor:
    x = x * weight.to(x.dtype).expand(x.shape, axes) if weight else x
    return x + bias.to(x.dtype).expand(x.shape, axes) if bias else x


@rule("native_layer_norm")
def _layer_norm(
    call: Call, x: Tensor, shape: Any, weight: Tensor | None, bias: Tensor | None, epsilon: float
) -> list[Tensor]:
    axes = range(x.rank - len(shape), x.rank)
    result, *statistics = _normalized(x, axes, epsilon)
    return [_affine(result, weight, bias, axes), *statistics]


@rule("native_group_norm")
def _group_norm(
    call: Call, x: Tensor, weight: Tensor | None, bias: Tensor | None, *rest: Any
) -> list[Tensor]:
    groups, epsilon = rest[-2:]
    split = reshape(x, arrays.replaced(x.shape, 1, groups, floor_div(x.shape[1], groups)))
    result, *statistics = _normalized(split, range(2, split.rank), epsilon)
    return [_affine(reshape(result, x.shape), weight, bias, [1]), *statistics]


@rule("_native_batch_norm_legit_no_training")
def _batch_norm(
    call: Call,
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    centre: Tensor,
    variance: Tensor,
    _: float,
    epsilon: float,
) -> list[Tensor]:
    scale = _affine(1 / (variance.widened() + epsilon).sqrt(), weight, None, [0])
    shift = _affine(-(scale * centre), None, bias, [0])
    nothing = call.block.full(call.shape_of(1), 0, x.dtype)
    return [_affine(x.widened(), scale, shift, [1]), nothing, nothing]


@rule("_weight_norm_interface_backward")
def _weight_norm_backward(
    call: Call, grad: Tensor, direction: Tensor, length: Tensor, norm: Tensor, dim: int
) -> list[Tensor]:
    unit = direction.widened() / norm
    along = reduce(unit * grad, "add", [i for i in range(unit.rank) if i != unit.axis(dim)])
    return [(-unit * along.expand(unit.shape, [unit.axis(dim)]) + grad) * length / norm, along]


def _distances(a: Tensor, b: Tensor, power: float) -> Tensor:
    """Along the last axis."""
    gaps, axes = abs(a.widened() - b), [max(a.rank, b.rank) - 1]
    if power in (0, 1, math.inf):
        terms = gaps.ne(0).to(gaps.dtype) if power == 0 else gaps
        return reduce(terms, "maximum" if power == math.inf else "add", axes).maximum(0)
    if power == 2:
        return reduce(gaps * gaps, "add", axes).sqrt()
    return reduce(gaps.apply("power", power), "add", axes).apply("power", 1 / power)


@rule("_cdist_forward")
def _cdist(call: Call, a: Tensor, b: Tensor, power: float, _: Any) -> Tensor:
    rows = reshape(a, [*a.shape[:-1], 1, a.shape[-1]])
    return _distances(rows, reshape(b, [*b.shape[:-2], 1, *b.shape[-2:]]), power)


@rule("_pdist_forward")
def _pdist(call: Call, x: Tensor, power: float) -> Tensor:
    count, pair = x.shape[0], call.block.iota(call.shape)
    # Counted from the last pair, each row of the triangle starts at a triangular number.
    back = -pair + (call.shape[0] - 1)
    row = (((back * 8 + 1).to(torch.float64).sqrt() - 1) / 2).to(torch.int64)
    first, second = -row + (count - 2), row * (row + 1) / 2 - back + (count - 1)
    return _distances(arrays.take(x, 0, first), arrays.take(x, 0, second), power)
