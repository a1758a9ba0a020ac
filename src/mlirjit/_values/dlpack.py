"""Reading a DLPack capsule. NumPy's own reader refuses bfloat16 and the 8-bit floats."""

from __future__ import annotations

import ctypes
from typing import TYPE_CHECKING, Any

from mlirjit._values.elements import named_dtype
from mlirjit._values.foreign_memory import view_address

if TYPE_CHECKING:
    from numpy.typing import NDArray

# The CPU, and the host memory that CUDA and ROCm pin.
_HOST_DEVICES = (1, 3, 11)
_READ_ONLY, _IS_COPY = 1, 2
_SIZED_TYPES = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex"}
_BYTE_FLOATS = ("e3m4", "e4m3", "e4m3b11fnuz", "e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz", "e8m0fnu")
_BYTE_TYPES = {6: "bool"} | {code: f"float8_{name}" for code, name in enumerate(_BYTE_FLOATS, 7)}


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_size_t),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


class _VersionedTensor(ctypes.Structure):
    _fields_ = (
        ("major", ctypes.c_uint32),
        ("minor", ctypes.c_uint32),
        ("manager", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("tensor", _Tensor),
    )


_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_size_t, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def open_capsule(capsule: object) -> tuple[bytes | None, int]:
    name = _capsule_name(capsule)
    return name, _capsule_pointer(capsule, name)


def from_dlpack(producer: Any) -> NDArray[Any]:
    """A capsule from before DLPack 1.0 cannot say that it is writable, so its view is not."""
    try:
        capsule = producer.__dlpack__(max_version=(1, 1))
    except TypeError:
        capsule = producer.__dlpack__()
    # The capsule is left unconsumed, so it frees the tensor itself when the view has gone.
    name, address = open_capsule(capsule)
    if name == b"dltensor":
        tensor, writable = _Tensor.from_address(address), False
    elif name == b"dltensor_versioned" and _VersionedTensor.from_address(address).major == 1:
        versioned = _VersionedTensor.from_address(address)
        tensor, writable = versioned.tensor, not versioned.flags & (_READ_ONLY | _IS_COPY)
    else:
        raise BufferError("its DLPack capsule is of a version that we cannot read")

    if tensor.device_type not in _HOST_DEVICES:
        raise BufferError(f"its memory is on DLPack device {tensor.device_type}, not on the CPU")
    return view_address(
        tensor.data + tensor.byte_offset,
        tensor.shape[: tensor.ndim] if tensor.ndim else (),
        _dtype(tensor),
        tensor.strides[: tensor.ndim] if tensor.strides else None,
        capsule,
        writable,
    )


def _dtype(tensor: _Tensor) -> Any:
    try:
        if tensor.lanes == 1 and tensor.bits == 8 and tensor.code in _BYTE_TYPES:
            return named_dtype(_BYTE_TYPES[tensor.code])
        if tensor.lanes == 1 and tensor.code in _SIZED_TYPES:
            return named_dtype(f"{_SIZED_TYPES[tensor.code]}{tensor.bits}")
    except (TypeError, AttributeError):
        pass
    raise BufferError(f"NumPy has no dtype for DLPack type {tensor.code} of {tensor.bits} bits")
