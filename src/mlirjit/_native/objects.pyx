# cython: auto_pickle=False
"""Python's objects as compiled code needs them: containers, strings and exceptions.

A container that is passed in is copied to the call's heap. When the call ends, however it ends,
those that have changed are copied back.
"""

cimport cython
from cpython.number cimport PyNumber_Index
from cpython.object cimport PyObject, PyObject_GenericSetAttr
from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_New
from cpython.ref cimport Py_DECREF, Py_INCREF
from libc.stdint cimport int64_t, uint64_t, uintptr_t
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy, memset

from mlirjit._native cimport ndarray as np
from mlirjit._native cimport runtime
from mlirjit._native.function cimport Function
from mlirjit._native.heap cimport (
    MLIRJIT_REMOVED_ENTRY,
    mlirjit_current_heap,
    mlirjit_dict_add,
    mlirjit_handler,
    mlirjit_heap,
    mlirjit_is_marked,
    mlirjit_list,
    mlirjit_new,
    mlirjit_rethrow,
    mlirjit_set_tag,
    mlirjit_shielded,
    mlirjit_splice,
    mlirjit_table,
    mlirjit_take_kept,
)
from mlirjit._native.host cimport Invocation, may_take_gil, python_host, stop_current_call
from mlirjit._native.ndarray cimport PyArrayObject, npy_intp

import collections.abc
import functools
import itertools
import json
import operator
import types

import numpy

from mlirjit._base import templates
from mlirjit._errors import FAULTS, RAISED, KernelAssertionError
from mlirjit._native.function import read_site
from mlirjit._native.kinds import fields_of


cdef extern from "Python.h" nogil:
    ctypedef struct setentry:
        PyObject *key
        Py_ssize_t hash

    ctypedef struct PySetObject:
        Py_ssize_t fill, used, mask
        setentry *table

    int PyUnicode_KIND(PyObject *)
    void *PyUnicode_DATA(PyObject *)
    Py_UCS4 PyUnicode_READ(int, void *, Py_ssize_t)

np._import_array()

cdef tuple BOOLS = (bool, numpy.bool_), COMPLEXES = (complex, numpy.complexfloating)
cdef tuple INEXACT = (float, complex, numpy.inexact)
cdef tuple NUMBERS = (int, float, complex, numpy.number, numpy.bool_)
cdef tuple SEQUENCES = (list, collections.abc.MutableSequence)
cdef tuple MAPPINGS = (dict, collections.abc.MutableMapping)


# The runtime reports a lack of memory by a jump, which must not pass over frames that hold objects.

cdef struct Addition:
    mlirjit_table *table
    int64_t *key
    int64_t key_width, width
    int64_t *entry


cdef void add_entry(void *data) noexcept:
    cdef Addition *own = <Addition *>data
    own.entry = mlirjit_dict_add(own.table, own.key, own.key_width, own.width)


cdef void allocate(void *data) noexcept:
    (<int64_t **>data)[0] = mlirjit_new((<int64_t *>data)[0])


cdef void add_pin(void *address) noexcept:
    cdef mlirjit_list *pinned = &mlirjit_current_heap().pinned
    mlirjit_splice(pinned, pinned.length, 0, 1, 1, False)
    pinned.items[pinned.length - 1] = <int64_t>address


cdef int64_t *new_words(int64_t count) except NULL:
    if mlirjit_shielded(allocate, &count):
        raise MemoryError
    return <int64_t *>count


cdef (uintptr_t, uintptr_t) byte_bounds(PyArrayObject *array) noexcept:
    cdef uintptr_t low = <uintptr_t>np.PyArray_BYTES(array), high = low + np.PyArray_ITEMSIZE(array)
    cdef npy_intp reach
    for axis in range(np.PyArray_NDIM(array)):
        if np.PyArray_DIMS(array)[axis] == 0:
            return 0, 0
        reach = (np.PyArray_DIMS(array)[axis] - 1) * np.PyArray_STRIDES(array)[axis]
        low, high = low + min(reach, 0), high + max(reach, 0)
    return low, high


include "formats.pxi"
include "recipes.pxi"
include "memo.pxi"


cdef enum:
    RECENT = 256

# What was looked up last, so that a loop need not take the GIL. A collection clears it.
cdef struct Recent:
    const char *texts[RECENT]
    int64_t constants[RECENT]
    int64_t characters[RECENT]
    const char *site
    const char *classes
    int64_t status, is_match
    Memo *memo


@cython.final
cdef class Exchange:
    """What Python keeps for one heap."""

    cdef Recent recent
    cdef mlirjit_heap *heap
    cdef object library
    cdef dict classes
    # Python's objects, by the heap's cells that stand for them; and the cells of strings.
    cdef dict objects, strings
    # What `read_recipe` gave, by the address of the text.
    cdef dict recipes
    # Of what was passed in: each container's address by its id, and the reverse.
    cdef dict addresses, boxed
    # By their first element's address: arrays, each with the one that it is a copy of, or itself.
    cdef dict arrays, owners
    cdef list lent, copies, sources, errors
    cdef Invocation *invocation
    cdef bint is_lending
    cdef int64_t evaluations

    def __cinit__(self):
        self.objects, self.strings, self.addresses, self.boxed = {}, {}, {}, {}
        self.arrays, self.owners, self.classes, self.recipes = {}, {}, {}, {}
        self.lent, self.copies, self.sources, self.errors = [], [], [], []

    def __dealloc__(self):
        free(self.recent.memo)

    cdef object find(self, str name):
        if (found := templates.find_class(name, self.classes)) is None:
            found = self.classes.get(name)
        if found is None:
            raise TypeError(f"this program needs {name.replace(':', '.')}; import it first")
        return found

    cdef list options(self, Format own):
        if "enum" in own.details:
            return list(self.find(own.details["enum"]))
        return [self.find(name) for name in own.details["names"]]

    cdef int64_t *cell_for(self, object value, int64_t words) except NULL:
        cdef int64_t *cell = new_words(words)
        self.objects[<int64_t>cell] = value
        cell[0] = <int64_t><PyObject *>value
        return cell

    cdef int64_t *string(self, object given) except NULL:
        """Equal strings have one cell, with the object, its length and its hash."""
        cdef int64_t *cell
        if (known := self.strings.get(given)) is not None:
            return <int64_t *><int64_t>known
        text = given if type(given) is str else str.__str__(given)
        # A long one takes a larger cell, which brings the next collection nearer.
        cell = self.cell_for(text, 3 + len(text) // 32)
        cell[1], cell[2] = len(text), hash(text)
        self.strings[text] = <int64_t>cell
        return cell

    cdef bytes snapshot(self, Format own, const int64_t *header):
        cdef const mlirjit_table *table = <const mlirjit_table *>header
        cdef Py_ssize_t width = 8 * sum([width_of(part) for part in own.parts])
        if own.form == CELL:
            return (<const char *>header)[:8 + width]
        if own.form == LIST:
            return (<const char *>header[2])[:header[0] * width] + b"%d" % header[0]
        return (<const char *>table.entries)[:table.end * (8 + width)]

    cdef int lend(self, Format own, int64_t *header, object owner, object name) except -1:
        before = self.snapshot(own, header)
        self.lent.append((own, <int64_t>header, owner, name, before))
        if mlirjit_shielded(add_pin, header):
            raise MemoryError
        return 0

    cdef int give_back(self) except -1:
        cdef Boxer boxer = Boxer(self, False)
        for own, address, owner, name, before in self.lent:
            if self.snapshot(own, <const int64_t *><int64_t>address) != before:
                boxer.unfilled.append((own, address, owner, name))
        boxer.finish()
        for given, copy, before in self.copies:
            if copy.tobytes() != before.tobytes():
                given[...] = copy
        return 0

    cdef object owner_of(self, int64_t address):
        """What keeps that memory alive, or None."""
        cdef void *start = mlirjit_take_kept(self.heap, <void *>address)
        if start != NULL:
            if <int64_t>start not in self.owners:
                self.owners[<int64_t>start] = PyCapsule_New(start, "mlirjit.allocation", release)
            return self.owners[<int64_t>start]
        return self.argument_around(address)

    cdef object argument_around(self, int64_t address):
        cdef Function function
        if self.invocation != NULL:
            function = <Function>self.invocation.function
            for i in range(function.arguments.count):
                array = <object>self.invocation.arrays[i]
                if isinstance(array, numpy.ndarray):
                    key = <int64_t>np.PyArray_BYTES(<PyArrayObject *>array)
                    self.arrays.setdefault(key, []).append((array, array))
            self.invocation = NULL
        if self.arrays.get(address):
            return self.arrays[address][0][0]
        for array, _ in itertools.chain.from_iterable(self.arrays.values()):
            low, high = byte_bounds(<PyArrayObject *>array)
            if low <= address < high:
                return array
        return None

    cdef bint holds_an_argument(self) except -1:
        """Whether an array in a container may share memory with one that is passed beside it."""
        cdef uintptr_t low, high, start, end
        if self.invocation == NULL or not self.arrays:
            return False
        for i in range((<Function>self.invocation.function).arguments.count):
            argument = <object>self.invocation.arrays[i]
            if not isinstance(argument, numpy.ndarray):
                continue
            low, high = byte_bounds(<PyArrayObject *>argument)
            for held in self.arrays.values():
                for array, _ in <list>held:
                    start, end = byte_bounds(<PyArrayObject *>array)
                    if start < high and low < end:
                        return True
        return False

    cdef list views_of(self, Format own, object value):
        """The plain arrays or numbers that records or times consist of."""
        dtype = dtype_in(own)
        if getattr(value, "dtype", None) != dtype:
            refuse(value, f"data of {dtype}")
        array = numpy.asarray(value)
        if dtype.names is None:
            views = [array.view(numpy.int64)[() if array is not value else ...]]
        else:
            views = [array[name] for name in dtype.names]
        self.sources.append((views, value))
        return views

    cdef object viewed(self, Format own, list parts):
        dtype = dtype_in(own)
        for views, value in self.sources:
            if len(views) == len(parts) and all([a is b for a, b in zip(views, parts)]):
                return value if value.dtype == dtype else value.view(dtype)
        if dtype.names is None:
            return parts[0].view(dtype)
        rank = parts[0].ndim - dtype[0].ndim
        records = numpy.zeros(parts[0].shape[:rank], dtype)
        for name, part in zip(dtype.names, parts):
            records[name] = part
        # A store to a copy of some of the caller's records would be lost.
        given = [x for views, _ in self.sources for x in views] + [x[1] for x in self.copies]
        first = parts[0] if parts[0].dtype.names is None else records
        records.flags.writeable = not any([numpy.may_share_memory(first, x) for x in given])
        return records if rank else records[()]


cdef object dtype_in(Format own):
    if own.dtype is None:
        own.dtype = templates.dtype_from(own.details["dtype"])
    return own.dtype


include "unboxing.pxi"
include "boxing.pxi"


cdef void forget_unmarked(mlirjit_heap *heap) noexcept with gil:
    cdef Exchange exchange = <Exchange>heap.host
    free(exchange.recent.memo)
    memset(&exchange.recent, 0, sizeof(Recent))
    for cell in [x for x in exchange.objects if not mlirjit_is_marked(heap, <void *><int64_t>x)]:
        value = exchange.objects.pop(cell)
        if type(value) is str and exchange.strings.get(value) == cell:
            del exchange.strings[value]


cdef void end_exchange(mlirjit_heap *heap) noexcept with gil:
    cdef Exchange exchange = <Exchange>heap.host
    Py_DECREF(exchange)
    exchange.give_back()


cdef Exchange exchange_of(mlirjit_heap *heap):
    cdef runtime.mlirjit_call *call = runtime.mlirjit_current_call()
    cdef Exchange exchange
    if heap.host == NULL:
        exchange = Exchange()
        exchange.heap = heap
        if call.host == python_host():
            exchange.invocation = <Invocation *>call
            exchange.library = (<Function>exchange.invocation.function)._library
            exchange.classes = exchange.library.classes
        Py_INCREF(exchange)
        heap.host = <void *>exchange
        heap.before_sweeping = forget_unmarked
        heap.before_freeing = end_exchange
    return <Exchange>heap.host


ctypedef int64_t (*Work)(Exchange, const char *, int64_t *, int64_t *) except? -1


cdef int64_t work_with_gil(mlirjit_heap *heap, Work work, const char *text, int64_t *given,
                           int64_t *results) noexcept with gil:
    try:
        return work(exchange_of(heap), text, given, results)
    except BaseException as error:
        stop_current_call(error)


cdef int64_t in_python(Work work, const char *text, int64_t *given,
                       int64_t *results) noexcept nogil:
    """Python's frames hold addresses where the collector does not look, so it waits."""
    cdef mlirjit_heap *heap = mlirjit_current_heap()
    cdef int64_t result = 0
    mlirjit_new(0)
    heap.pauses += 1
    if may_take_gil():
        result = work_with_gil(heap, work, text, given, results)
    heap.pauses -= 1
    runtime.mlirjit_leave_if_stopped()
    return result


cdef int64_t do_unbox(Exchange exchange, const char *text, int64_t *value,
                      int64_t *words) except -1:
    own, description = read_formats(text)
    exchange.is_lending = True
    try:
        unbox(exchange, own, <object><PyObject *>value, words)
    except (TypeError, ValueError, OverflowError) as error:
        error.args = (f"{description['label']}: {error}",)
        raise
    finally:
        exchange.is_lending = False
    # The compiler cannot see an update that goes through both names.
    if exchange.holds_an_argument():
        runtime.mlirjit_current_call().is_serial = True
    return 0


cdef int64_t do_box(Exchange exchange, const char *text, int64_t *words, int64_t *unused) except -1:
    own, description = read_formats(text)
    cdef Boxer boxer = Boxer(exchange, description["copies"])
    boxer.is_shared = description.get("shared", False)
    return <int64_t>exchange.cell_for(boxer.whole(own, words), 128)


cdef int64_t do_evaluate(Exchange exchange, const char *text, int64_t *given,
                         int64_t *words) except -1:
    cdef const int64_t *unread = given
    cdef Py_ssize_t count
    cdef Recipe recipe
    cdef Format own
    key = <uintptr_t>text
    if (found := exchange.recipes.get(key)) is None:
        found = exchange.recipes[key] = read_recipe(text)
    own, recipe, count = <tuple>found
    unbox(exchange, own, recipe.build(&unread, given + count, exchange.classes), words)
    exchange.evaluations += 1
    if (own.form == STR or own.form <= REAL) and exchange.evaluations > MEMO_AFTER:
        remember(&exchange.recent.memo, text, given, count, words[0])
    return 0


cdef int64_t do_constant(Exchange exchange, const char *text, int64_t *a, int64_t *b) except -1:
    return <int64_t>exchange.string(json.loads(<bytes>text))


cdef int64_t do_character(Exchange exchange, const char *text, int64_t *code, int64_t *b) except -1:
    return <int64_t>exchange.string(chr(code[0]))


cdef int64_t do_matches(Exchange exchange, const char *text, int64_t *given, int64_t *b) except -1:
    cdef mlirjit_handler *handler = <mlirjit_handler *>given
    if handler.status == runtime.MLIRJIT_STOPPED:
        kind = type(host_error(exchange, handler))
    elif handler.status == RAISED:
        name = json.loads(read_site(<uintptr_t>handler.site, 3)[2])[0]
        kind = KernelAssertionError if name is None else exchange.find(name)
    else:
        kind = FAULTS[handler.status]
    return issubclass(kind, tuple([exchange.find(name) for name in json.loads(<bytes>text)]))


cdef object host_error(Exchange exchange, mlirjit_handler *handler):
    """The first look at it moves the call's reference to a cell, which the handler keeps alive."""
    if handler.host_error == NULL:
        return RuntimeError("cannot call Python while it shuts down")
    error = <object>handler.host_error
    if handler.site != NULL:
        handler.details[0], handler.site = <int64_t>exchange.cell_for(error, 128), NULL
        Py_DECREF(error)
    return error


cdef int64_t do_exception(Exchange exchange, const char *text, int64_t *given,
                          int64_t *b) except -1:
    cdef mlirjit_handler *handler = <mlirjit_handler *>given
    if handler.status == runtime.MLIRJIT_STOPPED:
        error = host_error(exchange, handler)
    else:
        error = exchange.library.fault(
            handler.status, <uintptr_t>handler.site, handler.details[0], handler.details[1], (-1,),
            ())
    return <int64_t>exchange.cell_for(error, 128)


cdef int64_t do_raise(Exchange exchange, const char *text, int64_t *error,
                      int64_t *cause) except -1:
    raise <object><PyObject *>error[0] from <object><PyObject *>cause[0]


cdef int64_t do_share(Exchange exchange, const char *text, int64_t *given, int64_t *b) except -1:
    if (<mlirjit_handler *>given).host_error != NULL:
        Py_INCREF(host_error(exchange, <mlirjit_handler *>given))
    return 0


# ---- What generated code calls. A text is JSON, and one of the program's constants. ----

cdef void unbox_value(const char *text, int64_t *value, int64_t *words) noexcept nogil:
    in_python(do_unbox, text, value, words)


cdef int64_t box_value(const char *text, int64_t *words) noexcept nogil:
    return in_python(do_box, text, words, NULL)


cdef void evaluate(const char *text, int64_t *given, int64_t *words) noexcept nogil:
    cdef Recent *recent = current_recent()
    if recent == NULL or not recall(recent.memo, text, given, words):
        in_python(do_evaluate, text, given, words)


cdef extern from *:
    """
    #define mlirjit_recent_of(host, offset) ((host) ? (char *)(host) + (offset) : NULL)
    """
    Recent *recent_at "(void *)mlirjit_recent_of"(void *, Py_ssize_t) nogil

cdef Py_ssize_t recent_offset = offset_of_recent(Exchange())


cdef Py_ssize_t offset_of_recent(Exchange sample):
    return <char *>&sample.recent - <char *><PyObject *>sample


cdef inline Recent *current_recent() noexcept nogil:
    return recent_at(mlirjit_current_heap().host, recent_offset)


cdef int64_t constant_string(const char *text) noexcept nogil:
    cdef Recent *recent = current_recent()
    cdef size_t place = <uintptr_t>text // 4 % RECENT
    if recent == NULL or recent.texts[place] != text:
        found = in_python(do_constant, text, NULL, NULL)
        recent = current_recent()
        recent.texts[place], recent.constants[place] = text, found
    return recent.constants[place]


cdef int64_t character_string(int64_t code) noexcept nogil:
    cdef Recent *recent = current_recent()
    cdef int64_t found = 0
    if recent != NULL and 0 <= code < RECENT:
        found = recent.characters[code]
    if not found:
        found = in_python(do_character, NULL, &code, NULL)
        if code < RECENT:
            current_recent().characters[code] = found
    return found


cdef int64_t code_at(PyObject **cell, int64_t index) noexcept nogil:
    return PyUnicode_READ(PyUnicode_KIND(cell[0]), PyUnicode_DATA(cell[0]), index)


cdef int64_t matches(mlirjit_handler *handler, const char *classes) noexcept nogil:
    cdef Recent *recent = current_recent()
    if (recent == NULL or handler.status == runtime.MLIRJIT_STOPPED or recent.site != handler.site
            or recent.status != handler.status or recent.classes != classes):
        found = in_python(do_matches, classes, <int64_t *>handler, NULL)
        recent = current_recent()
        recent.site, recent.status = handler.site, handler.status
        recent.classes, recent.is_match = classes, found
    return recent.is_match


cdef int64_t exception_of(int64_t *handler) noexcept nogil:
    return in_python(do_exception, NULL, handler, NULL)


cdef void rethrow(mlirjit_handler *handler) noexcept nogil:
    if handler.status == runtime.MLIRJIT_STOPPED:
        in_python(do_share, NULL, <int64_t *>handler, NULL)
    mlirjit_rethrow(handler)


cdef void raise_from(int64_t *error, int64_t *cause) noexcept nogil:
    in_python(do_raise, NULL, error, cause)


ADDRESSES = {
    "unbox": <uintptr_t>unbox_value,
    "box": <uintptr_t>box_value,
    "evaluate": <uintptr_t>evaluate,
    "constant": <uintptr_t>constant_string,
    "character": <uintptr_t>character_string,
    "code": <uintptr_t>code_at,
    "matches": <uintptr_t>matches,
    "exception": <uintptr_t>exception_of,
    "rethrow": <uintptr_t>rethrow,
    "raise_from": <uintptr_t>raise_from,
}
