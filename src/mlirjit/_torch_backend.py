"""`torch.compile(model, backend="mlirjit")`. PyTorch finds this through an entry point."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import sympy
import torch
from torch._C._dynamo.guards import compute_overlapping_tensors
from torch._dynamo.backends.common import aot_autograd
from torch._functorch.partitioners import min_cut_rematerialization_partition
from torch._subclasses.fake_tensor import unset_fake_temporarily
from torch.utils.checkpoint import CheckpointPolicy

from mlirjit._base.options import Options, options_among, options_from
from mlirjit._base.source import Source
from mlirjit._importers.torch import decompositions
from mlirjit._importers.torch.tensors import as_size
from mlirjit._importers.torch.traced import Input, Output, Traced
from mlirjit._linking.resolve import Linker
from mlirjit._modules.module import load_source
from mlirjit._values.elements import named_dtype
from mlirjit._values.foreign_memory import view_address


def backend(
    module: Any,
    examples: Sequence[Any],
    options: Mapping[str, Any] | None = None,
    mode: str | None = None,
) -> Any:
    """Compiles the forward graph, and the backward one that PyTorch derives from it.

    A `mode` tunes Inductor, and means nothing here.
    """
    if unknown := (options or {}).keys() - options_among(options or {}).keys():
        raise TypeError(f"options: expected those of mlirjit.compile, got {', '.join(unknown)}")
    compiler = functools.partial(_Compiled, options_from(options or {}))
    return aot_autograd(
        fw_compiler=compiler,
        decompositions=decompositions.table(),
        partition_fn=_partition,
        keep_inference_input_mutations=True,
    )(module, examples)


def _partition(joint: Any, *arguments: Any, **named: Any) -> Any:
    """Random numbers are kept for the backward graph, even under a checkpoint."""
    for node in joint.graph.nodes:
        if torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ()):
            node.meta.pop("recompute", None)
            for result in node.users if isinstance(node.meta["val"], list | tuple) else [node]:
                result.meta["recompute"] = CheckpointPolicy.MUST_SAVE
    return min_cut_rematerialization_partition(joint, *arguments, **named)


def _as_tensor(array: Any, dtype: Any) -> Any:
    array = np.asarray(array)
    # PyTorch does not know the dtypes of ml_dtypes.
    if array.dtype.isbuiltin != 1:
        return torch.from_numpy(array.view(f"i{array.itemsize}")).view(dtype)
    return torch.from_numpy(array)


def _check_overlap(inputs: Sequence[Input], arguments: Sequence[Any]) -> None:
    """PyTorch handles arguments that overlap when it traces, but has no guard for later ones."""
    by_storage: dict[int, list[Input]] = {}
    for each in inputs:
        if each.order is not None and (tensor := arguments[each.position]).numel():
            by_storage.setdefault(tensor.untyped_storage().data_ptr(), []).append(each)
    for group in by_storage.values():
        if len(group) > 1 and any(each.is_written for each in group):
            tensors = [arguments[each.position] for each in group]
            if any(group[i].is_written for i in compute_overlapping_tensors(tensors, False)):
                raise ValueError(
                    "a tensor that this function changes overlaps another of its arguments, which "
                    "it did not when it was compiled; pass a copy"
                )


class _Compiled:
    def __init__(self, options: Options, module: Any, _: Sequence[Any]) -> None:
        with unset_fake_temporarily():
            traced = Traced(module.graph)
        source = Source(
            traced.text.encode(),
            "<torch>",
            weights=tuple(traced.weights),
            borrows_weights=bool(traced.weights),
        )
        # It takes one list. PyTorch's wrappers pass on only the attributes of an instance.
        self._boxed_call = True
        self._main = load_source(source, options, Linker()).main
        self._inputs, self._outputs, self._draws = traced.inputs, traced.outputs, traced.draws
        # The last array for each argument, which does not keep its memory alive. To make those of
        # all its parameters again would take as long as a small model runs.
        self._arrays: dict[int, tuple[Any, Any]] = {}
        self._writes = any(each.is_written for each in traced.inputs)
        self._count = sum(output.is_result for output in traced.outputs)
        # Where each symbol's value is among the arguments: a number, or the size of an axis.
        self._symbols = {
            size: (position, axis if isinstance(example, torch.Tensor) else None)
            for position, example in enumerate(traced.examples)
            for axis, size in enumerate(map(as_size, getattr(example, "shape", [example])))
            if isinstance(size, sympy.Symbol)
        }

    def _evaluate(self, size: Any, arguments: Sequence[Any]) -> int:
        if isinstance(size, int):
            return size
        places = {symbol: self._symbols[symbol] for symbol in size.free_symbols}
        values = {
            s: arguments[i] if axis is None else arguments[i].shape[axis]
            for s, (i, axis) in places.items()
        }
        return int(size.xreplace({symbol: sympy.Integer(n) for symbol, n in values.items()}))

    def _pass(self, described: Input, value: Any, copies: list[tuple[Any, Any]]) -> Any:
        """Adds to `copies` what must be copied back after the call."""
        if described.order is None:
            return value
        place = (value.data_ptr(), value.shape, value.stride(), value.is_conj(), value.is_neg())
        known, array = self._arrays.get(described.position, (None, None))
        if known == place:
            return array
        view = value.detach().permute(described.order)
        dense = view.resolve_conj().resolve_neg().contiguous()
        if dense is not view or not view.numel():
            copies += [(view, dense)] * described.is_written
            return dense
        dtype = named_dtype(str(view.dtype).removeprefix("torch."))
        array = view_address(place[0], view.shape, dtype, None, None, True)
        self._arrays[described.position] = place, array
        return array

    def __call__(self, arguments: list[Any]) -> list[Any]:
        if self._writes:
            _check_overlap(self._inputs, arguments)
        copies: list[tuple[Any, Any]] = []
        given = [self._pass(each, arguments[each.position], copies) for each in self._inputs]
        given += [
            draw([self._evaluate(n, arguments) for n in shape]) for draw, shape in self._draws
        ]
        returned = self._main(*given)
        for view, copy in copies:
            view.copy_(copy)
        results = iter([returned] if self._count == 1 else returned or ())
        return [self._output(output, results, arguments) for output in self._outputs]

    def _output(self, output: Output, results: Any, arguments: Sequence[Any]) -> Any:
        if output.order is not None:
            tensor = _as_tensor(next(results), output.example.dtype)
            return tensor if output.order == sorted(output.order) else tensor.permute(output.order)
        if output.viewed is None:
            return next(results) if output.is_result else output.example
        base = arguments[output.viewed]
        if output.example is None:
            return base
        *lists, offset = output.example
        sizes, strides = ([self._evaluate(n, arguments) for n in numbers] for numbers in lists)
        return base.as_strided(
            sizes, strides, base.storage_offset() + self._evaluate(offset, arguments)
        )
