"""The signature that a jitted function or a derivative binds its arguments by."""

from __future__ import annotations

import functools
import inspect
from types import FunctionType
from typing import Any

from mlirjit._base.transforms import Compilable, Transform, WithRule
from mlirjit._frontend.ir.access_paths import AccessPaths
from mlirjit._frontend.library import implementation_of
from mlirjit._native.dispatch import Dispatcher
from mlirjit._native.function import Function
from mlirjit._native.guards import Guards, Step

_PAIR = inspect.signature(lambda primals, changes, /: None)
_ANY = inspect.signature(lambda *arguments: None)


def is_from_library(function: Any) -> bool:
    """Whether it is one of NumPy's or the like, which compiled code can call."""
    return not isinstance(function, FunctionType) and implementation_of(function) is not None


def signature_of(subject: Any) -> inspect.Signature:
    """As it is now, for a Python function or a Transform."""
    if not isinstance(subject, Transform):
        return inspect.signature(subject, follow_wrapped=False)
    if subject.takes_primals:
        return _PAIR
    function = subject.function
    while isinstance(function, WithRule):
        function = function._function
    if isinstance(function, Compilable):
        return function._positional_signature
    is_ours = isinstance(function, Dispatcher)
    if is_from_library(function):
        return _ANY
    signature = signature_of(function._subject) if is_ours else inspect.signature(function)
    parameters = list(signature.parameters.values())
    # A Function's `out=` is for its own result, which a derivative does not return.
    if isinstance(function, Function) and function._spec.takes_out:
        parameters.pop()
    return inspect.Signature(parameters)


def signature_guards(subject: Any) -> Guards:
    """They hold for as long as `signature_of` would give the same."""
    paths = AccessPaths()
    while True:
        if isinstance(subject, Transform) and not subject.takes_primals:
            subject = subject.function
        elif isinstance(subject, Dispatcher | WithRule):
            inner = "_function" if isinstance(subject, WithRule) else "_subject"
            subject = paths.own_attribute(subject, inner)
        elif isinstance(subject, functools.partial):
            paths.identities(subject.keywords)
            subject = subject.func
        elif isinstance(subject, FunctionType):
            paths.read(Step.CODE, subject)
            paths.read(Step.DEFAULTS, subject)
            if (named := paths.read(Step.KEYWORD_DEFAULTS, subject)) is not None:
                paths.identities(named)
            subject = getattr(subject, "__wrapped__", None)
        else:
            return paths.guards()
