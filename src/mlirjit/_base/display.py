"""Text that shows well at a prompt, in a terminal and in a notebook."""

from __future__ import annotations

import html
import os
import re
import sys
from collections.abc import Callable
from typing import Any

# One pattern serves MLIR, LLVM IR and assembly.
_TOKENS = re.compile(
    r"""(?P<comment>//.*|(?<!\S)(?:;|\#\s).*)
      | (?P<string>"(?:[^"\\\n]|\\.)*")
      | (?P<value>%[\w.$-]+)
      | (?P<symbol>[@^](?:[\w.$-]+|"[^"\n]*"))
      | (?P<type>[!][\w.]+|\b(?:[su]?i\d+|b?f\d+\w*|index|memref|tensor|vector|complex|ptr|void
                                |half|float|double)\b(?!\.))
      | (?P<operation>\b[a-z_]\w*(?:\.\w+)+|^[\ \t]*[a-z]\w*(?=\s|$)|(?<==\ )[a-z]\w*(?=\ ))
      | (?P<number>(?<![\w.])-?(?:0x[\dA-Fa-f]+|\d+\.?\d*(?:[eE][-+]?\d+)?)\b)""",
    re.VERBOSE | re.MULTILINE,
)
# A terminal's code, and a colour that can be read on light and dark pages.
_COLOURS = {
    "comment": (90, "#888888"),
    "string": (32, "#2e9e44"),
    "value": (36, "#1793a8"),
    "symbol": (35, "#b45bcf"),
    "type": (33, "#c07d10"),
    "operation": (34, "#3f7fe0"),
    "number": (31, "#d9534f"),
}


def is_terminal(stream: Any) -> bool:
    return bool(stream and stream.isatty()) and os.environ.get("TERM") != "dumb"


def takes_colour(stream: Any) -> bool:
    return is_terminal(stream) and not os.environ.get("NO_COLOR")


def _painted(text: str, paint: Callable[[str, str], str], plain: Callable[[str], str]) -> str:
    pieces, end = [], 0
    for token in _TOKENS.finditer(text):
        pieces += [plain(text[end : token.start()]), paint(token.lastgroup or "", token[0])]
        end = token.end()
    return "".join([*pieces, plain(text[end:])])


def highlighted(ir: str, stream: Any) -> str:
    """With colours, if the stream is a terminal that wants them."""
    if not takes_colour(stream):
        return ir
    return _painted(ir, lambda kind, text: f"\x1b[{_COLOURS[kind][0]}m{text}\x1b[0m", str)


class Text(str):
    """Shows at a prompt as it prints."""

    def __repr__(self) -> str:
        return str(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (str(self),)


class Listing(Text):
    """IR, which a prompt or a notebook shows highlighted."""

    _weights: tuple[memoryview, ...] = ()

    def __repr__(self) -> str:
        return highlighted(str(self), sys.stdout)

    def _repr_html_(self) -> str:
        def paint(kind: str, text: str) -> str:
            return f'<span style="color:{_COLOURS[kind][1]}">{html.escape(text)}</span>'

        return f"<pre>{_painted(str(self), paint, html.escape)}</pre>"
