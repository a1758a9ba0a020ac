"""`vectorize` and `guvectorize`. NumPy broadcasts and converts, and calls our loops."""

from __future__ import annotations

import copyreg
import functools
import re
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mlirjit._base.overloads import UFUNCS
from mlirjit._base.prange import prange
from mlirjit._native.ufuncs import make_ufunc
from mlirjit._values.numba_types import (
    Dialect,
    Signature,
    as_dtype,
    as_signature,
    dialect_from,
    from_dtype,
)
from mlirjit.numba._dispatch import CPUDispatcher
from mlirjit.numba._unsupported import refused_for_cuda

# By the identity of each ufunc of ours: itself, and the arguments of `restore_ufunc` for it.
_RECIPES: dict[int, tuple[Any, tuple[Any, ...]]] = {}
_reduce_by_name = copyreg.dispatch_table[np.ufunc]


def _kernel(function: Any, options: dict[str, Any]) -> CPUDispatcher:
    dialect = dialect_from({"error_model": "numpy", **options, "parallel": False})
    return CPUDispatcher(function, dialect, options)


def _signatures(given: Any) -> list[Signature]:
    return list(map(as_signature, given if isinstance(given, list) else [given]))


def _loop(kernel: Any, returns: bool, is_parallel: bool) -> Callable[..., None]:
    """Each array has a first axis, along which the kernel is applied."""

    def over(steps: Any) -> Any:
        def loop(count: int, *arrays: Any) -> None:
            for i in steps(count):
                items = tuple(array[0 if len(array) == 1 else i] for array in arrays)
                if returns:
                    arrays[-1][0 if len(arrays[-1]) == 1 else i] = kernel(*items[:-1])
                else:
                    kernel(*items)

        return CPUDispatcher(loop, Dialect(), {})

    in_order, shared_out = over(range), over(prange)

    def choose(count: int, *arrays: Any) -> None:
        # As in `reduce` and `accumulate`, one step may need the last one's result.
        *inputs, out = arrays
        is_apart = len(out) > 1 and not any(np.may_share_memory(out, x) for x in inputs)
        (shared_out if is_apart else in_order)(count, *arrays)

    return choose if is_parallel else in_order


def _result_dtype(kernel: CPUDispatcher, types: Sequence[Any]) -> Any:
    return np.asarray(kernel._sample_result(*(as_dtype(x).type(1) for x in types))).dtype


def _elementwise(
    kernel: CPUDispatcher, signatures: list[Signature], identity: Any, target: str
) -> Any:
    loop, count = _loop(kernel, True, target == "parallel"), len(signatures[0].args)
    loops = [
        (
            [
                *map(as_dtype, x.args),
                as_dtype(x.return_type) if x.return_type else _result_dtype(kernel, x.args),
            ],
            loop,
        )
        for x in signatures
    ]
    ufunc = make_ufunc(
        kernel.__name__, kernel.__doc__ or "", count, loops, None, ((),) * (count + 1), identity
    )
    UFUNCS[id(ufunc)] = ufunc, kernel, signatures
    return ufunc


class DUFunc:
    """A ufunc that gains a loop for each set of dtypes that it meets."""

    _frozen = False
    _recipe: tuple[Any, ...]

    def __init__(
        self, kernel: CPUDispatcher, make: Callable[[list[Signature]], Any], inputs: int
    ) -> None:
        functools.update_wrapper(self, kernel.py_func)
        self._dispatcher, self._make, self.nin = kernel, make, inputs
        self._ufuncs: dict[tuple[Any, ...], Any] = {}

    def _ufunc_for(self, operands: Sequence[Any]) -> Any:
        dtypes = tuple(x.dtype if hasattr(x, "dtype") else np.asarray(x).dtype for x in operands)
        if dtypes not in self._ufuncs:
            self._ufuncs[dtypes] = self._make([Signature(None, tuple(map(from_dtype, dtypes)))])
        return self._ufuncs[dtypes]

    def __call__(self, *operands: Any, **keywords: Any) -> Any:
        return self._ufunc_for(operands[: self.nin])(*operands, **keywords)

    def __reduce__(self) -> tuple[Any, ...]:
        return restore_ufunc, self._recipe

    def __getattr__(self, name: str) -> Any:
        def method(first: Any, *more: Any, **keywords: Any) -> Any:
            others = more[:1] if name == "outer" else more[1:] if name == "at" else [first]
            return getattr(self._ufunc_for([first, *others]), name)(first, *more, **keywords)

        if name not in ("reduce", "accumulate", "reduceat", "outer", "at"):
            raise AttributeError(name)
        return method


def vectorize(
    signatures: Any = (), /, *, identity: Any = None, target: str = "cpu", **options: Any
) -> Any:
    """A ufunc from a function of numbers."""
    if hasattr(getattr(signatures, "py_func", signatures), "__code__"):
        return vectorize(identity=identity, target=target, **options)(signatures)

    def decorate(function: Any) -> Any:
        if target == "cuda":
            return refused_for_cuda(function)
        kernel = _kernel(function, options)
        given = _signatures(signatures) if signatures else []
        return restore_ufunc(kernel, given, None, identity, target)

    return decorate


def _generalised(
    kernel: CPUDispatcher, signatures: list[Signature], layout: str, target: str
) -> Any:
    cores = [re.findall(r"\w+", core) for core in re.findall(r"\(([^)]*)\)", layout)]
    inputs = layout.partition("->")[0].count("(")
    names = list(dict.fromkeys(name for core in cores for name in core))
    loop = _loop(kernel, False, target == "parallel")

    def loop_for(signature: Signature) -> Any:
        if len(signature.args) != len(cores):
            raise TypeError(f"the layout {layout} does not match the signature {signature}")
        # A number that the kernel takes as an array, as it must an output, has one element.
        lacks_axis = [
            not core and (place >= inputs or hasattr(type_, "ndim"))
            for place, (core, type_) in enumerate(zip(cores, signature.args, strict=True))
        ]

        def with_axes(count: int, *arrays: Any) -> None:
            loop(
                count,
                *[x[:, None] if lacks else x for x, lacks in zip(arrays, lacks_axis, strict=True)],
            )

        return [as_dtype(getattr(x, "dtype", x)) for x in signature.args], with_axes

    axes = tuple(tuple(map(names.index, core)) for core in cores)
    loops = list(map(loop_for, signatures))
    return make_ufunc(kernel.__name__, kernel.__doc__ or "", inputs, loops, layout, axes, None)


def guvectorize(*arguments: Any, target: str = "cpu", **options: Any) -> Any:
    """A generalised ufunc. It takes signatures and a layout, or a layout alone."""
    *signatures, layout = arguments
    options.pop("writable_args", None)

    def decorate(function: Any) -> Any:
        if target == "cuda":
            return refused_for_cuda(function)
        kernel = _kernel(function, options)
        given = _signatures(signatures[0]) if signatures else []
        return restore_ufunc(kernel, given, layout, None, target)

    return decorate


def restore_ufunc(
    kernel: CPUDispatcher,
    signatures: list[Signature],
    layout: str | None,
    identity: Any,
    target: str,
) -> Any:
    """Makes any of our ufuncs. Saved pickles name this, so its name and parameters stay."""
    recipe = kernel, signatures, layout, identity, target
    if layout is None:
        make = functools.partial(_elementwise, kernel, identity=identity, target=target)
    else:
        make = functools.partial(_generalised, kernel, layout=layout, target=target)
    if signatures:
        ufunc = make(signatures)
        _RECIPES[id(ufunc)] = ufunc, recipe
        return ufunc
    inputs = layout.count("(") if layout else kernel.py_func.__code__.co_argcount
    dynamic = DUFunc(kernel, make, inputs)
    dynamic._recipe = recipe
    return dynamic


def _reduce(ufunc: Any) -> Any:
    """NumPy pickles a ufunc by its name, which finds none that is local or in a script."""
    if id(ufunc) in _RECIPES:
        recipe = _RECIPES[id(ufunc)][1]
        home = recipe[0].py_func.__module__
        is_found = getattr(sys.modules.get(home), ufunc.__name__, None) is ufunc
        if home in ("__main__", "__mp_main__") or not is_found:
            return restore_ufunc, recipe
    return _reduce_by_name(ufunc)


copyreg.pickle(np.ufunc, _reduce)
