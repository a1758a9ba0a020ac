# cython: auto_pickle=False
"""Whether all that a jitted function was compiled from is still as it was."""

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING
from cpython.dict cimport PyDict_GetItemWithError
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from cpython.object cimport PyObject, PyObject_TypeCheck
from cpython.tuple cimport PyTuple_GET_ITEM, PyTuple_GET_SIZE
from libc.stdint cimport uintptr_t
from libc.string cimport memcmp

from mlirjit._native cimport ndarray as np
from mlirjit._native.ndarray cimport PyArrayObject, layout

import struct


cdef extern from *:
    """
    /* A word that changes whenever the dict does; null where Python no longer keeps one. */
    #if PY_VERSION_HEX < 0x030C0000
    #define mlirjit_dict_version(dict) ((void *)&((PyDictObject *)(dict))->ma_version_tag)
    #else
    #define mlirjit_dict_version(dict) NULL
    #endif
    #define mlirjit_cell_field(cell) ((void *)&((PyCellObject *)(cell))->ob_ref)
    #define mlirjit_code_field(f) ((void *)&((PyFunctionObject *)(f))->func_code)
    #define mlirjit_defaults_field(f) ((void *)&((PyFunctionObject *)(f))->func_defaults)
    #define mlirjit_keywords_field(f) ((void *)&((PyFunctionObject *)(f))->func_kwdefaults)
    """
    const uintptr_t *dict_version "mlirjit_dict_version"(PyObject *)
    const uintptr_t *cell_field "mlirjit_cell_field"(PyObject *)
    const uintptr_t *code_field "mlirjit_code_field"(PyObject *)
    const uintptr_t *defaults_field "mlirjit_defaults_field"(PyObject *)
    const uintptr_t *keywords_field "mlirjit_keywords_field"(PyObject *)
    PyObject *PyCell_GET(PyObject *)
    PyObject *PyFunction_GET_CODE(PyObject *)
    PyObject *PyFunction_GET_DEFAULTS(PyObject *)
    PyObject *PyFunction_GET_KW_DEFAULTS(PyObject *)

np._import_array()


cpdef enum Step:
    # How a guard gets from its owner to the value that it tests.
    ITEM
    ATTRIBUTE
    CALL
    CELL
    CODE
    DEFAULTS
    KEYWORD_DEFAULTS


cpdef enum Test:
    SAME
    EQUAL
    SAME_TYPE
    # An array of the same type, dtype, shape and layout.
    LIKE_ARRAY
    # The object that an earlier guard put in a slot.
    SAME_AS_SLOT


# What a step finds where there is nothing.
cdef object absent = object()
ABSENT = absent
cdef list NO_SLOTS = []


cpdef object follow(Step step, object owner, object key):
    """The value that a step leads to now, or ABSENT."""
    cdef PyObject *found
    if step == ATTRIBUTE:
        return getattr(owner, key, absent)
    if step == CALL:
        return key(owner)
    if step == ITEM and type(owner) is not dict:
        return owner[key]
    found = peek(step, <PyObject *>owner, <PyObject *>key)
    return <object>found


cdef inline PyObject *peek(Step step, PyObject *owner, PyObject *key) except NULL:
    """A borrowed reference, for the steps that read a dict, a cell or a function."""
    cdef PyObject *found
    if step == CODE:
        return PyFunction_GET_CODE(owner)
    if step == ITEM or step == CELL:
        found = (PyCell_GET(owner) if step == CELL
                 else PyDict_GetItemWithError(<object>owner, <object>key))
        return found if found != NULL else <PyObject *>absent
    found = (PyFunction_GET_DEFAULTS(owner) if step == DEFAULTS
             else PyFunction_GET_KW_DEFAULTS(owner))
    return found if found != NULL else <PyObject *>None


cpdef bint is_equal(object a, object b) except -1:
    """Whether two constants compile alike. A NaN is like another, and the two zeros differ."""
    cdef double x, y
    if type(a) is not type(b):
        return False
    if isinstance(a, float):
        x, y = a, b
        return memcmp(&x, &y, sizeof(double)) == 0
    if PyObject_TypeCheck(a, &np.PyGenericArrType_Type):
        return a.tobytes() == b.tobytes()
    return repr(a) == repr(b) if isinstance(a, complex) else a == b


@cython.final
cdef class Guard:
    """One step of an access path, and a test of the value that it leads to.

    The owner is fixed, or is what an earlier guard put in the slot `source`. A guard with a `slot`
    puts its own value there.
    """

    cdef Step step
    cdef Test test
    cdef Py_ssize_t source, slot
    cdef object owner, key, expected
    # Whether `peek` can take its step.
    cdef bint can_peek
    cdef uintptr_t array_kind
    cdef bytes shape

    def __cinit__(self, Step step, owner, key, Test test, expected, Py_ssize_t source=-1,
                  Py_ssize_t slot=-1):
        cdef PyArrayObject *array = <PyArrayObject *>expected
        self.step, self.key, self.test, self.source, self.slot = step, key, test, source, slot
        self.owner = owner if source < 0 else None
        self.can_peek = source < 0 and (step >= CELL or (step == ITEM and type(owner) is dict))
        self.expected = type(expected) if test == SAME_TYPE or test == LIKE_ARRAY else expected
        if test == LIKE_ARRAY:
            self.array_kind = kind_of_global(array)
            self.shape = (<char *>np.PyArray_DIMS(array))[
                :np.PyArray_NDIM(array) * sizeof(np.npy_intp)]

    cdef Witness witness(self) noexcept:
        """Its address is null if no one word can show that the guard still holds."""
        cdef PyObject *owner = <PyObject *>self.owner
        cdef uintptr_t expected = <uintptr_t><PyObject *>self.expected
        if not self.can_peek or not (self.test == SAME or self.test == EQUAL):
            return Witness(NULL, 0, False)
        if self.step == ITEM:
            return Witness(dict_version(owner), 0, True)
        if self.step == CELL:
            return Witness(cell_field(owner), expected, False)
        if self.step == CODE:
            return Witness(code_field(owner), expected, False)
        if self.expected is None:
            expected = 0
        if self.step == DEFAULTS:
            return Witness(defaults_field(owner), expected, False)
        return Witness(keywords_field(owner), expected, False)

    cdef inline bint holds(self, list slots) except -1:
        cdef PyObject *now
        if self.can_peek:
            now = peek(self.step, <PyObject *>self.owner, <PyObject *>self.key)
            if self.test == LIKE_ARRAY:
                slots[self.slot] = <object>now
                return self.is_like(now)
            if now == <PyObject *>self.expected and (self.test == SAME or self.test == EQUAL):
                return True
        return self.holds_in_general(slots)

    cdef inline bint is_like(self, PyObject *now) noexcept:
        cdef PyArrayObject *array = <PyArrayObject *>now
        cdef const np.npy_intp *sizes = <const np.npy_intp *>PyBytes_AS_STRING(self.shape)
        cdef int axis
        if (<PyObject *>now.ob_type != <PyObject *>self.expected
                or kind_of_global(array) != self.array_kind):
            return False
        for axis in range(np.PyArray_NDIM(array)):
            if np.PyArray_DIMS(array)[axis] != sizes[axis]:
                return False
        return True

    cdef bint holds_in_general(self, list slots) except -1:
        try:
            now = follow(self.step, self.owner if self.source < 0 else slots[self.source], self.key)
        except Exception:
            # Compiling again meets the same error, and says where.
            return False
        if self.slot >= 0:
            slots[self.slot] = now
        if self.test == SAME or self.test == EQUAL:
            return now is self.expected or (self.test == EQUAL and is_equal(now, self.expected))
        if self.test == SAME_AS_SLOT:
            return now is slots[self.expected]
        if self.test == SAME_TYPE:
            return type(now) is self.expected
        return self.is_like(<PyObject *>now)


cdef inline uintptr_t kind_of_global(PyArrayObject *array) noexcept:
    return (layout(array) | np.PyArray_ISNOTSWAPPED(array) << 8 | np.PyArray_NDIM(array) << 16
            | <uintptr_t>np.PyArray_TYPE(array) << 24)


@cython.final
cdef class Guards:
    """All that some code was built from. `array_slots` says where its global arrays are put."""

    def __cinit__(self, guards=(), Py_ssize_t slot_count=0, array_slots=()):
        cdef Witness witness
        self.witnesses = <Witness *>PyMem_Malloc(len(guards) * sizeof(Witness))
        if self.witnesses == NULL:
            raise MemoryError
        witnessed, others, addresses = [], [], set()
        for guard in guards:
            witness = (<Guard?>guard).witness()
            (others if witness.address == NULL else witnessed).append(guard)
            if witness.address != NULL and <uintptr_t>witness.address not in addresses:
                addresses.add(<uintptr_t>witness.address)
                self.witnesses[self.witness_count] = witness
                self.witness_count += 1
        self.witnessed, self.others, self.slot_count = tuple(witnessed), tuple(others), slot_count
        self.spare = [None] * slot_count
        self.array_count = len(array_slots)
        self.array_slots = struct.pack(f"{self.array_count}n", *array_slots)

    def __dealloc__(self):
        PyMem_Free(self.witnesses)

    cdef bint renew_witnesses(self) except -1:
        """False if one of the guards that they stand for fails."""
        cdef Py_ssize_t i
        for guard in self.witnessed:
            if not (<Guard>guard).holds(NO_SLOTS):
                return False
        for i in range(self.witness_count):
            if self.witnesses[i].is_version:
                self.witnesses[i].value = self.witnesses[i].address[0]
        return True

    cdef list check(self):
        """The filled slots, or None if something has changed."""
        cdef list slots = NO_SLOTS
        cdef Py_ssize_t i
        if not is_vouched_for(self) and not self.renew_witnesses():
            return None
        if self.slot_count:
            slots, self.spare = self.spare or [None] * self.slot_count, None
        for i in range(PyTuple_GET_SIZE(self.others)):
            if not (<Guard>PyTuple_GET_ITEM(self.others, i)).holds(slots):
                return None
        return slots

    cdef void recycle(self, list slots) noexcept:
        cdef Py_ssize_t i
        for i in range(self.slot_count):
            slots[i] = None
        self.spare = slots

    def hold(self):
        return self.check() is not None
