"""Driving the native compiler: a source and options in, a Program out."""

from __future__ import annotations

import json
from typing import Any, NamedTuple

from mlirjit._errors import CompileError, located
from mlirjit._native import engine
from mlirjit._options import Options
from mlirjit._source import Source

STAGES = (
    "input",
    "simplified",
    "fused",
    "buffers",
    "loops",
    "lowered",
    "translated",
    "llvm",
    "asm",
)

Diagnostic = tuple[str, str, str, int, int]


class Program(NamedTuple):
    """What the compiler makes, and the loader takes. It holds no address of this process."""

    code: bytes
    interface: dict[str, Any]
    source: Source
    options: Options


def compile_to(stage: str, source: Source, options: Options) -> Program:
    """Stops at `stage`, whose text or bytes are then the Program's code."""
    compilation = engine.Compilation(source.content, source.name, options, source.is_llvm)
    code = compilation.output() if compilation.advance(stage) else None
    if code is None:
        raise _compile_error(compilation.diagnostics(), source)
    return Program(code, json.loads(compilation.interface()), source, options)


def text_of(stage: str, source: Source, options: Options) -> str:
    if stage not in STAGES:
        raise ValueError(f"stage: expected one of {', '.join(STAGES)}; got {stage!r}")
    return compile_to(stage, source, options).code.decode(errors="replace")


def _compile_error(diagnostics: list[Diagnostic], source: Source) -> CompileError:
    from mlirjit._hints import hint_for

    while diagnostics and diagnostics[0][0] != "error":
        del diagnostics[0]
    if not diagnostics:
        return CompileError("a pass failed and gave no reason", source.name)
    (_, message, file, line, column), *others = diagnostics
    text = source.line(file, line)
    details = [_describe(other, source) for other in others[:4]]
    if hint := hint_for(message, text):
        details.append(f"hint: {hint}")
    return CompileError(message, file or source.name, line or None, column or None, text, details)


def _describe(diagnostic: Diagnostic, source: Source) -> str:
    severity, message, file, line, column = diagnostic
    return located(f"{severity}: {message}", file, line, column, source.line(file, line))
