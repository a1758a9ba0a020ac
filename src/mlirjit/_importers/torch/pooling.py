"""Pooling, in any number of dimensions, and resizing with a filter."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import torch

from mlirjit._importers.torch import arrays
from mlirjit._importers.torch.arrays import reduce, replaced, reshape
from mlirjit._importers.torch.indexing import scatter_along
from mlirjit._importers.torch.table import Call, rule
from mlirjit._importers.torch.tensors import Shape, Size, Tensor, Unsupported, where


def _rank_of(call: Call) -> int:
    """From the op's name, as in avg_pool2d."""
    return int(str(call.node.target).partition("pool")[2][0])


class _Windows:
    def __init__(
        self,
        call: Call,
        before: Shape,
        after: Shape,
        taps: Any,
        strides: Any,
        padding: Any,
        dilations: Any = (1,),
    ) -> None:
        self.block, rank = call.block, _rank_of(call)
        self.before, self.after = before[-rank:], after[-rank:]
        self.taps, self.strides, self.low, self.dilations = (
            list(numbers) * (rank // len(numbers))
            for numbers in (taps, strides or taps, padding, dilations)
        )
        self.asked = list(self.taps)
        for axis, size in enumerate(self.before):
            # A lone window may be far larger than its image.
            if self.after[axis] == 1 and isinstance(size, int):
                reach = -(-(size + self.low[axis]) // self.dilations[axis])
                self.taps[axis] = min(self.taps[axis], reach)
        each = zip(
            self.before, self.after, self.taps, self.strides, self.low, self.dilations, strict=True
        )
        # With `ceil_mode`, the last window may reach past the padding.
        self.high = [(m - 1) * s + (k - 1) * d + 1 - n - p for n, m, k, s, p, d in each]

    def slide(self, tensors: Sequence[Tensor], starts: Sequence[Any], combine: Any) -> list[Tensor]:
        high = [max(n, 0) if isinstance(n, int) else n for n in self.high]
        padded = [arrays.pad(x, n, self.low, high) for x, n in zip(tensors, starts, strict=True)]
        return arrays.slide(padded, starts, self.taps, self.strides, self.dilations, combine)

    def counts(self, includes_padding: bool) -> Tensor:
        """How many elements each window has."""
        counts = self.block.full(self.after, 1, torch.int64)
        for axis, (size, low) in enumerate(zip(self.before, self.low, strict=True)):
            start = self.block.iota(self.after, axis) * self.strides[axis] - low
            edge = low * includes_padding
            counts *= (start + self.asked[axis]).minimum(size + edge) - start.maximum(-edge)
        return counts


def _add(a: Tensor, b: Tensor) -> list[Tensor]:
    return [a + b]


@rule("avg_pool1d", "avg_pool2d", "avg_pool3d")
def _average(
    call: Call,
    x: Tensor,
    taps: Any,
    strides: Any,
    padding: Any,
    _: bool,
    includes_padding: bool,
    divisor: int | None = None,
) -> Tensor:
    windows = _Windows(call, x.shape, call.shape, taps, strides, padding)
    [sums] = windows.slide([x.widened()], [0], _add)
    return sums / (divisor or windows.counts(includes_padding))


@rule("avg_pool2d_backward", "avg_pool3d_backward")
def _average_backward(
    call: Call,
    grad: Tensor,
    x: Tensor,
    taps: Any,
    strides: Any,
    padding: Any,
    _: bool,
    includes_padding: bool,
    divisor: int | None,
) -> Tensor:
    at = _Windows(call, x.shape, grad.shape, taps, strides, padding)
    low, high = (
        [k - 1 - n for k, n in zip(at.taps, ends, strict=True)] for ends in (at.low, at.high)
    )
    shares = grad.widened() / (divisor or at.counts(includes_padding))
    spread = arrays.pad(shares, 0, low, high, [stride - 1 for stride in at.strides])
    return arrays.slide([spread], [0], at.taps, [], [], _add)[0]


def _larger(a: Tensor, i: Tensor, b: Tensor, j: Tensor) -> list[Tensor]:
    """Of two elements and their places, which are negative outside the window."""
    takes = ((b > a) | b.isnan() | (i < 0)) & (j >= 0)
    return [where(takes, b, a), where(takes, j, i)]


@rule("max_pool2d_with_indices", "max_pool3d_with_indices")
def _maximum(
    call: Call, x: Tensor, taps: Any, strides: Any, padding: Any, dilations: Any, _: bool
) -> list[Tensor | None]:
    windows = _Windows(call, x.shape, call.shape, taps, strides, padding, dilations)
    x = x.widened()
    least = arrays.identity("maximum", x.dtype)
    if not call.uses(1):
        return [*windows.slide([x], [least], lambda a, b: [a.maximum(b)]), None]

    places = reshape(call.block.iota([arrays.product(windows.before)]), windows.before)
    return [*windows.slide([x, places.expand(x.shape)], [least, -1], _larger)]


@rule("max_pool2d_with_indices_backward", "max_pool3d_with_indices_backward")
@rule("adaptive_max_pool2d_backward", "adaptive_max_pool3d_backward")
def _maximum_backward(call: Call, grad: Tensor, x: Tensor, *rest: Any) -> Tensor:
    def flat(tensor: Tensor) -> Tensor:
        rank = _rank_of(call)
        return reshape(tensor, [*tensor.shape[:-rank], arrays.product(tensor.shape[-rank:])])

    zeros = flat(call.block.full(x.shape, 0, arrays.summing_dtype(x.dtype)))
    return scatter_along(zeros, -1, flat(rest[-1]), flat(grad), operator.add)


def _bins(x: Tensor, size: Size, count: Size) -> tuple[Tensor, Tensor]:
    """For each of `count` bins, which of `size` elements it has, and how many."""
    bins, elements = (x.block.iota([count, size], axis) for axis in (0, 1))
    has = (elements >= bins * size / count) & (elements * count < (bins + 1) * size)
    return has, reduce(has.to(torch.int64), "add", [1])


@rule("adaptive_avg_pool1d", "_adaptive_avg_pool2d", "_adaptive_avg_pool3d")
def _adaptive(call: Call, x: Tensor, _: Any) -> Tensor:
    x = x.widened()
    for axis in range(x.rank - _rank_of(call), x.rank):
        size, count = x.shape[axis], call.shape[axis]
        if isinstance(size, int) and isinstance(count, int) and count and size % count == 0:
            x = arrays.mean(reshape(x, replaced(x.shape, axis, count, size // count)), [axis + 1])
            continue
        (has, lengths), shape = _bins(x, size, count), replaced(x.shape, axis, count, size)
        terms = x.expand(shape, [i for i in range(len(shape)) if i != axis])
        x = reduce(where(has.expand(shape, [axis, axis + 1]), terms, 0), "add", [axis + 1])
        x /= lengths.expand(x.shape, [axis])
    return x


@rule("adaptive_max_pool2d", "adaptive_max_pool3d")
def _adaptive_maximum(call: Call, x: Tensor, _: Any) -> list[Tensor]:
    x, first = x.widened(), x.rank - _rank_of(call)
    places = reshape(call.block.iota([arrays.product(x.shape[first:])]), x.shape[first:]).expand(
        x.shape
    )
    starts = [arrays.identity("maximum", x.dtype), -1]
    for axis in reversed(range(first, x.rank)):
        size, count = x.shape[axis], call.shape[axis]
        shape = replaced(x.shape, axis, count, size)
        kept = [i for i in range(len(shape)) if i != axis]
        has = _bins(x, size, count)[0].expand(shape, [axis, axis + 1])
        terms = [x.expand(shape, kept), where(has, places.expand(shape, kept), -1)]
        x, places = arrays.reduce_all(terms, starts, [axis + 1], _larger)
    return [x, places]


@rule("_adaptive_avg_pool2d_backward", "_adaptive_avg_pool3d_backward")
def _adaptive_backward(call: Call, grad: Tensor, x: Tensor) -> Tensor:
    grad = grad.widened()
    for axis in range(x.rank - _rank_of(call), x.rank):
        size, count = x.shape[axis], grad.shape[axis]
        (has, lengths), shape = _bins(x, size, count), replaced(grad.shape, axis, count, size)
        shares = grad / lengths.expand(grad.shape, [axis])
        terms = shares.expand(shape, [i for i in range(len(shape)) if i != axis + 1])
        grad = reduce(where(has.expand(shape, [axis, axis + 1]), terms, 0), "add", [axis])
    return grad


@rule("_upsample_bilinear2d_aa.default", "_upsample_bicubic2d_aa.default")
def _resize(call: Call, x: Tensor, _: Any, aligns_corners: bool, *factors: float | None) -> Tensor:
    """Each axis in turn, by a filter that widens as the image shrinks."""
    if not x.is_inexact:
        raise Unsupported("on integers")
    block, x = call.block, x.widened()
    for axis, factor in ((3, factors[1]), (2, factors[0])):
        size, count = (block.scalar(n, x.dtype) for n in (x.shape[axis], call.shape[axis]))
        if aligns_corners:
            step = where(count > 1, (size - 1) / (count - 1), 0)
        else:
            step = block.scalar(1 / factor, x.dtype) if factor else size / count
        # PyTorch leaves an axis alone if its size stays, whatever the factor.
        step = where(count.eq(size), 1, step)
        new, old = (block.iota([call.shape[axis], x.shape[axis]], i).to(x.dtype) for i in (0, 1))
        gap = abs((old + 0.5 - (new + 0.5) * step) / step.maximum(1))
        weights = (1 - gap).maximum(0)
        if "cubic" in str(call.node.target):
            far = where(gap < 2, (((gap - 5) * gap + 8) * gap - 4) * -0.5, 0)
            weights = where(gap < 1, (gap * 1.5 - 2.5) * gap * gap + 1, far)
        weights = weights / reduce(weights, "add", [1], keeps=True)
        shape = replaced(x.shape, axis, *weights.shape)
        terms = x.expand(shape, [i for i in range(5) if i != axis])
        weights = weights.expand(shape, [axis, axis + 1])
        x = reduce(where(weights.ne(0), terms * weights, 0), "add", [axis + 1])
    return x
