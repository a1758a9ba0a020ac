"""Keeping the author's folders out of what is saved."""

from __future__ import annotations

import os

from mlirjit._base.options import Options
from mlirjit._base.source import Source
from mlirjit._compiler.driver import compile_to

_STRING = rb'"(?:[^"\\\n]++|\\.)*+"'
# Only a location has a line number after a string. Other strings and comments are stepped over.
_MLIR_PATHS = (
    rb"(?P<path>%s)(?=\s*:\s*\d)|di_file<(?P<file>%s)\s*in\s*(?P<folder>%s)|%s|//[^\n]*+"
    % ((_STRING,) * 4)
)
_BYTECODE_PATH = rb"/[\w.-]{1,255}\.[a-z]{1,8}\0"
_LLVM_PATHS = (
    rb"filename\s*[:=]\s*(?P<path>%s)|directory\s*:\s*(?P<folder>%s)"
    rb"|^; ModuleID = '(?P<comment>.*)'|%s|;[^\n]*+" % ((_STRING,) * 3)
)


def for_saving(source: Source, options: Options) -> Source:
    """With no folder in its name or in its locations, unless a debugger needs them."""
    if options.debug:
        return source
    return source._replace(content=_without_folders(source), name=os.path.basename(source.name))


def _without_folders(source: Source) -> bytes:
    content = source.content
    if b"/" not in content:
        return content
    import re

    if not source.is_text:
        if source.is_llvm or not re.search(_BYTECODE_PATH, content):
            return content
        content = compile_to("input", source, Options(portable=True)).code

    def shorten(match: re.Match[bytes]) -> bytes:
        text = match[0]
        for group in sorted(filter(match.group, match.groupdict()), key=match.start, reverse=True):
            quote = b'"' * (group != "comment")
            kept = b"" if group == "folder" else os.path.basename(match[group].strip(b'"'))
            start, end = (place - match.start() for place in match.span(group))
            text = text[:start] + quote + kept + quote + text[end:]
        return text

    pattern = _LLVM_PATHS if source.is_llvm else _MLIR_PATHS
    return re.sub(pattern, shorten, content, flags=re.MULTILINE)
