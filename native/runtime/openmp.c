/* Stands between generated code and libomp, so that a team's threads work for the call that made
 * it: a fault on one of them ends the region for all, and becomes the call's status. */
#include "runtime/internal.h"

#include <stdarg.h>

#define MOST_LOCKS 8

typedef void (*microtask)(int32_t *global_id, int32_t *team_id, void *captures);

static mlirjit_openmp libomp;

void mlirjit_use_openmp(const mlirjit_openmp *functions) { libomp = *functions; }

typedef struct {
  mlirjit_call *call;
  microtask body;
  void *captures;
  int64_t arrivals;
} region;

typedef struct {
  region *shared;
  int32_t *global_id, *team_id;
  int64_t meetings;
  /* The critical sections that it is in. */
  int held;
  struct {
    void *location, *name;
  } locks[MOST_LOCKS];
} member;

static _Thread_local member *this_member;

static void run_member(mlirjit_thread *thread, void *data) {
  (void)thread;
  member *self = data;
  self->shared->body(self->global_id, self->team_id, self->shared->captures);
}

static void enter_region(int32_t *global_id, int32_t *team_id, void *data) {
  member self = {.shared = data, .global_id = global_id, .team_id = team_id}, *outer = this_member;
  this_member = &self;
  mlirjit_work_for(self.shared->call, run_member, &self);
  while (self.held-- > 0)
    if (self.held < MOST_LOCKS)
      libomp.end_critical(self.locks[self.held].location, *global_id, self.locks[self.held].name);
  this_member = outer;
}

/* MLIR passes what a region uses in one struct, or nothing. */
static void fork_team(void *location, int32_t count, microtask body, ...) {
  va_list arguments;
  va_start(arguments, body);
  region shared = {mlirjit_current_call(), body, count ? va_arg(arguments, void *) : NULL, 0};
  va_end(arguments);
  mlirjit_thread *thread = mlirjit_current_thread();
  if (!thread) {
    libomp.fork_call(location, 1, (void (*)(void))body, shared.captures);
    return;
  }
  mlirjit_mark_long(thread);
  libomp.fork_call(location, 1, (void (*)(void))enter_region, &shared);
  mlirjit_unwind_if_stopped(thread);
}

/* libomp's barriers would wait for ever for a thread that has left, so we meet before each. */
static void meet(void) {
  member *self = this_member;
  if (!self)
    return;
  int64_t everyone = ++self->meetings * libomp.team_size();
  ATOMIC_ADD(self->shared->arrivals, 1);
  mlirjit_thread *thread = mlirjit_current_thread();
  for (;;) {
    bool is_stopped = ATOMIC_LOAD(thread->call->status) != MLIRJIT_OK;
    int64_t arrived = ATOMIC_LOAD(self->shared->arrivals);
    if (arrived >= everyone)
      return;
    /* Leaving takes back our arrival, unless the last thread has just come. */
    if (is_stopped && __atomic_compare_exchange_n(&self->shared->arrivals, &arrived, arrived - 1,
                                                  false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST))
      mlirjit_unwind_if_stopped(thread);
    mlirjit_consult_host(thread);
    sched_yield();
  }
}

static void barrier(void *location, int32_t id) {
  meet();
  libomp.barrier(location, id);
}

static int32_t reduce(void *location, int32_t id, int32_t count, size_t size, void *data,
                      void *combine, void *lock) {
  meet();
  return libomp.reduce(location, id, count, size, data, combine, lock);
}

static int32_t reduce_nowait(void *location, int32_t id, int32_t count, size_t size, void *data,
                             void *combine, void *lock) {
  meet();
  return libomp.reduce_nowait(location, id, count, size, data, combine, lock);
}

static void critical(void *location, int32_t id, void *name) {
  libomp.critical(location, id, name);
  member *self = this_member;
  if (self && self->held++ < MOST_LOCKS) {
    self->locks[self->held - 1].location = location;
    self->locks[self->held - 1].name = name;
  }
}

static void critical_with_hint(void *location, int32_t id, void *name, uint32_t hint) {
  (void)hint;
  critical(location, id, name);
}

static void end_critical(void *location, int32_t id, void *name) {
  if (this_member)
    --this_member->held;
  libomp.end_critical(location, id, name);
}

const mlirjit_symbol mlirjit_openmp_symbols[] = {
    SYMBOL_AS("mlirjit__kmpc_fork_call", fork_team, NULL),
    SYMBOL_AS("mlirjit__kmpc_barrier", barrier, NULL),
    SYMBOL_AS("mlirjit__kmpc_critical", critical, NULL),
    SYMBOL_AS("mlirjit__kmpc_critical_with_hint", critical_with_hint, NULL),
    SYMBOL_AS("mlirjit__kmpc_end_critical", end_critical, NULL),
    SYMBOL_AS("mlirjit__kmpc_reduce", reduce, NULL),
    SYMBOL_AS("mlirjit__kmpc_reduce_nowait", reduce_nowait, NULL),
    {0}};
