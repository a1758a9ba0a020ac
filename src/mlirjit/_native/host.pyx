"""What Python does for the runtime: the GIL, Ctrl-C and output. Also the runtime's settings."""

from cpython.exc cimport PyErr_CheckSignals
from cpython.pystate cimport PyThreadState
from cpython.ref cimport Py_INCREF
from libc.stdint cimport int64_t, uintptr_t
from libc.stdio cimport _IOFBF, _IOLBF, fflush, setvbuf, stdout
from libc.stdlib cimport calloc, exit, free
from libc.string cimport memcpy
from posix.dlfcn cimport RTLD_LAZY, RTLD_NOW, dlclose, dlerror, dlopen, dlsym

from mlirjit._native cimport runtime
from mlirjit._native.runtime cimport c_bool, mlirjit_call, mlirjit_host, mlirjit_symbol

import codecs
import os
import sys


cdef extern from *:
    """
    #include <sched.h>
    #include <sys/syscall.h>
    #include <unistd.h>
    static int mlirjit_is_main_thread(void) { return syscall(SYS_gettid) == getpid(); }
    static int mlirjit_publish(void **place, void *value) {
      return __sync_bool_compare_and_swap(place, NULL, value);
    }
    static void mlirjit_lock(int *lock) { while (__sync_lock_test_and_set(lock, 1)) sched_yield(); }
    static void mlirjit_unlock(int *lock) { __sync_lock_release(lock); }
    #if PY_VERSION_HEX < 0x030D0000
    #define Py_IsFinalizing _Py_IsFinalizing
    #endif
    """
    bint Py_IsFinalizing() nogil
    bint mlirjit_is_main_thread() nogil
    bint mlirjit_publish(void **, void *) nogil
    void mlirjit_lock(int *) nogil
    void mlirjit_unlock(int *) nogil
    void *RTLD_DEFAULT
    ctypedef struct Dl_info:
        const char *dli_fname
    int dladdr(const void *, Dl_info *)
    PyThreadState *PyEval_SaveThread() nogil

MAX_THREADS = runtime.MLIRJIT_MAX_THREADS


cdef void release_gil(mlirjit_call *call) noexcept nogil:
    call.host_data[0] = PyEval_SaveThread()


# Apart from its caller: Cython takes the GIL on every way out of a function that has `with gil`.
cdef void run_signal_handlers() noexcept with gil:
    try:
        PyErr_CheckSignals()
    except BaseException as error:
        stop_current_call(error)


cdef c_bool check_signals(mlirjit_call *call) noexcept nogil:
    if (<Invocation *>call).output != NULL:
        flush(<Output *>(<Invocation *>call).output)
    # Python runs signal handlers on the main thread alone.
    if mlirjit_is_main_thread():
        run_signal_handlers()
    return False


cdef void *give_destination(mlirjit_call *call, int64_t position, int64_t size) noexcept nogil:
    cdef Destination *offer = (<Invocation *>call).destinations
    cdef void *data = NULL
    while offer != NULL and offer.size >= 0:
        if position == 0 and offer.size == size:
            data, offer.data = offer.data, NULL
        offer += 1
        position -= 1
    return data


cdef mlirjit_host host = mlirjit_host(release_gil, check_signals, give_destination)


cdef const mlirjit_host *python_host() noexcept nogil:
    return &host


cdef bint may_take_gil() noexcept nogil:
    """Once Python is shutting down, only its main thread may. Any other stops its call."""
    if not Py_IsFinalizing() or mlirjit_is_main_thread():
        return True
    if runtime.mlirjit_current_call() != NULL:
        runtime.mlirjit_stop(runtime.mlirjit_current_call())
    return False


cdef int stop_current_call(object error) except -1:
    """Ends the call that this thread works for, which then raises `error`."""
    cdef mlirjit_call *call = runtime.mlirjit_current_call()
    if call == NULL:
        raise error
    if runtime.mlirjit_stop(call):
        Py_INCREF(error)
        call.host_data[1] = <void *>error
    return 0


# A character may arrive a byte at a time.
cdef list decoders = [codecs.getincrementaldecoder("utf-8")("replace") for _ in range(2)]


cdef enum:
    OUTPUT_BYTES = 8192
    # The first writes of a call go straight out, so a few lines show even if it then crashes.
    DIRECT_WRITES = 1000


# Printed text that waits: a write to a Python file costs many times more than formatting a number.
cdef struct Output:
    int lock, stream
    size_t writes, used
    char text[OUTPUT_BYTES]


cdef Output *output_of(mlirjit_call *call) noexcept nogil:
    """Null if this call's text must not wait."""
    cdef Invocation *invocation = <Invocation *>call
    cdef void *made
    if call == NULL or call.host != &host or not invocation.may_buffer:
        return NULL
    if invocation.output == NULL:
        made = calloc(1, sizeof(Output))
        if not mlirjit_publish(&invocation.output, made):
            free(made)
    return <Output *>invocation.output


cdef void write(int stream, const char *text, size_t length) noexcept nogil:
    cdef Output *output = output_of(runtime.mlirjit_current_call())
    if output != NULL:
        if append(output, stream, text, length):
            return
        flush(output)
        if append(output, stream, text, length):
            return
    if may_take_gil():
        write_with_gil(stream, text, length)


cdef bint append(Output *output, int stream, const char *text, size_t length) noexcept nogil:
    mlirjit_lock(&output.lock)
    output.writes += 1
    cdef bint fits = (output.writes > DIRECT_WRITES and output.used + length <= OUTPUT_BYTES
                      and (output.used == 0 or output.stream == stream))
    if fits:
        memcpy(output.text + output.used, text, length)
        output.stream = stream
        output.used += length
    mlirjit_unlock(&output.lock)
    return fits


cdef void flush(Output *output) noexcept nogil:
    cdef char text[OUTPUT_BYTES]
    mlirjit_lock(&output.lock)
    cdef int stream = output.stream
    cdef size_t length = output.used
    memcpy(text, output.text, length)
    output.used = 0
    mlirjit_unlock(&output.lock)
    if length and may_take_gil():
        write_with_gil(stream, text, length)


cdef int finish_output(Invocation *invocation) except -1:
    cdef Output *output = <Output *>invocation.output
    try:
        if output.used:
            write_to_file(output.stream, output.text, output.used)
    finally:
        free(output)
    return 0


cdef int write_to_file(int stream, const char *text, size_t length) except -1:
    file = sys.stdout if stream == 1 else sys.stderr
    if file is not None:
        file.write(decoders[stream - 1].decode(text[:length]))
    return 0


cdef void write_with_gil(int stream, const char *text, size_t length) noexcept with gil:
    try:
        write_to_file(stream, text, length)
    except BaseException as error:
        stop_current_call(error)


def print_through_python(bint enabled):
    """Chooses between `sys.stdout` and C's `stdout` for what programs print."""
    if enabled:
        runtime.mlirjit_set_writer(write)
    else:
        runtime.mlirjit_set_writer(NULL)


def use_openmp(find):
    """Gives the runtime the functions of libomp that it wraps. `find` has each one's address."""
    cdef runtime.mlirjit_openmp functions
    cdef size_t i
    for i in range(sizeof(functions) // sizeof(uintptr_t)):
        (<uintptr_t *>&functions)[i] = find(runtime.mlirjit_openmp_name(i).decode())
    runtime.mlirjit_use_openmp(&functions)


def open_library(str path, bint lazy):
    """Opens it locally, and returns its handle."""
    cdef void *handle = dlopen(os.fsencode(path), RTLD_LAZY if lazy else RTLD_NOW)
    if handle == NULL:
        raise OSError(os.fsdecode(dlerror()))
    return <uintptr_t>handle


def pin_library(uintptr_t address):
    """Keeps the library that holds `address` loaded for good."""
    cdef Dl_info found
    if dladdr(<void *>address, &found):
        dlopen(found.dli_fname, RTLD_LAZY)


def close_library(uintptr_t handle):
    dlclose(<void *>handle)


def find_in_library(uintptr_t handle, str name):
    """The address of a symbol, or 0."""
    return <uintptr_t>dlsym(<void *>handle, name.encode("utf-8", "surrogateescape"))


def find_in_process(str name):
    return find_in_library(<uintptr_t>RTLD_DEFAULT, name)


# libm depends on libc, so this handle finds the symbols of both, and of nothing else.
cdef object c_library = open_library("libm.so.6", True)


def find_in_c_library(str name):
    return find_in_library(c_library, name)


cdef char stdout_buffer[4096]


def buffer_c_stdout():
    """Gives C's stdout its usual buffering, which `PYTHONUNBUFFERED` takes away."""
    setvbuf(stdout, stdout_buffer, _IOLBF if os.isatty(1) else _IOFBF, sizeof(stdout_buffer))


def flush_c_streams():
    fflush(NULL)


def exit_process(int code):
    """Flushes C's streams and ends the process, without the time that Python takes to."""
    exit(code)


def set_num_threads(int count):
    runtime.mlirjit_set_num_threads(count)


def get_num_threads():
    return runtime.mlirjit_get_num_threads()


def runtime_symbols():
    """Each name, address and signature. A symbol with no signature is not for users."""
    cdef const mlirjit_symbol *symbol
    table = []
    while True:
        symbol = runtime.mlirjit_runtime_symbol(len(table))
        if symbol == NULL:
            return table
        signature = symbol.signature.decode() if symbol.signature else ""
        table.append((symbol.name.decode(), <uintptr_t>symbol.address, signature))


print_through_python(True)


cdef class Allocations:
    """Owns the memory of one call that is given its address, and passes that to `mlirjit_hold`."""

    cdef runtime.mlirjit_held held

    @property
    def address(self):
        return <uintptr_t>&self.held

    def __dealloc__(self):
        runtime.mlirjit_release_held(&self.held)

    def __reduce__(self):
        raise TypeError("the memory of a call cannot be copied")
