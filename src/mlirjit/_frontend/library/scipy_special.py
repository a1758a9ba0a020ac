"""`scipy.special`, but for the functions that ir/special.py computes on vectors.

The rest of its ufuncs are calls of `cython_special`, one for each element.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import scipy.special
from scipy.special import cython_special

from mlirjit._frontend.ir.builder import Builder
from mlirjit._frontend.ir.refusal import Refusal
from mlirjit._frontend.ir.scalars import DType, Value
from mlirjit._frontend.ir.ssa import SSAValue
from mlirjit._frontend.ir.ufunc_table import PYTHON_TYPES
from mlirjit._frontend.library.prelude import constant, flat, inexact, reshaped, unwrapped
from mlirjit._frontend.library.ufuncs import FALLBACKS, loop_of, name_of_ufunc
from mlirjit._frontend.ops.elementwise import as_array, as_operand, broadcast, mapped, write_out
from mlirjit._frontend.ops.indexing import stretched
from mlirjit._frontend.ops.registry import Implementation, implements, overload
from mlirjit._frontend.values.arrays import Array, allocate
from mlirjit._frontend.values.control import Scalars, for_each
from mlirjit._frontend.values.numbers import Scalar, from_value, number
from mlirjit._linking.routines import special_functions

_special_functions = functools.cache(special_functions)


def _chosen(name: str, operands: Sequence[Scalar | Array]) -> tuple[str, str]:
    """The codes of the C function's parameters and results. It converts as little as it can."""
    ranks = {"b": 0, "i": 0, "u": 0, "f": 1, "c": 2}

    def widening(codes: str) -> int:
        steps = ["ldD".index(c) - ranks[x.dtype.kind] for c, x in zip(codes, operands, strict=True)]
        return sum(steps) if min(steps) >= 0 else 99

    forms = [key.partition("_")[::2] for key in sorted(_special_functions(name))]
    forms = [form for form in forms if len(form[0]) == len(operands) and widening(form[0]) < 99]
    if not forms:
        raise Refusal(f"{name}() cannot take {' and '.join(str(x.dtype) for x in operands)}")
    return min(forms, key=lambda form: widening(form[0]))


def _evaluated(builder: Builder, name: str, operands: Sequence[Scalar | Array], dtypes: Any) -> Any:
    takes, gives = _chosen(name, operands)
    callee = f"scipy.special.{name}.{takes}_{gives}"
    dtypes = dtypes or list(map(np.dtype, gives))

    def widened(elements: Sequence[Value]) -> list[Value]:
        return [builder.cast(x, np.dtype(code)) for x, code in zip(elements, takes, strict=True)]

    def compute(*elements: Value) -> Value:
        # Cython's flag for dispatch, and a null for any options.
        extra = [number(builder, 0).value] * 2
        result = builder.function_of(callee, [*widened(elements), *extra], np.dtype(gives))
        return builder.cast(result, dtypes[0])

    if len(gives) == 1:
        given = [x.value if isinstance(x, Scalar) else x for x in operands]
        if all(isinstance(x, Scalar) for x in operands):
            return from_value(builder, compute(*given))  # type: ignore[arg-type]
        return mapped(builder, dtypes[0], given, compute, 50, callee, "K")
    arrays = [as_array(builder, x).stored() for x in operands]
    shape = broadcast(*(array.shape for array in arrays))
    sources = [stretched(array, shape) for array in arrays]
    results = [allocate(builder, dtype, shape) for dtype in dtypes]

    def step(at: Scalars, carried: Scalars) -> Scalars:
        cells = [allocate(builder, np.dtype(code), ()) for code in gives]
        inputs = [from_value(builder, x).ssa for x in widened([x.load(at) for x in sources])]
        ssa: list[SSAValue] = [*inputs, *(cell.ssa for cell in cells)]
        builder.routine(callee, ssa, None, range(len(inputs), len(ssa)))
        for result, cell in zip(results, cells, strict=True):
            result.store(at, builder.cast(cell.load(()), result.dtype))
        return ()

    with builder.initializing():
        for_each(shape, (), step)
    return tuple(as_operand(builder, result) for result in results)


def _as_ufunc(name: str, ufunc: Any) -> Implementation:
    def call(builder: Builder, *values: Any, out: Any = None) -> Any:
        operands = [as_operand(builder, value) for value in values]
        dtypes: Sequence[DType] = ()
        if isinstance(ufunc, np.ufunc) and len(operands) == ufunc.nin:
            dtypes = loop_of(ufunc, operands)[ufunc.nin :]
        return write_out(builder, out, _evaluated(builder, name, operands, dtypes))

    return call


def _as_cython_function(name: str) -> Callable[..., Any]:
    def call(builder: Builder, *values: Any) -> Any:
        if not all(isinstance(value, Scalar) for value in values):
            raise Refusal(f"cython_special.{name}() takes numbers", f"use scipy.special.{name}()")
        result = _evaluated(builder, name, values, ())
        return result.converted(PYTHON_TYPES[result.dtype.kind])

    return call


for _name in {
    key.rpartition("__pyx_fuse")[2].lstrip("_0123456789") for key in cython_special.__pyx_capi__
}:
    # SciPy's wrappers of these add a reflection.
    if (_ufunc := getattr(scipy.special, _name, None)) and not _name.startswith("spherical_"):
        if name_of_ufunc(_ufunc):
            FALLBACKS[id(_ufunc)] = _as_ufunc(_name, _ufunc)
        else:
            implements(_ufunc)(_as_ufunc(_name, _ufunc))
    if hasattr(cython_special, _name):
        implements(getattr(cython_special, _name))(_as_cython_function(_name))


def _shifted(x: Any, axis: Any) -> Any:
    """Less its largest finite part, so that no exponential overflows; and that part."""
    largest = x.real.max(axis, keepdims=True, initial=-np.inf)
    largest = np.where(np.isfinite(largest), largest, 0)
    return x - largest, largest


def _as_floats(x: Any) -> Any:
    x = np.asarray(x)
    return x.astype(inexact(x.dtype), copy=False)


@overload(scipy.special.logsumexp)
def _logsumexp(
    a: Any, axis: Any = None, b: Any = None, keepdims: Any = False, return_sign: Any = False
) -> Any:
    x = np.atleast_1d(_as_floats(a))
    if b is not None:
        x = np.where(
            np.equal(b, 0),
            -np.inf,
            x.astype(np.result_type(x.dtype, np.asarray(b) if np.ndim(b) else b)),
        )
    rest, largest = _shifted(x, axis)
    if b is None and x.dtype.kind == "f" and not constant(return_sign, "return_sign"):
        # The largest terms are counted apart, so that a tiny rest is not lost beside them.
        is_top = rest == 0
        tops = is_top.sum(axis, keepdims=keepdims)
        others = (np.exp(rest) - is_top).sum(axis, keepdims=keepdims)
        shift = unwrapped(reshaped(flat(largest), np.shape(others)))
        return np.log1p(others + (tops - 1).astype(x.dtype)) + shift
    total = (np.exp(rest) if b is None else b * np.exp(rest)).sum(axis, keepdims=keepdims)
    shift = unwrapped(reshaped(flat(largest), np.shape(total)))
    if constant(return_sign, "return_sign"):
        return np.log(np.abs(total)) + shift, np.sign(total)
    return np.log(total) + shift


@overload(scipy.special.softmax)
def _softmax(x: Any, axis: Any = None) -> Any:
    x = _as_floats(x)
    terms = np.exp(x - x.max(axis, keepdims=True))
    return terms / terms.sum(axis, keepdims=True)


@overload(scipy.special.log_softmax)
def _log_softmax(x: Any, axis: Any = None) -> Any:
    rest = _shifted(_as_floats(x), axis)[0]
    return rest - np.log(np.exp(rest).sum(axis, keepdims=True))


@overload(scipy.special.factorial)
def _factorial(n: Any) -> Any:
    x = np.asarray(n, float)
    return unwrapped(np.where(x < 0, 0, scipy.special.gamma(x + 1)))


@overload(scipy.special.comb)
def _comb(N: Any, k: Any) -> Any:
    n, k = np.asarray(N), np.asarray(k)
    return unwrapped(np.where((k <= n) & (k >= 0), scipy.special.binom(n, k), 0))
