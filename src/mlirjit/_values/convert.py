"""The slow half of passing an argument: converting it, or saying what is wrong with it."""

from __future__ import annotations

import operator
import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from mlirjit._native.function import Function
from mlirjit._values.arrays import as_array, overlaps_itself
from mlirjit._values.meanings import check_elements
from mlirjit._values.value_types import ValueType

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


def convert(spec: ValueType, value: object) -> object:
    if spec.kind == "scalar":
        return _scalar(spec, value)
    if spec.kind == "pointer":
        return _pointer(spec, value)
    return _array(spec, value)


def dense_copy(spec: ValueType, value: object) -> NDArray[Any]:
    import numpy as np

    is_transposed = (spec.strides or [None])[0] == 1
    return np.asarray(_view(spec, value, "an array"), order="F" if is_transposed else "C")


def as_destination(result: ValueType, value: object) -> NDArray[Any]:
    """What `out=` has for a tensor result, as an array of any layout."""
    spec = ValueType(result.description | {"written": True}, f"out, for {result.label}")
    array = _view(spec, value, "an array")
    check_dtype(spec, array.dtype)
    check_shape(spec, array.shape)
    _check_memory(spec, array)
    return array


def mismatch(spec: ValueType, expected: str, got: str, remedy: str = "") -> str:
    return f"{spec.label}: expected {expected} for {spec.text}, got {got}" + (
        f"; {remedy}" if remedy else ""
    )


def wrong_type(spec: ValueType, expected: str, value: object) -> TypeError:
    return TypeError(mismatch(spec, expected, type(value).__name__, remedy_for(value)))


def remedy_for(value: object) -> str:
    """For what a model takes in PyTorch or JAX, and its compiled function does not."""
    if type(value).__name__ == "PRNGKeyArray":
        return "pass a key as jax.random.key_data(key)"
    leaves = "as *jax.tree.leaves(tree) gives them"
    if isinstance(value, Mapping):
        return f"pass its items by name, as **batch, or its arrays in order, {leaves}"
    is_tree = hasattr(value, "__dataclass_fields__") or (
        isinstance(value, tuple | list)
        and any(getattr(x, "shape", ()) or isinstance(x, Mapping) for x in value[:8])
    )
    return f"if it holds several arguments, pass each, {leaves}" * is_tree


def _number(value: Any) -> Any:
    """The Python number in a NumPy scalar or in any array of rank 0."""
    if getattr(value, "shape", None) == () and hasattr(value, "item"):
        return value.item()
    return value


def _scalar(spec: ValueType, value: object) -> bool | int | float | complex:
    check_elements(spec.label, value)
    number = _number(value)
    is_array = getattr(number, "shape", ()) != ()
    if spec.element.dtype == "bool" or spec.element.bounds:
        if is_array or not hasattr(number, "__index__"):
            raise wrong_type(spec, "an int" if spec.element.bounds else "a bool", value)
        integer = operator.index(number)
        lowest, highest = spec.element.bounds or (-1, 1)
        if not lowest <= integer <= highest:
            got = str(integer) if integer.bit_length() < 256 else f"{integer.bit_length()} bits"
            raise OverflowError(mismatch(spec, f"{lowest} to {highest}", got))
        return integer if spec.element.bounds else bool(integer)

    wants_complex = spec.element.dtype.startswith("complex")
    is_complex = (
        isinstance(number, complex) or getattr(getattr(number, "dtype", 0), "kind", 0) == "c"
    )
    is_real = not is_complex and (hasattr(number, "__float__") or hasattr(number, "__index__"))
    if is_array or not (is_real or (wants_complex and is_complex)):
        raise wrong_type(spec, "a number" if wants_complex else "a real number", value)
    try:
        return complex(number) if wants_complex else float(number)
    except OverflowError:
        raise OverflowError(mismatch(spec, "a number", "one too large for a float")) from None


def _pointer(spec: ValueType, value: Any) -> tuple[int, object]:
    """The address, and what must stay alive while it is used."""
    if value is None:
        return 0, None
    if isinstance(value, int) and not isinstance(value, bool):
        if not 0 <= value < 1 << 64:
            raise OverflowError(mismatch(spec, "an address", str(value)))
        return value, None
    if ctypes := sys.modules.get("ctypes"):
        kinds = (ctypes.c_void_p, ctypes.c_char_p, ctypes._Pointer, ctypes._CFuncPtr)
        if isinstance(value, kinds) or type(value).__name__ == "CArgObject":
            return ctypes.cast(value, ctypes.c_void_p).value or 0, value
    if isinstance(value, bytes | str):
        return _c_string(spec, value)
    if isinstance(value, Function):
        return _pointer(spec, value.ctypes)
    array = _view(spec, value, "an array, an address, a string, a Function or None")
    is_from_ctypes = any(base.__module__ == "_ctypes" for base in type(value).__mro__)
    if spec.description.get("descriptor") == "argument" and not is_from_ctypes:
        return _lowered_memref(spec, array)
    _check_pointee(spec, array)
    _check_memory(spec, array)
    if not array.flags.c_contiguous:
        raise ValueError(_wrong_layout(spec, array, "a C-contiguous array"))
    return array.ctypes.data, array


def _c_string(spec: ValueType, text: bytes | str) -> tuple[int, object]:
    """A copy, since nothing says whether an external function writes to it."""
    import ctypes

    if spec.description.get("stored"):
        remedy = "the function writes to it, so pass a bytearray"
        raise ValueError(mismatch(spec, "writable memory", type(text).__name__, remedy))
    if isinstance(text, str):
        if "\0" in text:
            raise ValueError(mismatch(spec, "a C string", "a str with a null character"))
        text = text.encode(errors="surrogateescape")
    copy = ctypes.create_string_buffer(bytes(text))
    return ctypes.addressof(copy), copy


def _lowered_memref(spec: ValueType, array: NDArray[Any]) -> tuple[int, object]:
    """For a pointer of MLIR's C interface, which is to a descriptor."""
    import ctypes

    rank = spec.description.get("rank", array.ndim)
    description = {"kind": "memref", "element": "any", "text": "a memref", "written": True}
    memref = ValueType(description | ({"shape": [None] * rank} if rank >= 0 else {}), spec.label)
    descriptor = descriptor_for(memref, array)
    return ctypes.addressof(descriptor), descriptor


def descriptor_for(spec: ValueType, value: object) -> Any:
    """MLIR's descriptor of an array, in ctypes. It raises as a call would if that does not fit."""
    import ctypes
    import math

    array = _array(spec, value)
    address, offset = array.ctypes.data, spec.offset or 0
    # The type's own strides hold for an axis of one element, where NumPy leaves any.
    dense = [math.prod(array.shape[axis + 1 :]) for axis in range(array.ndim)]
    wanted = dense if spec.is_dense else spec.strides or [None] * array.ndim
    strides = [
        found // array.itemsize if stride is None else stride
        for stride, found in zip(wanted, array.strides, strict=True)
    ]
    fields = [address, address - offset * array.itemsize, offset, *array.shape, *strides]
    descriptor: Any = (ctypes.c_int64 * len(fields))(*fields)
    descriptor.owner = array
    if spec.is_unranked:
        ranked, descriptor = descriptor, (ctypes.c_int64 * 2)(array.ndim)
        descriptor[1], descriptor.owner = ctypes.addressof(ranked), ranked
    return descriptor


def _check_pointee(spec: ValueType, array: NDArray[Any]) -> None:
    """Where all that goes through a pointer is one type. Bytes and records may hold anything."""
    if not spec.element.dtype or array.itemsize == 1 or array.dtype.kind not in "iufc":
        return
    if array.real.dtype.newbyteorder("=") not in spec.element.accepted_dtypes():
        remedy = "that is what the function reads or writes; to insist, pass a .view('uint8')"
        raise TypeError(
            mismatch(spec, f"dtype {spec.element.dtype_names}", str(array.dtype), remedy)
        )


def _view(spec: ValueType, value: object, expected: str) -> NDArray[Any]:
    try:
        array = as_array(value, spec.label)
    except (BufferError, ValueError) as error:
        raise ValueError(f"{spec.label}: {error}") from error
    if array is None:
        raise wrong_type(spec, expected, value)
    return array


def _array(spec: ValueType, value: object) -> NDArray[Any]:
    import numpy as np

    is_tensor = spec.kind == "tensor"
    if is_tensor and spec.shape == [] and type(value) in (bool, int, float, complex):
        return np.asarray(_scalar(spec, value)).astype(spec.element.numpy_dtype())
    array = _view(spec, value, "an array (NumPy, the buffer protocol or DLPack)")
    check_dtype(spec, array.dtype)
    check_shape(spec, array.shape)
    if is_tensor and array.dtype.isnative:
        return np.require(array, requirements=["C", "A"])
    has_whole_strides = not any(stride % array.itemsize for stride in array.strides)
    if spec.is_numpy and not spec.written and not (array.flags.aligned and has_whole_strides):
        # NumPy code takes these, and they are what Dask and packed records give.
        array = array.copy("A")
    _check_memory(spec, array)
    _check_layout(spec, array)
    if array.nbytes < spec.least_bytes:
        expected = f"at least {spec.least_bytes // array.itemsize} elements"
        raise ValueError(mismatch(spec, expected, str(array.size), "its code accesses that many"))
    if spec.is_numpy and spec.written and overlaps_itself(array):
        remedy = "the function may write to it, so pass a .copy(), or the array that it views"
        raise ValueError(
            mismatch(spec, "distinct elements", "an array that overlaps itself", remedy)
        )
    return array


def check_dtype(spec: ValueType, dtype: np.dtype[Any]) -> None:
    if dtype.newbyteorder("=") not in spec.element.accepted_dtypes():
        remedy = f"convert it with .astype({spec.element.dtype!r})" * (not spec.element.is_unknown)
        raise TypeError(mismatch(spec, f"dtype {spec.element.dtype_names}", str(dtype), remedy))


def check_shape(spec: ValueType, shape: tuple[int, ...]) -> None:
    if spec.shape is None:
        return
    if len(shape) != len(spec.shape):
        got = f"rank {len(shape)}, with shape {shape}"
        raise ValueError(mismatch(spec, f"rank {len(spec.shape)}", got))
    if any(wanted not in (None, size) for wanted, size in zip(spec.shape, shape, strict=True)):
        raise ValueError(mismatch(spec, f"shape {_pattern(spec.shape)}", str(shape)))


def _check_memory(spec: ValueType, array: NDArray[Any]) -> None:
    if not array.dtype.isnative:
        remedy = "convert it with .astype(x.dtype.newbyteorder('='))"
        raise TypeError(mismatch(spec, "native byte order", f"dtype {array.dtype.str}", remedy))
    if not array.flags.aligned:
        expected = f"data aligned to {array.dtype.alignment} bytes"
        raise ValueError(mismatch(spec, expected, "a misaligned array", "pass a .copy()"))
    if spec.written and not array.flags.writeable:
        raise ValueError(
            mismatch(spec, "a writable array", "a read-only one", "the function may write to it")
        )


def _check_layout(spec: ValueType, array: NDArray[Any]) -> None:
    if spec.is_dense:
        if not array.flags.c_contiguous:
            raise ValueError(_wrong_layout(spec, array, "a C-contiguous array"))
        return
    pattern = spec.strides or [None] * array.ndim
    for wanted, stride, size in zip(pattern, array.strides, array.shape, strict=True):
        if size <= 1 or array.size == 0:
            continue
        if stride % array.itemsize:
            raise ValueError(_wrong_layout(spec, array, "strides of whole elements"))
        if wanted not in (None, stride // array.itemsize):
            raise ValueError(_wrong_layout(spec, array, f"strides of {_pattern(pattern)} elements"))


def _wrong_layout(spec: ValueType, array: NDArray[Any], expected: str) -> str:
    is_column_major = spec.strides and spec.strides[0] == 1 and spec.strides[-1] != 1
    remedy = f"pass a copy, such as np.as{'fortran' if is_column_major else 'contiguous'}array(x)"
    if spec.description.get("lowered") and "offset" in spec.description:
        remedy = "its code has those strides built in" + f"; {remedy}" * bool(is_column_major)
    elif spec.description.get("lowered"):
        remedy = (
            f"if its memref had {'this' if is_column_major else 'the default'} layout, {remedy}; "
            "for any other, call it from a func.func that has the types, in a list of sources"
        )
    elif spec.kind == "memref" and not any(stride % array.itemsize for stride in array.strides):
        remedy += f", or declare the layout strided<[{', '.join('?' * array.ndim)}], offset: ?>"
    return mismatch(spec, expected, f"strides of {array.strides} bytes", remedy)


def _pattern(numbers: list[int | None]) -> str:
    return str(tuple(numbers)).replace("None", "?")
