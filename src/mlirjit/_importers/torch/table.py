"""The ops that can be imported, and what their rules are given."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Protocol, TypeVar

import torch

from mlirjit._importers.torch.tensors import Block, DType, Operand, Shape, Tensor, as_size

Rule = TypeVar("Rule", bound=Callable[..., Any])

# By an op's name, as in "add", or that of one overload, as in "max.dim". A rule takes a Call and
# the op's arguments. Its results are then converted and reshaped to what PyTorch has inferred.
RULES: dict[str, Callable[..., Any]] = {}


def rule(*names: str) -> Callable[[Rule], Rule]:
    def register(function: Rule) -> Rule:
        RULES.update(dict.fromkeys(names, function))
        return function

    return register


def name_of(op: Any) -> str:
    return str(op if hasattr(op, "_schema") else op.__name__).removeprefix("aten.")


def find_rule(op: Any) -> Callable[..., Any] | None:
    name = name_of(op)
    if not hasattr(op, "_schema"):
        return RULES.get(name) if isinstance(op, torch._ops.HigherOrderOperator) else None
    if any(argument.is_out for argument in op._schema.arguments):
        return None
    return RULES.get(name) or RULES.get(name.rpartition(".")[0])


class Importer(Protocol):
    block: Block

    def run(self, graph: Any, arguments: list[Any]) -> list[Any]: ...
    def value_of(self, node: Any) -> Any: ...
    def drawn(self, draw: Callable[[list[int]], Any], shape: Shape, dtype: DType) -> Tensor: ...


class Call:
    def __init__(self, importer: Importer, node: Any) -> None:
        self.importer, self.node, self.block = importer, node, importer.block
        self.inferred = node.meta.get("val")

    def shape_of(self, result: int) -> Shape:
        example = (
            self.inferred[result] if isinstance(self.inferred, list | tuple) else self.inferred
        )
        return tuple(map(as_size, example.shape))

    @property
    def shape(self) -> Shape:
        return self.shape_of(0)

    @property
    def dtype(self) -> DType:
        return (
            self.inferred[0] if isinstance(self.inferred, list | tuple) else self.inferred
        ).dtype

    def uses(self, result: int) -> bool:
        return any(user.args[1:] == (result,) and user.users for user in self.node.users)

    def operand(self, value: Operand) -> Tensor:
        """In the dtype that the result is computed in."""
        if isinstance(value, Tensor):
            return value.to(self.dtype).widened()
        is_narrow = self.dtype.is_floating_point and self.dtype.itemsize < 4
        return self.block.scalar(value, torch.float32 if is_narrow else self.dtype)
