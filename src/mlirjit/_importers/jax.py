"""The StableHLO in JAX's objects, and in bytecode, which only jaxlib can read."""

from __future__ import annotations

import contextlib
import importlib
import re
from collections.abc import Collection, Sequence
from typing import Any

from mlirjit._errors import CompileError

_LEAST_WEIGHT_BYTES = 64 << 10


def _jaxlib(name: str) -> Any:
    return importlib.import_module(f"jaxlib.mlir.{name}")


def _new_context(is_versioned: bool) -> Any:
    if not is_versioned:
        return importlib.import_module("jax.interpreters.mlir").make_ir_context()
    context = _jaxlib("ir").Context()
    for dialect in ("stablehlo", "chlo", "sdy"):
        _jaxlib(f"dialects.{dialect}").register_dialect(context)
    return context


def _printed(module: Any) -> str:
    text = str(module.operation.get_asm(enable_debug_info=True))
    # A check of sizes has no Python line, and would be given its line in this text.
    return re.sub(r"(@shape_assertion\(.*) loc\(#loc\d*\)\n", r'\1 loc("<jax>":0:0)\n', text)


def text_of_bytecode(content: bytes, name: str) -> str:
    module = _parse_bytecode(content, name)
    _mark_arguments(module)
    return _printed(module)


def _mark_arguments(module: Any, keywords: Sequence[str] = ()) -> None:
    """Says that StableHLO's signless integers are signed, and names the last arguments of main."""
    ir = _jaxlib("ir")
    with module.context:
        for op in module.body.operations:
            own = op.attributes
            if op.operation.name != "func.func" or (
                "sym_visibility" in own and own["sym_visibility"].value != "public"
            ):
                continue
            types = own["function_type"].value.inputs
            known = own["arg_attrs"] if "arg_attrs" in own else [()] * len(types)
            marks = [{item.name: item.attr for item in each} for each in known]
            for mark, kind in zip(marks, types, strict=True):
                if found := re.search(r"[<x](i(?:8|16|32|64))>$", str(kind)):
                    mark["mlirjit.element"] = ir.TypeAttr.get(ir.Type.parse("s" + found[1]))
            if own["sym_name"].value == "main":
                for mark, name in zip(reversed(marks), reversed(keywords), strict=False):
                    mark["mlirjit.name"] = ir.StringAttr.get(f"%{name}=")
            if any(marks):
                own["arg_attrs"] = ir.ArrayAttr.get(list(map(ir.DictAttr.get, marks)))


def _keywords(tree: Any) -> list[str]:
    """A name for each leaf that was given by keyword. JAX sorts those, whatever the signature."""
    trees = importlib.import_module("jax.tree_util")
    _, given = tree.unflatten(range(tree.num_leaves))
    paths = (path for path, _ in trees.tree_leaves_with_path(given))
    return ["_".join(re.findall(r"\w+", trees.keystr(path))) for path in paths]


def _parse_bytecode(content: bytes, name: str) -> Any:
    is_versioned = content.startswith(b"StableHLO", 5)
    try:
        context = _new_context(is_versioned)
    except ImportError:
        raise CompileError(
            "StableHLO's bytecode is read by jaxlib, which is not installed",
            name,
        )._with_note("hint: install jax, or pass the program as text") from None
    ir, stablehlo = _jaxlib("ir"), _jaxlib("dialects.stablehlo")
    try:
        if is_versioned:
            return stablehlo.deserialize_portable_artifact(context, content)
        return ir.Module.parse(content, context=context)
    except (ValueError, ir.MLIRError):
        raise CompileError(
            "jaxlib cannot read this StableHLO: it is damaged, or from a newer version", name
        ) from None


def _type_of(value: Any) -> str:
    """Of an argument that the program does not use."""
    mlir = importlib.import_module("jax.interpreters.mlir")
    jax = importlib.import_module("jax")
    if jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key):
        value = jax.eval_shape(jax.random.key_data, jax.ShapeDtypeStruct(value.shape, value.dtype))
    with _jaxlib("ir").Context():
        sizes = "".join(f"{size if isinstance(size, int) else '?'}x" for size in value.shape)
        return f"tensor<{sizes}{mlir.dtype_to_ir_type(value.dtype)}>"


def _with_every_argument(
    text: str, tree: Any, values: Sequence[Any], kept: Collection[int], platform: int | None = None
) -> str:
    """JAX drops the arguments that it does not use, and may add one that names the platform."""
    ir = _jaxlib("ir")
    with _new_context(is_versioned=False), ir.Location.unknown():
        module = ir.Module.parse(text)
        if len(kept) == len(values) and platform is None:
            _mark_arguments(module, _keywords(tree))
            return _printed(module)
        symbols = ir.SymbolTable(module.operation)
        inner = symbols["main"]
        symbols.set_symbol_name(inner, "main.used")
        symbols.set_visibility(inner, "private")
        own = iter(map(str, inner.type.inputs))
        first = [] if platform is None else [next(own)]
        types = [next(own) if i in kept else _type_of(x) for i, x in enumerate(values)]
        if next(own, None):
            raise TypeError("source: this JAX program has effects, such as a callback")
        func = _jaxlib("dialects.func")
        with ir.InsertionPoint(module.body):
            main = func.FuncOp("main", (list(map(ir.Type.parse, types)), inner.type.results))
        with ir.InsertionPoint(block := main.add_entry_block()):
            passed = [
                _jaxlib("dialects.stablehlo").constant(
                    ir.Attribute.parse(f"dense<{platform}> : {kind}")
                )
                for kind in first
            ]
            passed += [block.arguments[i] for i in sorted(kept)]
            func.ReturnOp(func.CallOp(inner, passed).results)
        _mark_arguments(module, _keywords(tree))
        return _printed(module)


def _without_weights(module: Any) -> tuple[str, list[memoryview]]:
    """Its text, in which large constants are only named, and their bytes."""
    ir, weights = _jaxlib("ir"), []

    def take(op: Any) -> Any:
        # Those that Python has no format for, such as bf16, stay in the text.
        with contextlib.suppress(TypeError, ValueError, BufferError, AttributeError):
            if op.name == "stablehlo.constant" and not (value := op.attributes["value"]).is_splat:
                weight = memoryview(value)
                if weight.format != "?" and weight.nbytes >= _LEAST_WEIGHT_BYTES:
                    weights.append(weight.cast("B"))
                    name = f"dense_resource<mlirjit_weight_{len(weights) - 1}> : {value.type}"
                    op.attributes["value"] = ir.Attribute.parse(name)
        return ir.WalkResult.ADVANCE

    with module.context:
        copy = module.operation.clone(ip=False)
        copy.operation.walk(take)
        return _printed(copy), weights


def _with_constants(module: Any, constants: Sequence[Any]) -> Any:
    """A copy that holds the closed-over arrays which JAX has made the first arguments of main."""
    ir, jax = _jaxlib("ir"), importlib.import_module("jax")
    mlir, numpy = map(importlib.import_module, ("jax.interpreters.mlir", "numpy"))
    with module.context, ir.Location.unknown():
        copy = module.operation.clone(ip=False)
        main = ir.SymbolTable(copy.operation)["main"]
        for value in constants:
            if jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key):
                value = jax.random.key_data(value)
            with ir.InsertionPoint.at_block_begin(main.entry_block):
                main.arguments[0].replace_all_uses_with(mlir.ir_constant(numpy.asarray(value)))
            main.entry_block.erase_argument(0)
        own, count = main.attributes, len(constants)
        function_type = ir.FunctionType.get(main.type.inputs[count:], main.type.results)
        own["function_type"] = ir.TypeAttr.get(function_type)
        own["arg_attrs"] = ir.ArrayAttr.get(list(own["arg_attrs"])[count:])
        return copy


def import_serialized(content: bytes, name: str) -> tuple[str, list[memoryview]]:
    """For what `jax.export.Exported.serialize` gives."""
    try:
        exported = importlib.import_module("jax.export").deserialize(bytearray(content))
    except ImportError:
        raise CompileError("this is an export of JAX, which only JAX can read", name)._with_note(
            "hint: install jax and flatbuffers"
        ) from None
    except Exception as error:
        message = f"JAX cannot read this export, which may be damaged: {error!r}"
        raise CompileError(message, name) from None
    return _import_exported(exported, name)


def import_program(program: Any) -> tuple[str, list[memoryview]] | None:
    """For a `jax.stages.Lowered` or a `jax.export.Exported`. None for another object."""
    jax = importlib.import_module("jax")
    if isinstance(program, jax.stages.Lowered):
        values = jax.tree.leaves(program.args_info)
        kept = program._lowering.compile_args["kept_var_idx"]
        module = program.compiler_ir()
        if constants := getattr(program._lowering, "const_args", ()):
            module = _with_constants(module, [x for i, x in enumerate(constants) if i in kept])
            kept = {i - len(constants) for i in kept if i >= len(constants)}
        text, weights = _without_weights(module)
        return _with_every_argument(text, program.in_tree, values, kept), weights
    if not isinstance(program, importlib.import_module("jax.export").Exported):
        return None
    return _import_exported(program, "<bytes>")


def _import_exported(program: Any, name: str) -> tuple[str, list[memoryview]]:
    platforms = program.platforms
    platform = None if len(platforms) == 1 else platforms.index("cpu") if "cpu" in platforms else 0
    text, weights = _without_weights(_parse_bytecode(program.mlir_module_serialized, name))
    kept = program.module_kept_var_idx
    return _with_every_argument(text, program.in_tree, program.in_avals, kept, platform), weights
