/* The contract between generated code and the runtime. It depends on nothing but C99. */
#ifndef MLIRJIT_ABI_H
#define MLIRJIT_ABI_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define MLIRJIT_ABI_VERSION 2

#ifndef MLIRJIT_API
#define MLIRJIT_API __attribute__((visibility("default")))
#endif

/* Arguments and results travel in 8-byte slots. Each scalar of the lowered signature starts a new
 * slot and lies at its start; a wider one takes as many slots as it needs. So a complex number
 * takes two slots, and a memref is one of the two structs below. */
typedef union mlirjit_slot {
  int64_t i64;
  double f64;
  float f32;
  void *pointer;
} mlirjit_slot;

/* `rank` sizes follow, then `rank` strides. Offset and strides count elements. */
typedef struct mlirjit_memref {
  void *allocated;
  char *aligned;
  int64_t offset;
} mlirjit_memref;

typedef struct mlirjit_unranked_memref {
  int64_t rank;
  mlirjit_memref *descriptor;
} mlirjit_unranked_memref;

/* Of an unranked memref, as in NumPy. */
#define MLIRJIT_MAX_RANK 64

/* What MLIR puts in `allocated` for a memref.global. */
#define MLIRJIT_GLOBAL_STORAGE ((void *)0xdeadbeef)

/* Constants that are zero, or that a constructor fills. Nothing else may write to them. */
#define MLIRJIT_FILLED_SECTION ".bss.mlirjit_constants"

typedef enum mlirjit_status {
  MLIRJIT_OK = 0,
  MLIRJIT_FAULT_ASSERTION = 1,
  MLIRJIT_FAULT_INDEX = 2,
  MLIRJIT_FAULT_VALUE = 3,
  MLIRJIT_FAULT_ZERO_DIVISION = 4,
  MLIRJIT_FAULT_OVERFLOW = 5,
  MLIRJIT_FAULT_MEMORY = 6,
  MLIRJIT_FAULT_RECURSION = 7,
  /* The host stopped the call, and knows why: Ctrl-C, or an error in a callback. */
  MLIRJIT_STOPPED = 8,
  /* A Python function's own exception. Its site has a third string, which describes it. */
  MLIRJIT_FAULT_RAISED = 9,
  MLIRJIT_FAULT_TYPE = 10,
  MLIRJIT_FAULT_UNBOUND = 11,
  /* A barrier that only some threads reach, or a race. */
  MLIRJIT_FAULT_KERNEL = 12,
  /* From a function that was exported for C: the CPU lacks a feature that its code uses. */
  MLIRJIT_UNSUPPORTED_CPU = 13
} mlirjit_status;

/* Where a fault can happen, as two strings in a row: "LINE:COLUMN:FILE\0MESSAGE\0". Except in an
 * assertion, "{0}" and "{1}" in the message stand for the two numbers reported with the fault. In
 * inlined code, the positions of the calls follow the first, innermost first, each after a 0x1F.
 * An item there with line 0 holds the name of a location in place of a file. */
typedef const char *mlirjit_site;
#define MLIRJIT_CALLER_SEPARATOR '\x1f'

/* One thread's share of one call. The runtime keeps more after these fields. */
typedef struct mlirjit_frame {
  /* Loops count this down, and call mlirjit_poll when it is negative. */
  int64_t fuel;
  /* A function that would take the stack below this address faults instead. */
  uintptr_t stack_limit;
} mlirjit_frame;

/* Function NAME is entered through the symbol "mlirjit_entry_NAME". */
#define MLIRJIT_ENTRY_PREFIX "mlirjit_entry_"
typedef void (*mlirjit_entry)(mlirjit_frame *frame, const mlirjit_slot *arguments,
                              mlirjit_slot *results);

/* Runs iterations [begin, end) of a parallel loop. */
typedef void (*mlirjit_task)(mlirjit_frame *frame, void *captures, int64_t begin, int64_t end);

/* Below about this many simple operations, waking a thread costs more than it saves. */
#define MLIRJIT_MIN_PARALLEL_WORK 131072

/* ---- What generated code imports ---- */

MLIRJIT_API mlirjit_frame *mlirjit_current_frame(void);

/* Records the fault in the call and leaves the generated code. */
MLIRJIT_API __attribute__((noreturn)) void mlirjit_fault(int32_t status, mlirjit_site site,
                                                         int64_t first, int64_t second);

/* Has the host warn when the call ends. Only a call's first warning counts. Since version 2. */
MLIRJIT_API void mlirjit_warn(mlirjit_site site);

/* A call starts at `site`, or with null the last one has returned. A fault lists the calls that are
 * under way. Since version 2. */
MLIRJIT_API void mlirjit_note_call(mlirjit_site site);

/* The fault that this thread reports next is in this block and thread of a kernel. */
MLIRJIT_API void mlirjit_note_place(int64_t block_x, int64_t block_y, int64_t block_z,
                                    int64_t thread_x, int64_t thread_y, int64_t thread_z);

/* Finding races on one block's shared memory. A fault at `race` gets the other access's line and
 * thread, and one at `unwritten` the memory's line. What is trusted counts as written. */
enum { MLIRJIT_ACCESS_READ, MLIRJIT_ACCESS_WRITE, MLIRJIT_ACCESS_ATOMIC };
MLIRJIT_API void mlirjit_watch_block(int64_t x, int64_t y, int64_t z, int64_t width,
                                     int64_t height);
MLIRJIT_API void mlirjit_watch_memory(uintptr_t start, int64_t bytes, int64_t line);
MLIRJIT_API void mlirjit_watch_trust(uintptr_t address);
MLIRJIT_API void mlirjit_watch_access(uintptr_t address, int64_t bytes, int64_t kind,
                                      int64_t thread, int64_t line, mlirjit_site race,
                                      mlirjit_site unwritten);
MLIRJIT_API void mlirjit_watch_barrier(void);
MLIRJIT_API void mlirjit_watch_end(void);

/* Leaves the generated code if the call has been stopped; otherwise returns new fuel. */
MLIRJIT_API int64_t mlirjit_poll(mlirjit_frame *frame);

/* `work` estimates the whole loop, in simple operations. */
MLIRJIT_API void mlirjit_parallel_for(mlirjit_task task, void *captures, int64_t count,
                                      int64_t work);

/* How many threads a parallel loop may get. No result may depend on it. */
MLIRJIT_API int64_t mlirjit_thread_count(void);

/* Memory that the call owns, and frees when it ends. It comes from malloc. Failure is a fault. */
MLIRJIT_API void *mlirjit_alloc(int64_t bytes, mlirjit_site site);

/* The same, for a piece of a tape. It may share a block, so it cannot be freed or returned. Since
 * version 2. */
MLIRJIT_API void *mlirjit_alloc_in_arena(int64_t bytes, mlirjit_site site);

/* The frame of an async task, which is also freed if the call faults. Since version 2. */
MLIRJIT_API void *mlirjit_alloc_coroutine(int64_t alignment, int64_t bytes);
MLIRJIT_API void mlirjit_free_coroutine(void *frame);

/* When the call ends, what it still owns goes to `held`, which is the host's. Since version 2. */
typedef struct mlirjit_held mlirjit_held;
MLIRJIT_API void mlirjit_hold(mlirjit_held *held);

/* The caller's own memory for result `position`, if it has offered that many bytes; otherwise null.
 * It overlaps nothing that the program can reach, and is given only once. Since version 2. */
MLIRJIT_API void *mlirjit_destination(int64_t position, int64_t bytes);

/* Finding reads of memory that was never written. Memory counts as written until it is said to be
 * new, and a copy carries that state along. Since version 2. */
enum { MLIRJIT_TRACK_NEW, MLIRJIT_TRACK_WRITE, MLIRJIT_TRACK_READ };
MLIRJIT_API void mlirjit_track(int64_t action, uintptr_t address, int64_t bytes, mlirjit_site site);
MLIRJIT_API void mlirjit_track_copy(uintptr_t to, uintptr_t from, int64_t bytes, mlirjit_site site);

/* The call now owns what malloc or aligned_alloc has just returned. Null is a fault. */
MLIRJIT_API void mlirjit_own(void *allocated, int64_t bytes, mlirjit_site site);

/* Frees memory from mlirjit_alloc or malloc. Ignores the call's arguments, and globals. */
MLIRJIT_API void mlirjit_free(void *allocated);

/* A free that the program wrote. It faults if the memory has been freed before. Since version 2. */
enum {
  /* Only note it: the memory stays until the code that the compiler added frees it. */
  MLIRJIT_DEALLOC_LATER = 1,
  /* No buffer of the program comes from malloc, so one that we do not know has been freed. */
  MLIRJIT_DEALLOC_ALL_KNOWN = 2,
  /* Free nothing. For a buffer that is about to be returned. */
  MLIRJIT_DEALLOC_CHECK_ONLY = 4
};
MLIRJIT_API void mlirjit_dealloc(void *allocated, int64_t flags, mlirjit_site site);

/* The allocation around `address` now outlives the call, until the program frees it. */
MLIRJIT_API void mlirjit_disown(uintptr_t address);

/* mlirjit_sweep frees what this thread has allocated since the mark, except the allocations around
 * the addresses given to mlirjit_retain since the last sweep. */
MLIRJIT_API int64_t mlirjit_mark(void);
MLIRJIT_API void mlirjit_retain(int64_t mark, uintptr_t address);
MLIRJIT_API void mlirjit_sweep(int64_t mark);

#ifdef __cplusplus
}
#endif

#endif
