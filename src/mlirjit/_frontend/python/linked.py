"""Calls to the Functions of compiled Modules."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

from mlirjit._frontend.functions import PYTHON_TYPES
from mlirjit._frontend.python.arrays import Array, View, memref_type
from mlirjit._frontend.python.builder import Builder, Held
from mlirjit._frontend.python.elementwise import converted
from mlirjit._frontend.python.kernels import assign
from mlirjit._frontend.python.merging import origins_of
from mlirjit._frontend.python.numbers import Scalar, is_supported, require
from mlirjit._frontend.python.parameters import view_of
from mlirjit._frontend.python.python_numbers import truncated
from mlirjit._frontend.python.refusal import Refusal
from mlirjit._frontend.python.values import as_integer, as_scalar, describe
from mlirjit._frontend.scalars import DType, mlir_type
from mlirjit._library import Library
from mlirjit._native import engine
from mlirjit._native.function import Function
from mlirjit._signature import ValueSpec
from mlirjit._source import Source


def _can_be_copied_in(library: Library) -> bool:
    """Then it is optimised and saved with its caller. But a copy would not share its state."""
    options, interface = library.options, library.interface
    is_plain = not (
        library.source.is_llvm or options.pipeline or options.has_hooks or library.linker.paths
    )
    has_state = interface["state"] or interface["constructors"] or interface["destructors"]
    return (
        is_plain
        and not has_state
        and not library.linker.used
        and b"llvm.func" not in library.source.content
    )


def _dtype_of(spec: ValueSpec) -> DType:
    is_plain = spec.kind == "scalar" or (
        spec.is_array and not spec.is_unranked and "vector<" not in spec.text
    )
    if not is_plain or not spec.element.dtype or not is_supported(spec.element.numpy_dtype()):
        raise Refusal(
            f"{spec.label} is {spec.text}, which a compiled Python function cannot pass",
            "call it outside",
        )
    return spec.element.numpy_dtype()


def _retyped(e: Builder, value: Held, type_: str) -> Held:
    """Between types that differ only in how they spell an integer."""
    if value.type == type_:
        return value
    op = (
        "arith.index_cast"
        if "index" in (value.type, type_)
        else "builtin.unrealized_conversion_cast"
    )
    return Held(e.pure(f"{op} {value.name} : {value.type} to {type_}"), type_)


def _as_memref(spec: ValueSpec) -> str:
    return re.sub("^tensor", "memref", spec.text)


def _own_type(spec: ValueSpec, dtype: DType) -> str:
    strides = None if spec.is_dense else spec.strides
    type_ = memref_type(spec.shape or (), dtype, strides)
    return type_ if spec.offset is None else type_.replace(", offset: ?", "")


def _scalar_argument(e: Builder, spec: ValueSpec, value: Any) -> Held:
    dtype = _dtype_of(spec)
    if not spec.element.bounds:
        return _retyped(e, as_scalar(value, spec.label).converted(dtype).held, spec.text)
    integer, (low, high) = as_integer(value, spec.label), spec.element.bounds
    require(
        (integer >= low) & (integer <= high),
        OverflowError,
        f"{spec.label}: {{0}} does not fit in {spec.text}",
        integer,
    )
    return _retyped(e, Held(e.cast(integer.value, dtype).name, mlir_type(dtype)), spec.text)


def _array_argument(e: Builder, spec: ValueSpec, value: Any) -> tuple[Held, View]:
    """Also returns what is passed: a copy, if its type cannot describe the view."""
    dtype, shape = _dtype_of(spec), spec.shape or []
    if (
        not isinstance(value, Array)
        or value.ndim != len(shape)
        or value.dtype not in spec.element.accepted_dtypes()
    ):
        raise Refusal(f"{spec.label}: expected {spec.text}, got {describe(value)}")
    if spec.offset:
        raise Refusal(
            f"{spec.label} has a fixed offset, which a compiled Python function cannot pass"
        )
    view = value.stored()
    if (
        view.part
        or (spec.offset == 0 and view.offset.constant != 0)
        or (spec.is_dense and not view.is_dense)
    ):
        view = converted(view, view.dtype).stored()
    sizes, strides = [], []
    for axis, (size, stride) in enumerate(zip(view.shape, view.strides, strict=True)):
        if (fixed := shape[axis]) is not None:
            require(
                size.equals(fixed),
                ValueError,
                f"{spec.label}: expected {spec.text}, but axis {axis} has size {{0}}",
                size,
            )
        if (step := (spec.strides or [None] * view.ndim)[axis]) is not None:
            require(
                (size <= 1) | stride.equals(step),
                ValueError,
                f"{spec.label}: expected {spec.text}, but axis {axis} has stride {{0}}",
                stride,
            )
        sizes.append(fixed or size.index)
        if spec.is_dense:
            step = math.prod(shape[axis + 1 :]) if all(shape[axis + 1 :]) else None  # type: ignore[arg-type]
        strides.append(step or stride.index)
    offset = 0 if spec.offset == 0 else view.offset.index
    held = e.reinterpret(view.memory.held, offset, sizes, strides, _own_type(spec, dtype))
    held = _retyped(e, held, _as_memref(spec))
    if spec.kind == "tensor":
        held = Held(
            e.once(f"bufferization.to_tensor {held.name} restrict : {held.type} to {spec.text}"),
            spec.text,
        )
    return held, view


def _result(e: Builder, spec: ValueSpec, held: Held, origins: frozenset[str]) -> Any:
    dtype = _dtype_of(spec)
    if spec.kind == "scalar":
        scalar = Scalar(e, dtype, _retyped(e, held, mlir_type(dtype)).name)
        return (
            scalar
            if spec.is_numpy
            else truncated(scalar)
            if dtype.kind in "iu"
            else scalar.converted(PYTHON_TYPES[dtype.kind])
        )
    if spec.kind == "tensor":
        held = Held(
            e.once(
                f"bufferization.to_buffer {held.name} read_only : {spec.text} to {_as_memref(spec)}"
            ),
            _as_memref(spec),
        )
    held = _retyped(e, held, _own_type(spec, dtype))
    view = view_of(
        e, held, dtype, spec.shape or [], None if spec.is_dense else spec.strides, origins
    )
    # A tensor may share its memory with an argument or a constant.
    return converted(view, dtype).stored() if spec.kind == "tensor" else view


class Linked:
    def __init__(self) -> None:
        self.functions: dict[Function, str] = {}

    def call(
        self, e: Builder, function: Function, arguments: Sequence[Any], keywords: Mapping[str, Any]
    ) -> Any:
        spec = function._spec
        if spec.obstacle or spec.returns:
            raise Refusal(
                f"{spec.name}() cannot be called: {spec.obstacle or 'its results are nested'}"
            )
        if keywords or len(arguments) != len(spec.arguments):
            raise Refusal(
                f"{spec.name}() takes {len(spec.arguments)} arguments, with no keywords",
                f"its type is {spec.text}",
            )
        name = self.functions.setdefault(function, f"linked.{len(self.functions)}")
        takes = ", ".join(map(_declared, spec.arguments))
        type_ = f"({takes}) -> ({', '.join(result.text for result in spec.results)})"
        e.declarations[name] = f"func.func private @{name}{type_} attributes {{mlirjit.linked}}"
        operands, copies = [], []
        for parameter, value in zip(spec.arguments, arguments, strict=True):
            if not parameter.is_array:
                operands.append(_scalar_argument(e, parameter, value))
                continue
            held, view = _array_argument(e, parameter, value)
            operands.append(held)
            if parameter.kind == "memref" and view is not value.stored():
                if parameter.kept or any(result.kind == "memref" for result in spec.results):
                    raise Refusal(
                        f"{parameter.label}: {parameter.text} cannot describe this view",
                        "pass a .copy() of it",
                    )
                copies += [(value.stored(), view)] * parameter.written
        results = [Held(e.fresh(), result.text) for result in spec.results]
        e.call(name, operands, results)
        for original, copy in copies:
            assign(original, copy)
        origins = origins_of([*arguments, *e.globals]) | {"argument"}
        values = [_result(e, *pair, origins) for pair in zip(spec.results, results, strict=True)]
        return tuple(values) if len(values) > 1 else values[0] if values else None

    def complete(self, source: Source, entry: str) -> tuple[Source, dict[str, Function]]:
        """The program with the functions that can be copied into it, and symbols for the rest."""
        copied: dict[Library, dict[str, str]] = {}
        symbols = {}
        for function, name in self.functions.items():
            if _can_be_copied_in(function._library):
                copied.setdefault(function._library, {})[name] = function.__name__
            else:
                symbols[name] = function
        if copied:
            parts = [
                (*source[:2], {entry: entry}),
                *((*lib.source[:2], names) for lib, names in copied.items()),
            ]
            source = Source(engine.combine(parts), source.name)
        return source, symbols


def _declared(spec: ValueSpec) -> str:
    return spec.text + ' {bufferization.access = "read"}' * (spec.is_array and not spec.written)
