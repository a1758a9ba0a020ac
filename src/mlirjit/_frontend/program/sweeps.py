"""One derivative of one call, as an op of Enzyme's with the call in its region."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from mlirjit._frontend.ir.builder import SAFE, Builder
from mlirjit._frontend.ir.facts import SHARES_ARRAYS
from mlirjit._frontend.ir.refusal import Refusal, Unreachable
from mlirjit._frontend.ir.ssa import SSAValue, declared, defining, names_of, types_of
from mlirjit._frontend.ops.elementwise import as_array, converted
from mlirjit._frontend.values import heap
from mlirjit._frontend.values.arenas import Arena
from mlirjit._frontend.values.arrays import Array, Memory, View, dense_strides
from mlirjit._frontend.values.linalg import assign, require_equal
from mlirjit._frontend.values.merging import flatten, holes_of, opened, unflatten, walk_arm
from mlirjit._frontend.values.model import describe
from mlirjit._frontend.values.numbers import (
    HIGHEST,
    LOWEST,
    Scalar,
    from_index,
    number,
    require,
)
from mlirjit._frontend.values.trees import leaves_of
from mlirjit._frontend.values.values import Missing, as_scalar

Leaf = Scalar | Array
# From the values that vary to the result, and to whatever else the call gives.
Call = Callable[[Sequence[Leaf]], tuple[Any, Any]]


def is_float(value: object) -> bool:
    return isinstance(value, Scalar | Array) and value.dtype.kind == "f"


def _dense(array: Array) -> View:
    view = array.stored()
    is_whole = view.is_dense and view.offset.constant == 0 and not view.part
    return view if is_whole else converted(view, view.dtype).stored()


def _ssa(leaf: Leaf) -> SSAValue:
    return leaf.ssa if isinstance(leaf, Scalar) else _dense(leaf).ssa


def _named(like: Leaf, ssa: SSAValue, origins: frozenset[str]) -> Leaf:
    builder = like.builder
    if isinstance(like, Scalar):
        return like.renamed(ssa.name)
    return View(Memory(ssa, like.dtype, origins, like.shape), number(builder, 0), like.shape)


def _fitted(change: Any, like: Leaf, type_: str, what: str) -> SSAValue:
    """A tangent or a cotangent, in memory of its own."""
    builder, rank = like.builder, 0 if isinstance(like, Scalar) else like.ndim
    if (
        not isinstance(change, Scalar | Array)
        or change.dtype.kind == "c"
        or getattr(change, "ndim", 0) != rank
    ):
        raise Refusal(f"the {what} of {describe(like)} cannot be {describe(change)}")
    if isinstance(like, Scalar):
        return as_scalar(change, what).converted(like.type).ssa
    own = converted(as_array(builder, change), like.dtype).stored()
    for size, wanted in zip(own.shape, like.shape, strict=True):
        # The sizes of a result are not known until the call has run, which then checks them.
        if what == "tangent" or wanted.constant is not None:
            message = f"a {what} has an axis of size {{0}}, where its value has {{1}}"
            require_equal(size, wanted, ValueError, message)
    shape = tuple(
        size if wanted.constant is None else wanted
        for size, wanted in zip(own.shape, like.shape, strict=True)
    )
    fixed = [wanted.constant for wanted in dense_strides(builder, like.shape)]
    return builder.reinterpret(
        own.memory.ssa,
        0,
        [wanted.constant or size.index for size, wanted in zip(shape, like.shape, strict=True)],
        [
            step or stride.index
            for step, stride in zip(fixed, dense_strides(builder, shape), strict=True)
        ],
        type_,
    )


def _extent(view: View) -> tuple[Scalar, Scalar]:
    builder, (name, type_) = view.builder, view.memory.ssa
    text = f"memref.extract_aligned_pointer_as_index {name} : {type_} -> index {SAFE}"
    start = from_index(builder, builder.pure(text), LOWEST, HIGHEST)
    low = high = view.offset
    for size, stride in zip(view.shape, view.strides, strict=True):
        reach = (size - 1) * stride
        low, high = low + reach.min(0), high + reach.max(0)
    itemsize = view.memory.dtype.itemsize
    return start + low * itemsize, start + (high + 1) * itemsize


def _require_apart(a: View, b: View) -> None:
    (a_start, a_end), (b_start, b_end) = _extent(a), _extent(b)
    require(
        (a_end <= b_start) | (b_end <= a_start) | a.size.equals(0) | b.size.equals(0),
        ValueError,
        "cannot differentiate a function that writes to arrays which overlap; pass a copy of one",
    )


class Outcome(NamedTuple):
    result: Any
    extra: Any
    # For each value that varies; or, going forward, for each leaf of the result.
    derivatives: list[Any]


class Sweep:
    """`beside` has the other values that the call is given."""

    def __init__(self, builder: Builder, call: Call, primals: Sequence[Leaf], beside: Any) -> None:
        self.builder, self.primals = (
            builder,
            [p.stored() if isinstance(p, Array) else p for p in primals],
        )
        self._passed = [_dense(p) if isinstance(p, Array) else p for p in self.primals]
        self._operands = list(map(_ssa, self._passed))
        self._arguments = [SSAValue(builder.fresh(), ssa.type) for ssa in self._operands]
        self._beside = [x for x in leaves_of([beside, builder.globals]) if isinstance(x, Array)]

        def in_arena(values: Sequence[Leaf]) -> tuple[Any, Any]:
            builder.arenas.append(Arena(builder))
            try:
                return call(values)
            finally:
                builder.arenas.pop()

        def walk() -> tuple[Any, Any]:
            return in_arena(
                [
                    _named(p, ssa, p.memory.origins if isinstance(p, View) else frozenset())
                    for p, ssa in zip(self.primals, self._arguments, strict=True)
                ]
            )

        with builder.derivative_region(), builder.collecting_writes() as self._written:
            self._block, self._returned = walk_arm(builder, walk)
        if self._returned is Missing.NOTHING:
            # It is sure to raise. That may come from a rule, which only a derivative calls.
            with builder.derivative_region():
                in_arena(primals)
            raise Unreachable
        # Its names mean nothing outside the region, but its types do.
        self.result = self._returned[0]

    def _copies(self) -> list[tuple[View, View]]:
        return [
            (own, copy)
            for own, copy in zip(self.primals, self._passed, strict=True)
            if isinstance(own, View) and isinstance(copy, View) and own is not copy
        ]

    def _outputs(self, leaves: Sequence[Leaf]) -> list[SSAValue]:
        with self.builder.inside(self._block):
            return list(map(_ssa, leaves))

    def _emit(
        self,
        name: str,
        operands: list[SSAValue],
        outputs: list[SSAValue],
        gives: list[SSAValue],
        note: str,
    ) -> tuple[Any, Any]:
        builder, pattern = self.builder, opened(self._returned)
        arrays = [p for p in self.primals if isinstance(p, View)]
        for own, _ in self._copies():
            for other in (x for x in (*arrays, *self._beside) if x is not own):
                if own.memory.origins & other.known_origins & self._written:
                    _require_apart(own, other.stored())
        with builder.inside(self._block):
            yielded = [*flatten(builder, pattern, self._returned), *outputs]
            builder.statement(f'"enzyme.yield"({names_of(yielded)}) : ({types_of(yielded)}) -> ()')
        values = holes_of(builder, pattern)
        role = "active" if name == "autodiff" else "dup"
        activities = (
            ", ".join(f'"enzyme_{activity}"' for activity in some)
            for some in (
                [role] * len(self._arguments),
                ["const"] * len(values) + [f"{role}noneed"] * len(outputs),
            )
        )
        results = [*values, *gives]
        # The collector does not look through tapes.
        pauses = builder.facts.knows(SHARES_ARRAYS)
        if pauses:
            heap.runtime(builder, "mlirjit_pause", 1)
        builder.regions(
            f'{defining(results)}"enzyme.{name}"({names_of(operands)}) ({{\n'
            f"^primal({declared(self._arguments)}):",
            self._block,
            "}}) {{activity = [{}], ret_activity = [{}]{}}}".format(*activities, note)
            + f" : ({types_of(operands)}) -> ({types_of(results)})",
        )
        if pauses:
            heap.runtime(builder, "mlirjit_pause", -1)
        for own, copy in self._copies():
            if own.memory.origins & self._written:
                assign(own, copy)
        return unflatten(builder, pattern, values)  # type: ignore[no-any-return]

    def _new(self, likes: Sequence[Any], values: Sequence[SSAValue]) -> list[Leaf]:
        origins = self.builder.new_origins()
        return [_named(like, ssa, origins) for like, ssa in zip(likes, values, strict=True)]

    def backward(self, cotangents: Sequence[Any], checkpoint: bool) -> Outcome:
        """There is a cotangent, or None, for each leaf of the result."""
        pairs = [
            (leaf, seed)
            for leaf, seed in zip(leaves_of(self.result), cotangents, strict=True)
            if seed is not None and is_float(leaf)
        ]
        outputs = self._outputs([leaf for leaf, _ in pairs])
        seeds = [
            _fitted(seed, leaf, ssa.type, "cotangent")
            for (leaf, seed), ssa in zip(pairs, outputs, strict=True)
        ]
        gradients = [SSAValue(self.builder.fresh(), ssa.type) for ssa in self._operands]
        note = ", checkpoint" * checkpoint
        result, extra = self._emit("autodiff", self._operands + seeds, outputs, gradients, note)
        return Outcome(result, extra, self._new(self.primals, gradients))

    def forward(self, tangents: Sequence[Any]) -> Outcome:
        operands = []
        for primal, ssa, tangent in zip(self.primals, self._operands, tangents, strict=True):
            operands += [ssa, _fitted(tangent, primal, ssa.type, "tangent")]
        outputs = self._outputs(list(filter(is_float, leaves_of(self.result))))
        changes = [SSAValue(self.builder.fresh(), ssa.type) for ssa in outputs]
        result, extra = self._emit("fwddiff", operands, outputs, changes, "")
        leaves = leaves_of(result)
        found = iter(self._new(list(filter(is_float, leaves)), changes))
        return Outcome(result, extra, [next(found) if is_float(x) else None for x in leaves])
