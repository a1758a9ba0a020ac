"""Pickling jitted functions: as their source, with that of their helpers and the globals they read.

Saved pickles name `restore_jitted`, and pass it records with these keys, so both stay as they are.
"""

from __future__ import annotations

import ast
import dis
import functools
import importlib
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

from mlirjit._base.overloads import OVERLOADS, TYPED_OVERLOADS
from mlirjit._base.pickling import CannotPickle
from mlirjit._errors import CompileError
from mlirjit._frontend.program.calls import is_users
from mlirjit._frontend.walker.source import (
    compile_alone,
    definitions_in,
    has_lazy_annotations,
    keep_text,
    lines_of,
    syntax_of,
)
from mlirjit._jit.dispatch import Jitted, jit
from mlirjit._jit.kernel import Kernel, kernel

_OPTIONS = ("opt_level", "pipeline", "checks", "fastmath", "parallel", "debug", "cache")
Record = dict[str, Any]


def _globals_read(code: CodeType) -> Iterator[str]:
    for instruction in dis.get_instructions(code):
        if instruction.opname == "LOAD_GLOBAL":
            yield instruction.argval
        elif isinstance(instruction.argval, CodeType):
            yield from _globals_read(instruction.argval)


def _submodules_read(code: CodeType, outside: Mapping[str, Any]) -> Iterator[str]:
    """As after `import a.b`: importing `a` alone would not give it that attribute."""
    value = None
    for instruction in dis.get_instructions(code):
        name = instruction.argval
        if instruction.opname == "LOAD_GLOBAL":
            value = outside.get(name)
        elif instruction.opname in ("LOAD_ATTR", "LOAD_METHOD") and isinstance(value, ModuleType):
            if isinstance(value := vars(value).get(name), ModuleType):
                yield value.__name__
        elif instruction.opname != "EXTENDED_ARG":
            value = None
            if isinstance(name, CodeType):
                yield from _submodules_read(name, outside)


def _has_source(function: FunctionType) -> bool:
    try:
        syntax_of(function)
    except CompileError:
        return False
    return True


class _Collector:
    """Functions refer to each other by their place in `records`, since they may form cycles."""

    def __init__(self, keeps_folders: bool) -> None:
        self._keeps_folders = keeps_folders
        self.records: list[Record] = []
        self._places: dict[object, int] = {}

    def refer(self, value: Any) -> tuple[str, Any]:
        if isinstance(value, ModuleType):
            return "module", value.__name__
        is_helper = isinstance(value, FunctionType) and is_users(value) and _has_source(value)
        if not is_helper and not isinstance(value, Jitted):
            return "value", value
        if value not in self._places:
            self._places[value] = len(self.records)
            record: Record = {}
            self.records.append(record)
            record |= self._describe(value) if is_helper else self._describe_jitted(value)
        return "record", self._places[value]

    def _describe_jitted(self, jitted: Jitted[..., Any]) -> Record:
        if jitted._options.has_hooks:
            raise CannotPickle(f"cannot pickle {jitted!r}, since it has hooks")
        try:
            syntax_of(jitted.py_func)
        except CompileError as error:
            raise CannotPickle(f"cannot pickle {jitted!r}: {error.message}") from None
        options = {name: getattr(jitted._options, name) for name in _OPTIONS}
        if isinstance(jitted, Kernel):
            options["check_races"] = jitted._options.check_races
        return self._describe(jitted.py_func) | {
            "options": options,
            "kernel": isinstance(jitted, Kernel),
            **({"dialect": jitted._dialect} if jitted._dialect else {}),
        }

    def _describe(self, function: FunctionType) -> Record:
        syntax, code, outside = syntax_of(function), function.__code__, function.__globals__
        if isinstance(syntax.node, ast.Lambda):
            text = f"({ast.get_source_segment(''.join(syntax.lines), syntax.node)})\n"
        else:
            text = "".join(syntax.lines[syntax.first_line - 1 : syntax.node.end_lineno])
        cells = zip(code.co_freevars, function.__closure__ or (), strict=True)
        file = code.co_filename if self._keeps_folders else os.path.basename(code.co_filename)
        return {
            "place": (file, syntax.first_line, code.co_name),
            "lazy_annotations": has_lazy_annotations(code),
            "names": (function.__module__, function.__name__, function.__qualname__),
            "text": text,
            "imports": sorted(_submodules_read(code, outside)),
            "globals": {n: self.refer(outside[n]) for n in _globals_read(code) if n in outside},
            "closure": {name: self.refer(cell.cell_contents) for name, cell in cells},
            "defaults": list(map(self.refer, function.__defaults__ or ())),
            "keywords": {k: self.refer(v) for k, v in (function.__kwdefaults__ or {}).items()},
        }


def reduce_jitted(jitted: Jitted[..., Any]) -> tuple[Any, ...]:
    collector = _Collector(keeps_folders=jitted._options.debug)
    collector.refer(jitted)
    return restore_jitted, (collector.records,)


def _bare_function(record: Record) -> FunctionType:
    file, line, name = record["place"]
    lines = ["\n"] * (line - 1) + lines_of(record["text"])
    node, free = next(definitions_in(lines, line, name)), tuple(record["closure"])
    code = compile_alone(node, file, free, record.get("lazy_annotations", False))
    function = FunctionType(code, {}, closure=tuple(CellType() for _ in code.co_freevars))
    function.__module__, function.__name__, function.__qualname__ = record["names"]
    keep_text(function, lines)
    return function


def _overloaded_original(record: Record) -> Any:
    """The helper of that name here, if it has an overload, which would never apply to a copy."""
    module, _, path = record["names"]
    found = functools.reduce(
        lambda owner, name: getattr(owner, name, None), path.split("."), sys.modules.get(module)
    )
    return found if id(found) in OVERLOADS or id(found) in TYPED_OVERLOADS else None


def restore_jitted(records: Sequence[Record]) -> Any:
    functions = list(map(_bare_function, records))
    made: dict[int, Any] = {}

    def found(kind: str, value: Any) -> Any:
        if kind != "record":
            return importlib.import_module(value) if kind == "module" else value
        if value not in made:
            record, function = records[value], functions[value]
            function.__defaults__ = tuple(found(*item) for item in record["defaults"]) or None
            function.__kwdefaults__ = all_found(record["keywords"]) or None
            compile_ = kernel if record.get("kernel") else jit
            made[value] = (
                compile_(function, **record["options"])
                if "options" in record
                else _overloaded_original(record) or function
            )
            if "dialect" in record:
                made[value]._dialect = record["dialect"]
        return made[value]

    def all_found(references: Mapping[str, tuple[str, Any]]) -> dict[str, Any]:
        return {name: found(*reference) for name, reference in references.items()}

    for function, record in zip(functions, records, strict=True):
        for module in record.get("imports", ()):
            importlib.import_module(module)
        function.__globals__.update(all_found(record["globals"]))
        for name, cell in zip(
            function.__code__.co_freevars, function.__closure__ or (), strict=True
        ):
            cell.cell_contents = found(*record["closure"][name])
    return found("record", 0)
