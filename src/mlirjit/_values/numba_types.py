"""Numba's types and signatures, as far as declaring and inspecting them goes."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np


class Signature(NamedTuple):
    # None if it is left to be inferred.
    return_type: Any
    args: tuple[Any, ...]

    def __repr__(self) -> str:
        return f"{self.args} -> {self.return_type}"


class Type:
    name: str

    def __init__(self, name: str) -> None:
        self.name = name

    def __repr__(self) -> str:
        return self.name

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Type) and self.name == other.name

    def __hash__(self) -> int:
        return hash(self.name)

    def __call__(self, *arguments: Any) -> Any:
        """A signature, if they are types; or else the value as one of this type."""
        if len(arguments) == 1 and not isinstance(arguments[0], Type):
            return self.cast_python_value(arguments[0])
        return Signature(self, arguments)

    def __getitem__(self, axes: Any) -> Array:
        steps = [axis.step for axis in (axes if isinstance(axes, tuple) else (axes,))]
        return Array(self, len(steps), "C" if steps[-1] == 1 else "F" if steps[0] == 1 else "A")

    def cast_python_value(self, value: Any) -> Any:
        return np.asarray(value).astype(as_dtype(self))[()]


class Boolean(Type):
    pass


class Number(Type):
    @property
    def bitwidth(self) -> int:
        return 8 * as_dtype(self).itemsize


class Integer(Number):
    @property
    def signed(self) -> bool:
        return self.name.startswith("int")


class Float(Number):
    pass


class Complex(Number):
    pass


class NoneType(Type):
    pass


class UnicodeType(Type):
    pass


class Record(Type):
    def __init__(self, dtype: Any) -> None:
        self.name, self.dtype = f"Record({dtype})", dtype


class NPDatetime(Type):
    def __init__(self, unit: str) -> None:
        self.name = f"datetime64[{unit}]"


class NPTimedelta(Type):
    def __init__(self, unit: str) -> None:
        self.name = f"timedelta64[{unit}]"


class Array(Type):
    def __init__(
        self, dtype: Type, ndim: int, layout: str, readonly: bool = False, aligned: bool = True
    ) -> None:
        self.dtype, self.ndim, self.layout, self.mutable = dtype, ndim, layout, not readonly
        self.name = f"{'readonly ' * readonly}array({dtype}, {ndim}d, {layout})"

    def copy(
        self, dtype: Any = None, ndim: Any = None, layout: Any = None, readonly: Any = None
    ) -> Array:
        is_readonly = not self.mutable if readonly is None else readonly
        return Array(
            dtype or self.dtype,
            self.ndim if ndim is None else ndim,
            layout or self.layout,
            is_readonly,
        )


class BaseTuple(Type):
    def __init__(self, types: Any) -> None:
        self.types = tuple(types)
        self.name = f"Tuple({', '.join(map(str, self.types))})"

    def __len__(self) -> int:
        return len(self.types)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.types)

    def __getitem__(self, position: Any) -> Any:
        return self.types[position]


class Tuple(BaseTuple):
    pass


class UniTuple(BaseTuple):
    def __init__(self, dtype: Type, count: int) -> None:
        super().__init__([dtype] * count)
        self.dtype, self.count = dtype, count


class _Holder(Type):
    def __init__(self, dtype: Any, reflected: bool = False) -> None:
        self.name = f"{type(self).__name__}[{dtype}]"
        self.dtype = self.item_type = self.type = dtype


class List(_Holder):
    pass


class ListType(_Holder):
    pass


class Set(_Holder):
    pass


class Optional(_Holder):
    pass


class Omitted(_Holder):
    pass


class FunctionType(_Holder):
    def __init__(self, signature: Any) -> None:
        super().__init__(signature)
        self.signature = signature


class DictType(Type):
    def __init__(self, key_type: Any, value_type: Any) -> None:
        self.name = f"DictType[{key_type},{value_type}]"
        self.key_type, self.value_type = key_type, value_type


_CLASSES = {"b": Boolean, "i": Integer, "u": Integer, "f": Float, "c": Complex}
_ALIASES = {
    **dict.fromkeys(["boolean", "bool_", "bool", "b1"], "?"),
    **{name: name for name in "intp uintp intc uintc short ushort double".split()},  # noqa: SIM905
    **{code: code for code in "i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8 c8 c16".split()},  # noqa: SIM905
    **dict.fromkeys(["int_", "long_", "longlong", "ssize_t"], "i8"),
    **dict.fromkeys(["uint", "ulong", "ulonglong", "size_t"], "u8"),
    **dict.fromkeys(["byte", "uchar"], "u1"),
    "char": "i1",
    "float_": "f4",
}


def from_dtype(dtype: Any) -> Type:
    own = np.dtype(dtype)
    if own.kind in "mM":
        return (NPDatetime if own.kind == "M" else NPTimedelta)(np.datetime_data(own)[0])
    if own.names:
        return Record(own)
    if own.kind not in _CLASSES:
        raise NotImplementedError(f"{own} has no type in compiled code")
    return _CLASSES[own.kind](own.name)


def as_dtype(type_: Any) -> np.dtype[Any]:
    """For one of Numba's own types too."""
    return np.dtype(type_.dtype if type(type_).__name__ == "Record" else type_.name)  # type: ignore[no-any-return]


def is_type(value: Any) -> bool:
    return isinstance(value, Type) or type(value).__module__.startswith("numba.core.types")


def is_number_type(value: Any) -> bool:
    return is_type(value) and type(value).__name__ in ("Boolean", "Integer", "Float", "Complex")


NAMES: dict[str, Any] = {
    **{alias: from_dtype(code) for alias, code in _ALIASES.items()},
    **{np.dtype(code).name: from_dtype(code) for code in _ALIASES.values()},
    **dict.fromkeys(["void", "none"], NoneType("none")),
    **dict.fromkeys(["string", "unicode_type"], UnicodeType("unicode_type")),
    "pyobject": Type("pyobject"),
    "optional": Optional,
    **{
        name: kind
        for name, kind in list(globals().items())
        if isinstance(kind, type) and issubclass(kind, Type) and not name.startswith("_")
    },
}


def typeof(value: Any) -> Type:
    """The type that compiled code takes a value for."""
    if isinstance(value, np.ndarray):
        layout = "C" if value.flags.c_contiguous else "F" if value.flags.f_contiguous else "A"
        return Array(from_dtype(value.dtype), value.ndim, layout, not value.flags.writeable)
    if isinstance(value, int | float | complex | np.generic):
        return from_dtype(np.asarray(value).dtype)
    if isinstance(value, tuple):
        items = list(map(typeof, value))
        return UniTuple(items[0], len(items)) if len(set(items)) == 1 else Tuple(items)
    if isinstance(value, Mapping):
        return DictType(*map(typeof, next(iter(value.items()), (None, None))))
    if isinstance(value, list | set):
        holder = Set if isinstance(value, set) else List if type(value) is list else ListType
        return holder(typeof(next(iter(value), None)))
    if value is None or isinstance(value, str):
        return NAMES["none" if value is None else "string"]  # type: ignore[no-any-return]
    return Type(type(value).__name__)


def _evaluated(node: ast.expr) -> Any:
    """Of a type in a string, which is never run as code."""
    if isinstance(node, ast.Name | ast.Attribute):
        return NAMES[node.id if isinstance(node, ast.Name) else node.attr]
    if isinstance(node, ast.Tuple | ast.List):
        return tuple(map(_evaluated, node.elts))
    if isinstance(node, ast.Slice):
        return slice(None, None, node.step and ast.literal_eval(node.step))
    if isinstance(node, ast.Subscript):
        return _evaluated(node.value)[_evaluated(node.slice)]
    if isinstance(node, ast.Call):
        named = {str(keyword.arg): _evaluated(keyword.value) for keyword in node.keywords}
        return _evaluated(node.func)(*map(_evaluated, node.args), **named)
    return ast.literal_eval(node)


def as_signature(given: Any) -> Signature:
    if isinstance(given, str):
        try:
            given = _evaluated(ast.parse(given.strip(), mode="eval").body)
        except (KeyError, SyntaxError, ValueError) as error:
            raise TypeError(f"{given!r} is not a signature: {error}") from None
    if hasattr(given, "return_type"):
        return Signature(given.return_type, tuple(given.args))
    if not isinstance(given, tuple):
        raise TypeError(f"expected a signature, got {given!r}")
    return Signature(None, given)


@dataclass(frozen=True)
class Dialect:
    """How a function that was written for Numba is compiled."""

    # Its arguments are converted to the first of these that suits them best.
    signatures: tuple[Signature, ...] = ()
    # The types of some variables, by their names.
    locals: tuple[tuple[str, Any], ...] = ()
    # Whether dividing a number by zero raises, and whether `prange` uses threads.
    checks_division: bool = True
    is_parallel: bool = False
    fastmath: bool = False


def dialect_from(options: Mapping[str, Any], signatures: Any = (), locals: Any = None) -> Dialect:
    """From the keywords of Numba's decorators."""
    flags, parallel = options.get("fastmath") or (), options.get("parallel")
    flags = getattr(flags, "flags", flags)
    return Dialect(
        tuple(map(as_signature, signatures)),
        tuple((locals or options.get("locals") or {}).items()),
        options.get("error_model", "python") != "numpy",
        bool(getattr(parallel, "enabled", parallel)),
        flags is True or not {"fast", "reassoc"}.isdisjoint(flags),
    )


def dialect_of(function: Any) -> Dialect | None:
    """If it is a dispatcher: Numba's own, or ours for a function that was written for Numba."""
    if not (type(function).__module__.startswith("numba.") and hasattr(function, "targetoptions")):
        return getattr(function, "_dialect", None) if hasattr(function, "py_func") else None
    fixed = () if getattr(function, "_can_compile", True) else function.nopython_signatures
    return dialect_from(function.targetoptions, fixed, function.locals)
