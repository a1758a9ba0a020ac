from collections.abc import Callable
from typing import Any

from mlirjit._base.options import Options
from mlirjit._native.function import Function
from mlirjit._native.guards import Guards

MAX_VALUES: int

def layout_of(array: Any, fixes_small: bool = False) -> tuple[str, tuple[int | None, ...]]: ...

class Entry:
    key: bytes
    function: Function
    kept: Any
    def __init__(self, key: bytes, function: Function, guards: Guards, kept: Any) -> None: ...

class Dispatcher:
    py_func: Any
    _subject: Any
    _options: Options
    _dialect: Any
    _passes_strings: bool
    _fixed: int
    _entries: tuple[Entry, ...]
    _binding: Guards
    def _take(
        self,
        names: tuple[str | None, ...],
        positional: int,
        defaults: tuple[Any, ...],
        binding: Guards,
    ) -> None: ...
    def _find_entry(self, bound: tuple[Any, ...]) -> tuple[Entry, list[Any]]: ...
    def __call__(self, *arguments: Any, **keywords: Any) -> Any: ...

class Launchable(Dispatcher):
    def __getitem__(self, geometry: tuple[Any, ...]) -> Callable[..., None]: ...

CONTAINER_TYPES: set[type]
OBJECT_TYPES: set[type]
