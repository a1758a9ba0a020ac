/* What the async dialect lowers to, on our pool. A thread that waits runs queued tasks meanwhile,
 * so programs finish with any number of threads. */
#include "runtime/internal.h"

#include <stdlib.h>

typedef void (*resume_function)(void *);

typedef struct future future;

/* A suspended coroutine, or a group that waits for a token. */
typedef struct waiter {
  mlirjit_errand errand;
  resume_function resume;
  void *coroutine;
  future *group;
  struct waiter *next;
} waiter;

/* A token, a value or a group: ready when nothing is pending. */
struct future {
  int64_t references, pending, members;
  bool failed;
  waiter *waiters;
  /* While the call that made it runs, it is on the list of `living`. */
  mlirjit_call *call;
  future *next, **link;
  _Alignas(64) char storage[];
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;

static future *living;

static void reset_after_fork(void) {
  pthread_mutex_init(&mutex, NULL);
  pthread_cond_init(&changed, NULL);
}

static __attribute__((constructor)) void prepare_async_for_fork(void) {
  pthread_atfork(NULL, NULL, reset_after_fork);
}

static void *allocate(size_t bytes) {
  void *memory = aligned_alloc(64, (bytes + 63) / 64 * 64);
  if (!memory)
    mlirjit_fault(MLIRJIT_FAULT_MEMORY, "0:0:\0cannot allocate {0} bytes", (int64_t)bytes, 0);
  return memory;
}

static future *create(int64_t references, int64_t pending, int64_t bytes) {
  future *self = allocate(sizeof(future) + (size_t)bytes);
  *self = (future){.references = references, .pending = pending, .call = mlirjit_current_call()};
  if (!self->call)
    return self;
  pthread_mutex_lock(&mutex);
  self->link = &living;
  if ((self->next = living))
    living->link = &self->next;
  ATOMIC_STORE(living, self);
  pthread_mutex_unlock(&mutex);
  return self;
}

static void unlist(future *self) {
  ATOMIC_STORE(*self->link, self->next);
  if (self->next)
    self->next->link = self->link;
  self->call = NULL;
}

void mlirjit_end_futures(mlirjit_call *call) {
  if (!ATOMIC_LOAD(living))
    return;
  pthread_mutex_lock(&mutex);
  for (future *self = living, *next; self; self = next) {
    next = self->next;
    if (self->call != call)
      continue;
    unlist(self);
    /* The coroutines that a fault has cut short never drop their references. */
    if (call->status == MLIRJIT_OK)
      continue;
    for (waiter *each = self->waiters, *later; each; each = later) {
      later = each->next;
      free(each);
    }
    free(self);
  }
  pthread_mutex_unlock(&mutex);
}

/* The second reference is the producer's, until it has finished. */
static future *create_token(void) { return create(2, 1, 0); }
static future *create_value(int64_t bytes) { return create(2, 1, bytes); }
static future *create_group(int64_t size) { return create(1, size, 0); }
static void *value_storage(future *self) { return self->storage; }
static bool has_failed(future *self) { return ATOMIC_LOAD(self->failed); }
static void add_references(future *self, int64_t count) { ATOMIC_ADD(self->references, count); }

static void drop_references(future *self, int64_t count) {
  if (ATOMIC_ADD(self->references, -count))
    return;
  pthread_mutex_lock(&mutex);
  if (self->call)
    unlist(self);
  pthread_mutex_unlock(&mutex);
  free(self);
}

/* A coroutine's frame is the storage of a future, so that a fault frees it too. The word before
 * the frame leads back to that future. */
void *mlirjit_alloc_coroutine(int64_t alignment, int64_t bytes) {
  future *owner = create(1, 0, (int64_t)sizeof owner + alignment + bytes);
  char *frame = owner->storage + sizeof owner;
  frame += -(uintptr_t)frame % (uintptr_t)alignment;
  ((future **)frame)[-1] = owner;
  return frame;
}

void mlirjit_free_coroutine(void *frame) {
  if (frame)
    drop_references(((future **)frame)[-1], 1);
}

static void notify(void) {
  pthread_mutex_lock(&mutex);
  pthread_cond_broadcast(&changed);
  pthread_mutex_unlock(&mutex);
}

static void resume_coroutine(mlirjit_thread *thread, void *data) {
  (void)thread;
  waiter *task = data;
  task->resume(task->coroutine);
}

static void run_task(mlirjit_errand *errand) {
  mlirjit_call *call = errand->call;
  if (ATOMIC_LOAD(call->status) == MLIRJIT_OK)
    mlirjit_work_for(call, resume_coroutine, errand);
  free(errand);
  ATOMIC_ADD(call->async_tasks, -1);
  notify();
}

static void schedule(waiter *task) {
  mlirjit_thread *thread = mlirjit_current_thread();
  if (!thread) {
    task->resume(task->coroutine);
    free(task);
    return;
  }
  mlirjit_mark_long(thread);
  task->errand = (mlirjit_errand){.run = run_task, .call = thread->call};
  ATOMIC_ADD(thread->call->async_tasks, 1);
  mlirjit_pool_submit(&task->errand);
  notify();
}

static void settle(future *self, bool failed);

static void wake(waiter *woken, bool failed) {
  if (woken->group) {
    settle(woken->group, failed);
    free(woken);
  } else {
    schedule(woken);
  }
}

/* Ends one pending piece of `self`, and drops that piece's reference. */
static void settle(future *self, bool failed) {
  waiter *woken = NULL;
  pthread_mutex_lock(&mutex);
  if (failed)
    ATOMIC_STORE(self->failed, true);
  if (ATOMIC_ADD(self->pending, -1) == 0) {
    while (self->waiters) { /* oldest first */
      waiter *next = self->waiters->next;
      self->waiters->next = woken;
      woken = self->waiters;
      self->waiters = next;
    }
    pthread_cond_broadcast(&changed);
  }
  pthread_mutex_unlock(&mutex);
  for (waiter *next; woken; woken = next) {
    next = woken->next;
    wake(woken, has_failed(self));
  }
  drop_references(self, 1);
}

static void succeed(future *self) { settle(self, false); }
static void fail(future *self) { settle(self, true); }

static waiter *make_waiter(void *coroutine, resume_function resume, future *group) {
  waiter *self = allocate(sizeof(waiter));
  *self = (waiter){.resume = resume, .coroutine = coroutine, .group = group};
  return self;
}

static void when_ready(future *self, waiter *newcomer) {
  pthread_mutex_lock(&mutex);
  bool ready = ATOMIC_LOAD(self->pending) == 0;
  if (!ready) {
    newcomer->next = self->waiters;
    self->waiters = newcomer;
  }
  pthread_mutex_unlock(&mutex);
  if (ready)
    wake(newcomer, has_failed(self));
}

static int64_t add_to_group(future *token, future *group) {
  int64_t rank = ATOMIC_ADD(group->members, 1) - 1;
  add_references(group, 1);
  when_ready(token, make_waiter(NULL, NULL, group));
  return rank;
}

static void execute(void *coroutine, resume_function resume) {
  schedule(make_waiter(coroutine, resume, NULL));
}

static void execute_when_ready(future *self, void *coroutine, resume_function resume) {
  when_ready(self, make_waiter(coroutine, resume, NULL));
}

static void help_or_wait(mlirjit_thread *thread, int64_t *pending) {
  if (thread)
    mlirjit_consult_host(thread);
  if (thread && mlirjit_pool_help(thread->call))
    return;
  pthread_mutex_lock(&mutex);
  if (ATOMIC_LOAD(*pending))
    mlirjit_wait_briefly(&changed, &mutex);
  pthread_mutex_unlock(&mutex);
}

static void await(future *self) {
  mlirjit_thread *thread = mlirjit_current_thread();
  while (ATOMIC_LOAD(self->pending)) {
    mlirjit_unwind_if_stopped(thread);
    help_or_wait(thread, &self->pending);
  }
}

void mlirjit_await_async_tasks(mlirjit_thread *thread) {
  while (ATOMIC_LOAD(thread->call->async_tasks))
    help_or_wait(thread, &thread->call->async_tasks);
}

static int64_t worker_count(void) { return mlirjit_get_num_threads(); }

static void print_thread(void) {
  mlirjit_write_format(1, "Current thread id: %lu\n", (unsigned long)pthread_self());
}

#define ASYNC(name, function, signature) SYMBOL_AS("mlirAsyncRuntime" name, function, signature)

const mlirjit_symbol mlirjit_async_symbols[] = {
    ASYNC("AddRef", add_references, "void (ptr, i64)"),
    ASYNC("DropRef", drop_references, "void (ptr, i64)"),
    ASYNC("CreateToken", create_token, "ptr ()"),
    ASYNC("CreateValue", create_value, "ptr (i64)"),
    ASYNC("CreateGroup", create_group, "ptr (i64)"),
    ASYNC("AddTokenToGroup", add_to_group, "i64 (ptr, ptr)"),
    ASYNC("GetValueStorage", value_storage, "ptr (ptr)"),
    ASYNC("EmplaceToken", succeed, "void (ptr)"),
    ASYNC("EmplaceValue", succeed, "void (ptr)"),
    ASYNC("SetTokenError", fail, "void (ptr)"),
    ASYNC("SetValueError", fail, "void (ptr)"),
    ASYNC("IsTokenError", has_failed, "i1 (ptr)"),
    ASYNC("IsValueError", has_failed, "i1 (ptr)"),
    ASYNC("IsGroupError", has_failed, "i1 (ptr)"),
    ASYNC("AwaitToken", await, "void (ptr)"),
    ASYNC("AwaitValue", await, "void (ptr)"),
    ASYNC("AwaitAllInGroup", await, "void (ptr)"),
    ASYNC("Execute", execute, "void (ptr, ptr)"),
    ASYNC("AwaitTokenAndExecute", execute_when_ready, "void (ptr, ptr, ptr)"),
    ASYNC("AwaitValueAndExecute", execute_when_ready, "void (ptr, ptr, ptr)"),
    ASYNC("AwaitAllInGroupAndExecute", execute_when_ready, "void (ptr, ptr, ptr)"),
    ASYNC("PrintCurrentThreadId", print_thread, "void ()"),
    /* Upstream spells it so. */
    SYMBOL_AS("mlirAsyncRuntimGetNumWorkerThreads", worker_count, "i64 ()"),
    {0}};
