"""Reading a program from whatever the user hands over."""

from __future__ import annotations

import os
import re
from typing import Any, NamedTuple

_SUFFIXES = (".mlir", ".mlirbc", ".ll", ".bc")
_MLIR_BYTECODE = b"ML\xefR"
_LLVM_BITCODE = (b"BC\xc0\xde", b"\xde\xc0\x17\x0b")
# No MLIR file can start in any of these ways.
_LLVM_TEXT = rb"""(?x) \s* (?: [;@$] | (?:define|declare|target|source_filename|attributes) \s
    | module \s+ asm \b | %\S+ \s* = \s* type \s | !\S+ \s* = \s* (?:distinct \s*)? !\{ )"""


class Source(NamedTuple):
    content: bytes
    name: str
    is_llvm: bool = False

    @property
    def is_text(self) -> bool:
        return not self.content.startswith((_MLIR_BYTECODE, *_LLVM_BITCODE))

    def line(self, file: str, number: int) -> str | None:
        """A line of this source, or of the file that an exporter's location points into."""
        if file != self.name:
            import linecache

            return linecache.getline(file, number).rstrip("\n") or None
        if not self.is_text or number < 1:
            return None
        lines = self.content.split(b"\n", number)
        return lines[number - 1].decode(errors="replace").rstrip() if number <= len(lines) else None


def read_source(source: object) -> Source:
    if isinstance(source, os.PathLike) or (isinstance(source, str) and _is_path(source)):
        return read_file(source)
    if isinstance(source, bytes | bytearray | memoryview):
        return from_bytes(bytes(source), "<bytes>")
    text = source if isinstance(source, str) else _print_module(source)
    return from_bytes(text.encode(errors="replace"), "<string>")


def read_file(path: str | os.PathLike[str]) -> Source:
    with open(path, "rb") as file:
        return from_bytes(file.read(), os.fsdecode(path))


def from_bytes(content: bytes, name: str) -> Source:
    is_llvm = content.startswith(_LLVM_BITCODE) or re.match(_LLVM_TEXT, content) is not None
    return Source(content, name, is_llvm)


def _is_path(text: str) -> bool:
    return text.endswith(_SUFFIXES) and "\n" not in text


def _print_module(module: Any) -> str:
    """The text of another library's module object."""
    packages = {kind.__module__.partition(".")[0] for kind in type(module).__mro__}
    if "llvmlite" in packages:
        return str(module)
    if "xdsl" in packages:
        import importlib
        import io

        # Its own syntax for an op may be that of another version of MLIR.
        text = io.StringIO()
        printer = importlib.import_module("xdsl.printer").Printer(text, print_generic_format=True)
        printer.print_op(module)
        return text.getvalue()
    if hasattr(getattr(module, "operation", None), "get_asm"):
        return str(module.operation.get_asm())
    raise TypeError(
        "source: expected MLIR or LLVM IR, as text, bytes, a path or a module object; "
        f"got {type(module).__name__}"
    )
