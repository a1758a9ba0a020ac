"""`formula`: an expression over arrays, as one fused loop."""

from __future__ import annotations

import difflib
import functools
import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from keyword import iskeyword
from typing import TYPE_CHECKING, Any, Never

import numpy as np

from mlirjit._base.options import Options, options_from
from mlirjit._base.pickling import restorer
from mlirjit._base.transforms import Compilable
from mlirjit._errors import KernelError, located
from mlirjit._formula.compiled import Compiled, signature_for
from mlirjit._formula.from_sympy import from_sympy
from mlirjit._formula.parser import parse
from mlirjit._formula.syntax import FILE, Position, Syntax, Variable, as_keyword
from mlirjit._formula.walker import Expression
from mlirjit._frontend.ir.builder import Builder
from mlirjit._frontend.ir.refusal import Refusal
from mlirjit._frontend.ops.iteration import present
from mlirjit._frontend.values.arrays import Array
from mlirjit._frontend.values.model import Dynamic, adapts
from mlirjit._frontend.values.values import Method
from mlirjit._native.function import Function
from mlirjit._values.arrays import as_array, overlaps_itself
from mlirjit._values.help import documented_by
from mlirjit._values.meanings import check_elements, check_labels_agree, check_operators

if TYPE_CHECKING:
    from mlirjit._base.options import Trace

_PYTHON_NUMBERS = (float, int, complex, bool)
_INT64 = range(-(2**63), 2**63)


def formula(
    text: Any,
    *,
    opt_level: int = 3,
    checks: bool = True,
    fastmath: bool = False,
    parallel: bool = True,
    debug: bool = False,
    cache: bool = True,
    trace: Trace | None = None,
) -> Formula:
    """Make a function of a formula, such as "S * exp(-r * T)", or of SymPy expressions.

    The text is parsed, and never run as Python. The options are `compile`'s.
    """
    return Formula(text, options_from(locals()))


@restorer
def restore_formula(text: Any, options: Mapping[str, Any], by: Sequence[str] = ()) -> Formula:
    plain = formula(text, **options)
    return plain.partials(*by) if by else plain


def _read(text: Any) -> Syntax:
    if isinstance(text, str):
        return parse(text)
    expressions = list(text) if isinstance(text, list | tuple) else [text]
    if expressions and all(
        hasattr(item, "free_symbols") and hasattr(item, "is_Symbol") for item in expressions
    ):
        return from_sympy(expressions)
    raise TypeError(f"text: expected a str or a SymPy expression, got {type(text).__name__}")


def _check_meaning(name: str, value: Any) -> None:
    check_elements(name, value)
    check_operators(name, value)
    if isinstance(value, list | tuple) and not set(map(type, value)) <= set(_PYTHON_NUMBERS):
        for item in value:
            _check_meaning(name, item)


def _as_array(name: str, value: Any) -> Any:
    """An array or a NumPy scalar that compiled code can read where it lies."""
    if type(value) is not np.ndarray:
        _check_meaning(name, value)
    # NumPy cannot read a tensor whose sign is lazy, nor one that has DLPack alone.
    needs_dlpack = hasattr(value, "resolve_neg") or not hasattr(value, "__array__")
    if needs_dlpack and hasattr(value, "__dlpack__"):
        array = np.asarray(as_array(value, name))
    elif type(array := np.asanyarray(value)) is not np.ndarray:
        # An object's `__array__` may give a masked array.
        _check_meaning(name, array)
        array = np.asarray(array)
    if array.dtype.kind not in "biufc" or array.dtype.char in "gG" or array.dtype.num >= 256:
        got = array.dtype if isinstance(value, np.ndarray | np.generic) else type(value).__name__
        raise TypeError(f"{name}: expected a number or an array of numbers, got {got}")
    return (
        array[()]
        if array.ndim == 0
        else array
        if _is_plain(array)
        else np.array(array, array.dtype.newbyteorder("="))
    )


def _is_plain(array: Any) -> bool:
    whole_strides = all(stride % array.itemsize == 0 for stride in array.strides)
    return bool(array.dtype.isnative and array.flags.aligned and whole_strides)


def _is_in_place(value: Any, output: Any) -> bool:
    """Whether each element is read just before it is written, and never again."""
    has_distinct_elements = output.flags.forc or (output.ndim == 1 and output.strides[0])
    return bool(
        has_distinct_elements
        and value.ctypes.data == output.ctypes.data
        and (value.shape, value.strides, value.dtype)
        == (output.shape, output.strides, output.dtype)
    )


def _describe_formula(formula: Formula) -> str:
    return f"{str(formula._text).strip()}\n\nIts variables: {', '.join(formula.variables)}."


@documented_by(_describe_formula)
class Formula(Compilable):
    """Call it with a keyword for each of its `variables`, which broadcast as in NumPy.

    `out=` takes an array to write the result to, or a tuple of them. It is compiled on the first
    call for each set of dtypes and ranks.
    """

    __module__ = "mlirjit"

    def __init__(self, text: Any, options: Options, by: tuple[str, ...] = ()) -> None:
        self._text, self._by = text, by
        self._options, self.__name__ = options, "formula"
        self._syntax = syntax = _read(text)
        terms = (syntax.terms[index] for index in syntax.needed_terms)
        self._names = tuple(term.name for term in terms if isinstance(term, Variable))
        self._partials: dict[tuple[str, ...], Formula] = {}
        self._specializers: dict[tuple[str, ...], Compiled] = {}
        self._result_count = len(syntax.results) + len(by)

    @property
    def variables(self) -> tuple[str, ...]:
        """Their names, in the order of their first use."""
        return self._names

    @functools.cached_property
    def __signature__(self) -> inspect.Signature:
        kind = inspect.Parameter.KEYWORD_ONLY
        names = [name for name in self._names if name.isidentifier() and not iskeyword(name)]
        parameters = [inspect.Parameter(name, kind) for name in names]
        parameters.append(inspect.Parameter("out", kind, default=None))
        if len(names) < len(self._names):
            parameters.append(inspect.Parameter("_others", inspect.Parameter.VAR_KEYWORD))
        return inspect.Signature(parameters)

    @functools.cached_property
    def _positional_signature(self) -> inspect.Signature:  # type: ignore[override]
        return signature_for(self._names)

    @functools.cached_property
    def _evaluator(self) -> Compiled:
        return Compiled(Expression(self._syntax, self._names, self._by), self._options)

    @functools.cached_property
    def _writer(self) -> Compiled:
        expression = Expression(self._syntax, self._names, self._by, noalias=True)
        return Compiled(expression, self._options, self._result_count)

    def __call__(self, /, *unnamed: Never, out: Any = None, **variables: Any) -> Any:
        if unnamed:
            example = ", ".join(f"{name}=..." for name in self._names)
            raise TypeError(f"a formula takes its variables by name, as in f({example})")
        values = self._in_order(variables)
        for value in values:
            if not (value.dtype.isnative if type(value) is np.ndarray else type(value) is float):
                values = self._converted(values)
                break
        try:
            return self._evaluator.run(*values) if out is None else self._write(values, out)
        except KernelError as error:
            if error.file != FILE:
                raise
            self._shape(values)
            line = self._syntax.line(Position(error.line or 0))
            raise type(error)(error.message, FILE, error.line, error.column, line) from None

    def specialize(self, /, **variables: Any) -> Function:
        """The Function for arguments like these, as `build` and `report` take it.

        It takes them in the order that they are given here, and always returns arrays.
        """
        values = dict(zip(self._names, self._converted(self._in_order(variables)), strict=True))
        self._shape(list(values.values()))
        names = tuple(name for name in map(as_keyword, variables) if name in values)
        if names not in self._specializers:
            expression = Expression(self._syntax, names, self._by, gives_arrays=True)
            self._specializers[names] = Compiled(expression, self._options)
        return self._specializers[names].for_values([values[name] for name in names])

    def partials(self, *names: str) -> Formula:
        """A formula that gives this one's value, and then its derivative by each named variable.

        Each element's derivatives are by its own scenario's variables, even those that broadcast.
        """
        if self._by or len(self._syntax.results) > 1:
            raise TypeError("partials(): the formula must have one result")
        names = tuple(as_keyword(str(name)) for name in names)
        if not names or len(set(names)) < len(names):
            raise ValueError("partials(): name one or more variables, each once")
        if unknown := [name for name in names if name not in self._syntax.variables]:
            has = ", ".join(self._names) or "none"
            raise ValueError(f"the formula has no variable `{unknown[0]}`; it has: {has}")
        if names not in self._partials:
            self._partials[names] = Formula(self._text, self._options, names)
        return self._partials[names]

    def __reduce__(self) -> tuple[Any, ...]:
        names = ("opt_level", "checks", "fastmath", "parallel", "debug", "cache")
        options = {name: getattr(self._options, name) for name in names}
        return restore_formula, (self._text, options, self._by)

    def __repr__(self) -> str:
        text = " ".join(str(self._text).strip().replace("\n", "; ").split())
        by = f", with partials by {', '.join(self._by)}" if self._by else ""
        return f"<mlirjit.Formula {text if len(text) <= 80 else text[:77] + '...'}{by}>"

    def _in_order(self, variables: Mapping[str, Any]) -> list[Any]:
        try:
            values = [variables[name] for name in self._names]
        except KeyError as missing:
            if any(name != as_keyword(name) for name in variables):
                return self._in_order({as_keyword(name): v for name, v in variables.items()})
            raise self._missing(missing.args[0], variables) from None
        if len(variables) > len(values) and (extra := variables.keys() - self._syntax.variables):
            has = ", ".join(self._names) or "none"
            raise TypeError(f"the formula has no variable `{min(extra)}`; it has: {has}")
        return values

    def _missing(self, name: str, given: Mapping[str, Any]) -> TypeError:
        syntax = self._syntax
        position = syntax.terms[syntax.variables[name]].position
        message = located(f"no value is given for `{name}`", FILE, *position, syntax.line(position))
        unused = [other for other in given if other not in syntax.variables]
        others = {other.lower(): other for other in [*given, *syntax.intermediates, "pi", *unused]}
        near = difflib.get_close_matches(name.lower(), others, 1, cutoff=0.5)
        guess = others[near[0]] if near else unused[0] if len(unused) == 1 else None
        return TypeError(
            message + (f"\nhint: did you mean {guess}?" if guess and guess != name else "")
        )

    def _converted(self, values: Sequence[Any]) -> list[Any]:
        for name, value in zip(self._names, values, strict=True):
            if type(value) is int and value not in _INT64:
                raise OverflowError(f"{name}: expected an integer of 64 bits, or a float")
        given = zip(self._names, values, strict=True)
        check_labels_agree({n: x for n, x in given if type(x) not in (np.ndarray, float, int)})
        return [
            value if type(value) in _PYTHON_NUMBERS else _as_array(name, value)
            for name, value in zip(self._names, values, strict=True)
        ]

    def _shape(self, values: Sequence[Any]) -> tuple[int, ...]:
        shapes = {name: np.shape(value) for name, value in zip(self._names, values, strict=True)}
        try:
            return np.broadcast_shapes(*set(shapes.values()))
        except ValueError:
            shown = ", ".join(f"{name} {shape}" for name, shape in shapes.items() if shape)
            raise ValueError(f"these shapes do not broadcast together: {shown}") from None

    def _write(self, values: Sequence[Any], out: Any) -> Any:
        outputs, count = out if isinstance(out, tuple) else (out,), self._result_count
        if len(outputs) != count or not all(isinstance(output, np.ndarray) for output in outputs):
            raise TypeError(
                f"out: expected {'an array' if count == 1 else f'a tuple of {count} arrays'}"
            )
        shape, wanted = self._shape(values), outputs[0].shape
        fits = len(shape) <= len(wanted) and all(
            n in (1, m) for n, m in zip(shape[::-1], wanted[::-1], strict=False)
        )
        for output in outputs:
            _as_array("out", output)
            if not fits or output.shape != wanted:
                raise ValueError(
                    f"out: expected shape {wanted if fits else shape}, got {output.shape}"
                )
            if not output.flags.writeable:
                raise ValueError("out: expected an array that can be written")
        # As in NumPy, the result is as if the inputs had been read first.
        values = [
            value.copy()
            if isinstance(value, np.ndarray)
            and any(np.may_share_memory(value, o) and not _is_in_place(value, o) for o in outputs)
            else value
            for value in values
        ]
        targets = [
            o
            if _is_plain(o) and not overlaps_itself(o)
            else np.empty(o.shape, o.dtype.newbyteorder("="))
            for o in outputs
        ]
        self._writer.run(*values, *targets)
        for output, target in zip(outputs, targets, strict=True):
            if target is not output:
                output[...] = target
        return out[0] if isinstance(out, tuple) and count == 1 else out


@adapts(Formula)
@dataclass(eq=False)
class _FormulaValue(Dynamic):
    """A Formula in a compiled function. A derivative passes its variables by position."""

    formula: Formula

    def describe(self) -> str:
        return "a formula"

    def parts(self) -> Sequence[Any]:
        return ()

    def with_parts(self, parts: Sequence[Any]) -> Formula:
        return self.formula

    def form(self) -> Formula:
        return self.formula

    def get_attribute(self, builder: Builder, name: str) -> Any:
        if name == "partials":
            return Method(_partials, self.formula)
        return super().get_attribute(builder, name)

    def call(self, builder: Builder, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
        formula, variables = self.formula, {name: present(x) for name, x in keywords.items()}
        out = variables.pop("out", None)
        outputs = () if out is None else out if isinstance(out, tuple) else (out,)
        if out is not None and (
            len(outputs) != formula._result_count or not all(isinstance(x, Array) for x in outputs)
        ):
            raise Refusal(f"out must have an array for each of {formula._result_count} results")
        if len(arguments) > len(formula._names):
            raise Refusal(f"the formula has {len(formula._names)} variables; pass them by keyword")
        try:
            values = formula._in_order(
                dict(zip(formula._names, arguments, strict=False)) | variables
            )
        except TypeError as error:
            raise Refusal(str(error)) from None
        expression = Expression(formula._syntax, formula._names, formula._by)
        result = expression.call(builder, [*values, *outputs], {})
        return result if out is None else outputs[0] if len(outputs) == 1 else out


def _partials(builder: Builder, formula: Formula, /, *names: Any) -> Formula:
    try:
        return formula.partials(*names)
    except (TypeError, ValueError) as error:
        raise Refusal(str(error)) from None
