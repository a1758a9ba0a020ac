"""Subscripts of arrays: reading and storing."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from mlirjit._frontend.ir.builder import Builder
from mlirjit._frontend.ir.refusal import Refusal
from mlirjit._frontend.ir.scalars import DType, Value
from mlirjit._frontend.ops import masks
from mlirjit._frontend.ops.elementwise import (
    apply,
    as_array,
    as_operand,
    broadcast,
    converted,
    copy_of,
    fitted,
    mapped,
    rearranged,
    uniform,
)
from mlirjit._frontend.ops.masks import Selection
from mlirjit._frontend.ops.sequences import from_nested
from mlirjit._frontend.values.arrays import Array, Axes, GenericBody, View
from mlirjit._frontend.values.coercions import as_integer
from mlirjit._frontend.values.control import Scalars, for_each
from mlirjit._frontend.values.linalg import assign, expression, require_equal, trailing
from mlirjit._frontend.values.merging import choose, for_each_type
from mlirjit._frontend.values.model import describe, model_of
from mlirjit._frontend.values.numbers import (
    HIGHEST,
    INT64,
    LOWEST,
    UINT64,
    Scalar,
    from_index,
    from_value,
    number,
    require,
)
from mlirjit._frontend.values.python_numbers import truncated
from mlirjit._frontend.values.read_only import require_writable
from mlirjit._frontend.values.values import Maybe, Missing

_WHOLE = slice(None)


def checked_index(index: Scalar, size: Scalar, axis: int) -> Scalar:
    """Counted from the start."""
    builder = index.builder
    if index.low >= 0 and index.high < size.low:
        return index
    if index.constant is not None and index.constant < 0 and -index.constant <= size.low:
        return size + index
    if not builder.checks and index.low >= 0:
        return index
    note = f" {{axis = {axis}}}" * builder.checks
    text = f'"mlirjit.index"({index.index}, {size.index}){note} : (index, index) -> index'
    if (name := builder.recall(text)) is None:
        name = builder.fresh()
        builder.statement(f"{name} = {text}")
        builder.remember(text, name)
    return from_index(builder, name, 0, max(size.high - 1, 0))


def _saturated(x: Scalar) -> Scalar:
    """As a Python int. One that outgrows 64 bits is past the end of any axis."""
    if x.dtype != UINT64 or x.constant is not None:
        return x.converted(int)
    signed = x.converted(INT64).converted(int)
    return (signed < 0).select(HIGHEST, signed).within(0, HIGHEST)


def _bound(value: Any, default: Callable[[], Scalar]) -> Scalar | None:
    """`default` gives what stands for None, in a bound that is None on only some paths."""
    if value is None or (isinstance(value, Maybe) and value.value is Missing.NOTHING):
        return None
    if isinstance(value, Maybe):
        return choose(value.is_there, lambda: _bound(value.value, default), default)  # type: ignore[no-any-return]
    if isinstance(value, Scalar) and value.dtype == UINT64:
        value = for_each_type([value], _saturated)
    bound = as_integer(value, "a slice's bound")
    return bound if bound.constant is None else bound.min(HIGHEST // 2).max(LOWEST // 2)


def _clamped(bound: Scalar, size: Scalar, low: Scalar, high: Scalar) -> Scalar:
    if bound.low >= 0 or bound.high < 0:
        return bound.min(high) if bound.low >= 0 else (bound + size).max(low)
    return (bound < 0).select((bound + size).max(low), bound.min(high)).within(low.low, high.high)


def resolve_slice(part: slice, size: Scalar) -> tuple[Scalar, Scalar, Scalar]:
    """Its start, length and step. The start of an empty one may lie anywhere."""
    zero = number(size.builder, 0)
    step = _bound(part.step, lambda: zero + 1)
    step = zero + 1 if step is None else step.max(-HIGHEST)
    require(~step.equals(0), ValueError, "slice step cannot be zero")
    rises = step > 0
    start = _bound(part.start, lambda: rises.select(0, HIGHEST // 2))
    stop = _bound(part.stop, lambda: rises.select(HIGHEST // 2, LOWEST // 2))
    low, high = rises.select(0, -1), rises.select(size, size - 1)
    if start is None and stop is None:
        first, span = rises.select(low, high), size
    elif (
        rises.constant
        and (start is None or (start.constant or 0) > 0 or start.constant == 0)
        and (stop is None or stop.high < 0)
    ):
        # In one form, so that x[1:-1] and x[2:] are seen to be as long as each other.
        first = zero if start is None else start
        span = (size + ((zero if stop is None else stop) - first)).max(0)
    else:
        first = rises.select(low, high) if start is None else _clamped(start, size, low, high)
        end = rises.select(high, low) if stop is None else _clamped(stop, size, low, high)
        span = rises.select(end - first, first - end).max(0).within(0, size.high)
        distance = stop.distance_from(start) if start is not None and stop is not None else None
        if distance is not None and distance >= 0 and rises.constant:
            span = span.within(0, distance)
    stride = step.max(-step).max(1)
    length = span if stride.constant == 1 else (span > 0).select((span - 1).max(0) // stride + 1, 0)
    return first, length, step


def _item(builder: Builder, item: Any) -> Any:
    if item is None or item is ... or isinstance(item, slice):
        return item
    if isinstance(item, tuple | list):
        item = from_nested(builder, item, None if item else INT64)
    item = model_of(item).as_array(builder) or item
    if isinstance(item, Array) and item.ndim and item.dtype.kind in "biu":
        return item
    if isinstance(item, Scalar | Array) and item.dtype.kind == "b":
        raise Refusal("a single bool cannot be an index", "convert it with int()")
    return as_integer(item, "an index")


def _width(item: Any) -> int:
    if item is None or item is ...:
        return 0
    return item.ndim if isinstance(item, Array) and item.dtype.kind == "b" else 1


class Subscript:
    """`array[key]`, with its key taken apart."""

    def __init__(self, array: Array, key: Any) -> None:
        self.builder, self.array = array.builder, array
        self.items = [
            _item(array.builder, item) for item in (key if isinstance(key, tuple) else [key])
        ]
        self._spare = array.ndim - sum(map(_width, self.items))
        if self._spare < 0:
            given = array.ndim - self._spare
            raise Refusal(
                f"too many indices: the array has {array.ndim} dimensions, but {given} are indexed"
            )
        ellipses = sum(item is ... for item in self.items)
        if ellipses > 1:
            raise Refusal("an index can have only one ellipsis")
        self.is_element = not self._spare and all(isinstance(item, Scalar) for item in self.items)
        self.is_view = not self.is_element and not any(
            isinstance(item, Array) for item in self.items
        )
        self.items += [...] * (not ellipses)

    def _with_axes(self) -> list[tuple[Any, int]]:
        """Each item with its first axis. An ellipsis stays: even if empty, it parts two arrays."""
        found, axis = [], 0
        for item in self.items:
            for part in [..., *[_WHOLE] * self._spare] if item is ... else [item]:
                found.append((part, axis))
                axis += _width(part)
        return found

    def indices(self) -> list[Scalar]:
        return [checked_index(self.items[a], size, a) for a, size in enumerate(self.array.shape)]

    def _view(self, items: Sequence[tuple[Any, int]]) -> Array:
        items = [(item, axis) for item, axis in items if item is not ...]
        if all(item is None or (isinstance(item, slice) and item == _WHOLE) for item, _ in items):
            return rearranged(self.array, [None if item is None else axis for item, axis in items])
        view, one = self.array.stored(), number(self.builder, 1)
        shape, strides, shift, box = [], [], number(self.builder, 0), {}
        for item, axis in items:
            if item is None:
                shape.append(one)
                strides.append(one)
            elif isinstance(item, Scalar):
                index = checked_index(item, view.shape[axis], axis)
                box[axis] = index, one, one
                shift += index * view.strides[axis]
            else:
                start, length, step = box[axis] = resolve_slice(item, view.shape[axis])
                shape.append(length)
                strides.append(step * view.strides[axis])
                shift += start * view.strides[axis]
        return view.seen_as(shape, strides, shift, box)

    def _check_mask(self, mask: Array, axis: int) -> None:
        for at, size in enumerate(mask.shape, axis):
            message = (
                f"boolean index did not match indexed array along axis {at}; size of axis is {{0}} "
                "but size of corresponding boolean axis is {1}"
            )
            require_equal(self.array.shape[at], size, IndexError, message)

    def _whole_mask(self) -> Array | None:
        mask = self.items[0]
        if (
            len(self.items) != 2
            or self._spare
            or not isinstance(mask, Array)
            or mask.dtype.kind != "b"
        ):
            return None
        self._check_mask(mask, 0)
        return mask

    def _advanced(self) -> _Advanced:
        basic, chosen, places = [], [], []
        for place, (item, axis) in enumerate(self._with_axes()):
            if not isinstance(item, Array | Scalar):
                basic += [] if item is ... else [(item, axis)]
                continue
            places.append(place)
            parts = [item]
            if isinstance(item, Array) and item.dtype.kind == "b":
                self._check_mask(item, axis)
                parts = [*masks.nonzero(item)]
            for own, part in enumerate(parts, axis):
                if isinstance(part, Scalar):
                    part = as_array(self.builder, checked_index(part, self.array.shape[own], own))
                chosen.append((len(basic), own, part))
                basic.append((_WHOLE, own))
        are_together = places[-1] - places[0] == len(places) - 1
        return _Advanced(self._view(basic).stored(), chosen, chosen[0][0] if are_together else 0)

    def get(self) -> Any:
        if self.is_element:
            return from_value(self.builder, self.array.stored().load(self.indices()))
        if self.is_view:
            return self._view(self._with_axes())
        if mask := self._whole_mask():
            return Selection(mask, self.array)
        return self._advanced().gather()

    def set(self, value: Any) -> None:
        builder, dtype = self.builder, self.array.dtype
        require_writable(self.array.stored())
        value = (
            from_nested(builder, value, dtype)
            if isinstance(value, tuple | list)
            else as_operand(builder, value)
        )
        if isinstance(value, Scalar):
            element = as_element(value, dtype, is_checked=self.is_element or self.is_view)
            if self.is_element:
                return self.array.stored().store(self.indices(), element)
            value = uniform(element, (), builder)
        elif self.is_element:
            raise Refusal(
                f"one element cannot hold {describe(value)}",
                "index the value too, or store into a slice",
            )
        elif value.dtype.kind == "c" and dtype.kind not in "cb":
            raise Refusal(
                f"an array of {dtype} cannot hold complex numbers",
                "store their .real or their abs()",
            )
        if self.is_view:
            target = self.get()
            return assign(target.stored(), fitted(value, target.shape))
        mask = self._whole_mask()
        if mask and (not value.ndim or (isinstance(value, Selection) and value.is_under(mask))):
            target = self.array.stored()
            chosen = converted(value.whole if isinstance(value, Selection) else value, dtype)
            return assign(target, apply(builder, "where", mask, chosen, target).operand())
        self._advanced().scatter(value)

    def update(self, operand: Array, combine: Callable[[Value, Value], Value]) -> None:
        """As `ufunc.at` does: a place that is named twice is updated twice."""
        require_writable(self.array.stored())
        if any(isinstance(item, Array | Scalar) for item in self.items):
            return self._advanced().scatter(operand, combine)
        target = self.get().stored()
        fitted(operand, target.shape)
        assign(target, mapped(self.builder, target.dtype, [target, operand], combine, 5, None))


def as_element(value: Scalar, dtype: DType, is_checked: bool) -> Value:
    """NumPy goes through a Python int, which must fit; but its own scalars wrap in some cases."""
    if (
        dtype.kind in "iu"
        and value.dtype != dtype
        and (value.is_python or (is_checked and dtype.kind == "i"))
    ):
        value = truncated(value)
    return value.to(dtype)


class _Advanced:
    """Integer arrays index some axes of a view, and the others are taken whole."""

    def __init__(self, view: View, chosen: Sequence[tuple[int, int, Array]], place: int) -> None:
        """`chosen` has each array's axis in the view, and as the user counts.

        Their common shape goes at `place` among the other axes.
        """
        self.builder, self.view, self.chosen, self.place = view.builder, view, chosen, place
        self.common = broadcast(*(index.shape for _, _, index in chosen), error=IndexError)
        self.rest = [axis for axis in range(view.ndim) if all(axis != own for own, _, _ in chosen)]
        sizes = [view.shape[axis] for axis in self.rest]
        self.shape = (*sizes[:place], *self.common, *sizes[place:])

    def _parted(self, at: Sequence[Any]) -> tuple[Any, Any]:
        end = self.place + len(self.common)
        return tuple(at[self.place : end]), (*at[: self.place], *at[end:])

    def _checked(self, value: Value, axis: int, named: int) -> Value:
        # NumPy, too, reads an array of uint64 as signed.
        index = from_value(self.builder, value).converted(INT64).converted(int)
        return checked_index(index, self.view.shape[axis], named).value

    def gather(self) -> Array:
        sources = [index.operand(is_broadcast=bool(self.rest)) for _, _, index in self.chosen]

        def reader(generic: GenericBody, at: Axes) -> Value:
            common, rest = self._parted(at)
            indices = {
                a: generic.position(loop, self.view.shape[a])
                for a, loop in zip(self.rest, rest, strict=True)
            }
            for (axis, named, _), source in zip(self.chosen, sources, strict=True):
                indices[axis] = from_value(
                    self.builder,
                    self._checked(source.read(generic, trailing(common, source)), axis, named),
                )
            return self.view.load([indices[axis] for axis in range(self.view.ndim)])

        result = expression(self.builder, self.view.dtype, self.shape, reader, sources, cost=8)
        result.may_fault = True
        return result

    def scatter(self, value: Array, combine: Callable[[Value, Value], Value] | None = None) -> None:
        """Every index is checked first. Of two stores to one place, the later wins."""
        builder = self.builder
        places = {}
        for axis, named, index in self.chosen:
            check = functools.partial(self._checked, axis=axis, named=named)
            source = index.stored() if isinstance(index, Selection) else index
            checked = mapped(builder, INT64, [source], check, 2, None)
            places[axis] = stretched(checked.stored(), self.common)
        fitted(value, self.shape)
        source = value.stored()
        if source.memory.origins & self.view.memory.origins:
            source = copy_of(source).stored()
        source = stretched(source, self.shape)

        def step(at: Scalars, carried: Scalars) -> Scalars:
            common, rest = self._parted(at)
            indices = dict(zip(self.rest, rest, strict=True))
            indices |= {
                axis: from_value(builder, place.load(common)) for axis, place in places.items()
            }
            place, new = [indices[axis] for axis in range(self.view.ndim)], source.load(at)
            new = combine(self.view.load(place), new) if combine else new
            self.view.store(place, builder.cast(new, self.view.dtype))
            return ()

        for_each(self.shape, (), step)


def stretched(view: View, shape: Sequence[Scalar]) -> View:
    """Broadcast to a shape that it is known to fit."""
    view = view.with_axes(
        [None if axis < 0 else axis for axis in range(view.ndim - len(shape), view.ndim)]
    )
    return view.seen_as(
        shape,
        [a.equals(b).select(s, 0) for a, b, s in zip(view.shape, shape, view.strides, strict=True)],
    )
