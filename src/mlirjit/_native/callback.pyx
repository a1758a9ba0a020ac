# cython: auto_pickle=False
"""What adapters call: from generated code into Python, and from C into a Function.

Each handler takes its object, the arguments in slots, and slots for the results.
"""

cimport cython
from cpython.object cimport PyObject
from cpython.ref cimport Py_REFCNT
from libc.stdint cimport int64_t, uintptr_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcmp, memcpy, memset

from mlirjit._native cimport runtime, values
from mlirjit._native.function cimport Function, Slots, argument_at, failure
from mlirjit._native.host cimport Invocation, may_take_gil, python_host, stop_current_call
from mlirjit._native.runtime cimport mlirjit_call, mlirjit_slot
from mlirjit._native.values cimport MEMREF, Plan


cdef extern from *:
    void *alloca(size_t) nogil

cdef enum:
    ALIGNMENT = 64
    MAX_RANK = 64

cdef const char *NO_MEMORY = "0:0:\0cannot allocate {0} bytes"


@cython.final
cdef class Callback:
    """A Python callable, behind the declaration `spec`."""

    cdef object function, spec
    cdef Slots arguments, results

    def __cinit__(self, function, spec):
        is_compiled = isinstance(function, Function)
        self.function = function._spec.in_order(function) if is_compiled else function
        self.spec = spec
        self.arguments = Slots(spec.arguments)
        self.results = Slots(spec.results)

    cdef int call(self, const mlirjit_slot *arguments, mlirjit_slot *results) except -1:
        cdef Py_ssize_t i
        cdef const Plan *plan
        cdef list pinned = []
        cdef list unowned = []
        cdef list copies = []
        unpacked = []
        for i in range(self.arguments.count):
            plan = self.arguments.plans[i]
            if plan.kind < MEMREF:
                unpacked.append(values.unpack_scalar(plan, arguments))
                continue
            unpacked.append(view_argument(plan, arguments, pinned))
            if unpacked[i] is None:
                unowned.append(i)
        try:
            if unowned:
                view_copies(self.arguments, arguments, unowned, unpacked, copies)
            self.pack_results(self.function(*unpacked), results)
        finally:
            unpacked = None
            for copy in copies:
                (<Copy>copy).synchronize()
                lent.remove(copy)
            # A view that the callable has kept goes on showing what it showed.
            for i in range(len(pinned)):
                if Py_REFCNT(pinned[i]) > 2:
                    values.detach(pinned[i])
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


@cython.final
cdef class Share:
    """Keeps one of the runtime's allocations, whatever the program does with it."""

    cdef void *allocated

    def __dealloc__(self):
        if self.allocated != NULL:
            runtime.mlirjit_release(self.allocated)


@cython.final
cdef class Copy:
    """Stands in for memory whose life we cannot prolong, such as the stack."""

    cdef char *original
    cdef char *memory
    cdef char *start
    # The bytes as they were when the two last agreed, or null if the copy is read-only.
    cdef char *before
    cdef size_t size

    def __cinit__(self, uintptr_t low, uintptr_t high, bint writable):
        self.original, self.size = <char *>low, high - low
        self.memory = <char *>allocate((1 + writable) * self.size + ALIGNMENT)
        self.start = self.memory + (low - <uintptr_t>self.memory) % ALIGNMENT
        memcpy(self.start, self.original, self.size)
        if writable:
            self.before = <char *>memcpy(self.start + self.size, self.start, self.size)

    def __dealloc__(self):
        free(self.memory)

    cdef void synchronize(self) noexcept:
        """Carries over what has changed on either side: other threads may be writing the rest."""
        cdef size_t i
        cdef char now
        if not (memcmp(self.start, self.before, self.size)
                or memcmp(self.original, self.before, self.size)):
            return
        for i in range(self.size):
            now = self.start[i]
            if now != self.before[i]:
                self.original[i] = self.before[i] = now
            elif self.original[i] != now:
                self.start[i] = self.before[i] = self.original[i]


# The writable copies that callables are working on, once for each callable.
cdef list lent = []


cdef Copy lend_copy(uintptr_t low, uintptr_t high):
    """Callables that run at the same time get one copy, so that each sees what the others write."""
    cdef Copy copy
    for copy in lent:
        if <uintptr_t>copy.original <= low and high <= <uintptr_t>copy.original + copy.size:
            copy.synchronize()
            break
    else:
        copy = Copy(low, high, True)
    lent.append(copy)
    return copy


cdef object view_argument(const Plan *plan, const mlirjit_slot *slots, list pinned):
    """A view that keeps its memory alive, or None if nothing can."""
    cdef mlirjit_call *call = runtime.mlirjit_current_call()
    cdef const mlirjit_slot *descriptor = values.descriptor_of(plan, slots)
    cdef bint writable = plan.kind == MEMREF
    cdef void *allocated
    cdef Share share
    cdef PyObject *function = NULL
    if call != NULL and call.host == python_host():
        owner = argument_at(<Invocation *>call, descriptor[0].pointer)
        if owner is not None:
            return values.view(plan, slots, owner, writable and values.is_writable(owner))
        function = (<Invocation *>call).function
    elif call != NULL and call.host == NULL:
        function = <PyObject *>call.host_data[0]
    if function != NULL and descriptor[0].pointer == runtime.MLIRJIT_GLOBAL_STORAGE:
        owner = (<Function>function)._library
        writable = writable and owner.is_writable(<uintptr_t>descriptor[1].pointer)
        return values.view(plan, slots, owner, writable)
    # A tensor is a value, but the program may go on to use its buffer for another.
    if plan.kind != MEMREF:
        return None
    allocated = runtime.mlirjit_allocation_around(descriptor[1].pointer)
    share = Share.__new__(Share)
    if allocated == NULL or not runtime.mlirjit_share(allocated):
        return None
    share.allocated = allocated
    pinned.append(values.view(plan, slots, share, True))
    return pinned[-1]


cdef int64_t rank_of(const Plan *plan, const mlirjit_slot *slots) except -1:
    cdef int64_t rank = slots[plan.slot].i64 if plan.rank < 0 else plan.rank
    if not 0 <= rank <= MAX_RANK:
        raise ValueError(f"NumPy cannot hold an array of rank {rank}")
    return rank


cdef (uintptr_t, uintptr_t) extent(const Plan *plan, const mlirjit_slot *slots) except *:
    """The address of its first byte, and of the one after its last."""
    cdef const mlirjit_slot *descriptor = values.descriptor_of(plan, slots)
    cdef int64_t rank = rank_of(plan, slots)
    cdef int64_t item = <int64_t>1 << plan.item_shift
    cdef int64_t low = descriptor[1].i64 + descriptor[2].i64 * item
    cdef int64_t high = low + item
    cdef int64_t axis, reach
    for axis in range(rank):
        if descriptor[3 + axis].i64 <= 0:
            return <uintptr_t>low, <uintptr_t>low
        reach = (descriptor[3 + axis].i64 - 1) * descriptor[3 + rank + axis].i64 * item
        low += min(reach, 0)
        high += max(reach, 0)
    return <uintptr_t>low, <uintptr_t>high


cdef int view_copies(Slots layout, const mlirjit_slot *slots, list positions, list unpacked,
                     list copies) except -1:
    """Puts views of copies at these positions, and lists the writable copies.

    Arguments that overlap still do.
    """
    cdef mlirjit_slot *moved = <mlirjit_slot *>alloca(layout.size * sizeof(mlirjit_slot))
    cdef mlirjit_slot *descriptor
    cdef const Plan *plan
    cdef Py_ssize_t i
    cdef Copy copy
    groups = []
    for (low, high), i in sorted([(extent(layout.plans[i], slots), i) for i in positions]):
        if not groups or low >= groups[-1][1]:
            groups.append([low, high, False, []])
        group = groups[-1]
        group[1] = max(group[1], high)
        group[2] |= layout.plans[i].kind == MEMREF
        group[3].append(i)
    for low, high, writable, members in groups:
        copy = lend_copy(low, high) if writable else Copy(low, high, False)
        if writable:
            copies.append(copy)
        for i in members:
            plan = layout.plans[i]
            descriptor = moved + (plan.spare_slot if plan.rank < 0 else plan.slot)
            memcpy(descriptor, values.descriptor_of(plan, slots),
                   (3 + 2 * <size_t>rank_of(plan, slots)) * sizeof(mlirjit_slot))
            descriptor[1].i64 += <int64_t>copy.start - <int64_t>copy.original
            if plan.rank < 0:
                moved[plan.slot] = slots[plan.slot]
                moved[plan.slot + 1].pointer = descriptor
            unpacked[i] = values.view(plan, moved, copy, plan.kind == MEMREF)
    return 0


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
    runtime.mlirjit_own(memory, length + 1, NO_MEMORY)
    memcpy(memory, descriptor[0].pointer, length)
    descriptor[1].i64 += <char *>memory - <char *>descriptor[0].pointer
    descriptor[0].pointer = memory
    if plan.rank >= 0:
        memcpy(results + plan.slot, descriptor, descriptor_bytes)
    else:
        results[plan.slot].i64 = array.ndim
        results[plan.slot + 1].pointer = memcpy(
            allocate(descriptor_bytes), descriptor, descriptor_bytes)
        runtime.mlirjit_own(results[plan.slot + 1].pointer, descriptor_bytes, NO_MEMORY)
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


# A call from C. The runtime hands back its first field.
cdef struct CCall:
    mlirjit_call call
    const CEntry *target


cdef void enter(runtime.mlirjit_frame *frame, const mlirjit_slot *arguments,
                mlirjit_slot *results) noexcept nogil:
    """Notes whose call this is, so that a callback finds the owner of a global."""
    cdef CCall *current = <CCall *>runtime.mlirjit_current_call()
    current.call.host_data[0] = current.target.function
    current.target.entry(frame, arguments, results)


cdef void call_function(const CEntry *target, const mlirjit_slot *arguments,
                        mlirjit_slot *results) noexcept nogil:
    cdef CCall whole
    cdef mlirjit_call *call = &whole.call
    cdef const Plan *plan
    cdef const mlirjit_slot *descriptor
    cdef size_t i
    whole.target = target
    if runtime.mlirjit_run(call, NULL, enter, arguments, target.argument_slots, results):
        if may_take_gil():
            report(target.function, call, results)
    else:
        for i in range(target.result_count):
            plan = target.results[i]
            if plan.kind >= MEMREF:
                descriptor = values.descriptor_of(plan, results)
                runtime.mlirjit_adopt(call, <void *>descriptor)
                runtime.mlirjit_adopt(call, descriptor[0].pointer)
    runtime.mlirjit_finish(call)


cdef void call_entry(void *entry, const mlirjit_slot *arguments,
                     mlirjit_slot *results) noexcept nogil:
    """Another module's function joins the call that is under way."""
    (<runtime.mlirjit_entry>entry)(runtime.mlirjit_current_frame(), arguments, results)


CALL_PYTHON = <uintptr_t>call_python
CALL_FUNCTION = <uintptr_t>call_function
CALL_ENTRY = <uintptr_t>call_entry
