from cpython.object cimport PyObject

# The grid, the block, and the bytes of dynamic shared memory.
cdef enum:
    GEOMETRY = 7

ctypedef object (*Launcher)(object kernel, PyObject **geometry, PyObject **arguments,
                            size_t flagged_count, PyObject *keywords)

cdef object new_launch(object kernel, object geometry, Launcher launcher)
