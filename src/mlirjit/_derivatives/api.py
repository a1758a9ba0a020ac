"""`grad` and its kin."""

from __future__ import annotations

import copy
import functools
import operator
from collections.abc import Callable, Sequence
from types import FunctionType
from typing import Any, overload

import numpy as np

from mlirjit._base.options import Options, options_among, options_from
from mlirjit._base.pickling import CannotPickle, restorer
from mlirjit._base.transforms import Compilable, Transform, WithRule, public_transform
from mlirjit._frontend.values.trees import leaves_of, outline_of, shaped_like
from mlirjit._jit.arguments import plain_value
from mlirjit._jit.binding import signature_of
from mlirjit._jit.dispatch import Compiling, Jitted, P, R, jit
from mlirjit._native.dispatch import Launchable
from mlirjit._native.function import Function
from mlirjit._pullback import Pullback, copied

_MOST_KEPT = 64


def _checked(function: Any) -> Any:
    if isinstance(function, functools.partial):
        _checked(function.func)
    elif isinstance(function, Launchable) or (
        isinstance(function, Function) and function._spec.is_kernel
    ):
        raise TypeError("function: a kernel has no result to differentiate")
    elif not isinstance(function, FunctionType | Function | Compiling | WithRule | Compilable):
        raise TypeError(
            "function: expected a Python function, a jitted one, a formula or a Module's Function, "
            f"got {type(function).__name__}"
        )
    return function


def _innermost(function: Any) -> Any:
    while True:
        if isinstance(function, Derivative):
            function = function._subject.function
        elif isinstance(function, WithRule):
            function = function._function
        elif isinstance(function, functools.partial):
            function = function.func
        else:
            return function


def _options_of(function: Any) -> Options:
    if isinstance(function, Function):
        options = function._library.options
        kept = ("opt_level", "checks", "parallel", "debug", "cache")
        return Options(**{name: getattr(options, name) for name in kept})
    return function._options if isinstance(function, Jitted | Compilable) else Options()


def _as_taken_by(function: Any, values: Sequence[Any]) -> tuple[Any, ...]:
    """A Module's Function converts its arguments by their types, and says what is wrong."""
    while isinstance(function, Derivative):
        function = function._subject.function
    if not isinstance(function, Function):
        return tuple(values)
    if len(values) != len(specs := function._spec.arguments):
        raise function._spec.wrong_count(len(values))
    converted = [spec.convert(value) for spec, value in zip(specs, values, strict=True)]
    return tuple(
        old if type(old) in (np.ndarray, int, float, bool) or isinstance(old, np.generic) else new
        for old, new in zip(values, converted, strict=True)
    )


class Derivative(Compiling):
    """What `grad` and its kin make. It is compiled as a jitted function is."""

    def __init__(self, transform: Transform, options: Options | None = None) -> None:
        base = _innermost(transform.function)
        self._own_options = options
        if isinstance(transform.function, Derivative):
            named, options = transform.function, options or transform.function._options
        else:
            named = base
        self.__name__ = self.__qualname__ = f"{transform.kind}_{named.__name__.strip('<>')}"
        self._takes_pair = transform.kind in ("jvp", "pullback")
        signature = signature_of(transform)
        self._set_up(transform, base, signature, options or _options_of(base))
        self.__signature__ = signature
        self.__doc__ = f"What `mlirjit.{transform.kind}` makes of `{named.__name__}{signature}`."

    def __reduce__(self) -> tuple[Any, ...]:
        fields = vars(self._subject) | {"function": _pickled(self._subject.function)}
        if self._options.has_hooks:
            raise CannotPickle(f"cannot pickle {self!r}, since it has hooks")
        own = self._own_options and options_among(self._own_options._asdict() | {"trace": None})
        return restore_derivative, (fields, own)

    def __deepcopy__(self, memo: Any) -> Derivative:
        function = copy.deepcopy(self._subject.function, memo)
        if function is self._subject.function:
            return self
        return Derivative(self._subject._replace(function=function), self._own_options)

    def _with_options(self, options: Options) -> Derivative:
        """For `jit`. As in any jitted function's helpers, jitted ones keep their own checks."""
        return self if options == Options() else Derivative(self._subject, options)

    def __repr__(self) -> str:
        return f"<mlirjit.{self._subject.kind} of {self._subject.function!r}>"

    def _converted(self, values: tuple[Any, ...]) -> tuple[Any, ...]:
        if not self._takes_pair:
            taken = _as_taken_by(self._subject.function, values)
            values = taken if any(map(operator.is_not, taken, values)) else values
        return super()._converted(values)


@functools.lru_cache(_MOST_KEPT)
def _derivative(transform: Transform) -> Derivative:
    """So that `grad(f)(x)` in a loop compiles once."""
    return Derivative(transform)


def _by_number(kind: str, function: Any, argnums: Any, has_aux: bool, checkpoint: bool) -> Any:
    try:
        is_one = not isinstance(argnums, Sequence)
        numbers = operator.index(argnums) if is_one else tuple(map(operator.index, argnums))
    except TypeError:
        raise TypeError(f"argnums: expected an int or a tuple of ints, got {argnums!r}") from None
    return _derivative(
        Transform(kind, _checked(function), numbers, bool(has_aux), bool(checkpoint))
    )


@public_transform
def grad(
    function: Callable[..., Any],
    argnums: int | Sequence[int] = 0,
    has_aux: bool = False,
    *,
    checkpoint: bool = False,
) -> Derivative:
    """The gradient of a function that returns one float, by the arguments at `argnums`.

    With `has_aux`, the function returns a pair, and so does this: the gradient and the second item.
    With `checkpoint`, a loop's memory grows as the square root of its steps, and it runs twice.
    """
    return _by_number("grad", function, argnums, has_aux, checkpoint)  # type: ignore[no-any-return]


@public_transform
def value_and_grad(
    function: Callable[..., Any],
    argnums: int | Sequence[int] = 0,
    has_aux: bool = False,
    *,
    checkpoint: bool = False,
) -> Derivative:
    """As `grad`, but it gives what the function returns, and then the gradient."""
    return _by_number("value_and_grad", function, argnums, has_aux, checkpoint)  # type: ignore[no-any-return]


@public_transform
def jacobian(
    function: Callable[..., Any],
    argnums: int | Sequence[int] = 0,
    has_aux: bool = False,
    *,
    checkpoint: bool = False,
) -> Derivative:
    """Each result's derivatives by each argument: the result's axes, and then the argument's."""
    return _by_number("jacobian", function, argnums, has_aux, checkpoint)  # type: ignore[no-any-return]


@public_transform
def hessian(
    function: Callable[..., Any],
    argnums: int | Sequence[int] = 0,
    has_aux: bool = False,
    *,
    checkpoint: bool = False,
) -> Derivative:
    """The Jacobian of the Jacobian."""
    return _by_number("hessian", function, argnums, has_aux, checkpoint)  # type: ignore[no-any-return]


def as_primals(function: Any, primals: Any) -> tuple[Any, ...]:
    if not isinstance(primals, tuple | list):
        raise TypeError(f"primals: expected a tuple, got {type(primals).__name__}")
    values = _as_taken_by(_checked(function), primals)
    if isinstance(function, Function):
        values = tuple(
            float(value) if type(value) is int and "float" in spec.element.dtype else value
            for spec, value in zip(function._spec.arguments, values, strict=True)
        )
    return plain_value("primals", values)  # type: ignore[no-any-return]


@public_transform
def jvp(
    function: Callable[..., Any],
    primals: Sequence[Any],
    tangents: Sequence[Any],
    has_aux: bool = False,
) -> tuple[Any, ...]:
    """The function's result at `primals`, and how that changes along `tangents`.

    None stands for the tangent of an argument that does not vary.
    """
    values = as_primals(function, primals)
    if not isinstance(tangents, tuple | list):
        raise TypeError(f"tangents: expected a tuple, got {type(tangents).__name__}")
    changes = tuple(tangents)
    if outline_of(values) == outline_of(changes):
        pairs = zip(leaves_of(values), leaves_of(changes), strict=True)
        changes = shaped_like(changes, [None if _stays(*pair) else pair[1] for pair in pairs])
    return _derivative(Transform("jvp", function, has_aux=bool(has_aux)))(values, changes)  # type: ignore[no-any-return]


def _stays(primal: Any, tangent: Any) -> bool:
    """An integer with a tangent of zero is left an integer."""
    return np.asarray(primal).dtype.kind in "biu" and not np.any(tangent)


@public_transform
def vjp(
    function: Callable[..., Any], *primals: Any, has_aux: bool = False, checkpoint: bool = False
) -> tuple[Any, ...]:
    """The function's result, and a pullback from a cotangent of that to one for each primal.

    The pullback can be called again, and does not see later changes to the primals or to globals.
    """
    values = as_primals(function, primals)
    settings = {"has_aux": bool(has_aux), "checkpoint": bool(checkpoint)}
    forward = _derivative(Transform("jvp", function, has_aux=bool(has_aux)))
    pullback = Pullback(
        forward, _derivative(Transform("pullback", function, 0, **settings)), values
    )
    return (copied(pullback._result), pullback, *pullback._extra)


@overload
def custom_derivative(function: Callable[P, R], /, rule: Callable[..., Any]) -> Callable[P, R]: ...
@overload
def custom_derivative(
    *, rule: Callable[..., Any]
) -> Callable[[Callable[P, R]], Callable[P, R]]: ...
@public_transform
def custom_derivative(function: Any = None, /, rule: Any = None) -> Any:
    """The same function, with `rule` for its derivative. With only `rule=`, it is a decorator.

    The rule takes the same arguments, and returns the partial derivative by each, or None. Call the
    result from a function that is differentiated, or give it as the symbol of an external function.
    """
    if function is None:
        return functools.partial(custom_derivative, rule=rule)
    if not callable(rule):
        raise TypeError(f"rule: expected a function, got {type(rule).__name__}")
    return WithRule(function, rule)


def _pickled(function: Any) -> tuple[bool, Any]:
    """A plain function goes as a jitted one does: as its source."""
    is_plain = isinstance(function, FunctionType)
    return is_plain, jit(function) if is_plain else function


def _restored(is_plain: bool, function: Any) -> Any:
    return function.py_func if is_plain else function


@restorer
def restore_derivative(fields: dict[str, Any], options: dict[str, Any] | None = None) -> Derivative:
    transform = Transform(**fields | {"function": _restored(*fields["function"])})
    return Derivative(transform, options_from(options) if options else None)


def reduce_with_rule(both: WithRule) -> tuple[Any, ...]:
    return restore_with_rule, (_pickled(both._function), _pickled(both._rule))


@restorer
def restore_with_rule(function: tuple[bool, Any], rule: tuple[bool, Any]) -> WithRule:
    return WithRule(_restored(*function), _restored(*rule))
