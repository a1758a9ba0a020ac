"""Calls of derivatives, with JAX's conventions, in terms of sweeps."""

from __future__ import annotations

import copy
import dataclasses
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from mlirjit._base.transforms import Transform, WithRule, frozen
from mlirjit._frontend.ir.builder import Builder
from mlirjit._frontend.ir.refusal import Refusal
from mlirjit._frontend.library.containers.fields import Fields, FixedDict
from mlirjit._frontend.ops.elementwise import snapshot, uniform
from mlirjit._frontend.program.jacobians import Jacobian
from mlirjit._frontend.program.pytrees import Tree
from mlirjit._frontend.program.sweeps import Leaf, Mode, is_inexact, shape_of
from mlirjit._frontend.program.transformed import (
    Caller,
    TransformedCall,
    closed_over,
    refuse_writes_in_containers,
    require_near,
)
from mlirjit._frontend.program.vmap import Vmap
from mlirjit._frontend.values import heap
from mlirjit._frontend.values.coercions import as_constant, as_scalar
from mlirjit._frontend.values.merging import choose
from mlirjit._frontend.values.model import describe
from mlirjit._frontend.values.numbers import Scalar, number, size_of
from mlirjit._frontend.values.trees import leaves_of, shaped_like
from mlirjit._frontend.values.values import Method
from mlirjit._frontend.walker.expressions import Expressions, NestedFunction


def _is_none(value: Any) -> bool:
    return value is None


def _like(value: Any, like: Leaf) -> Leaf:
    scalar = as_scalar(value, "it")
    if isinstance(like, Scalar):
        return like.renamed(scalar.to(like.dtype).name)
    return uniform(scalar.to(like.dtype), like.shape, like.builder)


def _value_and_grad(call: TransformedCall) -> Any:
    call.choose_by_argnums()
    builder = call.builder
    loops = builder.facts.loops
    sweep, transform = call.sweep(Mode.REVERSE), call.transform
    result = call.result.value
    if not is_inexact(result) or shape_of(result):
        raise Refusal(
            f"a gradient is of one float, but the function returns {describe(result)}",
            "sum it, or use has_aux, jacobian or vjp",
        )
    if result.dtype.kind == "c" and not transform.holomorphic:
        raise Refusal(
            "a gradient is of one float, but the function returns a complex number",
            "pass holomorphic=True if the function is holomorphic, or use vjp",
        )
    if transform.holomorphic and any(x.dtype.kind != "c" for x in (result, *call.inputs)):
        raise Refusal("with holomorphic=True, the arguments and the result must be complex")
    by, one = call.inputs[0] if len(call.inputs) == 1 else None, number(builder, 1.0)
    # By one number, forward mode does no more work, and its loops need no tape.
    if (
        by is not None
        and by.dtype.kind == result.dtype.kind == "f"
        and size_of(builder, shape_of(by)).constant == 1
        and builder.facts.loops != loops
        and not builder.host.has_pullback_rules
    ):
        (value,), extra, (slope,) = sweep.forward([_like(one, by)])
        found = [_like(slope, by)]
    else:
        (value,), extra, found = sweep.backward([one], transform.checkpoint)
    return (value, extra) if transform.has_aux else value, call.by_argnums(found)


def _grad(call: TransformedCall) -> Any:
    value, gradient = _value_and_grad(call)
    return (gradient, value[1]) if call.transform.has_aux else gradient


def _jvp(call: TransformedCall) -> Any:
    call.arguments, tangents = (list(part) for part in call.arguments)
    if len(tangents) != len(call.arguments):
        raise Refusal(f"there are {len(call.arguments)} primals, but {len(tangents)} tangents")
    numbers = [n for n, tangent in enumerate(tangents) if tangent is not None]
    primals = Tree(call.builder, [call.arguments[n] for n in numbers])
    given = primals.spread([tangents[n] for n in numbers], _is_none)
    if given is None:
        raise Refusal("the tangents must be nested as the primals are")
    call.choose(
        numbers,
        lambda i, tree: not tree.are_settings[i] and not isinstance(given[i], str | None),
    )
    leaves, extra, changes = call.sweep(Mode.FORWARD).forward([given[i] for i in call.places])
    changes = [
        leaf if is_setting else change
        for leaf, change, is_setting in zip(leaves, changes, call.result.are_settings, strict=True)
    ]
    return (
        call.result.filled(leaves),
        call.result.filled(changes),
        *[extra] * call.transform.has_aux,
    )


def _choose_floats(call: TransformedCall, primals: Sequence[Any]) -> None:
    call.arguments = list(primals)
    call.choose(
        range(len(primals)),
        lambda i, tree: is_inexact(tree.leaves[i]) and not tree.are_settings[i],
    )


def _for_each_primal(call: TransformedCall, found: Sequence[Any]) -> Any:
    by_place, tree = dict(zip(call.places, found, strict=True)), call.chosen
    return tree.filled(
        by_place.get(place, leaf if tree.are_settings[place] else None)
        for place, leaf in enumerate(tree.leaves)
    )


def _pullback(call: TransformedCall) -> Any:
    """It takes the primals and a cotangent for each leaf of the result, and gives that as well."""
    primals, cotangents = call.arguments
    _choose_floats(call, primals)
    with call.builder.overriding(is_quiet=True):
        sweep = call.sweep(Mode.REVERSE)
    leaves, _, found = sweep.backward(cotangents, call.transform.checkpoint)
    return call.result.filled(leaves), _for_each_primal(call, found)


def _tape(call: TransformedCall) -> Any:
    """A phase of a pullback that keeps its tape: the forward one, unless `held` is zero.

    It gives None, and runs nothing, if the tape would not outlast the call or the memory it reads.
    """
    builder, (primals, (cotangents, frame, held)) = call.builder, call.arguments
    _choose_floats(call, primals)
    with builder.collecting_allocations() as own:
        sweep = call.sweep(Mode.REVERSE)
    if not sweep.written <= own or builder.facts.made:
        return None
    heap.runtime(builder, "mlirjit_hold", held)
    is_first = ~held.equals(0)
    (leaves, extra, parts), made = sweep.in_phases(cotangents, frame, is_first)
    return (
        choose(is_first, lambda: _copies((call.result.filled(leaves), extra, made)), lambda: None),
        choose(is_first, lambda: None, lambda: tuple(sweep.gradients(parts))),
    )


def _jacobian(mode: Mode | None) -> Callable[[TransformedCall], Any]:
    def compute(call: TransformedCall) -> Any:
        if (seeds := call.transform.seeds) is None:
            return Jacobian(call).dense(mode)
        rows = call.builder.host.captures.lifted(call.builder, seeds.rows)
        return Jacobian(call).compressed(mode or Mode.FORWARD, rows)

    return compute


def _hessian(call: TransformedCall) -> Any:
    builder = call.builder
    call.choose_by_argnums()
    with builder.inside(builder.new_block()):
        call.run(call.inputs)
    kind = "grad" if isinstance(call.result.value, Scalar) else "jacobian"
    inner = call.transform._replace(kind=kind, seeds=None)
    call.transform = call.transform._replace(function=inner)
    return _jacobian(Mode.FORWARD)(call)


_KINDS: dict[str, Callable[[TransformedCall], Any]] = {
    "grad": _grad,
    "value_and_grad": _value_and_grad,
    "jvp": _jvp,
    "pullback": _pullback,
    "tape": _tape,
    "jacobian": _jacobian(None),
    "jacfwd": _jacobian(Mode.FORWARD),
    "jacrev": _jacobian(Mode.REVERSE),
    "hessian": _hessian,
    "vmap": lambda call: Vmap(call).run(),
}


def call_transform(call: TransformedCall) -> Any:
    return _KINDS[call.transform.kind](call)


def _setting(value: Any) -> Any:
    if isinstance(value, tuple | list):
        return tuple(map(_setting, value))
    if isinstance(value, Fields):
        fields = {name: _setting(field) for name, field in value.fields.items()}
        return frozen(fields) if isinstance(value, FixedDict) or fields else value
    return as_constant(value, "it") if isinstance(value, Scalar) else value


def _copies(tree: Any) -> Any:
    leaves = leaves_of(tree)
    return shaped_like(tree, map(_copy, leaves))


def _copy(value: Any) -> Any:
    """An array gets memory of its own only if that turns out to be needed."""
    if isinstance(value, NestedFunction):
        return dataclasses.replace(value, enclosing=_frozen_scope(value.enclosing, value))
    if isinstance(value, Fields):
        return value.with_parts(_copies(value.parts()))
    return snapshot(value)


def _frozen_scope(scope: Any, function: NestedFunction) -> Any:
    if not isinstance(scope, Expressions):
        return scope
    own = copy.copy(scope)
    own.variables = scope.variables | {
        n: _copies(x) for n, x in closed_over(function, scope).items()
    }
    own.outside = _frozen_scope(scope.outside, function)
    return own


def _vjp(caller: Caller, builder: Builder, transform: Transform, primals: Sequence[Any]) -> Any:
    saved = _copies((transform.function, primals, builder.globals))

    def pull(builder: Builder, _: None, cotangent: Any, /) -> Any:
        if (cotangents := first.spread(cotangent, _is_none)) is None:
            raise Refusal("the cotangent must be nested as the result is")
        outside = builder.globals
        own, inputs, builder.globals = _copies(saved)
        again, gradients = caller(transform._replace(function=own), [inputs, cotangents], {})
        builder.globals = outside
        for old, new in zip(first.leaves, Tree(builder, again).leaves, strict=True):
            if is_inexact(old) and builder.calls_outside:
                require_near(old, new)
        return gradients

    with builder.collecting_writes() as written:
        result = caller(transform.function, primals, {})
    refuse_writes_in_containers(builder, [transform, primals, builder.globals], written)
    first = Tree(builder, _copies(result[0] if transform.has_aux else result))
    pullback = Method(pull, None)
    return (result[0], pullback, result[1]) if transform.has_aux else (result, pullback)


def call_public(
    caller: Caller,
    builder: Builder,
    public: Any,
    arguments: Sequence[Any],
    keywords: Mapping[str, Any],
) -> Any:
    """For `mj.grad` or one of its kin, written in a compiled function."""
    kind = public.__name__
    try:
        given = inspect.signature(public).bind(*arguments, **keywords).arguments
    except TypeError as error:
        raise Refusal(f"{kind}(): {error}") from None
    if kind == "custom_derivative":
        rule = given.get("vjp") or given.get("rule")
        return WithRule(given.get("function"), rule, is_vjp=bool(given.get("vjp")))
    if given.pop("sparsity", None) is not None:
        raise Refusal("compiled code cannot make a sparse matrix", f"call this {kind} from Python")
    function, primals, tangents = (
        given.pop(name, ()) for name in ("function", "primals", "tangents")
    )
    settings = {name: _setting(value) for name, value in given.items()}
    transform = Transform("pullback" if kind == "vjp" else kind, function, **settings)
    if kind == "jvp":
        if not all(isinstance(x, tuple | list) for x in (primals, tangents)):
            raise Refusal("jvp() takes a tuple of primals and a tuple of tangents")
        return caller(transform, [primals, tangents], {})
    return _vjp(caller, builder, transform, primals) if kind == "vjp" else transform
