"""Reshaping, indexing and reducing Tensors: what the ops are written in."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import sympy
import torch

from mlirjit._importers.torch.symbols import floor_div, larger
from mlirjit._importers.torch.tensors import (
    INDEX_ERROR,
    DType,
    Operand,
    Shape,
    Size,
    Tensor,
    as_size,
    element_type,
    is_static,
    type_of,
    where,
)

Combine = Callable[[Tensor, Tensor], Tensor]


def product(sizes: Iterable[Size]) -> Size:
    return as_size(math.prod(sizes))


def replaced(sizes: Sequence[Size], axis: int, *new: Size) -> Shape:
    return (*sizes[:axis], *new, *sizes[axis + 1 :])


def _runs(old: Shape, new: Shape) -> list[tuple[list[int], list[int]]]:
    """Cuts both shapes into as many runs of axes as have the same products."""
    ends = {sympy.expand(product(new[:i])): i for i in range(1, len(new) + 1)}
    cuts = {sympy.expand(product(old[:i])): i for i in range(1, len(old) + 1)}
    both = [(i, ends[size]) for size, i in cuts.items() if size in ends and size != 1]
    points = [(0, 0), *((i, j) for i, j in both if i < len(old) and j < len(new))]
    return [
        (list(range(i, k)), list(range(j, m)))
        for (i, j), (k, m) in zip(points, [*points[1:], (len(old), len(new))], strict=True)
    ]


def reshape(x: Tensor, shape: Iterable[Size]) -> Tensor:
    x, block, shape = x.origin, x.block, tuple(map(as_size, shape))
    if shape == x.shape:
        return x
    if is_static(shape):
        result = block.op("reshape", [x], shape, x.dtype)
    elif not x.rank or 0 in (*shape, *x.shape):
        result = block.op("dynamic_reshape", [x, block.vector(shape)], shape, x.dtype)
    else:
        result = _regroup(x, shape)
    result.origin = x
    return result


def _regroup(x: Tensor, shape: Shape) -> Tensor:
    """StableHLO's dynamic reshape would go through one axis, and lose what is known of the rest."""
    block, runs = x.block, _runs(x.shape, shape)
    if len(runs) < x.rank:
        middle = tuple(product(x.shape[axis] for axis in run) for run, _ in runs)
        x = block.tensor(
            f"tensor.collapse_shape {x.name} {[run for run, _ in runs]} : {x.type} into "
            + type_of(middle, x.dtype),
            middle,
            x.dtype,
        )
    x = x.with_shape(product(shape[axis] for axis in run) for _, run in runs)
    if len(runs) == len(shape):
        return Tensor(block, x.name, shape, x.dtype)
    sizes = ", ".join(str(n) if isinstance(n, int) else block.index(n) for n in shape)
    return block.tensor(
        f"tensor.expand_shape {x.name} {[run for _, run in runs]} output_shape [{sizes}] : "
        f"{x.type} into {type_of(shape, x.dtype)}",
        shape,
        x.dtype,
    )


def at_least_1d(x: Tensor) -> Tensor:
    return x if x.rank else reshape(x, [1])


def flattened(x: Tensor) -> Tensor:
    return reshape(x, [x.count])


def sliced(x: Tensor, axis: int, start: Size, length: Size, step: Size = 1) -> Tensor:
    if (start, length, step) == (0, x.shape[axis], 1):
        return x
    shape = replaced(x.shape, axis, as_size(length))
    if 0 in shape:
        return x.block.full(shape, 0, x.dtype)
    offsets, steps = replaced([0] * x.rank, axis, start), replaced([1] * x.rank, axis, step)
    kind = type_of(shape, x.dtype)
    part = _part(x, offsets, shape, steps)
    return x.block.tensor(
        f"tensor.extract_slice {x.name}{part} : {x.type} to {kind}", shape, x.dtype
    )


def with_slice(x: Tensor, part: Tensor, axis: int, start: Size, step: Size = 1) -> Tensor:
    if 0 in part.shape:
        return x
    offsets, steps = replaced([0] * x.rank, axis, start), replaced([1] * x.rank, axis, step)
    place, part = _part(x, offsets, part.shape, steps), part.to(x.dtype)
    return x.block.tensor(
        f"tensor.insert_slice {part.name} into {x.name}{place} : {part.type} into {x.type}",
        x.shape,
        x.dtype,
    )


def _part(x: Tensor, *lists: Sequence[Size]) -> str:
    def written(size: Size) -> str:
        return str(size) if isinstance(size := as_size(size), int) else x.block.index(size)

    return " ".join(f"[{', '.join(map(written, sizes))}]" for sizes in lists)


def concatenate(parts: Sequence[Tensor], axis: int) -> Tensor:
    shape = replaced(parts[0].shape, axis, sum(part.shape[axis] for part in parts))
    return parts[0].block.op("concatenate", parts, shape, parts[0].dtype, dimension=axis)


def pad(
    x: Tensor, value: Operand, low: Sequence[Size], high: Sequence[Size], gaps: Sequence[int] = ()
) -> Tensor:
    """The amounts are for the last axes, and may be negative."""
    block = x.block
    low, high, gaps = ([0] * (x.rank - len(n)) + [*map(as_size, n)] for n in (low, high, gaps))
    if all(amount == 0 for amount in (*low, *high, *gaps)):
        return x
    shape = [
        a + b + n + (n - 1) * gap for a, b, n, gap in zip(low, high, x.shape, gaps, strict=True)
    ]
    operands = [x, block.scalar(value, x.dtype)]
    if not is_static([*low, *high]):
        return block.op(
            "dynamic_pad", [*operands, *map(block.vector, (low, high, gaps))], shape, x.dtype
        )
    amounts = {"edge_padding_low": low, "edge_padding_high": high, "interior_padding": gaps}
    return block.op("pad", operands, shape, x.dtype, **amounts)


def flip(x: Tensor, axes: Iterable[int]) -> Tensor:
    return x.block.op("reverse", [x], x.shape, x.dtype, dimensions=list(axes))


def lookup(x: Tensor, shape: Sequence[Size], indices: Sequence[Tensor]) -> Tensor:
    """The elements at valid indices of that shape, one for each axis of `x`."""
    block, shape = x.block, tuple(map(as_size, shape))
    if 0 in (*shape, *x.shape):
        return block.full(shape, 0, x.dtype)
    kind, element = type_of(shape, x.dtype), element_type(x.dtype)
    sizes = ", ".join(block.index(size) for size in shape if not isinstance(size, int))
    output = block.define(f"tensor.empty({sizes}) : {kind}")
    loops = ", ".join(f"d{axis}" for axis in range(len(shape)))
    maps = ", ".join([f"affine_map<({loops}) -> ({loops})>"] * (len(indices) + 1))
    given, cast = ([block.new_name() for _ in indices] for _ in range(2))
    unused, found = block.new_name(), block.new_name()
    inputs = f"{', '.join(i.name for i in indices)} : {', '.join(i.type for i in indices)}"
    lines = [
        f"linalg.generic {{indexing_maps = [{maps}], iterator_types = "
        f"""[{", ".join(['"parallel"'] * len(shape))}]}}""",
        f"ins({inputs})" * bool(indices) + f" outs({output} : {kind}) {{",
        f"^bb0({''.join(f'{name}: i64, ' for name in given)}{unused}: {element}):",
        *(f"{b} = arith.index_cast {a} : i64 to index" for a, b in zip(given, cast, strict=True)),
        f"{found} = tensor.extract {x.name}[{', '.join(cast)}] {{mlirjit.safe}} : {x.type}",
        f"linalg.yield {found} : {element}",
        f"}} -> {kind}",
    ]
    return block.tensor("\n".join(lines), shape, x.dtype)


def checked(index: Tensor, size: Size, wraps: bool = False) -> Tensor:
    """As int64. It faults unless each is in range, or with `wraps`, counts from the end."""
    index = index.to(torch.int64)
    is_valid = (index >= (-size if wraps else 0)) & (index < size)
    culprit = reduce(where(is_valid, -(2**63), index), "maximum")
    message = "index {0} is out of bounds for a dimension of size {1}"
    index.block.require(reduce(is_valid, "and"), INDEX_ERROR, message, culprit, size)
    # The lookup may be folded, and so run before that check.
    return (where(index < 0, index + size, index) if wraps else index).minimum(size - 1).maximum(0)


def take(x: Tensor, axis: int, index: Tensor) -> Tensor:
    """As NumPy's, for valid indices."""
    shape = replaced(x.shape, axis, *index.shape)
    indices = [
        x.block.iota(shape, i + (index.rank - 1) * (i > axis))
        if i != axis
        else index.expand(shape, range(axis, axis + index.rank))
        for i in range(x.rank)
    ]
    return lookup(x, shape, indices)


def scatter(
    x: Tensor, indices: Mapping[int, Tensor], updates: Tensor, first: int, combine: Combine
) -> Tensor:
    """The indices, by axis, have one shape, which starts at axis `first` of `updates`."""
    block, common = x.block, next(iter(indices.values())).shape
    columns = [index.expand([*common, 1], range(len(common))) for index in indices.values()]
    return block.op(
        "scatter",
        [x, concatenate(columns, len(common)), updates.to(x.dtype)],
        x.shape,
        x.dtype,
        regions=[block.region([((), x.dtype)] * 2, lambda old, new: [combine(old, new)])],
        update_window_dims=[i for i in range(updates.rank) if not 0 <= i - first < len(common)],
        inserted_window_dims=list(indices),
        scatter_dims_to_operand_dims=list(indices),
        index_vector_dim=len(common),
    )


def identity(name: str, dtype: DType) -> Any:
    if name not in ("maximum", "minimum"):
        return int(name in ("multiply", "and"))
    if dtype == torch.bool:
        return name == "minimum"
    if dtype.is_floating_point:
        return math.inf if name == "minimum" else -math.inf
    return torch.iinfo(dtype).max if name == "minimum" else torch.iinfo(dtype).min


def reduce_all(
    tensors: Sequence[Tensor],
    starts: Sequence[Any],
    axes: Iterable[int],
    combine: Callable[..., Any],
) -> list[Tensor]:
    block, axes = tensors[0].block, list(axes)
    shape = [size for axis, size in enumerate(tensors[0].shape) if axis not in axes]
    return block.ops(
        "reduce",
        [*tensors, *(block.scalar(n, x.dtype) for n, x in zip(starts, tensors, strict=True))],
        [(shape, x.dtype) for x in tensors],
        regions=[block.region([((), x.dtype) for x in tensors] * 2, combine)],
        dimensions=axes,
    )


def reduce(x: Tensor, name: str, axes: Iterable[int] | None = None, keeps: bool = False) -> Tensor:
    """By one of StableHLO's functions. With `keeps`, it is broadcast to the shape that it had."""
    axes = range(x.rank) if axes is None else list(axes)
    [total] = reduce_all([x], [identity(name, x.dtype)], axes, lambda a, b: [a.apply(name, b)])
    return total.expand(x.shape, [i for i in range(x.rank) if i not in axes]) if keeps else total


def mean(x: Tensor, axes: Sequence[int]) -> Tensor:
    return reduce(x, "add", axes).apply("divide", product(x.shape[axis] for axis in axes))


def scan(
    tensors: Sequence[Tensor], starts: Sequence[Any], axis: int, combine: Callable[..., Any]
) -> list[Tensor]:
    """StableHLO writes a running total as a window that is as long as its axis."""
    block, shape = tensors[0].block, tensors[0].shape
    if not shape or 0 in shape:
        return list(tensors)
    ones, size = block.vector([1] * len(shape)), larger(shape[axis], 1)
    window = block.vector(replaced([1] * len(shape), axis, size))
    padding = block.vector(replaced([0] * 2 * len(shape), 2 * axis, size - 1))
    first = [block.scalar(n, x.dtype) for n, x in zip(starts, tensors, strict=True)]
    return block.ops(
        "custom_call",
        [*tensors, *first, window, ones, ones, ones, padding],
        [(shape, x.dtype) for x in tensors],
        regions=[block.region([((), x.dtype) for x in tensors] * 2, combine)],
        call_target_name="stablehlo.dynamic_reduce_window",
    )


def accumulate(x: Tensor, name: str, axis: int) -> Tensor:
    return scan([x], [identity(name, x.dtype)], axis, lambda a, b: [a.apply(name, b)])[0]


def slide(
    tensors: Sequence[Tensor],
    starts: Sequence[Any],
    window: Sequence[int],
    strides: Sequence[int],
    dilations: Sequence[int],
    combine: Callable[..., Any],
) -> list[Tensor]:
    """Reduces each window of the last axes."""
    block, shape = tensors[0].block, tensors[0].shape
    window, strides, dilations = (
        [1] * (len(shape) - len(n)) + [*n] for n in (window, strides, dilations)
    )
    counts = [
        floor_div(size - (taps - 1) * gap - 1, stride) + 1
        for size, taps, stride, gap in zip(shape, window, strides, dilations, strict=True)
    ]
    return block.ops(
        "reduce_window",
        [*tensors, *(block.scalar(n, x.dtype) for n, x in zip(starts, tensors, strict=True))],
        [(counts, x.dtype) for x in tensors],
        regions=[block.region([((), x.dtype) for x in tensors] * 2, combine)],
        window_dimensions=window,
        window_strides=strides,
        window_dilations=dilations,
    )


def summing_dtype(dtype: DType) -> DType:
    return torch.float32 if dtype.is_floating_point and dtype.itemsize < 4 else dtype


def contract(
    a: Tensor, b: Tensor, axes: tuple[int, int], batch: int = 0, dtype: DType = None
) -> Tensor:
    """Sums over one axis of each, in a wide enough type. The first `batch` axes are shared."""
    first, second = a.axis(axes[0]), b.axis(axes[1])
    return a.block.op(
        "dot_general",
        [a, b],
        [*replaced(a.shape, first), *replaced(b.shape, second)[batch:]],
        dtype or summing_dtype(a.dtype),
        lhs_batching_dimensions=range(batch),
        rhs_batching_dimensions=range(batch),
        lhs_contracting_dimensions=[first],
        rhs_contracting_dimensions=[second],
    )
