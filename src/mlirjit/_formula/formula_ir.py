"""A formula as one linalg op, for one set of argument types."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from mlirjit._formula.syntax import FILE, Syntax
from mlirjit._formula.typed import LineEmitter, assign_types, emit
from mlirjit._frontend.ir.scalars import DType, Emitter, Value, mlir_type
from mlirjit._frontend.ir.ssa import SSAValue, declared, names_of, types_of
from mlirjit._frontend.ir.ufunc_table import Type

NAME = "formula"
# Past this, LLVM's time grows with the square of the count.
_MOST_ARRAYS = 500


class Argument(NamedTuple):
    type: Type
    # For each axis, whether its size is one. A scalar has none, and is passed by value.
    unit_axes: tuple[bool, ...] = ()
    is_contiguous: bool = True

    @property
    def dtype(self) -> DType:
        return np.dtype(self.type)

    def memref(self, element: str = "") -> str:
        sizes = "".join("1x" if is_unit else "?x" for is_unit in self.unit_axes)
        strides = ", ".join("?" * len(self.unit_axes))
        layout = "" if self.is_contiguous else f", strided<[{strides}], offset: ?>"
        return f"memref<{sizes}{element or mlir_type(self.dtype)}{layout}>"


def _indexing(unit_axes: Sequence[bool], result_axes: Sequence[bool]) -> str:
    """Axes line up from the right, and one of size one is broadcast."""
    loops = [f"d{i}" for i in range(len(result_axes))]
    own = zip(loops[::-1], unit_axes[::-1], result_axes[::-1], strict=False)
    indices = ["0" if is_unit and not stays_unit else loop for loop, is_unit, stays_unit in own]
    return f"affine_map<({', '.join(loops)}) -> ({', '.join(indices[::-1])})>"


def _allocate(
    inputs: Mapping[str, Argument], result_axes: Sequence[bool], types: Sequence[str]
) -> list[str]:
    lines, sizes = [], []
    for axis in (
        axis - len(result_axes) for axis, is_unit in enumerate(result_axes) if not is_unit
    ):
        name, array = next(
            (name, array)
            for name, array in inputs.items()
            if -axis <= len(array.unit_axes) and not array.unit_axes[axis]
        )
        sizes.append(f"%size.{-axis}")
        lines.append(f"%axis.{-axis} = arith.constant {len(array.unit_axes) + axis} : index")
        lines.append(f"{sizes[-1]} = memref.dim {name}, %axis.{-axis} : {array.memref()}")
    return lines + [
        f"%out.{i} = memref.alloc({', '.join(sizes)}) : {t}" for i, t in enumerate(types)
    ]


def _fit(builder: Emitter, value: Value, output: Argument) -> Value:
    if not np.can_cast(value.dtype, output.dtype, "same_kind"):
        raise TypeError(f"out: expected an array that can hold {value.dtype}, got {output.dtype}")
    return builder.cast(value, output.dtype)


def _with_partials(
    builder: LineEmitter,
    compute: Callable[[Mapping[str, Value]], list[Value]],
    elements: Mapping[str, Value],
    by: Sequence[str],
) -> list[Value]:
    varied = {
        name: Value(f"%varied.{i}", elements[name].dtype)
        for i, name in enumerate(by)
        if name in elements
    }
    own, start = [SSAValue(x.name, mlir_type(x.dtype)) for x in varied.values()], len(builder.lines)
    (value,) = compute({**elements, **varied})
    if value.dtype.kind != "f":
        raise TypeError(
            f"partials(): expected a formula of real numbers, but it gives {value.dtype}"
        )
    type_ = mlir_type(value.dtype)
    operands = ", ".join([*(elements[name].name for name in varied), "%seed"])
    results = [SSAValue("%value", type_), *(SSAValue(f"{x.name}.slope", x.type) for x in own)]
    builder.lines[start:start] = [
        f"%seed = arith.constant 1.0 : {type_}",
        f'{names_of(results)} = "enzyme.autodiff"({operands}) ({{\n^primal({declared(own)}):',
    ]
    builder.statement(f'"enzyme.yield"({value.name}) : ({type_}) -> ()')
    activity = ", ".join(['"enzyme_active"'] * len(own))
    builder.statement(
        f'}}) {{activity = [{activity}], ret_activity = ["enzyme_active"]}}'
        f" : ({types_of([*own, results[0]])}) -> ({types_of(results)})"
    )
    slopes = {name: Value(f"{x.name}.slope", x.dtype) for name, x in varied.items()}
    return [
        Value("%value", value.dtype),
        *(
            builder.cast(slopes[name], value.dtype)
            if name in slopes
            else builder.constant(0, value.dtype)
            for name in by
        ),
    ]


def write_kernel(
    syntax: Syntax,
    variables: Mapping[str, Argument],
    outputs: Sequence[Argument] | None,
    by: Sequence[str] = (),
) -> str:
    """It takes the variables in order. It returns the results, or writes to further arguments.

    The derivative by each variable of `by` is a further result.
    """
    names = {
        name: f"%{name}" if re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) else f"%variable.{i}"
        for i, name in enumerate(variables)
    }
    inputs = {names[name]: array for name, array in variables.items() if array.unit_axes}
    if len(inputs) > _MOST_ARRAYS:
        raise ValueError(
            f"a formula can read at most {_MOST_ARRAYS} arrays, and this is given {len(inputs)}; "
            "compute it in parts"
        )
    builder = LineEmitter()
    elements = {
        name: Value(names[name] + ".element" * bool(given.unit_axes), given.dtype)
        for name, given in variables.items()
    }
    typed = assign_types(syntax, {name: given.type for name, given in variables.items()})
    compute = functools.partial(emit, builder, syntax, typed)
    results = _with_partials(builder, compute, elements, by) if by else compute(elements)
    parameters = [
        f"{names[name]}: {given.memref() if given.unit_axes else mlir_type(given.dtype)}"
        for name, given in variables.items()
    ]

    if outputs is None:
        shapes = ([1 if unit else 2 for unit in array.unit_axes] for array in inputs.values())
        axes = tuple(size == 1 for size in np.broadcast_shapes(*{tuple(shape) for shape in shapes}))
        # Only its type can tell the caller that a result is unsigned.
        stored = ["u" * (r.dtype.kind == "u") + mlir_type(r.dtype) for r in results]
        for i, (result, element) in enumerate(zip(results, stored, strict=True)):
            if element.startswith("u"):
                cast = (
                    f"builtin.unrealized_conversion_cast {result.name} : {element[1:]} to {element}"
                )
                results[i] = builder.value(cast, result.dtype)
        types = [Argument(r.dtype, axes).memref(t) for r, t in zip(results, stored, strict=True)]
        opening, returned = _allocate(inputs, axes, types), ", ".join(types)
    else:
        axes = outputs[0].unit_axes
        results = [_fit(builder, *pair) for pair in zip(results, outputs, strict=True)]
        stored, types = [mlir_type(o.dtype) for o in outputs], [o.memref() for o in outputs]
        parameters += [f"%out.{i}: {type_}" for i, type_ in enumerate(types)]
        opening, returned = [], ""

    outs = ", ".join(f"%out.{i}" for i in range(len(types)))
    maps = [_indexing(array.unit_axes, axes) for array in inputs.values()]
    maps += [_indexing(axes, axes)] * len(types)
    kinds = ", ".join(['"parallel"'] * len(axes))
    ins = f"ins({', '.join(inputs)} : {', '.join(a.memref() for a in inputs.values())})"
    block = [f"{name}.element: {mlir_type(array.dtype)}" for name, array in inputs.items()]
    block += [f"%before.{i}: {element}" for i, element in enumerate(stored)]
    line, column = syntax.terms[syntax.results[-1]].position
    return "\n".join(
        [
            f"func.func @{NAME}({', '.join(parameters)}) -> ({returned}) {{",
            *opening,
            f"linalg.generic {{indexing_maps = [{', '.join(maps)}], iterator_types = [{kinds}]}}",
            f"{ins if inputs else ''} outs({outs} : {', '.join(types)}) {{",
            f"^body({', '.join(block)}):",
            *builder.lines,
            f"linalg.yield {', '.join(r.name for r in results)} : {', '.join(stored)}",
            f'}} loc("{FILE}":{line}:{column})',
            f"return {outs} : {returned}" if returned else "return",
            "}",
        ]
    )
