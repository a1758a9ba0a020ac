"""Which of PyTorch's decompositions bring a graph down to the ops that have rules."""

from __future__ import annotations

import functools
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
def for_graphs() -> dict[Any, Any]:
    """Core ATen's, and for what they leave, any other."""
    from torch._decomp import decomposition_table, get_decompositions
    from torch._refs import fft, linalg, nn, special  # noqa: F401 (They register theirs.)

    core = dict(torch._decomp._core_aten_decompositions_post_autograd())
    others = get_decompositions([op for op in decomposition_table if _is_wanted(op)])
    return {op: function for op, function in (others | core).items() if not find_rule(op)}


def for_export() -> dict[Any, Any]:
    """An exported program also has the ops that PyTorch's dispatcher would take apart."""
    composite = torch.export.default_decompositions().materialize()
    return for_graphs() | {op: function for op, function in composite.items() if not find_rule(op)}
