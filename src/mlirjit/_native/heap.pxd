"""Declarations from runtime/heap.h."""

from libc.stdint cimport int32_t, int64_t

from mlirjit._native.runtime cimport c_bool, mlirjit_callers


cdef extern from "runtime/heap.h" nogil:
    ctypedef struct mlirjit_list:
        int64_t length, capacity
        int64_t *items

    ctypedef struct mlirjit_table:
        int64_t length, end, first, mask, filled
        int64_t *entries

    ctypedef struct mlirjit_heap:
        void *host
        void (*before_sweeping)(mlirjit_heap *) noexcept
        void (*before_freeing)(mlirjit_heap *) noexcept
        int64_t pauses
        mlirjit_list pinned

    ctypedef struct mlirjit_handler:
        int32_t status
        const char *site
        int64_t details[2]
        mlirjit_callers callers
        void *host_error

    const int64_t MLIRJIT_REMOVED_ENTRY

    int64_t *mlirjit_new(int64_t)
    void mlirjit_splice(mlirjit_list *, int64_t, int64_t, int64_t, int64_t, int64_t)
    int64_t *mlirjit_dict_add(mlirjit_table *, const int64_t *, int64_t, int64_t)
    void mlirjit_set_add(mlirjit_table *, const int64_t *, int64_t, int64_t)
    int64_t mlirjit_set_tag(int64_t)
    mlirjit_heap *mlirjit_current_heap()
    c_bool mlirjit_is_marked(mlirjit_heap *, const void *)
    void *mlirjit_take_kept(mlirjit_heap *, const void *)
    void mlirjit_rethrow(const mlirjit_handler *)


cdef extern from "runtime/heap.h":
    int mlirjit_shielded(void (*)(void *) noexcept, void *)
