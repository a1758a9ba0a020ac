"""Calls: what each kind of callee means, and binding a Python function's parameters."""

from __future__ import annotations

import ast
import enum
import functools
import inspect
import sys
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from types import FunctionType, MethodType
from typing import Any

import numpy as np

from mlirjit._base.overloads import CHANGES, OVERLOADS
from mlirjit._base.transforms import TRANSFORMS, Transform, WithRule
from mlirjit._frontend.ir.access_paths import AccessPaths
from mlirjit._frontend.ir.builder import SETTINGS, Builder
from mlirjit._frontend.ir.facts import Facts
from mlirjit._frontend.ir.refusal import Refusal
from mlirjit._frontend.ir.scalars import quoted
from mlirjit._frontend.ir.ssa import declared, listed, types_of
from mlirjit._frontend.library import implementation_of, records
from mlirjit._frontend.library.containers import lists, objects
from mlirjit._frontend.library.containers.fields import dict_of
from mlirjit._frontend.library.numba_library import as_declared, matching
from mlirjit._frontend.ops import registry
from mlirjit._frontend.ops.elementwise import require_a_float
from mlirjit._frontend.ops.iteration import Range, is_streamed, present
from mlirjit._frontend.ops.streams import Stream
from mlirjit._frontend.program import numba_calls
from mlirjit._frontend.program.axes import for_each_axis
from mlirjit._frontend.program.custom_rules import partials_in, with_rule
from mlirjit._frontend.program.derivatives import call_public, call_transform
from mlirjit._frontend.program.functions import Functions
from mlirjit._frontend.program.linked import Linked, parameters_of
from mlirjit._frontend.program.pullback_rules import with_pullback
from mlirjit._frontend.program.transformed import TransformedCall
from mlirjit._frontend.values.arrays import Array
from mlirjit._frontend.values.buffers import without_mark
from mlirjit._frontend.values.coercions import as_scalar
from mlirjit._frontend.values.enums import as_text, member_for
from mlirjit._frontend.values.hints import CALL_OUTSIDE
from mlirjit._frontend.values.model import describe, is_static, model_of
from mlirjit._frontend.values.numbers import Scalar, number
from mlirjit._frontend.values.trees import leaves_of
from mlirjit._frontend.values.values import Method, Raised
from mlirjit._frontend.walker import object_operators
from mlirjit._frontend.walker.captures import Captures
from mlirjit._frontend.walker.expressions import NestedFunction
from mlirjit._frontend.walker.source import Syntax, is_in_library, syntax_of
from mlirjit._native.dispatch import Dispatcher, Launchable
from mlirjit._native.function import Function
from mlirjit._native.guards import ABSENT, Step
from mlirjit._values.categories import is_container, is_plain_class
from mlirjit._values.generators import PYTHON, generator_kind
from mlirjit._values.meanings import constructor_of
from mlirjit._values.numba_types import Dialect, dialect_of

# Their Python functions work on objects, so a refusal from inside one would only confuse.
_LIBRARIES = frozenset(
    ["numpy", "scipy", "mlirjit", "pandas", "numba", "jax", "torch", *sys.stdlib_module_names]
)


def is_users(function: FunctionType) -> bool:
    package = (function.__module__ or "").partition(".")[0]
    return package not in _LIBRARIES or not function.__code__.co_filename.startswith(
        (sys.prefix, sys.base_prefix, "<frozen")
    )


def python_function_of(value: Any) -> Any:
    """The plain function of a jitted one; any other value as it is.

    `functools.wraps` copies `py_func` to a jitted function's wrapper, which is not jitted itself.
    """
    function = getattr(value, "py_func", value)
    if isinstance(value, FunctionType) and "_jitted" not in vars(value):
        return value
    return function if getattr(value, "__wrapped__", function) is function else value


# For those that infer a dtype: the first argument that it comes from, and the place of `dtype`.
_DTYPE_PLACES = {
    **dict.fromkeys(map(id, (np.array, np.asarray, np.asanyarray, np.atleast_1d)), (0, 1)),
    id(np.full): (1, 2),
    id(np.arange): (0, 3),
}


def _takes_buffers_for_arrays(function: Any) -> bool:
    """NumPy and SciPy do. To other code, the items of bytes and its kin are Python's numbers."""
    if isinstance(function, Method):
        if isinstance(receiver := function.receiver, Stream):
            return receiver.kind != PYTHON
        return isinstance(receiver, Array | Scalar | np.ufunc)
    package = (getattr(function, "__module__", None) or "").partition(".")[0]
    return isinstance(function, np.ufunc) or package in ("numpy", "scipy")


def _signature(parameters: ast.arguments, defaults: Mapping[str, Any]) -> inspect.Signature:
    kinds = inspect.Parameter
    groups: list[tuple[Sequence[ast.arg | None], Any]] = [
        (parameters.posonlyargs, kinds.POSITIONAL_ONLY),
        (parameters.args, kinds.POSITIONAL_OR_KEYWORD),
        ([parameters.vararg], kinds.VAR_POSITIONAL),
        (parameters.kwonlyargs, kinds.KEYWORD_ONLY),
        ([parameters.kwarg], kinds.VAR_KEYWORD),
    ]
    return inspect.Signature(
        [
            kinds(p.arg, kind, default=None if p.arg in defaults else kinds.empty)
            for group, kind in groups
            for p in group
            if p
        ]
    )


def defaults_of(function: FunctionType) -> dict[str, Any]:
    names = function.__code__.co_varnames[: function.__code__.co_argcount]
    return dict(zip(names[::-1], (function.__defaults__ or ())[::-1], strict=False)) | (
        function.__kwdefaults__ or {}
    )


def _named_tuple(
    kind: Any,
    arguments: Sequence[Any],
    keywords: Mapping[str, Any],
    lifted: Callable[[Any], Any],
) -> Any:
    if own := constructor_of(kind):
        raise Refusal(
            f"{kind.__name__} has its own {own}, which cannot be compiled",
            "return the items and make the tuple outside, or move that work to a function",
        )
    try:
        return lifted(kind(*arguments, **keywords))
    except TypeError as error:
        raise Refusal(str(error)) from None


def _needs_a_loop(value: Any) -> bool:
    """Whether it is, or holds, more than the numbers that the builtins have quick forms for."""
    if isinstance(value, tuple | list):
        return any(isinstance(x, str) or model_of(x).is_object for x in leaves_of(value))
    return (isinstance(value, str) or model_of(value).is_object) and not isinstance(value, Range)


class Calls:
    """All the functions of one program."""

    def __init__(self, captures: Captures, facts: Facts) -> None:
        self.captures, self.facts = captures, facts
        # Whether results are Python's numbers whatever their dtypes, as Numba's are.
        self.gives_python_numbers = False
        self.declarations: dict[str, str] = {}
        # The exceptions and named tuples that it hands to Python.
        self.classes: dict[str, type] = {}
        self.linked = Linked()
        self.functions = Functions(self)
        # What our own overloads read never changes, so those guards are dropped.
        self._guarded, self._unguarded = captures.paths, AccessPaths()
        self.nodes_walked = 0
        # Whether it calls a function whose rule is for reverse mode.
        self.has_pullback_rules = False
        self.settled_loops: dict[Hashable, dict[str, tuple[Hashable, Any]]] = {}
        self.unsafe_options: dict[str, bool] = {}

    new_list = staticmethod(lists.written)

    def context(self, builder: Builder) -> Callable[[], AbstractContextManager[None]]:
        own, paths, active = builder.context(), self.captures.paths, self.functions.active

        @contextmanager
        def resumed() -> Iterator[None]:
            outer, self.captures.paths = self.captures.paths, paths
            try:
                with builder.overriding(**own), self.functions.within(active):
                    yield
            finally:
                self.captures.paths = outer

        return resumed

    def call(
        self,
        builder: Builder,
        function: Any,
        arguments: Sequence[Any],
        keywords: Mapping[str, Any],
        name: str,
    ) -> Any:
        paths, lifted = self.captures.paths, functools.partial(self.captures.lifted, builder)
        if isinstance(function, FunctionType) and python_function_of(function) is not function:
            function = vars(function)["_jitted"]
        if not is_static(function) and not isinstance(function, Method):
            return model_of(function).call(builder, arguments, keywords)
        if (body := self._overload_of(function)) is not None:
            return self.call_python(builder, body, arguments, keywords)
        if numba_calls.is_numbas(function):
            return numba_calls.call(builder, function, arguments, keywords, name)
        is_users_call = paths is self._guarded and not self.functions.is_active(function)
        if is_users_call and (
            body := numba_calls.overload_for(builder, function, arguments, keywords)
        ):
            dialect = replace(
                builder.numba or Dialect(), signatures=(), locals=(), is_parallel=False
            )
            return self.call_python(builder, body, arguments, keywords, dialect=dialect)
        if builder.numba:
            function = numba_calls.in_numbas_form(function)
        if generator_kind(type(getattr(function, "__self__", None))) is not None:
            stream = lifted(paths.fixed_attribute(function, "__self__"))
            function = stream.get_attribute(builder, function.__name__)
        if isinstance(function, MethodType):
            method, receiver = (
                paths.fixed_attribute(function, n) for n in ("__func__", "__self__")
            )
            return self.call(builder, method, [lifted(receiver), *arguments], keywords, name)
        if isinstance(function, functools.partial):
            inner, first, named = (
                paths.fixed_attribute(function, n) for n in ("func", "args", "keywords")
            )
            fixed = {key: lifted(value) for key, value in paths.entries(named).items()}
            return self.call(
                builder, inner, [*lifted(first), *arguments], fixed | dict(keywords), name
            )
        if isinstance(function, Launchable):
            raise Refusal(
                "a kernel cannot be called from compiled code",
                "launch it from Python, or call its .py_func",
            )
        if isinstance(function, Dispatcher) and isinstance(function._subject, Transform):
            function = function._subject
        if isinstance(function, Transform):
            caller = functools.partial(self.call, builder, name=name)
            arguments = [x if x is None else present(x) for x in arguments]
            return call_transform(TransformedCall(caller, builder, function, arguments, keywords))
        if isinstance(function, WithRule):
            if keywords:
                raise Refusal(f"{name}() has a rule, so it takes its arguments by position here")
            value, rule = (
                functools.partial(self.call, builder, part, keywords={}, name=name)
                for part in (paths.own_attribute(function, n) for n in ("_function", "_rule"))
            )
            self.has_pullback_rules |= function._is_vjp
            if not builder.derivative_depth:
                return value(arguments)
            return (with_pullback if function._is_vjp else with_rule)(
                builder, value, rule, arguments
            )
        implementation: registry.Implementation | None
        if isinstance(function, Method):
            implementation, arguments = function.function, [function.receiver, *arguments]
        else:
            implementation = implementation_of(function)
        if isinstance(function, FunctionType) and function in TRANSFORMS:
            caller = functools.partial(self.call, builder, name=name)
            return call_public(caller, builder, function, arguments, keywords)
        own = records.call_on_viewed(builder, function, arguments, keywords)
        if own is not NotImplemented:
            return own
        # Containers and plain Python may be given None.
        takes_none = any(
            function is x for x in (print, isinstance, callable, type, str, repr, bool, dict)
        )
        takes_none |= isinstance(function, Method) and model_of(function.receiver).is_object
        takes_none |= (
            isinstance(function, registry.Overload)
            or getattr(function, "__module__", "") == lists.__name__
        )
        if not takes_none and (implementation or isinstance(function, Function)):
            arguments, keywords = (
                list(map(present, arguments)),
                {key: present(value) for key, value in keywords.items()},
            )
        if implementation:
            call = functools.partial(self._call_library, builder, function, implementation, name)
            if not builder.numba or numba_calls.keeps_dialect(function):
                return for_each_axis(builder, call, arguments, keywords)
            with builder.overriding(numba=None):
                return for_each_axis(
                    builder,
                    call,
                    numba_calls.widened_arguments(function, name, arguments),
                    keywords,
                )
        if isinstance(function, Function):
            return self.linked.call(builder, function, arguments, keywords)
        if isinstance(function, Dispatcher | NestedFunction) or (
            isinstance(function, FunctionType) and (is_users(function) or is_in_library(function))
        ):
            return self.call_python(builder, function, arguments, keywords)
        if isinstance(function, type) and issubclass(function, BaseException) and not keywords:
            return Raised(function, arguments)
        is_tuple = isinstance(function, type) and issubclass(function, tuple)
        if is_tuple and hasattr(function, "_fields"):
            return _named_tuple(function, arguments, keywords, lifted)
        if isinstance(function, enum.EnumType) and not keywords:
            return lifted(member_for(function, arguments))
        if isinstance(function, type) and is_plain_class(function):
            return objects.construct(builder, function, arguments, keywords)
        if callable(function) and is_container(function):
            method = paths.attribute(type(function), "__call__")
            return self.call(builder, method, [function, *arguments], keywords, name)
        if not callable(function):
            raise Refusal(f"{describe(function)} cannot be called")
        raise Refusal(f"{name}() cannot be compiled", CALL_OUTSIDE)

    def _overload_of(self, function: Any) -> Any:
        """The user's overload, or None. Inside its own body, the function is not overloaded."""
        if self.captures.paths is self._unguarded:
            return None
        self._guarded.read(Step.ITEM, CHANGES, "count")
        body = OVERLOADS.get(id(function))
        return None if self.functions.is_active(python_function_of(body)) else body

    def _call_library(
        self,
        builder: Builder,
        function: Any,
        implementation: registry.Implementation,
        name: str,
        arguments: Sequence[Any],
        keywords: Mapping[str, Any],
    ) -> Any:
        is_format = isinstance(function, Method) and isinstance(function.receiver, str)
        if is_format or function in (print, str):
            arguments = list(map(as_text, arguments))
        elif _takes_buffers_for_arrays(function):
            arguments = list(map(without_mark, arguments))
        elif not keywords:
            result = object_operators.call_builtin(self, builder, function, arguments)
            if result is not ABSENT:
                return result
        if id(function) in _DTYPE_PLACES and not builder.place_in_library:
            first, place = _DTYPE_PLACES[id(function)]
            if len(arguments) <= place and keywords.get("dtype") is None:
                require_a_float(leaves_of((*arguments[first:], *keywords.values())))
        if arguments and isinstance(arguments[0], lists.List):
            implementation = registry.FOR_LISTS.get(id(function), implementation)
        if id(function) in registry.STREAMED:
            streamed, takes_lists = registry.STREAMED[id(function)]
            for value in arguments:
                if is_static(value) and is_container(value):
                    model_of(value).as_dynamic(builder)
                if is_streamed(value) or (takes_lists and _needs_a_loop(value)):
                    implementation = streamed
        if isinstance(implementation, registry.Overload):
            return self.call_python(builder, implementation, arguments, keywords, name)

        def caller(callee: Any, /, *given: Any, **named: Any) -> Any:
            return self.call(builder, callee, given, named, getattr(callee, "__name__", name))

        return registry.call(builder, implementation, name, arguments, keywords, caller)

    def call_python(
        self,
        builder: Builder,
        function: Any,
        arguments: Sequence[Any],
        keywords: Mapping[str, Any],
        name: str = "",
        dialect: Dialect | None = None,
    ) -> Any:
        """A jitted function keeps its own options, and a plain one takes its caller's."""
        settings = {setting: getattr(builder, setting) for setting in SETTINGS}
        is_ours = isinstance(function, registry.Overload)
        paths = self.captures.paths
        if isinstance(function, Dispatcher):
            # Its options change only together with its function.
            builder.checks, builder.fastmath = function._options.checks, function._options.fastmath
            builder.numba = dialect = function._dialect
            function = paths.own_attribute(function, "py_func")
        elif not isinstance(function, FunctionType) and (own := dialect_of(function)):
            builder.fastmath, function, dialect = own.fastmath, function.py_func, own
        if dialect:
            builder.numba = dialect
        elif builder.numba and not isinstance(function, NestedFunction):
            builder.numba = None if is_ours else replace(builder.numba, signatures=(), locals=())
        if is_ours:
            builder.checks &= function.checks
            builder.fastmath &= not function.uses_libm
            builder.uses_libm |= function.uses_libm
            function = function.body
        try:
            is_nested = isinstance(function, NestedFunction)
            syntax = function.syntax if is_nested else syntax_of(function)
            self.captures.paths = self._unguarded if syntax.is_builtin else self._guarded
            if not (syntax.is_builtin or is_ours):
                self.unsafe_options |= {} if builder.checks else {"checks": False}
                self.unsafe_options |= {"fastmath": True} if builder.fastmath else {}
            if not is_nested:
                self.captures.paths.read(Step.CODE, function)
            variables = self._bind(builder, function, syntax, arguments, keywords, name)
            if not (dialect and dialect.signatures):
                return self.functions.call(builder, function, syntax, variables)
            # A signature has no type for `**kwargs`.
            names = [x for x in variables if x != getattr(syntax.node.args.kwarg, "arg", None)]
            chosen = matching(builder, dialect.signatures, [variables[x] for x in names])
            for parameter, type_ in zip(names, chosen.args, strict=True):
                variables[parameter] = as_declared(variables[parameter], type_)
            result = self.functions.call(builder, function, syntax, variables)
            return as_declared(result, chosen.return_type)
        finally:
            vars(builder).update(settings)
            self.captures.paths = paths

    def define_rules(self, outer: Builder) -> list[str]:
        """A function for each rule that a linked Module has for one of its externals."""
        texts: list[str] = []
        for external, (spec, rule) in self.linked.rules.items():
            builder = Builder(self.declarations, external, self)
            builder.location, builder.modes = outer.location, "r"
            given, parameters = parameters_of(builder, spec)
            builder.globals = [None] * len(outer.globals)
            partials = partials_in(self.call(builder, rule, given, {}, "rule"), len(given))
            returned = [
                as_scalar(number(builder, 0) if partial is None else partial, "a partial")
                .converted(float)
                .ssa
                for x, partial in zip(given, partials, strict=True)
                if x.dtype.kind == "f"
            ]
            builder.statement(f"return {listed(returned)}")
            texts.append(
                f"func.func private @rule.{len(texts)}({declared(parameters)}) "
                f"-> ({types_of(returned)}) "
                f"attributes {{mlirjit.rule_for = {quoted(external)}}} {{\n{builder.text()}\n}}"
            )
        return texts

    def _bind(
        self,
        builder: Builder,
        function: FunctionType | NestedFunction,
        syntax: Syntax,
        arguments: Sequence[Any],
        keywords: Mapping[str, Any],
        name: str,
    ) -> dict[str, Any]:
        defaults = (
            function.defaults if isinstance(function, NestedFunction) else defaults_of(function)
        )
        signature = _signature(syntax.node.args, defaults)
        try:
            bound = signature.bind(*arguments, **keywords).arguments
        except TypeError as error:
            takes = f"in a compiled function it takes: {', '.join(signature.parameters)}"
            raise Refusal(f"{name or syntax.name}(): {error}", takes * syntax.is_builtin) from None
        variables = {}
        for name, parameter in signature.parameters.items():
            if parameter.kind == parameter.VAR_KEYWORD:
                variables[name] = dict_of(builder, list(bound.get(name, {}).items()), True)
            elif name in bound or parameter.kind == parameter.VAR_POSITIONAL:
                variables[name] = bound.get(name, ())
            elif isinstance(function, NestedFunction):
                variables[name] = defaults[name]
            else:
                default = self.captures.paths.default(function, name)
                variables[name] = self.captures.lifted(builder, default)
        return variables
