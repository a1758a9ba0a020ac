"""One call of the function that a derivative is of, with its values flattened to leaves."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from typing import Any

import numpy as np

from mlirjit._base.transforms import Transform
from mlirjit._frontend.ir.builder import SHARED, Builder
from mlirjit._frontend.ir.facts import Fixed
from mlirjit._frontend.ir.refusal import Refusal
from mlirjit._frontend.library.containers.fields import Fields
from mlirjit._frontend.library.reductions import is_any
from mlirjit._frontend.ops.elementwise import apply
from mlirjit._frontend.ops.iteration import truth
from mlirjit._frontend.program.pytrees import Tree
from mlirjit._frontend.program.sweeps import Leaf, Mode, Sweep, is_inexact
from mlirjit._frontend.values.arrays import Array
from mlirjit._frontend.values.model import describe
from mlirjit._frontend.values.numbers import Scalar, number, require
from mlirjit._frontend.values.trees import leaves_of
from mlirjit._frontend.walker.expressions import Expressions, NestedFunction

# Calls a function with these arguments and keywords.
Caller = Callable[[Any, Sequence[Any], Mapping[str, Any]], Any]


def varying(leaf: Any) -> Leaf:
    if isinstance(leaf, Scalar) and leaf.type is int:
        return leaf.converted(float)
    if not is_inexact(leaf):
        raise Refusal(
            f"cannot differentiate by {describe(leaf)}",
            "convert it to a float dtype, or leave it out of argnums",
        )
    return leaf  # type: ignore[no-any-return]


class TransformedCall:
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

    def choose(self, numbers: Sequence[int], varies: Callable[[int, Tree], bool]) -> None:
        """Takes those arguments apart. `varies` picks among their leaves, by place."""
        self.numbers = numbers
        self.chosen = Tree(self.builder, tuple(self.arguments[n] for n in numbers))
        self.places = [i for i in range(len(self.chosen.leaves)) if varies(i, self.chosen)]
        self.inputs = [varying(self.chosen.leaves[place]) for place in self.places]

    def choose_by_argnums(self) -> None:
        argnums, count = self.transform.argnums, len(self.arguments)
        numbers = argnums if isinstance(argnums, tuple) else (argnums,)
        if outside := [n for n in numbers if not -count <= n < count]:
            raise Refusal(f"argnums has {outside[0]}, but there are {count} positional arguments")
        if len({n % count for n in numbers}) < len(numbers):
            raise Refusal("argnums names an argument twice")

        def varies(place: int, tree: Tree) -> bool:
            leaf = tree.leaves[place]
            is_nested = not any(leaf is self.arguments[n] for n in numbers)
            is_flag = isinstance(leaf, Scalar) and leaf.dtype.kind == "b"
            is_number = isinstance(leaf, Scalar | Array | Fields) and not is_flag
            return not tree.are_settings[place] and (is_number or not is_nested)

        self.choose(numbers, varies)

    def with_inputs(self, values: Sequence[Any]) -> Any:
        """A tuple like that of the chosen arguments, with these in place of the inputs."""
        given = dict(zip(self.places, values, strict=True))
        return self.chosen.filled(given.get(*x) for x in enumerate(self.chosen.leaves))

    def by_argnums(self, derivatives: Sequence[Any]) -> Any:
        nested = self.with_inputs(derivatives)
        return nested if isinstance(self.transform.argnums, tuple) else nested[0]

    def run(self, inputs: Sequence[Leaf]) -> tuple[tuple[Any, ...], Any]:
        """The result's leaves, and what `has_aux` adds. It leaves the result's Tree in `result`."""
        arguments = list(self.arguments)
        for n, value in zip(self.numbers, self.with_inputs(inputs), strict=True):
            arguments[n] = value
        result, extra = self.caller(self.transform.function, arguments, self.keywords), None
        if self.transform.has_aux:
            if not isinstance(result, tuple | list) or len(result) != 2:
                raise Refusal(
                    f"with has_aux, the function must return a pair, not {describe(result)}"
                )
            result, extra = result
        self.result = Tree(self.builder, result)
        return tuple(self.result.leaves), extra

    def arrays_beside(self) -> list[Array]:
        """Those that the function is given, or closes over, other than the inputs."""
        chosen = {n % len(self.arguments) for n in self.numbers}
        others = [x for n, x in enumerate(self.arguments) if n not in chosen]
        others += [x for place, x in enumerate(self.chosen.leaves) if place not in self.places]
        return arrays_in([others, list(self.keywords.values()), self.transform])

    def sweep(self, mode: Mode) -> Sweep:
        return Sweep(self.builder, mode, self.run, self.inputs, self.arrays_beside())


def closed_over(function: NestedFunction, scope: Any) -> dict[str, Any]:
    names = {node.id for node in ast.walk(function.syntax.node) if isinstance(node, ast.Name)}
    wanted = names - function.syntax.liveness.local
    return {n: x for n, x in scope.variables.items() if n in wanted and x is not function}


def _values_in(tree: Any) -> Iterator[Any]:
    """With those that its functions close over."""
    for leaf in leaves_of(tree):
        if isinstance(leaf, Fields):
            yield from _values_in(list(leaf.fields.values()))
        elif isinstance(leaf, Transform):
            yield from _values_in(leaf.function)
        elif isinstance(leaf, NestedFunction):
            scope: Any = leaf.enclosing
            while isinstance(scope, Expressions):
                yield from _values_in(list(closed_over(leaf, scope).values()))
                scope = scope.outside
        else:
            yield leaf


def arrays_in(tree: Any) -> list[Array]:
    return [value for value in _values_in(tree) if isinstance(value, Array)]


def refuse_writes_in_containers(builder: Builder, given: Any, written: Set[str]) -> None:
    """For a function that is to run again: an array in the heap could not be put back first."""
    if SHARED in written and any(hasattr(value, "slots") for value in _values_in(given)):
        builder.facts.want(Fixed.CONTAINERS)
        raise Refusal(
            "the function may write to an array in a container, and it must run more than once",
            "keep the arrays in a tuple, or use grad",
        )


def require_near(old: Leaf, new: Leaf) -> None:
    builder = old.builder
    error = number(builder, float(np.finfo(old.dtype).eps) ** 0.5)
    size = apply(builder, "add", apply(builder, "absolute", old), number(builder, 1))
    change = apply(builder, "absolute", apply(builder, "subtract", old, new))
    is_far = apply(builder, "greater", change, apply(builder, "multiply", size, error))
    message = "the function gave another result when it was run again, so it has state; use grad"
    require(~truth(builder, is_any(builder, is_far)), ValueError, message)
