/* What the runtime's files share. */
#ifndef MLIRJIT_INTERNAL_H
#define MLIRJIT_INTERNAL_H

#include "runtime/host.h"

#include <pthread.h>
#include <sched.h>

#define ATOMIC_LOAD(place) __atomic_load_n(&(place), __ATOMIC_SEQ_CST)
#define ATOMIC_STORE(place, value) __atomic_store_n(&(place), value, __ATOMIC_SEQ_CST)
#define ATOMIC_ADD(place, value) __atomic_add_fetch(&(place), value, __ATOMIC_SEQ_CST)

static inline bool try_lock(int *lock) { return !__atomic_exchange_n(lock, 1, __ATOMIC_ACQUIRE); }
static inline void unlock(int *lock) { __atomic_store_n(lock, 0, __ATOMIC_RELEASE); }
static inline void spin_lock(int *lock) {
  while (!try_lock(lock))
    sched_yield();
}

/* A row of a table of symbols; each table ends with an empty row. */
#define SYMBOL_AS(name, function, signature) {name, (void (*)(void))function, signature}
#define SYMBOL(function, signature) SYMBOL_AS(#function, function, signature)

/* call.c */
mlirjit_thread *mlirjit_current_thread(void);
int64_t mlirjit_nanoseconds(void);
/* Runs `work` as part of `call`, on any thread. A fault ends `work` and stays in the call. */
void mlirjit_work_for(mlirjit_call *call, void (*work)(mlirjit_thread *, void *), void *data);
/* Lets the host know of a long call and stop it. Does nothing on other threads than the caller. */
void mlirjit_consult_host(mlirjit_thread *thread);
void mlirjit_mark_long(mlirjit_thread *thread);
void mlirjit_unwind_if_stopped(mlirjit_thread *thread);

/* memory.c */
void mlirjit_join_call(mlirjit_thread *thread);
void mlirjit_leave_call(mlirjit_thread *thread);
void *mlirjit_reallocate(void *allocated, size_t bytes);
/* Takes the allocation around `address` off the call's lists. Its base is null if there is none. */
mlirjit_block mlirjit_forget_block(uintptr_t address);

/* heap.c */
/* A plain object holds no address, and may not be zeros. */
int64_t *mlirjit_new_words(int64_t words, bool is_plain);
void mlirjit_free_heap(struct mlirjit_heap *heap);

/* ledger.c */
/* Notes an allocation that outlives its call. */
void mlirjit_note_disowned(void *allocated);
/* False if it had not been noted. */
bool mlirjit_forget_disowned(void *allocated);
/* True if another holder is left, so that it must not be freed yet. */
bool mlirjit_drop_share(void *allocated);
bool mlirjit_is_shared(void *allocated);

/* shadow.c */
void mlirjit_free_shadow(struct mlirjit_shadow *shadow);

/* reuse.c */
void *mlirjit_obtain(size_t bytes);

/* pool.c */
typedef struct mlirjit_errand {
  void (*run)(struct mlirjit_errand *);
  mlirjit_call *call;
  struct mlirjit_errand *next;
} mlirjit_errand;
void mlirjit_pool_submit(mlirjit_errand *errand);
/* Runs one of the call's queued errands here. False if there is none. */
bool mlirjit_pool_help(mlirjit_call *call);
/* Waits on `condition` for a few milliseconds at most. */
void mlirjit_wait_briefly(pthread_cond_t *condition, pthread_mutex_t *mutex);

/* cpu_count.c */
int mlirjit_default_thread_count(void);

/* async.c */
void mlirjit_await_async_tasks(mlirjit_thread *thread);
/* For a call that has no task left. After a fault, it frees its tokens, values and coroutines. */
void mlirjit_end_futures(mlirjit_call *call);

/* output.c */
void mlirjit_flush(void);
int mlirjit_write_format(int stream, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif
