/* How an object that was exported for a C program calls into the runtime. */
#ifndef MLIRJIT_C_CALL_H
#define MLIRJIT_C_CALL_H

#include "abi/mlirjit_abi.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A plan is a list of numbers: the counts of arguments and of results, and then each of those as
 * its kind, its element's bytes and its rank. An array adds its offset, sizes and strides. */
enum {
  MLIRJIT_C_BOOL,
  MLIRJIT_C_SCALAR,
  MLIRJIT_C_COMPLEX,
  MLIRJIT_C_UNRANKED,
  MLIRJIT_C_STRIDED,
  /* The strides of these two are left dynamic in the plan. */
  MLIRJIT_C_DENSE,
  MLIRJIT_C_TENSOR,
  /* Added to the kind of an array that the function writes. */
  MLIRJIT_C_WRITTEN = 16
};
#define MLIRJIT_C_DYNAMIC INT64_MIN

/* `values` has a slot for each parameter of the C function. Returns an mlirjit_status. */
MLIRJIT_API int32_t mlirjit_c_call(mlirjit_entry entry, const char *name, const int64_t *plan,
                                   const mlirjit_slot *values);

/* One of LLVM's features that this CPU lacks, or null. `needed` has a space each side of each. */
MLIRJIT_API const char *mlirjit_c_missing_feature(const char *needed);

/* What a function returns in place of running on such a CPU. */
MLIRJIT_API int32_t mlirjit_c_refuse_cpu(const char *name, const char *missing);

/* What went wrong in this thread's last call that failed. */
MLIRJIT_API const char *mlirjit_c_error(void);

/* For constructors and destructors, which have no caller to tell of a fault. */
MLIRJIT_API void mlirjit_c_call_or_abort(mlirjit_entry entry);

/* The runtime's function of this name. */
MLIRJIT_API void (*mlirjit_c_import(const char *name))(void);

#ifdef __cplusplus
}
#endif

#endif
