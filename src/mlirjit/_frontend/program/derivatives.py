"""Calls of derivatives, with JAX's conventions, in terms of sweeps."""

from __future__ import annotations

import ast
import copy
import dataclasses
import functools
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from mlirjit._base.transforms import Transform, WithRule
from mlirjit._frontend.ir.builder import STREAM_STATE, Builder
from mlirjit._frontend.ir.refusal import Refusal
from mlirjit._frontend.library.reductions import is_any
from mlirjit._frontend.ops.elementwise import apply, as_array, as_operand, converted, uniform
from mlirjit._frontend.ops.iteration import truth
from mlirjit._frontend.ops.streams import Stream
from mlirjit._frontend.program.closures import cells_of
from mlirjit._frontend.program.linked import MODULE_STATE
from mlirjit._frontend.program.sweeps import Leaf, Outcome, Sweep, is_float
from mlirjit._frontend.values.arrays import Array, allocate
from mlirjit._frontend.values.control import Scalars, for_each
from mlirjit._frontend.values.linalg import assign
from mlirjit._frontend.values.merging import origins_of
from mlirjit._frontend.values.model import describe
from mlirjit._frontend.values.numbers import Scalar, number, require
from mlirjit._frontend.values.trees import leaves_of, outline_of, shaped_like
from mlirjit._frontend.values.values import Method, as_constant, as_scalar
from mlirjit._frontend.walker.expressions import Expressions, NestedFunction

# Calls a function with these arguments and keywords.
Caller = Callable[[Any, Sequence[Any], Mapping[str, Any]], Any]


def _varying(leaf: Any) -> Leaf:
    if isinstance(leaf, Scalar) and leaf.type is int:
        return leaf.converted(float)
    if not is_float(leaf):
        raise Refusal(
            f"cannot differentiate by {describe(leaf)}",
            "convert it to a float dtype, or leave it out of argnums",
        )
    return leaf  # type: ignore[no-any-return]


def _shape_of(leaf: Leaf) -> Scalars:
    return leaf.shape if isinstance(leaf, Array) else ()


def _one_hot(like: Leaf, at: Scalars) -> Leaf:
    builder = like.builder
    if isinstance(like, Scalar):
        return number(builder, 1.0)
    array = uniform(builder.constant(0, like.dtype), like.shape, builder).stored()
    array.store(at, builder.constant(1, like.dtype))
    return array


@contextmanager
def _quietly(builder: Builder) -> Iterator[None]:
    before, builder.is_quiet = builder.is_quiet, True
    try:
        yield
    finally:
        builder.is_quiet = before


class Derivation:
    """One call of a Transform."""

    def __init__(
        self,
        caller: Caller,
        builder: Builder,
        transform: Transform,
        arguments: Sequence[Any],
        keywords: Mapping[str, Any],
    ) -> None:
        self.caller, self.builder, self.transform = caller, builder, transform
        self.arguments, self.keywords = list(arguments), keywords

    def run(self) -> Any:
        return getattr(self, f"_{self.transform.kind}")()

    def _choose_by_number(self) -> tuple[Any, list[int]]:
        """What `argnums` names, and where its leaves are among those of all the arguments."""
        argnums, count = self.transform.argnums, len(self.arguments)
        numbers = argnums if isinstance(argnums, tuple) else (argnums,)
        if outside := [n for n in numbers if not -count <= n < count]:
            raise Refusal(f"argnums has {outside[0]}, but there are {count} positional arguments")
        if len({n % count for n in numbers}) < len(numbers):
            raise Refusal("argnums names an argument twice")
        places = shaped_like(self.arguments, range(len(leaves_of(self.arguments))))
        chosen = tuple(places[n] for n in numbers)
        return chosen if isinstance(argnums, tuple) else chosen[0], leaves_of(chosen)

    def _call(self, places: Sequence[int], varied: Sequence[Leaf]) -> tuple[Any, Any]:
        leaves = leaves_of(self.arguments)
        for place, leaf in zip(places, varied, strict=True):
            leaves[place] = leaf
        arguments = shaped_like(self.arguments, leaves)
        result = self.caller(self.transform.function, arguments, self.keywords)
        if not self.transform.has_aux:
            return result, None
        if not isinstance(result, tuple | list) or len(result) != 2:
            raise Refusal(f"with has_aux, the function must return a pair, not {describe(result)}")
        return result[0], result[1]

    def _sweep(self, places: Sequence[int]) -> Sweep:
        leaves = leaves_of(self.arguments)
        others = [leaf for place, leaf in enumerate(leaves) if place not in places]
        primals = [_varying(leaves[place]) for place in places]
        call = functools.partial(self._call, places)
        return Sweep(
            self.builder,
            call,
            primals,
            _arrays_in([others, list(self.keywords.values()), self.transform]),
        )

    def _gradient(self) -> tuple[Outcome, Any]:
        tree, places = self._choose_by_number()
        sweep = self._sweep(places)
        if not is_float(sweep.result) or _shape_of(sweep.result):
            raise Refusal(
                f"a gradient is of one float, but the function returns {describe(sweep.result)}",
                "sum it, or use has_aux, jacobian or vjp",
            )
        outcome = sweep.backward([number(self.builder, 1.0)], self.transform.checkpoint)
        return outcome, shaped_like(tree, outcome.derivatives)

    def _grad(self) -> Any:
        outcome, gradient = self._gradient()
        return (gradient, outcome.extra) if self.transform.has_aux else gradient

    def _value_and_grad(self) -> Any:
        (value, extra, _), gradient = self._gradient()
        return (value, extra) if self.transform.has_aux else value, gradient

    def _jvp(self) -> Any:
        self.arguments, tangents = (list(part) for part in self.arguments)
        if len(tangents) != len(self.arguments):
            raise Refusal(f"there are {len(self.arguments)} primals, but {len(tangents)} tangents")
        for i, primal in enumerate(self.arguments):
            if tangents[i] is None:
                tangents[i] = shaped_like(primal, [None] * len(leaves_of(primal)))
        if outline_of(tangents) != outline_of(self.arguments):
            raise Refusal("the tangents must be nested as the primals are")
        given = {i: leaf for i, leaf in enumerate(leaves_of(tangents)) if leaf is not None}
        result, extra, changes = self._sweep(list(given)).forward(list(given.values()))
        return (result, shaped_like(result, changes), *[extra] * self.transform.has_aux)

    def _pullback(self) -> Any:
        """It takes the primals and a cotangent, and gives the result as well."""
        self.arguments, cotangent = list(self.arguments[0]), self.arguments[1]
        leaves = leaves_of(self.arguments)
        places = [place for place, leaf in enumerate(leaves) if is_float(leaf)]
        with _quietly(self.builder):
            sweep = self._sweep(places)
        if len(leaves_of(cotangent)) != len(leaves_of(sweep.result)):
            raise Refusal("the cotangent must be nested as the result is")
        result, _, found = sweep.backward(leaves_of(cotangent), self.transform.checkpoint)
        by_place = dict(zip(places, found, strict=True))
        return result, tuple(shaped_like(self.arguments, map(by_place.get, range(len(leaves)))))

    def _jacobian(self, is_forward: bool = False) -> Any:
        builder, (tree, places), leaves = (
            self.builder,
            self._choose_by_number(),
            leaves_of(self.arguments),
        )
        inputs = [_varying(leaves[place]) for place in places]
        arrays = _arrays_in([leaves, list(self.keywords.values()), builder.globals, self.transform])
        before = [converted(array, array.dtype) for array in arrays]
        containers = tuple(slot.origin for slot in builder.facts.made)
        with builder.collecting_writes() as written:
            result, extra = self._call(places, inputs)
        if any(origin.startswith(containers) for origin in written):
            raise Refusal(
                "the function changes a container or an object, so each row would see another",
                "make it inside the function, or use grad",
            )
        streams = [x for x in leaves_of([leaves, *self.keywords.values()]) if isinstance(x, Stream)]
        streams += [x.value for x in cells_of(self.transform) if isinstance(x.value, Stream)]
        if STREAM_STATE in written or not written.isdisjoint(origins_of(streams)):
            raise Refusal(
                "the function draws random numbers, so each row would see others",
                "draw them outside, or make the generator inside it from a seed",
            )
        if MODULE_STATE in written:
            builder.fail(
                ValueError, "the function changes a Module's globals, so it has state; use grad"
            )
        outputs = leaves_of(result)
        if not all(map(is_float, outputs)):
            wrong = next(leaf for leaf in outputs if not is_float(leaf))
            raise Refusal(f"cannot differentiate a result that is {describe(wrong)}", "use has_aux")
        first = _copies(outputs)
        is_forward = is_forward or not any(map(_shape_of, inputs))
        blocks = [
            [
                allocate(builder, (y if is_forward else x).dtype, [*_shape_of(y), *_shape_of(x)])
                for x in inputs
            ]
            for y in outputs
        ]

        def step(which: int, at: Scalars, carried: Scalars) -> Scalars:
            for array, saved in zip(arrays, before, strict=True):
                if array.known_origins & written:
                    assign(array.stored(), saved.stored())
            if is_forward:
                seed = _one_hot(inputs[which], at)
                again, _, found = self._sweep([places[which]]).forward([seed])
                parts = [row[which] for row in blocks]
                parts = [part.with_axes(_rotated(part.ndim, len(at))) for part in parts]
            else:
                seeds = [_one_hot(y, at) if i == which else None for i, y in enumerate(outputs)]
                again, _, found = self._sweep(places).backward(seeds, self.transform.checkpoint)
                parts = blocks[which]
            for old, new in (
                zip(first, leaves_of(again), strict=True) if builder.calls_outside else ()
            ):
                _require_near(old, new)
            for part, derivative in zip(parts, found, strict=True):
                assign(part.part_at(at), as_array(builder, derivative).operand())
            return ()

        # Each step may write, so no lazy array from before is computed inside one.
        builder.note_write()
        self.arguments = shaped_like(
            self.arguments,
            [dict(zip(places, inputs, strict=True)).get(*x) for x in enumerate(leaves)],
        )
        with _quietly(builder):
            for which, leaf in enumerate(inputs if is_forward else outputs):
                for_each(_shape_of(leaf), (), functools.partial(step, which))
        rows = [
            shaped_like(tree, [_entry(block, y, x) for block, x in zip(row, inputs, strict=True)])
            for row, y in zip(blocks, outputs, strict=True)
        ]
        jacobian = shaped_like(result, rows)
        return (jacobian, extra) if self.transform.has_aux else jacobian

    def _hessian(self) -> Any:
        inner = self.transform._replace(kind="jacobian" if self._has_axes() else "grad")
        self.transform = self.transform._replace(function=inner)
        return self._jacobian(is_forward=True)

    def _has_axes(self) -> bool:
        """Whether the function returns anything but one number."""
        _, places = self._choose_by_number()
        leaves = leaves_of(self.arguments)
        with self.builder.inside(self.builder.new_block()):
            result, _ = self._call(places, [_varying(leaves[place]) for place in places])
        return not isinstance(result, Scalar)


def _rotated(rank: int, count: int) -> list[int | None]:
    """The last axes first."""
    return [*range(rank - count, rank), *range(rank - count)]


def _entry(block: Array, output: Leaf, input_: Leaf) -> Any:
    if all(isinstance(x, Scalar) and x.is_python for x in (output, input_)):
        return as_scalar(block, "it").converted(float)
    return as_operand(block.builder, block)


def _setting(value: Any) -> Any:
    if isinstance(value, tuple | list):
        return tuple(map(_setting, value))
    return as_constant(value, "it") if isinstance(value, Scalar) else value


def _copies(tree: Any) -> Any:
    leaves = leaves_of(tree)
    return shaped_like(tree, map(_copy, leaves))


def _copy(value: Any) -> Any:
    """An array gets memory of its own only if that turns out to be needed."""
    if isinstance(value, NestedFunction):
        return dataclasses.replace(value, enclosing=_frozen(value.enclosing, value))
    return converted(value, value.dtype) if isinstance(value, Array) else value


def _closed_over(function: NestedFunction, scope: Any) -> dict[str, Any]:
    names = {node.id for node in ast.walk(function.syntax.node) if isinstance(node, ast.Name)}
    wanted = names - function.syntax.liveness.local
    return {n: x for n, x in scope.variables.items() if n in wanted and x is not function}


def _frozen(scope: Any, function: NestedFunction) -> Any:
    if not isinstance(scope, Expressions):
        return scope
    frozen = copy.copy(scope)
    frozen.variables = scope.variables | {
        n: _copies(x) for n, x in _closed_over(function, scope).items()
    }
    frozen.outside = _frozen(scope.outside, function)
    return frozen


def _arrays_in(tree: Any) -> list[Array]:
    """With those that its functions close over."""
    found = []
    for leaf in leaves_of(tree):
        if isinstance(leaf, Array):
            found.append(leaf)
        elif isinstance(leaf, Transform):
            found += _arrays_in(leaf.function)
        elif isinstance(leaf, NestedFunction):
            scope: Any = leaf.enclosing
            while isinstance(scope, Expressions):
                found += _arrays_in(list(_closed_over(leaf, scope).values()))
                scope = scope.outside
    return found


def _require_near(old: Leaf, new: Leaf) -> None:
    builder = old.builder
    error = number(builder, float(np.finfo(old.dtype).eps) ** 0.5)
    allowed = apply(
        builder,
        "multiply",
        apply(builder, "add", apply(builder, "absolute", old), number(builder, 1)),
        error,
    )
    is_far = apply(
        builder,
        "greater",
        apply(builder, "absolute", apply(builder, "subtract", old, new)),
        allowed,
    )
    message = "the function gave another result when it was run again, so it has state; use grad"
    require(~truth(builder, is_any(builder, is_far)), ValueError, message)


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
        return WithRule(given.get("function"), given.get("rule"))
    function, primals, tangents = (
        given.pop(name, ()) for name in ("function", "primals", "tangents")
    )
    settings = {name: _setting(value) for name, value in given.items()}
    transform = Transform("pullback" if kind == "vjp" else kind, function, **settings)
    if kind == "jvp":
        if not all(isinstance(x, tuple | list) for x in (primals, tangents)):
            raise Refusal("jvp() takes a tuple of primals and a tuple of tangents")
        return caller(transform, [primals, tangents], {})
    if kind != "vjp":
        return transform
    saved = _copies((function, primals, builder.globals))

    def pull(builder: Builder, _: None, cotangent: Any, /) -> Any:
        outside = builder.globals
        own, inputs, builder.globals = _copies(saved)
        again, gradients = caller(transform._replace(function=own), [inputs, cotangent], {})
        builder.globals = outside
        for old, new in zip(leaves_of(first), leaves_of(again), strict=True):
            if is_float(old) and builder.calls_outside:
                _require_near(old, new)
        return gradients

    result = caller(function, primals, {})
    first, pullback = _copies(result[0] if transform.has_aux else result), Method(pull, None)
    return (result[0], pullback, result[1]) if transform.has_aux else (result, pullback)
