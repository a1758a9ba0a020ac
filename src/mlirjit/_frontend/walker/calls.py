"""What a walker needs from the program whose function it walks."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

from mlirjit._frontend.ir.builder import Builder
from mlirjit._frontend.ir.facts import Facts
from mlirjit._frontend.walker.captures import Captures


class Host(Protocol):
    captures: Captures
    facts: Facts
    # The exceptions and named tuples that the program hands to Python.
    classes: dict[str, type]
    # A measure of the work so far, for the inliner.
    nodes_walked: int
    # By a loop's program point: its variables' first types, and the pattern that they settled on.
    settled_loops: dict[Hashable, dict[str, tuple[Hashable, Any]]]

    def call(
        self,
        builder: Builder,
        function: Any,
        arguments: Sequence[Any],
        keywords: Mapping[str, Any],
        name: str,
    ) -> Any:
        """Emits a call of anything that is callable. `name` is how the source spells it."""

    def context(self, builder: Builder) -> Callable[[], AbstractContextManager[None]]:
        """What returns, for a while, to the function that is being walked now."""
