"""Making a type callable through a function pointer in each instance."""

from cpython.object cimport PyObject


cdef extern from *:
    """
    static inline void mlirjit_use_vectorcall(PyObject *kind, Py_ssize_t offset) {
      PyTypeObject *type = (PyTypeObject *)kind;
      type->tp_vectorcall_offset = offset;
      type->tp_call = PyVectorcall_Call;
      type->tp_flags |= Py_TPFLAGS_HAVE_VECTORCALL;
    }
    """
    void use_vectorcall "mlirjit_use_vectorcall"(object, Py_ssize_t)
    Py_ssize_t PyVectorcall_NARGS(size_t)
    object PyVectorcall_Call(object, object, PyObject *)
