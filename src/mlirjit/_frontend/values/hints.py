"""What to write in place of what cannot be compiled."""

from __future__ import annotations

import ast

_LOOP = "fill an array from np.empty() in a for loop, or use an array expression"
_LOOKUP = "use an array or a tuple, or make it a global constant"
_SYNTAX: dict[tuple[type, ...], tuple[str, str]] = {
    (ast.ListComp, ast.SetComp, ast.DictComp): ("a comprehension", _LOOP),
    (ast.GeneratorExp,): ("a generator expression", "write a for loop, or use an array expression"),
    (ast.Dict,): ("a dict", _LOOKUP),
    (ast.Set,): ("a set", "use a tuple, or an array of booleans"),
    (ast.Try, ast.TryStar): (
        "`try`",
        "test for the case with `if`, or catch the exception in the caller",
    ),
    (ast.With,): ("`with`", "put it round the call instead"),
    (ast.Match,): ("`match`", "write `if` and `elif`"),
    (ast.ClassDef,): (
        "a class",
        "define it outside, and pass its fields as numbers, arrays or a tuple",
    ),
    (ast.NamedExpr,): ("`:=`", "assign on a line of its own"),
    (ast.Nonlocal,): ("`nonlocal`", "return the new value, or keep it in an array"),
}
_FUNCTIONS = {
    "list": "use a tuple or an array",
    "dict": _LOOKUP,
    "set": "use an array of booleans",
    "append": "allocate the array first, with np.empty(), and store into it",
    "map": _LOOP,
}


def hint_for_syntax(node: ast.AST) -> tuple[str, str]:
    unknown = ("this syntax", "move it out to the caller")
    what, hint = next(
        (entry for kinds, entry in _SYNTAX.items() if isinstance(node, kinds)), unknown
    )
    return f"{what} cannot be compiled", hint


def hint_for_function(name: str) -> str:
    otherwise = (
        "call it outside and pass its result in, or write it with loops and array expressions"
    )
    return _FUNCTIONS.get(name.rpartition(".")[2], otherwise)
