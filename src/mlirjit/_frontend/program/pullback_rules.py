"""A function whose derivative is the user's vector-Jacobian product.

It is called on constants, and an `mlirjit.pullback` gives its result the rule for a derivative. The
rule is linear in the cotangent, so forward mode is a reverse sweep of the rule by that.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from mlirjit._frontend.ir.builder import Block, Builder
from mlirjit._frontend.ir.refusal import Refusal
from mlirjit._frontend.ir.scalars import Value
from mlirjit._frontend.ir.ssa import SSAValue, declared, names_of, types_of
from mlirjit._frontend.library.reductions import total
from mlirjit._frontend.ops.elementwise import (
    apply,
    as_array,
    as_operand,
    copy_of,
    snapshot,
    uniform,
)
from mlirjit._frontend.ops.iteration import truth
from mlirjit._frontend.program.custom_rules import call_on_constants, only_to_first_order
from mlirjit._frontend.program.pytrees import Tree
from mlirjit._frontend.program.sweeps import (
    Leaf,
    Mode,
    Sweep,
    as_seed,
    from_real_parts,
    is_inexact,
    named_like,
    real_parts,
)
from mlirjit._frontend.values.arrays import Array, Axes, GenericBody, View
from mlirjit._frontend.values.linalg import expression, require_equal
from mlirjit._frontend.values.model import describe
from mlirjit._frontend.values.numbers import Scalar, number, require

# A share of the terms' size. It leaves room for f32, and for a solver's tolerance.
_ROUNDING = 1e-3


def _zeros(like: View) -> Array:
    return uniform(like.builder.constant(0, like.dtype), like.shape, like.builder)


def _probe(like: View) -> Array:
    """A cotangent with no pattern, on which a rule that iterates takes its usual steps."""
    builder = like.builder

    def read(generic: GenericBody, at: Axes) -> Value:
        mixed = number(builder, 1.0)
        for axis, size in zip(at, like.shape, strict=True):
            mixed = apply(builder, "add", mixed, generic.position(axis, size))
            mixed = apply(builder, "multiply", mixed, mixed)
            mixed = apply(builder, "sin", mixed)
        return builder.cast(mixed.value, like.dtype)

    return expression(builder, like.dtype, like.shape, read)


def _require_linear(builder: Builder, *sides: Iterable[tuple[Any, Any]]) -> None:
    """For a linear rule, `probe . push(tangent)` and `pull(probe) . tangent` are equal."""
    gap = size = number(builder, 0.0)
    for sign, pairs in zip(("add", "subtract"), sides, strict=True):
        for pair in pairs:
            terms = apply(builder, "multiply", *pair)
            gap = apply(builder, sign, gap, total(builder, terms))
            size = apply(builder, "add", size, total(builder, apply(builder, "absolute", terms)))
    allowed = apply(builder, "multiply", size, number(builder, _ROUNDING))
    differs = truth(builder, apply(builder, "greater", apply(builder, "absolute", gap), allowed))
    message = "the vjp rule is not linear in its cotangent, so it has no forward mode"
    require(~differs, ValueError, message)


class _Side:
    """The arguments or the result, with a new array for each real part of each leaf."""

    def __init__(self, builder: Builder, tree: Tree, change: Callable[[Any], Any]) -> None:
        self.builder, self.tree = builder, tree
        self.places = [
            i for i, x in enumerate(tree.leaves) if is_inexact(x) and not tree.are_settings[i]
        ]
        self.leaves = [tree.leaves[i] for i in self.places]
        parts = (as_array(builder, x) for leaf in self.leaves for x in real_parts(change(leaf)))
        self.arrays = [copy_of(part).stored() for part in parts]
        # Its other arrays must last until the reverse sweep too.
        self.others = [snapshot(x) for x in tree.leaves]

    def value(self, arrays: Sequence[Leaf], is_conjugate: bool = False) -> Any:
        likes = [leaf for leaf in self.leaves for _ in range(1 + (leaf.dtype.kind == "c"))]
        parts = [
            as_operand(self.builder, x) if isinstance(like, Scalar) else x
            for x, like in zip(arrays, likes, strict=True)
        ]
        leaves = [
            like.renamed(x.value.name) if isinstance(like, Scalar) else x  # type: ignore[union-attr]
            for x, like in zip(
                from_real_parts(self.leaves, parts, is_conjugate), self.leaves, strict=True
            )
        ]
        given = dict(zip(self.places, leaves, strict=True))
        return self.tree.filled(given.get(*x) for x in enumerate(self.others))

    def parts_of(self, cotangents: Any) -> list[Array]:
        given = self.tree.spread(cotangents, lambda x: x is None)
        if given is None:
            raise Refusal(
                f"the rule's result must be nested as the arguments are, as {self.tree}",
                "return a cotangent for each argument, with None for any that has no effect",
            )
        parts: list[Any] = []
        for leaf, cotangent in zip(self.leaves, (given[i] for i in self.places), strict=True):
            if cotangent is None:
                parts += [None] * (1 + (leaf.dtype.kind == "c"))
            elif getattr(cotangent, "ndim", 0) != getattr(leaf, "ndim", 0):
                raise Refusal(f"the cotangent of {describe(leaf)} cannot be {describe(cotangent)}")
            else:
                parts += real_parts(as_array(self.builder, cotangent), leaf, is_conjugate=True)
        message = "the rule's cotangent has an axis of size {0}, where its argument has {1}"
        for part, like in zip(parts, self.arrays, strict=True):
            for size, wanted in zip(part.shape, like.shape, strict=True) if part else ():
                require_equal(size, wanted, ValueError, message)
        return [part or _zeros(like) for part, like in zip(parts, self.arrays, strict=True)]


def _region(
    builder: Builder,
    modes: str,
    takes: Sequence[View],
    gives: Sequence[View],
    compute: Callable[[Sequence[Leaf]], Sequence[Any]],
) -> tuple[str, Block]:
    """`modes` are those of the derivatives that may be taken of it."""
    arguments = [SSAValue(builder.fresh(), view.ssa.type) for view in takes]
    builder.note_write()
    with (
        builder.overriding(modes=modes, arenas=builder.arenas[: len(modes)]),
        builder.inside(builder.new_block()) as block,
    ):
        origins = builder.new_origins()
        found = compute([named_like(*x, origins) for x in zip(takes, arguments, strict=True)])
        ssa = [
            as_seed(x, like, like.ssa.type, "cotangent")
            for x, like in zip(found, gives, strict=True)
        ]
        builder.statement(f'"enzyme.yield"({names_of(ssa)}) : ({types_of(ssa)}) -> ()')
    builder.note_write()
    return f"^rule({declared(arguments)}):", block


def with_pullback(
    builder: Builder,
    function: Callable[[Any], Any],
    rule: Callable[[Any], Any],
    arguments: Sequence[Any],
) -> Any:
    tree = Tree(builder, tuple(arguments))
    inputs = _Side(builder, tree, lambda leaf: leaf)
    result = Tree(builder, call_on_constants(builder, function, tree))
    outputs = _Side(builder, result, lambda leaf: only_to_first_order(builder, leaf))

    def pull(cotangents: Sequence[Leaf]) -> list[Array]:
        # The rule gets copies, since it may run again.
        own, given = (side.value([copy_of(x) for x in side.arrays]) for side in (outputs, inputs))
        found = rule([outputs.value(cotangents, is_conjugate=True), own, *given])
        is_one = len(arguments) == 1 and tree.spread(found, lambda x: x is None) is None
        return inputs.parts_of((found,) if is_one else found)

    def push(tangents: Sequence[Leaf]) -> list[Any]:
        probes = list(map(_probe, outputs.arrays))
        sweep = Sweep(builder, Mode.REVERSE, lambda seeds: (pull(seeds), None), probes, [])
        pulled, _, pushed = sweep.backward(tangents)
        _require_linear(
            builder, zip(probes, pushed, strict=True), zip(pulled, tangents, strict=True)
        )
        return pushed

    if inputs.arrays and outputs.arrays:
        modes, regions = builder.modes, list[Any]()
        if Mode.REVERSE.value in modes:
            regions += _region(builder, modes[:-1], outputs.arrays, inputs.arrays, pull)
        regions.append("}, {")
        if (depth := modes.rfind(Mode.FORWARD.value)) >= 0:
            regions += _region(builder, modes[:depth], inputs.arrays, outputs.arrays, push)
        operands = [view.ssa for view in (*inputs.arrays, *outputs.arrays)]
        sizes = f"array<i32: {len(inputs.arrays)}, {len(outputs.arrays)}>"
        builder.regions(
            f'"mlirjit.pullback"({names_of(operands)}) <{{operandSegmentSizes = {sizes}}}> ({{',
            *regions,
            f"}}) : ({types_of(operands)}) -> ()",
        )
    builder.note_write()
    return outputs.value([copy_of(x) for x in outputs.arrays])
