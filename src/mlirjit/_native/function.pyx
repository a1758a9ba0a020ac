# cython: auto_pickle=False
"""The call path: check and pack the arguments, jump, and unpack the results."""

cimport cython
from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from cpython.object cimport PyObject
from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_New
from cpython.ref cimport Py_DECREF
from libc.stdint cimport uintptr_t
from libc.string cimport memset

from mlirjit._native cimport runtime, values
from mlirjit._native.host cimport Invocation, python_host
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
    void mlirjit_restore_thread(void *)

# Room for an unranked argument's descriptor, at NumPy's highest rank.
cdef enum:
    SPARE_SLOTS = 3 + 2 * 64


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
    """A compiled function. Call it with one positional argument for each of its parameters."""

    def __cinit__(self, spec, library, uintptr_t entry):
        self._spec = spec
        self._library = library
        self.vectorcall = <void *>refuse
        if not entry or spec.obstacle:
            return
        self.entry = <mlirjit_entry>entry
        self.arguments = Slots(spec.arguments)
        self.results = Slots(spec.results)
        self.keeps_arguments = library.keeps_arguments
        self.may_overlap = (any([argument.kind == "tensor" for argument in spec.arguments])
                            and any([argument.written for argument in spec.arguments]))
        self.is_kernel = spec.is_kernel
        if not self.is_kernel:
            self.vectorcall = <void *>call
        if spec.returns:
            from mlirjit._base.templates import result_builder

            self.build_result = result_builder(spec.returns, library.classes)

    def __call__(self, *arguments, **keywords):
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
        return f"<mlirjit.Function {self._spec.name}{launch}: {self._spec.text}>"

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
            self.c_entry = self._library.make_c_entry(self)
        return self.c_entry

    @property
    def _entry(self):
        return <uintptr_t>self.entry


cdef object refuse(Function self, PyObject **arguments, size_t count, PyObject *keywords):
    if self.is_kernel:
        raise TypeError(f"{self._spec.name} is a kernel; launch it as "
                        f"{self._spec.name}[grid, block](...)")
    raise TypeError(f"{self._spec.name}() cannot be called: {self._spec.obstacle}")


cdef object call(Function self, PyObject **arguments, size_t flagged_count, PyObject *keywords):
    cdef Py_ssize_t count = self.arguments.count
    cdef Py_ssize_t i
    cdef const Plan **plans = self.arguments.plans
    cdef Invocation invocation
    cdef mlirjit_slot *slots
    cdef mlirjit_slot *results
    cdef list converted = None
    if keywords != NULL and <tuple>keywords:
        raise TypeError(f"{self._spec.name}() takes no keyword arguments")
    if PyVectorcall_NARGS(flagged_count) != count:
        raise self._spec.wrong_count(PyVectorcall_NARGS(flagged_count))

    slots = <mlirjit_slot *>alloca(
        (self.arguments.size + self.results.size + count) * sizeof(mlirjit_slot))
    results = slots + self.arguments.size
    invocation.function = <PyObject *>self
    invocation.arrays = <PyObject **>(results + self.results.size)
    if self.arguments.size > SPARE_SLOTS:
        memset(slots, 0, self.arguments.size * sizeof(mlirjit_slot))
    for i in range(count):
        invocation.arrays[i] = arguments[i]
        if plans[i].kind == F64 and type(<object>arguments[i]) is float:
            slots[plans[i].slot].f64 = PyFloat_AS_DOUBLE(<object>arguments[i])
        elif not values.pack(plans[i], arguments[i], slots):
            if converted is None:
                converted = []
            converted.append(values.pack_converted(plans[i], <object>arguments[i], slots))
            invocation.arrays[i] = <PyObject *>converted[-1]
    if self.may_overlap:
        converted = [converted, protect_arguments(self, invocation.arrays, slots)]
    if self.keeps_arguments:
        self._library.running.append(None)

    runtime.mlirjit_run(
        &invocation.call, python_host(), self.entry, slots, self.arguments.size, results)
    if invocation.call.host_data[0] != NULL:
        mlirjit_restore_thread(invocation.call.host_data[0])
    if (invocation.call.status == runtime.MLIRJIT_OK and self.results.count == 0
            and self.build_result is None and invocation.call.warning == NULL
            and not self.keeps_arguments):
        runtime.mlirjit_finish(&invocation.call)
        return None
    try:
        if invocation.call.status != runtime.MLIRJIT_OK:
            raise failure(&invocation.call, self._library)
        if invocation.call.warning != NULL:
            warn_of_overflow(*read_site(<uintptr_t>invocation.call.warning, 2))
        if (self.results.count == 1 and self.results.plans[0].kind < MEMREF
                and self.build_result is None):
            return values.unpack_scalar(self.results.plans[0], results)
        return unpack_results(self, &invocation, results)
    finally:
        runtime.mlirjit_finish(&invocation.call)
        if self.keeps_arguments:
            keep_arguments(self, invocation.arrays)


cdef object call_function(Function function, PyObject **arguments, size_t count):
    return call(function, arguments, count, NULL)


cdef object launch_function(object function, PyObject **geometry, PyObject **arguments,
                            size_t flagged_count, PyObject *keywords):
    cdef Py_ssize_t count = PyVectorcall_NARGS(flagged_count)
    cdef Py_ssize_t i
    if count + GEOMETRY != (<Function>function).arguments.count:
        raise (<Function>function)._spec.wrong_count(count + GEOMETRY)
    cdef PyObject **both = <PyObject **>alloca((count + GEOMETRY) * sizeof(PyObject *))
    for i in range(count):
        both[i] = arguments[i]
    for i in range(GEOMETRY):
        both[count + i] = geometry[i]
    return call(<Function>function, both, count + GEOMETRY, keywords)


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


cdef object unpack_results(Function self, Invocation *invocation, mlirjit_slot *slots):
    cdef const Plan *plan
    cdef Py_ssize_t i
    cdef dict adopted = {} if self.results.count > 1 else None
    unpacked = []
    for i in range(self.results.count):
        plan = self.results.plans[i]
        if plan.kind < MEMREF:
            unpacked.append(values.unpack_scalar(plan, slots))
            continue
        unpacked.append(unpack_array(self, invocation, plan, slots, adopted))
        if plan.rank < 0:
            runtime.mlirjit_adopt(&invocation.call, slots[plan.slot + 1].pointer)
            runtime.mlirjit_release(slots[plan.slot + 1].pointer)
    if self.build_result is not None:
        return self.build_result(unpacked)
    return unpacked[0] if self.results.count == 1 else tuple(unpacked)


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
