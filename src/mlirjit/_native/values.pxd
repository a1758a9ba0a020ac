from cpython.object cimport PyObject
from libc.stdint cimport int64_t, uint64_t

from mlirjit._native.runtime cimport mlirjit_slot


cdef enum Kind:
    BOOL
    INTEGER
    F16
    BF16
    F32
    F64
    COMPLEX64
    COMPLEX128
    POINTER
    OBJECT
    MEMREF
    TENSOR


cdef struct Plan:
    Kind kind
    int slot
    PyObject *parameter  # the Parameter that holds this plan
    bint is_numpy  # a result of a Python function, and not one of Python's own numbers
    # Integers
    int64_t lowest
    uint64_t highest, result_mask
    # Arrays
    uint64_t dtypes  # a bit for each of NumPy's type numbers that is accepted
    int extension_dtype
    void *usual_dtype  # NumPy's one object for the dtype, once an array has been passed
    bint is_any_vector  # dense, of rank 1 and of any length, with no offset
    int item_shift
    int rank  # -1 if unranked
    int spare_slot  # where an unranked argument's descriptor goes
    int required_flags
    bint is_dense
    int64_t offset, least_bytes
    int64_t *shape
    int64_t *strides


cdef class Parameter:
    cdef Plan plan
    cdef readonly object spec
    cdef object dtype
    # A NumPy scalar type, or a subclass of ndarray from NumPy itself, that has passed the gate.
    cdef object plain_type

    cdef object numpy_dtype(self)


cdef class ArrayHolder:
    cdef readonly object _array


cdef int pack(const Plan *plan, PyObject *value, mlirjit_slot *slots) except -1
cdef object pack_converted(const Plan *plan, object value, mlirjit_slot *slots)
cdef object unpack_scalar(const Plan *plan, const mlirjit_slot *slots)
cdef const mlirjit_slot *descriptor_of(const Plan *plan,
                                       const mlirjit_slot *slots) noexcept nogil
cdef object view(const Plan *plan, const mlirjit_slot *slots, object owner, bint writable)
cdef bint is_writable(object array) noexcept
cdef bint overlap(object a, object b) noexcept
cdef bint is_same_view(object a, object b) noexcept
cdef object copy_of(object array)
cdef int detach(object array) except -1
cdef bint fits_in_place(const Plan *plan, object value) except -1
cdef (char *, char *) extent_of(object array) noexcept
cdef bint pack_plain(const Plan **plans, Py_ssize_t count, PyObject **arguments,
                     mlirjit_slot *slots) noexcept
