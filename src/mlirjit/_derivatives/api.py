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
from mlirjit._base.transforms import Compilable, Transform, WithRule, frozen, public_transform
from mlirjit._derivatives.sparse import SparseDerivative
from mlirjit._frontend.program.pytrees import Tree
from mlirjit._jit.arguments import plain_value
from mlirjit._jit.binding import is_from_library, signature_of
from mlirjit._jit.dispatch import Compiling, Jitted, P, R, jit
from mlirjit._native.dispatch import Launchable
from mlirjit._native.function import Function
from mlirjit._pullback import Pullback, copied
from mlirjit._values.numba_types import dialect_of

_MOST_KEPT = 64


def _checked(function: Any) -> Any:
    if isinstance(function, functools.partial):
        _checked(function.func)
    elif isinstance(function, Launchable) or (
        isinstance(function, Function) and function._spec.is_kernel
    ):
        raise TypeError("function: a kernel has no result to differentiate")
    elif isinstance(function, SparseDerivative):
        raise TypeError("function: compiled code cannot make a sparse matrix")
    elif not (
        isinstance(function, FunctionType | Function | Compiling | WithRule | Compilable)
        or is_from_library(function)
        or dialect_of(function)
    ):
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
    while isinstance(function, Derivative) and function._subject.kind != "vmap":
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
        signature = signature_of(transform)
        self._set_up(transform, base, signature, options or _options_of(base))
        self.__signature__ = signature
        self.__doc__ = f"What `mlirjit.{transform.kind}` makes of `{named.__name__}{signature}`."

    def __reduce__(self) -> tuple[Any, ...]:
        if self._options.has_hooks:
            raise CannotPickle(f"cannot pickle {self!r}, since it has hooks")
        own = self._own_options and options_among(self._own_options._asdict() | {"trace": None})
        return restore_derivative, (_fields_of(self._subject), own)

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
        if not self._subject.takes_primals:
            taken = _as_taken_by(self, values)
            values = taken if any(map(operator.is_not, taken, values)) else values
        return super()._converted(values)


@functools.lru_cache(_MOST_KEPT)
def _derivative(transform: Transform) -> Derivative:
    """So that `grad(f)(x)` in a loop compiles once."""
    return Derivative(transform)


def _by_number(
    kind: str, function: Any, argnums: Any, sparsity: Any = None, **flags: Any
) -> Derivative:
    try:
        is_one = not isinstance(argnums, Sequence)
        numbers = operator.index(argnums) if is_one else tuple(map(operator.index, argnums))
    except TypeError:
        raise TypeError(f"argnums: expected an int or a tuple of ints, got {argnums!r}") from None
    settings: dict[str, Any] = {name: bool(flag) for name, flag in flags.items()}
    transform = Transform(kind, _checked(function), numbers, **settings)
    if sparsity is not None:
        return SparseDerivative(Derivative, transform, sparsity)  # type: ignore[return-value]
    return _derivative(transform)


@public_transform
def grad(
    function: Callable[..., Any],
    argnums: int | Sequence[int] = 0,
    has_aux: bool = False,
    holomorphic: bool = False,
    *,
    checkpoint: bool = False,
) -> Derivative:
    """The gradient of a function that returns one float, by the arguments at `argnums`.

    With `has_aux`, the function returns a pair, and so does this: the gradient and the second item.
    With `holomorphic`, the arguments and the result are complex.
    With `checkpoint`, a loop's memory grows as the square root of its steps, and it runs twice.
    """
    return _by_number("grad", **locals())


@public_transform
def value_and_grad(
    function: Callable[..., Any],
    argnums: int | Sequence[int] = 0,
    has_aux: bool = False,
    holomorphic: bool = False,
    *,
    checkpoint: bool = False,
) -> Derivative:
    """As `grad`, but it gives what the function returns, and then the gradient."""
    return _by_number("value_and_grad", **locals())


@public_transform
def jacobian(
    function: Callable[..., Any],
    argnums: int | Sequence[int] = 0,
    has_aux: bool = False,
    holomorphic: bool = False,
    *,
    checkpoint: bool = False,
    sparsity: Any = None,
) -> Derivative:
    """Each result's derivatives by each argument: the result's axes, and then the argument's.

    It runs in the mode that suits their sizes. With `sparsity`, a matrix that is zero wherever the
    Jacobian always is, it gives a `scipy.sparse.csr_array`.
    """
    return _by_number("jacobian", **locals())


@public_transform
def jacfwd(
    function: Callable[..., Any],
    argnums: int | Sequence[int] = 0,
    has_aux: bool = False,
    holomorphic: bool = False,
    *,
    sparsity: Any = None,
) -> Derivative:
    """As `jacobian`, in forward mode: its work grows with the size of the arguments."""
    return _by_number("jacfwd", **locals())


@public_transform
def jacrev(
    function: Callable[..., Any],
    argnums: int | Sequence[int] = 0,
    has_aux: bool = False,
    holomorphic: bool = False,
    *,
    checkpoint: bool = False,
    sparsity: Any = None,
) -> Derivative:
    """As `jacobian`, in reverse mode: its work grows with the size of the results."""
    return _by_number("jacrev", **locals())


@public_transform
def hessian(
    function: Callable[..., Any],
    argnums: int | Sequence[int] = 0,
    has_aux: bool = False,
    holomorphic: bool = False,
    *,
    checkpoint: bool = False,
    sparsity: Any = None,
) -> Derivative:
    """The Jacobian of the Jacobian."""
    return _by_number("hessian", **locals())


@public_transform
def vmap(
    function: Callable[..., Any],
    in_axes: Any = 0,
    out_axes: Any = 0,
    *,
    axis_size: int | None = None,
) -> Derivative:
    """Applies the function along an axis of its arguments, and stacks the results.

    `in_axes` has the axis for each argument, or None for one that is passed whole; one int stands
    for all. `out_axes` says where that axis goes in the results. Both may be nested as the values.
    """
    try:
        axes = {"in_axes": frozen(in_axes), "out_axes": frozen(out_axes)}
    except TypeError:
        raise TypeError(
            f"in_axes and out_axes: expected ints or None, got {in_axes!r} and {out_axes!r}"
        ) from None
    if axis_size is not None and (axis_size := operator.index(axis_size)) < 0:
        raise ValueError(f"axis_size: expected a size, got {axis_size}")
    return _derivative(Transform("vmap", _checked(function), axis_size=axis_size, **axes))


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
    tree = Tree(
        None, tuple(None if t is None else x for x, t in zip(values, changes, strict=False))
    )
    if len(values) == len(changes) and (given := tree.spread(changes, lambda _: False)):
        pairs = zip(tree.leaves, given, strict=True)
        changes = tree.filled(None if _stays(*pair) else pair[1] for pair in pairs)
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

    def derivative(kind: str) -> Derivative:
        is_checkpointed = bool(checkpoint) and kind == "pullback"
        return _derivative(Transform(kind, function, 0, bool(has_aux), is_checkpointed))

    pullback = Pullback(derivative, values, may_tape=not checkpoint)
    return (copied(pullback._result), pullback, *pullback._extra)


@overload
def custom_derivative(
    function: Callable[P, R],
    /,
    rule: Callable[..., Any] | None = None,
    *,
    vjp: Callable[..., Any] | None = None,
) -> Callable[P, R]: ...
@overload
def custom_derivative(
    *, rule: Callable[..., Any] | None = None, vjp: Callable[..., Any] | None = None
) -> Callable[[Callable[P, R]], Callable[P, R]]: ...
@public_transform
def custom_derivative(function: Any = None, /, rule: Any = None, *, vjp: Any = None) -> Any:
    """The same function, with `rule` or `vjp` for its derivative. Without one, it is a decorator.

    `rule` takes the same arguments, and returns the partial derivative by each, or None. `vjp`
    takes a cotangent, the result and the arguments, and returns a cotangent for each of those.
    Call the result from a function that is differentiated, or give it as the symbol of an external
    function.
    """
    if function is None:
        return functools.partial(custom_derivative, rule=rule, vjp=vjp)
    if rule is not None and vjp is not None:
        raise TypeError("custom_derivative() takes a rule or a vjp, not both")
    name, given = ("rule", rule) if vjp is None else ("vjp", vjp)
    if not callable(given):
        raise TypeError(f"{name}: expected a function, got {type(given).__name__}")
    return WithRule(function, given, is_vjp=vjp is not None)


def _pickled(function: Any) -> tuple[bool, Any]:
    """A plain function goes as a jitted one does: as its source."""
    is_plain = isinstance(function, FunctionType)
    return is_plain, jit(function) if is_plain else function


def _restored(is_plain: bool, function: Any) -> Any:
    return function.py_func if is_plain else function


def _fields_of(transform: Transform) -> dict[str, Any]:
    return vars(transform) | {"function": _pickled(transform.function)}


def _transform_from(fields: dict[str, Any]) -> Transform:
    return Transform(**fields | {"function": _restored(*fields["function"])})


@restorer
def restore_derivative(fields: dict[str, Any], options: dict[str, Any] | None = None) -> Derivative:
    return Derivative(_transform_from(fields), options_from(options) if options else None)


def reduce_sparse(transform: Transform, pattern: Any) -> tuple[Any, ...]:
    return restore_sparse, (_fields_of(transform), pattern)


@restorer
def restore_sparse(fields: dict[str, Any], pattern: Any) -> SparseDerivative:
    return SparseDerivative(Derivative, _transform_from(fields), pattern)


def reduce_with_rule(both: WithRule) -> tuple[Any, ...]:
    return restore_with_rule, (_pickled(both._function), _pickled(both._rule), both._is_vjp)


@restorer
def restore_with_rule(
    function: tuple[bool, Any], rule: tuple[bool, Any], is_vjp: bool = False
) -> WithRule:
    return WithRule(_restored(*function), _restored(*rule), is_vjp)
