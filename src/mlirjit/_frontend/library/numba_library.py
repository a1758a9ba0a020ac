"""What a function that was written for Numba calls: its signatures, ufuncs and stencils."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mlirjit._frontend.ir.builder import Builder
from mlirjit._frontend.ir.refusal import Refusal
from mlirjit._frontend.library.containers.base import run
from mlirjit._frontend.library.containers.dicts import Dict
from mlirjit._frontend.library.containers.lists import List
from mlirjit._frontend.library.linalg import NARROWS_EIGENVALUES
from mlirjit._frontend.library.prelude import positions
from mlirjit._frontend.ops.elementwise import operate, write_out
from mlirjit._frontend.ops.indexing import Subscript
from mlirjit._frontend.ops.iteration import present
from mlirjit._frontend.ops.registry import Overload, intrinsic, overload
from mlirjit._frontend.ops.strings import is_string
from mlirjit._frontend.ops.vectorize import vectorize
from mlirjit._frontend.values import heap
from mlirjit._frontend.values.arrays import Array
from mlirjit._frontend.values.coercions import as_constant, as_scalar
from mlirjit._frontend.values.merging import walk_arm
from mlirjit._frontend.values.model import Dynamic, describe
from mlirjit._frontend.values.numba_arithmetic import cast
from mlirjit._frontend.values.numbers import Scalar, number
from mlirjit._frontend.values.values import Maybe, Missing, rebuilt
from mlirjit._values.numba_types import Signature, as_dtype, is_number_type


def as_declared(value: Any, type_: Any) -> Any:
    """Numbers are converted. Anything else is taken as it is."""
    if is_number_type(type_) and isinstance(value, Scalar | Maybe):
        return cast(as_scalar(present(value), "it"), as_dtype(type_))
    if isinstance(value, tuple) and len(types := getattr(type_, "types", ())) == len(value):
        return rebuilt(value, list(map(as_declared, value, types)))
    return value


def _distance(value: Any, type_: Any) -> tuple[int, int] | None:
    """How many numbers lose something, and how many only widen. None if it does not fit."""
    if is_number_type(type_):
        own = value.value if isinstance(value, Maybe) else value
        if not isinstance(own, Scalar) or (own.dtype.kind == "c" != as_dtype(type_).kind):
            return None
        is_safe = np.can_cast(own.dtype, as_dtype(type_))
        return int(not is_safe), int(own.dtype != as_dtype(type_))
    if type(type_).__name__ == "Array" and is_number_type(type_.dtype):
        fits = isinstance(value, Array) and (value.dtype, value.ndim) == (
            as_dtype(type_.dtype),
            type_.ndim,
        )
        return (0, 0) if fits else None
    return 0, 0


def matching(builder: Builder, signatures: Sequence[Signature], values: Sequence[Any]) -> Signature:
    ranked = []
    for place, signature in enumerate(signatures):
        costs = list(map(_distance, values, signature.args))
        if len(signature.args) == len(values) and None not in costs:
            ranked.append((*(sum(cost[i] for cost in costs if cost) for i in (0, 1)), place))
    if not ranked:
        types = ", ".join(map(describe, values))
        builder.fail(TypeError, f"No matching definition for argument type(s) {types}")
    return signatures[min(ranked)[-1]]


def _in_domain(given: Any, result: Any, name: str) -> Any:
    """Numba's roots are real if the polynomial is. Before NumPy 2.5, so are its eigenvalues."""
    if np.iscomplexobj(given):
        return result
    if np.any(result.imag != 0):
        raise ValueError(f"{name}() argument must not cause a domain change.")
    return result.real.copy()


def _eig(a: Any) -> Any:
    values, vectors = np.linalg.eig(a)
    return _in_domain(a, values, "eig"), _in_domain(a, vectors, "eig")


def _eigvals(a: Any) -> Any:
    return _in_domain(a, np.linalg.eigvals(a), "eigvals")


def _roots(p: Any) -> Any:
    return _in_domain(p, np.roots(p), "eigvals")


# What takes a function's place in code that was written for Numba, by the function's identity.
OWN_FORMS = {
    id(function): Overload(body, checks=True)
    for function, body in [(np.linalg.eig, _eig), (np.linalg.eigvals, _eigvals), (np.roots, _roots)]
    if NARROWS_EIGENVALUES or function is np.roots
}


def sample_of(builder: Builder, value: Any) -> Any:
    """One of Python's values that has the same type."""
    if isinstance(value, Scalar):
        return value.dtype.type(1)
    if isinstance(value, Array):
        is_dense = getattr(value, "is_dense", True)
        sample = np.ones((4,) * value.ndim, value.dtype, order="F" if value.order == "F" else "C")
        return sample if is_dense or value.order == "F" else sample[..., ::2]
    if isinstance(value, tuple | list):
        return getattr(value, "_make", tuple if isinstance(value, tuple) else list)(
            sample_of(builder, x) for x in value
        )
    if isinstance(value, Maybe):
        return sample_of(builder, value.value)
    if isinstance(value, List | Dict):
        held = [sample_of(builder, _any_of(builder, slot)) for slot in value.slots]
        return held if isinstance(value, List) else dict([held])
    return (
        ""
        if is_string(value) and not isinstance(value, str)
        else None
        if value is Missing.NOTHING
        else value
    )


def _any_of(builder: Builder, slot: Any) -> Any:
    return walk_arm(builder, lambda: heap.get(number(builder, 0), 0, heap.Word.ITEM, slot)).value


def call_elementwise(
    builder: Builder, kernel: Any, loops: Sequence[Signature], operands: Sequence[Any], inputs: int
) -> Any:
    """As a ufunc does, by the first loop that takes the operands safely."""
    given = [present(x) for x in operands[:inputs]]
    if wrong := [x for x in given if not isinstance(x, Scalar | Array)]:
        raise Refusal(f"a ufunc takes numbers and arrays, and not {describe(wrong[0])}")
    safe = (
        loop
        for loop in loops
        if all(np.can_cast(x.dtype, as_dtype(t)) for x, t in zip(given, loop.args, strict=True))
    )
    loop = next(safe, loops[-1] if loops else Signature(None, (None,) * inputs))

    def compute(elements: Sequence[Scalar]) -> list[Scalar]:
        remaining = iter(elements)
        own = [next(remaining) if isinstance(x, Array) else x for x in given]
        result = run(builder, kernel, *map(as_declared, own, loop.args))
        result = as_scalar(as_declared(result, loop.return_type), "a ufunc's result")
        return [result.converted(result.dtype)]

    arrays = [x for x in given if isinstance(x, Array)]
    result = vectorize(builder, compute, arrays)[0] if arrays else compute([])[0]
    return write_out(builder, operands[inputs] if operands[inputs:] else None, result)


@dataclass(eq=False)
class _Relative(Dynamic):
    """An array as a stencil's kernel indexes it: from the element that is being computed."""

    array: Any
    centre: Sequence[Scalar]
    offsets: list[Sequence[Any]] = field(default_factory=list)

    def get_item(self, builder: Builder, key: Any) -> Any:
        def moved(centre: Scalar, by: Any) -> Any:
            if isinstance(by, slice):
                return slice(moved(centre, by.start), moved(centre, by.stop), by.step)
            return operate(builder, "add", centre, by)

        self.offsets.append(offsets := key if isinstance(key, tuple) else (key,))
        return Subscript(self.array, tuple(map(moved, self.centre, offsets))).get()

    def get_attribute(self, builder: Builder, name: str) -> Any:
        return run(builder, getattr, self.array, name)


def _relative(stencil: Any, arguments: Sequence[Any], at: Sequence[Scalar]) -> list[Any]:
    names = stencil.kernel.py_func.__code__.co_varnames
    return [
        _Relative(x.stored(), at)
        if isinstance(x, Array) and name not in stencil.standard_indexing
        else x
        for name, x in zip(names, arguments, strict=False)
    ]


_at = intrinsic(
    lambda builder, stencil, arguments, at: run(
        builder, stencil.kernel, *_relative(stencil, arguments, at)
    )
)


@intrinsic
def _survey(builder: Builder, stencil: Any, arguments: Any) -> Any:
    """The dtype of its results, and how far it reaches back and on along each axis."""
    centre = [Scalar(builder, int, builder.fresh()) for _ in arguments[0].shape]
    given = _relative(stencil, arguments, centre)
    result = walk_arm(builder, lambda: run(builder, stencil.kernel, *given)).value
    offsets = [key for x in given if isinstance(x, _Relative) for key in x.offsets]
    reaches = stencil.neighborhood or [
        [
            0,
            *(
                as_constant(key[axis], "without neighborhood=, a stencil's index")
                for key in offsets
            ),
        ]
        for axis in range(len(centre))
    ]
    ends = tuple(
        (number(builder, max(-min(x), 0)), number(builder, max(max(x), 0))) for x in reaches
    )
    return as_scalar(result, "a stencil's result").dtype, ends


@overload()
def apply_stencil(stencil: Any, *arguments: Any, out: Any = None) -> Any:
    (dtype, ends), shape = _survey(stencil, arguments), arguments[0].shape
    result = np.full(shape, stencil.cval, dtype) if out is None else out
    inner = tuple(max(size - back - on, 0) for size, (back, on) in zip(shape, ends, strict=True))
    for place in np.ndindex(inner):
        at = tuple(i + back for i, (back, _) in zip(place, ends, strict=True))
        result[at] = _at(stencil, arguments, at)
    return result


def tuple_setitem(items: Any, position: Any, item: Any) -> Any:
    """Numba's, from `cpython.unsafe.tuple`: a new tuple, with one item replaced."""
    return tuple([item if i == position else own for i, own in enumerate(items)])


def to_fixed_tuple(array: Any, length: Any) -> Any:
    """Numba's, from `np.unsafe.ndarray`."""
    return tuple([array[i] for i in positions(length)])
