"""A function's syntax tree, from the text that it was really made of."""

from __future__ import annotations
import __future__

import ast
import bisect
import collections
import dis
import functools
import inspect
import io
import itertools
import linecache
import os
import sys
import threading
import tokenize
import warnings
import weakref
import zlib
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import Any

from mlirjit._errors import CompileError
from mlirjit._frontend.ir.scalars import quoted
from mlirjit._frontend.walker.liveness import CONSUMER, Liveness
from mlirjit._frontend.walker.rewriting import Comprehension, as_generator, simplified

_LIBRARY = os.path.join(os.path.dirname(os.path.dirname(__file__)), "library", "")
_LAYOUT_ONLY = ("PUSH_NULL", "EXTENDED_ARG", "NOP")
_STARS = inspect.CO_VARARGS | inspect.CO_VARKEYWORDS
_LAZY_ANNOTATIONS = __future__.annotations.compiler_flag
_UNSUPPORTED = inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR

_texts: weakref.WeakKeyDictionary[FunctionType, tuple[CodeType, list[str]]] = (
    weakref.WeakKeyDictionary()
)
_parsed: weakref.WeakKeyDictionary[FunctionType, tuple[CodeType, Syntax]] = (
    weakref.WeakKeyDictionary()
)
_compiled: collections.deque[str | ast.Module] = collections.deque(maxlen=4096)
# Some releases of Python 3.11 raise SystemError if two threads parse at once.
_parsing = threading.RLock()
os.register_at_fork(after_in_child=_parsing._at_fork_reinit)  # type: ignore[attr-defined]


class Syntax:
    def __init__(self, node: ast.FunctionDef | ast.Lambda, file: str, lines: list[str]) -> None:
        self.node, self.file, self.lines = node, file, lines
        self._quoted_file = quoted(file)
        self.name: str = getattr(node, "name", "<lambda>")
        self.body: list[ast.stmt] = (
            [ast.copy_location(ast.Return(node.body), node.body)]
            if isinstance(node, ast.Lambda)
            else simplified(node.body)
        )
        self.liveness = Liveness(node.args, self.body)
        self.is_generator = CONSUMER in self.liveness.local
        # Errors in our own overloads are reported at the user's call of them.
        self.is_builtin = file.startswith(_LIBRARY)
        self._nested: dict[ast.AST, Syntax] = {}

    @property
    def first_line(self) -> int:
        """That of its first decorator, if it has one."""
        return min(part.lineno for part in (self.node, *getattr(self.node, "decorator_list", ())))

    @functools.cached_property
    def free_names(self) -> list[str]:
        """Those that it reads or assigns, but that are not its own."""
        names = {x.id for part in self.body for x in ast.walk(part) if isinstance(x, ast.Name)}
        return sorted(names - self.liveness.local)

    def position(self, node: Any) -> str:
        """As MLIR writes one."""
        return f"{self._quoted_file}:{node.lineno}:{node.col_offset + 1}"

    def nested(self, node: ast.FunctionDef | ast.Lambda | Comprehension) -> Syntax:
        if node not in self._nested:
            own = as_generator(node) if isinstance(node, Comprehension) else node
            self._nested[node] = Syntax(own, self.file, self.lines)
        return self._nested[node]

    def place(self, node: Any) -> tuple[str, int, int, str]:
        """The file, line, column and text, as an error takes them."""
        text = self.lines[node.lineno - 1].rstrip("\r\n")
        column = len(text.encode()[: node.col_offset].decode(errors="ignore")) + 1
        return self.file, node.lineno, column, text


def _parse(text: str) -> ast.Module:
    with _parsing:
        return ast.parse(text)


def lines_of(text: str) -> list[str]:
    """As Python's parser counts them. `str.splitlines` also breaks at a form feed and the like."""
    return io.StringIO(text, newline="").readlines()


def is_in_library(function: FunctionType) -> bool:
    return function.__code__.co_filename.startswith(_LIBRARY)


def remember_compiled_sources() -> None:
    """From now on, what `exec` and `compile` are given is kept, for functions that have no file."""

    def note(event: str, arguments: tuple[Any, ...]) -> None:
        if event != "compile":
            return
        source, file = arguments
        # A tree comes with no file's name. One with `outer` is from `compile_alone`.
        if isinstance(source, ast.Module):
            if [getattr(x, "name", "") for x in source.body] != ["outer"]:
                _compiled.append(source)
        elif isinstance(source, str | bytes) and str(file).startswith("<") and file != "<unknown>":
            _compiled.append(os.fsdecode(source))

    sys.addaudithook(note)


def _without_a_file(code: CodeType) -> Iterator[list[str]]:
    """Texts that may have made it: those that were kept, and the cells that IPython has run."""
    shell = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()
    cells = reversed(shell.history_manager.input_hist_raw) if shell else ()
    for cell in (x for x in cells if x.lstrip().startswith("%") and code.co_name.strip("<>") in x):
        body = cell.lstrip().partition("\n" if cell.lstrip().startswith("%%") else " ")[2]
        yield lines_of(shell.transform_cell(body))  # type: ignore[union-attr]
    for source in reversed(list(_compiled)):
        if isinstance(source, str):
            yield from [lines_of(source)] * (code.co_name.strip("<>") in source)
        elif any(getattr(node, "name", "") == code.co_name for node in source.body):
            yield lines_of(ast.unparse(source))


def _file_for(name: str, lines: list[str]) -> str:
    """Many texts share a name such as `<timed exec>`, so a traceback needs one for just these."""
    file = f"{name.removesuffix('>')} {zlib.crc32(''.join(lines).encode()):08x}>"
    linecache.cache[file] = (sum(map(len, lines)), None, lines, file)
    return file


def _current_lines(function: FunctionType) -> list[str]:
    file = function.__code__.co_filename
    if file == "<string>" and "-c" in sys.orig_argv[:-1]:
        return lines_of(sys.orig_argv[sys.orig_argv.index("-c") + 1])
    linecache.checkcache(file)
    return linecache.getlines(file, function.__globals__)


def keep_text(function: FunctionType, lines: list[str] | None = None) -> None:
    """The file may be edited before the function is first called."""
    if lines or _texts.get(function, (None,))[0] is not function.__code__:
        _texts[function] = function.__code__, lines or _current_lines(function)


def _constant(value: Any) -> Any:
    if isinstance(value, CodeType):
        return _meaning(value)
    # A set's order varies from one process to the next.
    return sorted(map(repr, value)) if isinstance(value, frozenset) else repr(value)


def _meaning(code: CodeType) -> list[Any]:
    """Its parameters and instructions, without what depends on the rest of the file."""
    kept = [i for i in dis.get_instructions(code) if i.opname not in _LAYOUT_ONLY]
    offsets = [i.offset for i in kept]

    def operand(instruction: dis.Instruction) -> Any:
        if instruction.opcode in dis.hasjrel:
            return bisect.bisect_left(offsets, instruction.argval)
        is_constant = instruction.opcode in dis.hasconst
        return _constant(
            code.co_consts[instruction.arg or 0] if is_constant else instruction.argval
        )

    counts = (code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount)
    return [
        (code.co_varnames, counts, code.co_flags & _STARS),
        *((i.opname.replace("METHOD", "ATTR"), operand(i)) for i in kept),
    ]


def has_lazy_annotations(code: CodeType) -> bool:
    """Whether it was compiled under `from __future__ import annotations`."""
    return bool(code.co_flags & _LAZY_ANNOTATIONS)


def compile_alone(
    node: ast.FunctionDef | ast.Lambda, file: str, free: tuple[str, ...], lazy_annotations: bool
) -> CodeType:
    """The function's code, without running any of its decorators or defaults."""
    name = getattr(node, "name", "<lambda>")
    scope = f"global {name}" if name.isidentifier() and name not in free else "pass"
    outer: Any = _parse(f"def outer({', '.join(free)}): {scope}")
    outer.body[0].body.append(
        node if isinstance(node, ast.stmt) else ast.copy_location(ast.Expr(node), node)
    )
    with warnings.catch_warnings(action="ignore"):
        code: CodeType = compile(
            outer, file, "exec", _LAZY_ANNOTATIONS * lazy_annotations, dont_inherit=True
        )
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
            if block.lstrip("\f")[:1].isspace()
            else "\n" * (first - 1) + block
        )
    with warnings.catch_warnings(action="ignore"):
        tree = _parse(text)
    for node in ast.walk(tree):
        if isinstance(node, ast.Lambda) and name == "<lambda>" and node.lineno == first:
            yield node
        elif isinstance(node, ast.FunctionDef) and node.name == name:
            yield node
            return


def _compiles_to(node: ast.FunctionDef | ast.Lambda, code: CodeType) -> bool:
    again = compile_alone(node, code.co_filename, code.co_freevars, has_lazy_annotations(code))
    return _meaning(again) == _meaning(code)


def _found_in_place(lines: list[str], code: CodeType) -> ast.FunctionDef | ast.Lambda | None:
    # pytest rewrites asserts, and leaves such names.
    is_rewritten = any(name.startswith("@") for name in (*code.co_names, *code.co_varnames))
    found = definitions_in(lines, code.co_firstlineno, code.co_name)
    return next((node for node in found if is_rewritten or _compiles_to(node, code)), None)


def _found_elsewhere(lines: list[str], code: CodeType) -> ast.FunctionDef | None:
    """`%autoreload` compiles an edited function alone, from its tree, and so on other lines."""
    with warnings.catch_warnings(action="ignore"):
        for node in ast.walk(_parse("".join(lines))):
            if isinstance(node, ast.FunctionDef) and node.name == code.co_name:
                reformatted: Any = _parse(ast.unparse(node)).body[0]
                if _compiles_to(node, code) or _compiles_to(reformatted, code):
                    return node
    return None


def _private_name_in(code: CodeType) -> str | None:
    """One that Python has prefixed with a class's name, so that the code differs from its text."""
    prefixes = [f"_{scope.lstrip('_')}" for scope in code.co_qualname.split(".")[:-1]]
    for name, prefix in itertools.product((*code.co_names, *code.co_varnames), prefixes):
        if name.startswith(f"{prefix}__"):
            return name.removeprefix(prefix)
    nested = (_private_name_in(x) for x in code.co_consts if isinstance(x, CodeType))
    return next(filter(None, nested), None)


def syntax_of(function: FunctionType) -> Syntax:
    code = function.__code__
    if (known := _parsed.get(function)) and known[0] is code:
        return known[1]
    place = (code.co_filename, code.co_firstlineno, 1)
    _, kept = _texts.get(function, (None, None))
    texts = [lines for lines in (kept, _current_lines(function)) if lines]
    if code.co_flags & _UNSUPPORTED:
        line = linecache.getline(*place[:2]).rstrip() or None
        hint = "hint: write a plain function, and await outside it"
        raise CompileError(
            f"{code.co_name}() is a coroutine, which cannot be compiled",
            *place,
            line,
            [hint],
        )
    finders = (_found_in_place, _found_elsewhere)
    others = _without_a_file(code) if code.co_filename.startswith("<") else ()
    guesses = ((find, lines) for lines in others for find in finders)
    for find, lines in itertools.chain(itertools.product(finders, texts), guesses):
        try:
            node = find(lines, code)
        except (SyntaxError, IndexError, tokenize.TokenError):
            continue
        if node:
            file = code.co_filename if lines in texts else _file_for(code.co_filename, lines)
            _parsed[function] = (code, syntax := Syntax(node, file, lines))
            return syntax
    if private := _private_name_in(code):
        message = f"{code.co_name}() uses the private name `{private}`, which cannot be compiled"
        raise CompileError(message, *place, None, ["hint: start the name with one underscore"])
    if texts and not code.co_filename.startswith("<"):
        message = f"the source of {code.co_name}() has changed since it was imported"
        raise CompileError(
            message, *place, None, ["hint: reload its module, or start Python again"]
        )
    hint = "hint: define it in a file, IPython or a notebook; exec() and a prompt lose it"
    raise CompileError(f"the source of {code.co_name}() cannot be found", *place, None, [hint])
