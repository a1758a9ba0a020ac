"""A generator of random numbers, as a value. native/random/streams.h has its memory.

One that Python made is borrowed for the call, and drawn from in place. One that the program makes
lies in an array of its own, so the iterations of a `prange` can each have theirs.
"""

from __future__ import annotations

import importlib
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mlirjit._frontend.ir.builder import STREAM_STATE, Builder, routine_text
from mlirjit._frontend.ir.refusal import Refusal
from mlirjit._frontend.ir.scalars import DType, Value
from mlirjit._frontend.ir.ssa import SSAValue
from mlirjit._frontend.ops.registry import Implementation
from mlirjit._frontend.values.arrays import Array, View, allocate
from mlirjit._frontend.values.model import Dynamic
from mlirjit._frontend.values.numbers import FLOAT64, INT64, Scalar, number
from mlirjit._frontend.values.orders import memory_as
from mlirjit._frontend.values.values import Method
from mlirjit._values.generators import GENERATOR, PYTHON, RANDOM_STATE

# By the kind of generator. library/random fills them in.
STREAM_METHODS: dict[int, dict[str, Implementation]] = {GENERATOR: {}, RANDOM_STATE: {}, PYTHON: {}}

_CLASSES = {
    GENERATOR: ("numpy.random", "Generator"),
    RANDOM_STATE: ("numpy.random", "RandomState"),
    PYTHON: ("random", "Random"),
}
# In words of eight bytes: the size of a stream, and the places of some of its fields.
_SIZES = {"pcg": 38, "twister": 345}
_STATE, _NEXT_UINT32, _NEXT_DOUBLE, _BINOMIAL = 0, 2, 3, 8
_UINT32 = np.dtype(np.uint32)


def has_method(kind: int, name: str) -> bool:
    # Only a program that draws pays for importing them.
    importlib.import_module("mlirjit._frontend.library.random")
    return name in STREAM_METHODS[kind]


@dataclass(eq=False)
class Stream(Dynamic):
    kind: int
    # The algorithm of the program's own, and empty for a borrowed one.
    algorithm: str
    # Its array; or else the address of the Python object, which is zero for a module's own.
    source: Any

    def describe(self) -> str:
        return f"a {_CLASSES[self.kind][1]} from {'inside' if self.algorithm else 'outside'}"

    def python_type(self) -> type:
        module, name = _CLASSES[self.kind]
        return getattr(importlib.import_module(module), name)  # type: ignore[no-any-return]

    def parts(self) -> Sequence[Any]:
        return [self.source]

    def with_parts(self, parts: Sequence[Any]) -> Stream:
        return Stream(self.kind, self.algorithm, parts[0])

    def form(self) -> Hashable:
        return self.kind, self.algorithm

    def truth(self, builder: Builder) -> Scalar:
        return number(builder, True)

    def get_attribute(self, builder: Builder, name: str) -> Any:
        if not has_method(self.kind, name):
            raise Refusal(
                f"{_CLASSES[self.kind][1]}.{name} cannot be compiled",
                "draw those numbers outside, and pass them in as an array",
            )
        return Method(STREAM_METHODS[self.kind][name], self)

    def _borrowed_word(self, builder: Builder, word: int | None) -> SSAValue:
        """The stream's address, or one of its words. It is looked up before any loop."""
        if builder.is_kernel:
            raise Refusal(
                "a kernel's threads cannot share a generator of random numbers",
                "make one in each thread, as with np.random.default_rng((seed, thread))",
            )
        is_fixed = self.source.constant is not None or self.source.name in builder.parameters
        with builder.at_entry() if is_fixed else builder.inside(builder.block):
            given = Scalar(builder, int, self.source.name, self.source.constant)
            found = builder.pure(
                routine_text("random.borrow", [given.ssa, number(builder, self.kind).ssa], INT64)
            )
            if word is not None:
                operands = [SSAValue(found, "i64"), number(builder, word).ssa]
                found = builder.pure(routine_text("random.word", operands, INT64))
        return SSAValue(found, "i64")

    def binomial_cache(self, builder: Builder) -> Scalar | View:
        if self.algorithm:
            return self.source.seen_as([number(builder, 1)], None, _BINOMIAL)  # type: ignore[no-any-return]
        return Scalar(builder, int, self._borrowed_word(builder, None).name) + 8 * _BINOMIAL

    def draw(
        self,
        builder: Builder,
        callee: str,
        arguments: Sequence[Scalar | Array],
        gives: DType | None,
    ) -> Value:
        """Calls a routine that takes the stream and then these, and may write to any array."""
        own = self.source.ssa if self.algorithm else self._borrowed_word(builder, None)
        operands = [own, *(x.stored().ssa if isinstance(x, Array) else x.ssa for x in arguments)]
        for array in (x for x in arguments if isinstance(x, Array)):
            builder.note_write(array.stored().memory.origins)
        return self._call(builder, callee, operands, gives)

    def uniform(self, builder: Builder) -> Value:
        if self.algorithm:
            callee = (
                "random.pcg_double" if self.algorithm == "pcg" else "numpy.random_standard_uniform"
            )
            return self.draw(builder, callee, [], FLOAT64)
        operands = [self._borrowed_word(builder, word) for word in (_NEXT_DOUBLE, _STATE)]
        return self._call(builder, None, operands, FLOAT64)

    def word(self, builder: Builder) -> Value:
        """32 random bits."""
        if self.algorithm:
            return self.draw(builder, "random.next_uint32", [], _UINT32)
        operands = [self._borrowed_word(builder, word) for word in (_NEXT_UINT32, _STATE)]
        return self._call(builder, None, operands, _UINT32)

    def _call(
        self, builder: Builder, callee: str | None, operands: list[SSAValue], gives: DType | None
    ) -> Value:
        written = [i for i, x in enumerate(operands) if x.type.startswith("memref")]
        builder.note_state(self.source.memory.origins if self.algorithm else [STREAM_STATE])
        builder.calls_outside |= not self.algorithm
        name = builder.routine(callee, operands, gives, written, is_stateful=not self.algorithm)
        return Value(name, INT64 if gives is None else gives)


def borrowed(kind: int, address: Scalar) -> Stream:
    return Stream(kind, "", address)


def new_stream(builder: Builder, kind: int, algorithm: str) -> Stream:
    """It still needs its seed."""
    words = allocate(builder, np.dtype(np.uint64), [number(builder, _SIZES[algorithm])])
    # A stream points into itself, and the memory planner never moves a buffer that is seen so.
    return Stream(kind, algorithm, View(memory_as(words, words.dtype), words.offset, words.shape))
