"""The little of NumPy's C API that we use. Cython's own `numpy.pxd` would import NumPy eagerly."""

from cpython.object cimport PyObject, PyTypeObject


cdef extern from *:
    """
    #define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
    #define NPY_TARGET_VERSION NPY_2_0_API_VERSION
    #include <numpy/arrayobject.h>

    /* Makes `array` a view of `copy`'s memory. Its old base stays, for the views made of it. */
    static inline void mlirjit_repoint(PyArrayObject *array, PyArrayObject *copy) {
      PyArrayObject_fields *fields = (PyArrayObject_fields *)array;
      PyObject *owners = PyTuple_Pack(2, fields->base, copy);
      if (!owners) {
        PyErr_Clear();
        return;
      }
      fields->data = PyArray_BYTES(copy);
      for (int axis = 0; axis < fields->nd; ++axis)
        fields->strides[axis] = PyArray_STRIDE(copy, axis);
      Py_XSETREF(fields->base, owners);
      PyArray_UpdateFlags(array, NPY_ARRAY_UPDATE_ALL);
    }

    /* A scalar of any number type but bool. It skips the cases that PyArray_Scalar goes through. */
    static inline PyObject *mlirjit_new_scalar(const void *data, PyArray_Descr *dtype) {
      PyObject *scalar = PyObject_New(PyObject, dtype->typeobj);
      if (scalar && PyDataType_ELSIZE(dtype) == 8)
        memcpy(scalar + 1, data, 8);
      else if (scalar)
        memcpy(scalar + 1, data, PyDataType_ELSIZE(dtype));
      return scalar;
    }
    """
    ctypedef Py_ssize_t npy_intp

    ctypedef struct PyArrayObject:
        pass

    ctypedef struct PyArray_Descr:
        int type_num

    enum:
        NPY_MAXDIMS
        NPY_VOID
        NPY_TIMEDELTA
        NPY_CORDER
        NPY_ARRAY_ALIGNED
        NPY_ARRAY_C_CONTIGUOUS
        NPY_ARRAY_F_CONTIGUOUS
        NPY_ARRAY_WRITEABLE

    PyTypeObject PyArray_Type, PyGenericArrType_Type

    int _import_array() except -1
    int PyArray_NDIM(PyArrayObject *)
    void *PyArray_DESCR(PyArrayObject *)
    int PyArray_FLAGS(PyArrayObject *)
    int PyArray_TYPE(PyArrayObject *)
    npy_intp PyArray_ITEMSIZE(PyArrayObject *)
    bint PyArray_ISNOTSWAPPED(PyArrayObject *)
    char *PyArray_BYTES(PyArrayObject *)
    npy_intp *PyArray_DIMS(PyArrayObject *)
    npy_intp *PyArray_STRIDES(PyArrayObject *)
    object PyArray_Scalar(void *, PyArray_Descr *, PyObject *)
    object mlirjit_new_scalar(const void *, PyArray_Descr *)
    void PyArray_ScalarAsCtype(object, void *)
    object PyArray_NewCopy(PyArrayObject *, int)
    object PyArray_NewFromDescr(PyTypeObject *, PyArray_Descr *, int, const npy_intp *,
                                const npy_intp *, void *, int, PyObject *)
    int PyArray_SetBaseObject(PyArrayObject *, PyObject *) except -1
    void mlirjit_repoint(PyArrayObject *, PyArrayObject *)


cdef inline int layout(PyArrayObject *array) noexcept:
    """In C's order, in Fortran's, with contiguous rows, or any other: 0 to 3."""
    cdef int flags = PyArray_FLAGS(array)
    if flags & NPY_ARRAY_C_CONTIGUOUS:
        return 0
    if flags & NPY_ARRAY_F_CONTIGUOUS:
        return 1
    if PyArray_STRIDES(array)[PyArray_NDIM(array) - 1] == PyArray_ITEMSIZE(array):
        return 2
    return 3
