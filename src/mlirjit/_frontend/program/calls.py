"""Calls: what each kind of callee means, and binding a Python function's parameters."""

from __future__ import annotations

import ast
import enum
import functools
import inspect
import sys
from collections.abc import Callable, Hashable, Mapping, Sequence
from types import FunctionType, MethodType
from typing import Any

from mlirjit._base.overloads import CHANGES, OVERLOADS
from mlirjit._base.transforms import TRANSFORMS, Transform, WithRule
from mlirjit._frontend.ir.access_paths import AccessPaths
from mlirjit._frontend.ir.builder import Builder
from mlirjit._frontend.ir.refusal import Refusal
from mlirjit._frontend.ir.scalars import quoted
from mlirjit._frontend.ir.ssa import declared, listed, types_of
from mlirjit._frontend.library import implementation_of
from mlirjit._frontend.ops import registry
from mlirjit._frontend.ops.iteration import present
from mlirjit._frontend.program.axes import for_each_axis
from mlirjit._frontend.program.custom_rules import partials_in, with_rule
from mlirjit._frontend.program.derivatives import Derivation, call_public
from mlirjit._frontend.program.functions import Functions
from mlirjit._frontend.program.linked import Linked, parameters_of
from mlirjit._frontend.values.buffers import without_mark
from mlirjit._frontend.values.enums import as_text, member_for
from mlirjit._frontend.values.hints import hint_for_function
from mlirjit._frontend.values.model import describe, is_static, model_of
from mlirjit._frontend.values.numbers import number
from mlirjit._frontend.values.values import Keywords, Method, Raised, as_scalar
from mlirjit._frontend.walker import object_operators
from mlirjit._frontend.walker.captures import Captures
from mlirjit._frontend.walker.expressions import NestedFunction
from mlirjit._frontend.walker.source import Syntax, is_in_library, syntax_of
from mlirjit._native.dispatch import Dispatcher, Launchable
from mlirjit._native.function import Function
from mlirjit._native.guards import ABSENT, Step
from mlirjit._values.generators import generator_kind
from mlirjit._values.meanings import constructor_of

# Their Python functions work on objects, so a refusal from inside one would only confuse.
_LIBRARIES = frozenset(
    ["numpy", "scipy", "mlirjit", "pandas", "numba", "jax", "torch", *sys.stdlib_module_names]
)


def is_users(function: FunctionType) -> bool:
    package = (function.__module__ or "").partition(".")[0]
    return package not in _LIBRARIES or not function.__code__.co_filename.startswith(
        (sys.prefix, sys.base_prefix, "<frozen")
    )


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


class Calls:
    """All the functions of one program."""

    def __init__(self, captures: Captures) -> None:
        self.captures = captures
        self.declarations: dict[str, str] = {}
        # The exceptions and named tuples that it hands to Python.
        self.classes: dict[str, type] = {}
        self.linked = Linked()
        self.functions = Functions(self)
        # What our own overloads read never changes, so those guards are dropped.
        self._guarded, self._unguarded = captures.paths, AccessPaths()
        self.nodes_walked = 0
        self.settled_loops: dict[Hashable, dict[str, tuple[Hashable, Any]]] = {}
        self.unsafe_options: dict[str, bool] = {}

    def call(
        self,
        builder: Builder,
        function: Any,
        arguments: Sequence[Any],
        keywords: Mapping[str, Any],
        name: str,
    ) -> Any:
        paths, lifted = self.captures.paths, functools.partial(self.captures.lifted, builder)
        if not is_static(function) and not isinstance(function, Method):
            return model_of(function).call(builder, arguments, keywords)
        if (body := self._overload_of(function)) is not None:
            return self.call_python(builder, body, arguments, keywords)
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
            return Derivation(caller, builder, function, arguments, keywords).run()
        if isinstance(function, WithRule):
            if keywords:
                raise Refusal(f"{name}() has a rule, so it takes its arguments by position here")
            value, rule = (
                functools.partial(self.call, builder, part, keywords={}, name=name)
                for part in (paths.own_attribute(function, n) for n in ("_function", "_rule"))
            )
            return (
                with_rule(builder, value, rule, arguments)
                if builder.derivative_depth
                else value(arguments)
            )
        implementation: registry.Implementation | None
        if isinstance(function, Method):
            implementation, arguments = function.function, [function.receiver, *arguments]
        else:
            implementation = implementation_of(function)
        if isinstance(function, FunctionType) and function in TRANSFORMS:
            caller = functools.partial(self.call, builder, name=name)
            return call_public(caller, builder, function, arguments, keywords)
        takes_none = any(function is x for x in (print, isinstance, type))
        if not takes_none and (implementation or isinstance(function, Function)):
            arguments, keywords = (
                list(map(present, arguments)),
                {key: present(value) for key, value in keywords.items()},
            )
        if implementation:
            call = functools.partial(self._call_library, builder, function, implementation, name)
            return for_each_axis(builder, call, arguments, keywords, self.classes)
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
        if not callable(function):
            raise Refusal(f"{describe(function)} cannot be called")
        raise Refusal(f"{name}() cannot be compiled", hint_for_function(name))

    def _overload_of(self, function: Any) -> Any:
        """The user's. Inside itself, the function that it stands for means what it did before."""
        if self.captures.paths is self._unguarded:
            return None
        self._guarded.read(Step.ITEM, CHANGES, "count")
        body = OVERLOADS.get(id(function))
        return None if self.functions.is_active(getattr(body, "py_func", body)) else body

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
        elif getattr(function, "__module__", "") != "builtins":
            arguments = list(map(without_mark, arguments))
        elif not keywords:
            result = object_operators.call_builtin(self, builder, function, arguments)
            if result is not ABSENT:
                return result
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
    ) -> Any:
        """A jitted function keeps its own options, and a plain one takes its caller's."""
        settings = (builder.checks, builder.fastmath, builder.uses_libm)
        is_ours = isinstance(function, registry.Overload)
        paths = self.captures.paths
        if isinstance(function, Dispatcher):
            # Its options change only together with its function.
            builder.checks, builder.fastmath = function._options.checks, function._options.fastmath
            function = paths.own_attribute(function, "py_func")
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
            return self.functions.call(builder, function, syntax, variables)
        finally:
            builder.checks, builder.fastmath, builder.uses_libm = settings
            self.captures.paths = paths

    def define_rules(self, outer: Builder) -> list[str]:
        """A function for each rule that a linked Module has for one of its externals."""
        texts: list[str] = []
        for external, (spec, rule) in self.linked.rules.items():
            builder = Builder(self.declarations, external)
            builder.location, builder.derivative_depth = outer.location, 1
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
                variables[name] = Keywords(bound.get(name, {}))
            elif name in bound or parameter.kind == parameter.VAR_POSITIONAL:
                variables[name] = bound.get(name, ())
            elif isinstance(function, NestedFunction):
                variables[name] = defaults[name]
            else:
                default = self.captures.paths.default(function, name)
                variables[name] = self.captures.lifted(builder, default)
        return variables
