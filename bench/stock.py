"""The baseline: a program lowered by upstream's passes alone, then optimised by LLVM at -O3."""

import mlirjit as mj

# What a list of passes for any program comes to, for programs on dense tensors.
_PASSES = """
    convert-elementwise-to-linalg, func.func(linalg-generalize-named-ops),
    sparsification-and-bufferization, convert-bufferization-to-memref, convert-linalg-to-loops,
    expand-strided-metadata, lower-affine, arith-expand, convert-scf-to-cf, convert-math-to-llvm,
    convert-math-to-libm, convert-to-llvm, reconcile-unrealized-casts
"""


def compile_with_stock_passes(source):
    """Its buffers are freed when a call ends, which the passes alone would never do."""
    return mj.compile(source, pipeline=_PASSES, checks=False)
