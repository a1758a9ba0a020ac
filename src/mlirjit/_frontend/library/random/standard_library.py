"""Python's `random`. Most of its distributions are compiled from its own source."""

from __future__ import annotations

import math
import random
from typing import Any

import numpy as np

from mlirjit._frontend.ir.builder import Builder
from mlirjit._frontend.library.containers.lists import list_from
from mlirjit._frontend.library.prelude import integer, refuse, require_rank
from mlirjit._frontend.library.random.choosing import is_new, new_set
from mlirjit._frontend.library.random.drawing import draw, method, uniform, word
from mlirjit._frontend.ops.iteration import as_sequential
from mlirjit._frontend.ops.registry import Overload, intrinsic
from mlirjit._frontend.ops.streams import STREAM_METHODS
from mlirjit._frontend.values.numbers import Scalar, from_value
from mlirjit._frontend.values.values import Sequential
from mlirjit._values.generators import PYTHON

for _name in ("normal", "lognorm", "expo", "vonmises", "gamma", "beta", "pareto", "weibull"):
    _body = getattr(random.Random, f"{_name}variate")
    STREAM_METHODS[PYTHON][_body.__name__] = Overload(_body, checks=True, uses_libm=True)


@method(PYTHON)
def _random(self: Any) -> Any:
    return float(uniform(self))


@method(PYTHON)
def _uniform(self: Any, a: Any, b: Any) -> Any:
    return a + (b - a) * self.random()


@method(PYTHON)
def _gauss(self: Any, mu: Any = 0.0, sigma: Any = 1.0) -> Any:
    return mu + float(draw(self, "random.python_gauss", float)) * sigma


@method(PYTHON)
def _triangular(self: Any, low: Any = 0.0, high: Any = 1.0, mode: Any = None) -> Any:
    u = self.random()
    if mode is not None and high == low:
        return low
    peak = 0.5 if mode is None else (mode - low) / (high - low)
    if u > peak:
        return high + (low - high) * math.sqrt((1 - u) * (1 - peak))
    return low + (high - low) * math.sqrt(u * peak)


def _bits(stream: Any, count: Any) -> Any:
    """From 1 to 64 of them."""
    low = word(stream)
    if count <= 32:
        return low >> np.uint64(32 - count)
    return low | word(stream) >> np.uint64(64 - count) << 32


@method(PYTHON)
def _getrandbits(self: Any, k: Any, /) -> Any:
    count = integer(k, "k")
    if count < 0:
        raise ValueError("number of bits must be non-negative")
    if count > 63:
        raise OverflowError(
            "an int of so many random bits may not fit in 64 bits; ask for up to 63"
        )
    return int(_bits(self, count)) if count else 0


def _below(stream: Any, end: Any) -> Any:
    while True:
        value = int(_bits(stream, end.bit_length()))
        if value < end:
            return value


def _from_range(stream: Any, start: Any, stop: Any, step: Any) -> Any:
    values = range(start, stop, step)
    if not values:
        raise ValueError("empty range for randrange()")
    return integer(start) + integer(step) * _below(stream, len(values))


def _randrange(self: Any, start: Any, stop: Any = None, step: Any = 1) -> Any:
    return (
        _from_range(self, 0, start, step) if stop is None else _from_range(self, start, stop, step)
    )


def _randint(self: Any, a: Any, b: Any) -> Any:
    return _from_range(self, a, integer(b) + 1, 1)


# With checks, since a range may be longer than an int can say.
STREAM_METHODS[PYTHON].update(
    randrange=Overload(_randrange, checks=True), randint=Overload(_randint, checks=True)
)

_item_of = intrinsic(
    lambda builder, items, i: as_sequential(builder, items).item(i.within(0, 2**62))
)


@intrinsic
def _items_at(builder: Builder, population: Any, places: Any) -> Any:
    items, view = as_sequential(builder, population), places.stored()

    def item(i: Scalar) -> Any:
        place = from_value(builder, view.load([i])).converted(int)
        return items.item(place.within(0, items.count.high))

    return list_from(builder, Sequential(view.shape[0], item))


@method(PYTHON)
def _choice(self: Any, seq: Any) -> Any:
    if len(seq) == 0:
        raise IndexError("Cannot choose from an empty sequence")
    return _item_of(seq, _below(self, len(seq)))


@method(PYTHON)
def _shuffle(self: Any, x: Any) -> None:
    if isinstance(x, np.ndarray):
        # On more axes, Python's swap of two rows would lose one of them.
        require_rank("what is shuffled", x, 1, 1)
    for i in range(len(x) - 1, 0, -1):
        j = _below(self, i + 1)
        x[i], x[j] = x[j], x[i]


@method(PYTHON)
def _sample(self: Any, population: Any, k: Any) -> Any:
    count, wanted = len(population), integer(k, "k")
    if not 0 <= wanted <= count:
        raise ValueError("Sample larger than population or is negative")
    places = np.empty(wanted, np.int64)
    # Python chooses its method by the memory that a set of that size would take.
    if count <= 21 + (4 ** math.ceil(math.log(3 * wanted, 4)) if wanted > 5 else 0):
        pool = np.arange(count)
        for i in range(wanted):
            j = _below(self, count - i)
            places[i], pool[j] = pool[j], pool[count - i - 1]
    else:
        seen, found = new_set(wanted), 0
        while found < wanted:
            places[found] = _below(self, count)
            found += int(is_new(seen, places[found]))
    return _items_at(population, places)


@method(PYTHON)
def _choices(
    self: Any, population: Any, weights: Any = None, *, cum_weights: Any = None, k: Any = 1
) -> Any:
    count, places = len(population), np.empty(max(k, 0), np.int64)
    if weights is not None and cum_weights is not None:
        refuse("choices() takes weights or cum_weights, and not both")
    if count == 0 and (k > 0 or weights is not None or cum_weights is not None):
        raise IndexError("Cannot choose from an empty sequence")
    if weights is None and cum_weights is None:
        for i in range(len(places)):
            places[i] = math.floor(self.random() * count)
        return _items_at(population, places)
    totals = np.asarray(cum_weights) if weights is None else np.cumsum(weights)
    if len(totals) != count:
        raise ValueError("The number of weights does not match the population")
    if not 0 < totals[-1] < np.inf:
        raise ValueError("Total of weights must be finite and greater than zero")
    for i in range(len(places)):
        places[i] = np.searchsorted(totals[:-1], self.random() * totals[-1], "right")
    return _items_at(population, places)
