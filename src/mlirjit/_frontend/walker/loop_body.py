"""A loop's body, once the types of the variables that it carries are settled."""

from __future__ import annotations

from typing import Any, NamedTuple

from mlirjit._frontend.ir.builder import Block
from mlirjit._frontend.ir.ssa import SSAValue


class Body(NamedTuple):
    names: list[str]
    entry: list[Any]
    pattern: list[Any]
    arguments: list[SSAValue]
    block: Block
    # The carried values at its end, and the jumps that leave the loop.
    final: list[Any]
    exits: frozenset[int]
