"""A `torch.export.ExportedProgram` as a function `main`, with its weights beside it."""

from __future__ import annotations

import io
import math
import warnings
from typing import Any

import torch
from torch.export.graph_signature import InputKind, OutputKind

from mlirjit._errors import CompileError
from mlirjit._importers.torch import decompositions
from mlirjit._importers.torch.graph import FunctionWriter
from mlirjit._importers.torch.tensors import VALUE_ERROR, Unsupported, as_size


def import_archive(content: bytes, name: str) -> tuple[str, list[memoryview]]:
    """For what `torch.export.save` writes."""
    try:
        # It warns that the weights are read in place, from bytes that may not be written.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            program = torch.export.load(io.BytesIO(content))
    except Exception as error:
        raise CompileError(
            f"PyTorch cannot read this as an exported program: {error}", name
        ) from None
    return import_exported(program)


def import_exported(given: Any) -> tuple[str, list[memoryview]]:
    if not isinstance(given, torch.export.ExportedProgram):
        raise TypeError(
            "source: expected what torch.export.export(model, arguments) gives, "
            f"got {type(given).__name__}"
        )
    # PyTorch warns of its own use of what it has deprecated.
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        try:
            program = given.run_decompositions(decompositions.table())
        except Exception as error:
            hint = "hint: if the model changes buffers that share memory, export with strict=True"
            message = f"PyTorch cannot decompose this program: {error!r}"
            raise CompileError(message, "<torch>")._with_note(hint) from error
    try:
        return _write(program, given)
    except Unsupported as reason:
        raise CompileError(f"cannot import a program {reason}", "<torch>") from None


def _write(program: Any, given: Any) -> tuple[str, list[memoryview]]:
    writer, signature = FunctionWriter(), program.graph_signature
    changed = {
        spec.target for spec in signature.output_specs if spec.kind.name.endswith("MUTATION")
    }
    tensors = program.state_dict | program.constants
    nodes = program.graph.find_nodes(op="placeholder")
    inputs: dict[str, Any] = {}
    examples = []
    for spec, node in zip(signature.input_specs, nodes, strict=True):
        example = node.meta.get("val")
        value: Any
        if spec.kind == InputKind.USER_INPUT:
            examples.append(example)
        if spec.kind == InputKind.USER_INPUT and isinstance(example, torch.Tensor):
            value = writer.argument(node.name, example.shape, example.dtype, node.name in changed)
        elif spec.kind == InputKind.USER_INPUT:
            is_number = not isinstance(example, str | None)
            value = writer.number(node.name, example) if is_number else example
        elif not isinstance(tensors.get(spec.target), torch.Tensor):
            raise Unsupported(f"that has effects, or holds an object ({spec.target or node.name})")
        elif spec.target in changed:
            value = writer.state(spec.target, tensors[spec.target])
        else:
            value = writer.constant(tensors[spec.target]) if node.users else None
        inputs[node.name] = value
    by_target = inputs | {
        s.target: inputs[n.name] for s, n in zip(signature.input_specs, nodes, strict=True)
    }
    writer.bind_sizes()
    _check_ranges(writer, program, examples)
    _check_guards(writer, given, examples)
    results, changes = [], []
    for spec, result in zip(
        signature.output_specs, writer.run(program.graph, list(inputs.values())), strict=True
    ):
        if spec.kind.name.endswith("MUTATION"):
            changes.append(
                (
                    (inputs if spec.kind == OutputKind.USER_INPUT_MUTATION else by_target)[
                        spec.target
                    ],
                    result,
                )
            )
        elif not isinstance(result, str | None):
            results.append(result)
    return writer.finish(results, changes), writer.weights


def _check_ranges(writer: FunctionWriter, program: Any, examples: list[Any]) -> None:
    block = writer.block
    names = program.graph_signature.user_inputs
    for name, example in zip(names, examples, strict=True):
        is_tensor = isinstance(example, torch.Tensor)
        for axis, size in enumerate(map(as_size, example.shape if is_tensor else [example])):
            if (bounds := program.range_constraints.get(size)) is None:
                continue
            subject = f"dimension {axis} of {name}" if is_tensor else name
            actual = block.scalar(size, torch.int64)
            # PyTorch traces with sizes from 2, and then takes 0 and 1 as well.
            if bounds.lower.is_Integer and bounds.lower > 2:
                message = f"{subject} is {{0}}, but was exported for at least {{1}}"
                block.require(actual >= bounds.lower, VALUE_ERROR, message, actual, bounds.lower)
            if bounds.upper.is_Integer:
                message = f"{subject} is {{0}}, but was exported for at most {{1}}"
                block.require(actual <= bounds.upper, VALUE_ERROR, message, actual, bounds.upper)


def _check_guards(writer: FunctionWriter, program: Any, examples: list[Any]) -> None:
    """What else the tracing assumed of the sizes, which PyTorch keeps as Python."""
    if not (guards := getattr(program, "_guards_code", ())):
        return
    args, kwargs = torch.utils._pytree.tree_unflatten(examples, program.call_spec.in_spec)
    names = program.module_call_graph[0].signature.forward_arg_names or ()
    arguments = (
        {"args": args, "kwargs": kwargs, "flat_args": examples}
        | dict(zip(names, args, strict=False))
        | kwargs
    )
    # PyTorch numbers the names of what `*rest` takes.
    if rest := [name for name in names if name.endswith("_0") and name[:-2] not in arguments]:
        arguments[rest[-1][:-2]] = args[list(names).index(rest[-1]) :]
    scope = {
        "L": arguments,
        "math": math,
        "torch": torch,
        "max": torch.sym_max,
        "min": torch.sym_min,
    }
    for guard in guards:
        try:
            holds = eval(guard, scope)
        except (LookupError, NameError, AttributeError):
            raise Unsupported(f"that assumes {guard}") from None
        writer.block.require(holds, VALUE_ERROR, f"the program was exported for {guard}")
