"""Advice to go with a compile error."""

from __future__ import annotations

import re

_OTHER_DIALECTS = {
    "torch": (
        "have torch-mlir export upstream dialects, with "
        '`torch_mlir.fx.export_and_import(..., output_type="linalg-on-tensors")`'
    ),
}


_RENAMED_OPS = {
    "func": "write `func.func`",
    "arith.maxf": "write `arith.maximumf`, or `arith.maxnumf` to ignore NaN",
    "arith.minf": "write `arith.minimumf`, or `arith.minnumf` to ignore NaN",
    "bufferization.to_memref": "write `bufferization.to_buffer %t : tensor<...> to memref<...>`",
    "linalg.elemwise_binary": "write a named op such as `linalg.add`, or `linalg.elementwise`",
    "linalg.elemwise_unary": "write a named op such as `linalg.exp`, or `linalg.elementwise`",
    "linalg.init_tensor": "write `tensor.empty`",
    "llvm.mlir.null": "write `llvm.mlir.zero`",
    "math.abs": "write `math.absf`",
    "memref.tensor_store": "write `bufferization.materialize_in_destination`",
    "scf.foreach_thread": "write `scf.forall`",
    "tensor.pack": "write `linalg.pack`",
    "tensor.unpack": "write `linalg.unpack`",
    "vector.extractelement": "write `vector.extract %v[%i] : f32 from vector<...>`",
    "vector.insertelement": "write `vector.insert %x, %v[%i] : f32 into vector<...>`",
    "vector.splat": "write `vector.broadcast %x : f32 to vector<...>`",
    **{
        f"linalg.{op}_transpose_{side}": f"write `linalg.{op}` with `indexing_maps`"
        for op in ("matmul", "batch_matmul")
        for side in "ab"
    },
    # The standard dialect, whose ops had no prefix.
    **{
        op: f"write `{dialect}.{op}`"
        for dialect, ops in {
            "arith": """addf addi cmpf cmpi constant divf fptosi index_cast mulf muli negf select
                sitofp subf subi""",
            "cf": "assert br cond_br",
            "math": "cos exp log sin sqrt tanh",
            "memref": "alloc alloca dealloc dim load store subview",
        }.items()
        for op in ops.split()
    },
}

# A pattern for the message, one for its source line, and today's form.
_CHANGED_SYNTAX = [
    ("", r"(?<![\w.])constant\s+(?!@)[-\w]", "write `arith.constant`"),
    ("", r"!llvm\.ptr<[^\d]", "write `!llvm.ptr`, and put the element type on the op"),
    ("expected attribute", r"offset\s*:.*strides\s*:", "write `strided<[1], offset: ?>`"),
    ("to_tensor' expected", "", "write `bufferization.to_tensor %m : memref<...> to tensor<...>`"),
    ("vector.extract' expected", "", "write `vector.extract %v[0] : f32 from vector<...>`"),
    ("expected 'output_shape'", "", "write `expand_shape %x [[0, 1]] output_shape [2, 2] : ...`"),
    (
        "expected '[cd]tors'",
        "",
        "write `llvm.mlir.global_ctors ctors = [@f], priorities = [0 : i32], data = [#llvm.zero]`",
    ),
    ("terminate with 'scf.reduce'", "", "end scf.parallel with `scf.reduce`, not `scf.yield`"),
    ("declaration cannot have public", "", "write `func.func private` for an external function"),
]

_BUFFERIZE = "`one-shot-bufferize{bufferize-function-boundaries}`"
_REMOVED_PASSES = {
    "buffer-deallocation": "`buffer-deallocation-pipeline`",
    "convert-linalg-to-llvm": "`convert-linalg-to-loops`, then `convert-to-llvm`",
    "convert-memref-to-llvm": "`finalize-memref-to-llvm`",
    "convert-scf-to-std": "`convert-scf-to-cf`",
    "convert-std-to-llvm": "`convert-func-to-llvm` and its like, or `convert-to-llvm`",
    **{
        f"{dialect}-bufferize": _BUFFERIZE
        for dialect in ("arith", "finalizing", "func", "linalg", "scf", "std", "tensor", "vector")
    },
}


def hint_for(message: str, source_line: str | None) -> str | None:
    if message.startswith("in the pipeline"):
        removed = [name for name in re.findall(r"[\w-]+", message) if name in _REMOVED_PASSES]
        advice = [f"{name} is gone; use {_REMOVED_PASSES[name]}" for name in dict.fromkeys(removed)]
        return ". ".join([*advice, "Automatic lowering needs no pipeline"]) if removed else None
    for text in (message, source_line or ""):
        for dialect in re.findall(r"(?<![\w%@.])(\w+)\.\w", text):
            if dialect in _OTHER_DIALECTS:
                return f"{dialect} is not part of MLIR: {_OTHER_DIALECTS[dialect]}"
    unknown = re.search(
        r"""(?:custom op|unregistered operation) '(?:std\.)?([\w.]+)' (?:is|found)""", message
    )
    if unknown and unknown[1] in _RENAMED_OPS:
        return f"this is an older spelling: {_RENAMED_OPS[unknown[1]]}"
    for in_message, in_line, advice_today in _CHANGED_SYNTAX:
        if re.search(in_message, message) and re.search(in_line, source_line or ""):
            return f"this may be older syntax: {advice_today}"
    return None


def guess_position(message: str, source: str) -> tuple[int, int]:
    """LLVM's code generator gives no location, but it fails on few things. (0, 0) if unclear."""
    if intrinsic := re.search(r"intrinsic %(llvm[\w.]+)", message):
        pattern = re.escape(intrinsic[1])
    elif re.search("asm|constraint", message):
        pattern = r"llvm\.inline_asm|\basm\b"
    elif message.startswith("LLVM cannot compile"):
        pattern = r"llvm\.call_intrinsic|call .*@llvm\.(?:x86|aarch64)"
    else:
        return 0, 0
    found = list(re.finditer(pattern, source))
    if not found or (len(found) > 1 and not intrinsic):
        return 0, 0
    start = found[0].start()
    return source.count("\n", 0, start) + 1, start - source.rfind("\n", 0, start)
