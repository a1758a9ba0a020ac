from collections.abc import Callable, Iterable
from typing import Any

from mlirjit._native.function import Function
from mlirjit._options import Options

MAX_VALUES: int

def layout_of(array: Any) -> tuple[str, tuple[int | None, ...]]: ...

class Guard:
    def __init__(self, owner: object, key: object, value: object, is_item: bool) -> None: ...

class Entry:
    key: bytes
    function: Function
    globals: tuple[Any, ...]
    kept: Any
    def __init__(
        self,
        key: bytes,
        function: Function,
        guards: Iterable[Guard],
        global_arrays: Iterable[Any],
        kept: Any,
    ) -> None: ...
    def is_current(self) -> bool: ...

class Dispatcher:
    py_func: Any
    _subject: Any
    _options: Options
    _entries: tuple[Entry, ...]
    def _take(
        self, names: tuple[str | None, ...], positional: int, defaults: tuple[Any, ...]
    ) -> None: ...
    def _find_entry(self, bound: tuple[Any, ...]) -> Entry: ...
    def __call__(self, *arguments: Any, **keywords: Any) -> Any: ...

class Launchable(Dispatcher):
    def __getitem__(self, geometry: tuple[Any, ...]) -> Callable[..., None]: ...
