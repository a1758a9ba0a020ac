# cython: auto_pickle=False
"""Calling a jitted function: bind the arguments, and find the code for their kinds."""

cimport cython
from cpython.object cimport PyObject, PyObject_TypeCheck, PyTypeObject
from cpython.tuple cimport PyTuple_GET_ITEM, PyTuple_GET_SIZE
from libc.stdint cimport uintptr_t

from mlirjit._native cimport ndarray as np
from mlirjit._native cimport values
from mlirjit._native.function cimport Function, call_function
from mlirjit._native.guards cimport Guards, check, global_array
from mlirjit._native.kinds cimport Survey
from mlirjit._native.launch cimport GEOMETRY, new_launch
from mlirjit._native.ndarray cimport PyArrayObject, layout
from mlirjit._native.vectorcall cimport PyVectorcall_Call, PyVectorcall_NARGS, use_vectorcall

np._import_array()

cdef enum:
    MOST_VALUES = 255
    # Many rows as short as this, such as points in space, are compiled for their length.
    LONGEST_FIXED_ROW = 4
    FEWEST_FIXED_ROWS = 16
    # The flags of the frontend's `Fixed`. With the first, so are vectors up to this length, and
    # matrices with no longer axis than such a row.
    FIXED_SIZES = 1
    FIXED_CONTAINERS = 2
    LONGEST_FIXED_VECTOR = 8

MAX_VALUES = MOST_VALUES
LAYOUTS = "CFRA"
# An instance of one of these classes is passed as an object, so one version serves them all.
cdef set object_types = set()
OBJECT_TYPES = object_types
# So is one of these, but the version depends on what it holds.
cdef set container_types = set()
CONTAINER_TYPES = container_types


cdef struct Description:
    # Up to two words for each value, and one for whether arrays overlap.
    uintptr_t key[2 * MOST_VALUES + 1]
    # The scalars and arrays among them, and room for global arrays and a launch's sizes.
    PyObject *passed[2 * MOST_VALUES + GEOMETRY]
    PyObject *arrays[MOST_VALUES]
    int words, seen, passed_count, array_count
    bint passes_strings
    int fixed


cdef inline uintptr_t fixed_sizes(PyArrayObject *array, bint if_small) noexcept:
    """The size of its last axis, and 16 times that of the one before, where those are fixed."""
    cdef int rank = np.PyArray_NDIM(array)
    if rank == 0 or (rank == 1 and not if_small):
        return 0
    cdef uintptr_t first = np.PyArray_DIMS(array)[0], row = np.PyArray_DIMS(array)[rank - 1]
    if rank == 1:
        return row if row <= LONGEST_FIXED_VECTOR else 0
    cdef uintptr_t height = np.PyArray_DIMS(array)[rank - 2]
    if not 0 < row <= LONGEST_FIXED_ROW or not (
            first >= FEWEST_FIXED_ROWS or (if_small and rank == 2 and first <= LONGEST_FIXED_ROW)):
        return 0
    return row | (height if height <= LONGEST_FIXED_ROW else 0) << 4


def layout_of(array, bint fixes_small=False):
    """Its layout, and the sizes that code is compiled for."""
    sizes = [1 if size == 1 else None for size in array.shape]
    cdef uintptr_t fixed = fixed_sizes(<PyArrayObject *>array, fixes_small)
    if fixed:
        sizes[-1] = array.shape[-1]
    if fixed >> 4:
        sizes[-2] = array.shape[-2]
    return LAYOUTS[layout(<PyArrayObject *>array)], tuple(sizes)


cdef inline bint is_number(object value) noexcept:
    return (type(value) is float or type(value) is int or type(value) is bool
            or type(value) is complex or (PyObject_TypeCheck(value, &np.PyGenericArrType_Type)
                                          and type(value) not in container_types))


cdef inline bint is_array_of_numbers(PyObject *value) noexcept:
    """Records and times are passed as objects."""
    return value.ob_type == &np.PyArray_Type and not (
        np.NPY_VOID <= np.PyArray_TYPE(<PyArrayObject *>value) <= np.NPY_TIMEDELTA)


cdef inline void describe_array(PyArrayObject *array, uintptr_t *key, int fixed) noexcept:
    cdef uintptr_t units = 0
    cdef int axis
    for axis in range(np.PyArray_NDIM(array)):
        units |= <uintptr_t>(np.PyArray_DIMS(array)[axis] == 1) << axis
    # Odd, as no address is.
    key[0] = (1 | layout(array) << 1 | fixed_sizes(array, fixed & FIXED_SIZES) << 8
              | np.PyArray_NDIM(array) << 16 | <uintptr_t>np.PyArray_TYPE(array) << 24)
    key[1] = units


cdef inline bint describe_flat(PyObject **bound, int count, Description *into) noexcept:
    """The usual case of arrays and numbers alone, with its counts kept in registers."""
    cdef int i, arrays = 0
    for i in range(count):
        into.passed[i] = bound[i]
        if is_array_of_numbers(bound[i]):
            describe_array(<PyArrayObject *>bound[i], into.key + 2 * i, into.fixed)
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


cdef bint describe(PyObject *value, Description *into, list survey) except -1:
    """False if there are too many values. What is static stands for itself, by its address."""
    cdef PyTypeObject *kind = value.ob_type
    cdef uintptr_t *key = into.key + into.words
    cdef Py_ssize_t i
    if into.seen == MOST_VALUES:
        return False
    into.seen += 1
    into.words += 2
    key[0], key[1] = <uintptr_t>kind, 0
    if is_array_of_numbers(value):
        describe_array(<PyArrayObject *>value, key, into.fixed)
        into.arrays[into.array_count] = value
        into.array_count += 1
    elif isinstance(<object>value, tuple):
        key[1] = PyTuple_GET_SIZE(<object>value)
        for i in range(PyTuple_GET_SIZE(<object>value)):
            if not describe(PyTuple_GET_ITEM(<object>value, i), into, survey):
                return False
        return True
    elif is_number(<object>value) or (into.passes_strings and type(<object>value) is str):
        pass
    elif <object>kind in container_types:
        if not survey:
            survey.append(Survey(into.fixed & FIXED_CONTAINERS))
        contents = (<Survey>survey[0]).interned(<object>value, into.seen)
        key[1] = <uintptr_t><PyObject *>contents
    elif <object>kind not in object_types:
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
    # If so, a str is passed as an object. Otherwise each has code of its own.
    cdef public bint _passes_strings
    cdef public int _fixed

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
    if check(self._binding) is None:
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


cdef int describe_all(Dispatcher self, PyObject **bound, Py_ssize_t count,
                      Description *into) except -1:
    cdef Py_ssize_t i
    survey = []
    into.passes_strings = self._passes_strings
    for i in range(count):
        if not describe(bound[i], into, survey):
            raise TypeError(f"{self.__name__}() is given more than {MAX_VALUES} values; "
                            "pass them in a list or an array")
    into.key[into.words] = any_overlap(into) or (bool(survey) and (<Survey>survey[0]).has_aliases)
    return 0


cdef object call_bound(Dispatcher self, PyObject **bound, Py_ssize_t count,
                       PyObject **geometry, bint only_finds):
    cdef Description found
    cdef Entry entry = None
    cdef list slots = None
    cdef Py_ssize_t i, length
    found.words = found.seen = found.passed_count = found.array_count = 0
    found.fixed = self._fixed
    if describe_flat(bound, count, &found):
        found.key[found.words] = any_overlap(&found)
    else:
        describe_all(self, bound, count, &found)
    length = (found.words + 1) * sizeof(uintptr_t)
    for candidate in self._entries:
        if has_key(<Entry>candidate, found.key, found.words + 1):
            entry = <Entry>candidate
            slots = check(entry.guards)
            break
    if slots is None:
        # A call that gives every argument by position has not looked at the signature yet.
        if not only_finds and count == self.positional and check(self._binding) is None:
            self._read_signature()
            return launch(self, geometry, bound, count, NULL)
        given = tuple([<object>bound[i] for i in range(count)])
        converted = self._converted(given)
        if converted is not given:
            return call_with(self, converted, geometry, only_finds)
        entry, slots = self._entry_for(
            (<char *>found.key)[:length], given, bool(found.key[found.words]))
        # It has changed how arguments are described.
        if entry is None:
            return call_with(self, given, geometry, only_finds)
    if only_finds:
        return entry, [
            <object>global_array(entry.guards, slots, i) for i in range(entry.guards.array_count)]
    length = found.passed_count
    for i in range(entry.guards.array_count):
        found.passed[length] = global_array(entry.guards, slots, i)
        length += 1
    if geometry != NULL:
        for i in range(GEOMETRY):
            found.passed[length + i] = geometry[i]
        length += GEOMETRY
    result = call_function(entry.function, found.passed, length)
    if entry.guards.slot_count:
        entry.guards.recycle(slots)
    return result
