"""Matrix products, attention and convolutions."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import torch

from mlirjit._importers.torch import arrays
from mlirjit._importers.torch.arrays import contract, reduce, replaced, reshape
from mlirjit._importers.torch.symbols import floor_div
from mlirjit._importers.torch.table import Call, rule
from mlirjit._importers.torch.tensors import (
    Operand,
    Shape,
    Size,
    Tensor,
    Unsupported,
    common_shape,
    where,
)


def _unflattened(rows: Tensor) -> Tensor:
    """A product of the rows as they were needs no reshape between it and its neighbours."""
    is_flattened = rows.origin.rank > 2 and rows.origin.shape[-1] == rows.shape[-1]
    return rows.origin if is_flattened else rows


@rule("mm", "_int_mm")
def _mm(call: Call, a: Tensor, b: Tensor, *_: Any) -> Tensor:
    return contract(_unflattened(a), b, (-1, 0), dtype=arrays.summing_dtype(call.dtype))


@rule("bmm")
def _bmm(call: Call, a: Tensor, b: Tensor, *_: Any) -> Tensor:
    return contract(a, b, (2, 1), batch=1)


@rule("addmm.default")
def _addmm(call: Call, bias: Tensor, a: Tensor, b: Tensor, beta: Operand, alpha: Operand) -> Tensor:
    result = contract(_unflattened(a) if bias.rank < 2 else a, b, (-1, 0))
    result = result if alpha == 1 else result * alpha
    return result if beta == 0 else result + (bias if beta == 1 else bias.widened() * beta)


@rule("_weight_int8pack_mm")
def _quantized_linear(call: Call, x: Tensor, weight: Tensor, scales: Tensor) -> Tensor:
    return contract(_unflattened(x), weight, (-1, -1)) * scales


@rule("linear")
def _linear(call: Call, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    result = contract(x, weight, (-1, -1))
    return result + bias if bias else result


class _Scores:
    """The queries that share a key's head have an axis of their own, after that of the heads."""

    def __init__(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        mask: Tensor | None,
        is_causal: bool,
        scale: Operand,
    ) -> None:
        block = query.block
        heads = key.shape[-3] if key.rank > 2 else 1
        self.is_grouped = (
            query.rank > 2 and heads not in (1, query.shape[-3]) and query.shape[-3] != 1
        )
        leading = [
            Tensor(block, "", x.shape[: -2 - self.is_grouped], x.dtype) for x in (query, key, value)
        ]
        batch = (*common_shape(leading), *[heads] * self.is_grouped)
        self.batch = len(batch)
        self.key, self.value = (x.expand([*batch, *x.shape[-2:]]) for x in (key, value))
        self.rows = (
            *batch[: self.batch - self.is_grouped],
            *query.shape[-2 - self.is_grouped : -1],
        )
        self.query = self.split(query)
        depth = block.scalar(query.shape[-1], torch.float64)
        self.scale = 1 / depth.sqrt() if scale is None else scale
        scores = contract(self.query, self.key, (-1, -1), self.batch) * self.scale
        if mask and mask.dtype == torch.bool:
            mask = where(mask, block.scalar(0, scores.dtype), -math.inf)
        if mask:
            is_shared = not self.is_grouped or mask.rank < 3 or mask.shape[-3] == 1
            mask = mask.to(scores.dtype)
            if not is_shared:
                mask = self.split(mask)
            elif self.is_grouped and mask.rank > 2:
                mask = reshape(mask, replaced(mask.shape, mask.rank - 3, 1, 1))
            scores = scores + mask
        if is_causal:
            rows, columns = (
                block.iota(scores.shape, scores.rank - i).to(torch.int32) for i in (2, 1)
            )
            scores = where(columns <= rows, scores, -math.inf)
        self.scores = scores

    def split(self, x: Tensor) -> Tensor:
        """For a tensor with a row for each query."""
        x = x.expand([*self.rows, x.shape[-1]])
        if not self.is_grouped:
            return x
        heads = self.key.shape[-3]
        return reshape(x, replaced(x.shape, x.rank - 3, heads, floor_div(x.shape[-3], heads)))


def _by_row(total: Tensor, like: Tensor) -> Tensor:
    return total.expand(like.shape, range(total.rank))


def _attend(scores: _Scores, dropout: float) -> list[Tensor]:
    """With the logarithm of each row's total. A query that sees no key gives zeros."""
    if dropout:
        raise Unsupported("with dropout")
    x, keys = scores.scores, [scores.scores.rank - 1]
    peak = reduce(x, "maximum", keys)
    peak = where(peak.eq(-math.inf), 0, peak)
    powers = (x - _by_row(peak, x)).exp()
    total = reduce(powers, "add", keys)
    total = where(total.eq(0), 1, total)
    sums = contract(powers.to(scores.value.dtype), scores.value, (-1, -2), scores.batch)
    return [sums * _by_row(1 / total, sums), peak + total.log()]


@rule("scaled_dot_product_attention")
def _attention(
    call: Call,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    dropout: float,
    is_causal: bool,
    scale: Operand,
    _: bool,
) -> Tensor:
    return _attend(_Scores(query, key, value, mask, is_causal, scale), dropout)[0]


@rule("_scaled_dot_product_flash_attention_for_cpu")
def _attention_for_training(
    call: Call,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    dropout: float,
    is_causal: bool,
    mask: Tensor | None,
    scale: Operand,
) -> list[Tensor]:
    return _attend(_Scores(query, key, value, mask, is_causal, scale), dropout)


@rule("_scaled_dot_product_flash_attention_for_cpu_backward")
def _attention_backward(
    call: Call,
    grad: Tensor,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    result: Tensor,
    totals: Tensor,
    _: float,
    is_causal: bool,
    mask: Tensor | None,
    scale: Operand,
) -> list[Tensor]:
    at = _Scores(query.widened(), key.widened(), value.widened(), mask, is_causal, scale)
    grad, result = at.split(grad.widened()), at.split(result.widened())
    weights = (at.scores - _by_row(reshape(totals, at.scores.shape[:-1]), at.scores)).exp()
    drift = _by_row(reduce(grad * result, "add", [grad.rank - 1]), weights)
    by_scores = weights * (contract(grad, at.value, (-1, -1), at.batch) - drift) * at.scale

    def over_queries(a: Tensor, b: Tensor, like: Tensor) -> Tensor:
        a, b = (
            reshape(x, [*x.shape[: at.batch], arrays.product(x.shape[at.batch : -1]), x.shape[-1]])
            for x in (a, b)
        )
        sums = contract(a, b, (-2, -2), at.batch)
        return reduce(sums, "add", [i for i in range(at.batch) if like.shape[i] == 1])

    by_query = contract(by_scores, at.key, (-1, -2), at.batch)
    return [by_query, over_queries(by_scores, at.query, key), over_queries(weights, grad, value)]


def _each(numbers: Sequence[Size], count: int) -> list[Size]:
    return list(numbers) * (count // len(numbers))


def _convolve(
    x: Tensor, kernel: Tensor, shape: Shape, swapped: Sequence[str] = (), **rest: Any
) -> Tensor:
    """The first two axes of the operands named in `swapped` change roles."""
    roles = {
        "input": ("batch", "feature"),
        "kernel": ("output_feature", "input_feature"),
        "output": ("batch", "feature"),
    }
    for operand, names in roles.items():
        for axis, name in enumerate(names[::-1] if operand in swapped else names):
            rest[f"{operand}_{name}_dimension"] = axis
        rest[f"{operand}_spatial_dimensions"] = range(2, x.rank)
    return x.block.op("convolution", [x, kernel], shape, arrays.summing_dtype(x.dtype), **rest)


class _Convolution:
    """Of an image by a kernel, to features; and its two adjoints."""

    def __init__(
        self, spatial: int, strides: Any, padding: Any, dilations: Any, groups: int
    ) -> None:
        self.strides, self.padding, self.dilations = (
            _each(n, spatial) for n in (strides, padding, dilations)
        )
        self.groups = groups

    def _padded(self, image: Tensor, kernel: Shape, features: Shape) -> Tensor:
        """To what the windows cover."""
        sizes = zip(
            image.shape[2:],
            kernel[2:],
            features[2:],
            self.strides,
            self.padding,
            self.dilations,
            strict=True,
        )
        return arrays.pad(
            image,
            0,
            self.padding,
            [(m - 1) * s + (k - 1) * d + 1 - n - p for n, k, m, s, p, d in sizes],
        )

    def features(self, image: Tensor, kernel: Tensor, shape: Shape) -> Tensor:
        return _convolve(
            arrays.pad(image, 0, self.padding, self.padding),
            kernel,
            shape,
            window_strides=self.strides,
            rhs_dilation=self.dilations,
            feature_group_count=self.groups,
        )

    def image(self, features: Tensor, kernel: Tensor, shape: Shape) -> Tensor:
        outputs, inputs, *taps = kernel.shape
        kernel = reshape(kernel, [self.groups, outputs // self.groups, inputs, *taps]).move_axis(
            1, 2
        )
        kernel = reshape(kernel, [self.groups * inputs, outputs // self.groups, *taps])
        low = [(k - 1) * d - p for k, d, p in zip(taps, self.dilations, self.padding, strict=True)]
        sizes = zip(shape[2:], features.shape[2:], self.strides, self.padding, strict=True)
        high = [n + p - (m - 1) * s - 1 for n, m, s, p in sizes]
        return _convolve(
            arrays.pad(features, 0, low, high, [stride - 1 for stride in self.strides]),
            arrays.flip(kernel, range(2, kernel.rank)),
            shape,
            rhs_dilation=self.dilations,
            feature_group_count=self.groups,
        )

    def kernel(self, image: Tensor, features: Tensor, shape: Shape) -> Tensor:
        return _convolve(
            self._padded(image, shape, features.shape),
            features,
            shape,
            ["input", "kernel", "output"],
            window_strides=self.dilations,
            rhs_dilation=self.strides,
            batch_group_count=self.groups,
        )


@rule("convolution")
def _convolution(
    call: Call,
    x: Tensor,
    kernel: Tensor,
    bias: Tensor | None,
    strides: Any,
    padding: Any,
    dilations: Any,
    is_transposed: bool,
    _: Any,
    groups: int,
) -> Tensor:
    plan = _Convolution(x.rank - 2, strides, padding, dilations, groups)
    result = (plan.image if is_transposed else plan.features)(x, kernel, call.shape)
    return result + bias.expand(result.shape, [1]) if bias else result


@rule("convolution_backward")
def _convolution_backward(
    call: Call,
    grad: Tensor,
    x: Tensor,
    kernel: Tensor,
    _: Any,
    strides: Any,
    padding: Any,
    dilations: Any,
    is_transposed: bool,
    __: Any,
    groups: int,
    wanted: Sequence[bool],
) -> list[Tensor | None]:
    plan = _Convolution(x.rank - 2, strides, padding, dilations, groups)
    image, features = (grad, x) if is_transposed else (x, grad)
    return [
        (plan.features if is_transposed else plan.image)(grad, kernel, x.shape)
        if wanted[0]
        else None,
        plan.kernel(image, features, kernel.shape) if wanted[1] else None,
        reduce(grad.widened(), "add", [0, *range(2, x.rank)]) if wanted[2] else None,
    ]
