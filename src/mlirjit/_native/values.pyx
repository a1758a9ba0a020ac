# cython: cdivision=True, auto_pickle=False
"""Python values to slots and back, by a plan that is made once for each parameter."""

from cpython.buffer cimport PyObject_GetBuffer
from cpython.complex cimport Py_complex, PyComplex_AsCComplex, PyComplex_CheckExact
from cpython.float cimport PyFloat_AS_DOUBLE, PyFloat_Check
from cpython.long cimport PyLong_AsLongLongAndOverflow, PyLong_Check
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from cpython.object cimport Py_TPFLAGS_HEAPTYPE, PyObject, PyObject_TypeCheck, PyTypeObject
from cpython.ref cimport Py_INCREF
from libc.stdint cimport int64_t, uint16_t, uint64_t, uintptr_t

from mlirjit._native cimport ndarray as np
from mlirjit._native.ndarray cimport PyArrayObject, npy_intp
from mlirjit._native.runtime cimport (
    mlirjit_bf16_to_float,
    mlirjit_double_to_bf16,
    mlirjit_double_to_f16,
    mlirjit_f16_to_float,
    mlirjit_slot,
)


cdef extern from *:
    """
    #define MLIRJIT_DYNAMIC INT64_MIN
    #if PY_VERSION_HEX >= 0x030C0000
    #define mlirjit_is_small_int(o) PyUnstable_Long_IsCompact((PyLongObject *)(o))
    #define mlirjit_small_int(o) PyUnstable_Long_CompactValue((PyLongObject *)(o))
    #else
    #define mlirjit_is_small_int(o) ((size_t)(Py_SIZE(o) + 1) <= 2)
    #define mlirjit_small_int(o) (Py_SIZE(o) * (Py_ssize_t)((PyLongObject *)(o))->ob_digit[0])
    #endif
    """
    const int64_t DYNAMIC "MLIRJIT_DYNAMIC"
    bint mlirjit_is_small_int(PyObject *)
    Py_ssize_t mlirjit_small_int(PyObject *)
    # On borrowed pointers, so that Cython counts no references.
    double double_of "PyFloat_AS_DOUBLE"(PyObject *)
    PyTypeObject PyFloat_Type, PyLong_Type, PyBool_Type
    PyObject *Py_True

cdef dict SCALAR_KINDS = {
    "bool": BOOL, "float16": F16, "bfloat16": BF16, "float32": F32, "float64": F64,
    "complex64": COMPLEX64, "complex128": COMPLEX128,
}

# Null until NumPy has been imported, which waits for the first array.
cdef PyTypeObject *array_type = NULL


cdef int import_numpy() except -1:
    global array_type
    if array_type == NULL:
        np._import_array()
        array_type = &np.PyArray_Type
    return 0


cdef class ArrayHolder:
    """The base of MemRef, so that a call reaches its array without running Python code."""

    def __init__(self, array):
        self._array = array

    def __getbuffer__(self, Py_buffer *buffer, int flags):
        PyObject_GetBuffer(self._array, buffer, flags)


cdef class Parameter:
    """An argument or a result, at its place among the slots."""

    def __cinit__(self, spec, int slot, int spare_slot):
        cdef Plan *plan = &self.plan
        self.spec = spec
        plan.parameter = <PyObject *>self
        plan.slot = slot
        plan.spare_slot = spare_slot
        plan.extension_dtype = -1
        plan.is_numpy = spec.is_numpy
        plan.required_flags = np.NPY_ARRAY_WRITEABLE if spec.written else 0
        if spec.kind == "pointer":
            plan.kind = OBJECT if spec.description.get("object") else POINTER
        elif spec.kind == "scalar":
            plan.kind = SCALAR_KINDS.get(spec.element.dtype, INTEGER)
            if plan.kind == INTEGER:
                plan.lowest, plan.highest = spec.element.bounds
                plan.result_mask = plan.highest if plan.lowest == 0 else 0
        else:
            plan_array(plan, spec)

    def __dealloc__(self):
        PyMem_Free(self.plan.shape)

    cdef object numpy_dtype(self):
        cdef int number
        if self.dtype is None:
            import_numpy()
            for dtype in self.spec.element.accepted_dtypes():
                number = dtype.num
                if number < 64:
                    self.plan.dtypes |= <uint64_t>1 << number
                else:
                    self.plan.extension_dtype = number
            self.dtype = self.spec.element.numpy_dtype()
            self.plan.usual_dtype = <void *>self.dtype
        return self.dtype


cdef int plan_array(Plan *plan, spec) except -1:
    plan.kind = TENSOR if spec.kind == "tensor" else MEMREF
    plan.item_shift = spec.element.itemsize.bit_length() - 1
    plan.rank = -1 if spec.shape is None else len(spec.shape)
    plan.is_dense = spec.is_dense
    plan.offset = spec.offset or 0
    plan.least_bytes = spec.least_bytes
    plan.required_flags |= np.NPY_ARRAY_ALIGNED
    if plan.is_dense:
        plan.required_flags |= np.NPY_ARRAY_C_CONTIGUOUS
    plan.is_any_vector = plan.is_dense and spec.shape == [None] and not plan.least_bytes
    if plan.rank <= 0:
        return 0
    plan.shape = <int64_t *>PyMem_Malloc(2 * plan.rank * sizeof(int64_t))
    if plan.shape == NULL:
        raise MemoryError
    plan.strides = plan.shape + plan.rank
    for axis, size in enumerate(spec.shape):
        stride = None if plan.is_dense else spec.strides[axis]
        plan.shape[axis] = DYNAMIC if size is None else size
        plan.strides[axis] = DYNAMIC if stride is None else stride
    return 0


cdef inline bint pack_array(const Plan *plan, PyArrayObject *array, mlirjit_slot *slots) noexcept:
    cdef int number = np.PyArray_TYPE(array)
    cdef int rank = np.PyArray_NDIM(array)
    cdef int axis
    cdef npy_intp *sizes = np.PyArray_DIMS(array)
    cdef int64_t dense_stride = 1
    cdef mlirjit_slot *descriptor = slots + plan.slot
    if number >= 64 or not (plan.dtypes >> number) & 1:
        if number != plan.extension_dtype:
            return False
    if (np.PyArray_FLAGS(array) & plan.required_flags != plan.required_flags
            or not np.PyArray_ISNOTSWAPPED(array)):
        return False
    if plan.rank < 0:
        descriptor[0].i64 = rank
        descriptor[1].pointer = slots + plan.spare_slot
        descriptor = slots + plan.spare_slot
    elif rank != plan.rank:
        return False

    descriptor[0].pointer = np.PyArray_BYTES(array)
    descriptor[1].i64 = descriptor[0].i64 - plan.offset * (<int64_t>1 << plan.item_shift)
    descriptor[2].i64 = plan.offset
    for axis in range(rank - 1, -1, -1):
        if plan.rank > 0 and plan.shape[axis] != DYNAMIC and plan.shape[axis] != sizes[axis]:
            return False
        descriptor[3 + axis].i64 = sizes[axis]
        descriptor[3 + rank + axis].i64 = dense_stride
        dense_stride *= sizes[axis]
    if plan.is_dense:
        return not plan.least_bytes or dense_stride * np.PyArray_ITEMSIZE(array) >= plan.least_bytes
    return pack_strides(plan, array, descriptor + 3 + rank, dense_stride == 0)


cdef bint fits_in_place(const Plan *plan, object value) except -1:
    """Whether it is a plain array that a tensor result could be computed in."""
    cdef mlirjit_slot slots[3 + 2 * np.NPY_MAXDIMS]
    (<Parameter>plan.parameter).numpy_dtype()
    return (0 <= plan.rank and (<PyObject *>value).ob_type == array_type and is_writable(value)
            and pack_array(plan, <PyArrayObject *>value, slots - plan.slot))


cdef bint pack_strides(const Plan *plan, PyArrayObject *array, mlirjit_slot *strides,
                       bint is_empty) noexcept:
    cdef int64_t stride, wanted
    cdef int axis
    for axis in range(np.PyArray_NDIM(array)):
        wanted = plan.strides[axis] if plan.rank > 0 else DYNAMIC
        # Nothing ever steps along such an axis, and NumPy leaves any stride on it.
        if is_empty or np.PyArray_DIMS(array)[axis] == 1:
            if wanted != DYNAMIC:
                strides[axis].i64 = wanted
            continue
        stride = np.PyArray_STRIDES(array)[axis]
        strides[axis].i64 = stride >> plan.item_shift
        if stride & ((1 << plan.item_shift) - 1) or wanted not in (DYNAMIC, strides[axis].i64):
            return False
    return True


cdef inline bint needs_overlap_check(const Plan *plan, PyArrayObject *array) noexcept:
    """Whether a Python function writes to it, and some axis does not step over the finer ones."""
    cdef npy_intp *sizes = np.PyArray_DIMS(array)
    cdef npy_intp *strides = np.PyArray_STRIDES(array)
    cdef npy_intp reach
    cdef int axis, other
    if not (plan.is_numpy and plan.required_flags & np.NPY_ARRAY_WRITEABLE):
        return False
    if np.PyArray_NDIM(array) == 1:
        return strides[0] == 0
    for axis in range(np.PyArray_NDIM(array)):
        reach = np.PyArray_ITEMSIZE(array)
        for other in range(np.PyArray_NDIM(array)):
            if other != axis and abs(strides[other]) <= abs(strides[axis]):
                reach += (sizes[other] - 1) * abs(strides[other])
        if sizes[axis] > 1 and abs(strides[axis]) < reach:
            return True
    return False


cdef inline bint pack_unless_overlapping(const Plan *plan, PyArrayObject *array,
                                         mlirjit_slot *slots) noexcept:
    return pack_array(plan, array, slots) and (
        plan.is_dense or not needs_overlap_check(plan, array))


cdef inline void pack_real(Kind kind, double number, mlirjit_slot *slot) noexcept:
    if kind == F64 or kind == COMPLEX128:
        slot.f64 = number
    elif kind == F32 or kind == COMPLEX64:
        slot.i64 = 0
        slot.f32 = <float>number
    else:
        slot.i64 = mlirjit_double_to_f16(number) if kind == F16 else mlirjit_double_to_bf16(number)


cdef int pack(const Plan *plan, PyObject *value, mlirjit_slot *slots) except -1:
    """Packs a value that needs no conversion, and returns whether it was one."""
    cdef mlirjit_slot *slot = slots + plan.slot
    cdef int overflow = 0
    cdef Py_complex number
    if plan.kind >= MEMREF:
        # A subclass may mean more than its memory, which is for the conversion to decide.
        return (value.ob_type == array_type
                and pack_unless_overlapping(plan, <PyArrayObject *>value, slots))
    if plan.kind == POINTER or plan.kind == OBJECT:
        slot.pointer = value
        return plan.kind == OBJECT
    if plan.kind == BOOL:
        slot.i64 = <object>value is True
        return type(<object>value) is bool
    if plan.kind == INTEGER:
        if not PyLong_Check(<object>value):
            return False
        slot.i64 = PyLong_AsLongLongAndOverflow(<object>value, &overflow)
        return not overflow and slot.i64 >= plan.lowest and (
            slot.i64 < 0 or <uint64_t>slot.i64 <= plan.highest)
    if plan.kind < COMPLEX64:
        # np.float64 is a plain float, but a subclass that is written in Python may have a unit.
        if not PyFloat_Check(<object>value) or value.ob_type.tp_flags & Py_TPFLAGS_HEAPTYPE:
            return False
        pack_real(plan.kind, PyFloat_AS_DOUBLE(<object>value), slot)
        return True
    if not PyComplex_CheckExact(<object>value):
        return False
    number = PyComplex_AsCComplex(<object>value)
    pack_real(plan.kind, number.real, slot)
    pack_real(plan.kind, number.imag, slot + 1)
    return True


cdef bint pack_plain(const Plan **plans, Py_ssize_t count, PyObject **arguments,
                     mlirjit_slot *slots) noexcept:
    """As `pack`, for a whole call with only floats, small ints, bools and plain arrays."""
    cdef const Plan *plan
    cdef mlirjit_slot *slot
    cdef PyObject *value
    cdef PyArrayObject *array
    cdef Py_ssize_t i
    for i in range(count):
        plan, value = plans[i], arguments[i]
        slot = slots + plan.slot
        if plan.kind >= MEMREF:
            array = <PyArrayObject *>value
            if value.ob_type != array_type:
                return False
            if (plan.is_any_vector and np.PyArray_DESCR(array) == plan.usual_dtype
                    and np.PyArray_NDIM(array) == 1
                    and np.PyArray_FLAGS(array) & plan.required_flags == plan.required_flags):
                slot[0].pointer = slot[1].pointer = np.PyArray_BYTES(array)
                slot[2].i64, slot[3].i64, slot[4].i64 = 0, np.PyArray_DIMS(array)[0], 1
            elif not pack_unless_overlapping(plan, array, slots):
                return False
        elif plan.kind == F64 and value.ob_type == &PyFloat_Type:
            slot.f64 = double_of(value)
        elif plan.kind == INTEGER and value.ob_type == &PyLong_Type and mlirjit_is_small_int(value):
            slot.i64 = mlirjit_small_int(value)
            if slot.i64 < plan.lowest or (slot.i64 > 0 and <uint64_t>slot.i64 > plan.highest):
                return False
        elif plan.kind == F32 and value.ob_type == &PyFloat_Type:
            pack_real(F32, double_of(value), slot)
        elif plan.kind == BOOL and value.ob_type == &PyBool_Type:
            slot.i64 = value == Py_True
        else:
            return False
    return True


cdef void pack_numpy_scalar(const Plan *plan, object value, mlirjit_slot *slot) noexcept:
    slot.i64 = 0
    np.PyArray_ScalarAsCtype(value, slot)
    if plan.kind == COMPLEX64:
        slot[1].f32 = (<float *>slot)[1]


cdef object numpy_scalar(const Plan *plan, const mlirjit_slot *slot):
    cdef mlirjit_slot joined = slot[0]
    if (<Parameter>plan.parameter).dtype is None:
        (<Parameter>plan.parameter).numpy_dtype()
    cdef PyObject *dtype = <PyObject *>(<Parameter>plan.parameter).dtype
    if plan.kind == COMPLEX64:
        (<float *>&joined)[1] = slot[1].f32
    elif plan.kind == BOOL:
        joined.i64 &= 1
        return np.PyArray_Scalar(&joined, <np.PyArray_Descr *>dtype, NULL)
    return np.mlirjit_new_scalar(
        <void *>slot if plan.kind == COMPLEX128 else &joined, <np.PyArray_Descr *>dtype)


cdef object pack_converted(const Plan *plan, object value, mlirjit_slot *slots):
    """Packs any other value, or raises. The result must be kept until the call has ended."""
    cdef Parameter parameter = <Parameter>plan.parameter
    if isinstance(value, ArrayHolder) and plan.kind >= MEMREF:
        value = (<ArrayHolder>value)._array
        if pack(plan, <PyObject *>value, slots):
            return value
    elif type(value) is parameter.plain_type and plan.kind >= MEMREF:
        if pack_unless_overlapping(plan, <PyArrayObject *>value, slots):
            return value
    elif type(value) is parameter.plain_type:
        pack_numpy_scalar(plan, value, slots + plan.slot)
        return None
    elif F16 <= plan.kind <= F64 and type(value) is int and -2**53 <= value <= 2**53:
        pack_real(plan.kind, value, slots + plan.slot)
        return None

    converted = parameter.spec.convert(value)
    if plan.kind < POINTER and parameter.spec.is_own_scalar(value):
        import_numpy()
        parameter.plain_type = type(value)
    if plan.kind == POINTER:
        slots[plan.slot].pointer = <void *><uintptr_t>converted[0]
        return converted[1]
    if plan.kind == INTEGER:
        slots[plan.slot].i64 = <int64_t><uint64_t>(converted & 0xFFFFFFFFFFFFFFFF)
        return None
    if plan.kind >= MEMREF:
        parameter.numpy_dtype()
        if type(value).__module__ == "numpy" and PyObject_TypeCheck(value, array_type):
            parameter.plain_type = type(value)
        is_packed = (PyObject_TypeCheck(converted, array_type)
                     and pack_array(plan, <PyArrayObject *>converted, slots))
        # It is a copy of a misaligned array, so a store through a returned view would be lost.
        if (is_packed and plan.is_numpy and PyObject_TypeCheck(value, array_type)
                and converted is not value and converted.base is None):
            converted.flags.writeable = False
    else:
        is_packed = pack(plan, <PyObject *>converted, slots)
    if not is_packed:
        raise TypeError(f"{parameter.spec.label}: cannot pass {value!r} as {parameter.spec.text}")
    return converted


cdef object unpack_scalar(const Plan *plan, const mlirjit_slot *slots):
    cdef const mlirjit_slot *slot = slots + plan.slot
    if plan.is_numpy:
        return numpy_scalar(plan, slot)
    if plan.kind == F64:
        return slot.f64
    if plan.kind == F32:
        return slot.f32
    if plan.kind == INTEGER:
        if plan.result_mask:
            return <uint64_t>slot.i64 & plan.result_mask
        return slot.i64
    if plan.kind == BOOL:
        return <bint>(slot.i64 & 1)
    if plan.kind == F16:
        return mlirjit_f16_to_float((<const uint16_t *>slot)[0])
    if plan.kind == BF16:
        return mlirjit_bf16_to_float((<const uint16_t *>slot)[0])
    if plan.kind == COMPLEX128:
        return complex(slot[0].f64, slot[1].f64)
    if plan.kind == COMPLEX64:
        return complex(slot[0].f32, slot[1].f32)
    return <uintptr_t>slot.pointer


cdef const mlirjit_slot *descriptor_of(const Plan *plan,
                                       const mlirjit_slot *slots) noexcept nogil:
    if plan.rank < 0:
        return <const mlirjit_slot *>slots[plan.slot + 1].pointer
    return slots + plan.slot


cdef object view(const Plan *plan, const mlirjit_slot *slots, object owner, bint writable):
    """An array on a descriptor's memory, which keeps `owner` alive."""
    cdef const mlirjit_slot *descriptor = descriptor_of(plan, slots)
    cdef int64_t rank = slots[plan.slot].i64 if plan.rank < 0 else plan.rank
    cdef int64_t item = <int64_t>1 << plan.item_shift
    cdef npy_intp sizes[np.NPY_MAXDIMS]
    cdef npy_intp strides[np.NPY_MAXDIMS]
    cdef int axis
    dtype = (<Parameter>plan.parameter).numpy_dtype()
    if not 0 <= rank <= np.NPY_MAXDIMS:
        raise ValueError(f"NumPy cannot hold an array of rank {rank}")
    for axis in range(rank):
        sizes[axis] = descriptor[3 + axis].i64
        strides[axis] = descriptor[3 + rank + axis].i64 * item
    Py_INCREF(dtype)
    array = np.PyArray_NewFromDescr(
        array_type, <np.PyArray_Descr *>dtype, <int>rank, sizes, strides,
        <void *>(descriptor[1].i64 + descriptor[2].i64 * item),
        np.NPY_ARRAY_WRITEABLE if writable else 0, NULL)
    if owner is not None:
        Py_INCREF(owner)
        np.PyArray_SetBaseObject(<PyArrayObject *>array, <PyObject *>owner)
    return array


cdef bint is_writable(object array) noexcept:
    return np.PyArray_FLAGS(<PyArrayObject *>array) & np.NPY_ARRAY_WRITEABLE != 0


cdef (char *, char *) extent(PyArrayObject *array) noexcept:
    cdef char *low = np.PyArray_BYTES(array)
    cdef char *high = low
    cdef npy_intp reach
    cdef int axis
    for axis in range(np.PyArray_NDIM(array)):
        reach = max(np.PyArray_DIMS(array)[axis] - 1, 0) * np.PyArray_STRIDES(array)[axis]
        low += min(reach, 0)
        high += max(reach, 0)
    return low, high + np.PyArray_ITEMSIZE(array)


cdef (char *, char *) extent_of(object array) noexcept:
    return extent(<PyArrayObject *>array)


cdef bint overlap(object a, object b) noexcept:
    cdef (char *, char *) first = extent(<PyArrayObject *>a)
    cdef (char *, char *) second = extent(<PyArrayObject *>b)
    return first[0] < second[1] and second[0] < first[1]


cdef bint is_same_view(object a, object b) noexcept:
    cdef PyArrayObject *x = <PyArrayObject *>a
    cdef PyArrayObject *y = <PyArrayObject *>b
    cdef int axis
    if (np.PyArray_BYTES(x) != np.PyArray_BYTES(y) or np.PyArray_NDIM(x) != np.PyArray_NDIM(y)
            or np.PyArray_TYPE(x) != np.PyArray_TYPE(y)):
        return False
    for axis in range(np.PyArray_NDIM(x)):
        if np.PyArray_DIMS(x)[axis] != np.PyArray_DIMS(y)[axis] or (
                np.PyArray_DIMS(x)[axis] > 1
                and np.PyArray_STRIDES(x)[axis] != np.PyArray_STRIDES(y)[axis]):
            return False
    return True


cdef object copy_of(object array):
    return np.PyArray_NewCopy(<PyArrayObject *>array, np.NPY_CORDER)


cdef int detach(object array) except -1:
    """Moves a view onto a copy of its memory, which is about to go away."""
    copy = copy_of(array)
    np.mlirjit_repoint(<PyArrayObject *>array, <PyArrayObject *>copy)
    return 0
