"""A `torch.export.ExportedProgram` as a function `main`, with its weights beside it."""

from __future__ import annotations

import ast
import functools
import io
import math
import sys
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
            message = f"PyTorch cannot decompose this program: {error!r}"
            raise CompileError(message, "<torch>", details=_hints_on_sharing(given)) from error
    try:
        imported = _write(program, given)
    except Unsupported as reason:
        raise CompileError(f"cannot import a program {reason}", "<torch>") from None
    _warn_of_training(given)
    return imported


def _hints_on_sharing(program: Any) -> list[str]:
    """PyTorch cannot make a program functional if it changes buffers that share memory."""
    first: dict[int, tuple[str, Any]] = {}
    hints = []
    for name, tensor in (dict(program.named_buffers()) | program.constants).items():
        if not isinstance(tensor, torch.Tensor) or tensor.layout != torch.strided:
            continue
        view = tensor.storage_offset(), tensor.shape, tensor.stride()
        other, known = first.setdefault(tensor.untyped_storage().data_ptr(), (name, view))
        if other == name or not tensor.numel():
            continue
        shared = f"hint: {other} and {name} share memory; if the model changes either,"
        if view != known:
            return [f"{shared} keep one buffer, and slice it in forward"]
        if "dynamo_compile_id" not in program.graph_module.meta:
            hints.append(f"{shared} export with strict=True")
    return hints[:1]


def _updates_statistics(node: Any) -> bool:
    if not hasattr(node.target, "_schema"):
        return False
    names = (argument.name for argument in node.target._schema.arguments)
    given = dict(zip(names, node.args, strict=False)) | node.kwargs
    is_training = given.get("training") or given.get("use_input_stats")
    return bool(is_training and given.get("running_mean"))


def _warn_of_training(program: Any) -> None:
    graphs = (module.graph for module in program.graph_module.modules() if hasattr(module, "graph"))
    if not any(_updates_statistics(node) for graph in graphs for node in graph.nodes):
        return
    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("mlirjit."):
        level, frame = level + 1, frame.f_back
    warnings.warn(
        "a BatchNorm or InstanceNorm was exported in training mode, so it normalises by each "
        "batch, and not by its running statistics; for inference, call model.eval() first",
        stacklevel=level,
    )


def _python_names(program: Any, names: list[str]) -> dict[str, str]:
    """What was exported by keyword is keyword-only, as the program lacks the order of `forward`.

    `names` has the placeholder of each leaf. A leaf that is a whole argument takes its keyword.
    """
    _, kwargs = torch.utils._pytree.tree_unflatten(names, program.call_spec.in_spec)
    chosen = {leaf: keyword for keyword, leaf in kwargs.items() if isinstance(leaf, str)}
    for name in names:
        if name not in chosen:
            own = name
            while own in chosen.values():
                own += "_"
            chosen[name] = own
    keywords = torch.utils._pytree.tree_leaves(kwargs)
    return {name: own + "=" * (name in keywords) for name, own in chosen.items() if keywords}


def _write(program: Any, given: Any) -> tuple[str, list[memoryview]]:
    writer, signature = FunctionWriter(), program.graph_signature
    changed = {
        spec.target for spec in signature.output_specs if spec.kind.name.endswith("MUTATION")
    }
    tensors = program.state_dict | program.constants
    nodes = program.graph.find_nodes(op="placeholder")
    inputs: dict[str, Any] = {}
    examples = []
    pairs = list(zip(signature.input_specs, nodes, strict=True))
    names = [node.name for spec, node in pairs if spec.kind == InputKind.USER_INPUT]
    writer.python_names = _python_names(program, names)
    for spec, node in pairs:
        example = node.meta.get("val")
        value: Any
        if spec.kind == InputKind.USER_INPUT:
            examples.append(example)
        if spec.kind == InputKind.USER_INPUT and isinstance(example, torch.Tensor):
            value = writer.argument(node.name, example.shape, example.dtype, node.name in changed)
        elif spec.kind == InputKind.USER_INPUT:
            is_number = not isinstance(example, str | None)
            value = writer.number(node.name, example) if is_number else example
        elif spec.kind == InputKind.TOKEN:
            # No op that takes one has a rule, so the walk will list them all.
            value = None
        elif not isinstance(tensors.get(spec.target), torch.Tensor):
            raise Unsupported(f"that holds an object ({spec.target or node.name})")
        elif spec.target in changed:
            value = writer.state(spec.target, tensors[spec.target])
        else:
            value = writer.constant(tensors[spec.target]) if node.users else None
        inputs[node.name] = value
    by_target = inputs | {spec.target: inputs[node.name] for spec, node in pairs}
    writer.bind_sizes()
    _check_ranges(writer, program, examples, _declared_minimums(given))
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


def _declared_minimums(program: Any) -> dict[Any, Any]:
    """By size, that of its named `Dim`. A saved program has lost them."""
    examples = (node.meta.get("val") for node in program.graph.find_nodes(op="placeholder"))
    sizes = (size for example in examples for size in getattr(example, "shape", ()))
    symbolic = next((size for size in sizes if isinstance(size, torch.SymInt)), None)
    minimums = {}
    for tracked in () if symbolic is None else symbolic.node.shape_env.tracked_fakes or ():
        constraints = getattr(tracked.symbolic_context, "constraint_sizes", None) or ()
        for size, constraint in zip(getattr(tracked.fake, "shape", ()), constraints, strict=False):
            if hasattr(constraint, "vr"):
                minimums[as_size(size)] = constraint.vr.lower
    return minimums


def _check_ranges(
    writer: FunctionWriter, program: Any, examples: list[Any], minimums: dict[Any, Any]
) -> None:
    block = writer.block
    names = program.graph_signature.user_inputs
    for name, example in zip(names, examples, strict=True):
        is_tensor = isinstance(example, torch.Tensor)
        for axis, size in enumerate(map(as_size, example.shape if is_tensor else [example])):
            if (bounds := program.range_constraints.get(size)) is None:
                continue
            subject = f"dimension {axis} of {name}" if is_tensor else name
            actual = block.scalar(size, torch.int64)
            # PyTorch records a minimum of 2 for `Dim.AUTO` too, which takes 0 and 1 as well.
            is_declared = minimums.get(size) == 2 or (bounds.lower == 1 and size.is_Symbol)
            if bounds.lower.is_Integer and (bounds.lower > 2 or is_declared):
                message = f"{subject} is {{0}}, but was exported for at least {{1}}"
                block.require(actual >= bounds.lower, VALUE_ERROR, message, actual, bounds.lower)
            if bounds.upper.is_Integer:
                message = f"{subject} is {{0}}, but was exported for at most {{1}}"
                block.require(actual <= bounds.upper, VALUE_ERROR, message, actual, bounds.upper)


class _WithoutBranches(ast.NodeTransformer):
    """`and`, `or`, `not` and `if` would each be decided once, by the example's sizes."""

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        op = ast.BitAnd() if isinstance(node.op, ast.And) else ast.BitOr()
        parts: list[ast.expr] = [*map(self.visit, node.values)]
        return functools.reduce(lambda a, b: ast.BinOp(a, op, b), parts)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        if not isinstance(node.op, ast.Not):
            return self.generic_visit(node)
        return self._call("sym_not", node.operand)

    def visit_IfExp(self, node: ast.IfExp) -> ast.expr:
        return self._call("sym_ite", node.test, node.body, node.orelse)

    def _call(self, name: str, *arguments: ast.expr) -> ast.expr:
        function = ast.Attribute(ast.Name("torch", ast.Load()), name, ast.Load())
        return ast.Call(function, [*map(self.visit, arguments)], [])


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
            holds = eval(ast.unparse(_WithoutBranches().visit(ast.parse(guard))), scope)
        except (LookupError, NameError, AttributeError):
            raise Unsupported(f"that assumes {guard}") from None
        writer.block.require(holds, VALUE_ERROR, f"the program was exported for {guard}")
