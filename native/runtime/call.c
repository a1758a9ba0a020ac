/* The life of a call: starting it, polling, and leaving it on a fault. */
#define _GNU_SOURCE
#include "runtime/heap.h"
#include "runtime/internal.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* In instructions: some tens of microseconds. */
#define FUEL 200000
#define STOP_CHECK_NANOSECONDS 50000000
/* Left for the runtime, libm and callbacks below the deepest generated frame. */
#define STACK_RESERVE (128 * 1024)

typedef struct {
  mlirjit_thread *current;
  uintptr_t stack_limit, stack_top;
  /* For generated code that a foreign thread runs outside any call. */
  mlirjit_frame lone_frame;
  bool has_place;
  int64_t place[6];
} thread_state;

static _Thread_local thread_state this_thread;

static __attribute__((noinline)) void measure_stack(thread_state *state) {
  pthread_attr_t attributes;
  void *bottom = NULL;
  size_t size = 0;
  state->stack_top = UINTPTR_MAX;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0)
    return;
  if (pthread_attr_getstack(&attributes, &bottom, &size) == 0) {
    state->stack_top = (uintptr_t)bottom + size;
    /* Under `ulimit -s unlimited` the main thread's stack is said to reach the next mapping. */
    const size_t most = (size_t)1 << 30;
    size = size < most ? size : most;
    size_t reserve = size / 4 < STACK_RESERVE ? size / 4 : STACK_RESERVE;
    state->stack_limit = state->stack_top - size + reserve;
  }
  pthread_attr_destroy(&attributes);
}

static inline void start_thread(mlirjit_thread *thread, mlirjit_call *call, thread_state *state) {
  if (__builtin_expect(!state->stack_top, 0))
    measure_stack(state);
  /* A coroutine library may have switched to a stack that we know nothing about. */
  uintptr_t here = (uintptr_t)__builtin_frame_address(0);
  bool known_stack = here < state->stack_top && here + STACK_RESERVE > state->stack_limit;
  thread->frame.fuel = FUEL;
  thread->frame.stack_limit = known_stack ? state->stack_limit : 0;
  thread->call = call;
  thread->sibling = NULL;
  thread->lock = 0;
  thread->blocks = thread->inline_blocks;
  thread->block_count = 0;
  thread->block_capacity = MLIRJIT_INLINE_BLOCKS;
  thread->next_serial = 0;
  thread->arena.base = NULL;
  thread->arena.used = thread->arena.bytes = 0;
  thread->before_unwinding = NULL;
  thread->callers.count = 0;
  thread->heap = NULL;
  thread->handler = NULL;
  thread->stack_base = (const void *)here;
}

int32_t mlirjit_run(mlirjit_call *call, const mlirjit_host *host, mlirjit_entry entry,
                    const mlirjit_slot *arguments, size_t argument_slots, mlirjit_slot *results) {
  thread_state *volatile state = &this_thread;
  mlirjit_thread *volatile outer = state->current;
  call->status = MLIRJIT_OK;
  call->warning = NULL;
  call->host_data[0] = call->host_data[1] = NULL;
  call->host = host;
  call->arguments = arguments;
  call->argument_slots = argument_slots;
  call->is_long = call->is_serial = false;
  call->lock = 0;
  call->async_tasks = 0;
  call->shadow = NULL;
  call->loans = NULL;
  call->held = NULL;
  start_thread(&call->root, call, state);
  call->root.is_caller = true;
  state->current = &call->root;
  if (!_setjmp(call->root.unwind)) {
    entry(&call->root.frame, arguments, results);
    if (ATOMIC_LOAD(call->async_tasks))
      mlirjit_await_async_tasks(&call->root);
  }
  mlirjit_end_futures(call);
  state->current = outer;
  return call->status;
}

void mlirjit_work_for(mlirjit_call *call, void (*work)(mlirjit_thread *, void *), void *data) {
  mlirjit_thread *volatile outer = this_thread.current;
  mlirjit_thread thread;
  start_thread(&thread, call, &this_thread);
  thread.is_caller = outer && outer->call == call && outer->is_caller;
  mlirjit_join_call(&thread);
  this_thread.current = &thread;
  if (!_setjmp(thread.unwind))
    work(&thread, data);
  this_thread.current = outer;
  mlirjit_leave_call(&thread);
}

size_t mlirjit_call_size(void) { return sizeof(mlirjit_call); }

mlirjit_thread *mlirjit_current_thread(void) { return this_thread.current; }

mlirjit_call *mlirjit_current_call(void) {
  return this_thread.current ? this_thread.current->call : NULL;
}

mlirjit_frame *mlirjit_current_frame(void) {
  return this_thread.current ? &this_thread.current->frame : &this_thread.lone_frame;
}

static bool set_status(mlirjit_call *call, int32_t status) {
  int32_t expected = MLIRJIT_OK;
  return __atomic_compare_exchange_n(&call->status, &expected, status, false, __ATOMIC_SEQ_CST,
                                     __ATOMIC_SEQ_CST);
}

bool mlirjit_stop(mlirjit_call *call) { return set_status(call, MLIRJIT_STOPPED); }

mlirjit_handler *mlirjit_try(void) {
  mlirjit_handler *handler = (mlirjit_handler *)mlirjit_new((sizeof *handler + 7) / 8);
  handler->outer = this_thread.current->handler;
  handler->mark = mlirjit_mark();
  handler->depth = this_thread.current->callers.count;
  return this_thread.current->handler = handler;
}

void mlirjit_end_try(const mlirjit_handler *handler) {
  this_thread.current->handler = handler->outer;
}

int32_t mlirjit_shielded(void (*work)(void *), void *data) {
  mlirjit_thread *thread = this_thread.current;
  mlirjit_handler handler;
  handler.outer = thread->handler;
  handler.mark = INT64_MAX;
  handler.depth = thread->callers.count;
  thread->handler = &handler;
  if (_setjmp(handler.target))
    return handler.status;
  work(data);
  mlirjit_end_try(&handler);
  return MLIRJIT_OK;
}

/* How many numbers a Python function's own exception holds. Its site's third string says so. */
static int64_t count_details(mlirjit_site site) {
  site += strlen(site) + 1;
  return atoll(strstr(site + strlen(site) + 1, ", ") + 1);
}

static __attribute__((noreturn)) void catch_fault(mlirjit_thread *thread) {
  mlirjit_handler *handler = thread->handler;
  mlirjit_call *call = thread->call;
  thread->handler = handler->outer;
  thread->callers.count = handler->depth;
  handler->status = call->status;
  /* A call that its host has stopped has neither. */
  handler->site = handler->status == MLIRJIT_STOPPED ? "" : call->site;
  handler->callers = call->callers;
  handler->host_error = call->host_data[1];
  memcpy(handler->details, call->details, sizeof call->details);
  call->host_data[1] = NULL;
  ATOMIC_STORE(call->status, MLIRJIT_OK);
  /* More than two lie in a buffer that the sweep frees. */
  int64_t count = handler->status == MLIRJIT_FAULT_RAISED ? count_details(handler->site) : 0;
  if (count > 2)
    handler->details[0] =
        (intptr_t)memcpy(mlirjit_new(count), (void *)handler->details[0], 8 * (size_t)count);
  mlirjit_sweep(handler->mark);
  _longjmp(handler->target, 1);
}

static __attribute__((noreturn)) void unwind(mlirjit_thread *thread) {
  if (thread->handler && thread == &thread->call->root)
    catch_fault(thread);
  /* Tasks may point into the frames that we are about to leave. */
  if (thread == &thread->call->root && ATOMIC_LOAD(thread->call->async_tasks))
    mlirjit_await_async_tasks(thread);
  if (thread->before_unwinding)
    thread->before_unwinding();
  _longjmp(thread->unwind, 1);
}

void mlirjit_rethrow(const mlirjit_handler *handler) {
  mlirjit_call *call = this_thread.current->call;
  if (set_status(call, handler->status)) {
    call->site = handler->site;
    call->callers = handler->callers;
    call->host_data[1] = handler->host_error;
    call->place[0] = -1;
    memcpy(call->details, handler->details, sizeof call->details);
  }
  unwind(this_thread.current);
}

void mlirjit_unwind_if_stopped(mlirjit_thread *thread) {
  if (thread && ATOMIC_LOAD(thread->call->status) != MLIRJIT_OK)
    unwind(thread);
}

void mlirjit_leave_if_stopped(void) { mlirjit_unwind_if_stopped(this_thread.current); }

void mlirjit_warn(mlirjit_site site) {
  mlirjit_call *call = mlirjit_current_call();
  mlirjit_site none = NULL;
  if (call && !ATOMIC_LOAD(call->warning))
    __atomic_compare_exchange_n(&call->warning, &none, site, false, __ATOMIC_SEQ_CST,
                                __ATOMIC_SEQ_CST);
}

void mlirjit_note_call(mlirjit_site site) {
  if (!this_thread.current)
    return;
  mlirjit_callers *callers = &this_thread.current->callers;
  if (!site)
    --callers->count;
  else if (callers->count++ < MLIRJIT_MOST_CALLERS)
    callers->sites[callers->count - 1] = site;
}

static void append_callers(mlirjit_callers *all, const mlirjit_callers *some) {
  for (size_t i = 0; i < some->count && all->count < MLIRJIT_MOST_CALLERS; ++i)
    all->sites[all->count++] = some->sites[i];
}

/* The root waits in a parallel loop while other threads work, so its calls come before theirs. */
static void record_callers(mlirjit_thread *thread) {
  mlirjit_call *call = thread->call;
  call->callers.count = 0;
  append_callers(&call->callers, &call->root.callers);
  if (thread != &call->root)
    append_callers(&call->callers, &thread->callers);
}

void mlirjit_note_place(int64_t block_x, int64_t block_y, int64_t block_z, int64_t thread_x,
                        int64_t thread_y, int64_t thread_z) {
  const int64_t place[] = {block_x, block_y, block_z, thread_x, thread_y, thread_z};
  memcpy(this_thread.place, place, sizeof place);
  this_thread.has_place = true;
}

void mlirjit_fault(int32_t status, mlirjit_site site, int64_t first, int64_t second) {
  mlirjit_thread *thread = this_thread.current;
  if (!thread) {
    fprintf(stderr, "mlirjit: fault on a thread that no call owns, at %s: %s\n", site,
            site + strlen(site) + 1);
    abort();
  }
  if (set_status(thread->call, status)) {
    thread->call->site = site;
    record_callers(thread);
    thread->call->details[0] = first;
    thread->call->details[1] = second;
    memcpy(thread->call->place, this_thread.place, sizeof this_thread.place);
    if (!this_thread.has_place)
      thread->call->place[0] = -1;
  }
  this_thread.has_place = false;
  unwind(thread);
}

int64_t mlirjit_nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

void mlirjit_mark_long(mlirjit_thread *thread) {
  mlirjit_call *call = thread->call;
  if (!thread->is_caller || call->is_long || !call->host)
    return;
  call->is_long = true;
  call->next_stop_check = mlirjit_nanoseconds() + STOP_CHECK_NANOSECONDS;
  call->host->on_long_call(call);
}

void mlirjit_consult_host(mlirjit_thread *thread) {
  mlirjit_call *call = thread->call;
  if (!thread->is_caller || !call->host || ATOMIC_LOAD(call->status) != MLIRJIT_OK)
    return;
  mlirjit_mark_long(thread);
  if (mlirjit_nanoseconds() < call->next_stop_check)
    return;
  if (call->host->should_stop(call))
    mlirjit_stop(call);
  call->next_stop_check = mlirjit_nanoseconds() + STOP_CHECK_NANOSECONDS;
}

int64_t mlirjit_poll(mlirjit_frame *frame) {
  if (frame != &this_thread.lone_frame) {
    mlirjit_thread *thread = (mlirjit_thread *)frame;
    mlirjit_consult_host(thread);
    mlirjit_unwind_if_stopped(thread);
  }
  return FUEL;
}
