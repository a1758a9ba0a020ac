"""Declarations from the runtime's headers."""

from libc.stdint cimport int32_t, int64_t, uint16_t


cdef extern from *:
    """
    /* Cython's frames have no source to show, and would bury the user's own in a traceback. */
    #define PyTraceBack_Here(frame) ((void)(frame))
    """


cdef extern from "runtime/host.h" nogil:
    ctypedef union mlirjit_slot:
        int64_t i64
        double f64
        float f32
        void *pointer

    ctypedef struct mlirjit_frame:
        pass

    ctypedef void (*mlirjit_entry)(mlirjit_frame *,
                                   const mlirjit_slot *, mlirjit_slot *) noexcept nogil
    ctypedef bint c_bool "bool"

    ctypedef struct mlirjit_host:
        void (*on_long_call)(mlirjit_call *) noexcept
        c_bool (*should_stop)(mlirjit_call *) noexcept
        void *(*destination)(mlirjit_call *, int64_t, int64_t) noexcept

    ctypedef struct mlirjit_callers:
        size_t count
        const char **sites

    ctypedef struct mlirjit_loan:
        const void *key
        void (*repay)(mlirjit_loan *) noexcept
        mlirjit_loan *next

    ctypedef struct mlirjit_call:
        int32_t status
        const char *site
        int64_t details[2]
        int64_t place[6]
        const char *warning
        mlirjit_callers callers
        void *host_data[2]
        mlirjit_loan *loans
        bint is_serial
        const mlirjit_host *host
        const mlirjit_slot *arguments

    ctypedef struct mlirjit_openmp:
        pass

    ctypedef struct mlirjit_symbol:
        const char *name
        void *address
        const char *signature

    void *MLIRJIT_GLOBAL_STORAGE
    enum:
        MLIRJIT_OK
        MLIRJIT_STOPPED
        MLIRJIT_FAULT_TYPE
        MLIRJIT_MAX_THREADS

    int32_t mlirjit_run(mlirjit_call *, const mlirjit_host *, mlirjit_entry,
                        const mlirjit_slot *, size_t, mlirjit_slot *)
    c_bool mlirjit_adopt(mlirjit_call *, void *)
    void mlirjit_release(void *)
    void *mlirjit_allocation_around(const void *)
    c_bool mlirjit_share(void *)
    void mlirjit_finish(mlirjit_call *)

    ctypedef struct mlirjit_held:
        pass

    void mlirjit_release_held(mlirjit_held *)
    mlirjit_call *mlirjit_current_call()
    mlirjit_frame *mlirjit_current_frame()
    int64_t mlirjit_poll(mlirjit_frame *)
    void mlirjit_fault(int32_t, const char *, int64_t, int64_t)
    c_bool mlirjit_stop(mlirjit_call *)
    void mlirjit_leave_if_stopped()
    void mlirjit_own(void *, int64_t, const char *)
    void mlirjit_set_writer(void (*)(int, const char *, size_t) noexcept)
    void mlirjit_use_openmp(const mlirjit_openmp *)
    const char *mlirjit_openmp_name(size_t)
    void mlirjit_set_num_threads(int)
    int mlirjit_get_num_threads()
    const mlirjit_symbol *mlirjit_runtime_symbol(size_t)
    float mlirjit_f16_to_float(uint16_t)
    float mlirjit_bf16_to_float(uint16_t)
    uint16_t mlirjit_double_to_f16(double)
    uint16_t mlirjit_double_to_bf16(double)
