"""What Python asks of any value: its truth, its length and its items."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

from mlirjit._frontend.ir.builder import Builder
from mlirjit._frontend.ir.refusal import Refusal
from mlirjit._frontend.ops.indexing import resolve_slice
from mlirjit._frontend.values import python_numbers
from mlirjit._frontend.values.arrays import Array
from mlirjit._frontend.values.buffers import as_item
from mlirjit._frontend.values.coercions import as_integer
from mlirjit._frontend.values.linalg import expression
from mlirjit._frontend.values.merging import SMALL, choose
from mlirjit._frontend.values.model import Dynamic, is_static, model_of
from mlirjit._frontend.values.numba_arithmetic import cast
from mlirjit._frontend.values.numbers import (
    HIGHEST,
    INT64,
    LONGEST,
    LOWEST,
    TOO_LARGE,
    Scalar,
    check,
    from_value,
    number,
    require,
    sequence_index,
)
from mlirjit._frontend.values.values import Generator, Iterator, Maybe, Missing, Sequential

# A longer tuple is indexed as the loop runs.
MOST_UNROLLED = 32


def present(
    value: Any, error: type[Exception] = TypeError, message: str = "this value is None"
) -> Any:
    if not isinstance(value, Maybe):
        return value
    require(value.is_there, error, message)
    if value.value is Missing.NOTHING:
        value.is_there.builder.fail(error, message)
    return value.value


def truth(builder: Builder, value: Any) -> Scalar:
    if isinstance(value, Maybe):
        is_true: Scalar = choose(
            value.is_there, lambda: truth(builder, value.value), lambda: number(builder, False)
        )
        return is_true
    if isinstance(value, Array):
        message = "the truth value of an array of {0} elements is ambiguous; use .any() or .all()"
        require(value.size.equals(1), ValueError, message, value.size)
        value = from_value(builder, value.stored().load([number(builder, 0)] * value.ndim))
    if isinstance(value, Scalar):
        return python_numbers.is_nonzero(value)
    return number(builder, bool(value)) if is_static(value) else model_of(value).truth(builder)


def range_length(start: Scalar, stop: Scalar, step: Scalar) -> Scalar:
    """With a step that is not zero."""
    builder, rises = step.builder, step > 0
    first, last = rises.select(start, stop), rises.select(stop, start)
    if LOWEST <= last.low - first.high <= last.high - first.low <= HIGHEST and step.low > LOWEST:
        span, stride = last - first, step.max(-step).max(1)
        if stride.constant == 1:
            return span.max(0)
        return (span > 0).select((span - 1).max(0) // stride + 1, 0)
    if step.constant in (1, -1):
        return python_numbers.operate("subtract", last.max(first), first).within(0, HIGHEST)
    # Without a sign, 64 bits hold any span and any stride.
    span, stride = last - first - 1, rises.select(step, -step)
    steps = Scalar(builder, int, builder.op("arith.divui", span.value, stride.value).name)
    count = (first < last).select(steps + 1, 0)
    check(count >= 0, OverflowError, TOO_LARGE)
    return count.within(0, HIGHEST)


def _limits(start: Scalar, stop: Scalar, step: Scalar) -> tuple[int, int]:
    if step.low > 0:
        return start.low, max(start.low, stop.high - 1)
    low = min(start.low, stop.low + 1)
    return low, start.high if step.high < 0 else max(start.high, stop.high - 1)


def loop_limits(start: Scalar, stop: Scalar, step: Scalar) -> tuple[int, int]:
    """For a loop that takes a range in order: small steps from a small start never get far."""
    low, high = _limits(start, stop, step)
    if max(-step.low, step.high) <= 16 and max(-start.low, start.high) <= SMALL:
        return max(low, start.low - SMALL), min(high, start.high + SMALL)
    return low, high


@dataclass(eq=False)
class Range(Dynamic):
    # Its start, stop and step.
    bounds: tuple[Scalar, Scalar, Scalar]
    count: Scalar
    is_parallel: bool = False

    is_object = True

    def python_type(self) -> type:
        return range

    def as_array(self, builder: Builder) -> Array:
        item = self.iterate(builder).item
        count = self.count.min(LONGEST)
        require(self.count <= LONGEST, MemoryError, "cannot allocate {0} elements", self.count)
        return expression(
            builder,
            INT64,
            [count],
            lambda generic, at: item(generic.position(at[0], count)).to(INT64),
            cost=2,
        )

    def get_attribute(self, builder: Builder, name: str) -> Any:
        names = ("start", "stop", "step")
        return (
            self.bounds[names.index(name)]
            if name in names
            else super().get_attribute(builder, name)
        )

    def get_item(self, builder: Builder, key: Any) -> Any:
        start, _, step = self.bounds
        if isinstance(key, slice):
            first, count, stride = resolve_slice(key, self.count)
            first, stride = start + first * step, stride * step
            return Range((first, first + count * stride, stride), count)
        index = as_integer(key, "an index")
        index = sequence_index(index, self.count, "range object index out of range")
        return self.iterate(builder).item(index)

    def format(self, formats: Any) -> dict[str, Any]:
        return {"form": "range", "parts": list(map(formats.of, (*self.bounds, self.count)))}

    def contains(self, builder: Builder, value: Any) -> Scalar:
        x, (start, stop, step) = as_integer(value, "what is looked for"), self.bounds
        is_within = (step > 0).select((start <= x) & (x < stop), (stop < x) & (x <= start))
        rests = (python_numbers.operate("remainder", n, step) for n in (x, start))
        return is_within & Scalar.equals(*rests)

    def parts(self) -> Sequence[Any]:
        return self.bounds, self.count

    def with_parts(self, parts: Sequence[Any]) -> Range:
        return Range(parts[0], parts[1], self.is_parallel)

    def form(self) -> Hashable:
        return self.is_parallel

    def truth(self, builder: Builder) -> Scalar:
        return self.count > 0

    def iterate(self, builder: Builder) -> Sequential:
        (start, _, step), limits = self.bounds, _limits(*self.bounds)
        return Sequential(self.count, lambda i: (start + i * step).within(*limits))


def make_range(builder: Builder, *bounds: Any) -> Range:
    if not 1 <= len(bounds) <= 3:
        raise Refusal("range() takes one to three arguments")
    if builder.numba:
        bounds = tuple(cast(x, INT64) if isinstance(x, Scalar) else x for x in bounds)
    given = [as_integer(bound, "a bound of a range") for bound in bounds]
    start, stop, step = (*[number(builder, 0)] * (len(given) == 1), *given, number(builder, 1))[:3]
    require(~step.equals(0), ValueError, "range() arg 3 must not be zero")
    return Range((start, stop, step), range_length(start, stop, step))


def use_up(builder: Builder, items: Any) -> None:
    """Python's iterators yield their items once, and ours would start again."""
    if isinstance(items, Iterator):
        if items.loop_depth != builder.loop_depth:
            if items.resumable_if:
                builder.facts.demand(items.resumable_if)
            raise Refusal(
                "an iterator can be gone through only once",
                "make it in each `for` statement, or keep its items with tuple()",
            )
        if any(builder.changed_at.get(x, 0) > items.made_at for x in getattr(items, "watched", ())):
            raise Refusal(
                "the list may change length between the making of this iterator and its use",
                "make the iterator in the `for` statement itself",
            )
        items.loop_depth = None


def as_sequential(builder: Builder, items: Any) -> Sequential:
    if not isinstance(items, Array) or not items.ndim:
        return model_of(items).iterate(builder)  # type: ignore[no-any-return]

    def item(i: Scalar) -> Any:
        view = items.stored()
        return (
            view.part_at([i])
            if view.ndim > 1
            else as_item(items, from_value(builder, view.load([i])))
        )

    return Sequential(items.shape[0], item)


def is_short(items: Any, ranges_up_to: int = 4) -> bool:
    """Whether a loop over them is walked once for each."""
    if isinstance(items, Range):
        return not items.is_parallel and items.count.constant in range(ranges_up_to + 1)
    if isinstance(items, tuple | list):
        return len(items) <= MOST_UNROLLED
    return model_of(items).is_unrolled


def is_streamed(items: Any) -> bool:
    """Whether they can only be gone through from the start."""
    return model_of(items).is_streamed


def fixed_items(builder: Builder, items: Any) -> Sequence[Any] | None:
    """If how many there are is known while compiling. That uses up a generator."""
    if not isinstance(items, Generator):
        return model_of(items).fixed_items(builder)
    fact, block, found = ("varies in length", builder.site()), builder.block, []
    if builder.facts.knows(fact):
        return None

    def take(state: Any, item: Any) -> tuple[Any, Scalar]:
        if builder.block is not block:
            builder.facts.demand(fact)
        found.append(item)
        return state, number(builder, False)

    use_up(builder, items)
    items.start((), take, True).drive()
    return found


def unpacked(builder: Builder, items: Any, count: int | None = None) -> list[Any]:
    """With a count, it must have as many."""
    if not isinstance(items, Generator):
        use_up(builder, items)
    if (known := fixed_items(builder, items)) is not None:
        if count not in (None, len(known)):
            raise Refusal(f"cannot unpack {len(known)} values into {count}")
        return list(known)
    source = as_sequential(builder, items)
    if count is None and source.count.constant is None:
        raise Refusal(
            "the number of items must be known when the function is compiled",
            "keep them in a list or an array",
        )
    count = source.count.constant if count is None else count
    require(
        source.count.equals(count),
        ValueError,
        f"cannot unpack {{0}} values into {count}",
        source.count,
    )
    return [source.item(number(builder, i)) for i in range(count)]
