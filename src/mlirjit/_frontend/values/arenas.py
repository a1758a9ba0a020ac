"""Where containers keep their floats under a derivative.

A word of the heap has no slope. So each float, and each array of them, is appended to a memref that
the derivative follows, and the word says where. Nothing there is ever overwritten.
"""

from __future__ import annotations

from mlirjit._frontend.ir.builder import SAFE, Block, Builder
from mlirjit._frontend.ir.scalars import Value
from mlirjit._frontend.values.control import Scalars, repeat, when
from mlirjit._frontend.values.model import Handle
from mlirjit._frontend.values.numbers import FLOAT64, LONGEST, Scalar

_FIRST_CAPACITY = 16
_KEEPS = "{mlirjit.safe, mlirjit.keeps}"


class _Vector:
    """It grows by doubling."""

    def __init__(self, builder: Builder, element: str) -> None:
        self.builder, self.type = builder, f"memref<?x{element}>"
        self.holder = builder.once(f"memref.alloc() {SAFE} : memref<{self.type}>")
        self.count = builder.once(f"memref.alloc() {SAFE} : memref<i64>")
        self._replace(self._allocate(Scalar(builder, int, constant=_FIRST_CAPACITY)))
        self._set_count(Scalar(builder, int, constant=0))

    def _allocate(self, capacity: Scalar) -> str:
        return self.builder.once(f"memref.alloc({capacity.index}) {SAFE} : {self.type}")

    def _replace(self, items: str) -> None:
        self.builder.statement(
            f"memref.store {items}, {self.holder}[] {_KEEPS} : memref<{self.type}>"
        )

    def _set_count(self, count: Scalar) -> None:
        self.builder.statement(f"memref.store {count.value.name}, {self.count}[] : memref<i64>")

    def _items(self) -> str:
        return self.builder.once(f"memref.load {self.holder}[] : memref<{self.type}>")

    def _store(self, item: str, items: str, place: Scalar) -> None:
        note = _KEEPS if self.type.count("memref") > 1 else SAFE
        self.builder.statement(f"memref.store {item}, {items}[{place.index}] {note} : {self.type}")

    def at(self, place: Scalar, items: str = "") -> str:
        text = f"memref.load {items or self._items()}[{place.index}] {SAFE} : {self.type}"
        return self.builder.once(text)

    def append(self, item: str) -> Scalar:
        builder = self.builder
        count = Scalar(builder, int, builder.once(f"memref.load {self.count}[] : memref<i64>"))
        count = count.within(0, LONGEST)

        def grow() -> None:
            old, new = self._items(), self._allocate(count * 2)

            def move(i: Scalar, carried: Scalars) -> Scalars:
                self._store(self.at(i, old), new, i)
                return ()

            repeat(count, (), move)
            self._replace(new)

        lower = Scalar(builder, int, builder.op("arith.andi", count.value, (count - 1).value).name)
        when(lower.equals(0) & (count >= _FIRST_CAPACITY), grow)
        self._store(item, self._items(), count)
        self._set_count(count + 1)
        return count


class Arena:
    def __init__(self, builder: Builder) -> None:
        """It is made at the start of the derivative's region."""
        self._builder, self._vectors = builder, dict[str, _Vector]()
        self._place: Block = builder.reserve()

    def _vector(self, element: str) -> _Vector:
        if element not in self._vectors:
            with self._builder.inside(self._place):
                self._vectors[element] = _Vector(self._builder, element)
        return self._vectors[element]

    def put(self, x: Value) -> list[Scalar]:
        builder = self._builder
        if x.dtype.kind == "c":
            return [word for part in builder.complex_parts(x) for word in self.put(part)]
        return [self._vector("f64").append(builder.cast(x, FLOAT64).name)]

    def get(self, word: Scalar) -> Value:
        return Value(self._vector("f64").at(word), FLOAT64)

    def keep(self, memory: Handle) -> Scalar:
        return self._vector(memory.type).append(memory.name)

    def kept(self, word: Scalar, like: Handle) -> str:
        return self._vector(like.type).at(word)
