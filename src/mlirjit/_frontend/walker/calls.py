"""What a walker needs from the program whose function it walks."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from mlirjit._frontend.ir.builder import Builder
from mlirjit._frontend.walker.captures import Captures


class Calls(Protocol):
    captures: Captures
    # The exceptions and named tuples that the program hands to Python.
    classes: dict[str, type]

    def call(
        self,
        builder: Builder,
        function: Any,
        arguments: Sequence[Any],
        keywords: Mapping[str, Any],
        name: str,
    ) -> Any:
        """Emits a call of anything that is callable. `name` is how the source spells it."""
