"""`heapq` and `bisect`. Items are compared in the order that Python's are, so ties fall alike."""

from __future__ import annotations

import bisect
import heapq
from typing import Any

from mlirjit._frontend.library.containers.lists import at, put
from mlirjit._frontend.library.prelude import integer
from mlirjit._frontend.ops.registry import overload


def _rise(heap: Any, top: Any, place: Any, item: Any) -> None:
    while place > top:
        parent = at(heap, (place - 1) >> 1)
        if not item < parent:
            break
        put(heap, place, parent)
        place = (place - 1) >> 1
    put(heap, place, item)


def _sink(heap: Any, top: Any, item: Any) -> None:
    """The hole goes down to a leaf first, since the item most likely belongs near there."""
    place, count = top, len(heap)
    while 2 * place + 1 < count:
        child = 2 * place + 1
        if child + 1 < count:
            child += int(not at(heap, child) < at(heap, child + 1))
        put(heap, place, at(heap, child))
        place = child
    _rise(heap, top, place, item)


@overload(heapq.heappush, checks=False)
def _heappush(heap: Any, item: Any, /) -> None:
    heap.append(item)
    _rise(heap, 0, len(heap) - 1, at(heap, len(heap) - 1))


@overload(heapq.heapreplace, checks=False)
def _heapreplace(heap: Any, item: Any, /) -> Any:
    if not heap:
        raise IndexError("index out of range")
    least, heap[0] = heap[0], item
    _sink(heap, 0, at(heap, 0))
    return least


@overload(heapq.heappop, checks=False)
def _heappop(heap: Any, /) -> Any:
    last = heap.pop()
    return heapq.heapreplace(heap, last) if heap else last


@overload(heapq.heappushpop, checks=False)
def _heappushpop(heap: Any, item: Any, /) -> Any:
    return heapq.heapreplace(heap, item) if heap and heap[0] < item else item


@overload(heapq.heapify, checks=False)
def _heapify(heap: Any, /) -> None:
    heap.extend(())
    for top in range(len(heap) // 2 - 1, -1, -1):
        _sink(heap, top, at(heap, top))


@overload(heapq.nsmallest)
def _nsmallest(n: Any, iterable: Any, key: Any = None) -> Any:
    return sorted(iterable, key=key)[: max(n, 0)]


@overload(heapq.nlargest)
def _nlargest(n: Any, iterable: Any, key: Any = None) -> Any:
    return sorted(iterable, key=key, reverse=True)[: max(n, 0)]


def _register(search: Any, insert: Any, is_right: bool) -> None:
    @overload(search)
    def place_of(a: Any, x: Any, lo: Any = 0, hi: Any = None, *, key: Any = None) -> Any:
        low, high = integer(lo, "lo"), len(a) if hi is None else integer(hi, "hi")
        if low < 0:
            raise ValueError("lo must be non-negative")
        while low < high:
            middle = (low + high) >> 1
            item = a[middle] if key is None else key(a[middle])
            if not x < item if is_right else item < x:
                low = middle + 1
            else:
                high = middle
        return low

    @overload(insert)
    def insort(a: Any, x: Any, lo: Any = 0, hi: Any = None, *, key: Any = None) -> None:
        a.insert(search(a, x if key is None else key(x), lo, hi, key=key), x)


_register(bisect.bisect_left, bisect.insort_left, False)
_register(bisect.bisect_right, bisect.insort_right, True)
