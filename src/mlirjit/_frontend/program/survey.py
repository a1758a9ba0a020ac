"""The other calls that cannot be compiled, so that one error lists them all.

The walk stops at its first refusal. So these are found from the names in the source, with no types.
"""

from __future__ import annotations

import ast
import builtins
import contextlib
import enum
import inspect
from collections.abc import Iterator
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from mlirjit._base.overloads import OVERLOADS
from mlirjit._base.transforms import TRANSFORMS
from mlirjit._errors import CompileError, located
from mlirjit._frontend.library import implementation_of
from mlirjit._frontend.ops.registry import METHODS
from mlirjit._frontend.ops.streams import has_method
from mlirjit._frontend.program.calls import is_users, python_function_of
from mlirjit._frontend.program.numba_calls import is_numbas
from mlirjit._frontend.walker.source import Syntax, syntax_of
from mlirjit._values.categories import is_plain_class
from mlirjit._values.generators import generator_kind

_UNKNOWN = object()
# Names that only an array's methods have, whatever the receiver turns out to be.
_OF_ARRAYS = frozenset(dir(np.ndarray)).difference(dir(list), dir(dict), dir(str))


def _resolved(node: ast.expr, function: FunctionType, local: set[str]) -> Any:
    """What a name, or a module's attribute, stands for now."""
    if isinstance(node, ast.Attribute):
        owner = _resolved(node.value, function, local)
        is_plain = isinstance(owner, ModuleType) or generator_kind(type(owner)) is not None
        return getattr(owner, node.attr, _UNKNOWN) if is_plain else _UNKNOWN
    if not isinstance(node, ast.Name) or node.id in local:
        return _UNKNOWN
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
    with contextlib.suppress(ValueError):
        if node.id in cells:
            return cells[node.id].cell_contents
    return function.__globals__.get(node.id, getattr(builtins, node.id, _UNKNOWN))


def _is_refused(callee: Any) -> bool:
    if (kind := generator_kind(type(getattr(callee, "__self__", None)))) is not None:
        return not has_method(kind, callee.__name__)
    if isinstance(callee, type) and issubclass(callee, BaseException | enum.Enum):
        return False
    is_ours = (getattr(callee, "__module__", None) or type(callee).__module__).startswith("mlirjit")
    is_foreign = inspect.isroutine(callee) or isinstance(callee, type | np.ufunc | type(np.sum))
    return (
        is_foreign
        and not is_numbas(callee)
        and not (is_ours or inspect.ismethod(callee) or hasattr(callee, "_fields"))
        and id(callee) not in OVERLOADS
        and not (isinstance(callee, type) and is_plain_class(callee))
        and callee not in (np.datetime64, np.timedelta64, np.isnat)
        and implementation_of(callee) is None
    )


def _refused_calls(function: FunctionType, seen: set[Any]) -> Iterator[tuple[Syntax, ast.Call]]:
    seen.add(function)
    try:
        syntax = syntax_of(function)
    except CompileError:
        return
    nodes = [node for statement in syntax.body for node in ast.walk(statement)]
    local = {*syntax.liveness.local, *(node.arg for node in nodes if isinstance(node, ast.arg))}
    local |= {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    calls = [node for node in nodes if isinstance(node, ast.Call)]
    for call in sorted(calls, key=lambda node: (node.lineno, node.col_offset)):
        callee = _resolved(call.func, function, local)
        helper = python_function_of(callee)
        if isinstance(callee, FunctionType) and callee in TRANSFORMS:
            continue
        if callee is _UNKNOWN:
            if (name := getattr(call.func, "attr", "")) in _OF_ARRAYS and name not in METHODS:
                yield syntax, call
        elif isinstance(helper, FunctionType) and is_users(helper) and id(callee) not in OVERLOADS:
            yield from () if helper in seen else _refused_calls(helper, seen)
        elif _is_refused(callee):
            yield syntax, call


def with_other_calls(error: CompileError, function: Any) -> CompileError:
    if not isinstance(function, FunctionType):
        return error
    named: set[str] = set()
    for syntax, call in _refused_calls(function, set()):
        place, name = syntax.place(call), ast.unparse(call.func)
        if place[:3] != (error.file, error.line, error.column) and name not in named:
            error = error._with_note(located(f"{name}() cannot be compiled either", *place))
        named.add(name)
    return error
