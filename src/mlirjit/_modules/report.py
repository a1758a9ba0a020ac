"""`report`: what the optimiser did, by source line."""

from __future__ import annotations

import os
from collections.abc import Callable

from mlirjit._base.options import Options
from mlirjit._base.source import Source
from mlirjit._compiler.driver import Compilation, apply_source_hook
from mlirjit._modules.module import Module, as_function, variant_of
from mlirjit._native.function import Function

_LONGEST_EXCERPT = 80
# What LLVM says, and what that means for the program.
_REASONS = {
    "reorder floating-point": "it keeps the order of its float arithmetic; fastmath=True frees it",
    "unsafe dependent memory": "an iteration may read or write what an earlier one wrote",
    "cannot identify array bounds": "its indices may meet in memory, and cannot be checked ahead",
    "could not be identified as reduction": "each iteration needs a value from the one before",
    "call instruction": "it calls a function",
    "early exit": "it may leave early, or has a check that cannot be moved ahead of it",
    "number of loop iterations": "its number of iterations is not known when it starts",
    "not beneficial": "vectors would be no faster",
}
# LLVM says these of loops that are on vectors already, or that we have told it to leave alone.
_NO_NEWS = ("interleav", "explicitly disabled", "instruction cannot", "instruction return type")


def report(module: Module | Callable[..., object], /) -> str:
    """Say, by source line, what was fused, vectorised and threaded, and what stopped the rest."""
    subject = as_function(module)
    variant = subject._library.variant if isinstance(subject, Function) else None
    if not variant and not isinstance(subject, Module):
        raise TypeError(f"module: expected a Module or a Function, got {type(module).__name__}")
    variant = variant or variant_of(subject)
    return report_on(variant._source, variant._options)


def report_on(source: Source, options: Options) -> str:
    from mlirjit._base.display import Text

    source, options = apply_source_hook(source, options)
    compilation = Compilation(source, options._replace(explain=True))
    compilation.finish_at("llvm")
    places: dict[tuple[str, int], dict[str, None]] = {}
    for text, file, line in compilation.remarks():
        # LLVM splits a name into a folder and a file, and joins them in its own way.
        is_ours = os.path.basename(file) == os.path.basename(source.name)
        if line and (
            said := _reword(text.removeprefix("LLVM: ")) if text.startswith("LLVM: ") else text
        ):
            places.setdefault((source.name if is_ours else file, line), {})[said] = None
    lines = [] if options.opt_level else ["Nothing is optimised at opt_level=0."]
    for (file, line), remarks in sorted(places.items()):
        excerpt = (source.line(file, line) or "").strip()
        if len(excerpt) > _LONGEST_EXCERPT:
            excerpt = excerpt[: _LONGEST_EXCERPT - 3] + "..."
        # A loop may have several versions, of which the fast one is the news.
        for done in ("vectorised", "threaded"):
            if any(remark.startswith(done) for remark in remarks):
                remarks = {r: None for r in remarks if not r.startswith(f"not {done}")}
        lines += [f"{file}:{line}: {excerpt}".rstrip(), *(f"  {remark}" for remark in remarks)]
    return Text("\n".join(lines) or "There are no loops to optimise.")


def _reword(remark: str) -> str:
    """Nothing for what is no news, such as that LLVM has left our own vector loops alone."""
    if remark.startswith("vectorized loop"):
        return f"vectorised by {remark.partition('width: ')[2].partition(',')[0]}"
    reason = remark.removeprefix("loop not vectorized").lstrip(": ").partition("\n")[0]
    if not reason or any(words in reason for words in _NO_NEWS):
        return ""
    plain = (meaning for words, meaning in _REASONS.items() if words in reason)
    return f"not vectorised: {next(plain, reason)}"
