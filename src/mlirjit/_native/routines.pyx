# cython: auto_pickle=False
"""NumPy's own sorts, selection and FFTs, and Python's rounding, for generated code to call."""

from libc.stdint cimport int32_t, int64_t, uint32_t, uintptr_t

from mlirjit._native cimport ndarray as np
from mlirjit._native cimport runtime
from mlirjit._native.host cimport may_take_gil, stop_current_call
from mlirjit._native.ndarray cimport npy_intp

import numpy


cdef extern from *:
    """
    #include <numpy/ufuncobject.h>
    static void *mlirjit_sort_function(PyObject *dtype, int is_indirect, int is_stable) {
      PyArray_ArrFuncs *table = PyDataType_GetArrFuncs((PyArray_Descr *)dtype);
      int kind = is_stable ? NPY_STABLESORT : NPY_QUICKSORT;
      return is_indirect ? (void *)table->argsort[kind] : (void *)table->sort[kind];
    }
    #define mlirjit_ufunc_loop(ufunc, i) ((void *)((PyUFuncObject *)(ufunc))->functions[i])
    #define mlirjit_ufunc_data(ufunc, i) \\
      (((PyUFuncObject *)(ufunc))->data ? ((PyUFuncObject *)(ufunc))->data[i] : NULL)
    #define mlirjit_vector_at(data, length, type) PyArray_SimpleNewFromData(1, length, type, data)
    """
    void *mlirjit_sort_function(object, bint, bint)
    void *mlirjit_ufunc_loop(object, int)
    void *mlirjit_ufunc_data(object, int)
    object mlirjit_vector_at(void *, npy_intp *, int)

np._import_array()


def sort_address(dtype, bint is_indirect, bint is_stable):
    """The function takes (values, [indices,] count, null), and is negative on failure."""
    return <uintptr_t>mlirjit_sort_function(numpy.dtype(dtype), is_indirect, is_stable)


cdef void yield_to_python() noexcept nogil:
    runtime.mlirjit_poll(runtime.mlirjit_current_frame())


cdef void select_with_gil(void *values, npy_intp length, int type_number, int64_t *places,
                          npy_intp count, int64_t *order) noexcept with gil:
    try:
        line = mlirjit_vector_at(values, &length, type_number)
        wanted = mlirjit_vector_at(places, &count, numpy.dtype(numpy.int64).num)
        if order == NULL:
            line.partition(wanted)
        else:
            mlirjit_vector_at(order, &length, wanted.dtype.num)[:] = line.argpartition(wanted)
    except BaseException as error:
        stop_current_call(error)


cdef void argpartition(void *values, int64_t length, int64_t type_number, int64_t *places,
                       int64_t count, int64_t *order) noexcept nogil:
    """NumPy offers its selection only on arrays. It releases the GIL again while it works."""
    if may_take_gil():
        select_with_gil(values, length, type_number, places, count, order)
    runtime.mlirjit_leave_if_stopped()


cdef void partition(void *values, int64_t length, int64_t type_number, int64_t *places,
                    int64_t count) noexcept nogil:
    argpartition(values, length, type_number, places, count, NULL)


ctypedef void (*Loop)(char **, const npy_intp *, const npy_intp *, void *) noexcept nogil

cdef enum Transform:
    FORWARD
    INVERSE
    REAL_OF_EVEN_LENGTH
    REAL_OF_ODD_LENGTH
    REAL_INVERSE

# By transform, and by whether it is of doubles.
cdef Loop loops[5][2]
cdef void *loop_data[5][2]
# A NaN that no transform gives. If it is still there, NumPy has run out of memory.
cdef uint32_t UNWRITTEN = 0x7FF4A5C3


def load_transforms():
    from numpy.fft import _pocketfft_umath as library

    for i, name in enumerate(["fft", "ifft", "rfft_n_even", "rfft_n_odd", "irfft"]):
        ufunc = getattr(library, name)
        for is_double, scale in enumerate("fd"):
            position = [types[1] for types in ufunc.types].index(scale)
            loops[i][is_double] = <Loop>mlirjit_ufunc_loop(ufunc, position)
            loop_data[i][is_double] = mlirjit_ufunc_data(ufunc, position)


cdef int32_t transform(int64_t kind, int64_t part_bytes, int64_t lines, double scale,
                       char *source, int64_t m, int64_t source_step, int64_t source_line,
                       char *target, int64_t n, int64_t target_step,
                       int64_t target_line) noexcept nogil:
    """Steps and distances count elements. A real forward `kind` is the even one."""
    cdef bint is_double = part_bytes == 8
    cdef float narrow = <float>scale
    cdef int64_t source_bytes = part_bytes * (1 + (kind != REAL_OF_EVEN_LENGTH))
    cdef int64_t target_bytes = part_bytes * (1 + (kind != REAL_INVERSE))
    cdef char *operands[3]
    cdef npy_intp sizes[3]
    cdef npy_intp strides[5]
    cdef uint32_t *first = <uint32_t *>target
    operands[:] = [source, <char *>&narrow, target]
    if is_double:
        operands[1] = <char *>&scale
    sizes[:] = [lines, m, n]
    strides[:] = [source_line * source_bytes, 0, target_line * target_bytes,
                  source_step * source_bytes, target_step * target_bytes]
    if kind == REAL_OF_EVEN_LENGTH and m & 1:
        kind = REAL_OF_ODD_LENGTH
    first[0] = first[is_double] = UNWRITTEN
    loops[kind][is_double](operands, sizes, strides, loop_data[kind][is_double])
    return -(first[0] == UNWRITTEN and first[is_double] == UNWRITTEN)


cdef double round_decimal(double number, int64_t digits) noexcept with gil:
    """An infinity if it overflows."""
    try:
        return round(<object>number, digits)
    except OverflowError:
        return number * 2


ADDRESSES = {
    "python.round": <uintptr_t>round_decimal,
    "python.yield": <uintptr_t>yield_to_python,
    "numpy.partition": <uintptr_t>partition,
    "numpy.argpartition": <uintptr_t>argpartition,
    "numpy.fft": <uintptr_t>transform,
}
