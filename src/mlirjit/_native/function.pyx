# cython: auto_pickle=False
"""The call path: check and pack the arguments, jump, and unpack the results."""

cimport cython
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from cpython.object cimport PyObject
from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_New
from cpython.ref cimport Py_DECREF
from cpython.tuple cimport PyTuple_GET_ITEM, PyTuple_GET_SIZE
from libc.stdint cimport uintptr_t
from libc.stdlib cimport free
from libc.string cimport memset

from mlirjit._native cimport runtime, values
from mlirjit._native.host cimport Destination, Invocation, finish_output, python_host
from mlirjit._native.launch cimport GEOMETRY, new_launch
from mlirjit._native.runtime cimport mlirjit_call, mlirjit_entry, mlirjit_slot
from mlirjit._native.values cimport F64, MEMREF, TENSOR, Parameter, Plan
from mlirjit._native.vectorcall cimport PyVectorcall_Call, PyVectorcall_NARGS, use_vectorcall

from mlirjit._base.reducers import REDUCERS
from mlirjit._errors import warn_of_overflow


cdef extern from *:
    """
    #include <alloca.h>
    #define mlirjit_restore_thread(state) PyEval_RestoreThread((PyThreadState *)(state))
    """
    void *alloca(size_t)
    object PyObject_Vectorcall(object, PyObject **, size_t, PyObject *)
    void mlirjit_restore_thread(void *)

# Room for an unranked argument's descriptor, at NumPy's highest rank.
cdef enum:
    SPARE_SLOTS = 3 + 2 * 64
    # What the arguments of a simple function fit in.
    SIMPLE_SLOTS = 96


@cython.final
cdef class Slots:
    """The plans for a list of arguments or results."""

    def __cinit__(self, specs):
        cdef Py_ssize_t slot = 0
        self.size = sum([spec.slots for spec in specs])
        parameters = []
        for spec in specs:
            parameters.append(Parameter(spec, slot, self.size))
            slot += spec.slots
            if spec.is_unranked:
                self.size += SPARE_SLOTS
        self.parameters = tuple(parameters)
        self.plans = <const Plan **>PyMem_Malloc(len(parameters) * sizeof(Plan *))
        if self.plans == NULL:
            raise MemoryError
        for parameter in parameters:
            self.plans[self.count] = &(<Parameter>parameter).plan
            self.count += 1

    def __dealloc__(self):
        PyMem_Free(self.plans)


@cython.final
cdef class Function:
    """A compiled function. Call it with an argument for each parameter, by position or by name."""

    def __cinit__(self, spec, library, uintptr_t entry, wrapper=None, Function plain=None):
        """A `wrapper` takes every call. `plain` takes those with its own number of arguments."""
        self._spec = spec
        self._library = library
        self._plain = plain
        self.wrapper = wrapper
        self.vectorcall = <void *>refuse if wrapper is None else <void *>call_wrapper
        if not entry or spec.obstacle or wrapper is not None:
            return
        self.entry = <mlirjit_entry>entry
        self.host = python_host()
        has_pointers = any([argument.kind == "pointer" for argument in spec.arguments])
        self.may_buffer = library.is_self_contained and not has_pointers
        self.sees_other_memory = library.shares_memory or has_pointers
        self.arguments = Slots(spec.arguments)
        self.results = Slots(spec.results)
        self.keeps_arguments = library.keeps_arguments
        self.may_overlap = (any([argument.kind == "tensor" for argument in spec.arguments])
                            and any([argument.written for argument in spec.arguments]))
        self.returns_little = not (self.keeps_arguments or spec.returns or spec.results[1:]
                                   or any([result.is_array for result in spec.results]))
        self.is_simple = (self.returns_little and not self.may_overlap
                          and self.arguments.size <= SIMPLE_SLOTS)
        self.is_kernel = spec.is_kernel
        if not self.is_kernel:
            self.vectorcall = <void *>call_with_keywords if spec.keyword_count else <void *>call
        if spec.returns:
            from mlirjit._base.templates import result_builder

            self.build_result = result_builder(spec.returns, library.classes)

    def __call__(self, /, *arguments, **keywords):
        return PyVectorcall_Call(self, arguments, <PyObject *>keywords)

    def __getitem__(self, geometry):
        """`kernel[grid, block](...)` launches a kernel. Bytes of shared memory may follow."""
        if not self.is_kernel:
            raise TypeError(f"{self._spec.name}() cannot be launched: "
                            f"{self._spec.obstacle or 'it is not a kernel'}")
        return new_launch(self, geometry, launch_function)

    __iter__ = None

    def __reduce__(self):
        return REDUCERS["reduce_function"](self)

    def __repr__(self):
        launch = "[grid, block]" * self._spec.is_kernel
        return f"<mlirjit.Function {self._spec.title}{launch}: {self._spec.text}>"

    @property
    def __name__(self):
        return self._spec.name

    @property
    def __signature__(self):
        return self._library.python_signature(self._spec)

    @property
    def __doc__(self):
        return self._library.describe_function(self._spec)

    @property
    def signature(self):
        """The function's type, as its source spells it."""
        return self._spec.text

    @property
    def ctypes(self):
        """A ctypes function that C, Numba or SciPy can call, as if it were `_mlir_ciface_NAME`."""
        if self.c_entry is None:
            self.c_entry = self._library.make_c_entry(self if self._plain is None else self._plain)
        return self.c_entry

    @property
    def _flat(self):
        """If it takes composites: the same code, which takes their parts."""
        return getattr(self.wrapper, "flat", None)

    @property
    def _entry(self):
        return <uintptr_t>self.entry


cdef object refuse(Function self, PyObject **arguments, size_t count, PyObject *keywords):
    if self.is_kernel:
        raise TypeError(f"{self._spec.name} is a kernel; launch it as "
                        f"{self._spec.name}[grid, block](...)")
    raise TypeError(f"{self._spec.name}() cannot be called: {self._spec.obstacle}")


cdef object call_wrapper(Function self, PyObject **arguments, size_t count, PyObject *keywords):
    return PyObject_Vectorcall(self.wrapper, arguments, count, keywords)


cdef object call(Function self, PyObject **arguments, size_t flagged_count, PyObject *keywords):
    if keywords != NULL or PyVectorcall_NARGS(flagged_count) != self.arguments.count:
        return call_by_name(self, arguments, PyVectorcall_NARGS(flagged_count), keywords)
    return run_if_simple(self, arguments)


cdef object call_with_keywords(Function self, PyObject **arguments, size_t flagged_count,
                               PyObject *keywords):
    """For a function that has keyword-only parameters."""
    cdef Py_ssize_t given = PyVectorcall_NARGS(flagged_count)
    if given + <Py_ssize_t>self._spec.keyword_count > self.arguments.count:
        raise self._spec.wrong_count(given, [<object>arguments[i] for i in range(given)])
    return call_by_name(self, arguments, given, keywords)


cdef inline object run_if_simple(Function self, PyObject **arguments):
    """`run`, without what most calls of small functions never need."""
    cdef Invocation invocation
    cdef mlirjit_slot slots[SIMPLE_SLOTS]
    cdef mlirjit_slot results[2]
    if not (self.is_simple
            and values.pack_plain(self.arguments.plans, self.arguments.count, arguments, slots)):
        return run(self, arguments, None)
    prepare(self, &invocation, arguments)
    return enter(self, &invocation, slots, results, None)


cdef inline void prepare(Function self, Invocation *invocation, PyObject **arrays) noexcept:
    invocation.function = <PyObject *>self
    invocation.arrays = arrays
    invocation.destinations = NULL
    invocation.output = NULL
    invocation.may_buffer = self.may_buffer


cdef inline object enter(Function self, Invocation *invocation, mlirjit_slot *slots,
                         mlirjit_slot *results, list destinations):
    cdef int status = runtime.mlirjit_run(
        &invocation.call, self.host, self.entry, slots, self.arguments.size, results)
    if invocation.call.host_data[0] != NULL:
        mlirjit_restore_thread(invocation.call.host_data[0])
    if (not self.returns_little or status != runtime.MLIRJIT_OK
            or invocation.call.warning != NULL or invocation.output != NULL):
        return finish(self, invocation, results, destinations)
    runtime.mlirjit_finish(&invocation.call)
    if self.results.count == 0:
        return None
    if self.results.plans[0].kind == F64 and not self.results.plans[0].is_numpy:
        return results[0].f64
    return values.unpack_scalar(self.results.plans[0], results)


cdef object call_by_name(Function self, PyObject **arguments, Py_ssize_t given, PyObject *keywords):
    """The compiler interns a call's keywords, so comparing addresses is nearly always enough."""
    cdef Py_ssize_t count = self.arguments.count
    cdef Py_ssize_t named = PyTuple_GET_SIZE(<object>keywords) if keywords != NULL else 0
    cdef Py_ssize_t i, k, found = given
    cdef PyObject **ordered = <PyObject **>alloca(count * sizeof(PyObject *))
    if self.names is None:
        self.names = self._spec.names
    for i in range(count):
        if i < given:
            ordered[i] = arguments[i]
            continue
        for k in range(named):
            if PyTuple_GET_ITEM(<object>keywords, k) == PyTuple_GET_ITEM(self.names, i):
                ordered[i] = arguments[given + k]
                found += 1
                break
    if found == count == given + named:
        return run_if_simple(self, ordered)
    if found == count == given + named - 1 and given <= count and "out" not in self.names:
        for k in range(named):
            if PyTuple_GET_ITEM(<object>keywords, k) == <PyObject *>"out":
                return run(self, ordered, destinations_of(self, <object>arguments[given + k]))
    if self._plain is not None and given + named == len(self._plain._spec.arguments):
        return PyObject_Vectorcall(self._plain, arguments, given, keywords)
    bound, out = bind(self, arguments, given, keywords)
    for i in range(count):
        ordered[i] = <PyObject *>(<list>bound)[i]
    return run(self, ordered, destinations_of(self, out))


cdef tuple bind(Function self, PyObject **arguments, Py_ssize_t given, PyObject *keywords):
    names = <tuple>keywords if keywords != NULL else ()
    passed = [<object>arguments[i] for i in range(given + len(names))]
    return self._spec.bind(passed[:given], dict(zip(names, passed[given:])))


cdef list destinations_of(Function self, object out):
    """For each result, None or a pair: what the caller gave for it, and that as an array."""
    if out is None:
        return None
    if (self.results.count == 1 and self.results.plans[0].kind == TENSOR
            and values.fits_in_place(self.results.plans[0], out)):
        return [(out, out)]
    return self._spec.destinations(out)


cdef int offer(Function self, Invocation *invocation, list destinations) except -1:
    """Lists the destinations that the program may write to while it still reads its arguments."""
    cdef Py_ssize_t i, k
    cdef char *low
    cdef char *high
    cdef bint is_apart
    for k in range(self.results.count):
        invocation.destinations[k] = Destination(NULL, 0)
        if destinations[k] is None or self.sees_other_memory:
            continue
        array = destinations[k][1]
        is_apart = values.fits_in_place(self.results.plans[k], array)
        for i in range(self.arguments.count):
            if self.arguments.plans[i].kind >= MEMREF:
                is_apart &= not values.overlap(array, <object>invocation.arrays[i])
        for i in range(self.results.count):
            if i != k and destinations[i] is not None:
                is_apart &= not values.overlap(array, destinations[i][1])
        if is_apart:
            low, high = values.extent_of(array)
            invocation.destinations[k] = Destination(low, high - low)
    invocation.destinations[self.results.count].size = -1
    return 0


cdef object run(Function self, PyObject **arguments, list destinations):
    cdef Py_ssize_t count = self.arguments.count
    cdef Py_ssize_t i
    cdef const Plan **plans = self.arguments.plans
    cdef Invocation invocation
    cdef mlirjit_slot *slots
    cdef mlirjit_slot *results
    cdef list converted = None
    slots = <mlirjit_slot *>alloca(
        (self.arguments.size + self.results.size + count) * sizeof(mlirjit_slot))
    results = slots + self.arguments.size
    prepare(self, &invocation, <PyObject **>(results + self.results.size))
    if self.arguments.size > SPARE_SLOTS:
        memset(slots, 0, self.arguments.size * sizeof(mlirjit_slot))
    for i in range(count):
        invocation.arrays[i] = arguments[i]
        if not values.pack(plans[i], arguments[i], slots):
            if converted is None:
                converted = []
            converted.append(values.pack_converted(plans[i], <object>arguments[i], slots))
            invocation.arrays[i] = <PyObject *>converted[-1]
    if self.may_overlap:
        converted = [converted, protect_arguments(self, invocation.arrays, slots)]
    if destinations is not None:
        invocation.destinations = <Destination *>alloca(
            (self.results.count + 1) * sizeof(Destination))
        offer(self, &invocation, destinations)
    if self.keeps_arguments:
        self._library.running.append(None)
    return enter(self, &invocation, slots, results, destinations)


cdef object finish(Function self, Invocation *invocation, mlirjit_slot *results, list destinations):
    try:
        error = None
        if invocation.call.status != runtime.MLIRJIT_OK:
            error = failure(&invocation.call, self._library)
        if invocation.output != NULL:
            finish_output(invocation)
        if error is not None:
            raise error
        if invocation.call.warning != NULL:
            warn_of_overflow(*read_site(<uintptr_t>invocation.call.warning, 2))
        return unpack_results(self, invocation, results, destinations)
    finally:
        runtime.mlirjit_finish(&invocation.call)
        if self.keeps_arguments:
            keep_arguments(self, invocation.arrays)


cdef object call_function(Function function, PyObject **arguments, size_t count):
    if <Py_ssize_t>count != function.arguments.count:
        raise function._spec.wrong_count(count)
    return run_if_simple(function, arguments)


cdef object launch_function(object function, PyObject **geometry, PyObject **arguments,
                            size_t flagged_count, PyObject *keywords):
    cdef Py_ssize_t count = PyVectorcall_NARGS(flagged_count)
    cdef Py_ssize_t i
    if keywords != NULL or count + GEOMETRY != (<Function>function).arguments.count:
        bound = bind(<Function>function, arguments, count, keywords)[0]
        count = len(bound)
        arguments = <PyObject **>alloca(count * sizeof(PyObject *))
        for i in range(count):
            arguments[i] = <PyObject *>(<list>bound)[i]
    cdef PyObject **both = <PyObject **>alloca((count + GEOMETRY) * sizeof(PyObject *))
    for i in range(count):
        both[i] = arguments[i]
    for i in range(GEOMETRY):
        both[count + i] = geometry[i]
    return run(<Function>function, both, None)


cdef list protect_arguments(Function self, PyObject **arrays, mlirjit_slot *slots):
    """Copies each tensor that an output overlaps."""
    cdef const Plan **plans = self.arguments.plans
    cdef Py_ssize_t i, j
    copies = []
    for i in range(self.arguments.count):
        if plans[i].kind != MEMREF:
            continue
        spec = (<Parameter>plans[i].parameter).spec
        for j in range(self.arguments.count if spec.written else 0):
            if plans[j].kind == TENSOR and values.overlap(<object>arrays[i], <object>arrays[j]):
                copies.append(values.copy_of(<object>arrays[j]))
                arrays[j] = <PyObject *>copies[-1]
                values.pack(plans[j], arrays[j], slots)
    return copies


cdef int keep_arguments(Function self, PyObject **arrays) except -1:
    cdef const Plan **plans = self.arguments.plans
    cdef Py_ssize_t i
    self._library.keep([
        <object>arrays[i] for i in range(self.arguments.count)
        if plans[i].kind == MEMREF and (<Parameter>plans[i].parameter).spec.kept])
    return 0


cdef object failure(mlirjit_call *call, object library):
    if call.status == runtime.MLIRJIT_STOPPED:
        if call.host_data[1] == NULL:
            return RuntimeError("cannot call Python from a worker thread while it shuts down")
        error = <object>call.host_data[1]
        Py_DECREF(error)
        return error
    callers = [<bytes>call.callers.sites[i] for i in range(call.callers.count)]
    return library.fault(call.status, <uintptr_t>call.site, call.details[0], call.details[1],
                         tuple(call.place), callers)


def read_site(uintptr_t address, int count):
    """The strings of an mlirjit_site."""
    strings = []
    for _ in range(count):
        strings.append(<bytes><const char *>address)
        address += len(strings[-1]) + 1
    return strings


cdef object unpack_results(Function self, Invocation *invocation, mlirjit_slot *slots,
                           list destinations):
    cdef const Plan *plan
    cdef Py_ssize_t i
    cdef dict adopted = {} if self.results.count > 1 else None
    unpacked = []
    for i in range(self.results.count):
        plan = self.results.plans[i]
        if plan.kind < MEMREF:
            unpacked.append(values.unpack_scalar(plan, slots))
            continue
        array = None if destinations is None else found_in_place(plan, slots, destinations, i)
        unpacked.append(
            unpack_array(self, invocation, plan, slots, adopted) if array is None else array)
        if plan.rank < 0:
            runtime.mlirjit_adopt(&invocation.call, slots[plan.slot + 1].pointer)
            runtime.mlirjit_release(slots[plan.slot + 1].pointer)
    if destinations is not None:
        if self.results.count == 1 and destinations[0] and unpacked[0] is destinations[0][1]:
            return destinations[0][0]
        self._spec.deliver(unpacked, destinations)
    if self.build_result is not None:
        return self.build_result(unpacked)
    return unpacked[0] if self.results.count == 1 else tuple(unpacked) or None


cdef object found_in_place(const Plan *plan, const mlirjit_slot *slots, list destinations,
                           Py_ssize_t position):
    """The result's own destination if it is there, a copy if it overlaps any, and else None."""
    result = values.view(plan, slots, None, False)
    own = destinations[position]
    if own is not None and values.is_same_view(result, own[1]):
        return own[1]
    for other in destinations:
        if other is not None and values.overlap(result, other[1]):
            return values.copy_of(result)
    return None


cdef void free_with_libc(object capsule) noexcept:
    free(PyCapsule_GetPointer(capsule, "mlirjit.allocation"))


cdef void release(object capsule) noexcept:
    runtime.mlirjit_release(PyCapsule_GetPointer(capsule, "mlirjit.allocation"))


cdef object unpack_array(Function self, Invocation *invocation, const Plan *plan,
                         const mlirjit_slot *slots, dict adopted):
    cdef const mlirjit_slot *descriptor = values.descriptor_of(plan, slots)
    cdef void *allocated = descriptor[0].pointer
    if runtime.mlirjit_adopt(&invocation.call, allocated):
        owner = PyCapsule_New(allocated, "mlirjit.allocation", release)
        if adopted is not None:
            adopted[<uintptr_t>allocated] = owner
        return values.view(plan, slots, owner, True)

    # A memref result aliases what it came from; a tensor is a value of its own.
    if plan.kind == MEMREF:
        if adopted and <uintptr_t>allocated in adopted:
            return values.view(plan, slots, adopted[<uintptr_t>allocated], True)
        allocator = (<Parameter>plan.parameter).spec.allocator
        if allocator and allocated != NULL and self._library.is_from_libc(allocator):
            owner = PyCapsule_New(allocated, "mlirjit.allocation", free_with_libc)
            if adopted is not None:
                adopted[<uintptr_t>allocated] = owner
            return values.view(plan, slots, owner, True)
        owner = argument_at(invocation, allocated)
        if owner is not None:
            array = values.view(plan, slots, owner, values.is_writable(owner))
            return owner if plan.is_numpy and values.is_same_view(array, owner) else array
        if allocated == runtime.MLIRJIT_GLOBAL_STORAGE:
            writable = self._library.is_writable(<uintptr_t>descriptor[1].pointer)
            return values.view(plan, slots, self._library, writable)
    # Of any other memory, we cannot know how long it will last.
    return values.copy_of(values.view(plan, slots, None, False))


cdef object argument_at(Invocation *invocation, void *allocated):
    """The array that was passed with this pointer; a read-only one, if there are several."""
    cdef Function function = <Function>invocation.function
    cdef const Plan *plan
    cdef Py_ssize_t i
    found = None
    for i in range(function.arguments.count):
        plan = function.arguments.plans[i]
        if plan.kind < MEMREF:
            continue
        if values.descriptor_of(plan, invocation.call.arguments)[0].pointer == allocated:
            if found is None or values.is_writable(found):
                found = <object>invocation.arrays[i]
    return found


cdef int enable_vectorcall() except -1:
    cdef Function sample = Function(None, None, 0)
    cdef Py_ssize_t offset = <char *>&sample.vectorcall - <char *><void *>sample
    use_vectorcall(Function, offset)
    return 0


enable_vectorcall()
