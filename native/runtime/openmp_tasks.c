/* The omp dialect's tasks. libomp cannot recover from a fault inside one of its own, so they are
 * scheduled here. A task waits for its children before it ends, and so before a fault leaves the
 * frames that they may point into. */
#include "runtime/openmp_team.h"

#include <string.h>

/* Past this many, a new task runs at once. */
#define MOST_QUEUED_TASKS 256

/* How libomp's kmp_task_t begins. The task's private variables follow. */
typedef struct {
  void *shareds;
  int32_t (*routine)(int32_t global_id, void *task);
} task_body;

struct mlirjit_omp_task {
  mlirjit_omp_task *next;
  int64_t *siblings;
  void *allocated;
  _Alignas(64) task_body body;
};

typedef struct {
  void (*work)(void *);
  void *data;
} task_work;

static mlirjit_omp_task *task_of(task_body *body) {
  return (mlirjit_omp_task *)((char *)body - offsetof(mlirjit_omp_task, body));
}

void mlirjit_omp_await_children(void) {
  mlirjit_omp_member *self = mlirjit_this_member;
  while (self && ATOMIC_LOAD(*self->children)) {
    mlirjit_consult_host(mlirjit_current_thread());
    if (!mlirjit_omp_help())
      sched_yield();
  }
}

/* A child may be waiting for a critical section that this thread holds. */
static void before_leaving(void) {
  mlirjit_omp_unlock();
  mlirjit_omp_await_children();
}

static void work_and_wait(mlirjit_thread *thread, void *data) {
  const task_work *own = data;
  thread->before_unwinding = before_leaving;
  own->work(own->data);
  mlirjit_omp_await_children();
}

void mlirjit_omp_work(void (*work)(void *), void *data) {
  mlirjit_omp_member *self = mlirjit_this_member;
  int64_t children = 0, *outer = self->children;
  self->children = &children;
  mlirjit_work_for(self->region->call, work_and_wait, &(task_work){work, data});
  self->children = outer;
}

static void run_body(void *data) {
  task_body *body = data;
  mlirjit_leave_if_stopped();
  body->routine(mlirjit_this_member ? *mlirjit_this_member->global_id : 0, body);
}

bool mlirjit_omp_help(void) {
  mlirjit_omp_member *self = mlirjit_this_member;
  mlirjit_omp_region *region = self->region;
  if (!ATOMIC_LOAD(region->queued))
    return false;
  spin_lock(&region->lock);
  /* Inside a critical section, any other task than our own child might need it too. */
  mlirjit_omp_task **link = &region->queue;
  while (self->held && *link && (*link)->siblings != self->children)
    link = &(*link)->next;
  mlirjit_omp_task *task = *link;
  if (task) {
    *link = task->next;
    ATOMIC_ADD(region->queued, -1);
  }
  unlock(&region->lock);
  if (!task)
    return false;
  int64_t *siblings = task->siblings;
  mlirjit_omp_work(run_body, &task->body);
  mlirjit_free(task->allocated);
  ATOMIC_ADD(*siblings, -1);
  return true;
}

static task_body *new_task(void *location, int32_t id, int32_t flags, size_t task_bytes,
                           size_t shared_bytes, int32_t (*routine)(int32_t, void *)) {
  (void)location, (void)id, (void)flags;
  size_t alignment = _Alignof(mlirjit_omp_task);
  size_t own_bytes = (sizeof(mlirjit_omp_task) + task_bytes + alignment - 1) & -alignment;
  char *allocated = mlirjit_alloc((int64_t)(alignment + own_bytes + shared_bytes),
                                  "0:0:\0cannot allocate {0} bytes for a task");
  mlirjit_omp_task *task = memset(allocated + -(uintptr_t)allocated % alignment, 0, own_bytes);
  task->allocated = allocated;
  task->body = (task_body){(char *)task + own_bytes, routine};
  return &task->body;
}

static void end_task(void *location, int32_t id, task_body *body) {
  (void)location, (void)id;
  mlirjit_free(task_of(body)->allocated);
}

static int32_t run_task_now(void *location, int32_t id, task_body *body) {
  mlirjit_this_member ? mlirjit_omp_work(run_body, body) : run_body(body);
  end_task(location, id, body);
  mlirjit_leave_if_stopped();
  return 0;
}

static int32_t queue_task(void *location, int32_t id, task_body *body) {
  mlirjit_omp_member *self = mlirjit_this_member;
  if (!self || ATOMIC_LOAD(self->region->queued) >= MOST_QUEUED_TASKS)
    return run_task_now(location, id, body);
  mlirjit_omp_task *task = task_of(body);
  task->siblings = self->children;
  ATOMIC_ADD(*self->children, 1);
  spin_lock(&self->region->lock);
  task->next = self->region->queue;
  self->region->queue = task;
  ATOMIC_ADD(self->region->queued, 1);
  unlock(&self->region->lock);
  return 0;
}

static int32_t await_tasks(void) {
  mlirjit_omp_await_children();
  mlirjit_leave_if_stopped();
  return 0;
}

static int32_t carry_on(void) { return 0; }

/* Tasks with dependences run as they are made, which meets every one of those. A task loop is one
 * task, whose bounds have been filled in already. */
const mlirjit_symbol mlirjit_openmp_task_symbols[] = {
    SYMBOL_AS("mlirjit__kmpc_omp_task_alloc", new_task, NULL),
    SYMBOL_AS("mlirjit__kmpc_omp_task", queue_task, NULL),
    SYMBOL_AS("mlirjit__kmpc_omp_task_with_deps", run_task_now, NULL),
    SYMBOL_AS("mlirjit__kmpc_taskloop", run_task_now, NULL),
    SYMBOL_AS("mlirjit__kmpc_omp_wait_deps", carry_on, NULL),
    SYMBOL_AS("mlirjit__kmpc_omp_task_begin_if0", carry_on, NULL),
    SYMBOL_AS("mlirjit__kmpc_omp_task_complete_if0", end_task, NULL),
    SYMBOL_AS("mlirjit__kmpc_omp_taskwait", await_tasks, NULL),
    SYMBOL_AS("mlirjit__kmpc_omp_taskyield", carry_on, NULL),
    SYMBOL_AS("mlirjit__kmpc_taskgroup", carry_on, NULL),
    SYMBOL_AS("mlirjit__kmpc_end_taskgroup", await_tasks, NULL),
    {0}};
