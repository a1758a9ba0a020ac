# cython: auto_pickle=False
"""What adapters call: from generated code into Python, and from C into a Function.

Each handler takes its object, the arguments in slots, and slots for the results.
"""

cimport cython
from cpython.object cimport PyObject
from cpython.ref cimport Py_REFCNT
from libc.stdint cimport uintptr_t
from libc.stdlib cimport malloc
from libc.string cimport memcpy, memset

from mlirjit._native cimport runtime, values
from mlirjit._native.function cimport Function, Slots, argument_at, failure
from mlirjit._native.host cimport Invocation, may_take_gil, python_host, stop_current_call
from mlirjit._native.runtime cimport mlirjit_call, mlirjit_slot
from mlirjit._native.values cimport MEMREF, Plan


cdef extern from *:
    void *alloca(size_t) nogil


@cython.final
cdef class Callback:
    """A Python callable, behind the declaration `spec`."""

    cdef object function, spec
    cdef Slots arguments, results

    def __cinit__(self, function, spec):
        self.function = function
        self.spec = spec
        self.arguments = Slots(spec.arguments)
        self.results = Slots(spec.results)

    cdef int call(self, const mlirjit_slot *arguments, mlirjit_slot *results) except -1:
        cdef Py_ssize_t i
        cdef const Plan *plan
        cdef list borrowed = []
        unpacked = []
        for i in range(self.arguments.count):
            plan = self.arguments.plans[i]
            if plan.kind < MEMREF:
                unpacked.append(values.unpack_scalar(plan, arguments))
            else:
                unpacked.append(view_argument(plan, arguments, borrowed))
        try:
            self.pack_results(self.function(*unpacked), results)
        except BaseException as error:
            # Its frames may hold slices of memory that is about to be freed.
            if borrowed:
                forget_locals(error)
            raise
        finally:
            # The callable may have kept a view of that memory.
            unpacked = None
            for i in range(len(borrowed)):
                if Py_REFCNT(borrowed[i]) > 2:
                    values.detach(borrowed[i])
        return 0

    cdef int pack_results(self, object returned, mlirjit_slot *results) except -1:
        cdef Py_ssize_t count = self.results.count
        cdef Py_ssize_t i
        if count > 1 and not (isinstance(returned, (tuple, list)) and len(returned) == count):
            raise TypeError(f"{self.spec.name}() must return {count} results, got {returned!r}")
        for i in range(count):
            value = returned if count == 1 else returned[i]
            if self.results.plans[i].kind >= MEMREF:
                give_array(self.results.plans[i], value, results, self.results.size)
            elif not values.pack(self.results.plans[i], <PyObject *>value, results):
                values.pack_converted(self.results.plans[i], value, results)
        return 0


cdef int forget_locals(error) except -1:
    import traceback

    seen = []
    while error is not None and id(error) not in seen:
        seen.append(id(error))
        traceback.clear_frames(error.__traceback__)
        error = error.__cause__ or error.__context__
    return 0


cdef object view_argument(const Plan *plan, const mlirjit_slot *slots, list borrowed):
    cdef mlirjit_call *call = runtime.mlirjit_current_call()
    cdef const mlirjit_slot *descriptor = values.descriptor_of(plan, slots)
    cdef bint writable = plan.kind == MEMREF
    if call != NULL and call.host == python_host():
        owner = argument_at(<Invocation *>call, descriptor[0].pointer)
        if owner is not None:
            return values.view(plan, slots, owner, writable and values.is_writable(owner))
        if descriptor[0].pointer == runtime.MLIRJIT_GLOBAL_STORAGE:
            owner = (<Function>(<Invocation *>call).function)._library
            writable = writable and owner.is_writable(<uintptr_t>descriptor[1].pointer)
            return values.view(plan, slots, owner, writable)
    borrowed.append(values.view(plan, slots, None, writable))
    return borrowed[-1]


cdef void *allocate(size_t size) except NULL:
    cdef void *memory = malloc(size)
    if memory == NULL:
        raise MemoryError
    return memory


cdef int give_array(const Plan *plan, object value, mlirjit_slot *results, size_t size) except -1:
    """Copies a result into memory that the call owns, since the program may free it."""
    cdef mlirjit_slot *scratch = <mlirjit_slot *>alloca(size * sizeof(mlirjit_slot))
    array = (<values.Parameter>plan.parameter).spec.dense_copy(value)
    values.pack_converted(plan, array, scratch)
    cdef mlirjit_slot *descriptor = <mlirjit_slot *>values.descriptor_of(plan, scratch)
    cdef size_t length = array.nbytes
    cdef size_t descriptor_bytes = (3 + 2 * <size_t>array.ndim) * sizeof(mlirjit_slot)
    cdef void *memory = allocate(length + 1)
    runtime.mlirjit_own(memory, length + 1, "0:0:\0cannot allocate {0} bytes")
    memcpy(memory, descriptor[0].pointer, length)
    descriptor[1].i64 += <char *>memory - <char *>descriptor[0].pointer
    descriptor[0].pointer = memory
    if plan.rank >= 0:
        memcpy(results + plan.slot, descriptor, descriptor_bytes)
    else:
        results[plan.slot].i64 = array.ndim
        results[plan.slot + 1].pointer = memcpy(
            allocate(descriptor_bytes), descriptor, descriptor_bytes)
    return 0


cdef void call_with_gil(PyObject *callback, const mlirjit_slot *arguments,
                        mlirjit_slot *results) noexcept with gil:
    try:
        (<Callback>callback).call(arguments, results)
    except BaseException as error:
        spoil((<Callback>callback).results, results)
        stop_current_call(error)


cdef void call_python(PyObject *callback, const mlirjit_slot *arguments,
                      mlirjit_slot *results) noexcept nogil:
    runtime.mlirjit_leave_if_stopped()
    if may_take_gil():
        call_with_gil(callback, arguments, results)
    runtime.mlirjit_leave_if_stopped()


cdef void spoil(Slots layout, mlirjit_slot *results) noexcept:
    """For a caller that cannot be told of an error: NaN, -1 and empty descriptors."""
    cdef Py_ssize_t i
    cdef const Plan *plan
    for i in range(layout.count):
        plan = layout.plans[i]
        slots = (<values.Parameter>plan.parameter).spec.slots
        memset(results + plan.slot, 0xFF if plan.kind < values.POINTER else 0,
               <size_t>slots * sizeof(mlirjit_slot))


cdef void report(PyObject *function, mlirjit_call *call, mlirjit_slot *results) noexcept with gil:
    spoil((<Function>function).results, results)
    # With no enclosing call to stop, the error goes to sys.unraisablehook.
    stop_current_call(failure(call, (<Function>function)._library))


cdef struct CEntry:
    PyObject *function
    runtime.mlirjit_entry entry
    size_t argument_slots, result_count
    const Plan **results


@cython.final
cdef class CCallable:
    """A Function, for callers that do not hold the GIL."""

    cdef CEntry entry
    cdef Function function

    def __cinit__(self, Function function):
        self.function = function
        self.entry = CEntry(
            <PyObject *>function, function.entry, sum([a.slots for a in function._spec.arguments]),
            function.results.count, function.results.plans)

    @property
    def context(self):
        return <uintptr_t>&self.entry


cdef void call_function(const CEntry *target, const mlirjit_slot *arguments,
                        mlirjit_slot *results) noexcept nogil:
    cdef mlirjit_call call
    cdef const Plan *plan
    cdef const mlirjit_slot *descriptor
    cdef size_t i
    if runtime.mlirjit_run(&call, NULL, target.entry, arguments, target.argument_slots, results):
        if may_take_gil():
            report(target.function, &call, results)
    else:
        for i in range(target.result_count):
            plan = target.results[i]
            if plan.kind >= MEMREF:
                descriptor = values.descriptor_of(plan, results)
                runtime.mlirjit_adopt(&call, <void *>descriptor)
                runtime.mlirjit_adopt(&call, descriptor[0].pointer)
    runtime.mlirjit_finish(&call)


cdef void call_entry(void *entry, const mlirjit_slot *arguments,
                     mlirjit_slot *results) noexcept nogil:
    """Another module's function joins the call that is under way."""
    (<runtime.mlirjit_entry>entry)(runtime.mlirjit_current_frame(), arguments, results)


CALL_PYTHON = <uintptr_t>call_python
CALL_FUNCTION = <uintptr_t>call_function
CALL_ENTRY = <uintptr_t>call_entry
