from cpython.object cimport PyObject

from mlirjit._native.runtime cimport mlirjit_call, mlirjit_host


# Memory that `out=` offers for one result. A list of them ends with a negative size.
cdef struct Destination:
    void *data  # null if there is none, or once the program has taken it
    Py_ssize_t size


# A call from Python. The runtime hands back its first field.
cdef struct Invocation:
    mlirjit_call call
    PyObject *function
    PyObject **arrays  # for each argument, the array that was passed, or null
    Destination *destinations  # or null
    bint may_buffer  # whether printed text may wait until the call ends
    void *output  # that text, or null


cdef const mlirjit_host *python_host() noexcept nogil
cdef bint may_take_gil() noexcept nogil
cdef int stop_current_call(object error) except -1
cdef int finish_output(Invocation *invocation) except -1
