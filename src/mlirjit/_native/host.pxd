from cpython.object cimport PyObject

from mlirjit._native.runtime cimport mlirjit_call, mlirjit_host


# A call from Python. The runtime hands back its first field.
cdef struct Invocation:
    mlirjit_call call
    PyObject *function
    PyObject **arrays  # for each argument, the array that was passed, or null


cdef const mlirjit_host *python_host() noexcept nogil
cdef bint may_take_gil() noexcept nogil
cdef int stop_current_call(object error) except -1
