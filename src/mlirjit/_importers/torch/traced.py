"""A graph from `torch.compile`, whose parameters are among its arguments."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import torch

from mlirjit._errors import CompileError
from mlirjit._importers.torch.graph import FunctionWriter
from mlirjit._importers.torch.shapes import memory_order, shares_storage
from mlirjit._importers.torch.tensors import DType, Shape, Tensor, Unsupported, as_size


class Input(NamedTuple):
    position: int
    # For a tensor: the order in which `main` takes its axes, which is that of memory.
    order: list[int] | None
    is_written: bool = False


class Output(NamedTuple):
    """It is a result of `main`, unless it is a constant or a view of an argument."""

    example: Any
    is_result: bool = False
    # What puts a result's axes back.
    order: list[int] | None = None
    viewed: int | None = None


def _order_of(example: Any) -> list[int]:
    return memory_order(example) or list(range(example.ndim))


def _inverse(order: list[int]) -> list[int]:
    return sorted(range(len(order)), key=order.__getitem__)


class Traced(FunctionWriter):
    """`main` takes the `inputs`, and then a tensor for each of the `draws`."""

    # The backend checks the tensors themselves, some of which it copies.
    _checks_overlap = False

    def __init__(self, graph: Any) -> None:
        super().__init__()
        self.inputs: list[Input] = []
        self.outputs: list[Output] = []
        self.draws: list[tuple[Callable[[list[int]], Any], Shape]] = []
        self.examples = [node.meta.get("val") for node in graph.find_nodes(op="placeholder")]
        try:
            self.text = self._write(graph)
        except Unsupported as reason:
            raise CompileError(f"cannot import a graph {reason}", "<torch>") from None

    def drawn(self, draw: Callable[[list[int]], Any], shape: Shape, dtype: DType) -> Tensor:
        self.draws.append((draw, shape))
        return self.argument(f"drawn.{len(self.draws)}", shape, dtype)

    def _write(self, graph: Any) -> str:
        # A graph is functional, but for a copy at its end to each argument that it changes.
        copies = graph.find_nodes(op="call_function", target=torch.ops.aten.copy_.default)
        written = {copy.args[0]: copy.args[1] for copy in copies}
        returned = list(graph.output_node().args[0])
        for copy in copies:
            returned = [copy.args[0] if node is copy else node for node in returned]
        nodes = graph.find_nodes(op="placeholder")
        self.outputs = [self._describe(node, nodes, written) for node in returned]
        results = [
            node for node, output in zip(returned, self.outputs, strict=True) if output.is_result
        ]
        graph.output_node().args = ([*results, *written.values()],)
        for copy in copies:
            copy.replace_all_uses_with(copy.args[1])
            graph.erase_node(copy)
        graph.eliminate_dead_code()

        stored = {node: self._take(i, node, node in written) for i, node in enumerate(nodes)}
        self.bind_sizes()
        values = self.run(
            graph,
            [
                x.permute(_inverse(_order_of(node.meta["val"]))) if isinstance(x, Tensor) else x
                for node, x in stored.items()
            ],
        )
        values = [
            x.permute(_order_of(node.meta["val"])) if isinstance(x, Tensor) else x
            for node, x in zip([*results, *written], values, strict=True)
        ]
        changes = zip([stored[node] for node in written], values[len(results) :], strict=True)
        return self.finish(values[: len(results)], list(changes))

    def _take(self, position: int, node: Any, is_written: bool) -> Any:
        example = node.meta.get("val")
        if isinstance(example, torch.SymInt | torch.SymFloat | torch.SymBool):
            self.inputs.append(Input(position, None))
            return self.number(node.name, example)
        if not isinstance(example, torch.Tensor):
            return example
        if example.device.type != "cpu" or example.layout != torch.strided:
            raise Unsupported("whose tensors are not dense, or not on the CPU")
        order = _order_of(example)
        self.inputs.append(Input(position, order, is_written))
        return self.argument(
            node.name, tuple(example.shape[i] for i in order), example.dtype, is_written
        )

    def _describe(self, node: Any, placeholders: list[Any], written: Any) -> Output:
        if not isinstance(node, torch.fx.Node):
            return Output(node)
        example = node.meta.get("val")
        if node in placeholders:
            return Output(None, viewed=placeholders.index(node))
        if not isinstance(example, torch.Tensor):
            return Output(example, is_result=example is not None)
        for position, (given, base) in enumerate(zip(placeholders, self.examples, strict=True)):
            if (
                shares_storage(node, given)
                and given not in written
                and (base.dtype, base.is_conj(), base.is_neg())
                == (example.dtype, example.is_conj(), example.is_neg())
            ):
                offset = as_size(example.storage_offset()) - as_size(base.storage_offset())
                view = (
                    *([as_size(n) for n in sizes] for sizes in (example.shape, example.stride())),
                    offset,
                )
                return Output(view, viewed=position)
        return Output(example, is_result=True, order=_inverse(_order_of(example)))
