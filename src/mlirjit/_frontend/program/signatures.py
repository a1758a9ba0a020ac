"""What an outlined function is compiled for, and how a call's values map to its parameters."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from typing import Any

from mlirjit._frontend.ir.builder import SHARED, Builder
from mlirjit._frontend.ir.ssa import SSAValue
from mlirjit._frontend.program.linked import MODULE_STATE
from mlirjit._frontend.values.arrays import Array
from mlirjit._frontend.values.merging import (
    components,
    flatten,
    holes_of,
    key_of,
    map_leaves,
    pattern_of,
    unflatten,
    widened,
)
from mlirjit._frontend.values.model import Handle, model_of
from mlirjit._frontend.values.numbers import Scalar
from mlirjit._frontend.values.read_only import is_mark


def _is_mark(origin: str) -> bool:
    return origin == MODULE_STATE or is_mark(origin)


def _unrestricted(value: Any) -> Any:
    """With no constants and no bounds, so that a recursion soon meets a signature again."""
    if isinstance(value, Array):
        layout, hole = value.pattern(), Scalar(value.builder, int)
        layout.offset, layout.shape = hole, (hole,) * value.ndim
        layout.strides = tuple(x if x.constant == 1 else hole for x in layout.strides)
        return layout
    if isinstance(value, Scalar):
        return map_leaves(value, Scalar.renamed)
    model = model_of(value)
    if (parts := model.parts()) is None:
        return pattern_of(value)
    return model.with_parts(list(map(_unrestricted, parts)))


def without_float_constants(pattern: Any) -> Any:
    def change(x: Scalar | Handle) -> Scalar | Handle:
        return x.renamed() if isinstance(x, Scalar) and x.dtype.kind in "fc" and not x.enum else x

    return map_leaves(pattern, change)


class Signature:
    """It keeps the constants, the signs of numbers, which arrays may overlap, and which values are
    the same, so that the body compiles as it would in place. That of a recursive call keeps none.
    """

    def __init__(
        self, builder: Builder, given: Any, is_recursive: bool, keeps_floats: bool
    ) -> None:
        pattern = _unrestricted(given) if is_recursive else widened(pattern_of(given))
        pattern = pattern if keeps_floats else without_float_constants(pattern)
        # The caller's origins, by their names in the callee.
        self._outside: dict[str, set[str]] = {SHARED: {SHARED}}
        inside: dict[str, str] = {}
        for handle in (x for x in components(pattern) if isinstance(x, Handle)):
            for origin in sorted(x for x in handle.origins if not _is_mark(x)):
                own = SHARED if is_recursive or origin == SHARED else f"parameter.{len(inside)}"
                self._outside.setdefault(inside.setdefault(origin, own), set()).add(origin)

        def rename(x: Scalar | Handle) -> Scalar | Handle:
            if isinstance(x, Scalar):
                return x
            return Handle(x.type, frozenset(inside.get(origin, origin) for origin in x.origins))

        self.pattern = map_leaves(pattern, rename)
        flat = flatten(builder, pattern, given)
        # For each hole, the first that has the same value. Only those become parameters.
        firsts: dict[SSAValue, int] = {}
        self._same = [i if is_recursive else firsts.setdefault(x, i) for i, x in enumerate(flat)]
        self.operands = [x for i, x in enumerate(flat) if self._same[i] == i]
        self.key: Hashable = (key_of(self.pattern), *self._same)

    @property
    def types(self) -> Hashable:
        """Unlike its key, these are the same in each walk of the program."""
        parts = components(self.pattern)
        return tuple(
            x.type_key if isinstance(x, Scalar) else isinstance(x, Handle) and x.type for x in parts
        )

    def parameters(self, builder: Builder) -> tuple[list[SSAValue], Any]:
        """The callee's parameters, and the values that they make."""
        holes = holes_of(builder, self.pattern)
        own = [x for i, x in enumerate(holes) if self._same[i] == i]
        return own, unflatten(builder, self.pattern, [holes[i] for i in self._same])

    def in_caller(self, origins: Iterable[str]) -> frozenset[str]:
        return frozenset().union(*(self._outside.get(origin, [origin]) for origin in origins))

    def result(self, builder: Builder, pattern: Any, results: Sequence[SSAValue]) -> Any:
        def rename(x: Scalar | Handle) -> Scalar | Handle:
            return Handle(x.type, self.in_caller(x.origins)) if isinstance(x, Handle) else x

        return unflatten(builder, map_leaves(pattern, rename), results)
