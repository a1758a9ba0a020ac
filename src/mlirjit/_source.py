"""Reading a program from whatever the user hands over."""

from __future__ import annotations

import os
from typing import NamedTuple

SourceLike = str | bytes | bytearray | memoryview | os.PathLike[str]

_SUFFIXES = (".mlir", ".mlirbc", ".ll", ".bc")
_MLIR_BYTECODE = b"ML\xefR"


class Source(NamedTuple):
    content: bytes
    name: str
    is_llvm: bool = False

    def line(self, file: str, number: int) -> str | None:
        """A line of this source, or of the file that an exporter's location points into."""
        if file != self.name:
            import linecache

            return linecache.getline(file, number).rstrip("\n") or None
        if self.content.startswith(_MLIR_BYTECODE) or number < 1:
            return None
        lines = self.content.split(b"\n", number)
        return lines[number - 1].decode(errors="replace").rstrip() if number <= len(lines) else None


def read_source(source: SourceLike) -> Source:
    if isinstance(source, os.PathLike) or (isinstance(source, str) and _is_path(source)):
        return read_file(source)
    if isinstance(source, str):
        return from_bytes(source.encode(errors="replace"), "<string>")
    if isinstance(source, bytes | bytearray | memoryview):
        return from_bytes(bytes(source), "<bytes>")
    raise TypeError(
        f"source: expected MLIR text or bytecode, or a path, got {type(source).__name__}"
    )


def read_file(path: str | os.PathLike[str]) -> Source:
    with open(path, "rb") as file:
        return from_bytes(file.read(), os.fsdecode(path))


def from_bytes(content: bytes, name: str) -> Source:
    return Source(content, name)


def _is_path(text: str) -> bool:
    return text.endswith(_SUFFIXES) and "\n" not in text
