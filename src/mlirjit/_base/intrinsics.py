"""What a kernel calls. These stand for the compiled forms, and do nothing by themselves."""

from __future__ import annotations

from mlirjit._base.typing import TYPE_CHECKING

if TYPE_CHECKING:
    from typing import Any


def _outside(name: str) -> Exception:
    return RuntimeError(
        f"mlirjit.{name}() works only in a kernel, as kernel[grid, block](...) runs it"
    )


def thread_id(axis: int = 0) -> int:
    """The thread's place in its block, along axis 0, 1 or 2."""
    raise _outside("thread_id")


def block_id(axis: int = 0) -> int:
    """The block's place in the grid."""
    raise _outside("block_id")


def block_dim(axis: int = 0) -> int:
    """How many threads a block has along the axis."""
    raise _outside("block_dim")


def grid_dim(axis: int = 0) -> int:
    """How many blocks the grid has along the axis."""
    raise _outside("grid_dim")


def global_id(axis: int = 0) -> int:
    """`block_id(axis) * block_dim(axis) + thread_id(axis)`."""
    raise _outside("global_id")


def shared(shape: int | tuple[int, ...], dtype: Any = float) -> Any:
    """An array that the block's threads have in common. It starts with nothing written."""
    raise _outside("shared")


def barrier() -> None:
    """Waits for every thread of the block that has not returned."""
    raise _outside("barrier")


def atomic_add(array: Any, index: int | tuple[int, ...], value: Any) -> Any:
    """Adds to one element, whatever other threads do meanwhile. Returns what it held before."""
    raise _outside("atomic_add")
