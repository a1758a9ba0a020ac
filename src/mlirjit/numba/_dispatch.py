"""Numba's decorators for functions."""

from __future__ import annotations

import functools
from types import FunctionType, SimpleNamespace
from typing import Any

from mlirjit._base.options import Options
from mlirjit._frontend.walker.source import remember_compiled_sources
from mlirjit._jit.dispatch import Jitted, for_python, is_disabled, plain
from mlirjit._values.numba_types import Dialect, dialect_from, typeof

_OPTIONS = frozenset(
    "nopython forceobj looplift nogil cache parallel fastmath error_model inline boundscheck "  # noqa: SIM905
    "locals debug forceinline no_rewrites pipeline_class _nrt no_cpython_wrapper target".split()
)

# Numba needs no source, so its users also decorate what `exec` has made.
remember_compiled_sources()


class CPUDispatcher(Jitted[..., Any]):
    """A function with Numba's typing. It is compiled at its first call, even with signatures."""

    def __init__(self, function: Any, dialect: Dialect, options: dict[str, Any]) -> None:
        self._dialect, self.targetoptions = dialect, options
        checks = options.get("boundscheck") is not False
        super().__init__(function, Options(checks=checks, fastmath=dialect.fastmath), dialect)
        self._check_signatures()

    def _check_signatures(self) -> None:
        count = sum(x.kind != x.VAR_KEYWORD for x in self._signature.parameters.values())
        code = self.py_func.__code__
        for signature in self._dialect.signatures:
            if len(signature.args) != count:
                raise TypeError(
                    f"{code.co_filename}:{code.co_firstlineno}: the signature {signature} has "
                    f"{len(signature.args)} argument types, but {self.__name__}() takes {count}"
                )

    @property
    def signatures(self) -> list[tuple[Any, ...]]:
        return [signature.args for signature in self._dialect.signatures] or self._seen

    @functools.cached_property
    def _seen(self) -> list[tuple[Any, ...]]:
        return []

    @property
    def overloads(self) -> dict[tuple[Any, ...], Any]:
        return {x.args: SimpleNamespace(signature=x) for x in self._dialect.signatures}

    def compile(self, signature: Any) -> CPUDispatcher:
        """There is nothing to do before the first call."""
        return self

    def _entry_for(self, key: bytes, values: tuple[Any, ...], may_overlap: bool) -> Any:
        found = super()._entry_for(key, values, may_overlap)
        if (types := tuple(map(typeof, values))) not in self._seen:
            self._seen.append(types)
        return found


def jit(signature_or_function: Any = None, locals: Any = None, **options: Any) -> Any:
    """Numba's `jit`, with its signatures and options. There is no object mode."""
    if unknown := options.keys() - _OPTIONS:
        raise KeyError(f"Unrecognized options: {unknown}")
    given = signature_or_function
    is_function = isinstance(getattr(given, "py_func", given), FunctionType)
    signatures = (
        [] if is_function or given is None else given if isinstance(given, list) else [given]
    )
    dialect = dialect_from(options, signatures, locals)

    def decorate(function: Any) -> Any:
        is_plain = is_disabled() or options.get("forceobj")
        return (
            plain(function) if is_plain else for_python(CPUDispatcher(function, dialect, options))
        )

    return decorate(given) if is_function else decorate


def njit(*arguments: Any, **options: Any) -> Any:
    """The same as `jit`."""
    return jit(*arguments, **options)


class Stencil:
    def __init__(self, function: Any, options: dict[str, Any]) -> None:
        self.kernel = CPUDispatcher(function, Dialect(), {})
        self.neighborhood, self.cval = options.get("neighborhood"), options.get("cval", 0)
        self.standard_indexing = options.get("standard_indexing", ())
        self.__name__, self.__doc__ = function.__name__, function.__doc__

        def apply(*arguments: Any, out: Any = None) -> Any:
            return self(*arguments, out=out)

        self._compiled = CPUDispatcher(apply, Dialect(), {})

    def __call__(self, *arguments: Any, out: Any = None) -> Any:
        return self._compiled(*arguments, out=out)


def stencil(function: Any = "constant", **options: Any) -> Any:
    """A function of each element's neighbours. The border gets `cval`."""
    return (
        Stencil(function, options)
        if callable(function)
        else functools.partial(Stencil, options=options)
    )
