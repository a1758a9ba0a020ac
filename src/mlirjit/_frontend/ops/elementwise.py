"""NumPy's functions of elements, on scalars and on arrays that broadcast."""

from __future__ import annotations

import collections
import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from mlirjit._frontend.ir.builder import Builder
from mlirjit._frontend.ir.refusal import Refusal
from mlirjit._frontend.ir.scalars import BOOL, DType, Value
from mlirjit._frontend.ir.ufunc_table import (
    COMPARISONS,
    DIVISIONS,
    PYTHON_TYPES,
    Type,
    evaluate,
    signature_of,
)
from mlirjit._frontend.ops.masks import Selection, common_mask
from mlirjit._frontend.ops.sequences import from_nested
from mlirjit._frontend.values import numba_arithmetic, python_numbers
from mlirjit._frontend.values.arrays import Array, Axes, GenericBody, Shape, View
from mlirjit._frontend.values.coercions import as_scalar
from mlirjit._frontend.values.lazy_arrays import LazyArray
from mlirjit._frontend.values.linalg import assign, expression, require_equal, trailing
from mlirjit._frontend.values.merging import as_float_or_int, for_each_type
from mlirjit._frontend.values.model import describe, model_of, own_operator
from mlirjit._frontend.values.numbers import (
    FLOAT64,
    HIGHEST,
    INT64,
    UINT64,
    Scalar,
    from_value,
    name_of,
    number,
    require,
    require_allocatable,
)
from mlirjit._frontend.values.wrapping import warn_if_wrapped

_QUICK = {
    "add",
    "subtract",
    "multiply",
    "negative",
    "positive",
    "absolute",
    "square",
    "minimum",
    "maximum",
    "where",
    "clip",
    "real",
    "imag",
    "conjugate",
    "invert",
    "isnan",
    "isinf",
    "isfinite",
    "signbit",
    *COMPARISONS,
}
_OF_COMPLEX = ("add", "subtract", "multiply", "divide", "power", "equal", "not_equal")
_INT_AMONG_FLOATS = (
    "this int comes from a container that also holds floats, so it cannot decide an array's dtype; "
    "convert it with int() or float()"
)
_NO_BROADCAST = "operands could not be broadcast together: an axis has sizes {0} and {1}"


def as_operand(builder: Builder, value: Any) -> Scalar | Array:
    if isinstance(value, tuple | list):
        return from_nested(builder, value)
    if not isinstance(value, Scalar | Array):
        if (array := model_of(value).as_array(builder)) is None:
            raise Refusal(f"expected a number or an array, got {describe(value)}")
        value = array
    return value if isinstance(value, Array) and value.ndim else as_scalar(value, "it")


def as_array(builder: Builder, value: Any) -> Array:
    if isinstance(value, Array):
        return value
    operand = as_operand(builder, value)
    return operand if isinstance(operand, Array) else uniform(operand.value, (), builder)


def uniform(value: Value, shape: Sequence[Scalar], builder: Builder) -> Array:
    return expression(
        builder,
        value.dtype,
        shape,
        lambda generic, at: value,
        key=(value.name, *(s.key for s in shape)),
    )


def _is_long(size: Scalar) -> bool:
    return size.is_not_one or size.low > 1 or size.high < 1


def _broadcast_size(a: Scalar, b: Scalar, error: type[Exception]) -> Scalar:
    if a.constant == 1 or b.constant == 1 or a.is_same(b):
        return b if a.constant == 1 else a
    if _is_long(a) and _is_long(b):
        require_equal(a, b, error, _NO_BROADCAST)
        return a if b.constant is None else b
    builder = a.builder
    for whole, part in ((a, b), (b, a)):
        if builder.recall(("covers", whole.key, part.key)) or builder.recall(
            frozenset([a.key, b.key])
        ):
            return whole
    require(a.equals(b) | a.equals(1) | b.equals(1), error, _NO_BROADCAST, a, b)
    size = a if _is_long(a) else b if _is_long(b) else a.equals(1).select(b, a)
    for part in (a, b):
        builder.remember(("covers", size.key, part.key), True)
    return size


def broadcast(*shapes: Sequence[Scalar], error: type[Exception] = ValueError) -> Shape:
    result: list[Scalar] = []
    for shape in shapes:
        result[:0] = shape[: max(len(shape) - len(result), 0)]
        for axis in range(-len(shape), 0):
            result[axis] = _broadcast_size(result[axis], shape[axis], error)
    return tuple(result)


def fitted(source: Array, shape: Sequence[Scalar]) -> Array:
    """As an operand that is broadcast to this shape."""
    message = "could not broadcast an axis of size {0} into one of size {1}"
    for axis in range(-source.ndim, 0):
        size, wanted = (
            source.shape[axis],
            shape[axis] if -axis <= len(shape) else number(source.builder, 1),
        )
        if _is_long(size):
            require_equal(size, wanted, ValueError, message)
        else:
            require(size.equals(wanted) | size.equals(1), ValueError, message, size, wanted)
    return source.operand(is_broadcast=_rank(source.shape) < _rank(shape))


def _rank(shape: Sequence[Scalar]) -> int:
    return sum(size.high > 1 for size in shape)


def mapped(
    builder: Builder,
    dtype: DType,
    operands: Sequence[Value | Array],
    compute: Callable[..., Value],
    cost: int,
    key: Hashable,
    order: str = "C",
) -> LazyArray:
    """At least one operand is an array. With K for `order`, it is F if they agree on that."""
    arrays = [x for x in operands if isinstance(x, Array)]
    if mask := common_mask(arrays):
        wholes = [x.whole if isinstance(x, Selection) else x for x in operands]
        return Selection(mask, mapped(builder, dtype, wholes, compute, cost, key))
    shape = broadcast(*(array.shape for array in arrays))
    if all(_rank(array.shape) < _rank(shape) for array in arrays):
        require_allocatable(shape, is_stored=False)
    sources = [
        x.operand(_rank(x.shape) < _rank(shape)) if isinstance(x, Array) else x for x in operands
    ]

    def reader(generic: GenericBody, at: Axes) -> Value:
        return compute(
            *(x.read(generic, trailing(at, x)) if isinstance(x, Array) else x for x in sources)
        )

    names = [x.name if isinstance(x, Value) else None for x in sources]
    return expression(
        builder,
        dtype,
        shape,
        reader,
        [x for x in sources if isinstance(x, Array)],
        cost,
        (key, *names),
        order == "F" or (order == "K" and _are_fortran(arrays, shape)),
    )


def _are_fortran(arrays: Sequence[Array], shape: Shape) -> bool:
    orders = [array.order for array in arrays if array.order]
    is_whole = any(array.order and _rank(array.shape) == _rank(shape) for array in arrays)
    return is_whole and set(orders) == {"F"}


def converted(array: Array, dtype: DType, order: str = "C") -> Array:
    """A new array."""
    if array.dtype.kind == "c" and dtype.kind not in "cb":
        raise Refusal(f"a complex array cannot become {dtype}", "take its .real or its abs()")
    return mapped(
        array.builder,
        dtype,
        [array],
        lambda x: array.builder.cast(x, dtype),
        dtype != array.dtype,
        "cast",
        order,
    )


def copy_of(array: Array) -> Array:
    """A lazy copy in C order, which later writes to the original do not reach."""
    return converted(array, array.dtype)


def snapshot(value: Any) -> Any:
    """A copy of an array; any other value as it is."""
    return copy_of(value) if isinstance(value, Array) else value


def _type_of(operand: Scalar | Array, name: str, is_narrow: bool) -> Type:
    if isinstance(operand, Array) or operand.type is bool:
        return operand.dtype
    if name in COMPARISONS and operand.type is int and operand.low > HIGHEST:
        return UINT64
    return operand.narrow if is_narrow and operand.narrow is not None else operand.type


def signature_for(
    name: str, operands: Sequence[Scalar | Array], is_narrow: bool = False
) -> Sequence[DType]:
    """With `is_narrow`, a widened number counts as the dtype that NumPy gives it."""
    types = [_type_of(operand, name, is_narrow) for operand in operands]
    if operands[0].builder.numba:
        # To Numba's ufuncs, only an integer beside a float is weak.
        is_mixed = name not in ("where", "ldexp") and any(x.dtype.kind in "fc" for x in operands)
        types = [int if is_mixed and x.dtype.kind in "iu" else x.dtype for x in operands]
    if signature := signature_of(name, types):
        if operands[0].builder.numba:
            return [np.dtype(np.float32) if x == np.float16 else x for x in signature]
        return signature
    hint = ""
    if name.startswith("bitwise"):
        hint = "put brackets round each comparison"
    elif any(t is BOOL for t in types):
        hint = "use ^ or ~ for booleans, or convert them with .astype(int)"
    raise Refusal(f"{name} cannot take {' and '.join(map(name_of, types))}", hint)


def _is_exact_int(x: Scalar | Array) -> bool:
    return isinstance(x, Scalar) and x.is_exact_int


def _is_widened(x: Scalar | Array) -> bool:
    return isinstance(x, Scalar) and x.narrow is not None


def _widened_as(result: Scalar, name: str, operands: Sequence[Scalar | Array]) -> Scalar:
    """What is computed from a widened number is widened too."""
    if not any(map(_is_widened, operands)) or result.builder.numba:
        return result
    is_wide = result.dtype in (INT64, FLOAT64, np.complex128)
    return result.with_narrow(signature_for(name, operands, True)[-1] if is_wide else None)


def _as_int(x: Scalar | Array) -> Scalar | Array:
    return x.plain[1] if isinstance(x, Scalar) and x.plain and x.is_float_or_int else x


def require_a_float(values: Sequence[Any]) -> None:
    """For values that give an array its dtype, which cannot depend on whether they are ints."""
    numbers = [x for x in values if isinstance(x, Scalar | Array)]
    are_ints = [
        x.plain[0] for x in numbers if isinstance(x, Scalar) and x.plain and x.is_float_or_int
    ]
    if are_ints and all(_as_int(x).dtype.kind in "biu" for x in numbers):
        require(~functools.reduce(Scalar.__and__, are_ints), TypeError, _INT_AMONG_FLOATS)


def apply(builder: Builder, name: str, *values: Any) -> Any:
    operands = [as_operand(builder, value) for value in values]
    if any(x.dtype == UINT64 for x in operands):
        operands = [x.converted(int) if _is_exact_int(x) else x for x in operands]  # type: ignore[union-attr]
    # An integer need not fit the dtype that it is compared with.
    is_narrow = any(isinstance(x, Array) for x in (*values, *operands)) and not (
        name in COMPARISONS and all(x.dtype.kind in "biu" for x in operands)
    )
    *takes, gives = signature_for(name, operands, is_narrow)
    as_ints = list(map(_as_int, operands))
    if any(x is not y for x, y in zip(as_ints, operands, strict=True)):
        if all(isinstance(x, Scalar) for x in operands):
            return for_each_type(operands, lambda *own: as_float_or_int(apply(builder, name, *own)))
        if signature_for(name, as_ints, is_narrow)[-1] != gives:
            require_a_float(operands[name == "where" :])
    ready = [
        x.to(dtype) if isinstance(x, Scalar) else x
        for x, dtype in zip(operands, takes, strict=True)
    ]

    def compute(*elements: Value) -> Value:
        return evaluate(builder, name, list(map(builder.cast, elements, takes)), gives)

    exponent = operands[-1]
    is_square = name == "power" and isinstance(exponent, Scalar) and exponent.constant == 2
    if all(isinstance(x, Scalar) for x in operands):
        scalar = from_value(builder, compute(*ready))  # type: ignore[arg-type]
        return scalar if is_narrow else _widened_as(scalar, name, operands)
    is_quick = name in _QUICK or name.startswith(("logical", "bitwise")) or is_square
    # That of a complex number takes a division and a root.
    is_quick &= name != "absolute" or takes[0].kind != "c"
    may_fault = (
        name == "power"
        and gives.kind == "i"
        and not (isinstance(exponent, Scalar) and exponent.low >= 0)
    )
    if may_fault:
        ready = [x.stored() if isinstance(x, Selection) else x for x in ready]
    result = mapped(
        builder,
        gives,
        ready,
        compute,
        1 if is_quick else 5 if name in ("divide", "sqrt") else 20,
        name,
        "K",
    )
    result.may_fault |= may_fault
    return result


def _on_widened(builder: Builder, name: str, operands: Sequence[Scalar]) -> Scalar:
    """Integers have the arithmetic of Python's, and floats that of float64."""
    may_be_python = all(x.may_be_python for x in operands)
    are_integers = all(x.dtype.kind in "biu" and x.dtype != UINT64 for x in operands)
    if (are_integers and name != "divide") or (may_be_python and name in COMPARISONS):
        plain = (x.converted(PYTHON_TYPES.get(x.dtype.kind, int)) for x in operands)
        result = python_numbers.operate(name, *plain)
        # A negative power is a float, which NumPy has no dtype for.
        return result if result.type is float else _widened_as(result, name, operands)
    if name in DIVISIONS and all(x.is_python or x.is_exact_int for x in operands):
        python_numbers.check_divisor(*operands)
    return apply(builder, name, *operands)  # type: ignore[no-any-return]


def _is_a_float(x: Scalar) -> bool:
    """NumPy's float64 is a subclass of `float`, so Python's complex numbers take it as one."""
    return x.dtype == FLOAT64 and (x.narrow is None or x.narrow == FLOAT64)


def is_python_sequence(value: Any) -> bool:
    """Whether it has no arithmetic of its own, though NumPy takes it for an array."""
    kind = model_of(value).python_type()
    return kind is not None and issubclass(kind, tuple | list | range | collections.deque)


def operate(builder: Builder, name: str, *values: Any) -> Any:
    """An operator, which leaves Python's numbers as Python's."""
    if not all(isinstance(value, Scalar) for value in values):
        own = own_operator(builder, name, *values)
        if own is not NotImplemented:
            return own
        if all(is_python_sequence(x) or (isinstance(x, Scalar) and x.is_python) for x in values):
            raise Refusal(
                f"this operator cannot take {' and '.join(map(describe, values))}",
                "convert the sequence with np.array()",
            )
        return apply(builder, name, *values)
    if builder.numba:
        as_numba = functools.partial(
            numba_arithmetic.operate, name, apply=functools.partial(apply, builder)
        )
        return for_each_type(values, lambda *operands: as_numba(operands))
    if any(value.is_float_or_int for value in values):
        return for_each_type(values, lambda *own: as_float_or_int(operate(builder, name, *own)))
    if all(value.is_python for value in values):
        return python_numbers.operate(name, *values)
    if values[0].type is complex and name in _OF_COMPLEX and _is_a_float(values[-1]):
        return python_numbers.operate(name, values[0], values[-1].converted(float))
    if any(value.plain for value in values) and (
        all(value.is_python or value.is_exact_int or value.plain for value in values)
        or (name in COMPARISONS and any(value.may_not_fit for value in values))
    ):
        return for_each_type(values, functools.partial(operate, builder, name))
    if any(map(_is_widened, values)):
        result = _on_widened(builder, name, values)
    else:
        result = apply(builder, name, *values)
        warn_if_wrapped(name, values, result)
    return python_numbers.as_by_pow(result, *values) if name == "power" else result


def require_castable(dtype: DType, target: DType) -> None:
    if not np.can_cast(dtype, target, "same_kind"):
        raise Refusal(
            f"NumPy does not put a result of {dtype} in an array of {target}",
            "give the array another dtype, or convert the result with .astype()",
        )


def write_out(builder: Builder, out: Any, result: Any) -> Any:
    """For `out=`, and for an operator that works in place."""
    if out is None:
        return result
    out = out[0] if isinstance(out, tuple) and len(out) == 1 else out
    if not isinstance(out, Array):
        raise Refusal(f"out must be an array, but is {describe(out)}")
    require_castable(result.dtype, out.dtype)
    source = as_array(builder, result)
    if source.ndim > out.ndim:
        raise Refusal(f"a result of {source.ndim} dimensions does not fit an array of {out.ndim}")
    assign(out.stored(), fitted(source, out.shape))
    return out


def rearranged(array: Array, axes: Sequence[int | None]) -> Array:
    """A view, as from `View.with_axes`, that does not need memory until its array does."""
    source = array.operand()
    if isinstance(source, View):
        return source.with_axes(axes)
    shape = [number(array.builder, 1) if axis is None else array.shape[axis] for axis in axes]

    def reader(generic: GenericBody, at: Axes) -> Value:
        return source.read(
            generic, tuple(at[axes.index(a)] if a in axes else None for a in range(array.ndim))
        )

    result = LazyArray(
        array.builder,
        array.dtype,
        shape,
        lambda: array.stored().with_axes(axes),
        reader,
        [source],
        key=tuple(axes),
    )
    long = [axis for axis in axes if axis is not None and array.shape[axis].constant != 1]
    result.is_fortran = long == sorted(long, reverse=array.order != "F")
    return result
