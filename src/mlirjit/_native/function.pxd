from cpython.object cimport PyObject

from mlirjit._native.host cimport Invocation
from mlirjit._native.runtime cimport mlirjit_call, mlirjit_entry, mlirjit_host, mlirjit_slot
from mlirjit._native.values cimport Plan


cdef class Slots:
    cdef tuple parameters
    cdef const Plan **plans
    cdef Py_ssize_t count, size


cdef class Function:
    cdef void *vectorcall
    cdef mlirjit_entry entry
    cdef const mlirjit_host *host
    cdef Slots arguments, results
    cdef bint keeps_arguments, may_overlap, is_kernel, may_buffer, sees_other_memory
    cdef bint returns_little  # nothing or one scalar, with no more to do after a call
    cdef bint is_simple  # the same, with few arguments, and no tensor that may need a copy
    cdef tuple names
    cdef object wrapper
    cdef readonly Function _plain
    cdef readonly object _spec, _library
    cdef object c_entry, build_result
    cdef object __weakref__


cdef object call_function(Function function, PyObject **arguments, size_t count)
cdef object failure(mlirjit_call *call, object library)
cdef object argument_at(Invocation *invocation, void *allocated)
