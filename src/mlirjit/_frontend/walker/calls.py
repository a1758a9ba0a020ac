"""What a walker needs from the program whose function it walks."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Protocol

from mlirjit._frontend.ir.builder import Builder
from mlirjit._frontend.walker.captures import Captures


class Calls(Protocol):
    captures: Captures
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
