"""NumPy arrays on memory that something else owns."""

from __future__ import annotations

from collections.abc import Sequence

from mlirjit._base.typing import TYPE_CHECKING

if TYPE_CHECKING:
    from typing import Any

    import numpy as np
    from numpy.typing import NDArray


class _ForeignMemory:
    def __init__(self, interface: dict[str, object], owner: object) -> None:
        self.__array_interface__ = interface
        self.owner = owner


def view_address(
    address: int,
    shape: Sequence[int],
    dtype: np.dtype[Any],
    strides: Sequence[int] | None,
    owner: object,
    writable: bool,
) -> NDArray[Any]:
    """An array on foreign memory, which keeps `owner` alive. Strides count elements."""
    import numpy as np

    interface = {
        "version": 3,
        "data": (address or dtype.alignment, not writable),
        "shape": tuple(shape),
        "strides": None if strides is None else tuple(step * dtype.itemsize for step in strides),
        # The interface cannot name a dtype from outside NumPy.
        "typestr": f"|V{dtype.itemsize}",
    }
    return np.asarray(_ForeignMemory(interface, owner)).view(dtype)
