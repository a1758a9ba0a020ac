/* Stands between generated code and libomp, so that a team's threads work for the call that made
 * it: a fault on one of them ends the region for all, and becomes the call's status. */
#include "runtime/openmp_team.h"

#include <stdarg.h>
#include <stdlib.h>

static mlirjit_openmp libomp;

_Thread_local mlirjit_omp_member *mlirjit_this_member;

/* The ordered loop that a thread is in. Its iterations go round the team, one each. */
typedef struct {
  uint64_t lower, step, count, next, first_turn, turn;
} ordered_loop;

static _Thread_local ordered_loop this_loop;

void mlirjit_use_openmp(const mlirjit_openmp *functions) { libomp = *functions; }

const char *mlirjit_openmp_name(size_t index) {
  static const char *const names[] = {
      "__kmpc_fork_call",    "__kmpc_barrier",      "__kmpc_reduce",      "__kmpc_reduce_nowait",
      "__kmpc_critical",     "__kmpc_end_critical", "__kmpc_copyprivate", "__kmpc_fork_teams",
      "omp_get_num_threads", "omp_get_thread_num"};
  return index < sizeof names / sizeof *names ? names[index] : NULL;
}

void mlirjit_omp_unlock(void) {
  mlirjit_omp_member *self = mlirjit_this_member;
  while (self->held > 0)
    if (--self->held < MLIRJIT_MOST_OMP_LOCKS)
      libomp.end_critical(self->locks[self->held].location, *self->global_id,
                          self->locks[self->held].name);
}

static int team_size(void) {
  mlirjit_omp_member *self = mlirjit_this_member;
  return self && !self->region->has_one_thread ? libomp.team_size() : 1;
}

/* libomp's barriers would wait for ever for a thread that has left, so we meet before each. */
static void meet(void) {
  mlirjit_omp_member *self = mlirjit_this_member;
  if (!self)
    return;
  mlirjit_omp_await_children();
  int64_t everyone = ++self->meetings * team_size();
  ATOMIC_ADD(self->region->arrivals, 1);
  mlirjit_thread *thread = mlirjit_current_thread();
  for (;;) {
    bool is_stopped = ATOMIC_LOAD(thread->call->status) != MLIRJIT_OK;
    int64_t arrived = ATOMIC_LOAD(self->region->arrivals);
    if (arrived >= everyone)
      return;
    /* Leaving takes back our arrival, unless the last thread has just come. */
    if (is_stopped && __atomic_compare_exchange_n(&self->region->arrivals, &arrived, arrived - 1,
                                                  false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST))
      mlirjit_unwind_if_stopped(thread);
    mlirjit_consult_host(thread);
    if (!mlirjit_omp_help())
      sched_yield();
  }
}

static void run_member(void *data) {
  mlirjit_omp_member *self = data;
  self->region->body(self->global_id, self->team_id, self->region->captures);
  /* A thread that has finished helps with the others' tasks. */
  meet();
}

static void enter_region(int32_t *global_id, int32_t *team_id, void *data) {
  mlirjit_omp_member self = {.region = data, .global_id = global_id, .team_id = team_id};
  mlirjit_omp_member *outer = mlirjit_this_member;
  ordered_loop outer_loop = this_loop;
  mlirjit_this_member = &self;
  this_loop = (ordered_loop){0};
  mlirjit_omp_work(run_member, &self);
  mlirjit_this_member = outer;
  this_loop = outer_loop;
}

/* Each team of a league has one thread, and shares nothing with the others. */
static void enter_team(int32_t *global_id, int32_t *team_id, void *data) {
  const mlirjit_omp_region *league = data;
  mlirjit_omp_region own = {.call = league->call,
                            .body = league->body,
                            .captures = league->captures,
                            .has_one_thread = true};
  enter_region(global_id, team_id, &own);
}

static void fork_with(void (*fork)(void *, int32_t, void (*)(void), ...), mlirjit_microtask enter,
                      void *location, mlirjit_microtask body, void *captures) {
  mlirjit_thread *thread = mlirjit_current_thread();
  if (!thread) {
    fork(location, 1, (void (*)(void))body, captures);
    return;
  }
  mlirjit_omp_region region = {.call = thread->call, .body = body, .captures = captures};
  mlirjit_mark_long(thread);
  fork(location, 1, (void (*)(void))enter, &region);
  mlirjit_unwind_if_stopped(thread);
}

/* MLIR passes what a region uses in one struct, or nothing. */
static void fork_team(void *location, int32_t count, mlirjit_microtask body, ...) {
  va_list arguments;
  va_start(arguments, body);
  void *captures = count ? va_arg(arguments, void *) : NULL;
  va_end(arguments);
  fork_with(libomp.fork_call, enter_region, location, body, captures);
}

static void fork_league(void *location, int32_t count, mlirjit_microtask body, ...) {
  va_list arguments;
  va_start(arguments, body);
  void *captures = count ? va_arg(arguments, void *) : NULL;
  va_end(arguments);
  fork_with(libomp.fork_teams, enter_team, location, body, captures);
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

static void copyprivate(void *location, int32_t id, size_t size, void *data, void *copy,
                        int32_t is_source) {
  meet();
  libomp.copyprivate(location, id, size, data, copy, is_source);
}

static void critical(void *location, int32_t id, void *name) {
  libomp.critical(location, id, name);
  mlirjit_omp_member *self = mlirjit_this_member;
  if (self && self->held++ < MLIRJIT_MOST_OMP_LOCKS) {
    self->locks[self->held - 1].location = location;
    self->locks[self->held - 1].name = name;
  }
}

static void critical_with_hint(void *location, int32_t id, void *name, uint32_t hint) {
  (void)hint;
  critical(location, id, name);
}

static void end_critical(void *location, int32_t id, void *name) {
  if (mlirjit_this_member)
    --mlirjit_this_member->held;
  libomp.end_critical(location, id, name);
}

/* Ordered loops are dealt out here, since libomp's would wait for the turn of a thread that has
 * left. The bounds are inclusive. */
static void start_loop(void *location, int32_t id, int32_t schedule, uint64_t lower, uint64_t upper,
                       int64_t step) {
  (void)location, (void)id, (void)schedule;
  this_loop = (ordered_loop){.lower = lower,
                             .step = (uint64_t)step,
                             .count = upper < lower ? 0 : (upper - lower) / (uint64_t)step + 1,
                             .next = team_size() > 1 ? (uint64_t)libomp.thread_number() : 0,
                             .first_turn = this_loop.first_turn + this_loop.count};
}

static void start_narrow_loop(void *location, int32_t id, int32_t schedule, uint32_t lower,
                              uint32_t upper, int32_t step) {
  start_loop(location, id, schedule, lower, upper, step);
}

static int32_t next_iteration(void *location, int32_t id, int32_t *is_last, uint64_t *lower,
                              uint64_t *upper, int64_t *step) {
  (void)location, (void)id;
  if (this_loop.next >= this_loop.count)
    return 0;
  *is_last = this_loop.next + 1 == this_loop.count;
  *lower = *upper = this_loop.lower + this_loop.next * this_loop.step;
  *step = (int64_t)this_loop.step;
  this_loop.turn = this_loop.first_turn + this_loop.next;
  this_loop.next += (uint64_t)team_size();
  return 1;
}

static int32_t next_narrow_iteration(void *location, int32_t id, int32_t *is_last, uint32_t *lower,
                                     uint32_t *upper, int32_t *step) {
  uint64_t only;
  int64_t wide_step;
  if (!next_iteration(location, id, is_last, &only, &only, &wide_step))
    return 0;
  *lower = *upper = (uint32_t)only;
  *step = (int32_t)wide_step;
  return 1;
}

static void await_turn(void) {
  mlirjit_omp_member *self = mlirjit_this_member;
  while (self && ATOMIC_LOAD(self->region->turn) < this_loop.turn) {
    mlirjit_consult_host(mlirjit_current_thread());
    mlirjit_leave_if_stopped();
    sched_yield();
  }
}

static void pass_turn(void) {
  await_turn();
  if (mlirjit_this_member && ATOMIC_LOAD(mlirjit_this_member->region->turn) == this_loop.turn)
    ATOMIC_ADD(mlirjit_this_member->region->turn, 1);
}

static void pass_by(void) {}

/* With no device, target regions run on the host, and use its memory. */
static void *allocate_on_device(size_t bytes, int32_t device) {
  (void)device;
  return malloc(bytes);
}

static void free_on_device(void *memory, int32_t device) {
  (void)device;
  free(memory);
}

const mlirjit_symbol mlirjit_openmp_symbols[] = {
    SYMBOL_AS("mlirjit__kmpc_fork_call", fork_team, NULL),
    SYMBOL_AS("mlirjit__kmpc_fork_teams", fork_league, NULL),
    SYMBOL_AS("mlirjit__kmpc_barrier", barrier, NULL),
    SYMBOL_AS("mlirjit__kmpc_copyprivate", copyprivate, NULL),
    SYMBOL_AS("mlirjit__kmpc_critical", critical, NULL),
    SYMBOL_AS("mlirjit__kmpc_critical_with_hint", critical_with_hint, NULL),
    SYMBOL_AS("mlirjit__kmpc_end_critical", end_critical, NULL),
    SYMBOL_AS("mlirjit__kmpc_reduce", reduce, NULL),
    SYMBOL_AS("mlirjit__kmpc_reduce_nowait", reduce_nowait, NULL),
    SYMBOL_AS("mlirjit__kmpc_dispatch_init_8u", start_loop, NULL),
    SYMBOL_AS("mlirjit__kmpc_dispatch_init_4u", start_narrow_loop, NULL),
    SYMBOL_AS("mlirjit__kmpc_dispatch_next_8u", next_iteration, NULL),
    SYMBOL_AS("mlirjit__kmpc_dispatch_next_4u", next_narrow_iteration, NULL),
    SYMBOL_AS("mlirjit__kmpc_dispatch_fini_8u", pass_turn, NULL),
    SYMBOL_AS("mlirjit__kmpc_dispatch_fini_4u", pass_turn, NULL),
    SYMBOL_AS("mlirjit__kmpc_ordered", await_turn, NULL),
    SYMBOL_AS("mlirjit__kmpc_end_ordered", pass_turn, NULL),
    SYMBOL_AS("mlirjit__kmpc_doacross_wait", await_turn, NULL),
    SYMBOL_AS("mlirjit__kmpc_doacross_post", pass_by, NULL),
    SYMBOL_AS("omp_target_alloc", allocate_on_device, NULL),
    SYMBOL_AS("omp_target_free", free_on_device, NULL),
    {0}};
