/* The runtime as its host sees it: how to make a call, and what to do with what it leaves. */
#ifndef MLIRJIT_HOST_H
#define MLIRJIT_HOST_H

#include "abi/mlirjit_abi.h"

#include <setjmp.h>
#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct mlirjit_call mlirjit_call;

/* These run on the thread that made the call. */
typedef struct mlirjit_host {
  /* Once, when a call turns out to be long or is about to use other threads. */
  void (*on_long_call)(mlirjit_call *call);
  /* Several times a second after that. True stops the call. */
  bool (*should_stop)(mlirjit_call *call);
  /* Answers mlirjit_destination. It may be null. */
  void *(*destination)(mlirjit_call *call, int64_t position, int64_t bytes);
} mlirjit_host;

typedef struct mlirjit_block {
  char *base;
  size_t bytes;
  int64_t serial;
  bool retained;
  /* Where the program has freed it, if it has. */
  mlirjit_site freed_at;
} mlirjit_block;

#define MLIRJIT_INLINE_BLOCKS 8
#define MLIRJIT_MOST_CALLERS 16

/* The calls that are under way, outermost first. Those past the first few are only counted. */
typedef struct mlirjit_callers {
  size_t count;
  mlirjit_site sites[MLIRJIT_MOST_CALLERS];
} mlirjit_callers;

/* The fields are the runtime's own; they are here so that a host can keep a call on its stack. */
typedef struct mlirjit_thread {
  mlirjit_frame frame;
  mlirjit_call *call;
  struct mlirjit_thread *sibling; /* the call's next thread */
  bool is_caller;
  int lock;              /* guards the blocks */
  mlirjit_block *blocks; /* oldest first */
  size_t block_count, block_capacity;
  int64_t next_serial;
  /* The block that small pieces of tapes are cut from. */
  struct {
    char *base;
    size_t used, bytes;
  } arena;
  /* If set, it runs before a fault leaves the frames of this thread. */
  void (*before_unwinding)(void);
  mlirjit_callers callers;
  /* These two are null until they are needed; heap.h has them. */
  struct mlirjit_heap *heap;
  struct mlirjit_handler *handler;
  /* The frames of generated code lie below this. */
  const void *stack_base;
  mlirjit_block inline_blocks[MLIRJIT_INLINE_BLOCKS];
  jmp_buf unwind;
} mlirjit_thread;

/* Something of the host's that a call has the use of until mlirjit_finish. */
typedef struct mlirjit_loan {
  const void *key;
  void (*repay)(struct mlirjit_loan *);
  struct mlirjit_loan *next;
} mlirjit_loan;

struct mlirjit_call {
  /* The first fault. The host reads these after mlirjit_run. */
  int32_t status;
  mlirjit_site site;
  int64_t details[2];
  /* Its block and thread, if it is in a kernel; otherwise the first is negative. */
  int64_t place[6];
  /* The first warning, or null. */
  mlirjit_site warning;
  /* The host's own; null when the call starts. */
  void *host_data[2];
  mlirjit_loan *loans;
  mlirjit_held *held;
  /* The host may set this, to have the call's parallel loops run in order. */
  bool is_serial;

  const mlirjit_host *host;
  const mlirjit_slot *arguments;
  size_t argument_slots;
  bool is_long;
  int64_t next_stop_check;
  int lock; /* guards the list of threads */
  int64_t async_tasks;
  struct mlirjit_shadow *shadow; /* null unless memory is being tracked */
  /* The calls that led to the fault. */
  mlirjit_callers callers;
  mlirjit_thread root;
};

/* Calls `entry` and returns the status. `host` may be null. Follow it with mlirjit_finish. */
MLIRJIT_API int32_t mlirjit_run(mlirjit_call *call, const mlirjit_host *host, mlirjit_entry entry,
                                const mlirjit_slot *arguments, size_t argument_slots,
                                mlirjit_slot *results);

/* If the call owns `allocated`, hands it to the host, which frees it with mlirjit_release. */
MLIRJIT_API bool mlirjit_adopt(mlirjit_call *call, void *allocated);
MLIRJIT_API void mlirjit_release(void *allocated);

/* The start of the allocation around `address`, if this thread's call owns it; otherwise null. */
MLIRJIT_API void *mlirjit_allocation_around(const void *address);
/* Keeps an allocation until one more mlirjit_release, whoever else frees it. False on failure. */
MLIRJIT_API bool mlirjit_share(void *allocated);

/* It starts as zeros. */
struct mlirjit_held {
  mlirjit_block *blocks;
  size_t count;
};
MLIRJIT_API void mlirjit_release_held(mlirjit_held *held);

/* Frees all that the call still owns. */
MLIRJIT_API void mlirjit_finish(mlirjit_call *call);

/* sizeof(mlirjit_call), for hosts that cannot read this header. */
MLIRJIT_API size_t mlirjit_call_size(void);

/* The call that this thread is working for, or null. */
MLIRJIT_API mlirjit_call *mlirjit_current_call(void);

/* Stops the call from any thread. False if it had already ended with another status. */
MLIRJIT_API bool mlirjit_stop(mlirjit_call *call);

/* Leaves the generated code that called us, if its call has been stopped. */
MLIRJIT_API void mlirjit_leave_if_stopped(void);

/* Sends what programs print to `writer` instead of C's streams. Stream 1 is stdout, 2 stderr. */
typedef void (*mlirjit_writer)(int stream, const char *text, size_t length);
MLIRJIT_API void mlirjit_set_writer(mlirjit_writer writer);
MLIRJIT_API void mlirjit_write(int stream, const char *text, size_t length);

/* Shows a debugger an ELF file whose sections hold their load addresses. Null if out of memory. */
typedef struct mlirjit_debug_object mlirjit_debug_object;
MLIRJIT_API mlirjit_debug_object *mlirjit_show_debugger(const char *bytes, size_t size);
MLIRJIT_API void mlirjit_hide_from_debugger(mlirjit_debug_object *object);

/* libomp's functions, for the "mlirjit__kmpc_" symbols that stand in for them. */
typedef struct mlirjit_openmp {
  void (*fork_call)(void *, int32_t, void (*)(void), ...);
  void (*barrier)(void *, int32_t);
  int32_t (*reduce)(void *, int32_t, int32_t, size_t, void *, void *, void *);
  int32_t (*reduce_nowait)(void *, int32_t, int32_t, size_t, void *, void *, void *);
  void (*critical)(void *, int32_t, void *);
  void (*end_critical)(void *, int32_t, void *);
  void (*copyprivate)(void *, int32_t, size_t, void *, void *, int32_t);
  void (*fork_teams)(void *, int32_t, void (*)(void), ...);
  int (*team_size)(void);
  int (*thread_number)(void);
} mlirjit_openmp;
MLIRJIT_API void mlirjit_use_openmp(const mlirjit_openmp *functions);
/* The name in libomp of each field, in order; null past the end. */
MLIRJIT_API const char *mlirjit_openmp_name(size_t index);

#define MLIRJIT_MAX_THREADS 256
MLIRJIT_API void mlirjit_set_num_threads(int count);
MLIRJIT_API int mlirjit_get_num_threads(void);

MLIRJIT_API float mlirjit_f16_to_float(uint16_t bits);
MLIRJIT_API float mlirjit_bf16_to_float(uint16_t bits);
MLIRJIT_API uint16_t mlirjit_double_to_f16(double value);
MLIRJIT_API uint16_t mlirjit_double_to_bf16(double value);

/* What generated code can import. The signature is an LLVM function type; a name without one is
 * for the compiler's use alone. */
typedef struct mlirjit_symbol {
  const char *name;
  void (*address)(void);
  const char *signature;
} mlirjit_symbol;

/* Null past the end. */
MLIRJIT_API const mlirjit_symbol *mlirjit_runtime_symbol(size_t index);

#ifdef __cplusplus
}
#endif

#endif
