"""A function's syntax tree, from the text that it was really made of."""

from __future__ import annotations

import ast
import dis
import inspect
import linecache
import sys
import tokenize
import warnings
import weakref
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import Any

from mlirjit._errors import CompileError
from mlirjit._frontend.python.liveness import Liveness
from mlirjit._frontend.scalars import quoted

_LAYOUT_ONLY = ("PUSH_NULL", "EXTENDED_ARG", "NOP")
_UNSUPPORTED = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR

_texts: weakref.WeakKeyDictionary[FunctionType, list[str]] = weakref.WeakKeyDictionary()
_parsed: weakref.WeakKeyDictionary[FunctionType, tuple[CodeType, Syntax]] = (
    weakref.WeakKeyDictionary()
)


class Syntax:
    def __init__(self, node: ast.FunctionDef | ast.Lambda, file: str, lines: list[str]) -> None:
        self.node, self.file, self.lines = node, file, lines
        self._quoted_file = quoted(file)
        self.name: str = getattr(node, "name", "<lambda>")
        self.body: list[ast.stmt] = (
            [ast.copy_location(ast.Return(node.body), node.body)]
            if isinstance(node, ast.Lambda)
            else node.body
        )
        self.liveness = Liveness(node.args, self.body)

    def location(self, node: Any) -> str:
        return f"loc({self._quoted_file}:{node.lineno}:{node.col_offset + 1})"

    def place(self, node: Any) -> tuple[str, int, int, str]:
        """The file, line, column and text, as an error takes them."""
        text = self.lines[node.lineno - 1].rstrip("\r\n")
        column = len(text.encode()[: node.col_offset].decode(errors="ignore")) + 1
        return self.file, node.lineno, column, text


def _current_lines(function: FunctionType) -> list[str]:
    file = function.__code__.co_filename
    if file == "<string>" and "-c" in sys.orig_argv[:-1]:
        return sys.orig_argv[sys.orig_argv.index("-c") + 1].splitlines(keepends=True)
    linecache.checkcache(file)
    return linecache.getlines(file, function.__globals__)


def keep_text(function: FunctionType, lines: list[str] | None = None) -> None:
    """The file may be edited before the function is first called."""
    _texts.setdefault(function, lines or _current_lines(function))


def _instructions(code: CodeType) -> list[Any]:
    """Without what depends on the rest of the file."""
    return [
        _instructions(i.argval)
        if isinstance(i.argval, CodeType)
        else (
            i.opname.replace("METHOD", "ATTR"),
            None if i.opcode in dis.hasjrel else repr(i.argval),
        )
        for i in dis.get_instructions(code)
        if i.opname not in _LAYOUT_ONLY and not isinstance(i.argval, frozenset)
    ]


def compile_alone(node: ast.FunctionDef | ast.Lambda, file: str, free: tuple[str, ...]) -> CodeType:
    """The function's code, without running any of its decorators or defaults."""
    name = getattr(node, "name", "<lambda>")
    scope = f"global {name}" if name.isidentifier() and name not in free else "pass"
    outer: Any = ast.parse(f"def outer({', '.join(free)}): {scope}")
    outer.body[0].body.append(
        node if isinstance(node, ast.stmt) else ast.copy_location(ast.Expr(node), node)
    )
    with warnings.catch_warnings(action="ignore"):
        code = compile(outer, file, "exec", dont_inherit=True)
    for wanted in ("outer", name):
        code = [c for c in code.co_consts if isinstance(c, CodeType) and c.co_name == wanted][-1]
    return code


def definitions_in(
    lines: list[str], first: int, name: str
) -> Iterator[ast.FunctionDef | ast.Lambda]:
    if name == "<lambda>":
        text = "".join(lines)
    else:
        block = "".join(inspect.getblock(lines[first - 1 :]))
        text = (
            "\n" * (first - 2) + "if True:\n" + block
            if block[:1].isspace()
            else "\n" * (first - 1) + block
        )
    with warnings.catch_warnings(action="ignore"):
        tree = ast.parse(text)
    for node in ast.walk(tree):
        if isinstance(node, ast.Lambda) and name == "<lambda>" and node.lineno == first:
            yield node
        elif isinstance(node, ast.FunctionDef) and node.name == name:
            yield node
            return


def _is_source_of(node: ast.FunctionDef | ast.Lambda, code: CodeType) -> bool:
    # pytest rewrites asserts, and leaves such names.
    if any(name.startswith("@") for name in (*code.co_names, *code.co_varnames)):
        return True
    again = compile_alone(node, code.co_filename, code.co_freevars)
    return again.co_varnames == code.co_varnames and _instructions(again) == _instructions(code)


def syntax_of(function: FunctionType) -> Syntax:
    code = function.__code__
    if (known := _parsed.get(function)) and known[0] is code:
        return known[1]
    place = (code.co_filename, code.co_firstlineno, 1)
    texts = [lines for lines in (_texts.get(function), _current_lines(function)) if lines]
    if code.co_flags & _UNSUPPORTED:
        line = linecache.getline(*place[:2]).rstrip() or None
        hint = "hint: fill an array and return it"
        raise CompileError(
            f"{code.co_name}() is a generator or a coroutine, which cannot be compiled",
            *place,
            line,
            [hint],
        )
    for lines in texts:
        try:
            found = definitions_in(lines, code.co_firstlineno, code.co_name)
            node = next((node for node in found if _is_source_of(node, code)), None)
        except (SyntaxError, IndexError, tokenize.TokenError):
            continue
        if node:
            _parsed[function] = (code, syntax := Syntax(node, code.co_filename, lines))
            return syntax
    if texts and not code.co_filename.startswith("<"):
        message = f"the source of {code.co_name}() has changed since it was imported"
        raise CompileError(
            message, *place, None, ["hint: reload its module, or start Python again"]
        )
    hint = "hint: define it in a file, IPython or a notebook; exec(), %%time and a prompt lose it"
    raise CompileError(f"the source of {code.co_name}() cannot be found", *place, None, [hint])
