"""The sparse_tensor dialect's storage, for any encoding: to it from entries, and back."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


@dataclass(frozen=True)
class Level:
    format: str
    unique: bool
    ordered: bool
    # Its coordinate is that of this axis, or a quotient or a remainder of it.
    axis: int
    divisor: int = 1
    modulus: int = 0
    # In a structured level: how many entries of each group are stored.
    stored: int = 0

    def size(self, shape: tuple[int, ...]) -> int:
        return self.modulus or shape[self.axis] // self.divisor

    def coordinates(self, indices: Array) -> Array:
        return indices % self.modulus if self.modulus else indices // self.divisor


@dataclass
class Storage:
    """Each dict has a buffer for the levels whose format needs one."""

    shape: tuple[int, ...]
    positions: dict[int, Array]
    coordinates: dict[int, Array]
    values: Array


def _fill_groups(level: Level, parents: Array, count: int, at: Array) -> tuple[Array, Array]:
    """Each entry's position in a structured level, and the coordinates of all that it stores."""
    is_stored = np.zeros((count, level.modulus), bool)
    is_stored[parents, at] = True
    spare = level.stored - is_stored.sum(1, keepdims=True)
    if (spare < 0).any():
        raise ValueError(f"more than {level.stored} of a group of {level.modulus} are not zero")
    is_stored |= np.cumsum(~is_stored, 1) <= spare
    return np.cumsum(is_stored).reshape(is_stored.shape)[parents, at] - 1, is_stored.nonzero()[1]


def pack(levels: list[Level], shape: tuple[int, ...], indices: Any, values: Array) -> Storage:
    """From the indices, along each axis, of entries that are distinct but in any order."""
    columns = [level.coordinates(indices[level.axis].astype(np.int64)) for level in levels]
    order = np.lexsort(columns[::-1])
    storage = Storage(shape, {}, {}, values)
    # Each entry's position in the level above, and how many positions that level has.
    parents, count = np.zeros(len(values), np.int64), 1
    for depth, (level, column) in enumerate(zip(levels, columns, strict=True)):
        at = column[order]
        if level.format == "dense":
            parents, count = parents * level.size(shape) + at, count * level.size(shape)
        elif level.format == "structured":
            parents, storage.coordinates[depth] = _fill_groups(level, parents, count, at)
            count *= level.stored
        elif level.format == "singleton":
            storage.coordinates[depth] = np.zeros(count, np.int64)
            storage.coordinates[depth][parents] = at
            if not np.array_equal(storage.coordinates[depth][parents], at):
                raise ValueError(f"level {depth} has room for one entry under each of its parents")
        else:
            is_new = np.ones(len(at), bool)
            if level.unique:
                is_new[1:] = (parents[1:] != parents[:-1]) | (at[1:] != at[:-1])
            bounds = np.searchsorted(parents[is_new], np.arange(count + 1))
            # A loose level has a start and an end for each parent.
            is_loose = level.format == "loose_compressed"
            storage.positions[depth] = np.repeat(bounds, 2)[1:] if is_loose else bounds
            storage.coordinates[depth] = at[is_new]
            parents, count = np.cumsum(is_new) - 1, int(bounds[-1])
    storage.values = np.zeros(count, values.dtype)
    storage.values[parents] = values[order]
    return storage


def _ranges(starts: Array, lengths: Array) -> Array:
    """The concatenation of `range(start, start + length)` for each pair."""
    offsets: Array = np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
    return offsets + np.arange(len(offsets))


def unpack(levels: list[Level], storage: Storage) -> tuple[tuple[Array, ...], Array]:
    """The indices along each axis, and the value, of each stored entry."""
    places = np.zeros(1, np.int64)
    indices = [places] * len(storage.shape)
    for depth, level in enumerate(levels):
        if depth in storage.positions:
            first = places * (2 if level.format == "loose_compressed" else 1)
            starts, ends = (storage.positions[depth][first + i].astype(np.int64) for i in (0, 1))
        else:
            width = level.size(storage.shape) if level.format == "dense" else level.stored or 1
            starts, ends = places * width, (places + 1) * width
        places = _ranges(starts, lengths := ends - starts)
        indices = [np.repeat(index, lengths) for index in indices]
        if level.format == "dense":
            at = places - np.repeat(starts, lengths)
        else:
            at = storage.coordinates[depth][places].astype(np.int64)
        indices[level.axis] += at * level.divisor
    return tuple(indices), storage.values[places]
