"""The patterns of the containers and objects that Python passes in, by `_native/kinds.pyx`."""

from __future__ import annotations

from collections import deque
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from mlirjit._frontend.ir.builder import SHARED, Builder
from mlirjit._frontend.ir.refusal import Refusal
from mlirjit._frontend.library import records
from mlirjit._frontend.library.containers.dicts import Dict
from mlirjit._frontend.library.containers.fields import FixedDict, Opaque
from mlirjit._frontend.library.containers.lists import List
from mlirjit._frontend.library.containers.objects import Instance
from mlirjit._frontend.library.containers.sets import Set
from mlirjit._frontend.ops.boxing import received
from mlirjit._frontend.ops.iteration import Range
from mlirjit._frontend.ops.strings import any_str
from mlirjit._frontend.values.arrays import ArrayPattern, memref_type
from mlirjit._frontend.values.enums import as_member
from mlirjit._frontend.values.heap import Cell
from mlirjit._frontend.values.model import Handle, Static
from mlirjit._frontend.values.numbers import Scalar, is_supported, number
from mlirjit._frontend.values.read_only import READ_ONLY
from mlirjit._frontend.values.slots import Slot, slot_at
from mlirjit._frontend.values.values import FixedList
from mlirjit._values.categories import category_of


class _Unpassable(Opaque):
    """Other values of its class can be passed, so it says what sets it apart."""

    def describe(self) -> str:
        if self.kind is deque:
            return "a deque with a maxlen"
        return f"an object inside another of its own class, {self.kind.__name__}"


class _Patterns:
    def __init__(self, builder: Builder, may_overlap: bool) -> None:
        self.builder, self.may_overlap = builder, may_overlap

    def of(self, kind: Any, path: Hashable) -> Any:
        if isinstance(kind, tuple):
            return getattr(self, f"_{kind[0].replace(' ', '_')}")(path, *kind[1:])
        if kind is type(None):
            return None
        return any_str(self.builder) if kind is str else Scalar(self.builder, kind)

    def _word(self) -> Scalar:
        return Scalar(self.builder, int)

    def _slot(self, path: Hashable, kinds: Iterable[Any], keeps_ints: bool = False) -> Slot:
        """If one container may come by two paths, all that are alike have one slot."""
        path = (frozenset(kinds), keeps_ints) if self.may_overlap else path
        slot = slot_at(self.builder, ("argument", path))
        if keeps_ints and not self.builder.numba:
            slot.root.keeps_ints |= int in classes_in(frozenset(kinds))
        for kind in sorted(kinds, key=repr):
            slot.hold(self.builder, self.of(kind, (path, "item")))
        return slot

    def _scalar(self, path: Hashable, dtype: Any) -> Any:
        if is_supported(dtype):
            return Scalar(self.builder, dtype)
        if dtype.kind in "mM":
            return records.Times(dtype, Scalar(self.builder, np.dtype(np.int64)))
        return self._array(path, dtype, 0, False, True)

    def _array(
        self, path: Hashable, dtype: Any, rank: int, is_dense: bool, is_writable: bool
    ) -> Any:
        if dtype.kind in "mM":
            return records.Times(
                dtype, self._array(path, np.dtype(np.int64), rank, is_dense, is_writable)
            )
        if dtype.names:
            own = ((dtype[name].base, rank + dtype[name].ndim) for name in dtype.names)
            return records.Records(dtype, [self._array(path, *x, False, is_writable) for x in own])
        if not is_supported(dtype):
            return Opaque(np.ndarray)
        origins = frozenset([SHARED]) | (frozenset() if is_writable else READ_ONLY)
        shape, strides = (tuple(self._word() for _ in range(rank)) for _ in range(2))
        memory, is_dense = Handle(memref_type([None], dtype), origins), is_dense or not rank
        return ArrayPattern(memory, dtype, "", number(self.builder, 0), shape, strides, is_dense)

    def _static(self, path: Hashable, value: Any) -> Any:
        return value

    def _opaque(self, path: Hashable, kind: type) -> Opaque:
        return (_Unpassable if kind is deque or category_of(kind) == "object" else Opaque)(kind)

    def _range(self, path: Hashable, kind: type) -> Range:
        return Range((self._word(), self._word(), self._word()), self._word())

    def _member(self, path: Hashable, kind: Any) -> Any:
        if issubclass(kind, int | float):
            return as_member(Scalar(self.builder, int if issubclass(kind, int) else float), kind)
        return Static(next(iter(kind))).varying(self.builder) or Opaque(kind)

    def _tuple(self, path: Hashable, kind: Any, kinds: Any) -> Any:
        return getattr(kind, "_make", tuple)(self.of(x, (path, i)) for i, x in enumerate(kinds))

    def _fixed_list(self, path: Hashable, kinds: Any) -> Any:
        if self.builder.facts.knows(fact := ("list", path)):
            return self._list(path, list, frozenset(kinds))
        return FixedList(self._tuple(path, tuple, kinds), [fact])

    def _list(self, path: Hashable, kind: Any, kinds: Any) -> List:
        return List(self._word(), (self._slot(path, kinds, keeps_ints=True),), kind)

    def _set(self, path: Hashable, kind: Any, kinds: Any) -> Set:
        return Set(self._word(), (self._slot(path, kinds),), kind)

    def _dict(self, path: Hashable, kind: Any, keys: Any, values: Any, factory: Any = None) -> Dict:
        slots = self._slot((path, "key"), keys), self._slot(path, values, keeps_ints=True)
        return Dict(self._word(), slots, kind, factory)

    def _typed(self, path: Hashable, dtypes: Any, kind: Any) -> Any:
        held = [
            frozenset([("scalar", x)]) if x is not None else own
            for x, own in zip(dtypes, kind[2:], strict=False)
        ]
        container = self.of((*kind[:2], *held), (path, dtypes))
        for slot, dtype in zip(container.slots, dtypes, strict=True):
            slot.root.dtype = dtype
        return container

    def _fields(self, path: Hashable, pairs: Any) -> Any:
        if self.builder.facts.knows(("grows", family := tuple(dict(pairs)))):
            return self._dict(path, dict, frozenset([str]), frozenset(dict(pairs).values()))
        return FixedDict(dict, *self._members(path, family, dict(pairs)))

    def _object(self, path: Hashable, kind: type, pairs: Any) -> Instance:
        fields, serial = self._members(path, kind, dict(pairs))
        return Instance(kind, dict(sorted(fields.items())), serial)

    def _members(self, path: Hashable, family: Hashable, kinds: Any) -> tuple[Any, Any]:
        facts = self.builder.facts
        assigned = sorted(facts.details("assigns", family))
        fields = {x: None if x in assigned else self.of(kinds[x], (path, x)) for x in kinds}
        for name in assigned:
            slot = self._slot((path, name), [kinds[name]] if name in kinds else [])
            fields[name] = Cell(self._word(), (slot,))
        return fields, self._word() if facts.knows(("has identity", family)) else None


def classes_in(kind: Any) -> set[type]:
    """Those of all that it may hold."""
    if isinstance(kind, tuple | frozenset):
        fixed = (
            {list, dict}
            if any(x in ("fields", "fixed list") for x in kind if isinstance(x, str))
            else set()
        )
        return fixed.union(*map(classes_in, kind))
    return {kind} if isinstance(kind, type) else set()


def unboxed(builder: Builder, kind: Any, given: Scalar, label: str, may_overlap: bool) -> Any:
    """The value of an object whose address is given."""
    builder.host.captures.passed_classes |= classes_in(kind)
    pattern = _Patterns(builder, may_overlap).of(kind, label)
    if isinstance(pattern, Opaque):
        raise Refusal(f"{label} is {pattern.describe()}, which cannot be compiled")
    return received(builder, "objects.unbox", pattern, given, label=label)
