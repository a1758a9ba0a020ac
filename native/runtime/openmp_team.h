/* What the two files for the omp dialect share. */
#ifndef MLIRJIT_OPENMP_TEAM_H
#define MLIRJIT_OPENMP_TEAM_H

#include "runtime/internal.h"

#define MLIRJIT_MOST_OMP_LOCKS 8

typedef void (*mlirjit_microtask)(int32_t *global_id, int32_t *team_id, void *captures);
typedef struct mlirjit_omp_task mlirjit_omp_task;

/* One run of a parallel region. */
typedef struct {
  mlirjit_call *call;
  mlirjit_microtask body;
  void *captures;
  /* Set for a team of a league, where libomp counts threads that have not started. */
  bool has_one_thread;
  int64_t arrivals;
  /* How many iterations of its ordered loops have finished. */
  uint64_t turn;
  /* The tasks that wait for a thread, newest first. */
  int lock;
  int64_t queued;
  mlirjit_omp_task *queue;
} mlirjit_omp_region;

/* One thread of it. */
typedef struct {
  mlirjit_omp_region *region;
  int32_t *global_id, *team_id;
  int64_t meetings;
  /* The critical sections that it is in. */
  int held;
  struct {
    void *location, *name;
  } locks[MLIRJIT_MOST_OMP_LOCKS];
  /* The unfinished children of the task that it is running, or else of the thread itself. */
  int64_t *children;
} mlirjit_omp_member;

extern _Thread_local mlirjit_omp_member *mlirjit_this_member;

/* Leaves the critical sections that a fault is about to jump out of. */
void mlirjit_omp_unlock(void);

/* Runs one of the region's queued tasks. False if there is none. */
bool mlirjit_omp_help(void);

/* Runs `work` for the call, and waits for the tasks that it makes, also if it faults. */
void mlirjit_omp_work(void (*work)(void *), void *data);
void mlirjit_omp_await_children(void);

#endif
