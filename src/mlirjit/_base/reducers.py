"""How objects pickle and copy themselves.

That takes layers above the objects' own, so the top package fills in this table.
"""

from __future__ import annotations

from collections.abc import Callable

from mlirjit._base.typing import TYPE_CHECKING

if TYPE_CHECKING:
    from typing import Any

REDUCERS: dict[str, Callable[..., Any]] = {}
