"""The StableHLO in JAX's objects, and in bytecode, which only jaxlib can read."""

from __future__ import annotations

import contextlib
import importlib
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
    return str(module.operation.get_asm(enable_debug_info=True))


def text_of_bytecode(content: bytes, name: str) -> str:
    return _printed(_parse_bytecode(content, name))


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
    text: str, values: Sequence[Any], kept: Collection[int], platform: int | None = None
) -> str:
    """JAX drops the arguments that it does not use, and may add one that names the platform."""
    if len(kept) == len(values) and platform is None:
        return text
    ir = _jaxlib("ir")
    with _new_context(is_versioned=False), ir.Location.unknown():
        module = ir.Module.parse(text)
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


def import_program(program: Any) -> tuple[str, list[memoryview]] | None:
    """For a `jax.stages.Lowered` or a `jax.export.Exported`. None for another object."""
    jax = importlib.import_module("jax")
    if isinstance(program, jax.stages.Lowered):
        values = jax.tree.leaves(program.args_info)
        kept = program._lowering.compile_args["kept_var_idx"]
        text, weights = _without_weights(program.compiler_ir())
        return _with_every_argument(text, values, kept), weights
    if not isinstance(program, importlib.import_module("jax.export").Exported):
        return None
    platforms = program.platforms
    platform = None if len(platforms) == 1 else platforms.index("cpu") if "cpu" in platforms else 0
    text, weights = _without_weights(_parse_bytecode(program.mlir_module_serialized, "<bytes>"))
    kept = program.module_kept_var_idx
    return _with_every_argument(text, program.in_avals, kept, platform), weights
