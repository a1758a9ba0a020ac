"""A formula as a callee of the frontend, which types it, broadcasts it and emits it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from mlirjit._formula.syntax import FILE, Call, Literal, Position, Syntax, Variable
from mlirjit._frontend.ir.builder import Builder
from mlirjit._frontend.ir.refusal import Refusal
from mlirjit._frontend.ir.ufunc_table import COMPARISONS, PYTHON_TYPES
from mlirjit._frontend.ops.elementwise import apply, as_array, as_operand, operate
from mlirjit._frontend.ops.vectorize import vectorize
from mlirjit._frontend.program.sweeps import Mode, Sweep
from mlirjit._frontend.values.arrays import Array, View
from mlirjit._frontend.values.model import Dynamic
from mlirjit._frontend.values.numbers import FLOAT64, Scalar, number

# Past this, LLVM's time grows with the square of the count.
_MOST_ARRAYS = 500


def _result_of(builder: Builder, call: Call, operands: Sequence[Scalar]) -> Any:
    """As NumPy's function gives it, with no warning. Python's ints keep their own arithmetic."""
    if not (call.is_operator and all(x.is_python for x in operands)):
        return apply(builder, call.function, *operands)
    if call.function in COMPARISONS or all(x.dtype.kind in "bi" for x in operands):
        return operate(builder, call.function, *operands)
    result = apply(builder, call.function, *operands)
    return result.converted(PYTHON_TYPES[result.dtype.kind])


def _as_float(name: str, x: Scalar) -> Scalar:
    if x.dtype.kind == "c":
        raise Refusal(f"{name}: cannot differentiate by a complex number")
    return x if x.dtype.kind == "f" else x.converted(float if x.is_python else FLOAT64)


def _locate(builder: Builder, position: Position) -> None:
    builder.locate(f'"{FILE}":{position.line}:{position.column}')


@dataclass(eq=False)
class Expression(Dynamic):
    """It takes a value for each of `names`, and then the arrays to write to, if any."""

    syntax: Syntax
    names: Sequence[str]
    # The derivative by each of these is a further result.
    by: Sequence[str] = ()
    # Whether a result with no axes is an array all the same.
    gives_arrays: bool = False
    # Whether the caller has seen to it that the outputs do not overlap the variables.
    noalias: bool = False

    def call(self, builder: Builder, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
        given = {
            name: as_operand(builder, value)
            for name, value in zip(self.names, arguments, strict=False)
        }
        outputs = arguments[len(self.names) :]
        location = builder.location
        try:
            with builder.function_body():
                results = self._emit(builder, given, [output.stored() for output in outputs])
        finally:
            builder.location = location
        if outputs:
            return None
        if self.gives_arrays:
            results = [as_array(builder, result) for result in results]
        return results[0] if len(results) == 1 else tuple(results)

    def _emit(
        self, builder: Builder, given: Mapping[str, Scalar | Array], outputs: Sequence[View]
    ) -> Sequence[Scalar | Array]:
        arrays = {name: x for name, x in given.items() if isinstance(x, Array)}
        numbers = {name: x for name, x in given.items() if isinstance(x, Scalar)}
        if len(arrays) > _MOST_ARRAYS:
            raise ValueError(
                f"a formula can read at most {_MOST_ARRAYS} arrays, and this is given "
                f"{len(arrays)}; compute it in parts"
            )
        # What is the same for every element is computed ahead of the loop.
        fixed = self._evaluate(builder, {n: x for n, x in numbers.items() if n not in self.by}, {})

        def compute(elements: Sequence[Scalar]) -> Sequence[Scalar]:
            variables = numbers | dict(zip(arrays, elements, strict=True))
            results = (self._with_partials if self.by else self._results)(builder, variables, fixed)
            _locate(builder, last)
            return [x.converted(x.dtype) for x in results]

        _locate(builder, last := self.syntax.terms[self.syntax.results[-1]].position)
        if not arrays and not outputs:
            return compute([])
        return vectorize(builder, compute, list(arrays.values()), outputs, self.noalias)

    def _evaluate(
        self, builder: Builder, variables: Mapping[str, Scalar], known: Mapping[int, Scalar]
    ) -> dict[int, Scalar]:
        """Adds to the known terms all that follow from these variables."""
        values = dict(known)
        for index in (index for index in self.syntax.needed_terms if index not in known):
            term = self.syntax.terms[index]
            if isinstance(term, Literal):
                values[index] = number(builder, term.value)
            elif isinstance(term, Variable):
                if term.name in variables:
                    values[index] = variables[term.name]
            elif all(operand in values for operand in term.operands):
                _locate(builder, term.position)
                try:
                    values[index] = _result_of(builder, term, [values[i] for i in term.operands])
                except Refusal as refusal:
                    raise self.syntax.error(refusal.message, term.position, refusal.hint) from None
        return values

    def _results(
        self, builder: Builder, variables: Mapping[str, Scalar], known: Mapping[int, Scalar]
    ) -> list[Scalar]:
        values = self._evaluate(builder, variables, known)
        return [values[index] for index in self.syntax.results]

    def _with_partials(
        self, builder: Builder, variables: Mapping[str, Scalar], known: Mapping[int, Scalar]
    ) -> list[Scalar]:
        varied = {name: _as_float(name, variables[name]) for name in self.by if name in variables}

        def value_at(primals: Sequence[Any]) -> tuple[list[Scalar], None]:
            moved = dict(zip(varied, primals, strict=True))
            (value,) = self._results(builder, {**variables, **moved}, known)
            if value.dtype.kind != "f":
                raise Refusal(f"partials() needs real numbers, but the formula gives {value.dtype}")
            return [value], None

        sweep = Sweep(builder, Mode.REVERSE, value_at, list(varied.values()), ())
        (value,), _, found = sweep.backward([number(builder, 1.0)])
        slopes = dict(zip(varied, found, strict=True))
        zero = number(builder, 0.0)
        return [value, *(slopes.get(name, zero).converted(value.dtype) for name in self.by)]
