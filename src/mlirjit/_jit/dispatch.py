"""`jit`: a Python function, compiled on its first call for each set of argument types."""

from __future__ import annotations

import functools
import inspect
import operator
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from types import FunctionType, MethodType
from typing import TYPE_CHECKING, Any, Generic, ParamSpec, TypedDict, TypeVar, Unpack, overload

from mlirjit._base.options import Hook, Options, options_from
from mlirjit._base.reducers import REDUCERS
from mlirjit._base.yielding import as_generator_function
from mlirjit._errors import CompileError
from mlirjit._frontend.ir.facts import Fixed, NeedsSpecialization
from mlirjit._frontend.program.calls import is_users, python_function_of
from mlirjit._frontend.program.program import Request, Subject, Translation, translate
from mlirjit._frontend.values.parameters import Keywords
from mlirjit._frontend.walker.source import keep_text
from mlirjit._jit import autoreload as _autoreload
from mlirjit._jit.arguments import as_numba_sees, in_general, kind_of, plain_value
from mlirjit._jit.binding import signature_guards, signature_of
from mlirjit._jit.numba_interop import numba_type_of
from mlirjit._linking.resolve import Linker
from mlirjit._modules.module import load_source, module_of
from mlirjit._native.dispatch import (
    CONTAINER_TYPES,
    MAX_VALUES,
    OBJECT_TYPES,
    Dispatcher,
    Entry,
    Launchable,
)
from mlirjit._native.function import Function
from mlirjit._values.numba_types import dialect_of

if TYPE_CHECKING:
    from mlirjit._base.options import Trace

_MOST_ENTRIES, _MOST_STRINGS = 256, 4
_NUMBAS_OPTIONS = (
    "nopython",
    "nogil",
    "forceobj",
    "error_model",
    "boundscheck",
    "inline",
    "locals",
)


P = ParamSpec("P")
R = TypeVar("R")


class JitOptions(TypedDict, total=False):
    """For type checkers, which see the overloads alone."""

    opt_level: int
    pipeline: str | None
    transform_mlir: Hook | None
    translate: Hook | None
    transform_llvm: Hook | None
    checks: bool
    fastmath: bool
    parallel: bool
    debug: bool
    cache: bool
    trace: Trace | None


def _pointing_to_numba(decorator: Callable[P, R]) -> Callable[P, R]:
    """Explains Numba's arguments, without adding them to the signature."""

    @functools.wraps(decorator)
    def checked(*arguments: P.args, **options: P.kwargs) -> R:
        given = [f"`{name}`" for name in options if name in _NUMBAS_OPTIONS]
        if any(isinstance(x, str | list) or hasattr(x, "return_type") for x in arguments):
            given.append("signature")
        if given:
            raise TypeError(f"jit() takes no {given[0]}; for Numba's, use mlirjit.numba.jit")
        return decorator(*arguments, **options)

    return checked


@overload
def jit(function: Callable[P, R], /, **options: Unpack[JitOptions]) -> Jitted[P, R]: ...
@overload
def jit(**options: Unpack[JitOptions]) -> Callable[[Callable[P, R]], Jitted[P, R]]: ...
@_pointing_to_numba
def jit(
    function: Callable[..., Any] | None = None,
    /,
    *,
    opt_level: int = 3,
    pipeline: str | None = None,
    transform_mlir: Hook | None = None,
    translate: Hook | None = None,
    transform_llvm: Hook | None = None,
    checks: bool = True,
    fastmath: bool = False,
    parallel: bool = True,
    debug: bool = False,
    cache: bool = True,
    trace: Trace | None = None,
) -> Any:
    """Compile a function of numbers and arrays, on its first call for each set of argument types.

    Use it as `@jit` or as `@jit(fastmath=True)`. The options are `compile`'s.
    """
    options = options_from(locals())
    if function is None:
        return functools.partial(_jitted, options=options)
    return _jitted(function, options)


def _jitted(function: Any, options: Options) -> Any:
    """A derivative compiles itself already."""
    if hasattr(function, "_with_options"):
        return function._with_options(options)
    return plain(function) if is_disabled() else for_python(Jitted(function, options))


def for_python(jitted: Jitted[..., Any]) -> Any:
    return as_generator_function(jitted) if inspect.isgeneratorfunction(jitted.py_func) else jitted


def is_disabled() -> bool:
    return os.environ.get("MLIRJIT_DISABLE_JIT", "0") not in ("", "0")


def plain(function: Any) -> Any:
    """What `jit` returns when it is disabled: the Python function, with a `py_func`."""
    function = python_function_of(function)
    function.py_func = function
    return function


class Compiling(Dispatcher):
    """A callable that compiles itself for each set of argument types."""

    __name__: str
    # Whether it compiles only for strings that are known.
    _needs_strings = False
    # If it was written for Numba.
    _dialect: Any = None

    def _set_up(
        self, subject: Any, origin: Any, signature: inspect.Signature, options: Options
    ) -> None:
        origin = python_function_of(origin)
        is_written = isinstance(origin, FunctionType) and (subject is origin or is_users(origin))
        self._origin = origin if is_written else None
        if self._origin:
            keep_text(self._origin)
        self._subject, self._options = subject, options
        self._functions: dict[tuple[object, ...], Function] = {}
        self._use_signature(signature)
        _autoreload.register()

    def _read_signature(self) -> None:
        """Again, since the function's code or defaults have been replaced."""
        self._use_signature(signature_of(self._subject))
        if "__signature__" in vars(self):
            self.__signature__ = self._signature

    def _use_signature(self, signature: inspect.Signature) -> None:
        parameters = list(signature.parameters.values())
        if len(parameters) > MAX_VALUES:
            raise TypeError(f"{self.__name__}() must have at most {MAX_VALUES} parameters")
        empty: dict[int, Any] = {
            inspect.Parameter.VAR_POSITIONAL: (),
            inspect.Parameter.VAR_KEYWORD: Keywords.of({}),
        }
        self._signature, self._entries = signature, ()
        self._take(
            tuple(
                sys.intern(p.name) if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY) else None
                for p in parameters
            ),
            sum(p.kind < p.VAR_POSITIONAL for p in parameters),
            tuple(
                empty.get(p.kind, self if p.default is p.empty else p.default) for p in parameters
            ),
            signature_guards(self._subject),
        )

    def specialize(self, /, *arguments: Any, **keywords: Any) -> Function:
        """The Function for arguments of these types and layouts, as `build` and `report` take it.

        It takes every number and array in order, with tuples spread out. It holds globals as they
        are now, arrays too.
        """
        if not self._binding.hold():
            self._read_signature()
        return self._general(self._kinds(self._converted(self._bind_slowly(arguments, keywords))))

    def ir(self, stage: str = "input") -> str:
        """The version that was compiled last, as text after a stage. See `Module.ir`."""
        if not self._entries:
            raise TypeError(f"{self.__name__}() has not been called yet, so it has no code")
        return module_of(self._entries[-1].function._library).ir(stage)

    def _sample_result(self, *arguments: Any) -> Any:
        """A value of the type that a call would return."""
        kinds = self._kinds(self._converted(self._bind_slowly(arguments, {})))
        subject = Subject(self._subject, self.__name__, self._origin, False, self._dialect)
        request = Request(kinds, self._signature, is_dispatched=True, may_overlap=True)
        return translate(subject, request, self._options).sample()

    def __copy__(self) -> Compiling:
        return self

    def __deepcopy__(self, memo: object) -> Compiling:
        return self

    def _bind_slowly(
        self, arguments: Sequence[Any], keywords: Mapping[str, Any]
    ) -> tuple[Any, ...]:
        try:
            bound = self._signature.bind(*arguments, **keywords)
        except TypeError as error:
            raise TypeError(f"{self.__name__}(): {error}") from None
        bound.apply_defaults()
        return tuple(
            Keywords.of(bound.arguments[name]) if p.kind == p.VAR_KEYWORD else bound.arguments[name]
            for name, p in self._signature.parameters.items()
        )

    def _converted(self, values: tuple[Any, ...]) -> tuple[Any, ...]:
        labels = (f"{self.__name__}() argument `{name}`" for name in self._signature.parameters)
        known = len(OBJECT_TYPES) + len(CONTAINER_TYPES)
        given = map(as_numba_sees, values) if self._dialect else values
        plain = tuple(
            plain_value(label, value, marks_buffers=True)
            for label, value in zip(labels, given, strict=True)
        )
        # With a new class of object, the dispatcher must describe the same values again.
        is_same = known == len(OBJECT_TYPES) + len(CONTAINER_TYPES) and all(
            map(operator.is_, plain, values)
        )
        return values if is_same else plain

    def _kinds(self, values: Sequence[Any], also_fixed: int = 0) -> dict[str, Any]:
        kinds = (kind_of(x, self._passes_strings, self._fixed | also_fixed) for x in values)
        return dict(zip(self._signature.parameters, kinds, strict=True))

    def _compile(self, request: Request) -> tuple[Function, Translation]:
        try:
            return self._translate_and_load(request)
        except CompileError as error:
            # The message has the place; our own frames would bury it.
            raise error.with_traceback(None) from error.__cause__

    def _translate_and_load(self, request: Request) -> tuple[Function, Translation]:
        subject = Subject(
            self._subject, self.__name__, self._origin, isinstance(self, Launchable), self._dialect
        )
        translation = translate(subject, request, self._options)
        key = (
            translation.source.content,
            *map(id, translation.source.weights),
            *(getattr(value, "value", None) or id(value) for value in translation.symbols.values()),
            *map(id, translation.classes.values()),
        )
        if (function := self._functions.get(key)) is None:
            # The frontend marks the arithmetic that may be reordered, function by function.
            options = self._options._replace(fastmath=False)
            function = load_source(translation.source, options, Linker(translation.symbols))[
                translation.entry
            ]
            function._library.classes.update(translation.classes)
            function._library.written_with = translation.unsafe_options
            self._functions = dict([*self._functions.items(), (key, function)][-_MOST_ENTRIES:])
        return function, translation

    def _general(self, kinds: Mapping[str, Any]) -> Function:
        general = {name: in_general(kind) for name, kind in kinds.items()}
        likely = {name: in_general(kind, keeps_sizes=True) for name, kind in kinds.items()}
        return self._compile(
            Request(general, self._signature, is_dispatched=False, may_overlap=True, likely=likely)
        )[0]

    def _as_function(self) -> Function:
        """For `build`, if it has been called with one set of types."""
        if not self._binding.hold():
            self._read_signature()
        # As text, since a dtype equals the Python type that it stands for.
        latest = {repr(in_general(tuple(e.kept.values()))): e.kept for e in self._entries}
        functions = set(map(self._general, latest.values()))
        if len(functions) != 1:
            name = self.__name__
            raise TypeError(
                f"{name}() has been called with {len(functions)} sets of types; "
                f"give {name}.specialize(arguments)"
            )
        return functions.pop()

    def _starts_passing_strings(self, values: tuple[Any, ...], may_overlap: bool) -> bool:
        """A few strings are settings, and each has its own code. Many are data."""
        strings = {x for entry in self._entries for x in entry.kept.values() if type(x) is str}
        new = {x for x in values if type(x) is str} - strings
        if len(strings) < _MOST_STRINGS or not new or self._needs_strings or self._passes_strings:
            return False
        self._passes_strings = True
        try:
            self._compile(Request(self._kinds(values), self._signature, True, may_overlap))
        except CompileError:
            self._passes_strings, self._needs_strings = False, True
        return self._passes_strings

    def _entry_for(
        self, key: bytes, values: tuple[Any, ...], may_overlap: bool
    ) -> tuple[Entry | None, list[Any]]:
        """The new Entry, and what its guards' slots held while it was compiled."""
        if self._starts_passing_strings(values, may_overlap):
            return None, []
        kinds = self._kinds(values)
        fixable = sum(flag for flag in Fixed if self._kinds(values, flag) != kinds)
        try:
            function, translation = self._compile(
                Request(kinds, self._signature, True, may_overlap, fixable=fixable)
            )
        except NeedsSpecialization as wanted:
            self._fixed |= wanted.args[0]
            return None, []
        if len(translation.arrays) > MAX_VALUES:
            raise TypeError(f"{self.__name__}() reads more than {MAX_VALUES} global arrays")
        entry = Entry(key, function, translation.paths.guards(translation.arrays), kinds)
        self._entries = (*[other for other in self._entries if other.key != key], entry)[
            -_MOST_ENTRIES:
        ]
        return entry, translation.paths.slots


class Jitted(Compiling, Generic[P, R]):
    """What `jit` makes. `py_func` is the plain function, whose results it gives."""

    def __init__(self, function: Any, options: Options, dialect: Any = None) -> None:
        is_jitted = python_function_of(function) is not function
        self._dialect = dialect or (dialect_of(function) if is_jitted else None)
        if self._dialect and self._dialect.fastmath:
            options = options._replace(fastmath=True)
        if isinstance(function, MethodType):
            raise TypeError(
                "function: a bound method cannot be compiled alone; put @jit on the method in its "
                "class, or call it from a function that takes the object"
            )
        function = python_function_of(function)
        if not isinstance(function, FunctionType):
            raise TypeError(
                f"function: expected one that is written in Python, got {type(function).__name__}"
            )
        self._adopt(function, options)

    def _adopt(self, function: FunctionType, options: Options) -> None:
        """`%autoreload` calls this again, with the function's new definition."""
        # A wrapper of another jitted function has a copy of that one's state in its `__dict__`.
        updated = () if "py_func" in vars(function) else functools.WRAPPER_UPDATES
        functools.update_wrapper(self, function, updated=updated)
        self.py_func = function
        self._set_up(function, function, signature_of(function), options)

    if TYPE_CHECKING:

        def __call__(self, *arguments: P.args, **keywords: P.kwargs) -> R: ...

    @functools.cached_property
    def _numba_type_(self) -> Any:
        """Numba asks for this when its compiled code calls this function."""
        if not hasattr(sys.modules.get("numba"), "_dispatcher"):
            raise AttributeError("_numba_type_")
        return numba_type_of(self)

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __reduce__(self) -> tuple[Any, ...]:
        return REDUCERS["reduce_jitted"](self)  # type: ignore[no-any-return]

    def __repr__(self) -> str:
        return f"<mlirjit.jit {self.py_func.__qualname__}{self._signature}>"
