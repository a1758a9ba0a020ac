from collections.abc import Callable, Sequence
from typing import Any

def make_ufunc(
    name: str,
    doc: str,
    inputs: int,
    loops: Sequence[tuple[Sequence[Any], Callable[..., Any]]],
    signature: str | None,
    axes: tuple[tuple[int, ...], ...],
    identity: Any,
) -> Any: ...
