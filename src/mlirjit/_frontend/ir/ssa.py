"""Values of any type of MLIR, and lists of them as its syntax has them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple


class SSAValue(NamedTuple):
    name: str
    type: str


def listed(values: Sequence[SSAValue]) -> str:
    """As `scf.yield` and `return` take them."""
    return f"{names_of(values)} : {types_of(values)}" if values else ""


def names_of(values: Sequence[SSAValue]) -> str:
    return ", ".join(value.name for value in values)


def types_of(values: Sequence[SSAValue]) -> str:
    return ", ".join(value.type for value in values)


def declared(values: Sequence[SSAValue]) -> str:
    return ", ".join(f"{name}: {type_}" for name, type_ in values)


def defining(values: Sequence[SSAValue]) -> str:
    return f"{names_of(values)} = " if values else ""
