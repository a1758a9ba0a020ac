"""Python values out of what compiled code hands over: what it returns, prints or raises.

A template is a JSON list: a kind, and then its parts. Saved programs hold templates, so each kind
keeps its meaning.
"""

from __future__ import annotations

import collections
import contextlib
import enum
import functools
import json
import operator
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from mlirjit._base.yielding import hand_over
from mlirjit._errors import KernelAssertionError

Template = list[Any]
Classes = Mapping[str, type]

PRINT_PREFIX = "mlirjit.print."
_PYTHON_TYPES = {"bool": bool, "int": int, "float": float, "complex": complex}
_CONVERSIONS: dict[str, Callable[[Any], Any]] = {"": lambda x: x, "s": str, "r": repr, "a": ascii}


def class_name(kind: type) -> str:
    return f"{kind.__module__}:{kind.__qualname__}"


def find_class(name: str, known: Classes) -> Any:
    """Loading a file must not import what it names, so only modules that are there are searched."""
    module, _, path = name.partition(":")
    with contextlib.suppress(AttributeError):
        found = known.get(name) or operator.attrgetter(path)(sys.modules.get(module))
        return found if isinstance(found, type) else None
    return None


@functools.cache
def _stand_in(name: str, fields: tuple[str, ...]) -> Any:
    return collections.namedtuple(name.replace(":", ".").rpartition(".")[2], fields, rename=True)


def _number(type_: str, values: Iterator[Any]) -> Any:
    """Each int64 holds an integer, or the bits of a double."""
    dtype = np.dtype(_PYTHON_TYPES.get(type_, type_))
    bits = np.array([next(values) for _ in range(1 + (dtype.kind == "c"))], np.int64)
    scalar = bits.view({"f": float, "c": complex}.get(dtype.kind, np.int64)).astype(dtype)[0]
    return scalar.item() if type_ in _PYTHON_TYPES else scalar


def _member(kind: Any, number: Any) -> Any:
    """Of an enum: by its value if that is a number or a set of flags, and else by its place."""
    return kind(number) if issubclass(kind, int | float | enum.Flag) else list(kind)[number]


def dtype_from(description: Any) -> Any:
    """For a record's dtype, it has the arguments of `np.dtype`."""
    if isinstance(description, str):
        return np.dtype(description)
    formats = [(dtype_from(base), tuple(shape)) for base, shape in description["formats"]]
    return np.dtype(description | {"formats": formats})


def _object_in(cell: int) -> Any:
    """A cell of the call's heap starts with the address of its object."""
    import ctypes

    return ctypes.py_object.from_address(cell).value


def build(template: Template, values: Iterator[Any], classes: Classes) -> Any:
    kind, *parts = template
    if kind == "constant":
        return parts[0]
    if kind == "result":
        return next(values)
    if kind == "number":
        return _number(parts[0], values)
    if kind == "array":
        return next(values).view(parts[0])
    if kind == "dtype":
        return np.dtype(parts[0])
    if kind == "member":
        return _member(find_class(parts[0], classes), build(parts[1], values, classes))
    items = [build(part, values, classes) for part in parts]
    if kind == "named":
        name, fields, *items = items
        found = find_class(name, classes)
        return (found if hasattr(found, "_make") else _stand_in(name, tuple(fields)))._make(items)
    return COMPOSITES[kind](*items)


COMPOSITES: dict[str, Callable[..., Any]] = {
    "tuple": lambda *items: items,
    "list": lambda *items: list(items),
    "maybe": lambda is_there, value: value if is_there else None,
    "either": lambda is_first, first, second: first if is_first else second,
    "join": lambda *items: "".join(map(str, items)),
    "field": lambda value, conversion, spec: format(_CONVERSIONS[conversion](value), spec),
    "percent": operator.mod,
    "format": str.format,
    "bytes": bytes,
    "object": _object_in,
    "method": lambda name, owner, *arguments: getattr(str, name)(owner, *arguments),
    "slice": lambda owner, *bounds: owner[slice(*bounds)],
    "int": int,
    "yield": lambda items: hand_over(*items),
    "float": float,
    "narrowed": lambda is_real, array: array.real if is_real and not array.imag.any() else array,
}


def result_builder(text: str, classes: Classes) -> Callable[[Sequence[Any]], Any]:
    template = json.loads(text)
    return lambda results: build(template, iter(results), classes)


def printer(symbol: str) -> Callable[..., None]:
    """The symbol's name holds the template, so that a saved program needs nothing beside it."""
    template = json.loads(bytes.fromhex(symbol.removeprefix(PRINT_PREFIX)))

    def write(*values: Any) -> None:
        sep, end, stream, flush, *items = build(template, iter(values), {})
        print(*items, sep=sep, end=end, file=getattr(sys, stream), flush=flush)

    return write


def exception(
    text: str,
    details: tuple[int, int],
    classes: Classes,
    place: tuple[str, int, int, str | None],
    where: str,
    notes: Sequence[str],
) -> BaseException:
    """With no class, it is a failed assert. `where` names a kernel's thread, if it is in one."""
    name, count, template = json.loads(text)
    if count > len(details):
        import ctypes

        details = (ctypes.c_int64 * count).from_address(details[0])[:]
    arguments = build(template, iter(details), classes)
    if name is None:
        return KernelAssertionError(f"{arguments[0]}" + f" ({where})" * bool(where), *place, notes)
    kind = find_class(name, classes)
    is_known = kind is not None and issubclass(kind, BaseException)
    error = kind(*arguments) if is_known else RuntimeError(name.partition(":")[2], *arguments)
    for note in filter(None, [where, *notes]):
        error.add_note(note)
    return _raised_at(error, *place)


def _raised_at(
    error: BaseException, file: str, line: int, column: int, text: str | None
) -> BaseException:
    """Its traceback then ends at the line that raised it."""
    import ast

    tree = ast.parse("raise error")
    for node in ast.walk(tree.body[0]):
        vars(node).update(
            lineno=line,
            end_lineno=line,
            col_offset=column - 1,
            end_col_offset=max(len(text or ""), column),
        )
    try:
        exec(compile(tree, file, "exec").replace(co_name="<compiled>"), {"error": error})
    except BaseException:
        error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
    return error
