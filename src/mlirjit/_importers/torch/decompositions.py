"""Which of PyTorch's decompositions bring a graph down to the ops that have rules."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import torch

from mlirjit._importers.torch import control, indexing, pooling, products, reductions, shapes
from mlirjit._importers.torch.table import find_rule

# Importing these registers their rules.
RULE_MODULES = (control, indexing, pooling, products, reductions, shapes)


def _is_wanted(op: Any) -> bool:
    return (
        isinstance(op, torch._ops.OpOverload)
        and op.namespace == "aten"
        and not find_rule(op)
        and not op._schema.is_mutable
        and torch.Tag.nondeterministic_seeded not in op.tags
    )


@functools.cache
def _for_primitives() -> dict[Any, Any]:
    """Core ATen's, and for what they leave, any other."""
    from torch._decomp import decomposition_table, get_decompositions
    from torch._refs import fft, linalg, nn, special  # noqa: F401 (They register theirs.)

    core = dict(torch._decomp._core_aten_decompositions_post_autograd())
    others = get_decompositions([op for op in decomposition_table if _is_wanted(op)])
    return {op: function for op, function in (others | core).items() if not find_rule(op)}


def _for_each(function: Callable[..., Any], *arguments: Any, **named: Any) -> list[Any]:
    count = max(len(x) for x in arguments if isinstance(x, list | tuple))
    return [
        function(*(x[i] if isinstance(x, list | tuple) else x for x in arguments), **named)
        for i in range(count)
    ]


def _for_lists() -> dict[Any, Any]:
    """Of the ops on lists of tensors, which optimisers use."""
    names = """abs add clamp_max clamp_min div exp lerp log max mul neg pow reciprocal rsqrt sign
        sqrt sub"""
    functions = {name: getattr(torch, name) for name in names.split()} | {
        "maximum": torch.clamp_min,
        "minimum": torch.clamp_max,
        "norm": torch.linalg.vector_norm,
        "addcmul": lambda x, a, b, value=1: x + value * a * b,
        "addcdiv": lambda x, a, b, value=1: x + value * a / b,
        "copy": torch.ops.aten.copy,
    }
    return {
        getattr(packet, overload): functools.partial(_for_each, function)
        for name, function in functions.items()
        for packet in [getattr(torch.ops.aten, f"_foreach_{name}")]
        for overload in packet.overloads()
        # These two take their factors as the elements of one tensor.
        if not overload.endswith("out") and not (name.startswith("addc") and overload == "Tensor")
    }


def _interpolate(x: Any, sizes: Any, aligns_corners: bool, factors: Any) -> Any:
    """Eager PyTorch leaves an axis alone if its size stays, whatever the factor."""
    from torch._decomp.decompositions import _upsample_linear, upsample_compute_output_size
    from torch.fx.experimental.symbolic_shapes import statically_known_true

    sizes = upsample_compute_output_size(x.shape, sizes, factors)
    steps = [
        None if not factors or statically_known_true(old == new) else factors[axis]
        for axis, (old, new) in enumerate(zip(x.shape[2:], sizes, strict=True))
    ]
    return _upsample_linear(x, sizes, aligns_corners, steps)


def table() -> dict[Any, Any]:
    """With those that PyTorch's dispatcher would apply, of which a user may have added some."""
    composite = torch.export.default_decompositions().materialize()
    wanted = {op: function for op, function in composite.items() if not find_rule(op)}
    linear = {
        getattr(torch.ops.aten, f"upsample_{name}").vec: _interpolate
        for name in ("linear1d", "bilinear2d", "trilinear3d")
    }
    return _for_lists() | _for_primitives() | wanted | linear
