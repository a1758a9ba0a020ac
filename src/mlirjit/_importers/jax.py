"""The StableHLO in JAX's objects, and in bytecode, which only jaxlib can read."""

from __future__ import annotations

import importlib
from collections.abc import Collection, Sequence
from typing import Any

from mlirjit._errors import CompileError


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
            return _printed(stablehlo.deserialize_portable_artifact(context, content))
        return _printed(ir.Module.parse(content, context=context))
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


def text_of_program(program: Any) -> str | None:
    """For a `jax.stages.Lowered` or a `jax.export.Exported`. None for another object."""
    jax = importlib.import_module("jax")
    if isinstance(program, jax.stages.Lowered):
        values = jax.tree.leaves(program.args_info)
        kept = program._lowering.compile_args["kept_var_idx"]
        return _with_every_argument(program.as_text(debug_info=True), values, kept)
    if not isinstance(program, importlib.import_module("jax.export").Exported):
        return None
    platforms = program.platforms
    platform = None if len(platforms) == 1 else platforms.index("cpu") if "cpu" in platforms else 0
    return _with_every_argument(
        program.mlir_module(), program.in_avals, program.module_kept_var_idx, platform
    )
