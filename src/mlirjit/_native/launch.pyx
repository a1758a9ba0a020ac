# cython: auto_pickle=False
"""`kernel[grid, block]`: a kernel with the sizes to launch it at."""

cimport cython
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.object cimport PyObject
from cpython.ref cimport Py_INCREF, Py_XDECREF

from mlirjit._native.vectorcall cimport use_vectorcall

import operator

cdef object ZERO = 0, ONE = 1


@cython.final
@cython.internal
@cython.no_gc
@cython.freelist(4)
cdef class Launch:
    """Call it with the kernel's arguments."""

    cdef void *vectorcall
    cdef object kernel
    cdef Launcher launcher
    # Null stands for one, or for no bytes.
    cdef PyObject *sizes[GEOMETRY]

    def __dealloc__(self):
        for i in range(GEOMETRY):
            Py_XDECREF(self.sizes[i])

    def __reduce__(self):
        return operator.getitem, (self.kernel, self.geometry())

    def __repr__(self):
        return f"{self.kernel!r}{list(self.geometry())}"

    cdef tuple geometry(self):
        cdef PyObject *sizes[GEOMETRY]
        self.spell_out(sizes)
        every = tuple([<object>sizes[i] for i in range(GEOMETRY)])
        return every[:3], every[3:6], every[6]

    cdef inline void spell_out(self, PyObject **sizes) noexcept:
        cdef int i
        for i in range(GEOMETRY):
            sizes[i] = self.sizes[i] if self.sizes[i] else <PyObject *>ONE
        if self.sizes[6] == NULL:
            sizes[6] = <PyObject *>ZERO

    cdef inline int set_size(self, int place, object size) except -1:
        cdef int overflow = 0
        if type(size) is not int:
            try:
                size = operator.index(size)
            except TypeError:
                raise TypeError(f"{name_of(place)}: expected an int or a tuple of up to three, "
                                f"got {type(size).__name__}") from None
        PyLong_AsLongLongAndOverflow(size, &overflow)
        if overflow:
            raise ValueError(f"{name_of(place)}: {size} is out of range")
        Py_INCREF(size)
        self.sizes[place] = <PyObject *>size
        return 0

    cdef inline int set_sizes(self, int first, object sizes) except -1:
        cdef int axis
        if type(sizes) is int or not isinstance(sizes, (tuple, list)):
            return self.set_size(first, sizes)
        if not 1 <= len(sizes) <= 3:
            raise ValueError(f"{name_of(first)}: expected one to three sizes, got {len(sizes)}")
        for axis in range(len(sizes)):
            self.set_size(first + axis, sizes[axis])
        return 0


cdef str name_of(int place):
    return ("grid", "block", "shared memory")[place // 3]


cdef object launch(Launch self, PyObject **arguments, size_t flagged_count, PyObject *keywords):
    cdef PyObject *sizes[GEOMETRY]
    self.spell_out(sizes)
    return self.launcher(self.kernel, sizes, arguments, flagged_count, keywords)


cdef object new_launch(object kernel, object geometry, Launcher launcher):
    if type(geometry) is not tuple or not 2 <= len(<tuple>geometry) <= 3:
        raise TypeError("expected kernel[grid, block], or kernel[grid, block, shared_bytes]")
    cdef Launch made = Launch.__new__(Launch)
    made.vectorcall, made.kernel, made.launcher = <void *>launch, kernel, launcher
    made.set_sizes(0, (<tuple>geometry)[0])
    made.set_sizes(3, (<tuple>geometry)[1])
    if len(<tuple>geometry) == 3:
        made.set_size(6, (<tuple>geometry)[2])
    return made


cdef int enable_vectorcall() except -1:
    cdef Launch sample = Launch.__new__(Launch)
    use_vectorcall(Launch, <char *>&sample.vectorcall - <char *><void *>sample)
    return 0


enable_vectorcall()
