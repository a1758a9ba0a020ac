"""An address with a signature."""

from __future__ import annotations

from mlirjit._base.typing import NamedTuple


class Symbol(NamedTuple):
    """Something native. Its signature is an LLVM function type, or "" if there is none to check."""

    address: int
    signature: str = ""

    def __index__(self) -> int:
        return self.address
