cimport cython
from cpython.bytes cimport PyBytes_AS_STRING
from cpython.list cimport PyList_GET_ITEM
from cpython.object cimport PyObject
from cpython.tuple cimport PyTuple_GET_SIZE
from libc.stdint cimport uintptr_t


cdef struct Witness:
    # While this word keeps its value, some guards hold: it is a field, or a dict's version.
    const uintptr_t *address
    uintptr_t value
    bint is_version


@cython.final
cdef class Guards:
    # Those that the witnesses vouch for, and those that each call must test.
    cdef tuple witnessed, others
    cdef Witness *witnesses
    cdef Py_ssize_t witness_count, slot_count, array_count
    cdef bytes array_slots
    # Empty slots, unless a call is using them.
    cdef list spare

    cdef bint renew_witnesses(self) except -1
    cdef list check(self)
    cdef void recycle(self, list slots) noexcept


cdef inline bint is_vouched_for(Guards guards) noexcept:
    cdef Py_ssize_t i
    for i in range(guards.witness_count):
        if guards.witnesses[i].address[0] != guards.witnesses[i].value:
            return False
    return True


cdef inline list check(Guards guards):
    """As the method, with no call in the usual case."""
    if not guards.slot_count and not PyTuple_GET_SIZE(guards.others) and is_vouched_for(guards):
        return guards.spare
    return guards.check()


cdef inline PyObject *global_array(Guards guards, list slots, Py_ssize_t i) noexcept:
    return PyList_GET_ITEM(slots, (<Py_ssize_t *>PyBytes_AS_STRING(guards.array_slots))[i])
