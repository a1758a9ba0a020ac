"""The methods of `str`, and the builtins that make or read one."""

from __future__ import annotations

from typing import Any

from mlirjit._frontend.ir.builder import Builder
from mlirjit._frontend.ir.refusal import Refusal
from mlirjit._frontend.library.containers.lists import List, as_list, new_list, written
from mlirjit._frontend.library.prelude import lifted
from mlirjit._frontend.ops.registry import implements
from mlirjit._frontend.ops.strings import (
    STRING_METHODS,
    any_str,
    as_str,
    by_python,
    character,
    code_of,
    is_string,
    text,
)
from mlirjit._frontend.values.coercions import as_integer
from mlirjit._frontend.values.numbers import Scalar, number, require

# A constant that splits into more is split at run time, since each piece would take code.
_MOST_PIECES = 64
_RESULTS = {
    str: "capitalize casefold center ljust lower lstrip removeprefix removesuffix replace rjust "
    "rstrip strip swapcase title upper zfill join",
    bool: "endswith isalnum isalpha isascii isdecimal isdigit islower isnumeric isspace istitle "
    "isupper startswith",
    int: "count find index rfind rindex",
    list: "rsplit split splitlines",
    tuple: "partition rpartition",
}


def _pattern_for(builder: Builder, kind: type) -> Any:
    if kind is list:
        (slot,) = (made := new_list(builder)).slots
        slot.hold(builder, "")
        return List(Scalar(builder, int), made.slots, list)
    if kind is tuple:
        return (any_str(builder),) * 3
    return any_str(builder) if kind is str else Scalar(builder, kind)


def _known(value: Any) -> Any:
    """Ellipsis if it is not known while compiling."""
    if isinstance(value, tuple | list):
        items = tuple(map(_known, value))
        return ... if ... in items else items
    if isinstance(value, Scalar):
        return ... if value.constant is None else value.constant
    return value if value is None or isinstance(value, str) else ...


def _method(name: str, gives: type) -> None:
    def call(builder: Builder, owner: Any, *arguments: Any) -> Any:
        if name == "join" and len(arguments) == 1 and not isinstance(arguments[0], tuple | list):
            arguments = (as_list(builder, arguments[0]),)
        if (known := _known((owner, *arguments))) is not ...:
            try:
                result = getattr(str, name)(*known)
            except (TypeError, ValueError) as error:
                builder.fail(type(error), str(error))
            if gives is not list:
                return lifted(builder, result)
            if len(result) <= _MOST_PIECES:
                return written(builder, result)
        pattern = _pattern_for(builder, gives)
        return by_python(builder, "method", name, owner, *arguments, gives=pattern)

    STRING_METHODS[name] = call


for _gives, _names in _RESULTS.items():
    for _name in _names.split():
        _method(_name, _gives)

STRING_METHODS["format"] = lambda builder, *parts: text(builder, "format", *parts)


@implements(str)
def _str(builder: Builder, value: Any = "", /) -> Any:
    return value if is_string(value) else text(builder, "field", value, "s", "")


implements(repr)(lambda builder, value, /: text(builder, "field", value, "r", ""))
implements(format)(lambda builder, value, spec="", /: text(builder, "field", value, "", spec))
for _function, _spec in ((bin, "#b"), (oct, "#o"), (hex, "#x")):
    implements(_function)(
        lambda builder, x, /, *, spec=_spec: text(builder, "field", as_integer(x, "it"), "", spec)
    )


@implements(ord)
def _ord(builder: Builder, c: Any, /) -> Scalar:
    if (code := code_of(builder, c)) is not None:
        return code
    own = as_str(builder, c)
    require(own.length(builder).equals(1), TypeError, "ord() expected a character")
    return own.code_at(number(builder, 0))


@implements(chr)
def _chr(builder: Builder, i: Any, /) -> Any:
    code = as_integer(i, "a code point")
    require((code >= 0) & (code <= 0x10FFFF), ValueError, "chr() arg not in range(0x110000)")
    return character(code) if code.constant is None else chr(code.constant)


def parsed(builder: Builder, kind: type, value: Any, *more: Any) -> Scalar:
    """`int` or `float` of a string."""
    if (known := _known((value, *more))) is ...:
        return by_python(builder, kind.__name__, value, *more, gives=Scalar(builder, kind))  # type: ignore[no-any-return]
    try:
        return number(builder, kind(*known))
    except TypeError as error:
        raise Refusal(str(error)) from None
    except ValueError as error:
        builder.fail(ValueError, str(error))
