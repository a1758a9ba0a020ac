"""Reading a program from whatever the user hands over."""

from __future__ import annotations

import json
import os

from mlirjit._base.typing import TYPE_CHECKING, NamedTuple
from mlirjit._errors import CompileError, not_a_program

if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

_SUFFIXES = (".mlir", ".mlirbc", ".ll", ".bc", ".mjx", ".pt2")
_MLIR_BYTECODE = b"ML\xefR"
_LLVM_BITCODE = (b"BC\xc0\xde", b"\xde\xc0\x17\x0b")
_LLVM_KEYWORDS = (b"define", b"declare", b"target", b"source_filename", b"attributes")
_ZIP = b"PK\x03\x04"
# Starts a text that we have printed, whose locations still point into the one that was given.
REPRINTED = b"// Printed by mlirjit, with its weights beside it.\n"


class Source(NamedTuple):
    content: bytes
    name: str
    is_llvm: bool = False
    # The sources that it was linked from, into which its locations point.
    parts: tuple[Source, ...] = ()
    # The bytes of each `dense_resource<mlirjit_weight_N>`, and whether they are still the user's.
    weights: tuple[memoryview, ...] = ()
    borrows_weights: bool = False

    @property
    def is_text(self) -> bool:
        return not self.content.startswith((_MLIR_BYTECODE, *_LLVM_BITCODE))

    def line(self, file: str, number: int) -> str | None:
        """A line of this source, or of the file that an exporter's location points into."""
        for part in self.parts:
            if part.name == file and (text := part.line(file, number)) is not None:
                return text
        if file != self.name:
            import linecache

            return linecache.getline(file, number).rstrip("\n") or None
        if not self.is_text or number < 1 or self.content.startswith(REPRINTED):
            return None
        lines = self.content.split(b"\n", number)
        return lines[number - 1].decode(errors="replace").rstrip() if number <= len(lines) else None


def read_source(source: object) -> Source:
    if isinstance(source, os.PathLike) or (isinstance(source, str) and _is_path(source)):
        with open(source, "rb") as file:
            return from_file(file.read(), os.fsdecode(source))
    if isinstance(source, bytes | bytearray | memoryview):
        return from_bytes(bytes(source), "<bytes>")
    # A listing from `Module.ir` has its weights with it.
    text, weights = (
        (source, getattr(source, "_weights", ())) if isinstance(source, str) else _import(source)
    )
    read = from_bytes(text.encode(errors="replace"), "<string>")
    return read._replace(weights=tuple(weights), borrows_weights=bool(weights))


def missing_content(content: bytes | memoryview) -> str:
    """What a file is instead, if its download failed or was never made. Otherwise ""."""
    if content[:24] == b"version https://git-lfs.":
        return "a Git LFS pointer, and not the file itself; fetch that with `git lfs pull`"
    return "" if content else "empty"


def looks_like_source(content: bytes | memoryview, name: str) -> bool:
    is_named = name.endswith(_SUFFIXES) and not name.endswith(".mjx")
    return is_named or content[:4] in (_ZIP, _MLIR_BYTECODE, *_LLVM_BITCODE)


def from_file(content: bytes, name: str) -> Source:
    if reason := missing_content(content):
        raise CompileError(f"this file is {reason}", name)
    return from_bytes(content, name)


def from_bytes(content: bytes, name: str) -> Source:
    # After the magic and a version comes the name of what wrote it. Dialects are among its strings.
    if content.startswith(_MLIR_BYTECODE) and (
        content.startswith(b"StableHLO", 5) or b"\0stablehlo\0" in content
    ):
        from mlirjit._importers.jax import text_of_bytecode

        return Source(text_of_bytecode(content, name).encode(), name)
    if content.startswith((_MLIR_BYTECODE, *_LLVM_BITCODE)):
        return Source(content, name, is_llvm=not content.startswith(_MLIR_BYTECODE))
    if content.startswith(_ZIP):
        return _from_archive(content, name)
    if content.startswith(b"\x89MJX"):
        raise ValueError(f"{name} is an executable, not a source; load it with mlirjit.load")
    # A flatbuffer has no magic, but starts with a small offset.
    if content[2:4] == b"\0\0" and _holds_stablehlo(content):
        from mlirjit._importers.jax import import_serialized

        return _imported(*import_serialized(content, name), name)
    content = _as_plain_utf8(content)
    if _is_binary(content):
        raise not_a_program(name)
    return Source(content, name, name.endswith(".ll") or _is_llvm_text(content))


def _holds_stablehlo(content: bytes) -> bool:
    start = content.find(_MLIR_BYTECODE)
    return start >= 0 and content.startswith(b"StableHLO", start + 5)


def _is_binary(content: bytes) -> bool:
    """A source may have control characters only in a comment or a string."""
    start = content[:64].partition(b"//")[0].partition(b";")[0].partition(b'"')[0]
    return any(byte < 9 or 13 < byte < 32 for byte in start)


def _imported(text: str, weights: Sequence[memoryview], name: str) -> Source:
    return Source(text.encode(), name, weights=tuple(weights), borrows_weights=bool(weights))


def _from_archive(content: bytes, name: str) -> Source:
    from mlirjit._importers.archives import check_archive

    check_archive(content, name)
    try:
        from mlirjit._importers.torch.exported import import_archive
    except ModuleNotFoundError:
        raise CompileError(
            "this is an exported program, which only PyTorch can read", name
        )._with_note("hint: install torch") from None
    return _imported(*import_archive(content, name), name)


def _as_plain_utf8(content: bytes) -> bytes:
    """Undoes what editors and word processors do to a file. Lines keep their numbers."""
    # Like JSON, a source starts with ASCII, so the same test tells its encoding.
    if (encoding := json.detect_encoding(content)) != "utf-8":
        content = content.decode(encoding, errors="replace").encode()
    if b"\r" in content:
        content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return content if content.isascii() else _replace_odd_spaces(content)


def _replace_odd_spaces(content: bytes) -> bytes:
    """Outside strings, where a no-break space may be meant."""
    import re

    spaces = "\u00a0\u1680\u202f\u205f\u2060\u3000\ufeff" + "".join(map(chr, range(0x2000, 0x200C)))
    # The last is a no-break space in Latin-1.
    odd = b"|".join([*(space.encode() for space in spaces), rb"(?<![\x80-\xff])\xa0|(?<=\xa0)\xa0"])
    pattern = rb'("(?:[^"\\\n]++|\\.)*+"|//[^\n]*+)|' + odd
    return re.sub(pattern, lambda match: match[1] or b" ", content)


def _is_llvm_text(content: bytes) -> bool:
    """No MLIR file can start in any of these ways."""
    start = content.lstrip()[:500].replace(b"=", b" = ").replace(b"type{", b"type {")
    first, second, third, *_ = [*start.split(), b"", b"", b""]
    return (
        first.startswith((b";", b"@", b"$"))
        or first in _LLVM_KEYWORDS
        or (first, second) == (b"module", b"asm")
        or (second == b"=" and (third in (b"type", b"distinct") or third.startswith(b"!{")))
    )


def _is_path(text: str) -> bool:
    return "\n" not in text and (text.endswith(_SUFFIXES) or os.path.isfile(text))


def _import(program: Any) -> tuple[str, Sequence[memoryview]]:
    """The text and the weights of another library's object."""
    packages = {kind.__module__.partition(".")[0] for kind in type(program).__mro__}
    if "flax" in packages and hasattr(program, "lowered"):
        return _import(program.lowered)
    if "jax" in packages:
        from mlirjit._importers.jax import import_program

        if imported := import_program(program):
            return imported
    if "torch" in packages:
        from mlirjit._importers.torch.exported import import_exported

        return import_exported(program)
    return _print_module(program, packages), ()


def _print_module(module: Any, packages: set[str]) -> str:
    if "llvmlite" in packages:
        return str(module)
    if "xdsl" in packages:
        import importlib
        import io

        # Its own syntax for an op may be that of another version of MLIR.
        text = io.StringIO()
        printer = importlib.import_module("xdsl.printer").Printer
        printer(text, print_generic_format=True, print_debuginfo=True).print_op(module)
        return text.getvalue()
    if hasattr(getattr(module, "operation", None), "get_asm"):
        return str(module.operation.get_asm(enable_debug_info=True))
    raise TypeError(
        "source: expected MLIR or LLVM IR, as text, bytes, a path or a module object; "
        f"got {type(module).__name__}"
        + ", which has a program in `.lower(*arguments)`"
        * hasattr(module, "eval_shape")
    )
