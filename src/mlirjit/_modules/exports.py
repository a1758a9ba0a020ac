"""`Module.symbols`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from mlirjit._base.typing import TYPE_CHECKING
from mlirjit._modules.library import Library
from mlirjit._values.signature import ValueSpec

if TYPE_CHECKING:
    from typing import Any


class Exports(Mapping[str, "Any"]):
    """A module's public functions, and its public globals as arrays on their own memory."""

    def __init__(
        self, functions: Mapping[str, Any], described: list[dict[str, Any]], library: Library
    ) -> None:
        self._functions = functions
        self._library = library
        specs = [(item, ValueSpec(item, f"@{item['name']}")) for item in described]
        self._globals = {
            item["name"]: (item["symbol"], spec)
            for item, spec in specs
            if spec.is_supported and not item["external"]
        }

    def __getitem__(self, name: str) -> Any:
        if name in self._functions:
            return self._functions[name]
        return self._library.view_global(*self._globals[name])

    def __iter__(self) -> Iterator[str]:
        return iter([*self._functions, *self._globals])

    def __len__(self) -> int:
        return len(self._functions) + len(self._globals)

    def __repr__(self) -> str:
        return f"<mlirjit symbols: {', '.join(self)}>"
