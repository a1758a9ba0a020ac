# cython: auto_pickle=False
"""Real NumPy ufuncs, whose inner loops hand their operands to a Python callable as arrays."""

cimport cython
from cpython.object cimport PyObject
from cpython.ref cimport Py_INCREF

from mlirjit._native cimport ndarray as np
from mlirjit._native.ndarray cimport npy_intp


cdef extern from *:
    """
    #include <fenv.h>
    #include <numpy/ufuncobject.h>
    #define mlirjit_keep_with(ufunc, owner) (((PyUFuncObject *)(ufunc))->obj = Py_NewRef(owner))
    """
    ctypedef void (*PyUFuncGenericFunction)(char **, const npy_intp *, const npy_intp *,
                                            void *) noexcept
    object PyUFunc_FromFuncAndDataAndSignatureAndIdentity(
        PyUFuncGenericFunction *, void **, char *, int, int, int, int, char *, char *, int, char *,
        PyObject *)
    int _import_umath() except -1
    void mlirjit_keep_with(object, object)
    int PyUFunc_None, PyUFunc_ReorderableNone, PyUFunc_IdentityValue
    PyObject *PyErr_Occurred()
    void PyErr_SetObject(object, object)
    int FE_ALL_EXCEPT
    int feclearexcept(int)

np._import_array()
_import_umath()

cdef enum:
    MOST_LOOPS = 256


@cython.final
cdef class Loop:
    cdef object function
    cdef tuple dtypes
    # For each operand, the numbers of its core axes.
    cdef tuple axes
    cdef Py_ssize_t inputs

    cdef int run(self, char **data, const npy_intp *sizes, const npy_intp *steps) except -1:
        cdef npy_intp shape[np.NPY_MAXDIMS]
        cdef npy_intp strides[np.NPY_MAXDIMS]
        cdef const npy_intp *core_steps = steps + len(self.dtypes)
        cdef Py_ssize_t i, rank
        arrays = []
        for i, dtype in enumerate(self.dtypes):
            shape[0], strides[0], rank = sizes[0] if steps[i] else 1, steps[i], 1
            for axis in self.axes[i]:
                shape[rank], strides[rank] = sizes[1 + <Py_ssize_t>axis], core_steps[0]
                rank, core_steps = rank + 1, core_steps + 1
            Py_INCREF(dtype)
            arrays.append(np.PyArray_NewFromDescr(
                &np.PyArray_Type, <np.PyArray_Descr *><PyObject *>dtype, <int>rank, shape, strides,
                data[i], np.NPY_ARRAY_WRITEABLE, NULL))
        self.function(sizes[0], *arrays)
        return 0


cdef void inner_loop(char **data, const npy_intp *sizes, const npy_intp *steps,
                     void *loop) noexcept with gil:
    """NumPy looks for an exception once it has called the loop for the last time."""
    if PyErr_Occurred() != NULL or not sizes[0]:
        return
    failure = None
    try:
        (<Loop>loop).run(data, sizes, steps)
    except BaseException as error:
        failure = error
    # Vector code raises these flags for lanes whose results it does not use.
    feclearexcept(FE_ALL_EXCEPT)
    if failure is not None:
        PyErr_SetObject(type(failure), failure)


@cython.final
cdef class Tables:
    """What NumPy points into."""

    cdef PyUFuncGenericFunction functions[MOST_LOOPS]
    cdef void *data[MOST_LOOPS]
    cdef list kept


def make_ufunc(str name, str doc, int inputs, list loops, signature, tuple axes, identity):
    """Each loop is its dtypes and a callable.

    That gets a count, and arrays with an axis before their core: of that size, or else of one.
    """
    cdef Tables tables = Tables()
    cdef Loop loop
    if len(loops) > MOST_LOOPS:
        raise ValueError(f"a ufunc can have at most {MOST_LOOPS} signatures")
    numbers = bytes([dtype.num for dtypes, _ in loops for dtype in dtypes])
    texts = [name.encode(), doc.encode(), (signature or "").encode()]
    tables.kept = [numbers, texts]
    for i, (dtypes, function) in enumerate(loops):
        loop = Loop()
        loop.function, loop.dtypes, loop.axes = function, tuple(dtypes), axes
        tables.kept.append(loop)
        tables.functions[i], tables.data[i] = inner_loop, <void *>loop
    is_value = not (identity is None or identity == "reorderable")
    ufunc = PyUFunc_FromFuncAndDataAndSignatureAndIdentity(
        tables.functions, tables.data, numbers, len(loops), inputs, len(axes) - inputs,
        PyUFunc_IdentityValue if is_value else PyUFunc_None if identity is None
        else PyUFunc_ReorderableNone,
        texts[0], texts[1], 0, <char *>texts[2] if signature else NULL,
        <PyObject *>identity if is_value else NULL)
    mlirjit_keep_with(ufunc, tables)
    return ufunc
