# cython: auto_pickle=False
"""Calling a jitted function: bind the arguments, and find the code for their kinds."""

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING
from cpython.dict cimport PyDict_GetItemWithError
from cpython.list cimport PyList_GET_ITEM
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from cpython.object cimport PyObject, PyObject_TypeCheck, PyTypeObject
from cpython.tuple cimport PyTuple_GET_ITEM, PyTuple_GET_SIZE
from libc.stdint cimport uintptr_t
from libc.string cimport memcmp

from mlirjit._native cimport ndarray as np
from mlirjit._native cimport values
from mlirjit._native.function cimport Function, call_function
from mlirjit._native.launch cimport GEOMETRY, new_launch
from mlirjit._native.ndarray cimport PyArrayObject
from mlirjit._native.vectorcall cimport PyVectorcall_Call, PyVectorcall_NARGS, use_vectorcall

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

cdef enum:
    MOST_VALUES = 255
    # Many rows as short as this, such as points in space, are compiled for their length.
    LONGEST_FIXED_ROW = 4
    FEWEST_FIXED_ROWS = 16

MAX_VALUES = MOST_VALUES
LAYOUTS = "CFRA"


cdef struct Description:
    # Up to two words for each value, and one for whether arrays overlap.
    uintptr_t key[2 * MOST_VALUES + 1]
    # The scalars and arrays among them, and room for global arrays and a launch's sizes.
    PyObject *passed[2 * MOST_VALUES + GEOMETRY]
    PyObject *arrays[MOST_VALUES]
    int words, seen, passed_count, array_count


cdef inline int layout(PyArrayObject *array) noexcept:
    """Its place in LAYOUTS."""
    cdef int flags = np.PyArray_FLAGS(array)
    if flags & np.NPY_ARRAY_C_CONTIGUOUS:
        return 0
    if flags & np.NPY_ARRAY_F_CONTIGUOUS:
        return 1
    if np.PyArray_STRIDES(array)[np.PyArray_NDIM(array) - 1] == np.PyArray_ITEMSIZE(array):
        return 2
    return 3


cdef inline uintptr_t fixed_row(PyArrayObject *array) noexcept:
    cdef int rank = np.PyArray_NDIM(array)
    if rank < 2 or np.PyArray_DIMS(array)[0] < FEWEST_FIXED_ROWS:
        return 0
    cdef uintptr_t length = np.PyArray_DIMS(array)[rank - 1]
    return length if length <= LONGEST_FIXED_ROW else 0


def layout_of(array):
    """Its layout, and the sizes that code is compiled for."""
    sizes = [1 if size == 1 else None for size in array.shape]
    if fixed_row(<PyArrayObject *>array):
        sizes[-1] = array.shape[-1]
    return LAYOUTS[layout(<PyArrayObject *>array)], tuple(sizes)


cdef inline bint is_number(object value) noexcept:
    return (type(value) is float or type(value) is int or type(value) is bool
            or type(value) is complex or PyObject_TypeCheck(value, &np.PyGenericArrType_Type))


cdef inline void describe_array(PyArrayObject *array, uintptr_t *key) noexcept:
    cdef uintptr_t units = 0
    cdef int axis
    for axis in range(np.PyArray_NDIM(array)):
        units |= <uintptr_t>(np.PyArray_DIMS(array)[axis] == 1) << axis
    # Odd, as no address is.
    key[0] = (1 | layout(array) << 1 | fixed_row(array) << 8 | np.PyArray_NDIM(array) << 16
              | <uintptr_t>np.PyArray_TYPE(array) << 24)
    key[1] = units


cdef inline bint describe_flat(PyObject **bound, int count, Description *into) noexcept:
    """The usual case of arrays and numbers alone, with its counts kept in registers."""
    cdef int i, arrays = 0
    for i in range(count):
        into.passed[i] = bound[i]
        if bound[i].ob_type == &np.PyArray_Type:
            describe_array(<PyArrayObject *>bound[i], into.key + 2 * i)
            into.arrays[arrays] = bound[i]
            arrays += 1
        elif is_number(<object>bound[i]):
            into.key[2 * i], into.key[2 * i + 1] = <uintptr_t>bound[i].ob_type, 0
        else:
            return False
    into.words, into.passed_count, into.array_count = 2 * count, count, arrays
    return True


cdef inline bint has_key(Entry entry, const uintptr_t *key, Py_ssize_t words) noexcept:
    cdef const uintptr_t *own = <const uintptr_t *><char *>entry.key
    cdef Py_ssize_t i
    if <size_t>len(entry.key) != words * sizeof(uintptr_t):
        return False
    for i in range(words):
        if own[i] != key[i]:
            return False
    return True


cdef bint describe(PyObject *value, Description *into) noexcept:
    """False if there are too many values. What is static stands for itself, by its address."""
    cdef PyTypeObject *kind = value.ob_type
    cdef uintptr_t *key = into.key + into.words
    cdef Py_ssize_t i
    if into.seen == MOST_VALUES:
        return False
    into.seen += 1
    into.words += 2
    key[0], key[1] = <uintptr_t>kind, 0
    if kind == &np.PyArray_Type:
        describe_array(<PyArrayObject *>value, key)
        into.arrays[into.array_count] = value
        into.array_count += 1
    elif isinstance(<object>value, tuple):
        key[1] = PyTuple_GET_SIZE(<object>value)
        for i in range(PyTuple_GET_SIZE(<object>value)):
            if not describe(PyTuple_GET_ITEM(<object>value, i), into):
                return False
        return True
    elif not is_number(<object>value):
        key[1] = <uintptr_t>value
        # A member of an IntEnum is static, and is passed as a number too.
        if not isinstance(<object>value, (int, float)):
            return True
    into.passed[into.passed_count] = value
    into.passed_count += 1
    return True


cdef inline bint any_overlap(const Description *of) noexcept:
    cdef int i, j
    for i in range(1, of.array_count):
        for j in range(i):
            if values.overlap(<object>of.arrays[i], <object>of.arrays[j]):
                return True
    return False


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


cdef struct Witness:
    # While this word keeps its value, some guards hold: it is a field, or a dict's version.
    const uintptr_t *address
    uintptr_t value
    bint is_version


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

    # Those that the witnesses vouch for, and those that each call must test.
    cdef tuple witnessed, others
    cdef Witness *witnesses
    cdef Py_ssize_t witness_count, slot_count, array_count
    cdef bytes array_slots
    # Empty slots, unless a call is using them.
    cdef list spare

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
        self.array_count = len(array_slots)
        self.array_slots = struct.pack(f"{self.array_count}n", *array_slots)

    def __dealloc__(self):
        PyMem_Free(self.witnesses)

    cdef inline bint is_vouched_for(self) noexcept:
        cdef Py_ssize_t i
        for i in range(self.witness_count):
            if self.witnesses[i].address[0] != self.witnesses[i].value:
                return False
        return True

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

    cdef inline PyObject *array(self, list slots, Py_ssize_t i) noexcept:
        return PyList_GET_ITEM(slots, (<Py_ssize_t *>PyBytes_AS_STRING(self.array_slots))[i])

    cdef inline list check(self):
        """The filled slots, or None if something has changed."""
        cdef list slots = NO_SLOTS
        cdef Py_ssize_t i
        if not self.is_vouched_for() and not self.renew_witnesses():
            return None
        if self.slot_count:
            slots, self.spare = self.spare or [None] * self.slot_count, None
        for i in range(PyTuple_GET_SIZE(self.others)):
            if not (<Guard>PyTuple_GET_ITEM(self.others, i)).holds(slots):
                return None
        return slots

    cdef inline void recycle(self, list slots) noexcept:
        cdef Py_ssize_t i
        for i in range(self.slot_count):
            slots[i] = None
        self.spare = slots

    def hold(self):
        return self.check() is not None


@cython.final
cdef class Entry:
    """The code for one key. `kept` has the objects whose addresses are in the key."""

    cdef readonly bytes key
    cdef readonly Function function
    cdef Guards guards
    cdef readonly object kept

    def __cinit__(self, key, function, Guards guards not None, kept):
        self.key, self.function, self.guards, self.kept = key, function, guards, kept


cdef class Dispatcher:
    """A subclass has `_bind_slowly`, `_read_signature`, `_converted` and `_entry_for`."""

    cdef void *vectorcall
    # A parameter that takes no keyword has None for its name.
    cdef tuple names, defaults
    cdef Py_ssize_t positional
    # What the names and the defaults were read from.
    cdef readonly Guards _binding
    cdef public tuple _entries

    def __cinit__(self):
        self.vectorcall = <void *>dispatch
        self.names = self.defaults = self._entries = ()
        self._binding = Guards()

    def _take(self, tuple names, Py_ssize_t positional, tuple defaults, Guards binding not None):
        """A parameter with no default has the Dispatcher for one."""
        self.names, self.positional, self.defaults = names, positional, defaults
        self._binding = binding
        use_vectorcall(type(self), <char *>&self.vectorcall - <char *><void *>self)

    def _find_entry(self, tuple bound):
        """What a call with these values would run, and the global arrays that it would pass."""
        return call_with(self, bound, NULL, True)

    def __call__(self, *arguments, **keywords):
        return PyVectorcall_Call(self, arguments, <PyObject *>keywords)


cdef bint bind(Dispatcher self, PyObject **arguments, Py_ssize_t given, PyObject *keywords,
               PyObject **bound) noexcept:
    """False if Python must have a look."""
    cdef Py_ssize_t count = len(self.names)
    cdef Py_ssize_t i, j
    if given > self.positional:
        return False
    for i in range(count):
        bound[i] = arguments[i] if i < given else PyTuple_GET_ITEM(self.defaults, i)
    for j in range(PyTuple_GET_SIZE(<object>keywords) if keywords != NULL else 0):
        for i in range(given, count):
            if PyTuple_GET_ITEM(self.names, i) == PyTuple_GET_ITEM(<object>keywords, j):
                bound[i] = arguments[given + j]
                break
        else:
            return False
    for i in range(given, count):
        if bound[i] == <PyObject *>self:
            return False
    return True


cdef object dispatch(Dispatcher self, PyObject **arguments, size_t flagged_count,
                     PyObject *keywords):
    return launch(self, NULL, arguments, flagged_count, keywords)


cdef inline object launch(object target, PyObject **geometry, PyObject **arguments,
                          size_t flagged_count, PyObject *keywords):
    """`geometry` is null for what is not a kernel."""
    cdef PyObject *bound[MOST_VALUES]
    cdef Py_ssize_t given = PyVectorcall_NARGS(flagged_count)
    cdef Py_ssize_t i
    cdef Dispatcher self = <Dispatcher>target
    if keywords == NULL and given == self.positional == len(self.names):
        return call_bound(self, arguments, given, geometry, False)
    if self._binding.check() is None:
        self._read_signature()
    # The defaults must outlive this call, even if another thread replaces them.
    _defaults = self.defaults
    if bind(self, arguments, given, keywords, bound):
        return call_bound(self, bound, len(self.names), geometry, False)
    names = <tuple>keywords if keywords != NULL else ()
    named = {name: <object>arguments[given + i] for i, name in enumerate(names)}
    positional = [<object>arguments[i] for i in range(given)]
    return call_with(self, self._bind_slowly(positional, named), geometry, False)


cdef object refuse(Dispatcher self, PyObject **arguments, size_t count, PyObject *keywords):
    raise TypeError(f"{self.__name__} is a kernel; launch it as {self.__name__}[grid, block](...)")


cdef class Launchable(Dispatcher):
    def __cinit__(self):
        self.vectorcall = <void *>refuse

    def __getitem__(self, geometry):
        return new_launch(self, geometry, launch)

    __iter__ = None


cdef object call_with(Dispatcher self, tuple bound, PyObject **geometry, bint only_finds):
    cdef PyObject *pointers[MOST_VALUES]
    cdef Py_ssize_t i
    for i in range(len(bound)):
        pointers[i] = PyTuple_GET_ITEM(bound, i)
    return call_bound(self, pointers, len(bound), geometry, only_finds)


cdef object call_bound(Dispatcher self, PyObject **bound, Py_ssize_t count,
                       PyObject **geometry, bint only_finds):
    cdef Description found
    cdef Entry entry = None
    cdef list slots = None
    cdef Py_ssize_t i, length
    found.words = found.seen = found.passed_count = found.array_count = 0
    for i in range(0 if describe_flat(bound, count, &found) else count):
        if not describe(bound[i], &found):
            raise TypeError(f"{self.__name__}() is given more than {MAX_VALUES} values; "
                            "pass them in an array")
    found.key[found.words] = any_overlap(&found)
    length = (found.words + 1) * sizeof(uintptr_t)
    for candidate in self._entries:
        if has_key(<Entry>candidate, found.key, found.words + 1):
            entry = <Entry>candidate
            slots = entry.guards.check()
            break
    if slots is None:
        # A call that gives every argument by position has not looked at the signature yet.
        if not only_finds and count == self.positional and self._binding.check() is None:
            self._read_signature()
            return launch(self, geometry, bound, count, NULL)
        given = tuple([<object>bound[i] for i in range(count)])
        converted = self._converted(given)
        if converted is not given:
            return call_with(self, converted, geometry, only_finds)
        entry, slots = self._entry_for(
            (<char *>found.key)[:length], given, bool(found.key[found.words]))
    if only_finds:
        return entry, [
            <object>entry.guards.array(slots, i) for i in range(entry.guards.array_count)]
    length = found.passed_count
    for i in range(entry.guards.array_count):
        found.passed[length] = entry.guards.array(slots, i)
        length += 1
    if geometry != NULL:
        for i in range(GEOMETRY):
            found.passed[length + i] = geometry[i]
        length += GEOMETRY
    result = call_function(entry.function, found.passed, length)
    if entry.guards.slot_count:
        entry.guards.recycle(slots)
    return result
