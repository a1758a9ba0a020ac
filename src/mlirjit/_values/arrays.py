"""One door for arrays: anything that shares its memory becomes a NumPy view of that memory."""

from __future__ import annotations

from mlirjit._base.typing import TYPE_CHECKING
from mlirjit._native.values import ArrayHolder
from mlirjit._values.meanings import check_elements, check_unlabelled

if TYPE_CHECKING:
    from typing import Any

    from numpy.typing import NDArray


def as_array(value: Any, label: str = "array") -> NDArray[Any] | None:
    """A plain view of `value`'s memory, or None if it is not an array of any kind.

    Raises TypeError if the view would lose what the elements mean.
    """
    import numpy as np

    if type(value) is np.ndarray:
        return value
    if isinstance(value, ArrayHolder):
        return value._array
    if isinstance(value, np.generic):
        return _read_only(np.asarray(value))
    check_elements(label, value)
    check_unlabelled(label, value)
    if isinstance(value, np.ndarray):
        return np.asarray(value)
    try:
        buffer = memoryview(value)
    except (TypeError, ValueError, BufferError) as refusal:
        if hasattr(value, "__dlpack__"):
            return _from_dlpack(value)
        if not isinstance(refusal, TypeError):
            raise
        return np.asarray(value) if hasattr(value, "__array_interface__") else None
    return np.asarray(buffer)


def _read_only(array: NDArray[Any]) -> NDArray[Any]:
    array.flags.writeable = False
    return array


def _from_dlpack(tensor: Any) -> NDArray[Any]:
    from mlirjit._values.dlpack import from_dlpack

    if getattr(tensor, "requires_grad", False) is True:
        # It has passed the gate, so no gradient is being recorded.
        tensor = tensor.detach()
    for flag, resolve in (("is_conj", "resolve_conj"), ("is_neg", "resolve_neg")):
        if hasattr(tensor, resolve) and getattr(tensor, flag)():
            # PyTorch has put off a change of sign, which DLPack cannot state. This is a copy.
            return _read_only(_from_dlpack(getattr(tensor, resolve)()))
    return from_dlpack(tensor)


def overlaps_itself(array: NDArray[Any]) -> bool:
    """Whether two of its elements share memory, as those of a sliding window do."""
    import numpy as np

    if array.flags.forc:
        return False
    # Two such elements differ first along some axis, and can be shifted to the start of it.
    parts = (array[(0,) * axis] for axis in range(array.ndim))
    return any(np.shares_memory(part[:1], part[1:]) for part in parts)
