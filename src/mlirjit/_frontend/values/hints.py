"""What to write in place of what cannot be compiled."""

from __future__ import annotations

import ast
import difflib
from collections.abc import Iterable

CALL_OUTSIDE = (
    "call it outside and pass its result in, or write it with loops and array expressions"
)
_SYNTAX: dict[tuple[type, ...], tuple[str, str]] = {
    (ast.TryStar,): ("`except*`", "write `except`"),
    (ast.Match,): ("a `match` with such a pattern", "write `if` and `elif`"),
    (ast.ClassDef,): ("a class", "define it outside the function"),
}


def hint_for_syntax(node: ast.AST) -> tuple[str, str]:
    unknown = ("this syntax", "move it out to the caller")
    what, hint = next(
        (entry for kinds, entry in _SYNTAX.items() if isinstance(node, kinds)), unknown
    )
    return f"{what} cannot be compiled", hint


def hint_for_typo(name: str, known: Iterable[str]) -> str:
    """Empty if none of the known names is close."""
    near = difflib.get_close_matches(name, list(known), 1)
    return f"did you mean {near[0]}?" if near else ""
