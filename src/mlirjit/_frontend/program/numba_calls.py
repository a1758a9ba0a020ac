"""Calls of Numba's objects, and of those of `mlirjit.numba`. Both are known by their names."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mlirjit._base.overloads import TYPED_OVERLOADS, UFUNCS
from mlirjit._base.prange import prange
from mlirjit._frontend.ir.builder import Builder
from mlirjit._frontend.ir.refusal import Refusal
from mlirjit._frontend.library import implementation_of, numba_library
from mlirjit._frontend.library.containers import dicts, lists
from mlirjit._frontend.library.containers.base import run
from mlirjit._frontend.ops.elementwise import converted
from mlirjit._frontend.values.arrays import Array
from mlirjit._frontend.values.model import describe
from mlirjit._frontend.values.numba_arithmetic import cast
from mlirjit._frontend.values.numbers import FLOAT64, Scalar
from mlirjit._frontend.values.slots import Slot
from mlirjit._values import numba_types
from mlirjit._values.generators import generator_kind, is_modules_own
from mlirjit._values.numba_types import as_dtype, dialect_of, is_number_type

_HOMES = ("numba.", "mlirjit.numba", numba_types.__name__)
# Numba computes these in float64, whatever the array holds.
_IN_DOUBLES = frozenset(
    [
        f"{nan}{name}"
        for nan in ("", "nan")
        for name in ("std", "var", "median", "quantile", "percentile")
    ]
    + ["nanmean"]
)


def is_numbas(function: Any) -> bool:
    owner = getattr(function, "__self__", function)
    home = (
        owner.__module__
        if inspect.isfunction(owner) or isinstance(owner, type)
        else type(owner).__module__
    )
    return id(function) in UFUNCS or (home or "").startswith(_HOMES)


def _is_users(typer: Any) -> bool:
    """Whether a typing function is the user's. `register_jitable` wraps it in one of Numba's."""
    return not typer.__module__.startswith("numba.") or "register_jitable" in typer.__qualname__


def _overloads_of(function: Any) -> list[tuple[Any, Any]]:
    """Each typing function that was registered for it, with the `typeof` that it expects."""
    found = [
        (typer, numba_types.typeof) for typer in TYPED_OVERLOADS.get(id(function), (None,))[1:]
    ]
    if inspect.isfunction(function) and (
        templates := sys.modules.get("numba.core.typing.templates")
    ):
        own = (kind for value, kind in templates.builtin_registry.globals if value is function)
        typers = (
            getattr(x, "_overload_func", None)
            for kind in own
            for x in getattr(kind, "templates", ())
        )
        found += [
            (typer, sys.modules["numba"].typeof) for typer in typers if typer and _is_users(typer)
        ]
    return found


def overload_for(
    builder: Builder, function: Any, arguments: Sequence[Any], keywords: Mapping[str, Any]
) -> Any:
    """The body that `extending.overload` or `register_jitable` gives for these types, or None."""
    if implementation_of(function) and id(function) not in TYPED_OVERLOADS:
        return None
    if not (typers := _overloads_of(function)):
        return None
    for typer, typeof in typers:
        types = [
            typeof(numba_library.sample_of(builder, x)) for x in (*arguments, *keywords.values())
        ]
        named = dict(zip(keywords, types[len(arguments) :], strict=True))
        key = ("overload", typer, *types, *keywords)
        if key not in builder.facts.functions:
            try:
                builder.facts.functions[key] = typer(*types[: len(arguments)], **named)
            except Exception as error:
                raise Refusal(f"the overload of {function.__name__}() raised {error!r}") from None
        if (body := builder.facts.functions[key]) is not None:
            return body
    raise Refusal(
        f"no overload of {function.__name__}() takes {', '.join(map(describe, arguments))}"
    )


def _declare(builder: Builder, slot: Slot, type_: Any) -> None:
    if is_number_type(type_):
        slot.root.dtype = as_dtype(type_)
        slot.hold(builder, cast(Scalar(builder, int, constant=0), slot.root.dtype))


def _typed_container(
    builder: Builder, function: Any, arguments: Sequence[Any], keywords: Mapping[str, Any]
) -> Any:
    kind = getattr(function, "__self__", function)
    is_list, given = kind.__name__ == "List", [*arguments, *keywords.values()]
    if function is kind:
        return (
            run(builder, lists.collected, *(given or [()]), kind)
            if is_list
            else run(builder, dicts.filled, kind, None, *given)
        )
    made = lists.new_list(builder, kind) if is_list else dicts.new_dict(builder, kind)
    named = [keywords[x] for x in ("item_type", "key_type", "value_type") if x in keywords]
    for slot, type_ in zip(made.slots, [*arguments, *named], strict=False):
        _declare(builder, slot, type_)
    return made


def call(
    builder: Builder,
    function: Any,
    arguments: Sequence[Any],
    keywords: Mapping[str, Any],
    name: str,
) -> Any:
    kind, own = type(function).__name__, getattr(function, "__name__", "")
    if is_number_type(function) and len(arguments) == 1:
        if isinstance(arguments[0], Scalar):
            return cast(arguments[0], as_dtype(function))
        return run(builder, as_dtype(function).type, *arguments)
    if id(function) in UFUNCS or kind == "DUFunc":
        kernel, loops = UFUNCS[id(function)][1:] if id(function) in UFUNCS else _loops_of(function)
        if others := keywords.keys() - {"out"}:
            raise Refusal(f"{name}() takes no `{min(others)}` in compiled code")
        operands = [*arguments, *keywords.values()]
        return numba_library.call_elementwise(builder, kernel, loops, operands, function.nin)
    if kind == "Stencil":
        return run(builder, numba_library.apply_stencil, function, *arguments, **keywords)
    if dialect_of(function) is not None:
        return builder.host.call_python(builder, function, arguments, keywords)
    if own == "prange":
        is_parallel = builder.numba is None or builder.numba.is_parallel
        return run(builder, prange if is_parallel else range, *arguments)
    if own in ("literal_unroll", "literally"):
        return arguments[0]
    if own == "get_num_threads":
        return Scalar(
            builder,
            int,
            builder.cast(
                builder.function_of("mlirjit_get_num_threads", [], np.dtype("i4")), np.dtype(int)
            ).name,
        )
    if own == "typeof":
        return numba_types.typeof(numba_library.sample_of(builder, *arguments))
    if getattr(getattr(function, "__self__", function), "__name__", "") in ("List", "Dict"):
        return _typed_container(builder, function, arguments, keywords)
    if isinstance(function, type) and issubclass(function, numba_types.Type):
        return None
    reason = getattr(function, "reason", "it needs Numba's own compiler")
    raise Refusal(
        f"{name}() cannot be compiled: {reason}", "write it in plain Python, or call it outside"
    )


def _loops_of(ufunc: Any) -> tuple[Any, list[Any]]:
    """The scalar function and the signatures of one of Numba's own ufuncs."""
    kernel = ufunc._dispatcher
    return kernel, [x.signature for x in kernel.overloads.values()] if ufunc._frozen else []


@functools.cache
def _own_generator(shared: Any) -> Any:
    return type(shared)()


def in_numbas_form(function: Any) -> Any:
    """Some results differ, and `np.random` and `random` have states apart from Python's."""
    if id(function) in numba_library.OWN_FORMS:
        return numba_library.OWN_FORMS[id(function)]
    if function is getattr(getattr(sys.modules.get("numpy.random"), "mtrand", None), "seed", ...):
        return _own_generator(np.random.random.__self__).seed  # type: ignore[attr-defined]
    owner = getattr(function, "__self__", None)
    if generator_kind(type(owner)) is not None and is_modules_own(owner):
        return getattr(_own_generator(owner), function.__name__)
    return function


def keeps_dialect(function: Any) -> bool:
    """Whether a function of the library follows Numba's typing of numbers."""
    is_scalar_type = isinstance(function, type) and issubclass(function, np.generic)
    is_plain = getattr(function, "__module__", "") in ("builtins", "math", "cmath")
    is_plain |= function is prange
    return is_plain or is_scalar_type or isinstance(function, np.ufunc) or function is np.where


def widened_arguments(function: Any, spelling: str, arguments: Sequence[Any]) -> Sequence[Any]:
    first = arguments[0] if arguments else None
    name = getattr(function, "__name__", spelling.rpartition(".")[2])
    if name in _IN_DOUBLES and isinstance(first, Array) and first.dtype == "f4":
        return [converted(first, FLOAT64), *arguments[1:]]
    return arguments
