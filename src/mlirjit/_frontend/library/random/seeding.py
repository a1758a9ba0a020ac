"""Making generators inside a program, and seeding them."""

from __future__ import annotations

import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.random

from mlirjit._frontend.ir.builder import Builder
from mlirjit._frontend.ir.refusal import Refusal
from mlirjit._frontend.library.prelude import flat, integer, is_sequence, refuse
from mlirjit._frontend.library.random.drawing import draw, method
from mlirjit._frontend.ops.registry import implements, intrinsic, overload
from mlirjit._frontend.ops.streams import Stream, borrowed, new_stream
from mlirjit._frontend.values.model import Dynamic
from mlirjit._frontend.values.numbers import Scalar, number
from mlirjit._frontend.values.trees import leaves_of
from mlirjit._values.generators import GENERATOR, PYTHON, RANDOM_STATE

# The words of a SeedSequence's pool.
_POOL = 4


@dataclass(eq=False)
class Source(Dynamic):
    """A SeedSequence with its numbers, or a bit generator with its stream."""

    kind: type
    content: Any

    def describe(self) -> str:
        return f"a {self.kind.__name__}"

    def python_type(self) -> type:
        return self.kind

    def parts(self) -> Sequence[Any]:
        return [self.content]

    def with_parts(self, parts: Sequence[Any]) -> Source:
        return Source(self.kind, parts[0])

    def form(self) -> type:
        return self.kind


_source = intrinsic(lambda builder, kind, content: Source(kind, content))
_content_of = intrinsic(lambda builder, source: source.content)
_new = intrinsic(lambda builder, kind, algorithm: new_stream(builder, kind.constant, algorithm))
_is_borrowed = intrinsic(lambda builder, stream: number(builder, not stream.algorithm))
_modules_own = intrinsic(lambda builder: borrowed(RANDOM_STATE, number(builder, 0)))
_as_kind = intrinsic(
    lambda builder, stream, kind: Stream(kind.constant, stream.algorithm, stream.source)
)


@intrinsic
def _split(builder: Builder, seed: Any) -> Any:
    """The items of a seed, with each constant that is too long for an int cut into words."""
    items: list[Any] = []
    for item in leaves_of(seed):
        if isinstance(item, Scalar) and item.type is int and (item.constant or 0) >= 2**63:
            shifts = range(0, item.constant.bit_length(), 32)
            items += [number(builder, item.constant >> shift & 0xFFFFFFFF) for shift in shifts]
        elif getattr(item, "dtype", np.dtype(float)).kind in "biu":
            items.append(item)
        else:
            raise Refusal("a seed must be an integer, or a sequence of them")
    return tuple(items)


def _numbers(seed: Any) -> Any:
    parts: Any = (np.empty(0, np.uint64),)
    for item in _split(seed):
        if np.any(item < 0):
            raise ValueError("expected non-negative integer")
        parts = (*parts, flat(item).astype(np.uint64))
    return np.concatenate(parts)


@overload(np.random.SeedSequence, checks=False)
def _seed_sequence(entropy: Any, *, spawn_key: Any = ()) -> Any:
    if not is_sequence(spawn_key):
        refuse("spawn_key must be a tuple")
    numbers = _numbers(entropy)
    if spawn_key:
        missing = _POOL - len(numbers) - int(np.count_nonzero(numbers >> 32))
        numbers = np.concatenate(
            (numbers, np.zeros(max(missing, 0), np.uint64), _numbers(spawn_key))
        )
    return _source(np.random.SeedSequence, numbers)


def _seeded(kind: Any, algorithm: Any, seed: Any) -> Any:
    stream = _new(kind, algorithm)
    if seed is None:
        draw(stream, "random.seed_" + algorithm, None, 0, -1)
    else:
        is_ready = isinstance(seed, np.random.SeedSequence)
        numbers = _content_of(seed).copy() if is_ready else _numbers(seed)
        draw(stream, "random.seed_" + algorithm, None, numbers, len(numbers))
    return stream


@overload(np.random.PCG64, checks=False)
def _pcg(seed: Any = None) -> Any:
    return _source(np.random.PCG64, _seeded(GENERATOR, "pcg", seed))


@overload(np.random.MT19937, checks=False)
def _twister(seed: Any = None) -> Any:
    return _source(np.random.MT19937, _seeded(GENERATOR, "twister", seed))


@implements(np.random.Generator)
def _generator(builder: Builder, bit_generator: Any) -> Any:
    if not isinstance(bit_generator, Source) or not isinstance(bit_generator.content, Stream):
        hint = "make the Generator outside, and pass it in"
        raise Refusal("Generator() takes a PCG64 or an MT19937 that is made in compiled code", hint)
    return bit_generator.content


@overload(np.random.default_rng, checks=False)
def _default_rng(seed: Any = None) -> Any:
    if isinstance(seed, np.random.Generator):
        return seed
    if isinstance(seed, np.random.BitGenerator):
        return np.random.Generator(seed)
    return _seeded(GENERATOR, "pcg", seed)


def _seed_in_place(stream: Any, routine: Any, seed: Any) -> None:
    if _is_borrowed(stream):
        draw(stream, "random.reseed", None, 0 if seed is None else seed, int(seed is not None))
    elif seed is None:
        draw(stream, "random.seed_twister", None, 0, -1)
    else:
        draw(stream, routine, None, seed)


@method(RANDOM_STATE)
def _seed(self: Any, seed: Any = None) -> None:
    if not _is_borrowed(self) and _is_pcg(self):
        refuse("only a RandomState on an MT19937 can be seeded again")
    if seed is not None and not 0 <= integer(seed, "the seed") < 2**32:
        raise ValueError("Seed must be between 0 and 2**32 - 1")
    _seed_in_place(self, "random.seed_random_state", None if seed is None else int(seed))


_is_pcg = intrinsic(lambda builder, stream: number(builder, stream.algorithm == "pcg"))


@method(PYTHON)
def seed(self: Any, a: Any = None) -> None:
    _seed_in_place(self, "random.seed_python", None if a is None else abs(integer(a, "the seed")))


@overload(np.random.RandomState, checks=False)
def _random_state(seed: Any = None) -> Any:
    if isinstance(seed, np.random.BitGenerator):
        return _as_kind(np.random.Generator(seed), RANDOM_STATE)
    stream = _new(RANDOM_STATE, "twister")
    stream.seed(seed)
    return stream


@overload(random.Random, checks=False)
def _python_random(x: Any = None) -> Any:
    stream = _new(PYTHON, "twister")
    stream.seed(x)
    return stream


# The other functions of `np.random` are methods of its own RandomState.


@overload(np.random.seed)
def _seed_module(seed: Any = None) -> None:
    _modules_own().seed(seed)


@overload(np.random.ranf, np.random.sample)
def _sample(size: Any = None) -> Any:
    return _modules_own().random(size)
