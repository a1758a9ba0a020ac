"""Tuples within tuples, and the values at their ends."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from mlirjit._frontend.values.values import rebuilt


def leaves_of(tree: Any) -> list[Any]:
    if isinstance(tree, tuple | list):
        return [leaf for item in tree for leaf in leaves_of(item)]
    return [tree]


def shaped_like(tree: Any, leaves: Iterable[Any]) -> Any:
    remaining = iter(leaves)

    def build(part: Any) -> Any:
        if isinstance(part, tuple | list):
            return rebuilt(part, list(map(build, part)))
        return next(remaining)

    return build(tree)
