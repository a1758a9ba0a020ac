# cython: auto_pickle=False
"""Lends a Python generator of random numbers to a call, which draws from it in place."""

cimport cython
from cpython.object cimport PyObject
from cpython.pycapsule cimport PyCapsule_GetPointer
from cpython.ref cimport Py_DECREF, Py_INCREF
from libc.stdint cimport int64_t, uint64_t, uintptr_t

from mlirjit._native cimport runtime
from mlirjit._native.host cimport may_take_gil, stop_current_call
from mlirjit._native.runtime cimport mlirjit_call, mlirjit_loan

import functools
import random
import struct
import threading


cdef extern from "random/streams.h" nogil:
    ctypedef struct bitgen_t:
        pass

    ctypedef struct mlirjit_spare:
        int is_there
        double value

    ctypedef struct mlirjit_twister:
        pass

    ctypedef struct mlirjit_stream:
        bitgen_t bits
        mlirjit_spare *spare
        mlirjit_spare own_spare

    void mlirjit_use_twister(mlirjit_stream *, mlirjit_twister *)
    void mlirjit_seed_pcg()
    void mlirjit_seed_twister()
    void mlirjit_seed_random_state()
    void mlirjit_seed_python()
    void mlirjit_pcg_double()
    void mlirjit_next_uint32()
    void mlirjit_legacy_gauss()
    void mlirjit_python_gauss()
    void mlirjit_normal()
    ctypedef double (*mlirjit_distribution)(bitgen_t *)
    void mlirjit_study_normal(mlirjit_distribution)

# These are passed by the frontend, and so are part of saved programs.
cdef enum Kind:
    GENERATOR = 0
    RANDOM_STATE = 1
    PYTHON = 2

# Python's generators rely on the GIL, which a long call gives up.
cdef object python_lock = threading.RLock()


cdef Py_ssize_t offset_in(object probe, bytes content) except -1:
    """Where an object keeps some state. Asking for it through Python costs microseconds a call."""
    cdef Py_ssize_t size = type(probe).__basicsize__
    cdef Py_ssize_t offset = (<char *><PyObject *>probe)[:size].find(content)
    if offset < 0:
        raise RuntimeError(f"this version of {type(probe).__module__} keeps its state otherwise")
    return offset


@functools.cache
def spare_offset():
    import numpy

    probe, value = numpy.random.RandomState(0), 0.1234567
    probe.set_state((*probe.get_state()[:3], 0x5A17, value))
    return offset_in(probe, struct.pack("id", 0x5A17, value))


@functools.cache
def twister_offset():
    probe = random.Random(0)
    *words, position = probe.getstate()[1]
    return offset_in(probe, struct.pack("i624I", position, *words))


cdef struct Loan:
    mlirjit_loan listed
    PyObject *lender
    mlirjit_stream stream


@cython.final
cdef class Lender:
    """One generator, for as long as one call has it."""

    cdef Loan loan
    cdef object generator, bit_generator, lock
    cdef bint is_locked

    cdef int open(self, object generator, int64_t kind) except -1:
        cdef mlirjit_stream *stream = &self.loan.stream
        cdef char *memory = <char *><PyObject *>generator
        self.generator, self.lock = generator, python_lock
        if kind != PYTHON:
            self.bit_generator = generator._bit_generator
            self.lock = self.bit_generator.lock
            stream.bits = (<bitgen_t *>PyCapsule_GetPointer(
                self.bit_generator.capsule, "BitGenerator"))[0]
        else:
            mlirjit_use_twister(stream, <mlirjit_twister *>(memory + <size_t>twister_offset()))
        if kind == RANDOM_STATE:
            stream.spare = <mlirjit_spare *>(memory + <size_t>spare_offset())
        return 0

    cdef int read_spare(self) except -1:
        spare = self.generator.gauss_next if self.lock is python_lock else None
        self.loan.stream.own_spare = mlirjit_spare(spare is not None, spare or 0.0)
        return 0

    cdef int unlock(self) except -1:
        cdef mlirjit_spare spare = self.loan.stream.own_spare
        if self.is_locked:
            if self.lock is python_lock:
                self.generator.gauss_next = spare.value if spare.is_there else None
            self.is_locked = False
            self.lock.release()
        return 0


cdef void repay(mlirjit_loan *loan) noexcept with gil:
    lender = <Lender>(<Loan *>loan).lender
    Py_DECREF(lender)
    lender.unlock()


cdef int lock_all(list lenders) except -1:
    """It never waits for one lock while it has another, so two calls cannot deadlock."""
    cdef Lender lender
    while True:
        for lender in lenders:
            if lender.is_locked:
                continue
            # Two generators may share a lock, which older NumPy cannot take twice.
            if lender.lock is not python_lock and any(
                    [(<Lender>x).is_locked and (<Lender>x).lock is lender.lock for x in lenders]):
                continue
            if not lender.lock.acquire(False):
                break
            lender.is_locked = True
            lender.read_spare()
        else:
            return 0
        for other in lenders:
            (<Lender>other).unlock()
        with lender.lock:
            pass


cdef object generator_at(PyObject *given, int64_t kind):
    """With null, it is the one that the module's own functions draw from."""
    if kind == PYTHON:
        generator, wanted = random.random.__self__, random.Random
    else:
        import numpy.random

        generator = numpy.random.mtrand._rand
        wanted = numpy.random.RandomState if kind == RANDOM_STATE else numpy.random.Generator
    if given != NULL:
        generator = <object>given
    if type(generator) is not wanted:
        raise TypeError(f"expected a {wanted.__name__}, got {type(generator).__name__}")
    return generator


cdef Loan *find_loan(const void *key) noexcept nogil:
    cdef mlirjit_loan *loan = runtime.mlirjit_current_call().loans
    while loan != NULL and loan.key != key:
        loan = loan.next
    return <Loan *>loan


cdef Loan *lend(PyObject *given, int64_t kind) noexcept with gil:
    cdef mlirjit_call *call = runtime.mlirjit_current_call()
    cdef mlirjit_loan *loan
    cdef Lender lender
    try:
        generator = generator_at(given, kind)
        if (found := find_loan(<PyObject *>generator)) != NULL:
            return found
        lender = Lender.__new__(Lender)
        lender.open(generator, kind)
        lender.loan.lender = <PyObject *>lender
        lender.loan.listed = mlirjit_loan(<PyObject *>generator, repay, call.loans)
        Py_INCREF(lender)
        loan = call.loans = &lender.loan.listed
        if given == NULL:
            module_generators[kind] = <PyObject *>generator
        lenders = []
        while loan != NULL:
            lenders.append(<object>(<Loan *>loan).lender)
            loan = loan.next
        lock_all(lenders)
        return &lender.loan
    except BaseException as error:
        stop_current_call(error)


# By kind. They are only compared with, so that a helper can find its call's loan without the GIL.
cdef PyObject *module_generators[3]


cdef mlirjit_stream *borrow(PyObject *given, int64_t kind) noexcept nogil:
    cdef Loan *loan = NULL
    if not GENERATOR <= kind <= PYTHON or runtime.mlirjit_current_call() == NULL:
        runtime.mlirjit_fault(runtime.MLIRJIT_FAULT_TYPE, "0:0:\0no generator is at hand", 0, 0)
    loan = find_loan(given if given != NULL else module_generators[kind])
    if loan == NULL and may_take_gil():
        loan = lend(given, kind)
    runtime.mlirjit_leave_if_stopped()
    return &loan.stream


cdef void seed_with_gil(Loan *loan, uint64_t seed, bint has_seed) noexcept with gil:
    cdef Lender lender = <Lender>loan.lender
    cdef bint was_locked = lender.is_locked
    try:
        lender.unlock()
        lender.generator.seed(seed if has_seed else None)
        if was_locked:
            lock_all([lender])
    except BaseException as error:
        stop_current_call(error)


cdef void reseed(char *stream, uint64_t seed, int64_t has_seed) noexcept nogil:
    """For a stream that `borrow` gave."""
    if may_take_gil():
        seed_with_gil(<Loan *>(stream - <size_t>&(<Loan *>NULL).stream), seed, has_seed)
    runtime.mlirjit_leave_if_stopped()


cdef int64_t word_at(const int64_t *words, int64_t position) noexcept nogil:
    return words[position]


def study_normal(uintptr_t address):
    mlirjit_study_normal(<mlirjit_distribution>address)


ADDRESSES = {
    "normal": <uintptr_t>mlirjit_normal,
    "borrow": <uintptr_t>borrow,
    "reseed": <uintptr_t>reseed,
    "word": <uintptr_t>word_at,
    "seed_pcg": <uintptr_t>mlirjit_seed_pcg,
    "seed_twister": <uintptr_t>mlirjit_seed_twister,
    "seed_random_state": <uintptr_t>mlirjit_seed_random_state,
    "seed_python": <uintptr_t>mlirjit_seed_python,
    "pcg_double": <uintptr_t>mlirjit_pcg_double,
    "next_uint32": <uintptr_t>mlirjit_next_uint32,
    "legacy_gauss": <uintptr_t>mlirjit_legacy_gauss,
    "python_gauss": <uintptr_t>mlirjit_python_gauss,
}
