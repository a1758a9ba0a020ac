"""One derivative of one call, as an op of Enzyme's with the call in its region."""

from __future__ import annotations

import enum
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from mlirjit._frontend.ir.builder import Builder
from mlirjit._frontend.ir.facts import SHARES_ARRAYS, Fixed
from mlirjit._frontend.ir.refusal import Refusal, Unreachable
from mlirjit._frontend.ir.ssa import SSAValue, declared, defining, names_of, types_of
from mlirjit._frontend.ops.elementwise import apply, as_array, converted, copy_of, mapped
from mlirjit._frontend.values import heap
from mlirjit._frontend.values.arenas import Arena
from mlirjit._frontend.values.arrays import Array, Memory, Shape, View, dense_strides
from mlirjit._frontend.values.coercions import as_scalar
from mlirjit._frontend.values.linalg import assign, require_equal
from mlirjit._frontend.values.merging import (
    flatten,
    holes_of,
    origins_of,
    pattern_of,
    unflatten,
    walk_arm,
)
from mlirjit._frontend.values.model import describe
from mlirjit._frontend.values.numbers import Scalar, from_value, number, require
from mlirjit._frontend.values.orders import are_disjoint
from mlirjit._frontend.values.parameters import view_of
from mlirjit._frontend.values.trees import leaves_of
from mlirjit._frontend.values.values import Missing

Leaf = Scalar | Array
# From the values that vary to the leaves of the result, and to whatever else the call gives.
Call = Callable[[Sequence[Leaf]], tuple[Sequence[Any], Any]]


class Mode(enum.Enum):
    FORWARD = "f"
    REVERSE = "r"


def is_inexact(value: object) -> bool:
    return isinstance(value, Scalar | Array) and value.dtype.kind in "fc"


def shape_of(leaf: Any) -> Shape:
    return leaf.shape if isinstance(leaf, Array) else ()


def real_parts(leaf: Any, like: Any = None, is_conjugate: bool = False) -> list[Any]:
    """The core differentiates real numbers, so a complex one goes as its two parts."""
    if (leaf if like is None else like).dtype.kind != "c" or not isinstance(leaf, Scalar | Array):
        return [leaf]
    real, imaginary = (apply(leaf.builder, part, leaf) for part in ("real", "imag"))
    parts = [real, apply(leaf.builder, "negative", imaginary) if is_conjugate else imaginary]
    return [as_array(leaf.builder, x) if isinstance(leaf, Array) else x for x in parts]


def from_real_parts(
    likes: Sequence[Leaf], parts: Sequence[Leaf], is_conjugate: bool = False
) -> list[Leaf]:
    remaining, leaves = iter(parts), list[Leaf]()
    for like in likes:
        builder, real = like.builder, next(remaining)
        if like.dtype.kind != "c":
            leaves.append(real)
            continue
        other: Any = next(remaining)
        other = apply(builder, "subtract", number(builder, 0), other) if is_conjugate else other
        if isinstance(real, Scalar):
            whole = from_value(builder, builder.complex(real.value, other.value))
            leaves.append(like.renamed(whole.value.name))  # type: ignore[union-attr]
        else:
            both = [real, as_array(builder, other)]
            leaves.append(mapped(builder, like.dtype, both, builder.complex, 1, "complex"))
    return leaves


def _dense(array: Array) -> View:
    view = array.stored()
    return view if view.has_identity_layout and not view.part else copy_of(view).stored()


def _ssa(leaf: Leaf) -> SSAValue:
    return leaf.ssa if isinstance(leaf, Scalar) else _dense(leaf).ssa


def named_like(like: Leaf, ssa: SSAValue, origins: frozenset[str]) -> Leaf:
    builder = like.builder
    if isinstance(like, Scalar):
        return like.renamed(ssa.name)
    return View(Memory(ssa, like.dtype, origins, like.shape), number(builder, 0), like.shape)


def as_seed(change: Any, like: Leaf, type_: str, what: str, may_share: bool = False) -> SSAValue:
    """A tangent or a cotangent, in memory of its own unless it `may_share`."""
    builder, rank = like.builder, 0 if isinstance(like, Scalar) else like.ndim
    if (
        not isinstance(change, Scalar | Array)
        or change.dtype.kind == "c"
        or getattr(change, "ndim", 0) != rank
    ):
        raise Refusal(f"the {what} of {describe(like)} cannot be {describe(change)}")
    if isinstance(like, Scalar):
        return as_scalar(change, what).converted(like.type).ssa
    array = as_array(builder, change)
    own = _dense(array if may_share and array.dtype == like.dtype else converted(array, like.dtype))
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


def _require_disjoint(a: View, b: View) -> None:
    require(
        are_disjoint(a, b) | a.size.equals(0) | b.size.equals(0),
        ValueError,
        "cannot differentiate a function that writes to arrays which overlap; pass a copy of one",
    )


class Outcome(NamedTuple):
    # The leaves of the result.
    result: Sequence[Any]
    extra: Any
    # For each value that varies; or, going forward, for each leaf of the result.
    derivatives: list[Any]


class Sweep:
    """One forward or reverse pass over a call. `beside` has the call's other arrays."""

    def __init__(
        self, builder: Builder, mode: Mode, call: Call, primals: Sequence[Leaf], beside: Any
    ) -> None:
        self.builder, self._call = builder, call
        self.primals = [p.stored() if isinstance(p, Array) else p for p in primals]
        parts = [part for primal in self.primals for part in real_parts(primal)]
        self._passed = [_dense(p) if isinstance(p, Array) else p for p in parts]
        self._operands = list(map(_ssa, self._passed))
        self._arguments = [SSAValue(builder.fresh(), ssa.type) for ssa in self._operands]
        self._beside = [x for x in leaves_of([beside, builder.globals]) if isinstance(x, Array)]
        loops = builder.facts.loops
        with builder.derivative_region(mode.value), builder.collecting_writes() as self.written:
            self._block, self._returned = walk_arm(builder, self._walk)
        if self._returned is Missing.NOTHING:
            # It is sure to raise. That may come from a rule, which only a derivative calls.
            with builder.derivative_region(mode.value):
                self._in_arena(primals)
            raise Unreachable
        # In a loop, small arrays are worth keeping in registers.
        if builder.loop_depth or builder.facts.loops != loops:
            builder.facts.want(Fixed.SIZES)
        # Its names mean nothing outside the region, but its types do.
        self.result = self._returned[0]

    def _in_arena(self, values: Sequence[Leaf]) -> tuple[Sequence[Any], Any]:
        self.builder.arenas.append(Arena(self.builder))
        try:
            return self._call(values)
        finally:
            self.builder.arenas.pop()

    def _walk(self) -> tuple[Sequence[Any], Any, Sequence[Any]]:
        """With the result come the complex arrays that the call has changed, or Nones."""
        owners = [primal for primal in self.primals for _ in range(1 + (primal.dtype.kind == "c"))]
        parts = [
            named_like(part, ssa, owner.memory.origins if isinstance(owner, View) else frozenset())
            for part, owner, ssa in zip(self._passed, owners, self._arguments, strict=True)
        ]
        given = from_real_parts(self.primals, parts)
        result, extra = self._in_arena(given)
        changed = [
            x
            if x.dtype.kind == "c" and isinstance(x, Array) and x.known_origins & self.written
            else None
            for x in given
        ]
        return tuple(result), extra, tuple(changed)

    def _copies(self, changed: Sequence[Any]) -> list[tuple[View, Array]]:
        """Each array that the call has written a copy of, with that copy."""
        passed, found = iter(self._passed), []
        for own, whole in zip(self.primals, changed, strict=True):
            copy, *others = (next(passed) for _ in range(1 + (own.dtype.kind == "c")))
            if not isinstance(own, View) or own is copy:
                continue
            if whole is not None if others else own.memory.origins & self.written:
                found.append((own, whole if others else copy))
        return found

    def _outputs(self, leaves: Sequence[Leaf]) -> tuple[list[Leaf], list[SSAValue]]:
        with self.builder.inside(self._block):
            parts = [part for leaf in leaves for part in real_parts(leaf)]
            return parts, list(map(_ssa, parts))

    def _emit(
        self,
        name: str,
        operands: list[SSAValue],
        outputs: list[SSAValue],
        gives: list[SSAValue],
        note: str,
    ) -> tuple[Any, Any]:
        builder, pattern = self.builder, pattern_of(self._returned)
        arrays = [p for p in self.primals if isinstance(p, View)]
        copied = [own for own, _ in self._copies(self._returned[2])]
        for own in (x for x in arrays if not any(x is passed for passed in self._passed)):
            for other in (x for x in (*arrays, *self._beside) if x is not own):
                shared = own.memory.origins & other.known_origins
                if shared & self.written or (shared and any(own is x for x in copied)):
                    _require_disjoint(own, other.stored())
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
        result, extra, changed = unflatten(builder, pattern, values)
        for own, copy in self._copies(changed):
            assign(own, copy)
        return result, extra

    def _new(self, likes: Sequence[Any], values: Sequence[SSAValue]) -> list[Leaf]:
        origins = self.builder.new_origins()
        return [named_like(like, ssa, origins) for like, ssa in zip(likes, values, strict=True)]

    def backward(
        self, cotangents: Sequence[Any], checkpoint: bool = False, skips_zeros: bool = False
    ) -> Outcome:
        """There is a cotangent, or None, for each leaf of the result.

        As in JAX, the cotangent of a complex number is the conjugate of that of its parts.
        """
        pairs = [
            (leaf, seed)
            for leaf, seed in zip(self.result, cotangents, strict=True)
            if seed is not None and is_inexact(leaf)
        ]
        likes, outputs = self._outputs([leaf for leaf, _ in pairs])
        parts = [part for leaf, seed in pairs for part in real_parts(seed, leaf, is_conjugate=True)]
        seeds = [
            as_seed(part, like, ssa.type, "cotangent", not origins_of(part) & self.written)
            for part, like, ssa in zip(parts, likes, outputs, strict=False)
        ]
        gradients = [SSAValue(self.builder.fresh(), ssa.type) for ssa in self._operands]
        note = ", checkpoint" * checkpoint + ", skips_zeros" * skips_zeros
        result, extra = self._emit("autodiff", self._operands + seeds, outputs, gradients, note)
        return Outcome(result, extra, self.gradients(self._new(self._passed, gradients)))

    def in_phases(self, cotangents: View, frame: View, is_first: Scalar) -> tuple[Outcome, View]:
        """Either the forward sweep, which gives the result and a frame, or else the reverse one.

        `cotangents` has the elements of every seed in turn. What the other phase gives is garbage.
        """
        builder = self.builder
        _, outputs = self._outputs(list(filter(is_inexact, self.result)))
        gives = [SSAValue(builder.fresh(), x.type) for x in (*self._operands, frame.ssa)]
        operands = [*self._operands, cotangents.ssa, frame.ssa, is_first.ssa]
        result, extra = self._emit("autodiff", operands, outputs, gives, ", phases")
        made = view_of(builder, gives.pop(), frame.dtype, [None], None, builder.new_origins())
        return Outcome(result, extra, self._new(self._passed, gives)), made

    def gradients(self, parts: Sequence[Leaf]) -> list[Leaf]:
        return from_real_parts(self.primals, parts, is_conjugate=True)

    def forward(self, tangents: Sequence[Any], are_own: bool = False) -> Outcome:
        """With `are_own`, it may change the tangents, or give them back as derivatives."""
        operands = []
        parts = [x for pair in zip(tangents, self.primals, strict=True) for x in real_parts(*pair)]
        for like, ssa, part in zip(self._passed, self._operands, parts, strict=False):
            operands += [ssa, as_seed(part, like, ssa.type, "tangent", are_own)]
        _, outputs = self._outputs(list(filter(is_inexact, self.result)))
        changes = [SSAValue(self.builder.fresh(), ssa.type) for ssa in outputs]
        result, extra = self._emit("fwddiff", operands, outputs, changes, "")
        leaves = list(filter(is_inexact, result))
        likes = [part for leaf in leaves for part in real_parts(leaf)]
        found = iter(from_real_parts(leaves, self._new(likes, changes)))
        return Outcome(result, extra, [next(found) if is_inexact(x) else None for x in result])
