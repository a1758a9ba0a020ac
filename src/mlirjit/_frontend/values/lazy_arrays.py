"""Array expressions that are fused into their readers, and get memory only if they need it."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence

from mlirjit._frontend.ir.builder import SETTINGS, SHARED, Builder
from mlirjit._frontend.ir.scalars import BOOL, DType, Value
from mlirjit._frontend.values.arrays import Array, Axes, GenericBody, View
from mlirjit._frontend.values.numbers import Scalar

Reader = Callable[[GenericBody, Axes], Value]
# In simple operations an element. Below these, computing one again beats storing it.
_CHEAP_TO_BROADCAST, _CHEAP_TO_SHARE = 2, 6
# A mask's bytes take less reading than what it compares, so only one that reads nothing is cheaper.
_CHEAP_MASK = 2
_LONGEST_EXPRESSION, _DEEPEST_EXPRESSION = 600, 40
# The Builder's attributes that a lazy array is computed with, as they were where it was written.
_SETTINGS = ("location", "place_in_library", "loop_depth", *SETTINGS)


class LazyArray(Array):
    """Its place in the program is kept for the ops that would give it memory.

    Until something is written, an expression can use `reader` in place of that memory.
    """

    # Whether it will be used again, so that work on it would be repeated.
    is_shared = False
    is_fortran = False
    _is_read = False

    def __init__(
        self,
        builder: Builder,
        dtype: DType,
        shape: Sequence[Scalar],
        make: Callable[[], View],
        reader: Reader | None = None,
        operands: Sequence[Array] = (),
        cost: int = 0,
        key: Hashable = None,
    ) -> None:
        self.builder, self.dtype, self.shape = builder, dtype, tuple(shape)
        self.cost = cost + sum(a.cost if self._is_as_large(a) else 0 for a in operands)
        self.depth = 1 + max((operand.depth for operand in operands), default=0)
        self.may_fault = any(operand.may_fault for operand in operands)
        self._make, self._reader, self._operands = make, reader, operands
        self._key = (
            self if key is None else (key, dtype.str, *(operand.key for operand in operands))
        )
        self._view: View | None = None
        self._place, self._version = builder.reserve(), builder.memory_version
        self._settings = {name: getattr(builder, name) for name in _SETTINGS}

    def _is_as_large(self, operand: Array) -> bool:
        return sum(s.high > 1 for s in operand.shape) >= sum(s.high > 1 for s in self.shape)

    @property
    def key(self) -> Hashable:
        return self._key if self._version == self.builder.memory_version else self.stored().key

    @property
    def order(self) -> str:
        has_two = sum(size.constant != 1 for size in self.shape) > 1
        return "" if not has_two else "F" if self.is_fortran else "C"

    @property
    def is_current(self) -> bool:
        """Whether its operands are as they were. In a loop, a later line may change them."""
        return (
            self._view is None
            and self._version == self.builder.memory_version
            and self._place.parent is self.builder.block
        )

    @property
    def known_origins(self) -> frozenset[str]:
        return self._view.memory.origins if self._view else frozenset()

    def stored(self) -> View:
        if self._view is None:
            with self.builder.inside(self._place), self.builder.overriding(**self._settings):
                self._view = self._make()
        return self._view

    def is_temporary(self) -> bool:
        """Whether nothing else will refer to its memory. To find out, it is given that memory."""
        if self.is_shared or not self.is_current:
            return False
        own = self.stored().memory.origins - {SHARED}
        return bool(own) and all(own.isdisjoint(x.known_origins) for x in self._operands)

    def keep_faults(self) -> None:
        """If nothing turns out to read its elements, as under `len`, it is still computed."""
        if self.may_fault:
            self.builder.last_steps.append(lambda: self._is_read or self.stored())

    def operand(self, is_broadcast: bool = False) -> Array:
        most = (
            _CHEAP_TO_BROADCAST
            if is_broadcast
            else (_CHEAP_MASK if self.dtype == BOOL else _CHEAP_TO_SHARE)
            if self.is_shared
            else _LONGEST_EXPRESSION
        )
        is_fit = (
            self._reader
            and self.is_current
            and self.cost <= most
            and self.depth < _DEEPEST_EXPRESSION
        )
        # A fault must come even if there is nothing to broadcast to.
        return self if is_fit and not (is_broadcast and self.may_fault) else self.stored()

    def read(self, generic: GenericBody, at: Axes) -> Value:
        if self._view is not None:
            return self._view.read(generic, at)
        if (self, at) not in generic.computed:
            assert self._reader
            self._is_read = True
            with self.builder.overriding(**self._settings):
                generic.computed[self, at] = self._reader(generic, at)
        return generic.computed[self, at]
