"""The builtins and `itertools` on iterables that cannot be indexed, such as generators."""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from mlirjit._frontend.ir.builder import Builder
from mlirjit._frontend.ir.refusal import Refusal
from mlirjit._frontend.library.containers.base import NAN_SOUGHT, has_nan, run
from mlirjit._frontend.library.containers.dicts import DictView
from mlirjit._frontend.library.containers.fields import FixedView, new_cell
from mlirjit._frontend.library.containers.lists import (
    List,
    as_list,
    collected,
    has_fixed_count,
    written,
)
from mlirjit._frontend.library.iterators import Flat
from mlirjit._frontend.library.prelude import integer, is_constant, is_sequence, refuse
from mlirjit._frontend.ops.boxing import Boxed, boxed
from mlirjit._frontend.ops.elementwise import operate
from mlirjit._frontend.ops.iteration import (
    Range,
    as_sequential,
    fixed_items,
    is_short,
    is_streamed,
    unpacked,
    use_up,
)
from mlirjit._frontend.ops.registry import STREAMED, Overload, implements, intrinsic, overload
from mlirjit._frontend.ops.strings import by_python, is_string
from mlirjit._frontend.values.arrays import Array
from mlirjit._frontend.values.coercions import as_integer
from mlirjit._frontend.values.lazy_arrays import LazyArray
from mlirjit._frontend.values.model import describe, is_static
from mlirjit._frontend.values.numbers import Scalar, number
from mlirjit._frontend.values.values import Generator, Iterator, Sequential

_ENDLESS = 2**62
_listed = intrinsic(as_list)


def _streamed(function: Any, takes_lists: bool = True) -> Callable[[Any], Any]:
    """For the form that a builtin has if an argument is a generator, a dict or a set."""

    def register(body: Any) -> Any:
        STREAMED[id(function)] = Overload(body, checks=True), takes_lists
        return body

    return register


@implements(list)
def _list(builder: Builder, items: Any = (), /) -> Any:
    if isinstance(items, tuple | list | FixedView) or (
        isinstance(items, Range) and is_short(items)
    ):
        return written(builder, unpacked(builder, items))
    is_fixed = isinstance(items, Generator) and items.is_fixed
    if is_fixed and (found := fixed_items(builder, items)) is not None:
        return written(builder, list(found))
    return run(builder, collected, items)


@_streamed(any)
def _any(iterable: Any, /) -> Any:
    for item in iterable:  # noqa: SIM110
        if item:
            return True
    return False


@_streamed(all)
def _all(iterable: Any, /) -> Any:
    for item in iterable:  # noqa: SIM110
        if not item:
            return False
    return True


def _extreme(function: Any, name: str) -> None:
    @_streamed(function)
    def extreme(*values: Any, key: Any = None, default: Any = ...) -> Any:
        best = None
        for item in values[0] if len(values) == 1 else values:
            own = item if key is None else key(item)
            if best is None or (own > best[0] if function is max else own < best[0]):
                best = own, item
        if best is not None:
            return best[1]
        if default is ...:
            raise ValueError(name + "() arg is an empty sequence")
        return default


_extreme(min, "min")
_extreme(max, "max")


@_streamed(enumerate, takes_lists=False)
def _enumerate(iterable: Any, start: Any = 0) -> Any:
    count = integer(start, "start")
    for item in iterable:
        yield count, item
        count += 1


@intrinsic
def _leader_of(builder: Builder, iterables: Any) -> Any:
    """The place of the one that is gone through. The others are indexed."""
    places = [place for place, items in enumerate(iterables) if is_streamed(items)]
    running = [
        x for x in places if isinstance(iterables[x], Generator) and not iterables[x].indexed
    ]
    if len(running) > 1:
        raise Refusal(
            "only one generator at a time can be gone through", "make lists of the others"
        )
    return number(builder, (running or places)[0])


@intrinsic
def _indexable(builder: Builder, items: Any) -> Any:
    if isinstance(items, Generator) and items.indexed:
        return items.indexed
    if isinstance(items, DictView):
        return items.indexed(builder)
    use_up(builder, items if isinstance(items, Sequential | Flat) else None)
    own = as_sequential(builder, items)
    return Sequential(own.count, own.item, own.watched, own.has_item)


_reaches = intrinsic(lambda builder, items, i: items.reaches(i))
_item_at = intrinsic(lambda builder, items, i: items.item(i))


@_streamed(zip, takes_lists=False)
def _zip(*iterables: Any, strict: Any = False) -> Any:
    if strict:
        return zip(*tuple(_listed(items) for items in iterables), strict=True)
    return _in_step(*iterables)


def _in_step(*iterables: Any) -> Any:
    lead, i = _leader_of(iterables), 0
    before = tuple(_indexable(items) for items in iterables[:lead])
    after = tuple(_indexable(items) for items in iterables[lead + 1 :])
    if all(_reaches(items, 0) for items in before):
        for item in iterables[lead]:
            if not all(_reaches(items, i) for items in after):
                break
            yield (*(_item_at(x, i) for x in before), item, *(_item_at(x, i) for x in after))
            i += 1
            if not all(_reaches(items, i) for items in before):
                break


@dataclass(eq=False)
class _Resumable(Generator):
    """An iterator over a sequence, which `next` can take any number of times before a loop does."""

    # The sequence's items, and a cell that holds the position.
    cursor: tuple[Any, ...] = ()


@overload()
def _each(iterable: Any) -> Any:
    yield from iterable


_position = intrinsic(lambda builder, cell: cell.read().value.within(0, _ENDLESS))
_move_to = intrinsic(lambda builder, cell, position: cell.write(position))


@overload()
def _remaining(items: Any, cell: Any) -> Any:
    while (i := _position(cell)) < _ENDLESS and _reaches(items, i):
        _move_to(cell, i + 1)
        yield _item_at(items, i)
    # An iterator that has run out stays so, even if its list grows.
    _move_to(cell, _ENDLESS)


@implements(iter)
def _iter(builder: Builder, iterable: Any, /) -> Any:
    if isinstance(iterable, Generator):
        return iterable
    is_sequence = isinstance(iterable, Array | Range | List | tuple | list) or is_string(iterable)
    if not is_sequence or isinstance(iterable, Iterator):
        return run(builder, _each, iterable)
    if not builder.facts.knows(fact := ("is resumed", builder.site())):
        iterator = run(builder, _each, iterable)
        iterator.resumable_if = fact
        return iterator
    cursor = as_sequential(builder, iterable), new_cell(builder, number(builder, 0))
    iterator = _Resumable(run(builder, _remaining, *cursor).start, cursor=cursor)
    iterator.loop_depth = builder.loop_depth
    return iterator


@implements(next)
def _next(builder: Builder, iterator: Any, /, *default: Any) -> Any:
    if not isinstance(iterator, Iterator):
        raise Refusal(f"next() takes an iterator, and not {describe(iterator)}", "use iter()")
    if isinstance(iterator, _Resumable) and iterator.loop_depth is not None:
        iterator = run(builder, _remaining, *iterator.cursor)
    return run(builder, _first, iterator, *default)


@overload()
def _first(iterator: Any, default: Any = ..., /) -> Any:
    for item in iterator:
        return item
    if default is ...:
        raise StopIteration
    return default


@overload(map)
def _map(function: Any, /, *iterables: Any) -> Any:
    for items in zip(*iterables):  # noqa: B905
        yield function(*items)


@overload(filter)
def _filter(function: Any, iterable: Any, /) -> Any:
    for item in iterable:
        if item if function is None else function(item):
            yield item


@overload(functools.reduce)
def _reduce(function: Any, iterable: Any, initial: Any = ..., /) -> Any:
    if initial is not ...:
        total = initial
        for item in iterable:
            total = function(total, item)
        return total
    found = None
    for item in iterable:
        found = (item if found is None else function(found[0], item),)
    if found is None:
        raise TypeError("reduce() of empty iterable with no initial value")
    return found[0]


@overload(np.fromiter)
def _fromiter(iter: Any, dtype: Any, count: Any = -1) -> Any:
    items = list(itertools.islice(iter, count if count >= 0 else _ENDLESS))
    if len(items) < count:
        raise ValueError("iterator too short")
    return np.array(items, dtype)


@overload()
def _counting(start: Any, step: Any) -> Any:
    while True:
        yield start
        start += step


@overload()
def _repeating(item: Any, times: Any) -> Any:
    for _ in range(times):
        yield item


@implements(itertools.count)
def _count(builder: Builder, start: Any = None, step: Any = None) -> Any:
    start, step = (number(builder, n) if x is None else x for n, x in enumerate((start, step)))
    items = run(builder, _counting, start, step)
    # Floats would round otherwise.
    if all(getattr(x, "type", None) is int for x in (start, step)):
        items.indexed = Sequential(
            number(builder, _ENDLESS),
            lambda i: operate(builder, "add", start, operate(builder, "multiply", i, step)),
        )
    return items


@implements(itertools.repeat)
def _repeat(builder: Builder, object: Any, times: Any = None) -> Any:
    count = number(builder, _ENDLESS) if times is None else as_integer(times, "times")
    items = run(builder, _repeating, object, count)
    items.indexed = Sequential(count, lambda i: object)
    return items


@overload(itertools.chain)
def _chain(*iterables: Any) -> Any:
    for iterable in iterables:
        yield from iterable


@overload(itertools.islice)
def _islice(iterable: Any, /, *bounds: Any) -> Any:
    start, stop, step = (None, bounds[0], None) if len(bounds) == 1 else (*bounds, None)[:3]
    wanted = range(start or 0, _ENDLESS if stop is None else stop, step or 1)
    if wanted.stop > 0:
        for i, item in enumerate(iterable):
            if i in wanted:
                yield item
            if i + 1 >= wanted.stop:
                break


@overload(itertools.takewhile)
def _takewhile(predicate: Any, iterable: Any, /) -> Any:
    for item in iterable:
        if not predicate(item):
            break
        yield item


@overload(itertools.accumulate)
def _accumulate(iterable: Any, func: Any = operator.add, *, initial: Any = None) -> Any:
    found = None if initial is None else (initial,)
    if initial is not None:
        yield initial
    for item in iterable:
        found = (item if found is None else func(found[0], item),)
        yield found[0]


@overload(itertools.pairwise)
def _pairwise(iterable: Any, /) -> Any:
    last = None
    for item in iterable:
        if last is not None:
            yield last[0], item
        last = (item,)


@overload()
def _grid(*pools: Any) -> Any:
    if not pools:
        yield ()
    else:
        for i in range(len(pools[0])):
            for rest in _grid(*pools[1:]):
                yield (pools[0][i], *rest)


@overload(itertools.product)
def _product(*iterables: Any, repeat: Any = 1) -> Any:
    return _grid(*tuple(_pool(items) for items in iterables) * repeat)


def _pool(items: Any) -> Any:
    """As in Python, a change to the source is not seen."""
    return items if isinstance(items, tuple | range | str) else list(items)


@overload()
def _rising(pool: Any, count: Any, start: Any, gap: Any) -> Any:
    if count == 0:
        yield ()
    else:
        for i in range(start, len(pool)):
            for rest in _rising(pool, count - 1, i + gap, gap):
                yield (pool[i], *rest)


@overload(itertools.combinations)
def _combinations(iterable: Any, r: Any) -> Any:
    return _rising(_pool(iterable), _fixed(r), 0, 1)


@overload(itertools.combinations_with_replacement)
def _combinations_with_replacement(iterable: Any, r: Any) -> Any:
    return _rising(_pool(iterable), _fixed(r), 0, 0)


@overload()
def _arrangements(pool: Any, count: Any, *taken: Any) -> Any:
    if len(taken) == count:
        yield tuple(pool[i] for i in taken)
    else:
        for i in range(len(pool)):
            if i not in taken:
                yield from _arrangements(pool, count, *taken, i)


@overload(itertools.permutations)
def _permutations(iterable: Any, r: Any = None) -> Any:
    return _arrangements(_pool(iterable), _fixed(len(iterable) if r is None else r))


def _fixed(count: Any) -> Any:
    if not is_constant(count):
        refuse("a tuple's length must be known while compiling", "write the number out")
    return count


@overload()
def while_there(items: Any, must_keep_length: Any) -> Any:
    """For a loop that changes the length of what it goes through."""
    i = 0
    while _reaches(items, i):
        yield _item_at(items, i)
        if must_keep_length and (
            _reaches(items, len(items)) or not _reaches(items, len(items) - 1)
        ):
            raise RuntimeError("deque mutated during iteration")
        i += 1


@overload()
def is_among(wanted: Any, items: Any) -> Any:
    for item in items:
        if item == wanted:
            return True
        if has_nan(wanted) and has_nan(item):
            raise ValueError(NAN_SOUGHT)
    return False


def _is_temporary(value: Any) -> bool:
    """Whether the program can never see its arrays again."""
    if isinstance(value, tuple):
        return all(map(_is_temporary, value))
    if isinstance(value, LazyArray):
        return value.is_temporary()
    return isinstance(value, Scalar) or is_static(value)


@intrinsic
def _hand_over(builder: Builder, item: Any) -> None:
    is_shared = not _is_temporary(item)
    by_python(builder, "yield", Boxed(boxed(builder, item, True, is_shared)), gives=None)
    # Python may have stored to the arguments meanwhile.
    builder.note_write()


@overload()
def yield_to_python(items: Any) -> None:
    for item in items:
        _hand_over((item,))


@overload()
def from_iterable(iterables: Any, /) -> Any:
    for iterable in iterables:
        yield from iterable


@overload(itertools.groupby)
def _groupby(iterable: Any, key: Any = None) -> Any:
    items, start = _listed(iterable), 0
    keys = items if key is None else [key(item) for item in items]
    for i in range(1, len(items) + 1):
        if i == len(items) or keys[i] != keys[start]:
            yield keys[start], items[start:i]
            start = i


@overload(itertools.zip_longest)
def _zip_longest(*iterables: Any, fillvalue: Any = None) -> Any:
    pools = tuple(_listed(items) for items in iterables)
    for i in range(max(tuple(len(items) for items in pools))):
        yield tuple(items[i] if i < len(items) else fillvalue for items in pools)


@overload(functools.partial)
def _partial(function: Any, /, *first: Any, **named: Any) -> Any:
    return lambda *more, **others: function(*first, *more, **{**named, **others})


@implements(tuple)
def _tuple(builder: Builder, items: Any = (), /) -> Any:
    if isinstance(items, tuple | list | FixedView) or has_fixed_count(builder, items):
        return tuple(unpacked(builder, items))
    known = fixed_items(builder, items)
    return run(builder, collected, items, tuple) if known is None else tuple(known)


@overload()
def transposed(rows: Any, strict: Any = False) -> Any:
    """`zip(*rows)`, for rows whose number is not known while compiling."""
    if not rows:
        raise ValueError("zip(*rows) needs at least one row in compiled code")
    if is_sequence(rows[0]):
        return tuple(tuple(row[k] for row in rows) for k in range(len(rows[0])))
    if strict and any(len(row) != len(rows[0]) for row in rows):
        raise ValueError("zip() arguments have different lengths")
    return (tuple(row[k] for row in rows) for k in range(min(len(row) for row in rows)))
