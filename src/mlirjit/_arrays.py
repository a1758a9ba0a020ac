"""One door for arrays: anything that shares its memory becomes a NumPy view of that memory."""

from __future__ import annotations

from collections.abc import Sequence

from mlirjit._native.values import ArrayHolder
from mlirjit._typing import TYPE_CHECKING

if TYPE_CHECKING:
    from typing import Any

    import numpy as np
    from numpy.typing import NDArray


def as_array(value: Any) -> NDArray[Any] | None:
    """A view of `value`'s memory, or None if it is not an array of any kind."""
    import numpy as np

    if isinstance(value, ArrayHolder):
        return value._array
    if isinstance(value, np.ndarray):
        return value
    if isinstance(value, np.generic):
        scalar = np.asarray(value)
        scalar.flags.writeable = False
        return scalar
    try:
        buffer = memoryview(value)
    except (TypeError, ValueError, BufferError) as refusal:
        if hasattr(value, "__dlpack__"):
            from mlirjit._dlpack import from_dlpack

            # An immutable array offers a buffer, but cannot for a dtype such as bfloat16.
            return from_dlpack(value, assume_writable=isinstance(refusal, TypeError))
        if not isinstance(refusal, TypeError):
            raise
        return np.asarray(value) if hasattr(value, "__array_interface__") else None
    return np.asarray(buffer)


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
