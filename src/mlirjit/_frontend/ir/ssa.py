"""Values of any type of MLIR, and lists of them as its syntax has them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple


class Held(NamedTuple):
    name: str
    type: str


def listed(values: Sequence[Held]) -> str:
    """As `scf.yield` and `return` take them."""
    return f"{names_of(values)} : {types_of(values)}" if values else ""


def names_of(values: Sequence[Held]) -> str:
    return ", ".join(value.name for value in values)


def types_of(values: Sequence[Held]) -> str:
    return ", ".join(value.type for value in values)


def declared(values: Sequence[Held]) -> str:
    return ", ".join(f"{name}: {type_}" for name, type_ in values)


def defining(values: Sequence[Held]) -> str:
    return f"{names_of(values)} = " if values else ""
