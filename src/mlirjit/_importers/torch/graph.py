"""Walking an FX graph of ATen ops, to write one function."""

from __future__ import annotations

import linecache
import operator
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import sympy
import torch

from mlirjit._errors import CompileError
from mlirjit._importers.torch import symbols
from mlirjit._importers.torch.arrays import reshape
from mlirjit._importers.torch.table import Call, find_rule, name_of
from mlirjit._importers.torch.tensors import (
    NO_PLACE,
    VALUE_ERROR,
    Block,
    DType,
    Shape,
    Tensor,
    Unsupported,
    as_size,
    bytes_of,
    element_type,
    is_static,
    literal,
    quoted,
    type_of,
)

_NUMBERS = (torch.SymInt, torch.SymFloat, torch.SymBool, int, float)
# A constant with no more elements is written out, so that sizes and scales can be folded.
_MOST_WRITTEN = 4


def _place_of(node: Any) -> tuple[str, int, int] | None:
    """The last statement in the op's traceback that is not PyTorch's own."""
    frames = re.findall(r'File "(.+?)", line (\d+)', node.meta.get("stack_trace") or "")
    own = [frame for frame in frames if not frame[0].startswith(torch.__path__[0] + "/")] or frames
    if not own:
        return None
    file, line = own[-1][0], int(own[-1][1])
    text = linecache.getline(file, line)
    return file, line, len(text) - len(text.lstrip()) + 1


def _error(problems: dict[str, Any]) -> CompileError:
    places = {text: _place_of(node) for text, node in problems.items()}
    file, line, column = next(iter(places.values())) or ("<torch>", None, None)
    notes = [f"note: {text} is used at {at[0]}:{at[1]}" for text, at in places.items() if at]
    return CompileError(
        f"cannot import these ops of PyTorch: {'; '.join(problems)}",
        file,
        line,
        column,
        linecache.getline(file, line or 0).rstrip() or None,
        notes if len(notes) > 1 else [],
    )


def _dtype_of_number(number: Any) -> DType:
    if isinstance(number, bool | torch.SymBool):
        return torch.bool
    return torch.int64 if isinstance(number, int | torch.SymInt) else torch.float64


class FunctionWriter:
    _checks_overlap = True

    def __init__(self) -> None:
        self.block = Block(symbols.evaluate)
        self.weights: list[memoryview] = []
        # For parameters that Python calls by another name. One that ends in "=" is keyword-only.
        self.python_names: dict[str, str] = {}
        self._parameters: list[str] = []
        self._globals: list[str] = []
        self._constants: dict[Any, str] = {}
        self._values: dict[Any, Any] = {}
        # The memref that each tensor of `argument` or `state` is read from, if it may change.
        self._buffers: dict[Tensor, str] = {}
        self._sizes: list[tuple[Any, Tensor, str]] = []
        self._problems: dict[str, Any] = {}

    def _parameter(self, name: str, kind: str, dtype: DType, is_exclusive: bool = False) -> str:
        own = "%" + re.sub(r"^(?=\d|_\d)|\W", "_", name, flags=re.ASCII)
        marks = ["mlirjit.exclusive"] * is_exclusive
        if dtype in (torch.int8, torch.int16, torch.int32, torch.int64):
            marks.append(f"mlirjit.element = s{element_type(dtype)}")
        if name in self.python_names:
            marks.append(f"mlirjit.name = {quoted('%' + self.python_names[name])}")
        self._parameters.append(f"{own}: {kind}" + f" {{{', '.join(marks)}}}" * bool(marks))
        return own

    def argument(self, name: str, shape: Shape, dtype: DType, is_written: bool = False) -> Tensor:
        shape = tuple(map(as_size, shape))
        kind = type_of(shape, dtype, "memref" if is_written else "tensor")
        own = self._parameter(name, kind, dtype, is_written and self._checks_overlap)
        tensor = (
            self._read(own, shape, dtype) if is_written else Tensor(self.block, own, shape, dtype)
        )
        for axis, size in enumerate(shape):
            if not isinstance(size, int):
                self._sizes.append(
                    (size, symbols.size_of(tensor, axis), f"dimension {axis} of {name}")
                )
        return tensor

    def number(self, name: str, example: Any) -> Any:
        """A parameter for a number, which must be `example` unless that is symbolic."""
        dtype = _dtype_of_number(example)
        if dtype == torch.int64:
            signed = self._parameter(name, "si64", dtype)
            own = self.block.define(f"builtin.unrealized_conversion_cast {signed} : si64 to i64")
        else:
            own = self._parameter(name, element_type(dtype), dtype)
        given = self.block.tensor(f"tensor.from_elements {own} : {type_of((), dtype)}", (), dtype)
        self._sizes.append((as_size(example), given, name))
        return as_size(example)

    def bind_sizes(self) -> None:
        """Gives the symbols their values, once all parameters are known, and checks the rest."""
        block, checks = self.block, []
        for size, actual, name in sorted(
            self._sizes, key=lambda x: not isinstance(x[0], sympy.Symbol)
        ):
            unknown = [s for s in getattr(size, "free_symbols", ()) if s not in block.known]
            if unknown == [size]:
                block.known[size] = actual
                continue
            if len(unknown) == 1 and (slope := size.diff(unknown[0])).is_Integer:
                block.known[unknown[0]] = (actual - size.subs(unknown[0], 0)) / slope
            checks.append((size, actual, name))
        for size, actual, name in checks:
            numbers = (actual, size) if actual.dtype == torch.int64 else ()
            message = f"{name} is {{0}}, but must be {{1}}" if numbers else f"{name} must be {size}"
            block.require(actual.eq(size), VALUE_ERROR, message, *numbers)

    def _value(self, tensor: Any) -> str:
        if tensor.device.type != "cpu" or tensor.layout != torch.strided or tensor.is_quantized:
            raise ValueError("source: expected the model's tensors to be dense, and on the CPU")
        if not tensor.numel():
            return "dense<>"
        if tensor.numel() <= _MOST_WRITTEN:
            return literal(tensor)
        # Tied weights are one.
        signs = tensor.is_conj(), tensor.is_neg()
        key = (tensor.data_ptr(), tensor.shape, tensor.stride(), tensor.dtype, signs)
        if key not in self._constants:
            self._constants[key] = f"dense_resource<mlirjit_weight_{len(self.weights)}>"
            self.weights.append(bytes_of(tensor))
        return self._constants[key]

    def constant(self, tensor: Any) -> Tensor:
        key = (self._value(tensor), tuple(tensor.shape), tensor.dtype)
        if key not in self.block.known:
            self.block.known[key] = self.block.constant(*key)
        return self.block.known[key]

    def state(self, name: str, tensor: Any) -> Tensor:
        """A global that starts as the tensor."""
        shape, dtype = tuple(tensor.shape), tensor.dtype
        kind = type_of(shape, dtype, "memref")
        is_clear = (
            tensor.numel() and not torch.frombuffer(bytes_of(tensor), dtype=torch.uint8).any()
        )
        start = literal(torch.zeros((), dtype=dtype)) if is_clear else self._value(tensor)
        self._globals.append(f"memref.global @{quoted(name)} : {kind} = {start} {{alignment = 64}}")
        return self._read(
            self.block.define(f"memref.get_global @{quoted(name)} : {kind}"), shape, dtype
        )

    def _read(self, buffer: str, shape: Shape, dtype: DType) -> Tensor:
        kinds = f"{type_of(shape, dtype, 'memref')} to {type_of(shape, dtype)}"
        tensor = self.block.tensor(
            f"bufferization.to_tensor {buffer} restrict writable : {kinds}", shape, dtype
        )
        self._buffers[tensor] = buffer
        self.block.aliases[tensor.name] = {tensor}
        return tensor

    def drawn(self, draw: Callable[[list[int]], Any], shape: Shape, dtype: DType) -> Tensor:
        raise Unsupported(
            "(it draws random numbers, which only torch.compile can; "
            "for dropout, call model.eval() before exporting)"
        )

    def value_of(self, node: Any) -> Any:
        return self._values[node]

    def run(self, graph: Any, arguments: Sequence[Any]) -> list[Any]:
        """The graph's results. Raises a CompileError that lists every op that it cannot take."""
        given = iter(arguments)
        self._problems |= dict(self._unknown_ops(graph))
        results: list[Any] = []
        for node in graph.nodes:
            if node.op == "placeholder":
                self._values[node] = next(given)
            elif node.op == "get_attr":
                found = operator.attrgetter(node.target)(graph.owning_module)
                self._values[node] = (
                    self.constant(found) if isinstance(found, torch.Tensor) else found
                )
            elif node.op == "output":
                results = torch.utils._pytree.tree_leaves(self._mapped(node.args[0]))
            else:
                try:
                    self._values[node] = self._call(node)
                except Unsupported as reason:
                    if not (self._problems and str(reason).startswith("with the size")):
                        self._problems.setdefault(f"{_name_of_node(node)} {reason}".strip(), node)
                    self._values[node] = self._stand_in(node.meta.get("val"))
        if self._problems:
            raise _error(self._problems)
        return results

    def _unknown_ops(self, graph: Any) -> Iterator[tuple[str, Any]]:
        for node in graph.nodes:
            if node.op == "call_function" and not (find_rule(node.target) or _needs_no_rule(node)):
                yield _name_of_node(node), node

    def _stand_in(self, example: Any) -> Any:
        """For the result of an op that failed, so that the walk can find the other failures."""
        if isinstance(example, list | tuple):
            return [self._stand_in(each) for each in example]
        if not isinstance(example, torch.Tensor):
            return as_size(example)
        try:
            return Tensor(self.block, "%missing", example.shape, example.dtype)
        except Unsupported:
            raise _error(self._problems) from None

    def _mapped(self, value: Any) -> Any:
        return torch.fx.node.map_arg(value, self._values.__getitem__)

    def _call(self, node: Any) -> Any:
        place, example = _place_of(node), node.meta.get("val")
        self.block.location = (
            f"loc({quoted(place[0])}:{place[1]}:{place[2]})" if place else NO_PLACE
        )
        if node.target is operator.getitem:
            if (results := self._values[node.args[0]]) is None:
                return self._stand_in(example)
            result = results[node.args[1]]
            if result is None and node.users:
                raise Unsupported(f"of result {node.args[1]} of {name_of(node.args[0].target)}")
            return result
        rule = find_rule(node.target)
        if not rule and not _needs_no_rule(node):
            raise Unsupported("")
        result = rule(Call(self, node), *self._arguments(node)) if rule else None
        return as_size(example) if isinstance(example, _NUMBERS) else _conformed(result, example)

    def _arguments(self, node: Any) -> list[Any]:
        """All of them, in the schema's order."""
        given, named = self._mapped(node.args), self._mapped(node.kwargs)
        rest = (
            node.target._schema.arguments[len(given) :] if hasattr(node.target, "_schema") else ()
        )
        return [*given, *(named.get(each.name, each.default_value) for each in rest)]

    def _kept(self, value: Tensor, own: Tensor | None = None) -> Tensor:
        """A copy, if a write to any buffer but its `own` could reach the value."""
        if not any(
            buffer is not own
            and buffer.dtype == value.dtype
            and not (is_static([value.count, buffer.count]) and value.count > buffer.count)
            for buffer in self.block.aliases.get(value.name.partition("#")[0], ())
        ):
            return value
        copy = f"bufferization.alloc_tensor() copy({value.name}) : {value.type}"
        return self.block.tensor(copy, value.shape, value.dtype)

    def finish(self, results: Sequence[Any], changes: Sequence[tuple[Tensor, Tensor]]) -> str:
        """The module's text. Each change pairs an `argument` or a `state` with its new value."""
        block = self.block
        changes = [
            (old, self._kept(new.to(old.dtype).expand(old.shape), old)) for old, new in changes
        ]
        results = [self._kept(x) if isinstance(x, Tensor) else x for x in results]
        for old, new in changes:
            kinds = f"{new.type}, {type_of(old.shape, old.dtype, 'memref')}"
            block.write(
                f"bufferization.materialize_in_destination {new.name} in writable "
                f"{self._buffers[old]} : ({kinds}) -> ()"
            )
        names, types = [], []
        for result in results:
            is_tensor = isinstance(result, Tensor)
            dtype = result.dtype if is_tensor else symbols.dtype_of(result)
            names.append(result.name if is_tensor else block.number(result, dtype))
            types.append(result.type if is_tensor else element_type(dtype))
        block.write(
            f"func.return {', '.join(names)} : {', '.join(types)}" if names else "func.return"
        )
        head = f"func.func @main({', '.join(self._parameters)}) -> ({', '.join(types)})"
        head += " attributes {mlirjit.in_order}" * bool(self._globals)
        return "\n".join([*self._globals, head + " {", *block.lines, "}", ""])


def _name_of_node(node: Any) -> str:
    """PyTorch wraps an op that has effects, and passes it a token."""
    name = name_of(node.target)
    return name_of(node.args[1]) if name == "with_effects" else name


def _needs_no_rule(node: Any) -> bool:
    """PyTorch has worked out a number as an expression, unless it comes from the data."""
    is_number = isinstance(node.meta.get("val"), _NUMBERS) and not node.meta.get(
        "unbacked_bindings"
    )
    return is_number or node.target is operator.getitem


def _conformed(result: Any, example: Any) -> Any:
    if result is None or example is None:
        return None
    if isinstance(example, list | tuple):
        return [_conformed(*pair) for pair in zip(result, example, strict=True)]
    result, shape = result.to(example.dtype), tuple(map(as_size, example.shape))
    return result.with_shape(shape) if result.rank == len(shape) else reshape(result, shape)
