"""Ops that make tensors, or rearrange them by position."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import sympy
import torch
from torch.multiprocessing.reductions import StorageWeakRef

from mlirjit._importers.torch import arrays
from mlirjit._importers.torch.arrays import replaced, reshape
from mlirjit._importers.torch.elementwise import imag, make_complex, real
from mlirjit._importers.torch.symbols import from_the_end, larger, smaller
from mlirjit._importers.torch.table import Call, rule
from mlirjit._importers.torch.tensors import (
    INDEX_ERROR,
    VALUE_ERROR,
    Operand,
    Size,
    Tensor,
    Unsupported,
    as_size,
    where,
)


@rule("alias", "clone", "detach", "_to_copy", "lift_fresh_copy", "resolve_conj", "resolve_neg")
@rule("lift_fresh", "lift", "view.default", "_unsafe_view", "unsqueeze")
@rule("prims.convert_element_type", "prims.view_of", "prims.clone", "prims.reshape")
@rule("prims.squeeze", "prims.collapse_view", "prims.collapse", "prims.split_dim")
def _same_elements(call: Call, x: Tensor, *_: Any) -> Tensor:
    return reshape(x.to(call.dtype), call.shape)


@rule("squeeze")
def _squeeze(call: Call, x: Tensor, dims: Sequence[int] | int | None = None) -> Tensor:
    for dim in [dims] if isinstance(dims, int) else range(x.rank) if dims is None else dims:
        if x.rank and not isinstance(x.shape[dim], int):
            is_kept = call.block.scalar(x.shape[dim], torch.int64).ne(1)
            message = f"squeeze was traced where dimension {dim} is not 1, and so cannot drop it"
            call.block.require(is_kept, VALUE_ERROR, message)
    return reshape(x, call.shape)


@rule("view.dtype", "prims.view_of_dtype")
def _reinterpret(call: Call, x: Tensor, _: Any) -> Tensor:
    old, new = x.dtype.itemsize, call.dtype.itemsize
    if x.dtype.is_complex or call.dtype.is_complex or torch.bool in (x.dtype, call.dtype):
        raise Unsupported(f"from {x.dtype} to {call.dtype}")
    x = reshape(x, [*call.shape, new // old]) if new > old else x
    shape = [*x.shape, old // new] if new < old else call.shape
    return call.block.op("bitcast_convert", [x], shape, call.dtype)


@rule("view_as_real")
def _view_as_real(call: Call, x: Tensor) -> Tensor:
    parts = [part(call, x).expand(call.shape, range(x.rank)) for part in (real, imag)]
    return where(call.block.iota(call.shape, x.rank).eq(0), *parts)


@rule("view_as_complex")
def _view_as_complex(call: Call, x: Tensor) -> Tensor:
    return make_complex(call, *(arrays.sliced(x, x.rank - 1, part, 1) for part in (0, 1)))


@rule("expand")
def _expand(call: Call, x: Tensor, *_: Any) -> Tensor:
    return x.expand(call.shape)


@rule("prims.broadcast_in_dim")
def _broadcast(call: Call, x: Tensor, _: Any, axes: Sequence[int]) -> Tensor:
    return x.expand(call.shape, axes)


@rule("copy")
def _copy(call: Call, _: Tensor, source: Operand, *__: Any) -> Tensor:
    return call.block.full(call.shape, source, call.dtype)


@rule("permute", "prims.transpose")
def _permute(call: Call, x: Tensor, order: Sequence[int]) -> Tensor:
    return x.permute(order)


@rule("flip", "prims.rev")
def _flip(call: Call, x: Tensor, dims: Sequence[int]) -> Tensor:
    return arrays.flip(x, map(x.axis, dims)) if x.rank else x


@rule("repeat")
def _repeat(call: Call, x: Tensor, counts: Sequence[Size]) -> Tensor:
    x = reshape(x, [1] * (len(counts) - x.rank) + [*x.shape])
    pairs = [size for pair in zip(counts, x.shape, strict=True) for size in pair]
    return reshape(x.expand(pairs, range(1, len(pairs), 2)), call.shape)


def _start(index: Size | None, size: Size) -> Size:
    return 0 if index is None else smaller(larger(from_the_end(index, size), 0), size)


@rule("slice.Tensor")
def _slice(call: Call, x: Tensor, dim: int, start: Size, _: Size, step: Size) -> Tensor:
    axis = x.axis(dim)
    return arrays.sliced(x, axis, _start(start, x.shape[axis]), call.shape[axis], step)


@rule("slice_scatter")
def _slice_scatter(
    call: Call, x: Tensor, part: Tensor, dim: int, start: Size, _: Size, step: Size
) -> Tensor:
    return arrays.with_slice(x, part, x.axis(dim), _start(start, x.shape[dim]), step)


def _position(call: Call, index: Size, size: Size) -> Size:
    is_valid = sympy.And(sympy.Ge(index, -size), sympy.Lt(index, size))
    message = "index {0} is out of bounds for a dimension of size {1}"
    call.block.require(is_valid, INDEX_ERROR, message, index, size)
    return from_the_end(index, size)


@rule("select.int")
def _select(call: Call, x: Tensor, dim: int, index: Size) -> Tensor:
    return arrays.sliced(x, x.axis(dim), _position(call, index, x.shape[dim]), 1)


@rule("select_scatter")
def _select_scatter(call: Call, x: Tensor, part: Tensor, dim: int, index: Size) -> Tensor:
    part = reshape(part, replaced(x.shape, x.axis(dim), 1))
    return arrays.with_slice(x, part, x.axis(dim), _position(call, index, x.shape[dim]))


@rule("split_with_sizes")
def _split(call: Call, x: Tensor, sizes: Sequence[Size], dim: int) -> list[Tensor]:
    return [arrays.sliced(x, x.axis(dim), sum(sizes[:i]), size) for i, size in enumerate(sizes)]


@rule("cat", "prims.cat")
def _cat(call: Call, parts: Sequence[Tensor], dim: int) -> Tensor:
    # An empty vector may stand among tensors of any rank.
    parts = [part.to(call.dtype) for part in parts if 0 not in part.shape]
    return arrays.concatenate(parts, parts[0].axis(dim)) if parts else _zeros(call)


@rule("diagonal.default")
def _diagonal(call: Call, x: Tensor, offset: int, first: int, second: int) -> Tensor:
    *others, along = (call.block.iota(call.shape, axis) for axis in range(len(call.shape)))
    own = {x.axis(first): along + max(-offset, 0), x.axis(second): along + max(offset, 0)}
    indices = [own[axis] if axis in own else others.pop(0) for axis in range(x.rank)]
    return arrays.lookup(x, call.shape, indices)


@rule("diagonal_scatter")
def _diagonal_scatter(
    call: Call, x: Tensor, part: Tensor, offset: int, first: int, second: int
) -> Tensor:
    indices = [call.block.iota(x.shape, axis) for axis in range(x.rank)]
    row, column = indices[first], indices[second]
    along = (column if offset < 0 else row).minimum(part.shape[-1] - 1)
    others = [index for index in indices if index is not row and index is not column]
    return where((column - row).eq(offset), arrays.lookup(part, x.shape, [*others, along]), x)


@rule("unfold", "unfold_copy")
def _unfold(call: Call, x: Tensor, dim: int, _: int, step: int) -> Tensor:
    *indices, tap = (call.block.iota(call.shape, axis) for axis in range(len(call.shape)))
    if not x.rank:
        return x.expand(call.shape)
    indices[dim] = indices[dim] * step + tap
    return arrays.lookup(x, call.shape, indices)


def shares_storage(*nodes: Any) -> bool:
    examples = [node.meta.get("val") for node in nodes]
    if not all(isinstance(example, torch.Tensor) for example in examples):
        return False
    return len({StorageWeakRef(example.untyped_storage()) for example in examples}) == 1


def _storage(call: Call) -> tuple[Tensor, Size]:
    """The memory that the op's first argument is a view of, and the offset of its start."""
    node = call.node.args[0]
    while node.all_input_nodes and shares_storage(node, node.all_input_nodes[0]):
        node = node.all_input_nodes[0]
    base = node.meta["val"]
    order = memory_order(base)
    if order is None or base.dtype != call.dtype:
        raise Unsupported("of a tensor that has gaps")
    flat = arrays.flattened(call.importer.value_of(node).permute(order))
    return flat, as_size(base.storage_offset())


def memory_order(example: Any) -> list[int] | None:
    """The permutation that makes a tensor contiguous, if there is one."""
    sizes, strides = (
        [as_size(n) for n in numbers] for numbers in (example.shape, example.stride())
    )
    order: list[int] = []
    left, step = list(range(len(sizes))), sympy.Integer(1)
    while left:
        fits = [
            i for i in left if sizes[i] == 1 or 0 in sizes or sympy.expand(strides[i] - step) == 0
        ]
        if not fits:
            return None
        order.insert(0, fits[-1])
        left.remove(fits[-1])
        step *= sizes[order[0]]
    return order


def _offsets(call: Call, shape: Sequence[Size], strides: Sequence[Size], start: Size) -> Tensor:
    offsets = call.block.full(shape, start, torch.int64)
    for axis, stride in enumerate(strides):
        offsets += call.block.iota(shape, axis) * stride
    return offsets


@rule("as_strided", "prims.as_strided")
def _as_strided(call: Call, _: Tensor, shape: Any, strides: Any, *__: Any) -> Tensor:
    flat, first = _storage(call)
    offsets = _offsets(call, shape, strides, as_size(call.inferred.storage_offset()) - first)
    return arrays.lookup(flat, shape, [arrays.checked(offsets, flat.count)])


@rule("as_strided_scatter", "prims.as_strided_scatter")
def _as_strided_scatter(
    call: Call, x: Tensor, part: Tensor, shape: Any, strides: Any, start: Size | None
) -> Tensor:
    flat, first = _storage(call)
    own = call.node.args[0].meta["val"]
    offset = as_size(own.storage_offset())
    places = _offsets(call, shape, strides, (offset if start is None else start) - first)
    flat = arrays.scatter(
        flat, {0: arrays.checked(places, flat.count)}, part, 0, lambda _, new: new
    )
    kept = _offsets(call, x.shape, [*map(as_size, own.stride())], offset - first)
    return arrays.lookup(flat, x.shape, [kept])


@rule("resize")
def _resize(call: Call, x: Tensor, *_: Any) -> Tensor:
    return arrays.pad(arrays.flattened(x), 0, [0], [arrays.product(call.shape) - x.count])


@rule("constant_pad_nd")
def _constant_pad(call: Call, x: Tensor, amounts: Sequence[Size], value: Operand) -> Tensor:
    return arrays.pad(x, value, amounts[-2::-2], amounts[::-2])


_EDGE_PADS = [f"{kind}_pad{rank}d" for kind in ("reflection", "replication") for rank in (1, 2, 3)]


def _unpadded(
    call: Call, x: Tensor, shape: Sequence[Size], amounts: Sequence[Size]
) -> list[Tensor]:
    """Where each element of the padded shape comes from."""
    indices = [call.block.iota(shape, axis) for axis in range(x.rank)]
    for axis, low in zip(range(x.rank - 1, -1, -1), amounts[::2], strict=False):
        index, last = indices[axis] - low, x.shape[axis] - 1
        reflects = "reflection" in str(call.node.target)
        indices[axis] = (-abs(abs(index) - last) + last if reflects else index).clamp(0, last)
    return indices


@rule(*_EDGE_PADS)
def _pad_from_edges(call: Call, x: Tensor, amounts: Sequence[Size]) -> Tensor:
    return arrays.lookup(x, call.shape, _unpadded(call, x, call.shape, amounts))


@rule(*(f"{name}_backward" for name in _EDGE_PADS))
def _pad_backward(call: Call, grad: Tensor, x: Tensor, amounts: Sequence[Size]) -> Tensor:
    indices = dict(enumerate(_unpadded(call, x, grad.shape, amounts)))
    return arrays.scatter(_zeros(call).widened(), indices, grad, 0, Tensor.__add__)


@rule("empty", "empty_strided", "empty_permuted", "prims.empty_strided", "prims.empty_permuted")
@rule("_efficientzerotensor")
def _zeros(call: Call, *_: Any) -> Tensor:
    return call.block.full(call.shape, 0, call.dtype)


@rule("full", "full_like", "fill", "prims.fill")
def _full(call: Call, _: Any, value: Operand, *__: Any) -> Tensor:
    return call.block.full(call.shape, value, call.dtype)


@rule("scalar_tensor")
def _scalar_tensor(call: Call, value: Operand, *_: Any) -> Tensor:
    return call.block.scalar(value, call.dtype)


@rule("arange.start_step")
def _arange(call: Call, start: Operand, _: Operand, step: Operand, *__: Any) -> Tensor:
    dtype = torch.float64 if call.dtype.is_floating_point else torch.int64
    return call.block.iota(call.shape).to(dtype).apply("multiply", step).apply("add", start)


@rule("linspace.default")
def _linspace(call: Call, *rest: Any) -> Tensor:
    """PyTorch's kernel rounds the ends first, and its decomposition does not."""
    wide = torch.complex128 if call.dtype.is_complex else torch.float64
    start, end = (call.block.scalar(x, call.dtype).to(wide) for x in rest[:2])
    [count], index = call.shape, call.block.iota(call.shape)
    step = (end - start) / larger(count - 1, 1)
    return where(
        index * 2 + 2 <= larger(count, 2), start + step * index, end - step * (-index + (count - 1))
    )


@rule("prims.iota")
def _iota(call: Call, _: Size, start: Size, step: Size, *__: Any) -> Tensor:
    return _arange(call, start, None, step)


@rule("_fft_r2c", "_fft_c2r", "_fft_c2c")
def _fft(call: Call, x: Tensor, dims: Sequence[int], norm: int, last: Any) -> Tensor:
    kind = str(call.node.target).split(".")[1][-3:]
    if kind == "r2c" and not last:
        x, kind, last = x.to(call.dtype), "c2c", True
    is_inverse = kind == "c2r" or (kind == "c2c" and not last)
    order = [axis for axis in range(x.rank) if axis not in dims] + list(dims)
    lengths = [(x.shape if kind == "r2c" else call.shape)[axis] for axis in dims]
    if kind == "c2r":
        x = arrays.pad(x.permute(order), 0, [0], [lengths[-1] // 2 + 1 - x.shape[dims[-1]]])
    else:
        x = x.permute(order)
    result = call.block.op(
        "fft",
        [x],
        [call.shape[axis] for axis in order],
        call.dtype,
        fft_type="I" * is_inverse + "R" * (kind != "c2c") + "FFT",
        fft_length=lengths,
    )
    # StableHLO's inverse divides by the length, where `norm` says by which power of its root to.
    scale = math.prod(lengths) ** (is_inverse - norm / 2)
    return (result if scale == 1 else result * scale).permute(map(order.index, range(x.rank)))
