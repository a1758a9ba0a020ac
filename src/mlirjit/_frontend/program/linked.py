"""Calls to the Functions of compiled Modules."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

from mlirjit._base.source import Source
from mlirjit._base.transforms import WithRule
from mlirjit._compiler.linking import Part, combine
from mlirjit._errors import CompileError, LinkError
from mlirjit._frontend.ir.builder import SHARED, Builder
from mlirjit._frontend.ir.refusal import Refusal
from mlirjit._frontend.ir.scalars import DType, mlir_type
from mlirjit._frontend.ir.ssa import SSAValue
from mlirjit._frontend.ir.ufunc_table import PYTHON_TYPES
from mlirjit._frontend.ops.elementwise import converted, copy_of
from mlirjit._frontend.program.sparse_arguments import sparse_parts
from mlirjit._frontend.values.arrays import Array, View, memref_type
from mlirjit._frontend.values.coercions import as_integer, as_scalar
from mlirjit._frontend.values.linalg import assign
from mlirjit._frontend.values.merging import origins_of
from mlirjit._frontend.values.model import describe
from mlirjit._frontend.values.numbers import Scalar, is_supported, require
from mlirjit._frontend.values.parameters import view_of
from mlirjit._frontend.values.python_numbers import truncated
from mlirjit._frontend.values.read_only import require_writable
from mlirjit._modules.callees import DifferentiatedModules, can_be_differentiated
from mlirjit._modules.library import Library
from mlirjit._native.function import Function
from mlirjit._values.signature import FunctionSpec, ValueSpec

# Stands among the origins of written memory for the globals of any Module.
MODULE_STATE = "<module state>"


def _can_be_copied_in(library: Library) -> bool:
    """Whether its IR can be linked into the caller. A copy would not share any state."""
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


def parameters_of(builder: Builder, spec: FunctionSpec) -> tuple[list[Scalar], list[SSAValue]]:
    """For a function that takes what this one does."""
    if any(argument.kind != "scalar" for argument in spec.arguments):
        raise Refusal(f"@{spec.name} cannot have a rule, since it takes more than numbers")
    ssa = [SSAValue(builder.fresh(), _type_of(argument)) for argument in spec.arguments]
    return [
        _result(builder, *pair, frozenset()) for pair in zip(spec.arguments, ssa, strict=True)
    ], ssa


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


def _retyped(builder: Builder, value: SSAValue, type_: str) -> SSAValue:
    """Between types that differ only in how they spell an integer."""
    if value.type == type_:
        return value
    op = (
        "arith.index_cast"
        if "index" in (value.type, type_)
        else "builtin.unrealized_conversion_cast"
    )
    return SSAValue(builder.pure(f"{op} {value.name} : {value.type} to {type_}"), type_)


def _type_of(spec: ValueSpec) -> str:
    """As MLIR spells it, also for a function of LLVM IR, and for a sparse tensor's buffer."""
    if spec.kind == "tensor":
        return re.sub("^memref", "tensor", spec.text)
    return str(spec.description["element"]) if spec.kind == "scalar" else spec.text


def _as_memref(spec: ValueSpec) -> str:
    return re.sub("^tensor", "memref", spec.text)


def _own_type(spec: ValueSpec, dtype: DType) -> str:
    strides = None if spec.is_dense else spec.strides
    type_ = memref_type(spec.shape or (), dtype, strides)
    return type_ if spec.offset is None else type_.replace(", offset: ?", "")


def _scalar_argument(builder: Builder, spec: ValueSpec, value: Any) -> SSAValue:
    dtype = _dtype_of(spec)
    if not spec.element.bounds:
        number = as_scalar(value, spec.label).converted(dtype)
        return _retyped(builder, number.ssa, _type_of(spec))
    integer, (low, high) = as_integer(value, spec.label), spec.element.bounds
    require(
        (integer >= low) & (integer <= high),
        OverflowError,
        f"{spec.label}: {{0}} does not fit in {spec.text}",
        integer,
    )
    return _retyped(
        builder, SSAValue(builder.cast(integer.value, dtype).name, mlir_type(dtype)), spec.text
    )


def _array_argument(builder: Builder, spec: ValueSpec, value: Any) -> tuple[SSAValue, View]:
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
        view = copy_of(view).stored()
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
    ssa = builder.reinterpret(view.memory.ssa, offset, sizes, strides, _own_type(spec, dtype))
    ssa = _retyped(builder, ssa, _as_memref(spec))
    if spec.kind == "tensor":
        ssa = SSAValue(
            builder.once(
                f"bufferization.to_tensor {ssa.name} restrict : {ssa.type} to {_type_of(spec)}"
            ),
            _type_of(spec),
        )
    return ssa, view


def _result(builder: Builder, spec: ValueSpec, ssa: SSAValue, origins: frozenset[str]) -> Any:
    dtype = _dtype_of(spec)
    if spec.kind == "scalar":
        scalar = Scalar(builder, dtype, _retyped(builder, ssa, mlir_type(dtype)).name)
        return (
            scalar
            if spec.is_numpy
            else truncated(scalar)
            if dtype.kind in "iu"
            else scalar.converted(PYTHON_TYPES[dtype.kind])
        )
    if spec.kind == "tensor":
        ssa = SSAValue(
            builder.once(
                f"bufferization.to_buffer {ssa.name} read_only : {spec.text} to {_as_memref(spec)}"
            ),
            _as_memref(spec),
        )
    ssa = _retyped(builder, ssa, _own_type(spec, dtype))
    view = view_of(
        builder, ssa, dtype, spec.shape or [], None if spec.is_dense else spec.strides, origins
    )
    # A tensor may share its memory with an argument or a constant.
    return converted(view, dtype).stored() if spec.kind == "tensor" else view


class Linked:
    def __init__(self) -> None:
        self.functions: dict[Function, str] = {}
        # Their sources take sparse tensors, so only their compiled code has the declared types.
        self._flat: set[Function] = set()
        self._differentiated = DifferentiatedModules()
        # By the name of an external function: its type and its rule.
        self.rules: dict[str, tuple[FunctionSpec, Any]] = {}

    def _take_in(self, library: Library) -> None:
        try:
            added = self._differentiated.add_and_bind(library)
        except LinkError as error:
            raise Refusal(*str(error).split("; ")) from None
        for each in added:
            self._note_rules(each)

    def _note_rules(self, library: Library) -> None:
        for description in library.interface["externals"].values():
            spec = FunctionSpec(description)
            if isinstance(value := library.linker.used.get(spec.name), WithRule):
                if value._is_vjp:
                    raise Refusal(
                        f"the rule for @{spec.name} must give partial derivatives, not a vjp"
                    )
                self.rules[spec.name] = (spec, value._rule)

    def call(
        self,
        builder: Builder,
        function: Function,
        arguments: Sequence[Any],
        keywords: Mapping[str, Any],
    ) -> Any:
        spec = function._spec
        if spec.is_kernel:
            raise Refusal("a kernel cannot be called from compiled code", "launch it from Python")
        if spec.obstacle or spec.returns:
            raise Refusal(
                f"{spec.name}() cannot be called: {spec.obstacle or 'its results are nested'}"
            )
        try:
            arguments, out = spec.bind(arguments, keywords)
        except TypeError as error:
            raise Refusal(*str(error).split("\n  ")) from None
        if out is not None:
            raise Refusal(f"{spec.name}() takes no out here", "assign its result to out[...]")
        composites = {x.kind for x in spec.arguments if x.is_composite}
        if composites == {"sparse"} and not any(x.is_composite for x in spec.results):
            return self._call_flat(builder, function, arguments)
        own = re.sub(r"\W", "_", spec.name, flags=re.ASCII)
        name = self.functions.setdefault(function, f"linked.{len(self.functions)}.{own}")
        builder.calls_outside |= function in self._flat or not _can_be_copied_in(function._library)
        if builder.derivative_depth and can_be_differentiated(function._library):
            self._take_in(function._library)
        takes = ", ".join(map(_declared, spec.arguments))
        type_ = f"({takes}) -> ({', '.join(map(_type_of, spec.results))})"
        builder.declarations[name] = (
            f"func.func private @{name}{type_} attributes {{mlirjit.linked}}"
        )
        operands, copies = [], []
        written: set[str] = set()
        for parameter, value in zip(spec.arguments, arguments, strict=True):
            if not parameter.is_array:
                operands.append(_scalar_argument(builder, parameter, value))
                continue
            ssa, view = _array_argument(builder, parameter, value)
            operands.append(ssa)
            if parameter.written:
                require_writable(value.stored())
                written |= view.memory.origins
            if parameter.kind == "memref" and view is not value.stored():
                if parameter.kept or any(result.kind == "memref" for result in spec.results):
                    raise Refusal(
                        f"{parameter.label}: {parameter.text} cannot describe this view",
                        "pass a .copy() of it",
                    )
                copies += [(value.stored(), view)] * parameter.written
        results = [SSAValue(builder.fresh(), _type_of(result)) for result in spec.results]
        changes_state = spec.changes_state and function._library.interface["state"]
        if changes_state:
            written.add(MODULE_STATE)
        builder.call(name, operands, results, "{mlirjit.in_order}" * bool(changes_state), written)
        for original, copy in copies:
            assign(original, copy)
        origins = origins_of([*arguments, *builder.globals]) | {SHARED}
        values = [
            _result(builder, *pair, origins) for pair in zip(spec.results, results, strict=True)
        ]
        return tuple(values) if len(values) > 1 else values[0] if values else None

    def _call_flat(self, builder: Builder, function: Function, arguments: Sequence[Any]) -> Any:
        if builder.derivative_depth:
            raise Refusal(
                f"{function.__name__}() takes a sparse tensor, so it cannot be differentiated",
                "write the product with @",
            )
        parts = [
            part
            for spec, value in zip(function._spec.arguments, arguments, strict=True)
            for part in (sparse_parts(builder, spec, value) if spec.is_composite else [value])
        ]
        assert function._flat
        self._flat.add(function._flat)
        return self.call(builder, function._flat, parts, {})

    def complete(self, source: Source, entry: str) -> tuple[Source, dict[str, Any]]:
        """The program with the functions that can be copied into it, and symbols for the rest."""
        copied = {library: dict(names) for library, names in self._differentiated.exports.items()}
        symbols = dict(self._differentiated.symbols)
        for function, name in self.functions.items():
            is_copied = function._library in copied or _can_be_copied_in(function._library)
            if is_copied and function not in self._flat:
                copied.setdefault(function._library, {})[name] = function.__name__
            else:
                symbols[name] = function
        if copied:
            links = self._differentiated.links
            parts = [
                Part(library.source, names, links.get(library, {}), shares_globals=True)
                for library, names in copied.items()
            ]
            try:
                source = combine([Part(source, {entry: entry}), *parts], source.name)
            except CompileError as error:
                raise ValueError(error.message) from None
        return source, symbols


def _declared(spec: ValueSpec) -> str:
    is_read = spec.is_array and not spec.written
    return _type_of(spec) + ' {bufferization.access = "read"}' * is_read
