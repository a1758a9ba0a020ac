"""Driving the native compiler: a source and options in, a Program out."""

from __future__ import annotations

import json
import sys

from mlirjit._base.options import Options
from mlirjit._base.source import Source
from mlirjit._base.typing import TYPE_CHECKING, NamedTuple
from mlirjit._errors import CompileError, located
from mlirjit._native import engine

if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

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


def read_json(text: str) -> Any:
    try:
        return json.loads(text)
    except RecursionError:
        raise ValueError("not JSON") from None


class Program(NamedTuple):
    """What the compiler makes, and the loader takes. It holds no address of this process."""

    code: bytes
    interface: dict[str, Any]
    source: Source
    options: Options


class Compilation:
    """One source on its way through the stages. The user's hooks run between them."""

    def __init__(self, source: Source, options: Options) -> None:
        source, options = apply_source_hook(source, options)
        if source.is_llvm and (options.pipeline or options.transform_mlir or options.translate):
            raise ValueError("pipeline, transform_mlir and translate need MLIR, but got LLVM IR")
        self._source = self._blamed = source
        self._options = options
        self._native = engine.Compilation(
            source.content, source.name, options, source.is_llvm, source.weights
        )
        # Each hook, and the stage whose text it turns into LLVM IR.
        hooks = [(options.translate, "lowered"), (options.transform_llvm, "translated")]
        self._hooks = [(hook, stage) for hook, stage in hooks if hook]

    def finish_at(self, stage: str) -> None:
        try:
            self.advance(stage)
        finally:
            self._print_trace()

    def run_pipeline_only(self) -> str:
        """The IR after the `pipeline` option's passes, with no built-in pass or check."""
        try:
            self._check(self._native.run_pipeline_only())
        finally:
            self._print_trace()
        return self._output().decode(errors="replace")

    def split_weights(
        self, folds: bool, keep: Callable[[memoryview], memoryview]
    ) -> tuple[bytes, list[memoryview], bytes, list[tuple[int, int]]]:
        """The fields of a Split, which native/api/Api.h describes. `keep` copies a weight."""
        try:
            split = self._native.split_weights(folds, keep)
        finally:
            self._print_trace()
        if split is None:
            raise compile_error(self._native.diagnostics(), self._blamed)
        return split

    def _print_trace(self) -> None:
        if self._options.trace:
            from mlirjit._base.display import highlighted

            text = self._native.take_trace()
            is_ir = self._options.trace == "ir"
            print(highlighted(text, sys.stderr) if is_ir else text, end="", file=sys.stderr)

    def advance(self, stage: str) -> None:
        while self._hooks and engine.STAGES.index(stage) >= engine.STAGES.index("translated"):
            hook, before = self._hooks.pop(0)
            self._check(self._native.advance(before))
            text = hook(self._output().decode(errors="replace")).encode()
            self._blamed = Source(text, "<hook's LLVM IR>", is_llvm=True)
            self._check(self._native.resume_from_llvm(text))
        self._check(self._native.advance(stage))

    def interface(self) -> dict[str, Any]:
        described: dict[str, Any] = read_json(self._native.interface())
        return described

    def remarks(self) -> list[tuple[str, str, int]]:
        """The text, file and line of each."""
        return [item[1:4] for item in self._native.diagnostics() if item[0] == "remark"]

    def program(self, stage: str) -> Program:
        """Stops at `stage`, whose text or bytes are then the Program's code."""
        self.finish_at(stage)
        return Program(self._output(), self.interface(), self._source, self._options)

    def _output(self) -> bytes:
        output = self._native.output()
        self._check(output is not None)
        return output or b""

    def _check(self, succeeded: bool) -> None:
        if not succeeded:
            raise compile_error(self._native.diagnostics(), self._blamed)


def apply_source_hook(source: Source, options: Options) -> tuple[Source, Options]:
    """What `transform_mlir` makes of the source, and the options that are left."""
    if not options.transform_mlir or source.is_llvm:
        return source, options
    text = source.content if source.is_text else compile_to("input", source, Options()).code
    changed = options.transform_mlir(text.decode(errors="replace")).encode()
    return (
        source
        if changed == text
        else source._replace(content=changed, name="<hook's MLIR>", parts=()),
        options._replace(transform_mlir=None, cache=False),
    )


def compile_to(stage: str, source: Source, options: Options) -> Program:
    return Compilation(source, options).program(stage)


def check_stage(stage: str) -> None:
    if stage not in STAGES:
        raise ValueError(f"stage: expected one of {', '.join(STAGES)}; got {stage!r}")


def text_of(stage: str, source: Source, options: Options) -> str:
    check_stage(stage)
    return compile_to(stage, source, options).code.decode(errors="replace")


def compile_error(diagnostics: list[Diagnostic], source: Source) -> CompileError:
    from mlirjit._compiler.hints import guess_position, hint_for

    while diagnostics and diagnostics[0][0] != "error":
        del diagnostics[0]
    if not diagnostics:
        return CompileError("a pass failed and gave no reason", source.name)
    (_, message, file, line, column), *others = diagnostics
    if not line and source.is_text:
        file, (line, column) = (
            source.name,
            guess_position(message, source.content.decode(errors="replace")),
        )
    text = source.line(file, line)
    details = [_describe(other, source) for other in others[:8]]
    if hint := hint_for(message, text):
        details.append(f"hint: {hint}")
    return CompileError(message, file or source.name, line or None, column or None, text, details)


def _describe(diagnostic: Diagnostic, source: Source) -> str:
    severity, message, file, line, column = diagnostic
    return located(f"{severity}: {message}", file, line, column, source.line(file, line))
